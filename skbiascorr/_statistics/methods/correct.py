"""Choose the method that suits how the labels were collected, and hedge it where in doubt."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..arrays import Floats, ratio
from ..chances.weights import ignored_groups
from ..drift import TYPICAL_CORRELATION
from ..groups.context import drawn_by_quota
from ..groups.variation import shown_correlation
from ..limits import Z_95
from ..samples import LabelledSample
from ..target import Target
from .audit import audit, labelled_items, with_scores, without_labels
from .borrowing import assume_typical, use_keys
from .build import invert_labels, invert_probabilities, reclassify
from .estimate import Estimate
from .hedged import Hedged
from .total import Total

_RULED_OUT = -10.0  # log odds beyond which no difference in precision makes up for them
_PLAUSIBLE = 0.1  # the chance of a change of mix alone, from which limits allow for it


class Settings(NamedTuple):
    """How the user asked for a test set to be used."""

    method: str
    from_target: bool
    shrinkage: float | str
    automatic: bool  # the method was left to the library
    same_error_rates: bool = False
    pool_groups: bool = True
    has_test_set: bool = True  # or else a prior stands in for it

    @property
    def samples_target(self) -> bool:
        """Whether the test set is an audit of the target, which needs no item of every class."""
        return self.from_target and self.method == "reclassification"


def correct(
    test_set: LabelledSample, grouped: Target, settings: Settings, pooled: bool = False
) -> Estimate:
    """Correct each group of a target, or all of them as one."""
    if grouped.audited:
        return _with_audit(test_set, grouped, settings, pooled)
    method, sample = settings.method, test_set
    n_strata = grouped.tally.counts.shape[1]
    target = grouped.pooled(n_strata) if pooled else grouped
    if method == "probabilistic" and not target.has_scores:
        method = "misclassification"
    if sample.scores is not None and not target.has_scores:
        sample = replace(sample, scores=None)
    if n_strata == 1 and sample.strata is not None:
        sample = replace(sample, strata=None)
    has_groups = target.matches is not None

    if _has_usable_keys(sample, has_groups, settings):
        estimate = _with_keys(method, sample, grouped, target, settings)
    else:
        varies = has_groups and not settings.same_error_rates
        estimate = _apply(method, sample, target, settings, TYPICAL_CORRELATION * varies)
        if (doubt := _doubt(estimate, together=varies)).any():
            misfit = estimate.misfit(exact=True)
            assert misfit is not None
            typical = assume_typical(sample, target, misfit)
            estimate = Hedged(
                estimate,
                typical,
                doubt,
                doubt,
                settings.automatic,
                _shortfall(estimate, target, varies),
            )
            estimate.drifted = doubt > 0
        estimate.assumption = "typical groups" if varies else "same rates"
    estimate.test_set, estimate.target, estimate.method = test_set, target, method
    return estimate


def _with_audit(
    test_set: LabelledSample, grouped: Target, settings: Settings, pooled: bool
) -> Estimate:
    n_groups, n_strata, n_outputs = grouped.tally.counts.shape
    unlabelled, labelled = without_labels(grouped), labelled_items(grouped)
    assert labelled.truth is not None
    # A test set made of the audit's own labels would count them twice.
    cells = np.bincount(labelled.truth * np.intp(n_outputs) + labelled.outputs)
    own = np.bincount(test_set.classes * np.intp(n_outputs) + test_set.outputs, test_set.counts)
    is_informed = settings.has_test_set and not np.array_equal(cells, own)

    unaudited = correct(test_set, unlabelled, settings, pooled)
    pools = settings.pool_groups and n_groups > 1 and not pooled
    guide = None
    if is_informed and not pools and labelled.raw_scores is not None:
        guide = correct(test_set, unlabelled, settings) if pooled else unaudited
    target = with_scores(grouped, guide)
    if pooled:  # the groups may have been audited at different rates, so they become strata
        as_one = n_groups > 1 and ignored_groups(labelled_items(target), target)
        target = target.pooled(n_strata if as_one else n_groups * n_strata)
    estimate = audit(target, unaudited, pools, is_informed)
    estimate.test_set, estimate.target, estimate.method = test_set, target, "audit"
    return estimate


def _apply(
    method: str, sample: LabelledSample, target: Target, settings: Settings, variation: float
) -> Estimate:
    if method == "reclassification":
        return reclassify(sample, target, settings.from_target, variation)
    invert = invert_probabilities if method == "probabilistic" else invert_labels
    return invert(sample, target, variation)


def _doubt(estimate: Estimate, together: bool) -> Floats:
    """How far the outputs of each group contradict the test set, from 0 to 1."""
    doubt: Floats = np.zeros(len(estimate.sizes))
    for exact in (False, True):
        if (misfit := estimate.misfit(exact)) is None:
            break
        if not (doubt := misfit.doubt(together)).any():
            break
    return doubt


def _shortfall(estimate: Estimate, target: Target, together: bool) -> Floats | float:
    """How surely each class is output less often than the others' errors alone would give.

    That is all the drift that a square table of labels can show. By itself it is no sign that the
    class is larger, though reclassification would make it so. Scores show drift in their own right,
    and so do other groups that fall short, if they are judged `together`.
    """
    if target.has_scores:
        return 0.0
    counts, unit = estimate.output_counts[:, : estimate.sizes.shape[1]], estimate.item_size
    shortfall = np.clip(-estimate.unconstrained / np.sqrt(unit * (counts + unit)), 0, 1)
    of_groups = shortfall.max(axis=1, keepdims=True)
    return shortfall * np.clip(1 - together * (of_groups.sum() - of_groups), 0, 1)


def _has_usable_keys(sample: LabelledSample, has_groups: bool, settings: Settings) -> bool:
    if sample.keys is None or settings.same_error_rates:
        return False
    if settings.from_target and not has_groups:  # the test set describes this very target
        return False
    return not drawn_by_quota(sample.table(sample.keys, int(sample.keys.max()) + 1).T)


def _with_keys(
    method: str, sample: LabelledSample, grouped: Target, target: Target, settings: Settings
) -> Estimate:
    """The mixed model, unless the keys show that only the class mix changes between groups."""
    inverts = method != "reclassification"
    mixed, log_odds, is_odd = use_keys(sample, grouped, inverts, settings.from_target)
    estimate = mixed if target is grouped else Total(mixed)
    estimate.assumption = "keys"
    if not inverts or log_odds < _RULED_OUT:
        return estimate
    chance = expit(log_odds)
    # Very different mixes favour this side even where the labels show that error rates differ too.
    # A new group's limits then allow for that, and a labelled group leans on its own labels.
    shown = shown_correlation(sample)
    has_new_groups = grouped.matches is None or bool((grouped.matches < 0).any())
    variation = max(TYPICAL_CORRELATION * (1 - chance), shown * has_new_groups)
    inverted = _apply(method, sample, grouped, settings, variation)
    # The wrong choice costs more where the other method is the far more precise one.
    is_worse = chance * _squared_widths(mixed) <= (1 - chance) * _squared_widths(inverted)
    if is_worse and chance < _PLAUSIBLE:
        return estimate
    if target is not grouped:
        inverted = _apply(method, sample, target, settings, variation)
    doubt = contrast_doubt = np.maximum(_doubt(inverted, together=True), is_worse)
    shortfall = _shortfall(inverted, target, together=True) * (not is_worse)
    if target.matches is not None:
        leaning = min(shown / TYPICAL_CORRELATION, 1) * (target.matches >= 0)
        doubt = np.maximum(doubt, np.maximum(is_odd, leaning))
        shortfall = shortfall * (target.matches < 0)[:, None]
        contrast_doubt = np.maximum(doubt, target.matches >= 0)
    hedged = Hedged(inverted, estimate, doubt, contrast_doubt, True, shortfall)
    hedged.assumption = "keys" if is_worse else "keys, same rates"
    return hedged


def _squared_widths(estimate: Estimate) -> float:
    low, high = np.clip(estimate.linear().limits(Z_95), 0, estimate.total)
    return float((ratio(high - low, estimate.total) ** 2).sum())
