"""Simulated items for the tests of drift and sampling designs."""

import numpy as np
from scipy.special import softmax


def classify(rng, classes, n_classes=3, skill=2.0):
    """Probabilities whose logit for the true class is `skill` standard deviations higher."""
    logits = rng.standard_normal((len(classes), n_classes))
    logits[np.arange(len(classes)), classes] += skill
    return softmax(2 * logits, axis=1)


def items_of(matrix):
    """The true classes and outputs of the items that a confusion matrix counts."""
    return np.divmod(np.repeat(np.arange(np.size(matrix)), np.ravel(matrix)), np.shape(matrix)[1])


def audit_column(classes, rows):
    audit = np.full(len(classes), np.nan)
    audit[rows] = classes[rows]
    return audit


def covers(intervals, truth):
    return (intervals[..., 0] <= truth + 1e-9) & (truth - 1e-9 <= intervals[..., 1])


def widths(result, **options):
    return np.diff(result.confidence_intervals(**options))[..., 0]
