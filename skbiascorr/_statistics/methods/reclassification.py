"""The reclassification method (equation 1), which is also the estimator of an audit.

Each output's items are split as its labelled items are. Where there are scores, the split is then
adjusted for how the target's scores differ from the labelled ones (a regression estimator).
"""

from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices, ratio, sum_by
from ..decomposition import close_gaps
from ..design_effects import ClusterEffects, reclassification_effects
from ..labelling.audit import carry_over
from ..limits import Linear, contrast_slack
from ..samples import LabelledSample
from ..target import Items, Sums, Target
from .estimate import Estimate
from .regression import regress

_STRATA, _CELLS = (-3,), (-3, -2)


class Reclassification(Estimate):
    """Arrays inside have the axes (groups, strata, outputs, classes); a cell is the first three.

    A sample with `groups` is an audit of each group; any other serves them all. `inside` says that
    the labelled items are among the target's. `fallback` splits the outputs that the sample lacks.
    """

    unaudited: Estimate | None = None

    def __init__(
        self, sample: LabelledSample, target: Target, inside: bool, fallback: Floats
    ) -> None:
        tally = target.tally
        self.sample, self.target = sample, target
        self.output_counts = target.output_counts
        self.item_size = ratio(tally.squares.sum(axis=(1, 2))[:, None], self.total, 1.0)
        self.confounded = np.zeros(sample.shape[0], bool)
        self._counts = counts = tally.counts[..., None]
        self._items, self._squares = tally.items[..., None], tally.squares[..., None]

        self._is_audit = sample.groups is not None
        stakes = counts if self._is_audit else counts.sum(axis=0, keepdims=True)
        self.fit = fit = regress(sample, stakes, fallback)
        # A test set is not inside each of several groups, nor inside a target with fewer items.
        fits_inside = len(counts) == 1 and bool((fit.items < self._items + 1e-9).all())
        self.inside = self._is_audit or (inside and fits_inside)

        self._carried, missing = counts * (fit.items > 0), counts * (fit.items == 0)
        if self._is_audit:
            self._carried, missing = carry_over(counts, self._items, fit.items)
        self._score_gap = np.zeros_like(counts)
        if sample.scores is not None:
            mean_scores = ratio(target.add_up(_sum_scores)[0], counts)
            self._score_gap = (mean_scores - fit.mean_scores) * (fit.items > 0)
        self._surprise = fit.shares + fit.slope * self._score_gap - fallback
        self._cells = counts * fallback + self._carried * self._surprise
        self.unconstrained = self._cells.sum(axis=_CELLS)

        # How far a class's share of a cell could fall, and rise.
        self._room = np.stack([fit.shares, 1 - fit.shares])
        self._slack = self._room * missing
        self._missed = counts * (fit.items == 0) - missing

        # Labels are facts, so only the rest of the target is estimated.
        self._known = self._known_weights().sum(axis=1)
        self._open = self.output_counts - self._known.sum(axis=-1)
        self._open[self._open < 1e-12 * self.output_counts] = 0  # rounding
        known = self._known.sum(axis=1)
        self._open_sizes = _rescale(self.unconstrained - known, self._open.sum(axis=1))
        self.sizes = known + self._open_sizes

    @cached_property
    def decomposition(self) -> Floats:
        cells = _rescale(self._cells.sum(axis=1) - self._known, self._open).mT
        return self._known.mT + close_gaps(cells, self._open_sizes, self._open)

    @property
    def stratum_decompositions(self) -> Floats:
        known = self._known_weights()
        rest = np.maximum(self._counts[..., 0] - known.sum(axis=-1), 0)
        cells = _rescale(self._cells - known, rest)
        # Within each output, the strata keep their own items and add up to the decomposition.
        n_groups, n_strata, n_outputs, n_classes = cells.shape
        estimated = (self.decomposition.mT - self._known).reshape(-1, n_classes)
        tables = cells.transpose(0, 2, 3, 1).reshape(-1, n_classes, n_strata)
        tables = close_gaps(tables, estimated, rest.mT.reshape(-1, n_strata))
        return known.mT + tables.reshape(n_groups, n_outputs, n_classes, n_strata).swapaxes(1, 3)

    @property
    def error_rates(self) -> Floats:
        return ratio(self.decomposition, self.output_counts[:, None], np.nan)

    @cached_property
    def variance(self) -> Floats:
        slack = self._slack.sum(axis=(0, *_CELLS))
        return self._linear(self.sizes, _CELLS, False).variance + slack**2 / 12

    @property
    def population_unit(self) -> Floats:
        squares, weights = (
            (part * self.fit.shares).sum(axis=_CELLS) for part in (self._squares, self._counts)
        )
        class_item_sizes = (squares + self.item_size**2) / (weights + self.item_size)
        return class_item_sizes * self._effects.population[:, 0, 0]

    @property
    def drift_pvalues(self) -> Floats:
        return super().drift_pvalues if self.unaudited is None else self.unaudited.drift_pvalues

    def size_limits(self, z: float, population: bool) -> Floats:
        limits = self._linear(self.sizes, _CELLS, population).limits(z)
        known = self._known.sum(axis=1)
        return np.clip(limits, known, known + self._open.sum(axis=1, keepdims=True))

    def cell_limits(self, z: float, population: bool) -> Floats:
        limits = self._linear(self.decomposition.mT, _STRATA, population).limits(z)
        return np.clip(limits, self._known, self._known + self._open[..., None]).mT

    def rate_limits(self, z: float, population: bool) -> Floats:
        """For the share of each output that belongs to each class."""
        return ratio(self.cell_limits(z, population), self.output_counts[:, None], np.nan)

    def contrast(self, coefficients: Floats, population: bool) -> Linear:
        if self._is_audit:
            each, squared = self._linear(self.sizes, _CELLS, population), coefficients[:, None] ** 2
            variance = (squared * each.variance).sum(axis=0)
            guard = (squared * each.guard).max(axis=(0, 1))
        else:
            variance, guard = self._shared_noise(coefficients, population)
        is_open = self._open.any(axis=1, keepdims=True)
        half_item = (np.abs(coefficients)[:, None] * self.item_size * is_open).max(axis=0) / 2
        margin = contrast_slack(coefficients, self._slack.sum(axis=_CELLS)) + half_item
        return Linear(coefficients @ self.unconstrained, variance, np.stack([guard, guard]), margin)

    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        groups, strata = np.divmod(items.block_of_item[rows], items.shape[1])
        fit, cells = self.fit, (groups * self._is_audit, strata, items.outputs[rows])
        fitted = fit.shares[cells]
        if items.scores is not None and self.sample.scores is not None:
            slopes = (fit.slope * (fit.items > 0))[cells]
            fitted = fitted + slopes * (items.scores[rows] - fit.mean_scores[cells])
        if items.truth is not None:
            truth = items.truth[rows, None]
            fitted = np.where(truth < 0, fitted, truth == np.arange(fitted.shape[1]))
        return _rescale(fitted, np.ones(len(rows)))

    def _known_weights(self) -> Floats:
        if self._is_audit:
            return self.fit.known
        # The weights that test items have in the target are known only if all are equal.
        are_equal = np.allclose(self._counts**2, self._squares * self._items, atol=0)
        are_known = self.inside and are_equal and self.sample.weights is None
        return self.fit.known * ratio(self._counts, self._items) * are_known

    def _linear(self, estimate: Floats, axes: tuple[int, ...], population: bool) -> Linear:
        """The noise in a sum of cells (Tenenbein 1972; Olofsson et al. 2014)."""
        fit, effects, counts, carried = self.fit, self._effects, self._counts, self._carried
        item_size = ratio(self._squares, counts)
        stake = ratio(counts, fit.worth)  # the weight behind a labelled item
        if self._is_audit:  # which may have missed the heaviest items
            stake = np.maximum(stake, item_size * ratio(self._items, fit.items))
        stake, unit = stake * effects.labelled, item_size * effects.target
        if population:
            exposure = np.maximum(stake - unit, 0)
        elif self.inside:
            is_open = self._open[:, None, :, None] > 0
            exposure = stake * (1 - ratio(fit.items, self._items, 1.0)) * is_open
        else:
            exposure = stake + unit

        of_shares = fit.share_variance * fit.worth * counts * exposure
        of_missed = (carried**2 - counts**2) * self._surprise**2
        of_slope = fit.slope_variance * (carried * self._score_gap).sum(axes, keepdims=True) ** 2
        variance = (of_shares + effects.labelled * of_missed).sum(axis=axes)
        variance += (effects.labelled * of_slope).sum(axis=axes)

        # One unseen error moves a labelled item's stake, or half of a cell that was missed.
        at_stake = stake * exposure * ratio(carried, counts) ** 2 + self._missed**2 / 4
        guard = (self._room**2 * at_stake).max(axis=axes)
        margin = self._slack.sum(axis=axes) + unit.max(axis=axes) / 2
        return Linear(estimate, variance, guard, margin)

    def _shared_noise(self, coefficients: Floats, population: bool) -> tuple[Floats, Floats]:
        """A contrast's variance and guard, where one test set's noise is in every group."""
        fit, effects = self.fit, self._effects
        counts = np.tensordot(coefficients, self._carried, 1)
        gap = coefficients @ (self._carried * self._score_gap).sum(axis=_CELLS)
        exposure = effects.labelled * counts**2
        if not population:
            squares = np.tensordot(coefficients**2, self._squares * effects.target, 1)
            exposure = exposure + squares * fit.worth
        variance = (exposure * fit.share_variance).sum(axis=_CELLS)
        variance += (effects.labelled * fit.slope_variance)[0, 0] * gap**2
        return variance[0], ratio(effects.labelled * exposure, fit.worth**2).max(axis=(0, 1, 2))

    @cached_property
    def _effects(self) -> ClusterEffects:
        return reclassification_effects(self.target, self.fit.shares, self.fit.clustering)


def _rescale(values: Floats, totals: Floats) -> Floats:
    """Clip at zero, and scale the last axis to its total."""
    positive = np.maximum(values, 0)
    shares = ratio(positive, positive.sum(axis=-1, keepdims=True), 1 / values.shape[-1])
    return totals[..., None] * shares


def _sum_scores(items: Items) -> Sums:
    assert items.scores is not None
    cells = items.block_of_item * items.shape[2] + items.outputs
    sums = sum_by(cells, items.n_blocks * items.shape[2], items.scores, items.weights)
    return (sums.reshape(*items.shape, items.scores.shape[1]),)
