"""Pieces of work, each beside what it is measured against."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

from benchmarks.speed._inputs import CONTAINERS, Shapes, contain, group_counts, simulate
from skbiascorr import ErrorModel, MaxDeterminantSelector, quantify_audited

Contest = tuple[Callable, dict[str, Callable]]  # our work, and its rivals by name


class Ratio(NamedTuple):
    """A row of the table. Its inputs are only made if it is selected."""

    name: str
    prepare: Callable[[], Contest]
    against_peers: bool = False  # or else against a floor, such as numpy's own time


def list_ratios(shapes: Shapes, data: Path | None) -> Iterator[Ratio]:
    for name, peers, sizes in (
        ("Labels", "adjusted_count", (shapes.small, shapes.large)),
        ("Probabilities", "expectation_maximisation", (shapes.small, shapes.large, shapes.wide)),
        ("Probabilities", "kernel_density", (shapes.density,)),
        ("Labels with intervals", "bootstrap", (shapes.small, shapes.density)),
    ):
        for shape in sizes:
            title = "{}: {} classes, {:,} test items, {:,} items".format(name, *shape)
            yield Ratio(title, partial(_beside_peers, peers, shape), against_peers=True)
    for name, new_groups in (("5% of each group labelled", False), ("100 groups labelled", True)):
        title = "Natural groups: 2 classes, {:,} items, {:,} groups, {}"
        prepare = partial(_beside_gpboost, *shapes.natural_groups, new_groups)
        yield Ratio(title.format(*shapes.natural_groups, name), prepare, against_peers=True)

    n_classes, n_items = shapes.labels
    for container in CONTAINERS:
        prepare = partial(_counting, n_classes, n_items, container)
        yield Ratio(f"{n_items:,} labels, {container}", prepare)
    source = "imagenet" if data else "simulated"
    yield Ratio(
        f"{shapes.many_classes:,} classes with intervals ({source})",
        partial(_many_classes, shapes.many_classes, data),
    )
    yield Ratio(
        "Counts: {1:,} groups of {0} classes with intervals".format(*shapes.groups),
        partial(_many_groups, *shapes.groups),
    )
    yield Ratio(
        f"Printing {5 * shapes.groups[1]:,} groups",
        partial(_printing, shapes.groups[0], 5 * shapes.groups[1]),
    )
    title = "Probabilities with intervals: {} classes, {:,} items in {:,} groups"
    for name, is_audited in (("", False), (", 5 labels in each", True)):
        prepare = partial(_grouped_probabilities, *shapes.scored_groups, is_audited)
        yield Ratio(title.format(*shapes.scored_groups) + name, prepare)
    n_classes, n_features, n_rows = shapes.search
    forest = RandomForestClassifier(30, random_state=0)
    for name, classifier, grid, rows in (
        ("logistic regression", LogisticRegression(), {"C": [0.01, 0.1, 1]}, n_rows),
        ("SVC", SVC(), {"C": [0.3, 3]}, n_rows // 12),
        ("forest", forest, {"max_depth": [4, 8]}, n_rows // 12),
    ):
        yield Ratio(
            f"The selector, {name}: {n_classes} classes, {rows:,} rows",
            partial(_selection, classifier, grid, n_classes, n_features, rows),
        )


def _beside_peers(peers: str, shape: tuple[int, int, int]) -> Contest:
    from benchmarks.speed import _peers  # slow to import

    problem = simulate(*shape)
    is_soft = peers in ("expectation_maximisation", "kernel_density")
    outputs = problem.target.probabilities if is_soft else problem.target.predicted

    def ours():
        result = problem.model(probabilities=is_soft).quantify(outputs)
        return result.confidence_intervals() if peers == "bootstrap" else result.proportions

    return ours, getattr(_peers, peers)(problem)


def _beside_gpboost(n_items: int, n_groups: int, has_new_groups: bool) -> Contest:
    """We give intervals, and GPBoost none. Each group has its own mix and its own bias."""
    from benchmarks.speed import _peers

    rng = np.random.default_rng(0)
    groups = rng.integers(n_groups, size=n_items)
    y = (rng.random(n_items) < rng.beta(2, 4, n_groups)[groups]).astype(int)
    logits = 2 * rng.normal(2 * y - 1 + rng.normal(0, 0.3, n_groups)[groups])
    scores = expit(np.column_stack([-logits, logits]))
    is_labelled = groups < 100 if has_new_groups else rng.random(n_items) < 0.05
    test = y[is_labelled], scores[is_labelled], groups[is_labelled]
    audit = np.where(is_labelled, y, np.nan)

    def ours():
        if not has_new_groups:
            return quantify_audited(scores, audit, by=groups).confidence_intervals()
        model = ErrorModel.from_probabilities(*test[:2], by=test[2])
        return model.quantify(scores, by=groups).confidence_intervals()

    return ours, _peers.mixed_model(y, logits, groups, is_labelled)


def _counting(n_classes: int, n_items: int, container: str) -> Contest:
    problem = simulate(n_classes, 200 * n_classes, 100_000)
    codes = np.random.default_rng(0).choice(problem.target.predicted, n_items)
    y_true, y_pred, outputs = (
        contain(values, n_classes, container)
        for values in (problem.test.y, problem.test.predicted, codes)
    )
    model = ErrorModel.from_predictions(y_true, y_pred)
    if "integer" in container:
        rivals = {"np.bincount": partial(np.bincount, codes)}
    elif container == "numpy string":  # pandas has to convert these first
        rivals = {"value_counts": lambda: pd.Series(outputs).value_counts()}
    else:
        series = contain(codes, n_classes, container.replace("polars", "pandas"))
        rivals = {"value_counts": series.value_counts}
    return lambda: model.quantify(outputs).class_sizes, rivals


def _many_classes(n_classes: int, data: Path | None) -> Contest:
    """Half of the items are the test set. The target is the others, of half of the classes."""
    rng = np.random.default_rng(0)
    if data:
        saved = np.load(data / "outputs" / "imagenet.npz")
        y_true, y_pred = saved["y_true"].astype(int), saved["y_pred"].astype(int)
        kept = np.maximum(y_true, y_pred) < n_classes
        y_true, y_pred = y_true[kept], y_pred[kept]
    else:
        y_true = np.arange(50 * n_classes) // 50
        strays = rng.geometric(0.2, len(y_true)) * (rng.random(len(y_true)) < 0.27)
        y_pred = (y_true + strays) % n_classes
    order = np.lexsort((rng.random(len(y_true)), y_true))
    test, rest = order[::2], order[1::2]
    y_test, test_outputs = y_true[test], y_pred[test]
    outputs = y_pred[rest[(rng.random(n_classes) < 0.5)[y_true[rest]]]]
    matrix = rng.random((n_classes, n_classes))

    def ours():
        model = ErrorModel.from_predictions(y_test, test_outputs)
        return model.quantify(outputs).confidence_intervals()

    return ours, {"np.linalg.inv": partial(np.linalg.inv, matrix)}


def _many_groups(n_classes: int, n_groups: int) -> Contest:
    problem = simulate(n_classes, 200 * n_classes, 1)
    model, counts = problem.model(), group_counts(problem, n_groups)
    rates, rows = model.error_rates.T, counts.astype(float)
    return lambda: model.quantify_counts(counts).confidence_intervals(), {
        "loop of np.linalg.solve": lambda: [np.linalg.solve(rates, row) for row in rows]
    }


def _printing(n_classes: int, n_groups: int) -> Contest:
    problem = simulate(n_classes, 200 * n_classes, 1)
    estimate = partial(problem.model().quantify_counts, group_counts(problem, n_groups))
    return partial(repr, estimate()), {"the estimate": estimate}


def _grouped_probabilities(
    n_classes: int, n_items: int, n_groups: int, is_audited: bool
) -> Contest:
    problem = simulate(n_classes, 200 * n_classes, n_items)
    quantify = partial(problem.model(probabilities=True).quantify, problem.target.probabilities)
    ranks, by = np.divmod(np.random.default_rng(0).permutation(n_items), n_groups)
    audit = np.where(ranks < 5, problem.target.y, np.nan) if is_audited else None
    return lambda: quantify(by=by, audit=audit).confidence_intervals(), {
        "one target": lambda: quantify().confidence_intervals()
    }


def _selection(classifier, grid: dict, n_classes: int, n_features: int, n_rows: int) -> Contest:
    X, y = make_classification(
        n_rows, n_features, n_informative=n_features // 3, n_classes=n_classes, random_state=0
    )
    splits = list(StratifiedKFold(5).split(X, y))
    return partial(MaxDeterminantSelector(classifier, grid, cv=splits).fit, X, y), {
        "GridSearchCV": partial(GridSearchCV(classifier, grid, cv=splits).fit, X, y)
    }
