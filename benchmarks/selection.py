"""Compare MaxDeterminantSelector with choosing the most accurate classifier.

    python benchmarks/selection.py --data DIR

The candidates are the seven classifiers of `_cases.py`, and then twenty, as a wider search would
try. One test set serves both to choose and to learn the winner's errors, and six targets measure
the result.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from _cases import CLASSIFIERS, TABLES, TEST_ITEMS_PER_CLASS, Pool, draw, held_out, measure, stack
from _simulated import data_folder, show, verdict
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skbiascorr import BiasCorrectedQuantifier, MaxDeterminantSelector

REPEATS = 30  # for two classes; more classes give more errors in each repeat


class Replay:
    """A fitted classifier whose only feature is an item's row in the pool."""

    def __init__(self, pool: Pool) -> None:
        self.probabilities, self.classes_ = pool.probabilities, np.arange(pool.n_classes)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.probabilities.take(X[:, 0], axis=0)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)


def list_candidates() -> dict:
    """The seven classifiers, and then other settings."""
    settings = {
        f"tree-{d}": DecisionTreeClassifier(max_depth=d, random_state=0) for d in (3, 6, 10, None)
    }
    settings |= {
        f"forest-{d}": RandomForestClassifier(30, max_depth=d, random_state=0) for d in (3, 6, 10)
    }
    settings |= {f"neighbours-{k}": KNeighborsClassifier(k) for k in (1, 3, 30)}
    settings |= {f"logistic-{C}": LogisticRegression(C=C) for C in (0.01, 0.1, 100)}
    seven = {name: make() for family in CLASSIFIERS.values() for name, make in family.items()}
    return seven | {name: make_pipeline(StandardScaler(), each) for name, each in settings.items()}


def run_repeat(pools: list[Pool], items_per_class: int, repeat: int) -> Iterator[dict]:
    # The pools of a data set hold the same items in the same order.
    test_rows, targets = draw(pools[0], items_per_class, repeat)
    test_set = test_rows[:, None], pools[0].classes[test_rows]
    candidates = [Replay(pool) for pool in pools]
    selector = MaxDeterminantSelector(candidates, cv="prefit", error_score="raise").fit(*test_set)
    most_accurate = candidates[selector.cv_results_["accuracy"].argmax()]
    rival = BiasCorrectedQuantifier(most_accurate, cv="prefit").fit(*test_set)

    rows, groups = stack(targets)
    for rule, quantifier in [("determinant", selector), ("accuracy", rival)]:
        result = quantifier.quantify(rows[:, None], by=groups)
        limits = result.confidence_intervals(of="proportions")
        for target, mix, own_limits in zip(targets, result.proportions, limits, strict=True):
            yield {"rule": rule} | measure(mix, target) | measure(own_limits, target)


def run_cases(data: Path, n_candidates: int) -> Iterator[dict]:
    candidates = list(list_candidates().items())[:n_candidates]
    for half, data_sets in TABLES.items():
        for data_set, items_per_class in product(data_sets, TEST_ITEMS_PER_CLASS):
            pools = [
                Pool(data_set, name, half, "", **held_out(data, data_set, name, classifier))
                for name, classifier in candidates
            ]
            repeats = range(max(2 * REPEATS // pools[0].n_classes, 4))
            rows = [row for repeat in repeats for row in run_repeat(pools, items_per_class, repeat)]
            means = pd.DataFrame(rows).groupby("rule").mean()
            yield {
                "case": f"{data_set}/{items_per_class}",
                "error ratio": means["error"]["determinant"] / means["error"]["accuracy"],
                "coverage": means["coverage"]["determinant"],
            }


def main() -> None:
    data = data_folder(__doc__)
    warnings.simplefilter("ignore")
    for n_candidates in (7, 20):
        title = f"Choosing among {n_candidates} by determinant, against choosing by accuracy"
        table = show(title, list(run_cases(data, n_candidates)))
        ratio, coverage = np.exp(np.log(table["error ratio"]).mean()), table["coverage"].mean()
        verdict(f"error ratio of at most 0.85 ({ratio:.3f})", ratio <= 0.85)
        verdict(f"mean coverage of at least 0.94 ({coverage:.3f})", coverage >= 0.94)


if __name__ == "__main__":
    main()
