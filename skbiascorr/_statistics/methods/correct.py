"""Put a test set and a target together, by each method."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..amounts import OneHot, Posteriors, sum_posteriors
from ..arrays import Floats, ratio
from ..samples import LabelledSample
from ..solving import solve, variance_weights
from ..target import Target
from .estimate import Estimate
from .inversion import Inversion
from .reclassification import Reclassification
from .strata import Stratified, split_strata


class Settings(NamedTuple):
    """How the user asked for a test set to be used."""

    method: str
    from_target: bool
    shrinkage: float | str


def correct(
    test_set: LabelledSample, grouped: Target, settings: Settings, pooled: bool = False
) -> Estimate:
    """Correct each group of a target, or all of them as one."""
    method, sample = settings.method, test_set
    n_groups, n_strata, _ = grouped.tally.counts.shape
    target = grouped.pooled(n_strata) if pooled else grouped
    if method == "probabilistic" and (target.audited or not target.has_scores):
        method = "misclassification"
    if n_strata == 1 and sample.strata is not None:
        sample = replace(sample, strata=None)

    if method == "probabilistic":
        estimate = invert_probabilities(sample, target)
    elif method == "reclassification":
        estimate = reclassify(sample, target, settings.from_target)
    else:
        estimate = invert_labels(sample, target)
    if target.audited:
        if pooled:  # the groups may have been audited at different rates, so they become strata
            target = grouped.pooled(n_groups * n_strata)
        estimate, method = audit(target, estimate), "audit"
    estimate.test_set, estimate.target, estimate.method = test_set, target, method
    return estimate


def invert_labels(sample: LabelledSample, target: Target) -> Estimate:
    """The misclassification method."""
    counts, squares = target.tally.counts, target.tally.squares
    return _summed(
        [
            Inversion(OneHot(own), target, stratum, counts[:, stratum], squares[:, stratum])
            for stratum, own in enumerate(_strata(sample, target))
        ]
    )


def invert_probabilities(sample: LabelledSample, target: Target) -> Estimate:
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
            Inversion(Posteriors(own, class_weights[:, h]), target, h, sums[:, h], squares[:, h])
            for h, own in enumerate(samples)
        ]
    )


def reclassify(sample: LabelledSample, target: Target, inside: bool) -> Estimate:
    """The reclassification method."""
    # A stratum that lacks an output takes the whole test set's split of it.
    seen = sample.confusion.sum(axis=0)[:, None]
    fallback = np.where(seen > 0, ratio(sample.confusion.T, seen), np.eye(*sample.shape).T)
    if target.audited or not target.has_scores:
        sample = replace(sample, scores=None)
    return Reclassification(sample, target, inside, fallback)


def audit(target: Target, unaudited: Estimate) -> Estimate:
    """Reclassify with the target's own labelled items; `unaudited` fills the gaps."""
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
    fallback = ratio(unaudited.decomposition.mT, unaudited.output_counts[..., None], 1 / n_classes)
    estimate = Reclassification(everything.select(audited), target, True, fallback[:, None])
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
