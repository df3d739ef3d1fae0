"""What every method of correction provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from ..arrays import Flags, Floats, Indices, ratio, wilson_limits
from ..limits import Linear
from ..samples import LabelledSample
from ..target import Items, Target


class Estimate(ABC):
    """Corrected sizes for a batch of groups. Limits have a first axis of (low, high)."""

    test_set: LabelledSample
    target: Target
    method: str
    output_counts: Floats  # (groups, outputs)
    sizes: Floats  # (groups, classes), as are the next two
    unconstrained: Floats
    item_size: Floats  # (groups, 1): the typical weight of an item
    confounded: Flags  # (classes,): those that the outputs cannot tell apart
    latest_limits: Mapping[tuple[str, float, bool], Floats] = {}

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
    def variance(self) -> Floats:
        """The variance of each size's error."""

    @property
    @abstractmethod
    def population_unit(self) -> Floats:
        """The factor by which weights and clusters raise the variance of the true sizes."""

    @abstractmethod
    def size_limits(self, z: float, population: bool) -> Floats:
        """Limits for the target's own sizes, which `population` will widen afterwards."""

    @abstractmethod
    def cell_limits(self, z: float, population: bool) -> Floats:
        """The same for the decomposition."""

    @abstractmethod
    def rate_limits(self, z: float, population: bool) -> Floats:
        """Limits for `error_rates`."""

    @abstractmethod
    def contrast(self, coefficients: Floats, population: bool) -> Linear:
        """`coefficients @ sizes`, allowing for what the groups share."""

    @abstractmethod
    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        """The class probabilities of some items under the estimated sizes."""

    @property
    def stratum_decompositions(self) -> Floats:
        """The parts of the decomposition, (groups, strata, classes, outputs)."""
        return self.decomposition[:, None]

    @property
    def raw_covariance(self) -> Floats:
        """The covariance of each size's error with that class's uncorrected count."""
        return np.zeros_like(self.sizes)

    @property
    def drift_pvalues(self) -> Floats:
        return np.full(len(self.sizes), np.nan)

    @property
    def drifted(self) -> Flags:
        """The groups whose limits were widened for drift."""
        return np.zeros(len(self.sizes), bool)

    @property
    def share_unit(self) -> Floats:
        """`population_unit` for shares of the total, which the other classes' items move too."""
        squares, share = self.population_unit * self.sizes, ratio(self.sizes, self.total)
        rest = np.maximum(self.total - self.sizes, 0)
        other_squares = np.maximum(squares.sum(axis=1, keepdims=True) - squares, 0)
        others = (other_squares + self.item_size * self.population_unit) / (rest + self.item_size)
        return (1 - share) * self.population_unit + share * others

    @property
    def total(self) -> Floats:
        return self.output_counts.sum(axis=1, keepdims=True)

    def limits(self, of_cells: bool, z: float, population: bool) -> Floats:
        """Closed-form limits for the sizes or for the cells of the decomposition."""
        limits = (self.cell_limits if of_cells else self.size_limits)(z, population)
        if not population:
            return limits
        # The target is itself a draw: add that distance in squares (Zou and Donner 2008).
        if of_cells:
            centre, drawn = self.decomposition, self._cell_draws(z)
        else:
            centre, drawn = self.sizes, self._draws(self.sizes[..., None], z)[..., 0]
        low, high = np.hypot(limits - centre, drawn)
        return np.stack([centre - low, centre + high])

    def _draws(self, counts: Floats, z: float) -> Floats:
        """How far true counts, (groups, classes, m), may lie from their population's."""
        total = self.total[..., None]
        trials = total / self.share_unit[..., None]
        return total * wilson_limits(ratio(counts, total), trials, z) - counts

    def _cell_draws(self, z: float) -> Floats:
        return self._draws(self.decomposition, z)
