"""Cross-validated quantification, as a tidy table."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.parallel import delayed

from .._estimators.fit_data import FitData
from .._estimators.jobs import run_jobs
from .._estimators.sampled_targets import SampleResults
from .._estimators.splits import DEFAULT_SEED, Split, make_splits
from .._estimators.training import train_copy
from .._inputs.checks import are_probabilities, normal_quantile
from .._inputs.masks import is_labelled_raster, leave_out_masked
from .._model.error_model import ErrorModel
from ._metrics import distance_outside
from ._protocols import GroupsProtocol, SamplingProtocol, check_protocol
from ._scoring import INTERVAL_METRICS, POINT_METRICS, measure, run_protocol

if TYPE_CHECKING:
    import pandas as pd


def cross_validate_quantifier(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    protocol: SamplingProtocol | None = None,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    by: Any = None,
    confidence_level: float = 0.95,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """Fit a quantifier on each training fold, and test it on targets drawn from the rest.

    Each held-out fold is classified once, however many targets are drawn from it. It needs pandas.

    Parameters
    ----------
    estimator : estimator or None
        A quantifier or selector, or a pipeline or search that ends in one. A fitted classifier
        inside it stays as it is, and must not have been trained on `X`. With None, `X` is a
        classifier's saved labels or probabilities, and each fold builds an `ErrorModel`.
    X : array-like, sparse matrix, frame or list, with n_items rows
    y : array-like of shape (n_items,)
    protocol : SamplingProtocol, default=None
        How targets are drawn from each held-out fold. By default, `DirichletProtocol()`, or
        `GroupsProtocol()` with `by`.
    cv : int, float, splitter or list of splits, default=5
        A number of stratified folds, a fraction to hold out once, or the splits themselves.
    groups : array-like of shape (n_items,), default=None
        Clusters of dependent items. They reach the splitter, the quantifier and the protocol.
    strata : array-like of shape (n_items,), default=None
        A covariate for each of whose levels the quantifier learns error rates.
    by : array-like of shape (n_items,) or frame, default=None
        Natural groups, such as sites. The quantifier learns from some, and is tested on the others.
    confidence_level : float, default=0.95
    n_jobs : int, default=None
        How many folds to run at once. It does not change the result.
    random_state : int, RandomState instance or None, default=None
        Seeds the targets, and the shuffle of the items into folds. None is the same as 0.
    verbose : int, default=0
        Shows a progress bar. It needs tqdm.

    Returns
    -------
    pandas.DataFrame
        A row for each `fold`, `sample` and `class`, with `sample_size`, `true_size`,
        `estimated_size`, the uncorrected `output_count`, `error` and `uncorrected_error` (each
        minus the true size), `low`, `high`, `width`, `covered` and `has_repeats`. The last marks
        samples that needed more items than the fold holds. Their errors include the fold's own
        sampling noise, and their intervals are widened to match.

    See Also
    --------
    summarize_errors : Reduce the table to the usual metrics.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skbiascorr import BiasCorrectedQuantifier
    >>> X, y = load_iris(return_X_y=True)
    >>> table = cross_validate_quantifier(BiasCorrectedQuantifier(GaussianNB()), X, y, cv=2)
    >>> len(table)  # 2 folds, 100 samples, 3 classes
    600
    """
    import pandas as pd

    protocol = GroupsProtocol() if protocol is None and by is not None else check_protocol(protocol)
    normal_quantile(confidence_level)  # Refuses a level such as 95.
    columns = {"y": y, "groups": groups, "strata": strata, "by": by}
    if estimator is None:
        X, columns, _ = leave_out_masked(X, is_labelled_raster(y), columns)
    items = FitData.check(X, **columns)
    random_state = DEFAULT_SEED if random_state is None else random_state
    splits = make_splits(cv, items, random_state)
    seeds = check_random_state(random_state).randint(2**31 - 1, size=len(splits))
    jobs = [
        delayed(_evaluate_fold)(estimator, items, split, protocol, confidence_level, seed)
        for split, seed in zip(splits, seeds, strict=True)
    ]
    folds = run_jobs(jobs, n_jobs, "Evaluating", verbose)
    tables = [pd.DataFrame({"fold": fold, **columns}) for fold, columns in enumerate(folds)]
    return pd.concat(tables, ignore_index=True)


def summarize_errors(table: pd.DataFrame, *, confidence_level: float = 0.95) -> pd.DataFrame:
    """Reduce a table from `cross_validate_quantifier` to metrics on proportions.

    Parameters
    ----------
    table : pandas.DataFrame
        The whole table, or some of its samples.
    confidence_level : float, default=0.95
        The level at which the table's intervals were computed.

    Returns
    -------
    pandas.DataFrame
        A row for each metric, and the columns `corrected` and `uncorrected`. Uncorrected counts
        have no intervals, so their interval metrics are NaN.
    """
    import pandas as pd

    wide = table.pivot(index=["fold", "sample"], columns="class")
    true, estimated, counts, low, high = (
        wide[name].to_numpy(dtype=float)
        for name in ("true_size", "estimated_size", "output_count", "low", "high")
    )
    has_repeats = wide["has_repeats"].to_numpy(dtype=bool)[:, 0]
    corrected = SampleResults(true, estimated, counts, np.stack([low, high], axis=-1), has_repeats)
    uncorrected = replace(corrected, estimated_sizes=counts)
    return pd.DataFrame(
        {
            name: {m.__name__: measure(m, results, confidence_level) for m in metrics}
            for name, results, metrics in [
                ("corrected", corrected, POINT_METRICS + INTERVAL_METRICS),
                ("uncorrected", uncorrected, POINT_METRICS),
            ]
        }
    )


def _learn_outputs(items: FitData) -> ErrorModel:
    is_scored = are_probabilities(items.X)
    learn: Any = ErrorModel.from_probabilities if is_scored else ErrorModel.from_predictions
    return learn(items.y, items.X, strata=items.strata, clusters=items.groups, by=items.by)


def _evaluate_fold(
    estimator: Any,
    items: FitData,
    split: Split,
    protocol: SamplingProtocol,
    confidence_level: float,
    seed: int,
) -> dict[str, np.ndarray]:
    train, test = split
    labelled = items.take(train)
    fitted = _learn_outputs(labelled) if estimator is None else train_copy(estimator, labelled)
    classes, results = run_protocol(fitted, items.take(test), protocol, confidence_level, seed)
    true = results.true_sizes
    low, high = np.moveaxis(results.intervals, -1, 0)
    columns = {
        "sample": np.arange(len(true))[:, None],
        "class": classes,
        "sample_size": results.totals,
        "true_size": true,
        "estimated_size": results.estimated_sizes,
        "output_count": results.output_counts,
        "error": results.estimated_sizes - true,
        "uncorrected_error": results.output_counts - true,
        "low": low,
        "high": high,
        "width": high - low,
        "covered": distance_outside(true, results.intervals) == 0,
        "has_repeats": results.has_repeats[:, None],
    }
    return {name: np.broadcast_to(values, true.shape).ravel() for name, values in columns.items()}
