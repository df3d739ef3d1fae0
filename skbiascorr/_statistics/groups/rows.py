"""The mixed model's probabilities for items, and their sums in each group."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Floats, Indices, positions_of_codes, sum_by
from ..threads import blocks, by_blocks

_SMALLEST_PROBABILITY = 1e-9
_MOST_SPARSE_CLASSES = 12  # beyond it a matrix product for each group is faster


class Rows(NamedTuple):
    """Items, or cells of a table: a row stands for `counts` items that are alike."""

    probabilities: Floats  # (rows, classes): q
    groups: Indices
    counts: Floats  # effective numbers in a fit; total weight in a target
    squares: Floats | None = None  # total squared weight, where items have weights

    def select(self, rows: Indices) -> "Rows":
        squares = None if self.squares is None else self.squares[rows]
        return Rows(self.probabilities[rows], self.groups[rows], self.counts[rows], squares)


class Fitted(NamedTuple):
    """Arrays of shape (rows, classes)."""

    probabilities: Floats
    deviations: Floats  # of log q from its mean under them, which is how the slope moves a logit

    def residuals(self, classes: Indices) -> Floats:
        return (classes[:, None] == np.arange(self.probabilities.shape[1])) - self.probabilities


class GroupSums(NamedTuple):
    """Sums over each group's rows, which add up over partitions."""

    sizes: Floats  # (groups, classes)
    information: Floats  # (groups, classes + 1, classes + 1), on the group's coefficients
    weighted_noise: Floats  # (groups, classes, classes), or empty where the rows have no `squares`

    @property
    def noise(self) -> Floats:
        """The multinomial covariance of the sizes."""
        return self.weighted_noise if self.weighted_noise.size else self.information[:, :-1, :-1]


def fit_rows(rows: Rows, coefficients: Floats) -> Fitted:
    """Each row's class probabilities, given its group's coefficients."""
    slopes, ones = coefficients[:, -1], np.ones(coefficients.shape[1] - 1)
    # With these at most 0, and log q bounded, no odds overflow.
    intercepts = coefficients[:, :-1] - coefficients[:, :-1].max(axis=1, keepdims=True)

    def of_block(block: slice) -> Fitted:
        groups = rows.groups[block]
        logarithms = np.log(np.maximum(rows.probabilities[block], _SMALLEST_PROBABILITY))
        odds = np.exp(logarithms * slopes.take(groups)[:, None] + intercepts.take(groups, axis=0))
        odds /= (odds @ ones)[:, None]
        logarithms -= ((odds * logarithms) @ ones)[:, None]
        return Fitted(odds, logarithms)

    return Fitted(*by_blocks(of_block, blocks(*rows.probabilities.shape), len(rows.groups)))


def sum_groups(rows: Rows, fitted: Fitted, n_groups: int) -> GroupSums:
    """Add up the probabilities, with their derivatives and their noise."""
    (probabilities, deviations), groups, counts = fitted, rows.groups, rows.counts
    by_slope, width = probabilities * deviations, probabilities.shape[1] + 1
    information = np.empty((n_groups, width, width))
    sizes = _multinomial(groups, probabilities, counts, information[:, :-1, :-1])
    information[:, -1, :-1] = information[:, :-1, -1] = sum_by(groups, n_groups, by_slope, counts)
    squares = np.einsum("ic,ic->i", by_slope, deviations)
    information[:, -1, -1] = np.bincount(groups, counts * squares, n_groups)
    if rows.squares is None:
        return GroupSums(sizes, information, information[:, :0, :0])
    noise = np.empty_like(information[:, :-1, :-1])
    _multinomial(groups, probabilities, rows.squares, noise)
    return GroupSums(sizes, information, noise)


def sum_outer(groups: Indices, vectors: Floats, weights: Floats, out: Floats) -> Floats:
    """Write each group's weighted sum of `outer(vector, vector)` to `out`."""
    n_groups, width, _ = out.shape
    if width > _MOST_SPARSE_CLASSES:
        for rows, sums in zip(positions_of_codes(groups, n_groups), out, strict=True):
            own = vectors.take(rows, axis=0)
            sums[:] = (own.T * weights.take(rows)) @ own
        return out
    places = np.arange(n_groups * width).reshape(n_groups, width).take(groups, axis=0)
    starts = np.arange(0, places.size + 1, width)
    entries = (vectors * weights[:, None]).ravel(), places.ravel(), starts
    spread = sparse.csc_array(entries, (n_groups * width, len(groups)))
    out[:] = (spread @ vectors).reshape(out.shape)
    return out


def _multinomial(groups: Indices, probabilities: Floats, weights: Floats, out: Floats) -> Floats:
    """Write the covariance of each group's sizes to `out`, and return the sizes."""
    sizes = sum_outer(groups, probabilities, -weights, out) @ -np.ones(out.shape[2])
    np.einsum("gcc->gc", out)[:] += sizes
    return sizes
