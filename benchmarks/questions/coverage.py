"""Do the intervals of means, merged classes, statistics and metrics cover? Do ranks' limits?

Without `--data`, only the simulation is run.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import entropy, rankdata

from benchmarks.questions._cases import REAL, SIMULATED, Answer, real_answers, real_cases, simulate
from benchmarks.shared.arguments import command_line
from benchmarks.shared.groups import PARTS
from benchmarks.shared.scores import holds
from benchmarks.shared.seeds import seeded_by
from benchmarks.shared.tables import lowest, show
from skbiascorr import Quantification


def ratio(sizes: np.ndarray, axis: int = -1) -> np.ndarray:
    """The first class over the second. Half an item in each keeps it defined."""
    return (sizes.take(0, axis) + 0.5) / (sizes.take(1, axis) + 0.5)


def metrics(cells: np.ndarray) -> dict[str, np.ndarray]:
    hits, sizes, counts = cells.diagonal(0, 1, 2), cells.sum(axis=2), cells.sum(axis=1)
    with np.errstate(invalid="ignore"):
        return {
            "precision": hits / counts,
            "recall": hits / sizes,
            "f1": 2 * hits / (counts + sizes),
            "accuracy": hits.sum(axis=1) / sizes.sum(axis=1),
        }


def intervals(result: Quantification, cells: np.ndarray, scope: str) -> Iterator[tuple]:
    """Each question's name, true values and intervals."""
    sizes = cells.sum(axis=2)
    grades = np.arange(sizes.shape[1])
    yield "class size", sizes, result.confidence_intervals(scope=scope)
    means = sizes @ grades / sizes.sum(axis=1)
    yield "mean", means, result.mean(grades).confidence_intervals(scope=scope)
    for name, function in (("ratio", ratio), ("Shannon", entropy)):
        yield (
            name,
            function(sizes, axis=1),
            result.statistic(function).confidence_intervals(scope=scope),
        )
    for name, truth in metrics(cells).items():
        yield name, truth, result.confidence_intervals(of=name, scope=scope)
    if len(grades) > 2:
        merged, members = (
            result.merge({0: [0, 1]}),
            np.eye(len(grades) - 1)[np.maximum(grades - 1, 0)],
        )
        yield (
            "merged size",
            sizes[:, :2].sum(axis=1),
            merged.confidence_intervals(scope=scope)[:, 0],
        )
        for name, truth in metrics(members.T @ cells @ members).items():
            yield "merged metrics", truth, merged.confidence_intervals(of=name, scope=scope)


def score(answer: Answer) -> Iterator[dict]:
    result = answer.result
    for scope, cells in (("sample", answer.cells), ("population", answer.population)):
        if cells is None:
            continue
        for question, truth, limits in intervals(result, cells, scope):
            is_defined = ~np.isnan(truth + limits[..., 0])
            held = holds(limits, truth)
            yield {"question": question, "scope": scope, "coverage": held[is_defined].mean()}
        if len(cells) > 1:
            sizes, grades = cells.sum(axis=2), np.arange(cells.shape[1])
            means = (sizes @ grades / sizes.sum(axis=1)).round(12)
            best, worst = result.mean(grades).ranks(scope=scope).limits.T
            held = (best <= rankdata(-means, "max")) & (rankdata(-means, "min") <= worst)
            yield {"question": "all ranks", "scope": scope, "coverage": held.all()}
    if len(answer.cells) >= 6:
        parents = np.arange(len(answer.cells)) // 3
        truth = np.eye(parents[-1] + 1)[parents].T @ answer.cells.sum(axis=2)
        totals = result.total(by=dict(zip(result.index, parents, strict=True)))
        held = holds(totals.confidence_intervals(), truth, rounding=1e-6)
        yield {"question": "rolled up", "scope": "sample", "coverage": held.mean()}


def by_question(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return table.pivot_table("coverage", keys, "question", sort=False)


def report_simulated(designs: pd.DataFrame) -> None:
    has_quirks = designs.index.get_level_values("design").str.endswith("quirks")
    plain, quirky = designs[~has_quirks].droplevel("scope"), designs[has_quirks].droplevel("scope")
    table = pd.DataFrame({"mean": plain.mean(), "lowest design": plain.apply(lowest)})
    show("Coverage in simulation", table.join(quirky.T).rename_axis("question"))


def report_real(designs: pd.DataFrame, data_sets: pd.DataFrame) -> None:
    table = designs.groupby("part", sort=False).mean().T
    table["lowest design"] = designs.apply(lowest)
    table["lowest data set"] = data_sets.droplevel("part").apply(lowest)
    show("Coverage on real groups", table.rename_axis("question"))


def main() -> None:
    parser = command_line(__doc__, data="optional", details=True)
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=list(PARTS))
    parser.add_argument("--repeats", type=int, default=4, help="draws of labels from real groups")
    parser.add_argument("--simulations", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1, help="0 was used for tuning")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)

    rows = [
        row | {"design": design}
        for design in SIMULATED
        for repeat in range(
            options.simulations // (3 if design.startswith(("pooled", "keys")) else 1)
        )
        for row in score(simulate(design, seeded_by(design, repeat, options.seed)))
    ]
    if rows:
        designs = by_question(pd.DataFrame(rows), ["scope", "design"])
        report_simulated(designs)
        if options.details:
            show("Each simulated design", designs)
    if options.data is None:
        return
    rows = [
        row | {"part": part, "case": case.name, "design": design}
        for part, case in real_cases(options.data, options.parts)
        for design in REAL
        for answer in real_answers(case, design, options.repeats)
        for row in score(answer)
    ]
    keys = ["part", "design", "case", "question"]
    cases = pd.DataFrame(rows).groupby(keys, sort=False, as_index=False)["coverage"].mean()
    designs, data_sets = (by_question(cases, ["part", key]) for key in ("design", "case"))
    report_real(designs, data_sets)
    if options.details:
        show("Each design", designs)
        show("Each data set", data_sets)


if __name__ == "__main__":
    main()
