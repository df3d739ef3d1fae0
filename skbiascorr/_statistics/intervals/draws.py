"""Class sizes that the truth might have, drawn jointly for all groups.

Each size follows its own limits, and a normal copula ties classes and groups together.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln, ndtr

from ..arrays import Floats, Indices, batches, ratio, rescale
from ..limits import Z_95
from ..methods.estimate import Estimate
from ..methods.sharing import shared_loadings
from .covariance import covariance, root

_LEVELS = np.array([0, 0.3, 0.6, 0.9, 1.2, 1.5, 1.8, 2.1, 2.4, 2.8, 3.2, 3.6, 4.2])  # of z
# The shapes of the gamma prior that are weighed: from most classes absent, to any mix alike.
_SHAPES = np.array([0.1, 0.2, 0.35, 0.6, 1.0])
_SLIVER = 1e-6  # of an item: the width that is given to a size that is known


def draw_sizes(
    estimate: Estimate, groups: Indices, n_draws: int, population: bool, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield (draws, some groups, classes), for the groups in turn."""
    linear = estimate.linear(population=population)
    bounds = np.broadcast_to(estimate.size_bounds(_LEVELS[-1], population), linear.unseen.shape)
    limits = np.clip([linear.limits(z)[:, groups] for z in _LEVELS], *bounds[:, groups])
    spreads = np.diff(np.clip(linear.limits(Z_95), *bounds), axis=0)[0, groups] / (2 * Z_95)
    least, totals = bounds[0, groups], estimate.total[groups]
    units = estimate.item_size[groups]
    tally = estimate.target.tally
    are_whole = not population and np.allclose(
        tally.counts[groups], units[..., None] * tally.items[groups], rtol=1e-9, atol=0
    )
    for batch, normals in _correlated(estimate, groups, spreads, n_draws, population, rng):
        sizes = _quantiles(limits[:, :, batch], totals[batch], units[batch], ndtr(normals), rng)
        rest = totals[batch] - least[batch].sum(axis=1, keepdims=True)
        sizes = least[batch] + _with_total(sizes - least[batch], spreads[batch], rest)
        yield units[batch] * _rounded(sizes / units[batch], rng) if are_whole else sizes


def _correlated(
    estimate: Estimate,
    groups: Indices,
    spreads: Floats,
    n_draws: int,
    population: bool,
    rng: np.random.Generator,
) -> Iterator[tuple[slice, Floats]]:
    """Standard normals, (draws, some groups, classes), that go together as the errors do."""
    matrices, n_classes = covariance(estimate, population)[groups], spreads.shape[1]
    # Limits allow for errors that were never seen. These are independent, but for the total.
    unseen = np.maximum(spreads**2 - matrices.diagonal(axis1=1, axis2=2), 0)[..., None]
    shares = ratio(unseen, unseen.sum(axis=1, keepdims=True))
    matrices = matrices + unseen * (np.eye(n_classes) - shares.mT)

    shared = _normals(rng, n_draws, shared_loadings(estimate, groups[:1]).shape[2])
    if (pairing := estimate.pairing(population)) is not None:
        deviations = np.sqrt(pairing.trust) * pairing.deviations(None, True)
        paired = pairing.loadings(deviations, len(estimate.sizes))
        by_cluster = _normals(rng, n_draws, paired.shape[1])
    for batch in batches(len(groups), n_classes * max(n_draws, shared.shape[1])):
        loadings = shared_loadings(estimate, groups[batch])
        normals = np.tensordot(shared, loadings, (1, 2))
        common = loadings @ loadings.mT
        if pairing is not None:
            rows = [paired[group * n_classes : (group + 1) * n_classes] for group in groups[batch]]
            normals += np.stack([by_cluster @ own.T for own in rows], axis=1)
            common += np.array([(own @ own.T).toarray() for own in rows])
        own = root(matrices[batch] - common)
        noise = _normals(rng, n_draws, *own.shape[:2])
        normals += (noise.swapaxes(0, 1) @ own).swapaxes(0, 1)
        yield batch, ratio(normals, np.sqrt(np.vecdot(own, own) + common.diagonal(0, 1, 2)))


def _normals(rng: np.random.Generator, n_draws: int, *shape: int) -> Floats:
    """Half mirror the other half, which takes most of the noise out of a mean or a median."""
    half = rng.standard_normal(((n_draws + 1) // 2, *shape))
    return np.concatenate([half, -half])[:n_draws]


def _quantiles(
    limits: Floats, totals: Floats, units: Floats, levels: Floats, rng: np.random.Generator
) -> Floats:
    """Of each size's posterior. `limits` is (levels of z, 2, groups, classes).

    The likelihood is exp(-z**2 / 2) at the limits for z. With a flat prior, every absent class
    would get a few items, and a diversity index would add those up. So the prior is a gamma
    distribution, whose shape the group's own classes tell.
    """
    edges = np.concatenate([limits[::-1, 0], limits[:, 1]])
    edges = edges + _SLIVER * units * np.arange(len(edges))[:, None, None]
    edges = np.moveaxis(edges / (totals / edges.shape[2] + _SLIVER * units), 0, -1)
    z = np.concatenate([-_LEVELS[::-1], _LEVELS])
    likelihood = np.exp(-((z[1:] + z[:-1]) ** 2) / 8)

    shapes = _SHAPES[:, None, None, None]
    powers = edges**shapes  # in which the prior is nearly flat
    decay = np.exp(-shapes * (edges[..., 1:] + edges[..., :-1] - 2 * edges[..., :1]) / 2)
    mass = np.cumsum(likelihood * np.diff(powers) * decay, axis=-1)
    mass = np.concatenate([np.zeros_like(mass[..., :1]), mass], axis=-1)
    constant = (shapes - 1) * np.log(shapes) - gammaln(shapes) - shapes * edges[..., :1]
    evidence = (np.log(mass[..., -1:] + np.finfo(float).tiny) + constant).sum(axis=(2, 3))
    chances = np.cumsum(np.exp(evidence - evidence.max(axis=0)), axis=0)
    chosen = (rng.random(levels.shape[:2]) * chances[-1] > chances[:, None]).sum(axis=0)

    # All the distribution functions in a row, each one higher by two, make one table.
    offsets = 2.0 * np.arange(mass[..., 0].size).reshape(mass.shape[:-1])
    table = (ratio(mass, mass[..., -1:]) + offsets[..., None]).ravel()
    places = levels + offsets[chosen, np.arange(levels.shape[1])]
    found = np.interp(places.T, table, powers.ravel()).T ** (1 / _SHAPES[chosen, None])
    return np.clip(found * totals / levels.shape[2], limits[-1, 0], limits[-1, 1])


def _with_total(sizes: Floats, spreads: Floats, totals: Floats) -> Floats:
    """The least certain classes make up a gap, unless they are nearly absent."""
    give = spreads * np.minimum(spreads, sizes)
    gaps = totals - sizes.sum(axis=2, keepdims=True)
    return rescale(sizes + gaps * ratio(give, give.sum(axis=2, keepdims=True)), totals[:, 0])


def _rounded(sizes: Floats, rng: np.random.Generator) -> Floats:
    """To whole items at random, without bias and with the same total."""
    running = np.cumsum(sizes, axis=2).round(6) + rng.random((*sizes.shape[:2], 1))
    return np.diff(np.floor(running), axis=2, prepend=0)
