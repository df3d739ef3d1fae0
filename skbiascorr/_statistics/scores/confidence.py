"""Turn a predicted label and a score for it into a probability for each class.

Only the order of the scores counts, so they may be on any scale. The chance that a label is right
is logistic in its score's normal quantile, with an offset for each output. The rest goes to the
other classes as that output's errors did.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, ndtri

from ..arrays import Floats, Indices, cross_table, ratio
from ..threads import blocks, by_blocks

_TYPICAL_LOG_ODDS = 1.5  # that a label is right: an accuracy of 82%
_TYPICAL_SLOPE = 1.0
# Of the normal priors. The labels decide the first two, and outputs differ only on evidence.
_INTERCEPT_PRECISION, _SLOPE_PRECISION, _OFFSET_PRECISION = 0.1, 0.25, 2.0
_PRIOR_ERRORS = 2.0  # of each output, spread evenly over the other classes
_MOST_KNOTS = 256
_NEWTON_STEPS = 8


@dataclass(frozen=True, eq=False)
class ConfidenceScale:
    knots: Floats  # scores, in ascending order
    quantiles: Floats  # their normal quantiles
    slope: float
    intercepts: Floats  # (outputs,)
    errors: Floats  # (outputs, classes): the shares of an output's wrong labels

    def __call__(self, outputs: Indices, scores: Floats) -> Floats:
        n_classes = self.errors.shape[1]

        def of_block(rows: slice) -> tuple[Floats]:
            own = outputs[rows]
            right = expit(self.intercepts.take(own) + self.slope * self.normal(scores[rows]))
            probabilities = self.errors.take(own, axis=0)
            probabilities *= np.where(own < n_classes, 1 - right, 1)[:, None]
            classed = np.flatnonzero(own < n_classes)
            probabilities[classed, own[classed]] = right[classed]
            return (probabilities,)

        return by_blocks(of_block, blocks(len(outputs), n_classes), len(outputs))[0]

    def normal(self, scores: Floats) -> Floats:
        """A missing score counts as the median."""
        return np.nan_to_num(np.interp(scores, self.knots, self.quantiles))


def typical_scale(scores: Floats, shape: tuple[int, int]) -> ConfidenceScale:
    """For a classifier of (classes, outputs) of which only some scores are known."""
    values, counts = np.unique(scores[~np.isnan(scores)], return_counts=True)
    quantiles = ndtri((counts.cumsum() - counts / 2) / counts.sum())
    evenly = np.linspace(quantiles[0], quantiles[-1], _MOST_KNOTS)
    kept = np.unique(np.searchsorted(quantiles, evenly))
    intercepts = np.full(shape[1], _TYPICAL_LOG_ODDS)
    errors = _error_shares(np.zeros(shape))
    return ConfidenceScale(values[kept], quantiles[kept], _TYPICAL_SLOPE, intercepts, errors)


def learn_scale(
    typical: ConfidenceScale, classes: Indices, outputs: Indices, scores: Floats
) -> ConfidenceScale:
    """Fit all but the quantiles to labelled items."""
    n_outputs, n_classes = typical.errors.shape
    rows = np.flatnonzero(outputs < n_classes)
    shared = np.column_stack([np.ones(len(rows)), typical.normal(scores[rows])])
    own = sparse.eye_array(n_outputs, format="csr")[outputs[rows]]
    design, is_right = sparse.hstack([shared, own], "csr"), classes[rows] == outputs[rows]
    precisions = np.r_[_INTERCEPT_PRECISION, _SLOPE_PRECISION, [_OFFSET_PRECISION] * n_outputs]
    coefficients = prior = np.r_[_TYPICAL_LOG_ODDS, np.zeros(1 + n_outputs)]
    for step in range(_NEWTON_STEPS):
        fitted = expit(design @ coefficients)
        # The first step takes the greatest curvature, since Newton's can overshoot from afar.
        curvatures = fitted * (1 - fitted) if step else np.full(len(rows), 0.25)
        information = (design.T @ design.multiply(curvatures[:, None])).toarray()
        gradient = design.T @ (is_right - fitted) - precisions * (coefficients - prior)
        coefficients = coefficients + np.linalg.solve(information + np.diag(precisions), gradient)
    intercepts, slope = coefficients[0] + coefficients[2:], float(coefficients[1])
    errors = _error_shares(cross_table(classes, outputs, (n_classes, n_outputs)))
    return ConfidenceScale(typical.knots, typical.quantiles, slope, intercepts, errors)


def _error_shares(confusion: Floats) -> Floats:
    is_error = 1 - np.eye(*confusion.shape).T
    errors = is_error * (confusion.T + _PRIOR_ERRORS / is_error.sum(axis=1, keepdims=True))
    return ratio(errors, errors.sum(axis=1, keepdims=True))
