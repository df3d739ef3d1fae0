"""Split groups with several keys into the one along the axis and a row of panels for the rest."""

from typing import Any, NamedTuple

import numpy as np

from .._inputs.groups import Groups
from .._results.keys import choose_keys, find_groups, levels_of, times_of
from .._statistics.arrays import Floats, Indices
from ._layout import short_names

MOST_LEVELS, MOST_COLUMNS = 12, 5  # which fill a page


class Facets(NamedTuple):
    along: Groups
    names: list[str]  # of the levels that are drawn; one empty name where there is one key
    members: Indices  # (levels, along): the group at each place, or -1
    note: str


def split(groups: Groups, over: str | None, wanted: Any, totals: Floats, is_flat: bool) -> Facets:
    """With `is_flat`, all the keys run along the axis together."""
    (key,) = choose_keys(groups, [_likeliest_time(groups) if over is None else over], "over")
    others = [name for name in groups.columns if name != key]
    if wanted is not None and not others:
        raise ValueError("levels chooses among those of a second key, but the groups have one.")
    if is_flat or not others:
        return Facets(groups, [""], np.arange(len(groups))[None], "")
    (along, places), (levels, rows) = levels_of(groups, [key]), levels_of(groups, others)
    members = np.full((len(levels), len(along)), -1)
    members[rows, places] = np.arange(len(groups))
    title, note = ", ".join(others), ""
    is_unnamed = title.startswith("group_")  # as keys without a name are called
    shown: Indices
    if wanted is None:
        shown = np.sort(np.argsort(-np.bincount(rows, totals), kind="stable")[:MOST_LEVELS])
        if len(shown) < len(levels):
            note = f"The {len(shown)} largest of {len(levels):,} levels"
            note += "" if is_unnamed else f" of {title}"
    else:
        shown = find_groups(levels, wanted, "levels")
    names = short_names(levels.names(shown), 30)
    if not is_unnamed:
        names = [f"{title}: {name}" for name in names]
    return Facets(along, names, members[shown], note)


def _likeliest_time(groups: Groups) -> str:
    """Or else the key with the most levels, which makes the fewest panels."""

    def likeness(name: str) -> tuple[bool, int]:
        levels = levels_of(groups, [name])[0]
        return times_of(levels)[1], len(levels)

    return max(reversed(groups.columns), key=likeness)
