"""Check the numbers, options and sizes that users pass."""

from collections.abc import Sized
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._statistics.arrays import Floats
from .._statistics.threads import blocks, map_in_threads

MAX_CLASSES = 5_000
MAX_CELLS = 100_000_000
TAGS_ADVICE = (
    "If an item can have several tags, make a table of (items, tags) that says yes or no, and pass "
    "it in long form with by=tag, for the test set and the target alike: "
    "values = np.ravel(table); tag = np.tile(tag_names, len(table))."
)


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
    """Masked values become NaN, so that what lies under a mask is never used."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            return np.ma.filled(values.astype(float), np.nan)
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers: {error}") from None


def are_probabilities(outputs: Any) -> bool:
    """Tell probabilities from labels, where no test set has shown which to expect."""
    is_ragged = isinstance(outputs, list) and outputs and isinstance(outputs[0], list)
    if is_ragged and len(set(map(len, outputs))) > 1:
        return False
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
    if probabilities.shape[1] > 1 and _are_clean(probabilities):
        return probabilities
    _check_non_negative(probabilities, name, " If these are logits, apply a softmax first.")
    if probabilities.shape[1] == 1:
        if probabilities.max(initial=0) > 1 + 1e-6:
            raise ValueError(
                f"{name} goes up to {probabilities.max():g}, so it is no probability. Divide "
                "percentages by 100, and pass logits through a sigmoid."
            )
        return probabilities

    probabilities = share_remainders(probabilities)
    sums = probabilities.sum(axis=1)
    gaps = np.abs(sums - 1)
    if gaps.max() > rounding_slack(probabilities.shape[1]):
        row = gaps.argmax()
        if abs(sums[row] - 100) < 5:
            advice = "These look like percentages: divide them by 100."
        else:
            advice = "Give a column for every class, and apply a softmax to logits or scores."
            advice += f" {TAGS_ADVICE}" if probabilities.max() <= 1 else ""
        raise ValueError(f"Row {row} of {name} sums to {sums[row]:g}, not 1. {advice}")
    return probabilities / np.where(gaps < 1e-4, 1, sums)[:, None]


def _are_clean(probabilities: Floats) -> bool:
    """Whether every row sums to 1 and none is negative, which rules out NaN and infinity too."""
    ones = np.ones(probabilities.shape[1])

    def is_clean(rows: slice) -> bool:
        if not (own := probabilities[rows]).min(initial=0) >= 0:
            return False
        return bool(np.abs(own @ ones - 1).max(initial=0) < 1e-4)

    return all(map_in_threads(is_clean, blocks(*probabilities.shape)))


def rounding_slack(n_shares: int) -> float:
    """How far from 1 the sum of shares with two decimals may be."""
    return min(0.011 + 0.005 * n_shares, 0.3)


def share_remainders(probabilities: Floats) -> Floats:
    """Where a row lists only its top classes, or none, share what is left among its zeros."""
    remainders = 1 - probabilities @ np.ones(probabilities.shape[1])
    if not remainders.max(initial=0) > 1e-4:
        return probabilities
    is_unlisted, top = probabilities == 0, probabilities.max(axis=1)
    shares = remainders / np.maximum(is_unlisted.sum(axis=1), 1)
    # A class that was left out cannot be likelier than the first.
    is_partial = (remainders > 1e-4) & ((shares <= top) | (top == 0))
    return probabilities + is_unlisted * (shares * is_partial)[:, None]


def check_weights(values: Any, n_items: int) -> Floats | None:
    """A masked weight is 0."""
    if values is None:
        return None
    values = values.filled(0) if isinstance(values, np.ma.MaskedArray) else values
    weights = as_floats(values, "sample_weight").copy()
    if weights.shape != (n_items,):
        raise ValueError(
            f"sample_weight must have one number for each of the {n_items:,} items, but its shape "
            f"is {weights.shape}."
        )
    _check_non_negative(weights, "sample_weight")
    return weights


def check_amounts(values: Any, name: str) -> Floats:
    amounts = as_floats(values, name)
    _check_non_negative(amounts, name, missing_advice=" Write 0 where there are no items.")
    return amounts


def check_whole(counts: Floats, name: str, advice: str) -> Floats:
    """The `advice` is for those who hold something else."""
    whole = counts.round()
    fractional = np.abs(counts - whole) > 1e-6
    if fractional.any():
        raise ValueError(
            f"{name} must be whole numbers of items, but holds {counts[fractional][0]:g}. "
            "Intervals depend on how many items there are, which rates, shares and areas do not "
            f"say. {advice}"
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
