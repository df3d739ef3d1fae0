"""Choose how many test items of each kind to add."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, apportion, ratio
from .label_noise import LabelNoise

# How far each round moves to the outline's best split. A round costs one evaluation of the
# intervals, and the shorter steps settle where those bend away from the outline.
_STEPS = (1, 1, 1, 1 / 2, 1 / 2, 1 / 3)
_SETTLED = 0.05  # a split that moves by a smaller share is done, since the optimum is flat
_EVEN_START = 0.1  # of the mean size, so that the first split leaves out no kind
_SCALINGS = 3  # at most, in a round; the budget hardly moves after them
_LEVELLING_STEPS = 200  # at most
_LEVEL = 1e-3  # the share of the noise within which the widest intervals count as level
_ATTENTION_RATE = 0.5  # faster ones make the split swing between classes
_NEGLIGIBLE = 1e-12  # beside the largest; kept so that a kind or a class can come back
_CLEARLY_FEWER = 1.05  # a smaller saving is not worth another search
_PRECISION = 1.002  # the ratio within which a number of test items is sought


@dataclass(frozen=True)
class _Outline:
    """Squared widths as `floors + factors * noise`, which is exact at two test sets."""

    noise: LabelNoise
    floors: Floats
    factors: Floats

    def __call__(self, numbers: Floats) -> Floats:
        return self.floors + self.factors * self.noise(numbers)


@dataclass(frozen=True)
class Planner:
    """Search over the numbers of test items of each kind.

    A split is a number for each kind, of which a plan takes a multiple, within `least` and `most`.
    """

    widths: Callable[[Floats], Floats]  # of each interval that counts, given those numbers
    noise: LabelNoise
    least: Floats  # what is labelled already, or must be
    most: Floats
    sizes: Floats  # the target's items of each kind

    @cached_property
    def narrowest(self) -> Floats:
        return self.widths(self.most)

    def for_width(self, width: float) -> Floats:
        """The fewest test items that leave no interval wider than a reachable `width`."""
        split = self._first_split(self.least[self.least < self.most].sum())
        for step in _STEPS:
            before = self._numbers(split)
            outline = self._outline(before, self.widths(before))
            split = _towards(split, self._cheapest(outline, split, width), step)
            if self._has_settled(before, self._numbers(split)):
                break

        def is_enough(numbers: Floats) -> bool:
            return bool(self.widths(numbers.round()).max() <= width)

        numbers = self._numbers(split * self._reach(split, is_enough))
        # Where classes can hardly be told apart, the outline may starve a kind that matters.
        split = self._first_split((numbers - self.least).sum() / _CLEARLY_FEWER)
        if is_enough(self._numbers(split)):
            numbers = self._numbers(split * self._reach(split, is_enough))
        return numbers.round()

    def for_budget(self, budget: float) -> Floats:
        """The `budget` further items that narrow the widest interval most."""
        split, tried = self._first_split(budget), []
        for step in _STEPS:
            numbers = self.least + apportion(self._numbers(split) - self.least)
            widths = self.widths(numbers)
            tried.append((widths.max(), numbers))
            if len(tried) > 1 and self._has_settled(tried[-2][1], numbers):
                break
            improved = self._improved(self._outline(numbers, widths), split, budget)
            split = self._spending(_towards(split, improved, step), budget)
        return min(tried, key=lambda pair: pair[0])[1]

    def _first_split(self, budget: float) -> Floats:
        return self._spending(self.sizes + _EVEN_START * self.sizes.mean(), budget)

    def _has_settled(self, before: Floats, after: Floats) -> bool:
        return bool(np.abs(after - before).sum() <= _SETTLED * (after - self.least).sum())

    def _outline(self, numbers: Floats, widths: Floats) -> _Outline:
        noise = self.noise.near(numbers)
        least_noise = noise(self.most)
        factors = np.maximum(ratio(widths**2 - self.narrowest**2, noise(numbers) - least_noise), 0)
        return _Outline(noise, self.narrowest**2 - factors * least_noise, factors)

    def _cheapest(self, outline: _Outline, split: Floats, width: float) -> Floats:
        """The best split depends on the budget, so improve it and scale it to `width` in turn."""

        def scaled(split: Floats) -> Floats:
            return split * self._reach(split, lambda numbers: outline(numbers).max() <= width**2)

        split = scaled(split)
        for _ in range(_SCALINGS):
            before = self._numbers(split)
            split = scaled(self._improved(outline, split, (before - self.least).sum()))
            if self._has_settled(before, self._numbers(split)):
                break
        return split

    def _improved(self, outline: _Outline, split: Floats, budget: float) -> Floats:
        """The split of `budget` that makes the widest of the outline's intervals narrowest.

        A weighted sum of squared widths is least where one more item of any kind gains the same,
        which is Neyman's allocation. Weight moves to the widest intervals, until they are level.
        """
        best = split = self._spending(split, budget)
        attention, lowest = np.ones_like(outline.floors), np.inf
        for _ in range(_LEVELLING_STEPS):
            numbers = self._numbers(split)
            terms = outline.noise.terms(numbers)
            squares = outline.floors + outline.factors * terms.noise
            if squares.max() < lowest:
                best, lowest = split, squares.max()
            gaps = ratio(squares.max() - squares, (squares - outline.floors).max())
            attention = np.maximum(attention * np.exp(-_ATTENTION_RATE * gaps), _NEGLIGIBLE)
            attention /= attention.max()
            gains, powers = outline.noise.gains(terms, attention * outline.factors)
            if not gains.any():
                break
            ideal = np.maximum(numbers, 1) * np.sqrt(gains)
            ideal = self._spending(np.maximum(ideal, _NEGLIGIBLE * ideal.max()), budget)
            is_level = attention @ gaps <= _LEVEL * attention.sum()
            if is_level and np.abs(self._numbers(ideal) - numbers).sum() <= _SETTLED**2 * budget:
                break
            # Gains that fall faster than Neyman's 1 / n**2 call for shorter steps.
            split = self._spending(_towards(split, ideal, 1 / powers), budget)
        return best

    def _numbers(self, split: Floats) -> Floats:
        return np.clip(split, self.least, self.most)

    def _spending(self, split: Floats, budget: float) -> Floats:
        """The multiple of `split` that takes `budget` further items."""
        # Their sum is piecewise linear in the multiple, and bends where a kind meets a bound.
        bends = np.concatenate([self.least / split, self.most / split])
        order = bends.argsort()
        rates = np.concatenate([split, -split])[order].cumsum()[:-1]
        bends, spent = bends[order], np.zeros(len(bends))
        spent[1:] = (np.maximum(rates, 0) * (bends[1:] - bends[:-1])).cumsum()
        return split * np.interp(budget, spent, bends)

    def _reach(self, split: Floats, is_enough: Callable[[Floats], bool]) -> float:
        """The smallest multiple of `split` that is enough, sought outwards from 1."""
        smallest, largest = (np.maximum(self.least, 0.5) / split).min(), (self.most / split).max()
        low, high, trial, step = smallest, largest, 1.0, _PRECISION**2
        while high > low * _PRECISION:
            trial = trial if low < trial < high else np.sqrt(low * high)
            if is_enough(self._numbers(split * trial)):
                high, trial = trial, trial / step
            else:
                low, trial = trial, trial * step
            step = min(step**4, largest / smallest)
        return float(high)


def _towards(start: Floats, end: Floats, step: Floats | float) -> Floats:
    return start * (end / start) ** step
