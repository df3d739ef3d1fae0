"""How estimates and their 95% intervals fared against the truth."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from skbiascorr import Quantification
from skbiascorr.evaluation import coverage, interval_score

CLOSE_ENOUGH = 0.15  # of the width that a plan was asked for


def holds(intervals: np.ndarray, truth: np.ndarray, rounding: float = 1e-9) -> np.ndarray:
    """Whether each (low, high) along the last axis holds its true value."""
    return (intervals[..., 0] - rounding <= truth) & (truth <= intervals[..., 1] + rounding)


def measure_intervals(truth: np.ndarray, intervals: np.ndarray) -> dict[str, float]:
    return {
        "coverage": coverage(truth, intervals),
        "score": interval_score(truth, intervals),
        "width": np.diff(intervals).mean(),
    }


def measure(
    truth: np.ndarray, estimate: np.ndarray, intervals: np.ndarray | None = None
) -> dict[str, float]:
    """Score an estimate and any intervals, averaged over groups and classes."""
    error = {"error": np.abs(estimate - truth).mean()}
    return error if intervals is None else error | measure_intervals(truth, intervals)


def shares_and_limits(result: Quantification) -> np.ndarray:
    """The shares, their lower limits and their upper limits, along the first axis."""
    limits = np.moveaxis(result.confidence_intervals(of="proportions"), -1, 0)
    return np.stack([result.proportions, *limits])


def measure_answer(truth: np.ndarray, answer: np.ndarray) -> dict[str, float]:
    """Score an answer in the form of `shares_and_limits`, which may lack the limits."""
    return measure(truth, answer[0], np.moveaxis(answer[1:], 0, -1) if len(answer) > 1 else None)


class Trial(NamedTuple):
    """Arrays with a last axis of classes, before the intervals' (low, high)."""

    truth: np.ndarray
    estimate: np.ndarray
    standard_error: np.ndarray
    intervals: np.ndarray

    @classmethod
    def of(cls, truth, result, scope="sample") -> Trial:
        intervals = result.confidence_intervals(scope=scope)
        return cls(truth, result.class_sizes, result.standard_errors, intervals)


def summarise(trials: Iterable[Trial]) -> dict[str, float]:
    truth, estimate, standard_error, intervals = map(np.array, zip(*trials, strict=True))
    truth = np.broadcast_to(truth, estimate.shape)
    calibration = np.sqrt((standard_error**2).mean() / ((estimate - truth) ** 2).mean())
    return measure(truth, estimate, intervals) | {"SE / RMSE": calibration}


def geometric_mean(values: pd.Series) -> float:
    return np.exp(np.log(values).mean())


def share_close(ratios: pd.Series) -> float:
    """The share of widths, each over the one asked for, that are close to it."""
    return (abs(ratios - 1) <= CLOSE_ENOUGH).mean()


def over_each_method(
    results: pd.DataFrame, metric: str, ours: str, case: list[str], draw: list[str]
) -> pd.DataFrame:
    """Our mean over each other method's, by case, on the draws that the method answered."""
    values = results.pivot_table(metric, [*case, *draw], "method")
    own = values.pop(ours)
    matched = values.apply(lambda other: own.where(other.notna()))
    return matched.groupby(case).mean() / values.groupby(case).mean()
