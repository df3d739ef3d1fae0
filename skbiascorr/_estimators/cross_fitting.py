"""Get a classifier's outputs on labelled items that it was not trained on, and learn from them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from .._inputs.groups import read_keys
from .._inputs.labels import as_labels, encode, factorize
from .._model.error_model import ErrorModel
from .._statistics.arrays import Floats, Indices
from .classifiers import Classifiers, Predictions, chunks
from .fit_data import FitData, pick
from .prefit import copy_fitted, is_carried, is_trainable
from .probability_adapter import ProbabilityAdapter, holds_probabilities
from .scores import has_scores, learn_margin_scale, predicts_argmax, read_outputs, to_probabilities
from .splits import Split, balance_folds, make_splits
from .training import train_copy, warn_if_unweighted
from .training_rows import was_trained_on

LABEL_METHODS = ("misclassification", "ratio_to_tp")

# So many rows without an error are likelier to be training rows than a perfect classifier.
FLAWLESS_ROWS = 200


@dataclass(frozen=True)
class Fold:
    """One fitted classifier, and what it said about the rows held out from it."""

    estimator: Any
    was_trained: bool
    fit_time: float
    rows: np.ndarray
    labels: np.ndarray
    scores: np.ndarray | None


@dataclass(frozen=True)
class FoldPlan:
    """One estimator's splits, with the results of `balance_folds`."""

    splits: Sequence[Split | None]  # None means to test it as it is, on all rows.
    shares: Floats | None = None
    row_weights: Floats | None = None


def plan_folds(estimators: list[Any], cv: Any, items: FitData, random_state: Any) -> list[FoldPlan]:
    """Return a plan for each estimator. All that need splits get the same ones."""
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
    plans = [FoldPlan([None] if as_it_is else splits) for as_it_is in as_they_are]
    to_train = [i for i, each in enumerate(estimators) if is_trainable(each) and not as_they_are[i]]
    balance = balance_folds(splits, items) if to_train else ()
    for i in to_train:
        plans[i] = FoldPlan(splits, *balance)
        if items.sample_weight is not None:
            warn_if_unweighted(estimators[i])
    return plans


def run_fold(estimator: Any, items: FitData, split: Split | None, method: str) -> Fold:
    """Train on a split's first rows, if there is anything to train, and classify the others."""
    start = time.perf_counter()
    was_trained = False
    if split is not None and is_trainable(estimator):
        estimator, was_trained = train_copy(estimator, items.take(split[0])), True
    elif is_trainable(estimator):
        estimator = copy_fitted(estimator)
    fit_time = time.perf_counter() - start

    rows = np.arange(len(items)) if split is None else split[1]
    held_out = items.X if split is None else items.take(rows).X
    wanted = {"labels": True, "scores": method not in LABEL_METHODS and has_scores(estimator)}
    parts = (read_outputs(estimator, X, items.classes, **wanted) for X in chunks(held_out))
    own_labels, own_scores = zip(*parts, strict=True)
    labels = np.concatenate(own_labels)
    scores = np.concatenate(own_scores) if wanted["scores"] else None
    if holds_probabilities(labels, items.classes):
        truth = items.class_codes[rows]
        estimator = ProbabilityAdapter.learn(estimator, labels, items.classes, truth)
        scores = estimator.arrange(labels)
        labels = estimator.classes_[scores.argmax(axis=1)]
        scores = None if method in LABEL_METHODS else scores
    if method == "probabilistic" and scores is None:
        raise ValueError(
            f"method='probabilistic' needs predict_proba or decision_function, and {estimator!r} "
            "has neither. Use method='auto'."
        )
    levels, codes = factorize(labels, "The classifier's output")
    return Fold(estimator, was_trained, fit_time, rows, levels[codes], scores)


@dataclass(frozen=True)
class PooledFolds:
    """The classifiers of all folds, and their held-out outputs as one test set."""

    classifiers: Classifiers
    prefit: bool
    items: FitData
    rows: np.ndarray
    outputs: Predictions
    weights: Floats | None  # of the rows: the user's, times any that remove a bias

    @classmethod
    def pool(cls, folds: list[Fold], items: FitData, plan: FoldPlan) -> PooledFolds:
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
            reads_labels = not (
                all(map(predicts_argmax, estimators))
                and np.array_equal(labels, columns[probabilities.argmax(axis=1)])
            )
            classifiers = Classifiers(estimators, columns, True, reads_labels, scale)
            outputs = Predictions(columns, [probabilities], [labels] if reads_labels else None)
        rows = np.concatenate([fold.rows for fold in folds])
        classifiers = replace(classifiers, shares=plan.shares, own_models=_own_models(folds, items))
        pooled = cls(classifiers, prefit, items, rows, outputs, pick(items.sample_weight, rows))
        return pooled.reweighted(plan.row_weights)

    def reweighted(self, factors: Floats | None) -> PooledFolds:
        """Return the same test set with the weight of each row multiplied."""
        if factors is None:
            return self
        return replace(self, weights=factors if self.weights is None else factors * self.weights)

    def learn_errors(self, *, labels: Any, **options: Any) -> ErrorModel:
        """Return the error model of this test set. The options are those of `ErrorModel`."""
        items, rows, outputs = self.items, self.rows, self.outputs
        y = items.y[rows]
        if labels is None:  # List them all, so that a class that was never tested is an error.
            names = items.classes.tolist() + as_labels(outputs.columns.tolist()).tolist()
            labels = list(dict.fromkeys(names))
        clusters = pick(items.groups, rows)
        if clusters is None and np.bincount(rows).max() > 1:
            clusters = rows  # An item that repeated splits test many times is still one item.
        options |= {"labels": labels, "sample_weight": self.weights, "clusters": clusters}
        options |= {"strata": pick(items.strata, rows), "by": pick(items.by, rows)}
        if outputs.probabilities is None:
            return ErrorModel.from_predictions(y, outputs.predicted_labels(), **options)
        y_pred = outputs.labels[0] if outputs.labels else None
        return ErrorModel.from_probabilities(
            y, outputs.probabilities[0], y_pred=y_pred, columns=outputs.columns, **options
        )

    def count_outputs(self, classes: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Return the confusion matrix under the user's weights alone."""
        true = encode(self.items.y[self.rows], classes, "y", "a class")
        predicted = encode(self.outputs.predicted_labels(), outputs, "outputs", "an output")
        cells = true.astype(np.intp) * len(outputs) + predicted
        weights = pick(self.items.sample_weight, self.rows)
        return np.bincount(cells, weights, len(classes) * len(outputs)).reshape(len(classes), -1)

    def refuse_training_rows(self, cv: Any) -> None:
        """Raise if a classifier fitted elsewhere shows that it knows these rows."""
        if not self.prefit or (isinstance(cv, str) and cv == "prefit"):
            return
        estimator, y = self.classifiers.estimators[0], self.items.y[self.rows]
        if len(y) >= FLAWLESS_ROWS and np.array_equal(self.outputs.predicted_labels(), y):
            sign = "makes no error on"
        elif was_trained_on(estimator, self.items, self.rows):
            sign = "holds traces of"
        else:
            return
        raise ValueError(
            f"The fitted classifier {estimator!r} {sign} these {len(y):,} rows, so they look like "
            "its own training rows, which say nothing of its errors on new items. Pass held-out "
            "rows, or cv=5 to retrain it by cross-fitting, or cv='prefit' if they are held out."
        )


def _own_models(folds: list[Fold], items: FitData) -> Indices | None:
    """Return the one fold model that tested each group and was not trained on it, or -1."""
    keys = items.groups if items.by is None else items.by
    if keys is None or len(folds) == 1 or not folds[0].was_trained:
        return None
    codes = read_keys(keys, len(items), "by")[1]
    sizes = np.bincount(codes)
    tested = np.array([np.bincount(codes[fold.rows], minlength=len(sizes)) for fold in folds])
    is_whole = (tested.max(axis=0) == sizes) & (tested.sum(axis=0) == sizes)
    return np.where(is_whole, tested.argmax(axis=0), -1)[tested.any(axis=0)]
