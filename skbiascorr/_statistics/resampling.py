"""Percentile limits from drawing both sets again, or from the simulation of Section IV-E."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from .arrays import Floats, batches, multiply
from .inversion import Inversion
from .reclassification import Reclassification
from .solving import left_inverse

N_DRAWS = 2000

# Draws of how far the shares in a sample of some size fall from the true ones, (draws, shares).
Deviations = Callable[[np.random.Generator, Floats, float, int], Floats]


class Draws(NamedTuple):
    class_sizes: Floats
    error_decomposition: Floats
    error_rates: Floats


def bootstrap(rng: np.random.Generator, shares: Floats, size: float, n_draws: int) -> Floats:
    trials = max(round(size), 1)
    return rng.multinomial(trials, shares, n_draws) / trials - shares


def simulation(rng: np.random.Generator, shares: Floats, size: float, n_draws: int) -> Floats:
    """Normal, with the multinomial's covariance (12)."""
    noise = rng.standard_normal((n_draws, len(shares))) * np.sqrt(shares / max(size, 1))
    return noise - shares * noise.sum(axis=1, keepdims=True)


def redraw(
    estimate: Inversion | Reclassification,
    group: int,
    deviate: Deviations,
    seed: int,
    population: bool,
) -> Draws:
    rng = np.random.default_rng(seed)
    if isinstance(estimate, Inversion):
        return _redraw_inversion(estimate, group, deviate, rng, population)
    return _redraw_reclassification(estimate, group, deviate, rng, population)


def percentile_limits(draws: Floats, z: float) -> Floats:
    return np.quantile(draws, ndtr([-z, z]), axis=0)


def _redraw_inversion(
    estimate: Inversion, group: int, deviate: Deviations, rng: np.random.Generator, population: bool
) -> Draws:
    """Draw the target's own error rates about the test set's, and solve with each draw."""
    sample = estimate.sample
    n_classes, n_outputs = sample.shape
    vectors = estimate.features.vectors(np.array([group]))[0]
    # One-hot outputs ride along, to give each draw's rates for the decomposition.
    vectors = np.hstack([vectors, np.eye(n_outputs)[sample.outputs]])
    items = estimate.sizes[group] / estimate.item_size[group]
    total = estimate.total[group, 0]

    means = np.empty((N_DRAWS, n_classes, vectors.shape[1]))
    sums = np.tile(estimate.sums[group], (N_DRAWS, 1))
    for true_class in range(n_classes):
        rows = np.flatnonzero(sample.classes == true_class)
        shares = sample.mass[rows] / sample.class_mass[true_class]
        for batch in batches(N_DRAWS, len(rows)):
            n_draws = len(means[batch])
            drawn = shares + deviate(rng, shares, sample.sizes[true_class], n_draws)
            from_target = deviate(rng, shares, items[true_class], n_draws)
            if population:
                sums[batch] += (
                    estimate.sizes[group, true_class] * from_target @ vectors[rows, :-n_outputs]
                )
            means[batch, true_class] = (drawn if population else drawn + from_target) @ vectors[
                rows
            ]

    inverse, _ = left_inverse(means[..., :-n_outputs])
    if inverse.shape[1] < inverse.shape[2]:  # weigh the outputs as the estimate does
        weighing = estimate.inverse[group if len(estimate.inverse) > 1 else 0]
        inverse = left_inverse(means[..., :-n_outputs] @ weighing.T)[0] @ weighing
    sizes = multiply(inverse, sums)
    if population and total:
        sizes += total * deviate(rng, estimate.sizes[group] / total, items.sum(), N_DRAWS)
    rates = means[..., -n_outputs:]
    return Draws(sizes, np.maximum(sizes, 0)[..., None] * rates, rates)


def _redraw_reclassification(
    estimate: Reclassification,
    group: int,
    deviate: Deviations,
    rng: np.random.Generator,
    population: bool,
) -> Draws:
    """Draw each output's split among the classes."""
    counts, fit = estimate.output_counts[group], estimate.fit
    items, total = counts / estimate.item_size[group], counts.sum()
    splits = []
    for shares, worth, n_items in zip(fit.shares[0, 0], fit.worth[0, 0, :, 0], items, strict=True):
        noise = deviate(rng, shares, worth, N_DRAWS)
        if not population and estimate.inside[group].all():
            noise *= np.sqrt(max(1 - worth / max(n_items, 1), 0))
        elif not population:
            noise += deviate(rng, shares, n_items, N_DRAWS)
        splits.append(shares + noise)
    rates = np.stack(splits, axis=2)
    if population and total:
        counts = counts + total * deviate(rng, counts / total, items.sum(), N_DRAWS)[:, None]
    cells = rates * counts
    return Draws(cells.sum(axis=2), cells, rates)
