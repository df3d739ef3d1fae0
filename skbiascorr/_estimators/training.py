"""Train a copy of an estimator, with the weights and groups that it can use."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.feature_selection import RFE
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import has_fit_parameter

from .._warnings import warn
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


def warn_if_unweighted(estimator: Any) -> None:
    """Say that training will ignore the weights. A worker could not point at the user's line."""
    if not (get_config()["enable_metadata_routing"] or _keyword_for(estimator, "sample_weight")):
        warn(
            f"{estimator!r} takes no sample_weight, so it is trained without. The weights still "
            "apply to its error rates, which is what the correction needs."
        )


def _fit_arguments(estimator: Any, items: FitData) -> dict[str, np.ndarray]:
    offered = {
        "sample_weight": items.sample_weight,
        "groups": items.groups,
        "strata": items.strata,
        "by": items.by,
    }
    given = {name: values for name, values in offered.items() if values is not None}
    if get_config()["enable_metadata_routing"]:
        router = MetadataRouter(owner="the quantifier").add(
            estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit")
        )
        return router.route_params(caller="fit", params=given).estimator.fit

    keywords = {name: _keyword_for(estimator, name) for name in given}
    return {keyword: given[name] for name, keyword in keywords.items() if keyword is not None}


def _keyword_for(estimator: Any, name: str) -> str | None:
    """Return the keyword that takes this metadata through `fit` when routing is off, if any."""
    if isinstance(estimator, Pipeline):
        step_name, last_step = estimator.steps[-1]
        keyword = _keyword_for(last_step, name)
        return keyword and f"{step_name}__{keyword}"
    is_search = hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions")
    if is_search and not has_fit_parameter(estimator, name):
        return name if name == "groups" else _keyword_for(estimator.estimator, name)
    if type(estimator) is RFE:
        return _keyword_for(estimator.estimator, name)
    if name == "sample_weight" and hasattr(estimator, "named_estimators"):
        # A vote or a stack hands the weights to all of its members, under that very name.
        members = [
            *estimator.named_estimators.values(),
            getattr(estimator, "final_estimator", None),
        ]
        if all(_keyword_for(each, name) == name for each in members if each not in (None, "drop")):
            return name
        return None
    return name if has_fit_parameter(estimator, name) else None
