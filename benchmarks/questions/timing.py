"""CPU time of each question, from a few groups to thousands."""

from __future__ import annotations

import time
import warnings

import numpy as np
import pandas as pd
from scipy.stats import entropy

from benchmarks.questions._cases import classify
from benchmarks.shared.arguments import command_line
from benchmarks.shared.tables import show, span
from skbiascorr import ErrorModel, quantify_audited

SIZES = ((20, 5), (2_000, 5), (200, 30))  # groups and classes; a group has 100 items
QUESTIONS = {
    "covariance": lambda result: result.covariance,
    "1,000 draws": lambda result: result.draws(1000),
    "mean": lambda result: result.mean().confidence_intervals(),
    "Shannon": lambda result: result.statistic(entropy).confidence_intervals(),
    "merge": lambda result: result.merge({0: [0, 1]}).confidence_intervals(),
    "roll up": lambda result: result.total(by="site").confidence_intervals(),
    "performance": lambda result: result.performance(),
    "trend": lambda result: result.trend(over="night", scope="population").to_frame(),
    "regress": lambda result: result.regress({"x": np.sin(range(len(result.index)))}).to_frame(),
    "ranks": lambda result: result.mean().ranks(),
}


def designs(n_groups: int, n_classes: int) -> dict:
    rng, rows = np.random.default_rng(0), np.arange(100 * n_groups)
    classes, truth = rng.integers(n_classes, size=len(rows)), np.arange(3_000) % n_classes
    scores, test_scores = (classify(rng, own, n_classes, 3.0) for own in (classes, truth))
    outputs, by = scores.argmax(axis=1), {"site": rows // 500, "night": rows // 100 % 5}
    labels = np.where(rows % 100 < 10, classes, np.nan)
    from_labels = ErrorModel.from_predictions(truth, test_scores.argmax(axis=1))
    from_scores = ErrorModel.from_probabilities(truth, test_scores)
    return {
        "labels": lambda: from_labels.quantify(outputs, by=by),
        "probabilities": lambda: from_scores.quantify(scores, by=by),
        "pooled audit": lambda: quantify_audited(outputs, labels, by=by),
        "paired audit": lambda: quantify_audited(outputs, labels, by=by, clusters=rows % 100),
        "unpooled audit": lambda: quantify_audited(outputs, labels, by=by, pool_groups=False),
    }


def timed(function, *arguments) -> tuple[float, object]:
    start = time.process_time()
    answer = function(*arguments)
    return time.process_time() - start, answer


def report(seconds: pd.DataFrame) -> None:
    ranges = seconds.groupby(["groups", "classes"], sort=False).agg(lambda own: span(own, ".3f"))
    ranges.index = [f"{groups:,} groups, {classes} classes" for groups, classes in ranges.index]
    show("CPU seconds: the range over designs", ranges.T.rename_axis("seconds for"))


def main() -> None:
    options = command_line(__doc__, data=None, details=True).parse_args()
    warnings.simplefilter("ignore", UserWarning)
    rows = []
    for n_groups, n_classes in SIZES:
        for design, quantify in designs(n_groups, n_classes).items():
            seconds, result = timed(quantify)
            row = {"groups": n_groups, "classes": n_classes, "design": design, "quantify": seconds}
            rows.append(row | {name: timed(ask, result)[0] for name, ask in QUESTIONS.items()})
    table = pd.DataFrame(rows).set_index(["groups", "classes", "design"])
    report(table)
    if options.details:
        show("Each design", table)


if __name__ == "__main__":
    main()
