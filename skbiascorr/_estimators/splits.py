"""Turn a `cv` argument into the rows that train and test, and weigh uneven folds."""

from __future__ import annotations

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
from sklearn.utils import check_random_state

from .._inputs.labels import show
from .._statistics.arrays import Floats, ratio
from .._warnings import warn
from .fit_data import FitData, pick

Split = tuple[np.ndarray, np.ndarray]

DEFAULT_FOLDS = 5
DEFAULT_SEED = 0  # for random_state=None, so that a fit can be repeated


def make_splits(cv: Any, items: FitData, random_state: Any) -> list[Split]:
    """Return the (training rows, test rows) of each fold.

    `cv` is "auto", a number of folds, a fraction to hold out, a splitter or a list of splits.
    """
    if items.classes.dtype.kind == "f":
        raise ValueError(
            f"y looks continuous ({show(items.classes.tolist(), 3)}), and classifiers are trained "
            "on classes. Turn it into whole numbers or text."
        )
    groups = items.groups
    if groups is None and items.by is not None and _splits_by_keys(cv, items):
        groups = items.by
    fewest = _count_scarcest_class(items, groups)
    if isinstance(cv, str) and cv == "auto":
        cv = min(DEFAULT_FOLDS, fewest)
    seed = DEFAULT_SEED if random_state is None else random_state
    splitter = _make_splitter(cv, groups is not None, seed)
    if isinstance(cv, Integral) and groups is not None:
        # The splitter's own shuffle undoes its stratification in scikit-learn 1.6.
        names, codes = np.unique(groups, return_inverse=True)
        groups = check_random_state(seed).permutation(len(names))[codes]
    positions = np.arange(len(items))  # Indexing these turns boolean masks into positions.
    splits = [
        (positions[train], positions[test])
        for train, test in splitter.split(items.X, items.y, groups)
    ]
    if not splits:
        raise ValueError("cv gave no splits. A generator is spent after one use: pass a list.")
    if any(np.isin(test, train).any() for train, test in splits):
        raise ValueError(
            "A split in cv tests on rows that it also trains on, which would hide the "
            "classifier's errors. Keep the two sets of rows apart."
        )
    return splits


def balance_folds(splits: list[Split], items: FitData) -> tuple[Floats | None, Floats | None]:
    """Return each fold model's share on a target, and a weight for each tested row.

    A class's rates are those of the models that its items met. The weights give model k the same
    share s_k of every class c, as it has of the target. With n_kc items tested, the rates'
    variances sum to a multiple of sum(s_k**2 / n_kc), so the best s_k is proportional to
    1 / sum_c(1 / n_kc). Both results are None if the folds are even already.
    """
    n_classes, codes = len(items.classes), items.class_codes
    trained, tested = np.array(
        [[np.bincount(codes[rows], minlength=n_classes) for rows in split] for split in splits]
    ).swapaxes(0, 1)
    if np.ptp(tested, axis=0).max() <= 1:
        return None, None
    # A fold that lacks a class counts as having one item of it, and so has little say.
    shares = 1 / (1 / np.maximum(tested, 1)).sum(axis=1)
    shares /= shares.sum()
    mass = np.array(
        [np.bincount(codes[rows], pick(items.sample_weight, rows), n_classes) for _, rows in splits]
    )
    mixes = shares[:, None] * (mass > 0)
    mixes = ratio(mixes, mixes.sum(axis=0))
    _warn_of_unmatched_models(mixes - shares[:, None], trained, tested, items.classes)
    factors = ratio(mixes * mass.sum(axis=0), mass)
    return shares, np.concatenate([factors[k, codes[rows]] for k, (_, rows) in enumerate(splits)])


def _warn_of_unmatched_models(
    excess_shares: Floats, trained: np.ndarray, tested: np.ndarray, classes: np.ndarray
) -> None:
    """No weights help a class that only meets models trained on little of it."""
    log_priors = np.log((trained + 0.5) / trained.sum(axis=1, keepdims=True))
    shortfall = -(excess_shares * log_priors).sum(axis=0)
    # A shift of 1 / sqrt(n) in the log-odds moves a rate by up to half of its standard error.
    if (is_biased := shortfall * np.sqrt(tested.sum(axis=0)) > 1).any():
        warn(
            f"Class {show(classes[is_biased].tolist())} is mostly tested in folds that were "
            "trained on little or none of it, so the sizes and intervals cannot be trusted. "
            "Spread each class over the folds, with cv='auto' or a splitter that stratifies."
        )


def _make_splitter(cv: Any, has_groups: bool, random_state: Any) -> Any:
    if isinstance(cv, Integral):
        if has_groups:
            return StratifiedGroupKFold(cv)
        return StratifiedKFold(cv, shuffle=True, random_state=random_state)
    if isinstance(cv, Real) and 0 < float(cv) < 1:
        holdout = GroupShuffleSplit if has_groups else StratifiedShuffleSplit
        return holdout(1, test_size=cv, random_state=random_state)
    if cv is None or isinstance(cv, str | Real):
        raise ValueError(
            f"cv={cv!r} does not say how to split. Give 'auto', a number of folds, a fraction "
            "between 0 and 1 to hold out, a splitter or a list of splits."
        )
    return check_cv(cv)


def _splits_by_keys(cv: Any, items: FitData) -> bool:
    """Tell whether folds can hold out whole natural groups, as a new group is held out."""
    if hasattr(cv, "get_metadata_routing"):
        return bool(cv.get_metadata_routing().consumes("split", ["groups"]))
    needed = cv if isinstance(cv, Integral) else 2
    return isinstance(cv, str | Real) and bool(_class_spread(items, items.by).min() >= needed)


def _class_spread(items: FitData, groups: np.ndarray | None) -> np.ndarray:
    """Return the number of items, or of groups, that each class is spread over."""
    codes = items.class_codes
    if groups is not None:
        n_classes = len(items.classes)
        codes = np.unique(np.unique(groups, return_inverse=True)[1] * n_classes + codes) % n_classes
    return np.bincount(codes)


def _count_scarcest_class(items: FitData, groups: np.ndarray | None) -> int:
    """Return the fewest items, or groups, that any class is spread over. It must be two."""
    counts, unit = _class_spread(items, groups), "sample" if groups is None else "group"
    if counts.min() < 2:
        raise ValueError(
            f"Class {show(items.classes[counts < 2].tolist())} has only one {unit}, which "
            "cannot both train the classifier and test it. Label more, merge it with another "
            "class, or pass a classifier that was fitted on other data."
        )
    return int(counts.min())
