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

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.shared.arguments import command_line
from benchmarks.shared.files import cached_arrays
from benchmarks.shared.pools import (
    CLASSIFIERS,
    TABLES,
    TEST_ITEMS_PER_CLASS,
    Pool,
    Target,
    draw,
    load_pools,
    stack,
)
from benchmarks.shared.scores import geometric_mean, measure, measure_intervals, over_each_method
from benchmarks.shared.tables import show
from skbiascorr import ErrorModel

OURS, HINDSIGHT = "skbiascorr", "the best in each case"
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

    def run_peers() -> dict[str, list]:
        from benchmarks.shared import peer_methods  # only where the cache lacks an answer

        test_rows, targets = draw(pool, items_per_class, repeat)
        return getattr(peer_methods, kind)(pool, test_rows, [targets[i] for i in positions])

    saved = cached_arrays(f"peers/{kind}/{pool.name}.{items_per_class}.{repeat}", run_peers)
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
                | (measure if answer.ndim == 1 else measure_intervals)(
                    targets[position].shares, answer
                )
                for method, position, answer in answers
            ]
    return pd.DataFrame(rows).assign(
        half=pool.half, pool=pool.name, items_per_class=items_per_class
    )


def strongest(ratios: pd.DataFrame) -> pd.DataFrame:
    """Of each method's versions and set-ups, keep the one that does best over all cases."""
    overall = geometric_mean(ratios)
    methods = overall.index.str.replace(r"( 2)?(,.*| \(.*)?$", "", regex=True)
    return ratios[overall.groupby(methods).idxmax()]


def against_peers(ratios: pd.DataFrame) -> pd.DataFrame:
    ratios = ratios.assign(**{HINDSIGHT: ratios.max(axis=1)})
    columns = {half: geometric_mean(cases) for half, cases in ratios.groupby("half")}
    columns |= {"all": geometric_mean(ratios), "cases": ratios.count(), "lost": (ratios > 1).sum()}
    columns["worst case"] = {
        peer: f"{own.max():.2f} ({own.idxmax()[1]}/{own.idxmax()[2]})"
        for peer, own in ratios.items()
    }
    return pd.DataFrame(columns).sort_values("all", ascending=False)


def report(results: pd.DataFrame, family: str, details: bool) -> None:
    for metric, name in [("error", "error"), ("score", "interval score")]:
        ratios = strongest(over_each_method(results, metric, OURS, CASE, ["repeat", "target"]))
        table = against_peers(ratios).rename_axis(f"{name}, {family} classifiers")
        show(f"Our {name} over each peer's", table)
        if details:
            show("The same for each case", ratios)

    cases = results.pivot_table("coverage", CASE, "method")
    table = pd.DataFrame({"mean": cases.mean(), "lowest case": cases.min()})
    show("Coverage of 95% intervals", table.rename_axis(f"coverage, {family} classifiers"))
    if details:
        show("The same for each case", cases)


def main() -> None:
    parser = command_line(__doc__, details=True)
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
    report(pd.concat(tables), options.family, options.details)


if __name__ == "__main__":
    main()
