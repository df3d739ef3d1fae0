"""An item's class probabilities before anything is known of its group."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Indices, ratio, sum_by
from ..samples import LabelledSample
from ..scores.recalibration import Recalibration, fit_recalibration
from ..threads import blocks, by_blocks

_COLUMN_PRIOR = 2.0  # items added to each output's labels; 1 and 5 do as well
_CLASS_PRIOR = 0.5  # items added to each class, as in Jeffreys' prior
_AGREEMENT_RANGE = (0.05, 0.95)  # keeps the columns' prior from ruling out any class


@dataclass(frozen=True)
class Reference:
    """The probabilities under the labelled items' mix. A kind is one output in one stratum."""

    table: Floats  # (kinds, classes): the probabilities, or the factors on an item's scores
    recalibration: Recalibration | None = None

    def __call__(self, kinds: Indices, scores: Floats | None) -> Floats:
        if scores is None:
            return (self.table / self.table.sum(axis=1, keepdims=True)).take(kinds, axis=0)
        ones = np.ones(self.table.shape[1])

        def of_block(rows: slice) -> tuple[Floats]:
            joint = self.table.take(kinds[rows], axis=0)
            joint *= (
                scores[rows] if self.recalibration is None else self.recalibration(scores[rows])
            )
            joint /= (joint @ ones)[:, None]
            return (joint,)

        return by_blocks(of_block, blocks(len(kinds), len(ones)), len(kinds))[0]


def learn_reference(sample: LabelledSample, n_strata: int, calibrated: bool) -> Reference:
    """`calibrated` says that the sample's scores are posteriors under equal class weights."""
    (n_classes, n_outputs), counts = sample.shape, sample.effective_counts
    truth = np.eye(n_classes)[sample.classes]
    recalibration = None
    if sample.scores is None:
        table = _smoothed_columns(sum_by(sample.outputs, n_outputs, truth, counts).T)
    elif calibrated:
        table = np.tile(sample.mix, (n_outputs, 1))
    else:
        own = np.arange(n_classes)
        recalibration = fit_recalibration(sample.scores, sample.classes, n_classes, own, counts)
        table = np.tile(recalibration.design.class_shares, (n_outputs, 1))
    table = np.tile(table, (n_strata, 1))
    if n_strata > 1:  # each stratum's labels tilt the pooled probabilities
        kinds = sample.kinds(sample.outputs, n_outputs)
        pooled = Reference(table, recalibration)(kinds, sample.scores)
        seen, due = (sum_by(kinds, len(table), part, counts) for part in (truth, pooled))
        table = table * (seen + _COLUMN_PRIOR) / (due + _COLUMN_PRIOR)
    return Reference(table, recalibration)


def _smoothed_columns(confusion: Floats) -> Floats:
    """P(class | output), (outputs, classes), from a confusion matrix of (classes, outputs).

    Each column is smoothed towards `kappa * (the output's own class) + (1 - kappa) * mix`, where
    kappa is Cohen's.
    """
    n_classes, total = len(confusion), confusion.sum()
    mix = (confusion.sum(axis=1) + _CLASS_PRIOR) / (total + _CLASS_PRIOR * n_classes)
    own = np.eye(*confusion.shape).T
    accuracy = (confusion.trace() + 1) / (total + 2)
    chance = ratio(confusion.sum(axis=0) @ own @ mix, total)
    kappa = np.clip(ratio(accuracy - chance, 1 - chance), *_AGREEMENT_RANGE)
    prior = kappa * own + (1 - kappa * own.any(axis=1, keepdims=True)) * mix
    smoothed = confusion.T + _COLUMN_PRIOR * prior
    return smoothed / smoothed.sum(axis=1, keepdims=True)
