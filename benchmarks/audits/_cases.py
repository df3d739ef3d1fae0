"""Targets to audit, each with a small test set that was labelled beforehand."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.shared.groups import HALF_OF, PARTS, Case, audit_column, load_cases
from benchmarks.shared.pools import load_pools
from benchmarks.shared.seeds import seeded
from skbiascorr import ErrorModel, Quantification

VARIANTS = ("as it is", "one rare class", "confidently wrong")
MOST_ITEMS = 5_000
TEST_ITEMS_PER_CLASS, FEWEST_TEST_ITEMS = 25, 100
RARE_SHARE = 0.015
WRONG_SHARE = 0.1


@dataclass(frozen=True)
class AuditCase:
    """`inputs` are probabilities, or else predicted labels. Errors count for `scored` classes."""

    test_classes: np.ndarray
    test_inputs: np.ndarray
    classes: np.ndarray
    inputs: np.ndarray
    scored: np.ndarray

    @property
    def n_classes(self) -> int:
        return len(self.scored)

    @property
    def shares(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=self.n_classes) / len(self.classes)

    @cached_property
    def scores(self) -> np.ndarray:
        return self.inputs if self.inputs.ndim == 2 else np.eye(self.n_classes)[self.inputs]

    @cached_property
    def model(self) -> ErrorModel:
        has_probabilities = self.inputs.ndim == 2
        learn = ErrorModel.from_probabilities if has_probabilities else ErrorModel.from_predictions
        return learn(self.test_classes, self.test_inputs, labels=range(self.n_classes))

    def audited(self, rows: np.ndarray) -> Quantification:
        return self.model.quantify(self.inputs, audit=audit_column(self.classes, rows))

    @cached_property
    def unaudited(self) -> Quantification:
        return self.model.quantify(self.inputs)


def load_sources(data: Path, parts=tuple(PARTS)) -> Iterator[tuple[str, Case]]:
    """Yield each part's classifiers. Those without natural groups have a single one."""
    for part in parts:
        for pool in load_pools(data, [HALF_OF[part]], ["main"]):
            outputs = pool.probabilities.argmax(axis=1)
            groups = np.zeros_like(outputs)
            yield part, Case(pool.name, pool.classes, outputs, groups, pool.probabilities)
        for case in load_cases(data, [part]):
            yield part, replace(case, name=f"{case.name}.groups")


def split(source: Case, variant: str, repeat: int) -> AuditCase:
    """Draw a test set and a target. With natural groups they come from different ones.

    - "one rare class": the target's smallest class is thinned, and it alone is scored.
    - "confidently wrong": a tenth of the target, whatever its scores, gets the next class.
    """
    rng = seeded(source.name, repeat)
    n_classes, rows = source.n_classes, rng.permutation(len(source.classes))
    n_test = max(TEST_ITEMS_PER_CLASS * n_classes, FEWEST_TEST_ITEMS)
    is_test_group = rng.permutation(source.n_groups) < max(source.n_groups / 3, 1)
    two_of_each = [rows[source.classes[rows] == label][:2] for label in range(n_classes)]
    test = np.union1d(rows[is_test_group[source.groups[rows]]][:n_test], np.hstack(two_of_each))
    target = rows[~np.isin(rows, test)]
    if source.n_groups > 1:
        target = target[~is_test_group[source.groups[target]]]
    target, scored = target[:MOST_ITEMS], np.ones(n_classes, bool)
    if variant == "one rare class":
        scored = np.arange(n_classes) == np.bincount(source.classes).argmin()
        is_rare = scored[source.classes[target]]
        target = target[~is_rare | (is_rare.cumsum() <= RARE_SHARE * (~is_rare).sum())]
    classes = source.classes[target]
    if variant == "confidently wrong":
        classes = (classes + (rng.random(len(target)) < WRONG_SHARE)) % n_classes
    inputs = source.inputs
    return AuditCase(source.classes[test], inputs[test], classes, inputs[target], scored)
