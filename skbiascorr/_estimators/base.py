"""What the quantifier and the selector both offer once they are fitted."""

from __future__ import annotations

from inspect import signature
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._model.error_model import ErrorModel
from .._results.quantification import Quantification
from .._version import Versioned
from .classifiers import Classifiers
from .cross_fitting import PooledFolds
from .fit_data import FitData
from .prefit import CarryingEstimator, as_candidates, is_trainable
from .probability_adapter import ProbabilityAdapter
from .sampled_targets import draw_dirichlet, quantify_samples


class BaseQuantifier(Versioned, ClassifierMixin, MetaEstimatorMixin, CarryingEstimator):
    """Classify `X`, and hand the outputs to an error model."""

    verbose: int
    error_model_: ErrorModel
    estimators_: list[Any]
    classes_: np.ndarray
    _classifiers: Classifiers

    # These describe how the items were sampled, so leaving them out is never what the user meant.
    __metadata_request__fit: ClassVar = {"groups": True, "strata": True, "by": True}
    __metadata_request__score: ClassVar = {"strata": True}

    def quantify(
        self,
        X: Any,
        *,
        by: Any = None,
        audit: ArrayLike | None = None,
        audit_weight: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
        same_error_rates: bool = False,
        pool_groups: bool = True,
    ) -> Quantification:
        """Classify the target once, and return everything that is known of its class sizes.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list, with n_items rows
            The target, in the form that the classifier takes. A Dask array, series or frame is
            classified a partition at a time, and the other arguments are then Dask's too.
        by : array-like of shape (n_items,) or frame, default=None
            Keys that split the target into groups, each with its own answer.
        audit : array-like of shape (n_items,), default=None
            True labels of a random sample of the items, and missing values for the others.
        audit_weight : array-like of shape (n_items,), default=None
            1 / each audited item's chance, if that depended on more than the classifier's scores.
        sample_weight : array-like of shape (n_items,), default=None
            How much each item counts for, such as its area.
        strata : array-like of shape (n_items,), default=None
            Each item's stratum, if `fit` was given strata.
        clusters : array-like of shape (n_items,), default=None
            Items that share a value are not independent.
        same_error_rates, pool_groups : bool
            As in `ErrorModel.quantify`.

        Returns
        -------
        Quantification
        """
        target = classifiers_of(self).target(X, (), audit is not None, self.verbose)
        return self.error_model_.quantify(
            target,
            by=by,
            audit=audit,
            audit_weight=audit_weight,
            sample_weight=sample_weight,
            strata=strata,
            clusters=clusters,
            same_error_rates=same_error_rates,
            pool_groups=pool_groups,
        )

    def predict_class_sizes(self, X: Any, **options: Any) -> np.ndarray:
        """Estimate how many items of the target belong to each class.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
        **options
            Those of `quantify`. With `by`, the result gains a leading axis.

        Returns
        -------
        ndarray of shape (n_classes,)
        """
        return self.quantify(X, **options).class_sizes

    def predict_error_decomposition(self, X: Any, **options: Any) -> np.ndarray:
        """Estimate the target's confusion matrix, with true classes in rows.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
        **options
            Those of `quantify`. With `by`, the result gains a leading axis.

        Returns
        -------
        ndarray of shape (n_classes, n_outputs)
        """
        return self.quantify(X, **options).error_decomposition

    def confidence_intervals(self, X: Any, **options: Any) -> np.ndarray:
        """Return lower and upper limits, by default 95% limits for the class sizes.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
        **options
            Those of `Quantification.confidence_intervals` (`confidence_level`, `of`, `scope`,
            `method`, `random_state`), and those of `quantify`.

        Returns
        -------
        ndarray of shape (n_classes, 2), or the shape of `of` with a last axis (low, high)
        """
        of_target = signature(self.quantify).parameters.keys() & options.keys()
        result = self.quantify(X, **{name: options.pop(name) for name in of_target})
        return result.confidence_intervals(**options)

    def predict(self, X: Any) -> np.ndarray:
        """Return the classifier's label for each item, or the consensus of the fold models.

        These labels are not corrected: counting them gives the biased counts.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list, with n_items rows

        Returns
        -------
        ndarray of shape (n_items,)
        """
        return classifiers_of(self).predict(X, self.verbose)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> float:
        """Measure quantification, not accuracy, under changes of class mix.

        It draws 100 samples of 500 of the items, with class mixes spread evenly over all that are
        possible. The draws are seeded, so every quantifier meets the same ones.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list, with n_items rows
            Items that neither the classifier nor `fit` has seen.
        y : array-like of shape (n_items,)
        sample_weight : array-like of shape (n_items,), default=None
        strata : array-like of shape (n_items,), default=None

        Returns
        -------
        float
            1 minus the mean total variation between true and estimated proportions. 1 is best.
        """
        items = FitData.check(X, y, sample_weight=sample_weight, strata=strata)
        classifiers = classifiers_of(self)
        samples = draw_dirichlet(items.class_codes, np.random.default_rng(0))
        results = quantify_samples(self.error_model_, classifiers, items, samples, self.verbose)
        errors = np.abs(results.estimated_sizes - results.true_sizes) / results.totals
        return float(1 - errors.sum(axis=1).mean() / 2)

    @property
    def n_features_in_(self) -> int:
        """The number of features that the classifier was trained on."""
        return self.estimators_[0].n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the features that the classifier was trained on."""
        return self.estimators_[0].feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        classifiers = [
            candidate.estimator if isinstance(candidate, FrozenEstimator) else candidate
            for candidate in as_candidates(self.estimator)
        ]
        inputs = [get_tags(each).input_tags for each in classifiers if is_trainable(each)]
        tags.input_tags.sparse = all(accepted.sparse for accepted in inputs)
        tags.input_tags.allow_nan = all(accepted.allow_nan for accepted in inputs)
        tags.input_tags.positive_only = any(accepted.positive_only for accepted in inputs)
        return tags


def classifiers_of(quantifier: BaseQuantifier) -> Classifiers:
    """Return what a fitted quantifier classifies its targets with."""
    check_is_fitted(quantifier)
    return quantifier._classifiers


def set_fitted(quantifier: Any, folds: PooledFolds, error_model: ErrorModel) -> None:
    """Give a quantifier its fitted attributes."""
    quantifier._classifiers = folds.classifiers
    quantifier.estimators_ = [
        each.original if isinstance(each, ProbabilityAdapter) else each
        for each in folds.classifiers.estimators
    ]
    quantifier.prefit_ = folds.prefit
    quantifier.error_model_ = error_model
    quantifier.classes_ = error_model.classes
    quantifier.confusion_matrix_ = folds.count_outputs(error_model.classes, error_model.outputs)
    quantifier.error_rates_ = error_model.error_rates
