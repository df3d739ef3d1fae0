"""Simulated classifier outputs, and summaries of how estimates and intervals fared."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from skbiascorr.evaluation import coverage, interval_score


class Items(NamedTuple):
    classes: np.ndarray
    probabilities: np.ndarray
    bursts: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    def sizes(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.classes, weights, self.probabilities.shape[1])


def simulate(rng, mix, n_items, *, skill=2.0, burst=1, same_class=0.0, same_noise=0.0) -> Items:
    """Draw items whose own class's logit is `skill` standard deviations above the others.

    Within a burst, an item takes the burst's class with probability `same_class`, and the logits'
    noise has the correlation `same_noise`.
    """
    n_classes, bursts = len(mix), np.arange(n_items) // burst
    shared = rng.choice(n_classes, n_items, p=mix)[bursts]
    classes = np.where(
        rng.random(n_items) < same_class, shared, rng.choice(n_classes, n_items, p=mix)
    )
    common, own = rng.standard_normal((2, n_items, n_classes))
    logits = same_noise**0.5 * common[bursts] + (1 - same_noise) ** 0.5 * own
    logits[np.arange(n_items), classes] += skill
    return Items(classes, softmax(2 * logits, axis=1), bursts)


def join(parts: list[Items]) -> tuple[Items, np.ndarray]:
    """Put sets end to end, and say which set each item came from."""
    origin = np.repeat(np.arange(len(parts)), [len(part.classes) for part in parts])
    classes, probabilities, bursts = map(np.concatenate, zip(*parts, strict=True))
    return Items(classes, probabilities, bursts * len(parts) + origin), origin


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


def summarise(trials: Iterable[Trial], scale: float = 1.0) -> dict[str, float]:
    truth, estimate, standard_error, intervals = map(np.array, zip(*trials, strict=True))
    truth = np.broadcast_to(truth, estimate.shape)
    return {
        "error": np.abs(estimate - truth).mean() / scale,
        "SE / RMSE": np.sqrt((standard_error**2).mean() / ((estimate - truth) ** 2).mean()),
        "coverage": coverage(truth, intervals),
        "width": np.diff(intervals).mean() / scale,
        "interval score": interval_score(truth, intervals) / scale,
    }


def show(title: str, rows: list[dict]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    cells = table.map(lambda value: f"{value:.3f}" if isinstance(value, float) else str(value))
    lines = [table.columns, ["---"] * table.shape[1], *cells.replace("nan", "").to_numpy()]
    print(f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
    return table


def data_folder(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True)
    return parser.parse_args().data
