"""Draw an audit: share the labels among groups, then among outputs, then among items."""

import numpy as np

from ..arrays import Flags, Floats, Indices, ratio

# No item's chance falls below this share of an even one. So however wrong the doubts are, the
# standard error is at most 1.24 times that of a simple random sample.
_LEAST_CHANCE = 0.65
_FEWEST_LABELS = 2  # for each part on average; with fewer, unequal chances cannot be undone
_TYPICAL_ERROR = 0.1  # of a classifier about which nothing is known
_SHUFFLED_STEPS = 2
_MOST_ROUNDS = 50


def relative_chances(doubts: Floats, groups: Indices) -> Floats:
    """In proportion to the doubts (Neyman 1934) above a floor, with a mean of 1 in each group."""
    sizes, doubts = np.bincount(groups), doubts + 1e-9
    is_raised = np.zeros(len(doubts), bool)
    for _ in range(_MOST_ROUNDS):
        spare = sizes - _LEAST_CHANCE * np.bincount(groups, is_raised)
        chances = doubts * ratio(spare, np.bincount(groups, doubts * ~is_raised))[groups]
        if ((is_low := chances < _LEAST_CHANCE) == is_raised).all():
            break
        is_raised = is_low
    return np.maximum(chances, _LEAST_CHANCE)


def output_chances(outputs: Indices, groups: Indices, doubts: Floats | None) -> Floats:
    """One chance for all the items of an output, where no error model is known.

    Every output is taken to hold as many errors, so that a rare one is wrong more often. Scores
    that may not be calibrated get half the say. All that is a guess, so it is mixed equally with
    an even chance.
    """
    cells, owners = _cells(outputs, groups)
    sizes = np.bincount(cells)
    mean_sizes = (np.bincount(owners, sizes) / np.maximum(np.bincount(owners), 1))[owners]
    errors = np.minimum(_TYPICAL_ERROR * mean_sizes / sizes, 0.5)
    variances = 2 * errors * (1 - errors)
    if doubts is not None:
        variances = (variances + np.bincount(cells, doubts**2) / sizes) / 2
    return (1 + relative_chances(np.sqrt(variances)[cells], groups)) / 2


def guided_audit(
    outputs: Indices,
    groups: Indices,
    doubts: Floats,
    confidence: Floats,
    labelled: Flags,
    n_items: int,
    rng: np.random.Generator,
) -> Flags:
    """Mark `n_items` more over all groups, mostly where the doubts are greatest."""
    chances, owners = (
        relative_chances(doubts, np.zeros_like(groups)),
        np.zeros(groups.max() + 1, int),
    )
    quotas = (
        _quotas(groups, owners, chances, labelled, n_items, rng)[0] if groups.any() else n_items
    )
    return draw_audit(outputs, groups, chances, confidence, labelled, quotas, rng)


def draw_audit(
    outputs: Indices,
    groups: Indices,
    chances: Floats,
    confidence: Floats,
    labelled: Flags,
    n_items: Indices | int,
    rng: np.random.Generator,
) -> Flags:
    """Mark `n_items` more of each group, with about these relative chances."""
    cells, owners = _cells(outputs, groups)
    quotas, are_ample = _quotas(cells, owners, chances, labelled, n_items, rng)
    chances = np.where(are_ample[groups], chances, 1.0) * ~labelled
    chances = _capped(chances, cells, quotas)

    # Even steps from a random start spread the labels from the least to the most confident items.
    order = np.lexsort((rng.random(len(cells)), confidence, cells))
    order = order[chances[order] > 0]
    # In a fixed order only a few samples could be drawn, and their variance would be down to luck.
    places = chances[order].cumsum() + _SHUFFLED_STEPS * rng.random(len(order))
    order = order[np.lexsort((places, cells[order]))]
    steps = np.arange(quotas.sum()) + np.repeat(rng.random(len(quotas)), quotas)
    is_drawn = np.zeros(len(cells), bool)
    is_drawn[order[np.searchsorted(chances[order].cumsum()[:-1], steps, "right")]] = True
    return is_drawn


def _cells(outputs: Indices, groups: Indices) -> tuple[Indices, Indices]:
    """Number the outputs of each group, and give the group of each."""
    width = np.int64(outputs.max(initial=0)) + 1
    keys, cells = np.unique(groups * width + outputs, return_inverse=True)
    return cells, keys // width


def _quotas(
    parts: Indices,
    owners: Indices,
    chances: Floats,
    labelled: Flags,
    n_items: Indices | int,
    rng: np.random.Generator,
) -> tuple[Indices, Flags]:
    """Share each owner's `n_items` among its parts, and say which owners have labels enough.

    Each part first gets the square root of an equal share, and then those furthest below their due
    get the rest. With too few labels for that, the parts get what a simple random sample gives.
    """
    done = np.bincount(parts, labelled, len(owners))
    n_parts = np.bincount(owners, minlength=np.size(n_items))
    wanted = np.broadcast_to(n_items, n_parts.shape)
    per_part = ratio(wanted + np.bincount(owners, done, len(n_parts)), n_parts)
    are_ample = per_part >= _FEWEST_LABELS

    dues = np.bincount(parts, chances, len(owners))
    parts = parts[~labelled]
    groups, lots = owners[parts], rng.random(len(parts))
    ranks = _ranks(parts) + done[parts]
    priority = (ranks - done[parts] + 0.5) / dues[parts] * (ranks + 1 > np.sqrt(per_part)[groups])
    # Among the first labels, every part gets one before any gets another.
    priority = np.where(priority > 0, priority, -1 / (ranks + 1)) * are_ample[groups]
    is_counted = _ranks(groups, lots, priority) < wanted[groups]
    return np.bincount(parts[is_counted], minlength=len(owners)), are_ample


def _capped(chances: Floats, cells: Indices, quotas: Indices) -> Floats:
    """Scale the chances to each cell's quota, with none above 1."""
    is_sure = np.zeros(len(cells), bool)
    while True:
        spare = quotas - np.bincount(cells, is_sure)
        scaled = chances * ratio(spare, np.bincount(cells, chances * ~is_sure))[cells]
        if not (is_over := (scaled > 1) & ~is_sure).any():
            return np.where(is_sure, 1.0, scaled)
        is_sure |= is_over


def _ranks(groups: Indices, *keys: Floats) -> Indices:
    """Each item's place within its group, when sorted by the last key first."""
    order = np.lexsort((*keys, groups))
    counts = np.bincount(groups)
    ranks = np.empty(len(groups), np.intp)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks
