"""Put a test set and a target together, by each method."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..amounts import OneHot, Posteriors, sum_posteriors
from ..arrays import Floats, ratio
from ..drift import TYPICAL_CORRELATION
from ..groups.context import drawn_by_quota
from ..groups.thin_strata import split_strata
from ..limits import Z_95
from ..samples import LabelledSample
from ..solving import solve, variance_weights
from ..target import Target
from .borrowing import assume_typical, pool_audit, use_keys
from .estimate import Estimate
from .hedged import Hedged
from .inversion import Inversion
from .reclassification import Reclassification
from .strata import Stratified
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


def correct(
    test_set: LabelledSample, grouped: Target, settings: Settings, pooled: bool = False
) -> Estimate:
    """Correct each group of a target, or all of them as one."""
    method, sample = settings.method, test_set
    n_groups, n_strata, _ = grouped.tally.counts.shape
    target = grouped.pooled(n_strata) if pooled else grouped
    if method == "probabilistic" and (target.audited or not target.has_scores):
        method = "misclassification"
    if target.audited or not target.has_scores:
        sample = replace(sample, scores=None)
    if n_strata == 1 and sample.strata is not None:
        sample = replace(sample, strata=None)
    has_groups = target.matches is not None

    if target.audited:
        unaudited = _apply(method, sample, target, settings, 0)
        if pooled:  # the groups may have been audited at different rates, so they become strata
            target = grouped.pooled(n_groups * n_strata)
        estimate, method = _audit(target, unaudited, settings.pool_groups), "audit"
    elif _has_usable_keys(sample, has_groups, settings):
        estimate = _with_keys(method, sample, grouped, target, settings)
    else:
        varies = has_groups and not settings.same_error_rates
        estimate = _apply(method, sample, target, settings, TYPICAL_CORRELATION * varies)
        if (doubt := _doubt(estimate, together=varies)).any():
            typical = assume_typical(sample, target)
            estimate = Hedged(estimate, typical, doubt, doubt, settings.automatic)
            estimate.drifted = doubt > 0
        estimate.assumption = "typical groups" if varies else "same rates"
    estimate.test_set, estimate.target, estimate.method = test_set, target, method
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
    variation = TYPICAL_CORRELATION * (1 - chance)
    inverted = _apply(method, sample, grouped, settings, variation)
    # The wrong choice costs more where the other method is the far more precise one.
    is_worse = chance * _squared_widths(mixed) <= (1 - chance) * _squared_widths(inverted)
    if is_worse and chance < _PLAUSIBLE:
        return estimate
    if target is not grouped:
        inverted = _apply(method, sample, target, settings, variation)
    doubt = contrast_doubt = np.maximum(_doubt(inverted, together=True), is_worse)
    if target.matches is not None:
        doubt = np.maximum(doubt, is_odd)
        contrast_doubt = np.maximum(doubt, target.matches >= 0)
    hedged = Hedged(inverted, estimate, doubt, contrast_doubt, moves=True)
    hedged.assumption = "keys" if is_worse else "keys, same rates"
    return hedged


def _squared_widths(estimate: Estimate) -> float:
    low, high = np.clip(estimate.linear().limits(Z_95), 0, estimate.total)
    return float((ratio(high - low, estimate.total) ** 2).sum())


def invert_labels(sample: LabelledSample, target: Target, variation: float = 0.0) -> Estimate:
    """The misclassification method."""
    counts, squares = target.tally.counts, target.tally.squares
    return _summed(
        [
            Inversion(
                OneHot(own), target, stratum, counts[:, stratum], squares[:, stratum], variation
            )
            for stratum, own in enumerate(_strata(sample, target))
        ]
    )


def invert_probabilities(sample: LabelledSample, target: Target, variation: float) -> Estimate:
    """The probabilistic method: a pilot estimate sets the least noisy class weights."""
    samples = _strata(sample, target)
    tally = target.tally
    item_sizes = ratio(tally.squares.sum(axis=2), tally.counts.sum(axis=2), 1.0)[..., None]
    class_weights = np.empty_like(tally.scores)
    for stratum, own in enumerate(samples):
        assert own.scores is not None
        rates, item_size = own.soft_shares @ own.scores[None], item_sizes[:, stratum]
        pilot = solve(rates, tally.scores[:, stratum], own.sizes, own.mix, item_size).sizes
        class_weights[:, stratum] = variance_weights(pilot / item_size, own.sizes)
    sums, squares = target.add_up(partial(sum_posteriors, class_weights=class_weights))
    return _summed(
        [
            Inversion(
                Posteriors(own, class_weights[:, h]),
                target,
                h,
                sums[:, h],
                squares[:, h],
                variation,
            )
            for h, own in enumerate(samples)
        ]
    )


def reclassify(sample: LabelledSample, target: Target, inside: bool, variation: float) -> Estimate:
    """The reclassification method."""
    # A stratum that lacks an output takes the whole test set's split of it.
    seen = sample.confusion.sum(axis=0)[:, None]
    fallback = np.where(seen > 0, ratio(sample.confusion.T, seen), np.eye(*sample.shape).T)
    return Reclassification(sample, target, inside, fallback, variation)


def _audit(target: Target, unaudited: Estimate, pool_groups: bool) -> Estimate:
    """Estimate from the target's own labelled items; `unaudited` fills any gaps."""
    (items,) = target.folds
    assert items.truth is not None
    n_classes = unaudited.sizes.shape[1]
    groups, strata = np.divmod(items.block_of_item, items.shape[1])
    everything = LabelledSample(
        (n_classes, items.shape[2]),
        items.truth,
        items.outputs,
        np.broadcast_to(1.0, len(items.truth)),
        weights=items.weights,
        scores=items.scores,
        clusters=items.clusters,
        strata=strata,
        groups=groups,
    )
    audited = (
        items.truth >= 0 if items.weights is None else (items.truth >= 0) & (items.weights > 0)
    )
    estimate: Estimate
    if pool_groups and items.shape[0] > 1 and audited.any():
        estimate = pool_audit(everything.select(audited), target)
        estimate.assumption = "pooled audit"
    else:
        counts = unaudited.output_counts[..., None]
        fallback = ratio(unaudited.decomposition.mT, counts, 1 / n_classes)
        estimate = Reclassification(everything.select(audited), target, True, fallback[:, None])
        estimate.assumption = "audit"
    estimate.unaudited = unaudited
    return estimate


def shrinkage_weights(estimate: Estimate, shrinkage: float | str) -> Floats | None:
    """The weight on each group's raw counts in equation (22). An audit is never overruled."""
    if shrinkage == 0 or estimate.target.audited:
        return None
    if not isinstance(shrinkage, str):
        return np.full((len(estimate.sizes), 1), shrinkage)
    # This minimises E|error + weight * (raw - sizes)|**2.
    avoidable = (estimate.standard_errors**2 - estimate.raw_covariance).sum(axis=1, keepdims=True)
    correction = ((estimate.output_counts - estimate.sizes) ** 2).sum(axis=1, keepdims=True)
    return np.clip(ratio(avoidable, correction), 0, 1)


def _strata(sample: LabelledSample, target: Target) -> list[LabelledSample]:
    n_strata = target.tally.counts.shape[1]
    samples = [sample] * n_strata if sample.strata is None else split_strata(sample, n_strata)
    if target.pool_sizes is None:
        return samples
    # Items drawn with repeats carry their pool's sampling noise, which acts as the test set's does.
    return [
        replace(own, worth=1 / (1 / own.sizes + ratio(1, pool_sizes)))
        for own, pool_sizes in zip(samples, target.pool_sizes, strict=True)
    ]


def _summed(parts: list[Inversion]) -> Estimate:
    return parts[0] if len(parts) == 1 else Stratified(parts)
