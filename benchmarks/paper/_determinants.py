"""The paper's Table III and Figure 9: larger determinants go with smaller variances."""

from pathlib import Path

import numpy as np

from benchmarks.paper._common import draw_items, is_invertible, learn, panels, print_table, save
from benchmarks.shared.paper_data import DATASETS

# Correlations of |M_θ| with the variance of sizes and of cells, then the same for |M_r|.
PRINTED = {
    ("T1", "iris"): (-0.81, -0.79, -0.91, -0.89),
    ("T1", "ionosphere"): (-0.35, -0.13, -0.21, -0.01),
    ("T1", "segment"): (-0.83, -0.81, -0.79, -0.76),
    ("T1", "ohscal"): (-0.72, -0.52, -0.75, -0.64),
    ("T1", "waveform"): (-0.53, -0.40, -0.16, -0.08),
    ("T1", "chess"): (-0.01, 0.08, 0.00, 0.08),
    ("T2", "iris"): (-0.79, -0.77, -0.89, -0.87),
    ("T2", "ionosphere"): (-0.36, -0.12, -0.23, 0.01),
    ("T2", "segment"): (-0.83, -0.81, -0.78, -0.75),
    ("T2", "ohscal"): (-0.71, -0.53, -0.75, -0.65),
    ("T2", "waveform"): (-0.49, -0.35, -0.18, -0.10),
    ("T2", "chess"): (-0.01, 0.08, 0.00, 0.09),
    ("T3", "iris"): (-0.24, -0.24, -0.35, -0.34),
    ("T3", "ionosphere"): (-0.80, -0.64, -0.75, -0.58),
    ("T3", "segment"): (-0.72, -0.71, -0.77, -0.74),
    ("T3", "ohscal"): (-0.68, -0.49, -0.72, -0.59),
    ("T3", "waveform"): (-0.61, -0.46, -0.16, -0.08),
    ("T3", "chess"): (-0.33, -0.16, -0.34, -0.17),
}
# A few nearly singular test sets decide these correlations, so no two runs agree.
UNSTABLE = [("T3", "iris"), ("T3", "segment")]


def table_3_and_figure_9(rng: np.random.Generator, folder: Path) -> float:
    """Returns the largest difference from a printed value, outside the unstable rows."""
    figure, axes = panels(len(DATASETS), 2)
    panels_of = dict(zip(DATASETS, axes, strict=True))
    rows, gaps = [], {}
    for (test, name), printed in PRINTED.items():
        points = measure(rng, DATASETS[name], test)
        correlations = np.corrcoef(points.T)[:2, 2:].ravel()
        gaps[test, name] = np.abs(correlations - printed).max()
        pairs = [f"{a:.2f} / {b:.2f}" for a, b in zip(printed, correlations, strict=True)]
        rows.append([test, name, *pairs, f"{gaps[test, name]:.2f}"])
        if test == "T1":
            for ax, of, column in zip(panels_of[name], ["sizes", "cells"], [2, 3], strict=True):
                ax.scatter(points[:, 0], points[:, column], s=4, alpha=0.4)
                ax.set(title=name, xlabel="determinant", ylabel=f"summed variance of {of}")
    header = ["Test", "Data", "M_θ, sizes", "M_θ, cells", "M_r, sizes", "M_r, cells", "Largest gap"]
    print_table("Table III (printed / reproduced)", header, rows)
    save(figure, folder, 9, "variance against determinant")
    return max(gap for row, gap in gaps.items() if row not in UNSTABLE)


def measure(rng: np.random.Generator, dataset: dict, test: str) -> np.ndarray:
    """For each test set: both determinants, and the variance of sizes and of cells over targets."""
    matrix, sizes = np.array(dataset["confusion_rows_true"]), dataset["table_3"][test]
    points = []
    for tested in draw_items(rng, matrix, sizes["test"], 1000):
        if not (is_invertible(tested) and tested.diagonal().all()):
            continue
        counts = draw_items(rng, matrix - tested, sizes["target"], 100).sum(axis=1)
        model = learn(tested)
        variances = model.quantify_counts(counts).unconstrained_class_sizes.var(axis=0, ddof=1)
        of_cells = model.error_rates**2 * variances[:, None]  # a cell is a rate times a size (5)
        ratio_determinant = learn(tested, "ratio_to_tp").determinant
        points.append([model.determinant, ratio_determinant, variances.sum(), of_cells.sum()])
    return np.array(points)
