"""Simulated items for the tests of drift and sampling designs."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skbiascorr import ErrorModel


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


class Sites(NamedTuple):
    classes: np.ndarray
    probabilities: np.ndarray
    site: np.ndarray

    def outputs(self, kind):
        return self.probabilities.argmax(axis=1) if kind == "labels" else self.probabilities

    def take(self, rows):
        return Sites(*(column[rows] for column in self))

    @property
    def sizes(self):
        """Of the sites that have items, in order."""
        sizes = np.zeros((self.site.max() + 1, self.probabilities.shape[1]))
        np.add.at(sizes, (self.site, self.classes), 1)
        return sizes[sizes.any(axis=1)]


def sites(rng, n_sites, n_items, n_classes=3, quirks=0.8, bias=0.0, concentration=4.0, skill=1.5):
    """Sites with their own class mixes, at each of which the classifier favours some classes."""
    mixes = rng.dirichlet(np.full(n_classes, concentration), n_sites)
    classes = np.concatenate([rng.choice(n_classes, n_items, p=mix) for mix in mixes])
    site = np.repeat(np.arange(n_sites), n_items)
    logits = np.log(classify(rng, classes, n_classes, skill))
    logits += rng.normal(0, quirks, (n_sites, n_classes))[site]
    logits[:, 0] += bias
    return Sites(classes, softmax(logits, axis=1), site)


def learn_sites(test, kind, **options):
    learn = ErrorModel.from_predictions if kind == "labels" else ErrorModel.from_probabilities
    return learn(test.classes, test.outputs(kind), **options)
