"""Reach a quantifier through the pipelines and searches that wrap it."""

from __future__ import annotations

from inspect import signature
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._inputs.rows import is_dask
from .._results.quantification import Quantification
from .base import BaseQuantifier, classifiers_of
from .scores import transform, transformers_of


def quantify(estimator: Any, X: Any, **options: Any) -> Quantification:
    """Quantify a target with a fitted quantifier, or a pipeline or search that ends in one.

    Parameters
    ----------
    estimator : estimator
        A fitted quantifier or selector, inside any nesting of `Pipeline`, `FrozenEstimator` and
        searches such as `GridSearchCV`.
    X : array-like, sparse matrix, frame or list
        The target, in the form that `estimator` takes, or a Dask collection of such partitions.
    **options
        Those of `BiasCorrectedQuantifier.quantify`.

    Returns
    -------
    Quantification

    Raises
    ------
    ValueError
        If a step before the quantifier learned from the labels that the quantifier was tested on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skbiascorr import BiasCorrectedQuantifier
    >>> X, y = load_wine(return_X_y=True)
    >>> pipeline = make_pipeline(StandardScaler(), BiasCorrectedQuantifier(LogisticRegression()))
    >>> quantify(pipeline.fit(X[::2], y[::2]), X[1::2]).proportions.round(1)
    array([0.3, 0.4, 0.3])
    """
    quantifier, steps = find_quantifier(estimator)
    if not (steps and is_dask(X)):
        return quantifier.quantify(transform(steps, X), **options)
    signature(quantifier.quantify).bind(X, **options)  # Refuses a misspelt option.
    target = classifiers_of(quantifier).target(X, steps, False, 0)
    return quantifier.error_model_.quantify(target, **options)


def find_quantifier(estimator: Any) -> tuple[BaseQuantifier, list[Any]]:
    """Return the quantifier that the estimator ends in, and the transformers before it."""
    if isinstance(estimator, BaseQuantifier):
        return estimator, []
    if isinstance(estimator, FrozenEstimator):
        return find_quantifier(estimator.estimator)
    if isinstance(estimator, Pipeline):
        for name, step in estimator.steps[:-1]:
            _refuse_if_supervised(name, step)
        quantifier, later_steps = find_quantifier(estimator.steps[-1][1])
        return quantifier, transformers_of(estimator) + later_steps
    if hasattr(estimator, "best_estimator_"):
        return find_quantifier(estimator.best_estimator_)
    if hasattr(estimator, "refit"):
        check_is_fitted(estimator)
        raise ValueError("The search kept no best_estimator_. Fit it with refit=True.")
    raise TypeError(
        f"{estimator!r} is not a quantifier. Wrap the classifier, or its whole pipeline, in "
        "BiasCorrectedQuantifier and fit that."
    )


def _refuse_if_supervised(name: str, step: Any) -> None:
    if (supervised := _find_supervised(step)) is not None:
        raise ValueError(
            f"The step {name!r} holds {supervised!r}, which has seen the labels that the "
            "quantifier was tested on, so the error rates are too good and the counts would be "
            "biased. Nest the steps, as BiasCorrectedQuantifier(make_pipeline(step, classifier)), "
            "or fit the step on other data and wrap it in FrozenEstimator."
        )


def _find_supervised(part: Any) -> Any:
    """Return the first transformer, at any depth of `part`, that learns from `y`."""
    if isinstance(part, list | tuple):
        return next((found for found in map(_find_supervised, part) if found is not None), None)
    if isinstance(part, FrozenEstimator) or not isinstance(part, BaseEstimator):
        return None
    # A predictor inside a transformer, such as an imputer's regressor, is not given `y` for that.
    if not any(hasattr(part, method) for method in ("transform", "fit_resample")):
        return None
    # Most feature selectors use `y` without saying so in their tags.
    is_selector = isinstance(part, SelectorMixin) and not isinstance(part, VarianceThreshold)
    if is_selector or get_tags(part).target_tags.required:
        return part
    return _find_supervised(list(part.get_params(deep=False).values()))
