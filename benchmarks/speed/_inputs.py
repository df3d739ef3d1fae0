"""Simulated inputs for the speed benchmark, and the containers that they come in."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import softmax

from skbiascorr import ErrorModel


@dataclass(frozen=True)
class Shapes:
    """Sizes of the inputs. The first four are (classes, test items, items)."""

    small: tuple[int, int, int]
    large: tuple[int, int, int]
    wide: tuple[int, int, int]
    density: tuple[int, int, int]
    scored_groups: tuple[int, int, int]  # classes, items, groups
    natural_groups: tuple[int, int]  # items, groups
    labels: tuple[int, int]  # classes, items
    groups: tuple[int, int]  # classes, groups
    search: tuple[int, int, int]  # classes, features, rows
    features: tuple[int, int, int]  # classes, small and large number of items
    many_classes: int


SHAPES = {
    "tuned": Shapes(
        small=(3, 500, 1_000),
        large=(10, 10_000, 1_000_000),
        wide=(100, 20_000, 100_000),
        density=(10, 2_000, 100_000),
        scored_groups=(10, 600_000, 8_000),
        natural_groups=(1_000_000, 5_000),
        labels=(10, 10_000_000),
        groups=(10, 20_000),
        search=(10, 30, 30_000),
        features=(10, 1_000, 100_000),
        many_classes=1_000,
    ),
    "other": Shapes(
        small=(2, 200, 5_000),
        large=(26, 20_000, 300_000),
        wide=(60, 3_000, 250_000),
        density=(4, 1_500, 100_000),
        scored_groups=(4, 600_000, 8_000),
        natural_groups=(400_000, 3_000),
        labels=(40, 6_000_000),
        groups=(4, 50_000),
        search=(3, 150, 40_000),
        features=(4, 300, 200_000),
        many_classes=700,
    ),
}

CONTAINERS = {
    "numpy integer": lambda codes, names: codes,
    "numpy string": lambda codes, names: names[codes],
    "pandas integer": lambda codes, names: pd.Series(codes),
    "pandas string": lambda codes, names: pd.Series(pd.Series(names).array.take(codes)),
    "pandas categorical": lambda codes, names: pd.Series(pd.Categorical.from_codes(codes, names)),
    "polars integer": lambda codes, names: pl.Series(codes),
    "polars string": lambda codes, names: pl.Series(names).gather(codes),
    "polars categorical": lambda codes, names: pl.Series(names, dtype=pl.Categorical).gather(codes),
}


@dataclass(frozen=True)
class Classified:
    """Items with a feature for each class, and an overconfident classifier's outputs for them."""

    y: np.ndarray
    n_classes: int
    seed: int

    @cached_property
    def X(self) -> np.ndarray:
        X = np.random.default_rng(self.seed).standard_normal((len(self.y), self.n_classes))
        X[np.arange(len(X)), self.y] += 2.5
        return X

    @cached_property
    def probabilities(self) -> np.ndarray:
        return softmax(3 * self.X + np.linspace(0, 1, self.n_classes), axis=1)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)


@dataclass(frozen=True)
class Problem:
    """A balanced test set, and a target with another class mix."""

    test: Classified
    target: Classified

    @property
    def n_classes(self) -> int:
        return self.test.n_classes

    def model(self, probabilities: bool = False, **options) -> ErrorModel:
        if probabilities:
            return ErrorModel.from_probabilities(self.test.y, self.test.probabilities, **options)
        return ErrorModel.from_predictions(self.test.y, self.test.predicted, **options)


@lru_cache(maxsize=4)
def simulate(n_classes: int, n_test: int, n_items: int) -> Problem:
    rng = np.random.default_rng(0)
    test = rng.permutation(n_test) % n_classes
    target = rng.choice(n_classes, n_items, p=rng.dirichlet(np.full(n_classes, 2)))
    return Problem(Classified(test, n_classes, 1), Classified(target, n_classes, 2))


def contain(codes: np.ndarray, n_classes: int, container: str):
    """Return class codes as labels in one of `CONTAINERS`."""
    return CONTAINERS[container](codes, np.array([f"class {code:02}" for code in range(n_classes)]))


def group_counts(problem: Problem, n_groups: int) -> np.ndarray:
    """Return the output counts of groups of 500 items, each with its own class mix."""
    rng = np.random.default_rng(0)
    mixes = rng.dirichlet(np.ones(problem.n_classes), n_groups)
    return rng.multinomial(500, mixes @ problem.model().error_rates)
