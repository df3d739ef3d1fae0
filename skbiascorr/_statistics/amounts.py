"""What an item adds to an estimate.

An item stands as a vector that sums to 1: its one-hot output, or its class probabilities. Any such
vector gives a consistent estimate. A matrix of `coefficients`, (groups or 1, m, columns), turns it
into the item's amounts: what it adds to each of m estimates. For the class sizes, that matrix is
the inverse of the vector's class means.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Indices, batches, multiply, of_groups, ratio, sum_by
from .by_group import ByGroup
from .samples import LabelledSample
from .solving import Solution, solve
from .target import Items
from .threads import blocks, by_blocks

# With probabilities, an unseen error counts in full up to this many other classes, or test items of
# its class. Beyond both, the scores have had many chances to show one, so it counts for less.
_FEW_CLASSES = 2
_FEW_ITEMS = 10
_MOST_PRODUCTS = 2**22  # which take 34 MB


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


class Posteriors(Features):
    """Recalibrated probabilities, under each group's own `class_weights`, (groups, classes)."""

    def __init__(self, sample: LabelledSample, class_weights: Floats) -> None:
        assert sample.scores is not None
        self.sample, self.class_weights, self._scores = sample, class_weights, sample.scores
        means = _OuterSums(sample.soft_shares.T, sample.scores, len(class_weights))
        rates = partial(_rates, means, class_weights)
        self._rates = ByGroup(rates, len(class_weights), sample.shape[0] ** 2)
        self._squares = _OuterSums(sample.scores, sample.scores, len(class_weights))

    def rates_of(self, groups: slice | Indices) -> Floats:
        return self._rates[groups][0]

    def labelled_rates_of(self, groups: slice | Indices) -> Floats:
        weights = self.class_weights[groups]
        sums = [(shares / (weights @ own)) @ own.T for own, shares in self.sample.scores_by_class]
        return np.stack(sums, axis=1) * weights[:, None]

    @property
    def cells_per_group(self) -> int:
        n_classes = self.sample.shape[0]
        return n_classes * max(n_classes, *(len(own) for _, own in self.sample.scores_by_class))

    def part(self, groups: Indices) -> "Posteriors":
        part = copy(self)
        part.class_weights, part._rates = self.class_weights[groups], self._rates.part(groups)
        return part

    def solve(self, sums: Floats, item_size: Floats) -> Solution:
        def of_groups(groups: slice) -> Solution:
            test = self.sample.sizes, self.sample.mix
            return solve(self.rates_of(groups), sums[groups], *test, item_size[groups])

        parts = blocks(len(sums), self.sample.shape[0] ** 2)
        return Solution(*by_blocks(of_groups, parts, len(sums)))

    def vectors(self, groups: slice | Indices) -> Floats:
        weights = self.class_weights[groups]
        return self._scores * weights[:, None, :] / (weights @ self._scores.T)[:, :, None]

    def residuals(self, coefficients: Floats, groups: slice | Indices) -> Floats:
        centred = self.vectors(groups) - self.rates_of(groups)[:, self.sample.classes]
        return centred @ coefficients[groups].mT

    def summed_residuals(self, coefficients: Floats, groups: Indices, weights: Floats) -> Floats:
        def of_block(block: slice) -> Floats:
            own, class_weights = coefficients[groups[block]], self.class_weights[groups[block]]
            centres, parts = own @ self.rates_of(groups[block]).mT, []
            for true, (scores, _) in enumerate(self.sample.scores_by_class):
                centred = (own - centres[..., true, None]) * class_weights[:, None]
                stakes = weights[block, true, None] / (class_weights @ scores)
                parts.append(np.einsum("imc,ci->im", np.tensordot(stakes, centred, (0, 0)), scores))
            return np.concatenate(parts)

        moves = np.empty((len(self._scores), coefficients.shape[1]))
        order = np.argsort(self.sample.classes, kind="stable")
        moves[order] = sum(map(of_block, batches(len(groups), self.cells_per_group)))
        return moves

    def variances(self, coefficients: Floats, groups: slice | Indices) -> Floats:
        own = coefficients[groups]
        return self._central_moments(own, own @ self.rates_of(groups).mT, groups)[0]

    def moments(
        self, inverse: Floats, class_weights: Floats, groups: slice | Indices, exposure: Floats
    ) -> Moments:
        sample, inverse, weights = self.sample, inverse[groups], self.class_weights[groups]
        rates, labelled_rates = self.rates_of(groups), self.labelled_rates_of(groups)
        coefficients = class_weights @ inverse
        centres = coefficients @ rates.mT
        biases = coefficients @ labelled_rates.mT - centres

        stakes = (exposure / sample.class_mass).take(sample.classes, axis=1) * sample.mass
        stakes = stakes / np.square(weights @ self._scores.T)
        weights, exposure = weights[:, None], exposure[:, None]
        mixed = (coefficients * weights) @ self._squares(stakes) * weights
        mixed -= (biases * exposure) @ rates + (centres * exposure) @ labelled_rates
        second, third = self._central_moments(coefficients, centres, groups)
        return Moments(biases, second, third, mixed @ inverse.mT, self._unseen(class_weights)[None])

    def cell_amounts(self, inverse: Floats) -> Floats:
        sample = self.sample
        cells = sample.classes * sample.shape[1] + sample.outputs

        def of_groups(groups: slice) -> tuple[Floats]:
            own = np.vecdot(self.vectors(groups), inverse[groups][:, sample.classes])
            sums = sum_by(cells, sample.confusion.size, own.T, sample.mass)
            return (ratio(sums.T.reshape(-1, *sample.shape), sample.confusion),)

        return by_blocks(of_groups, blocks(len(inverse), self._scores.size), len(inverse))[0]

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
        signed = np.array([class_weights, -class_weights])
        to_any = (signed.sum(axis=2, keepdims=True) - signed) / n_others - signed
        to_worst = signed.max(axis=2, keepdims=True) - signed
        return np.maximum(np.sqrt(doubt) * to_any, doubt * to_worst)

    def _central_moments(
        self, coefficients: Floats, centres: Floats, groups: slice | Indices
    ) -> Floats:
        """The second and the third, of the amounts about `centres`, (2, groups, m, classes)."""
        weights, moments = self.class_weights[groups], np.empty((2, *centres.shape))
        for true, (scores, shares) in enumerate(self.sample.scores_by_class):
            # A vector sums to 1, so the centre can be taken from each of its coefficients.
            centred = (coefficients - centres[..., true, None]) * weights[:, None]
            residuals = centred.reshape(-1, len(scores)) @ scores
            residuals = residuals.reshape(*centres.shape[:2], len(shares))
            scales = 1 / (weights @ scores)[:, None]
            powers, stakes = residuals * residuals, shares * scales * scales
            moments[0, ..., true] = np.vecdot(powers, stakes)
            powers *= residuals
            moments[1, ..., true] = np.vecdot(powers, stakes * scales)
        return moments


class _OuterSums:
    """For each group, a weighted sum over the test rows of `outer(left[row], right[row])`."""

    def __init__(self, left: Floats, right: Floats, n_groups: int) -> None:
        self.left, self.right = left, right
        self._shares_products = n_groups >= left.shape[1] and (
            left.size * right.shape[1] <= _MOST_PRODUCTS
        )
        self._products: Floats | None = None

    def __call__(self, weights: Floats) -> Floats:
        left, right = self.left, self.right
        if not self._shares_products:
            return np.array([(left.T * own) @ right for own in weights])
        if self._products is None:
            self._products = (left.T[:, None] * right.T).reshape(-1, len(left)).T
        return (weights @ self._products).reshape(len(weights), left.shape[1], -1)


def _rates(means: _OuterSums, class_weights: Floats, groups: Indices) -> Sequence[Floats]:
    def of_block(block: slice) -> tuple[Floats]:
        weights = class_weights[groups[block]]
        return (means(1 / (weights @ means.right.T)) * weights[:, None],)

    return by_blocks(of_block, list(batches(len(groups), len(means.right))), len(groups))


def doubt_of_unseen(n_classes: int, test_sizes: Floats) -> Floats:
    """How far an unseen error in each class counts where there are probabilities, up to 1."""
    return np.minimum(np.maximum(_FEW_CLASSES / (n_classes - 1), (_FEW_ITEMS / test_sizes) ** 2), 1)


def sum_posteriors(items: Items, class_weights: Floats) -> tuple[Floats, Floats]:
    """Sum the items' probabilities under `class_weights` (groups, strata, classes).

    The second sum weighs each item by its squared weight.
    """
    assert items.scores is not None
    by_block = class_weights.reshape(items.n_blocks, items.scores.shape[1])
    scores, of_item = items.scores, items.blocks

    def of_rows(rows: slice) -> tuple[Floats]:
        if of_item is None:
            return (scores[rows] @ by_block[0],)
        return (np.einsum("ic,ic->i", scores[rows], by_block.take(of_item[rows], axis=0)),)

    (evidence,) = by_blocks(of_rows, blocks(*scores.shape), len(scores))
    if items.weights is None:
        sums = class_weights * items.block_sums(items.scores, 1 / evidence)
        return sums, sums
    return (
        class_weights * items.block_sums(items.scores, items.weights / evidence),
        class_weights * items.block_sums(items.scores, items.weights**2 / evidence),
    )
