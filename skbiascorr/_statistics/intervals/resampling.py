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
from .covariance import root
from .request import Request, simple_estimate

N_DRAWS = 2000
_MOST_CELLS = 12_500  # of the error rates, whose draws then take 200 MB

_FEW_ROWS = 32  # of a class; with more, it pays to draw its items or its means directly
_ITEMS_PER_BINOMIAL = 5  # that can be picked in the time that a multinomial spends on one row

# Draws of how far the mean of `values`, (rows, m), in a sample of some size falls from the true
# mean under the rows' shares: (draws, m).
Deviations = Callable[[np.random.Generator, Floats, Floats, float], Floats]


class Draws(NamedTuple):
    """Values that the truth might have, with a first axis of draws."""

    class_sizes: Floats
    error_decomposition: Floats
    error_rates: Floats


def bootstrap(rng: np.random.Generator, shares: Floats, values: Floats, size: float) -> Floats:
    """Resample the items with replacement."""
    trials, n_rows = max(round(size), 1), len(shares)
    picks_items = n_rows > max(_FEW_ROWS, trials / _ITEMS_PER_BINOMIAL) and np.ptp(shares) == 0
    sums = np.empty((N_DRAWS, values.shape[1]))
    for batch in batches(N_DRAWS, n_rows):
        n_own = len(sums[batch])
        if picks_items:
            picked = rng.integers(n_rows, size=(n_own, trials)) + n_rows * np.arange(n_own)[:, None]
            counts = np.bincount(picked.ravel(), minlength=n_own * n_rows).reshape(n_own, n_rows)
        else:
            counts = rng.multinomial(trials, shares, n_own)
        sums[batch] = counts @ values
    return sums / trials - shares @ values


def simulation(rng: np.random.Generator, shares: Floats, values: Floats, size: float) -> Floats:
    """Normal, with the multinomial's covariance (12)."""
    factor = np.sqrt(shares / max(size, 1))[:, None] * (values - shares @ values)
    if len(shares) > max(_FEW_ROWS, values.shape[1]):  # the same covariance, from fewer normals
        factor = root(factor.T @ factor)
    return rng.standard_normal((N_DRAWS, len(factor))) @ factor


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
        draw = partial(deviate, rng, shares, values)
        from_test[:, true_class] = shares @ values + draw(sample.sizes[true_class])
        from_target[:, true_class] = draw(items[true_class])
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
    splits, each = [], np.eye(fit.shares.shape[-1])
    for shares, n_labelled, n_items in zip(
        fit.shares[0, 0], fit.worth[0, 0, :, 0], items, strict=True
    ):
        if n_labelled == 0:  # nothing is known of this output, so it may all be of any one class
            splits.append(rng.choice(each, N_DRAWS))
            continue
        split = shares + deviate(rng, shares, each, n_labelled)
        if not population:
            # The labelled items that are in the target are known, and only the rest is drawn.
            n_open = max(n_items - n_labelled, 0) if estimate.inside else n_items
            open_split = np.clip(split + deviate(rng, shares, each, n_open), 0, 1)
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
    return total * deviate(rng, parts / (total or 1), np.eye(len(parts)), n_items)
