"""What an item adds to an estimate.

An item stands as a vector that sums to 1: its one-hot output, or its class probabilities. Any such
vector gives a consistent estimate. A matrix of `coefficients`, (groups or 1, m, columns), turns it
into the item's amounts: what it adds to each of m estimates. For the class sizes, that matrix is
the inverse of the vector's class means.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Indices, batches, of_groups, ratio, sum_by
from .samples import LabelledSample
from .target import Items

# With probabilities, an unseen error counts in full up to this many other classes, or test items of
# its class. Beyond both, the scores have had many chances to show one, so it counts for less.
_FEW_CLASSES = 2
_FEW_ITEMS = 10
_MOST_PRODUCTS = 2**25  # which take 270 MB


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
    @abstractmethod
    def rates(self) -> Floats:
        """The mean vector of each true class, (groups or 1, classes, columns)."""

    @property
    def labelled_rates(self) -> Floats:
        """The same by the labels alone, which is noisier but rests on no model."""
        return self.rates

    @property
    @abstractmethod
    def cells_per_group(self) -> int:
        """The size of the largest array that `moments` makes for one group."""

    @abstractmethod
    def vectors(self, groups: slice | Indices) -> Floats:
        """The vector of each test row, (groups or 1, rows, columns)."""

    @abstractmethod
    def residuals(self, coefficients: Floats, groups: slice | Indices) -> Floats:
        """Each test row's amounts less its class's mean, (groups or 1, rows, m)."""

    @abstractmethod
    def variances(self, coefficients: Floats, groups: slice | Indices) -> Floats:
        """Of the amounts within each true class, (groups or 1, m, classes)."""

    @abstractmethod
    def moments(
        self, inverse: Floats, class_weights: Floats, groups: Indices, exposure: Floats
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

    @property
    def rates(self) -> Floats:
        return self.sample.rates[None]

    @property
    def cells_per_group(self) -> int:
        return self.sample.rates.size

    def vectors(self, groups: slice | Indices) -> Floats:
        return np.eye(self.sample.shape[1])[None, self.sample.outputs]

    def residuals(self, coefficients: Floats, groups: slice | Indices) -> Floats:
        amounts = of_groups(coefficients, groups).mT
        return amounts[:, self.sample.outputs] - (self.rates @ amounts)[:, self.sample.classes]

    def variances(self, coefficients: Floats, groups: slice | Indices) -> Floats:
        amounts = of_groups(coefficients, groups)
        return np.maximum(amounts**2 @ self.rates.mT - (amounts @ self.rates.mT) ** 2, 0)

    def moments(
        self, inverse: Floats, class_weights: Floats, groups: Indices, exposure: Floats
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
            np.stack([most - means, means - least], axis=1),
        )

    def cell_amounts(self, inverse: Floats) -> Floats:
        return inverse

    def target_sums(self, items: Items, index: Indices, length: int) -> Floats:
        return items.sum_outputs(index, length)


@dataclass(frozen=True)
class Posteriors(Features):
    """Recalibrated probabilities, under each group's own class weights."""

    sample: LabelledSample
    class_weights: Floats  # (groups, classes)

    @cached_property
    def rates(self) -> Floats:
        return self._means(self.sample.soft_shares)

    @cached_property
    def labelled_rates(self) -> Floats:
        return self._means(self.sample.labelled_shares)

    @property
    def cells_per_group(self) -> int:
        return len(self.sample.classes) * self.sample.shape[0]

    def vectors(self, groups: slice | Indices) -> Floats:
        assert self.sample.scores is not None
        weights = self.class_weights[groups]
        evidence = weights @ self.sample.scores.T
        return self.sample.scores * weights[:, None, :] / evidence[:, :, None]

    def residuals(self, coefficients: Floats, groups: slice | Indices) -> Floats:
        return self._centred(groups) @ coefficients[groups].mT

    def variances(self, coefficients: Floats, groups: slice | Indices) -> Floats:
        return (self.sample.labelled_shares @ self.residuals(coefficients, groups) ** 2).mT

    def moments(
        self, inverse: Floats, class_weights: Floats, groups: Indices, exposure: Floats
    ) -> Moments:
        """From moments about zero, whose sums over the test rows are each one matrix product."""
        scores, shares, inverse = self.sample.scores, self.sample.labelled_shares, inverse[groups]
        assert scores is not None
        coefficients, weights = class_weights @ inverse, self.class_weights[groups][:, None]
        scales = 1 / _product(weights, scores.T)
        amounts = _product(coefficients * weights, scores.T)
        amounts *= scales
        powers = amounts * amounts
        second = _product(powers, shares.T)
        third = _product(np.multiply(powers, amounts, out=powers), shares.T)
        amounts *= scales * (exposure @ shares)[:, None]
        mixed = _product(amounts, scores) * weights

        rates, labelled_rates = self.rates[groups], self.labelled_rates[groups]
        centres, first = coefficients @ rates.mT, coefficients @ labelled_rates.mT
        biases, exposure = first - centres, exposure[:, None]
        mixed -= (biases * exposure) @ rates + (centres * exposure) @ labelled_rates
        return Moments(
            biases,
            np.maximum(second - centres * (2 * first - centres), 0),
            third - centres * (3 * second - centres * (3 * first - centres)),
            mixed @ inverse.mT,
            self._unseen(class_weights)[None],
        )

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

    def _unseen(self, class_weights: Floats) -> Floats:
        """An unseen error is an item that scores as a typical one of another class does.

        Its variance counts by `doubt` if that may be any class, and by `doubt**2` if it must be
        the one that moves the estimate most.
        """
        n_others = self.sample.shape[0] - 1
        doubt = doubt_of_unseen(self.sample.shape[0], self.sample.sizes)
        signed = np.stack([class_weights, -class_weights])
        to_any = (signed.sum(axis=2, keepdims=True) - signed) / n_others - signed
        to_worst = signed.max(axis=2, keepdims=True) - signed
        return np.maximum(np.sqrt(doubt) * to_any, doubt * to_worst)

    def _centred(self, groups: slice | Indices) -> Floats:
        return self.vectors(groups) - self.rates[groups][:, self.sample.classes]

    def _means(self, shares: Floats) -> Floats:
        scores, weights = self.sample.scores, self.class_weights
        assert scores is not None
        n_rows, n_classes = scores.shape
        if len(weights) < n_classes or n_rows * n_classes**2 > _MOST_PRODUCTS:
            return np.concatenate([shares @ self.vectors(groups) for groups in self._batches()])
        # Many groups share the products of shares and scores.
        products = (shares.T[:, :, None] * scores[:, None]).reshape(n_rows, -1)
        sums = [1 / (weights[own] @ scores.T) @ products for own in batches(len(weights), n_rows)]
        return np.concatenate(sums).reshape(-1, n_classes, n_classes) * weights[:, None]

    def _batches(self) -> list[slice]:
        return list(batches(len(self.class_weights), self.cells_per_group))


def _product(stack: Floats, matrix: Floats) -> Floats:
    """`stack @ matrix` as one product, where numpy would make one for each matrix of the stack."""
    return (stack.reshape(-1, stack.shape[-1]) @ matrix).reshape(*stack.shape[:-1], -1)


def doubt_of_unseen(n_classes: int, test_sizes: Floats) -> Floats:
    """How far an unseen error in each class counts where there are probabilities, up to 1."""
    return np.minimum(np.maximum(_FEW_CLASSES / (n_classes - 1), (_FEW_ITEMS / test_sizes) ** 2), 1)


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
