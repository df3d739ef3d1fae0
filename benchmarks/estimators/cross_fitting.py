"""Measure cross-fitting under uneven folds, and cross-validation with strata.

    python -m benchmarks.estimators.cross_fitting

Two normal classes lie 1.5 standard deviations apart, and the classifier is naive Bayes, whose
threshold follows the class mix of its training rows. Each target has 1,000 positives in 5,000.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, RepeatedKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from benchmarks.shared.arguments import command_line
from benchmarks.shared.tables import show, span
from skbiascorr import BiasCorrectedQuantifier
from skbiascorr.evaluation import ClassSizesProtocol, cross_validate_quantifier

TRIALS = 300
SIZES = [4000, 1000]
METHODS = ("misclassification", "probabilistic")

UNEVEN = [(1500, 0.1)] + [(75, 0.6)] * 20
RISING = [(200, share) for share in np.linspace(0.05, 0.9, 6)]
CASES = {  # each site's items and share of positives, in order; cv; whether sites are groups
    "one large site and twenty small": (UNEVEN, "auto", True),
    "the same, GroupKFold": (UNEVEN, GroupKFold(5), True),
    "the same, leave one group out": (UNEVEN, LeaveOneGroupOut(), True),
    "a large site without positives": ([(1500, 0.0), *UNEVEN[1:]], "auto", True),
    "half the sites without positives": ([(100, 0.0), (100, 0.6)] * 6, LeaveOneGroupOut(), True),
    "TimeSeriesSplit, rising share": (RISING, TimeSeriesSplit(5), False),
    "TimeSeriesSplit, steady share": ([(1200, 0.4)], TimeSeriesSplit(5), False),
    "repeated unstratified folds": (
        [(300, 0.2)],
        RepeatedKFold(n_repeats=3, random_state=0),
        False,
    ),
}


def draw(rng, y: np.ndarray) -> np.ndarray:
    return (1.5 * y + rng.normal(size=len(y)))[:, None]


def draw_topics(rng, y: np.ndarray, topics: np.ndarray) -> np.ndarray:
    """Each of five topics shows the class in a feature of its own."""
    return 1.5 * np.eye(5)[topics] * (2 * y[:, None] - 1) + rng.normal(size=(len(y), 5))


def trials(case: str, method: str) -> Iterator:
    rng, truth = np.random.default_rng(0), np.repeat([0, 1], SIZES)
    for _ in range(TRIALS):
        if case in CASES:
            sites, cv, are_groups = CASES[case]
            y = np.concatenate([rng.random(n) < share for n, share in sites]).astype(int)
            groups = np.repeat(range(len(sites)), [n for n, _ in sites]) if are_groups else None
            X, target = draw(rng, y), draw(rng, truth)
        else:
            y, cv, groups = rng.integers(2, size=1000), "auto", None
            X = draw_topics(rng, y, np.arange(1000) // 200)
            target = draw_topics(rng, truth, rng.integers(5, size=len(truth)))
        quantifier = BiasCorrectedQuantifier(GaussianNB(), method=method, cv=cv)
        result = quantifier.fit(X, y, groups=groups).quantify(target)
        yield result.class_sizes[1], *result.confidence_intervals()[1]


def cross_fit() -> Iterator[dict]:
    for case, method in product([*CASES, "rows sorted by topic"], METHODS):
        errors, low, high = (np.array(list(trials(case, method))) - SIZES[1]).T / sum(SIZES)
        yield {
            "folds": "by site" if case in CASES and CASES[case][2] else "by row",
            "case": case,
            "method": method,
            "bias": errors.mean(),
            "coverage": np.mean((low <= 0) & (high >= 0)),
            "width": np.mean(high - low),
        }


def cross_validate() -> Iterator[dict]:
    protocol = ClassSizesProtocol(dict(enumerate(SIZES)), n_repeats=2)
    for n_strata, method in product((1, 2, 4), METHODS):
        rng, tables = np.random.default_rng(0), []
        for _ in range(TRIALS // 5):
            y = rng.integers(2, size=1000)
            strata = rng.integers(n_strata, size=1000) if n_strata > 1 else None
            quantifier = BiasCorrectedQuantifier(GaussianNB(), method=method, cv=2)
            table = cross_validate_quantifier(
                quantifier, draw(rng, y), y, protocol=protocol, strata=strata
            )
            tables.append(table[["covered", "width"]].mean())
        coverage, width = np.mean(tables, axis=0)
        yield {
            "strata": n_strata,
            "method": method,
            "coverage": coverage,
            "width": width / sum(SIZES),
        }


def report(cases: pd.DataFrame) -> None:
    table = cases.groupby(["folds", "method"], sort=False).agg(**{
        "cases": ("case", "size"),
        "largest bias": ("bias", lambda own: own.abs().max()),
        "coverage": ("coverage", "mean"),
        "lowest": ("coverage", "min"),
        "width": ("width", span),
    })  # fmt: skip
    show("Cross-fitting", table)


def main() -> None:
    options = command_line(__doc__, data=None, details=True).parse_args()
    warnings.simplefilter("ignore")
    cases = pd.DataFrame(cross_fit())
    report(cases)
    if options.details:
        show("Each case", cases)
    show("Cross-validation with irrelevant strata", cross_validate())


if __name__ == "__main__":
    main()
