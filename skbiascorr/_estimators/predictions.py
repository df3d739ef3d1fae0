"""What one classifier, or each of several fold models, says about some items."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._statistics.arrays import vote


@dataclass(frozen=True)
class Predictions:
    """Probabilities, predicted labels or both, with one array for each classifier.

    Attributes
    ----------
    columns : ndarray of shape (n_columns,)
        The label of each column of the probabilities.
    probabilities : list of ndarray of shape (n_items, n_columns), or None
    labels : list of ndarray of shape (n_items,), or None
        None where each label is the most probable column.
    """

    columns: np.ndarray
    probabilities: list[np.ndarray] | None
    labels: list[np.ndarray] | None

    @classmethod
    def concatenate(cls, parts: Sequence[Predictions]) -> Predictions:
        """Join the outputs for consecutive runs of items."""

        def join(arrays: list[Any]) -> list[np.ndarray] | None:
            if arrays[0] is None:
                return None
            return [np.concatenate(runs) for runs in zip(*arrays, strict=True)]

        if len(parts) == 1:
            return parts[0]
        probabilities = join([part.probabilities for part in parts])
        return cls(parts[0].columns, probabilities, join([part.labels for part in parts]))

    @property
    def values_per_item(self) -> int:
        """How many numbers or labels are held for each item, over all classifiers."""
        return len(self.probabilities or ()) * len(self.columns) + len(self.labels or ())

    def take(self, rows: np.ndarray) -> Predictions:
        """Return the outputs for the items at these positions."""
        probabilities, labels = (
            arrays and [array[rows] for array in arrays]
            for arrays in (self.probabilities, self.labels)
        )
        return Predictions(self.columns, probabilities, labels)

    def consensus(self) -> Predictions:
        """Return one output per item: the mean probabilities and the commonest label."""
        probabilities = self.probabilities and [np.mean(self.probabilities, axis=0)]
        return Predictions(self.columns, probabilities, self.labels and [vote(self.labels)])

    def predicted_labels(self) -> np.ndarray:
        """Return the consensus label of each item."""
        if self.labels:
            return vote(self.labels)
        return self.columns[np.add.reduce(self.probabilities or []).argmax(axis=1)]

    def for_error_model(self) -> tuple[list[np.ndarray], list[np.ndarray] | None]:
        """Return the `outputs` and the `y_pred` of each classifier."""
        if self.probabilities is None:
            return self.labels or [], None
        return self.probabilities, self.labels
