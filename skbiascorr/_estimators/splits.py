"""Turn a `cv` argument into the rows that train and the rows that test."""

from __future__ import annotations

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    check_cv,
)

from .._inputs.labels import show
from .fit_data import FitData

Split = tuple[np.ndarray, np.ndarray]

DEFAULT_FOLDS = 5


def make_splits(cv: Any, items: FitData, random_state: Any) -> list[Split]:
    """Return the (training rows, test rows) of each fold.

    `cv` is "auto", a number of folds, a fraction to hold out, a splitter or a list of splits.
    """
    if items.classes.dtype.kind == "f":
        raise ValueError(
            f"y looks continuous ({show(items.classes.tolist(), 3)}), and classifiers are trained "
            "on classes. Turn it into whole numbers or text."
        )
    fewest = _count_scarcest_class(items)
    if isinstance(cv, str) and cv == "auto":
        cv = min(DEFAULT_FOLDS, fewest)
    splitter = _make_splitter(cv, items.groups is not None, random_state)
    positions = np.arange(len(items))  # Indexing these turns boolean masks into positions.
    splits = [
        (positions[train], positions[test])
        for train, test in splitter.split(items.X, items.y, items.groups)
    ]
    if not splits:
        raise ValueError("cv gave no splits. A generator is spent after one use: pass a list.")
    if any(np.isin(test, train).any() for train, test in splits):
        raise ValueError(
            "A split in cv tests on rows that it also trains on, which would hide the "
            "classifier's errors. Keep the two sets of rows apart."
        )
    if len(splits) > 1:
        _warn_of_untrained_classes(splits, items)
    return splits


def _warn_of_untrained_classes(splits: list[Split], items: FitData) -> None:
    """Error rates from a model that never saw a class do not describe the other folds' models."""
    counts = np.array(
        [
            [np.bincount(items.class_codes[rows], minlength=len(items.classes)) for rows in split]
            for split in splits
        ]
    )
    trained, tested = counts[:, 0], counts[:, 1]
    is_untrained = (tested * (trained == 0)).sum(axis=0) > tested.sum(axis=0) / 2
    if is_untrained.any():
        warnings.warn(
            f"Class {show(items.classes[is_untrained].tolist())} is mostly tested in folds that "
            "were not trained on it, so the sizes and intervals cannot be trusted. Spread each "
            "class over the folds, with cv='auto' or a splitter that stratifies or shuffles.",
            stacklevel=2,
        )


def _make_splitter(cv: Any, has_groups: bool, random_state: Any) -> Any:
    if isinstance(cv, Integral):
        folds = StratifiedGroupKFold if has_groups else StratifiedKFold
        return folds(cv, shuffle=random_state is not None, random_state=random_state)
    if isinstance(cv, Real) and 0 < float(cv) < 1:
        holdout = GroupShuffleSplit if has_groups else StratifiedShuffleSplit
        return holdout(1, test_size=cv, random_state=random_state)
    if cv is None or isinstance(cv, str | Real):
        raise ValueError(
            f"cv={cv!r} does not say how to split. Give 'auto', a number of folds, a fraction "
            "between 0 and 1 to hold out, a splitter or a list of splits."
        )
    return check_cv(cv)


def _count_scarcest_class(items: FitData) -> int:
    """Return the fewest items, or groups, that any class is spread over. It must be two."""
    codes, unit = items.class_codes, "sample"
    if items.groups is not None:
        group_codes = np.unique(items.groups, return_inverse=True)[1]
        codes, unit = np.unique([codes, group_codes], axis=1)[0], "group"
    counts = np.bincount(codes)
    if counts.min() < 2:
        raise ValueError(
            f"Class {show(items.classes[counts < 2].tolist())} has only one {unit}, which "
            "cannot both train the classifier and test it. Label more, merge it with another "
            "class, or pass a classifier that was fitted on other data."
        )
    return int(counts.min())
