"""Sums of groups, where their estimates cannot be had from the pooled outputs."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices, batches, members, ratio, rescale, sum_by
from ..decomposition import close_gaps
from ..limits import Linear, add_independent
from ..pairing import Pairing
from ..target import Items
from .estimate import Estimate
from .natural_groups import rates_of_cells


class Total(Estimate):
    """Sums that allow for what the groups share. `parents` numbers the sum that each is in."""

    _by_group = ("_known",)

    def __init__(self, grouped: Estimate, parents: Indices | None = None) -> None:
        self.grouped, self._parts, self.target = grouped, grouped.unborrowed, grouped.target
        self.parents = np.zeros(len(grouped.sizes), np.intp) if parents is None else parents
        self.output_counts = self._summed(grouped.output_counts)
        self.item_size = ratio(self._summed(grouped.item_size * grouped.total), self.total, 1.0)
        self.confounded, self.group_spread = grouped.confounded, grouped.group_spread
        self.unconstrained = self._summed(self._parts.unconstrained)
        self._known = self.size_bounds(0, False)[0]
        rest = self.total - self._known.sum(axis=1, keepdims=True)
        self.sizes = self._known + rescale(self.unconstrained - self._known, rest[:, 0])

    def part(self, groups: Indices) -> "Total":
        part = super().part(groups)
        assert isinstance(part, Total)
        chosen, part.parents = members(self.parents, groups, len(self.sizes))
        part.grouped = self.grouped.part(chosen)
        part._parts = part.grouped.unborrowed
        return part

    @property
    def decomposition(self) -> Floats:
        return self.stratum_decompositions.sum(axis=1)

    @cached_property
    def stratum_decompositions(self) -> Floats:
        cells = self._summed(self.grouped.stratum_decompositions).swapaxes(1, 2)
        known = np.zeros_like(cells)
        if self.grouped.target.audited:  # labels stay, in the strata where their cell's items are
            labels = self.cell_bounds(False)[0][:, :, None]
            known = labels * ratio(cells, cells.sum(axis=2, keepdims=True))
        table = (cells - known).reshape(*self.sizes.shape, -1)
        fitted = close_gaps(table, self.sizes - self._known, table.sum(axis=1))
        return (known + fitted.reshape(cells.shape)).swapaxes(1, 2)

    @property
    def population_unit(self) -> Floats:
        weights = self.grouped.sizes + self.grouped.item_size
        return self._summed(self.grouped.population_unit * weights) / self._summed(weights)

    def errors(
        self, group_weights: Floats | None, class_weights: Floats | None, population: bool
    ) -> Linear:
        if group_weights is not None:
            return self.grouped.errors(group_weights[self.parents], class_weights, population)
        if class_weights is not None:
            return self._sums(class_weights, population)
        if population not in self._size_errors:
            self._size_errors[population] = self._sums(None, population)
        return self._size_errors[population]

    def cell_errors(self, population: bool) -> Linear:
        """The groups' own errors, and a share of the class's for what they have in common."""
        own = self.grouped.cell_errors(population).sum_by(self.parents, -3)
        if not self._parts.loadings(np.arange(1)).size:
            return own._replace(estimate=self.decomposition)
        shares = ratio(self.decomposition, self.output_counts[:, None])
        derivatives = self.decomposition * (1 - shares)
        sizes = self.errors(None, None, population).apply(lambda term: term[..., None])
        shared = sizes.times(ratio(derivatives, derivatives.sum(axis=2, keepdims=True)))
        return add_independent([own, shared])._replace(estimate=self.decomposition)

    def rates(self, population: bool) -> Linear:
        return rates_of_cells(self, self.cell_errors(population), self.rates_by_output)

    def size_bounds(self, z: float, population: bool) -> Floats:
        if population or not self.grouped.target.audited:
            return np.stack([np.zeros_like(self.total), self.total])
        return np.stack([self._summed(side) for side in self.grouped.size_bounds(z, population)])

    def cell_bounds(self, population: bool) -> Floats:
        if population or not self.grouped.target.audited:
            return super().cell_bounds(population)
        return np.stack([self._summed(side) for side in self.grouped.cell_bounds(population)])

    def loadings(self, groups: Indices) -> Floats:
        chosen, places = members(self.parents, groups, len(self.sizes))
        sums = np.zeros((len(groups), *self._parts.loadings(chosen[:1]).shape[1:]))
        for batch in batches(len(chosen), sums[0].size):
            np.add.at(sums, places[batch], self._parts.loadings(chosen[batch]))
        return sums

    def pairing(self, population: bool) -> Pairing | None:
        pieces = self.grouped.pairing(population)
        return None if pieces is None else pieces._replace(groups=self.parents[pieces.groups])

    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        grouped = self.grouped.target.folds[0]
        items = replace(items, shape=grouped.shape, blocks=grouped.blocks)
        return self.grouped.item_probabilities(items, rows)

    @cached_property
    def _size_errors(self) -> dict[bool, Linear]:
        """Those that have been worked out, by whether they are a population's."""
        return {}

    def _sums(self, class_weights: Floats | None, population: bool) -> Linear:
        sums = [
            self.grouped.errors(1.0 * (self.parents == parent), class_weights, population)
            for parent in range(len(self.sizes))
        ]
        errors = Linear(*(np.concatenate(terms, axis=-2) for terms in zip(*sums, strict=True)))
        sizes = self.sizes if class_weights is None else self.sizes @ class_weights.T
        return errors._replace(estimate=sizes)

    def _summed(self, values: Floats) -> Floats:
        sums = sum_by(self.parents, self.parents.max() + 1, values.reshape(len(values), -1), None)
        return sums.reshape(-1, *values.shape[1:])
