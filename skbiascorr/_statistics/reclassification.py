"""The reclassification method (equation 1), which is also the estimator of an audit.

Each output's items are split as its labelled items are. Where there are scores, the split is then
adjusted for how the target's scores differ from the labelled ones (a regression estimator).
"""

from functools import cached_property

import numpy as np

from .arrays import Floats, Indices, ratio, sum_by
from .clustering import sum_clusters, target_clustering
from .estimate import Estimate
from .linear import Linear, contrast_slack
from .regression import regress
from .samples import LabelledSample
from .target import Items, Sums, Target

_CELLS = (-3, -2)  # the axes of strata and outputs


class Reclassification(Estimate):
    """Arrays inside have the axes (groups, strata, outputs, classes).

    A sample with `groups` is an audit of each group; any other serves them all. `inside` says that
    the labelled items are among the target's. `fallback` splits the outputs that the sample lacks.
    """

    def __init__(
        self, sample: LabelledSample, target: Target, inside: bool, fallback: Floats
    ) -> None:
        tally = target.tally
        self.sample, self._target = sample, target
        self.output_counts = target.output_counts
        self.item_size = ratio(tally.squares.sum(axis=(1, 2))[:, None], self.total, 1.0)
        self.confounded = np.zeros(sample.shape[0], bool)
        self._counts, self._squares = tally.counts[..., None], tally.squares[..., None]

        self._shared = sample.groups is None
        stakes = tally.counts.sum(axis=0, keepdims=True) if self._shared else tally.counts
        n_samples, n_strata, n_outputs = stakes.shape
        self.fit = fit = regress(sample, (n_samples, n_strata, n_outputs), fallback, stakes)
        # A target with fewer items of some output cannot hold the test set, whatever was said.
        items = tally.items[..., None]
        self.inside = inside & ((fit.items - items).max(axis=_CELLS, keepdims=True) < 1e-9)
        self._unlabelled = np.where(self.inside, 1 - ratio(fit.items, items, 1.0), 1)

        self._score_gap = np.zeros((1, 1, 1, 1))
        if sample.scores is not None:
            gap = target.add_up(_sum_scores)[0] - self._counts * fit.mean_scores
            self._score_gap = gap * (fit.items > 0)
        cells = self._counts * fit.shares + fit.slope * self._score_gap
        self.unconstrained = cells.sum(axis=_CELLS)

        self._known = fit.known
        if self._shared:  # the weights that test items have in the target are known only if equal
            evenly = np.isclose(self._counts**2, self._squares * items).all(_CELLS, keepdims=True)
            numbers = fit.items * fit.shares * (sample.weights is None)
            self._known = numbers * ratio(self._counts, items) * (self.inside & evenly)
        self._open = np.maximum(self._counts - self._known.sum(axis=-1, keepdims=True), 0)
        surplus = np.maximum(cells - self._known, 0) + 1e-12 * self._counts * fit.shares
        self._open_shares = ratio(surplus, surplus.sum(axis=-1, keepdims=True))
        self._cells = self._known + self._open * self._open_shares
        self.sizes = self._cells.sum(axis=_CELLS)

    @cached_property
    def decomposition(self) -> Floats:
        return self._cells.sum(axis=1).mT

    @property
    def error_rates(self) -> Floats:
        return ratio(self.decomposition, self.output_counts[:, None], np.nan)

    @cached_property
    def variance(self) -> Floats:
        return self._linear(_CELLS, False).variance + self._slack.sum(axis=(0, *_CELLS)) ** 2 / 12

    @property
    def population_unit(self) -> Floats:
        return self.item_size * self._effects[2][:, 0, 0]

    def size_limits(self, z: float, population: bool) -> Floats:
        return self._limits(_CELLS, z, population)

    def cell_limits(self, z: float, population: bool) -> Floats:
        return self._limits((-3,), z, population).mT

    def rate_limits(self, z: float, population: bool) -> Floats:
        """For the share of each output that belongs to each class."""
        return ratio(self.cell_limits(z, population), self.output_counts[:, None], np.nan)

    def contrast(self, coefficients: Floats, population: bool) -> Linear:
        each, squared = self._linear(_CELLS, population), coefficients**2
        variance = squared @ each.variance
        guard = (squared[:, None] * each.guard).max(axis=(0, 1))
        if self._shared:
            # The test set's noise enters once, through the contrast of the output counts.
            fit, effect = self.fit, self._effects[0][0, 0]
            counts = np.tensordot(coefficients, self._counts, 1)
            gap = coefficients @ np.broadcast_to(self._score_gap.sum(_CELLS), self.sizes.shape)
            within = np.tensordot(squared, self._squares * self._effects[1], 1) * fit.worth[0]
            variance = ((effect * counts**2 + within) * fit.share_variance[0]).sum(axis=(0, 1))
            variance += (effect * fit.slope_variance[0, 0] * gap**2)[0]
            guard = ratio(effect * (effect * counts**2 + within), fit.worth[0] ** 2).max(
                axis=(0, 1)
            )
        half_item = (np.abs(coefficients)[:, None] * self.item_size).max(axis=0) / 2
        margin = contrast_slack(coefficients, self._slack.sum(axis=_CELLS)) + half_item
        return Linear(coefficients @ self.sizes, variance, np.stack([guard, guard]), margin)

    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        groups, strata = np.divmod(items.block_of_item[rows], items.shape[1])
        cells = groups, strata, items.outputs[rows]
        fitted = self._open_shares[cells]
        if items.scores is not None and self.sample.scores is not None:
            mean_scores = self.fit.mean_scores + ratio(self._score_gap, self._counts)
            slopes = np.broadcast_to(self.fit.slope * (self.fit.items > 0), self._counts.shape)
            fitted = np.maximum(
                fitted + slopes[cells] * (items.scores[rows] - mean_scores[cells]), 0
            )
        if items.truth is not None:
            truth = items.truth[rows, None]
            fitted = np.where(truth < 0, fitted, truth == np.arange(fitted.shape[1]))
        return ratio(fitted, fitted.sum(axis=1, keepdims=True), 1 / fitted.shape[1])

    def _limits(self, axes: tuple[int, ...], z: float, population: bool) -> Floats:
        known = self._known.sum(axis=axes)
        limits = self._linear(axes, population).limits(z)
        return np.clip(limits, known, known + self._open.sum(axis=axes))

    def _linear(self, axes: tuple[int, ...], population: bool) -> Linear:
        """The sum of the cells over some axes (Tenenbein 1972; Olofsson et al. 2014)."""
        fit, (test_effect, target_effect, _) = self.fit, self._effects
        stake = ratio(self._counts, fit.worth) * test_effect  # the weight behind a labelled item
        unit = ratio(self._squares, self._counts) * target_effect
        if population:
            exposure = np.maximum(stake - unit, 0)
        else:
            exposure = np.where(self.inside, stake * self._unlabelled, stake + unit)
        variance = (fit.share_variance * fit.worth * self._counts * exposure).sum(axis=axes)
        gap = self._score_gap.sum(axis=axes, keepdims=True)
        variance += (test_effect * fit.slope_variance * gap**2).sum(axis=axes)
        harm = np.stack([fit.shares, 1 - fit.shares]) ** 2
        guard = (harm * stake * exposure).max(axis=axes)
        margin = self._slack.sum(axis=axes) + unit.max(axis=axes) / 2
        return Linear(self._cells.sum(axis=axes), variance, guard, margin)

    @cached_property
    def _slack(self) -> Floats:
        """Items of an output with no labelled item could be of any class."""
        shares = self.fit.shares
        return np.stack([shares, 1 - shares]) * self._counts * (self.fit.items == 0)

    @cached_property
    def _effects(self) -> tuple[Floats, Floats, Floats]:
        """Of clusters on the labelled items, on the target's errors and on its true sizes."""
        labelled = self.fit.clustering
        test_effect = target_effect = population_effect = np.ones((1, 1))
        if labelled is not None:
            test_effect = labelled.effect
        if self._target.clustered:
            sums, groups, strata = sum_clusters(self._target, Items.sum_outputs)
            shares = ratio(self._cells, self._counts)
            amounts = np.einsum("ny,nyc->nc", sums, shares[groups, strata])
            spread = (shares - ratio(self.sizes, self.total)[:, None, None]) ** 2
            independent = (self._squares * spread).sum(axis=_CELLS)
            seen = target_clustering(
                amounts, sums.sum(axis=1), groups, self.item_size * self.total, independent
            )
            target_effect = seen.size
            if labelled is not None:
                target_effect = labelled.effect_in_clusters_of(seen.size, seen.size)
            population_effect = np.maximum(seen.effect, target_effect)
        return (
            test_effect[:, None, None],
            target_effect[:, None, None],
            population_effect[:, None, None],
        )


def _sum_scores(items: Items) -> Sums:
    assert items.scores is not None
    cells = items.block_of_item * items.shape[2] + items.outputs
    sums = sum_by(cells, items.n_blocks * items.shape[2], items.scores, items.weights)
    return (sums.reshape(*items.shape, items.scores.shape[1]),)
