"""Label the items so that their totals are those of the error decomposition (footnote 3)."""

from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats, Indices, batches, renumber, vote
from ..methods.estimate import Estimate
from ..target import InMemoryItems, Target
from .rounding import round_tables
from .transport import assign, deal


class Relabelling(NamedTuple):
    """An entry for each item."""

    positions: Indices  # among all the items that were given
    outputs: Indices
    labels: Indices
    error_probabilities: Floats
    is_audited: Flags
    is_arbitrary: bool  # nothing tells items with the same output apart


def item_probabilities(estimate: Estimate, rows: Indices) -> Floats:
    """The class probabilities of some items, averaged over the fold models."""
    return estimate.target.add_up(lambda items: (estimate.item_probabilities(items, rows),))[0]


def commonest_outputs(target: Target, rows: Indices | slice) -> Indices:
    """What most of the fold models say of some items."""
    assert isinstance(target.source, InMemoryItems)
    return vote([fold.outputs[rows] for fold in target.folds], target.source.shares)


def given_positions(target: Target, rows: Indices) -> Indices:
    """Where some items stand among all that were given, of which a mask may have hidden some."""
    return rows if target.positions is None else target.positions[rows]


def relabel(estimate: Estimate, rows: Indices, shrinkage: Floats | None) -> Relabelling:
    """Relabel some rows of the target, which make up whole groups."""
    target, n_classes = estimate.target, estimate.sizes.shape[1]
    items, all_cells = target.folds[0], estimate.stratum_decompositions
    outputs = commonest_outputs(target, rows).astype(np.intp)
    labels = np.full(len(rows), -1) if items.truth is None else items.truth[rows].astype(np.intp)
    found = Relabelling(
        given_positions(target, rows),
        outputs,
        labels,
        (labels != outputs).astype(float),
        labels >= 0,
        items.scores is None and len(target.folds) == 1,
    )
    present, blocks = renumber(items.block_of_item[rows])
    for batch in batches(len(present), n_classes * items.shape[2]):
        groups, strata = np.divmod(present[batch], items.shape[1])
        cells = all_cells[groups, strata]
        if shrinkage is not None:
            raw = target.tally.counts[groups, strata, None] * np.eye(n_classes)
            cells += shrinkage[groups, :, None] * (raw - cells)
        own = np.flatnonzero((batch.start <= blocks) & (blocks < batch.stop))
        _fill_in(found, own, estimate, rows[own], blocks[own] - batch.start, cells)
    return found


def _fill_in(
    found: Relabelling,
    entries: Indices,
    estimate: Estimate,
    rows: Indices,
    blocks: Indices,
    cells: Floats,
) -> None:
    """Label those `entries` that no audit has, to match `cells` (blocks, classes, outputs)."""
    folds, (_, n_classes, n_outputs) = estimate.target.folds, cells.shape
    outputs, is_audited = found.outputs[entries], found.is_audited[entries]
    pools = blocks * n_outputs + outputs
    if len(folds) > 1:  # the cells average the models' outputs, so only sizes can be matched
        cells, pools = cells.sum(axis=2, keepdims=True), blocks
    weights = None if folds[0].weights is None else folds[0].weights[rows]
    wanted = round_tables(cells) if weights is None else cells
    quotas = wanted.mT.reshape(-1, n_classes).astype(float)

    if is_audited.any():
        known = pools[is_audited], found.labels[entries[is_audited]]
        np.subtract.at(quotas, known, 1 if weights is None else weights[is_audited])
        entries, rows, pools, outputs = (c[~is_audited] for c in (entries, rows, pools, outputs))
        weights = None if weights is None else weights[~is_audited]

    if found.is_arbitrary:  # one item stands for its pool, which spares an array for them all
        used, kinds = renumber(pools)
        examples = np.empty_like(used)
        examples[kinds] = rows
        probabilities = item_probabilities(estimate, examples)
        found.labels[entries] = deal(pools, quotas, weights)
    else:
        probabilities, kinds = item_probabilities(estimate, rows), np.arange(len(rows))
        found.labels[entries] = assign(probabilities, pools, quotas, weights)
    is_class = outputs < n_classes
    found.error_probabilities[entries] = 1 - probabilities[kinds, outputs * is_class] * is_class
