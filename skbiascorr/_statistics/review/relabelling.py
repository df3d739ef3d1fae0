"""Label the items so that their totals are those of the error decomposition (footnote 3)."""

from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats, Indices, vote
from ..methods.estimate import Estimate
from ..target import InMemoryItems
from .rounding import round_tables
from .transport import assign, deal


class Relabelling(NamedTuple):
    """An entry for each item."""

    outputs: Indices
    labels: Indices
    error_probabilities: Floats
    is_audited: Flags
    is_arbitrary: bool  # nothing tells items with the same output apart


def item_probabilities(estimate: Estimate, rows: Indices) -> Floats:
    """The class probabilities of some items, averaged over the fold models."""
    return estimate.target.add_up(lambda items: (estimate.item_probabilities(items, rows),))[0]


def relabel(estimate: Estimate, rows: Indices, shrinkage: Floats | None) -> Relabelling:
    """Relabel some rows of the target, which make up whole groups."""
    target = estimate.target
    assert isinstance(target.source, InMemoryItems)
    items = target.folds[0]
    n_classes, n_outputs = estimate.sizes.shape[1], items.shape[2]
    cells = estimate.stratum_decompositions
    if shrinkage is not None:
        raw = target.tally.counts[:, :, None, :] * np.eye(n_classes)
        cells = cells + shrinkage[..., None, None] * (raw - cells)
    present, blocks = np.unique(items.block_of_item[rows], return_inverse=True)
    cells = cells.reshape(-1, n_classes, n_outputs)[present]

    outputs = vote([fold.outputs[rows] for fold in target.folds], target.source.shares).astype(
        np.intp
    )
    pools = blocks * n_outputs + outputs
    if len(target.folds) > 1:  # the cells average the models' outputs, so only sizes can be matched
        cells, pools = cells.sum(axis=2, keepdims=True), blocks

    weights = None if items.weights is None else items.weights[rows]
    labels = np.full(len(rows), -1) if items.truth is None else items.truth[rows].astype(np.intp)
    is_audited = labels >= 0
    quotas = (
        (round_tables(cells) if weights is None else cells).mT.reshape(-1, n_classes).astype(float)
    )
    known = (pools[is_audited], labels[is_audited])
    np.subtract.at(quotas, known, 1 if weights is None else weights[is_audited])

    open_ = np.flatnonzero(~is_audited)
    pools, weights = pools[open_], None if weights is None else weights[open_]
    is_arbitrary = items.scores is None and len(target.folds) == 1
    if is_arbitrary:  # one item speaks for its pool, which spares an array of items by classes
        _, speakers, kinds = np.unique(pools, return_index=True, return_inverse=True)
        probabilities = item_probabilities(estimate, rows[open_[speakers]])
        labels[open_] = deal(pools, quotas, weights)
    else:
        probabilities, kinds = (
            item_probabilities(estimate, rows[open_]),
            np.arange(len(open_)),
        )
        labels[open_] = assign(probabilities, pools, quotas, weights)

    right = (labels == outputs).astype(float)
    is_class = outputs[open_] < n_classes
    right[open_] = probabilities[kinds, outputs[open_] * is_class] * is_class
    return Relabelling(outputs, labels, 1 - right, is_audited, is_arbitrary)
