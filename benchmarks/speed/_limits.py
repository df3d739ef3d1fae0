"""The largest problems that the library accepts, for their memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.speed._inputs import group_counts, simulate
from skbiascorr import quantify_audited

ITEMS_A_GROUP = 50


def list_limits() -> Iterator[tuple[str, Callable[[], Callable]]]:
    """Each call returns the array that was asked for."""
    for n_classes, n_groups in ((100, 9_900), (10, 990_000)):
        for of in ("class_sizes", "error_decomposition"):
            name = f"Counts: {n_groups:,} groups of {n_classes} classes, intervals of {of}"
            yield name, partial(_counts, n_classes, n_groups, of)
    for design, n_groups in (
        ("Probabilities", 9_900),
        ("Labels, test set with keys", 9_900),
        ("Labels, pooled audit", 1_000),
        ("Labels, audit of each group", 1_000),
    ):
        name = f"{design}: {n_groups:,} groups of 100 classes, intervals"
        yield name, partial(_items, design, n_groups)


def _counts(n_classes: int, n_groups: int, of: str) -> Callable:
    problem = simulate(n_classes, 200 * n_classes, 1)
    model, counts = problem.model(), group_counts(problem, n_groups)
    return lambda: model.quantify_counts(counts).confidence_intervals(of=of)


def _items(design: str, n_groups: int) -> Callable:
    problem = simulate(100, 3_000, ITEMS_A_GROUP * n_groups)
    test, target = problem.test, problem.target
    outputs = target.probabilities if design == "Probabilities" else target.predicted
    by, ranks = np.divmod(np.arange(len(outputs)), ITEMS_A_GROUP)
    if "audit" in design:
        audit = np.where(ranks < 10, target.y, np.nan)
        ask = partial(quantify_audited, outputs, audit, pool_groups="pooled" in design)
    else:
        keys = -1 - 10 * (test.y == test.predicted) - np.arange(len(test.y)) % 15
        model = problem.model(design == "Probabilities", by=keys if "keys" in design else None)
        ask = partial(model.quantify, outputs)
    return lambda: ask(by=by).confidence_intervals()
