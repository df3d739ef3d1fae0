"""How often the default 95% intervals hold the truth.

Each run draws a test set, and a target with fixed class sizes, from one classifier.

    python -m benchmarks.coverage [--data DIR] [--only TEXT] [--runs N] [--details]
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.coverage._hard_cases import fitted_cases, hard_cases
from benchmarks.shared.arguments import command_line
from benchmarks.shared.paper_data import DATASETS
from benchmarks.shared.scores import holds
from benchmarks.shared.tables import lowest, show, span
from skbiascorr import ErrorModel

MATRICES = {name: data["confusion_rows_true"] for name, data in DATASETS.items()}
ROUNDING = 1e-6  # of an item


class Scenario(NamedTuple):
    name: str
    rates: np.ndarray
    test: np.ndarray  # items of each class
    target: np.ndarray


def scenario(name, matrix, test, target):
    matrix = np.asarray(matrix, float)
    test, target = (np.broadcast_to(sizes, len(matrix)).astype(int) for sizes in (test, target))
    return Scenario(name, matrix / matrix.sum(axis=1, keepdims=True), test, target)


def two_classes(first_error, second_error):
    return [[1 - first_error, first_error], [second_error, 1 - second_error]]


def paper_scenarios(setting, **sizes):
    for name, data in DATASETS.items():
        yield scenario(f"{name}, {setting}", MATRICES[name], **sizes or data["table_2"])


def edge_scenarios():
    ordinary, segment = two_classes(0.1, 0.2), MATRICES["segment"]
    yield scenario("errors 10% and 20%, large counts", ordinary, 5000, [7000, 3000])
    yield scenario("errors 1%", two_classes(0.01, 0.01), 100, [9000, 1000])
    yield scenario("errors 0.1%", two_classes(0.001, 0.001), 1000, [50_000, 5000])
    yield scenario("errors 0.5% and 15%, rare", two_classes(0.005, 0.15), [400, 120], [3290, 40])
    yield scenario("5 classes, errors 1%", 0.9875 * np.eye(5) + 0.0025, 200, 4 ** np.arange(2, 7))
    yield scenario("2 classes, one absent", ordinary, 200, [1000, 0])
    yield scenario("segment, rare and absent", segment, 30, [3000, 0, 600, 5, 0, 40, 1])
    yield scenario("segment, 3 test items a class", segment, 3, 300)
    yield scenario("errors 10% and 20%, 2 test items of one", ordinary, [200, 2], [900, 100])
    yield scenario("2 classes, target of 10", ordinary, 200, [7, 3])
    yield scenario("segment, target of 10", segment, 100, [3, 0, 2, 1, 2, 1, 1])
    yield scenario("2 classes, target of a million", ordinary, 200, [900_000, 100_000])
    yield scenario("ohscal, target of a million", MATRICES["ohscal"], 200, 100_000)
    unsure = [[70, 10, 5, 15], [10, 60, 10, 20], [2, 8, 85, 5]]
    yield scenario("3 classes and 'unsure'", unsure, 100, [1500, 400, 100])

    rng = np.random.default_rng(0)
    fifty = 0.8 * np.eye(50) + 0.2 * rng.dirichlet(np.full(50, 0.1), 50)
    yield scenario("50 classes", fifty, 100, 400)
    yield scenario("50 classes, uneven", fifty, 20, 20_000 * rng.dirichlet(np.full(50, 0.3)))


def real_scenarios(folder):
    """Each classifier's confusion matrix on all its items is taken as its true error rates."""
    rng = np.random.default_rng(0)
    for path in sorted((folder / "outputs").glob("*.npz")):
        data = np.load(path)
        if "confusion" in data:
            matrix = data["confusion"]
        else:
            matrix = np.zeros((len(data["classes"]),) * 2)
            np.add.at(matrix, (data["y_true"], data["y_pred"]), 1)
        # An output with no true item goes last, as an output only.
        order = np.argsort(matrix.sum(axis=1) == 0, kind="stable")
        matrix = matrix[order][:, order][: np.count_nonzero(matrix.sum(axis=1))]
        mix = rng.dirichlet(np.ones(len(matrix)))
        yield scenario(path.stem, matrix, 50, max(5000, 50 * len(matrix)) * mix)


def from_labels(case, n_runs, rng):
    """The mean and worst coverage of sizes and of cells, and the sizes' width over the total."""
    n_classes, n_outputs = case.rates.shape
    n_runs //= 20 if n_classes > 200 else 1
    sizes, cells, width = np.zeros(n_classes), np.zeros(case.rates.shape), 0.0
    for _ in range(n_runs):
        test, truth = (rng.multinomial(own, case.rates) for own in (case.test, case.target))
        # An output that is no class must have been seen, or the target is rightly refused.
        truth = truth * (test.any(axis=0) | (np.arange(n_outputs) < n_classes))
        model = ErrorModel.from_confusion_matrix(test, rows="true", test_set="separate")
        result = model.quantify_counts(truth.sum(axis=0))
        intervals = result.confidence_intervals()
        sizes += holds(intervals, truth.sum(axis=1), ROUNDING)
        cells += holds(result.confidence_intervals(of="error_decomposition"), truth, ROUNDING)
        width += np.diff(intervals).mean() / case.target.sum()
    figures = {
        "sizes": sizes.mean(), "worst class": sizes.min(), "cells": cells.mean(),
        "worst cell": cells.min(), "width": width,
    }  # fmt: skip
    return {name: figure / n_runs for name, figure in figures.items()}


def from_both(case, n_runs, rng):
    """The worst class's coverage from labels and from probabilities, and the ratio of errors."""
    n_runs //= 4 if len(case.target) > 20 else 2
    hits, errors = np.zeros((2, len(case.target))), np.zeros(2)
    for _ in range(n_runs):
        classes, test = case.classify(case.test, rng)
        target = case.classify(case.target, rng)[1]
        by_labels = ErrorModel.from_predictions(classes, test.argmax(axis=1))
        by_scores = ErrorModel.from_probabilities(classes, test)
        results = by_labels.quantify(target.argmax(axis=1)), by_scores.quantify(target)
        hits += [holds(result.confidence_intervals(), case.target, ROUNDING) for result in results]
        errors += [np.abs(result.class_sizes - case.target).sum() for result in results]
    labels, probabilities = hits.min(axis=1) / n_runs
    error_ratio = errors[1] / errors[0] if errors[0] > 1e-6 * errors[1] else np.nan
    return {"labels": labels, "probabilities": probabilities, "error ratio": error_ratio}


def report_hard_cases(cases):
    table = cases.groupby("kind", sort=False).agg(**{
        "cases": ("labels", "size"),
        "labels, mean": ("labels", "mean"),
        "labels, lowest": ("labels", "min"),
        "probabilities, mean": ("probabilities", "mean"),
        "probabilities, lowest": ("probabilities", "min"),
        "error ratio": ("error ratio", lambda own: f"{own.median():.2f} ({span(own)})"),
    })  # fmt: skip
    show("Hard cases: the worst class's coverage", table)
    lows = cases.nsmallest(5, "probabilities").drop(columns="kind")
    lows["error ratio"] = lows["error ratio"].map("{:.2f}".format)
    show("The lowest from probabilities", lows.rename_axis("lowest cases"))


def report_from_labels(cases):
    table = cases.groupby("kind", sort=False).agg(**{
        "scenarios": ("sizes", "size"),
        "sizes": ("sizes", lambda own: span(own, ".3f")),
        "worst class": ("worst class", lowest),
        "cells": ("cells", lambda own: span(own, ".3f")),
        "worst cell": ("worst cell", "min"),
    })  # fmt: skip
    show("From labels", table)


def main():
    parser = command_line(__doc__, data="optional", details=True)
    parser.add_argument("--only", default="", help="the scenarios whose name holds this text")
    parser.add_argument("--runs", type=int, default=1000, help="test sets for each scenario")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)

    hard = {"simulated scores": hard_cases(), "fitted classifiers": fitted_cases()}
    matrices = {
        "the paper's sizes": paper_scenarios("Table II sizes"),
        "small test sets": paper_scenarios("20 test items a class", test=20, target=300),
        "large counts": paper_scenarios("large counts", test=50_000, target=50_000),
        "edge cases": edge_scenarios(),
        "saved outputs": real_scenarios(options.data) if options.data else (),
    }
    for kinds, evaluate, report in [
        (hard, from_both, report_hard_cases),
        (matrices, from_labels, report_from_labels),
    ]:
        rows = [
            {"kind": kind, "scenario": case.name}
            | evaluate(case, options.runs, np.random.default_rng(0))
            for kind, cases in kinds.items()
            for case in cases
            if options.only in case.name
        ]
        if rows:
            report(pd.DataFrame(rows).set_index("scenario"))
            if options.details:
                show("Each scenario", rows)


if __name__ == "__main__":
    main()
