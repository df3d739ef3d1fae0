"""An inversion, hedged by another estimate in the groups where its assumption is in doubt."""

from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices
from ..drift import Misfit
from ..limits import Linear
from ..target import Items
from .estimate import Estimate


class Hedged(Estimate):
    """Limits hold under either estimate's assumption, as far as there is `doubt` of the first.

    `doubt` is from 0 to 1 for each group, and so is `contrast_doubt`. With `moves`, the estimate
    goes that far towards the second as well. `shortfall` is from 0 to 1 for each group and class:
    a class that is output too rarely is not hedged, and its group's estimate does not move.
    """

    _by_group = (
        *("first", "_second", "class_doubt", "has_moved"),
        *("_doubt", "_contrast_doubt", "_moves"),
    )

    def __init__(
        self,
        first: Estimate,
        second: Estimate,
        doubt: Floats,
        contrast_doubt: Floats,
        moves: bool,
        shortfall: Floats | float = 0.0,
    ) -> None:
        self.first, self._second = first, second
        is_open = np.broadcast_to(1 - shortfall, first.sizes.shape)
        # A class can only be in doubt if another is, as their total is known.
        is_open = np.minimum(is_open, is_open.sum(axis=1, keepdims=True) - is_open)
        self.class_doubt = doubt[:, None] * is_open
        self._doubt, self._contrast_doubt = (
            own * is_open.max(axis=1) for own in (doubt, contrast_doubt)
        )
        self._moves = moves * is_open.min(axis=1)
        self.has_moved = self._moves * self._doubt > 0
        self.output_counts, self.item_size = first.output_counts, first.item_size
        self.confounded, self.group_spread = first.confounded, second.group_spread
        self.sizes = self._mixed(first.sizes, second.sizes)
        self.unconstrained = self._mixed(first.unconstrained, second.unconstrained)

    def errors(
        self, group_weights: Floats | None, class_weights: Floats | None, population: bool
    ) -> Linear:
        both = self.first, self._second
        first, second = (own.errors(group_weights, class_weights, population) for own in both)
        if group_weights is None:
            estimate = self._mixed(first.estimate, second.estimate)
            doubt = self.class_doubt if class_weights is None else self._doubt[:, None]
            return _either(estimate, first, second, doubt)
        moved = group_weights * self._contrast_doubt * self._moves
        before, after = (own.errors(moved, class_weights, population).estimate for own in both)
        doubt = self._contrast_doubt[group_weights != 0].max(initial=0)
        return _either(first.estimate + after - before, first, second, doubt)

    def cell_errors(self, population: bool) -> Linear:
        first, second = (own.cell_errors(population) for own in (self.first, self._second))
        return _either(self.decomposition, first, second, self.class_doubt[..., None])

    def rates(self, population: bool) -> Linear:
        first, second = (own.rates(population) for own in (self.first, self._second))
        doubt = self._doubt[:, None, None]
        return _either(self.error_rates, first, second.apply(np.nan_to_num), doubt)

    def size_bounds(self, z: float, population: bool) -> Floats:
        bounds = self.first.size_bounds(z, population), self._second.size_bounds(z, population)
        return np.where(self.class_doubt > 0, bounds[1], bounds[0])

    @cached_property
    def decomposition(self) -> Floats:
        return self._mixed(self.first.decomposition, self._second.decomposition)

    @property
    def stratum_decompositions(self) -> Floats:
        return self._mixed(self.first.stratum_decompositions, self._second.stratum_decompositions)

    @property
    def error_rates(self) -> Floats:
        return self._mixed(self.first.error_rates, np.nan_to_num(self._second.error_rates))

    @property
    def population_unit(self) -> Floats:
        return self.first.population_unit

    @property
    def raw_covariance(self) -> Floats:
        return self._mixed(self.first.raw_covariance, self._second.raw_covariance)

    @cached_property
    def unborrowed(self) -> Estimate:
        """A hedge leans as it does in contrasts."""
        doubt, second = self._contrast_doubt, self._second.unborrowed
        if second is self._second and np.array_equal(doubt, self._doubt):
            return self
        return Hedged(self.first, second, doubt, doubt, self._moves).described_as(self)

    def loadings(self, groups: Indices) -> Floats:
        """Which side is right is one more thing that groups share."""
        first, second, doubt = self.first, self._second, self._doubt[groups, None, None]
        half_gap = (second.sizes[groups] - first.sizes[groups])[..., None] / 2
        parts = (
            np.sqrt(1 - doubt) * first.loadings(groups),
            np.sqrt(doubt) * second.loadings(groups),
        )
        return np.concatenate([*parts, doubt * half_gap], axis=2)

    def misfit(self, exact: bool) -> Misfit | None:
        return self.first.misfit(exact)

    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        first, second = (own.item_probabilities(items, rows) for own in (self.first, self._second))
        weights = (self._moves * self._doubt)[items.block_of_item[rows] // items.shape[1], None]
        return first + weights * (second - first)

    def _mixed(self, first: Floats, second: Floats) -> Floats:
        weights = (self._moves * self._doubt).reshape(-1, *[1] * (second.ndim - 1))
        return first + weights * (second - first)


def _either(estimate: Floats, first: Linear, second: Linear, doubt: Floats) -> Linear:
    """Limits that reach both centres, and from there as far as the less certain one's do."""

    def larger(own: Floats, other: Floats) -> Floats:
        return own + doubt * np.maximum(other - own, 0)

    to_first, to_second = (
        np.stack([estimate - own.estimate, own.estimate - estimate]) + own.slack
        for own in (first, second)
    )
    return Linear.of(
        estimate,
        larger(first.variance, second.variance),
        slope=np.where(doubt * second.variance > first.variance, second.slope, first.slope),
        curvature=larger(first.curvature, second.curvature),
        unit=first.unit,
        unseen=larger(first.unseen, second.unseen),
        slack=larger(np.maximum(to_first, 0), to_second),
    )
