"""Precision, recall, F1 and accuracy in the target, from the cells of the decomposition.

Each is a ratio of a class's hits to an amount whose error is taken to be independent of theirs.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, ratio
from ..limits import Linear, binomial
from ..methods.estimate import Estimate

METRICS = ("precision", "recall", "f1", "accuracy")
_ROUNDING = 1e-9


class Bounded(NamedTuple):
    """An estimate with its limits at some level, (2, ...), and its variance."""

    estimate: Floats
    limits: Floats
    variance: Floats

    @classmethod
    def of(cls, linear: Linear, z: float, least: Floats | float, most: Floats | float) -> "Bounded":
        low, high = np.clip(linear.limits(z), least, most)
        limits = np.stack([np.minimum(low, linear.estimate), np.maximum(high, linear.estimate)])
        return cls(linear.estimate, limits, linear.standard_error**2)

    @property
    def distances(self) -> Floats:
        return np.abs(self.limits - self.estimate)


def values(estimate: Estimate, metric: str) -> Floats:
    """(groups, classes), or (groups, 1) for accuracy. NaN where there is nothing to divide by."""
    hits, whole = _hits_and_whole(estimate, metric)
    return _named(metric, np.minimum(ratio(hits, whole, np.nan), 1))


def intervals(estimate: Estimate, metric: str, z: float, population: bool) -> Bounded:
    """`values` with their limits and variances."""
    hits, whole = _hits_and_whole(estimate, metric)
    share = np.minimum(ratio(hits, whole), 1)
    if (
        metric == "recall"
        and assumed_metric(estimate) == "recall"
        and estimate.unmerged is estimate
    ):
        found = Bounded.of(estimate.rates(population).apply(_diagonal), z, 0, 1)
    else:
        found = _of_cells(estimate, metric, z)._replace(estimate=share)
        if population:
            unit = estimate.population_unit
            unit = unit.max(axis=1, keepdims=True) if metric == "accuracy" else unit
            found = _drawn(found, Bounded.of(binomial(share, 1.0, ratio(unit, whole)), z, 0, 1))
    limits = np.stack([np.minimum(found.limits[0], share), np.maximum(found.limits[1], share)])
    undefined = np.where(whole > 0, 0, np.nan)
    if metric == "recall":  # a class that is estimated at zero may be there, with any recall
        limits = np.where(whole > 0, limits, np.reshape([0, 1], (2, 1, 1)))
    else:
        limits = limits + undefined
    slope = 2 / (1 + share) ** 2 if metric == "f1" else 1
    limits = _named(metric, np.clip(limits, 0, 1))
    return Bounded(values(estimate, metric), limits, slope**2 * found.variance + undefined)


def assumed_metric(estimate: Estimate) -> str | None:
    """The metric that the method takes from the test set as it is, if any."""
    if estimate.target.audited or estimate.assumption == "keys":
        return None
    return "precision" if estimate.rates_by_output else "recall"


def _hits_and_whole(estimate: Estimate, metric: str) -> tuple[Floats, Floats]:
    hits, sizes = _diagonal(estimate.decomposition), estimate.sizes
    counts = estimate.output_counts[:, : sizes.shape[1]]
    if metric == "accuracy":
        return hits.sum(axis=1, keepdims=True), estimate.total
    return hits, {"precision": counts, "recall": sizes, "f1": counts + sizes - hits}[metric]


def _named(metric: str, share: Floats) -> Floats:
    """For F1, the share is Jaccard's index."""
    return 2 * share / (1 + share) if metric == "f1" else share


def _of_cells(estimate: Estimate, metric: str, z: float) -> Bounded:
    cells = estimate.cell_errors(False)
    floors, ceilings = np.broadcast_to(estimate.cell_bounds(False), cells.unseen.shape)
    ceilings = np.minimum(ceilings, estimate.output_counts[:, None])
    counts = estimate.output_counts[:, : estimate.sizes.shape[1]]
    if metric == "accuracy":
        ends = (_diagonal(end).sum(axis=1, keepdims=True) for end in (floors, ceilings))
        return _over(Bounded.of(estimate.hits(), z, *ends), _exact(estimate.total))
    hits = Bounded.of(cells.apply(_diagonal), z, _diagonal(floors), _diagonal(ceilings))
    if metric == "precision":
        return _over(hits, _exact(counts))
    is_miss = 1 - np.eye(*floors.shape[1:])
    ends = ((end * is_miss).sum(axis=2) for end in (floors, ceilings))
    misses = Bounded.of(cells.times(is_miss).sum(-1), z, *ends)
    if metric == "f1":
        union = Bounded(misses.estimate + counts, misses.limits + counts, misses.variance)
        share = _over(hits, union)
        # Errors are whole items, so having none of either kind is no remote corner.
        share.limits[1][(hits.limits[1] >= counts * (1 - _ROUNDING)) & (misses.limits[0] <= 0)] = 1
        return share
    odds, whole = _over(hits, misses), hits.estimate + misses.estimate
    variance = misses.estimate**2 * hits.variance + hits.estimate**2 * misses.variance
    return Bounded(odds.estimate, 1 - 1 / (1 + odds.limits), ratio(variance, whole**4))


def _over(top: Bounded, bottom: Bounded) -> Bounded:
    """The ratio of independent amounts, by Fieller's rule with each side's own distances."""

    def lowest(a: Floats, a_low: Floats, b: Floats, b_high: Floats) -> Floats:
        """The smaller r with (a - r * b)**2 == (a - a_low)**2 + r**2 * (b_high - b)**2."""
        left = a_low * (2 * a - a_low)
        root = np.sqrt(np.maximum((a * b) ** 2 - left * b_high * (2 * b - b_high), 0))
        return ratio(left, a * b + root, 0.0) + np.where((b_high == 0) & (a_low > 0), np.inf, 0)

    low = lowest(top.estimate, top.limits[0], bottom.estimate, bottom.limits[1])
    high = ratio(1, lowest(bottom.estimate, bottom.limits[0], top.estimate, top.limits[1]), np.inf)
    estimate = ratio(top.estimate, bottom.estimate)
    variance = ratio(top.variance + estimate**2 * bottom.variance, bottom.estimate**2)
    return Bounded(estimate, np.stack([low, high]), variance)


def _drawn(errors: Bounded, sampling: Bounded) -> Bounded:
    """Add the noise of drawing the target, in squares on each side."""
    errors = errors._replace(limits=np.clip(errors.limits, 0, 1))
    down, up = np.hypot(errors.distances, sampling.distances)
    limits = np.stack([errors.estimate - down, errors.estimate + up])
    return Bounded(errors.estimate, limits, errors.variance + sampling.variance)


def _exact(amount: Floats) -> Bounded:
    return Bounded(amount, np.stack([amount, amount]), np.zeros_like(amount))


def _diagonal(cells: Floats) -> Floats:
    return cells.diagonal(axis1=-2, axis2=-1)
