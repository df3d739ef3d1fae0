"""Predict the intervals that a larger test set would give, and choose which items to add to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Indices, apportion, ratio
from ..samples import LabelledSample
from ..target import Items, Source, Sums, Tally, Target

ENDLESS = 1e15  # a number of test items that leaves no noise of its own

_ROUNDS = 8
_SETTLED = 0.03  # a split that moves by a smaller share is done, since the optimum is flat
_MOST_BANDS = 24  # each costs one evaluation of the intervals in every round
_EVEN_START = 0.1  # of the mean size, so that the first split leaves out no kind
_FIRST_STEP = 0.75  # of the way to an improved split; shorter ones settle where the guard bends
_LEVELLING_STEPS = 100
_PRECISION = 1.002  # the ratio within which a number of test items is sought
_STEP = 0.85  # a step down shows the guard, which heeds only the thinnest class


@dataclass(frozen=True)
class _Expectation:
    """The test set's rows, each repeated as often as the target is expected to hold its like."""

    items: Items

    def add_up(self, summarise: Callable[[Items], Sums]) -> Sums:
        # These weights are repeats of unit items, so sums over squared weights equal the first.
        sums = summarise(self.items)
        return (sums[0],) * len(sums)

    def pooled(self, n_strata: int) -> Source:
        return self


def expected_target(sample: LabelledSample, kinds: Indices, sizes: Floats) -> Target:
    """The mean of targets with `sizes` items of each kind, where `kinds` sorts the test rows."""
    repeats = sample.mass * ratio(sizes, np.bincount(kinds, sample.mass, len(sizes)))[kinds]
    items = Items((1, 1, sample.shape[1]), sample.outputs, sample.scores, weights=repeats)
    tally = Tally.of_items(items)
    return Target(tally._replace(items=tally.counts, squares=tally.counts), _Expectation(items))


def enlarged(sample: LabelledSample, growth: Floats, by_output: bool) -> LabelledSample:
    """A test set like this one, with `growth` times the items of each class or output."""
    if by_output:
        return replace(sample, counts=sample.counts * growth[sample.outputs])
    # The labels' pull on the estimate fades with the trust in the scores and with their own noise.
    trust = None if sample.trust is None else sample.trust / np.maximum(growth, 1)
    return replace(sample, worth=sample.sizes * growth, trust=trust)


@dataclass(frozen=True)
class Planner:
    """Search over the numbers of test items of each kind: each class, or each output."""

    widths: Callable[[Floats], Floats]  # of each class's interval, given those numbers
    least: Floats  # what is labelled already
    most: Floats
    sizes: Floats  # the target's items of each kind

    def for_width(self, width: float) -> Floats:
        """The fewest test items that leave no interval wider than a reachable `width`."""

        def fit(split: Floats) -> Floats:
            return np.ceil(self._reach(split, width))

        return min(self._candidates(fit), key=np.sum)

    def for_budget(self, budget: int) -> Floats:
        """The `budget` further items that narrow the widest interval most."""

        def fit(split: Floats) -> Floats:
            return self.least + apportion(self._spend(split, budget) - self.least)

        return min(self._candidates(fit), key=lambda numbers: self.widths(numbers).max())

    def _candidates(self, fit: Callable[[Floats], Floats]) -> list[Floats]:
        """Scale a split to the goal, improve the split there, and repeat."""
        split = self.sizes + _EVEN_START * self.sizes.mean()
        found = [fit(np.ones_like(split)), fit(split)]
        for step in 2 * _FIRST_STEP / np.arange(2, _ROUNDS + 2):
            split = (split / split.sum()) ** (1 - step) * self._improved(found[-1]) ** step
            found.append(fit(split))
            if np.abs(found[-1] - found[-2]).sum() <= _SETTLED * (found[-1] - self.least).sum():
                break
        return found

    def _improved(self, numbers: Floats) -> Floats:
        """The best shares if each squared width were `fixed + slopes @ (1 / numbers)`.

        For a weighted sum of those that is Neyman's allocation. Weight moves to whichever
        intervals are widest, until they are level.
        """
        squares = self.widths(numbers) ** 2
        slopes = self._slopes(numbers, squares)
        fixed, budget = (
            squares - slopes @ (1 / np.maximum(numbers, 1)),
            (numbers - self.least).sum(),
        )
        attention = np.ones_like(squares)
        for _ in range(_LEVELLING_STEPS):
            split = np.sqrt(attention @ slopes) + 1e-6 * np.sqrt(slopes.max()) + 1e-12
            from_test = slopes @ (1 / np.maximum(self._spend(split, budget), 1))
            predicted = fixed + from_test
            gaps = ratio(predicted.max() - predicted, from_test[predicted.argmax()])
            if attention @ gaps <= _SETTLED**2 * attention.sum():
                break
            attention = np.maximum(attention * np.exp(-gaps), 1e-12 * attention.max())
            attention /= attention.max()
        return split / split.sum()

    def _slopes(self, numbers: Floats, squares: Floats) -> Floats:
        """How each squared width grows with `1 / numbers`, measured on the intervals themselves.

        Among many kinds the smaller ones are tried in bands, and share a band's effect by size.
        """
        order = np.argsort(-self.sizes, kind="stable")
        edges = np.arange(1, len(order))
        if len(order) > _MOST_BANDS:
            edges = np.unique(np.geomspace(1, len(order), _MOST_BANDS)[:-1].astype(int))
        slopes = np.zeros((len(squares), len(numbers)))
        for band in np.split(order, edges):
            fewer = numbers.copy()
            fewer[band] *= _STEP
            rise = np.maximum(self.widths(fewer) ** 2 - squares, 0)
            stakes = self.sizes[band] ** 2
            step = stakes @ ratio(1 / _STEP - 1, numbers[band])
            slopes[:, band] = np.outer(rise, ratio(stakes, step))
        return slopes

    def _spend(self, split: Floats, budget: float) -> Floats:
        """The numbers nearest to a multiple of `split` that take `budget` further items."""
        # Their sum is piecewise linear in the multiple, and bends where a kind meets a bound.
        bends = np.concatenate([self.least / split, self.most / split])
        order = np.argsort(bends)
        rates = np.concatenate([split, -split])[order].cumsum()[:-1]
        spent = np.append(0, (np.maximum(rates, 0) * np.diff(bends[order])).cumsum())
        return np.clip(split * np.interp(budget, spent, bends[order]), self.least, self.most)

    def _reach(self, split: Floats, width: float) -> Floats:
        """Bisect for the smallest multiple of `split` that reaches `width`."""
        low, high = (np.maximum(self.least, 0.5) / split).min(), (self.most / split).max()
        while high > low * _PRECISION:
            middle = np.sqrt(low * high)
            enough = self.widths(np.clip(split * middle, self.least, self.most)).max() <= width
            low, high = (low, middle) if enough else (middle, high)
        return np.clip(split * high, self.least, self.most)
