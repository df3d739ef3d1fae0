"""Round expected numbers of items to whole ones, keeping their totals."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

from ..arrays import DIGITS, Flags, Floats, Indices, apportion

_NEAR, _FAR = 0.75, 0.97  # rounding errors that a cell is asked to bear, first and then


def round_tables(tables: Floats) -> Indices:
    """Round (tables, rows, columns) so that every cell and row sum moves by less than 1.

    The columns' sums must be whole, and are kept. Such a rounding always exists (Baranyai 1975).
    """
    cells, sums = apportion(tables, axis=1), tables.sum(axis=2)
    nearest = apportion(sums)
    lowest, highest = np.floor(sums.round(DIGITS)), np.ceil(sums.round(DIGITS))
    # Aim at the nearest sums, through the cells that mind least, and then settle for either side.
    for goal, tolerance in ((nearest, _NEAR), (nearest, _FAR), (highest, 1), (lowest, 1)):
        excess = (cells.sum(axis=2) - goal).astype(np.intp)
        open_ = np.flatnonzero((excess > 0).any(axis=1) & (excess < 0).any(axis=1))
        if len(open_):
            error = (cells[open_] - tables[open_]).round(DIGITS)
            cells[open_] += _shift(excess[open_], 1 - error < tolerance, 1 + error < tolerance)
    return cells


def _shift(excess: Indices, may_fall: Flags, may_rise: Flags) -> Indices:
    """Move as many items as possible, within columns, from rows with too many to rows with too few.

    The tables form one network, whose nodes are their rows, their columns, a source and a sink.
    """
    n_tables, n_rows, n_columns = may_fall.shape
    nodes = np.arange(n_tables * (n_rows + n_columns), dtype=np.int32).reshape(n_tables, -1)
    source, sink = nodes.size, nodes.size + 1
    row_nodes = nodes[:, :n_rows]
    rows, columns = np.broadcast_arrays(row_nodes[:, :, None], nodes[:, None, n_rows:])
    edges = [
        np.broadcast_arrays(rows[may_fall], columns[may_fall], 1),
        np.broadcast_arrays(columns[may_rise], rows[may_rise], 1),
        np.broadcast_arrays(source, row_nodes[excess > 0], excess[excess > 0]),
        np.broadcast_arrays(row_nodes[excess < 0], sink, -excess[excess < 0]),
    ]
    tails, heads, capacities = np.hstack(edges).astype(np.int32)
    network = sparse.csr_array((capacities, (tails, heads)), (sink + 1, sink + 1))
    flow = maximum_flow(network, source, sink).flow
    return np.asarray(flow[columns.ravel(), rows.ravel()]).reshape(may_fall.shape)
