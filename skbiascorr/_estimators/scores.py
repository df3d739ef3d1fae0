"""Read one fitted classifier's labels and scores, in whatever form it gives them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC

from .._inputs.checks import share_remainders
from .._inputs.rows import count_rows
from .probability_adapter import ProbabilityAdapter

# scikit-learn's own classes whose `predict` is the argmax of their scores. It is costly for most
# of them, so that sparing it halves the time for a target.
_ARGMAX_CLASSIFIERS = {
    "BernoulliNB",
    "CalibratedClassifierCV",
    "DecisionTreeClassifier",
    "ExtraTreesClassifier",
    "GaussianNB",
    "GradientBoostingClassifier",
    "HistGradientBoostingClassifier",
    "KNeighborsClassifier",
    "LinearDiscriminantAnalysis",
    "LinearSVC",
    "LogisticRegression",
    "MLPClassifier",
    "MultinomialNB",
    "RandomForestClassifier",
}


def has_scores(estimator: Any) -> bool:
    """Tell whether the classifier says more about an item than its label."""
    return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")


def predicts_argmax(estimator: Any) -> bool:
    """Tell whether the label is known to be that of the top score. No test set can show this."""
    estimator = unwrap(estimator)[1]
    kind = type(estimator)
    if kind is ProbabilityAdapter:
        return True
    if kind in (SVC, NuSVC):
        return len(estimator.classes_) == 2 and not hasattr(estimator, "predict_proba")
    return kind.__module__.startswith("sklearn.") and kind.__name__ in _ARGMAX_CLASSIFIERS


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """Return the transformers and the classifier inside any pipelines, freezing and searches."""
    if isinstance(estimator, FrozenEstimator):
        return unwrap(estimator.estimator)
    if hasattr(estimator, "best_estimator_") and type(estimator).__module__.startswith("sklearn."):
        return unwrap(estimator.best_estimator_)
    if type(estimator) is Pipeline:
        later_steps, classifier = unwrap(estimator.steps[-1][1])
        return transformers_of(estimator) + later_steps, classifier
    return [], estimator


def read_labels(estimator: Any, X: Any) -> np.ndarray:
    """Return the predicted labels, of shape (n_items,)."""
    labels = estimator.predict(X)
    # Left to itself, numpy would turn the list [1, "unsure", nan] into three strings.
    labels = np.asarray(labels, dtype=object if isinstance(labels, list) else None)
    return labels[:, 0] if labels.shape[1:] == (1,) else labels


def read_scores(estimator: Any, X: Any, columns: np.ndarray) -> np.ndarray:
    """Return probabilities, or else margins centred on zero, with a column per class.

    The classes are the classifier's `classes_`, or `columns` if it has none.
    """
    n_classes = len(getattr(estimator, "classes_", columns))
    if hasattr(estimator, "predict_proba"):
        scores = np.asarray(estimator.predict_proba(X))
        if n_classes == 2 and scores.size == len(scores):
            scores = np.column_stack([1 - scores, scores])
        scores = share_remainders(scores) if scores.ndim == 2 else scores
    else:
        scores = _read_margins(estimator, X, n_classes)
    if scores.shape[1:] != (n_classes,):
        raise ValueError(
            f"The classifier's scores have shape {scores.shape}, for {n_classes} classes. Give it "
            "a classes_ attribute that names their columns, or use method='misclassification'."
        )
    return scores


def read_outputs(
    estimator: Any, X: Any, columns: np.ndarray, *, labels: bool, scores: bool
) -> tuple[Any, Any]:
    """Return the labels and the scores, doing shared work once. One not asked for may be None."""
    if scores and type(estimator) is Pipeline:
        X = transform(transformers_of(estimator), X)
        return read_outputs(estimator[-1], X, columns, labels=labels, scores=True)
    return (
        read_labels(estimator, X) if labels else None,
        read_scores(estimator, X, columns) if scores else None,
    )


def transformers_of(pipeline: Pipeline) -> list[Any]:
    """Return the steps before the last."""
    return [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]


def transform(steps: Sequence[Any], X: Any) -> Any:
    """Return `X` as a pipeline's fitted steps leave it."""
    for step in steps:
        # Transformers refuse an empty target, and the quantifier will not look at it.
        X = step.transform(X) if count_rows(X) else X
    return X


def learn_margin_scale(scores: np.ndarray) -> float:
    """Return the divisor that brings margins in any unit to the range of log-probabilities."""
    return float(np.sqrt(np.mean(scores**2))) / 2 or 1.0


def to_probabilities(
    estimator: Any, scores: np.ndarray, columns: np.ndarray, margin_scale: float
) -> np.ndarray:
    """Return the scores as probabilities that follow `columns`."""
    if not hasattr(estimator, "predict_proba"):
        scores = softmax(scores / margin_scale, axis=1)
    own_columns = np.asarray(getattr(estimator, "classes_", columns))
    if np.array_equal(own_columns, columns):
        return scores
    # A fold's training rows may lack a class, which its model then never predicts.
    return scores @ (own_columns[:, None] == columns)


def _read_margins(estimator: Any, X: Any, n_classes: int) -> np.ndarray:
    margins = np.asarray(estimator.decision_function(X), dtype=float)
    if n_classes == 2 and margins.size == len(margins):
        margins = np.column_stack([np.zeros(len(margins)), margins])
    elif _is_one_versus_one(estimator):
        first, second = np.eye(n_classes)[np.array(np.triu_indices(n_classes, 1))]
        # Bounded, so that a class's easy wins do not outweigh the contest that decides the label.
        margins = np.tanh(margins) @ (first - second)
    return margins - margins.mean(axis=1, keepdims=True)


def _is_one_versus_one(estimator: Any) -> bool:
    """Tell whether margins come one per pair of classes. With three, the shape cannot say."""
    estimator = unwrap(estimator)[1]
    if hasattr(estimator, "steps"):  # a subclass of Pipeline
        return _is_one_versus_one(estimator.steps[-1][1])
    for name in ("final_estimator_", "estimator_", "best_estimator_"):  # a stack, RFE and the like
        if hasattr(estimator, name):
            return _is_one_versus_one(getattr(estimator, name))
    return getattr(estimator, "decision_function_shape", None) == "ovo"
