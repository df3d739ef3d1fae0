"""Find a recalibration's most probable coefficients, and the prior variances that suit them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Indices
from ..threads import add_up, map_in_threads
from .regressors import N_SLOPES, Regressors

_HYPERPRIOR_STRENGTH = 1.0  # how many well-determined coefficients the first variances are worth
# The fit stops well inside its own sampling error. Going on takes twice as long and gains nothing.
_STEP_TOLERANCE = 0.05  # A step's mean square, in posterior standard deviations.
_VARIANCE_TOLERANCE = 0.3  # The change in the logarithm of a prior variance.
_SWAP_TOLERANCE = 0.005  # The change in a share of swapped items.
_MAX_STEPS = 50
_MAX_CONJUGATE_STEPS = 6
_MAX_HALVINGS = 30
_CONJUGATE_TOLERANCE = 0.03  # The share of the residual that may remain; the next step mends it.
SLOPE, BIAS, CROSS_TERM = range(3)


class Prior(NamedTuple):
    """Normal, with an entry for each coefficient."""

    centre: Floats
    variances: Floats  # before any evidence, which scales those of one kind together
    kinds: Indices


class Mode(NamedTuple):
    criterion: float  # Akaike's, halved
    coefficients: Floats
    swaps: Floats | None


class Block(NamedTuple):
    """Some of the test items, and the probability that each looks like each class."""

    regressors: Regressors
    classes: Indices
    weights: Floats
    fitted: Floats
    weighted: Floats  # times the item's weight

    @classmethod
    def at(
        cls, coefficients: Floats, regressors: Regressors, classes: Indices, weights: Floats
    ) -> "Block":
        fitted = regressors.softmax(coefficients)
        return cls(regressors, classes, weights, fitted, fitted * weights)

    def loss(self, swaps: Floats | None) -> float:
        if swaps is not None:
            return self._looks(swaps)[0]
        own = self.fitted[self.classes, np.arange(len(self.classes))]
        return -float(self.weights @ np.log(own + 1e-300))

    def derivatives(self, swaps: Floats | None) -> tuple[Any, ...]:
        """The loss, its gradient and its `Regressors.information`."""
        if swaps is None:
            loss, residuals = self.loss(None), self.weighted.copy()
            residuals[self.classes, np.arange(len(self.classes))] -= self.weights
        else:
            loss, looks = self._looks(swaps)
            residuals = np.subtract(self.weighted, looks, out=looks)
        information = self.regressors.information(self.fitted, self.weighted)
        return loss, self.regressors.gradient(residuals), *information

    def swap_counts(self, swaps: Floats) -> tuple[Floats]:
        """The weight of each class that looks like each class."""
        labels = np.equal(self.classes, np.arange(len(swaps))[:, None]).astype(float)
        return (labels @ self._looks(swaps)[1].T,)

    def _looks(self, swaps: Floats) -> tuple[float, Floats]:
        """The loss, and `weighted` given each item's label."""
        joint = swaps.T.take(self.classes, axis=1)
        joint *= self.fitted
        own = joint.sum(axis=0) + 1e-300
        joint *= self.weights / own
        return -float(self.weights @ np.log(own)), joint


def find_mode(blocks: Sequence[Block], prior: Prior, swaps: Floats | None = None) -> Mode:
    """Start from the prior's centre, at which the `blocks` are fitted.

    Damped Newton steps for the coefficients alternate with updates of their prior variances, and
    with EM steps for the swaps.
    """
    shift, inflation = np.zeros_like(prior.centre), np.ones(3)
    for _ in range(_MAX_STEPS):
        precisions = 1 / (prior.variances * inflation[prior.kinds])
        loss, gradient, *information = add_up(partial(Block.derivatives, swaps=swaps), blocks)
        gradient += precisions * shift
        step, variances = _newton_step(blocks, prior.kinds, precisions, gradient, *information)

        ceiling = loss + precisions @ shift**2 / 2 + 1e-9 * (1 + loss)
        for halvings in range(_MAX_HALVINGS):
            trial = shift - step / 2**halvings
            blocks, loss = _refit(blocks, prior.centre + trial, swaps)
            if loss + precisions @ trial**2 / 2 <= ceiling:
                break
        shift = trial

        # MacKay: a kind's variance is its sum of squares over the coefficients that the data fix.
        spread = np.bincount(prior.kinds, shift**2 / prior.variances, 3)
        well_determined = np.bincount(prior.kinds, 1 - precisions * variances, 3)
        previous = inflation
        inflation = (spread + _HYPERPRIOR_STRENGTH) / (well_determined + _HYPERPRIOR_STRENGTH)
        settled = np.abs(np.log(inflation / previous)).max() < _VARIANCE_TOLERANCE
        if swaps is not None:
            (counts,) = add_up(partial(Block.swap_counts, swaps=swaps), blocks)
            counts += 1e-9 * np.eye(len(swaps))
            earlier, swaps = swaps, counts / counts.sum(axis=0)
            settled &= np.abs(swaps - earlier).max() < _SWAP_TOLERANCE
        if settled and step @ gradient < _STEP_TOLERANCE * len(shift):
            break
    if swaps is not None:
        loss = sum(block.loss(swaps) for block in blocks) + np.count_nonzero(swaps) - len(swaps)
    return Mode(loss + well_determined.sum(), prior.centre + shift, swaps)


def _refit(
    blocks: Sequence[Block], coefficients: Floats, swaps: Floats | None
) -> tuple[Sequence[Block], float]:
    def refit(block: Block) -> tuple[Block, float]:
        block = Block.at(coefficients, *block[:3])
        return block, block.loss(swaps)

    blocks, losses = zip(*map_in_threads(refit, blocks), strict=True)
    return blocks, sum(losses)


def _newton_step(
    blocks: Sequence[Block],
    kinds: Indices,
    precisions: Floats,
    gradient: Floats,
    block: Floats,
    diagonal: Floats,
) -> tuple[Floats, Floats]:
    """Newton's step, and the approximate posterior variance of each coefficient."""
    (dense,) = (kinds != CROSS_TERM).nonzero()
    covariance = np.linalg.inv(block + np.diag(precisions[dense]))
    variances = np.empty_like(precisions)
    variances[N_SLOPES:] = 1 / (diagonal + precisions[N_SLOPES:])
    variances[dense] = covariance.diagonal()

    def precondition(vector: Floats) -> Floats:
        solved = variances * vector
        solved[dense] = covariance @ vector[dense]
        return solved

    def curve(block: Block) -> tuple[Floats]:
        return (block.regressors.curvature(direction, block.fitted, block.weighted),)

    direction = precondition(gradient)
    if len(dense) == len(kinds):
        return direction, variances
    # The cross terms' Hessian is too costly for each step, so solve by conjugate gradients.
    step, residual = np.zeros_like(gradient), gradient
    norm = first_norm = residual @ direction
    for _ in range(_MAX_CONJUGATE_STEPS):
        if norm <= _CONJUGATE_TOLERANCE * first_norm:
            break
        curved = add_up(curve, blocks)[0] + precisions * direction
        length = norm / (direction @ curved)
        step, residual = step + length * direction, residual - length * curved
        preconditioned = precondition(residual)
        previous_norm, norm = norm, residual @ preconditioned
        direction = preconditioned + norm / previous_norm * direction
    return step, variances
