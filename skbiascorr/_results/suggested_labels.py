"""A label for each item, and the order in which to check them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from .._inputs.labels import Labels
from .._statistics.arrays import Flags, Floats, Indices
from .._statistics.review.relabelling import Relabelling
from . import formatting
from .printed import Printed

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class SuggestedLabels(Printed):
    """What `Quantification.suggest_labels` returns. `np.asarray` turns it into `labels`.

    Arrays have an entry for each item, in the items' order. Masked items have none.
    """

    _classes: Labels
    _outputs: Labels
    _relabelling: Relabelling

    @property
    def labels(self) -> Labels:
        """The suggested classes, whose totals are those of the error decomposition."""
        return self._classes[self._relabelling.labels]

    @property
    def outputs(self) -> Labels:
        """What the classifier said, or what most of the fold models did."""
        return self._outputs[self._relabelling.outputs]

    @property
    def changed(self) -> Flags:
        """True where the suggested label is not the output."""
        return self._relabelling.labels != self._relabelling.outputs

    @property
    def error_probabilities(self) -> Floats:
        """The probability that each output is wrong, under the estimated class sizes."""
        return self._relabelling.error_probabilities.copy()

    @property
    def positions(self) -> Indices:
        """Where each item stands in the target as it was given, or in `raster.flat`.

        These only skip some under a mask, or for one group's result.
        """
        return self._relabelling.positions.copy()

    @property
    def review_order(self) -> Indices:
        """Indices of these arrays, from the likeliest error down. Audited items come last."""
        return self._order.copy()

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame indexed by `positions`. Sort it by `review_rank` for a work list."""
        import pandas as pd

        return pd.DataFrame(
            {
                "output": self.outputs,
                "label": self.labels,
                "changed": self.changed,
                "error_probability": self.error_probabilities,
                "review_rank": self._order.argsort(),
            },
            index=self.positions,
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Labels:
        return np.asarray(self.labels, dtype)

    def __len__(self) -> int:
        return len(self._relabelling.labels)

    def __getitem__(self, positions: Any) -> Any:
        return self._classes[self._relabelling.labels[positions]]

    @cached_property
    def _order(self) -> Indices:
        found = self._relabelling
        return np.argsort(2 * found.is_audited - found.error_probabilities, kind="stable")

    def _table(self) -> formatting.Table:
        found, first = self._relabelling, self._order[:_SHOWN]
        columns = {
            "item": [str(position) for position in found.positions[first]],
            "output": [str(output) for output in self._outputs[found.outputs[first]]],
            "suggested": [str(label) for label in self[first]],
            "P(output wrong)": [f"{chance:.3f}" for chance in found.error_probabilities[first]],
        }
        notes = [
            f"The first {len(first)} to review of {len(self):,} items. "
            f"{self.changed.sum():,} labels differ from the outputs."
        ]
        if found.is_arbitrary:
            notes.append(
                "Without probabilities, items with the same output cannot be told apart: the "
                "totals are right, but which of them were relabelled is arbitrary."
            )
        return formatting.Table(columns, 3, len(first), notes)
