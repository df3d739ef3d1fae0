"""Train a copy of an estimator, with the weights and groups that it can use."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import has_fit_parameter

from .fit_data import FitData


def train_copy(estimator: Any, items: FitData) -> Any:
    """Return a clone of the estimator, fitted on the items."""
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            "A precomputed kernel or distance matrix cannot be split by rows. Let the classifier "
            "compute it from features, or fit the classifier first and pass held-out rows."
        )
    trained = clone(estimator)
    trained.fit(items.X, items.y, **_fit_arguments(estimator, items))
    return trained


def _fit_arguments(estimator: Any, items: FitData) -> dict[str, np.ndarray]:
    offered = {"sample_weight": items.sample_weight, "groups": items.groups, "strata": items.strata}
    given = {name: values for name, values in offered.items() if values is not None}
    if get_config()["enable_metadata_routing"]:
        router = MetadataRouter(owner="the quantifier").add(
            estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit")
        )
        return router.route_params(caller="fit", params=given).estimator.fit

    keywords = {name: _keyword_for(estimator, name) for name in given}
    if "sample_weight" in given and keywords["sample_weight"] is None:
        warnings.warn(
            f"{estimator!r} takes no sample_weight, so it is trained without. The weights still "
            "apply to its error rates, which is what the correction needs.",
            stacklevel=2,
        )
    return {keyword: given[name] for name, keyword in keywords.items() if keyword is not None}


def _keyword_for(estimator: Any, name: str) -> str | None:
    """Return the keyword that takes this metadata through `fit` when routing is off, if any."""
    if isinstance(estimator, Pipeline):
        step_name, last_step = estimator.steps[-1]
        keyword = _keyword_for(last_step, name)
        return keyword and f"{step_name}__{keyword}"
    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):
        return name if name == "groups" else _keyword_for(estimator.estimator, name)
    return name if has_fit_parameter(estimator, name) else None
