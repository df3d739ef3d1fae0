"""What a test set says about a classifier, before any target is seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inputs.labels import Labels
from .._results.summary import count_test_items
from .._statistics import error_rates as matrices
from .._statistics.arrays import Floats
from .._statistics.methods.correct import Settings
from .._statistics.samples import LabelledSample
from .._version import Versioned
from .output_encoder import OutputEncoder


@dataclass(frozen=True, eq=False, repr=False)
class LearntErrors(Versioned):
    """The attributes of an `ErrorModel`."""

    _encoder: OutputEncoder
    _sample: LabelledSample
    _settings: Settings

    @property
    def classes(self) -> Labels:
        """The true classes, which arrays follow."""
        return _read_only(self._encoder.classes)

    @property
    def outputs(self) -> Labels:
        """The classes, followed by any outputs that are no class."""
        return _read_only(self._encoder.outputs)

    @property
    def method(self) -> str:
        """The method in use, with "auto" resolved."""
        return self._settings.method

    @property
    def test_set(self) -> str:
        """How the test set was collected: "separate" or "from_target"."""
        return "from_target" if self._settings.from_target else "separate"

    @property
    def confusion_matrix(self) -> NDArray[Any]:
        """The test set's items, or their weights, by true class and output."""
        sample = self._sample
        if (stated := sample.stated) is not None:
            rates = matrices.error_rates(sample, "reclassification" if stated.by_output else "")
            sizes = stated.sizes if stated.by_output else stated.sizes[:, None]
            return _read_only(rates * np.where(rates > 0, sizes, 0))
        return _read_only(sample.confusion.astype(np.int64 if sample.weights is None else float))

    @property
    def error_rates(self) -> Floats:
        """The matrix of the method in use.

        Rows are shares of each true class for misclassification, ratios to its true positives for
        Ratio-to-TP, and its mean recalibrated probabilities for the probabilistic method. For
        reclassification, columns are shares of each output.
        """
        return _read_only(matrices.error_rates(self._sample, self.method))

    @property
    def determinant(self) -> float:
        """Of `error_rates`. With more outputs than classes, the product of its singular values."""
        return matrices.determinant(self.error_rates)

    @property
    def predicted_variance(self) -> float:
        """The squared error that this test set leaves in the proportions of a large target.

        It is summed over the classes, averaged over all class mixes, and infinite if the classes
        cannot be told apart.
        """
        return matrices.predicted_variance(self._sample, self.method == "probabilistic")

    @property
    def is_diagonally_dominant(self) -> bool:
        """The paper's condition (10): each class has more true positives than errors."""
        return matrices.is_diagonally_dominant(self._sample.confusion)

    @property
    def has_small_error_ratios(self) -> bool:
        """The paper's condition (11): each error ratio is below 1 / (n_classes - 1)."""
        return matrices.has_small_error_ratios(self._sample.confusion)

    def __repr__(self) -> str:
        return (
            f"<ErrorModel: {self.method} method, {len(self.classes)} classes, "
            f"{count_test_items(self._sample, 'test items')} ({self.test_set})>"
        )


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view
