"""The vector that stands for an item: its one-hot output, or its class probabilities.

Any vector that sums to 1 gives a consistent estimate. The inverse of its class means turns it into
the item's amounts, which are what the item adds to each class's estimate.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Floats, Indices, batches, multiply, of_groups, ratio, sum_by
from .samples import LabelledSample
from .target import Items

_EXTREME_SHARE = 0.4


class Features(ABC):
    sample: LabelledSample
    guard: float  # the strength of the allowance for errors that the test set does not show

    @property
    @abstractmethod
    def rates(self) -> Floats:
        """The mean vector of each true class, (groups or 1, classes, columns)."""

    @property
    def labelled_rates(self) -> Floats:
        """The same by the labels alone, which is noisier but rests on no model."""
        return self.rates

    def pull(self, inverse: Floats, sizes: Floats) -> Floats:
        """How far the labels alone would move the sizes, to first order."""
        return multiply(inverse, multiply((self.rates - self.labelled_rates).mT, sizes))

    def tails(self, inverse: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """What the intervals need of the amounts beyond their variance.

        That is the most and the least that an error which the test set lacks adds to each class,
        and the third moment of the test set's noise. The full guard does without the second.
        """
        return np.stack([inverse.max(axis=2), inverse.min(axis=2)]), np.zeros_like(sizes)

    @abstractmethod
    def vectors(self, groups: slice | Indices) -> Floats:
        """The vector of each test row, (groups or 1, rows, columns)."""

    @abstractmethod
    def residuals(self, inverse: Floats, groups: slice | Indices) -> Floats:
        """Each test row's amounts less its class's assumed mean, (groups or 1, rows, classes)."""

    @abstractmethod
    def variances(self, inverse: Floats) -> Floats:
        """[c, x]: the variance, within true class x, of what an item adds to class c."""

    @abstractmethod
    def cell_amounts(self, inverse: Floats) -> Floats:
        """[x, y]: what an item of true class x with output y adds to class x, on average."""

    @abstractmethod
    def target_sums(self, items: Items, index: Indices, length: int) -> Floats:
        """The weighted sums of the target's vectors, by any index."""


@dataclass(frozen=True)
class OneHot(Features):
    """The paper's misclassification method."""

    sample: LabelledSample
    guard = 1.0

    @property
    def rates(self) -> Floats:
        return self.sample.rates[None]

    def vectors(self, groups: slice | Indices) -> Floats:
        return np.eye(self.sample.shape[1])[None, self.sample.outputs]

    def residuals(self, inverse: Floats, groups: slice | Indices) -> Floats:
        amounts = of_groups(inverse, groups).mT
        return amounts[:, self.sample.outputs] - (self.rates @ amounts)[:, self.sample.classes]

    def variances(self, inverse: Floats) -> Floats:
        return np.maximum(inverse**2 @ self.rates.mT - (inverse @ self.rates.mT) ** 2, 0)

    def cell_amounts(self, inverse: Floats) -> Floats:
        return inverse

    def target_sums(self, items: Items, index: Indices, length: int) -> Floats:
        return items.sum_outputs(index, length)


@dataclass(frozen=True)
class Posteriors(Features):
    """Recalibrated probabilities, under each group's own class weights."""

    sample: LabelledSample
    class_weights: Floats  # (groups, classes)
    guard = 0.25

    @cached_property
    def rates(self) -> Floats:
        return self._means(self.sample.soft_shares)

    @cached_property
    def labelled_rates(self) -> Floats:
        return self._means(self.sample.labelled_shares)

    def vectors(self, groups: slice | Indices) -> Floats:
        assert self.sample.scores is not None
        weights = self.class_weights[groups]
        evidence = weights @ self.sample.scores.T
        return self.sample.scores * weights[:, None, :] / evidence[:, :, None]

    def residuals(self, inverse: Floats, groups: slice | Indices) -> Floats:
        sample = self.sample
        centred = self.vectors(groups) - self.rates[groups][:, sample.classes]
        fitted = 1 if sample.trust is None else 1 - sample.trust  # degrees of freedom in the mean
        bessel = np.sqrt(sample.kish_sizes / np.maximum(sample.kish_sizes - fitted, 1))
        return centred @ inverse[groups].mT * bessel[sample.classes, None]

    def variances(self, inverse: Floats) -> Floats:
        shares = self.sample.labelled_shares
        means = [shares @ self.residuals(inverse, groups) ** 2 for groups in self._batches()]
        return np.concatenate(means).mT

    def tails(self, inverse: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        sample = self.sample
        extremes, third_moments = np.empty((2, *sizes.shape)), np.empty_like(sizes)
        stakes = sizes**3 / sample.sizes**2
        for groups in self._batches():
            amounts = inverse[groups] @ self.vectors(groups).mT
            extremes[:, groups] = amounts.max(axis=2), amounts.min(axis=2)
            amounts -= (inverse[groups] @ self.rates[groups].mT).take(sample.classes, axis=2)
            amounts *= amounts**2
            third_moments[groups] = multiply(amounts, stakes[groups] @ sample.labelled_shares)
        # The inverse's own extremes need a certain score, which a weak classifier never gives.
        # So take a whole item, or part of the largest amount in the test set if that is more.
        most, least = _EXTREME_SHARE * extremes
        return np.stack([np.maximum(most, 1), np.minimum(least, 0)]), third_moments

    def cell_amounts(self, inverse: Floats) -> Floats:
        sample = self.sample
        cells = sample.classes * sample.shape[1] + sample.outputs
        own = [(self.vectors(g) * inverse[g][:, sample.classes]).sum(2) for g in self._batches()]
        sums = sum_by(cells, sample.confusion.size, np.concatenate(own).T, sample.mass)
        return ratio(sums.T.reshape(-1, *sample.shape), sample.confusion)

    def target_sums(self, items: Items, index: Indices, length: int) -> Floats:
        assert items.scores is not None
        joint = items.scores * self.class_weights[items.block_of_item // items.shape[1]]
        return sum_by(index, length, joint / joint.sum(axis=1, keepdims=True), items.weights)

    def _means(self, shares: Floats) -> Floats:
        return np.concatenate([shares @ self.vectors(groups) for groups in self._batches()])

    def _batches(self) -> list[slice]:
        n_groups, n_classes = self.class_weights.shape
        return list(batches(n_groups, len(self.sample.classes) * n_classes))


def sum_posteriors(items: Items, class_weights: Floats) -> tuple[Floats, Floats]:
    """Sum the items' probabilities under `class_weights` (groups, strata, classes).

    The second sum weighs each item by its squared weight.
    """
    assert items.scores is not None
    by_block = class_weights.reshape(items.n_blocks, items.scores.shape[1])
    if items.blocks is None:
        evidence = items.scores @ by_block[0]
    else:
        evidence = np.einsum("ic,ic->i", items.scores, by_block[items.blocks])
    if items.weights is None:
        sums = class_weights * items.block_sums(items.scores, 1 / evidence)
        return sums, sums
    return (
        class_weights * items.block_sums(items.scores, items.weights / evidence),
        class_weights * items.block_sums(items.scores, items.weights**2 / evidence),
    )
