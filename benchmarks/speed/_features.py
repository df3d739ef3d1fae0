"""Every public feature, as a function from a number of items to the call that is timed.

Results keep what they have computed, so each call starts again from the target's outputs.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter, methodcaller

import numpy as np
import pandas as pd
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.speed._inputs import (
    CONTAINERS,
    Classified,
    Problem,
    contain,
    group_counts,
    simulate,
)
from skbiascorr import (
    BiasCorrectedQuantifier,
    ErrorModel,
    MaxDeterminantSelector,
    quantify,
    quantify_audited,
    select_audit,
)
from skbiascorr.evaluation import (
    cross_validate_quantifier,
    make_quantification_scorer,
    summarize_errors,
)

ITEMS_A_GROUP = 100
ITEMS_A_CLUSTER = 10
TENTH = " (a tenth of the items)"
FIT, SELECTOR, EVALUATE = f"fit{TENTH}", f"selector{TENTH}", f"cross-validation{TENTH}"
TABLES = {"numpy": np.asarray, "pandas": pd.DataFrame, "polars": pl.DataFrame}
INTERVALS = methodcaller("confidence_intervals")
OF_ONE_TARGET = {
    "error_decomposition": attrgetter("error_decomposition"),
    "intervals": INTERVALS,
    "intervals of cells": methodcaller("confidence_intervals", of="error_decomposition"),
    "intervals of rates": methodcaller("confidence_intervals", of="error_rates"),
    "bootstrap": methodcaller("confidence_intervals", method="bootstrap", random_state=0),
    "simulation": methodcaller("confidence_intervals", method="simulation", random_state=0),
    "item_probabilities": methodcaller("item_probabilities"),
    "suggest_labels": methodcaller("suggest_labels"),
}
OF_GROUPS = {
    "intervals": INTERVALS,
    "change": lambda result: result.change(0, 1).confidence_intervals(),
    "trend": lambda result: result.trend().confidence_intervals(),
    "total": lambda result: result.total().confidence_intervals(),
    "to_frame": methodcaller("to_frame"),
    "printing": repr,
}
COMMON = (
    "ErrorModel, from_predictions, pandas string",
    f"ErrorModel, from_probabilities{TENTH}, numpy",
    *(
        f"ErrorModel, {kind}, {name}"
        for kind in ("labels", "probabilities")
        for name in (
            "intervals",
            "by=, intervals",
            "test set with keys",
            "audit=",
            "suggest_labels",
        )
    ),
    "quantify_audited, labels, by=",
    "quantify_audited, probabilities, by=",
    "Result, select_audit",
    "Result, plan_audit",
    "Estimator, quantify, numpy integer",
    "Estimator, fold models",
)


def list_features(n_classes: int) -> Iterator[tuple[str, Callable[[int], Callable]]]:
    def feature(name: str, prepare: Callable, *args, n_classes=n_classes, **options):
        return name, lambda n: prepare(simulate(n_classes, 200 * n_classes, n), *args, **options)

    for container in CONTAINERS:
        yield feature(f"ErrorModel, from_predictions, {container}", _learn_labels, container)
        yield feature(f"ErrorModel, quantify labels, {container}", _count_labels, container)
        yield feature(f"ErrorModel, by= keys, {container}", _read_keys, container)
    for table in TABLES:
        yield feature(f"ErrorModel, from_probabilities{TENTH}, {table}", _learn_scores, table)
        yield feature(f"ErrorModel, quantify probabilities, {table}", _read_scores, table)
    for is_soft, kind in enumerate(("labels", "probabilities")):
        for name, ask in OF_ONE_TARGET.items():
            yield feature(f"ErrorModel, {kind}, {name}", _answer, is_soft, ask)
        for name, ask in OF_GROUPS.items():
            yield feature(f"ErrorModel, {kind}, by=, {name}", _answer, is_soft, ask, "by")
        for option in ("sample_weight", "strata", "clusters", "audit"):
            yield feature(f"ErrorModel, {kind}, {option}=", _answer, is_soft, INTERVALS, option)
        yield feature(f"ErrorModel, {kind}, test set with keys", _natural_groups, is_soft, False)
        yield feature(f"quantify_audited, {kind}, by=", _natural_groups, is_soft, True)
        for name, options in (
            ("reclassification", {"test_set": "from_target"}),
            ("ratio_to_tp", {"method": "ratio_to_tp"}),
            ("shrinkage", {"shrinkage": "auto"}),
        ):
            yield feature(f"ErrorModel, {kind}, {name}", _answer, is_soft, INTERVALS, **options)
    fieller = methodcaller("confidence_intervals", method="fieller")
    yield feature("ErrorModel, labels, fieller (2 classes)", _answer, False, fieller, n_classes=2)
    yield feature("ErrorModel, plan_labels", _plan)
    yield feature("ErrorModel, confidence=", _with_confidence)
    yield feature("Result, select_audit", _of_probabilities, methodcaller("select_audit", 200))
    yield feature("Result, plan_audit", _of_probabilities, methodcaller("plan_audit", budget=200))
    yield feature("ErrorModel, pickling", _pickle)
    yield feature("select_audit", lambda p: partial(select_audit, p.target.predicted, 200))

    yield feature("Counts, from_confusion_matrix", _learn_matrix)
    for form in ("numpy", "dict", "pandas Series", "pandas rows", "polars rows"):
        yield feature(f"Counts, groups with intervals, {form}", _count_table, form)

    for table, container in zip(
        TABLES, ("numpy integer", "pandas categorical", "polars string"), strict=True
    ):
        for action in (FIT, "quantify"):
            yield feature(f"Estimator, {action}, {container}", _estimator, action, table, container)
    for action in ("predict", "score", "scorer", "pipeline", "fold models", SELECTOR, EVALUATE):
        yield feature(f"Estimator, {action}", _estimator, action, "numpy", "numpy integer")


def _labelled(problem: Problem) -> Classified:
    """A test set a tenth of the target's size, for the features that recalibrate one."""
    return simulate(problem.n_classes, len(problem.target.y) // 10, 1).test


def _learn_labels(problem: Problem, container: str) -> Callable:
    labels = problem.target.y, problem.target.predicted
    return partial(
        ErrorModel.from_predictions, *(contain(y, problem.n_classes, container) for y in labels)
    )


def _count_labels(problem: Problem, container: str) -> Callable:
    y_true, y_pred, outputs = (
        contain(y, problem.n_classes, container)
        for y in (problem.test.y, problem.test.predicted, problem.target.predicted)
    )
    return partial(ErrorModel.from_predictions(y_true, y_pred).quantify, outputs)


def _read_keys(problem: Problem, container: str) -> Callable:
    outputs = problem.target.predicted
    by = contain(np.arange(len(outputs)) % 12, 12, container)
    return partial(problem.model().quantify, outputs, by=by)


def _learn_scores(problem: Problem, table: str) -> Callable:
    test = _labelled(problem)
    return partial(ErrorModel.from_probabilities, test.y, TABLES[table](test.probabilities))


def _read_scores(problem: Problem, table: str) -> Callable:
    return partial(problem.model(True).quantify, TABLES[table](problem.target.probabilities))


def _answer(problem: Problem, is_soft: bool, ask: Callable, option=None, **settings) -> Callable:
    target, rng = problem.target, np.random.default_rng(0)
    outputs = target.probabilities if is_soft else target.predicted
    rows = np.arange(len(outputs))
    values = {
        "by": rows % (len(rows) // ITEMS_A_GROUP),
        "sample_weight": rng.uniform(0.5, 2, len(rows)),
        "strata": rows % 3,
        "clusters": rows // ITEMS_A_CLUSTER,
        "audit": np.where(rows < 300, target.y, np.nan),
    }
    options = {option: values[option]} if option else {}
    if option == "strata":
        settings = {"strata": np.arange(len(problem.test.y)) % 3}
    model = problem.model(is_soft, **settings)
    return lambda: ask(model.quantify(outputs, **options))


def _natural_groups(problem: Problem, is_soft: bool, is_audit: bool) -> Callable:
    """Intervals for each group. An audit labels a tenth of each; a test set has 20 keys."""
    target = problem.target
    outputs = target.probabilities if is_soft else target.predicted
    rows = np.arange(len(outputs))
    by = rows // ITEMS_A_GROUP
    if is_audit:
        audit = np.where(rows % 10, np.nan, target.y)
        return lambda: quantify_audited(outputs, audit, by=by).confidence_intervals()
    # The test set's groups differ in how often they are right, so the mixed model has to answer.
    keys = 10 * (problem.test.y == problem.test.predicted) + np.arange(len(problem.test.y)) % 15
    model = problem.model(is_soft, by=-1 - keys % 20)
    return lambda: model.quantify(outputs, by=by).confidence_intervals()


def _with_confidence(problem: Problem) -> Callable:
    test, target = problem.test, problem.target
    scores = test.probabilities.max(axis=1)
    model = ErrorModel.from_predictions(test.y, test.predicted, confidence=scores)
    return partial(model.quantify, target.predicted, confidence=target.probabilities.max(axis=1))


def _of_probabilities(problem: Problem, ask: Callable) -> Callable:
    return partial(ask, problem.model(probabilities=True).quantify(problem.target.probabilities))


def _plan(problem: Problem) -> Callable:
    sizes = np.bincount(problem.target.y, minlength=problem.n_classes)
    return partial(problem.model().plan_labels, sizes, budget=1_000)


def _pickle(problem: Problem) -> Callable:
    model = ErrorModel.from_predictions(problem.target.y, problem.target.predicted)
    return lambda: pickle.loads(pickle.dumps(model))


def _learn_matrix(problem: Problem) -> Callable:
    matrix = ErrorModel.from_predictions(
        problem.target.y, problem.target.predicted
    ).confusion_matrix
    return partial(ErrorModel.from_confusion_matrix, matrix, rows="true", test_set="separate")


def _count_table(problem: Problem, form: str) -> Callable:
    model, table = problem.model(), group_counts(problem, len(problem.target.y) // ITEMS_A_GROUP)
    series = pd.DataFrame(table).stack().rename_axis(["group", "output"])
    rows = series.reset_index(name="count")
    counts = {
        "numpy": table,
        "dict": series.to_dict(),
        "pandas Series": series,
        "pandas rows": rows,
        "polars rows": pl.from_pandas(rows),
    }[form]
    return lambda: model.quantify_counts(counts).confidence_intervals()


def _estimator(problem: Problem, action: str, table: str, container: str) -> Callable:
    """These times include those of a logistic regression, about the cheapest of classifiers."""
    test, target = problem.test, _labelled(problem) if TENTH in action else problem.target
    X_test, X = (TABLES[table](part.X) for part in (test, target))
    y_test, y = (contain(part.y, problem.n_classes, container) for part in (test, target))
    classifier = LogisticRegression().fit(X_test, y_test)
    fitted = BiasCorrectedQuantifier(classifier).fit(X_test, y_test)
    unfitted = BiasCorrectedQuantifier(LogisticRegression())
    if action == "fold models":
        return partial(unfitted.fit(X_test, y_test).quantify, X)
    if action == "pipeline":
        return partial(quantify, make_pipeline(StandardScaler(), unfitted).fit(X_test, y_test), X)
    if action == SELECTOR:
        rival = LogisticRegression(C=0.001).fit(X_test, y_test)
        return partial(MaxDeterminantSelector([classifier, rival]).fit, X, y)
    return {
        FIT: partial(fitted.fit, X, y),
        "quantify": partial(fitted.quantify, X),
        "predict": partial(fitted.predict, X),
        "score": partial(fitted.score, X, y),
        "scorer": partial(make_quantification_scorer(), fitted, X, y),
        EVALUATE: lambda: summarize_errors(cross_validate_quantifier(fitted, X, y, cv=2)),
    }[action]
