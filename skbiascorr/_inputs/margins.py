"""Tell the counts of a table from its totals and accuracies."""

import re
from typing import Any, NamedTuple

import numpy as np

from .._statistics.arrays import Flags, Floats, Indices, ratio
from .spelling import words

_TOTAL_WORDS = {"all", "total", "totals", "sum", "overall"}
_SUMMARY_NAME = re.compile(
    r"accura|kappa|precision|recall|f1|f.?score|omission|commission|sensitivity|specificity|%", re.I
)


class Axis(NamedTuple):
    """The rows of a matrix, or its columns."""

    names: list[Any]
    partners: Indices  # the line of the same name on the other axis, or -1
    is_listed: Flags | None  # in `labels`, if that was given

    @property
    def is_core(self) -> Flags:
        """The lines that are taken for classes at first sight."""
        return self.partners >= 0 if self.is_listed is None else self.is_listed


class Extras(NamedTuple):
    """Flags for the lines of an axis."""

    margins: Flags
    summaries: Flags


def sounds_like_total(name: Any) -> bool:
    return isinstance(name, str) and not _TOTAL_WORDS.isdisjoint(words(name))


def find_extras(cells: Floats, rows: Axis, columns: Axis) -> tuple[Extras, Extras]:
    """The rows and the columns that hold no counts of their own. A listed class is neither."""
    is_odd = (cells < 0) | np.isinf(cells) | (np.abs(np.modf(cells)[0] - 0.5) < 0.5 - 1e-6)
    counts = np.where(is_odd | np.isnan(cells), 0, cells)
    axes, turns = (rows, columns), (np.asarray, np.transpose)
    if not is_odd.any() and all(axis.is_core.all() for axis in axes):
        sums = counts.sum(axis=1)
        if rows.is_listed is not None or not (3 * sums >= sums.sum()).any() or len(sums) < 2:
            return tuple(Extras(*np.zeros((2, n), bool)) for n in cells.shape)  # type: ignore[return-value]

    # A name on both axes is a class, unless both its lines say otherwise.
    mostly = [turn(is_odd).sum(axis=1) > (turn(counts) > 1).sum(axis=1) for turn in turns]
    cores = [
        axis.is_core & ~(mostly[side] & mostly[1 - side][axis.partners] & (axis.is_listed is None))
        for side, axis in enumerate(axes)
    ]
    crossings = [core if core.any() else np.ones_like(core) for core in cores[::-1]]
    found = []
    for axis, turn, core, crossing in zip(axes, turns, cores, crossings, strict=True):
        own, odd = turn(counts)[:, crossing], turn(is_odd)
        summaries = odd[:, crossing].any(axis=1) | (odd.any(axis=1) & ~own.any(axis=1))
        summaries |= [bool(_SUMMARY_NAME.search(str(name))) for name in axis.names]
        summaries &= ~core
        is_corner = axis.partners[:, None] == np.flatnonzero(crossing)
        is_blank = is_corner & (odd | np.isnan(turn(cells)))[:, crossing]
        found.append(_find_margin(own, is_blank, axis, core, summaries))

    for side, (axis, turn) in enumerate(zip(axes, turns, strict=True)):
        margins, summaries = found[side]
        if (margins & cores[side]).any() and not found[1 - side].margins.any():
            margins[:] = False
        is_class = cores[side] & ~margins & (axis.partners >= 0)
        is_other = ~(cores[side] | margins | summaries)
        if is_other.any() and is_class.any():
            summaries |= _are_percentages(turn(counts), is_class, is_other, axis.partners)
    return found[0], found[1]


def _find_margin(
    counts: Floats, is_blank: Flags, axis: Axis, core: Flags, summaries: Flags
) -> Extras:
    """The line that sums the others, or just the classes, or those before it.

    Any line that it leaves out of its sum holds no counts.
    """
    is_live, has_items = ~summaries, counts.any(axis=1)
    may_be = is_live & has_items & (True if axis.is_listed is None else ~axis.is_listed)
    lines = np.arange(len(counts))
    beyond_classes = lines[may_be & (lines >= lines[core].max(initial=0))]
    for summed in (is_live, core, *(is_live & (lines <= last) for last in beyond_classes[:8])):
        others = counts[summed].sum(axis=0) - counts * summed[:, None]
        for line in lines[may_be & ((counts == others) | is_blank).all(axis=1)][::-1]:
            n_parts = (summed & has_items & (lines != line)).sum()
            if n_parts > 1 or (n_parts == 1 and sounds_like_total(axis.names[line])):
                return Extras(lines == line, summaries | ~(summed | (lines == line)))
    return Extras(np.zeros_like(summaries), summaries)


def _are_percentages(counts: Floats, is_class: Flags, is_other: Flags, partners: Indices) -> Flags:
    """Which other lines give each class's accuracy in whole percent."""
    own = counts[:, partners[is_class]]
    hits, of_classes = own[is_class].diagonal(), own[is_class].sum(axis=0)
    totals = of_classes, of_classes + own[is_other].sum(axis=0) - own, own[is_class].sum(axis=1)
    fits = [(np.abs(own - 100 * ratio(hits, total)) <= 0.5).all(axis=1) for total in totals]
    return is_other & own.any(axis=1) & np.any(fits, axis=0)
