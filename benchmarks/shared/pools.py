"""Benchmark cases: a classifier's held-out probabilities, and seeded draws from them."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.shared.files import cached_arrays, read_table
from benchmarks.shared.seeds import seeded

# Split by size and number of classes before any result was seen. Tune on the first half only.
TABLES = {
    "tuning": [
        "adult", "dry-bean", "electricity", "letter", "mammography", "nursery", "optdigits",
        "spambase", "wine-quality",
    ],
    "confirmation": [
        "bank", "page-blocks", "pendigits", "phoneme", "reuters-r8", "satimage", "shuttle",
        "splice",
    ],
}  # fmt: skip
SAVED_OUTPUTS = {"tuning": ["cifar10", "imdb"], "confirmation": ["20news", "cifar10_vgg", "mnist"]}
CLASSIFIERS = {
    "main": {
        "logistic": lambda: make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "forest": lambda: RandomForestClassifier(random_state=0),
        "bayes": GaussianNB,
    },
    "other": {
        "boosting": lambda: HistGradientBoostingClassifier(max_iter=50, random_state=0),
        "neighbours": lambda: make_pipeline(StandardScaler(), KNeighborsClassifier(10)),
        "network": lambda: make_pipeline(StandardScaler(), MLPClassifier((32,), random_state=0)),
        "weak-linear": lambda: make_pipeline(StandardScaler(), LogisticRegression(C=1e-3)),
    },
}
TEST_ITEMS_PER_CLASS = (25, 200)
TARGET_SIZES = (1_000, 10_000)
SHIFTS = ("dirichlet-1", "dirichlet-0.25", "mild")


@dataclass(frozen=True)
class Pool:
    """The held-out items of one classifier on one data set."""

    data_set: str
    classifier: str
    half: str
    family: str
    classes: np.ndarray
    probabilities: np.ndarray
    training_mix: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.data_set}.{self.classifier}"

    @property
    def n_classes(self) -> int:
        return self.probabilities.shape[1]


@dataclass(frozen=True)
class Target:
    """The rows of a pool that make up one target set."""

    shift: str
    rows: np.ndarray
    class_sizes: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        return self.class_sizes / len(self.rows)


def load_pools(data: Path, halves=tuple(TABLES), families=tuple(CLASSIFIERS)) -> Iterator[Pool]:
    """Yield the pools, training each classifier on first use."""
    for family, half in product(families, halves):
        for data_set, classifier in product(TABLES[half], CLASSIFIERS[family]):
            arrays = held_out(data, data_set, classifier, CLASSIFIERS[family][classifier]())
            yield Pool(data_set, classifier, half, family, **arrays)
        for data_set in SAVED_OUTPUTS[half] if family == "main" else ():
            saved = np.load(data / "outputs" / f"{data_set}.npz")
            classes, probabilities = saved["y_true"].astype(int), saved["proba"].astype(float)
            probabilities /= probabilities.sum(axis=1, keepdims=True)
            # The training sets are not at hand, but were split from the same collections.
            yield Pool(data_set, "saved", half, family, classes, probabilities, _mix(classes))


def held_out(data: Path, data_set: str, name: str, classifier) -> dict[str, np.ndarray]:
    """The arrays of a pool, which are kept under the classifier's name."""
    classify = partial(_classify_held_out, data, data_set, classifier)
    return cached_arrays(f"pools/{data_set}.{name}", classify)


def draw(pool: Pool, items_per_class: int, repeat: int) -> tuple[np.ndarray, list[Target]]:
    """Draw the rows of one test set, and one target of each size under each shift.

    Both come from the same pool with replacement, so that the pool is the population and its
    finite size adds no variance of its own.
    """
    rng = seeded(pool.name, items_per_class, repeat)
    n_classes, natural_mix = pool.n_classes, _mix(pool.classes)

    # No method can learn about a class without seeing it, so each gets at least two items.
    test_sizes = np.maximum(rng.multinomial(items_per_class * n_classes, natural_mix), 2)
    test_rows = rows_with(pool, test_sizes, rng)
    targets = []
    for size, shift in product(TARGET_SIZES, SHIFTS):
        if shift == "mild":
            mix = 0.8 * natural_mix + 0.2 * rng.dirichlet(np.ones(n_classes))
        else:
            mix = rng.dirichlet(np.full(n_classes, float(shift.removeprefix("dirichlet-"))))
        class_sizes = rng.multinomial(size, mix)
        targets.append(Target(shift, rows_with(pool, class_sizes, rng), class_sizes))
    return test_rows, targets


def rows_with(pool: Pool, class_sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw so many rows of each class, with replacement and in random order."""
    rows = [rng.choice(np.flatnonzero(pool.classes == c), n) for c, n in enumerate(class_sizes)]
    return rng.permutation(np.concatenate(rows))


def stack(targets: list[Target]) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of all the targets and each row's target, to quantify them in one call."""
    groups = np.repeat(np.arange(len(targets)), [len(target.rows) for target in targets])
    return np.concatenate([target.rows for target in targets]), groups


def _mix(classes: np.ndarray) -> np.ndarray:
    return np.bincount(classes) / len(classes)


def _classify_held_out(data: Path, data_set: str, classifier) -> dict[str, np.ndarray]:
    table, classes = read_table(data, data_set, fewest_a_class=250)
    X_train, X_held_out, y_train, y_held_out = train_test_split(
        table.to_numpy(float),
        classes,
        train_size=min(len(table) // 4, 3_000),
        stratify=classes,
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        classifier.fit(X_train, y_train)
    return {
        "classes": y_held_out,
        "probabilities": classifier.predict_proba(X_held_out),
        "training_mix": _mix(y_train),
    }
