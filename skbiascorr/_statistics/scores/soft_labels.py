"""How far the recalibrated scores may stand in for the test set's labels."""

import numpy as np

from ..arrays import Floats
from ..samples import LabelledSample
from ..threads import add_up, blocks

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
    scores, n_classes = sample.scores, sample.shape[0]
    weights = sample.mass * (sample.mass.sum() / (sample.mass @ sample.mass))  # in effective items
    mix, n_cells = sample.mix[:, None], n_classes * (len(_LEVELS) + 1)

    def tabulate(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """The residuals and their variances, by class and level of probability."""
        fitted, own = scores[rows].T * mix, weights[rows]
        fitted /= fitted.sum(axis=0)
        levels = (fitted > _LEVELS[:, None, None]).view(np.uint8).sum(0, np.uint8)
        cells = levels + np.arange(0, n_cells, len(_LEVELS) + 1)[:, None]
        seen = np.bincount(cells[sample.classes[rows], np.arange(len(own))], own, n_cells)
        due, cells = fitted * own, cells.ravel()
        variances = np.bincount(cells, (due * (own - due)).ravel(), n_cells)
        return seen - np.bincount(cells, due.ravel(), n_cells), variances

    gaps, spreads = add_up(tabulate, blocks(*scores.shape))
    trust = _MODEL_ITEMS / (_MODEL_ITEMS + sample.kish_sizes)
    trust /= 1 + _misfit(gaps, spreads, n_classes)
    return trust * _restraint(sample, trust)


def _restraint(sample: LabelledSample, trust: Floats) -> float:
    """The factor that keeps the soft class means within a few standard errors of the labels'.

    The recalibration never rules out an error, so it would invent some for a flawless classifier.
    """
    assert sample.scores is not None
    means = sample.labelled_shares @ sample.scores
    gap = np.linalg.norm(trust[:, None] * (sample.implied_shares() @ sample.scores - means))
    residuals = sample.scores.T - means.T.take(sample.classes, axis=1)
    squares = np.einsum("ci,ci->i", residuals, residuals)
    most = _MOST_STANDARD_ERRORS * np.sqrt(sample.leverage**2 @ squares)
    return 1.0 if gap <= most else float(most / gap)


def _misfit(gaps: Floats, spreads: Floats, n_classes: int) -> float:
    """How far a chi-square over classes and bins exceeds its mean plus one standard deviation."""
    # An item's residuals sum to zero over the classes.
    precisions = (1 - 1 / n_classes) / (spreads + _SPARSE_VARIANCE)
    chi_square, freedom = precisions @ gaps**2, precisions @ spreads
    return max(float(chi_square - freedom - np.sqrt(2 * freedom)), 0.0)
