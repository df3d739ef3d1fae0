"""Keep a fitted classifier fitted through `clone` and `set_params`."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.utils.validation import check_is_fitted

from .scores import unwrap


def is_trainable(estimator: Any) -> bool:
    """Tell whether scikit-learn can make a fresh copy of the estimator and train it."""
    follows_conventions = hasattr(estimator, "__sklearn_tags__") and hasattr(estimator, "fit")
    return follows_conventions and not isinstance(estimator, FrozenEstimator)


def is_carried(estimator: Any, cv: Any) -> bool:
    """Tell whether the estimator is used as it stands, and never retrained, under this `cv`."""
    if not is_trainable(estimator):
        return hasattr(estimator, "predict")
    return isinstance(cv, str) and (cv == "prefit" or _is_fitted(estimator))


def copy_fitted(estimator: Any) -> Any:
    """Return a copy that retraining the original cannot move."""
    estimator = copy.deepcopy(estimator)
    if _is_bare_threshold(last := unwrap(estimator)[1]):
        last.estimator_ = last.estimator  # Its own `fit` would retrain the classifier.
    return estimator


def as_candidates(estimator: Any) -> list[Any]:
    """Return the classifiers that an `estimator` parameter holds: a list of them, or one."""
    return list(estimator) if isinstance(estimator, list | tuple) else [estimator]


class CarryingEstimator(BaseEstimator):
    """An estimator whose `estimator` parameter may hold fitted classifiers."""

    estimator: Any
    cv: Any

    def __sklearn_clone__(self) -> CarryingEstimator:
        hollow = copy.copy(self)
        hollow.estimator = None
        cloned = BaseEstimator.__sklearn_clone__(hollow)
        copies = [
            candidate if is_carried(candidate, self.cv) else clone(candidate, safe=False)
            for candidate in as_candidates(self.estimator)
        ]
        is_list = isinstance(self.estimator, list | tuple)
        cloned.estimator = type(self.estimator)(copies) if is_list else copies[0]
        return cloned

    def set_params(self, **params: Any) -> CarryingEstimator:
        """Set parameters, refusing those that would undo or contradict a fitted classifier.

        Parameters
        ----------
        **params : dict
            Parameter names and their values.

        Returns
        -------
        self
        """
        estimator, cv = params.get("estimator", self.estimator), params.get("cv", self.cv)
        if "estimator" in params:
            self._refuse_to_unfit(estimator, cv)
        nested = {name: params[name] for name in params if name.startswith("estimator__")}
        if nested and is_carried(estimator, cv):
            _refuse_changes(estimator, nested)
            params = {name: params[name] for name in params if name not in nested}
        elif nested and is_trainable(estimator) and _is_fitted(estimator):
            # Clones share a fitted classifier with the user, so it must not be the one to change.
            params["estimator"] = clone(estimator)
        return super().set_params(**params)

    def _refuse_to_unfit(self, replacement: Any, cv: Any) -> None:
        def all_carried(estimator: Any) -> bool:
            return all(is_carried(candidate, "auto") for candidate in as_candidates(estimator))

        if isinstance(cv, str) and all_carried(self.estimator) and not all_carried(replacement):
            raise ValueError(
                f"Cannot replace the fitted classifier with the unfitted {replacement!r} under "
                f"cv={cv!r}: the test set would become its training set. GridSearchCV unfits the "
                "values in its grid, so choose among fitted classifiers with "
                "MaxDeterminantSelector([first, second]), or set cv=5 to train new ones."
            )


def _is_bare_threshold(estimator: Any) -> bool:
    return isinstance(estimator, FixedThresholdClassifier) and not hasattr(estimator, "estimator_")


def _is_fitted(estimator: Any) -> bool:
    if _is_bare_threshold(last := unwrap(estimator)[1]):  # It has nothing of its own to learn.
        return is_carried(last.estimator, "auto")
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _refuse_changes(estimator: Any, nested: dict[str, Any]) -> None:
    current = estimator.get_params() if hasattr(estimator, "get_params") else {}
    for name, value in nested.items():
        old = current.get(name.removeprefix("estimator__"), object())
        if not (value is old or np.array_equal(value, old)):
            raise ValueError(
                f"Cannot set {name}: the classifier is used as it is and never retrained, so the "
                "new value would have no effect. Pass an unfitted classifier or set cv=5 to train "
                "it, or choose among fitted ones with MaxDeterminantSelector([first, second])."
            )
