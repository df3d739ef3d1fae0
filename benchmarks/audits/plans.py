"""Does an audit of the planned size give the width that was asked for?

    python -m benchmarks.audits.plans --data DIR

The cases are those of `savings.py`. The width to ask for is that of a guided audit of 600 items.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.audits._cases import AuditCase, load_sources, split
from benchmarks.audits.savings import column, guided
from benchmarks.shared.groups import show_table
from benchmarks.shared.simulated import data_folder
from skbiascorr import Quantification

BUDGET, TOLERANCE, N_SPLITS = 600, 0.15, 3


def widest(result: Quantification) -> float:
    return np.ptp(result.confidence_intervals(), axis=-1).max()


def follow(case: AuditCase, rng: np.random.Generator) -> Iterator[dict]:
    asked = widest(guided(case, BUDGET, rng))
    first = case.unaudited.plan_audit(width=asked).total
    for way, n_items in (("at once", first), ("half, then plan again", max(first // 2, 1))):
        rows = case.unaudited.select_audit(n_items, random_state=rng)
        result = case.model.quantify(case.inputs, audit=column(case, rows))
        if n_items < first and (more := result.plan_audit(width=asked).total):
            rows = np.r_[rows, result.select_audit(more, random_state=rng)]
            result = case.model.quantify(case.inputs, audit=column(case, rows))
        yield {"plan": way, "ratio": widest(result) / asked}


def main() -> None:
    warnings.simplefilter("ignore")
    rng, rows = np.random.default_rng(0), []
    for part, source in load_sources(data_folder(__doc__)):
        for case in (split(source, "as it is", repeat) for repeat in range(N_SPLITS)):
            if len(case.classes) >= 2 * BUDGET:
                rows += [{"part": part} | row for row in follow(case, rng)]
    table = (
        pd.DataFrame(rows)
        .groupby(["plan", "part"])["ratio"]
        .agg(runs="size", median="median", within=lambda r: (abs(r - 1) <= TOLERANCE).mean())
    )
    show_table("The width obtained, over that asked for", table)


if __name__ == "__main__":
    main()
