"""What an item adds to an estimate.

An item stands as a vector that sums to 1: its one-hot output, or its class probabilities. Any such
vector gives a consistent estimate. A matrix of `coefficients`, (groups or 1, m, columns), turns it
into the item's amounts: what it adds to each of m estimates. For the class sizes, that matrix is
the inverse of the vector's class means.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Indices, multiply, of_groups
from .samples import LabelledSample
from .solving import Solution, solve
from .target import Items


class Moments(NamedTuple):
    """Of what items add to m estimates: (groups or 1, m, classes), by the items' true class."""

    biases: Floats  # the mean over the labelled items, less the mean that the estimate assumes
    variances: Floats
    third_moments: Floats
    covariances: Floats  # with each class's size instead, summed over true classes by an exposure
    unseen: Floats  # (groups or 1, 2, m, classes): how much too much, or too little, an error adds


class Features(ABC):
    sample: LabelledSample

    @property
    def rates(self) -> Floats:
        return self.rates_of(slice(None))

    @abstractmethod
    def rates_of(self, groups: slice | Indices) -> Floats:
        """The mean vector of each true class, (groups or 1, classes, columns)."""

    def labelled_rates_of(self, groups: slice | Indices) -> Floats:
        """The same by the labels alone, which is noisier but rests on no model."""
        return self.rates_of(groups)

    @property
    @abstractmethod
    def cells_per_group(self) -> int:
        """The size of the largest array that `moments` makes for one group."""

    def part(self, groups: Indices) -> "Features":
        return self

    @abstractmethod
    def solve(self, sums: Floats, item_size: Floats) -> Solution:
        """The class sizes whose vectors have these sums."""

    @abstractmethod
    def vectors(self, groups: slice | Indices) -> Floats:
        """The vector of each test row, (groups or 1, rows, columns)."""

    @abstractmethod
    def residuals(self, coefficients: Floats, groups: slice | Indices) -> Floats:
        """Each test row's amounts less its class's mean, (groups or 1, rows, m)."""

    @abstractmethod
    def summed_residuals(self, coefficients: Floats, groups: Indices, weights: Floats) -> Floats:
        """Over some groups, whose `weights` are by true class: (rows, m)."""

    @abstractmethod
    def variances(self, coefficients: Floats, groups: slice | Indices) -> Floats:
        """Of the amounts within each true class, (groups or 1, m, classes)."""

    @abstractmethod
    def moments(
        self, inverse: Floats, class_weights: Floats, groups: slice | Indices, exposure: Floats
    ) -> Moments:
        """For the estimates `sizes @ class_weights.T`. `exposure` is (groups, classes)."""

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

    def rates_of(self, groups: slice | Indices) -> Floats:
        return self.sample.rates[None]

    @property
    def cells_per_group(self) -> int:
        return self.sample.rates.size

    def solve(self, sums: Floats, item_size: Floats) -> Solution:
        return solve(self.rates, sums, self.sample.sizes, self.sample.mix, item_size)

    def vectors(self, groups: slice | Indices) -> Floats:
        return np.eye(self.sample.shape[1])[None, self.sample.outputs]

    def residuals(self, coefficients: Floats, groups: slice | Indices) -> Floats:
        amounts = of_groups(coefficients, groups).mT
        return amounts[:, self.sample.outputs] - (self.rates @ amounts)[:, self.sample.classes]

    def summed_residuals(self, coefficients: Floats, groups: Indices, weights: Floats) -> Floats:
        classes, outputs = self.sample.classes, self.sample.outputs
        if len(coefficients) == 1:
            return weights.sum(axis=0)[classes, None] * self.residuals(coefficients, groups)[0]
        sums = np.tensordot(weights, coefficients[groups], (0, 0))  # (classes, m, outputs)
        return sums[classes, :, outputs] - multiply(sums, self.sample.rates)[classes]

    def variances(self, coefficients: Floats, groups: slice | Indices) -> Floats:
        amounts = of_groups(coefficients, groups)
        return np.maximum(amounts**2 @ self.rates.mT - (amounts @ self.rates.mT) ** 2, 0)

    def moments(
        self, inverse: Floats, class_weights: Floats, groups: slice | Indices, exposure: Floats
    ) -> Moments:
        inverse, rates = of_groups(inverse, groups), self.sample.rates
        amounts = class_weights @ inverse
        means, variances = amounts @ rates.T, self.variances(amounts, slice(None))
        by_output = amounts * (exposure @ rates)[:, None] - (means * exposure[:, None]) @ rates
        most, least = amounts.max(axis=2, keepdims=True), amounts.min(axis=2, keepdims=True)
        return Moments(
            np.zeros_like(means),
            variances,
            (amounts**2 * amounts) @ rates.T - means * (3 * variances + means**2),
            by_output @ inverse.mT,
            np.array([most - means, means - least]).swapaxes(0, 1),
        )

    def cell_amounts(self, inverse: Floats) -> Floats:
        return inverse

    def target_sums(self, items: Items, index: Indices, length: int) -> Floats:
        return items.sum_outputs(index, length)
