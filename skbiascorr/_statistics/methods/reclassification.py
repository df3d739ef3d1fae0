"""The reclassification method (equation 1), which is also the estimator of an audit.

Each output's items are split as its labelled items are. Where there are scores, the split is then
adjusted for how the target's scores differ from the labelled ones (a regression estimator).
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import Flags, Floats, Indices, members, ratio, rescale, sum_by
from ..by_group import MOST_KEPT
from ..decomposition import close_gaps
from ..design_effects import labelled_clustering, split_effects, sum_clusters_of
from ..limits import Linear, skew_slope
from ..samples import LabelledSample
from ..target import Items, Sums, Target
from ..threads import by_blocks, runs
from .estimate import Estimate
from .regression import regress

_STRATA, _CELLS = (-3,), (-3, -2)
_MOST_EXPECTED = 5  # a random sample misses a cell with more labels due under 1% of the time


class Reclassification(Estimate):
    """Arrays inside have the axes (groups, strata, outputs, classes); a cell is the first three.

    A sample with `groups` is an audit of each group; any other serves them all. `inside` says that
    the labelled items are among the target's. `fallback` splits the outputs that the sample lacks.
    `variation` is the correlation of errors within a group.
    """

    _latest: tuple[tuple[bytes, bool], Linear] | None = None
    _by_group = (
        *("_counts", "_items", "_squares", "_carried", "_missing", "_missed", "_score_gap"),
        *("_surprise", "_cells", "_known", "_open", "_open_sizes", "_unmoved"),
    )

    def __init__(
        self,
        sample: LabelledSample,
        target: Target,
        inside: bool,
        fallback: Floats,
        variation: float = 0.0,
    ) -> None:
        tally = target.tally
        self.sample, self.target, self._variation = sample, target, variation
        self.output_counts = target.output_counts
        self.item_size = tally.item_size
        self.confounded = np.zeros(sample.shape[0], bool)
        self._counts = counts = tally.counts[..., None]
        self._items, self._squares = tally.items[..., None], tally.squares[..., None]

        self._is_audit = sample.groups is not None
        stakes = counts if self._is_audit else counts.sum(axis=0, keepdims=True)
        self.fit = fit = regress(sample, stakes, fallback, self._items)
        # A test set is not inside each of several groups, nor inside a target with fewer items.
        fits_inside = len(counts) == 1 and bool((fit.items < self._items + 1e-9).all())
        self.inside = self._is_audit or (inside and fits_inside)

        self._carried, missing = counts * (fit.items > 0), counts * (fit.items == 0)
        if self._is_audit:
            self._carried, missing = _carry_over(counts, self._items, fit.items)
        self._score_gap: Floats = np.zeros((1, 1, 1, sample.shape[0]))
        if sample.scores is not None:
            mean_scores = ratio(target.add_up(_sum_scores)[0], counts)
            self._score_gap = (mean_scores - fit.mean_scores) * (fit.items > 0)
        self._surprise = fit.shares + fit.slope * self._score_gap - fallback
        self._cells = counts * fallback + self._carried * self._surprise
        self.unconstrained = self._cells.sum(axis=_CELLS)

        self._missing = missing  # for which no label stands
        self._missed = counts * (fit.items == 0) - missing  # by chance, and carried by other cells
        if sample.left_out is not None:
            self._missing = missing + sample.left_out[..., None] * (fit.items > 0)

        # Labels are facts, so only the rest of the target is estimated.
        self._known = self._known_weights().sum(axis=1)
        self._open = self.output_counts - self._known.sum(axis=-1)
        self._open[self._open < 1e-12 * self.output_counts] = 0  # rounding
        known = self._known.sum(axis=1)
        self._open_sizes = rescale(self.unconstrained - known, self._open.sum(axis=1))
        self.sizes = self._unmoved = known + self._open_sizes

    def part(self, groups: Indices) -> "Reclassification":
        part = super().part(groups)
        assert isinstance(part, Reclassification)
        part._latest = None
        if self.sample.groups is not None:
            rows, places = members(self.sample.groups, groups, len(self.sizes))
            part.sample = replace(self.sample.select(rows), groups=places)
            part.fit = self.fit.part(groups, rows, places)
        return part

    def move_to(self, sizes: Floats) -> None:
        """Take these sizes as far as the labels allow, and leave the limits where they are."""
        known = self._known.sum(axis=1)
        self._open_sizes = rescale(sizes - known, self._open.sum(axis=1))
        self.sizes = known + self._open_sizes
        vars(self).pop("decomposition", None)

    @cached_property
    def decomposition(self) -> Floats:
        cells = rescale(self._cells.sum(axis=1) - self._known, self._open).mT
        return self._known.mT + close_gaps(cells, self._open_sizes, self._open)

    @property
    def stratum_decompositions(self) -> Floats:
        known = self._known_weights()
        rest = np.maximum(self._counts[..., 0] - known.sum(axis=-1), 0)
        cells = rescale(self._cells - known, rest)
        # Within each output, the strata keep their own items and add up to the decomposition.
        n_groups, n_strata, n_outputs, n_classes = cells.shape
        estimated = (self.decomposition.mT - self._known).reshape(-1, n_classes)
        tables = cells.transpose(0, 2, 3, 1).reshape(-1, n_classes, n_strata)
        tables = close_gaps(tables, estimated, rest.mT.reshape(-1, n_strata))
        return known.mT + tables.reshape(n_groups, n_outputs, n_classes, n_strata).swapaxes(1, 3)

    @property
    def population_unit(self) -> Floats:
        squares, weights = (
            (part * self.fit.shares).sum(axis=_CELLS) for part in (self._squares, self._counts)
        )
        class_item_sizes = (squares + self.item_size**2) / (weights + self.item_size)
        return class_item_sizes * self._cluster_effects(np.eye(self.sample.shape[0]))[2][:, 0, 0]

    def errors(
        self, group_weights: Floats | None, class_weights: Floats | None, population: bool
    ) -> Linear:
        weights = np.eye(self.sample.shape[0]) if class_weights is None else class_weights
        if group_weights is not None and not self._is_audit:
            errors = self._errors(weights, _CELLS, population, group_weights)
        else:
            errors = self._group_errors(weights, population).weighted_sum(group_weights)
        if group_weights is None:
            return errors._replace(estimate=self._unmoved @ weights.T).moved(self.sizes @ weights.T)
        return errors._replace(estimate=(group_weights @ self.unconstrained @ weights.T)[None])

    def cell_errors(self, population: bool) -> Linear:
        errors = self._errors(np.eye(self.sample.shape[0]), _STRATA, population)
        return errors.apply(lambda term: term.mT)._replace(estimate=self.decomposition)

    def hits(self) -> Linear:
        """Errors may cluster although those into a class and those out of it cancel."""
        sample, fit, hits = self.sample, self.fit, super().hits()
        if sample.clusters is None:
            return hits
        is_output = sample.outputs[:, None] == np.arange(sample.shape[0])
        residuals = (fit.residuals * is_output).sum(axis=1, keepdims=True)
        measured = labelled_clustering(
            residuals, fit.reach, sample.clusters, sample.groups, len(fit.items)
        )
        used = self._cluster_effects(np.eye(sample.shape[0]))[0][:, 0, 0].min(1, keepdims=True)
        return hits.inflated(np.maximum(measured.effect / used, 1))

    def rates(self, population: bool) -> Linear:
        """The share of each output that belongs to each class."""
        return self.cell_errors(population).times(ratio(1, self.output_counts[:, None], np.nan))

    def size_bounds(self, z: float, population: bool) -> Floats:
        if population:
            return np.stack([np.zeros_like(self.total), self.total])
        known = self._known.sum(axis=1)
        return np.stack([known, known + self._open.sum(axis=1, keepdims=True)])

    def cell_bounds(self, population: bool) -> Floats:
        if population:
            return super().cell_bounds(population)
        return np.stack([self._known, self._known + self._open[..., None]]).mT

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
        return rescale(fitted, np.ones(len(rows)))

    def loadings(self, groups: Indices) -> Floats:
        """On the test set's rows, which move a group as far as it has items in their cell."""
        if self._is_audit:
            return super().loadings(groups)
        fit = self.fit
        per_item = np.sqrt(ratio(fit.shares_of_cell, fit.worth.ravel()[fit.cells]))
        reach = self._carried[groups].reshape(len(groups), -1)[:, fit.cells] * per_item
        return sum_clusters_of(self.sample, reach[:, None] * fit.residuals.T)

    @property
    def rates_by_output(self) -> bool:
        return True

    def _known_weights(self) -> Floats:
        if self._is_audit:
            return self.fit.known
        # The weights that test items have in the target are known only if all are equal.
        are_equal = np.allclose(self._counts**2, self._squares * self._items, atol=0)
        are_known = self.inside and are_equal and self.sample.weights is None
        return self.fit.known * ratio(self._counts, self._items) * are_known

    def _group_errors(self, class_weights: Floats, population: bool) -> Linear:
        key = class_weights.tobytes(), population
        if self._latest is None or self._latest[0] != key:  # kept for a loop over contrasts
            n_groups, cells = len(self.sizes), self._cells[0].size

            def of_block(groups: slice) -> Linear:
                part = self if len(parts) == 1 else self.part(np.arange(n_groups)[groups])
                return part._errors(class_weights, _CELLS, population)

            parts = runs(n_groups, MOST_KEPT // (4 * cells))
            self._latest = key, Linear(*by_blocks(of_block, parts, n_groups, axis=-2))
        return self._latest[1]

    def _errors(
        self,
        class_weights: Floats,
        axes: tuple[int, ...],
        population: bool,
        group_weights: Floats | None = None,
    ) -> Linear:
        """The noise in a sum of cells (Tenenbein 1972; Olofsson et al. 2014).

        With `group_weights`, that is over groups which share one test set.
        """
        fit, counts, carried = self.fit, self._counts, self._carried
        labelled_effect, target_effect, _ = self._cluster_effects(class_weights)
        item_size = ratio(self._squares, counts)
        stake = ratio(counts, fit.worth)  # the weight behind a labelled item
        if self._is_audit:  # which may have missed the heaviest items
            stake = np.maximum(stake, item_size * ratio(self._items, fit.items))
        stake, unit = stake * labelled_effect, item_size * target_effect
        of_group = self._variation * counts**2
        is_open = self._open[:, None, :, None] > 0
        if population:
            exposure = counts * np.maximum(stake - unit, 0)
        elif self.inside:
            exposure = counts * stake * (1 - ratio(fit.items, self._items, 1.0)) * is_open
        else:
            exposure = counts * (stake + unit)
        exposure = exposure + of_group

        shares = fit.shares @ class_weights.T
        room = np.stack([shares - class_weights.min(axis=1), class_weights.max(axis=1) - shares])
        gaps = (carried * self._score_gap).sum(axes, keepdims=True) @ class_weights.T
        cells = Linear.of(
            np.zeros_like(counts),
            labelled_effect * (carried**2 - counts**2) * (self._surprise @ class_weights.T) ** 2,
            unit=unit * is_open * np.ptp(class_weights, axis=1),
            slack=room * self._missing,
        )
        reach, missed = ratio(carried, counts), self._missed
        if group_weights is not None:
            cells = cells.times(group_weights[:, None, None, None]).sum(-4)
            cells = cells.apply(lambda term: np.expand_dims(term, -4))
            net, gaps = (np.tensordot(group_weights, part, 1)[None] for part in (carried, gaps))
            exposure = labelled_effect * ratio(net**2, fit.worth)
            exposure += np.tensordot(
                group_weights**2, carried * unit * (not population) + of_group, 1
            )
            reach, missed, room = np.sign(net) + (net == 0), missed[:1], room.max(axis=0)

        # A labelled item moves the estimate by its residual times this.
        leverage = reach * np.sqrt(labelled_effect * ratio(exposure, fit.worth))
        variance = fit.moment(class_weights, 2)
        total = cells._replace(
            variance=cells.variance + variance * exposure,
            slope=leverage * skew_slope(fit.moment(class_weights, 3), variance),
            unseen=np.broadcast_to(
                room * np.hypot(leverage * fit.heaviest, missed / 2), cells.unseen.shape
            ),
        ).sum(axes)
        of_slope = (labelled_effect * fit.slope_variance * gaps**2).sum(axes)
        return total._replace(variance=total.variance + of_slope)

    def _cluster_effects(self, class_weights: Floats) -> tuple[Floats, ...]:
        """Factors on the variance of the labelled items, the target's errors and its true sizes."""
        sample, fit, labelled = self.sample, self.fit, None
        if sample.clusters is not None:
            residuals = fit.residuals @ class_weights.T
            labelled = labelled_clustering(
                residuals, fit.reach, sample.clusters, sample.groups, len(fit.items)
            )
        effects = split_effects(labelled, self.target, fit.shares @ class_weights.T)
        return tuple(effect[:, None, None] for effect in effects)


def _carry_over(counts: Floats, items: Floats, labelled: Floats) -> tuple[Floats, Floats]:
    """The weight that each labelled cell stands for, and the weight for which none stands.

    Arrays have the axes (groups, strata, outputs, 1). A cell that a random sample missed by chance
    is carried by the labelled cells of its stratum, or else of its group. Those that were likeliest
    to be missed themselves carry the most, as in the Horvitz-Thompson estimator.
    """
    carried, missing = counts * (labelled > 0), counts * (labelled == 0)
    for axes in ((2,), (1, 2)):
        expected = items * ratio(labelled.sum(axes, keepdims=True), items.sum(axes, keepdims=True))
        chance = np.exp(-np.minimum(expected, 100))
        taken = missing * _missed_by_chance(missing > 0, expected, axes)
        claims = carried * ratio(chance, 1 - chance)
        shares = ratio(claims, claims.sum(axes, keepdims=True))
        carried, missing = carried + shares * taken.sum(axes, keepdims=True), missing - taken
    return carried, missing


def _missed_by_chance(missed: Flags, expected: Floats, axes: tuple[int, ...]) -> Flags:
    """Tell bad luck from a part of the target that was left out, by cell and in their number."""
    due = (np.exp(-expected) * (expected > 0)).sum(axes, keepdims=True)
    are_few = missed.sum(axes, keepdims=True) <= due + 3 * np.sqrt(due) + 1
    return are_few & (expected > 0) & (expected < _MOST_EXPECTED)


def _sum_scores(items: Items) -> Sums:
    assert items.scores is not None
    sums = sum_by(items.cells, items.n_blocks * items.shape[2], items.scores, items.weights)
    return (sums.reshape(*items.shape, items.scores.shape[1]),)
