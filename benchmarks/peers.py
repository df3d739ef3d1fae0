"""Compare the default method with QuaPy's quantifiers, on the same draws.

    python benchmarks/peers.py --data DIR

A case is one classifier on one data set with one size of test set. A repeat draws a test set and
six targets from it. Ratios are geometric means over cases. The peers' answers are kept under
`.cache/`, so only the first run is slow; delete that folder after changing the draws or a peer.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from _cases import CACHE, CLASSIFIERS, TABLES, TEST_ITEMS_PER_CLASS, Pool, Target, draw, load_pools
from joblib import Parallel, delayed
from scipy.stats import gmean

OURS = "skbiascorr"
CASE = ["half", "pool", "items_per_class"]
MOST_CLASSES_FOR_BAYES = 7


def our_answers(pool: Pool, test_rows: np.ndarray, targets: list[Target]) -> Iterator[tuple]:
    """Yield the estimate and the limits for each target, as proportions."""
    from skbiascorr import ErrorModel

    model = ErrorModel.from_probabilities(
        pool.classes[test_rows], pool.probabilities[test_rows], labels=range(pool.n_classes)
    )
    for target in targets:
        result = model.quantify(pool.probabilities[target.rows])
        size = len(target.rows)
        yield result.class_sizes / size, result.confidence_intervals() / size


def peer_answers(
    kind: str, pool: Pool, items_per_class: int, repeat: int
) -> Iterator[tuple[str, int, np.ndarray]]:
    """Yield (method, target's position, answer) for a function of `_peer_methods`."""
    # Intervals are slow, so each repeat takes its turn of the six targets.
    positions = {
        "point_estimates": range(6),
        "bootstrap_intervals": [repeat % 3, 3 + repeat % 3],
        "bayesian_intervals": [(repeat + len(pool.name)) % 6],
    }[kind]
    path = CACHE / "peers" / kind / f"{pool.name}.{items_per_class}.{repeat}.npz"
    if not path.exists():
        import _peer_methods

        test_rows, targets = draw(pool, items_per_class, repeat)
        answers = getattr(_peer_methods, kind)(pool, test_rows, [targets[i] for i in positions])
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, **answers)
    with np.load(path) as saved:
        for method, answers in saved.items():
            for position, answer in zip(positions, answers, strict=True):
                yield method, position, answer


def measure(answer: np.ndarray, target: Target) -> dict[str, float]:
    """Score an estimate of shape (k,) or 95% limits of shape (k, 2), averaged over classes."""
    truth = target.class_sizes / len(target.rows)
    if answer.ndim == 1:
        return {"error": np.abs(answer - truth).mean()}
    low, high = answer.T
    miss = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    return {"coverage": np.mean(miss < 1e-9), "score": np.mean(high - low + 2 / 0.05 * miss)}


def run_case(pool: Pool, items_per_class: int, options: argparse.Namespace) -> pd.DataFrame:
    repeats = {
        "point_estimates": options.repeats,
        "bootstrap_intervals": options.bootstrap_repeats,
        "bayesian_intervals": options.bayesian_repeats
        * (pool.classifier == "logistic" and pool.n_classes <= MOST_CLASSES_FOR_BAYES),
    }
    rows = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for repeat in range(max(options.coverage_repeats, *repeats.values())):
            test_rows, targets = draw(pool, items_per_class, repeat)
            answers = [
                (OURS, position, answer)
                for position, pair in enumerate(our_answers(pool, test_rows, targets))
                for answer in pair
            ]
            for kind, count in repeats.items():
                if repeat < count:
                    answers += peer_answers(kind, pool, items_per_class, repeat)
            rows += [
                {"method": method, "repeat": repeat, "target": position}
                | measure(answer, targets[position])
                for method, position, answer in answers
            ]
    return pd.DataFrame(rows).assign(
        half=pool.half, pool=pool.name, items_per_class=items_per_class
    )


def compare(results: pd.DataFrame, metric: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each peer's mean by case, and ours over it on the draws that the peer was given."""
    draws = results.pivot_table(metric, [*CASE, "repeat", "target"], "method")
    ours = draws.pop(OURS)
    theirs = draws.groupby(CASE).mean()
    matched = draws.apply(lambda peer: ours.where(peer.notna())).groupby(CASE).mean()
    return theirs, matched / theirs


def summarise(ratios: pd.DataFrame) -> pd.DataFrame:
    def over_cases(cases: pd.DataFrame) -> pd.Series:
        return cases.apply(lambda peer: gmean(peer.dropna()) if peer.count() else np.nan)

    columns = {half: over_cases(cases) for half, cases in ratios.groupby("half")}
    columns |= {"all": over_cases(ratios), "cases": ratios.count(), "lost": (ratios > 1).sum()}
    return pd.DataFrame(columns)


def report(results: pd.DataFrame) -> None:
    def show(title: str, table: pd.DataFrame | pd.Series) -> None:
        print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format)}")

    for metric, name in [("error", "mean absolute error"), ("score", "interval score")]:
        ratios = compare(results, metric)[1]
        if ratios.empty:
            continue
        show(f"Our {name} over each peer's", summarise(ratios))
        best = pd.DataFrame({"peer": ratios.idxmax(axis=1), "ratio": ratios.max(axis=1)})
        show(f"Cases where a peer has the lower {name}", best[best["ratio"] > 1])

    coverage = results.pivot_table("coverage", CASE, "method")
    show("Coverage of 95% intervals, over cases", coverage.agg(["mean", "min", "max"]).T)
    show("Our lowest coverage", coverage[OURS].nsmallest(5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="holds tabular/ and outputs/")
    parser.add_argument("--family", choices=list(CLASSIFIERS), default="main")
    parser.add_argument("--halves", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--repeats", type=int, default=10, help="for the peers' estimates")
    parser.add_argument("--bootstrap-repeats", type=int, default=6)
    parser.add_argument("--bayesian-repeats", type=int, default=1)
    parser.add_argument("--coverage-repeats", type=int, default=100, help="for our method alone")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    pools = load_pools(options.data, options.halves, [options.family])
    tables = Parallel(options.jobs, verbose=1)(
        delayed(run_case)(pool, items_per_class, options)
        for pool, items_per_class in product(pools, TEST_ITEMS_PER_CLASS)
    )
    report(pd.concat(tables))


if __name__ == "__main__":
    main()
