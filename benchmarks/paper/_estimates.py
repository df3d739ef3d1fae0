"""The paper's Figures 1, 2, 4 and 10: the bias and the spread of the estimates."""

from itertools import product
from pathlib import Path

import numpy as np
from scipy.stats import norm

from benchmarks.paper._common import draw_items, is_invertible, learn, panels, save
from benchmarks.shared.paper_data import DATASETS
from benchmarks.shared.tables import print_table

THRESHOLDS = np.linspace(0.25, 0.75, 11)
SCORE_MEANS, SCORE_SD = np.array([0.4, 0.6]), 0.1
TARGET_SIZES = np.array([2000, 1000])  # the paper's text gives only their ratio


def figure_1(rng: np.random.Generator, folder: Path) -> None:
    methods = ["raw counts", "misclassification", "reclassification"]
    figure, axes = panels(len(DATASETS), len(methods), sharey="row")
    rows = []
    for (name, dataset), row_axes in zip(DATASETS.items(), axes, strict=True):
        tests, targets = draw_splits(rng, dataset, 100)
        counts, truth = targets.sum(axis=1), np.array(dataset["table_2"]["target"])
        estimates = [counts] + [correct_each(tests, counts, method)[0] for method in methods[1:]]
        biases = [np.abs(np.median(sizes, axis=0) - truth).mean() for sizes in estimates]
        spreads = [central_range(sizes).mean() for sizes in estimates]
        rows.append([name, *(f"{value:.1f}" for value in biases + spreads)])
        for ax, method, sizes in zip(row_axes, methods, estimates, strict=True):
            ax.boxplot(sizes, whis=(2.5, 97.5), showfliers=False)
            ax.plot(np.arange(len(truth)) + 1, truth, "x", color="C0", label="true size")
            ax.set(title=f"{name}, {method}", xlabel="class", ylabel="items")
    axes[0, 0].legend()
    header = [f"{measure}, {method}" for measure in ("Bias", "Range") for method in methods]
    print_table("Figure 1", ["Data", *header], rows)
    save(figure, folder, 1, "class sizes over 100 splits")


def figure_4(rng: np.random.Generator, folder: Path) -> None:
    figure, axes = panels(len(DATASETS) // 2, 2)
    rows = []
    for (name, dataset), ax in zip(DATASETS.items(), axes.flat, strict=True):
        tests, targets = draw_splits(rng, dataset, 10_000)
        cells = correct_each(tests, targets.sum(axis=1), "misclassification")[1]
        errors = (targets - cells).reshape(len(tests), -1)
        by_ratios = correct_each(tests[:100], targets[:100].sum(axis=1), "ratio_to_tp")[1]
        rows.append(
            [
                name,
                f"{np.abs(np.median(errors, axis=0)).max():.1f}",
                f"{central_range(errors).max():.0f}",
                "yes" if np.allclose(by_ratios, cells[:100]) else "no",
            ]
        )
        ax.boxplot(errors, whis=(2.5, 97.5), showfliers=False)
        ax.set(title=name, xticks=[], xlabel="cells, row by row", ylabel="true minus estimated")
    header = ["Data", "Largest median error", "Widest range", "Ratio-to-TP agrees"]
    print_table("Figure 4", header, rows)
    save(figure, folder, 4, "errors in the decomposition")


def figure_2(rng: np.random.Generator, folder: Path) -> None:
    test_sizes = [50, 500, 5000]
    figure, axes = panels(1, len(test_sizes), sharey=True)
    columns = []
    for test_size, ax in zip(test_sizes, axes.flat, strict=True):
        estimates = [
            sweep(rng, threshold, test_size, [(SCORE_MEANS, SCORE_SD)])[:, 0]
            for threshold in THRESHOLDS
        ]
        columns.append([f"{sizes.mean():,.0f} ± {sizes.std():,.0f}" for sizes in estimates])
        draw_sweep(ax, estimates, f"{test_size:,} test items a class")
    header = ["Threshold", *(f"{size:,} test items a class" for size in test_sizes)]
    print_table(
        "Figure 2", header, list(zip(map("{:.2f}".format, THRESHOLDS), *columns, strict=True))
    )
    save(figure, folder, 2, "estimates by threshold")


def figure_10(rng: np.random.Generator, folder: Path) -> None:
    shifts = list(product([-0.05, 0.05], repeat=2))
    drifts = [(SCORE_MEANS + shift, sd) for sd in (0.1, 0.05) for shift in shifts]
    estimates = [sweep(rng, threshold, 5000, drifts) for threshold in THRESHOLDS]
    figure, axes = panels(2, len(shifts), sharey=True)
    for column, ((means, sd), ax) in enumerate(zip(drifts, axes.flat, strict=True)):
        title = f"means {means[0]:.2f} and {means[1]:.2f}, sd {sd}"
        draw_sweep(ax, [sizes[:, column] for sizes in estimates], title)
    biases = np.abs([sizes.mean(axis=0) / TARGET_SIZES[0] - 1 for sizes in estimates])
    rows = [
        [f"{threshold:.2f}", f"{bias.mean():.0%}", f"{bias.max():.0%}"]
        for threshold, bias in zip(THRESHOLDS, biases, strict=True)
    ]
    print_table("Figure 10", ["Threshold", "Mean absolute bias", "Largest"], rows)
    save(figure, folder, 10, "estimates when the target's scores have drifted")


def draw_splits(
    rng: np.random.Generator, dataset: dict, n_splits: int
) -> tuple[np.ndarray, np.ndarray]:
    """The confusion matrices of test sets of Table II's sizes, and of the items left over."""
    matrix = np.array(dataset["confusion_rows_true"])
    tests = draw_items(rng, matrix, dataset["table_2"]["test"], n_splits)
    tests = tests[is_invertible(tests)]
    return tests, matrix - tests


def correct_each(
    tests: np.ndarray, counts: np.ndarray, method: str
) -> tuple[np.ndarray, np.ndarray]:
    """The unclipped sizes of equations (1) or (3), and the cells of (5), for each pair of sets."""
    sizes, cells = [], []
    for test, own in zip(tests, counts, strict=True):
        result = learn(test, method).quantify_counts(own)
        sizes.append(result.unconstrained_class_sizes)
        cells.append(result.error_rates * sizes[-1][:, None])
    return np.array(sizes), np.array(cells)


def central_range(values: np.ndarray) -> np.ndarray:
    low, high = np.quantile(values, [0.025, 0.975], axis=0)
    return high - low


def sweep(
    rng: np.random.Generator, threshold: float, test_size: int, target_scores: list[tuple]
) -> np.ndarray:
    """Estimates of class 0 for 500 test sets times 20 targets, a column for each (means, sd)."""

    def rates(means: np.ndarray, sd: float) -> np.ndarray:
        below = norm.cdf(threshold, means, sd)
        return np.column_stack([below, 1 - below])

    tests = rng.multinomial(test_size, rates(SCORE_MEANS, SCORE_SD), (500, 2))
    target_rates = np.array([rates(*scores) for scores in target_scores])
    estimates = []
    for test in tests[is_invertible(tests)]:
        cells = rng.multinomial(TARGET_SIZES, target_rates, (20, len(target_rates), 2))
        result = learn(test).quantify_counts(cells.sum(axis=2).reshape(-1, 2))
        estimates.append(result.unconstrained_class_sizes[:, 0].reshape(20, -1))
    return np.concatenate(estimates)


def draw_sweep(ax, estimates: list[np.ndarray], title: str) -> None:
    low, high = np.transpose([np.quantile(sizes, [0.025, 0.975]) for sizes in estimates])
    ax.fill_between(THRESHOLDS, low, high, color="0.85", label="95% of estimates")
    ax.plot(THRESHOLDS, [sizes.mean() for sizes in estimates], color="black", label="mean")
    ax.axhline(TARGET_SIZES[0], color="red", linestyle="--", label="true size")
    ax.set(title=title, xlabel="threshold", ylabel="size of class 0")
    if ax is ax.figure.axes[0]:
        ax.legend()
