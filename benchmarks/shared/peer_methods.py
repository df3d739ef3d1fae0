"""QuaPy's and mlquantify's quantifiers, run on probabilities that were computed beforehand.

Each function takes a pool, the rows of a test set and a list of targets, and returns the answers
of its methods as proportions, one entry per target.
"""

from __future__ import annotations

import numpy as np
from joblib import parallel_config
from mlquantify import calibration, counting, likelihood, matching
from quapy.method.aggregative import ACC, CC, EMQ, MS, MS2, PACC, HDy, KDEyML
from quapy.method.confidence import AggregativeBootstrap, BayesianCC
from scipy.optimize import nnls
from sklearn.base import BaseEstimator, ClassifierMixin

from benchmarks.shared.pools import Pool, Target

N_RESAMPLES = 500  # QuaPy's default


class Passthrough(ClassifierMixin, BaseEstimator):
    """A classifier whose input is already its probabilities."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return X.argmax(axis=1)

    def predict_proba(self, X):
        return X

    def decision_function(self, X):
        return X[:, 1]


class _MemoisedKDEy(KDEyML):
    """KDEy-ML that evaluates its densities once per distinct row, with the same answers."""

    def aggregate_rows(self, probabilities: np.ndarray, targets: list[Target]) -> list[np.ndarray]:
        rows = np.unique(np.concatenate([target.rows for target in targets]))
        self._log_densities = {
            kde: kde.score_samples(probabilities[rows]) for kde in self.mix_densities
        }
        return [self.aggregate(np.searchsorted(rows, target.rows)) for target in targets]

    def pdf(self, kde, X, kernel, log_densities=False):
        values = self._log_densities[kde][X]
        return values if log_densities else np.exp(values)


class _QuickPACC(PACC):
    """PACC's least squares over the simplex, by a solver that is quick enough to bootstrap."""

    def aggregate(self, classif_posteriors):
        return _least_squares_mix(self.Pte_cond_estim_, _column_means(classif_posteriors))


def point_estimates(pool: Pool, test_rows: np.ndarray, targets: list[Target]) -> dict[str, list]:
    def run(quantifier, probabilities=pool.probabilities):
        return [quantifier.predict(probabilities[target.rows]) for target in targets]

    methods = {"CC": CC, "ACC": ACC, "PACC": PACC}
    if pool.n_classes == 2:
        methods |= {"median sweep": MS, "median sweep 2": MS2, "HDy": HDy}
    estimates = {name: run(_fit(method, pool, test_rows)) for name, method in methods.items()}

    # Plain EM needs the mix that the classifier was trained on, which the others are not told.
    expectation_maximisation = _fit(EMQ, pool, test_rows)
    expectation_maximisation.train_prevalence = pool.training_mix
    estimates["EMQ"] = run(expectation_maximisation)

    # BCTS takes logarithms, so exact zeros need a floor. Which one is best varies.
    for floor in (1e-3, 1e-8):
        floored = (pool.probabilities + floor) / (1 + floor * pool.n_classes)
        calibrated = EMQ.EMQ_BCTS(
            _classifier(pool),
            fit_classifier=False,
            val_split=(floored[test_rows], pool.classes[test_rows]),
            on_calib_error="backup",
        ).fit(floored[test_rows], pool.classes[test_rows])
        estimates[f"EMQ-BCTS, floor {floor:g}"] = run(calibrated, floored)

    kernel_density = _fit(_MemoisedKDEy, pool, test_rows, random_state=0)
    estimates["KDEy-ML"] = kernel_density.aggregate_rows(pool.probabilities, targets)
    return estimates


def mlquantify_estimates(
    pool: Pool, test_rows: np.ndarray, targets: list[Target]
) -> dict[str, list]:
    methods = {"ACC": counting.GACC, "PACC": counting.GPACC}
    if pool.n_classes == 2:
        methods |= {"median sweep": counting.MS, "median sweep 2": counting.MS2}
        methods |= {"HDy": matching.HDy}
    estimates = _run_mlquantify(methods, pool, test_rows, targets)

    # These are the steps of its EMQ, which would otherwise calibrate again for every target.
    def maximise(probabilities: np.ndarray, mix: np.ndarray) -> list[np.ndarray]:
        return [likelihood.EMQ.EM(probabilities[t.rows], mix, 1e-4)[0] for t in targets]

    classes = pool.classes[test_rows]
    logits = np.log(np.clip(pool.probabilities, 1e-6, 1 - 1e-6))
    logits -= logits.mean(axis=1, keepdims=True)
    calibrator = calibration.ClassifierCalibrator(method="bcts", input_type="logits")
    calibrator.fit(np.eye(pool.n_classes)[classes], logits[test_rows])
    return estimates | {
        "EMQ (mlquantify)": maximise(pool.probabilities, pool.training_mix),
        "EMQ-BCTS (mlquantify)": maximise(calibrator.predict(logits), np.bincount(classes)),
    }


def mlquantify_densities(
    pool: Pool, test_rows: np.ndarray, targets: list[Target]
) -> dict[str, list]:
    return _run_mlquantify({"KDEy-ML": matching.KDEyML}, pool, test_rows, targets)


def bootstrap_intervals(
    pool: Pool, test_rows: np.ndarray, targets: list[Target]
) -> dict[str, list]:
    shipped = AggregativeBootstrap(_fit(_QuickPACC, pool, test_rows), random_state=0)
    shipped.aggregation_fit(pool.probabilities[test_rows], pool.classes[test_rows])
    with parallel_config(backend="sequential"):
        regions = [shipped.aggregate_conf(pool.probabilities[t.rows])[1] for t in targets]

    rng = np.random.default_rng(0)
    by_class = [test_rows[pool.classes[test_rows] == label] for label in range(pool.n_classes)]
    rates = np.stack([_resampled_means(pool.probabilities[rows], rng) for rows in by_class], -1)
    both_sets = []
    for target in targets:
        outputs = _resampled_means(pool.probabilities[target.rows], rng)
        mixes = [_least_squares_mix(*pair) for pair in zip(rates, outputs, strict=True)]
        both_sets.append(np.quantile(mixes, [0.025, 0.975], axis=0).T)
    return {"QuaPy bootstrap": [_limits(r) for r in regions], "bootstrap of both sets": both_sets}


def bayesian_intervals(pool: Pool, test_rows: np.ndarray, targets: list[Target]) -> dict[str, list]:
    import jax
    import numpyro

    numpyro.enable_validation(False)  # It rejects the counts that BayesianCC passes as floats.
    quantifier = _fit(BayesianCC, pool, test_rows)
    regions = [quantifier.predict_conf(pool.probabilities[target.rows])[1] for target in targets]
    jax.clear_caches()  # Every run compiles anew, and the old code piles up.
    return {"BayesianCC": [_limits(region) for region in regions]}


def _classifier(pool: Pool) -> Passthrough:
    return Passthrough().fit(pool.probabilities, pool.classes)


def _fit(method, pool: Pool, test_rows: np.ndarray, **options):
    if method is not CC:
        options["val_split"] = None  # Learn from all the rows given to `fit`.
    quantifier = method(_classifier(pool), fit_classifier=False, **options)
    quantifier.fit(pool.probabilities[test_rows], pool.classes[test_rows])
    return quantifier


def _run_mlquantify(
    methods: dict, pool: Pool, test_rows: np.ndarray, targets: list[Target]
) -> dict[str, list]:
    estimates = {}
    for name, method in methods.items():
        quantifier = method(_classifier(pool))
        quantifier.fit(
            pool.probabilities[test_rows], pool.classes[test_rows], estimator_fitted=True
        )
        estimates[f"{name} (mlquantify)"] = [
            quantifier.predict(pool.probabilities[target.rows]) for target in targets
        ]
    return estimates


def _limits(region) -> np.ndarray:
    return np.column_stack([region.I_low, region.I_high])


def _column_means(values: np.ndarray) -> np.ndarray:
    return np.ones(len(values)) @ values / len(values)


def _resampled_means(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n_items = len(values)
    counts = [
        np.bincount(rng.integers(n_items, size=n_items), minlength=n_items)
        for _ in range(N_RESAMPLES)
    ]
    return np.array(counts, dtype=float) @ values / n_items


def _least_squares_mix(rates: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    # A heavy extra equation holds the sum at 1.
    mix = nnls(np.vstack([rates, np.full(len(outputs), 1e3)]), np.append(outputs, 1e3))[0]
    return mix / mix.sum()
