"""The keys that split a target into groups."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np

from ._labels import Labels, factorize_keys, show
from ._numbers import check_length
from ._statistics.arrays import Flags, Floats, Indices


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
            part if part.dtype.kind == "M" else part.tolist() for part in self.columns.values()
        ]
        return np.fromiter(zip(*parts, strict=True), object, len(self))

    def __contains__(self, key: Any) -> bool:
        return len(self._find(key)) > 0

    def position(self, key: Any) -> int:
        for found in self._find(key):
            return int(found)
        raise KeyError(f"There is no group {key!r}. The groups are {show(self.names())}.")

    def _find(self, key: Any) -> Indices:
        parts = (key,) if len(self.columns) == 1 else key
        if not isinstance(parts, tuple) or len(parts) != len(self.columns):
            return np.zeros(0, np.intp)
        return np.flatnonzero(np.all(list(map(_matches, self.columns.values(), parts)), axis=0))

    def names(self) -> list[str]:
        """The keys as text."""
        parts = [
            np.datetime_as_string(part, "auto") if part.dtype.kind == "M" else part.tolist()
            for part in self.columns.values()
        ]
        return [", ".join(map(str, key)) for key in zip(*parts, strict=True)]

    def timeline(self) -> tuple[Floats, str]:
        """The keys as numbers, and what one step of them is."""
        keys = self.index
        if keys.dtype.kind in "iuf":
            return keys.astype(float), "unit"
        if keys.dtype.kind == "M" and np.datetime_data(keys.dtype)[0] in "YM":
            return keys.astype(float), "period"
        if keys.dtype.kind in "Mm" or all(isinstance(key, datetime.date) for key in keys):
            day = datetime.timedelta(1) if keys.dtype.kind == "O" else np.timedelta64(1, "D")
            return ((keys - keys[:1]) / day).astype(float), "day"
        if all(hasattr(key, "ordinal") for key in keys):
            return np.array([key.ordinal for key in keys], float), "period"
        raise ValueError(
            f"A trend needs groups keyed by a number, date or period, not {show(self.names(), 3)}."
        )


def read_keys(keys: Any, n_items: int, name: str) -> tuple[Groups, Indices]:
    """The groups, and the group of each item, from one column of keys or several."""
    columns: dict[str, Labels] = {}
    codes: Indices = np.zeros(0, np.intp)
    for title, values in _key_columns(keys, name).items():
        levels, own = factorize_keys(values, name)
        check_length(own, n_items, name)
        levels = _as_dates(levels)
        if not columns:
            columns, codes = {title: levels}, own.astype(np.intp)
            continue
        pairs, codes = factorize_keys(codes * len(levels) + own, name)
        earlier, latest = np.divmod(pairs.astype(np.intp), max(len(levels), 1))
        columns = {part: column[earlier] for part, column in columns.items()}
        columns[title] = levels[latest]
    return Groups(columns), codes


def _key_columns(keys: Any, name: str) -> dict[str, Any]:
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
        if isinstance(keys[0], tuple):
            parts = list(zip(*keys, strict=True))
        elif np.ndim(keys[0]) == 1:
            parts = list(keys)
    unnamed = ["group"] if len(parts) == 1 else [f"group_{i}" for i in range(len(parts))]
    titles = [str(getattr(part, "name", None) or t) for part, t in zip(parts, unnamed, strict=True)]
    return dict(zip(titles if len(set(titles)) == len(titles) else unnamed, parts, strict=True))


def _as_dates(keys: Labels) -> Labels:
    """Dates without a time zone become numpy's, whichever library they came from."""
    if keys.dtype.kind == "O" and len(keys) and all(map(_is_naive_date, keys)):
        return np.array([np.datetime64(key) for key in keys])
    return keys


def _is_naive_date(key: Any) -> bool:
    return isinstance(key, datetime.date | np.datetime64) and getattr(key, "tzinfo", None) is None


def _matches(column: Labels, key: Any) -> Flags:
    if column.dtype.kind == "M":
        try:
            return column == np.datetime64(key)
        except (TypeError, ValueError):
            return np.zeros(len(column), bool)
    if column.dtype.kind == "O":  # a period may be named by its text
        return np.array([own == key or str(own) == key for own in column], bool)
    return np.zeros(len(column), bool) if np.ndim(key) else np.asarray(column == key)
