"""Choose the classifier whose corrected counts will vary least."""

from __future__ import annotations

import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import ParameterGrid
from sklearn.utils.parallel import delayed

from .._inputs.checks import check_option
from .._model.error_model import ErrorModel
from .._model.settings import resolve_settings
from .._warnings import warn
from .base import BaseQuantifier, set_fitted
from .criteria import CRITERIA, Rating, score_rows, tabulate
from .cross_fitting import FoldPlan, PooledFolds, plan_folds, run_fold
from .fit_data import FitData
from .jobs import run_jobs
from .optimism import RowScores, offset_optimism
from .prefit import is_carried
from .quantifier import BiasCorrectedQuantifier
from .scores import has_scores
from .training import train_copy

Result = TypeVar("Result")


class AllCandidatesFailedError(ValueError, TypeError):
    """Caught as either kind of error, since bad data makes classifiers raise either."""


class _Candidate(NamedTuple):
    """A candidate's rating, and what its quantifier needs if it wins."""

    rating: Rating
    row_scores: RowScores
    pooled: PooledFolds
    error_model: ErrorModel


class MaxDeterminantSelector(BaseQuantifier):
    """Choose among classifiers by the determinant of their error rates, then quantify.

    Correcting counts divides by that determinant, so the largest one promises the least variance,
    before any target is seen. Every candidate is tested on the same rows and folds, and scored on
    its pooled out-of-fold matrix. The fitted selector has the methods of the winner's quantifier.
    A narrow winner owes some of its lead to luck, which is taken out of its error rates.

    Parameters
    ----------
    estimator : classifier or list of classifiers
        One classifier to try with each setting of `param_grid`, or the candidates themselves,
        fitted or not.
    param_grid : dict or list of dicts, default=None
        Settings to try, as in `GridSearchCV`.
    method : str, default="auto"
        The correction method, as in `BiasCorrectedQuantifier`.
    criterion : {"determinant", "ratio_to_tp_determinant", "variance"}, default="determinant"
        The absolute determinant of the error rates, that of the errors' ratios to true positives,
        or the variance predicted over all class mixes, negated so that greater is better.
    cv : "auto", "prefit", int, float, splitter or list of splits, default="auto"
        As in `BiasCorrectedQuantifier`: under "auto", only unfitted candidates are trained.
    labels : array-like of shape (n_classes,), default=None
        As in `BiasCorrectedQuantifier`.
    refit : bool, default=True
        Whether to train `best_estimator_` on all the data. Quantifying never needs it.
    n_jobs : int, default=None
        How many fits to run at once. It does not change the result.
    random_state : int, RandomState instance or None, default=None
        As in `BiasCorrectedQuantifier`.
    verbose : int, default=0
        Shows progress bars. They need tqdm.
    error_score : "raise" or float, default=np.nan
        The score of a candidate that raises. It is reported in a warning and ranked last.

    Attributes
    ----------
    best_index_ : int
    best_params_ : dict
        For a list of candidates, `{"estimator": winner}`.
    best_score_ : float
    best_estimator_ : classifier
        The winner. One that needed training is unfitted here unless `refit` is set.
    best_quantifier_ : BiasCorrectedQuantifier
        The winner's quantifier. Its fitted attributes are also the selector's. `error_rates_` and
        `error_model_` allow for the selection; `confusion_matrix_` and `cv_results_` do not.
    cv_results_ : dict of ndarray
        A row per candidate: `params`, `param_*`, `mean_fit_time`, `mean_test_score`,
        `rank_test_score`, each criterion by its name, `log_determinant` and `accuracy`. Ranks come
        from logarithms, so they hold where determinants underflow to zero.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = DecisionTreeClassifier(random_state=0)
    >>> MaxDeterminantSelector(tree, {"max_depth": [1, 3]}).fit(X, y).best_params_
    {'max_depth': 3}
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        *,
        method: str = "auto",
        criterion: str = "determinant",
        cv: Any = "auto",
        labels: ArrayLike | None = None,
        refit: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        error_score: float | str = np.nan,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.method = method
        self.criterion = criterion
        self.cv = cv
        self.labels = labels
        self.refit = refit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.error_score = error_score

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        by: Any = None,
    ) -> MaxDeterminantSelector:
        """Test every candidate, and keep the best one's quantifier.

        The arguments are those of `BiasCorrectedQuantifier.fit`.

        Returns
        -------
        self
        """
        self._check_options()
        params, candidates = self._list_candidates()
        items = FitData.check(
            X, y, sample_weight=sample_weight, groups=groups, strata=strata, by=by
        )
        use_one_hot = self.method == "auto" and any(map(has_scores, candidates))

        ratings: list[Rating] = []
        summaries, failures, best = [], [], None
        for plan, folds in self._run_folds(candidates, items):
            outcome = self._rate(plan, folds, items, use_one_hot)
            if isinstance(outcome, str):
                failures.append(outcome)
                ratings.append(Rating.failure(float(self.error_score)))
                continue
            # Only the leader's fold models are kept, so memory does not grow with the grid.
            if best is None or outcome.rating.key > best[1].rating.key:
                best = len(ratings), outcome
            ratings.append(outcome.rating)
            summaries.append(outcome.row_scores.summary())

        summary = "\n".join(f"{n} with:\n{error}" for error, n in Counter(failures).items())
        if best is None:
            raise AllCandidatesFailedError(f"All {len(candidates)} candidates failed, {summary}")
        if failures:
            message = f"{len(failures)} of {len(candidates)} candidates failed, {summary}"
            warn(message, FitFailedWarning)

        self.best_index_, (_, row_scores, pooled, error_model) = best
        self.cv_results_ = tabulate(params, ratings, self.criterion)
        self.best_params_ = params[self.best_index_]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        if (factors := offset_optimism(row_scores, summaries)) is not None:
            pooled = pooled.reweighted(factors)
            error_model = pooled.learn_errors(labels=self.labels, method=self.method)
        self._keep_winner(candidates[self.best_index_], pooled, error_model)
        return self

    def _check_options(self) -> None:
        resolve_settings(self.method, "separate", 0.0, has_probabilities=True)
        check_option(self.criterion, "criterion", CRITERIA)
        if not (self.error_score == "raise" or isinstance(self.error_score, Real)):
            raise ValueError(f"error_score must be 'raise' or a number, not {self.error_score!r}.")

    def _list_candidates(self) -> tuple[list[dict[str, Any]], list[Any]]:
        """Return each candidate's parameters, and the candidates."""
        if isinstance(self.estimator, list | tuple):
            if self.param_grid is not None or not self.estimator:
                raise ValueError(
                    "Give either one classifier and a param_grid, or a list of at least one "
                    "classifier and no param_grid."
                )
            return [{"estimator": candidate} for candidate in self.estimator], [*self.estimator]
        if not self.param_grid:
            return [{}], [self.estimator]
        if is_carried(self.estimator, self.cv):
            raise ValueError(
                "param_grid cannot apply to a classifier that is used as it is and never "
                "retrained. Pass an unfitted classifier, set cv=5, or list fitted candidates."
            )
        params = list(ParameterGrid(self.param_grid))
        return params, [
            clone(self.estimator).set_params(**clone(setting, safe=False)) for setting in params
        ]

    def _run_folds(self, candidates: list[Any], items: FitData) -> Iterator[tuple[FoldPlan, list]]:
        """Yield each candidate's plan and folds, with a traceback in place of any that failed."""
        plans = plan_folds(candidates, self.cv, items, self.random_state)
        jobs = [
            delayed(_attempt)(self.error_score, run_fold, candidate, items, split, self.method)
            for candidate, plan in zip(candidates, plans, strict=True)
            for split in plan.splits
        ]
        folds = run_jobs(jobs, self.n_jobs, "Fitting", self.verbose)
        for plan in plans:
            yield plan, list(islice(folds, len(plan.splits)))
        next(folds, None)  # Lets joblib and the bar finish.

    def _rate(
        self, plan: FoldPlan, folds: list[Any], items: FitData, use_one_hot: bool
    ) -> _Candidate | str:
        """Rate a candidate, or return why it failed."""
        for fold in folds:
            if isinstance(fold, str):
                return fold
        pooled = PooledFolds.pool(folds, items, plan)
        # Not a mere failure: the other candidates were probably trained on these rows too.
        pooled.refuse_training_rows(self.cv)

        def rate() -> _Candidate:
            model = pooled.learn_errors(labels=self.labels, method=self.method)
            sample, scores = score_rows(pooled, model, use_one_hot)
            rating = Rating.of(sample, folds, self.criterion)
            return _Candidate(rating, RowScores.of(scores, pooled), pooled, model)

        return _attempt(self.error_score, rate)

    def _keep_winner(self, winner: Any, pooled: PooledFolds, error_model: ErrorModel) -> None:
        if pooled.prefit:
            self.best_estimator_ = pooled.classifiers.estimators[0]
        else:
            self.best_estimator_ = train_copy(winner, pooled.items) if self.refit else clone(winner)
        shared = ("method", "cv", "labels", "n_jobs", "random_state", "verbose")
        self.best_quantifier_ = BiasCorrectedQuantifier(
            winner, **{name: getattr(self, name) for name in shared}
        )
        set_fitted(self.best_quantifier_, pooled, error_model)
        set_fitted(self, pooled, error_model)


def _attempt(error_score: float | str, work: Callable[..., Result], *args: Any) -> Result | str:
    """Return what `work` returns, or its traceback if it raises and failures are tolerated."""
    try:
        return work(*args)
    except Exception:
        if error_score == "raise":
            raise
        return traceback.format_exc()
