"""Add up the mixed model's probabilities over a target's items that have no label."""

from functools import partial

import numpy as np

from ..arrays import Floats, batches, sum_by
from ..target import Items, Sums, Target
from ..threads import by_blocks
from .reference import Reference
from .rows import Fitted, GroupSums, Rows, fit_rows, sum_groups


def sum_target(
    target: Target, reference: Reference, coefficients: Floats
) -> tuple[GroupSums, Floats]:
    """Also the cells, (groups, strata, outputs, classes)."""
    if target.has_scores:
        *sums, cells = target.add_up(partial(_sum_items, reference, coefficients))
        return GroupSums(*sums), cells

    # Labels need no pass over the items: each cell of the tally is a row.
    counts, squares = target.tally.counts, target.tally.squares
    if target.audited:
        (items,) = target.folds
        weights = open_weights(items)
        counts, squares = (
            items.histogram(items.outputs, items.shape[2], weights**k) for k in (1, 2)
        )
    is_weighted = not np.array_equal(counts, squares)

    def of_block(groups: slice) -> Sums:
        own = counts[groups]
        cells = np.flatnonzero(own)
        blocks, outputs = np.divmod(cells, own.shape[2])
        table = Items((len(own), own.shape[1], own.shape[2]), outputs, blocks=blocks)
        rows, fitted = fit_items(reference, coefficients[groups], table)
        own_squares = squares[groups].take(cells) if is_weighted else None
        return _sums(table, rows._replace(counts=own.take(cells), squares=own_squares), fitted)

    parts = list(batches(len(counts), reference.table.size))
    *sums, cells = by_blocks(of_block, parts, len(counts))
    return GroupSums(*sums), cells


def fit_items(reference: Reference, coefficients: Floats, items: Items) -> tuple[Rows, Fitted]:
    """The items as rows, in which labelled ones count for nothing, and all their probabilities."""
    groups, kinds = np.divmod(items.cells, items.shape[1] * items.shape[2])
    weights = open_weights(items)
    squares = None if items.weights is None else weights**2
    rows = Rows(reference(kinds, items.scores), groups, weights, squares)
    return rows, fit_rows(rows, coefficients)


def open_weights(items: Items) -> Floats:
    weights = np.ones(len(items.outputs)) if items.weights is None else items.weights
    return weights if items.truth is None else weights * (items.truth < 0)


def known_cells(target: Target, n_classes: int) -> Floats:
    """The weight of the labelled items in each cell."""
    shape = *target.tally.counts.shape, n_classes
    if not target.audited:
        return np.broadcast_to(0.0, (shape[0], 1, shape[2], n_classes))
    (items,) = target.folds
    assert items.truth is not None
    audited = items.truth >= 0
    weights = np.ones(audited.sum()) if items.weights is None else items.weights[audited]
    cells = items.cells[audited] * n_classes + items.truth[audited]
    return np.bincount(cells, weights, np.prod(shape)).reshape(shape).astype(float, copy=False)


def _sum_items(reference: Reference, coefficients: Floats, items: Items) -> Sums:
    return _sums(items, *fit_items(reference, coefficients, items))


def _sums(items: Items, rows: Rows, fitted: Fitted) -> Sums:
    probabilities = fitted.probabilities
    cells = sum_by(items.cells, items.n_blocks * items.shape[2], probabilities, rows.counts)
    cells = cells.reshape(*items.shape, probabilities.shape[1])
    return *sum_groups(rows, fitted, items.shape[0]), cells
