"""Coarser classes, as sums of the corrected ones."""

from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices
from ..limits import Linear
from ..pairing import Pairing
from ..target import Items
from .estimate import Estimate
from .natural_groups import rates_of_cells


class Merged(Estimate):
    """`classes` and `outputs` give the coarse position of each fine one.

    Merging before the correction would assume that the mix within a coarse class stays the same.
    The target and the test set keep their fine classes.
    """

    _by_group = ("fine",)

    def __init__(self, fine: Estimate, classes: Indices, outputs: Indices) -> None:
        self.fine, self.classes, self.outputs = fine, classes, outputs
        self._members = np.eye(classes.max() + 1)[classes].T
        self._output_members = np.eye(outputs.max() + 1)[outputs]
        self.output_counts = fine.output_counts @ self._output_members
        self.sizes = fine.sizes @ self._members.T
        self.unconstrained = fine.unconstrained @ self._members.T
        self.item_size, self.confounded = fine.item_size, self._members @ fine.confounded > 0
        self.is_posterior = fine.is_posterior
        self.described_as(fine)

    def linear(
        self,
        group_weights: Floats | None = None,
        class_weights: Floats | None = None,
        population: bool = False,
        fixed_totals: bool = True,
    ) -> Linear:
        return self.fine.linear(group_weights, self._fine(class_weights), population, fixed_totals)

    def errors(
        self, group_weights: Floats | None, class_weights: Floats | None, population: bool
    ) -> Linear:
        return self.fine.errors(group_weights, self._fine(class_weights), population)

    def cell_errors(self, population: bool) -> Linear:
        """Confusion within a class cancels, so a cell errs no more than the rest of its output."""
        cells = self.fine.cell_errors(population).sum_by(self.outputs, -1).sum_by(self.classes, -2)
        others = cells.sum_of_others(-2).times(np.array(-1.0))
        is_less = others.variance < cells.variance
        chosen = Linear(*(np.where(is_less, *terms) for terms in zip(others, cells, strict=True)))
        return chosen._replace(estimate=self.decomposition)

    def rates(self, population: bool) -> Linear:
        return rates_of_cells(self, self.cell_errors(population), self.rates_by_output)

    def size_bounds(self, z: float, population: bool) -> Floats:
        bounds = self.fine.size_bounds(z, population)
        shape = 2, *self.fine.sizes.shape
        return np.minimum(np.broadcast_to(bounds, shape) @ self._members.T, self.total)

    def cell_bounds(self, population: bool) -> Floats:
        bounds = self.fine.cell_bounds(population)
        return self._blocks(bounds) if np.isfinite(bounds).all() else bounds

    @cached_property
    def decomposition(self) -> Floats:
        return self._blocks(self.fine.decomposition)

    @property
    def rates_by_output(self) -> bool:
        return self.fine.rates_by_output

    @property
    def population_unit(self) -> Floats:
        weights = self.fine.sizes + self.item_size
        return (self.fine.population_unit * weights) @ self._members.T / (weights @ self._members.T)

    @cached_property
    def drift_pvalues(self) -> Floats:
        return self.fine.drift_pvalues

    @property
    def unmerged(self) -> Estimate:
        return self.fine

    @cached_property
    def unborrowed(self) -> Estimate:
        fine = self.fine.unborrowed
        return self if fine is self.fine else Merged(fine, self.classes, self.outputs)

    def loadings(self, groups: Indices) -> Floats:
        return self._members @ self.fine.loadings(groups)

    def pairing(self, population: bool) -> Pairing | None:
        if (fine := self.fine.pairing(population)) is None:
            return None
        amounts, expected = fine.amounts @ self._members.T, fine.expected @ self._members.T
        return fine._replace(amounts=amounts, expected=expected)

    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        return self.fine.item_probabilities(items, rows) @ self._members.T

    def _fine(self, class_weights: Floats | None) -> Floats:
        return self._members if class_weights is None else class_weights @ self._members

    def _blocks(self, cells: Floats) -> Floats:
        return self._members @ cells @ self._output_members


def merge(estimate: Estimate, classes: Indices, outputs: Indices) -> Merged:
    """Merge the classes of an estimate, which may be merged already."""
    if isinstance(estimate, Merged):
        return Merged(estimate.fine, classes[estimate.classes], outputs[estimate.outputs])
    return Merged(estimate, classes, outputs)
