"""Estimate from the target's own labelled items, helped by a test set where it agrees."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, ratio
from ..chances.weights import weigh_by_chances
from ..samples import LabelledSample
from ..target import InMemoryItems, Items, Target
from .borrowing import pool_audit
from .estimate import Estimate
from .natural_groups import NaturalGroups
from .reclassification import Reclassification

_UNSEEN_ERRORS = 0.5  # added to an audit's variance, as Jeffreys's prior adds them


def without_labels(target: Target) -> Target:
    """The target as the test set's own method takes it."""
    (items,) = target.folds
    scores = items.raw_scores if items.recalibrated is None else items.recalibrated
    source = InMemoryItems([replace(items, truth=None, scores=scores)])
    return replace(target, tally=Target.of_items(source).tally, source=source)


def with_scores(target: Target, guide: Estimate | None) -> Target:
    """Predict each item's class by the test set's estimate, or else by the raw scores."""
    (items,) = target.folds
    scores = items.raw_scores
    if guide is not None and scores is not None:
        scores = guide.item_probabilities(guide.target.folds[0], np.arange(len(scores)))
    return replace(target, source=InMemoryItems([replace(items, scores=scores)]))


def labelled_items(target: Target) -> Items:
    (items,) = target.folds
    assert items.truth is not None
    is_audited = items.truth >= 0
    if items.weights is not None:
        is_audited &= items.weights > 0
    return items.select(np.flatnonzero(is_audited))


def audit(target: Target, unaudited: Estimate, pool_groups: bool, is_informed: bool) -> Estimate:
    """`unaudited` fills any gaps. If it rests on a test set of its own, it informs the estimate."""
    labelled, n_classes = labelled_items(target), unaudited.sizes.shape[1]
    assert labelled.truth is not None
    groups, strata = np.divmod(labelled.block_of_item, labelled.shape[1])
    sample = LabelledSample(
        (n_classes, labelled.shape[2]),
        labelled.truth,
        labelled.outputs,
        np.ones(len(groups)),
        weights=labelled.weights,
        scores=labelled.scores,
        clusters=labelled.clusters,
        strata=strata,
        groups=groups,
        expansion=labelled.expansion,
    )
    if sample.expansion is None:
        sample = weigh_by_chances(sample, labelled, target)
    estimate: NaturalGroups | Reclassification
    if pool_groups and len(groups):
        estimate = pool_audit(sample, target)
        estimate.assumption = "pooled audit"
    else:
        counts = unaudited.output_counts[..., None]
        fallback = ratio(unaudited.decomposition.mT, counts, 1 / n_classes)
        estimate = Reclassification(sample, target, True, fallback[:, None])
        estimate.assumption = "audit"
    if is_informed:
        estimate.move_to(_combined(estimate, unaudited))
    estimate.unaudited = unaudited
    return estimate


def _combined(audited: Estimate, unaudited: Estimate) -> Floats:
    """Weigh the two by their precision, and the test set far less as they differ beyond chance.

    No size moves by more than 0.81 of the audit's standard error, counting half an unseen error.
    """
    errors, gaps = audited.linear(), unaudited.sizes - audited.sizes
    own = errors.standard_error**2 + _UNSEEN_ERRORS * errors.unseen.max(axis=0) ** 2
    both = own + np.nan_to_num(unaudited.standard_errors, nan=np.inf) ** 2
    if unaudited.drifted.any():  # the outputs have shown already that it does not agree
        gaps = gaps * ~unaudited.drifted[:, None]
    return audited.sizes + gaps * ratio(own, both) / (1 + ratio(gaps**2, 2 * both) ** 2)
