"""Measure MaxDeterminantSelector on simulated candidates, or on real ones.

    python -m benchmarks.estimators.selection [--data DIR]

Without data, it measures the bias that choosing leaves. With data, it compares the determinant with
accuracy as the criterion.

The real candidates are the seven classifiers of `shared/pools.py`, and then twenty, as a wider
search would try. One test set serves both to choose and to learn the winner's errors, and six
targets measure the result.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import product
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.shared.arguments import command_line
from benchmarks.shared.pools import (
    CLASSIFIERS,
    TABLES,
    TEST_ITEMS_PER_CLASS,
    Pool,
    draw,
    held_out,
    stack,
)
from benchmarks.shared.scores import geometric_mean, measure
from benchmarks.shared.tables import lowest, show, span
from skbiascorr import BiasCorrectedQuantifier, MaxDeterminantSelector

REPEATS = 30  # for two classes; more classes give more errors in each repeat

TRIALS = 300
SIZES = [4000, 1000]
FIELDS = {  # the accuracies, the correlation of the candidates' noise, and whether they are fitted
    "10 at 80%": ([0.8] * 10, 0, True),
    "100 at 80%": ([0.8] * 100, 0, True),
    "100 at 80%, correlated 0.7": ([0.8] * 100, 0.7, True),
    "100 at 95%": ([0.95] * 100, 0, True),
    "30 from 70% to 85%": (np.linspace(0.7, 0.85, 30).tolist(), 0, True),
    "1 at 87%, 29 at 80%": ([0.87] + [0.8] * 29, 0, True),
    "1 at 90%, 9 at 75%": ([0.9] + [0.75] * 9, 0, True),
    "10 at 80%, unfitted": ([0.8] * 10, 0, False),
}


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
        result = quantifier.quantify(rows[:, None], by=groups, same_error_rates=True)
        limits = result.confidence_intervals(of="proportions")
        for target, mix, own_limits in zip(targets, result.proportions, limits, strict=True):
            yield {"rule": rule} | measure(target.shares, mix, own_limits)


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
                "candidates": n_candidates,
                "case": f"{data_set}/{items_per_class}",
                "error ratio": means["error"]["determinant"] / means["error"]["accuracy"],
                "coverage": means["coverage"]["determinant"],
            }


class Reader:
    """A fitted classifier whose log-odds are one column of `X`."""

    classes_ = np.arange(2)

    def __init__(self, column: int) -> None:
        self.column = column

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return expit(np.outer(X[:, self.column], [-1, 1]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (X[:, self.column] > 0).astype(int)


def draw_log_odds(rng, sizes: list[int], accuracies: np.ndarray, correlation: float) -> tuple:
    y = np.repeat([0, 1], sizes)
    noise = np.sqrt(1 - correlation) * rng.standard_normal((len(y), len(accuracies)), np.float32)
    noise += np.sqrt(correlation) * rng.standard_normal((len(y), 1))
    return 2 * ndtri(accuracies) * (np.outer(2 * y - 1, ndtri(accuracies)) + noise), y


def simulate_field(accuracies: list[float], correlation: float, method: str, fitted: bool) -> dict:
    """Compare the selector with a plain quantifier of its winner, on the same test set."""
    rng, field, trials = np.random.default_rng(0), np.array(accuracies), []
    candidates = [
        Reader(j)
        if fitted
        else make_pipeline(FunctionTransformer(itemgetter(np.s_[:, [j]])), GaussianNB())
        for j in range(len(field))
    ]
    for _ in range(TRIALS):
        test_set = draw_log_odds(rng, [100, 100], field, correlation)
        target, _ = draw_log_odds(rng, SIZES, field, correlation)
        selector = MaxDeterminantSelector(candidates, method=method, cv="prefit" if fitted else 2)
        plain = clone(selector.fit(*test_set).best_quantifier_).fit(*test_set)
        results = [each.quantify(target) for each in (selector, plain)]
        trials.append([(each.class_sizes[1], *each.confidence_intervals()[1]) for each in results])
    errors, low, high = (np.array(trials) - SIZES[1]).T
    bias, covered = errors.mean(axis=1) / sum(SIZES), ((low <= 0) & (high >= 0)).mean(axis=1)
    return {
        "bias": bias[0],
        "coverage": covered[0],
        "plain bias": bias[1],
        "plain coverage": covered[1],
        "width ratio": np.divide(*(high - low).mean(axis=1)),
    }


def simulate_fields() -> Iterator[dict]:
    for (name, field), method in product(FIELDS.items(), ("misclassification", "probabilistic")):
        yield {"candidates": name, "method": method} | simulate_field(*field[:2], method, field[2])


def report_simulated(fields: pd.DataFrame) -> None:
    sizes = fields.assign(bias=fields["bias"].abs(), plain=fields["plain bias"].abs())
    table = sizes.groupby("method").agg(**{
        "bias": ("bias", lambda own: span(own, ".3f")),
        "plain bias": ("plain", lambda own: span(own, ".3f")),
        "coverage": ("coverage", lambda own: span(own, ".3f")),
        "plain coverage": ("plain coverage", lambda own: span(own, ".3f")),
        "width ratio": ("width ratio", span),
    })  # fmt: skip
    show("Simulated candidates", table)


def report_real(cases: pd.DataFrame) -> None:
    table = cases.set_index("case").groupby("candidates").agg(**{
        "error ratio": ("error ratio", geometric_mean),
        "coverage": ("coverage", "mean"),
        "lowest": ("coverage", lowest),
    })  # fmt: skip
    show("Choosing by determinant, against choosing by accuracy", table)


def main() -> None:
    options = command_line(__doc__, data="optional", details=True).parse_args()
    warnings.simplefilter("ignore")
    if options.data is None:
        cases = pd.DataFrame(simulate_fields())
        report_simulated(cases)
    else:
        cases = pd.DataFrame(row for n in (7, 20) for row in run_cases(options.data, n))
        report_real(cases)
    if options.details:
        show("Each case", cases)


if __name__ == "__main__":
    main()
