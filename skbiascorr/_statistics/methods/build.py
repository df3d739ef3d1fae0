"""Build the estimate of each method from a test set and a target."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..amounts import OneHot
from ..arrays import ratio
from ..groups.thin_strata import split_strata
from ..posteriors import Posteriors, sum_posteriors
from ..samples import LabelledSample
from ..solving import solve, variance_weights
from ..target import Target
from .estimate import Estimate
from .inversion import Inversion
from .reclassification import Reclassification
from .strata import Stratified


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
