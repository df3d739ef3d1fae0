"""The keys that split items into groups, and their lookup in any spelling."""

import datetime
from bisect import bisect_left
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np

from .._statistics.arrays import Floats, Indices
from .checks import check_length
from .labels import Labels, factorize_keys, positions, show
from .rows import is_dask
from .spelling import check_spellings, composed, instant
from .times import elapsed, read_timeline

_SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Groups:
    """The sorted distinct keys, as one array for each named part of the key."""

    columns: dict[str, Labels]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @cached_property
    def index(self) -> Labels:
        """One key for each group: a tuple, where the key has several parts."""
        if len(self.columns) == 1:
            return next(iter(self.columns.values()))
        parts = [
            part if part.dtype.kind in "Mm" else part.tolist() for part in self.columns.values()
        ]
        return np.fromiter(zip(*parts, strict=True), object, len(self))

    def part(self, positions: Indices) -> "Groups":
        return Groups({name: column[positions] for name, column in self.columns.items()})

    def __contains__(self, key: Any) -> bool:
        return self.find(key) is not None

    def position(self, key: Any) -> int:
        if (found := self.find(key)) is None:
            # Numbers in quotes would suggest that the keys are text.
            keys = self.index.tolist() if self.index.dtype.kind in "biuf" else self.names()
            raise KeyError(f"No single group is {key!r}. The groups are {show(keys)}.")
        return found

    def find(self, key: Any) -> int | None:
        """The position of the group that a key names, in any of its spellings."""
        parts = (key,) if len(self.columns) == 1 else key
        if not isinstance(parts, tuple) or len(parts) != len(self.columns):
            return None
        return self._positions.get(tuple(map(Lookup.find, self._lookups, parts)))

    def names(self, positions: Indices | slice = slice(None)) -> list[str]:
        """The keys as text."""
        parts = [as_text(column[positions]) for column in self.columns.values()]
        return [", ".join(key) for key in zip(*parts, strict=True)]

    def timeline(self) -> tuple[Floats, str]:
        """The keys as numbers, and what one step of them is."""
        keys = self.index
        if keys.dtype.kind in "iuf":
            return keys.astype(float), "unit"
        if keys.dtype.kind in "Mm":
            return elapsed(keys)
        if keys.dtype.kind == "U" and (spelt := read_timeline(keys.tolist())):
            return spelt
        if all(isinstance(key, datetime.datetime) for key in keys):
            return np.array([key.timestamp() for key in keys]) / _SECONDS_A_DAY, "day"
        if all(map(is_period, keys)):
            return np.array([key.ordinal for key in keys], float), "period"
        raise ValueError(
            f"A trend needs groups keyed by one number, date or period, not {show(self.names(), 3)}"
            '. Write dates with the year first, as in "2024-03-31", and take one series at a time.'
        )

    @cached_property
    def _lookups(self) -> "list[Lookup]":
        return [Lookup(column) for column in self.columns.values()]

    @cached_property
    def _positions(self) -> dict[tuple[int | None, ...], int]:
        keys = zip(*(lookup.codes for lookup in self._lookups), strict=True)
        return {key: position for position, key in enumerate(keys)}


def read_keys(keys: Any, n_items: int, name: str) -> tuple[Groups, Indices]:
    """The groups, and the group of each item, from one column of keys or several."""
    columns: dict[str, Labels] = {}
    codes: Indices = np.zeros(0, np.intp)
    if not (given := key_columns(keys, n_items, name)):
        raise ValueError(f"{name} has no columns. Give a key for each item, or leave it out.")
    for title, values in given.items():
        levels, own = _factorize(values, name)
        check_length(own, n_items, name)
        if not columns:
            columns, codes = {title: levels}, own.astype(np.intp)
            continue
        pairs, codes = factorize_keys(codes * len(levels) + own, name)
        earlier, latest = np.divmod(pairs.astype(np.intp), max(len(levels), 1))
        columns = {part: column[earlier] for part, column in columns.items()}
        columns[title] = levels[latest]
    return Groups(columns), codes


def are_same_groups(first: Indices | None, second: Indices | None) -> bool:
    """Whether two numberings split the items alike."""
    if first is None or second is None or first.max(initial=0) != second.max(initial=0):
        return False
    translation = np.zeros(first.max(initial=0) + 1, np.intp)
    translation[first] = second
    return bool((translation[first] == second).all())


def match_groups(groups: Groups, known: Groups) -> Indices:
    """Each group's position among the test set's, or -1."""
    if groups.index.dtype.kind in "iu" and known.index.dtype.kind in "iu":  # with one spelling
        return positions(groups.index, known.index)
    matches = np.full(len(groups), -1)
    for position, key in enumerate(known.index):
        if (found := groups.find(key)) is not None:
            matches[found] = position
    strays, unused = np.flatnonzero(matches < 0), np.setdiff1d(np.arange(len(known)), matches)
    if len(unused) and groups.index.dtype.kind != known.index.dtype.kind:  # such as dates as text
        for stray, key in zip(strays, groups.index[strays], strict=True):
            if (found := known.find(key)) is not None and found in unused:
                matches[stray] = found
    new, absent = groups.index[matches < 0].tolist(), known.index[unused].tolist()
    check_spellings(new, "by", absent, "the test set")
    return matches


def key_columns(keys: Any, n_items: int, name: str) -> dict[str, Any]:
    keys = keys.compute() if is_dask(keys) else keys  # beside items that are in memory
    if isinstance(keys, str):
        raise TypeError(f"{name} takes a key for each item, such as frame[{keys!r}], not a name.")
    if nw.dependencies.is_into_dataframe(keys):
        frame = nw.from_native(keys, eager_only=True)
        return {str(column.name): column.to_native() for column in frame.iter_columns()}
    if isinstance(keys, Mapping):
        return {str(title): values for title, values in keys.items()}
    parts: Sequence[Any] = [keys]
    if nw.dependencies.is_pandas_index(keys):
        parts = [keys.get_level_values(level) for level in range(keys.nlevels)]
    elif isinstance(keys, np.ndarray) and keys.ndim == 2:
        parts = list(keys.T)
    elif isinstance(keys, list | tuple | np.ndarray) and len(keys):
        is_row = isinstance(keys[0], list) and len(keys[0]) != len(keys) == n_items
        if is_row or isinstance(keys[0], tuple):
            if len({len(key) if isinstance(key, list | tuple) else 0 for key in keys}) > 1:
                raise ValueError(f"The keys in {name} must all have the same number of parts.")
            parts = list(zip(*keys, strict=True))
        elif np.ndim(keys[0]) == 1:
            parts = list(keys)
    unnamed = ["group"] if len(parts) == 1 else [f"group_{i}" for i in range(len(parts))]
    titles = [str(getattr(part, "name", None) or t) for part, t in zip(parts, unnamed, strict=True)]
    return dict(zip(titles if len(set(titles)) == len(titles) else unnamed, parts, strict=True))


def _factorize(values: Any, name: str) -> tuple[Labels, Indices]:
    if nw.dependencies.is_polars_series(values):
        dtype = nw.from_native(values, series_only=True).dtype
        if isinstance(dtype, nw.Enum):  # which keeps its declared order
            ranks, codes = factorize_keys(values.to_physical(), name)
            return np.array(dtype.categories)[ranks], codes
    levels, codes = factorize_keys(values, name)
    return _as_dates(levels), codes


def _as_dates(keys: Labels) -> Labels:
    """Durations, and dates without a time zone, become numpy's, whatever their library."""
    if keys.dtype.kind == "O" and len(keys) and all(map(_is_naive_date, keys)):
        return np.array([np.datetime64(key) for key in keys])
    if (
        keys.dtype.kind == "O"
        and len(keys)
        and all(isinstance(k, datetime.timedelta) for k in keys)
    ):
        return keys.astype("m8[us]")
    return keys


def _is_naive_date(key: Any) -> bool:
    return isinstance(key, datetime.date | np.datetime64) and getattr(key, "tzinfo", None) is None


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
    return instant(composed(key))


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
    if key is None or str(key).lower() in ("", "nat"):
        raise ValueError("A missing time covers none.")
    stamp = np.datetime64(key)
    unit: Any = np.datetime_data(stamp.dtype)
    end = stamp + np.timedelta64(1, unit)
    start = int(_microseconds(stamp))
    return start, max(int(_microseconds(end)), start + 1)


def _microseconds(times: Any) -> Any:
    return times.astype("M8[us]").astype(np.int64)
