"""Guarded normal limits for a quantity that is linear in the items."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from .arrays import Floats, ratio

_LARGEST_Z = 40.0  # its p-value is zero in floating point


class Linear(NamedTuple):
    """An estimate whose limits are `margin` beyond the distances d that solve

        d**2 = z**2 * (variance + slope * d + curvature * d**2 + z**2 / 2 * guard)

    As in Fieller's theorem, the variance is the one that would hold if the limit were the truth.
    """

    estimate: Floats
    variance: Floats
    guard: Floats  # (2, ...): the variance that one unseen error would add, on each side
    margin: Floats  # (2, ...): half an item, and whatever the data cannot pin down
    slope: Floats | float = 0.0  # (2, ...): outwards, on each side
    curvature: Floats | float = 0.0

    def limits(self, z: float | Floats) -> Floats:
        """Infinite on a side where no distance solves it."""
        constant = z**2 * (self.variance + z**2 / 2 * self.guard)
        slope = z**2 * self.slope
        discriminant = slope**2 + 4 * (1 - z**2 * self.curvature) * constant
        divisor = np.sqrt(np.maximum(discriminant, 0)) - slope
        divisor = np.where(discriminant < 0, 0, np.maximum(divisor, 0))
        low, high = np.where(constant > 0, ratio(2 * constant, divisor, np.inf), 0) + self.margin
        return np.stack([self.estimate - low, self.estimate + high])

    def pvalues(self) -> Floats:
        """The two-sided level at which the limits just reach zero, found by bisection."""
        z = np.zeros_like(self.estimate)
        for step in _LARGEST_Z / 2.0 ** np.arange(1, 48):
            low, high = self.limits(z + step)
            z += step * ((low > 0) | (high < 0))
        return 2 * ndtr(-z)


def add_independent(parts: Sequence[Linear]) -> Linear:
    """The sum of independent estimates, each taking a share of any error as its variance does."""
    estimates, variances, guards, margins, slopes, curvatures = (
        np.array(each) for each in zip(*parts, strict=True)
    )
    shares = ratio(variances, variances.sum(axis=0))
    return Linear(
        estimates.sum(axis=0),
        variances.sum(axis=0),
        guards.max(axis=0),
        margins.sum(axis=0),
        (shares[:, None] * slopes).sum(axis=0),
        (shares**2 * curvatures).sum(axis=0),
    )


def add_counting(
    linear: Linear, coefficients: Floats, sizes: Floats, shares: Floats, unit: Floats
) -> Linear:
    """Add the binomial noise of the groups' true sizes to a contrast; Poisson's at `shares` of 0.

    A count that fell low understates its own variance, which therefore grows on that side.
    """
    spread = sizes * unit * (1 - shares)
    variance = coefficients**2 @ spread
    skew = ratio(coefficients**3 @ (spread * unit * (1 - 2 * shares)), variance)
    one_item = (np.abs(coefficients[:, None]) * unit).max(axis=0)
    return linear._replace(
        variance=linear.variance + variance,
        guard=np.maximum(linear.guard, one_item**2),
        slope=linear.slope + np.maximum(np.stack([-skew, skew]), 0),
    )


def variance_growth(
    rate_variances: Floats, shifts: Floats, sizes: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """The slope and curvature of `rate_variances @ shifts**2` as each class's own shift grows.

    The shifts have a known total, so the other classes give way, in the ratio of their `sizes`.
    """
    own = np.eye(len(sizes))
    others = (ratio(sizes, sizes.sum()) + 1e-7) * (1 - own)
    direction = own - others / others.sum(axis=1, keepdims=True)
    curvature = (rate_variances * direction**2).sum(axis=1)
    steepest = 2 * np.sqrt(variance * curvature)  # any more would take `variance` below zero
    slope = np.clip(2 * (rate_variances * direction) @ shifts, -steepest, steepest)
    return np.stack([-slope, slope]), curvature


def contrast_slack(coefficients: Floats, slack: Floats) -> Floats:
    """Carry each group's room for bias, (2, groups, classes), over to a contrast."""
    return np.maximum(coefficients, 0) @ slack + np.maximum(-coefficients, 0) @ slack[::-1]
