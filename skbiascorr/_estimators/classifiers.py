"""Turn `X` into outputs, a chunk at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from sklearn.utils import indexable

from .._inputs.rows import count_rows, is_dask, refuse_dask, take_rows
from .._model.target import Classified, ModelOutputs
from .._statistics.arrays import Floats, Indices, vote
from .jobs import show_progress
from .scores import read_outputs, to_probabilities, transform

# Enough to hide a classifier's cost per call, and few enough to bound its working memory.
CHUNK_ROWS = 32_768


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
            arrays and [take_rows(array, rows) for array in arrays]
            for arrays in (self.probabilities, self.labels)
        )
        return Predictions(self.columns, probabilities, labels)

    def consensus(self, shares: Floats | None = None) -> Predictions:
        """Return one output per item: the mean probabilities and the commonest label."""
        probabilities = self.probabilities and [_average(self.probabilities, shares)]
        return Predictions(self.columns, probabilities, self.labels and [vote(self.labels, shares)])

    def predicted_labels(self, shares: Floats | None = None) -> np.ndarray:
        """Return the consensus label of each item."""
        if self.labels:
            return vote(self.labels, shares)
        return self.columns[_average(self.probabilities or [], shares).argmax(axis=1)]

    def for_error_model(self) -> ModelOutputs:
        """Return the `outputs` and the `y_pred` of each classifier."""
        if self.probabilities is None:
            return zip_longest(self.labels or [], [])
        return zip_longest(self.probabilities, self.labels or [])


@dataclass(frozen=True)
class Classifiers:
    """Fitted classifiers and the way to read them. It pickles, and applies to any run of rows.

    Attributes
    ----------
    estimators : list
        One fitted classifier, or one for each fold.
    columns : ndarray of shape (n_columns,)
        The labels that the probabilities follow.
    reads_scores, reads_labels : bool
        Whether to ask for scores, and whether to call `predict`.
    margin_scale : float
        What `decision_function` is divided by before the softmax.
    shares : ndarray of shape (n_estimators,), or None
        The weight of each classifier on a target. None means equal weights.
    own_models : ndarray of shape (n_test_groups,), or None
        The classifier that each of the test set's groups was held out from, or -1.
    """

    estimators: list[Any]
    columns: np.ndarray
    reads_scores: bool
    reads_labels: bool
    margin_scale: float = 1.0
    shares: Floats | None = None
    own_models: Indices | None = None

    def classify(self, X: Any, verbose: int = 0) -> Predictions:
        """Return every classifier's outputs for the rows of `X`."""
        return Predictions.concatenate(
            [self._classify_chunk(chunk) for chunk in chunks(X, verbose)]
        )

    def predict(self, X: Any, verbose: int = 0) -> np.ndarray:
        """Return the classifier's label for each row, or the consensus of the fold models."""
        is_alone = len(self.estimators) == 1
        reader = replace(self, reads_scores=False, reads_labels=True) if is_alone else self
        parts = map(reader._classify_chunk, chunks(X, verbose))
        return np.concatenate([part.predicted_labels(self.shares) for part in parts])

    def target(self, X: Any, steps: Sequence[Any], audited: bool, verbose: int) -> Classified:
        """Return `X` as a target, whose rows pass through `steps` and then every classifier."""
        classify = partial(self._outputs, steps, audited, 0 if is_dask(X) else verbose)
        if audited:
            return Classified(X, classify)
        return Classified(X, classify, self.shares, own_models=self.own_models)

    def _outputs(self, steps: Sequence[Any], audited: bool, verbose: int, X: Any) -> ModelOutputs:
        X = transform(steps, X)
        # An audited item has one true label, to set against one output.
        if audited and len(self.estimators) > 1:
            parts = [self._classify_chunk(own).consensus(self.shares) for own in chunks(X, verbose)]
            return Predictions.concatenate(parts).for_error_model()
        # The error model keeps its own form of each model's outputs, so one at a time is enough.
        each = (replace(self, estimators=[estimator]) for estimator in self.estimators)
        return chain.from_iterable(own.classify(X, verbose).for_error_model() for own in each)

    def _classify_chunk(self, X: Any) -> Predictions:
        if count_rows(X) == 0:  # Classifiers refuse an empty target, but its answer is known.
            no_probabilities = [np.empty((0, len(self.columns)))] * len(self.estimators)
            return Predictions(
                self.columns,
                no_probabilities if self.reads_scores else None,
                [self.columns[:0]] * len(self.estimators) if self.reads_labels else None,
            )
        wanted = {"labels": self.reads_labels, "scores": self.reads_scores}
        outputs = [read_outputs(each, X, self.columns, **wanted) for each in self.estimators]
        labels = [own for own, _ in outputs] if self.reads_labels else None
        probabilities = None
        if self.reads_scores:
            probabilities = [
                to_probabilities(estimator, scores, self.columns, self.margin_scale)
                for estimator, (_, scores) in zip(self.estimators, outputs, strict=True)
            ]
        return Predictions(self.columns, probabilities, labels)


def chunks(X: Any, verbose: int = 0) -> Iterable[Any]:
    """Yield consecutive runs of the rows of `X`, or `X` itself if it is small."""
    refuse_dask(X)
    (X,) = indexable(X)
    starts = range(0, max(count_rows(X), 1), CHUNK_ROWS)
    for start in show_progress(starts, len(starts), "Classifying", verbose):
        yield X if len(starts) == 1 else take_rows(X, slice(start, start + CHUNK_ROWS))


def _average(arrays: list[np.ndarray], shares: Floats | None) -> np.ndarray:
    return np.mean(arrays, axis=0) if shares is None else np.tensordot(shares, arrays, 1)
