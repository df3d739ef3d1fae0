"""The labelled items given to `fit`, `score` or a cross-validation, checked once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import column_or_1d, indexable

from .._inputs.checks import check_weights
from .._inputs.groups import read_keys
from .._inputs.labels import factorize
from .._inputs.rows import refuse_dask, take_rows
from .._warnings import warn


@dataclass(frozen=True)
class FitData:
    """Features as the user gave them, with labels and per-item metadata as arrays."""

    X: Any
    classes: np.ndarray
    class_codes: np.ndarray
    sample_weight: np.ndarray | None
    groups: np.ndarray | None
    strata: np.ndarray | None
    by: np.ndarray | None

    @classmethod
    def check(
        cls,
        X: Any,
        y: Any,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        by: Any = None,
    ) -> FitData:
        """Check that everything has one value per item, before any classifier is trained."""
        if y is None:
            raise ValueError("A quantifier requires y to be passed, but the target y is None.")
        refuse_dask(X, y)
        X, y = indexable(X, y)
        if getattr(y, "shape", ())[1:] == (1,):
            y = column_or_1d(y)
            message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
            warn(message, DataConversionWarning)
        classes, class_codes = factorize(y, "y")
        n_items = len(class_codes)
        if not n_items:
            raise ValueError("X and y are empty: labelled items of every class are needed.")
        sample_weight = check_weights(sample_weight, n_items)
        if sample_weight is not None and not sample_weight.any():
            raise ValueError("sample_weight is zero for every item. Give some of them weight.")
        groups, strata = _as_keys(groups, n_items, "groups"), _as_keys(strata, n_items, "strata")
        return cls(
            X, classes, class_codes, sample_weight, groups, strata, _as_keys(by, n_items, "by")
        )

    def __len__(self) -> int:
        return len(self.class_codes)

    @property
    def y(self) -> np.ndarray:
        return self.classes[self.class_codes]

    def take(self, rows: np.ndarray) -> FitData:
        """Return the items at these positions. `classes` stays whole."""
        metadata = (
            pick(values, rows) for values in (self.sample_weight, self.groups, self.strata, self.by)
        )
        return FitData(take_rows(self.X, rows), self.classes, self.class_codes[rows], *metadata)


def pick(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    """Index per-item metadata that may not have been given."""
    return None if values is None else values[rows]


def _as_keys(values: Any, n_items: int, name: str) -> np.ndarray | None:
    if values is None:
        return None
    keys, codes = read_keys(values, n_items, name)
    return keys.index[codes]
