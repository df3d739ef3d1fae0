"""Simulated classifiers whose errors are hard to allow for, though every assumption holds."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import softmax


class HardCase(NamedTuple):
    """An item looks like a class drawn by `rates`, and scores `skill` higher for that class."""

    name: str
    rates: np.ndarray
    test: np.ndarray  # items of each class
    target: np.ndarray
    skill: float = 6.0
    similarity: float = 0.0  # the share of that lead that the first two classes give each other

    def classify(self, sizes: np.ndarray, rng) -> tuple[np.ndarray, np.ndarray]:
        n_classes = len(self.rates)
        cells = np.repeat(np.arange(n_classes**2), rng.multinomial(sizes, self.rates).ravel())
        classes, looks = np.divmod(cells, n_classes)
        means = np.eye(n_classes)
        means[0, 1] = means[1, 0] = self.similarity
        logits = self.skill * means[looks] + rng.standard_normal((len(looks), n_classes))
        return classes, softmax(1.5 * logits, axis=1)


def _case(name, rates, test, target, **options) -> HardCase:
    test, target = (np.broadcast_to(sizes, len(rates)).astype(int) for sizes in (test, target))
    return HardCase(name, rates, test, target, **options)


def _even_errors(n_classes: int, error: float) -> np.ndarray:
    return np.where(np.eye(n_classes), 1 - error, error / (n_classes - 1))


def _with_pair(n_classes: int, recall: float, swapped: float, error: float) -> np.ndarray:
    """The first two classes are taken for each other, and the rest seldom err."""
    rates = _even_errors(n_classes, error)
    rates[:2] = max(1 - recall - swapped, 0) / (n_classes - 2)
    rates[:2, :2] = [[recall, swapped], [swapped, recall]]
    return rates


def _pair_sizes(n_classes: int, others: int) -> np.ndarray:
    return np.array([2000, 100] + [others] * (n_classes - 2))


def hard_cases() -> Iterator[HardCase]:
    for k, n, swapped in [(3, 25, 0.45), (3, 25, 0.3), (10, 25, 0.4), (3, 100, 0.4), (10, 5, 0.4)]:
        name = f"{k} classes, a pair with recall 0.5 and {swapped:.0%} swapped, {n} test items"
        yield _case(name, _with_pair(k, 0.5, swapped, 0.02), n, _pair_sizes(k, 1000))
    for k in (3, 10):
        name = f"{k} classes, a pair with overlapping scores, 25 test items"
        yield _case(name, np.eye(k), 25, _pair_sizes(k, 1000), skill=4.0, similarity=0.9)
    for k, n, swapped in [(30, 100, 0.35), (30, 25, 0.35), (30, 100, 0.1), (10, 50, 0.2)]:
        name = f"{k} classes, a pair swapped {swapped:.0%} of the time, {n} test items"
        yield _case(name, _with_pair(k, 1 - swapped, swapped, 0.0), n, _pair_sizes(k, 100))
    for k, n, error in product((2, 5), (5, 10), (0.2, 0.3)):
        name = f"{k} classes, {error:.0%} confident errors, {n} test items"
        yield _case(name, _even_errors(k, error), n, [1600] + [400 // (k - 1)] * (k - 1))
    for n, error in [(5, 0.2), (10, 0.2), (25, 0.08), (100, 0.02)]:
        name = f"3 classes, {error:.0%} confident errors in one, {n} test items"
        rates = np.array([[1 - error, error, 0], [0, 1, 0], [0, 0, 1]])
        yield _case(name, rates, n, [1400, 300, 300])
    yield _case(
        "2 classes, 20% confident errors, 5 test items of one",
        _even_errors(2, 0.2),
        [5, 200],
        [1000, 1000],
    )
    for k, n in product((2, 4), (1, 2)):
        yield _case(
            f"{k} classes, 20% confident errors, {n} test items",
            _even_errors(k, 0.2),
            n,
            [1400] + [200] * (k - 1),
        )
        yield _case(
            f"{k} classes, overlapping scores, {n} test items",
            np.eye(k),
            n,
            [1400] + [200] * (k - 1),
            skill=1.5,
        )
