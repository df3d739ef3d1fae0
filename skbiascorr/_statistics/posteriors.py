"""What an item adds to an estimate, where it stands as its recalibrated probabilities."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial

import numpy as np

from .amounts import Features, Moments
from .arrays import Floats, Indices, batches, ratio, stable_order, sum_by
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
        return n_classes * max(n_classes, int(np.bincount(self.sample.classes).max()))

    def part(self, groups: Indices) -> "Posteriors":
        part = copy(self)
        part.class_weights, part._rates = self.class_weights[groups], self._rates.part(groups)
        return part

    def solve(self, sums: Floats, item_size: Floats) -> Solution:
        def of_block(groups: slice) -> Solution:
            test = self.sample.sizes, self.sample.mix
            return solve(self.rates_of(groups), sums[groups], *test, item_size[groups])

        parts = blocks(len(sums), self.sample.shape[0] ** 2)
        return Solution(*by_blocks(of_block, parts, len(sums)))

    def vectors(self, groups: slice | Indices) -> Floats:
        weights = self.class_weights[groups]
        return self._scores * weights[:, None, :] / (weights @ self._scores.T)[:, :, None]

    def residuals(self, coefficients: Floats, groups: slice | Indices) -> Floats:
        centred = self.vectors(groups) - self.rates_of(groups)[:, self.sample.classes]
        return centred @ coefficients[groups].mT

    def summed_residuals(self, coefficients: Floats, groups: Indices, weights: Floats) -> Floats:
        def of_block(block: slice) -> Floats:
            own, parts = coefficients[groups[block]], []
            centres = own @ self.rates_of(groups[block]).mT
            for true, centred, scales in self._by_class(own, centres, groups[block]):
                summed = np.tensordot(weights[block, true, None] * scales, centred, (0, 0))
                parts.append(np.einsum("imc,ci->im", summed, self.sample.scores_by_class[true][0]))
            return np.concatenate(parts)

        moves = np.empty((len(self._scores), coefficients.shape[1]))
        order = stable_order(self.sample.classes, self.sample.shape[0])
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

        def of_block(groups: slice) -> tuple[Floats]:
            own = np.vecdot(self.vectors(groups), inverse[groups][:, sample.classes])
            sums = sum_by(cells, sample.confusion.size, own.T, sample.mass)
            return (ratio(sums.T.reshape(-1, *sample.shape), sample.confusion),)

        return by_blocks(of_block, blocks(len(inverse), self._scores.size), len(inverse))[0]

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
        moments = np.empty((2, *centres.shape))
        for true, centred, scales in self._by_class(coefficients, centres, groups):
            scores, shares = self.sample.scores_by_class[true]
            residuals = centred.reshape(-1, len(scores)) @ scores
            residuals = residuals.reshape(*centres.shape[:2], len(shares))
            powers, stakes = residuals * residuals, shares * scales * scales
            moments[0, ..., true] = np.vecdot(powers, stakes[:, None])
            powers *= residuals
            moments[1, ..., true] = np.vecdot(powers, (stakes * scales)[:, None])
        return moments

    def _by_class(
        self, coefficients: Floats, centres: Floats, groups: slice | Indices
    ) -> Iterator[tuple[int, Floats, Floats]]:
        """For each true class, whose rows' residuals are `centred @ scores` times `scales`."""
        weights = self.class_weights[groups]
        for true, (scores, _) in enumerate(self.sample.scores_by_class):
            # A vector sums to 1, so the centre can be taken from each of its coefficients.
            centred = (coefficients - centres[..., true, None]) * weights[:, None]
            yield true, centred, 1 / (weights @ scores)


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

    return by_blocks(of_block, batches(len(groups), len(means.right)), len(groups))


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
