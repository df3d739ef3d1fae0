"""The one mechanism behind every default interval.

A method describes an estimate by a `Linear`, and the limits follow from that alone.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from .arrays import Floats, Indices, in_use, ratio

Z_95 = 1.96
_LARGEST_Z = 40.0  # its p-value is zero in floating point
_BISECTIONS = 47  # which leave z right to 12 decimals


class Linear(NamedTuple):
    """An estimate that is linear in the items, and what is known of its error.

    If the truth were `estimate + d`, the error's variance would be

        variance + slope * d + curvature * d**2

    All fields have the estimate's shape, and the last two a first axis of (down, up) as well.
    """

    estimate: Floats
    variance: Floats
    slope: Floats
    curvature: Floats
    unit: Floats  # the amount by which the truth moves, as it is made of whole items
    unseen: Floats  # how far the truth would move if the labels had held one more error
    slack: Floats  # how far it could be for reasons that no more labels would remove

    @classmethod
    def of(
        cls,
        estimate: Floats,
        variance: Floats,
        *,
        slope: Floats | float = 0.0,
        curvature: Floats | float = 0.0,
        unit: Floats | float = 0.0,
        unseen: Floats | float = 0.0,
        slack: Floats | float = 0.0,
    ) -> "Linear":
        """Broadcast the terms to one shape."""
        terms = estimate, variance, slope, curvature, unit
        shape = np.broadcast(*terms).shape
        sides = (_filled(own, (2, *shape)) for own in (unseen, slack))
        return cls(*(_filled(own, shape) for own in terms), *sides)

    def limits(self, z: float | Floats) -> Floats:
        """Keep each d with `d**2 <= z**2 * (variance(d) + guard)`, as Wilson and Fieller do.

        An error that the labels happen to lack has no variance, so the guard adds that of
        `z**2 / 2` of them, as Agresti and Coull do. A slope that rests on few errors is mostly
        noise, so it counts by the share of the variance that was seen.
        """
        squared = z**2
        guard, slope = squared / 2 * self.unseen**2, squared * self.slope * self.seen_share(z)
        distance = _first_root(
            squared * (self.variance + guard), np.array([-slope, slope]), squared * self.curvature
        )
        down, up = distance + self.unit / 2 + self.slack
        return np.array([self.estimate - down, self.estimate + up])

    def seen_share(self, z: float | Floats) -> Floats:
        """The variance's share of itself and both guards."""
        return ratio(self.variance, self.variance + z**2 / 2 * (self.unseen**2).sum(axis=0), 1.0)

    def pvalues(self) -> Floats:
        """The two-sided level at which the limits just reach zero, found by bisection."""
        z = np.zeros_like(self.estimate)
        for step in _LARGEST_Z / 2.0 ** np.arange(1, _BISECTIONS + 1):
            low, high = self.limits(z + step)
            z += step * ((low > 0) | (high < 0))
        return 2 * ndtr(-z)

    @property
    def standard_error(self) -> Floats:
        """Slack counts as spread evenly over its range."""
        return np.sqrt(self.variance + self.slack.sum(axis=0) ** 2 / 12)

    def apply(self, rearrange: Callable[[Floats], Floats]) -> "Linear":
        """Index or reshape every term, from the last axis."""
        return Linear(*map(rearrange, self))

    def moved(self, estimate: Floats) -> "Linear":
        """The same limits about another estimate."""
        step = estimate - self.estimate
        return self._replace(estimate=estimate, slack=self.slack + np.array([step, -step]))

    def about_estimate(self, z: float) -> Floats:
        """Limits that close in on an estimate that was `moved`, as z falls from `Z_95` to 0."""
        down, up = np.minimum(self.slack, 0)
        return self.limits(z) + (down - up) * max(1 - z / Z_95, 0)

    def times(self, factor: Floats) -> "Linear":
        def turned(sides: Floats) -> Floats:
            return np.abs(factor) * np.where(factor < 0, sides[::-1], sides)

        return Linear.of(
            factor * self.estimate,
            factor**2 * self.variance,
            slope=factor * self.slope,
            curvature=self.curvature,
            unit=np.abs(factor) * self.unit,
            unseen=turned(self.unseen),
            slack=turned(self.slack),
        )

    def sum(self, axis: int | tuple[int, ...]) -> "Linear":
        """Add up independent estimates, along axes that are counted from the end.

        Each takes a share of any error as its variance does, and one unseen error serves them all.
        """
        return self._summed(lambda add, term: add.reduce(term, axis))

    def sum_by(self, index: Indices, axis: int) -> "Linear":
        """`sum` within each set of entries, which `index` numbers from 0."""
        order = np.argsort(index, kind="stable")
        starts = np.flatnonzero(np.diff(index[order], prepend=-1))
        return self._summed(lambda add, term: add.reduceat(term.take(order, axis), starts, axis))

    def sum_of_others(self, axis: int) -> "Linear":
        """For each entry, the `sum` of all the others along an axis."""

        def of_others(add: np.ufunc, term: Floats) -> Floats:
            if add is np.add:
                return term.sum(axis, keepdims=True) - term
            second, first = np.split(np.sort(term, axis).take([-2, -1], axis), 2, axis)
            return np.where(term == first, second, first)

        return self._summed(of_others)

    def weighted_sum(self, group_weights: Floats | None) -> "Linear":
        """Combine independent groups, (groups, m) to (1, m), or leave them apart."""
        if group_weights is None:
            return self
        used = in_use(group_weights)
        terms = self.apply(lambda term: term[..., used, :]).times(group_weights[used, None])
        return terms.sum(-2).apply(lambda term: term[..., None, :])

    def inflated(self, effect: Floats) -> "Linear":
        """With the variance times a design effect, whatever the truth."""
        return self._replace(
            variance=effect * self.variance,
            slope=effect * self.slope,
            curvature=effect * self.curvature,
        )

    def _summed(self, reduce: Callable[[np.ufunc, Floats], Floats]) -> "Linear":
        variance = np.maximum(reduce(np.add, self.variance), 0)
        return Linear(
            reduce(np.add, self.estimate),
            variance,
            ratio(reduce(np.add, self.variance * self.slope), variance),
            ratio(reduce(np.add, self.variance**2 * self.curvature), variance**2),
            reduce(np.maximum, self.unit),
            reduce(np.maximum, self.unseen),
            reduce(np.add, self.slack),
        )


def add_independent(parts: Sequence[Linear]) -> Linear:
    axis = -1 - parts[0].estimate.ndim
    return Linear(*(np.stack(terms, axis) for terms in zip(*parts, strict=True))).sum(axis)


def skew_slope(third_moment: Floats, variance: Floats) -> Floats:
    """The slope at which limits agree with the likelihood ratio's, to second order.

    Wilson's is 1.5 times this.
    """
    return 2 / 3 * ratio(third_moment, variance)


def binomial(count: Floats, total: Floats | float, unit: Floats) -> Linear:
    """A count out of a total, in trials that weigh `unit` each. Its limits are Wilson's (1927)."""
    share = ratio(count, total)
    variance = unit * np.maximum(count * (1 - share), 0)
    return Linear.of(count, variance, slope=unit * (1 - 2 * share), curvature=-ratio(unit, total))


def wilson_limits(share: Floats, squared_error: Floats) -> tuple[Floats, Floats]:
    """Those of a `binomial`, at far less cost. `squared_error` is `z**2 / trials`."""
    half = squared_error / 2
    outer = share + half + np.sqrt(np.maximum(squared_error * share * (1 - share), 0) + half**2)
    return ratio(share**2, outer), outer / (1 + squared_error)


def _filled(term: Any, shape: tuple[int, ...]) -> Floats:
    return term if getattr(term, "shape", None) == shape else np.full(shape, term, float)


def _first_root(constant: Floats, slope: Floats, curvature: Floats) -> Floats:
    """The d at which `d**2` first exceeds `constant + slope * d + curvature * d**2`, if it does."""
    leading = 1 - curvature
    discriminant = slope**2 + 4 * leading * constant
    root = np.sqrt(np.maximum(discriminant, 0)) + np.abs(slope)
    # Of the two forms of the root, take the one that subtracts nothing.
    distance = np.where(slope > 0, ratio(root, 2 * leading), ratio(2 * constant, root))
    return np.where((leading > 0) | ((slope < 0) & (discriminant >= 0)), distance, np.inf)
