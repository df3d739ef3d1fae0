"""Are the items ranked first for review wrong more often than the least confident ones?"""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.shared.arguments import command_line
from benchmarks.shared.pools import TEST_ITEMS_PER_CLASS, Pool, draw, load_pools
from benchmarks.shared.tables import show
from skbiascorr import ErrorModel

REPEATS, TARGET_SIZE, REVIEWED = 10, 10_000, 0.05
SHIFTS = ("dirichlet-1", "mild")


def trials(pool: Pool, items_per_class: int, repeat: int) -> Iterator[dict]:
    test_rows, targets = draw(pool, items_per_class, repeat)
    model = ErrorModel.from_probabilities(pool.classes[test_rows], pool.probabilities[test_rows])
    for target in targets:
        if target.shift not in SHIFTS or len(target.rows) != TARGET_SIZE:
            continue
        truth, probabilities = pool.classes[target.rows], pool.probabilities[target.rows]
        suggested = model.quantify(probabilities).suggest_labels()
        is_wrong, n_reviewed = suggested.outputs != truth, round(REVIEWED * len(truth))
        least_confident = np.argsort(probabilities.max(axis=1), kind="stable")
        yield {
            "shift": target.shift,
            "test items": items_per_class,
            "source": "saved outputs" if pool.classifier == "saved" else "trained here",
            "pool": pool.name,
            "ranked": is_wrong[suggested.review_order[:n_reviewed]].mean(),
            "foretold": suggested.error_probabilities[suggested.review_order[:n_reviewed]].mean(),
            "least confident": is_wrong[least_confident[:n_reviewed]].mean(),
            "accuracy before": 1 - is_wrong.mean(),
            "accuracy after": (suggested.labels == truth).mean(),
        }


def timings(pool: Pool, n_items: int = 1_000_000) -> Iterator[dict]:
    rng = np.random.default_rng(0)
    model = ErrorModel.from_probabilities(pool.classes, pool.probabilities)
    probabilities = pool.probabilities[rng.integers(len(pool.classes), size=n_items)]
    for n_groups in (1, 1_000):
        result = model.quantify(probabilities, by=np.arange(n_items) % n_groups)
        start = time.process_time()
        result.suggest_labels()
        yield {"groups": n_groups, "CPU seconds": time.process_time() - start}


def main() -> None:
    options = command_line(__doc__, details=True).parse_args()
    pools = list(load_pools(options.data, families=["main"]))
    warnings.simplefilter("ignore", UserWarning)
    runs = product(pools, TEST_ITEMS_PER_CLASS, range(REPEATS))
    setting = ["source", "shift", "test items"]
    table = pd.DataFrame(row for run in runs for row in trials(*run))
    cases = table.groupby([*setting, "pool"]).mean()
    wins = (cases["ranked"] > cases["least confident"]).groupby(setting)
    summary = cases.groupby(setting).mean()
    summary["classifiers won"] = wins.sum().astype(str) + " of " + wins.size().astype(str)
    show(f"Precision among the first {REVIEWED:.0%} for review", summary)
    if options.details:
        show("The same for each classifier", cases)
    cifar = next(pool for pool in pools if pool.name == "cifar10.saved")
    show("Relabelling a million items of 10 classes", list(timings(cifar)))


if __name__ == "__main__":
    main()
