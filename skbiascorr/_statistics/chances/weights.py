"""Weigh a sample of the target by the chances that its scores show."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats, ratio
from ..samples import LabelledSample
from ..target import Items, Target
from .ramp import FLAT, Ramp, fit_ramp
from .steps import FEWEST_LABELS, LEAST_DEVIANCE, Steps, fit_steps

_RAMP_COST = 5.0  # in deviance; it pays for the ramp's two bounds
_NEARLY_ALL = 0.9  # of a cell's items; its chances are then all near 1, and would flatten the fit
_THIN_CELL = 4  # effective labels, below which a cell's own weighted mean is biased
_MOST_DEVIATIONS = 3


class Chances(NamedTuple):
    """Of a label, relative to that of other items in the same cell."""

    is_full: Flags  # (groups, strata, outputs): labelled so fully that no chance stands out
    ramp: Ramp = FLAT
    steps: Steps | None = None

    def __call__(self, items: Items) -> Floats:
        chances = self.ramp(items) * (1 if self.steps is None else self.steps(items))
        return np.where(self.is_full.flat[items.cells], 1.0, chances)


def read_chances(labelled: Items, target: Target) -> Chances | None:
    """None if the scores show no sign of unequal chances."""
    if labelled.scores is None:
        return None
    items = target.tally.items
    labels = np.bincount(labelled.cells, minlength=items.size).reshape(items.shape)
    is_full = labels > _NEARLY_ALL * items
    labelled = labelled.select(np.flatnonzero(~is_full.flat[labelled.cells]))
    if len(labelled.outputs) < FEWEST_LABELS:
        return None
    # The labels of one cluster have like scores, and may have been drawn as one.
    together = 1.0
    if labelled.clusters is not None:
        sizes = np.bincount(labelled.clusters)
        together = sizes @ sizes / sizes.sum()
    gain, steps = fit_steps(labelled, target, FLAT, together)
    deviance, ramp = fit_ramp(labelled, target)
    if deviance / together - _RAMP_COST > gain:
        return Chances(is_full, ramp, fit_steps(labelled, target, ramp, together)[1])
    return None if steps is None else Chances(is_full, FLAT, steps)


def weigh_by_chances(sample: LabelledSample, labelled: Items, target: Target) -> LabelledSample:
    """Give a sample of the target its `expansion`. `labelled` holds the same rows as items."""
    if (chances := read_chances(labelled, target)) is None:
        return sample
    left_out = None if chances.steps is None else chances.steps.left_out * ~chances.is_full
    return replace(sample, expansion=1 / chances(labelled), left_out=left_out)


def weigh_test_set(sample: LabelledSample, target: Target) -> LabelledSample:
    """The same for a test set from the target, unless the user has weighted it."""
    n_groups, n_strata, n_outputs = target.tally.counts.shape
    if sample.weights is not None or n_groups > 1 or not target.has_scores:
        return sample
    labelled = Items(
        (1, n_strata, n_outputs),
        sample.outputs,
        sample.scores,
        blocks=sample.strata,
        clusters=sample.clusters,
    )
    return weigh_by_chances(sample, labelled, target)


def ignored_groups(labelled: Items, target: Target) -> bool:
    """Whether groups are too thinly audited to undo unequal chances, and need not be told apart.

    They need not if the user's weights give the chances, or if no group had a quota of labels.
    """
    n_strata, n_cells = labelled.shape[1], np.count_nonzero(target.tally.items)

    def is_thin(expansion: Floats) -> bool:
        return bool(expansion.sum() ** 2 < _THIN_CELL * n_cells * (expansion @ expansion))

    if labelled.expansion is not None:
        return is_thin(labelled.expansion)
    whole, drawn = target.pooled(n_strata), labelled.pooled(n_strata)
    (items,), relative = whole.folds, read_chances(drawn, whole)
    relative = relative or Chances(np.zeros(whole.tally.items.shape, bool))
    levels, cells = relative(items), items.cells
    labels = np.bincount(drawn.cells, minlength=cells.max(initial=-1) + 1)
    rates = ratio(labels, np.bincount(cells, levels))
    own = rates[drawn.cells] * relative(drawn)
    # Akaike's criterion, against one chance for all.
    gain = 2 * np.log(own * ratio(len(cells), len(own))).sum() - 2 * len(rates)
    if gain < LEAST_DEVIANCE or not is_thin(1 / own):
        return False
    # Quotas make the groups' numbers of labels either more or less even than chance would.
    chances, groups = rates[cells] * levels, target.folds[0].block_of_item // n_strata
    due, noise = np.bincount(groups, chances), np.bincount(groups, chances * (1 - chances).clip(0))
    seen = np.bincount(labelled.block_of_item // n_strata, minlength=len(due))
    excess = ((seen - due) ** 2).sum() - noise.sum()
    return bool(abs(excess) < _MOST_DEVIATIONS * np.sqrt((noise + 2 * noise**2).sum()))
