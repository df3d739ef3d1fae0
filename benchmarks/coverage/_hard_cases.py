"""Simulated classifiers whose errors are hard to allow for, though every assumption holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

CLASSIFIERS = {
    "logistic": LogisticRegression(max_iter=500),
    "timid logistic": LogisticRegression(C=0.003),
    "forest": RandomForestClassifier(30, random_state=0),
    "naive Bayes": GaussianNB(),
    "neighbours": KNeighborsClassifier(),
}
POOL = 4000  # items of each class that a fitted classifier scores, from which all sets are drawn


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
        classes, looks = _draw_looks(sizes, self.rates, rng)
        means = np.eye(n_classes)
        means[0, 1] = means[1, 0] = self.similarity
        logits = self.skill * means[looks] + rng.standard_normal((len(looks), n_classes))
        return classes, softmax(1.5 * logits, axis=1)


@dataclass
class FittedCase:
    """An item has the normal features of a class drawn by `rates`, and a fitted model scores it."""

    name: str
    rates: np.ndarray
    test: np.ndarray
    target: np.ndarray
    classifier: str
    distance: float = 7.0  # between two classes' means, in standard deviations
    pair_distance: float = 7.0  # the same for the first two
    noisy_training: bool = False  # the model has seen these errors, so its scores foretell them

    @cached_property
    def pool(self) -> np.ndarray:
        rng, n_classes = np.random.default_rng(0), len(self.rates)
        means = np.eye(n_classes) * self.distance / 2**0.5
        means[1] = means[0] + (means[1] - means[0]) * self.pair_distance / self.distance

        def features(looks):
            return means[looks] + rng.standard_normal((len(looks), n_classes))

        rates = self.rates if self.noisy_training else np.eye(n_classes)
        classes, looks = _draw_looks(np.full(n_classes, 100), rates, rng)
        model = clone(CLASSIFIERS[self.classifier]).fit(features(looks), classes)
        scores = model.predict_proba(features(np.repeat(np.arange(n_classes), POOL)))
        return scores.reshape(n_classes, POOL, n_classes)

    def classify(self, sizes: np.ndarray, rng) -> tuple[np.ndarray, np.ndarray]:
        classes, looks = _draw_looks(sizes, self.rates, rng)
        return classes, self.pool[looks, rng.integers(POOL, size=len(looks))]


class OddCase(NamedTuple):
    """Two classes whose logits no recalibration of ours fits."""

    name: str
    logits: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    test: np.ndarray
    target: np.ndarray

    def classify(self, sizes: np.ndarray, rng) -> tuple[np.ndarray, np.ndarray]:
        classes = np.repeat([0, 1], sizes)
        return classes, expit(np.outer(self.logits(classes, rng), [-1, 1]))


def _draw_looks(sizes: np.ndarray, rates: np.ndarray, rng) -> tuple[np.ndarray, np.ndarray]:
    cells = np.repeat(np.arange(rates.size), rng.multinomial(sizes, rates).ravel())
    return np.divmod(cells, len(rates))


def _case(name, rates, test, target, classifier=None, **options) -> HardCase | FittedCase:
    test, target = (np.broadcast_to(sizes, len(rates)).astype(int) for sizes in (test, target))
    name = name.replace(" 1 test items", " 1 test item")
    if classifier is None:
        return HardCase(name, rates, test, target, **options)
    return FittedCase(f"{name}; {classifier}", rates, test, target, classifier, **options)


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


def hard_cases() -> Iterator[HardCase | OddCase]:
    for k, n, swapped in [(3, 25, 0.45), (3, 25, 0.3), (10, 25, 0.4), (3, 100, 0.4), (10, 5, 0.4)]:
        name = f"{k} classes, a pair with recall 0.5 and {swapped:.0%} swapped, {n} test items"
        yield _case(name, _with_pair(k, 0.5, swapped, 0.02), n, _pair_sizes(k, 1000))
    for k in (3, 10):
        name = f"{k} classes, a pair with overlapping scores, 25 test items"
        yield _case(name, np.eye(k), 25, _pair_sizes(k, 1000), skill=4.0, similarity=0.9)
    for k in (3, 10):
        name = f"{k} classes, a pair with nearly the same scores, 25 test items"
        yield _case(name, np.eye(k), 25, _pair_sizes(k, 100), similarity=0.95)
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
    odd_logits = {
        "flawless but timid scores": lambda y, rng: rng.normal(2 * y - 1, 0.1),
        "scores that differ mostly in spread": lambda y, rng: rng.normal(y / 2, 0.5 + 2 * y),
        "one with scores at both ends": lambda y, rng: rng.normal(
            np.where(y, rng.choice([3, -4], len(y), p=[0.8, 0.2]), -1), 0.5
        ),
    }
    for (name, logits), n in product(odd_logits.items(), (25, 200)):
        name = f"2 classes, {name}, {n} test items"
        yield OddCase(name, logits, np.array([n, n]), np.array([1800, 200]))


def fitted_cases() -> Iterator[FittedCase]:
    for k, apart, classifier in [
        (3, 0.1, "logistic"),
        (3, 0.6, "forest"),
        (6, 0.3, "naive Bayes"),
        (6, 1.0, "neighbours"),
        (10, 0.1, "forest"),
        (10, 1.0, "logistic"),
    ]:
        name = f"{k} classes, a pair {apart} deviations apart, 25 test items"
        yield _case(name, np.eye(k), 25, _pair_sizes(k, 300), classifier, pair_distance=apart)

    rates, sizes = _with_pair(30, 0.65, 0.35, 0.0), _pair_sizes(30, 100)
    name = "30 classes, a pair swapped 35% of the time"
    for classifier in ("logistic", "timid logistic", "forest"):
        yield _case(f"{name}, 100 test items", rates, 100, sizes, classifier)
    yield _case(f"{name}, in training too", rates, 100, sizes, "logistic", noisy_training=True)
    yield _case(f"{name}, others 4.5 apart", rates, 100, sizes, "logistic", distance=4.5)
    for k, n, error in [(30, 100, 0.35), (30, 100, 0.04), (30, 25, 0.1), (10, 25, 0.1)]:
        rates = np.eye(k)
        rates[0, :2] = 1 - error, error
        name = f"{k} classes, {error:.0%} confident errors in one, {n} test items"
        yield _case(name, rates, n, _pair_sizes(k, 100), "logistic")

    for k, n, error, classifier in [
        (2, 5, 0.3, "forest"),
        (2, 10, 0.25, "naive Bayes"),
        (3, 7, 0.25, "timid logistic"),
        (5, 10, 0.2, "forest"),
        (10, 5, 0.3, "logistic"),
        (10, 10, 0.2, "naive Bayes"),
        (3, 1, 0.2, "forest"),
        (10, 1, 0.3, "logistic"),
    ]:
        rates = (1 - error) * np.eye(k) + error * np.roll(np.eye(k), 1, axis=1)
        name = f"{k} classes, {error:.0%} taken for the next, {n} test items"
        yield _case(name, rates, n, _pair_sizes(k, 100), classifier)
