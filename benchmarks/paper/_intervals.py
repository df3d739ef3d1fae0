"""The paper's Figures 5 to 8: how often its 68% intervals cover."""

from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.colors import CenteredNorm
from scipy.stats import norm

from benchmarks.paper._common import learn, panels, save
from benchmarks.shared.scores import holds
from benchmarks.shared.tables import print_table

FIELLER = {"method": "fieller", "confidence_level": 2 * norm.cdf(1) - 1}  # z = 1
# For Figures 6-8. The paper has 100 of each, but then the luck of the test sets moves a cell by 2%.
N_TEST_SETS, N_TARGETS = 1000, 10

# The error rates of (16), with the mean and sd of coverage printed for sizes and for cell (0, 1).
# The text gives three pairs for the four models' sizes; the third is taken to hold for the fourth.
PRINTED = {
    (0.1, 0.0): ("68.1 ± 0.7", "68.0 ± 0.7"),
    (0.1, 0.1): ("68.2 ± 0.7", "68.1 ± 0.8"),
    (0.1, 0.2): ("68.2 ± 0.7", "68.2 ± 0.7"),
    (0.2, 0.2): ("68.2 ± 0.7", "68.3 ± 0.7"),
}


def figure_5(rng: np.random.Generator, folder: Path) -> None:
    sizes = np.array([20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000])
    test_is_smaller = sizes < sizes[:, None]
    figure, axes = panels(1, 2)
    coverage = {}
    for rate, ax in zip([0.5, 0.01], axes.flat, strict=True):
        coverage[rate] = np.column_stack([rate_coverage(rng, rate, size, sizes) for size in sizes])
        draw_grid(ax, coverage[rate], sizes, sizes, f"error rate {rate}")
    expects_errors = np.minimum(sizes, sizes[:, None]) * 0.01 >= 5
    rows = [
        ["Rate 0.5, test set smaller", "68.1 ± 4", describe(coverage[0.5][test_is_smaller])],
        ["Rate 0.5, otherwise", "68.3 ± 1.5", describe(coverage[0.5][~test_is_smaller])],
        ["Rate 0.01, 5 errors or more a set", "correct", describe(coverage[0.01][expects_errors])],
        ["Rate 0.01, fewer", "incorrect", describe(coverage[0.01][~expects_errors])],
    ]
    print_table("Figure 5", ["Cells", "Printed", "Reproduced"], rows)
    save(figure, folder, 5, "coverage of error rates (%)")


def figure_6(rng: np.random.Generator, folder: Path) -> None:
    """Also Section IV-D."""
    sizes = list(product([300, 500, 1000, 2000], repeat=2))
    figure, axes = panels(2, 2)
    figure.set_size_inches(13, 12)
    rows = []
    for (errors, printed), ax in zip(PRINTED.items(), axes.flat, strict=True):
        of_sizes, of_cells = size_and_cell_coverage(rng, errors, sizes, sizes, "sample")
        rows.append(
            [*map(str, errors), printed[0], describe(of_sizes), printed[1], describe(of_cells)]
        )
        draw_grid(ax, of_sizes, sizes, sizes, f"error rates {errors}")
    header = ["θ01", "θ10", "Sizes, printed", "Reproduced", "Cell, printed", "Reproduced"]
    print_table("Figure 6 and Section IV-D", header, rows)
    save(figure, folder, 6, "coverage of the size of class 0 (%)")


def figures_7_and_8(rng: np.random.Generator, folder: Path) -> None:
    """A proportion is a size over a known total, so the two are covered alike."""
    tests = list(product([25, 50, 125, 250], repeat=2))
    targets = list(product([50, 125, 250, 500], repeat=2))
    rows = []
    for number, scope, name, printed in [
        (7, "population", "Shieh's", "biased for some sizes"),
        (8, "sample", "Sample-to-Sample", "a small bias"),
    ]:
        coverage = size_and_cell_coverage(rng, (0.1, 0.2), tests, targets, scope)[0]
        extremes = f"{coverage.min():.0f} to {coverage.max():.0f}"
        rows.append([number, name, printed, describe(coverage), extremes])
        figure, axes = panels(1, 1)
        figure.set_size_inches(7, 6.5)
        draw_grid(axes[0, 0], coverage, tests, targets, f"{name} intervals")
        save(figure, folder, number, "coverage of the target's own proportion (%)")
    print_table("Figures 7 and 8", ["Figure", "Intervals", "Printed", "Reproduced", "Range"], rows)


def rate_coverage(
    rng: np.random.Generator, rate: float, test_size: int, target_sizes: np.ndarray
) -> np.ndarray:
    """The percentage of targets of each size whose own error rate lies in the interval (15)."""
    covered = []
    for errors in rng.binomial(test_size, rate, 100):
        # The experiment knows the size of class 0, and these counts make the estimate equal it.
        misses = np.round(target_sizes * errors / test_size)
        model = learn(np.array([[test_size - errors, errors], [0, 1]]))
        result = model.quantify_counts(np.column_stack([target_sizes - misses, misses]))
        intervals = result.confidence_intervals(of="error_rates", **FIELLER)[:, 0, 1]
        rates = rng.binomial(target_sizes, rate, (100, len(target_sizes))) / target_sizes
        covered.append(holds(intervals, rates, rounding=0))
    return 100 * np.mean(covered, axis=(0, 1))


def size_and_cell_coverage(
    rng: np.random.Generator, errors: tuple, test_sizes: list, target_sizes: list, scope: str
) -> np.ndarray:
    """Percentages for class 0 and for cell (0, 1), of shape (2, target sizes, test sizes)."""
    rates = np.array([[1 - errors[0], errors[0]], [errors[1], 1 - errors[1]]])
    sizes = np.repeat(target_sizes, N_TARGETS, axis=0)
    covered = np.zeros((2, len(sizes), len(test_sizes)))
    for column, test_size in enumerate(test_sizes):
        for test in rng.multinomial(test_size, rates, (N_TEST_SETS, 2)):
            cells = rng.multinomial(sizes, rates)
            result = learn(test).quantify_counts(cells.sum(axis=1))
            of_sizes = result.confidence_intervals(scope=scope, **FIELLER)
            of_cells = result.confidence_intervals(of="error_decomposition", scope=scope, **FIELLER)
            covered[0, :, column] += holds(of_sizes[:, 0], sizes[:, 0], rounding=0)
            covered[1, :, column] += holds(of_cells[:, 0, 1], cells[:, 0, 1], rounding=0)
    return 100 * covered.reshape(2, -1, N_TARGETS, len(test_sizes)).mean(axis=2) / N_TEST_SETS


def describe(coverage: np.ndarray) -> str:
    return f"{coverage.mean():.1f} ± {coverage.std():.1f}"


def draw_grid(ax, coverage: np.ndarray, test_sizes, target_sizes, title: str) -> None:
    ax.imshow(coverage, cmap="RdBu", norm=CenteredNorm(100 * FIELLER["confidence_level"], 40))
    for (row, column), value in np.ndenumerate(coverage):
        ax.text(column, row, f"{value:.0f}", ha="center", va="center", fontsize=7)
    ax.set_xticks(range(len(test_sizes)), map(str, test_sizes), rotation=90, fontsize=7)
    ax.set_yticks(range(len(target_sizes)), map(str, target_sizes), fontsize=7)
    ax.set(title=title, xlabel="test items", ylabel="target items")
