"""Find a key among a column's values, however it is spelt."""

import datetime
from bisect import bisect_left
from collections.abc import Hashable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from ._labels import Labels


class Lookup:
    """A key is a value, its text, or a span of time (such as "2024-03") with just one value."""

    def __init__(self, column: Labels) -> None:
        self._codes: dict[Any, int] = {}
        values = column if column.dtype.kind in "Mm" else column.tolist()
        self.codes = [self._codes.setdefault(_hashable(v), len(self._codes)) for v in values]
        self._levels = column[np.unique(self.codes, return_index=True)[1]]

    def find(self, key: Any) -> int | None:
        """The code of the value that `key` names."""
        if not isinstance(key, Hashable):
            return None
        code = self._codes.get(_hashable(key))
        if code is None and isinstance(key, str):
            code = self._by_text.get(key)
        if code is None and self._starts:
            with suppress(ValueError, TypeError):  # it is no time
                span = _span(key, getattr(self._levels[0], "tzinfo", None))
                first, last = (bisect_left(self._starts, (edge, 0)) for edge in span)
                code = self._starts[first][1] if last == first + 1 else None
        return code

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {text: code for code, text in enumerate(as_text(self._levels))}

    @cached_property
    def _starts(self) -> list[tuple[int, int]]:
        """When each value begins, with its code, in order; nothing if the values are not times."""
        levels = self._levels
        if levels.dtype.kind == "M":
            starts = _microseconds(levels).tolist()
        elif all(isinstance(level, datetime.date) or is_period(level) for level in levels):
            starts = [_span(level, getattr(levels[0], "tzinfo", None))[0] for level in levels]
        else:
            return []
        return sorted(zip(starts, range(len(starts)), strict=True))


def is_period(key: Any) -> bool:
    return hasattr(key, "ordinal")


def as_text(column: Labels) -> list[str]:
    if column.dtype.kind == "M":
        return list(np.datetime_as_string(column, "auto").tolist())
    readable = column.astype("m8[us]") if column.dtype.kind == "m" else column
    return [str(value) for value in readable.tolist()]


def _hashable(key: Any) -> Any:
    """Spell alike the equal times that hash apart, and part the two hours when clocks go back."""
    if isinstance(key, np.timedelta64):
        return key.astype("m8[us]").item()
    if isinstance(key, datetime.datetime) and key.tzinfo is not None:
        return key.astimezone(datetime.timezone.utc)
    return key


def _span(key: Any, zone: datetime.tzinfo | None) -> tuple[int, int]:
    """The local time that a key covers, from its start to just after its end."""
    if is_period(key):
        return _span(key.start_time, zone)[0], _span((key + 1).start_time, zone)[0]
    if isinstance(key, str) and len(key) > len("2000-01-01T00:00"):
        key = datetime.datetime.fromisoformat(key.replace("Z", "+00:00"))
    if getattr(key, "tzinfo", None) is not None:
        if zone is None:
            raise ValueError("A time with a zone is none of the times without one.")
        key = key.astimezone(zone).replace(tzinfo=None)
    stamp = np.datetime64(key)
    if np.isnat(stamp):
        raise ValueError("A missing time covers none.")
    start = int(_microseconds(stamp))
    return start, max(int(_microseconds(stamp + 1)), start + 1)


def _microseconds(times: Any) -> Any:
    return times.astype("M8[us]").astype(np.int64)
