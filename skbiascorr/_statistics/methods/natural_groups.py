"""Class sizes under the mixed model of natural groups: the sums of the items' probabilities."""

from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, in_use, multiply, ratio, rescale, sum_by
from ..decomposition import close_gaps
from ..design_effects import Clustering, split_effects
from ..drift import TYPICAL_CORRELATION
from ..groups.mixed_model import (
    Effects,
    GroupSums,
    Rows,
    item_probabilities,
    sum_groups,
    sum_outer,
)
from ..groups.reference import Reference
from ..limits import Linear
from ..target import Items, Sums, Target
from .estimate import Estimate, are_graded

# The share of a size's variance that follows `size * (total - size)` as Wilson's does; the rest is
# constant. With all of it, limits stop just short of the many real groups that lack a class.
_WILSON_SHARE = 0.5
_RAW_COUNT_WEIGHT = 0.6  # at most; more helps tiny audits and harms new groups
# The model's quirks are independent between classes, but those of neighbouring grades go together.
# So a mean counts them this many more times. Real grades need from 1 to 3.
_GRADED_QUIRKS = 2.0
_SWEEPS = 30  # of proportional fitting; what they leave is closed directly
_UNSEEN_SHARE = 0.7  # of an unseen error's effect, since the smoothed probabilities allow for some


class GroupSizes(NamedTuple):
    """Sizes whose error in group g is `own[g] + loadings[g] @ shared`, all independent."""

    sizes: Floats  # (groups, classes)
    covariance: Floats  # (groups, classes, classes): of the own part
    loadings: Floats  # (groups, classes, parameters): on standard normals that groups share
    quirks: Floats  # the part of `covariance` that comes from each group's own log odds

    def variance(self, group_weights: Floats | None, class_weights: Floats) -> Floats:
        covariance, quirks, loadings = self.covariance, self.quirks, self.loadings
        if group_weights is not None:
            used = in_use(group_weights)
            squares = group_weights[None, used] ** 2
            covariance, quirks = (
                np.tensordot(squares, own[used], 1) for own in (covariance, quirks)
            )
            loadings = np.tensordot(group_weights[used], loadings[used], 1)
        own = np.vecdot(class_weights @ covariance, class_weights)
        if (graded := are_graded(class_weights)).any():
            own += _GRADED_QUIRKS * graded * np.vecdot(class_weights @ quirks, class_weights)
        return np.maximum(own, 0) + ((class_weights @ loadings) ** 2).sum(axis=-1)


class OwnLabels(NamedTuple):
    """The labels of the target's groups, with the weight of the target that each stands for."""

    classes: Indices
    rows: Rows  # whose groups are the target's
    effects: Effects  # of those groups, as they apply to these rows


class NaturalGroups(Estimate):
    """Each group borrows from the others. Inside, cells are (groups, strata, outputs, classes).

    `class_labels` is the number of labels of each class behind `effects`.
    """

    is_posterior = True
    _heaviest: Floats | float = 0.0  # the weight behind one label, where groups do not borrow

    def __init__(
        self,
        target: Target,
        reference: Reference,
        effects: Effects,
        class_labels: Floats,
        own_labels: OwnLabels | None = None,
        clustering: Clustering | None = None,
    ) -> None:
        self.target, self.output_counts = target, target.output_counts
        self.item_size = target.tally.item_size
        self.confounded = np.zeros(len(class_labels), bool)
        self._class_labels, self._own_labels = class_labels, own_labels
        self._effects = effects
        self._probabilities = partial(_probabilities, reference, effects.coefficients)
        if target.has_scores or target.audited:
            *sums, cells = target.add_up(partial(_sum_items, self._probabilities))
        else:
            *sums, cells = _sum_table(self._probabilities, target)
        self._sums, self._known = GroupSums(*sums), _known_cells(target, len(class_labels))

        shares = ratio(cells, cells.sum(axis=3, keepdims=True))
        _, on_errors, self._on_sizes = split_effects(clustering, target, shares)
        self._sums = self._sums._replace(noise=self._sums.noise * on_errors.max(1)[:, None, None])
        derivatives = self._sums.information[:, :-1]
        covariance = self._sums.noise + derivatives @ effects.covariance @ derivatives.mT
        quirks = derivatives @ effects.unresolved @ derivatives.mT
        self._model = GroupSizes(
            self._sums.sizes, covariance, derivatives @ effects.loadings, quirks
        )

        self._fitted = cells
        self._raw_weight = 0.0 if own_labels is None else _raw_count_weight(self._model, cells)
        self._open_sizes = _towards_raw(cells.sum(axis=1), self._raw_weight).sum(axis=1)
        self._known_sizes = self._known.sum(axis=(1, 2))
        self.sizes = self.unconstrained = self._open_sizes + self._known_sizes
        self._open_total = self._open_sizes.sum(axis=1)
        self._unit = self.item_size[:, 0] / 2 * (self._open_total > 0)
        self._moved_by = np.zeros_like(self.sizes)

    def move_to(self, sizes: Floats) -> None:
        """Take these sizes as far as the labels allow, and leave the limits where they are."""
        self._open_sizes = rescale(sizes - self._known_sizes, self._open_total)
        self.sizes = self._open_sizes + self._known_sizes
        self._moved_by = self.sizes - self.unconstrained
        for cached in ("decomposition", "_open", "_class_factors"):
            vars(self).pop(cached, None)

    @cached_property
    def decomposition(self) -> Floats:
        return self.stratum_decompositions.sum(axis=1)

    @property
    def stratum_decompositions(self) -> Floats:
        return (self._open + self._known).mT

    @property
    def population_unit(self) -> Floats:
        tally, cells = self.target.tally, self._open + self._known
        squares = (ratio(tally.squares, tally.counts)[..., None] * cells).sum(axis=(1, 2))
        return (squares + self.item_size**2) / (self.sizes + self.item_size) * self._on_sizes

    def errors(
        self, group_weights: Floats | None, class_weights: Floats | None, population: bool
    ) -> Linear:
        weights = np.eye(self.sizes.shape[1]) if class_weights is None else class_weights
        open_sizes, spread = self._open_sizes - self._moved_by, np.ptp(weights, axis=1)
        if group_weights is not None:
            return self._contrast(group_weights, weights)

        # How far the estimate could fall, and rise; and the labels that speak against each.
        ends = np.stack([weights - weights.min(1)[:, None], weights.max(1)[:, None] - weights]).mT
        room, labels = open_sizes @ ends, ratio(self._class_labels[None] @ ends, spread)
        variance = self._model.variance(None, weights)
        growth = _WILSON_SHARE * ratio(variance, room[0] * room[1])
        return Linear.of(
            (self.sizes - self._moved_by) @ weights.T,
            variance,
            slope=growth * (room[1] - room[0]),
            curvature=-growth,
            unit=self._unit[:, None] * spread,
            unseen=_UNSEEN_SHARE * np.maximum(room / (labels + 1), self._heaviest * spread),
        ).moved(self.sizes @ weights.T)

    def cell_errors(self, population: bool) -> Linear:
        """A cell's logit errs as its class's does, as its output's labels do, and by a quirk."""
        cells = self._open.sum(axis=1).mT
        counts = cells.sum(axis=1, keepdims=True)
        derivatives = cells * (1 - ratio(cells, counts))
        sizes = self.errors(None, None, population)
        shares = ratio(derivatives, derivatives.sum(axis=2, keepdims=True))
        variance = shares**2 * sizes.variance[..., None]
        labels = self._class_labels.sum() * ratio(counts.sum(axis=0), counts.sum())
        correlation = TYPICAL_CORRELATION + 1 / (labels + 1)
        variance += derivatives * (self.item_size[..., None] + correlation * counts)
        growth = _WILSON_SHARE * ratio(variance, derivatives * counts)
        return Linear.of(
            self.decomposition,
            variance,
            slope=growth * (counts - 2 * cells),
            curvature=-growth,
            unit=self.item_size[..., None] * (counts > 0),
            unseen=_UNSEEN_SHARE * np.stack([cells, counts - cells]) / (labels + 1),
        )

    def rates(self, population: bool) -> Linear:
        return rates_of_cells(self, self.cell_errors(population), self.target.audited)

    def size_bounds(self, z: float, population: bool) -> Floats:
        known = self._known_sizes * (not population)
        return np.stack([known, known + self.total - known.sum(axis=1, keepdims=True)])

    def cell_bounds(self, population: bool) -> Floats:
        if population:
            return super().cell_bounds(population)
        known = self._known.sum(axis=1).mT
        return np.stack([known, known + self._open.sum(axis=(1, 3))[:, None]])

    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        chosen = items.select(rows)
        (own, fitted), (kept, gap_shares) = self._refitted(chosen), self._item_gaps
        fitted = fitted * kept[own.groups]
        fitted += (1 - fitted.sum(axis=1, keepdims=True)).clip(0) * gap_shares[own.groups]
        if chosen.truth is None:
            return fitted
        truth = chosen.truth[:, None]
        return np.where(truth < 0, fitted, truth == np.arange(fitted.shape[1]))

    def loadings(self, groups: Indices) -> Floats:
        return self._model.loadings[groups]

    @cached_property
    def unborrowed(self) -> Estimate:
        if self._own_labels is None:
            return self
        (direct, heaviest), twin = self._direct, copy(self)
        for cached in ("covariances", "standard_errors"):
            vars(twin).pop(cached, None)
        twin._model, twin._heaviest, twin.is_posterior = direct, heaviest[:, None], False
        twin._open_sizes, twin._moved_by = self._open_sizes - self._moved_by, 0 * self._moved_by
        twin.unconstrained = direct.sizes + self._known_sizes
        twin.sizes = self._known_sizes + rescale(direct.sizes, self._open_total)
        return twin

    @cached_property
    def _class_factors(self) -> Floats:
        """Which bring the fitted cells to the sizes. The odds of error stay as the labels show."""
        factors = np.ones_like(self.sizes)
        cells = self._fitted.reshape(len(factors), -1, factors.shape[1])
        counts = cells.sum(axis=2)
        for _ in range(_SWEEPS if self._raw_weight or self._moved_by.any() else 0):
            reach = multiply(cells.mT, ratio(counts, multiply(cells, factors)))
            factors = ratio(self._open_sizes, reach, 1.0)
        return factors

    def _refitted(self, items: Items) -> tuple[Rows, Floats]:
        rows, fitted = self._probabilities(items)
        return rows, rescale(fitted * self._class_factors[rows.groups], np.ones(len(fitted)))

    @cached_property
    def _item_gaps(self) -> tuple[Floats, Floats]:
        """The share of each class that items keep, and how the rest is dealt, to meet the sizes."""
        sums = self.target.add_up(partial(_sum_items, self._refitted))[0]
        gaps = np.maximum(self._open_sizes - sums, 0)
        kept = np.minimum(ratio(self._open_sizes, sums, 1.0), 1)
        return kept, ratio(gaps, gaps.sum(axis=1, keepdims=True))

    @cached_property
    def _open(self) -> Floats:
        """The cells of the items that have no label."""
        counts = self._fitted.sum(axis=3)
        cells = rescale(self._fitted * self._class_factors[:, None, None], counts)
        table = cells.reshape(len(cells), -1, cells.shape[3]).mT
        return close_gaps(table, self._open_sizes, table.sum(axis=1)).mT.reshape(cells.shape)

    def _contrast(self, group_weights: Floats, class_weights: Floats) -> Linear:
        (direct, heaviest), spread = self._direct, np.ptp(class_weights, axis=1)
        sizes = group_weights @ direct.sizes + group_weights @ self._known_sizes
        # One unseen error moves its own group by its weight, or every group through the model.
        through_model = group_weights @ self._open_total / self._class_labels.sum()
        unseen = max(np.abs(group_weights * heaviest).max(), abs(through_model))
        return Linear.of(
            (class_weights @ sizes)[None],
            direct.variance(group_weights, class_weights),
            unit=np.abs(group_weights * self._unit).max() * spread,
            unseen=_UNSEEN_SHARE * unseen * spread,
        )

    @cached_property
    def _direct(self) -> tuple[GroupSizes, Floats]:
        """A survey's regression estimator, and the most weight behind one label of each group.

        Borrowing would flatten a real difference between groups, so contrasts add back the
        weighted residuals of each group's own labels.
        """
        n_groups, n_classes = self.sizes.shape
        heaviest = np.zeros(n_groups)
        if self._own_labels is None:
            return self._model, heaviest
        (classes, rows, own), sums, effects = self._own_labels, self._sums, self._effects
        assert rows.squares is not None
        np.maximum.at(heaviest, rows.groups, ratio(rows.squares, rows.counts))
        fitted = item_probabilities(rows, own.coefficients)
        expanded, residuals = (
            sum_groups(rows, fitted, n_groups),
            np.eye(n_classes)[classes] - fitted,
        )
        sizes = sums.sizes + sum_by(rows.groups, n_groups, residuals, rows.counts)

        # The model's variance is steady with few labels, and the residuals' holds if it is wrong.
        sampling = (expanded.noise + sum_outer(rows.groups, n_groups, residuals, rows.squares)) / 2

        # An error in the coefficients cancels as far as the labels resemble the other items.
        of_target, of_labels = sums.information[:, :-1], expanded.information[:, :-1]
        apart = (heaviest > 0)[:, None, None] * (of_target @ effects.context_error @ of_target.mT)
        remaining = of_target - of_labels
        covariance = sums.noise + sampling + remaining @ effects.covariance @ remaining.mT + apart
        loadings = of_target @ effects.loadings - of_labels @ own.loadings
        quirks = remaining @ effects.unresolved @ remaining.mT
        return GroupSizes(sizes, covariance, loadings, quirks), heaviest


def rates_of_cells(estimate: Estimate, cells: Linear, by_output: bool) -> Linear:
    """Cells as shares of their output or, by the delta method, of their class."""
    if by_output:
        return cells.times(ratio(1, estimate.output_counts[:, None], np.nan))
    rates, whole = estimate.error_rates, cells.variance.sum(axis=2, keepdims=True)
    variance = (1 - rates) ** 2 * cells.variance + rates**2 * (whole - cells.variance)
    cells = Linear.of(cells.estimate, variance, unit=cells.unit, unseen=cells.unseen.max(axis=0))
    return cells.times(ratio(1, estimate.sizes[..., None], np.nan))


Probabilities = Callable[[Items], tuple[Rows, Floats]]


def _probabilities(reference: Reference, coefficients: Floats, items: Items) -> tuple[Rows, Floats]:
    """The items that are not labelled as rows, and every item's probabilities in its group."""
    groups, kinds = np.divmod(items.cells, items.shape[1] * items.shape[2])
    weights = np.ones(len(groups)) if items.weights is None else items.weights
    weights = weights if items.truth is None else weights * (items.truth < 0)
    squares = None if items.weights is None else weights**2
    rows = Rows(reference(kinds, items.scores), groups, weights, squares)
    return rows, item_probabilities(rows, coefficients)


def _sum_items(probabilities: Probabilities, items: Items) -> Sums:
    return _sums(items, *probabilities(items))


def _sum_table(probabilities: Probabilities, target: Target) -> Sums:
    """Labels need no pass over the items: each cell of the tally is a row."""
    counts, squares = target.tally.counts, target.tally.squares
    cells = np.flatnonzero(counts)
    blocks, outputs = np.divmod(cells, counts.shape[2])
    n_groups, n_strata, n_outputs = counts.shape
    items = Items((n_groups, n_strata, n_outputs), outputs, blocks=blocks)
    rows, fitted = probabilities(items)
    return _sums(
        items, rows._replace(counts=counts.flat[cells], squares=squares.flat[cells]), fitted
    )


def _sums(items: Items, rows: Rows, fitted: Floats) -> Sums:
    cells = sum_by(items.cells, items.n_blocks * items.shape[2], fitted, rows.counts)
    return *sum_groups(rows, fitted, items.shape[0]), cells.reshape(*items.shape, fitted.shape[1])


def _known_cells(target: Target, n_classes: int) -> Floats:
    shape = *target.tally.counts.shape, n_classes
    if not target.audited:
        return np.zeros((*shape[:1], 1, shape[2], n_classes))
    (items,) = target.folds
    assert items.truth is not None
    audited = items.truth >= 0
    weights = None if items.weights is None else items.weights[audited]
    cells = np.bincount((items.cells * n_classes + items.truth)[audited], weights, np.prod(shape))
    return cells.reshape(shape).astype(float)


def _towards_raw(cells: Floats, weight: float) -> Floats:
    """Shrink (groups, outputs, classes) to the class that was output."""
    own = np.eye(*cells.shape[1:])
    weights = weight * own.any(axis=1, keepdims=True)
    return cells + weights * (own * cells.sum(axis=2, keepdims=True) - cells)


def _raw_count_weight(model: GroupSizes, cells: Floats) -> float:
    """A correction that the shared error alone could explain is better left partly undone."""
    n_classes = cells.shape[3]
    cells, totals = cells[:, :, :n_classes].sum(axis=1), model.sizes.sum(axis=1, keepdims=True)
    correction = (ratio(cells.sum(axis=1) - cells.sum(axis=2), totals) ** 2).sum()
    noise = ratio(np.vecdot(model.loadings, model.loadings), totals**2).sum()
    return float(np.minimum(ratio(noise, correction), _RAW_COUNT_WEIGHT))
