"""Items in groups with their answers under each design, simulated or real."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from benchmarks.shared.groups import (
    PART_OF,
    Case,
    by_default,
    draws,
    from_audit,
    from_test_set,
    load_cases,
)
from skbiascorr import ErrorModel, Quantification, quantify_audited

SIMULATED = (
    "labels", "probabilities", "from target", "strata", "clusters", "weights", "audit",
    "clustered audit", "pooled audit", "keys", "pooled audit, quirks", "keys, quirks",
)  # fmt: skip
REAL = ("audit-8", "audit-25", "unpooled-25", "new-groups", "no-keys")


class Answer(NamedTuple):
    """A result with groups, and the true (groups, classes, outputs) that it estimates."""

    result: Quantification
    cells: np.ndarray
    population: np.ndarray | None = None  # the same for what the items were drawn from


def classify(rng, classes: np.ndarray, n_classes: int, skill, quirks=0.0) -> np.ndarray:
    """Probabilities that favour the true class by `skill`, and its neighbours by a third of it."""
    distances = np.abs(np.arange(n_classes) - classes[:, None])
    logits = np.reshape(skill, (-1, 1)) * ((distances == 0) + (distances == 1) / 3)
    return softmax(2 * (logits + quirks + rng.standard_normal(logits.shape)), axis=1)


def cells_of(classes, outputs, groups, n_classes: int, weights=1.0) -> np.ndarray:
    cells = np.zeros((groups.max() + 1, n_classes, n_classes))
    np.add.at(cells, (groups, classes, outputs), weights)
    return cells[cells.any(axis=(1, 2))]


def simulate(design: str, rng: np.random.Generator, n_classes: int = 5) -> Answer:
    """Groups of 600 items. With quirks, the classifier favours other classes in each."""
    name, (design, _, quirky) = design, design.partition(", ")
    is_pooled = design in ("pooled audit", "keys")
    n_groups, size = (12 if is_pooled else 1 if design == "from target" else 3), 600
    skill, n_labels = rng.uniform(1.8, 3.5), rng.choice([30, 100])
    mixes = rng.dirichlet(np.full(n_classes, 2.0), n_groups)

    def items(mixes: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
        classes = np.concatenate([rng.choice(n_classes, size, p=mix) for mix in mixes])
        groups, rows = np.repeat(np.arange(len(mixes)), size), np.arange(len(classes))
        own = skill - 0.8 * (rows % 2) * (design == "strata")
        if "cluster" in design:
            own = own + rng.normal(0, 0.8, len(rows))[rows // 5]
        quirks = rng.normal(0, 0.3 if quirky else 0, (len(mixes), n_classes))[groups]
        return classes, classify(rng, classes, n_classes, own, quirks), groups, rows

    classes, probabilities, groups, rows = items(mixes, size)
    outputs = probabilities.argmax(axis=1)
    weights = rng.lognormal(0, 0.7, len(rows)) if design == "weights" else np.ones(len(rows))
    cells = cells_of(classes, outputs, groups, n_classes, weights)
    population = None
    if design in ("labels", "probabilities", "audit", "from target"):
        many = np.repeat(np.arange(n_classes), 10_000)
        said = classify(rng, many, n_classes, skill).argmax(axis=1)
        rates = cells_of(many, said, 0 * many, n_classes) / 10_000
        population = size * mixes[..., None] * rates

    options = {"clusters": rows // 5} if "cluster" in design else {}
    if "audit" in design:
        labels = np.where(rows % size < (20 if is_pooled else 2 * n_labels), classes, np.nan)
        options |= {"classes": range(n_classes), "pool_groups": is_pooled}
        return Answer(quantify_audited(outputs, labels, by=groups, **options), cells, population)
    if design == "from target":
        first = np.unique(classes, return_index=True)[1]
        if len(first) < n_classes or first.max() >= 3 * n_labels:
            return simulate(name, rng, n_classes)
        test = classes[: 3 * n_labels], outputs[: 3 * n_labels]
        model = ErrorModel.from_predictions(*test, test_set="from_target")
        return Answer(model.quantify(outputs, by=groups), cells, population)

    test_mixes = (
        rng.dirichlet(np.full(n_classes, 2.0), 10) if is_pooled else mixes[:1] * 0 + 1 / n_classes
    )
    truth, scores, keys, test_rows = items(test_mixes, n_labels * (1 if is_pooled else n_classes))
    of_test = {
        "keys": {"by": keys + n_groups},
        "strata": {"strata": test_rows % 2},
        "clusters": {"clusters": test_rows // 5},
    }.get(design, {})
    options |= {"strata": {"strata": rows % 2}, "weights": {"sample_weight": weights}}.get(
        design, {}
    )
    if design == "probabilities":
        model, outputs = ErrorModel.from_probabilities(truth, scores), probabilities
    else:
        model = ErrorModel.from_predictions(truth, scores.argmax(axis=1), **of_test)
    result = model.quantify(outputs, by=groups, same_error_rates=not is_pooled, **options)
    return Answer(result, cells, population)


def real_answers(case: Case, design: str, repeats: int) -> Iterator[Answer]:
    for rows in draws(case, design.replace("unpooled", "audit"), repeats):
        if design.startswith("unpooled"):
            result = from_audit(case, rows, pool_groups=False)
        elif design == "no-keys":
            result = from_test_set(case, rows, keys=False)
        else:
            result = by_default(case, rows)
        outputs = case.outputs if case.probabilities is None else case.probabilities.argmax(axis=1)
        columns = (column[rows.target] for column in (case.classes, outputs, case.groups))
        yield Answer(result, cells_of(*columns, case.n_classes))


def real_cases(data: Path, parts) -> Iterator[tuple[str, Case]]:
    return ((PART_OF[case.name], case) for case in load_cases(data, parts))
