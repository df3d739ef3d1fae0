"""Count and pick the rows of whatever a classifier accepts, without converting it."""

from __future__ import annotations

from typing import Any

import narwhals as nw
import numpy as np


def count_rows(X: Any) -> int:
    """Return the number of items in an array, sparse matrix, frame or list."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: np.ndarray | slice) -> Any:
    """Return the rows at these positions, in the same kind of container."""
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[row] for row in rows.tolist()]
    table = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    return nw.to_native(table[rows], pass_through=True)
