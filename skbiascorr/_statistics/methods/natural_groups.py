"""Class sizes under the mixed model of natural groups: the sums of the items' probabilities."""

from copy import copy
from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices, multiply, ratio, rescale, sum_by
from ..decomposition import close_gaps
from ..design_effects import Clustering, split_effects
from ..drift import TYPICAL_CORRELATION
from ..groups.group_sizes import GroupSizes, ModelledTarget, OwnLabels
from ..groups.mixed_model import ModelledGroups, TypicalGroups
from ..groups.reference import Reference
from ..groups.rows import Rows
from ..groups.target_sums import fit_items, known_cells, sum_target
from ..limits import Linear
from ..target import Items, Sums, Target
from ..threads import blocks, by_blocks
from .estimate import Estimate, are_graded

# The share of a size's variance that follows `size * (total - size)` as Wilson's does; the rest is
# constant. With all of it, limits stop just short of the many real groups that lack a class.
_WILSON_SHARE = 0.5
_RAW_COUNT_WEIGHT = 0.6  # at most; more helps tiny audits and harms new groups
_SWEEPS = 30  # of proportional fitting; what they leave is closed directly
_UNSEEN_SHARE = 0.7  # of an unseen error's effect, since the smoothed probabilities allow for some


class NaturalGroups(Estimate):
    """Each group borrows from the others. Inside, cells are (groups, strata, outputs, classes).

    `class_labels` is the number of labels of each class behind the `modelled` groups.
    """

    is_posterior = True
    _by_group = (
        *("_coefficients", "_sums", "_known", "_known_sizes", "_model", "_direct"),
        *("_moved_by", "_on_sizes", "_open_sizes", "_open_total", "_unit"),
    )

    def __init__(
        self,
        target: Target,
        reference: Reference,
        modelled: ModelledGroups | TypicalGroups,
        class_labels: Floats,
        own_labels: OwnLabels | None = None,
        clustering: Clustering | None = None,
    ) -> None:
        self.target, self.output_counts = target, target.output_counts
        self.item_size = target.tally.item_size
        self.confounded = np.zeros(len(class_labels), bool)
        self._class_labels, self._reference = class_labels, reference
        self._coefficients, n_classes = modelled.coefficients(), len(class_labels)
        self._sums = sum_target(target, reference, self._coefficients)
        self._known = known_cells(target, n_classes)

        def margins(groups: slice) -> tuple[Floats, Floats]:
            """The sizes, and how far they are from the counts of the outputs that are classes."""
            sizes, *_, cells = self._sums[groups]
            classed = cells[:, :, :n_classes]
            return sizes, np.einsum("gsyc->gc", classed) - np.einsum("gsyc->gy", classed)

        n_groups = len(self.output_counts)
        sizes, correction = by_blocks(margins, blocks(n_groups, reference.table.size), n_groups)
        shares: Floats = np.zeros(0)
        if target.clustered:
            cells = self._fitted
            shares = ratio(cells, cells.sum(axis=3, keepdims=True))
        _, on_errors, self._on_sizes = split_effects(clustering, target, shares)
        modelled_target = ModelledTarget(self._sums, on_errors.max(axis=1)[:, None, None], modelled)
        self._model = self._direct = GroupSizes.borrowing(sizes, modelled_target)
        self._raw_weight, self._open_sizes = 0.0, sizes
        if own_labels is not None:
            self._direct = GroupSizes.direct(sizes, modelled_target, own_labels)
            self._raw_weight = _raw_count_weight(self._model, correction)
            self._open_sizes = np.maximum(sizes - self._raw_weight * correction, 0)
        self._has_labels = own_labels is not None
        self._moved_by: Floats = np.broadcast_to(0.0, sizes.shape)
        self._known_sizes = self._moved_by
        self.sizes = self.unconstrained = self._open_sizes
        unlabelled = self.output_counts.sum(axis=0)
        if target.audited:
            unlabelled = np.maximum(unlabelled - np.einsum("gsyc->y", self._known), 0)
            self._known_sizes = np.einsum("gsyc->gc", self._known)
            self.sizes = self.unconstrained = self._open_sizes + self._known_sizes
        self._output_labels = class_labels.sum() * ratio(unlabelled, unlabelled.sum())
        self._open_total = self._open_sizes.sum(axis=1)
        self._unit = self.item_size[:, 0] / 2 * (self._open_total > 0)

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
        variance = self._model.variance(None, weights, are_graded(weights))
        heaviest = self._model.heaviest[:, None] * spread
        growth = _WILSON_SHARE * ratio(variance, room[0] * room[1])
        return Linear.of(
            (self.sizes - self._moved_by) @ weights.T,
            variance,
            slope=growth * (room[1] - room[0]),
            curvature=-growth,
            unit=self._unit[:, None] * spread,
            unseen=_UNSEEN_SHARE * np.maximum(room / (labels + 1), heaviest),
        ).moved(self.sizes @ weights.T)

    def cell_errors(self, population: bool) -> Linear:
        """A cell's logit errs as its class's does, as its output's labels do, and by a quirk."""
        cells = self._open.sum(axis=1).mT
        counts = cells.sum(axis=1, keepdims=True)
        derivatives = cells * (1 - ratio(cells, counts))
        sizes = self.errors(None, None, population)
        shares = ratio(derivatives, derivatives.sum(axis=2, keepdims=True))
        variance = shares**2 * sizes.variance[..., None]
        labels = self._output_labels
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
        return self._model.spread(groups).loadings

    @cached_property
    def unborrowed(self) -> Estimate:
        if not self._has_labels:
            return self
        direct, twin = self._direct, copy(self)
        for cached in ("covariances", "standard_errors"):
            vars(twin).pop(cached, None)
        twin._model, twin.is_posterior = direct, False
        twin._open_sizes, twin._moved_by = self._open_sizes - self._moved_by, 0 * self._moved_by
        twin.unconstrained = direct.sizes + self._known_sizes
        twin.sizes = self._known_sizes + rescale(direct.sizes, self._open_total)
        return twin

    @property
    def _fitted(self) -> Floats:
        return self._sums[:][-1]

    @cached_property
    def _class_factors(self) -> Floats:
        """Which bring the fitted cells to the sizes. The odds of error stay as the labels show."""
        factors = np.ones_like(self.sizes)
        if not (self._raw_weight or self._moved_by.any()):
            return factors
        cells = self._fitted.reshape(len(factors), -1, factors.shape[1])
        counts = cells.sum(axis=2)
        for _ in range(_SWEEPS):
            reach = multiply(cells.mT, ratio(counts, multiply(cells, factors)))
            factors = ratio(self._open_sizes, reach, 1.0)
        return factors

    def _refitted(self, items: Items) -> tuple[Rows, Floats]:
        rows, (fitted, _) = fit_items(self._reference, self._coefficients, items)
        return rows, rescale(fitted * self._class_factors[rows.groups], np.ones(len(fitted)))

    def _sum_refitted(self, items: Items) -> Sums:
        rows, fitted = self._refitted(items)
        return (sum_by(rows.groups, items.shape[0], fitted, rows.counts),)

    @cached_property
    def _item_gaps(self) -> tuple[Floats, Floats]:
        """The share of each class that items keep, and how the rest is dealt, to meet the sizes."""
        (sums,) = self.target.add_up(self._sum_refitted)
        gaps = np.maximum(self._open_sizes - sums, 0)
        kept = np.minimum(ratio(self._open_sizes, sums, 1.0), 1)
        return kept, ratio(gaps, gaps.sum(axis=1, keepdims=True))

    @cached_property
    def _open(self) -> Floats:
        """The cells of the items that have no label."""
        fitted = self._fitted
        cells = rescale(fitted * self._class_factors[:, None, None], fitted.sum(axis=3))
        table = cells.reshape(len(cells), -1, cells.shape[3]).mT
        return close_gaps(table, self._open_sizes, table.sum(axis=1)).mT.reshape(cells.shape)

    def _contrast(self, group_weights: Floats, class_weights: Floats) -> Linear:
        direct, spread = self._direct, np.ptp(class_weights, axis=1)
        sizes = group_weights @ direct.sizes + group_weights @ self._known_sizes
        # One unseen error moves its own group by its weight, or every group through the model.
        through_model = group_weights @ self._open_total / self._class_labels.sum()
        unseen = max(np.abs(group_weights * direct.heaviest).max(), abs(through_model))
        return Linear.of(
            (class_weights @ sizes)[None],
            direct.variance(group_weights, class_weights, are_graded(class_weights)),
            unit=np.abs(group_weights * self._unit).max() * spread,
            unseen=_UNSEEN_SHARE * unseen * spread,
        )


def rates_of_cells(estimate: Estimate, cells: Linear, by_output: bool) -> Linear:
    """Cells as shares of their output or, by the delta method, of their class."""
    if by_output:
        return cells.times(ratio(1, estimate.output_counts[:, None], np.nan))
    rates, whole = estimate.error_rates, cells.variance.sum(axis=2, keepdims=True)
    variance = (1 - rates) ** 2 * cells.variance + rates**2 * (whole - cells.variance)
    cells = Linear.of(cells.estimate, variance, unit=cells.unit, unseen=cells.unseen.max(axis=0))
    return cells.times(ratio(1, estimate.sizes[..., None], np.nan))


def _raw_count_weight(model: GroupSizes, correction: Floats) -> float:
    """A correction that the shared error alone could explain is better left partly undone."""
    totals = model.sizes.sum(axis=1, keepdims=True)
    noise, size = (ratio(own, totals**2).sum() for own in (model.shared_variance(), correction**2))
    return float(np.minimum(ratio(noise, size), _RAW_COUNT_WEIGHT))
