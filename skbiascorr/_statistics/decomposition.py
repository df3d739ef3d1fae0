"""Split each output's items among the true classes."""

import numpy as np

from .arrays import Floats, ratio

_MAX_SWEEPS = 200
_TOLERANCE = 1e-11  # of a group's total


def decompose(rates: Floats, sizes: Floats, output_counts: Floats) -> Floats:
    """Scale the rows and columns of `rates` (classes, outputs) to each group's margins.

    For sizes solved from these rates one sweep is exact, and gives equations (5) and (9).
    """
    row_scale = sizes
    tolerance = _TOLERANCE * sizes.sum(axis=1, keepdims=True)
    for _ in range(_MAX_SWEEPS):
        reach = ratio(output_counts, row_scale @ rates) @ rates.T
        if (np.abs(row_scale * reach - sizes) <= tolerance).all():
            break
        row_scale = ratio(sizes, reach)
    column_scale = ratio(output_counts, row_scale @ rates)
    cells = row_scale[:, :, None] * rates * column_scale[:, None, :]

    return close_gaps(cells, sizes, output_counts)  # proportional fitting can crawl


def close_gaps(cells: Floats, sizes: Floats, output_counts: Floats) -> Floats:
    """Give cells with the right columns the right rows too (Altschuler et al. 2017)."""
    cells = cells * np.minimum(ratio(sizes, cells.sum(axis=2)), 1)[:, :, None]
    row_gaps = sizes - cells.sum(axis=2)
    row_gaps *= row_gaps > _TOLERANCE * sizes.sum(axis=1, keepdims=True)  # empty cells stay empty
    column_gaps = np.maximum(output_counts - cells.sum(axis=1), 0)
    column_shares = ratio(column_gaps, column_gaps.sum(axis=1, keepdims=True))
    return cells + row_gaps[:, :, None] * column_shares[:, None, :]
