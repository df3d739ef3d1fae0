"""Take the luck of winning a selection out of the winner's test set.

Choosing on some rows and scoring the choice on the others shows, without bias, how well such a
choice does. The winner's lead over that figure is its optimism, and its rows are reweighted until
the lead is gone. A winner that is chosen on every subset has none.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._statistics.arrays import Floats, Indices, ratio
from .cross_fitting import PooledFolds

HELD_OUT = 1 / 3  # Less makes the optimism noisy, and more overstates it for a true winner.
N_SUBSETS = 500  # Their own noise is then 0.06 of a standard error.
N_BLOCKS = 512  # Clusters are held out in so many blocks, which bounds the time and the memory.
NEGLIGIBLE = 0.5  # standard errors: removing less optimism adds more error than it takes away
WEIGHT_RANGE = 0.1, 4  # Weights must stay positive, and no single error may decide the rates.


@dataclass(frozen=True)
class RowScores:
    """A candidate's score, as a mean over classes, and each cluster's part in its error."""

    mean: float
    residuals: Floats  # (clusters,), summing to 0
    clusters: Indices  # of each row, numbered alike for all candidates

    @classmethod
    def of(cls, scores: Floats, pooled: PooledFolds) -> RowScores:
        items, rows = pooled.items, pooled.rows
        classes = items.class_codes[rows]
        weights = np.ones(len(rows)) if pooled.weights is None else pooled.weights
        shares = ratio(weights, np.bincount(classes, weights)[classes])
        class_means = np.bincount(classes, shares * scores)
        clusters = np.arange(len(items))
        if items.groups is not None:
            clusters = np.unique(items.groups, return_inverse=True)[1]
        residuals = shares * (scores - class_means[classes]) / len(class_means)
        sums = np.bincount(clusters[rows], residuals, clusters.max() + 1)
        return cls(class_means.mean(), sums.astype(float), clusters[rows])

    def summary(self) -> tuple[float, Floats]:
        """Return the mean and the residuals by block, which is all that is needed of a rival."""
        blocks = np.arange(len(self.residuals)) % N_BLOCKS
        return self.mean, np.bincount(blocks, self.residuals).astype(float)


def offset_optimism(winner: RowScores, candidates: list[tuple[float, Floats]]) -> Floats | None:
    """Return a weight for each of the winner's rows, or None if it owes nothing to luck."""
    means, residuals = map(np.array, zip(*candidates, strict=True))
    is_held_out = np.random.default_rng(0).random((N_SUBSETS, residuals.shape[1])) < HELD_OUT
    held_out = (is_held_out - is_held_out.mean(axis=0)) @ residuals.T  # (subsets, candidates)
    chosen = (means - held_out / (1 - HELD_OUT)).argmax(axis=1)
    honest_scores = means[chosen] + held_out[np.arange(N_SUBSETS), chosen] / HELD_OUT
    optimism = winner.mean - honest_scores.mean()

    variance = winner.residuals @ winner.residuals
    if variance < np.finfo(float).eps or optimism < NEGLIGIBLE * np.sqrt(variance):
        return None
    optimism -= NEGLIGIBLE**2 * variance / optimism  # Fades in, as the non-negative garrote does.
    # The least change of weights that lowers the mean by the optimism, as in survey calibration.
    return np.clip(1 - optimism * winner.residuals / variance, *WEIGHT_RANGE)[winner.clusters]
