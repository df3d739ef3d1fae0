"""How often the default 95% intervals hold the truth.

Each run draws a test set, and a target with fixed class sizes, from one classifier.

    python -m benchmarks.coverage [--data DIR] [--only TEXT] [--runs N]
"""

import argparse
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.coverage._hard_cases import fitted_cases, hard_cases
from benchmarks.shared.paper_data import DATASETS
from skbiascorr import DriftWarning, ErrorModel, IdentifiabilityWarning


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


def simulated_scenarios():
    matrices = {name: data["confusion_rows_true"] for name, data in DATASETS.items()}
    for name, data in DATASETS.items():
        yield scenario(f"{name}, Table II sizes", matrices[name], **data["table_2"])
    for name, matrix in matrices.items():
        yield scenario(f"{name}, 20 test items a class", matrix, 20, 300)
    for name, matrix in matrices.items():
        yield scenario(f"{name}, large counts", matrix, 50_000, 50_000)

    ordinary, segment = two_classes(0.1, 0.2), matrices["segment"]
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
    yield scenario("ohscal, target of a million", matrices["ohscal"], 200, 100_000)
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


def measure(case, n_runs, rng):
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
        sizes += holds(intervals, truth.sum(axis=1))
        cells += holds(result.confidence_intervals(of="error_decomposition"), truth)
        width += np.diff(intervals).mean() / case.target.sum()
    figures = sizes.mean(), sizes.min(), cells.mean(), cells.min(), width
    return [f"{figure / n_runs:.1%}" for figure in figures]


def compare(case, n_runs, rng):
    """The worst class's coverage from labels and from probabilities, and the ratio of errors."""
    n_runs //= 4 if len(case.target) > 20 else 2
    hits, errors = np.zeros((2, len(case.target))), np.zeros(2)
    for _ in range(n_runs):
        classes, test = case.classify(case.test, rng)
        target = case.classify(case.target, rng)[1]
        by_labels = ErrorModel.from_predictions(classes, test.argmax(axis=1))
        by_scores = ErrorModel.from_probabilities(classes, test)
        results = by_labels.quantify(target.argmax(axis=1)), by_scores.quantify(target)
        hits += [holds(result.confidence_intervals(), case.target) for result in results]
        errors += [np.abs(result.class_sizes - case.target).sum() for result in results]
    error_ratio = f"{errors[1] / errors[0]:.2f}" if errors[0] > 1e-6 * errors[1] else "-"
    return [*(f"{own.min() / n_runs:.1%}" for own in hits), error_ratio]


def holds(intervals, truth):
    return (intervals[..., 0] <= truth + 1e-6) & (truth - 1e-6 <= intervals[..., 1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="adds real classifiers, from DIR/outputs")
    parser.add_argument("--only", default="", help="the scenarios whose name holds this text")
    parser.add_argument("--runs", type=int, default=2000, help="test sets for each scenario")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DriftWarning)
    warnings.simplefilter("ignore", IdentifiabilityWarning)

    from_labels = "Sizes, mean", "Worst class", "Cells, mean", "Worst cell", "Width"
    from_both = "Labels", "Probabilities", "Error ratio"
    for cases, evaluate, columns in [
        (hard_cases(), compare, from_both),
        (fitted_cases(), compare, from_both),
        (simulated_scenarios(), measure, from_labels),
        (real_scenarios(arguments.data) if arguments.data else (), measure, from_labels),
    ]:
        print(f"\n| Scenario | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
        for case in cases:
            if arguments.only in case.name:
                figures = evaluate(case, arguments.runs, np.random.default_rng(0))
                print(f"| {case.name} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
