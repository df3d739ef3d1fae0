"""What every method of correction provides."""

from abc import ABC, abstractmethod
from functools import cached_property
from math import comb

import numpy as np

from ..arrays import Flags, Floats, Indices, ratio
from ..drift import Misfit
from ..limits import Z_95, Linear, binomial
from ..samples import LabelledSample
from ..target import Items, Target


class Estimate(ABC):
    """Corrected sizes for a batch of groups, and the terms of their errors."""

    test_set: LabelledSample
    target: Target
    method: str
    output_counts: Floats  # (groups, outputs)
    sizes: Floats  # (groups, classes), as is the next
    unconstrained: Floats
    item_size: Floats  # (groups, 1): the typical weight of an item
    confounded: Flags  # (classes,): those that the outputs cannot tell apart
    assumption = ""  # what the estimate rests on, as a key of the printed line
    group_spread: float | None = None  # the standard deviation of groups' own log odds, if measured
    unaudited: "Estimate | None" = None
    drifted: Flags = np.zeros(0, bool)  # the groups whose outputs contradict the test set
    latest_limits: tuple[tuple[str, float, bool], Floats] | None = None

    def linear(
        self,
        group_weights: Floats | None = None,
        class_weights: Floats | None = None,
        population: bool = False,
        fixed_totals: bool = True,
    ) -> Linear:
        """`group_weights @ sizes @ class_weights.T`, of shape (1, m).

        Without weights, each group or each class has an entry of its own. A population's groups
        are multinomial draws, or Poisson ones without `fixed_totals`.
        """
        errors = self.errors(group_weights, class_weights, population)
        if not population:
            return errors
        sampling = self._sampling(class_weights, fixed_totals).weighted_sum(group_weights)
        return _drawn(errors, sampling)

    def cells(self, population: bool) -> Linear:
        """The decomposition."""
        errors = self.cell_errors(population)
        return _drawn(errors, self._cell_sampling()) if population else errors

    @abstractmethod
    def rates(self, population: bool) -> Linear:
        """The `error_rates`."""

    @abstractmethod
    def errors(
        self, group_weights: Floats | None, class_weights: Floats | None, population: bool
    ) -> Linear:
        """`linear`, before the noise of drawing the target's classes from a population."""

    @abstractmethod
    def cell_errors(self, population: bool) -> Linear:
        """The same for `cells`."""

    @abstractmethod
    def size_bounds(self, z: float, population: bool) -> Floats:
        """The least and the most that the sizes can be, even if their variance is unbounded."""

    def cell_bounds(self, population: bool) -> Floats:
        return np.array([0, np.inf]).reshape(2, 1, 1, 1)

    @property
    @abstractmethod
    def decomposition(self) -> Floats:
        """(groups, classes, outputs)."""

    @property
    @abstractmethod
    def error_rates(self) -> Floats:
        """The target's estimated error rates, (groups or 1, classes, outputs)."""

    @property
    @abstractmethod
    def population_unit(self) -> Floats:
        """The factor by which weights and clusters raise the variance of the true sizes."""

    @abstractmethod
    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        """The class probabilities of some items under the estimated sizes."""

    @cached_property
    def standard_errors(self) -> Floats:
        return self.linear().standard_error

    @property
    def stratum_decompositions(self) -> Floats:
        """The parts of the decomposition, (groups, strata, classes, outputs)."""
        return self.decomposition[:, None]

    @property
    def raw_covariance(self) -> Floats:
        """The covariance of each size's error with that class's uncorrected count."""
        return np.zeros_like(self.sizes)

    def misfit(self, exact: bool) -> Misfit | None:
        """The drift test's statistics, or a quick bound on them; None if there is no test."""
        return None

    @cached_property
    def drift_pvalues(self) -> Floats:
        misfit = (self.unaudited or self).misfit(exact=True)
        return np.full(len(self.sizes), np.nan) if misfit is None else misfit.pvalues

    @cached_property
    def total(self) -> Floats:
        return self.output_counts.sum(axis=1, keepdims=True)

    def _sampling(self, class_weights: Floats | None, fixed_totals: bool) -> Linear:
        """How far each group's true sizes may be from its population's, as an error about 0."""
        weights = np.eye(self.sizes.shape[1]) if class_weights is None else class_weights
        units = self.population_unit
        # With a fixed total, an item of one class takes the place of an average one.
        mean = ratio(self.sizes @ weights.T, self.total) * fixed_totals

        def moment(power: int) -> Floats:
            """The sum of `sizes * units**(power - 1) * (weights - mean)**power` over classes."""
            mass = self.sizes * units ** (power - 1)
            terms = (
                comb(power, k) * (mass @ weights.T**k) * (-mean) ** (power - k)
                for k in range(power + 1)
            )
            return np.sum(list(terms), axis=0)

        variance = np.maximum(moment(2), 0)
        unit = ratio(units @ weights.T**2, (weights**2).sum(axis=1))
        reach = np.stack([mean - weights.min(axis=1), weights.max(axis=1) - mean])
        return Linear.of(
            np.zeros_like(variance),
            variance,
            slope=ratio(moment(3), variance),
            curvature=-ratio(unit, self.total) * fixed_totals,
            unseen=unit * np.maximum(reach, 0),
        )

    def _cell_sampling(self) -> Linear:
        unit = self.population_unit[..., None]
        cells = binomial(self.decomposition, self.total[..., None], unit)
        unseen = np.broadcast_to(unit, cells.unseen.shape)
        return cells._replace(estimate=np.zeros_like(cells.estimate), unseen=unseen)


def _drawn(errors: Linear, sampling: Linear) -> Linear:
    """Add the noise of drawing the target. Both variances follow the same truth, in full."""
    both = errors._replace(
        variance=errors.variance + sampling.variance,
        slope=errors.slope + sampling.slope,
        unseen=np.maximum(errors.unseen, sampling.unseen),
    )
    # Where limits discount the slope, this curvature alone would make the added variance negative.
    return both._replace(curvature=errors.curvature + sampling.curvature * both.seen_share(Z_95))
