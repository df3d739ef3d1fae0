"""Decide from the groups' keys what the replicates of a contrast are."""

from typing import NamedTuple

import numpy as np

from .._inputs.groups import Groups
from .._statistics.arrays import Flags, Floats, Indices, sum_by
from .._statistics.scatter import Replicates, Scatter, block_means, within
from .keys import levels_of, times_of

_ROUNDING = 1e-9


class Fit(NamedTuple):
    """A least-squares fit to the `used` groups, whose coefficients are `weights @ values`."""

    used: Indices
    design: Floats  # with a last column for each row of `weights`
    weights: Floats
    series: Indices | None = None  # each has its own level
    over: str | None = None  # the key of a trend
    is_serial: bool = True

    @property
    def whole(self) -> Replicates:
        return Replicates(self.design, blocks=self.series)


class _Units(NamedTuple):
    """The levels of one key."""

    key: str
    codes: Indices  # of the used groups, in order of time if there is one
    times: Floats | None
    is_time: bool

    def replicates(self, design: Floats) -> Replicates:
        return Replicates(design, self.times, self.is_time)

    def note(self, groups: Groups) -> str:
        name = "groups" if len(groups.columns) == 1 else f"levels of {self.key}"
        serial = ", with any serial correlation" if self.times is not None and self.is_time else ""
        return f"the scatter of {self.codes.max() + 1:,} {name} is allowed for{serial}"


def replicates_of(
    fit: Fit, position: int, groups: Groups, residuals: Floats
) -> tuple[Scatter, str]:
    """The scatter behind one coefficient, and a line that says so.

    A treatment of whole sites has the sites as its replicates, however many nights each has. So
    they are the levels of the coarsest key that fixes the covariate, if enough are left over.
    Failing that, each level of another key repeats the comparison.
    """
    weights, covariate = fit.weights[position], fit.design[:, position - len(fit.weights), None]
    keys = sorted((_units(fit, groups, key) for key in groups.columns), key=lambda u: u.codes.max())
    crossed, unreplicated = [], ""
    for units in keys:
        if units.key == fit.over:
            assert units.times is not None
            design = np.column_stack([np.ones(len(units.times)), units.times - units.times.mean()])
            units = units if fit.is_serial else units._replace(times=None)
        elif fit.over is None and _is_fixed(units.codes, covariate).all():
            design = block_means(units.codes, fit.design[:, _is_fixed(units.codes, fit.design)])
        else:
            crossed.append(units)
            continue
        if (replicates := units.replicates(design)).freedom >= 1:
            means = replicates.residuals(block_means(units.codes, residuals))
            sums = np.bincount(units.codes, weights).astype(float)
            return replicates.scatter(means, sums), units.note(groups)
        unreplicated = f". There is no replicate of {units.key}, so it holds for those compared"

    if not crossed or not (n_levels := crossed[-1].codes.max() + 1) > 1:
        note = f"the scatter of {len(fit.used):,} groups is allowed for"
        return fit.whole.scatter(residuals, weights), note + unreplicated
    units = crossed[-1]
    repeats = n_levels * sum_by(units.codes, n_levels, residuals, weights)
    mean = units.replicates(np.ones((n_levels, 1)))
    return mean.scatter(repeats, np.full(n_levels, 1 / n_levels)), units.note(groups) + unreplicated


def _units(fit: Fit, groups: Groups, key: str) -> _Units:
    levels, codes = levels_of(groups, [key])
    present, codes = np.unique(codes[fit.used], return_inverse=True)
    times, is_time = times_of(Groups({key: levels.index[present]}))
    if times is not None:  # an ordered categorical has an order of its own
        times, ranks = np.unique(times, return_inverse=True)
        codes = ranks[codes]
    return _Units(key, codes, times, is_time or key == fit.over)


def _is_fixed(codes: Indices, columns: Floats) -> Flags:
    return np.abs(within(codes, columns)).max(axis=0) < _ROUNDING
