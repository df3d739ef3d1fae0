"""Is Shannon's index from `statistic` nearer the truth than that of the sizes or the raw counts?"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import entropy

from benchmarks.questions._cases import cells_of
from benchmarks.shared.arguments import command_line
from benchmarks.shared.scores import holds
from benchmarks.shared.seeds import seeded_by
from benchmarks.shared.tables import show, span
from skbiascorr import ErrorModel, Quantification, quantify_audited

# With all their classes, however rare.
SURVEYS = {
    "coralnet_galapagos": "tuning",
    "coralnet_usa_top5": "held-out",
    "neon_beetles": "held-out",
}
POOLS = {"cifar10": "tuning", "20news": "held-out", "imagenet16_resnet152_contrast": "held-out"}
SITE_CORRELATION = 0.02  # of errors, where each site has its own rates


def compared(result: Quantification, sizes: np.ndarray) -> Iterator[dict]:
    truth, index = entropy(sizes, axis=-1), result.statistic(entropy)
    yield {
        "raw counts": np.abs(entropy(result.output_counts, axis=-1) - truth).mean(),
        "class_sizes": np.abs(entropy(result.class_sizes, axis=-1) - truth).mean(),
        "statistic": np.abs(index.estimate - truth).mean(),
        "bias": np.mean(index.estimate - truth),
        "coverage": holds(index.confidence_intervals(), truth).mean(),
    }


def communities(rates: np.ndarray, n_test: int, spread: float, vary: bool, rng) -> Iterator[dict]:
    """Four sites of 1,000 items with log-normal abundances, and a test set drawn class by class.

    The sites have the test set's error rates, which is declared, or they `vary`.
    """
    abundances = rng.lognormal(0, spread, (4, len(rates)))
    sizes = rng.multinomial(1_000, abundances / abundances.sum(axis=1, keepdims=True))
    matrix = rng.multinomial(n_test, rates)
    model = ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate")
    if vary:
        rates = rng.gamma(rates * (1 / SITE_CORRELATION - 1), size=(4, *rates.shape))
        rates /= rates.sum(axis=2, keepdims=True)
    counts = rng.multinomial(sizes, rates).sum(axis=1)
    return compared(model.quantify_counts(counts, same_error_rates=not vary), sizes)


def error_rates(data: Path, seed: int) -> Iterator[tuple[str, str, np.ndarray]]:
    for n_classes, accuracy in ((5, 0.75), (20, 0.85), (20, 0.6)):
        errors = seeded_by(n_classes, seed).dirichlet(np.full(n_classes, 0.3), n_classes)
        errors *= 1 - np.eye(n_classes)
        rates = accuracy * np.eye(n_classes) + (1 - accuracy) * errors / errors.sum(
            1, keepdims=True
        )
        yield "simulated", f"{n_classes} classes, {accuracy:.0%}", rates
    for name, part in POOLS.items():
        saved = np.load(data / "outputs" / f"{name}.npz")
        yield (
            part,
            name,
            pd.crosstab(saved["y_true"], saved["y_pred"], normalize="index").to_numpy(),
        )


def audited(saved, n_labels: int, rng) -> Iterator[dict]:
    classes, outputs = saved["y_true"], saved["y_pred"]
    groups, n_classes = np.unique(saved["group"], return_inverse=True)[1], len(saved["classes"])
    ranks = pd.Series(rng.random(len(groups))).groupby(groups).rank()
    labels = np.where(ranks <= n_labels, classes, np.nan)
    result = quantify_audited(outputs, labels, by=groups, classes=range(n_classes))
    return compared(result, cells_of(classes, outputs, groups, n_classes).sum(axis=2))


def report(settings: pd.DataFrame) -> None:
    keys = ["spread", "test items"]
    ratios = (settings["statistic"] / settings["class_sizes"]).groupby(keys)
    table = settings.groupby(keys).mean()
    table.insert(3, "over class_sizes", ratios.agg(span))
    table["lowest"] = settings["coverage"].groupby(keys).min()
    show("With a test set", table)


def main() -> None:
    parser = command_line(__doc__, details=True)
    parser.add_argument("--parts", nargs="+", default=["simulated", "tuning", "held-out"])
    parser.add_argument("--repeats", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1, help="0 was used for tuning")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)

    rows = [
        {"part": part, "error rates": name, "spread": spread, "test items": n_test} | row
        for part, name, rates in error_rates(options.data, options.seed)
        if part in options.parts
        for spread, n_test, repeat in product((1, 2), (25, 100), range(options.repeats))
        for row in communities(
            rates,
            n_test,
            spread,
            repeat % 2 == 1,
            seeded_by(name, spread, n_test, repeat, options.seed),
        )
    ]
    keys = ["part", "error rates", "spread", "test items"]
    settings = pd.DataFrame(rows).groupby(keys, sort=False).mean()
    report(settings)
    if options.details:
        show("The same for each classifier", settings)
    rows = [
        {"part": part, "survey": name, "labels": n_labels} | row
        for name, part in SURVEYS.items()
        if part in options.parts
        for n_labels, repeat in product((8, 25), range(options.repeats // 10))
        for row in audited(
            np.load(options.data / "groups" / f"{name}.npz"),
            n_labels,
            seeded_by(name, n_labels, repeat),
        )
    ]
    keys = ["part", "survey", "labels"]
    show("With a pooled audit", pd.DataFrame(rows).groupby(keys, sort=False).mean())


if __name__ == "__main__":
    main()
