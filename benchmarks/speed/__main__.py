"""Time and peak memory of every feature, and of some work beside its rivals.

    python -m benchmarks.speed [--data DIR] [--only TEXT] [--shapes other] [--cpu]

Inputs are simulated, except for imagenet's labels under `--data`. Everything runs on one thread.
A time is the best of several runs, and rivals take turns so that they meet the same load. Memory
is the peak beyond the inputs as tracemalloc sees it, which leaves out what polars, Arrow and
LAPACK allocate for themselves. `benchmarks.speed.cluster` measures Dask.
"""

from __future__ import annotations

import argparse
import gc
import os
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from threadpoolctl import threadpool_limits

MOST_GROWTH = 12  # of time and of memory, for ten times the items or groups
FEWEST_RUNS, MOST_RUNS = 3, 200
LONG_ENOUGH = 3.0  # seconds, after which a piece of work is not run again


def best_times(works: list[Callable], clock: Callable[[], float], seconds: float) -> list[float]:
    """Run each piece of work for about so many seconds, and return its shortest time."""
    times: list[list[float]] = [[] for _ in works]
    gc.collect()
    for turn in range(1, FEWEST_RUNS + 1):
        for work, own in zip(works, times, strict=True):
            while sum(own) < (
                LONG_ENOUGH + seconds if len(own) < turn else seconds * turn / FEWEST_RUNS
            ):
                start = clock()
                work()
                own.append(clock() - start)
                if len(own) >= MOST_RUNS * turn:
                    break
    return [min(own) for own in times]


def peak_megabytes(work: Callable) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def report_ratios(ratios: Iterable, clock: Callable[[], float]) -> Iterable[str]:
    """Print the table, and yield the rows that are over their budget."""
    print_header("Work", "ms", "MB", "Rivals, ms", "Ratio to the best")
    for row in ratios:
        ours, rivals = row.prepare()
        megabytes = peak_megabytes(ours)
        own, *others = best_times([ours, *rivals.values()], clock, seconds=0.6)
        if row.faster:
            ratio = min(others) / own
            is_met, comparison = ratio >= row.faster, f"{figure(ratio)} times as fast"
        else:
            ratio = own / min(others)
            is_met, comparison = ratio <= row.within, f"{figure(ratio)} times as long"
        is_met &= megabytes <= row.megabytes
        named = (f"{name} {figure(1e3 * t)}" for name, t in zip(rivals, others, strict=True))
        print_row(row.name, 1e3 * own, megabytes, "; ".join(named), comparison)
        if not is_met:
            yield row.name


def report_features(features: Iterable, sizes: list[int], clock: Callable) -> Iterable[str]:
    print_header(
        "Feature",
        *(f"{unit}, {size:,} items" for unit in ("ms", "MB") for size in sizes),
        "Growth of time",
        "Growth of memory",
    )
    for name, prepare in features:
        works = [prepare(size) for size in sizes]
        memory = [peak_megabytes(work) for work in works]
        times = [1e3 * best for best in best_times(works, clock, seconds=0.05)]
        growth = times[2] / times[1], memory[2] / memory[1]
        print_row(name, *times, *memory, *growth)
        if max(growth) > MOST_GROWTH:
            yield name


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells: str | float) -> None:
    print("|", " | ".join(c if isinstance(c, str) else figure(c) for c in cells), "|", flush=True)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main() -> None:
    os.environ["POLARS_MAX_THREADS"] = "1"  # read when polars is imported
    from benchmarks.speed._features import list_features
    from benchmarks.speed._inputs import SHAPES
    from benchmarks.speed._ratios import list_ratios

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="the folder that holds outputs/imagenet.npz")
    parser.add_argument("--only", action="append", help="rows with this text; may be repeated")
    parser.add_argument("--table", choices=("ratios", "features"), help="just one of the tables")
    parser.add_argument("--shapes", choices=SHAPES, default="tuned", help="sizes of the inputs")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    arguments = parser.parse_args()
    shapes = SHAPES[arguments.shapes]
    clock = time.process_time if arguments.cpu else time.perf_counter

    def select(table: str, rows: Iterable) -> list:
        texts = [text.casefold() for text in arguments.only or [""]]
        rows = rows if arguments.table in (None, table) else []
        return [row for row in rows if any(text in row[0].casefold() for text in texts)]

    n_classes, small, large = shapes.features
    slow: list[str] = []
    warnings.simplefilter("ignore")  # of unconverged classifiers and confounded classes
    with threadpool_limits(1):
        if ratios := select("ratios", list_ratios(shapes, arguments.data)):
            slow += report_ratios(ratios, clock)
        if features := select("features", list_features(n_classes)):
            slow += report_features(features, [small, large, 10 * large], clock)
    print("\nOver their budget:", *slow or ["none"], sep="\n")


if __name__ == "__main__":
    main()
