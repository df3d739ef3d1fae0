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
from benchmarks.audits.savings import guided
from benchmarks.shared.arguments import command_line
from benchmarks.shared.scores import share_close
from benchmarks.shared.tables import show
from skbiascorr import Quantification

N_AUDITED, N_SPLITS = 600, 3


def widest(result: Quantification) -> float:
    return np.ptp(result.confidence_intervals(), axis=-1).max()


def follow(case: AuditCase, rng: np.random.Generator) -> Iterator[dict]:
    asked = widest(guided(case, N_AUDITED, rng))
    first = case.unaudited.plan_audit(width=asked).total
    for way, n_items in (("at once", first), ("half, then plan again", max(first // 2, 1))):
        rows = case.unaudited.select_audit(n_items, random_state=rng)
        result = case.audited(rows)
        if n_items < first and (more := result.plan_audit(width=asked).total):
            rows = np.r_[rows, result.select_audit(more, random_state=rng)]
            result = case.audited(rows)
        yield {"plan": way, "ratio": widest(result) / asked}


def main() -> None:
    warnings.simplefilter("ignore")
    rng, rows = np.random.default_rng(0), []
    for part, source in load_sources(command_line(__doc__).parse_args().data):
        for case in (split(source, "as it is", repeat) for repeat in range(N_SPLITS)):
            if len(case.classes) >= 2 * N_AUDITED:
                rows += [{"part": part} | row for row in follow(case, rng)]
    table = (
        pd.DataFrame(rows)
        .groupby(["plan", "part"])["ratio"]
        .agg(runs="size", median="median", within=share_close)
    )
    show("The width obtained, over that asked for", table)


if __name__ == "__main__":
    main()
