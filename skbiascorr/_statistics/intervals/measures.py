"""Numbers for each group that follow from its class sizes, and their contrasts between groups."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from scipy.special import ndtr

from ..arrays import Floats, Indices, batches, in_use, ratio
from ..limits import Z_95, Linear, add_independent
from ..methods.estimate import Estimate
from ..scatter import Replicates
from .draws import draw_sizes, is_wary

_FAR = 4  # the root of a Poisson count has a standard deviation of 1/2, so this is eight of them
_WILDEST = 0.001  # the share of draws, at each end, that is kept from ruling a variance
_MOST_HELD = 2**25  # numbers in one array of loadings or of draws, which take 270 MB

Differences = Callable[[Indices, Indices], Linear]


class Measure(ABC):
    """m numbers for each group of an estimate."""

    estimate: Estimate
    span = np.inf  # the most by which two groups can differ

    @abstractmethod
    def values(self) -> Floats:
        """(groups, m), as contrasts take them: neither clipped nor drawn together."""

    @abstractmethod
    def contrast(self, weights: Floats, population: bool) -> Linear:
        """`weights @ values`, of shape (m,)."""

    @abstractmethod
    def shared_variance(self, weights: Floats, used: Indices, fit: Replicates) -> Floats:
        """The part of a population's contrast that the scatter of the `used` groups cannot show."""

    @abstractmethod
    def differences(self, population: bool) -> Differences:
        """A function that gives `values[second] - values[first]` for many pairs, where m is 1."""

    @abstractmethod
    def limits(self, z: float, population: bool) -> Floats:
        """Of each group's own number, where m is 1: (2, groups)."""

    @abstractmethod
    def standard_errors(self, population: bool) -> Floats:
        """Likewise, (groups,)."""

    def possible(self, weights: Floats, population: bool) -> tuple[float, float]:
        """The least and the most that a contrast can be."""
        return -np.inf, np.inf


class WeightedSizes(Measure):
    """`sizes @ class_weights.T`: as a share of each group's total, or over its `exposure`."""

    def __init__(
        self, estimate: Estimate, class_weights: Floats | None, exposure: Floats | None = None
    ) -> None:
        self.estimate, self._class_weights = estimate, class_weights
        self._fixed_totals = exposure is None
        self._scale = ratio(1, estimate.total[:, 0] if exposure is None else exposure)
        values = np.array([0, 1]) if class_weights is None else class_weights
        self._range = values.min(), values.max()
        if exposure is None:
            self.span = float(np.ptp(self._range))

    def values(self) -> Floats:
        return self._scale[:, None] * self._weighted(self.estimate.unborrowed.unconstrained)

    def contrast(self, weights: Floats, population: bool) -> Linear:
        linear = self.estimate.linear(
            weights * self._scale, self._class_weights, population, self._fixed_totals
        )
        return linear.apply(lambda term: term[..., 0, :])

    def shared_variance(self, weights: Floats, used: Indices, fit: Replicates) -> Floats:
        parts = (np.tensordot(weights[rows], own, 1) for rows, own in self._loadings(used))
        return np.sum(sum(parts) ** 2, axis=0)

    def differences(self, population: bool) -> Differences:
        """As for independent groups, less what they share. Their guards cancel in proportion."""
        values = self.values()[:, 0]
        each = self._each(self.estimate.unborrowed, population)._replace(estimate=values)
        shared = self._shared_covariance()
        scale = np.sqrt(ratio(each.variance, np.maximum(each.variance, shared.diagonal())))
        shared *= np.outer(scale, scale)
        if (pairing := self.estimate.pairing(population)) is not None:
            deviations = pairing.deviations(self._class_weights, True)
            paired = pairing.loadings(deviations * self._scale[pairing.groups, None], len(values))
            products = (paired @ paired.T).toarray()

        def between(first: Indices, second: Indices) -> Linear:
            a, b = (each.apply(partial(np.take, indices=own, axis=-1)) for own in (first, second))
            apart = add_independent([a.times(np.array(-1.0)), b])
            left = np.maximum(1 - ratio(2 * shared[first, second], apart.variance), 0)
            apart = apart.inflated(left)._replace(unseen=np.sqrt(left) * apart.unseen)
            if pairing is None:
                return apart
            unpaired = products[first, first] + products[second, second]
            return pairing.applied(apart, -2 * products[first, second], unpaired)

        return between

    def limits(self, z: float, population: bool) -> Floats:
        assert self._class_weights is not None
        (weights,), (least, most) = self._class_weights, self._range
        floors = self.estimate.size_bounds(z, population)[0] * self._scale[:, None]
        floors = np.broadcast_to(floors, self.estimate.sizes.shape)
        known, rest = floors @ weights, np.maximum(1 - floors.sum(axis=1), 0)
        limits = self._each(self.estimate, population).limits(z)
        return np.clip(limits, known + rest * least, known + rest * most)

    def standard_errors(self, population: bool) -> Floats:
        return self._each(self.estimate, population).standard_error

    def possible(self, weights: Floats, population: bool) -> tuple[float, float]:
        most = self.estimate.total[:, 0]
        if population and not self._fixed_totals:
            most = (np.sqrt(most) + _FAR * np.sqrt(self.estimate.population_unit.max(axis=1))) ** 2
        ends = np.outer(self._range, weights * self._scale * most)
        return ends.min(axis=0).sum(), ends.max(axis=0).sum()

    def _each(self, estimate: Estimate, population: bool) -> Linear:
        linear = estimate.linear(None, self._class_weights, population)
        return linear.apply(lambda term: term[..., 0]).times(self._scale)

    def _shared_covariance(self) -> Floats:
        """What the test set adds to the covariance of the groups' values, where m is 1."""

        def stacked(groups: Indices) -> Floats:
            return np.concatenate([own[..., 0] for _, own in self._loadings(groups)])

        groups = np.arange(len(self._scale))
        blocks = np.array_split(groups, len(groups) * stacked(groups[:1]).size // _MOST_HELD + 1)
        products = np.zeros((len(groups), len(groups)))
        for position, block in enumerate(blocks):
            left = stacked(block)
            products[np.ix_(block, block)] = left @ left.T
            for other in blocks[:position]:
                products[np.ix_(block, other)] = left @ stacked(other).T
        return np.tril(products) + np.tril(products, -1).T

    def _loadings(self, groups: Indices) -> Iterator[tuple[Indices, Floats]]:
        """Yield some of the groups, and the loadings of their values, (groups, any, m)."""
        parts = self.estimate.unborrowed
        for batch in batches(len(groups), parts.loadings(groups[:1]).size):
            own = groups[batch]
            yield own, self._scale[own, None, None] * self._weighted(parts.loadings(own).mT)

    def _weighted(self, sizes: Floats) -> Floats:
        return sizes if self._class_weights is None else sizes @ self._class_weights.T


class FunctionOfSizes(Measure):
    """Any function, from (draws, groups, classes) to (draws, groups), by its values on draws."""

    def __init__(
        self,
        estimate: Estimate,
        groups: Indices,
        function: Callable[[Floats], Floats],
        n_draws: int,
        seed: int,
    ) -> None:
        self.estimate, self._groups, self._function = estimate, groups, function
        self._n_draws, self._seed = n_draws, seed
        self._draws: dict[tuple[bool, bool], list[Floats]] = {}
        self._medians: dict[tuple[bool, bool], Floats] = {}

    def medians(self, compared: bool = False) -> Floats:
        """Of the usual draws. The wary ones are there for the limits."""
        key, is_usual = self._key(compared, False), ~is_wary(self._n_draws)
        if key not in self._medians:
            parts = self._drawn(compared, False)
            self._medians[key] = np.concatenate([np.median(own[is_usual], axis=0) for own in parts])
        return self._medians[key]

    def values(self) -> Floats:
        return self.medians(compared=True)[:, None]

    def contrast(self, weights: Floats, population: bool) -> Linear:
        used = in_use(weights)
        errors = sum(own @ weights[rows] for rows, own in self._errors(population, used))
        estimate = weights[used] @ self.values()[used]
        return _from_errors(estimate, *np.quantile(errors, ndtr([-Z_95, Z_95]))[:, None])

    def shared_variance(self, weights: Floats, used: Indices, fit: Replicates) -> Floats:
        errors = np.hstack([own for _, own in self._errors(True, used)])
        errors -= errors.mean(axis=0)
        squares = sum(
            (fit.residuals(errors[draws].T) ** 2).sum(axis=1)
            for draws in batches(self._n_draws, len(used))
        )
        shown = squares / self._n_draws * len(used) / fit.freedom
        return np.maximum((errors @ weights[used]).var() - weights[used] ** 2 @ shown, 0)[None]

    def differences(self, population: bool) -> Differences:
        values = self.values()[:, 0]
        errors = np.hstack([own for _, own in self._errors(population, np.arange(len(values)))])
        matrix = np.cov(errors.T)

        def between(a: Indices, b: Indices) -> Linear:
            variance = np.maximum(matrix[a, a] + matrix[b, b] - 2 * matrix[a, b], 0)
            return Linear.of(values[b] - values[a], variance)

        return between

    def limits(self, z: float, population: bool) -> Floats:
        """They hold under the usual draws and under the wary ones."""
        parts, wary = [], is_wary(self._n_draws)
        for draws in self._drawn(False, population):
            usual, wider = (_quantiles(draws[rows], ndtr([-z, z])) for rows in (~wary, wary))
            parts.append([np.minimum(usual[0], wider[0]), np.maximum(usual[1], wider[1])])
        return np.concatenate(parts, axis=1)

    def standard_errors(self, population: bool) -> Floats:
        parts = self._drawn(False, population)
        with np.errstate(invalid="ignore"):  # infinite values have no spread
            return np.concatenate([_tamed(draws).std(axis=0) for draws in parts])

    def _errors(self, population: bool, used: Indices) -> Iterator[tuple[Indices, Floats]]:
        """Yield some `used` groups, and draws of how far the truth is from their `values`."""
        values, start = self.values()[:, 0], 0
        for part in self._drawn(True, population):
            rows = used[(start <= used) & (used < start + part.shape[1])]
            draws, start = _tamed(part[:, rows - start]), start + part.shape[1]
            if not np.isfinite(draws).all():
                raise ValueError(
                    "The statistic may be infinite in some groups, as a ratio is where a class may "
                    "be absent, so they cannot be compared. Use a share, such as a / (a + b)."
                )
            yield rows, draws - values[rows]

    def _key(self, compared: bool, population: bool) -> tuple[bool, bool]:
        return compared and self.estimate.unborrowed is not self.estimate, population

    def _drawn(self, compared: bool, population: bool) -> Iterable[Floats]:
        """(draws, some groups), for the groups in turn. Too many to keep are drawn again."""
        if (key := self._key(compared, population)) not in self._draws:
            estimate = self.estimate.unborrowed if compared else self.estimate
            rng = np.random.default_rng(self._seed)
            sizes = draw_sizes(estimate, self._groups, self._n_draws, population, rng)
            if self._n_draws * len(self._groups) > _MOST_HELD:
                return map(self._function, sizes)
            self._draws[key] = list(map(self._function, sizes))
        return self._draws[key]


def _tamed(draws: Floats) -> Floats:
    return np.clip(draws, *_quantiles(draws, np.array([_WILDEST, 1 - _WILDEST])))


def _quantiles(draws: Floats, levels: Floats) -> Floats:
    return np.quantile(draws, levels, axis=0, method="inverted_cdf")  # as some may be infinite


def _from_errors(estimate: Floats, low: Floats, high: Floats) -> Linear:
    """The terms whose 95% limits are `estimate + low` and `estimate + high`."""
    down, up = np.maximum(-low, 0), np.maximum(high, 0)
    variance = ((down + up) / (2 * Z_95)) ** 2
    leaning = np.stack([np.maximum(down - up, 0), np.maximum(up - down, 0)]) / 2
    return Linear.of(estimate, variance, slack=leaning)
