"""How many labels do other methods need for the error of our audits?

    python -m benchmarks.audits.savings --data DIR

A case is one classifier, variant and budget of labels. The peers' errors are kept under `.cache/`,
as is each case's row of the results. glide-py needs Python 3.12 or later, and `--peers-only` from
such a Python fills the cache for any other.
"""

from __future__ import annotations

import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.audits._cases import VARIANTS, AuditCase, load_sources, split
from benchmarks.audits._peers import PEERS
from benchmarks.shared.arguments import command_line
from benchmarks.shared.files import CACHE
from benchmarks.shared.groups import PARTS, Case, audit_column
from benchmarks.shared.scores import geometric_mean, measure
from benchmarks.shared.seeds import seeded
from benchmarks.shared.tables import show
from skbiascorr import Quantification, quantify_audited, select_audit

BUDGETS = (100, 300, 1_000)
CASE = ["part", "variant", "source", "budget"]
N_SPLITS = 12


def alone(case: AuditCase, rows: np.ndarray) -> Quantification:
    labels = audit_column(case.classes, rows)
    return quantify_audited(case.inputs, labels, classes=range(case.n_classes))


def guided(case: AuditCase, budget: int, rng: np.random.Generator) -> Quantification:
    return case.audited(case.unaudited.select_audit(budget, random_state=rng))


def two_rounds(case: AuditCase, budget: int, rng: np.random.Generator) -> Quantification:
    first = select_audit(case.inputs, budget // 3, random_state=rng)
    second = alone(case, first).select_audit(budget - len(first), random_state=rng)
    return alone(case, np.r_[first, second])


def bare(case: AuditCase, budget: int, rng: np.random.Generator) -> Quantification:
    return alone(case, select_audit(case.inputs, budget, random_state=rng))


def simple(case: AuditCase, budget: int, rng: np.random.Generator) -> Quantification:
    return alone(case, rng.choice(len(case.classes), budget, replace=False))


OURS = {"guided": guided, "two rounds": two_rounds, "select_audit": bare, "random": simple}


def our_measures(method, case: AuditCase, budget: int, rng) -> dict[str, float]:
    result, truth = method(case, budget, rng), case.shares[case.scored]
    shares = result.proportions[case.scored]
    limits = result.confidence_intervals(of="proportions")[case.scored]
    return measure(truth, shares, limits) | {"squared": ((shares - truth) ** 2).sum()}


def peer_measures(method, case: AuditCase, budget: int, rng) -> dict[str, float]:
    shares = np.clip(method(case, budget, rng), 0, 1)
    return {"squared": ((shares - case.shares[case.scored]) ** 2).sum()}


def run(part: str, source: Case, variant: str, name: str, measures, draws: int) -> pd.DataFrame:
    """More classes give more errors in each draw, so they get fewer draws."""
    rng = seeded(f"{source.name} {variant} {name}")
    rows = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for repeat in range(N_SPLITS):
            case = split(source, variant, repeat)
            budgets = [budget for budget in BUDGETS if 2 * budget <= len(case.classes)]
            for budget, _ in product(
                budgets, range(draws if case.scored.sum() < 5 else draws // 2)
            ):
                rows.append({"budget": budget} | measures(case, budget, rng))
    means = pd.DataFrame(rows).groupby("budget").mean().reset_index()
    return means.assign(part=part, variant=variant, source=source.name, method=name)


def run_peer(part: str, source: Case, variant: str, name: str, draws: int) -> pd.DataFrame:
    path = CACHE / "audit-peers" / f"{source.name}.{variant}.{name}.{draws}.csv"
    if not path.exists():
        means = run(part, source, variant, name, partial(peer_measures, PEERS[name]), draws)
        path.parent.mkdir(parents=True, exist_ok=True)
        means.to_csv(path, index=False)
    return pd.read_csv(path)


def report(results: pd.DataFrame, details: bool) -> None:
    squared = results.pivot_table("squared", CASE, "method") + 1e-12
    ours = [name for name in OURS if name in squared]
    usual = squared.drop("confidently wrong", level="variant")

    def gains(peer: str, kinds) -> pd.DataFrame:
        ratios = usual[ours].rdiv(usual[peer], axis=0).groupby(kinds)
        return ratios.agg(lambda own: f"{geometric_mean(own):.2f} ({own.median():.2f})")

    table = pd.concat({peer: gains(peer, "part") for peer in PEERS}, names=["peer"])
    show("A peer's squared error over ours: geometric mean (median)", table)
    has_groups = usual.index.get_level_values("source").str.endswith(".groups")
    sources = np.where(has_groups, "test set from other groups", "test set like the target")
    table = pd.concat([gains("PPI++", kinds) for kinds in ("variant", "budget", sources)])
    show("PPI++'s squared error over ours, by kind of case", table.rename_axis("cases"))

    by_source = results.pivot_table(["score", "coverage"], CASE, "method")
    score = by_source["score"].div(by_source["score", "random"], axis=0)
    # One budget's draws are too few to judge a case by, so its budgets are taken together.
    coverage = by_source["coverage"].groupby(CASE[:3]).mean()
    error = np.sqrt(squared[ours].div(squared["random"], axis=0))
    error = error.groupby(CASE[:3]).agg(geometric_mean)
    columns = {
        "error": error.groupby("variant").agg(geometric_mean),
        "worst error": error.groupby("variant").max(),
        "score": score.groupby("variant").agg(geometric_mean),
        "coverage": coverage.groupby("variant").mean(),
        "lowest": coverage.groupby("variant").min(),
    }
    table = pd.DataFrame({name: values.stack() for name, values in columns.items()})
    show("Against a simple random audit", table.swaplevel().loc[ours])
    if details:
        cases = pd.DataFrame({"error": error.stack(), "coverage": coverage.stack()})
        show("The same for each classifier", cases)


def main() -> None:
    parser = command_line(__doc__, details=True)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--draws", type=int, default=6, help="for each of a case's test sets")
    parser.add_argument("--peers-only", action="store_true")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    jobs = []
    for source, variant in product(load_sources(options.data, options.parts), VARIANTS):
        if variant != "confidently wrong":
            jobs += [delayed(run_peer)(*source, variant, name, options.draws) for name in PEERS]
        for name in () if options.peers_only else OURS:
            measures = partial(our_measures, OURS[name])
            jobs.append(delayed(run)(*source, variant, name, measures, options.draws))
    results = pd.concat(Parallel(options.jobs)(jobs))
    if not options.peers_only:
        results.to_csv(CACHE / "audits.csv", index=False)
        report(results, options.details)


if __name__ == "__main__":
    main()
