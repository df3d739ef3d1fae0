"""How many more test items to label."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs.groups import Groups
from .._inputs.labels import Labels, show
from .._statistics.arrays import Floats, Indices
from . import formatting
from .printed import Printed

if TYPE_CHECKING:
    import pandas as pd

_NEGLIGIBLE = 1e-3  # of the planned width: a limit below it is not worth a line
_SAFE_GROWTH = 0.5  # beyond it, the new labels' errors often move a width by 15%


@dataclass(frozen=True, eq=False, repr=False)
class LabellingPlan(Printed):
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
        a first axis that follows `index`. Guessed and exact rates have no items so far.
    width, current_width : float
        The width to expect after labelling, and without it (infinite where rates are only guessed).
    narrowest_width : float
        The width that the target's own noise leaves, however many items are labelled.
    confidence_level : float
    classes : ndarray or None
        The classes whose intervals count, if not all do.
    relative : bool
        Whether widths are shares of each class's expected size. Otherwise they are in items.
    areas : bool
        Whether sizes, and widths that are not relative, are areas in the user's own unit.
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
    areas: bool = False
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
        """Whether the forecast rests on so few labels that it is best to add a part and plan again.

        That is so if most of the items go to classes or outputs that grow by more than half.
        """
        grows_much = self.additional > _SAFE_GROWTH * self.current
        return bool(2 * self.additional[grows_much].sum() > self.total)

    @property
    def first_groups(self) -> int | None:
        """How many of `additional_groups` to label before planning again."""
        if self.additional_groups is None or self.current_groups is None:
            return None
        if not self.is_provisional:
            return self.additional_groups
        # Few groups say too little of the others for more than a doubling.
        return min(-(-self.additional_groups // 2), self.current_groups)

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with a row for each class or output, in each stratum."""
        return formatting.tidy_frame(self._groups, self.labels, self._columns).rename(
            columns={"class": self.by}
        )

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
        if self.areas:
            sizes = self.expected_sizes
            columns["expected size"] = formatting.format_numbers(sizes.flat[rows], sizes.max())
        return formatting.Table(columns, n_keys, self.additional.size, self._notes())

    @property
    def _widest(self) -> str:
        of = "" if self.classes is None else f" of {show(self.classes.tolist())}"
        return f"the widest {100 * self.confidence_level:g}% interval{of}"

    def _notes(self) -> list[str]:
        now, width, narrowest = (
            format_width(value, self.relative, self.areas)
            for value in (self.current_width, self.width, self.narrowest_width)
        )
        width += " of its class's size" if self.relative else "" if self.areas else " items"
        widest = self._widest
        work, limit = f"{self.total:,} more items", "test set takes"
        if self.additional_groups is not None:
            widest, limit = f"{widest} in a new group", "number of such groups is expected to take"
        if self.additional_groups:
            groups = "group" if self.additional_groups == 1 else "groups"
            each = self.total / self.additional_groups
            work = f"{self.additional_groups:,} more {groups} of about {each:,.0f} items"
        if self.current_width == np.inf:
            start = f"Label {self.total:,} items to make {widest} about {width}."
            notes = [start if self.total else "Guessed rates give no interval without labels."]
        elif self.total:
            notes = [f"Label {work} to take {widest} from {now} to about {width}."]
        else:
            notes = [f"With no more labels, {widest} is about {width}."]
        if self.additional_groups:
            notes.append(
                f"Draw their items as in the {self.current_groups:,} so far. The table only shows "
                "what to expect."
            )
        if self.narrowest_width > _NEGLIGIBLE * self.width:
            notes.append(f"No {limit} it below {narrowest}.")
        if self.is_provisional:
            basis = "a guess" if self.current_width == np.inf else "few labels"
            basis, part = (
                ("few groups", self.first_groups) if self.first_groups else (basis, "half")
            )
            notes.append(f"The forecast rests on {basis}: add {part} of these, and plan again.")
        return notes


def format_width(width: float, relative: bool, areas: bool) -> str:
    if relative:
        return f"{width:,.1%}"
    return formatting.format_numbers(np.array([width]), width)[0] if areas else f"{width:,.1f}"
