"""Reading the benchmark data, and keeping slow results under `.cache/`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

CACHE = Path(__file__).resolve().parents[2] / ".cache"


def cached_arrays(name: str, compute: Callable[[], dict]) -> dict[str, np.ndarray]:
    """The arrays kept under this name, which are computed on first use."""
    path = CACHE / f"{name}.npz"
    if not path.exists():
        arrays = compute()
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, **arrays)
    with np.load(path) as saved:
        return dict(saved)


def read_table(data: Path, name: str, fewest_a_class: int = 1) -> tuple[pd.DataFrame, np.ndarray]:
    """A tabular data set's features, and the index of each row's class."""
    table = pd.read_csv(data / "tabular" / f"{name}.csv.gz", dtype={"label": str})
    table = table[table["label"].map(table["label"].value_counts()) >= fewest_a_class]
    classes = pd.factorize(table.pop("label"), sort=True)[0]
    return table, classes
