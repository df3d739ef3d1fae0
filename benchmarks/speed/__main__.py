"""Time and peak memory: beside rivals, for every feature, and at the limits of size.

    python -m benchmarks.speed [--data DIR] [--table NAME] [--only TEXT] [--details]

Inputs are simulated, except for imagenet's labels under `--data`. A time is the best of several
runs, and rivals take turns so that they meet the same load. Memory is the peak beyond the inputs as
tracemalloc sees it, which leaves out what polars, Arrow and LAPACK allocate for themselves.
"""

from __future__ import annotations

import argparse
import gc
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.shared.tables import print_table, show
from benchmarks.speed._features import COMMON, list_features
from benchmarks.speed._inputs import SHAPES
from benchmarks.speed._limits import list_limits
from benchmarks.speed._ratios import Ratio, list_ratios

TABLES = ("peers", "floors", "features", "limits")
FEWEST_RUNS, MOST_RUNS = 3, 200
LONG_ENOUGH = 3.0  # seconds, after which a piece of work is not run again


def best_times(works: list[Callable], seconds: float) -> list[float]:
    """Run each piece of work for about so many seconds, and return its shortest time."""
    times: list[list[float]] = [[] for _ in works]
    gc.collect()
    for turn in range(1, FEWEST_RUNS + 1):
        for work, own in zip(works, times, strict=True):
            while sum(own) < (
                LONG_ENOUGH + seconds if len(own) < turn else seconds * turn / FEWEST_RUNS
            ):
                start = time.perf_counter()
                work()
                own.append(time.perf_counter() - start)
                if len(own) >= MOST_RUNS * turn:
                    break
    return [min(own) for own in times]


def peak_megabytes(work: Callable) -> tuple[float, object]:
    tracemalloc.start()
    answer = work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6, answer


def measure_ratios(ratios: Iterable[Ratio]) -> Iterator[list[str]]:
    for row in ratios:
        ours, rivals = row.prepare()
        works = [ours, *rivals.values()]
        own, *others = best_times(works, seconds=0.6)
        with threadpool_limits(1):
            alone, *others_alone = best_times(works, seconds=0.6)
        factors = own / min(others), alone / min(others_alone)
        rival = list(rivals)[others.index(min(others))]
        shown = (figure(1 / factor if row.against_peers else factor) for factor in factors)
        yield [row.name, figure(1e3 * own), rival, *shown]


def measure_features(features: Iterable, sizes: list[int]) -> Iterator[dict]:
    for name, prepare in features:
        works = [prepare(size) for size in sizes]
        memory = [peak_megabytes(work)[0] for work in works[1:]]
        times = [1e3 * best for best in best_times(works, seconds=0.1)]
        yield {
            "Feature": name,
            **{f"ms, {size:,} items": own for size, own in zip(sizes, times, strict=True)},
            f"MB, {sizes[2]:,} items": memory[1],
            "Growth of time": times[2] / times[1],
            "Growth of memory": memory[1] / memory[0],
        }


def report_features(rows: Iterable[dict], details: bool) -> None:
    table = pd.DataFrame(rows).set_index("Feature")
    show("Features", table[table.index.isin(COMMON) | details].map(figure))
    growths = table.filter(like="Growth")
    print_table(
        "Growth over all features",
        ["For ten times the items", "Features", "Median", "Over 12", "Highest"],
        [
            [
                name,
                len(own),
                figure(own.median()),
                (own > 12).sum(),
                f"{own.max():.3g} ({own.idxmax()})",
            ]
            for name, own in growths.items()
        ],
    )


def measure_limits(limits: Iterable) -> Iterator[list[str]]:
    for name, prepare in limits:
        work, start = prepare(), time.perf_counter()
        peak, answer = peak_megabytes(work)
        yield [name, figure(time.perf_counter() - start), figure(peak - answer.nbytes / 1e6)]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="the folder that holds outputs/imagenet.npz")
    parser.add_argument("--only", action="append", help="rows with this text; may be repeated")
    parser.add_argument("--table", choices=TABLES, help="just one of the tables")
    parser.add_argument("--shapes", choices=SHAPES, default="tuned", help="sizes of the inputs")
    parser.add_argument("--details", action="store_true", help="a row for every feature")
    arguments = parser.parse_args()
    shapes = SHAPES[arguments.shapes]

    def select(table: str, rows: Iterable) -> list:
        texts = [text.casefold() for text in arguments.only or [""]]
        rows = rows if arguments.table in (None, table) else []
        return [row for row in rows if any(text in row[0].casefold() for text in texts)]

    warnings.simplefilter("ignore")  # of unconverged classifiers and confounded classes
    ratios = list(list_ratios(shapes, arguments.data))
    for table, titles in (
        ("peers", ("Faster peer", "Times as fast")),
        ("floors", ("Beside", "Times as long")),
    ):
        if rows := select(
            table, (own for own in ratios if own.against_peers == (table == "peers"))
        ):
            header = [f"Work, {arguments.shapes} shapes", "ms", *titles, "On one thread"]
            print_table(f"Beside {table}", header, measure_ratios(rows))
    n_classes, small, large = shapes.features
    if features := select("features", list_features(n_classes)):
        rows = measure_features(features, [small, large, 10 * large])
        report_features(rows, arguments.details or bool(arguments.only))
    if limits := select("limits", list_limits()):
        header = ["Work at the limits", "Seconds", "MB beyond inputs and answer"]
        print_table("At the limits", header, measure_limits(limits))


if __name__ == "__main__":
    main()
