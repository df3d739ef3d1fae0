"""Add up the mixed model's probabilities over a target's items that have no label."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Floats, Indices, cross_table, stable_order, sum_by
from ..by_group import ByGroup
from ..target import Items, Sums, Target
from ..threads import blocks, map_in_threads, runs
from .reference import Reference
from .rows import Fitted, Rows, fit_rows, sum_groups

_BLOCKS_HELD = 64  # before their sums are added up


def sum_target(target: Target, reference: Reference, coefficients: Floats) -> ByGroup:
    """The terms of `GroupSums`, and then the cells, (groups, strata, outputs, classes)."""
    if target.has_scores:
        return ByGroup.of(target.add_up(partial(_sum_items, reference, coefficients)))
    counts, squares = target.tally.counts, target.tally.squares
    if target.audited:
        (items,) = target.folds
        weights = open_weights(items)
        counts, squares = (
            items.histogram(items.outputs, items.shape[2], weights**k) for k in (1, 2)
        )
    weighted = None if np.array_equal(counts, squares) else squares
    sums = partial(_sum_table, reference, coefficients, counts, weighted)
    return ByGroup(sums, len(counts), reference.table.size)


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
    weights = None if items.weights is None else items.weights[audited]
    table = target.tally.counts.size, n_classes
    return cross_table(items.cells[audited], items.truth[audited], table, weights).reshape(shape)


def _sum_table(
    reference: Reference,
    coefficients: Floats,
    counts: Floats,
    squares: Floats | None,
    groups: Indices,
) -> Sums:
    """Labels need no pass over the items: each cell of the tally is a row."""
    counts = counts[groups]
    cells = np.flatnonzero(counts)
    owners, outputs = np.divmod(cells, counts.shape[2])
    table = Items((len(groups), counts.shape[1], counts.shape[2]), outputs, blocks=owners)
    rows, fitted = fit_items(reference, coefficients[groups], table)
    squares = None if squares is None else squares[groups].take(cells)
    return _sums(table, rows._replace(counts=counts.take(cells), squares=squares), fitted)


def _sum_items(reference: Reference, coefficients: Floats, items: Items) -> Sums:
    """In order of their groups, a block of items adds to just a few of the sums."""
    n_groups, n_strata, n_outputs = items.shape
    order = stable_order(items.block_of_item, items.n_blocks)

    def of_block(rows: slice) -> tuple[slice, Sums]:
        own = items.select(order[rows])
        first, last = own.block_of_item[[0, -1]] // n_strata if len(own.outputs) else (0, 0)
        shape = int(last - first) + 1, n_strata, n_outputs
        own = replace(own, shape=shape, blocks=own.block_of_item - first * n_strata)
        groups = slice(first, last + 1)
        return groups, _sums(own, *fit_items(reference, coefficients[groups], own))

    # Small groups have more sums than items.
    cells = coefficients.shape[1] + coefficients.shape[1] ** 2 * n_groups // max(len(order), 1)
    parts = blocks(len(order), cells)
    totals: list[Floats] = []
    for held in runs(len(parts), _BLOCKS_HELD):
        for groups, sums in map_in_threads(of_block, parts[held]):
            totals = totals or [np.zeros((n_groups, *own.shape[1:])) for own in sums]
            for total, own in zip(totals, sums, strict=True):
                total[groups] += own
    return tuple(totals)


def _sums(items: Items, rows: Rows, fitted: Fitted) -> Sums:
    probabilities = fitted.probabilities
    cells = sum_by(items.cells, items.n_blocks * items.shape[2], probabilities, rows.counts)
    cells = cells.reshape(*items.shape, probabilities.shape[1])
    return *sum_groups(rows, fitted, items.shape[0]), cells
