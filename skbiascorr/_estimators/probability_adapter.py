"""Read an object whose `predict` returns probabilities, as boosters and neural networks do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs.checks import are_probabilities, check_probabilities
from .._inputs.labels import positions
from .._inputs.probability_columns import Columns

_NAME = "the classifier's output"


def holds_probabilities(outputs: np.ndarray, classes: np.ndarray) -> bool:
    """Tell whether what `predict` gave is probabilities. Classes may be fractions too."""
    if outputs.dtype == object and all(isinstance(value, float) for value in outputs.flat):
        outputs = outputs.astype(float)
    if outputs.dtype.kind != "f" and outputs.ndim == 1:
        return False
    is_class = outputs.ndim == 1 and (positions(np.unique(outputs), classes) >= 0).all()
    return are_probabilities(outputs) and not is_class


@dataclass(frozen=True, repr=False)
class ProbabilityAdapter:
    """The `predict`, `predict_proba` and `classes_` that such an object lacks."""

    original: Any
    layout: Columns

    @classmethod
    def learn(
        cls, original: Any, outputs: np.ndarray, classes: np.ndarray, truth: np.ndarray
    ) -> ProbabilityAdapter:
        """Find the class of each column, from the outputs for items whose classes are `truth`."""
        values = check_probabilities(outputs, _NAME)
        columns = getattr(original, "classes_", None)
        return cls(original, Columns.of_test_set(values, values, columns, None, classes, truth))

    @property
    def classes_(self) -> np.ndarray:
        return self.layout.labels

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.arrange(self.original.predict(X))

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def arrange(self, outputs: Any) -> np.ndarray:
        """Return the original's outputs with a column for each class."""
        values = check_probabilities(outputs, _NAME)
        return self.layout.arrange(values, values, _NAME)

    def __repr__(self) -> str:
        return repr(self.original)
