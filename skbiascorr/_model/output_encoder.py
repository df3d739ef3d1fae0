"""Turn what a classifier says about items into the arrays that the statistics take."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._inputs.checks import TAGS_ADVICE, check_length, check_probabilities
from .._inputs.groups import Groups, match_groups
from .._inputs.item_numbers import check_same_scale, read_confidence
from .._inputs.labels import Labels, encode, positions
from .._inputs.masks import is_raster
from .._inputs.probability_columns import Columns
from .._statistics.arrays import Floats, Indices, row_maxima
from .._statistics.drift import Binning
from .._statistics.scores.confidence import ConfidenceScale
from .._statistics.scores.recalibration import Recalibration
from .._statistics.target import Items


@dataclass(frozen=True)
class OutputEncoder:
    """What the test set taught about the form of a classifier's outputs."""

    classes: Labels
    outputs: Labels
    layout: Columns | None = None  # of the probabilities, if there were any
    predicts_argmax: bool = True  # in the test set
    had_y_pred: bool = False
    has_hard_probabilities: bool = False  # only 0 and 1
    scale: ConfidenceScale | None = None  # if labels came with a confidence instead
    recalibration: Recalibration | None = None
    binning: Binning | None = None
    strata: Labels | None = None  # the levels that the test set had
    keys: Groups | None = None  # the same for its `by`, or else for its clusters
    keys_are_clusters: bool = False
    is_from_table: bool = False  # whose header cannot say whether "1" is text or a number

    @property
    def columns(self) -> Labels | None:
        if self.scale is not None:
            return self.classes
        return None if self.layout is None else self.layout.labels

    def is_raster(self, outputs: Any) -> bool:
        return is_raster(outputs, 0 if self.layout is None else len(self.layout.labels))

    def read(
        self,
        outputs: Any,
        y_pred: Any,
        scores: str | None,
        are_probabilities: bool = False,
        confidence: Any = None,
    ) -> Items:
        """Read labels or probabilities. `scores` is "recalibrated", "raw", or None for neither."""
        if confidence is not None and self.scale is None:
            raise ValueError(
                "confidence goes with predicted labels, in both sets. Build the model with "
                "from_predictions(y_true, y_pred, confidence=...), or leave it out here."
            )
        if isinstance(outputs, Mapping):
            raise TypeError(
                "outputs takes one output for each item. For counts, use quantify_counts."
            )
        if not (are_probabilities or self.are_probabilities(outputs)):
            if y_pred is not None:
                raise ValueError("y_pred goes with probabilities, but outputs holds labels.")
            codes = encode(outputs, self.outputs, "outputs", "an output", spelt=self.is_from_table)
            if self.scale is None or confidence is None:
                return Items((1, 1, len(self.outputs)), codes)
            values = read_confidence(confidence, len(codes))
            check_same_scale(values, self.scale.knots)
            probabilities = self.scale(codes, values)
            return self._scored(codes, probabilities, row_maxima(probabilities)[1], scores)

        assert self.layout is not None
        probabilities = self.layout.arrange(
            outputs, check_probabilities(outputs, "outputs"), "outputs"
        )
        codes, top = self.decide(probabilities)
        if y_pred is not None:
            predicted = encode(y_pred, self.outputs, "y_pred", "an output")
            check_length(predicted, len(codes), "y_pred")
            if not (self.had_y_pred or self.is_argmax(predicted, probabilities, top)):
                raise ValueError(
                    "y_pred is not always the most probable label, as it was in the test set. "
                    "Build the model with the test set's y_pred, from the same decision rule."
                )
            codes = predicted
        elif not self.predicts_argmax:
            raise ValueError(
                "The test set's y_pred was not always the most probable label, so pass the "
                "target's y_pred as well."
            )
        return self._scored(codes, probabilities, top, scores)

    def _scored(
        self, codes: Indices, probabilities: Floats, top: Floats, kind: str | None
    ) -> Items:
        scores = None if kind is None else self.scores(probabilities, kind)
        items = Items((1, 1, len(self.outputs)), codes, scores)
        if kind == "raw":
            recalibrated = None if self.recalibration is None else self.recalibration(probabilities)
            items = replace(items, raw_scores=scores, recalibrated=recalibrated)
        if self.binning is None:
            return items
        return replace(items, bins=self.binning(codes, top), n_bins=self.binning.n_bins)

    def match(self, groups: Groups | None, clusters_are_groups: bool = False) -> Indices | None:
        """The position of each of a target's groups among the test set's, or -1."""
        if groups is None:
            return None
        if (
            self.keys is None
            or not len(groups)
            or (self.keys_are_clusters and not clusters_are_groups)
        ):
            return np.full(max(len(groups), 1), -1)
        return match_groups(groups, self.keys)

    def decide(self, probabilities: Floats) -> tuple[Indices, Floats]:
        """Each item's most probable output, and that probability."""
        assert self.columns is not None
        best, confidence = row_maxima(probabilities)
        return positions(self.columns, self.outputs).take(best), confidence

    def is_argmax(self, codes: Indices, probabilities: Floats, confidence: Floats) -> bool:
        assert self.columns is not None
        chosen = positions(self.outputs, self.columns)[codes]
        own = probabilities[np.arange(len(codes)), chosen]
        return bool(((chosen >= 0) & (own >= confidence - 1e-9)).all())

    def scores(self, probabilities: Floats, kind: str) -> Floats:
        """A probability for each class."""
        assert self.columns is not None
        if kind == "recalibrated" and self.recalibration is not None:
            return self.recalibration(probabilities)
        columns = positions(self.classes, self.columns)
        if columns.tolist() == list(range(probabilities.shape[1])):
            return probabilities.copy()  # as the user may change theirs
        scores = probabilities.take(columns, axis=1) * (columns >= 0)
        if len(self.columns) > (columns >= 0).sum():  # share out the columns that are no class
            scores += (1 - scores.sum(axis=1, keepdims=True)) / len(columns)
        return scores

    def are_probabilities(self, outputs: Any) -> bool:
        if self.layout is None:
            shape: tuple[int, ...] = getattr(outputs, "shape", ())
            if len(shape) == 2 and shape[1] > 1:
                raise ValueError(
                    f"outputs has shape {shape}, but this model was built from labels. Pass "
                    "labels (a raster as raster.ravel()), or build it with "
                    f"ErrorModel.from_probabilities. {TAGS_ADVICE}"
                )
            return False
        values = np.asarray(outputs)
        if values.ndim == 2 and values.shape[1] > 1:
            return True
        if len(self.layout.labels) != 2 or values.dtype.kind != "f":
            return False
        # A column of floats holds labels if every value is one, such as 1.0 and 2.0.
        labels = [label for label in self.outputs.tolist() if not isinstance(label, str)]
        are_labels = np.isin(values[:100], labels).all() and np.isin(values, labels).all()
        return not are_labels or (self.has_hard_probabilities and labels == [0, 1])
