"""All groups as one, where their estimates cannot be had from the pooled outputs."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices, ratio, rescale
from ..decomposition import close_gaps
from ..limits import Linear, add_independent
from ..target import Items
from .estimate import Estimate
from .natural_groups import rates_of_cells


class Total(Estimate):
    """The sum of the groups, which allows for what they share."""

    def __init__(self, grouped: Estimate) -> None:
        self._grouped, self._ones = grouped, np.ones(len(grouped.sizes))
        self.output_counts = grouped.output_counts.sum(axis=0, keepdims=True)
        self.item_size = ratio(grouped.item_size.T @ grouped.total, self.total, 1.0)
        self.confounded, self.group_spread = grouped.confounded, grouped.group_spread
        self.unconstrained = grouped.errors(self._ones, None, False).estimate
        self.sizes = rescale(self.unconstrained, self.total[:, 0])

    @property
    def decomposition(self) -> Floats:
        return self.stratum_decompositions.sum(axis=1)

    @cached_property
    def stratum_decompositions(self) -> Floats:
        cells = self._grouped.stratum_decompositions.sum(axis=0).swapaxes(0, 1)
        table = cells.reshape(1, len(cells), -1)
        fitted = close_gaps(table, self.sizes, table.sum(axis=1))
        return fitted.reshape(1, *cells.shape).swapaxes(1, 2)

    @property
    def error_rates(self) -> Floats:
        return ratio(self.decomposition, self.sizes[..., None], np.nan)

    @property
    def population_unit(self) -> Floats:
        grouped = self._grouped
        weights = grouped.sizes + grouped.item_size
        return np.average(grouped.population_unit, axis=0, weights=weights, keepdims=True)

    def errors(
        self, group_weights: Floats | None, class_weights: Floats | None, population: bool
    ) -> Linear:
        errors = self._grouped.errors(self._ones, class_weights, population)
        sizes = self.sizes if class_weights is None else self.sizes @ class_weights.T
        return errors._replace(estimate=sizes).weighted_sum(group_weights)

    def cell_errors(self, population: bool) -> Linear:
        """The groups' own errors, and a share of the class's for what they have in common."""
        own = (
            self._grouped.cell_errors(population).sum(-3).apply(lambda term: term[..., None, :, :])
        )
        derivatives = self.decomposition * (1 - ratio(self.decomposition, self.output_counts))
        sizes = self.errors(None, None, population).apply(lambda term: term[..., None])
        shared = sizes.times(ratio(derivatives, derivatives.sum(axis=2, keepdims=True)))
        return add_independent([own, shared])._replace(estimate=self.decomposition)

    def rates(self, population: bool) -> Linear:
        return rates_of_cells(self, self.cell_errors(population), by_output=False)

    def size_bounds(self, z: float, population: bool) -> Floats:
        return np.stack([np.zeros_like(self.total), self.total])

    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        grouped = self._grouped.target.folds[0]
        items = replace(items, shape=grouped.shape, blocks=grouped.blocks)
        return self._grouped.item_probabilities(items, rows)
