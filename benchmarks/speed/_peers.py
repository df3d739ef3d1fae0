"""Other libraries' quantifiers, from a classifier's saved outputs to their answer.

Each is entered below its `fit` and `predict`, so that no classifier is timed.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from gpboost import GPModel
from joblib import parallel_config
from mlquantify import counting, likelihood, matching
from quapy.method import aggregative
from quapy.method.confidence import AggregativeBootstrap
from threadpoolctl import threadpool_info

from benchmarks.shared.peer_methods import Passthrough
from benchmarks.speed._inputs import Problem


def adjusted_count(problem: Problem) -> dict[str, Callable]:
    """mlquantify's ACC is for two classes. GACC is the one that inverts the whole matrix."""
    test, outputs = problem.test, problem.target.predicted
    return {
        "QuaPy ACC": _quapy(aggregative.ACC, test.predicted, test.y, outputs),
        "mlquantify GACC": lambda: counting.GACC().aggregate(outputs, test.predicted, test.y),
    }


def expectation_maximisation(problem: Problem) -> dict[str, Callable]:
    test, outputs = problem.test, problem.target.probabilities

    def quapy(classifier, **options):
        quantifier = aggregative.EMQ.EMQ_BCTS(classifier, on_calib_error="raise", **options)
        quantifier.train_prevalence = np.bincount(test.y) / len(test.y)
        return quantifier

    def mlquantify():
        quantifier = likelihood.EMQ(calib_function="bcts", on_calib_error="raise")
        return quantifier.aggregate(outputs, test.probabilities, test.y)

    return {
        "QuaPy EMQ": _quapy(quapy, test.probabilities, test.y, outputs),
        "mlquantify EMQ": mlquantify,
    }


def kernel_density(problem: Problem) -> dict[str, Callable]:
    test, outputs = problem.test, problem.target.probabilities
    return {
        "QuaPy KDEyML": _quapy(aggregative.KDEyML, test.probabilities, test.y, outputs),
        "mlquantify KDEyML": lambda: matching.KDEyML().aggregate(
            outputs, test.probabilities, test.y
        ),
    }


def bootstrap(problem: Problem) -> dict[str, Callable]:
    """ACC under QuaPy's default of 500 resamples of the target, on one core."""
    test, outputs = problem.test, problem.target.predicted
    classifier = Passthrough().fit(None, test.y)

    def run():
        quantifier = AggregativeBootstrap(aggregative.ACC(classifier, fit_classifier=False))
        quantifier.aggregation_fit(test.predicted, test.y)
        with parallel_config(backend="sequential"):
            return quantifier.aggregate_conf(outputs)[0]

    return {"QuaPy bootstrap": run}


def mixed_model(
    y: np.ndarray, logits: np.ndarray, groups: np.ndarray, is_labelled: np.ndarray
) -> dict[str, Callable]:
    """A logistic model with an intercept for each group, and the sums of its predictions."""
    X = np.column_stack([np.ones(len(y)), logits])

    def run():
        threads = min(own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas")
        model = GPModel(
            group_data=groups[is_labelled],
            likelihood="bernoulli_logit",
            num_parallel_threads=threads,
        )
        model.fit(y=y[is_labelled], X=X[is_labelled])
        chances = model.predict(group_data_pred=groups, X_pred=X, predict_response=True)["mu"]
        return np.bincount(groups, chances)

    return {"GPBoost": run}


def _quapy(method: Callable, test_outputs, y, outputs) -> Callable:
    classifier = Passthrough().fit(None, y)

    def run():
        quantifier = method(classifier, fit_classifier=False)
        quantifier.aggregation_fit(test_outputs, y)
        # `classify` is where EMQ applies its calibration. The classifier hands its input back.
        return quantifier.aggregate(outputs if outputs.ndim == 1 else quantifier.classify(outputs))

    return run
