"""Correct each stratum with its own error rates, and add them up."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices, ratio
from ..drift import Misfit
from ..limits import Linear, add_independent, binomial
from ..target import Items
from .estimate import Estimate


class Stratified(Estimate):
    """The sum of independent estimates."""

    _by_group = ("_parts",)

    def __init__(self, parts: Sequence[Estimate]) -> None:
        self._parts, self.target = list(parts), parts[0].target
        self.output_counts = np.sum([part.output_counts for part in parts], axis=0)
        self.sizes = np.sum([part.sizes for part in parts], axis=0)
        self.unconstrained = np.sum([part.unconstrained for part in parts], axis=0)
        squares = np.sum([part.item_size * part.total for part in parts], axis=0)
        self.item_size = ratio(squares, self.total, 1.0)
        self.confounded = np.any([part.confounded & part.total.any() for part in parts], axis=0)

    @cached_property
    def decomposition(self) -> Floats:
        return np.sum([part.decomposition for part in self._parts], axis=0)

    @property
    def stratum_decompositions(self) -> Floats:
        return np.stack([part.decomposition for part in self._parts], axis=1)

    @property
    def error_rates(self) -> Floats:
        return self._mixed([part.error_rates for part in self._parts])

    @property
    def raw_covariance(self) -> Floats:
        return np.sum([part.raw_covariance for part in self._parts], axis=0)

    @property
    def population_unit(self) -> Floats:
        return self._mixed([part.population_unit[..., None] for part in self._parts])[..., 0]

    def errors(
        self, group_weights: Floats | None, class_weights: Floats | None, population: bool
    ) -> Linear:
        parts = [part.errors(group_weights, class_weights, population) for part in self._parts]
        errors = add_independent(parts)
        if group_weights is not None:
            return errors
        # Clipping each stratum at zero inflates a rare class, so centre on the unclipped sum.
        sizes = np.clip(self.unconstrained, 0, self.total)
        return errors._replace(estimate=sizes if class_weights is None else sizes @ class_weights.T)

    def cell_errors(self, population: bool) -> Linear:
        return add_independent([part.cell_errors(population) for part in self._parts])

    def rates(self, population: bool) -> Linear:
        """Wilson's limits for as many trials as the mix is worth, whose shares err too."""
        parts = [part.rates(population) for part in self._parts]
        errors = ratio([part.standard_errors for part in self._parts], self.sizes)[..., None]
        mixed, own = self.error_rates, np.array([part.error_rates for part in self._parts])
        per_trial = -(self._shares**2 * np.array([part.curvature for part in parts])).sum(axis=0)
        rates = binomial(mixed, 1.0, per_trial)
        return rates._replace(
            variance=rates.variance + ((errors * (own - mixed)) ** 2).sum(axis=0),
            unit=(self._shares * np.array([part.unit for part in parts])).max(axis=0),
        )

    def size_bounds(self, z: float, population: bool) -> Floats:
        if population:  # whose strata may have other sizes
            return np.stack([np.zeros_like(self.total), self.total])
        return np.sum([part.size_bounds(z, population) for part in self._parts], axis=0)

    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        return self._by_stratum([part.item_probabilities for part in self._parts], items, rows)

    def item_amounts(self, items: Items, rows: Indices) -> Floats:
        return self._by_stratum([part.item_amounts for part in self._parts], items, rows)

    def loadings(self, groups: Indices) -> Floats:
        return np.concatenate([part.loadings(groups) for part in self._parts], axis=2)

    def misfit(self, exact: bool) -> Misfit | None:
        misfits = [misfit for part in self._parts if (misfit := part.misfit(exact)) is not None]
        if not misfits:
            return None
        chi_squares, freedoms, test_shares, pooled = map(np.array, zip(*misfits, strict=True))
        least = np.fmin.reduce(pooled) * len(pooled)  # Bonferroni
        return Misfit(chi_squares.sum(axis=0), freedoms.sum(axis=0), test_shares.max(axis=0), least)

    @cached_property
    def _shares(self) -> Floats:
        """Each stratum's share of each class, (strata, groups, classes, 1)."""
        sizes = np.array([part.sizes for part in self._parts])
        return ratio(sizes, self.sizes, 1 / len(sizes))[..., None]

    def _by_stratum(
        self, functions: Sequence[Callable[[Items, Indices], Floats]], items: Items, rows: Indices
    ) -> Floats:
        values = np.empty((len(rows), self.sizes.shape[1]))
        strata = items.block_of_item[rows] % len(self._parts)
        for stratum, function in enumerate(functions):
            own = strata == stratum
            values[own] = function(items, rows[own])
        return values

    def _mixed(self, values: Sequence[Floats]) -> Floats:
        return (self._shares * np.array(values)).sum(axis=0)
