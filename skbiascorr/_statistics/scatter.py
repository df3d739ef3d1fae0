"""The variance of a regression coefficient, from how replicate groups scatter about the fit."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded
from scipy.special import ndtr, softmax, stdtr, stdtrit

from .arrays import Floats, Indices, ratio, sum_by
from .limits import Linear

# The correlations between neighbours in time that are weighed, and the prior chance of each.
_CORRELATIONS = np.linspace(0, 0.9, 10)
# Less weight on the high ones would gain power, and pass 7% false alarms at a correlation of 0.7.
_IN_TIME = np.append(0.37, np.full(9, 0.07))
# Numbered groups may be years, but are as often sites, so they count as independent until they
# show otherwise.
_IF_NUMBERED = np.append(0.82, np.full(9, 0.02))
_EQUAL_SPREAD = 10  # the degrees of freedom that the belief in equal spread is worth
_BISECTIONS = 40  # which leave a limit right to 12 digits
_ROUNDING = 1e-9


class Scatter(NamedTuple):
    """An error as a mixture of Student's distributions, along the first axis of (parts, m)."""

    variances: Floats
    chances: Floats
    freedom: Floats

    @property
    def variance(self) -> Floats:
        return (self.chances * self.variances).sum(axis=0)

    def plus(self, known: Floats) -> "Scatter":
        """With an independent error of known variance, by Satterthwaite's rule."""
        share = np.maximum(ratio(self.variances, self.variances + known), _ROUNDING)
        return Scatter(self.variances + known, self.chances, self.freedom / share**2)

    def chance_beyond(self, distance: Floats) -> Floats:
        """On either side."""
        tails = stdtr(self.freedom, -ratio(distance, np.sqrt(self.variances), np.inf))
        return 2 * (self.chances * tails).sum(axis=0)

    def distance(self, z: float) -> Floats:
        """Beyond which the error is as rare as a standard normal one beyond z."""
        each = -stdtrit(self.freedom, ndtr(-z)) * np.sqrt(self.variances)
        distance, step = each.min(axis=0), np.ptp(each, axis=0)
        for _ in range(_BISECTIONS if len(each) > 1 else 0):
            step = step / 2
            distance = distance + step * (self.chance_beyond(distance + step) > 2 * ndtr(-z))
        return distance


class Replicates(NamedTuple):
    """Groups or larger units, as the rows of a least-squares fit."""

    design: Floats  # (rows, columns), of full rank
    times: Floats | None = None  # in rising order
    is_time: bool = False  # and not just a numbering
    blocks: Indices | None = None  # each has its own mean, which is taken out of the design

    @property
    def freedom(self) -> int:
        n_blocks = 0 if self.blocks is None else len(np.unique(self.blocks))
        return len(self.design) - self.design.shape[1] - n_blocks

    def residuals(self, values: Floats) -> Floats:
        values, basis = within(self.blocks, values), np.linalg.qr(self.design)[0]
        return values - basis @ (basis.T @ values)

    def scatter(self, residuals: Floats, weights: Floats) -> Scatter:
        """Of `weights @ values`, for each column of their residuals.

        The HC2 sandwich allows for unequal spread, but may rest on very few rows. So it is shrunk
        to the classical estimate, which is also its floor: skewed counts make it too small just
        where a few rows are low by chance.
        """
        assert self.blocks is None  # their rows are replicates only as levels of a key
        basis, squares = np.linalg.qr(self.design)[0], weights**2
        room = 1 - (basis**2).sum(axis=1)
        is_seen = room > _ROUNDING  # the fit passes through the other rows
        classical = np.full(len(weights), squares.sum() / self.freedom)
        sandwich = ratio(squares, room * is_seen) + squares[~is_seen].sum() / self.freedom
        own = _freedom(basis, sandwich)
        reach = classical + own / (own + _EQUAL_SPREAD) * (sandwich - classical)
        variance = np.maximum(reach @ residuals**2, classical @ residuals**2)
        freedom = np.full(len(variance), min(_freedom(basis, reach), self.freedom))
        if self.times is None:
            return Scatter(variance[None], np.ones((1, 1)), freedom[None])
        effects, chances = self._serial_effects(residuals, weights)
        return Scatter(variance * effects, chances, freedom[None])

    def _serial_effects(self, residuals: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """For each AR(1) correlation, its factor on the variance and its posterior chance.

        Each counts by its restricted likelihood. The best one alone would be too low, since a
        fitted line takes up much of a slow swing.
        """
        assert self.times is not None
        steps = np.diff(self.times)
        steps, log_likelihoods, log_variances = steps / np.median(steps), [], []
        for correlation in _CORRELATIONS:
            carried = correlation**steps
            fresh = np.sqrt(np.append(1, 1 - carried**2))[:, None]
            design, values = (_whitened(x, carried) / fresh for x in (self.design, residuals))
            basis, triangle = np.linalg.qr(design)
            squares = ((values - basis @ (basis.T @ values)) ** 2).sum(axis=0)
            log_squares = np.log(np.maximum(squares, np.finfo(float).tiny))
            log_volume = np.log(fresh).sum() + np.log(np.abs(triangle.diagonal())).sum()
            log_likelihoods.append(-log_volume - self.freedom / 2 * log_squares)
            log_variances.append(log_squares + np.log(_serial_variance(weights, carried)))
        prior = _IN_TIME if self.is_time else _IF_NUMBERED
        chances = softmax(np.array(log_likelihoods) + np.log(prior)[:, None], axis=0)
        return np.exp(np.array(log_variances) - log_variances[0]), chances


class Scattered(NamedTuple):
    """A contrast whose limits are the wider of the counts' own and those from the scatter."""

    counted: Linear  # if the groups varied by counting and the classifier's errors alone
    possible: tuple[float, float]  # under that same assumption
    scatter: Scatter

    @property
    def estimate(self) -> Floats:
        return self.counted.estimate

    @property
    def standard_error(self) -> Floats:
        variance = np.maximum(self.counted.variance, self.scatter.variance)
        return self.counted._replace(variance=variance).standard_error

    def limits(self, z: float) -> Floats:
        down, up = self.scatter.distance(z) + self.counted.slack
        low, high = np.clip(self.counted.limits(z), *self.possible)
        return np.stack(
            [np.minimum(low, self.estimate - down), np.maximum(high, self.estimate + up)]
        )

    def pvalues(self) -> Floats:
        down, up = self.counted.slack
        distance = np.maximum(np.maximum(self.estimate - down, -self.estimate - up), 0)
        return np.maximum(self.counted.pvalues(), self.scatter.chance_beyond(distance))


def within(blocks: Indices | None, values: Floats) -> Floats:
    """Take each block's mean out of its rows."""
    return values if blocks is None else values - block_means(blocks, values)[blocks]


def block_means(blocks: Indices, values: Floats) -> Floats:
    numbers = np.bincount(blocks)
    return ratio(sum_by(blocks, len(numbers), values, None), numbers[:, None])


def _freedom(basis: Floats, reach: Floats) -> float:
    """Satterthwaite's for `reach @ residuals**2` under equal spread (Bell and McCaffrey 2002)."""
    leverage = (basis**2).sum(axis=1)
    squares = reach**2 @ (1 - 2 * leverage) + (((basis.T * reach) @ basis) ** 2).sum()
    return float(ratio((reach @ (1 - leverage)) ** 2, squares, 1.0))


def _whitened(values: Floats, carried: Floats) -> Floats:
    return np.concatenate([values[:1], values[1:] - carried[:, None] * values[:-1]])


def _serial_variance(weights: Floats, carried: Floats) -> float:
    """`weights @ R @ weights`, by solving the band of R's inverse root."""
    band = np.stack([np.append(0, -carried), np.ones(len(weights))])
    ahead = solve_banded((0, 1), band, weights)
    return float(np.append(1, 1 - carried**2) @ ahead**2)
