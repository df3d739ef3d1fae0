"""The work that has a target for its speed, each beside what it is measured against."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

from benchmarks.speed._inputs import CONTAINERS, Shapes, contain, group_counts, simulate
from skbiascorr import ErrorModel, MaxDeterminantSelector

Contest = tuple[Callable, dict[str, Callable]]  # our work, and its rivals by name


class Ratio(NamedTuple):
    """A row of the table. Its inputs are only made if it is selected."""

    name: str
    prepare: Callable[[], Contest]
    faster: float | None = None  # at least so many times faster than the best rival
    within: float | None = None  # or at most so many times slower
    megabytes: float = np.inf


def list_ratios(shapes: Shapes, data: Path | None) -> Iterator[Ratio]:
    sizes = {"small": shapes.small, "large": shapes.large}
    for name, peers, faster, shape_by_size in (
        ("From labels", "adjusted_count", 10, sizes),
        ("From probabilities", "expectation_maximisation", 2, sizes),
        ("From probabilities, beside KDEy", "kernel_density", 50, {"large": shapes.density}),
        ("With intervals", "bootstrap", 1_000, sizes | {"large": shapes.density}),
    ):
        for size, shape in shape_by_size.items():
            title = "{}, {} ({} classes, {:,} test items, {:,} items)".format(name, size, *shape)
            yield Ratio(title, partial(_beside_peers, peers, shape), faster=faster)

    n_classes, n_items = shapes.labels
    for container in CONTAINERS:
        yield Ratio(
            f"{n_items:,} labels, {container}",
            partial(_counting, n_classes, n_items, container),
            within=3 if "integer" in container else 2,
        )
    source = "imagenet" if data else "simulated"
    yield Ratio(
        f"{shapes.many_classes:,} classes with intervals ({source})",
        partial(_many_classes, shapes.many_classes, data),
        within=25,
        megabytes=1_000,
    )
    yield Ratio(
        "{1:,} groups of {0} classes with intervals".format(*shapes.groups),
        partial(_many_groups, *shapes.groups),
        within=10,
    )
    n_classes, n_features, n_rows = shapes.search
    forest = RandomForestClassifier(30, random_state=0)
    for name, classifier, grid, rows in (
        ("logistic regression", LogisticRegression(), {"C": [0.01, 0.1, 1]}, n_rows),
        ("SVC", SVC(), {"C": [0.3, 3]}, n_rows // 12),
        ("forest", forest, {"max_depth": [4, 8]}, n_rows // 12),
    ):
        yield Ratio(
            f"The selector, {name} ({n_classes} classes, {rows:,} rows)",
            partial(_selection, classifier, grid, n_classes, n_features, rows),
            within=1.15,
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


def _selection(classifier, grid: dict, n_classes: int, n_features: int, n_rows: int) -> Contest:
    X, y = make_classification(
        n_rows, n_features, n_informative=n_features // 3, n_classes=n_classes, random_state=0
    )
    splits = list(StratifiedKFold(5).split(X, y))
    return partial(MaxDeterminantSelector(classifier, grid, cv=splits).fit, X, y), {
        "GridSearchCV": partial(GridSearchCV(classifier, grid, cv=splits).fit, X, y)
    }
