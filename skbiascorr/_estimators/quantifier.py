"""The scikit-learn estimator that corrects a classifier's counts."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike
from sklearn.utils.parallel import delayed

from .._model.settings import resolve_settings
from .base import BaseQuantifier, set_fitted
from .cross_fitting import PooledFolds, plan_folds, run_fold
from .fit_data import FitData
from .jobs import run_jobs


class BiasCorrectedQuantifier(BaseQuantifier):
    """Estimate class sizes from a classifier's outputs, corrected for its errors.

    `fit` learns the classifier's error rates from labelled items that it was not trained on.
    `quantify` then corrects its counts on any target, whatever the target's class mix.

    Parameters
    ----------
    estimator : object
        A classifier or pipeline, fitted or not, or any object whose `predict` returns labels or
        probabilities.
    method : {"auto", "probabilistic", "misclassification", "ratio_to_tp", "reclassification"}, \
default="auto"
        With a separate test set, "auto" is "probabilistic" if the classifier has `predict_proba`
        or `decision_function`, and "misclassification" if not. With a test set drawn from the
        target, it is "reclassification".
    cv : "auto", "prefit", int, float, splitter or list of splits, default="auto"
        Under "auto", a fitted classifier is never retrained and all the data tests it, while an
        unfitted one is cross-fitted on 5 stratified folds (fewer if a class has under 5 items).
        "prefit" declares the classifier fitted. Any other value trains copies of it; a fraction
        holds out that share of the items, once. A `FrozenEstimator`, or an object that is not
        a scikit-learn estimator, is never trained.
    test_set : {"separate", "from_target"}, default="separate"
        Whether the items given to `fit` were labelled apart from the target or drawn from it.
    labels : array-like of shape (n_classes,), default=None
        The classes, in the order wanted. An output that is left out, such as "unsure", is treated
        as an output only. By default, the sorted labels of `y`.
    shrinkage : float or "auto", default=0.0
        The weight given to the uncorrected counts, which trades bias for variance. An interval is
        the unshrunk one, stretched if need be to hold the shrunk estimate.
    n_jobs : int, default=None
        How many folds to train at once. It does not change the result.
    random_state : int, RandomState instance or None, default=None
        Seeds the shuffle of the items into folds, or the split made for a fraction. None is the
        same as 0, so a fit can be repeated. A splitter keeps its own order.
    verbose : int, default=0
        Shows progress bars while training and classifying. They need tqdm.

    Attributes
    ----------
    error_model_ : ErrorModel
        What the test set says about the classifier.
    classes_ : ndarray of shape (n_classes,)
    confusion_matrix_ : ndarray of shape (n_classes, n_outputs)
        Counts on the test set, pooled over folds, with true classes in rows.
    error_rates_ : ndarray of shape (n_classes, n_outputs)
        The matrix of the method in use, with uneven folds weighed as they are on a target.
    estimators_ : list
        The fitted classifier, or the model of each fold. Fold models are all applied to a target
        and averaged, since out-of-fold error rates do not describe a model refitted on all rows.
    prefit_ : bool
        Whether the classifier was used as it came.
    n_features_in_, feature_names_in_
        Those of the classifier, if it has them.

    See Also
    --------
    MaxDeterminantSelector : Choose the classifier whose corrected counts vary least.
    ErrorModel : The same correction, from saved outputs.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = make_classification(3000, class_sep=0.7, random_state=0)
    >>> classifier = LogisticRegression().fit(X[:500], y[:500])
    >>> quantifier = BiasCorrectedQuantifier(classifier).fit(X[500:1500], y[500:1500])
    >>> target = X[1500:][y[1500:] == 0]  # holds no item of class 1
    >>> bool(classifier.predict(target).mean() > 0.1)
    True
    >>> bool(quantifier.quantify(target).proportions[1] < 0.05)
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        method: str = "auto",
        cv: Any = "auto",
        test_set: str = "separate",
        labels: ArrayLike | None = None,
        shrinkage: float | str = 0.0,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.cv = cv
        self.test_set = test_set
        self.labels = labels
        self.shrinkage = shrinkage
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        by: Any = None,
    ) -> BiasCorrectedQuantifier:
        """Learn the classifier's error rates, training it by cross-fitting if need be.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list, with n_items rows
            Labelled items. A fitted classifier must not have been trained on them.
        y : array-like of shape (n_items,)
            Their true classes.
        sample_weight : array-like of shape (n_items,), default=None
            Sampling weights. They also reach the fold models.
        groups : array-like of shape (n_items,), default=None
            Clusters of dependent items. Folds keep each together, and intervals allow for them.
        strata : array-like of shape (n_items,), default=None
            A covariate that moves the error rates, which are then learned for each of its levels.
        by : array-like of shape (n_items,) or frame, default=None
            Each item's site, week or system, as `by` in `quantify`. The quantifier then learns how
            much error rates differ between such groups, and folds keep each together.

        Returns
        -------
        self
        """
        # A misspelt setting should not wait for the training to end.
        resolve_settings(self.method, self.test_set, self.shrinkage, has_probabilities=True)
        items = FitData.check(
            X, y, sample_weight=sample_weight, groups=groups, strata=strata, by=by
        )
        (plan,) = plan_folds([self.estimator], self.cv, items, self.random_state)
        jobs = [delayed(run_fold)(self.estimator, items, each, self.method) for each in plan.splits]
        # A single fold stays in this process, where a shared classifier remains the user's own.
        folds = run_jobs(jobs, self.n_jobs if len(jobs) > 1 else 1, "Fitting", self.verbose)
        pooled = PooledFolds.pool(list(folds), items, plan)
        pooled.refuse_training_rows(self.cv)
        error_model = pooled.learn_errors(
            labels=self.labels, method=self.method, test_set=self.test_set, shrinkage=self.shrinkage
        )
        set_fitted(self, pooled, error_model)
        return self
