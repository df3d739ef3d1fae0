"""Data sets in time order: train and test on the first third, then cut the rest into windows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.shared.files import cached_arrays, read_table
from benchmarks.shared.pools import CLASSIFIERS

WINDOW = 1_500


class Stream(NamedTuple):
    data_set: str
    classifier: str
    test_classes: np.ndarray
    test_probabilities: np.ndarray
    classes: np.ndarray
    probabilities: np.ndarray

    @property
    def windows(self) -> np.ndarray:
        return np.arange(len(self.classes)) // WINDOW

    @property
    def sizes(self) -> np.ndarray:
        return pd.crosstab(self.windows, self.classes).to_numpy()


def load_streams(data: Path) -> Iterator[Stream]:
    for data_set, classifier in product(("bank", "electricity"), CLASSIFIERS["main"]):
        classify = partial(_classify_in_order, data, data_set, classifier)
        arrays = cached_arrays(f"streams/{data_set}.{classifier}", classify)
        yield Stream(data_set, classifier, *arrays.values())


def _classify_in_order(data: Path, data_set: str, classifier: str) -> dict[str, np.ndarray]:
    table, y = read_table(data, data_set)
    X, start = table.to_numpy(float), len(y) // 3
    later = slice(start, len(y) - (len(y) - start) % WINDOW)
    train, test = train_test_split(
        np.arange(start), test_size=0.5, stratify=y[:start], random_state=0
    )
    classify = CLASSIFIERS["main"][classifier]().fit(X[train], y[train]).predict_proba
    arrays = y[test], classify(X[test]), y[later], classify(X[later])
    return dict(zip(Stream._fields[2:], arrays, strict=True))
