"""Percentile limits from drawing both sets again, or from the simulation of Section IV-E.

The two methods differ only in how they draw a sample's shares: as a multinomial, or as a normal.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from ..arrays import Floats, batches, of_groups
from ..methods.estimate import Estimate
from ..methods.inversion import Inversion
from ..methods.reclassification import Reclassification
from ..solving import left_inverse
from . import closed_form
from .request import Request, simple_estimate

N_DRAWS = 2000
_MOST_CELLS = 12_500  # of the error rates, whose draws then take 200 MB

# Draws of how far the shares in a sample of some size fall from the true ones, (draws, shares).
Deviations = Callable[[np.random.Generator, Floats, float, int], Floats]


class Draws(NamedTuple):
    """Values that the truth might have, with a first axis of draws."""

    class_sizes: Floats
    error_decomposition: Floats
    error_rates: Floats


def bootstrap(rng: np.random.Generator, shares: Floats, size: float, n_draws: int) -> Floats:
    """Resample the items with replacement."""
    trials = max(round(size), 1)
    return rng.multinomial(trials, shares, n_draws) / trials - shares


def simulation(rng: np.random.Generator, shares: Floats, size: float, n_draws: int) -> Floats:
    """Normal, with the multinomial's covariance (12)."""
    noise = rng.standard_normal((n_draws, len(shares))) * np.sqrt(shares / max(size, 1))
    return noise - shares * noise.sum(axis=1, keepdims=True)


def _limits(method: str, deviate: Deviations, estimate: Estimate, request: Request) -> Floats:
    if estimate.confounded.any():  # redrawn rates would hide what the outputs cannot tell
        return closed_form.limits(estimate, request)
    n_classes, n_outputs = estimate.test_set.shape
    estimate = simple_estimate(estimate, method)
    if n_classes * n_outputs > _MOST_CELLS:
        raise ValueError(
            f'method="{method}" would need too much memory for {n_classes} classes. Use the '
            'default, "sample_to_sample".'
        )
    if isinstance(estimate, Reclassification) and estimate.sample.scores is not None:
        raise ValueError(
            f'method="{method}" does not cover reclassification from probabilities. Use the '
            'default, "sample_to_sample".'
        )
    redraw: Any = _redraw_inversion if isinstance(estimate, Inversion) else _redraw_reclassification
    # Every group starts from one seed, so it gets what it would get alone.
    seed = int(np.random.default_rng(request.random_state).integers(2**63))
    groups = range(len(estimate.sizes))[request.groups]
    shape = (n_classes,) if request.quantity == "class_sizes" else (n_classes, n_outputs)
    limits, levels = np.empty((2, len(groups), *shape)), ndtr([-request.z, request.z])
    for position, group in enumerate(groups):
        draws = redraw(estimate, group, deviate, np.random.default_rng(seed), request.population)
        limits[:, position] = np.quantile(getattr(draws, request.quantity), levels, axis=0)
    return limits


bootstrap_limits = partial(_limits, "bootstrap", bootstrap)
simulation_limits = partial(_limits, "simulation", simulation)


def _redraw_inversion(
    estimate: Inversion, group: int, deviate: Deviations, rng: np.random.Generator, population: bool
) -> Draws:
    """Solve with redrawn error rates, for counts from which redrawn target noise is taken.

    Together these have the variance (18). Adding the target's share of it to the rates instead
    would make the matrix nearly singular whenever a class is rare in the target.
    """
    sample, sizes = estimate.sample, estimate.sizes[group]
    items = sizes / estimate.item_size[group]
    own = np.array([group])
    # What each test row adds to the estimate of each class, and to the count of each output.
    amounts = estimate.features.vectors(own)[0] @ of_groups(estimate.inverse, own)[0].T
    columns = np.hstack([amounts, np.eye(sample.shape[1])[sample.outputs]])

    from_test, from_target = np.empty((2, N_DRAWS, len(sizes), columns.shape[1]))
    for true_class in range(len(sizes)):
        rows = sample.classes == true_class
        shares, values = sample.mass[rows] / sample.class_mass[true_class], columns[rows]
        for batch in batches(N_DRAWS, len(shares)):
            n_draws = len(from_test[batch])
            redrawn = shares + deviate(rng, shares, sample.sizes[true_class], n_draws)
            from_test[batch, true_class] = redrawn @ values
            from_target[batch, true_class] = (
                deviate(rng, shares, items[true_class], n_draws) @ values
            )
    mean_amounts, rates = np.split(from_test, [len(sizes)], axis=2)
    amount_noise, rate_noise = np.split(from_target, [len(sizes)], axis=2)

    sums = estimate.unconstrained[group] - sizes @ amount_noise
    drawn = (left_inverse(mean_amounts)[0] @ sums[..., None])[..., 0]
    if population:
        drawn += _redraw_mix(sizes, items.sum(), deviate, rng)
        rate_noise = np.zeros_like(rates)  # a population's rates are the true ones
    cells = np.maximum(drawn, 0)[..., None] * rates + sizes[:, None] * rate_noise
    return Draws(drawn, cells, rates + rate_noise)


def _redraw_reclassification(
    estimate: Reclassification,
    group: int,
    deviate: Deviations,
    rng: np.random.Generator,
    population: bool,
) -> Draws:
    """Draw each output's split among the classes."""
    counts, fit = estimate.output_counts[group], estimate.fit
    items = counts / estimate.item_size[group]
    splits = []
    for shares, n_labelled, n_items in zip(
        fit.shares[0, 0], fit.worth[0, 0, :, 0], items, strict=True
    ):
        if n_labelled == 0:  # nothing is known of this output, so it may all be of any one class
            splits.append(rng.choice(np.eye(len(shares)), N_DRAWS))
            continue
        split = shares + deviate(rng, shares, n_labelled, N_DRAWS)
        if not population:
            # The labelled items that are in the target are known, and only the rest is drawn.
            n_open = max(n_items - n_labelled, 0) if estimate.inside else n_items
            open_split = np.clip(split + deviate(rng, shares, n_open, N_DRAWS), 0, 1)
            split = shares + (open_split - shares) * n_open / (n_items or 1)
        splits.append(split)
    rates = np.stack(splits, axis=2)
    if population:
        counts = counts + _redraw_mix(counts, items.sum(), deviate, rng)[:, None]
    cells = rates * counts
    return Draws(cells.sum(axis=2), cells, rates)


def _redraw_mix(
    parts: Floats, n_items: float, deviate: Deviations, rng: np.random.Generator
) -> Floats:
    """How far a population's parts, scaled to the target's total, may be from the target's."""
    total = parts.sum()
    return total * deviate(rng, parts / (total or 1), n_items, N_DRAWS)
