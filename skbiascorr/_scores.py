"""Read one fitted classifier's labels and scores, in whatever form it gives them."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import softmax


def has_scores(estimator: Any) -> bool:
    """Tell whether the classifier says more about an item than its label."""
    return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")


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
    else:
        scores = _read_margins(estimator, X, n_classes)
    if scores.shape[1:] != (n_classes,):
        raise ValueError(
            f"The classifier's scores have shape {scores.shape}, for {n_classes} classes. Give it "
            "a classes_ attribute that names their columns, or use method='misclassification'."
        )
    return scores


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
        first, second = np.transpose(list(combinations(range(n_classes), 2)))
        # Bounded, so that a class's easy wins do not outweigh the contest that decides the label.
        margins = np.tanh(margins) @ (np.eye(n_classes)[first] - np.eye(n_classes)[second])
    return margins - margins.mean(axis=1, keepdims=True)


def _is_one_versus_one(estimator: Any) -> bool:
    """Tell whether margins come one per pair of classes. With three, the shape cannot say."""
    if hasattr(estimator, "best_estimator_"):
        return _is_one_versus_one(estimator.best_estimator_)
    if hasattr(estimator, "steps"):
        return _is_one_versus_one(estimator.steps[-1][1])
    return getattr(estimator, "decision_function_shape", None) == "ovo"
