"""A change between groups, a trend over them, or a regression on what is known of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._inputs.checks import normal_quantile
from .._inputs.groups import Groups
from .._inputs.labels import Labels
from .._statistics.arrays import Floats
from .._statistics.limits import Linear
from .._statistics.scatter import Scattered
from . import formatting
from .printed import Printed

if TYPE_CHECKING:
    import pandas as pd


class Coefficient(NamedTuple):
    """One contrast, for each class or for a statistic."""

    errors: Linear | Scattered
    possible: tuple[float, float]


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(Printed):
    """What `change`, `trend` and `regress` return.

    Arrays have an axis that follows `covariates` for a regression, and then one that follows
    `classes` unless this is of a `Statistic`. The groups share one test set, whose noise mostly
    cancels, so these intervals are narrower than the groups' own would suggest.
    """

    classes: Labels | None
    covariates: Labels | None
    description: str
    _coefficients: Sequence[Coefficient]
    _notes: Sequence[str]

    @property
    def estimate(self) -> Any:
        """It comes from unclipped sizes, which are unbiased."""
        return self._shaped([own.errors.estimate for own in self._coefficients])

    @property
    def standard_errors(self) -> Any:
        """Of the estimates. Unlike the intervals, they ignore errors that were never seen."""
        return self._shaped([own.errors.standard_error for own in self._coefficients])

    @property
    def pvalues(self) -> Any:
        """For no change, one by one: below 0.05 just when the 95% interval excludes 0."""
        return self._shaped([own.errors.pvalues() for own in self._coefficients])

    def confidence_intervals(
        self, *, confidence_level: float = 0.95, simultaneous: bool = False
    ) -> Floats:
        """With a last axis of (low, high). With `simultaneous`, all hold at once (Bonferroni)."""
        z = normal_quantile(confidence_level)
        if simultaneous:
            z = normal_quantile(1 - (1 - confidence_level) / np.size(self.estimate))
        return self._shaped(
            [np.clip(errors.limits(z), *possible).T for errors, possible in self._coefficients]
        )

    def to_frame(
        self, *, confidence_level: float = 0.95, simultaneous: bool = False
    ) -> "pd.DataFrame":
        """A pandas frame with a row for each estimate. `simultaneous` adjusts the p-values too."""
        limits = self.confidence_intervals(
            confidence_level=confidence_level, simultaneous=simultaneous
        )
        pvalues = np.minimum(self.pvalues * (np.size(self.estimate) if simultaneous else 1), 1)
        values = {"estimate": self.estimate, "standard_error": self.standard_errors}
        values |= {"low": limits[..., 0], "high": limits[..., 1], "pvalue": pvalues}
        rows = None if self.covariates is None else Groups({"covariate": self.covariates})
        if self.classes is None:
            return frame_by_group(rows, values)
        return formatting.tidy_frame(rows, self.classes, values)

    def _shaped(self, values: Sequence[Floats]) -> Any:
        covariates = 0 if self.covariates is None else slice(None)
        return np.array(values)[covariates, 0 if self.classes is None else slice(None)]

    def _table(self) -> formatting.Table:
        n_coefficients, n_rows = len(self._coefficients), np.size(self.estimate)
        rows = formatting.shown_rows(n_rows)
        coefficient, label = np.divmod(rows, n_rows // n_coefficients)
        estimates = np.ravel(self.estimate)[rows]
        intervals = self.confidence_intervals().reshape(-1, 2)[rows]
        columns: dict[str, list[str]] = {}
        if self.covariates is not None:
            columns["covariate"] = [str(name) for name in self.covariates[coefficient]]
        if self.classes is not None:
            columns["class"] = [str(name) for name in self.classes[label]]
        n_keys = len(columns)
        columns |= {"estimate": [], "95% interval": []}
        for own in coefficient == np.unique(coefficient)[:, None]:  # each has its own unit
            scale = 10 * np.abs(intervals[own]).max()
            shown = np.where(np.abs(estimates[own]) > 1e-12 * scale, estimates[own], 0)  # never -0
            columns["estimate"] += formatting.format_numbers(shown, scale, "+")
            columns["95% interval"] += formatting.format_intervals(intervals[own], scale)
        columns["p"] = [formatting.format_pvalue(p) for p in np.ravel(self.pvalues)[rows]]
        return formatting.Table(columns, n_keys, n_rows, [f"{self.description}.", *self._notes])


def frame_by_group(groups: Groups | None, values: dict[str, Any]) -> "pd.DataFrame":
    """A row for each group, from values of shape (groups,)."""
    columns = {name: np.reshape(column, (-1, 1)) for name, column in values.items()}
    return formatting.tidy_frame(groups, np.zeros(1), columns).drop(columns="class")
