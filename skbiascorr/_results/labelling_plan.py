"""How many more test items to label."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs.groups import Groups
from .._inputs.labels import Labels, show
from .._statistics.arrays import Floats, Indices
from .._version import Versioned
from . import formatting

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class LabellingPlan(Versioned):
    """What `ErrorModel.plan_labels` returns. Widths are the widest interval's, from low to high.

    Attributes
    ----------
    by : {"class", "output"}
        Whether items are counted by their true class or by the classifier's output. They are to be
        picked so too, unless whole groups are to be added.
    labels : ndarray
        Those classes or outputs, which the next three arrays follow.
    expected_sizes, current, additional : ndarray
        The target's items, the test items so far, and the test items to add. With strata, they have
        a first axis that follows `index`.
    width, current_width : float
        The width to expect after labelling, and without it.
    narrowest_width : float
        The width that the target's own noise leaves, however many items are labelled.
    confidence_level : float
    classes : ndarray or None
        The classes whose intervals count, if not all do.
    relative : bool
        Whether widths are shares of each class's expected size. Otherwise they are in items.
    current_groups, additional_groups : int or None
        For a test set with keys: its groups so far, and the new ones that the items to add are
        to come from, drawn within each as before.
    """

    by: str
    labels: Labels
    expected_sizes: Floats
    current: Indices
    additional: Indices
    width: float
    current_width: float
    narrowest_width: float
    confidence_level: float
    classes: Labels | None = None
    relative: bool = False
    current_groups: int | None = None
    additional_groups: int | None = None
    _groups: Groups | None = None  # the keys of the arrays' first axis, if they have one

    @property
    def index(self) -> Labels | None:
        """The keys of the arrays' first axis, or None if they have only that of `labels`."""
        return None if self._groups is None else self._groups.index.copy()

    @property
    def total(self) -> int:
        """The number of items to label."""
        return int(self.additional.sum())

    @property
    def is_provisional(self) -> bool:
        """Whether the forecast rests on so few labels that it is best to add half and plan again.

        That is so where most of the items go to classes or outputs whose labels more than double.
        """
        return bool(2 * self.additional[self.additional > self.current].sum() > self.total)

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with a row for each class or output, in each stratum."""
        return formatting.tidy_frame(self._groups, self.labels, self._columns).rename(
            columns={"class": self.by}
        )

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    @property
    def _columns(self) -> dict[str, Any]:
        return {
            "expected_size": self.expected_sizes,
            "current": self.current,
            "additional": self.additional,
        }

    def _table(self) -> formatting.Table:
        rows = formatting.shown_rows(self.additional.size)
        groups, labels = np.divmod(rows, len(self.labels))
        columns = {}
        if self._groups is not None:
            columns[", ".join(self._groups.columns)] = self._groups.names(groups)
        columns[self.by] = [str(label) for label in self.labels[labels]]
        n_keys = len(columns)
        for name, values in self._columns.items():
            columns[name.replace("_", " ")] = [f"{value:,.0f}" for value in values.flat[rows]]
        return formatting.Table(columns, n_keys, self.additional.size, self._notes())

    def _notes(self) -> list[str]:
        now, width, narrowest = (
            format_width(value, self.relative)
            for value in (self.current_width, self.width, self.narrowest_width)
        )
        width += " of its class's size" if self.relative else " items"
        widest = f"the widest {100 * self.confidence_level:g}% interval"
        if self.classes is not None:
            widest += f" of {show(self.classes.tolist())}"
        work, limit = f"{self.total:,} more items", "test set"
        if self.additional_groups is not None:
            widest, limit = f"{widest} in a new group", "number of groups like these"
        if self.additional_groups:
            groups = "group" if self.additional_groups == 1 else "groups"
            each = self.total / self.additional_groups
            work = f"{self.additional_groups:,} more {groups} of about {each:,.0f} items"
        notes = [
            f"Label {work} to take {widest} from {now} to about {width}."
            if self.total
            else f"With no more labels, {widest} is about {width}."
        ]
        if self.additional_groups:
            notes.append(
                f"Draw their items as in the {self.current_groups:,} so far. The table only shows "
                "what to expect."
            )
        if narrowest != format_width(0, self.relative):
            notes.append(f"No {limit} takes it below {narrowest}.")
        if self.is_provisional:
            notes.append("The forecast rests on few labels: add half of these, and plan again.")
        return notes


def format_width(width: float, relative: bool) -> str:
    return f"{width:,.1%}" if relative else f"{width:,.1f}"
