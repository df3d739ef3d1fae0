"""How many more test items to label."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._inputs.labels import Labels
from .._statistics.arrays import Floats, Indices
from .._version import Versioned
from . import formatting

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class LabellingPlan(Versioned):
    """What `ErrorModel.plan_labels` returns. Widths are the widest interval's, in items.

    Attributes
    ----------
    by : {"class", "output"}
        Whether items are to be picked by their true class or by the classifier's output.
    labels : ndarray
        Those classes or outputs, which the next three arrays follow.
    expected_sizes, current, additional : ndarray
        The target's items, the test items so far, and the test items to add.
    width, current_width : float
        The width to expect after labelling, and without it.
    narrowest_width : float
        The width that the target's own noise leaves, however many items are labelled.
    confidence_level : float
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

    @property
    def total(self) -> int:
        """The number of items to label."""
        return int(self.additional.sum())

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with a row for each class or output."""
        return formatting.tidy_frame(None, self.labels, self._columns).rename(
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
        rows = formatting.shown_rows(len(self.labels))
        columns = {self.by: [str(label) for label in self.labels[rows]]}
        for name, values in self._columns.items():
            columns[name.replace("_", " ")] = [f"{value:,.0f}" for value in values[rows]]
        widest = f"the widest {100 * self.confidence_level:g}% interval"
        notes = [
            f"Label {self.total:,} more items to take {widest} from {self.current_width:,.1f} to "
            f"about {self.width:,.1f} items."
            if self.total
            else f"With no more labels, {widest} is about {self.width:,.1f} items.",
            f"No test set takes it below {self.narrowest_width:,.1f}.",
        ]
        if self.total > self.current.sum():
            notes.append("The forecast rests on few labels: add half of these, and plan again.")
        return formatting.Table(columns, 1, len(self.labels), notes)
