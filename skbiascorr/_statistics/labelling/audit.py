"""Draw an audit, and allow for the cells of the target that it misses."""

import numpy as np

from ..arrays import Flags, Floats, Indices, ratio

_MOST_EXPECTED = 5  # a random sample misses a cell with more labels due under 1% of the time


def draw_audit(
    outputs: Indices, confidence: Floats, groups: Indices, n_items: int, rng: np.random.Generator
) -> Flags:
    """Mark `n_items` of each group, giving the items of one output all the same chance."""
    width = np.int64(outputs.max(initial=0)) + 1
    keys, cells = np.unique(groups * width + outputs, return_inverse=True)
    counts, lots = np.bincount(cells), rng.random(len(cells))
    ranks = _ranks(cells, lots, confidence)

    # Each output first gets a few labels, and then those furthest below their share get the rest.
    per_output = n_items / np.bincount(keys // width)[groups]
    priority = (ranks + 0.5) / counts[cells] * (ranks + 1 > np.sqrt(per_output))
    is_counted = _ranks(groups, lots, priority * (per_output >= 2)) < n_items
    quotas, counts = np.bincount(cells, is_counted).astype(np.int64)[cells], counts[cells]

    # Even steps from a random start spread the labels from the least to the most confident items.
    starts = rng.integers(np.bincount(cells))[cells]
    return (ranks * quotas + starts) % counts < quotas


def carry_over(counts: Floats, items: Floats, labelled: Floats) -> tuple[Floats, Floats]:
    """The weight that each labelled cell stands for, and the weight for which none stands.

    Arrays have the axes (groups, strata, outputs, 1). A cell that a random sample missed by chance
    is carried by the labelled cells of its stratum, or else of its group. Those that were likeliest
    to be missed themselves carry the most, as in the Horvitz-Thompson estimator.
    """
    carried, missing = counts * (labelled > 0), counts * (labelled == 0)
    for axes in ((2,), (1, 2)):
        expected = items * ratio(labelled.sum(axes, keepdims=True), items.sum(axes, keepdims=True))
        chance = np.exp(-np.minimum(expected, 100))
        taken = missing * _missed_by_chance(missing > 0, expected, axes)
        claims = carried * ratio(chance, 1 - chance)
        shares = ratio(claims, claims.sum(axes, keepdims=True))
        carried, missing = carried + shares * taken.sum(axes, keepdims=True), missing - taken
    return carried, missing


def _missed_by_chance(missed: Flags, expected: Floats, axes: tuple[int, ...]) -> Flags:
    """Tell bad luck from a part of the target that was left out, by cell and in their number."""
    due = (np.exp(-expected) * (expected > 0)).sum(axes, keepdims=True)
    are_few = missed.sum(axes, keepdims=True) <= due + 3 * np.sqrt(due) + 1
    return are_few & (expected > 0) & (expected < _MOST_EXPECTED)


def _ranks(groups: Indices, *keys: Floats) -> Indices:
    """Each item's place within its group, when sorted by the last key first."""
    order = np.lexsort((*keys, groups))
    counts = np.bincount(groups)
    ranks = np.empty(len(groups), np.intp)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks
