"""What every method of correction provides."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import replace
from functools import cached_property
from math import comb
from typing import Any

import numpy as np

from ..arrays import Flags, Floats, Indices, ratio
from ..drift import Misfit
from ..limits import Z_95, Linear, binomial
from ..pairing import Pairing, find_pairing
from ..samples import LabelledSample
from ..target import Items, Target

_BASIS = ("test_set", "target", "method", "assumption", "group_spread", "unaudited", "drifted")
_BY_GROUP = "target", "output_counts", "sizes", "unconstrained", "item_size", "unaudited", "drifted"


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
    is_posterior = False  # whether the sizes are means under a prior already
    unaudited: "Estimate | None" = None
    drifted: Flags = np.zeros(0, bool)  # the groups whose outputs contradict the test set
    latest_limits: tuple[tuple[str, float, bool], Floats] | None = None
    _by_group: tuple[str, ...] = ()  # a subclass's attributes that have an entry for each group

    def part(self, groups: Indices) -> "Estimate":
        """Some distinct groups with the answers that they have here, to work out theirs alone."""
        part = copy(self)
        state = vars(part)
        for name, value in vars(self).items():
            if isinstance(getattr(type(self), name, None), cached_property):
                del state[name]
            elif name in _BY_GROUP or name in self._by_group:
                state[name] = _part_of(value, groups)
        part.latest_limits = None
        return part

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
        if population:
            sampling = self._sampling(class_weights, fixed_totals).weighted_sum(group_weights)
            errors = _drawn(errors, sampling)
        if (pairing := self.pairing(population)) is not None:
            deviations, sums = pairing.deviations(class_weights, fixed_totals), pairing.groups
            if group_weights is not None:
                deviations, sums = group_weights[sums, None] * deviations, np.zeros_like(sums)
            errors = pairing.of_sums(errors, deviations, sums)
        return errors if class_weights is None else self._graded(errors, class_weights)

    def cells(self, population: bool) -> Linear:
        """The decomposition."""
        errors = self.cell_errors(population)
        return _drawn(errors, self._cell_sampling()) if population else errors

    def hits(self) -> Linear:
        """The items whose output is right, (groups, 1). By default, outputs err independently."""
        cells = self.cell_errors(False).apply(lambda term: term.diagonal(axis1=-2, axis2=-1))
        return cells.sum(-1).apply(lambda term: term[..., None])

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
    def error_rates(self) -> Floats:
        """The target's estimated error rates, (groups or 1, classes, outputs)."""
        margin = self.output_counts[:, None] if self.rates_by_output else self.sizes[..., None]
        return ratio(self.decomposition, margin, np.nan)

    @property
    @abstractmethod
    def population_unit(self) -> Floats:
        """The factor by which weights and clusters raise the variance of the true sizes."""

    @abstractmethod
    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        """The class probabilities of some items under the estimated sizes."""

    def item_amounts(self, items: Items, rows: Indices) -> Floats:
        """What some items add to the sizes by their outputs alone, for each unit of weight."""
        return self.item_probabilities(replace(items, truth=None), rows)

    def loadings(self, groups: Indices) -> Floats:
        """How the sizes move with standard normals that all groups share, (groups, classes, any).

        Groups that rest on their own labels alone share none.
        """
        return np.zeros((len(groups), self.sizes.shape[1], 0))

    def pairing(self, population: bool) -> Pairing | None:
        """What clusters that the groups share add to each of them."""
        if population not in self._pairings:
            self._pairings[population] = find_pairing(self.target, self.item_amounts, population)
        return self._pairings[population]

    @property
    def unborrowed(self) -> "Estimate":
        """The groups as contrasts take them: those are weighted sums of its `unconstrained`."""
        return self

    @property
    def unmerged(self) -> "Estimate":
        """With the classes of the test set."""
        return self

    @property
    def rates_by_output(self) -> bool:
        """Whether `error_rates` are shares of each output, and not of each class."""
        return self.target.audited

    def described_as(self, source: "Estimate") -> "Estimate":
        """Take over what another estimate rests on, and return this one."""
        vars(self).update({name: getattr(source, name) for name in _BASIS if hasattr(source, name)})
        return self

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

    @cached_property
    def covariances(self) -> dict[bool, Floats]:
        """Those that have been worked out, by whether they are a population's."""
        return {}

    @cached_property
    def _pairings(self) -> dict[bool, Pairing | None]:
        return {}

    def _graded(self, errors: Linear, class_weights: Floats) -> Linear:
        """Where classes are grades, most errors are far smaller than the worst that could be.

        So an unseen one has the mean square of the errors that were seen and one worst error.
        """
        if not are_graded(class_weights).any():
            return errors
        confusion = self.decomposition.sum(axis=0)[:, : class_weights.shape[1]]
        scaled = ratio(class_weights, np.ptp(class_weights, axis=1, keepdims=True))
        squares = (scaled[:, :, None] - scaled[:, None]) ** 2
        number = np.tensordot(squares > 0, confusion)
        typical, worst = ratio(np.tensordot(squares, confusion), number, 1.0), errors.unseen**2
        n_seen = ratio(errors.variance, typical * worst)
        shrinkage = np.sqrt((n_seen * typical + 1) / (n_seen + 1))
        return errors._replace(
            unit=np.sqrt(typical) * errors.unit, unseen=shrinkage * errors.unseen
        )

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


def are_graded(class_weights: Floats) -> Flags:
    """Which rows have more than two values, and so are no sum of some classes."""
    least, most = class_weights.min(axis=1)[:, None], class_weights.max(axis=1)[:, None]
    return ((least < class_weights) & (class_weights < most)).any(axis=1)


def _part_of(value: Any, groups: Indices) -> Any:
    if isinstance(value, np.ndarray):
        return value[groups] if len(value) > 1 else value
    if isinstance(value, list):
        return [own.part(groups) for own in value]
    return None if value is None else value.part(groups)


def _drawn(errors: Linear, sampling: Linear) -> Linear:
    """Add the noise of drawing the target. Both variances follow the same truth, in full."""
    both = errors._replace(
        variance=errors.variance + sampling.variance,
        slope=errors.slope + sampling.slope,
        unseen=np.maximum(errors.unseen, sampling.unseen),
    )
    # Where limits discount the slope, this curvature alone would make the added variance negative.
    return both._replace(curvature=errors.curvature + sampling.curvature * both.seen_share(Z_95))
