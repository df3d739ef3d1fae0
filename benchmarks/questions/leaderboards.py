"""Mean grades from an audit beside PPI++, paired comparisons, and the limits of ranks."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci
from scipy.stats import rankdata, sem, ttest_rel

from benchmarks.shared.arguments import command_line
from benchmarks.shared.seeds import seeded_by
from benchmarks.shared.tables import show, span
from skbiascorr import quantify_audited

PARTS = {
    "summeval_coherence": "tuning",
    "summeval_consistency": "held-out",
    "cebab_stars": "held-out",
}
GRADES = [1, 2, 3, 4, 5]


def load(data: Path, name: str) -> pd.DataFrame:
    saved = np.load(data / "groups" / f"{name}.npz")
    grades = {
        "truth": saved["classes"][saved["y_true"]],
        "judge": saved["classes"][saved["y_pred"]],
    }
    items = pd.DataFrame(grades | {"system": saved["group"], "item": saved.get("item", 0)})
    return items.sort_values(["system", "item"], ignore_index=True)


def grade(items: pd.DataFrame, is_labelled, **options):
    labels = items["truth"].where(is_labelled)
    return quantify_audited(items["judge"], labels, classes=GRADES, **options).mean()


def ppi(items: pd.DataFrame, is_labelled) -> np.ndarray:
    labelled, rest = items[is_labelled], items[~is_labelled]
    columns = labelled["truth"], labelled["judge"], rest["judge"]
    with np.errstate(all="ignore"):
        limits = np.ravel(ppi_mean_ci(*(own.to_numpy(float) for own in columns), alpha=0.05))
        if np.isnan(limits).any():  # the judge gave one grade throughout
            limits = np.ravel(ppi_mean_ci(*(own.to_numpy(float) for own in columns), 0.05, lam=0))
    return limits


def beside_ppi(truth: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> dict[str, float]:
    """PPI++'s intervals, where they cover under 95%, are widened by one amount until they do.

    A factor would not do, since many of them have no width.
    """
    misses = [np.maximum(own[..., 0] - truth, truth - own[..., 1]) for own in (ours, theirs)]
    width, their_width = np.diff(ours).mean(), np.diff(theirs).mean()
    widened = their_width + 2 * max(np.quantile(misses[1], 0.95), 0)
    return {
        "coverage": np.mean(misses[0] <= 1e-9),
        "PPI++'s coverage": np.mean(misses[1] <= 1e-9),
        "width": width,
        "over PPI++": width / their_width,
        "over PPI++ once it covers": width / widened,
    }


def one_target(items: pd.DataFrame, n_labels: int, repeats: int, rng) -> dict[str, float]:
    """PPI++ is for a population, so the items are drawn anew, with replacement."""
    ours, theirs, is_labelled = [], [], np.arange(len(items)) < n_labels
    for _ in range(repeats):
        drawn = items.sample(frac=1, replace=True, random_state=rng, ignore_index=True)
        ours.append(grade(drawn, is_labelled).confidence_intervals(scope="population"))
        theirs.append(ppi(drawn, is_labelled))
    return beside_ppi(items["truth"].mean(), np.array(ours), np.array(theirs))


def many_systems(items: pd.DataFrame, n_labels: int, scope: str, repeats: int, rng) -> dict:
    """Each system's mean on these very articles, or on those that they are drawn from anew."""
    truth = items.groupby("system")["truth"].mean().to_numpy()
    ours, theirs, ranks_hold, n_differ = [], [], [], []
    for _ in range(repeats):
        drawn = items.groupby("system").sample(
            frac=1, replace=scope == "population", random_state=rng
        )
        is_labelled = drawn.groupby("system").cumcount().to_numpy() < n_labels
        drawn = drawn.reset_index(drop=True)
        means = grade(drawn, is_labelled, by=drawn["system"])
        ours.append(means.confidence_intervals(scope=scope))
        theirs.append([ppi(own, is_labelled[own.index]) for _, own in drawn.groupby("system")])
        ranking = means.ranks(scope=scope)
        ranks_hold.append(hold(ranking.limits, truth))
        n_differ.append(ranking.differs.sum() / 2)
    compared = beside_ppi(truth, np.array(ours), np.array(theirs))
    return compared | {"ranks hold": np.mean(ranks_hold), "pairs that differ": np.mean(n_differ)}


def hold(limits: np.ndarray, truth: np.ndarray) -> bool:
    """Tied systems may take their ranks in any order, so each one's limits must hold them all."""
    truth = truth.round(12)
    return (
        (limits[:, 0] <= rankdata(-truth, "min")) & (rankdata(-truth, "max") <= limits[:, 1])
    ).all()


def simulated_systems(means: np.ndarray, n_prompts: int, correlation: float, rng) -> pd.DataFrame:
    """Prompts are hard or easy for all systems alike. The judge is often one grade off."""
    shape = len(means), n_prompts
    merit = np.sqrt(correlation) * rng.standard_normal(n_prompts)
    merit = merit + np.sqrt(1 - correlation) * rng.standard_normal(shape)
    truth = np.clip(np.rint(means[:, None] + merit), 1, 5).astype(int)
    judge = np.clip(truth + rng.choice([-1, 0, 1], shape, p=[0.1, 0.67, 0.23]), 1, 5)
    system, item = np.indices(shape).reshape(2, -1)
    return pd.DataFrame(
        {"truth": truth.ravel(), "judge": judge.ravel(), "system": system, "item": item}
    )


def beside_paired_t(items: pd.DataFrame) -> dict[str, float]:
    means = grade(items, items["truth"] > 0, by=items["system"], clusters=items["item"])
    wide, rows = items.pivot(index="item", columns="system", values="truth"), []
    for a, b in combinations(wide, 2):
        if (paired := sem(wide[b] - wide[a])) > 0:
            change, test = means.change(a, b, scope="population"), ttest_rel(wide[b], wide[a])
            width = np.ptp(change.confidence_intervals()) / np.ptp(test.confidence_interval())
            rows.append(
                [
                    change.standard_errors / paired,
                    width,
                    np.hypot(sem(wide[a]), sem(wide[b])) / paired,
                ]
            )
    errors, widths, unpaired = np.transpose(rows)
    return {
        "least": errors.min(), "most": errors.max(), "median width": np.median(widths),
        "unpaired": np.median(unpaired),
    }  # fmt: skip


def equal_systems(repeats: int, seed: int) -> Iterator[dict]:
    """The hardest case for ranks: any pair that is said to differ is an error."""
    for n_systems, (n_labels, which) in product((5, 20), product((10, 40), ("own", "same"))):
        rng, rows = seeded_by(n_systems, n_labels, which, seed), []
        for _ in range(repeats):
            items = simulated_systems(np.full(n_systems, 3.5), 200, 0.7, rng)
            offsets = items["system"] * 47 * (which == "own")
            is_labelled = (items["item"] + offsets) % 200 < n_labels
            means = grade(items, is_labelled, by=items["system"], clusters=items["item"])
            is_alarm = means.change(0, 1, scope="population").pvalues < 0.05
            rows.append([not means.ranks(scope="population").differs.any(), is_alarm])
        held, alarms = np.mean(rows, axis=0)
        about = {"systems": n_systems, "labels": n_labels, "prompts labelled": which}
        yield about | {"ranks hold": held, "false alarms of a pair": alarms}


def ranges(settings: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The range of each figure over the settings that share these keys."""
    figures = settings.drop(columns=["data", "scope", "labels", "width"], errors="ignore")
    return figures.groupby([settings[key] for key in keys]).agg(span)


def report(means: pd.DataFrame, systems: pd.DataFrame, equal: pd.DataFrame) -> None:
    show("One mean grade", ranges(means, ["labels"]))
    table = ranges(systems, ["data", "labels"])
    pairs = systems.groupby(["data", "labels"])["pairs that differ"]
    table["pairs that differ"] = pairs.agg(span, ".0f")
    show("Each of 16 systems", table)
    figures = equal.groupby("labels")[["ranks hold", "false alarms of a pair"]]
    show("Equal systems", figures.agg(lambda own: span(own, ".3f")))


def main() -> None:
    parser = command_line(__doc__, details=True)
    parser.add_argument("--parts", nargs="+", default=["tuning", "held-out"])
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1, help="0 was used for tuning")
    options = parser.parse_args()
    sets = {name: load(options.data, name) for name, part in PARTS.items() if part in options.parts}
    repeats, seed = options.repeats, options.seed

    means = [
        {"data": name, "labels": n} | one_target(items, n, repeats, seeded_by(name, n, seed))
        for (name, items), n in product(sets.items(), (50, 100, 200))
    ]
    leaderboards = {name: items for name, items in sets.items() if name.startswith("summeval")}
    systems = [
        {"data": name, "scope": scope, "labels": n}
        | many_systems(items, n, scope, repeats // 10, seeded_by(name, n, seed))
        for (name, items), scope, n in product(
            leaderboards.items(), ("sample", "population"), (5, 10, 25)
        )
    ]
    tables = [pd.DataFrame(rows) for rows in (means, systems, equal_systems(repeats // 3, seed))]
    report(*tables)
    for table in tables if options.details else ():
        show("Each setting", table)
    for correlation in (0.5, 0.9):
        items = simulated_systems(
            np.linspace(3, 4, 8), 100, correlation, seeded_by(correlation, seed)
        )
        leaderboards[f"simulated, correlation {correlation}"] = items
    rows = [{"data": name} | beside_paired_t(items) for name, items in leaderboards.items()]
    show("Standard error over the paired t-test's", rows)


if __name__ == "__main__":
    main()
