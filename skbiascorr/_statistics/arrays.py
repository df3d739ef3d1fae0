"""Array types and the batched operations that the formulas share."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from .threads import add_up, blocks, by_blocks, runs

Floats = NDArray[np.floating]
Indices = NDArray[np.integer]
Flags = NDArray[np.bool_]

DIGITS = 6  # beyond these, a fraction of an item is floating-point noise
_CELLS_PER_BATCH = 2**20
_FEWEST_ROWS = 256
_FEWEST_ON_GRID, _MOST_STEPS = 2**14, 2**18


def multiply(matrices: Floats, vectors: Floats) -> Floats:
    """Multiply each group's vector by its own matrix, or by the one that all groups share."""
    if len(matrices) == 1:
        return vectors @ matrices[0].T
    return (matrices @ vectors[..., None])[..., 0]


def diagonal(vectors: Floats) -> Floats:
    """A diagonal matrix for each vector."""
    return vectors[..., None] * np.eye(vectors.shape[-1])


def of_groups(values: Floats, groups: slice | Indices) -> Floats:
    """Select groups from an array that may hold a single entry for all of them."""
    return values if len(values) == 1 else values[groups]


def members(owners: Indices, groups: Indices, n_groups: int) -> tuple[Indices, Indices]:
    """The rows that some distinct groups own, and the place of each one's owner among those."""
    places = np.full(n_groups, -1)
    places[groups] = np.arange(len(groups))
    places = places.take(owners)
    rows = np.flatnonzero(places >= 0)
    return rows, places[rows]


def weighted_sum(weights: Floats, values: Floats) -> Floats:
    """Add up the groups of an array that may hold a single entry for all of them."""
    return weights.sum() * values if len(values) == 1 else np.tensordot(weights, values, 1)[None]


def in_use(weights: Floats) -> Indices:
    """The positions of the weights that are not zero, or else the first."""
    return np.flatnonzero(weights) if weights.any() else np.arange(1)


def batches(n_groups: int, cells_per_group: int) -> list[slice]:
    """Split groups into runs whose temporaries stay small, though larger than `blocks`."""
    return runs(n_groups, _CELLS_PER_BATCH // max(cells_per_group, 1))


def ratio(numerator: ArrayLike, denominator: ArrayLike, undefined: float = 0.0) -> Floats:
    """Divide, giving `undefined` where the denominator is zero."""
    if np.count_nonzero(denominator) == getattr(denominator, "size", -1):  # masks are slow
        return np.divide(numerator, denominator)
    quotient = np.full(np.broadcast(numerator, denominator).shape, undefined)
    return np.divide(numerator, denominator, out=quotient, where=np.not_equal(denominator, 0))


def rescale(values: Floats, totals: Floats) -> Floats:
    """Clip at zero, and scale the last axis to its total."""
    positive = np.maximum(values, 0)
    shares = ratio(positive, positive.sum(axis=-1, keepdims=True), 1 / values.shape[-1])
    return totals[..., None] * shares


def row_maxima(table: Floats) -> tuple[Indices, Floats]:
    """The column of each row's first largest value, and that value."""
    width = table.shape[1]
    from_end = np.arange(width, 0, -1, dtype=np.min_scalar_type(width))[:, None]

    def of_block(rows: slice) -> tuple[Indices, Floats]:
        # numpy reduces a short last axis slowly, and a first one fast.
        turned = np.ascontiguousarray(table[rows].T)
        largest = turned.max(axis=0)
        marks = (turned == largest).view(np.uint8) * from_end
        return np.subtract(width, marks.max(axis=0), dtype=np.intp), largest

    columns, values = by_blocks(of_block, blocks(len(table), width, _FEWEST_ROWS), len(table))
    return columns, values


def count_below(points: Floats, values: Floats, side: Literal["left", "right"] = "left") -> Indices:
    """`np.searchsorted` for many values from 0 to the last point, or a little beyond either.

    A grid answers for the values that share their step of it with no point, which is most of them.
    """
    if values.size < _FEWEST_ON_GRID or not points[-1] > 0:
        return np.searchsorted(points, values, side)

    n_steps = min(values.size // 4, _MOST_STEPS)

    def steps_of(own: Floats) -> Indices:
        return (own * (n_steps / points[-1])).clip(0, n_steps).astype(np.intp)

    in_step = np.bincount(steps_of(points), minlength=n_steps + 1)
    below = np.where(in_step > 0, -1, in_step.cumsum())

    def of_block(block: slice) -> tuple[Indices]:
        own = values[block]
        counts = below.take(steps_of(own))
        close = np.flatnonzero(counts < 0)
        close = close.take(own.take(close).argsort())  # a search in order stays in the cache
        counts[close] = np.searchsorted(points, own.take(close), side)
        return (counts,)

    return by_blocks(of_block, blocks(len(values), 1), len(values))[0]


def sum_by(index: Indices | None, length: int, rows: Floats, weights: Floats | None) -> Floats:
    """Add up weighted rows by their index, or all together where there is no index."""
    if weights is None:
        weights = np.ones(len(rows))
    if index is None:
        parts = blocks(len(rows), rows.shape[1] // 4)
        return add_up(lambda own: (weights[own] @ rows[own],), parts)[0][None]
    return sparse.csc_array((weights, index, np.arange(len(rows) + 1)), (length, len(rows))) @ rows


def cross_table(
    rows: Indices, columns: Indices, shape: tuple[int, int], weights: Floats | None = None
) -> Floats:
    """The weight of each pair of a row and a column."""
    places = (rows * np.intp(shape[1]) + columns).ravel()
    cells = np.bincount(places, None if weights is None else weights.ravel(), shape[0] * shape[1])
    return cells.reshape(shape).astype(float, copy=False)


def stable_order(codes: Indices, n_codes: int) -> Indices:
    """A stable `argsort`. numpy sorts small integers by radix, which is far faster."""
    return np.argsort(codes.astype(np.min_scalar_type(n_codes)), kind="stable")


def positions_of_codes(codes: Indices, n_codes: int) -> list[Indices]:
    """The positions that hold each code, in order."""
    return np.split(stable_order(codes, n_codes), np.bincount(codes, None, n_codes).cumsum()[:-1])


def renumber(keys: Indices) -> tuple[Indices, Indices]:
    """The distinct keys and each entry's place among them, without a sort if they are dense."""
    if keys.max(initial=0) > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    is_used = np.bincount(keys) > 0
    return np.flatnonzero(is_used), (is_used.cumsum() - 1)[keys]


def apportion(values: Floats, axis: int = -1) -> Indices:
    """Round by largest remainders, which keeps the sums along an axis."""
    whole, remainders = np.divmod(values.round(DIGITS), 1)
    spare = np.rint((values - whole).sum(axis=axis, keepdims=True))
    ranks = np.argsort(-remainders, axis=axis, kind="stable").argsort(axis=axis)
    return (whole + (ranks < spare)).astype(np.intp)


def vote(labels: Sequence[np.ndarray], shares: Floats | None = None) -> np.ndarray:
    """Each item's commonest label. Ties go to the earlier model, whatever the spelling."""
    if len(labels) == 1:
        return labels[0]
    votes = np.stack(labels)
    shares = np.ones(len(votes)) if shares is None else shares
    support = np.stack([shares @ (votes == own) for own in votes])
    return votes[support.round(9).argmax(axis=0), np.arange(votes.shape[1])]
