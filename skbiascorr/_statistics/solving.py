"""Solve `rates.T @ class_sizes = sums` for the class sizes."""

from typing import NamedTuple

import numpy as np

from .arrays import Flags, Floats, Indices, batches, multiply, of_groups, ratio
from .newton import minimise
from .threads import blocks, by_blocks, map_in_threads

_SINGULAR = 1e-9  # a singular value this small, beside the largest, counts as zero
_TIE_BREAK = 1e-6  # the weight of the test set's mix beside the likelihood
_EVEN_SHARE = 0.1  # blended into a pilot estimate, as a class that it misses may still be there
_START_SHARE = 0.01  # spread over the classes, as EM steps never leave zero
_EM_STEPS = 5  # they are cheap, and spare several of Newton's
_ROUNDING = 1e-13  # of the total, by which an absent class can come out below zero
_PROJECTION_ROUNDING = 1e-6  # what a pseudo-inverse leaves in place of a projection's zeros


class Solution(NamedTuple):
    """Arrays with a first axis of groups, which has length 1 where groups share them."""

    sizes: Floats
    unconstrained: Floats
    inverse: Floats  # [c, y]: what an item with output y adds to class c
    confounded: Flags  # (groups, classes): those that the outputs cannot tell apart


def left_inverse(rates: Floats) -> tuple[Floats, Floats | None]:
    """Invert `rates.T`, giving the pseudo-inverse and its blind spot if classes are confounded."""
    n_classes, n_outputs = rates.shape[1:]
    if n_classes == n_outputs:
        try:
            inverse = np.linalg.inv(rates.mT)
        except np.linalg.LinAlgError:
            pass
        else:
            if np.abs(inverse).max(initial=0) < 0.1 / _SINGULAR:
                return inverse, None
    inverse = np.linalg.pinv(rates.mT, rcond=_SINGULAR)
    projector = blind_spot(inverse, rates)
    return inverse, projector if projector.any() else None


def blind_spot(inverse: Floats, rates: Floats) -> Floats:
    """Projects sizes on the changes that leave the outputs as they are."""
    projector = np.eye(rates.shape[1]) - inverse @ rates.mT
    projector[np.abs(projector) < _PROJECTION_ROUNDING] = 0
    return projector


def variance_weights(sizes: Floats, test_sizes: Floats) -> Floats:
    """How much each class's noise counts in the estimate, kept off zero and summing to 1."""
    total = np.maximum(sizes.sum(axis=1, keepdims=True), 1)
    blended = (1 - _EVEN_SHARE) * sizes + _EVEN_SHARE * total / sizes.shape[1]
    weights = blended + blended**2 / test_sizes
    return weights / weights.sum(axis=1, keepdims=True)


def solve(
    rates: Floats, sums: Floats, test_sizes: Floats, test_mix: Floats, item_size: Floats
) -> Solution:
    """Equation (3) where it applies, and otherwise the most likely non-negative sizes."""
    inverse, unseen = left_inverse(rates)
    n_classes = rates.shape[1]
    rank = n_classes if unseen is None else n_classes - round(np.trace(unseen[0]))
    overdetermined = rates.shape[2] > rank and rates[0].any(axis=0).sum() > rank
    confounded = np.zeros(rates.shape[:2], bool) if unseen is None else unseen.diagonal(0, 1, 2) > 0

    unconstrained = multiply(inverse, sums)
    sizes, totals = np.maximum(unconstrained, 0), sums.sum(axis=1, keepdims=True)
    if unseen is not None or overdetermined:
        needs_search = totals > 0
    elif n_classes == 2:  # the paper's rule (Section VI-B) is the most likely answer
        return Solution(np.minimum(sizes, totals), unconstrained, inverse, confounded)
    else:
        needs_search = unconstrained < -_ROUNDING * totals

    def search(groups: Indices) -> None:
        pull = None
        if unseen is not None:
            pull = _TIE_BREAK * _distance_within(of_groups(unseen, groups), test_mix), test_mix
        sizes[groups] = _most_likely(of_groups(rates, groups), sums[groups], sizes[groups], pull)

    if np.count_nonzero(needs_search):
        unsolved = np.flatnonzero(needs_search.any(axis=1))
        map_in_threads(search, [unsolved[own] for own in batches(len(unsolved), rates[0].size)])

    def least_noisy(groups: slice) -> tuple[Floats]:
        own, weights = of_groups(rates, groups), sizes[groups] / item_size[groups]
        expected = multiply(own.mT, variance_weights(weights, test_sizes))
        scale = np.sqrt(ratio(1, expected))[:, None, :]
        return (np.linalg.pinv((own * scale).mT, rcond=_SINGULAR) * scale,)

    if overdetermined:  # with more outputs than classes, the best left inverse depends on the sizes
        (inverse,) = by_blocks(least_noisy, blocks(len(sums), rates[0].size), len(sums))
        unconstrained = multiply(inverse, sums)
    if unseen is not None:
        unconstrained += multiply(unseen, sizes)
    return Solution(sizes, unconstrained, inverse, confounded)


def _distance_within(unseen: Floats, mix: Floats) -> Floats:
    """The part of the chi-square distance from `mix` that the outputs cannot see."""
    scaled = unseen / np.sqrt(mix)[:, None]
    projector = scaled @ np.linalg.pinv(scaled, rcond=10 * _PROJECTION_ROUNDING)
    return projector / np.sqrt(np.outer(mix, mix))


def _most_likely(
    rates: Floats, sums: Floats, guess: Floats, pull: tuple[Floats, Floats] | None
) -> Floats:
    """Maximise `sum(sums * log(rates.T @ sizes))` over non-negative sizes with the right total."""
    totals = sums.sum(axis=1, keepdims=True)
    observed = sums / totals

    # At the optimum no output is expected less often than this. Continuing the loss below it as a
    # parabola keeps the optimum, and spares Newton's method the pole of the logarithm.
    floors = np.maximum(observed * rates.max(axis=1), 1e-100)

    def poisson(expected: Floats, groups: Indices) -> tuple[Floats, Floats, Floats]:
        # In this form the optimum has the right total without a constraint.
        seen, anchor = observed[groups], np.maximum(expected, floors[groups])
        excess, gap = seen / anchor, expected / anchor - 1
        loss = expected - seen * (np.log(anchor) + gap * (1 - gap / 2))
        return loss, 1 - excess * (1 - gap), excess / anchor

    start = guess / totals + _START_SHARE / guess.shape[1]
    for _ in range(_EM_STEPS):
        start *= multiply(rates, ratio(observed, multiply(rates.mT, start)))
    shares = minimise(poisson, rates, start, pull)
    return shares * (totals / shares.sum(axis=1, keepdims=True))
