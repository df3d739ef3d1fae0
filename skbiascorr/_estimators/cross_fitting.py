"""Get a classifier's outputs on labelled items that it was not trained on, and learn from them."""

from __future__ import annotations

import copy
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from .._inputs.labels import factorize
from .._model.error_model import ErrorModel
from .classifiers import Classifiers, chunks
from .fit_data import FitData, pick
from .predictions import Predictions
from .prefit import is_carried, is_trainable
from .scores import has_scores, learn_margin_scale, read_outputs, to_probabilities
from .splits import Split, make_splits
from .training import train_copy

LABEL_METHODS = ("misclassification", "ratio_to_tp")


@dataclass(frozen=True)
class Fold:
    """One fitted classifier, and what it said about the rows held out from it."""

    estimator: Any
    was_trained: bool
    fit_time: float
    rows: np.ndarray
    labels: np.ndarray
    scores: np.ndarray | None


def plan_folds(
    estimators: list[Any], cv: Any, items: FitData, random_state: Any
) -> list[list[Split | None]]:
    """Return the same splits for each estimator; None means to test it as it is, on all rows."""
    for estimator in estimators:
        if isinstance(estimator, type) or not (
            is_trainable(estimator) or hasattr(estimator, "predict")
        ):
            raise TypeError(f"estimator must be an object with a predict method: {estimator!r}.")
        if is_trainable(estimator) and is_regressor(estimator):
            raise TypeError(f"{estimator!r} is a regressor. Pass a classifier, which gives labels.")
    is_keyword = isinstance(cv, str) and cv in ("auto", "prefit")
    as_they_are = [is_keyword and is_carried(estimator, cv) for estimator in estimators]
    splits = [] if all(as_they_are) else make_splits(cv, items, random_state)
    return [[None] if as_it_is else [*splits] for as_it_is in as_they_are]


def run_fold(estimator: Any, items: FitData, split: Split | None, method: str) -> Fold:
    """Train on a split's first rows, if there is anything to train, and classify the others."""
    start = time.perf_counter()
    was_trained = False
    if split is not None and is_trainable(estimator):
        estimator, was_trained = train_copy(estimator, items.take(split[0])), True
    elif is_trainable(estimator):
        estimator = copy.deepcopy(estimator)  # Retraining the original must not move the results.
    fit_time = time.perf_counter() - start

    if method == "probabilistic" and not has_scores(estimator):
        raise ValueError(
            f"method='probabilistic' needs predict_proba or decision_function, and {estimator!r} "
            "has neither. Use method='auto'."
        )
    rows = np.arange(len(items)) if split is None else split[1]
    held_out = items.X if split is None else items.take(rows).X
    wanted = {"labels": True, "scores": method not in LABEL_METHODS and has_scores(estimator)}
    parts = (read_outputs(estimator, X, items.classes, **wanted) for X in chunks(held_out))
    labels, own_scores = zip(*parts, strict=True)
    levels, codes = factorize(np.concatenate(labels), "The classifier's output")
    scores = np.concatenate(own_scores) if wanted["scores"] else None
    return Fold(estimator, was_trained, fit_time, rows, levels[codes], scores)


@dataclass(frozen=True)
class PooledFolds:
    """The classifiers of all folds, and their held-out outputs as one test set."""

    classifiers: Classifiers
    prefit: bool
    items: FitData
    rows: np.ndarray
    outputs: Predictions

    @classmethod
    def pool(cls, folds: list[Fold], items: FitData) -> PooledFolds:
        """Join the folds, and settle how their classifiers will be read on targets."""
        prefit = not folds[0].was_trained
        estimators = [fold.estimator for fold in (folds[:1] if prefit else folds)]
        columns = items.classes
        if prefit:
            columns = np.asarray(getattr(estimators[0], "classes_", columns))
        labels = np.concatenate([fold.labels for fold in folds])

        scores = [fold.scores for fold in folds if fold.scores is not None]
        if len(scores) < len(folds):
            classifiers = Classifiers(estimators, columns, reads_scores=False, reads_labels=True)
            outputs = Predictions(columns, None, [labels])
        else:
            scale = learn_margin_scale(np.concatenate([part.ravel() for part in scores]))
            probabilities = np.concatenate(
                [
                    to_probabilities(fold.estimator, part, columns, scale)
                    for fold, part in zip(folds, scores, strict=True)
                ]
            )
            # Where `predict` is only the argmax, targets need one pass and not two.
            reads_labels = not np.array_equal(labels, columns[probabilities.argmax(axis=1)])
            classifiers = Classifiers(estimators, columns, True, reads_labels, scale)
            outputs = Predictions(columns, [probabilities], [labels] if reads_labels else None)
        rows = np.concatenate([fold.rows for fold in folds])
        return cls(classifiers, prefit, items, rows, outputs)

    def learn_errors(self, *, labels: Any, **options: Any) -> ErrorModel:
        """Return the error model of this test set. The options are those of `ErrorModel`."""
        items, rows, outputs = self.items, self.rows, self.outputs
        if labels is None:
            # Naming the classifier's classes makes any that was never tested an error.
            labels = list(dict.fromkeys([*items.classes.tolist(), *outputs.columns.tolist()]))
        clusters = pick(items.groups, rows)
        if clusters is None and np.bincount(rows).max() > 1:
            clusters = rows  # An item that repeated splits test many times is still one item.
        options |= {
            "labels": labels,
            "sample_weight": pick(items.sample_weight, rows),
            "strata": pick(items.strata, rows),
            "clusters": clusters,
        }
        if outputs.probabilities is None:
            return ErrorModel.from_predictions(items.y[rows], outputs.predicted_labels(), **options)
        return ErrorModel.from_probabilities(
            items.y[rows],
            outputs.probabilities[0],
            y_pred=outputs.labels[0] if outputs.labels else None,
            columns=outputs.columns,
            **options,
        )

    def refuse_training_rows(self, cv: Any) -> None:
        """Raise if a classifier fitted elsewhere is too good on these rows not to know them."""
        if not self.prefit or len(self.rows) < 200 or (isinstance(cv, str) and cv == "prefit"):
            return
        if np.array_equal(self.outputs.predicted_labels(), self.items.y[self.rows]):
            raise ValueError(
                f"The fitted classifier {self.classifiers.estimators[0]!r} makes no error on "
                f"these {len(self.rows):,} rows, so they look like its own training rows, which "
                "say nothing of its errors on new items. Pass held-out rows, or cv=5 to retrain "
                "it by cross-fitting, or cv='prefit' if it really is that good."
            )
