"""Score each candidate of a selection, and lay the scores out as `cv_results_`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._inputs.labels import factorize
from .._model.error_model import ErrorModel
from .._statistics.arrays import ratio
from .._statistics.error_rates import Volume
from .cross_fitting import Fold, PooledFolds
from .predictions import Predictions

CRITERIA = ("determinant", "ratio_to_tp_determinant", "variance")
COLUMNS = (*CRITERIA, "log_determinant", "accuracy")


@dataclass(frozen=True)
class Rating:
    """One candidate's columns of `cv_results_`, and a key that sorts better candidates later."""

    columns: dict[str, float]
    key: tuple[float, ...]
    fit_time: float

    @classmethod
    def of(cls, model: ErrorModel, folds: list[Fold], criterion: str) -> Rating:
        counts = model.confusion_matrix
        is_probabilistic = model.method == "probabilistic"
        volume = Volume.of(
            model.error_rates if is_probabilistic else ratio(counts, counts.sum(axis=1)[:, None])
        )
        # A class without true positives leaves a row of zeros, which lowers the rank.
        ratio_volume = Volume.of(ratio(counts, counts.diagonal()[:, None]))
        columns = {
            "determinant": volume.determinant,
            "ratio_to_tp_determinant": ratio_volume.determinant,
            "variance": -model.predicted_variance,
            "log_determinant": volume.log_determinant,
            "accuracy": counts.trace() / counts.sum(),
        }
        keys: dict[str, tuple[float, ...]] = {
            "determinant": volume,
            "ratio_to_tp_determinant": ratio_volume,
            # Singular matrices all have infinite variance.
            "variance": (columns["variance"], *volume),
        }
        return cls(columns, keys[criterion], float(np.mean([fold.fit_time for fold in folds])))

    @classmethod
    def failure(cls, error_score: float) -> Rating:
        """Rate a candidate that raised. It sorts before all others, whatever its score."""
        return cls(dict.fromkeys(COLUMNS, error_score), (), np.nan)


def with_one_hot_probabilities(pooled: PooledFolds) -> PooledFolds:
    """Restate labels as probabilities, to rate them on the scale of candidates that have some."""
    columns, codes = factorize(pooled.outputs.predicted_labels(), "the classifier's outputs")
    return replace(pooled, outputs=Predictions(columns, [np.eye(len(columns))[codes]], None))


def tabulate(params: list[dict[str, Any]], ratings: list[Rating], criterion: str) -> dict[str, Any]:
    """Return a dict of columns with a row per candidate, as `GridSearchCV.cv_results_` is."""
    table: dict[str, Any] = {"params": params}
    for row, setting in enumerate(params):
        for name, value in setting.items():
            if f"param_{name}" not in table:
                table[f"param_{name}"] = np.ma.masked_all(len(params), dtype=object)
            table[f"param_{name}"].data[row] = value
            table[f"param_{name}"].mask[row] = False
    table["mean_fit_time"] = np.array([rating.fit_time for rating in ratings])
    for name in COLUMNS:
        table[name] = np.array([rating.columns[name] for rating in ratings], dtype=float)
    table["mean_test_score"] = table[criterion].copy()
    table["rank_test_score"] = np.array(
        [1 + sum(other.key > rating.key for other in ratings) for rating in ratings], dtype=np.int32
    )
    return table
