"""Check the model of natural groups where its borrowing could do harm.

    python -m benchmarks.groups.checks --data DIR [--checks NAME ...]

Errors, widths and interval scores are shares of a group. Ratios are geometric means over cases.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from benchmarks.shared.arguments import command_line
from benchmarks.shared.groups import (
    MOST_ATTEMPTS,
    PART_OF,
    Case,
    Draw,
    by_default,
    draws,
    from_test_set,
    has_every_class,
    load_cases,
    load_politeness,
    n_draws,
    raw_shares,
    true_shares,
)
from benchmarks.shared.pools import Pool, load_pools, rows_with, stack
from benchmarks.shared.pools import draw as draw_from_pool
from benchmarks.shared.scores import geometric_mean, measure, measure_answer, shares_and_limits
from benchmarks.shared.seeds import seeded
from benchmarks.shared.tables import show
from skbiascorr import Quantification

TEST_GROUPS, LABELS_A_GROUP = 12, 100
MIX_DESIGNS = ("25 a class", "200 a class", "varied mixes", "the targets' own")
MIX_DRAWS = 3

N_GROUPS, GROUP_SIZE, OWN_LABELS = 20, 500, 25
# Each class's chance of being taken for the next, in the usual groups and in the odd one.
ODD_RATES = {
    "accuracy 0.9 falls to 0.75": ([0.1, 0.1], [0.25, 0.25]),
    "accuracy 0.9 falls to 0.6": ([0.1, 0.1], [0.4, 0.4]),
    "accuracy 0.9 falls to 0.2": ([0.1, 0.1], [0.8, 0.8]),
    "false alarms 0.1 rise to 0.5": ([0.1, 0.1], [0.5, 0.1]),
    "three classes, accuracy 0.85 falls to 0.4": ([0.15] * 3, [0.6] * 3),
}
ODD_LOG_ODDS = "probabilities, log-odds rise by 2"
ODD_DRAWS = 400

CONTRAST_DESIGNS = ("audit-3", "audit-8", "audit-25", "same-groups")
CONTRAST_DRAWS = 20
BY_BIAS = "all, in order of bias"
POLITENESS_DESIGNS = ("audit-8", "audit-25", "audit-100", "same-groups")
POLITENESS_DRAWS = 100
NO_KEYS_REPEATS = 9


def class_mix(data: Path, details: bool) -> None:
    """Groups that differ in their class mix alone, against `same_error_rates=True`."""
    rows = []
    for key, case, draw in mix_draws(data):
        truth = true_shares(case, draw.target)
        for method, same in [("default", False), ("same", True)]:
            answer = shares_and_limits(from_test_set(case, draw, same_error_rates=same))
            rows.append(key | {"method": method} | measure_answer(truth, answer))
    keys = ["test set", "inputs"]
    means = pd.DataFrame(rows).groupby(["method", *keys, "half", "pool"], sort=False).mean()
    cases = _against(means.xs("default"), means.xs("same"))
    table = cases.groupby(keys, sort=False).agg(
        error=("error", geometric_mean),
        score=("score", geometric_mean),
        coverage=("coverage", "mean"),
        lowest=("coverage", "min"),
        **{"worst error": ("error", "max"), "coverage, same rates": ("other's coverage", "mean")},
    )
    show("Only the class mix changes: the default over `same_error_rates=True`", table)
    if details:
        show("The same for each classifier", cases)


def mix_draws(data: Path) -> Iterator[tuple[dict, Case, Draw]]:
    for pool, design in product(load_pools(data, families=["main"]), MIX_DESIGNS):
        attempts = (_mix_draw(pool, design, repeat) for repeat in range(MOST_ATTEMPTS))
        key = {"test set": design, "half": pool.half, "pool": pool.name}
        for case, draw in islice((pair for pair in attempts if has_every_class(*pair)), MIX_DRAWS):
            yield key | {"inputs": "labels"}, case.without_probabilities(), draw
            yield key | {"inputs": "probabilities"}, case, draw


def odd_group(data: Path, details: bool) -> None:
    """One group among twenty errs differently. Each has 25 labels."""
    rows = []
    items = np.arange(N_GROUPS * GROUP_SIZE)
    known = items % GROUP_SIZE < OWN_LABELS
    designs = {"audit": Draw(items[known], items), "keys": Draw(items[known], items[~known])}
    for scenario, mixes, repeat in product(
        [*ODD_RATES, ODD_LOG_ODDS], ("varied", "alike"), range(ODD_DRAWS)
    ):
        case = _odd_case(scenario, mixes, repeat)
        for design, draw in designs.items():
            truth, answer = (
                true_shares(case, draw.target),
                shares_and_limits(by_default(case, draw)),
            )
            rows.append(
                {"the odd group": scenario, "design": f"{design}, {mixes} mixes"}
                | {"odd": measure_answer(truth[:1], answer[:, :1])["coverage"]}
                | {"others": measure_answer(truth[1:], answer[:, 1:])["coverage"]}
            )
    means = pd.DataFrame(rows).groupby(["the odd group", "design"], sort=False).mean()
    table = means["odd"].unstack(sort=False)
    table.loc["mean"] = table.mean()
    table.loc["the other nineteen, mean"] = means["others"].groupby("design").mean()
    show("Coverage of one odd group among twenty", table)


def contrasts(data: Path, details: bool) -> None:
    """Changes and trends between real groups that all have labels."""
    rows = []
    for case, design, size in product(
        load_cases(data), CONTRAST_DESIGNS, (2, 3, 5, "all", BY_BIAS)
    ):
        key = {"groups": str(size), "design": design, "part": PART_OF[case.name], "case": case.name}
        ordered = _in_order_of_bias(case) if size == BY_BIAS else case
        n_groups = size if isinstance(size, int) else None
        for repeat, draw in enumerate(draws(ordered, design, CONTRAST_DRAWS, n_groups)):
            result, truth = by_default(ordered, draw), true_shares(ordered, draw.target)
            pair = np.random.default_rng(repeat).choice(len(truth), 2, replace=False)
            change = _change(result, truth, *((0, -1) if size == BY_BIAS else pair))
            trend = _measure_contrast(
                result.trend(of="proportions"), np.polyfit(result.index, truth, 1)[0]
            )
            rows += [key | {"of": "change"} | change, key | {"of": "trend"} | trend]
    cases = (
        pd.DataFrame(rows).groupby(["groups", "design", "of", "part", "case"], sort=False).mean()
    )
    table = cases["coverage"].groupby(["groups", "design", "of"], sort=False).mean()
    cells = table.unstack().apply(lambda r: f"{r.change:.3f}, {r.trend:.3f}", axis=1)
    cells = cells.unstack(sort=False)
    widths = cases["width"].xs("change", level="of").groupby("design").mean().map("{:.2f}".format)
    cells.loc["width of a change"] = widths
    show("Coverage of a change, and of a trend", cells.rename_axis("groups"))
    by_case = cases["coverage"].groupby(["case", "of"]).mean()
    lows = by_case if details else by_case.nsmallest(3)
    show("The lowest cases, over all designs and numbers of groups", lows.to_frame())


def politeness(data: Path, details: bool) -> None:
    """The difference between requests with and without a feature that may bias the classifier."""
    rows = []
    for case, design in product(load_politeness(data), POLITENESS_DESIGNS):
        for draw in draws(case, design, POLITENESS_DRAWS):
            results = {design: by_default(case, draw)}
            if not draw.is_audit:
                results["the same without keys"] = from_test_set(case, draw, keys=False)
                results["the same with `same_error_rates=True`"] = from_test_set(
                    case, draw, same_error_rates=True
                )
            truth = true_shares(case, draw.target)
            rows += [
                {"design": name, "feature": case.name} | _change(result, truth, 0, 1)
                for name, result in results.items()
            ]
    features = pd.DataFrame(rows).groupby(["design", "feature"], sort=False).mean()
    table = features.groupby("design", sort=False).agg(
        coverage=("coverage", "mean"),
        **{"lowest feature": ("coverage", "min")},
        width=("width", "mean"),
    )
    show("Politeness with and without a feature", table)
    if details:
        show("The same for each feature", features)


def no_keys(data: Path, details: bool) -> None:
    """The test sets of the design "new-groups", given without their keys."""
    rows = []
    for case in load_cases(data):
        versions = {"labels": case.without_probabilities()}
        if case.probabilities is not None:
            versions["probabilities"] = case
        for (inputs, version), draw in product(
            versions.items(), draws(case, "new-groups", n_draws(case, NO_KEYS_REPEATS))
        ):
            key = {"inputs": inputs, "part": PART_OF[case.name], "case": case.name}
            truth = true_shares(case, draw.target)
            raw = measure(truth, raw_shares(case, draw.target))["error"]
            for method, same in [("default", False), ("same", True)]:
                result = from_test_set(version, draw, keys=False, same_error_rates=same)
                measures = measure_answer(truth, shares_and_limits(result))
                rows.append(key | {"method": method, "raw": raw} | measures)
    means = pd.DataFrame(rows).groupby(["method", "inputs", "part", "case"]).mean()
    ours = means.loc["default"]
    cases = _against(ours, means.loc["same"]).assign(raw=ours.error / ours.raw, width=ours.width)
    both = pd.concat([cases, cases.rename(index=lambda _: "all", level="part")])
    table = both.groupby(["inputs", "part"]).agg(**{
        "error over raw": ("raw", geometric_mean),
        "worst case": ("raw", "max"),
        "coverage": ("coverage", "mean"),
        "lowest": ("coverage", "min"),
        "width": ("width", "mean"),
        "error over same rates": ("error", geometric_mean),
        "score over same rates": ("score", geometric_mean),
        "coverage, same rates": ("other's coverage", "mean"),
    })  # fmt: skip
    show("A test set without keys", table)
    if details:
        show("The same for each case", cases.rename(columns={"raw": "error over raw"}))


def _against(ours: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    ratios = ours[["error", "score"]] / other[["error", "score"]]
    return ratios.assign(coverage=ours["coverage"], **{"other's coverage": other["coverage"]})


def _mix_draw(pool: Pool, design: str, repeat: int) -> tuple[Case, Draw]:
    """The six targets of `benchmarks.peers` as groups, and a test set with keys."""
    rng = seeded(f"{pool.name} {design}", repeat)
    items_per_class = 200 if design == "200 a class" else 25
    test_rows, targets = draw_from_pool(pool, items_per_class, repeat)
    target_rows, target_groups = stack(targets)
    if design.endswith("a class"):
        test_groups = len(targets) + np.arange(len(test_rows)) % TEST_GROUPS
    else:
        first = 0
        if design == "varied mixes":
            first, mixes = len(targets), rng.dirichlet(np.ones(pool.n_classes), TEST_GROUPS)
        else:
            mixes = [target.shares for target in targets]
        samples = [rows_with(pool, rng.multinomial(LABELS_A_GROUP, mix), rng) for mix in mixes]
        test_rows = np.concatenate(samples)
        test_groups = first + np.arange(len(test_rows)) // LABELS_A_GROUP
    rows = np.concatenate([test_rows, target_rows])
    probabilities, groups = pool.probabilities[rows], np.concatenate([test_groups, target_groups])
    case = Case(pool.name, pool.classes[rows], probabilities.argmax(axis=1), groups, probabilities)
    return case, Draw(*np.split(np.arange(len(rows)), [len(test_rows)]))


def _odd_case(scenario: str, mixes: str, repeat: int) -> Case:
    """Group 0 is the odd one. Where the mixes are alike, the last class has 30% of every group."""
    rng = seeded(f"{scenario} {mixes}", repeat)
    k = len(ODD_RATES[scenario][0]) if scenario in ODD_RATES else 2
    shares = np.tile([*[0.7 / (k - 1)] * (k - 1), 0.3], (N_GROUPS, 1))
    if mixes == "varied":
        shares = rng.dirichlet(np.full(k, 2), N_GROUPS)
    classes = np.concatenate([rng.choice(k, GROUP_SIZE, p=mix) for mix in shares])
    groups = np.repeat(np.arange(N_GROUPS), GROUP_SIZE)
    if scenario == ODD_LOG_ODDS:
        # Calibrated for an even mix, and right nine times in ten.
        gap = 2 * ndtri(0.9)
        log_odds = rng.normal((classes - 0.5) * gap**2, gap) + 2 * (groups == 0)
        probabilities = expit(np.column_stack([-log_odds, log_odds]))
        return Case(scenario, classes, probabilities.argmax(axis=1), groups, probabilities)
    rates = np.array(ODD_RATES[scenario])[(groups == 0).astype(int), classes]
    return Case(scenario, classes, (classes + (rng.random(len(classes)) < rates)) % k, groups)


def _in_order_of_bias(case: Case) -> Case:
    """Number the groups by how much the classifier overcounts the commonest class."""
    rows = np.arange(len(case.groups))
    bias = (raw_shares(case, rows) - true_shares(case, rows))[:, np.bincount(case.classes).argmax()]
    return replace(case, groups=bias.argsort(kind="stable").argsort()[case.groups])


def _change(result: Quantification, truth: np.ndarray, a: int, b: int) -> dict[str, float]:
    change = result.change(result.index[a], result.index[b], of="proportions")
    return _measure_contrast(change, truth[b] - truth[a])


def _measure_contrast(contrast, truth: np.ndarray) -> dict[str, float]:
    return measure(truth, contrast.estimate, contrast.confidence_intervals())


CHECKS = {f.__name__: f for f in (class_mix, odd_group, contrasts, politeness, no_keys)}


def main() -> None:
    parser = command_line(__doc__, details=True)
    parser.add_argument("--checks", nargs="+", choices=list(CHECKS), default=list(CHECKS))
    options = parser.parse_args()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in options.checks:
            CHECKS[name](options.data, options.details)


if __name__ == "__main__":
    main()
