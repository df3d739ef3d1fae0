"""Other ways to spend an audit's labels. Each gives the shares of the scored classes."""

from __future__ import annotations

import numpy as np

from benchmarks.audits._cases import AuditCase

EVEN_SHARE = 0.15  # of the active sampler's chances, which must all be positive
N_STRATA = 5


def _columns(case: AuditCase):
    """For each scored class, whether each item is of it, and its score."""
    for label in np.flatnonzero(case.scored):
        yield (case.classes == label).astype(float), case.scores[:, label].astype(float)


def labels_alone(case: AuditCase, budget: int, rng: np.random.Generator) -> list[float]:
    rows = rng.choice(len(case.classes), budget, replace=False)
    return [truth[rows].mean() for truth, _ in _columns(case)]


def ppi(case: AuditCase, budget: int, rng: np.random.Generator) -> list[float]:
    from ppi_py import ppi_mean_pointestimate

    drawn = rng.permutation(len(case.classes)) < budget
    return [
        ppi_mean_pointestimate(truth[drawn], scores[drawn], scores[~drawn])[0]
        if np.ptp(scores)
        else truth[drawn].mean()
        for truth, scores in _columns(case)
    ]


def glide_active(case: AuditCase, budget: int, rng: np.random.Generator) -> list[float]:
    from glide.estimators import ASIMeanEstimator
    from glide.samplers import ActiveSampler

    doubts = _doubts(case) + 1e-9
    doubts = (1 - EVEN_SHARE) * doubts / doubts.mean() + EVEN_SHARE
    # Given a chance above 1, it solves for all of them numerically, which takes minutes.
    while doubts.max() * budget > doubts.sum():
        doubts = np.minimum(doubts, 0.99 * doubts.sum() / budget)
    chances, drawn = ActiveSampler().sample(doubts, budget, int(rng.integers(2**31)))
    weights = np.divide(drawn == 1, chances, out=np.zeros(len(drawn)), where=chances > 0)

    def estimate(truth, scores):
        try:
            labels = np.where(drawn == 1, truth, np.nan)
            return ASIMeanEstimator().estimate(labels, scores, chances).mean
        except (ValueError, ArithmeticError):  # it refuses labels or scores that all agree
            return np.average(truth, weights=weights)

    return [estimate(*column) for column in _columns(case)]


def glide_stratified(case: AuditCase, budget: int, rng: np.random.Generator) -> list[float]:
    """Strata are fifths of the top score, with Neyman's allocation, or else the outputs."""
    from glide.estimators import StratifiedPPIMeanEstimator
    from glide.samplers import StratifiedSampler

    proxy, strata, strategy = case.scores[:, -1].astype(float), case.inputs, "proportional"
    if case.inputs.ndim == 2:
        proxy = proxy if case.n_classes == 2 else case.scores.max(axis=1).astype(float)
        strata, strategy = proxy.argsort().argsort() * N_STRATA // len(proxy), "neyman"
    seed = int(rng.integers(2**31))
    for own, how in ((strata, strategy), (strata, "proportional"), (0 * strata, "proportional")):
        try:
            drawn = StratifiedSampler().sample(proxy, own, budget, how, seed) == 1
            break
        except (ValueError, ArithmeticError):  # it refuses a stratum with too few labels
            continue
    weights = drawn * (np.bincount(own) / np.maximum(np.bincount(own, drawn), 1))[own]

    def estimate(truth, scores):
        try:
            labels = np.where(drawn, truth, np.nan)
            return StratifiedPPIMeanEstimator().estimate(labels, scores, own).mean
        except (ValueError, ArithmeticError):
            return np.average(truth, weights=weights)

    return [estimate(*column) for column in _columns(case)]


def _doubts(case: AuditCase) -> np.ndarray:
    return np.sqrt(np.maximum(1 - (case.scores.astype(float) ** 2).sum(axis=1), 0))


PEERS = {
    "labels alone": labels_alone,
    "PPI++": ppi,
    "glide-py, active": glide_active,
    "glide-py, stratified": glide_stratified,
}
