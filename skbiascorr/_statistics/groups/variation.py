"""How much the error rates of a test set's groups are seen to differ."""

import numpy as np

from ..arrays import cross_table, ratio
from ..samples import LabelledSample

_SPARSE_VARIANCE = 0.5  # of an item, which steadies the weights of outputs that are seldom wrong


def shown_correlation(sample: LabelledSample) -> float:
    """The correlation of errors within a group, less one standard error, and at least 0.

    It compares each group's outputs with those that its true classes give at the common rates. The
    correlation is what makes the squared gaps exceed their binomial variance.
    """
    assert sample.keys is not None
    (n_classes, n_outputs), counts = sample.shape, sample.effective_counts
    n_keys = int(sample.keys.max()) + 1
    sizes, outputs = (
        cross_table(sample.keys, columns, (n_keys, width), counts)
        for columns, width in ((sample.classes, n_classes), (sample.outputs, n_outputs))
    )
    spread, others = sample.rates * (1 - sample.rates), 1 - ratio(sizes, sizes.sum(axis=0))
    binomial = (sizes * others) @ spread
    pairs = (sizes * np.maximum(sizes - 1, 0) * others) @ spread
    excess = (outputs - sizes @ sample.rates) ** 2 - binomial
    weights = pairs / (binomial + _SPARSE_VARIANCE) ** 2
    # A group's gaps sum to zero, so they are worth one output fewer.
    noise = (weights**2 * (2 * binomial**2 + binomial)).sum() * n_outputs / (n_outputs - 1)
    least = (weights * excess).sum() - np.sqrt(noise)
    return float(np.clip(ratio(least, (weights * pairs).sum()), 0, 1))
