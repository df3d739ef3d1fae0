"""Other libraries' answers for natural groups, kept under `.cache/`.

Each peer takes a case and a draw, and returns answers by name. An answer holds the shares,
(groups, classes), followed along a first axis by any lower and upper 95% limits. Each imports its
library when it is first needed, so cached answers can be read where that is not installed.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import logit
from scipy.stats import norm

from benchmarks.shared.files import cached_arrays
from benchmarks.shared.groups import Case, Draw, has_every_class, true_shares
from benchmarks.shared.pools import Pool, Target

Answers = dict[str, np.ndarray]
TOTAL = "total: "  # starts the name of an answer for all groups together
QUAPY = "QuaPy "
Z = norm.ppf(0.975)
FLOOR = 1e-3  # for probabilities of which logarithms are taken


def cached(peer: Callable[[Case, Draw], Answers], case: Case, rows: Draw) -> Answers:
    """The peer's answers. The file is named after the labelled rows, so new draws get new ones."""
    checksum = zlib.crc32(rows.labelled.astype("<i8").tobytes())
    name = f"group-peers/{peer.__name__}/{case.name}.{checksum:08x}"
    return cached_arrays(name, partial(peer, case, rows))


def labels_alone(case: Case, rows: Draw) -> np.ndarray:
    """An audited group's own labels, with Wilson's limits. A new group gets the test set's mix."""
    if rows.is_audit:
        sizes = np.bincount(case.groups[rows.labelled])[:, None]
        return _wilson(true_shares(case, rows.labelled), sizes)
    mix = np.bincount(case.classes[rows.labelled]) / len(rows.labelled)
    return np.tile(mix, (1, len(np.unique(case.groups[rows.target])), 1))


def ppi(case: Case, rows: Draw) -> Answers:
    """PPI++ for each group and class."""
    if not rows.is_audit:
        return {}
    from ppi_py import ppi_mean_ci

    def estimate(truth, proxy, _):
        known = ~np.isnan(truth)
        # Its tuning divides by the proxy's variance. A constant proxy has nothing to add.
        weight = None if np.ptp(proxy) else 0
        low, high = ppi_mean_ci(truth[known], proxy[known], proxy[~known], 0.05, lam=weight)
        return np.ravel([(low + high) / 2, low, high])

    return {"PPI++": _for_each_group(estimate, case, rows)}


def glide(case: Case, rows: Draw) -> Answers:
    """Stratified PPI++: for each group with outputs as strata, and for the total with groups."""
    if not rows.is_audit:
        return {}
    from glide.estimators import StratifiedPPIMeanEstimator

    def interval(truth, proxy, strata):
        return StratifiedPPIMeanEstimator().estimate(truth, proxy, strata).confidence_interval

    def estimate(truth, proxy, outputs):
        # It refuses labels that all agree, and a stratum with a constant proxy or under two labels.
        for strata in (outputs, np.zeros(len(outputs))):
            try:
                found = interval(truth, proxy, strata)
            except (ValueError, ArithmeticError):
                continue
            return found.mean, found.lower_bound, found.upper_bound
        return _wilson(np.nanmean(truth), np.isfinite(truth).sum())

    def total(truth, proxy):
        # Groups with a constant proxy are added from their labels alone.
        mean = variance = 0.0
        varies = np.ones(len(truth), bool)
        for members in _members(case, rows):
            if not np.ptp(proxy[members]):
                varies[members] = False
                known, weight = truth[members][np.isfinite(truth[members])], len(members)
                mean += weight * known.mean()
                variance += weight**2 * known.var(ddof=1) / len(known)
        if varies.any():
            try:
                found = interval(truth[varies], proxy[varies], case.groups[varies])
            except (ValueError, ArithmeticError):
                return _wilson(np.nanmean(truth), np.isfinite(truth).sum())
            mean += varies.sum() * found.mean
            variance += varies.sum() ** 2 * found.var
        return (mean + np.array([0, -Z, Z]) * np.sqrt(variance)) / len(truth)

    totals = [total(*pair) for pair in zip(*_indicators(case, rows), strict=True)]
    return {
        "glide-py": _for_each_group(estimate, case, rows),
        TOTAL + "glide-py": np.transpose(totals).clip(0, 1),
    }


def mixed_model(case: Case, rows: Draw) -> Answers:
    """Logistic regression on the output or its log-odds, with a random intercept for each group."""
    if case.n_classes != 2:
        return {}
    from gpboost import GPModel

    score = case.outputs
    if case.probabilities is not None:
        score = logit(case.probabilities[:, 1].clip(FLOOR, 1 - FLOOR))
    X = np.column_stack([np.ones(len(score)), score])
    model = GPModel(
        group_data=case.groups[rows.labelled], likelihood="bernoulli_logit", num_parallel_threads=1
    )
    model.fit(y=case.classes[rows.labelled], X=X[rows.labelled])
    chances = np.zeros(len(X))
    chances[rows.target] = model.predict(
        group_data_pred=case.groups[rows.target], X_pred=X[rows.target], predict_response=True
    )["mu"]
    chances[rows.labelled] = case.classes[rows.labelled]
    shares = np.array([chances[members].mean() for members in _members(case, rows)])
    return {"GPBoost": np.column_stack([1 - shares, shares])[None]}


def quapy(case: Case, rows: Draw) -> Answers:
    """QuaPy's quantifiers, fitted to all the labels and applied to each group."""
    if not has_every_class(case, rows):
        return {}
    from quapy.method.aggregative import ACC, CC, EMQ, PACC, PCC

    from benchmarks.shared.peer_methods import _classifier, _fit, _MemoisedKDEy

    scores = (_proxies(case) + FLOOR) / (1 + FLOOR * case.n_classes)
    pool = Pool(case.name, "", "", "", case.classes, scores, np.empty(0))
    groups = _members(case, rows)
    fitted = {"CC": _fit(CC, pool, rows.labelled), "ACC": _fit(ACC, pool, rows.labelled)}
    shares = {}
    if case.probabilities is not None:
        test_set = scores[rows.labelled], case.classes[rows.labelled]
        calibrated = EMQ.EMQ_BCTS(
            _classifier(pool), fit_classifier=False, val_split=test_set, on_calib_error="backup"
        )
        fitted |= {
            "PCC": PCC(_classifier(pool), fit_classifier=False).fit(*test_set),
            "PACC": _fit(PACC, pool, rows.labelled),
            "EMQ": _fit(EMQ, pool, rows.labelled),
            "EMQ-BCTS": calibrated.fit(*test_set),
        }
        densities = _fit(_MemoisedKDEy, pool, rows.labelled, random_state=0)
        targets = [Target("", members, np.empty(0)) for members in groups]
        shares["KDEy-ML"] = densities.aggregate_rows(scores, targets)
    shares |= {name: [q.predict(scores[g]) for g in groups] for name, q in fitted.items()}
    return {QUAPY + name: np.array([values]) for name, values in shares.items()}


PEERS = {peer.__name__: peer for peer in (ppi, glide, mixed_model, quapy)}


def _members(case: Case, rows: Draw) -> list[np.ndarray]:
    groups = case.groups[rows.target]
    return [rows.target[groups == group] for group in np.unique(groups)]


def _proxies(case: Case) -> np.ndarray:
    if case.probabilities is None:
        return np.eye(case.n_classes)[case.outputs]
    return case.probabilities


def _indicators(case: Case, rows: Draw) -> tuple[np.ndarray, np.ndarray]:
    """Whether each item is of each class, if it is labelled, and its proxy: (classes, items)."""
    truth = np.full((len(case.classes), case.n_classes), np.nan)
    truth[rows.labelled] = np.eye(case.n_classes)[case.classes[rows.labelled]]
    return truth.T, _proxies(case).T.astype(float)


def _for_each_group(estimate: Callable, case: Case, rows: Draw) -> np.ndarray:
    pairs = list(zip(*_indicators(case, rows), strict=True))
    answers = [
        [estimate(truth[members], proxy[members], case.outputs[members]) for truth, proxy in pairs]
        for members in _members(case, rows)
    ]
    return np.moveaxis(np.array(answers), -1, 0).clip(0, 1)


def _wilson(shares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    centre = (shares * sizes + Z**2 / 2) / (sizes + Z**2)
    half = Z * np.sqrt(sizes * shares * (1 - shares) + Z**2 / 4) / (sizes + Z**2)
    return np.stack([shares, centre - half, centre + half])
