"""The misclassification method, for labels and for probabilities alike."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..amounts import Features, Moments, OneHot
from ..arrays import Floats, Indices, batches, in_use, multiply, of_groups, ratio, weighted_sum
from ..decomposition import decompose
from ..design_effects import DesignEffects, sum_clusters_of
from ..drift import DriftTest, Misfit
from ..limits import Z_95, Linear, add_independent, binomial
from ..solving import blind_spot
from ..target import Items, Target
from ..threads import add_up, blocks, by_blocks
from .bounds import blind_slack, ceilings
from .estimate import Estimate
from .sample_to_sample import Exposure, sample_to_sample


class Inversion(Estimate):
    """Sizes in one stratum of the target, from the sums of its items' feature vectors.

    `sums` and `squares` weigh each item by its weight and by its squared weight. `variation` is the
    correlation of errors within a group, whose rates differ from the test set's by that much.
    """

    _by_group = ("features", "inverse", "sums", "_squares", "_kept")

    def __init__(
        self,
        features: Features,
        target: Target,
        stratum: int,
        sums: Floats,
        squares: Floats,
        variation: float,
    ) -> None:
        self.features, self.sample, self._variation = features, features.sample, variation
        self.target, self._stratum, self._squares = target, stratum, squares
        self.output_counts = target.tally.counts[:, stratum]
        self.item_size = ratio(squares.sum(axis=1, keepdims=True), self.total, 1.0)

        # Nothing is known of an output that the test set lacks, so its class keeps those items.
        self._unseen = ~features.rates_of(slice(1))[0].any(axis=0)
        self.sums = sums * ~self._unseen if (has_unseen := self._unseen.any()) else sums
        solution = features.solve(self.sums, self.item_size)
        self.sizes, self.unconstrained, self.inverse, confounded = solution
        self._kept: Floats = np.zeros((1, self.sample.shape[0]))
        if has_unseen:
            self._kept = (sums - self.sums)[:, : self.sample.shape[0]]
            self.sizes, self.unconstrained = (
                self.sizes + self._kept,
                self.unconstrained + self._kept,
            )
        self.confounded = np.logical_or.reduce(confounded)
        self._is_blind = bool(np.count_nonzero(self.confounded))

    @cached_property
    def decomposition(self) -> Floats:
        if not isinstance(self.features, OneHot):
            # These sizes may need cells that are empty in the test set.
            floor = 0.1 / (self.sample.sizes[:, None] * self.sample.shape[1])
            return decompose(self.sample.rates + floor, self.sizes, self.output_counts)
        cells = decompose(self.sample.rates, self.sizes - self._kept, self.sums)
        return cells + self._kept[:, :, None] * np.eye(*self.sample.shape)

    @property
    def error_rates(self) -> Floats:
        return self.sample.rates[None]

    @property
    def raw_covariance(self) -> Floats:
        own_amounts = np.diagonal(self._cell_amounts, axis1=1, axis2=2)
        counts = self.output_counts[:, : self.sample.shape[0]]
        unit = self.item_size * self._effects.target
        return unit * (counts * own_amounts - self.sizes * self.sample.rates.diagonal())

    @property
    def population_unit(self) -> Floats:
        return self._units * self._effects.population

    def errors(
        self, group_weights: Floats | None, class_weights: Floats | None, population: bool
    ) -> Linear:
        effects = self._effects if class_weights is None else self._design_effects(class_weights)
        if group_weights is not None:
            return self._contrast(group_weights, effects)
        return self._size_errors if class_weights is None else self._group_errors(effects)

    def cell_errors(self, population: bool) -> Linear:
        """A cell is a size times a rate. Its error is one part that goes with the size's, by
        regression, and a binomial remainder."""
        size, rates = self._size_errors.apply(lambda term: term[..., None]), self.sample.rates
        # The rate's error counts for as many items as the class may have, not as it seems to.
        likely = np.hypot(self.sizes, self.standard_errors)
        unit = (likely * self._rate_units(likely, population))[..., None]
        sizes, likely = self.sizes[..., None], likely[..., None]
        covariance = ratio(sizes**2, likely) * unit * rates * (1 - self._cell_amounts)
        regression = ratio(covariance, size.variance)
        remainder = binomial(rates * likely, likely, unit)
        remainder = remainder._replace(
            variance=np.maximum(remainder.variance - regression * covariance, 0)
        )
        one_item = np.sqrt(unit * likely / self.sample.sizes[:, None])
        unseen = np.array([rates * one_item, (1 - rates) * one_item])
        fitted = self.decomposition - rates * sizes  # to the outputs, which may be by chance
        return add_independent([size.times(rates + regression), remainder])._replace(
            estimate=self.decomposition,
            unit=np.broadcast_to(size.unit, covariance.shape),
            unseen=np.maximum(unseen, rates * size.unseen),
            slack=rates * size.slack + np.maximum(np.stack([fitted, -fitted]), 0),
        )

    def rates(self, population: bool) -> Linear:
        """Equation (14) as score limits, which keep their width at a rate of 0 or 1."""
        sizes = np.maximum(self.sizes, 1e-9 * self.item_size)
        rates = binomial(self.error_rates, 1.0, self._rate_units(sizes, population)[..., None])
        unit = (not population) * self.item_size * self._effects.target / sizes
        return rates._replace(unit=np.broadcast_to(unit[..., None], rates.unit.shape))

    def size_bounds(self, z: float, population: bool) -> Floats:
        total, effects = self.total, self._effects
        test_sizes = 1 / (np.maximum(effects.test, 1) / self.sample.sizes + self._variation)
        unit = self.item_size * effects.target.max(axis=1, keepdims=True)

        def of_block(groups: slice) -> tuple[Floats]:
            rates, trials = self.features.labelled_rates_of(groups), of_groups(test_sizes, groups)
            return (ceilings(rates, trials, self.sums[groups], unit[groups], z),)

        (highest,) = by_blocks(of_block, self._blocks(len(total)), len(total))
        highest += self._kept.sum(axis=1, keepdims=True)
        lowest = total - highest.sum(axis=1, keepdims=True) + highest
        lowest = np.where(lowest > 1e-9 * total, lowest, 0)  # not by rounding
        return np.array([np.minimum(lowest, self.sizes), np.maximum(highest, self.sizes)])

    def _cell_sampling(self) -> Linear:
        # The rates come from the test set, so a cell follows only its class's draw.
        sizes = self._sampling(None, True).apply(lambda term: term[..., None])
        return sizes.times(self.sample.rates)

    def _rate_units(self, sizes: Floats, population: bool) -> Floats:
        """Equation (18) over `rate * (1 - rate)`. A population has no noise of its own."""
        from_target = (not population) * ratio(self.item_size * self._effects.target, sizes)
        from_test = np.maximum(self._effects.test, 1) / self.sample.sizes
        return from_test + from_target + self._variation

    @cached_property
    def _cell_amounts(self) -> Floats:
        return self.features.cell_amounts(self.inverse)

    @cached_property
    def _units(self) -> Floats:
        """The typical weight of each class's items. One typical item steadies the rare ones."""
        squares = np.maximum(multiply(self.inverse, self._squares * ~self._unseen), 0)
        weights = np.maximum(multiply(self.inverse, self.sums), 0)
        return (squares + self.item_size**2) / (weights + self.item_size)

    @cached_property
    def _exposure(self) -> Exposure:
        # A class that is output often may be common, even if the group's own rates hide that.
        likely = np.maximum(self.sizes, self.output_counts[:, : self.sizes.shape[1]])
        variation = self._variation / self._effects.target.max(axis=1, keepdims=True)
        squares = self._units * self.sizes + variation * likely**2
        return Exposure(self.sizes, self.sample.sizes, squares, self._units)

    @cached_property
    def _effects(self) -> DesignEffects:
        return self._design_effects(None)

    def _design_effects(self, class_weights: Floats | None) -> DesignEffects:
        coefficients = self.inverse if class_weights is None else class_weights @ self.inverse
        return DesignEffects(
            self.features,
            coefficients,
            np.eye(self.sample.shape[0]) if class_weights is None else class_weights,
            self.sizes,
            self._units,
            self.item_size,
            self.target,
            self._stratum,
        )

    @cached_property
    def _size_errors(self) -> Linear:
        return self._group_errors(self._effects)

    def _blocks(self, n_groups: int) -> list[slice]:
        # Even a block that outgrows the cache needs some groups, to repay numpy's many calls.
        return blocks(n_groups, self.features.cells_per_group // 4)

    def _group_errors(self, effects: DesignEffects) -> Linear:
        weights, exposures = effects.class_weights, self._exposure
        on_target, on_test = effects.target, effects.test

        def of_block(groups: slice) -> Linear:
            exposure = exposures.of(groups)
            moments = self.features.moments(self.inverse, weights, groups, exposure.total)
            own_effects = of_groups(on_target, groups), of_groups(on_test, groups)
            return sample_to_sample(weights, moments, exposure, *own_effects)

        n_groups = len(self.sizes)
        errors = Linear(*by_blocks(of_block, self._blocks(n_groups), n_groups, axis=-2))
        return errors._replace(unit=self._unit(effects), slack=self._slack(weights))

    def _unit(self, effects: DesignEffects) -> Floats:
        weights = effects.class_weights
        return self.item_size * effects.target * (weights.max(axis=1) - weights.min(axis=1))

    def _contrast(self, group_weights: Floats, effects: DesignEffects) -> Linear:
        """A test item's noise enters once, summed over the groups, so most cancels in a change."""
        weights, squared = effects.class_weights, group_weights**2
        _, test_sizes, squares, units = self._exposure
        exposure = Exposure(
            (group_weights @ self.unconstrained)[None],
            test_sizes,
            (squared @ squares)[None],
            ratio(group_weights**3 @ (squares * units), squared @ squares)[None],
        )
        # The terms are those of an average group, whose variance is then made exact.
        used = in_use(group_weights)
        presence: Floats = np.abs(group_weights) * (self.total + self.item_size)[:, 0]
        presence = ratio(presence, presence.sum())

        def of_block(groups: Indices) -> tuple[Floats, ...]:
            moments = self.features.moments(self.inverse, weights, groups, exposure.total)
            own = of_groups(effects.target, groups) * multiply(moments.variances, squares[groups])
            parts = (weighted_sum(presence[groups], term) for term in moments)
            return squared[groups] @ own, *parts

        from_target, *average = add_up(of_block, [used[own] for own in self._blocks(len(used))])
        from_test, test_effect = effects.contrast(group_weights, self.unconstrained)
        moments, target_effect = Moments(*average), weighted_sum(presence, effects.target)
        errors = sample_to_sample(weights, moments, exposure, target_effect, test_effect[None])
        approximate = target_effect * multiply(moments.variances, exposure.squares)
        approximate += test_effect * multiply(moments.variances, exposure.sizes**2 / test_sizes)
        unit = self._unit(effects)
        each = Linear.of(0 * unit, 0 * unit, unit=unit, slack=self._slack(weights))
        apart = each.weighted_sum(group_weights)
        return errors._replace(
            variance=errors.variance - approximate + from_target + from_test,
            unit=apart.unit,
            unseen=errors.unseen.max(axis=0) * np.ones((2, 1, 1)),  # as sizes move either way
            slack=apart.slack,
        )

    def _slack(self, class_weights: Floats) -> Floats:
        """What the outputs cannot tell: whose the unseen ones are, and confounded classes apart."""
        slack = np.zeros((2, len(self.sizes), len(class_weights)))
        if np.count_nonzero(self._kept):
            kept, n_kept = self._kept @ class_weights.T, self._kept.sum(axis=1, keepdims=True)
            slack[0] = kept - n_kept * class_weights.min(axis=1)
            slack[1] = n_kept * class_weights.max(axis=1) - kept
        if not self._is_blind:
            return slack
        bounds = self.size_bounds(Z_95, False)

        def of_block(groups: slice) -> tuple[Floats]:
            unseen = blind_spot(of_groups(self.inverse, groups), self.features.rates_of(groups))
            return (blind_slack(class_weights @ unseen, self.sizes[groups], bounds[:, groups]),)

        return slack + by_blocks(of_block, self._blocks(len(self.sizes)), len(self.sizes), 1)[0]

    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        scores = None if isinstance(self.features, OneHot) else items.scores
        if scores is None:
            cells = self.decomposition
        else:  # A class that is estimated at zero may still be there, so it keeps some weight.
            weights = np.hypot(self.sizes, (self.standard_errors + self.item_size) / 2)
        of_item, ones = items.block_of_item, np.ones((self.sizes.shape[1], 1))

        def of_block(block: slice) -> tuple[Floats]:
            own = rows[block]
            groups = of_item[own] // items.shape[1]
            if scores is None:
                joint = cells[groups, :, items.outputs[own]]
            else:
                joint = weights.take(groups, axis=0) * scores.take(own, axis=0)
            return (ratio(joint, joint @ ones, 1 / len(ones)),)

        return by_blocks(of_block, blocks(len(rows), len(ones)), len(rows))[0]

    def item_amounts(self, items: Items, rows: Indices) -> Floats:
        parts = []
        for batch in batches(len(rows), self.inverse[0].size):
            own = replace(items.select(rows[batch]), weights=None)
            each = np.arange(len(own.outputs))
            inverse = of_groups(self.inverse, own.block_of_item // own.shape[1])
            parts.append(multiply(inverse, self.features.target_sums(own, each, len(each))))
        return np.concatenate(parts)

    def loadings(self, groups: Indices) -> Floats:
        """On the test set's rows, which move a group as far as it has items of their class."""
        sample = self.sample
        reach = self.sizes[groups][:, sample.classes] * sample.leverage * np.sqrt(sample.counts)
        moves = reach[..., None] * self.features.residuals(self.inverse, groups)
        return sum_clusters_of(sample, moves.mT)

    def misfit(self, exact: bool) -> Misfit | None:
        if exact not in self._misfits:
            test = self._drift_test()
            self._misfits[exact] = None if test is None else test.misfit if exact else test.bound
        return self._misfits[exact]

    @cached_property
    def _misfits(self) -> dict[bool, Misfit | None]:
        return {}

    def _drift_test(self) -> DriftTest | None:
        sample, tally = self.sample, self.target.tally
        rank = sample.shape[0]
        if sample.bins is not None and tally.bins.shape[2]:
            counts = tally.bins[:, self._stratum]
            rates: Floats = sample.table(sample.bins, counts.shape[1]) / sample.class_mass[:, None]
        elif sample.shape[1] == rank and not self._is_blind and self.sizes.all():
            return None  # the counts are fitted exactly
        else:
            counts, rates = self.output_counts, sample.rates
        if self._is_blind:
            rank = int(np.linalg.matrix_rank(rates @ rates.T, hermitian=True))
        unit = self.item_size * self._effects.target.max(axis=1, keepdims=True)
        test_sizes = sample.sizes / np.maximum(self._effects.test.max(axis=1, keepdims=True), 1)
        return DriftTest(rates, counts / unit, self.sizes / unit, test_sizes, rank)
