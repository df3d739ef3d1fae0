"""Sample-to-Sample variances, and the guarded limits that follow from them.

An estimate errs by the noise in what the items add to it. Within true class x that noise has a
variance per item, which the target brings in `size` times and the test set `size**2 / test_size`
times. This is equation (18), for any number of classes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import SIDES, Floats, largest_other, multiply, ratio, wilson_limits


@dataclass(frozen=True)
class Noise:
    """Arrays that broadcast to (groups, classes) unless they say otherwise."""

    variances: Floats  # (groups or 1, class estimated, true class)
    extremes: Floats  # (2, ...): the most and the least that one item can add to a class
    third_moments: Floats  # of the noise that the test set brings
    sizes: Floats
    test_sizes: Floats  # (classes,)
    item_size: Floats  # the typical weight of a target item
    class_item_sizes: Floats  # the same within each class
    test_effect: Floats  # design effects, on the variance of each class's estimate
    target_effect: Floats
    guard: float
    pull: Floats  # towards where the labels alone would put each size

    @cached_property
    def total(self) -> Floats:
        return self.sizes.sum(axis=1, keepdims=True)

    @cached_property
    def unit(self) -> Floats:
        """The weight that moves as one: an item, or more where items are dependent."""
        return self.item_size * self.target_effect

    @cached_property
    def target_variance(self) -> Floats:
        return self.target_effect * multiply(self.variances, self.class_item_sizes * self.sizes)

    @cached_property
    def variance(self) -> Floats:
        from_test = multiply(self.variances, self.sizes**2 / self.test_sizes)
        return self.target_variance + self.test_effect * from_test

    @cached_property
    def doubt(self) -> Floats:
        """The squared bias that the labels suggest, on the side where they would put the truth."""
        return np.maximum(SIDES * self.pull, 0) ** 2

    @cached_property
    def harm(self) -> tuple[Floats, Floats]:
        """The squared damage to each limit by an unseen item of the class itself, or of another."""
        own, other = (np.maximum(SIDES * (truth - self.extremes), 0) ** 2 for truth in (1, 0))
        return own, other

    @cached_property
    def _own_terms(self) -> tuple[Floats, Floats]:
        """What a class's own items add to its variance, per `size` and per `size**2`."""
        own = np.diagonal(self.variances, axis1=1, axis2=2)
        linear = self.target_effect * own * self.class_item_sizes
        return linear, self.test_effect * own / self.test_sizes

    def _skew_slope(self, widening: Floats) -> Floats:
        """How fast skewed amounts raise the variance towards each limit.

        A test set that is short of its hard items understates the size and the variance together.
        Third moments are noisy, so they count only half where they would narrow the interval, and
        not at all under drift.
        """
        slope = -SIDES * self.test_effect**2 * ratio(self.third_moments, self.variance)
        return np.maximum(slope, slope / 2 * (widening == 1))

    def size_limits(self, centres: Floats, z: float, widening: Floats) -> Floats:
        """Keep each size t with `(centre - t)**2 <= z**2 * variance(t)`, as Fieller does.

        The other classes share the rest in their estimated ratio. `centres` has one entry a side.
        """
        total = self.total
        start = np.clip(centres + SIDES * self.unit / 2, 0, total)
        shares = ratio(self.sizes, total) + 1e-7  # absent classes split the rest evenly
        rest = shares.sum(axis=1, keepdims=True) - shares
        others = self.variances * (1 - np.eye(shares.shape[1]))
        own_terms = self._own_terms
        other_terms = (
            self.target_effect * multiply(others, self.class_item_sizes * shares) / rest,
            self.test_effect * multiply(others, shares**2 / self.test_sizes) / rest**2,
        )
        # Items wrongly credited to a class come from its look-alikes rather than from all classes
        # in proportion, so towards the lower limit the variance may climb faster than that.
        per_item = self.class_item_sizes + 2 * self.sizes / self.test_sizes
        climb = ratio(multiply(others**2, per_item), others.sum(axis=2))
        in_proportion = other_terms[0] + 2 * other_terms[1] * (total - self.sizes)
        steeper = np.maximum(climb - in_proportion, 0) * (SIDES < 0) + self._skew_slope(widening)
        squared_z = z**2 * widening
        unguarded = _reach(start, total, own_terms, other_terms, steeper, self.doubt, squared_z)
        halfway = (self.sizes + unguarded) / 2

        # An error that the test set lacks has no variance, so add z**2 / 2 imaginary test items
        # to the one cell that hurts each limit most.
        effect = np.maximum(self.test_effect, 1)
        own_stake = effect / self.test_sizes
        other_stake = effect * largest_other(shares / self.test_sizes) / rest
        own_at, other_at = own_stake * halfway, other_stake * (total - halfway)
        own_harm, other_harm = self.harm
        is_own = own_harm * own_at * (self.unit + own_at) >= (
            other_harm * other_at * (self.unit + other_at)
        )
        imaginary = self.guard * z**2 / 2
        own = imaginary * own_harm * own_stake * is_own
        other = imaginary * other_harm * other_stake * ~is_own
        own_terms = own_terms[0] + own * self.unit, own_terms[1] + own * own_stake
        other_terms = other_terms[0] + other * self.unit, other_terms[1] + other * other_stake
        return _reach(start, total, own_terms, other_terms, steeper, self.doubt, squared_z)

    def cell_margins(
        self,
        rates: Floats,
        amounts: Floats,
        size_limits: Floats,
        z: float,
        widening: Floats,
        population: bool,
    ) -> Floats:
        """How far each cell (x, y) of the decomposition may lie from its estimate, on each side.

        An item adds `rates[x, y]` times its amount for class x to the estimate, and 1 to the truth
        if it is in that cell. `amounts` is the mean amount of the items in each cell.
        """
        halfway = (self.sizes + size_limits) / 2
        linear, quadratic = self._own_terms
        size_variance = self.variance + (halfway - self.sizes) * (
            linear + quadratic * (halfway + self.sizes)
        )
        effect = np.maximum(self.test_effect, 1)
        exposure = halfway * (self.unit * (not population) + effect * halfway / self.test_sizes)
        variance = rates**2 * size_variance[..., None] + exposure[..., None] * (
            rates * (1 - rates) - 2 * rates**2 * (amounts - 1)
        )

        own_stake = exposure * effect / self.test_sizes
        nearest = effect * largest_other(self.sizes / self.test_sizes)
        other_stake = self.harm[1] * nearest * (self.unit + nearest)
        own = np.maximum(SIDES[..., None] * (1 - rates * amounts), 0) ** 2 * own_stake[..., None]
        guard = z**2 / 2 * np.maximum(own, rates**2 * other_stake[..., None])
        spread = np.sqrt(widening[..., None] * (np.maximum(variance, 0) + guard))
        return z * spread + self.unit[..., None] / 2

    def product_limits(
        self,
        rates: Floats,
        amounts: Floats,
        size_limits: Floats,
        z: float,
        widening: Floats,
        population: bool,
    ) -> Floats:
        """Limits for each cell as a size times a rate, from theirs (Zou and Donner 2008).

        Sizes that rest on probabilities are only loosely tied to the labels' rates, so a
        correlation between the two may widen the limits but never narrows them.
        """
        halfway = (self.sizes + size_limits) / 2
        from_target = ratio(self.unit * (not population), halfway)
        per_item = (np.maximum(self.test_effect, 1) / self.test_sizes + from_target)[..., None]
        nudged = np.clip(rates + SIDES[..., None] * per_item / 2, 0, 1)
        both = wilson_limits(nudged, 1 / (per_item * widening[..., None]), z)
        rate_limits = np.stack([both[0, 0], both[1, 1]])

        by_size = (size_limits - self.sizes)[..., None] * (rates + rate_limits) / 2
        by_rate = (rate_limits - rates) * halfway[..., None]
        # A miss in the test set raises both its cell's rate and its class's size.
        exposure = self.sizes * (self.unit + self.sizes / self.test_sizes)
        spreads = np.sqrt(rates * (1 - rates) * (self.variance * exposure)[..., None])
        correlation = np.clip(ratio(exposure[..., None] * rates * (1 - amounts), spreads), 0, 1)
        # A limit that was cut off at an end understates its distance, so add the two in full.
        cut_off = (size_limits[0] <= 0) | (size_limits[1] >= self.total)
        correlation[cut_off] = 1
        distance = np.sqrt(by_size**2 + by_rate**2 + 2 * correlation * by_size * by_rate)
        margins = distance + self.unit[..., None] / 2
        return rates * self.sizes[..., None] + SIDES[..., None] * margins


def _reach(
    start: Floats,
    total: Floats,
    own: tuple[Floats, Floats],
    other: tuple[Floats, Floats],
    steeper: Floats,
    constant: Floats,
    squared_z: Floats,
) -> Floats:
    """The farthest t on each side with `(t - start)**2 <= squared_z * variance(t)`.

    The variance is `own[0] * t + own[1] * t**2`, plus the same in `other` for `total - t`,
    plus `steeper * abs(t - start) + constant`.
    """
    rest = total - start
    at_start = start * (own[0] + own[1] * start) + rest * (other[0] + other[1] * rest)
    at_start = squared_z * (at_start + constant)
    slope = SIDES * (own[0] + 2 * own[1] * start - other[0] - 2 * other[1] * rest)
    slope = squared_z * (slope + steeper)
    leading = 1 - squared_z * (own[1] + other[1])

    room = np.stack([start[0], rest[1]])
    reaches_the_end = (leading * room - slope) * room <= at_start
    root = np.sqrt(np.maximum(slope**2 + 4 * leading * at_start, 0)) + np.abs(slope)
    distance = np.where(slope > 0, ratio(root, 2 * leading), ratio(2 * at_start, root))
    return start + SIDES * np.where(reaches_the_end, room, distance)
