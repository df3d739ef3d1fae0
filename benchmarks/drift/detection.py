"""Measure how often drift is flagged, and what the default intervals then cover.

python -m benchmarks.drift.detection --data DIR
"""

from __future__ import annotations

import warnings
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import expit

from benchmarks.drift._streams import WINDOW, load_streams
from benchmarks.shared.arguments import command_line
from benchmarks.shared.scores import Trial, summarise
from benchmarks.shared.tables import show
from skbiascorr import ErrorModel


def under_drift(sizes: np.ndarray, results: list) -> dict[str, float]:
    """Errors and widths are shares of the target."""
    total = sizes.sum(axis=-1).max()
    summary = summarise(Trial.of(sizes, result) for result in results)
    return {
        "flagged": np.mean([result.drift_pvalue < 0.05 for result in results]),
        "raw error": np.mean([np.abs(result.output_counts - sizes) for result in results]) / total,
        "error": summary["error"] / total,
        "coverage": summary["coverage"],
        "width": summary["width"] / total,
    }


def in_time_order(data: Path) -> None:
    rows = []
    for stream in load_streams(data):
        model = ErrorModel.from_probabilities(stream.test_classes, stream.test_probabilities)
        result = model.quantify(stream.probabilities, by=stream.windows)
        names = {"data": stream.data_set, "classifier": stream.classifier}
        rows.append(names | under_drift(stream.sizes, [result]))
    show(f"Windows of {WINDOW:,} rows", rows)


def figure_10(repeats: int = 300) -> None:
    """Normal scores about 0.4 and 0.6, whose means and spread change in the target."""
    rng, rows = np.random.default_rng(0), []
    test_classes, sizes = np.repeat([0, 1], 500), np.array([2000, 1000])
    classes = np.repeat([0, 1], sizes)

    def probabilities(means: np.ndarray, spread: float) -> np.ndarray:
        return expit(20 * (rng.normal(means, spread) - 0.5))

    tests = [probabilities(0.4 + 0.2 * test_classes, 0.1) for _ in range(repeats)]
    models = [ErrorModel.from_probabilities(test_classes, test) for test in tests]
    shifts = [(0.4, 0.6), *product((0.35, 0.45), (0.55, 0.65))]
    for spread, means in product((0.1, 0.05), shifts):
        results = [m.quantify(probabilities(np.take(means, classes), spread)) for m in models]
        rows.append({"means": means, "spread": str(spread)} | under_drift(sizes, results))
    show("The shifts of the paper's Figure 10 (simulated)", rows)


def low_contrast(data: Path) -> None:
    saved = np.load(data / "outputs" / "imagenet16_resnet152_contrast.npz")
    classes, labels, levels = saved["y_true"], saved["y_pred"], saved["group"]
    model = ErrorModel.from_predictions(classes[levels == "c100"], labels[levels == "c100"])
    rows = []
    for level in ("c50", "c30", "c15", "c10", "c05", "c03", "c01"):
        result = model.quantify(labels[levels == level])
        rows.append({"level": level} | under_drift(np.bincount(classes[levels == level]), [result]))
    show("Lower contrast than the test set's, from labels alone", rows)


if __name__ == "__main__":
    folder = command_line(__doc__).parse_args().data
    warnings.simplefilter("ignore", UserWarning)
    in_time_order(folder)
    figure_10()
    low_contrast(folder)
