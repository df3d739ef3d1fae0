"""Draw an audit."""

import numpy as np

from ..arrays import Flags, Floats, Indices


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


def _ranks(groups: Indices, *keys: Floats) -> Indices:
    """Each item's place within its group, when sorted by the last key first."""
    order = np.lexsort((*keys, groups))
    counts = np.bincount(groups)
    ranks = np.empty(len(groups), np.intp)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks
