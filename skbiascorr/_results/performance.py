"""How well the classifier did in the target, and what each figure rests on."""

from typing import TYPE_CHECKING

import numpy as np

from .._inputs.groups import Groups
from .._inputs.labels import Labels
from .._statistics.arrays import Floats
from .._statistics.intervals import performance
from .._statistics.methods.correct import Settings
from .._statistics.methods.estimate import Estimate
from .._warnings import warn
from .formatting import tidy_frame

if TYPE_CHECKING:
    import pandas as pd


def basis(estimate: Estimate, settings: Settings, metric: str) -> str:
    """Whether a metric is measured in the target, modelled, assumed, or implied by that."""
    assumed = performance.assumed_metric(estimate)
    if assumed is None:
        return "measured" if estimate.target.audited else "modelled"
    if settings.from_target and estimate.target.matches is None:  # it is a sample of this target
        return "measured"
    return "assumed" if metric == assumed else "implied"


def metric_values(estimate: Estimate, settings: Settings, metric: str) -> Floats:
    """With a first axis of groups."""
    _warn_if_assumed(estimate, settings, metric)
    values = performance.values(estimate, metric)
    return values[:, 0] if metric == "accuracy" else values


def metric_limits(
    estimate: Estimate, settings: Settings, metric: str, z: float, population: bool, method: str
) -> Floats:
    """With a first axis of groups, and a last one of (low, high)."""
    if method != "sample_to_sample":
        raise ValueError(f'method="{method}" does not cover {metric}. Use the default.')
    _warn_if_assumed(estimate, settings, metric)
    limits = np.moveaxis(performance.intervals(estimate, metric, z, population).limits, 0, -1)
    return limits[:, 0] if metric == "accuracy" else limits


def metric_frame(
    estimate: Estimate,
    settings: Settings,
    groups: Groups | None,
    classes: Labels,
    rows: slice,
    z: float,
    population: bool,
) -> "pd.DataFrame":
    """A row for each group, metric and class. Accuracy has no class."""
    n_classes, metrics = len(classes), performance.METRICS
    found = [performance.intervals(estimate, metric, z, population) for metric in metrics]
    values, (low, high), variances = (
        np.concatenate(terms, axis=-1)[..., rows, :] for terms in zip(*found, strict=True)
    )
    repeats = [n_classes] * (len(metrics) - 1) + [1]
    columns = {"metric": np.repeat(metrics, repeats), "estimate": values}
    columns |= {"standard_error": np.sqrt(variances), "low": low, "high": high}
    columns["basis"] = np.repeat([basis(estimate, settings, metric) for metric in metrics], repeats)
    labels = np.fromiter([*classes.tolist() * (len(metrics) - 1), None], object)
    return tidy_frame(groups, labels, columns)


def _warn_if_assumed(estimate: Estimate, settings: Settings, metric: str) -> None:
    if basis(estimate, settings, metric) == "assumed":
        warn(
            f"This {metric} is assumed, not measured: the correction takes the test set's to hold "
            "in the target. To measure it, label a sample of the target (select_audit) and pass "
            "it as audit=."
        )
