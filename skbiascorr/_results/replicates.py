"""Decide from the groups' keys what the replicates of a contrast are."""

from typing import NamedTuple

import numpy as np

from .._inputs.groups import Groups
from .._statistics.arrays import Floats, Indices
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


def replicates_of(
    fit: Fit, position: int, groups: Groups, residuals: Floats
) -> tuple[Scatter, str]:
    """The scatter behind one coefficient, and a line that says so.

    A treatment of whole sites has the sites as its replicates, however many nights each has. So
    they are the levels of the coarsest key that fixes the covariate, if enough are left over.
    """
    weights, covariate = fit.weights[position], fit.design[:, position - len(fit.weights)]
    candidates = []
    for key in groups.columns if fit.over is None else [fit.over]:
        levels, codes = levels_of(groups, [key])
        present, codes = np.unique(codes[fit.used], return_inverse=True)
        times, is_time = times_of(Groups({key: levels.index[present]}))
        if fit.over is not None:
            assert times is not None
            design = np.column_stack([np.ones(len(times)), times - times.mean()])
        elif _is_fixed(codes, covariate[:, None])[0]:
            design = block_means(codes, fit.design[:, _is_fixed(codes, fit.design)])
        else:
            continue
        units = Replicates(design, times if fit.is_serial else None, is_time or key == fit.over)
        if units.freedom >= 1:
            candidates.append((len(design), key, codes, units))
    if not candidates:
        note = f"the scatter of {len(fit.used):,} groups is allowed for"
        return fit.whole.scatter(residuals, weights), note

    number, key, codes, units = min(candidates, key=lambda candidate: candidate[0])
    scatter = units.scatter(
        units.residuals(block_means(codes, residuals)), np.bincount(codes, weights).astype(float)
    )
    name = "groups" if len(groups.columns) == 1 else f"levels of {key}"
    serial = ", with any serial correlation" if units.times is not None and units.is_time else ""
    return scatter, f"the scatter of {number:,} {name} is allowed for{serial}"


def _is_fixed(codes: Indices, columns: Floats) -> np.ndarray:
    return np.abs(within(codes, columns)).max(axis=0) < _ROUNDING
