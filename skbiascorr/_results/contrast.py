"""A change between groups, or a trend over them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np

from .._inputs.checks import as_floats, check_option, is_population, normal_quantile
from .._inputs.groups import Groups
from .._inputs.labels import Labels, show
from .._statistics.arrays import Floats, Indices, ratio
from .._statistics.limits import Linear
from .._statistics.methods.estimate import Estimate
from .._version import Versioned
from . import formatting

if TYPE_CHECKING:
    import pandas as pd

_FAR = 4  # the root of a Poisson count has a standard deviation of 1/2, so this is eight of them


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(Versioned):
    """Each class's change or slope, as `Quantification.change` and `.trend` return it.

    The groups share one test set, whose noise mostly cancels, so these intervals are narrower than
    the groups' own would suggest.
    """

    classes: Labels
    description: str
    _linear: Linear
    _possible: tuple[float, float]
    _population: bool

    @property
    def estimate(self) -> Floats:
        """Of shape (n_classes,). It comes from unclipped sizes, which are unbiased."""
        return self._linear.estimate.copy()

    @property
    def standard_errors(self) -> Floats:
        return self._linear.standard_error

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
        """A pandas frame with a row for each class. `simultaneous` adjusts the p-values too."""
        low, high = self.confidence_intervals(
            confidence_level=confidence_level, simultaneous=simultaneous
        ).T
        values = {"estimate": self.estimate, "standard_error": self.standard_errors}
        pvalues = np.minimum(self.pvalues * (len(self.classes) if simultaneous else 1), 1)
        values |= {"low": low, "high": high, "pvalue": pvalues}
        return formatting.tidy_frame(None, self.classes, values)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def _table(self) -> formatting.Table:
        rows = formatting.shown_rows(len(self.classes))
        intervals = self.confidence_intervals()[rows]
        scale = 10 * np.abs(intervals).max()
        estimates = np.where(np.abs(self.estimate) > 1e-12 * scale, self.estimate, 0)  # never -0
        columns = {
            "class": [str(label) for label in self.classes[rows]],
            "estimate": formatting.format_numbers(estimates[rows], scale, "+"),
            "95% interval": formatting.format_intervals(intervals, scale),
            "p": [formatting.format_pvalue(pvalue) for pvalue in self.pvalues[rows]],
        }
        scope = (
            "For the population: the chance in which items were sampled is allowed for."
            if self._population
            else 'For these very items; scope="population" allows for the chance in sampling them.'
        )
        return formatting.Table(columns, 1, len(self.classes), [f"{self.description}.", scope])


def change(
    estimate: Estimate,
    classes: Labels,
    groups: Groups,
    a: Any,
    b: Any,
    of: str,
    exposure: Any,
    scope: str,
) -> Contrast:
    what, used = _describe(of, exposure), np.array([groups.position(a), groups.position(b)])
    divisors, _ = _divisors(estimate, groups, used, of, exposure)
    names = groups.names(used)
    if not divisors.all():
        lack = "items" if of == "proportions" else "exposure"
        empty = names[divisors.argmin()]
        raise ValueError(f"The group {empty!r} has no {lack}, so it cannot be compared.")
    weights = np.zeros(len(groups))
    np.add.at(weights, used, np.array([-1, 1]) / divisors)
    description = f"Change in {what} from {names[0]} to {names[1]}"
    return _contrast(estimate, classes, weights, description, of, scope)


def trend(
    estimate: Estimate, classes: Labels, groups: Groups, of: str, exposure: Any, scope: str
) -> Contrast:
    what, (times, step) = _describe(of, exposure), groups.timeline()
    divisors, strays = _divisors(estimate, groups, np.arange(len(groups)), of, exposure)
    if strays:
        raise ValueError(
            f"exposure has {show(strays)}, for which there is no group. If nothing was found "
            "there, that belongs in the trend: give quantify_counts a row of zeros for it. "
            "Otherwise leave it out of exposure."
        )
    used = divisors > 0
    if used.sum() < 2:
        raise ValueError("A trend needs at least two groups that were observed.")
    centred = np.where(used, times - times[used].mean(), 0)
    weights = ratio(centred / (centred @ centred), divisors)
    description = f"Least-squares slope of {what}, per {step}"
    return _contrast(estimate, classes, weights, description, of, scope)


def _contrast(
    estimate: Estimate, classes: Labels, weights: Floats, description: str, of: str, scope: str
) -> Contrast:
    population = is_population(scope)
    fixed_totals = of == "proportions"
    linear = estimate.linear(weights, None, population, fixed_totals)
    linear = linear.apply(lambda term: term[..., 0, :])
    most = estimate.total[:, 0]
    if population and not fixed_totals:
        most = (np.sqrt(most) + _FAR * np.sqrt(estimate.population_unit.max(axis=1))) ** 2
    extremes = weights * most
    possible = extremes[extremes < 0].sum(), extremes[extremes > 0].sum()
    linear = linear._replace(estimate=np.clip(linear.estimate, *possible))
    return Contrast(classes, description, linear, possible, population)


def _describe(of: str, exposure: Any) -> str:
    check_option(of, "of", ("class_sizes", "proportions"))
    if exposure is None:
        return of.replace("_", " ")
    if of == "proportions":
        raise ValueError('exposure applies to of="class_sizes": a proportion has none.')
    return "class sizes per exposure"


def _divisors(
    estimate: Estimate, groups: Groups, used: Indices, of: str, exposure: Any
) -> tuple[Floats, list[Any]]:
    """1, the exposure or the total of each group used; and keys with exposure that are no group."""
    totals = estimate.total[used, 0]
    if exposure is None:
        return totals if of == "proportions" else np.ones(len(used)), []
    exposure, strays = _read_exposure(exposure, groups)
    exposure = exposure[used]
    is_valid = np.isfinite(exposure) & ((exposure > 0) | (exposure == 0) & (totals == 0))
    if not is_valid.all():
        raise ValueError(
            f"exposure is missing or not positive for the groups "
            f"{show(groups.names(used[~is_valid]))}. A dict or Series is matched by key, and an "
            "array by position."
        )
    return exposure, strays


def _read_exposure(exposure: Any, groups: Groups) -> tuple[Floats, list[Any]]:
    """Each group's exposure, NaN if it has none, and the keys with exposure that are no group."""
    if not (isinstance(exposure, Mapping) or nw.dependencies.is_pandas_series(exposure)):
        values = as_floats(exposure, "exposure")
        if values.shape != (len(groups),):
            raise ValueError(
                f"exposure needs one number for each of the {len(groups)} groups, in the order of "
                f"index or by key, but its shape is {values.shape}."
            )
        return values, []

    keys = list(exposure.keys())
    given = as_floats([value for _, value in exposure.items()], "exposure")
    found = np.array([groups.find(key) for key in keys], float)
    is_stray = np.isnan(found)
    positions = found[~is_stray].astype(np.intp)
    if len(repeated := np.flatnonzero(np.bincount(positions) > 1)):
        raise ValueError(
            f"exposure has several entries for the groups {show(groups.names(repeated))}. Add "
            "them up to one number for each group."
        )
    values = np.full(len(groups), np.nan)
    values[positions] = given[~is_stray]
    return values, [keys[stray] for stray in np.flatnonzero(is_stray & (given > 0))]
