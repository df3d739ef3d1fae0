"""Estimate real sites, weeks and systems, and compare with other methods on the same draws.

    python -m benchmarks.groups.accuracy --data DIR

Errors and interval scores are shares of a group. Ratios are ours over the other method's, as
geometric means over cases. The peers' answers are kept under `.cache/`, so only the first run is
slow. A peer that is neither installed nor cached is left out, and named.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.groups._peers import PEERS, QUAPY, TOTAL, Answers, cached, labels_alone
from benchmarks.shared.arguments import command_line
from benchmarks.shared.groups import (
    DESIGNS,
    PART_OF,
    PARTS,
    Case,
    Draw,
    by_default,
    draws,
    from_audit,
    from_test_set,
    has_every_class,
    load_cases,
    n_draws,
    raw_shares,
    true_shares,
)
from benchmarks.shared.scores import (
    geometric_mean,
    measure_answer,
    over_each_method,
    shares_and_limits,
)
from benchmarks.shared.tables import show

OURS, RAW, UNPOOLED = "skbiascorr", "raw counts", "`pool_groups=False`"
BEST_QUAPY, BEST_CORRECTION = "QuaPy's best", "QuaPy's best correction"
OTHERS = [
    RAW, "labels alone", "reclassification", "misclassification", UNPOOLED, BEST_QUAPY,
    BEST_CORRECTION, "PPI++", "glide-py", "GPBoost",
]  # fmt: skip
CASE = ["design", "part", "case"]


def own_answers(case: Case, rows: Draw) -> Answers:
    """The answers that need no other library."""
    result = by_default(case, rows)
    answers = {
        OURS: shares_and_limits(result),
        RAW: raw_shares(case, rows.target)[None],
        "labels alone": labels_alone(case, rows),
    }
    if rows.is_audit:
        answers[TOTAL + OURS] = shares_and_limits(result.total())
        answers[UNPOOLED] = shares_and_limits(from_audit(case, rows, pool_groups=False))
    if has_every_class(case, rows):
        for method in ("reclassification", "misclassification"):
            result = from_test_set(
                case.without_probabilities(), rows, keys=False, method=method, same_error_rates=True
            )
            answers[method] = shares_and_limits(result)
    return answers


def run_case(case: Case, repeats: int, peers: dict) -> Iterator[dict]:
    """Yield the measures of every answer. A peer that cannot be imported leaves `peers`."""
    count = n_draws(case, repeats)
    for design in DESIGNS:
        for repeat, rows in enumerate(draws(case, design, count)):
            answers = own_answers(case, rows)
            for name, peer in list(peers.items()):
                if name == "quapy" and repeat >= count / 3:  # It is by far the slowest.
                    continue
                try:
                    answers |= cached(peer, case, rows)
                except ModuleNotFoundError as error:
                    print(f"Leaving out {name}: {error}", file=sys.stderr)
                    del peers[name]
            by_group = true_shares(case, rows.target)
            overall = np.bincount(case.classes) / len(case.classes)
            key = {"design": design, "part": PART_OF[case.name], "case": case.name}
            for method, answer in answers.items():
                truth = overall if method.startswith(TOTAL) else by_group
                yield key | {"repeat": repeat, "method": method} | measure_answer(truth, answer)


def compare(results: pd.DataFrame, metric: str, ours: str = OURS) -> pd.DataFrame:
    return over_each_method(results, metric, ours, CASE, ["repeat"])


def with_best_of_quapy(ratios: pd.DataFrame) -> pd.DataFrame:
    """Add QuaPy's best method for each case and design, chosen with hindsight."""
    methods = ratios.filter(regex=f"^{QUAPY}")
    corrections = methods.drop(columns=[QUAPY + "CC", QUAPY + "PCC"], errors="ignore")
    return ratios.assign(
        **{BEST_QUAPY: methods.max(axis=1), BEST_CORRECTION: corrections.max(axis=1)}
    )


def with_all_cases(table: pd.DataFrame) -> pd.DataFrame:
    """Repeat the rows of both parts as the part "all"."""
    return pd.concat([table, table.rename(index=dict.fromkeys(PARTS, "all"), level="part")])


def in_order(table: pd.DataFrame) -> pd.DataFrame:
    ranks = {name: rank for rank, name in enumerate([*DESIGNS, "all", *PARTS, *PART_OF])}
    return table.sort_index(key=lambda level: level.map(ranks))


def by_method(ratios: pd.DataFrame) -> pd.DataFrame:
    """A row for each method and a column for each design, with the held-out part in brackets."""
    ratios = ratios.reindex(columns=OTHERS).dropna(axis=1, how="all")
    means = with_all_cases(ratios).groupby(["part", "design"]).agg(geometric_mean)
    text = means.map("{:.2f}".format)
    cells = text.loc["all"] + " (" + text.loc["held-out"] + ")"
    return in_order(cells.where(means.loc["all"].notna(), "")).T


def report(results: pd.DataFrame, details: bool) -> None:
    means = results.groupby(["method", *CASE]).mean()
    errors, scores = with_best_of_quapy(compare(results, "error")), compare(results, "score")

    ours = means.loc[OURS].assign(ratio=errors[RAW])
    summary = ours.groupby(["design", "part"]).agg(**{
        "error": ("error", geometric_mean),
        "over raw": ("ratio", geometric_mean),
        "worst case": ("ratio", "max"),
        "score": ("score", geometric_mean),
        "coverage": ("coverage", "mean"),
        "lowest": ("coverage", "min"),
    })  # fmt: skip
    show("By design", in_order(summary))
    for name, ratios in [("error", errors), ("interval score", scores)]:
        table = by_method(ratios).rename_axis(f"our {name} over")
        show(f"Our {name} over each method's: all cases (held-out)", table)

    coverage = means["coverage"].dropna().groupby(["method", "design"]).agg(["mean", "min"])
    cells = coverage.apply(lambda row: f"{row['mean']:.3f} ({row['min']:.2f})", axis=1).unstack()
    methods = [method for method in [OURS, *OTHERS] if method in cells.index]
    table = cells.loc[methods, list(DESIGNS)].rename_axis("coverage of")
    show("Each method's coverage: mean (lowest case)", table)

    if TOTAL + "glide-py" in means.index:
        totals = pd.DataFrame(
            {
                metric: compare(results, metric, TOTAL + OURS)[TOTAL + "glide-py"]
                for metric in ("error", "score")
            }
        )
        totals = totals.dropna().groupby("design").agg(geometric_mean).add_suffix(" over glide-py")
        totals["coverage"] = coverage.loc[TOTAL + OURS, "mean"]
        totals["glide-py's coverage"] = coverage.loc[TOTAL + "glide-py", "mean"]
        show("All groups together", in_order(totals))

    if details:
        rivals = errors.reindex(columns=[RAW, UNPOOLED]).add_prefix("error over ")
        show("Each case", in_order(rivals.assign(coverage=ours["coverage"])))


def main() -> None:
    parser = command_line(__doc__, details=True)
    parser.add_argument("--repeats", type=int, default=9, help="tripled for cases of few groups")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    options = parser.parse_args()

    peers = {name: PEERS[name] for name in options.peers}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = load_cases(options.data)
        rows = [row for case in cases for row in run_case(case, options.repeats, peers)]
    report(pd.DataFrame(rows), options.details)


if __name__ == "__main__":
    main()
