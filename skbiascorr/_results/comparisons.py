"""Turn a change, a trend or a regression into weights on the groups."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._inputs.checks import check_flag, check_option, is_population
from .._inputs.groups import Groups
from .._inputs.labels import Labels, show
from .._statistics.arrays import Flags, Indices
from .._statistics.intervals.measures import Measure, WeightedSizes
from .._statistics.methods.estimate import Estimate
from .._statistics.scatter import Scattered, within
from .contrast import Coefficient, Contrast
from .covariates import read_covariates, read_exposure
from .keys import choose_keys, find_groups, levels_of
from .replicates import Fit, replicates_of

_MOST_NAMES = 3
_SAMPLE = 'For these very items; scope="population" allows for the chance in sampling them.'
_POISSON = "For the population, if counts are Poisson: no replicate groups show their scatter."
_MULTINOMIAL = "For the population, if each group's items are a random sample of it."


class Observed(NamedTuple):
    """Which groups have a value, and why others have none."""

    groups: Flags
    lack: str = "items"
    invalid: Flags | None = None  # whose exposure is missing or wrong
    strays: tuple[Any, ...] = ()  # keys with exposure that are no group


@dataclass(frozen=True)
class Comparison:
    """Compares the groups on a measure, which has an entry for each of `classes` or just one."""

    measure: Measure
    groups: Groups
    classes: Labels | None
    what: str
    observed: Observed
    is_of_counts: bool = False  # and not of shares or a statistic

    @classmethod
    def of_classes(
        cls, estimate: Estimate, groups: Groups, classes: Labels, of: str, exposure: Any
    ) -> "Comparison":
        check_option(of, "of", ("class_sizes", "proportions"))
        has_items = estimate.total[: len(groups), 0] > 0
        if of == "proportions":
            if exposure is not None:
                raise ValueError('exposure applies to of="class_sizes": a proportion has none.')
            return cls(WeightedSizes(estimate, None), groups, classes, of, Observed(has_items))
        what = "class sizes" if exposure is None else "class sizes per exposure"
        effort, strays = read_exposure(exposure, groups)
        is_valid = np.isfinite(effort) & ((effort > 0) | (effort == 0) & ~has_items)
        effort = np.where(is_valid, effort, 0)
        observed = Observed(effort > 0, "exposure", ~is_valid, tuple(strays))
        return cls(WeightedSizes(estimate, None, effort), groups, classes, what, observed, True)

    def change(self, a: Any, b: Any, scope: str | None) -> Contrast:
        first, second = find_groups(self.groups, a, "a"), find_groups(self.groups, b, "b")
        used = np.union1d(first, second)
        if len(used) < len(first) + len(second) > 2:
            both = self.groups.names(np.intersect1d(first, second))
            raise ValueError(f"The groups {show(both)} are on both sides of the change.")
        self._check_exposure(used)
        if len(empty := used[~self.observed.groups[used]]):
            raise ValueError(
                f"The group {self.groups.names(empty)[0]!r} has no {self.observed.lack}, so it "
                "cannot be compared."
            )
        in_first, in_second = np.isin(used, first), np.isin(used, second)
        weights = in_second / len(second) - in_first / len(first)
        description = f"Change in {self.what} from {self._named(first)} to {self._named(second)}"
        if scope is None:
            scope = "sample" if len(used) <= 2 else "population"
        fit = Fit(used, np.column_stack([np.ones(len(used)), in_second]), weights[None])
        return self._contrast(fit, None, description, scope)

    def trend(self, over: str | None, scope: str, independent: bool) -> Contrast:
        if over is None and len(self.groups.columns) > 1:
            raise ValueError(
                f"A trend needs one number, date or period, and the groups have the keys "
                f"{show(list(self.groups.columns))}. Pick one with over=."
            )
        named = list(self.groups.columns) if over is None else [over]
        (key,) = choose_keys(self.groups, named, "over")
        times, step = Groups({key: self.groups.columns[key]}).timeline()
        used, others = self._all_observed("trend"), [k for k in self.groups.columns if k != key]
        series = levels_of(self.groups, others)[1][used] if others else None
        centred = within(np.zeros_like(used) if series is None else series, times[used, None])
        if len(used) < 2 or not np.abs(centred).max() > 1e-9 * np.ptp(times):
            each = f" with the same {' and '.join(others)}" if others else ""
            raise ValueError(f"A trend needs at least two groups{each} that were observed.")
        design = np.column_stack([np.ones(len(used)), centred]) if series is None else centred
        is_serial = not check_flag(independent, "independent")
        fit = Fit(used, design, centred.T / (centred**2).sum(), series, key, is_serial)
        description = f"Least-squares slope of {self.what}, per {step}"
        if others:
            description += f", within each {' and '.join(others)}"
        return self._contrast(fit, None, description, scope)

    def regress(self, covariates: Any, scope: str) -> Contrast:
        used = self._all_observed("regression")
        names, columns = read_covariates(covariates, self.groups, used)
        spreads = columns.std(axis=0)  # dates in seconds would otherwise drown the other columns
        design = np.column_stack([np.ones(len(used)), (columns - columns.mean(axis=0)) / spreads])
        fit = Fit(used, design, np.linalg.pinv(design)[1:] / spreads[:, None])
        description = f"Least-squares coefficients of {self.what}, over {len(used):,} groups"
        return self._contrast(fit, names, description, scope)

    def _contrast(self, fit: Fit, names: Labels | None, description: str, scope: str) -> Contrast:
        population, measure = is_population(scope), self.measure
        coefficients, notes = [], []
        for position, own in enumerate(fit.weights):
            weights = np.zeros(len(self.groups))
            weights[fit.used] = own
            linear = measure.contrast(weights, population)
            possible = measure.possible(weights, population)
            linear = linear._replace(estimate=np.clip(linear.estimate, *possible))
            if not population or fit.whole.freedom < 1:
                coefficients.append(Coefficient(linear, possible))
                counted = _POISSON if self.is_of_counts else _MULTINOMIAL
                notes.append(counted if population else _SAMPLE)
                continue
            residuals = fit.whole.residuals(measure.values()[fit.used])
            scatter, note = replicates_of(fit, position, self.groups, residuals)
            scatter = scatter.plus(measure.shared_variance(weights, fit.used, fit.whole))
            # Where groups scatter, a population's counts have no ceiling.
            ends = (-np.inf, np.inf) if self.is_of_counts else possible
            coefficients.append(Coefficient(Scattered(linear, possible, scatter), ends))
            notes.append(f"For the population: {note}.")
        if measure.estimate.pairing(population) is not None:
            notes.append("The groups are paired by the clusters that they share.")
        return Contrast(self.classes, names, description, coefficients, list(dict.fromkeys(notes)))

    def _all_observed(self, question: str) -> Indices:
        self._check_exposure(np.arange(len(self.groups)))
        if self.observed.strays:
            raise ValueError(
                f"exposure has {show(self.observed.strays)}, for which there is no group. If "
                f"nothing was found there, that belongs in the {question}: give quantify_counts a "
                "row of zeros for it. Otherwise leave it out of exposure."
            )
        return np.flatnonzero(self.observed.groups)

    def _check_exposure(self, used: Indices) -> None:
        if self.observed.invalid is not None and len(wrong := used[self.observed.invalid[used]]):
            raise ValueError(
                f"exposure is missing or not positive for the groups "
                f"{show(self.groups.names(wrong))}. A dict or Series is matched by key, and an "
                "array by position."
            )

    def _named(self, positions: Indices) -> str:
        if len(positions) > _MOST_NAMES:
            return f"the mean of {len(positions):,} groups"
        names = self.groups.names(positions)
        return names[0] if len(names) == 1 else f"the mean of {' and '.join(names)}"
