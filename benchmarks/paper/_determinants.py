"""The paper's Table III and Figure 9: larger determinants go with smaller variances."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.paper._common import draw_items, is_invertible, learn, panels, save
from benchmarks.shared.paper_data import DATASETS
from benchmarks.shared.tables import show, span

# Each determinant is correlated with the variance of the sizes, and with that of the cells.
CORRELATIONS = ("M_θ, sizes", "M_θ, cells", "M_r, sizes", "M_r, cells")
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


def table_3_and_figure_9(rng: np.random.Generator, folder: Path, details: bool = False) -> None:
    figure, axes = panels(len(DATASETS), 2)
    panels_of = dict(zip(DATASETS, axes, strict=True))
    found = {}
    for test, name in PRINTED:
        points = variances_of(rng, DATASETS[name], test)
        found[test, name] = np.corrcoef(points.T)[:2, 2:].ravel()
        if test == "T1":
            for ax, of, column in zip(panels_of[name], ["sizes", "cells"], [2, 3], strict=True):
                ax.scatter(points[:, 0], points[:, column], s=4, alpha=0.4)
                ax.set(title=name, xlabel="determinant", ylabel=f"summed variance of {of}")
    report(found, details)
    save(figure, folder, 9, "variance against determinant")


def report(found: dict[tuple[str, str], np.ndarray], details: bool) -> None:
    pairs = pd.DataFrame(
        {"Test": test + ", iris and segment" * ((test, name) in UNSTABLE), "Data": name, "Of": of}
        | {"Printed": printed, "Reproduced": own, "Gap": abs(own - printed)}
        for (test, name), correlations in found.items()
        for of, printed, own in zip(CORRELATIONS, PRINTED[test, name], correlations, strict=True)
    )
    table = pairs.groupby("Test").agg(**{
        "Correlations": ("Gap", "size"),
        "Printed": ("Printed", span),
        "Reproduced": ("Reproduced", span),
        "Mean gap": ("Gap", lambda gaps: f"{gaps.mean():.2f}"),
        "Largest gap": ("Gap", lambda gaps: f"{gaps.max():.2f}"),
    })  # fmt: skip
    show("Table III", table)
    if details:
        show("Each correlation", pairs)


def variances_of(rng: np.random.Generator, dataset: dict, test: str) -> np.ndarray:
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
