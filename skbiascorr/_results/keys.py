"""Pick groups, or parts of their keys, as the user names them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from .._inputs.groups import Groups, Lookup, read_keys
from .._inputs.labels import is_missing, show
from .._statistics.arrays import Floats, Indices

# Numbers are times if their key is named so, or if they look like years.
_TIME_WORDS = re.compile("year|season|quarter|month|week|day|night|date|hour|time", re.IGNORECASE)
_YEARS = (1800, 2200)


def require_groups(groups: Groups | None) -> Groups:
    if groups is None:
        raise TypeError("This result has no groups. Pass by= to quantify, or a table of counts.")
    return groups


def find_groups(groups: Groups, keys: Any, name: str) -> Indices:
    """The positions of one group, or of a collection of them."""
    is_key = isinstance(keys, tuple) and len(groups.columns) > 1
    is_key = is_key and not any(isinstance(part, tuple) for part in keys)
    if is_key or isinstance(keys, str | bytes) or not isinstance(keys, Iterable):
        return np.array([groups.position(keys)])
    found = np.unique([groups.position(key) for key in keys])
    if not len(found):
        raise ValueError(f"{name} names no group. Give a key, or a list of keys.")
    return found


def choose_keys(groups: Groups, names: Sequence[Any], argument: str) -> list[str]:
    """Check that these name parts of the groups' key."""
    if unknown := [name for name in names if str(name) not in groups.columns]:
        raise ValueError(
            f"{argument} names {show(unknown)}, but the groups' keys are "
            f"{show(list(groups.columns))}. Keys are named by the columns of by=, such as "
            'by=frame[["site", "night"]].'
        )
    return list(dict.fromkeys(map(str, names)))


def levels_of(groups: Groups, names: Sequence[str]) -> tuple[Groups, Indices]:
    """The distinct values of some parts of the key, and which of them each group has."""
    if list(names) == list(groups.columns):
        return groups, np.arange(len(groups))
    ranks = np.column_stack([_ranks(groups, name) for name in names])
    _, first, codes = np.unique(ranks, axis=0, return_index=True, return_inverse=True)
    return Groups({name: groups.columns[name][first] for name in names}), codes.ravel()


def times_of(levels: Groups) -> tuple[Floats | None, bool]:
    """One part of a key as numbers, if it is such; and whether they are times."""
    try:
        times = levels.timeline()[0]
    except ValueError:
        return None, False
    ((name, keys),) = levels.columns.items()
    are_years = _YEARS[0] <= times.min() and times.max() <= _YEARS[1]
    return times, bool(keys.dtype.kind not in "iuf" or are_years or _TIME_WORDS.search(name))


def larger_groups(groups: Groups, by: Any) -> tuple[Groups, Indices]:
    """The groups that `total(by=...)` asks for, and the one that each present group is in."""
    if not len(groups):
        raise ValueError("There is no group to roll up, since the target is empty.")
    if not is_keyed(by):
        names = [by] if isinstance(by, str) or not isinstance(by, Iterable) else list(by)
        if not names:
            raise ValueError("by names no key. Leave it out for the total of all groups.")
        return levels_of(groups, choose_keys(groups, names, "by"))
    values, rows, _ = match_keys(by, groups, "by")
    if len(lacking := np.flatnonzero(is_missing(np.fromiter([*values, None], object))[rows])):
        raise ValueError(
            f"by gives no larger group for {show(groups.names(lacking))}. Map every group to one."
        )
    if nw.dependencies.is_pandas_series(by):
        return read_keys(by.iloc[rows], len(groups), "by")
    return read_keys([values[row] for row in rows], len(groups), "by")


def is_keyed(values: Any) -> bool:
    return isinstance(values, Mapping) or nw.dependencies.is_pandas_series(values)


def match_keys(mapping: Any, groups: Groups, name: str) -> tuple[list[Any], Indices, list[Any]]:
    """A mapping's values, the one that each group has or -1, and the keys that are no group."""
    keys, values = list(mapping.keys()), [value for _, value in mapping.items()]
    rows, strays = match_rows(
        keys, groups, name, getattr(getattr(mapping, "index", None), "names", ())
    )
    return values, rows, [keys[stray] for stray in strays]


def match_rows(
    keys: Sequence[Any], groups: Groups, name: str, titles: Sequence[Any] = ()
) -> tuple[Indices, Indices]:
    """The row of each group or -1, and the rows that are of no group.

    The keys may be a part of the groups' own: the parts named by `titles`, or else the one part
    that has most of them.
    """
    whole = list(groups.columns)
    options = [whole] + [[part] for part in whole if len(whole) > 1]
    if len(titles) and all(str(title) in whole for title in titles):
        options = [[str(title) for title in titles]]
    matches = []
    for parts in options:
        levels, codes = levels_of(groups, parts)
        found = np.array([levels.find(key) for key in keys], float)
        matches.append(
            (np.isfinite(found).sum() / max(len(levels), len(keys), 1), levels, codes, found)
        )
    best = max(match[0] for match in matches)
    (_, levels, codes, found), *rivals = (match for match in matches if match[0] == best)
    if rivals and best > 0:
        raise ValueError(
            f"The keys of {name} fit more than one of {show(whole)}. Give a pandas Series whose "
            "index is named as the one that is meant."
        )
    is_stray = np.isnan(found)
    positions = found[~is_stray].astype(np.intp)
    if len(repeated := np.flatnonzero(np.bincount(positions) > 1)):
        raise ValueError(
            f"{name} has several entries for the groups {show(levels.names(repeated))}. Give one "
            "for each group."
        )
    rows = np.full(len(levels), -1)
    rows[positions] = np.flatnonzero(~is_stray)
    return rows[codes], np.flatnonzero(is_stray)


def _ranks(groups: Groups, name: str) -> Indices:
    """Number one part of the key in order. The first part is in order already, perhaps its own."""
    column = groups.columns[name]
    if name == next(iter(groups.columns)):
        return np.array(Lookup(column).codes, np.intp)
    return read_keys({name: column}, len(column), name)[1]
