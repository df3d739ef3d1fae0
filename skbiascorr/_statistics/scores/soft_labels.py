"""How far the recalibrated scores may stand in for the test set's labels."""

import numpy as np

from ..arrays import Floats, Indices
from ..samples import LabelledSample

_MODEL_ITEMS = 500  # scores that fit are worth this many labelled items of each class
_MOST_STANDARD_ERRORS = 3  # so that chance alone hardly ever lowers the trust
_SPARSE_VARIANCE = 0.5  # of an item, added to each cell of the chi-square to steady sparse ones
# Bins of probability, finer at the ends, where a wrong score does most harm.
_LEVELS = np.array([0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99])


def trust_in_scores(sample: LabelledSample) -> Floats:
    """The weight on the scores for each class.

    It fades faster than the labels' noise, so the estimate is consistent however wrong the scores
    are. It also falls where the labels contradict them, by level of probability.
    """
    assert sample.scores is not None
    fitted = sample.scores * sample.mix
    fitted /= fitted.sum(axis=1, keepdims=True)
    weights = sample.mass * (sample.mass.sum() / (sample.mass @ sample.mass))  # in effective items
    residuals = -fitted * weights[:, None]
    residuals[np.arange(len(weights)), sample.classes] += weights
    variances = fitted * (1 - fitted) * weights[:, None] ** 2

    trust = _MODEL_ITEMS / (_MODEL_ITEMS + sample.kish_sizes)
    trust /= 1 + _misfit(np.searchsorted(_LEVELS, fitted), residuals, variances)
    return trust * _restraint(sample, trust)


def _restraint(sample: LabelledSample, trust: Floats) -> float:
    """The factor that keeps the soft class means within a few standard errors of the labels'.

    The recalibration never rules out an error, so it would invent some for a flawless classifier.
    """
    assert sample.scores is not None
    means = sample.labelled_shares @ sample.scores
    gap = np.linalg.norm(trust[:, None] * (sample.implied_shares() @ sample.scores - means))
    squares = ((sample.scores - means[sample.classes]) ** 2).sum(axis=1)
    most = _MOST_STANDARD_ERRORS * np.sqrt(sample.leverage**2 @ squares)
    return 1.0 if gap <= most else float(most / gap)


def _misfit(bins: Indices, residuals: Floats, variances: Floats) -> float:
    """How far a chi-square over classes and bins exceeds its mean plus one standard deviation."""
    n_classes = residuals.shape[1]
    cells = (bins * n_classes + np.arange(n_classes)).ravel()
    gaps, spreads = np.bincount(cells, residuals.ravel()), np.bincount(cells, variances.ravel())
    # An item's residuals sum to zero over the classes.
    precisions = (1 - 1 / n_classes) / (spreads + _SPARSE_VARIANCE)
    chi_square, freedom = precisions @ gaps**2, precisions @ spreads
    return max(float(chi_square - freedom - np.sqrt(2 * freedom)), 0.0)
