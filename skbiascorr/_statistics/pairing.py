"""Clusters that several groups share, such as prompts that every system answered."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .arrays import Floats, Indices, ratio, sum_by
from .limits import Linear
from .target import Items, Target


class Pairing(NamedTuple):
    """A row for each piece: the items of one cluster in one group."""

    amounts: Floats  # (pieces, classes): what the piece adds to its group's sizes
    expected: Floats  # the part of that which any piece of its weight would add
    groups: Indices
    clusters: Indices
    trust: float  # below 1, as if one more cluster had shown no pairing

    def deviations(self, class_weights: Floats | None, fixed_totals: bool) -> Floats:
        """How far each piece moves m estimates, (pieces, m)."""
        moves = self.amounts - fixed_totals * self.expected
        return moves if class_weights is None else moves @ class_weights.T

    def loadings(self, deviations: Floats, n_groups: int) -> sparse.csr_array:
        """The same as a matrix, (groups * m, clusters)."""
        width = deviations.shape[1]
        rows = (self.groups[:, None] * width + np.arange(width)).ravel()
        entries = deviations.ravel(), (rows, np.repeat(self.clusters, width))
        return sparse.csr_array(entries, (n_groups * width, self.clusters.max() + 1))

    def of_sums(self, linear: Linear, deviations: Floats, sum_of_piece: Indices) -> Linear:
        """Pair sums of groups, (sums, m), whose `linear` takes the groups as unrelated."""
        n_sums = len(linear.estimate)
        keys, joined = np.unique(self.clusters * n_sums + sum_of_piece, return_inverse=True)
        totals = sum_by(joined, len(keys), deviations, None)
        paired = sum_by(keys % n_sums, n_sums, totals**2, None)
        unpaired = sum_by(sum_of_piece, n_sums, deviations**2, None)
        return self.applied(linear, paired - unpaired, unpaired)

    def applied(self, linear: Linear, covariances: Floats, unpaired: Floats) -> Linear:
        """Add the covariances between groups, which go with a measured variance of `unpaired`."""
        effect = self.trust * ratio(covariances, np.maximum(linear.variance, unpaired))
        return linear.inflated(1 + effect)


def find_pairing(
    target: Target, item_amounts: Callable[[Items, Indices], Floats], population: bool
) -> Pairing | None:
    """None if no cluster is shared, or nothing shows how its groups' errors go together."""
    if not target.clustered or not (population or target.audited):
        return None
    items, n_groups = target.folds[0], len(target.output_counts)
    assert items.clusters is not None
    weights = np.ones(len(items.outputs)) if items.weights is None else items.weights
    groups, is_seen = items.block_of_item // items.shape[1], np.ones(len(weights), bool)
    keys, pieces = np.unique(items.clusters * np.int64(n_groups) + groups, return_inverse=True)
    clusters, owners = np.divmod(keys, n_groups)
    if np.diff(clusters).all():
        return None

    every = np.arange(len(weights))
    (amounts,) = target.add_up(lambda fold: (item_amounts(fold, every),))
    if items.truth is not None:
        is_seen = items.truth >= 0
        amounts = _with_labels(amounts, items, weights * is_seen, weights, population)
    amounts = sum_by(pieces, len(keys), amounts, weights)
    mass = sum_by(pieces, len(keys), (is_seen | population)[:, None] * 1.0, weights)
    means = ratio(sum_by(owners, n_groups, amounts, None), sum_by(owners, n_groups, mass, None))
    expected = mass * means[owners]
    if not population:  # these items' total is no random draw
        amounts, expected = amounts - expected, 0 * expected
    n_seen = len(np.unique(items.clusters[is_seen]))
    return Pairing(amounts, expected, owners, clusters, n_seen / (n_seen + 1))


def _with_labels(
    fitted: Floats, items: Items, labelled: Floats, weights: Floats, population: bool
) -> Floats:
    """An audit adds each labelled item's residual, for all the items that it stands for."""
    assert items.truth is not None
    blocks = items.block_of_item
    expansion = ratio(np.bincount(blocks, weights), np.bincount(blocks, labelled))[blocks, None]
    is_true = items.truth[:, None] == np.arange(fitted.shape[1])
    residuals = (is_true - fitted) * (labelled > 0)[:, None]
    if population:
        return fitted + expansion * residuals
    return np.sqrt(np.maximum(expansion * (expansion - 1), 0)) * residuals
