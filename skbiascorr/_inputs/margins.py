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


def may_have_margins(cells: Floats) -> bool:
    """A quick test for a square table of counts: a margin holds half of all there is."""
    sums = cells.sum(axis=1)
    return len(sums) > 2 and bool((2 * sums == sums.sum()).any())


def sounds_like_total(name: Any) -> bool:
    return isinstance(name, str) and not _TOTAL_WORDS.isdisjoint(words(name))


def find_extras(cells: Floats, rows: Axis, columns: Axis) -> tuple[Extras, Extras]:
    """The rows and the columns that hold no counts of their own. A listed class is neither."""
    is_odd = (cells < 0) | np.isinf(cells) | (np.abs(np.modf(cells)[0] - 0.5) < 0.5 - 1e-6)
    is_blank = is_odd | np.isnan(cells)
    counts = np.where(is_blank, 0, cells)
    core_rows, core_columns = rows.is_core, columns.is_core
    if rows.is_listed is None:  # a name on both axes is a class, unless both lines are mostly odd
        odd_rows, odd_columns = (is_odd.sum(axis) > (counts > 1).sum(axis) for axis in (1, 0))
        core_rows = core_rows & ~(odd_rows & odd_columns[rows.partners])
        core_columns = core_columns & ~(odd_columns & odd_rows[columns.partners])

    of_rows = _extra_rows(counts, is_odd, is_blank, rows, core_rows, core_columns)
    of_columns = _extra_rows(counts.T, is_odd.T, is_blank.T, columns, core_columns, core_rows)
    # Where just one of its two lines sums the others, a name on both axes is still a class.
    row_margins = of_rows.margins & (~core_rows | of_columns.margins.any())
    column_margins = of_columns.margins & (~core_columns | of_rows.margins.any())
    return (
        _with_percentages(counts, rows, core_rows, of_rows._replace(margins=row_margins)),
        _with_percentages(
            counts.T, columns, core_columns, of_columns._replace(margins=column_margins)
        ),
    )


def _extra_rows(
    counts: Floats, is_odd: Flags, is_blank: Flags, axis: Axis, core: Flags, core_columns: Flags
) -> Extras:
    """Judged where they cross the classes. `is_odd` marks the cells that can be no count."""
    if axis.is_listed is not None and core.all():
        return Extras(~core, ~core)
    crossing = np.flatnonzero(core_columns if core_columns.any() else ~core_columns)
    own = counts[:, crossing]
    summaries = np.where(own.any(axis=1), is_odd[:, crossing].any(axis=1), is_odd.any(axis=1))
    for line in np.flatnonzero(~core):
        summaries[line] |= bool(_SUMMARY_NAME.search(str(axis.names[line])))
    # The corner of two margins is often blank, or holds the overall accuracy.
    is_free = (axis.partners[:, None] == crossing) & is_blank[:, crossing]
    return _find_margin(own, is_free, axis, core, summaries & ~core)


def _find_margin(
    counts: Floats, is_free: Flags, axis: Axis, core: Flags, summaries: Flags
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
        for line in lines[may_be & ((counts == others) | is_free).all(axis=1)][::-1]:
            n_parts = (summed & has_items & (lines != line)).sum()
            if n_parts > 1 or (n_parts == 1 and sounds_like_total(axis.names[line])):
                return Extras(lines == line, summaries | ~(summed | (lines == line)))
    return Extras(np.zeros_like(summaries), summaries)


def _with_percentages(counts: Floats, axis: Axis, core: Flags, extras: Extras) -> Extras:
    """Add the rows that give each class's accuracy in whole percent."""
    is_class = core & ~extras.margins & (axis.partners >= 0)
    is_other = ~(core | extras.margins | extras.summaries)
    if not (is_other.any() and is_class.any()):
        return extras
    own = counts[:, axis.partners[is_class]]
    hits, of_classes = own[is_class].diagonal(), own[is_class].sum(axis=0)
    totals = of_classes, of_classes + own[is_other].sum(axis=0) - own, own[is_class].sum(axis=1)
    fits = [(np.abs(own - 100 * ratio(hits, total)) <= 0.5).all(axis=1) for total in totals]
    is_percentage = is_other & own.any(axis=1) & np.any(fits, axis=0)
    return extras._replace(summaries=extras.summaries | is_percentage)
