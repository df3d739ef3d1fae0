"""Check the numbers, options and sizes that users pass."""

from collections.abc import Sized
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._statistics.arrays import Floats

MAX_CLASSES = 5_000
MAX_CELLS = 100_000_000


def check_classes(n_classes: int, name: str) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"{name} has {n_classes:,} distinct values, and the limit is {MAX_CLASSES:,} classes. "
            "If these are scores or measurements, turn them into class labels first."
        )


def check_cells(n_blocks: int, n_classes: int, n_outputs: int) -> None:
    cells = n_blocks * n_classes * n_outputs
    if cells > MAX_CELLS:
        raise ValueError(
            f"{n_blocks:,} groups (times strata) of {n_classes:,} classes by {n_outputs:,} outputs "
            f"make {cells:,} cells, and the limit is {MAX_CELLS:,}. Use coarser groups, or "
            "quantify a part of them at a time."
        )


def as_floats(values: Any, name: str) -> Floats:
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers: {error}") from None


def are_probabilities(outputs: Any) -> bool:
    """Tell probabilities from labels, where no test set has shown which to expect."""
    values = np.asarray(outputs)
    is_table = values.ndim == 2 and values.shape[1] > 1
    return is_table or (values.dtype.kind == "f" and bool((np.modf(values)[0] > 0).any()))


def check_probabilities(values: Any, name: str) -> Floats:
    """Rows that sum to 1, or a single column for one of two classes."""
    probabilities = as_floats(values, name)
    if probabilities.ndim == 1:
        probabilities = probabilities[:, None]
    if probabilities.ndim != 2:
        raise ValueError(f"{name} must have a row for each item, not shape {probabilities.shape}.")
    _check_non_negative(probabilities, name, " If these are logits, apply a softmax first.")
    if probabilities.shape[1] == 1:
        if probabilities.max(initial=0) > 1 + 1e-6:
            raise ValueError(
                f"{name} goes up to {probabilities.max():g}, so it is no probability. Divide "
                "percentages by 100, and pass logits through a sigmoid."
            )
        return probabilities

    sums = probabilities @ np.ones(probabilities.shape[1])
    if sums.min(initial=1) > 1 - 1e-4 and sums.max(initial=1) < 1 + 1e-4:
        return probabilities
    gaps = np.abs(sums - 1)
    if gaps.max() > min(0.011 + 0.005 * probabilities.shape[1], 0.3):  # more than rounding explains
        row = gaps.argmax()
        if abs(sums[row] - 100) < 5:
            advice = "These look like percentages: divide them by 100."
        else:
            advice = "Give a column for every class, and apply a softmax to logits or scores."
        raise ValueError(f"Row {row} of {name} sums to {sums[row]:g}, not 1. {advice}")
    return probabilities / np.where(gaps < 1e-4, 1, sums)[:, None]


def check_weights(values: Any, n_items: int) -> Floats | None:
    if values is None:
        return None
    weights = as_floats(values, "sample_weight").copy()
    if weights.shape != (n_items,):
        raise ValueError(
            f"sample_weight must have one number for each of the {n_items:,} items, but its shape "
            f"is {weights.shape}."
        )
    _check_non_negative(weights, "sample_weight")
    return weights


def check_counts(values: Any, name: str) -> Floats:
    counts = as_floats(values, name)
    _check_non_negative(counts, name, missing_advice=" Write 0 where there are no items.")
    whole = counts.round()
    fractional = np.abs(counts - whole) > 1e-6
    if fractional.any():
        raise ValueError(
            f"{name} must be whole numbers of items, but holds {counts[fractional][0]:g}. "
            "Intervals depend on how many items there are, which rates, shares and areas do not "
            "say. For areas, pass counts of pixels and set item_size."
        )
    return whole


def check_length(values: Sized, n_items: int, name: str) -> None:
    if len(values) != n_items:
        raise ValueError(f"{name} has {len(values):,} entries for {n_items:,} items.")


def check_option(value: Any, name: str, options: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def check_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def is_population(scope: str) -> bool:
    check_option(scope, "scope", ("sample", "population"))
    return scope == "population"


def normal_quantile(confidence_level: float) -> float:
    """The z of a two-sided interval."""
    if not isinstance(confidence_level, Real) or not 0 < confidence_level < 1:
        is_percent = isinstance(confidence_level, Real) and 1 < confidence_level < 100
        advice = f" Did you mean {confidence_level / 100:g}?" if is_percent else ""
        raise ValueError(
            f"confidence_level must lie between 0 and 1, not {confidence_level!r}.{advice}"
        )
    return float(-ndtri((1 - confidence_level) / 2))


def _check_non_negative(
    values: Floats, name: str, negative_advice: str = "", missing_advice: str = ""
) -> None:
    if values.min(initial=0) >= 0 and values.max(initial=0) < np.inf:
        return
    for fault, found, advice in (
        ("NaN", np.isnan(values), missing_advice),
        ("infinite", np.isinf(values), ""),
        ("negative", values < 0, negative_advice),
    ):
        if found.any():
            row = np.argwhere(np.atleast_1d(found))[0, 0]
            raise ValueError(
                f"{name} has {found.sum():,} {fault} values, the first in row {row}.{advice}"
            )
