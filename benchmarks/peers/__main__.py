"""Compare the default method with QuaPy's and mlquantify's, on the same draws.

    python -m benchmarks.peers --data DIR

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
from joblib import Parallel, delayed

from benchmarks.shared.pools import (
    CACHE,
    CLASSIFIERS,
    TABLES,
    TEST_ITEMS_PER_CLASS,
    Pool,
    Target,
    draw,
    load_pools,
    measure,
    stack,
)
from benchmarks.shared.simulated import show
from skbiascorr import ErrorModel

OURS = "skbiascorr"
CASE = ["half", "pool", "items_per_class"]
MOST_CLASSES_FOR_BAYES = 7


def our_answers(pool: Pool, test_rows: np.ndarray, targets: list[Target]) -> Iterator[tuple]:
    """Yield the estimate and the limits for each target, as proportions."""
    model = ErrorModel.from_probabilities(
        pool.classes[test_rows], pool.probabilities[test_rows], labels=range(pool.n_classes)
    )
    rows, groups = stack(targets)
    result = model.quantify(pool.probabilities.take(rows, axis=0), by=groups, same_error_rates=True)
    yield from zip(result.proportions, result.confidence_intervals(of="proportions"), strict=True)


def peer_answers(
    kind: str, pool: Pool, items_per_class: int, repeat: int
) -> Iterator[tuple[str, int, np.ndarray]]:
    """Yield (method, target's position, answer) for a function of `peer_methods`."""
    # For the slow peers, each repeat takes its turn of the six targets.
    positions = {
        "point_estimates": range(6),
        "mlquantify_estimates": range(6),
        "mlquantify_densities": [repeat % 3],
        "bootstrap_intervals": [repeat % 3, 3 + repeat % 3],
        "bayesian_intervals": [(repeat + len(pool.name)) % 6],
    }[kind]
    path = CACHE / "peers" / kind / f"{pool.name}.{items_per_class}.{repeat}.npz"
    if not path.exists():
        from benchmarks.shared import peer_methods

        test_rows, targets = draw(pool, items_per_class, repeat)
        answers = getattr(peer_methods, kind)(pool, test_rows, [targets[i] for i in positions])
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, **answers)
    with np.load(path) as saved:
        for method, answers in saved.items():
            for position, answer in zip(positions, answers, strict=True):
                yield method, position, answer


def run_case(pool: Pool, items_per_class: int, options: argparse.Namespace) -> pd.DataFrame:
    repeats = {
        "point_estimates": options.repeats,
        "mlquantify_estimates": options.repeats * options.mlquantify,
        "mlquantify_densities": options.repeats * options.mlquantify,
        "bootstrap_intervals": options.bootstrap_repeats,
        "bayesian_intervals": options.bayesian_repeats
        * (pool.classifier == "logistic" and pool.n_classes <= MOST_CLASSES_FOR_BAYES),
    }
    # More classes give more intervals in each repeat.
    coverage_repeats = round(options.coverage_repeats * (2 / pool.n_classes) ** 1.5)
    rows = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for repeat in range(max(coverage_repeats, *repeats.values())):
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


def compare(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return our mean over each peer's, by case, on the draws that the peer was given."""
    draws = results.pivot_table(metric, [*CASE, "repeat", "target"], "method")
    ours = draws.pop(OURS)
    theirs = draws.groupby(CASE).mean()
    matched = draws.apply(lambda peer: ours.where(peer.notna())).groupby(CASE).mean()
    return matched / theirs


def strongest(ratios: pd.DataFrame) -> pd.DataFrame:
    """Of each method's versions and set-ups, keep the one that does best over all cases."""
    overall = over_cases(ratios)
    methods = overall.index.str.replace(r"( 2)?(,.*| \(.*)?$", "", regex=True)
    return ratios[overall.groupby(methods).idxmax()]


def over_cases(ratios: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(ratios).mean())


def summarise(ratios: pd.DataFrame) -> pd.DataFrame:
    columns = {half: over_cases(cases) for half, cases in ratios.groupby("half")}
    columns |= {"all": over_cases(ratios), "cases": ratios.count(), "lost": (ratios > 1).sum()}
    return pd.DataFrame(columns).sort_values("all", ascending=False)


def losses(ratios: pd.DataFrame) -> pd.DataFrame:
    """Every case where some peer wins, under the peer that wins by most."""
    best = pd.DataFrame({"peer": ratios.idxmax(axis=1), "ratio": ratios.max(axis=1)})
    lost = best[best["ratio"] > 1].sort_values("ratio", ascending=False).reset_index()
    cases = lost.apply(lambda c: f"{c.pool}/{c.items_per_class} {c.ratio:.2f}", axis=1)
    return cases.groupby(lost["peer"]).agg(", ".join).to_frame("case and ratio")


def report(results: pd.DataFrame) -> None:
    def show_table(title: str, table: pd.DataFrame) -> None:
        show(title, table.reset_index().to_dict("records"))

    for metric, name in [("error", "mean absolute error"), ("score", "interval score")]:
        ratios = strongest(compare(results, metric))
        show_table(f"Our {name} over each peer's", summarise(ratios))
        show_table(f"Cases where a peer has the lower {name}", losses(ratios))

    coverage = results.pivot_table("coverage", CASE, "method")
    show_table("Coverage of 95% intervals, over cases", coverage.agg(["mean", "min"]).T)
    ours = coverage[OURS].droplevel("half")
    show_table("Our lowest coverage", ours.nsmallest(5).to_frame("coverage"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="holds tabular/ and outputs/")
    parser.add_argument("--family", choices=list(CLASSIFIERS), default="main")
    parser.add_argument("--halves", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--repeats", type=int, default=10, help="for the peers' estimates")
    parser.add_argument("--bootstrap-repeats", type=int, default=6)
    parser.add_argument("--bayesian-repeats", type=int, default=1)
    parser.add_argument("--coverage-repeats", type=int, default=200, help="ours, for 2 classes")
    parser.add_argument("--mlquantify", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    pools = load_pools(options.data, options.halves, [options.family])
    tables = Parallel(options.jobs)(
        delayed(run_case)(pool, items_per_class, options)
        for pool, items_per_class in product(pools, TEST_ITEMS_PER_CLASS)
    )
    report(pd.concat(tables))


if __name__ == "__main__":
    main()
