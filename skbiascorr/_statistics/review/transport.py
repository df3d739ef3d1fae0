"""Give each item one class, so that every class gets its quota and the most items are right.

This is a transportation problem with many items and few classes. Put a price on each class and let
every item take the class whose probability exceeds its price most: that assignment is the best one
with its own totals. So the work is to find the prices at which those totals are the quotas.
"""

import numpy as np

from ..arrays import Flags, Floats, Indices, apportion, batches, stable_order

_CERTAIN = 2.0**40  # probabilities become whole numbers up to this, so that sums and ties are exact
_WEIGHTED_SWEEPS = 12  # weighted prices never settle exactly, and the last fill mends the totals
_LENGTHS_PER_DOUBLING = 3  # of the padded arrays, so padding adds at most a quarter
_GOLDEN = 2654435769  # 2**32 over the golden ratio, whose multiples spread most evenly
_FEW_ITEMS = 2048  # in a pool, below which it is quicker to solve for them all at once
_SAMPLED_EVERY = 8  # a large pool starts from the prices of one item in so many


def assign(
    probabilities: Floats, pools: Indices, quotas: Floats, weights: Floats | None
) -> Indices:
    """The class of each item, where the items of each pool share a row of `quotas`.

    Without weights the quotas are whole and the answer is exact. Weighted items cannot be split,
    so their totals are within one item's weight of the quotas.
    """
    order, probabilities = _scattered(pools), probabilities.ravel()
    sizes = np.bincount(pools, minlength=len(quotas))
    starts = sizes.cumsum() - sizes
    labels = quotas.argmax(axis=1)[pools]

    # Pools of about the same shape are padded to one array and solved together.
    n_wanted = (quotas > 0).sum(axis=1)
    contested = np.flatnonzero((n_wanted > 1) & (sizes > 0))  # an audit can empty a pool
    steps = np.ceil(_LENGTHS_PER_DOUBLING * np.log2(sizes[contested]))
    lengths = np.ceil(2 ** (steps / _LENGTHS_PER_DOUBLING))
    widths = np.minimum(2 ** np.ceil(np.log2(n_wanted[contested])), quotas.shape[1])
    shapes = np.column_stack([lengths, widths]).astype(np.intp)
    for length, width in np.unique(shapes, axis=0):
        alike = contested[(lengths == length) & (widths == width)]
        for batch in batches(len(alike), length * width):
            own = alike[batch]
            classes = np.argsort(-quotas[own], axis=1, kind="stable")[:, :width]
            wanted = np.take_along_axis(quotas[own], classes, axis=1)
            is_real = np.arange(length) < sizes[own, None]
            items = order[starts[own, None] + np.arange(length) * is_real]
            gains = probabilities.take(items[..., None] * quotas.shape[1] + classes[:, None])
            gains = np.rint(gains * _CERTAIN)
            # Padding takes the first class.
            gains[~is_real] = 2 * _CERTAIN * (np.arange(width) == 0)
            if weights is None:
                wanted[:, 0] += length - sizes[own]
                chosen = _match_counts(gains, wanted)[0]
            else:
                chosen = _match_weights(gains, wanted, weights[items] * is_real)
            labels[items[is_real]] = np.take_along_axis(classes, chosen, axis=1)[is_real]
    return labels


def deal(pools: Indices, quotas: Floats, weights: Floats | None) -> Indices:
    """`assign` for items that are alike within their pool, so that any choice is as good."""
    order = _scattered(pools)
    mass = np.ones(len(pools)) if weights is None else weights[order]
    wanted = np.flatnonzero(quotas > 0)
    if not len(wanted):
        return np.zeros(len(pools), np.intp)
    ends = np.searchsorted(mass.cumsum() - mass / 2, quotas.ravel()[wanted[:-1]].cumsum(), "right")
    lengths = np.diff(ends, prepend=0, append=len(pools))
    owners, classes = (np.repeat(part, lengths) for part in np.divmod(wanted, quotas.shape[1]))
    sorted_pools = np.repeat(np.arange(len(quotas)), np.bincount(pools, minlength=len(quotas)))
    strays = owners != sorted_pools  # a weightless item can fall on the edge of the next pool
    classes[strays] = quotas[sorted_pools[strays]].argmax(axis=1)
    labels = np.empty_like(classes)
    labels[order] = classes
    return labels


def _scattered(pools: Indices) -> Indices:
    """Sort by pool, scattering each pool's items so that ties do not all fall on the earliest."""
    sizes = np.bincount(pools)
    starts = np.repeat(sizes.cumsum() - sizes, sizes)
    golden = (np.arange(len(pools)) - starts).astype(np.uint32) * np.uint32(_GOLDEN)
    # Sorting values is far quicker than sorting positions, and the product can be undone.
    ranks = np.sort(starts.astype(np.int64) << 32 | golden).astype(np.uint32)
    ranks *= np.uint32(pow(_GOLDEN, -1, 2**32))
    return stable_order(pools, len(sizes))[starts + ranks]


def _match_counts(gains: Floats, quotas: Floats) -> tuple[Indices, Floats]:
    """Solve (pools, items, classes) exactly, giving the labels and the prices.

    A sample's prices decide most items of a large pool, so only the closest calls are solved for.
    The answer stands if the prices that this gives leave every other item where it was.
    """
    (_, n_items, n_classes), pools = gains.shape, np.arange(len(gains))[:, None]
    if n_items <= _FEW_ITEMS:
        return _match_from(gains, quotas, np.zeros(quotas.shape))
    sample = np.ascontiguousarray(gains[:, ::_SAMPLED_EVERY])
    prices = _match_counts(sample, apportion(quotas * sample.shape[1] / n_items).astype(float))[1]
    n_open = n_items // _SAMPLED_EVERY
    while n_open < n_items // 2:
        labels, leads = _choices(gains - prices[:, None])
        counts = _counts(labels, n_classes)
        # The sample says least about the price of a small class, so more of its items are open.
        closeness = leads * np.sqrt(counts)[pools, labels]
        open_ = np.sort(np.argpartition(closeness, n_open, axis=1)[:, :n_open], axis=1)
        left = quotas - counts + _counts(labels[pools, open_], n_classes)
        n_open *= 2
        if left.min() < 0:
            continue
        labels[pools, open_], prices = _match_from(gains[pools, open_], left, prices)
        values = gains - prices[:, None]
        if (values <= np.take_along_axis(values, labels[..., None], axis=2)).all():
            return labels, prices
    return _match_from(gains, quotas, prices)


def _choices(values: Floats) -> tuple[Indices, Floats]:
    """Each item's best class, and its lead over the next best."""
    best, second = np.full((2, *values.shape[:2]), -np.inf)
    for column in np.moveaxis(values, 2, 0):
        np.maximum(second, np.minimum(best, column), out=second)
        np.maximum(best, column, out=best)
    return values.argmax(axis=2), best - second


def _match_from(gains: Floats, quotas: Floats, prices: Floats) -> tuple[Indices, Floats]:
    """Sweeps bring the `prices` close, and shortest paths do the rest."""
    labels = (gains - prices[:, None]).argmax(axis=2)
    misplaced = _misplaced(labels, quotas)
    active = np.flatnonzero(misplaced)
    while len(active):
        labels[active], prices[active] = _sweep(
            gains[active], quotas[active], None, labels[active], prices[active]
        )
        before, misplaced = misplaced, _misplaced(labels, quotas)
        active = np.flatnonzero((misplaced > 0) & (misplaced < before - 1))
    while len(active := np.flatnonzero(_misplaced(labels, quotas))):
        labels[active], prices[active] = _augment(
            gains[active], quotas[active], labels[active], prices[active]
        )
    return labels, prices


def _match_weights(gains: Floats, quotas: Floats, weights: Floats) -> Indices:
    """Find prices, and then fill the classes from the smallest up, passing on what each misses."""
    labels, prices = gains.argmax(axis=2), np.zeros_like(quotas)
    for _ in range(_WEIGHTED_SWEEPS):
        labels, prices = _sweep(gains, quotas, weights, labels, prices)
    best_so_far = np.maximum.accumulate(gains - prices[:, None], axis=2)
    labels, owed = np.zeros_like(labels), np.zeros(len(gains))
    for label in range(quotas.shape[1] - 1, 0, -1):
        is_free = labels == 0
        margins = np.where(is_free, gains[..., label] - best_so_far[..., label - 1], -np.inf)
        owed += quotas[:, label]
        taken = _highest(margins, weights * is_free, owed)[0] & is_free
        labels[taken] = label
        owed -= (weights * taken).sum(axis=1)
    return labels


def _sweep(
    gains: Floats, quotas: Floats, weights: Floats | None, labels: Indices, prices: Floats
) -> tuple[Indices, Floats]:
    """Set each class's price in turn, so that just its quota of items prefers it."""
    values = np.take_along_axis(gains, labels[..., None], axis=2)[..., 0]
    values -= np.take_along_axis(prices, labels, axis=1)
    for label in range(quotas.shape[1]):
        held = labels == label
        prices[:, label] = np.inf
        others = gains[held] - prices[np.nonzero(held)[0]]
        labels[held] = second = others.argmax(axis=1)
        values[held] = others[np.arange(len(others)), second]
        # Among equals the class keeps its own items, which leaves the other classes undisturbed.
        taken, cut = _highest(gains[..., label] - values + held / 2, weights, quotas[:, label])
        prices[:, label] = np.floor(cut)
        labels[taken] = label
        values = np.where(taken, gains[..., label] - prices[:, label, None], values)
    return labels, prices


def _highest(margins: Floats, weights: Floats | None, amounts: Floats) -> tuple[Flags, Floats]:
    """Each pool's highest margins, up to an amount of weight, and a margin that parts them."""
    if weights is None:
        ranked, n_taken = np.sort(margins, axis=1)[:, ::-1], amounts.astype(np.intp)[:, None]
    else:
        # A stable sort is far slower, and only matters where margins tie beside the cut.
        for is_stable in (False, True):
            order = np.argsort(-margins, axis=1, stable=is_stable)
            ranked, mass = (np.take_along_axis(each, order, axis=1) for each in (margins, weights))
            n_taken = (mass.cumsum(axis=1) - mass / 2 < amounts[:, None]).sum(axis=1, keepdims=True)
            beside = n_taken + np.arange(-2, 2)
            nearest = np.take_along_axis(ranked, beside % margins.shape[1], axis=1)
            if not (nearest[:, 1:] == nearest[:, :-1]).any():
                break
    neighbours = np.clip(np.hstack([n_taken - 1, n_taken]), 0, margins.shape[1] - 1)
    cut = np.take_along_axis(ranked, neighbours, axis=1).mean(axis=1, keepdims=True)
    above = margins > cut
    return above | _first(margins == cut, n_taken - above.sum(axis=1, keepdims=True)), cut[:, 0]


def _augment(
    gains: Floats, quotas: Floats, labels: Indices, prices: Floats
) -> tuple[Indices, Floats]:
    """Pass items along the cheapest chain from a class with too many to a class with too few."""
    n_pools, _, n_classes = gains.shape
    pools = np.arange(n_pools)
    values = gains - prices[:, None]
    losses = np.take_along_axis(values, labels[..., None], axis=2) - values
    costs = np.full((n_pools, n_classes, n_classes), np.inf)
    edges = (pools[:, None] * n_classes + labels)[..., None] * n_classes + np.arange(n_classes)
    np.minimum.at(costs.reshape(-1), edges.ravel(), losses.ravel())

    # Bellman-Ford. Every item has its best class at these prices, so no cycle gains.
    excess = _counts(labels, n_classes) - quotas
    distances, donors = np.where(excess > 0, 0, np.inf), np.full(excess.shape, -1)
    while True:
        routes = distances[:, :, None] + costs
        is_shorter = routes.min(axis=1) < distances
        if not is_shorter.any():
            break
        donors = np.where(is_shorter, routes.argmin(axis=1), donors)
        distances = np.minimum(distances, routes.min(axis=1))

    takers = excess.argmin(axis=1)
    amounts = -excess[pools, takers]
    # At these prices each item on the chain is indifferent between its old class and its new.
    prices = prices - np.minimum(distances, distances[pools, takers, None])
    while (givers := donors[pools, takers]).max() >= 0:
        is_cheapest = losses[pools, :, takers] == costs[pools, givers, takers][:, None]
        moved = _first(is_cheapest & (labels == givers[:, None]), amounts[:, None])
        labels = np.where(moved, takers[:, None], labels)
        amounts, takers = moved.sum(axis=1), np.where(givers < 0, takers, givers)
    return labels, prices


def _first(flags: Flags, number: Floats | Indices) -> Flags:
    return flags & (flags.cumsum(axis=1) <= number)


def _counts(labels: Indices, n_classes: int) -> Indices:
    cells = np.arange(len(labels))[:, None] * n_classes + labels
    return np.bincount(cells.ravel(), minlength=len(labels) * n_classes).reshape(-1, n_classes)


def _misplaced(labels: Indices, quotas: Floats) -> Floats:
    return np.maximum(_counts(labels, quotas.shape[1]) - quotas, 0).sum(axis=1)
