"""A change between groups, or a trend over them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np

from . import _report
from ._groups import Groups
from ._labels import Labels, show
from ._numbers import as_floats, check_option, normal_quantile
from ._statistics.arrays import Floats, ratio
from ._statistics.estimate import Estimate
from ._statistics.linear import Linear

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Contrast:
    """Each class's change or slope, as `Quantification.change` and `.trend` return it.

    The groups share one test set, whose noise mostly cancels, so these intervals are narrower than
    the groups' own would suggest.
    """

    classes: Labels
    description: str
    _linear: Linear
    _possible: tuple[float, float]

    @property
    def estimate(self) -> Floats:
        """Of shape (n_classes,). It comes from unclipped sizes, which are unbiased."""
        return np.clip(self._linear.estimate, *self._possible)

    @property
    def standard_errors(self) -> Floats:
        return np.sqrt(self._linear.variance)

    @property
    def pvalues(self) -> Floats:
        """For no change, class by class: below 0.05 just when the 95% interval excludes 0."""
        return self._linear.pvalues()

    def confidence_intervals(
        self, *, confidence_level: float = 0.95, simultaneous: bool = False
    ) -> Floats:
        """Of shape (n_classes, 2). With `simultaneous`, all of them hold at once (Bonferroni)."""
        z = normal_quantile(confidence_level)
        if simultaneous:
            z = normal_quantile(1 - (1 - confidence_level) / len(self.classes))
        return np.clip(self._linear.limits(z), *self._possible).T

    def to_frame(
        self, *, confidence_level: float = 0.95, simultaneous: bool = False
    ) -> "pd.DataFrame":
        """A pandas frame with a row for each class."""
        low, high = self.confidence_intervals(
            confidence_level=confidence_level, simultaneous=simultaneous
        ).T
        values = {"estimate": self.estimate, "standard_error": self.standard_errors}
        values |= {"low": low, "high": high, "pvalue": self.pvalues}
        return _report.tidy_frame(None, self.classes, values)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def _table(self) -> _report.Table:
        rows = _report.shown_rows(len(self.classes))
        intervals = self.confidence_intervals()[rows]
        scale = 10 * np.abs(intervals).max()
        columns = {
            "class": [str(label) for label in self.classes[rows]],
            "estimate": _report.format_numbers(self.estimate[rows], scale, "+"),
            "95% interval": _report.format_intervals(intervals, scale),
            "p": [_report.format_pvalue(pvalue) for pvalue in self.pvalues[rows]],
        }
        return _report.Table(columns, 1, len(self.classes), [f"{self.description}."])


@dataclass(frozen=True)
class Series:
    """The groups' sizes, each over its own divisor: 1, its exposure or its total."""

    estimate: Estimate
    classes: Labels
    groups: Groups
    of: str
    exposure: Any
    scope: str

    def change(self, a: Any, b: Any) -> Contrast:
        first, second = self.groups.position(a), self.groups.position(b)
        used = np.array([first, second])
        divisors, names = self._divisors(), self.groups.names()
        if empty := [names[group] for group in used if not divisors[group] > 0]:
            lack = "items" if self.of == "proportions" else "exposure"
            raise ValueError(f"The group {show(empty)} has no {lack}, so it cannot be compared.")
        coefficients = np.zeros(len(self.groups))
        np.add.at(coefficients, used, np.array([-1, 1]) / divisors[used])
        return self._contrast(
            coefficients, f"Change in {{}} from {names[first]} to {names[second]}"
        )

    def trend(self) -> Contrast:
        times, step = self.groups.timeline()
        divisors = self._divisors()
        used = divisors > 0
        if used.sum() < 2:
            raise ValueError("A trend needs at least two groups that were observed.")
        centred = np.where(used, times - times[used].mean(), 0)
        coefficients = ratio(centred / (centred @ centred), np.where(used, divisors, 0))
        return self._contrast(coefficients, f"Least-squares slope of {{}}, per {step}")

    def _divisors(self) -> Floats:
        check_option(self.of, "of", ("class_sizes", "proportions"))
        check_option(self.scope, "scope", ("sample", "population"))
        if self.exposure is None:
            return (
                self.estimate.total[:, 0] if self.of == "proportions" else np.ones(len(self.groups))
            )
        if self.of == "proportions":
            raise ValueError(
                'exposure applies to of="class_sizes": a proportion does not have one.'
            )
        if isinstance(self.exposure, Mapping) or nw.dependencies.is_pandas_series(self.exposure):
            exposure = np.full(len(self.groups), np.nan)
            for key, value in self.exposure.items():
                if key in self.groups:
                    exposure[self.groups.position(key)] = value
        else:
            exposure = as_floats(self.exposure, "exposure")
        if exposure.shape != (len(self.groups),):
            raise ValueError(
                f"exposure needs one number for each of the {len(self.groups)} groups, in the "
                f"order of index or by key, but its shape is {exposure.shape}."
            )
        is_valid = np.isfinite(exposure) & (exposure >= 0)
        is_valid &= (exposure > 0) | (self.estimate.total[:, 0] == 0)
        if not is_valid.all():
            names = np.array(self.groups.names())[~is_valid].tolist()
            raise ValueError(f"exposure is missing or not positive for the groups {show(names)}.")
        return exposure

    def _contrast(self, coefficients: Floats, description: str) -> Contrast:
        estimate, population = self.estimate, self.scope == "population"
        linear = estimate.contrast(coefficients, population)
        extremes = coefficients * estimate.total[:, 0]
        possible = extremes[extremes < 0].sum(), extremes[extremes > 0].sum()
        if population:
            # Counts vary as Poisson's do, and shares of a total as a binomial's.
            spread = estimate.sizes * estimate.population_unit
            if self.of == "proportions":
                spread = spread * (1 - ratio(estimate.sizes, estimate.total))
            else:
                possible = -np.inf, np.inf
            one_item = (np.abs(coefficients[:, None]) * estimate.population_unit).max(axis=0)
            linear = linear._replace(
                variance=linear.variance + coefficients**2 @ spread,
                guard=np.maximum(linear.guard, one_item**2),
            )
        what = self.of.replace("_", " ") + " per exposure" * (self.exposure is not None)
        return Contrast(self.classes.copy(), description.replace("{}", what, 1), linear, possible)
