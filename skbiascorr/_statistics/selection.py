"""Determinants for comparing classifiers, kept as logarithms so that they cannot underflow."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Volume(NamedTuple):
    """The absolute determinant, extended to matrices that are singular or not square.

    As tuples, volumes order by rank and then by the product of the non-zero singular values.
    """

    rank_shortfall: int  # The rank minus the number of rows: 0 at best.
    log_product: float

    @classmethod
    def of(cls, matrix: np.ndarray) -> Volume:
        singular_values = np.linalg.svd(matrix, compute_uv=False)
        tolerance = singular_values.max() * max(matrix.shape) * np.finfo(float).eps
        non_zero = singular_values[singular_values > tolerance]
        return cls(len(non_zero) - len(matrix), float(np.log(non_zero).sum()))

    @property
    def log_determinant(self) -> float:
        return -np.inf if self.rank_shortfall else self.log_product

    @property
    def determinant(self) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_determinant))
