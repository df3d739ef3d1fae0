"""Score each candidate of a selection, and lay the scores out as `cv_results_`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._inputs.labels import encode, factorize
from .._model.error_model import ErrorModel
from .._statistics.arrays import Floats, ratio
from .._statistics.error_rates import Volume, error_rates, predicted_variance
from .._statistics.samples import LabelledSample
from .classifiers import Predictions
from .cross_fitting import Fold, PooledFolds

CRITERIA = ("determinant", "ratio_to_tp_determinant", "variance")
COLUMNS = (*CRITERIA, "log_determinant", "accuracy")


@dataclass(frozen=True)
class Rating:
    """One candidate's columns of `cv_results_`, and a key that sorts better candidates later."""

    columns: dict[str, float]
    key: tuple[float, ...]
    fit_time: float

    @classmethod
    def of(cls, sample: LabelledSample, folds: list[Fold], criterion: str) -> Rating:
        counts, is_probabilistic = sample.confusion, sample.scores is not None
        rates = error_rates(sample, "probabilistic") if is_probabilistic else sample.rates
        volume = Volume.of(rates)
        # A class without true positives leaves a row of zeros, which lowers the rank.
        ratio_volume = Volume.of(ratio(counts, counts.diagonal()[:, None]))
        columns = {
            "determinant": volume.determinant,
            "ratio_to_tp_determinant": ratio_volume.determinant,
            "variance": -predicted_variance(sample, is_probabilistic),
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


def score_rows(
    pooled: PooledFolds, model: ErrorModel, use_one_hot: bool
) -> tuple[LabelledSample, Floats]:
    """Return a candidate's test set, and what each of its rows adds to the determinant.

    That is 1 for a right label, or the quadratic score of the recalibrated probabilities. With two
    classes, the mean over the classes of either estimates (1 + determinant) / 2.
    """
    y, predicted = pooled.items.y[pooled.rows], pooled.outputs.predicted_labels()
    if use_one_hot and model.method != "probabilistic":
        # Labels are restated, to rate them on the scale of the candidates with probabilities.
        columns, codes = factorize(predicted, "the classifier's outputs")
        one_hot = Predictions(columns, [np.eye(len(columns))[codes]], [predicted])
        model = replace(pooled, outputs=one_hot).learn_errors(labels=model.classes)
    sample = model._sample
    if model.method != "probabilistic":
        true, given = (encode(each, model.outputs, "y", "an output") for each in (y, predicted))
        return replace(sample, scores=None), (true == given).astype(float)
    assert sample.scores is not None
    own = sample.scores[np.arange(len(sample.classes)), sample.classes]
    scores = np.zeros(len(y))
    is_kept = slice(None) if pooled.weights is None else pooled.weights > 0
    scores[is_kept] = 2 * own - (sample.scores**2).sum(axis=1)
    return sample, scores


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
