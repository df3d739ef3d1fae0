"""How much clusters of dependent items raise a variance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Indices, batches, ratio, sum_by
from .target import Items, Target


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
        return np.where(self.size >= 1.5, 1 + correlation * (size - 1), unknown)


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
    distinct, pieces = np.unique(keys, return_inverse=True)
    (sums,) = target.add_up(lambda fold: (summarise(fold, pieces, len(distinct)),))
    groups, strata = np.divmod(distinct % max(items.n_blocks, 1), items.shape[1])
    return sums, groups, strata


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


class ClusterEffects(NamedTuple):
    """Factors on variances, which broadcast to (groups, strata, outputs, classes)."""

    labelled: Floats
    target: Floats  # on the target's errors
    population: Floats  # on its true sizes


def reclassification_effects(
    target: Target, shares: Floats, labelled: Clustering | None
) -> ClusterEffects:
    """The effects where each cell's items are split among the classes by `shares`."""
    no_effect: Floats = np.ones((1, 1))
    on_labelled = no_effect if labelled is None else labelled.effect
    on_errors = on_sizes = no_effect
    if target.clustered:
        counts, squares = target.tally.counts[..., None], target.tally.squares[..., None]
        shares = np.broadcast_to(shares, (*counts.shape[:3], shares.shape[3]))
        mix = ratio(*(part.sum((1, 2), keepdims=True) for part in (counts * shares, counts)))
        independent = (squares * (shares - mix) ** 2).sum(axis=(1, 2))
        sums, groups, strata = sum_clusters(target, Items.sum_outputs)
        amounts = np.concatenate(
            [
                np.einsum("ny,nyc->nc", sums[batch], shares[groups[batch], strata[batch]])
                for batch in batches(len(sums), shares[0, 0].size)
            ]
        )
        seen = target_clustering(
            amounts, sums.sum(axis=1), groups, squares.sum(axis=(1, 2)), independent
        )
        on_errors = seen.size
        if labelled is not None:
            on_errors = labelled.effect_in_clusters_of(seen.size, seen.size)
        on_sizes = np.maximum(seen.effect, on_errors)
    return ClusterEffects(*(each[:, None, None] for each in (on_labelled, on_errors, on_sizes)))
