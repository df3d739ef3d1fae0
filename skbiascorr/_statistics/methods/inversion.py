"""The misclassification method, for labels and for probabilities alike."""

from functools import cached_property

import numpy as np

from ..amounts import Features, OneHot
from ..arrays import SIDES, Flags, Floats, Indices, multiply, of_groups, ratio, wilson_limits
from ..decomposition import decompose
from ..drift import LEVEL, DriftTest
from ..limits import Linear, contrast_slack, variance_growth
from ..solving import solve
from ..target import Items, Target
from .bounds import blind_slack, ceilings, narrow_by_columns
from .design import Design
from .estimate import Estimate
from .noise import Noise

_Z_95 = 1.96


class Inversion(Estimate):
    """Sizes in one stratum of the target, from the sums of its items' feature vectors.

    `sums` and `squares` weigh each item by its weight and by its squared weight.
    """

    def __init__(
        self, features: Features, target: Target, stratum: int, sums: Floats, squares: Floats
    ) -> None:
        self.features, self.sample = features, features.sample
        self.target, self._stratum, self._squares = target, stratum, squares
        self.output_counts = target.tally.counts[:, stratum]
        self.item_size = ratio(squares.sum(axis=1, keepdims=True), self.total, 1.0)

        # Nothing is known of an output that the test set lacks, so its class keeps those items.
        self._unseen = ~features.rates.any(axis=(0, 1))
        self.sums = sums * ~self._unseen
        self._kept = (sums - self.sums)[:, : self.sample.shape[0]]
        solution = solve(
            features.rates, self.sums, self.sample.sizes, self.sample.mix, self.item_size
        )
        self.inverse, self._blind_spot = solution.inverse, solution.blind_spot
        self.sizes = solution.sizes + self._kept
        self.unconstrained = solution.unconstrained + self._kept
        self.confounded = np.zeros(self.sample.shape[0], bool)
        if self._blind_spot is not None:
            self.confounded = np.diagonal(self._blind_spot, axis1=1, axis2=2).max(axis=0) > 0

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

    @cached_property
    def variance(self) -> Floats:
        # Whatever the outputs cannot pin down counts as spread evenly over its range.
        squared_error = self.noise.variance + self.noise.pull**2
        return squared_error * self._widening + self._slack.sum(axis=0) ** 2 / 12

    @property
    def raw_covariance(self) -> Floats:
        own_amounts = np.diagonal(self.features.cell_amounts(self.inverse), axis1=1, axis2=2)
        counts = self.output_counts[:, : self.sample.shape[0]]
        return self.noise.unit * (counts * own_amounts - self.sizes * self.sample.rates.diagonal())

    @cached_property
    def noise(self) -> Noise:
        return Noise(
            self._design.variances,
            *self.features.tails(self.inverse, self.sizes),
            self.sizes,
            self.sample.sizes,
            self.item_size,
            self._design.class_item_sizes,
            self._design.test_effect,
            self._design.target_effect,
            self.features.guard,
            self.features.pull(self.inverse, self.sizes),
        )

    @cached_property
    def _design(self) -> Design:
        # Classes may differ in weight. One typical item steadies the rare ones.
        squares = np.maximum(multiply(self.inverse, self._squares * ~self._unseen), 0)
        weights = np.maximum(multiply(self.inverse, self.sums), 0)
        class_item_sizes = (squares + self.item_size**2) / (weights + self.item_size)
        return Design(
            self.features,
            self.inverse,
            self.sizes,
            self.item_size,
            class_item_sizes,
            self.target,
            self._stratum,
        )

    @property
    def population_unit(self) -> Floats:
        return self._design.class_item_sizes * self._design.population_effect

    def size_limits(self, z: float, population: bool) -> Floats:
        return self._limits_and_slack(z)[0]

    def cell_limits(self, z: float, population: bool) -> Floats:
        rates = self.sample.rates
        size_limits, slack = self._limits_and_slack(z)
        amounts = self.features.cell_amounts(self.inverse)
        arguments = rates, amounts, size_limits, z, self._widening, population
        by_labels = isinstance(self.features, OneHot)
        if by_labels:
            margins = self.noise.cell_margins(*arguments) + rates * slack[..., None]
            low, high = self.decomposition + SIDES[..., None] * margins
        else:
            low, high = self.noise.product_limits(*arguments)
        may_be_absent = size_limits[0, :, :, None] <= 0
        high = np.maximum(high, may_be_absent * rates * size_limits[1, :, :, None])
        limits = np.stack([np.where(may_be_absent, 0, low), high])
        return limits if by_labels or population else narrow_by_columns(limits, self.output_counts)

    def _cell_draws(self, z: float) -> Floats:
        # The rates come from the test set, so a cell follows only its class's draw.
        return self.sample.rates * self._draws(self.sizes[..., None], z)

    def rate_limits(self, z: float, population: bool) -> Floats:
        """Equation (14) as score limits, which keep their width at a rate of 0 or 1."""
        noise = self.noise
        per_item = noise.test_effect / noise.test_sizes + np.zeros_like(self.sizes)
        half_item = np.zeros_like(self.sizes)
        if not population:
            half_item = ratio(noise.unit / 2, self.sizes, np.inf)
            per_item = per_item + 2 * half_item
        trials = 1 / (per_item * self._widening)
        limits = wilson_limits(self.error_rates, trials[..., None], z)
        return limits + (SIDES * half_item)[..., None]

    def contrast(self, coefficients: Floats, population: bool) -> Linear:
        noise, sample = self.noise, self.sample
        squared = coefficients**2
        shift = coefficients @ self.unconstrained
        # Each test item's noise enters once, summed over the groups, so most cancels in a change.
        from_test, effect = self._design.contrast_variance(coefficients, self.unconstrained)
        from_drift = squared @ (noise.variance * (self._widening - 1))
        pull = coefficients @ self.features.pull(self.inverse, self.unconstrained)
        variance = squared @ noise.target_variance + from_test + from_drift + pull**2

        used = np.flatnonzero(coefficients) if coefficients.any() else slice(None)
        stakes = effect.max() / sample.sizes
        # A large shift in one class rests on that class's rarest errors, so it gets the full guard.
        in_groups = self.features.guard * squared @ (self.sizes * noise.unit)
        at_stake = (in_groups + shift**2 * stakes) * stakes
        most, least = (of_groups(extreme, used) for extreme in noise.extremes)
        truths = np.eye(sample.shape[0])
        harm = np.maximum(most.max(axis=0)[:, None] - truths, truths - least.min(axis=0)[:, None])
        guard = (harm**2 * at_stake).max(axis=1)
        half_item = (np.abs(coefficients)[:, None] * noise.unit).max(axis=0) / 2
        margin = contrast_slack(coefficients, self._slack) + half_item
        rate_variances = of_groups(noise.variances, used).mean(axis=0) * effect[:, None]
        involved = np.abs(coefficients) @ self.sizes
        growth = variance_growth(rate_variances / sample.sizes, shift, involved, from_test)
        return Linear(shift, variance, np.stack([guard, guard]), margin, *growth)

    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        groups = items.block_of_item[rows] // items.shape[1]
        if isinstance(self.features, OneHot) or items.scores is None:
            joint = self.decomposition[groups, :, items.outputs[rows]]
        else:
            # A class that is estimated at zero may still be there, so it keeps some weight.
            doubt = (np.sqrt(self.variance) + self.item_size) / 2
            joint = items.scores[rows] * np.hypot(self.sizes, doubt)[groups]
        return ratio(joint, joint.sum(axis=1, keepdims=True), 1 / joint.shape[1])

    @property
    def drift_pvalues(self) -> Floats:
        return super().drift_pvalues if self._drift is None else self._drift.pvalues

    @property
    def drifted(self) -> Flags:
        return self._widening[:, 0] > 1

    @cached_property
    def _drift(self) -> DriftTest | None:
        sample, tally = self.sample, self.target.tally
        rank = sample.shape[0]
        if sample.bins is not None and tally.bins.shape[2]:
            counts = tally.bins[:, self._stratum]
            rates: Floats = sample.table(sample.bins, counts.shape[1]) / sample.class_mass[:, None]
        elif sample.shape[1] == rank and self._blind_spot is None and self.sizes.all():
            return None  # the counts are fitted exactly
        else:
            counts, rates = self.output_counts, sample.rates
        if self._blind_spot is not None:
            rank = int(np.linalg.matrix_rank(rates @ rates.T, hermitian=True))
        unit = self.item_size * self._design.target_effect.max(axis=1, keepdims=True)
        test_sizes = sample.sizes / np.maximum(
            self._design.test_effect.max(axis=1, keepdims=True), 1
        )
        level = LEVEL / tally.counts.shape[1]  # each stratum is tested
        return DriftTest(rates, counts / unit, self.sizes / unit, test_sizes, rank, level)

    @cached_property
    def _widening(self) -> Floats:
        return (
            np.ones_like(self.item_size) if self._drift is None else self._drift.widening[:, None]
        )

    @cached_property
    def _slack(self) -> Floats:
        if self._blind_spot is None:
            return np.zeros((2, *self.sizes.shape))
        return self._limits_and_slack(_Z_95)[1]

    def _limits_and_slack(self, z: float) -> tuple[Floats, Floats]:
        """The limits of the sizes, and the part of their width that no more data would remove."""
        noise, total = self.noise, self.total
        kept = self._kept.sum(axis=1, keepdims=True)
        highest = kept + ceilings(
            self.features.labelled_rates,
            self.sample.sizes / np.maximum(noise.test_effect, 1),
            self.sums,
            noise.unit.max(axis=1, keepdims=True),
            (z + 1) * np.sqrt(self._widening),  # stricter, to leave the coverage alone
        )
        lowest = total - highest.sum(axis=1, keepdims=True) + highest
        box = np.stack([np.where(lowest > 1e-9 * total, lowest, 0), highest])  # not by rounding
        slack = np.zeros_like(box)
        # Tighter limits leave less room in the blind spot, which tightens the limits in turn.
        for _ in range(1 if self._blind_spot is None else 4):
            if self._blind_spot is not None:
                slack = blind_slack(self._blind_spot, self.sizes, box)
                slack += np.stack([self._kept, kept - self._kept])
            limits = noise.size_limits(self.unconstrained + SIDES * slack, z, self._widening)
            box[0] = np.minimum(np.maximum(limits[0], box[0]), self.sizes)
            box[1] = np.maximum(np.minimum(limits[1], box[1]), self.sizes)
        return box, slack
