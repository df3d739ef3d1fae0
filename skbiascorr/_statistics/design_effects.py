"""How much weights and clusters of dependent items raise a variance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .amounts import Features
from .arrays import Floats, Indices, batches, in_use, multiply, of_groups, ratio, renumber, sum_by
from .samples import LabelledSample
from .target import Items, Target

_NO_EFFECT = np.ones((1, 1))
_TINY = 1e-9  # of an item: keeps an absent class's rows in the measurement
_LEAST_CLUSTER_SIZE = 1.5  # smaller ones hold too few pairs to show a correlation


class Clustering(NamedTuple):
    """Sums that compare clusters with independent items, for each group and class."""

    between: Floats  # the variance with clusters as units
    within: Floats  # the variance with items as units
    size: Floats  # the typical number of items in a cluster
    number: Floats  # the effective number of clusters

    @property
    def effect(self) -> Floats:
        # Centring hides one cluster's share of the variance. Assuming the worst of that share
        # keeps a handful of clusters honest, and costs nothing when there are many.
        measured = ratio(self.between, self.within) + ratio(self.size, self.number)
        return np.clip(measured, 1, self.size)

    def effect_in_clusters_of(self, size: Floats, unknown: Floats) -> Floats:
        """The effect of the same intraclass correlation in other clusters, if it was measured."""
        correlation = ratio(self.effect - 1, self.size - 1)
        return np.where(self.size >= _LEAST_CLUSTER_SIZE, 1 + correlation * (size - 1), unknown)


def labelled_clustering(
    residuals: Floats, reach: Floats, clusters: Indices, owners: Indices | None, n_owners: int
) -> Clustering:
    """Measure the clustering of labelled items' residuals, (rows, m).

    `reach` (rows, m or 1) is how far each residual moves the estimate. With `owners`, each row
    belongs to one of several separate samples.
    """
    if owners is not None:
        clusters = owners * (clusters.max(initial=0) + np.int64(1)) + clusters
    _, first, clusters = np.unique(clusters, return_index=True, return_inverse=True)
    cluster_owners = None if owners is None else owners[first]

    def squares(values: Floats) -> tuple[Floats, Floats]:
        totals = sum_by(clusters, len(first), values, None)
        return (
            sum_by(cluster_owners, n_owners, totals**2, None),
            sum_by(owners, n_owners, values**2, None),
        )

    between, within = squares(reach * residuals)
    cluster_reach, item_reach = squares(np.abs(reach))
    total_reach = sum_by(owners, n_owners, np.abs(reach), None)
    size = np.maximum(ratio(cluster_reach, item_reach), 1)
    # One imaginary error that strikes a whole cluster decides it for a flawless sample.
    error = ratio(item_reach, total_reach) ** 2
    number = ratio(total_reach**2, cluster_reach)
    return Clustering(between + error * size, within + error, size, number)


def sum_clusters(
    target: Target, summarise: Callable[[Items, Indices, int], Floats]
) -> tuple[Floats, Indices, Indices]:
    """Sum the target's items by cluster within blocks, giving each sum's group and stratum."""
    items = target.folds[0]
    assert items.clusters is not None
    keys = items.clusters * np.int64(items.n_blocks) + items.block_of_item
    distinct, pieces = renumber(keys)
    (sums,) = target.add_up(lambda fold: (summarise(fold, pieces, len(distinct)),))
    groups, strata = np.divmod(distinct % max(items.n_blocks, 1), items.shape[1])
    return sums, groups, strata


def sum_clusters_of(sample: LabelledSample, moves: Floats) -> Floats:
    """Add up a last axis of labelled rows by their clusters, if they have any."""
    if sample.clusters is None:
        return moves
    rows = moves.reshape(-1, moves.shape[-1]).T
    sums = sum_by(sample.clusters, int(sample.clusters.max()) + 1, rows, None)
    return sums.T.reshape(*moves.shape[:-1], len(sums))


def target_clustering(
    amounts: Floats, weights: Floats, groups: Indices, squares: Floats, independent: Floats
) -> Clustering:
    """Measure the clustering of what the target's items add.

    `amounts`, `weights` and `groups` describe each cluster. For each group, `squares` sums the
    items' squared weights, and `independent` is the variance that independent items would give.
    """

    def by_group(values: Floats) -> Floats:
        return sum_by(groups, len(independent), values, None)

    weights = weights[:, None]
    total, cluster_squares = by_group(weights), by_group(weights**2)
    mean = ratio(by_group(amounts), total)
    between = by_group((amounts - weights * mean[groups]) ** 2)
    size = np.maximum(ratio(cluster_squares, squares), 1)
    error = ratio(squares, total) ** 2
    number = ratio(total**2, cluster_squares)
    return Clustering(between + error * size, independent + error, size, number)


def split_effects(
    labelled: Clustering | None, target: Target, shares: Floats
) -> tuple[Floats, ...]:
    """The effects, (groups or 1, m or 1), where the items of each cell add its `shares`.

    They are on the labelled items, on the target's errors, and on its true sizes.
    """
    on_labelled = _NO_EFFECT if labelled is None else labelled.effect
    if not target.clustered:
        return on_labelled, _NO_EFFECT, _NO_EFFECT
    seen = _split_clustering(target, shares)
    on_errors = seen.size
    if labelled is not None:
        on_errors = labelled.effect_in_clusters_of(seen.size, seen.size)
    return on_labelled, on_errors, np.maximum(seen.effect, on_errors)


def _split_clustering(target: Target, shares: Floats) -> Clustering:
    counts, squares = target.tally.counts[..., None], target.tally.squares[..., None]
    shares = np.broadcast_to(shares, (*counts.shape[:3], shares.shape[3]))
    mix = ratio(*(part.sum((1, 2), keepdims=True) for part in (counts * shares, counts)))
    independent = (squares * (shares - mix) ** 2).sum(axis=(1, 2))
    sums, groups, strata = sum_clusters(target, Items.sum_outputs)
    amounts = [
        np.einsum("ny,nyc->nc", sums[batch], shares[groups[batch], strata[batch]])
        for batch in batches(len(sums), shares[0, 0].size)
    ]
    return target_clustering(
        np.concatenate(amounts), sums.sum(axis=1), groups, squares.sum(axis=(1, 2)), independent
    )


@dataclass(frozen=True)
class DesignEffects:
    """Design effects (Kish 1965), on m inverted estimates, which broadcast to (groups, m)."""

    features: Features
    coefficients: Floats  # (groups or 1, m, columns)
    class_weights: Floats  # (m, classes)
    sizes: Floats
    units: Floats  # the typical weight of each class's items
    item_size: Floats
    items: Target
    stratum: int

    @property
    def test(self) -> Floats:
        """Of the test set's weights and clusters."""
        return self._test[0]

    @property
    def target(self) -> Floats:
        """Of the target's clusters, on the classifier's errors."""
        return self._target[0]

    @property
    def population(self) -> Floats:
        """Of the target's clusters, on its true class sizes."""
        return self._target[1]

    def contrast(self, group_weights: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """The test set's variance in `group_weights @ sizes`, and its clusters' effect on that."""
        sample = self.features.sample
        used = in_use(group_weights)
        shifts = group_weights[used, None] * sizes[used]
        moves = self.features.summed_residuals(self.coefficients, used, shifts)
        reach = np.abs(shifts.sum(axis=0))[sample.classes, None] + _TINY
        variance, clustering = self._measure((moves / reach)[None], reach.T * sample.leverage)
        effect = np.ones_like(variance) if clustering is None else clustering.effect
        return (variance * effect)[0], effect[0]

    def _independent(self, exposure: Floats) -> Floats:
        """The variance that independent, equally weighted items would give."""
        parts = [
            multiply(self.features.variances(self.coefficients, groups), exposure[groups])
            for groups in batches(len(exposure), self.features.cells_per_group)
        ]
        return np.concatenate(parts)

    def _measure(self, residuals: Floats, reach: Floats) -> tuple[Floats, Clustering | None]:
        """The variance of `sum(reach * residuals)` over independent rows, and their clustering."""
        sample = self.features.sample
        residuals, reach = np.broadcast_arrays(residuals, reach[..., None])
        variance = sample.counts @ (reach * residuals) ** 2
        if sample.clusters is None:
            return variance, None
        residuals, reach = (
            part.swapaxes(0, 1).reshape(len(sample.classes), -1) for part in (residuals, reach)
        )
        clustering = labelled_clustering(residuals, reach, sample.clusters, None, 1)
        return variance, Clustering(*(part.reshape(variance.shape) for part in clustering))

    @cached_property
    def _test(self) -> tuple[Floats, Clustering | None]:
        sample = self.features.sample
        if sample.weights is None and sample.clusters is None:
            return _NO_EFFECT, None
        sizes = self.sizes + _TINY * self.item_size
        measured = [
            self._measure(
                self.features.residuals(self.coefficients, groups),
                sizes[groups][:, sample.classes] * sample.leverage,
            )
            for groups in batches(len(sizes), len(sample.classes) * sample.shape[0])
        ]
        weighted = np.concatenate([variance for variance, _ in measured])
        plain = self._independent(sizes**2 / sample.sizes)
        # A flawless test set leaves only rounding errors in both.
        effect = ratio(weighted, plain * (plain > (_TINY * self.item_size) ** 2), 1.0)
        if sample.worth is not None:  # borrowed rows are numerous, but not that informative
            effect = np.maximum(effect, 1)
        parts = [clustering for _, clustering in measured if clustering is not None]
        if not parts:
            return effect, None
        clustering = Clustering(*(np.concatenate(sums) for sums in zip(*parts, strict=True)))
        return effect * clustering.effect, clustering

    @cached_property
    def _target(self) -> tuple[Floats, Floats]:
        if not self.items.clustered:
            return _NO_EFFECT, _NO_EFFECT
        sums, groups, strata = sum_clusters(self.items, self.features.target_sums)
        sums, groups = sums[strata == self.stratum], groups[strata == self.stratum]
        amounts = [
            multiply(of_groups(self.coefficients, groups[batch]), sums[batch])
            for batch in batches(len(sums), self.coefficients[:1].size)
        ]
        total = self.sizes.sum(axis=1, keepdims=True)
        errors = self._independent(self.units * self.sizes)
        sums_of, squares_of = (self.sizes @ self.class_weights.T**k for k in (1, 2))
        mix = self.item_size * np.maximum(squares_of - ratio(sums_of**2, total), 0)
        overall = target_clustering(
            np.concatenate(amounts), sums.sum(axis=1), groups, self.item_size * total, errors + mix
        )

        # The target shows errors and true classes only together. A clustered test set tells how
        # far errors cluster; failing that, blame them for all of it.
        excess = (overall.effect - 1) * overall.within
        on_errors = np.minimum(1 + ratio(excess, errors, np.inf), overall.size)
        if self._test[1] is not None:
            on_errors = self._test[1].effect_in_clusters_of(overall.size, on_errors)
        on_mix = 1 + ratio(excess - (on_errors - 1) * errors, mix, np.inf)
        return on_errors, np.clip(on_mix, overall.effect, overall.size)
