"""Quantify 100 million simulated rows on a local Dask cluster, and measure its workers' memory.

    python -m benchmarks.speed.cluster [--rows N]

The rows are generated where they are classified, by a logistic regression with 4 classes, and are
split into 12 months. Memory is each process's peak resident size, so it needs Linux or macOS.
"""

from __future__ import annotations

import argparse
import resource
import sys
import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from sklearn.linear_model import LogisticRegression

from skbiascorr import BiasCorrectedQuantifier

MIX = np.array([0.6, 0.25, 0.1, 0.05])
PARTITION_ROWS = 1_000_000
CHECKED_ROWS = 3_000_000


def draw(n_rows: int, mix: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    y = rng.choice(len(mix), n_rows, p=mix)
    return 2 * np.eye(len(mix))[y] + rng.standard_normal((n_rows, len(mix))), y


def make_target(n_rows: int) -> tuple[da.Array, da.Array]:
    """The features and the months, which follow each other as in a table sorted by date."""
    rows = da.arange(n_rows, chunks=PARTITION_ROWS)
    X = rows.map_blocks(
        lambda own: draw(len(own), MIX, 2 + int(own[0]))[0],
        chunks=(rows.chunks[0], len(MIX)),
        new_axis=1,
        meta=np.empty((0, 0)),
    )
    return X, 1 + 12 * rows // n_rows


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def gap_to_memory(quantifier: BiasCorrectedQuantifier) -> float:
    """The largest difference in any size or limit, as a share of the items."""
    X, months = make_target(CHECKED_ROWS)
    lazy = quantifier.quantify(X, by=months)
    eager = quantifier.quantify(X.compute(), by=months.compute())
    gaps = (
        gap
        for a, b in ((lazy, eager), (lazy.total(), eager.total()))
        for gap in (
            a.class_sizes - b.class_sizes,
            a.confidence_intervals() - b.confidence_intervals(),
        )
    )
    return max(np.abs(gap).max() for gap in gaps) / CHECKED_ROWS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000_000)
    n_rows = parser.parse_args().rows

    even = np.full(len(MIX), 1 / len(MIX))
    classifier = LogisticRegression().fit(*draw(2_000, even, 0))
    quantifiers = {
        method: BiasCorrectedQuantifier(classifier, method=method).fit(*draw(20_000, even, 1))
        for method in ("misclassification", "probabilistic")
    }
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        measured = {}
        for method, quantifier in quantifiers.items():
            X, months = make_target(n_rows)
            start = time.perf_counter()
            quantifier.quantify(X, by=months).confidence_intervals()
            seconds = time.perf_counter() - start
            workers = max(client.run(peak_megabytes).values())
            measured[method] = seconds, workers, peak_megabytes()

        print(
            f"| Method, {n_rows:,} rows | Seconds | Peak MB so far, largest worker | Peak MB so "
            f"far, client | Gap to memory, {CHECKED_ROWS:,} rows |\n|" + " --- |" * 5
        )
        # Checked last, since holding the rows would raise the client's peak.
        for method, (seconds, workers, own) in measured.items():
            gap = gap_to_memory(quantifiers[method])
            print(f"| {method} | {seconds:.0f} | {workers:.0f} | {own:.0f} | {gap:.0e} |")


if __name__ == "__main__":
    main()
