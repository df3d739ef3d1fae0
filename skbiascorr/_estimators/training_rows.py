"""Recognise a fitted model's own training rows, from what it keeps of them.

Held-out rows can match by coincidence, above all with discrete features. So each kind of trace is
weighed by its surprise: minus the log of the chance that held-out rows would match as well.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import bdtrc, pdtr, pdtrc
from sklearn.ensemble import BaseEnsemble
from sklearn.feature_selection import RFE
from sklearn.tree import BaseDecisionTree
from sklearn.utils import check_array

from .._inputs.labels import positions
from .._statistics.arrays import Floats, Indices
from .fit_data import FitData
from .scores import transform, unwrap

COINCIDENCE = 1e-5  # The chance below which a match is put down to training.
MOST_TREES = 50  # Later trees add time and little evidence,
MOST_ROWS = 2000  # and so do later rows, in the search for the values beside each split.

_TRACES = ("support_vectors_", "_fit_X", "_predictors")  # of SVMs, neighbours, histogram boosting

# The cell (a leaf, or a class in a leaf) of each given row, and the training rows in each cell.
Cells = tuple[Indices, Floats]


def was_trained_on(estimator: Any, items: FitData, rows: np.ndarray) -> bool:
    """Tell whether any tree, neighbours model or SVM inside the estimator has seen these rows."""
    if len(rows := np.unique(rows)) < len(items):
        items = items.take(rows)
    known = np.asarray(getattr(estimator, "classes_", items.classes))
    classes = positions(items.classes, known)[items.class_codes]
    try:
        return any(
            _surprise_of(model, X, classes, len(known)) > -np.log(COINCIDENCE)
            for model, X in _inner_models(estimator, items.X)
        )
    except (AttributeError, TypeError, ValueError):  # Traces in an unknown form are no evidence.
        return False


def _surprise_of(model: Any, X: Any, classes: Indices, n_classes: int) -> float:
    if trees := _trees(model, X):
        cells = (_cells(*each, classes, n_classes) for each in trees)
        return max(_surprise_of_leaves(cells, classes), _surprise_of_splits(trees))
    if hasattr(model, "_predictors"):
        return _surprise_of_leaves(_histogram_cells(model, X), classes)
    stored = model._fit_X if hasattr(model, "_fit_X") else model.support_vectors_
    return _surprise_of_copies(_count_copies(stored), _count_copies(X))


def _inner_models(estimator: Any, X: Any, steps: tuple[Any, ...] = ()) -> Iterator[tuple[Any, Any]]:
    """Yield each model that keeps traces, with `X` as it sees it."""
    own_steps, model = unwrap(estimator)
    steps += (*own_steps, model) if isinstance(model, RFE) else tuple(own_steps)
    if _has_trees(model) or any(hasattr(model, name) for name in _TRACES):
        if "precomputed" not in (getattr(model, "kernel", ""), getattr(model, "metric", "")):
            yield model, transform(steps, X)
    elif type(model).__module__.startswith("sklearn.") and not hasattr(
        model, "estimators_features_"
    ):
        # scikit-learn's other wrappers give their members the same features.
        members = [each.estimator for each in getattr(model, "calibrated_classifiers_", ())]
        members += [*getattr(model, "estimators_", ()), getattr(model, "estimator_", None)]
        for member in members:
            yield from _inner_models(member, X, steps)


def _count_copies(X: Any) -> Counter[bytes]:
    """Count each distinct row, whether it is held dense or sparse."""
    X = sparse.csr_array(check_array(X, accept_sparse=True, ensure_all_finite=False), copy=True)
    X.eliminate_zeros()
    X.sort_indices()
    entries = np.column_stack([X.indices, X.data]).astype(np.float32)
    return Counter(entries[start:stop].tobytes() for start, stop in pairwise(X.indptr))


def _surprise_of_copies(stored: Counter[bytes], given: Counter[bytes]) -> float:
    """Weigh the rows that are both among the given ones and the neighbours or support vectors."""
    shared = stored.keys() & given.keys()
    n_once = sum(stored[row] == given[row] == 1 for row in shared)
    # However common a row is, an independent sample has it exactly once with chance 1/e at most.
    chance = bdtrc(n_once - 1, min(len(stored), len(given)), np.exp(-1))
    # Independent samples also share rows no more often than each repeats its own. The expected
    # number is doubled, and raised by 3, as the rate of repeats is itself an estimate.
    repeat_rate = max(
        sum(n * (n - 1) for n in each.values()) / each.total() ** 2 for each in (stored, given)
    )
    expected = 2 * repeat_rate * stored.total() * given.total() + 3
    return float(_surprise(min(chance, pdtrc(len(shared) - 1, expected)))) if shared else 0.0


def _has_trees(model: Any) -> bool:
    """Tell whether the model is a tree, or a forest, bagging or boosting of them."""
    if isinstance(model, BaseEnsemble):
        return hasattr(model.estimators_[0], "tree_") or isinstance(model.estimators_, np.ndarray)
    return isinstance(model, BaseDecisionTree)


def _trees(model: Any, X: Any) -> list[tuple[Any, Any]]:
    """Return the model's first trees, if it has any, each with its features."""
    if not _has_trees(model):
        return []
    X = check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False)
    members = getattr(model, "estimators_", [model])[:MOST_TREES]
    members = members[:, 0] if isinstance(members, np.ndarray) else members  # gradient boosting
    if hasattr(model, "estimators_features_"):  # bagging, whose every tree costs a copy of X
        pairs = zip(members[:10], model.estimators_features_, strict=False)
        return [(member.tree_, X[:, columns]) for member, columns in pairs]
    return [(member.tree_, X) for member in members]


def _cells(tree: Any, X: Any, classes: Indices, n_classes: int) -> Cells:
    """Return a tree's leaves, divided by class if it has counted the classes without weights."""
    leaves, counts = tree.apply(X), tree.n_node_samples * (tree.children_left < 0)
    is_unweighted = np.array_equal(tree.weighted_n_node_samples, tree.n_node_samples)
    if is_unweighted and tree.value.shape[1:] == (1, n_classes) and classes.min() >= 0:
        return leaves * n_classes + classes, (tree.value[:, 0] * counts[:, None]).round().ravel()
    return leaves, counts


def _histogram_cells(model: Any, X: Any) -> Iterator[Cells]:
    """Yield the leaves of histogram boosting, which shows a row's leaf only by its value."""
    stages = (each.reshape(len(each), -1)[:, 0] for each in model.staged_decision_function(X))
    for trees, (old, new) in zip(model._predictors[1:MOST_TREES], pairwise(stages), strict=False):
        leaves = trees[0].nodes[trees[0].nodes["is_leaf"] == 1]
        values, merged = np.unique(leaves["value"].round(9), return_inverse=True)
        nearest = np.searchsorted((values[1:] + values[:-1]) / 2, new - old)
        yield nearest, np.bincount(merged, leaves["count"]).astype(float)


def _surprise_of_leaves(trees: Iterator[Cells], classes: Indices) -> float:
    """Weigh given rows that number the same as the training rows in every cell, or fewer, or more.

    Fewer is a subset of the training rows. More is all of them, for trees that each saw a part.
    """
    classes = np.unique(classes, return_inverse=True)[1]
    marks = np.random.default_rng(0).random(len(classes))
    is_fewer = is_more = True
    cells, n_given = [], len(classes)
    for where, trained in trees:
        given = np.bincount(where, minlength=len(trained))
        is_fewer, is_more = is_fewer and all(given <= trained), is_more and all(given >= trained)
        if not (is_fewer or is_more):
            return 0.0
        by_class = sparse.coo_array(
            (np.ones(n_given), (where, classes)), (len(given), classes.max() + 1)
        ).tocsr()
        # Zero for a cell of whole classes, which a stratified split fills equally by design.
        variance = given - by_class.power(2) @ (1 / np.bincount(classes))
        expected = trained * n_given / trained.sum()
        tree = np.stack([trained, given, expected, variance, np.bincount(where, marks, len(given))])
        cells.append(tree[:, (trained > 0) & ((given == 0) | (variance > 1e-9))])
    if not cells:
        return 0.0

    def weigh(trained: Floats, given: Floats, expected: Floats, variance: Floats) -> Floats:
        if is_fewer and is_more:  # The normal density at 0, halved as the cells are dependent.
            return np.log1p(4 * np.pi * variance) / 4
        return _surprise(pdtr(trained, expected) if is_fewer else pdtrc(trained - 1, expected))

    # A set of rows that several trees put together counts once.
    pooled = np.hstack(cells)
    distinct = np.unique(pooled[4], return_index=True)[1]
    return max(weigh(*cells[0][:4]).sum(), weigh(*pooled[:4, distinct]).sum())


def _surprise_of_splits(trees: list[tuple[Any, Any]]) -> float:
    """Weigh the thresholds that lie exactly midway between two given rows, as training put them.

    With continuous features, this also finds a small part of the training rows.
    """
    splits, last = [], None
    for tree, X in trees:
        if sparse.issparse(X):
            return 0.0
        if X is not last:
            steps = np.diff(np.sort(X[:MOST_ROWS], axis=0), axis=0)
            resolution = steps.min(axis=0, where=steps > 0, initial=np.inf)
            # Values that recur could be in both sets: at most this share of them, going by ties.
            recurring = 4 * (1 + (steps == 0).sum(axis=0)) / (len(steps) + 1)
        last, paths = X, tree.decision_path(X[:MOST_ROWS]).tocoo()
        is_split = tree.children_left[paths.col] >= 0
        nodes = paths.col[is_split]
        offsets = X[paths.row[is_split], tree.feature[nodes]] - tree.threshold[nodes]
        gaps = np.full((2, tree.node_count), np.inf)  # to the nearest row below and above
        np.fmin.at(gaps, ((offsets > 0).astype(np.intp), nodes), np.abs(offsets))
        nodes = np.flatnonzero(np.isfinite(gaps).all(axis=0))
        (below, above), features = gaps[:, nodes], tree.feature[nodes]
        chances = resolution[features] / (below + above) + recurring[features] ** 2
        found = np.stack([tree.threshold[nodes], below == above, chances])
        splits.append(found[:, chances < 0.1])  # The others would only dilute the evidence.
    thresholds, is_midway, chances = np.hstack(splits)
    distinct = np.unique(thresholds, return_index=True)[1]
    n_midway, expected = is_midway[distinct].sum(), chances[distinct].sum()
    return float(_surprise(pdtrc(n_midway - 1, expected))) if n_midway else 0.0


def _surprise(chance: Any) -> Floats:
    return -np.log(np.maximum(chance, np.finfo(float).tiny))
