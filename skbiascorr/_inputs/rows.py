"""Count and pick the rows of whatever a classifier accepts, without converting it."""

from __future__ import annotations

from typing import Any

import narwhals as nw
import numpy as np


def is_dask(X: Any) -> bool:
    """Tell whether this is a Dask collection, without importing Dask."""
    return hasattr(type(X), "to_delayed")


def refuse_dask(*inputs: Any) -> None:
    """Raise where rows are needed in memory."""
    if any(map(is_dask, inputs)):
        raise TypeError(
            "Only the target of quantify can be a Dask collection. Call compute() on these items, "
            "or use map_partitions or map_blocks to predict a label for each."
        )


def count_rows(X: Any) -> int:
    """Return the number of items in an array, sparse matrix, frame or list."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: np.ndarray | slice) -> Any:
    """Return the rows at these positions, in the same kind of container."""
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[row] for row in rows.tolist()]
    table = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    return nw.to_native(table[rows], pass_through=True)
