"""Class sizes that the truth might have, drawn jointly for all groups.

Each size follows its own limits, and a normal copula ties classes and groups together.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import ndtr

from ..arrays import Flags, Floats, Indices, batches, ratio, rescale
from ..limits import Z_95
from ..methods.estimate import Estimate
from . import posterior
from .covariance import covariance, root

_USUAL_GUARDS = 2  # in a usual draw, all classes share the guards of so many
_WARY_EVERY = 3  # one draw in so many is wary
_WARY_GUARD = 1.5  # times the guard, which makes up for how few the wary draws are
_TABLE_CELLS = 100  # draws that take as much memory as a size's posteriors, or its covariances


def draw_sizes(
    estimate: Estimate, groups: Indices, n_draws: int, population: bool, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield (draws, some groups, classes), for the groups in turn."""
    linear, wary = estimate.linear(population=population), is_wary(n_draws)
    bounds = estimate.size_bounds(posterior.LEVELS[-1], population)
    bounds = np.broadcast_to(bounds, linear.unseen.shape)
    usual_guard = min(_USUAL_GUARDS / estimate.sizes.shape[1], 1)
    pilot, usual_priors = estimate.output_counts, posterior.NEAR_RAW_COUNTS
    if estimate.target.audited:  # an audit is never overruled
        pilot, usual_priors = estimate.sizes, posterior.NEAR_ESTIMATE
    kinds = (
        (~wary, usual_guard, None if estimate.is_posterior else usual_priors),
        (wary, usual_guard + _WARY_GUARD * (1 - usual_guard), posterior.VAGUE),
    )
    counts, numbers = estimate.target.tally.counts, estimate.target.tally.items
    are_whole = not population and np.allclose(
        counts, estimate.item_size[..., None] * numbers, 1e-9, 0
    )

    for own, seen in _seen_errors(estimate, groups, n_draws, population, rng):
        (least, most), units = bounds[:, own], estimate.item_size[own]
        errors = linear.apply(partial(np.take, indices=own, axis=-2))
        rest = estimate.total[own] - least.sum(axis=1, keepdims=True)
        sizes, noise = np.empty_like(seen), _normals(rng, *seen.shape)
        for rows, guard, priors in kinds:
            guarded = errors._replace(unseen=np.sqrt(guard) * errors.unseen)
            spreads = np.ptp(np.clip(guarded.limits(Z_95), least, most), axis=0) / (2 * Z_95)
            normals = _standardised(seen[rows], noise[rows], errors.standard_error**2, spreads)
            if priors is None:
                above = _lognormal(estimate.sizes[own] - least, errors.variance, normals)
            else:
                limits = np.clip([guarded.about_estimate(z) for z in posterior.LEVELS], least, most)
                above = posterior.quantiles(limits, pilot[own], units, priors, ndtr(normals), rng)
                above -= least
            sizes[rows] = least + _with_total(above, spreads, rest)
        yield units * _rounded(sizes / units, rng) if are_whole else sizes


def is_wary(n_draws: int) -> Flags:
    """The draws with a vague prior, in which the labels have missed errors of every class.

    Each class's limits allow for that much. That it holds of all classes at once is far less
    likely, and would add up to a bias in any function of many classes.
    """
    return np.arange(n_draws) // 2 % _WARY_EVERY == 1


def _lognormal(means: Floats, variances: Floats, normals: Floats) -> Floats:
    spreads = np.sqrt(np.log1p(ratio(variances, means**2)))
    return means * np.exp(spreads * (normals - spreads / 2))


def _seen_errors(
    estimate: Estimate, groups: Indices, n_draws: int, population: bool, rng: np.random.Generator
) -> Iterator[tuple[Indices, Floats]]:
    """Yield some groups, and normal errors with their covariance, (draws, groups, classes)."""
    matrices, n_classes = covariance(estimate, population), estimate.sizes.shape[1]
    shared = _normals(rng, n_draws, estimate.loadings(groups[:1]).shape[2])
    if (pairing := estimate.pairing(population)) is not None:
        deviations = np.sqrt(pairing.trust) * pairing.deviations(None, True)
        paired = pairing.loadings(deviations, len(estimate.sizes))
        by_cluster = _normals(rng, n_draws, paired.shape[1])
    for batch in batches(len(groups), n_classes * max(n_draws, shared.shape[1], _TABLE_CELLS)):
        loadings, whole = estimate.loadings(groups[batch]), matrices[groups[batch]]
        errors = np.tensordot(shared, loadings, (1, 2))
        common = loadings @ loadings.mT
        if pairing is not None:
            rows = [paired[group * n_classes : (group + 1) * n_classes] for group in groups[batch]]
            errors += np.stack([by_cluster @ own.T for own in rows], axis=1)
            common += np.array([(own @ own.T).toarray() for own in rows])
        own = root(whole - common)
        errors += (_normals(rng, n_draws, *own.shape[:2]).swapaxes(0, 1) @ own).swapaxes(0, 1)
        drawn = np.vecdot(own, own) + common.diagonal(0, 1, 2)
        yield groups[batch], errors * np.sqrt(ratio(whole.diagonal(0, 1, 2), drawn))


def _standardised(seen: Floats, noise: Floats, variances: Floats, spreads: Floats) -> Floats:
    """Standard normals. What limits add to the variance is independent, but for the total."""
    unseen = np.maximum(spreads**2 - variances, 0)
    shares, errors = ratio(unseen, unseen.sum(axis=1, keepdims=True)), np.sqrt(unseen) * noise
    errors += seen - shares * errors.sum(axis=2, keepdims=True)
    return ratio(errors, np.sqrt(variances + unseen * (1 - shares)))


def _normals(rng: np.random.Generator, n_draws: int, *shape: int) -> Floats:
    """Every other one mirrors the one before, which steadies a mean or a median."""
    half = rng.standard_normal(((n_draws + 1) // 2, *shape))
    return np.stack([half, -half], axis=1).reshape(2 * len(half), *shape)[:n_draws]


def _with_total(sizes: Floats, spreads: Floats, totals: Floats) -> Floats:
    """The least certain classes make up a gap, unless they are nearly absent."""
    give = spreads * np.minimum(spreads, sizes)
    gaps = totals - sizes.sum(axis=2, keepdims=True)
    return rescale(sizes + gaps * ratio(give, give.sum(axis=2, keepdims=True)), totals[:, 0])


def _rounded(sizes: Floats, rng: np.random.Generator) -> Floats:
    """To whole items at random, without bias and with the same total."""
    running = np.cumsum(sizes, axis=2).round(6) + rng.random((*sizes.shape[:2], 1))
    return np.diff(np.floor(running), axis=2, prepend=0)
