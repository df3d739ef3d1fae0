"""Read the numbers that may go with each item: its confidence, and its weight in an audit."""

from typing import Any

import numpy as np

from .._statistics.arrays import Flags, Floats
from .checks import as_floats, check_length
from .containers import number_values
from .labels import is_missing

_FEWEST_SCORES, _FEWEST_LEVELS = 20, 4
_MOST_OUTSIDE = 0.9


def read_confidence(values: Any, n_items: int) -> Floats:
    scores = _column(values, n_items, "confidence")
    # A log-probability may be infinite. Only the order counts, so any extreme number will do.
    return np.clip(scores, -1e30, 1e30)


def require_confidence(scores: Floats) -> Floats:
    if np.isnan(scores).all():
        raise ValueError("confidence holds only missing values. Give some scores, or leave it out.")
    return scores


def check_same_scale(scores: Floats, known: Floats) -> None:
    """Refuse scores that nearly all lie outside the `known` ones, if there are enough to tell."""
    low, high = known[[0, -1]]
    is_outside = (scores < low) | (scores > high)
    can_tell = len(scores) >= _FEWEST_SCORES and len(known) >= _FEWEST_LEVELS
    if can_tell and is_outside.mean() > _MOST_OUTSIDE * (1 - np.isnan(scores).mean()):
        raise ValueError(
            f"confidence runs from {np.nanmin(scores):g} to {np.nanmax(scores):g}, but the test "
            f"set's ran from {low:g} to {high:g}. Give both on one scale."
        )


def read_audit_weights(values: Any, is_audited: Flags) -> Floats:
    """Only the audited items' weights count."""
    weights = _column(values, len(is_audited), "audit_weight")
    if (is_bad := is_audited & ~(np.isfinite(weights) & (weights > 0))).any():
        raise ValueError(
            f"audit_weight is {weights[is_bad.argmax()]:g} for the audited item at position "
            f"{is_bad.argmax():,}. Give each audited item 1 / its chance of being drawn."
        )
    return np.where(is_audited, weights, 1.0)


def _column(values: Any, n_items: int, name: str) -> Floats:
    """One number for each item, and NaN for any kind of missing value."""
    if np.asarray(values).dtype.kind == "O":
        distinct, codes = number_values(values, name)
        values = np.where(is_missing(distinct), np.nan, distinct.astype(object))[codes]
    numbers = as_floats(values, name)
    numbers = numbers[:, 0] if numbers.shape[1:] == (1,) else numbers
    if numbers.ndim != 1:
        raise ValueError(
            f"{name} takes one number for each item, but its shape is {numbers.shape}."
        )
    check_length(numbers, n_items, name)
    return numbers
