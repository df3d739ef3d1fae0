"""Check standard errors and coverage under each sampling design, on simulated data.

python -m benchmarks.sampling.designs [--repeats N] [--only WORD]
"""

from __future__ import annotations

import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from benchmarks.shared.arguments import command_line
from benchmarks.shared.groups import audit_column
from benchmarks.shared.scores import Trial, summarise
from benchmarks.shared.simulated import Items, join, simulate
from benchmarks.shared.tables import show, span
from skbiascorr import BiasCorrectedQuantifier, DriftWarning, ErrorModel, select_audit

EVEN, MIX, LATER_MIX = np.full(3, 1 / 3), np.array([0.6, 0.3, 0.1]), np.array([0.4, 0.4, 0.2])
BURSTS = {"burst": 10, "same_class": 0.9, "same_noise": 0.7}


def learn(test: Items, kind: str, **options) -> ErrorModel:
    if kind == "labels":
        return ErrorModel.from_predictions(test.classes, test.labels, **options)
    return ErrorModel.from_probabilities(test.classes, test.probabilities, **options)


def outputs(items: Items, kind: str) -> np.ndarray:
    return items.labels if kind == "labels" else items.probabilities


def in_both_scopes(result, truth, expected) -> dict[str, Trial]:
    drawn = Trial.of(expected, result, "population")
    return {"sample": Trial.of(truth, result), "population": drawn._replace(standard_error=np.nan)}


def over_time(result, parts: list[Items], mixes) -> dict[str, Trial]:
    """The total, the change from the first group to the last, and the trend."""
    sizes = np.array([part.sizes() for part in parts])
    last = len(parts) - 1
    contrasts = {
        "change": (sizes[-1] - sizes[0], result.change(0, last)),
        "trend": (np.polyfit(np.arange(len(parts)), sizes, 1)[0], result.trend()),
        "change of population shares": (
            mixes[-1] - mixes[0],
            result.change(0, last, of="proportions", scope="population"),
        ),
    }
    return {"group": Trial.of(sizes, result), "total": Trial.of(sizes.sum(0), result.total())} | {
        name: Trial(truth, found.estimate, found.standard_errors, found.confidence_intervals())
        for name, (truth, found) in contrasts.items()
    }


def weighted_test_set(rng, kind):
    """Wrongly classified items are sampled four times as often as the others."""
    pool, target = simulate(rng, EVEN, 4000), simulate(rng, MIX, 2000)
    chance = np.where(pool.labels == pool.classes, 0.1, 0.4)
    kept = rng.random(4000) < chance
    model = learn(Items(*(part[kept] for part in pool)), kind, sample_weight=1 / chance[kept])
    return in_both_scopes(model.quantify(outputs(target, kind)), target.sizes(), 2000 * MIX)


def weighted_target(rng, kind, audited=False):
    """Log-normal weights, five times as heavy in one class."""
    model, target = learn(simulate(rng, EVEN, 1500), kind), simulate(rng, MIX, 600)
    heaviness = np.array([1, 5, 1])
    weights = rng.lognormal(0, 0.7, 600) * heaviness[target.classes]
    audit = audit_column(target.classes, rng.choice(600, 200, replace=False)) if audited else None
    result = model.quantify(outputs(target, kind), sample_weight=weights, audit=audit)
    expected = weights.sum() * MIX * heaviness / (MIX @ heaviness)
    return in_both_scopes(result, target.sizes(weights), expected)


def clustered(rng, kind, in_test=BURSTS, in_target=BURSTS, n_test=1000):
    test, target = simulate(rng, EVEN, n_test, **in_test), simulate(rng, MIX, 1500, **in_target)
    model = learn(test, kind, clusters=test.bursts if in_test else None)
    result = model.quantify(outputs(target, kind), clusters=target.bursts if in_target else None)
    return in_both_scopes(result, target.sizes(), 1500 * MIX)


def series(rng, kind, in_bursts=False, last_skill=2.0, n_audited=0):
    bursts = BURSTS if in_bursts else {}
    test, mixes = simulate(rng, EVEN, 900, **bursts), np.linspace(MIX, LATER_MIX, 4)
    skills = np.linspace(2.0, last_skill, 4)
    parts = [simulate(rng, m, 1000, skill=s, **bursts) for m, s in zip(mixes, skills, strict=True)]
    target, by = join(parts)
    model = learn(test, kind, clusters=test.bursts if bursts else None)
    options = {"clusters": target.bursts} if bursts else {}
    options["same_error_rates"] = last_skill == 2.0
    if n_audited:
        rows = select_audit(outputs(target, kind), n_audited, by=by, random_state=rng)
        options["audit"] = audit_column(target.classes, rows)
    return over_time(model.quantify(outputs(target, kind), by=by, **options), parts, mixes)


def stratified(rng, kind, n_hard=600):
    """An easy and a hard stratum, of which the target has ever more of the hard."""
    easy, hard = partial(simulate, rng, skill=2.8), partial(simulate, rng, skill=1.6)
    test, test_strata = join([easy(EVEN, 600), hard(EVEN, n_hard)])
    mixes = np.linspace(MIX, LATER_MIX, 3)
    pairs = zip(mixes, (200, 500, 800), strict=True)
    parts, strata = zip(*(join([easy(m, 1000 - n), hard(m, n)]) for m, n in pairs), strict=True)
    target, by = join(parts)
    model = learn(test, kind, strata=test_strata)
    result = model.quantify(
        outputs(target, kind), by=by, strata=np.concatenate(strata), same_error_rates=True
    )
    return over_time(result, parts, mixes)


def many_strata(rng, kind):
    """Ten strata of 45 test items, from hard to easy."""
    skills = np.linspace(1.5, 3, 10)
    test, test_strata = join([simulate(rng, EVEN, 45, skill=skill) for skill in skills])
    target, strata = join([simulate(rng, MIX, 200, skill=skill) for skill in skills])
    result = learn(test, kind, strata=test_strata).quantify(outputs(target, kind), strata=strata)
    return in_both_scopes(result, target.sizes(), 2000 * MIX)


def sparse_audit(rng, kind, n_classes, n_groups, n_audited, selected=False):
    """An audit of a target on which the classifier has lost half its skill."""
    mix = 1 / np.arange(1, n_classes + 1)
    test = simulate(rng, np.full(n_classes, 1 / n_classes), 30 * n_classes, skill=3.0)
    parts = [simulate(rng, mix / mix.sum(), 2000 // n_groups, skill=1.5) for _ in range(n_groups)]
    target, by = join(parts)
    rows = rng.choice(2000, n_audited, replace=False)
    if selected:
        rows = select_audit(target.labels, n_audited // n_groups, by=by, random_state=rng)
    result = learn(test, kind).quantify(
        outputs(target, kind), by=by, audit=audit_column(target.classes, rows)
    )
    sizes = np.array([part.sizes() for part in parts])
    total = {"total": Trial.of(target.sizes(), result.total())}
    return total | ({"group": Trial.of(sizes, result)} if n_groups > 1 else {})


def audited_bursts(rng, kind):
    """Thirty whole bursts are labelled."""
    model, target = learn(simulate(rng, EVEN, 300), kind), simulate(rng, MIX, 2000, **BURSTS)
    audit = audit_column(target.classes, np.isin(target.bursts, rng.choice(200, 30, replace=False)))
    result = model.quantify(outputs(target, kind), audit=audit, clusters=target.bursts)
    return in_both_scopes(result, target.sizes(), 2000 * MIX)


def moved_features(rng, kind):
    """The feature's mean moves, the labelling rule stays, and the classifier is overconfident."""

    def draw(mean, n_items):
        logits = rng.normal(mean, 1.5, n_items)
        scores = 1 / (1 + np.exp(-2 * logits))
        classes = (rng.logistic(size=n_items) < logits).astype(int)
        return Items(classes, np.column_stack([1 - scores, scores]), np.arange(n_items))

    model, target = learn(draw(0, 500), kind, method="reclassification"), draw(1, 2000)
    return {"sample": Trial.of(target.sizes(), model.quantify(outputs(target, kind)))}


def cross_fitted(rng, kind, audited=False):
    test, target = simulate(rng, EVEN, 1000, **BURSTS), simulate(rng, MIX, 1500, **BURSTS)
    quantifier = BiasCorrectedQuantifier(
        DecisionTreeClassifier(min_samples_leaf=10, random_state=0),
        method="misclassification" if kind == "labels" else "auto",
        random_state=0,
    ).fit(test.probabilities, test.classes, groups=test.bursts)
    audit = None
    if audited:
        rows = select_audit(quantifier.predict(target.probabilities), 100, random_state=rng)
        audit = audit_column(target.classes, rows)
    result = quantifier.quantify(target.probabilities, clusters=target.bursts, audit=audit)
    return {"sample": Trial.of(target.sizes(), result)}


DESIGNS = {
    "weights": {
        "weighted test set": weighted_test_set,
        "weighted target": weighted_target,
        "weighted target, audit": partial(weighted_target, audited=True),
    },
    "clusters": {
        "bursts in both sets": clustered,
        "bursts in the test set": partial(clustered, in_target={}),
        "bursts in the target": partial(clustered, in_test={}),
        "bursts, 30 in the test set": partial(clustered, n_test=300),
        "bursts, over time": partial(series, in_bursts=True),
        "bursts, audited whole": audited_bursts,
        "bursts, cross-fitted": cross_fitted,
        "bursts, cross-fitted, audit": partial(cross_fitted, audited=True),
    },
    "strata": {
        "strata": stratified,
    },
    "thin or unseen strata": {
        "strata, one of 15 items": partial(stratified, n_hard=15),
        "strata, one unseen": partial(stratified, n_hard=0),
        "strata, ten small": many_strata,
    },
    "drift": {
        "drift": partial(series, last_skill=1.0),
    },
    "drift, with an audit": {
        "drift, audit": partial(series, last_skill=1.0, n_audited=100),
    },
    "sparse audits": {
        "audit of 50, 26 classes": partial(sparse_audit, n_classes=26, n_groups=1, n_audited=50),
        "audit of 200, 50 groups": partial(sparse_audit, n_classes=5, n_groups=50, n_audited=200),
        "audit of 10 a group": partial(
            sparse_audit, n_classes=5, n_groups=20, n_audited=200, selected=True
        ),
    },
    "moved features": {
        "reclassification, moved features": moved_features,
    },
}

INPUTS = ("labels", "probabilities")


def run(design, n_repeats: int) -> list[dict]:
    """A row for each quantity that the design estimates."""
    found: dict[str, dict] = {}
    for kind in INPUTS:
        rng = np.random.default_rng(0)
        repeats, alarms = [], 0
        for _ in range(n_repeats):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", DriftWarning)
                repeats.append(design(rng, kind))
            alarms += bool(caught)
        for quantity in repeats[0]:
            summary = summarise(repeat[quantity] for repeat in repeats)
            row = found.setdefault(quantity, {"quantity": quantity})
            row |= {f"{key}, {kind}": summary[key] for key in ("SE / RMSE", "coverage")}
    # Only probabilities, which come last, can show drift.
    return [row | {"drift warnings": alarms / n_repeats} for row in found.values()]


def report(quantities: pd.DataFrame) -> None:
    columns = {"designs": ("design", "nunique")}
    for kind in INPUTS:
        columns[f"SE / RMSE, {kind}"] = f"SE / RMSE, {kind}", span
        columns[f"lowest coverage, {kind}"] = f"coverage, {kind}", "min"
    columns["drift warnings"] = "drift warnings", "max"
    show("Simulated designs", quantities.groupby("kind", sort=False).agg(**columns))


def main() -> None:
    parser = command_line(__doc__, data=None, details=True)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--only", default="", help="run the designs whose name has this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    quantities = pd.DataFrame(
        {"kind": kind, "design": name} | row
        for kind, designs in DESIGNS.items()
        for name, design in designs.items()
        if options.only in name
        for row in run(design, options.repeats)
    )
    report(quantities)
    if options.details:
        show("Each design and quantity", quantities)


if __name__ == "__main__":
    main()
