"""One number for each group, such as a mean grade or a diversity index."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs.checks import check_flag, is_population, normal_quantile
from .._inputs.groups import Groups
from .._inputs.labels import Labels
from .._statistics.arrays import Floats, Indices
from .._statistics.intervals.measures import FunctionOfSizes, Measure
from .._statistics.methods.estimate import Estimate
from . import formatting
from .comparisons import Comparison, Observed
from .contrast import Contrast, frame_by_group
from .keys import require_groups
from .printed import Printed
from .ranking import Ranking, rank

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_DRAWS = 100  # with fewer, a 95% limit would be one of the two most extreme


@dataclass(frozen=True, eq=False, repr=False)
class Statistic(Printed):
    """What `Quantification.mean` and `.statistic` return.

    With groups, every array has a first axis that follows `index`. An empty group has NaN.

    Examples
    --------
    >>> from skbiascorr import ErrorModel
    >>> model = ErrorModel.from_confusion_matrix(
    ...     [[80, 20], [10, 90]], rows="true", test_set="separate"
    ... )
    >>> print(model.quantify_counts([310, 690]).mean([1, 5]).estimate.round(2))
    3.8
    """

    name: str
    _measure: Measure
    _estimates: Floats  # for each of the measure's groups; NaN where it is empty
    _groups: Groups | None
    _rows: int | slice
    _notes: list[str]

    @property
    def index(self) -> Labels | None:
        """The keys of the groups, or None without groups."""
        return None if self._groups is None else self._groups.index.copy()

    @property
    def estimate(self) -> Any:
        """One number, or one for each group."""
        return self._estimates[self._rows].copy()

    @property
    def standard_errors(self) -> Any:
        """For these very items. Prefer the intervals."""
        return self._own(self._measure.standard_errors(False))

    def confidence_intervals(
        self, *, confidence_level: float = 0.95, scope: str = "sample"
    ) -> Floats:
        """With a last axis of (low, high). `scope` is as for class sizes."""
        limits = self._measure.limits(normal_quantile(confidence_level), is_population(scope))
        low, high = map(self._own, limits)
        return np.stack([np.minimum(low, self.estimate), np.maximum(high, self.estimate)], axis=-1)

    def change(self, a: Any, b: Any, *, scope: str | None = None) -> Contrast:
        """Group `b` minus group `a`, or sets of groups, as in `Quantification.change`."""
        return self._comparison().change(a, b, scope)

    def trend(
        self, *, over: str | None = None, scope: str = "sample", independent: bool = False
    ) -> Contrast:
        """The least-squares slope over the groups, as in `Quantification.trend`."""
        return self._comparison().trend(over, scope, independent)

    def regress(self, covariates: Any, *, scope: str = "population") -> Contrast:
        """A coefficient for each covariate of the groups, as in `Quantification.regress`."""
        return self._comparison().regress(covariates, scope)

    def ranks(
        self, *, confidence_level: float = 0.95, scope: str = "sample", ascending: bool = False
    ) -> Ranking:
        """Each group's rank with limits that hold together, and which pairs differ.

        Parameters
        ----------
        confidence_level : float
            The chance that all limits of ranks, and of differences between pairs, hold at once.
        scope : {"sample", "population"}
            Rank the groups on these very items, or on what they were drawn from.
        ascending : bool
            Give rank 1 to the lowest value, not the highest.
        """
        groups, is_ascending = require_groups(self._groups), check_flag(ascending, "ascending")
        return rank(
            self._measure, groups, self.name, self.estimate, confidence_level, scope, is_ascending
        )

    def to_frame(self, *, confidence_level: float = 0.95, scope: str = "sample") -> "pd.DataFrame":
        """A pandas frame with a row for each group."""
        low, high = self.confidence_intervals(confidence_level=confidence_level, scope=scope).T
        errors = self._own(self._measure.standard_errors(is_population(scope)))
        values = {"estimate": self.estimate, "standard_error": errors, "low": low, "high": high}
        return frame_by_group(self._groups, values)

    def _own(self, values: Floats) -> Any:
        return np.where(np.isnan(self._estimates), np.nan, values)[self._rows]

    def _comparison(self) -> Comparison:
        groups, observed = require_groups(self._groups), Observed(~np.isnan(self.estimate))
        return Comparison(self._measure, groups, None, self.name, observed)

    def _table(self) -> formatting.Table:
        estimates, intervals = np.ravel(self.estimate), self.confidence_intervals().reshape(-1, 2)
        rows = formatting.shown_rows(len(estimates))
        # Enough digits for the largest limit, and for the widest interval.
        largest = np.abs(intervals[np.isfinite(intervals)]).max(initial=0)
        widest = np.diff(intervals[np.isfinite(intervals).all(axis=1)]).max(initial=0)
        scale = min(largest, 10 * widest) or largest
        columns = {} if self._groups is None else {"group": self._groups.names(rows)}
        n_keys = len(columns)
        columns["estimate"] = formatting.format_numbers(estimates[rows], scale)
        columns["95% interval"] = formatting.format_intervals(intervals[rows], scale)
        notes = [f"Statistic: {self.name}.", *self._notes]
        return formatting.Table(columns, n_keys, len(estimates), notes)


@dataclass(frozen=True)
class UsersFunction:
    """A function of one group's sizes, applied to (draws, groups, classes)."""

    function: Callable[..., Any]

    def __call__(self, sizes: Floats) -> Floats:
        has_items = sizes[0].any(axis=1)
        rows, values = sizes[:, has_items].reshape(-1, sizes.shape[2]), np.zeros(sizes.shape[:2])
        with np.errstate(divide="ignore", invalid="ignore"):  # a drawn class may be empty
            found = self._apply(rows)
        if found.shape != (len(rows),):
            raise ValueError(
                f"The function must return one number for an array of class sizes, not shape "
                f"{found.shape[1:]}. Call statistic once for each number."
            )
        found = found.reshape(len(sizes), has_items.sum())
        if np.isnan(found).any():
            raise ValueError(
                f"The function returns NaN for the class sizes {rows[np.isnan(found).argmax()]}, "
                "which are possible. Make it allow for classes without items, as "
                "scipy.stats.entropy does."
            )
        values[:, has_items] = found
        return values

    def _apply(self, rows: Floats) -> Floats:
        try:
            has_axis = "axis" in signature(self.function).parameters
        except (TypeError, ValueError):  # some built-in functions tell nothing
            has_axis = False
        found = self.function(rows, axis=-1) if has_axis else list(map(self.function, rows))
        return np.asarray(found, float)


def measure_function(
    function: Any, estimate: Estimate, groups: Indices, n_draws: Any, random_state: Any
) -> tuple[str, FunctionOfSizes]:
    """The function's name, and its measure."""
    if not callable(function):
        raise TypeError(
            f"statistic takes a function of the class sizes, such as scipy.stats.entropy, not "
            f"{function!r}."
        )
    name = getattr(function, "__name__", "")
    seed = int(np.random.default_rng(random_state).integers(2**63))
    n_draws = check_draws(n_draws, _FEWEST_DRAWS)
    measure = FunctionOfSizes(estimate, groups, UsersFunction(function), n_draws, seed)
    return name if name.isidentifier() else "statistic", measure


def check_draws(n_draws: Any, least: int) -> int:
    if not isinstance(n_draws, Integral) or isinstance(n_draws, bool) or n_draws < least:
        raise ValueError(f"n_draws must be a whole number from {least} up, not {n_draws!r}.")
    return int(n_draws)
