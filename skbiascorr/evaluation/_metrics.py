"""Errors of estimated proportions, and the quality of their intervals.

Proportions have shape (n_classes,) or (n_samples, n_classes), and intervals add a last axis
(low, high). Each metric is a mean over the samples. Frames and Series are matched by class.
"""

from __future__ import annotations

from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr
from sklearn.utils import check_scalar

from .._inputs.checks import normal_quantile
from .._inputs.labels import as_labels, show, spelt_positions

# Rounding must not decide whether a limit that equals the truth covers it.
ROUNDING = 1e-9


def absolute_error(true_proportions: ArrayLike, estimated_proportions: ArrayLike) -> float:
    """Return the mean over classes of the absolute difference.

    Examples
    --------
    >>> absolute_error([0.25, 0.75], [0.5, 0.5])
    0.25
    """
    true, estimated = _check_pair(true_proportions, estimated_proportions)
    return float(np.mean(np.abs(estimated - true)))


def squared_error(true_proportions: ArrayLike, estimated_proportions: ArrayLike) -> float:
    """Return the mean over classes of the squared difference."""
    true, estimated = _check_pair(true_proportions, estimated_proportions)
    return float(np.mean((estimated - true) ** 2))


def bias(true_proportions: ArrayLike, estimated_proportions: ArrayLike) -> np.ndarray:
    """Return each class's mean of estimated minus true, of shape (n_classes,)."""
    true, estimated = _check_pair(true_proportions, estimated_proportions)
    return np.mean(estimated - true, axis=0)


def relative_absolute_error(
    true_proportions: ArrayLike, estimated_proportions: ArrayLike, *, sample_size: ArrayLike
) -> float:
    """Return the mean over classes of the absolute difference divided by the true proportion.

    Both sides are first smoothed by adding half an item to each class, so that an absent class
    gives a finite error. `sample_size` is the number of items in every sample, or in each.
    """
    true, estimated = _smooth(true_proportions, estimated_proportions, sample_size)
    return float(np.mean(np.abs(estimated - true) / true))


def kullback_leibler_divergence(
    true_proportions: ArrayLike, estimated_proportions: ArrayLike, *, sample_size: ArrayLike
) -> float:
    """Return `sum(true * log(true / estimated))`, smoothed as in `relative_absolute_error`."""
    true, estimated = _smooth(true_proportions, estimated_proportions, sample_size)
    return float(np.mean(rel_entr(true, estimated).sum(axis=1)))


def normalized_kullback_leibler_divergence(
    true_proportions: ArrayLike, estimated_proportions: ArrayLike, *, sample_size: ArrayLike
) -> float:
    """Return each sample's divergence d mapped into [0, 1) by `2 * exp(d) / (1 + exp(d)) - 1`."""
    true, estimated = _smooth(true_proportions, estimated_proportions, sample_size)
    return float(np.mean(np.tanh(rel_entr(true, estimated).sum(axis=1) / 2)))


def coverage(true_values: ArrayLike, intervals: ArrayLike) -> float:
    """Return the share of intervals that hold the true value, as sizes or as proportions.

    Examples
    --------
    >>> coverage([0.25, 0.75], [[0.2, 0.3], [0.8, 0.9]])
    0.5
    """
    return float(np.mean(distance_outside(true_values, intervals) == 0))


def interval_score(
    true_values: ArrayLike, intervals: ArrayLike, *, confidence_level: float = 0.95
) -> float:
    """Return the mean width, plus `2 / (1 - confidence_level)` times the mean size of a miss.

    Lower is better. Neither needless width nor false confidence improves it.
    """
    normal_quantile(confidence_level)  # Refuses a level such as 95.
    misses = distance_outside(true_values, intervals)
    widths = np.diff(np.asarray(intervals, dtype=float))[..., 0]
    return float(np.mean(widths + 2 / (1 - confidence_level) * misses))


def distance_outside(true_values: ArrayLike, intervals: ArrayLike) -> np.ndarray:
    """Return how far each true value lies outside its interval, or 0 if it is inside."""
    true = np.asarray(true_values, dtype=float)
    limits = np.asarray(_align(intervals, true_values), dtype=float)
    if limits.shape != (*true.shape, 2):
        raise ValueError(
            f"intervals must have shape {(*true.shape, 2)}, a (low, high) pair for each true "
            f"value, not {limits.shape}."
        )
    distance = np.maximum(limits[..., 0] - true, true - limits[..., 1])
    return np.where(distance <= ROUNDING * np.maximum(true, 1), 0.0, distance)


def _align(answers: Any, true: Any) -> Any:
    """Put labelled answers in the order of the truth's classes."""
    is_frame, is_series = nw.dependencies.is_into_dataframe, nw.dependencies.is_pandas_series
    if is_frame(true) and is_frame(answers):
        answers = nw.from_native(answers, eager_only=True)
        classes, own, axis = nw.from_native(true, eager_only=True).columns, answers.columns, 1
    elif is_series(true) and (is_series(answers) or nw.dependencies.is_pandas_dataframe(answers)):
        classes, own, axis = list(true.index), list(answers.index), 0
    else:
        return answers
    order = spelt_positions(as_labels(classes), as_labels(own))
    if own != classes and sorted(order) != list(range(len(own))):
        raise ValueError(
            f"The true values are for {show(classes)}, but the answers are for {show(own)}. Give "
            "both the same labels, or pass arrays in one order."
        )
    return answers.to_numpy() if own == classes else answers.to_numpy().take(order, axis)


def _check_pair(true: ArrayLike, estimated: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    estimated = _align(estimated, true)
    true, estimated = (np.atleast_2d(np.asarray(side, dtype=float)) for side in (true, estimated))
    if true.shape != estimated.shape:
        raise ValueError(
            f"true_proportions has shape {true.shape} and estimated_proportions has shape "
            f"{estimated.shape}. Give both a row per sample and a column per class."
        )
    for name, side in [("true_proportions", true), ("estimated_proportions", estimated)]:
        if not np.all((side >= 0) & (side <= 1 + ROUNDING)):
            raise ValueError(
                f"{name} must lie between 0 and 1. Divide class sizes by the size of their sample."
            )
    return true, estimated


def _smooth(
    true: ArrayLike, estimated: ArrayLike, sample_size: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    true, estimated = _check_pair(true, estimated)
    sizes = np.reshape(sample_size, (-1, 1))
    check_scalar(float(sizes.min()), "sample_size", float, min_val=0, include_boundaries="neither")
    half_item = 1 / (2 * sizes)
    total = 1 + true.shape[1] * half_item
    return (true + half_item) / total, (estimated + half_item) / total
