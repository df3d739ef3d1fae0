"""How sure a classifier is of an item."""

import numpy as np

from ..arrays import DIGITS, Floats
from ..target import Items


def doubt(probabilities: Floats) -> Floats:
    """The standard deviation of an item's one-hot class, over all classes."""
    squares = np.einsum("ic,ic->i", probabilities, probabilities)
    # Rounded, so that an item has one doubt whatever the order in which its squares are added.
    return np.sqrt(np.maximum(1 - squares, 0)).round(DIGITS)


def confidence(items: Items) -> Floats:
    """The classifier's own score for each output, or its top score for one that is no class."""
    scores = items.scores if items.raw_scores is None else items.raw_scores
    if scores is None:
        return np.ones(len(items.outputs))
    columns = items.outputs
    if items.shape[2] > scores.shape[1]:
        columns = np.where(columns < scores.shape[1], columns, scores.argmax(axis=1))
    return scores[np.arange(len(columns)), columns]


def doubt_of(items: Items) -> Floats:
    assert items.scores is not None
    return doubt(items.scores)
