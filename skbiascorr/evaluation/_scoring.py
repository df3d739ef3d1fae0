"""Scorers for `GridSearchCV` and `cross_validate`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from .._estimators.base import classifiers_of
from .._estimators.fit_data import FitData
from .._estimators.pipelines import find_quantifier
from .._estimators.sampled_targets import SampleResults, quantify_samples
from .._estimators.scores import transform
from .._inputs.checks import normal_quantile
from .._model.error_model import ErrorModel
from . import _metrics
from ._protocols import GroupsProtocol, SamplingProtocol, check_protocol

Metric = Callable[..., float]

POINT_METRICS: tuple[Metric, ...] = (
    _metrics.absolute_error,
    _metrics.relative_absolute_error,
    _metrics.squared_error,
    _metrics.kullback_leibler_divergence,
    _metrics.normalized_kullback_leibler_divergence,
)
INTERVAL_METRICS: tuple[Metric, ...] = (_metrics.coverage, _metrics.interval_score)
METRICS = {metric.__name__: metric for metric in POINT_METRICS + INTERVAL_METRICS}


def make_quantification_scorer(
    metric: str | Metric = "absolute_error",
    *,
    protocol: SamplingProtocol | None = None,
    confidence_level: float = 0.95,
    random_state: int = 0,
) -> QuantificationScorer:
    """Make a scorer that draws targets from the held-out rows and measures the estimates.

    Greater is better, as scikit-learn requires, so every metric but coverage is negated.

    Parameters
    ----------
    metric : str or callable, default="absolute_error"
        Any metric of this module except `bias`, or its name. A loss of your own is called as
        `metric(true_proportions, estimated_proportions)`, on arrays with a row per sample.
    protocol : SamplingProtocol, default=None
        How targets are drawn. By default, `DirichletProtocol()`.
    confidence_level : float, default=0.95
        The level of the intervals, for the metrics that judge them.
    random_state : int, default=0
        Seeds the draws, so that every candidate meets the same targets.

    Returns
    -------
    callable
        `scorer(estimator, X, y)`, for any estimator that `skbiascorr.quantify` takes. With
        metadata routing, it also receives `sample_weight`, `groups`, `strata` and `by`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skbiascorr import BiasCorrectedQuantifier
    >>> X, y = load_iris(return_X_y=True)
    >>> scorer = make_quantification_scorer("absolute_error")
    >>> scores = cross_val_score(BiasCorrectedQuantifier(GaussianNB()), X, y, scoring=scorer)
    >>> bool(-0.05 < scores.mean() < 0)
    True
    """
    function = METRICS.get(metric) if isinstance(metric, str) else metric
    if not callable(function) or function is _metrics.bias:
        raise ValueError(
            f"metric must be one of {list(METRICS)}, or a function that returns one number, "
            f"not {metric!r}."
        )
    normal_quantile(confidence_level)  # Refuses a level such as 95.
    return QuantificationScorer(function, check_protocol(protocol), confidence_level, random_state)


@dataclass(frozen=True)
class QuantificationScorer:
    """What `make_quantification_scorer` returns."""

    metric: Metric
    protocol: SamplingProtocol
    confidence_level: float
    random_state: int

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        by: Any = None,
    ) -> float:
        pool = FitData.check(X, y, sample_weight=sample_weight, groups=groups, strata=strata, by=by)
        level = self.confidence_level if self.metric in INTERVAL_METRICS else None
        _, results = run_protocol(estimator, pool, self.protocol, level, self.random_state)
        value = measure(self.metric, results, self.confidence_level)
        return value if self.metric is _metrics.coverage else -value

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for whatever says how the held-out items were sampled."""
        request = MetadataRequest(owner=type(self).__name__)
        for name in ("sample_weight", "groups", "strata", "by"):
            request.score.add_request(param=name, alias=True)
        return request


def run_protocol(
    estimator: Any,
    pool: FitData,
    protocol: SamplingProtocol,
    confidence_level: float | None,
    seed: int,
) -> tuple[Any, SampleResults]:
    """Classify the pool once, and return the classes and the results for samples of it.

    For an `ErrorModel`, the pool's `X` holds the outputs already.
    """
    groups = pool.groups if pool.by is None else pool.by
    samples = protocol.draw(pool.y, groups=groups, random_state=seed)
    model, classifiers, verbose = estimator, None, 0
    if not isinstance(estimator, ErrorModel):
        quantifier, steps = find_quantifier(estimator)
        classifiers, verbose = classifiers_of(quantifier), quantifier.verbose
        model, pool = quantifier.error_model_, replace(pool, X=transform(steps, pool.X))
    keys = groups if isinstance(protocol, GroupsProtocol) else None
    results = quantify_samples(model, classifiers, pool, samples, verbose, confidence_level, keys)
    return model.classes, results


def measure(metric: Metric, results: SampleResults, confidence_level: float) -> float:
    """Apply a metric to the results as proportions, with the options that it has."""
    totals = results.totals
    if metric in INTERVAL_METRICS:
        answers = results.intervals / totals[..., None]
    else:
        answers = results.estimated_sizes / totals
    options = {"sample_size": totals, "confidence_level": confidence_level}
    wanted = {name: options[name] for name in signature(metric).parameters if name in options}
    return float(metric(results.true_sizes / totals, answers, **wanted))
