"""Draw an audit: share the labels among groups, then among outputs, then among items."""

import numpy as np

from ..arrays import Flags, Floats, Indices, ratio, renumber

# No item's chance falls below this share of an even one. So however wrong the doubts are, the
# standard error is at most 1.24 times that of a simple random sample.
_LEAST_CHANCE = 0.65
_FEWEST_LABELS = 2  # for each part on average; with fewer, unequal chances cannot be undone
_TYPICAL_ERROR = 0.1  # of a classifier about which nothing is known
_SHUFFLED_STEPS = 2
_DOUBT_LEVELS = 10_000  # so that the floor is found on a histogram
_MOST_ROUNDS = 50
_ITEMS_PER_BIN = 64


def relative_chances(doubts: Floats, groups: Indices, sizes: Floats) -> Floats:
    """In proportion to the doubts (Neyman 1934) above a floor, with a mean of 1 in each group.

    Each entry stands for `sizes` items.
    """
    doubts = doubts + 1e-9
    is_raised, totals = np.zeros(len(doubts), bool), np.bincount(groups, sizes)
    for _ in range(_MOST_ROUNDS):
        spare = totals - _LEAST_CHANCE * np.bincount(groups, sizes * is_raised)
        chances = doubts * ratio(spare, np.bincount(groups, sizes * doubts * ~is_raised))[groups]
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
    sizes = np.bincount(cells).astype(float)
    mean_sizes = (np.bincount(owners, sizes) / np.maximum(np.bincount(owners), 1))[owners]
    errors = np.minimum(_TYPICAL_ERROR * mean_sizes / sizes, 0.5)
    variances = 2 * errors * (1 - errors)
    if doubts is not None:
        variances = (variances + np.bincount(cells, doubts**2) / sizes) / 2
    return (1 + relative_chances(np.sqrt(variances), owners, sizes))[cells] / 2


def guided_chances(
    outputs: Indices, groups: Indices, doubts: Floats, revised: Floats | None
) -> Floats:
    """Relative chances over all groups, which are greatest where the doubts are.

    Doubts that labels have `revised` only share out the labels among groups and outputs. Within
    those the chances keep to the scores, from which the estimate has to read them.
    """
    chances = _item_chances(doubts)
    if revised is not None:
        cells = _cells(outputs, groups)[0]
        chances *= (np.bincount(cells, _item_chances(revised)) / np.bincount(cells, chances))[cells]
    return chances


def group_quotas(
    groups: Indices, chances: Floats, labelled: Flags, n_items: int, rng: np.random.Generator
) -> Indices:
    """Share `n_items` more labels among the groups."""
    owners = np.zeros(groups.max() + 1, np.intp)
    return _quotas(groups, owners, chances, labelled, n_items, rng)[0]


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
    if not are_ample.all():
        chances = np.where(are_ample[groups], chances, 1.0)
    chances = _capped(chances * ~labelled, cells, quotas)

    # Even steps from a random start spread the labels from the least to the most confident items.
    order = np.flatnonzero(chances > 0)
    sorted_cells = np.repeat(np.arange(len(quotas)), np.bincount(cells[order], None, len(quotas)))
    rng.shuffle(order)
    order = order.take(np.argsort((cells + confidence / 2).take(order)))
    chances = chances.take(order)
    # In a fixed order only a few samples could be drawn, and their variance would be down to luck.
    places = chances.cumsum() + _SHUFFLED_STEPS * (rng.random(len(order)) + sorted_cells)
    steps = np.arange(quotas.sum()) + np.repeat(rng.random(len(quotas)), quotas)
    is_drawn = np.zeros(len(cells), bool)
    if len(steps):
        is_drawn[order[_reached(steps, chances, places)]] = True
    return is_drawn


def _reached(steps: Floats, lengths: Floats, places: Floats) -> Indices:
    """The item that each step falls on, if their `lengths` are laid out in order of `places`.

    A histogram shows which few bins of places the steps fall in, so only those are sorted.
    """
    bins = (places * (len(places) / _ITEMS_PER_BIN / places.max())).astype(np.intp)
    totals = np.bincount(bins, lengths)
    is_hit = np.zeros(len(totals), bool)
    is_hit[np.searchsorted(totals.cumsum()[:-1], steps, "right")] = True
    near = np.flatnonzero(is_hit.take(bins))
    near = near[np.argsort(places[near])]
    ends = lengths[near].cumsum() + (totals * ~is_hit).cumsum()[bins[near]]
    return near[np.searchsorted(ends[:-1], steps, "right")]


def _item_chances(doubts: Floats) -> Floats:
    levels = np.rint(_DOUBT_LEVELS * doubts).astype(np.intp)
    sizes = np.bincount(levels).astype(float)
    steps = np.arange(len(sizes))
    return relative_chances(steps / _DOUBT_LEVELS, 0 * steps, sizes)[levels]


def _cells(outputs: Indices, groups: Indices) -> tuple[Indices, Indices]:
    """Number the outputs of each group, and give the group of each."""
    width = np.int64(outputs.max(initial=0)) + 1
    keys, cells = renumber(groups * width + outputs)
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
    done = np.bincount(parts[labelled], minlength=len(owners))
    n_parts = np.bincount(owners, minlength=np.size(n_items))
    wanted = np.broadcast_to(n_items, n_parts.shape)
    per_part = ratio(wanted + np.bincount(owners, done, len(n_parts)), n_parts)
    are_ample = per_part >= _FEWEST_LABELS

    # An entry for each label that a part could get, with the lot of its luckiest item so far.
    dues, left = np.bincount(parts, chances, len(owners)), np.bincount(parts) - done
    most = np.minimum(left, wanted[owners]).astype(np.intp)
    parts, starts = np.repeat(np.arange(len(owners)), most), np.repeat(most.cumsum() - most, most)
    groups, ranks = owners[parts], np.arange(len(parts)) - starts
    lots = np.append(0, (rng.exponential(size=len(parts)) / (left[parts] - ranks)).cumsum())
    lots = lots[1:] - lots[starts]

    total = ranks + done[parts] + 1
    is_first = total <= np.sqrt(per_part)[groups]
    priority = np.where(is_first, -1 / total, (ranks + 0.5) / dues[parts]) * are_ample[groups]
    is_counted = _ranks(groups, lots, priority) < wanted[groups]
    return np.bincount(parts[is_counted], minlength=len(owners)), are_ample


def _capped(chances: Floats, cells: Indices, quotas: Indices) -> Floats:
    """Scale the chances to each cell's quota, with none above 1."""
    sure = np.zeros(0, np.intp)
    while True:
        spare = quotas - np.bincount(cells[sure], minlength=len(quotas))
        scaled = chances * ratio(spare, np.bincount(cells, chances)).take(cells)
        scaled[sure] = 1
        if not len(over := np.flatnonzero(scaled > 1)):
            return scaled
        chances, sure = np.where(scaled > 1, 0, chances), np.append(sure, over)


def _ranks(groups: Indices, *keys: Floats) -> Indices:
    """Each item's place within its group, when sorted by the last key first."""
    order = np.lexsort((*keys, groups))
    counts = np.bincount(groups)
    ranks = np.empty(len(groups), np.intp)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks
