"""The covariance of each group's class sizes, from the variances of their sums."""

import numpy as np

from ..arrays import Flags, Floats, batches, ratio
from ..methods.estimate import Estimate

_MOST_PAIRED = 100  # classes; the time for all pairs grows as the fourth power of their number
_STRAY_TRADE = 1e-3  # gives a class that is confused with none some partners
_ROUNDS = 10  # of projections, which bring the rows' sums within a thousandth of a variance
_ROUNDING = 1e-9


def covariance(estimate: Estimate, population: bool) -> Floats:
    """(groups, classes, classes), with the squared standard errors on its diagonal."""
    if population not in estimate.covariances:
        estimate.covariances[population] = _covariance(estimate, population)
    return estimate.covariances[population]


def root(matrices: Floats) -> Floats:
    """`root @ root.T` is the nearest positive semi-definite matrix.

    It is the symmetric root, which changes smoothly with the matrix.
    """
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.sqrt(np.maximum(values, 0))[..., None, :]) @ vectors.mT


def _covariance(estimate: Estimate, population: bool) -> Floats:
    variances = estimate.linear(population=population).standard_error ** 2
    n_groups, n_classes = variances.shape
    are_paired = n_classes <= _MOST_PAIRED
    if are_paired:
        matrices = _from_pairs(estimate, population, variances)
    else:
        matrices = np.empty((n_groups, n_classes, n_classes))
    for groups in batches(n_groups, n_classes**2):
        own, own_variances = matrices[groups], variances[groups]
        if are_paired:
            is_off = _is_no_covariance(own, own_variances)
            own[is_off] = _repaired(own[is_off], own_variances[is_off])
        else:
            own[:] = _repaired(_from_confusion(estimate, groups, population), own_variances)
    return matrices


def _is_no_covariance(matrices: Floats, variances: Floats) -> Flags:
    """Design effects and hedges are found for each sum on its own, so they may fit none."""
    tolerance = _ROUNDING * variances.sum(axis=1)
    is_indefinite = np.linalg.eigvalsh(matrices)[:, 0] < -tolerance
    return is_indefinite | (np.abs(matrices.sum(axis=2)).max(axis=1) > tolerance)


def _from_pairs(estimate: Estimate, population: bool, variances: Floats) -> Floats:
    """Cov(a, b) = (Var(a + b) - Var(a) - Var(b)) / 2."""
    each, (first, second) = np.eye(variances.shape[1]), np.triu_indices(variances.shape[1], 1)
    matrices = variances[..., None] * each
    for pairs in batches(len(first), variances.size):
        a, b = first[pairs], second[pairs]
        of_sums = estimate.linear(None, each[a] + each[b], population).standard_error ** 2
        matrices[:, a, b] = matrices[:, b, a] = (of_sums - variances[:, a] - variances[:, b]) / 2
    return matrices


def _from_confusion(estimate: Estimate, groups: slice, population: bool) -> Floats:
    """Up to scale: two classes trade items as far as they are confused, or are drawn by chance."""
    sizes = estimate.sizes[groups] + estimate.item_size[groups]
    cells = estimate.decomposition[groups, :, : sizes.shape[1]]
    by_chance = sizes[..., None] * sizes[:, None] / sizes.sum(axis=1)[:, None, None]
    traded = cells + cells.mT + (1 if population else _STRAY_TRADE) * by_chance
    return traded.sum(axis=2)[..., None] * np.eye(sizes.shape[1]) - traded


def _repaired(matrices: Floats, variances: Floats) -> Floats:
    """Positive semi-definite, with these variances, and as near as may be to a fixed total."""
    factors, spreads = root(matrices), np.sqrt(variances)[..., None]
    shares = ratio(variances, variances.sum(axis=1, keepdims=True))[..., None]
    for _ in range(_ROUNDS):
        factors = factors - shares * factors.sum(axis=1, keepdims=True)
        factors = factors * ratio(spreads, np.linalg.norm(factors, axis=2, keepdims=True))
    return factors @ factors.mT
