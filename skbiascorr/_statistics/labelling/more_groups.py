"""Forecast a new group's intervals, as a test set with keys gains groups like those it has."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Indices
from ..methods.correct import Settings, correct
from ..samples import LabelledSample
from ..target import Target
from .forecast import Forecast, faded

_MANY_GROUPS = 200  # from here on, a squared width is close to a line in 1 / groups
_FEWEST_FITS = 3  # so that the line does not start at the test set itself
# The shared parameters take up about this many groups' differences, which copies then seem to
# confirm. Real further groups gain that much less than copies do.
_FITTED_GROUPS = 2
_TILTING_STEPS = 8  # at most; a weak classifier's estimate never gets to some sizes
_SMALL_SHARE = 0.01  # of the target, below which a class's size need not be matched closely
_NEAR_ENOUGH = 0.02  # in log sizes: closer than anyone can guess them
_MOST_TILT = 3.0  # beyond it the target would rest on a handful of test items


@dataclass(frozen=True)
class GroupCurve:
    """The widest interval by the number of labelled groups, whose last entry is for endless ones.

    Between entries, its square is linear in 1 / groups.
    """

    groups: Floats
    widths: Floats

    @classmethod
    def measure(
        cls, sample: LabelledSample, widest: Callable[[LabelledSample], float]
    ) -> "GroupCurve":
        """Fit the model to the test set, and to ever more copies of it."""
        n_groups = count_groups(sample)
        n_fits = max(int(np.ceil(np.log2(_MANY_GROUPS / n_groups))) + 1, _FEWEST_FITS)
        copies = 2 ** np.arange(n_fits)
        squares = np.array([widest(_copied(sample, int(number))) for number in copies]) ** 2
        # On a line in 1 / groups, the last doubling gained as much as all further ones will. A
        # steeper fall than the line's is a change of method, which does not go on.
        gain = np.clip(squares[-2] - squares[-1], 0, max(squares[-3] - squares[-2], 0) / 2)
        limit = max(squares[-1] - gain, 0)
        squares = np.append(squares, limit)
        squares += _FITTED_GROUPS / (_FITTED_GROUPS + n_groups) * (squares[0] - squares)
        return cls(np.append(n_groups * copies, np.inf), np.sqrt(squares))

    def width(self, groups: float) -> float:
        return float(np.sqrt(np.interp(-1 / groups, -1 / self.groups, self.widths**2)))

    def groups_for(self, width: float) -> int:
        """The fewest groups that give a reachable `width`."""
        last = int(np.argmax(self.widths <= width))
        if last == 0:
            return int(self.groups[0])
        ends = [last, last - 1]
        return int(np.ceil(1 / np.interp(width**2, self.widths[ends] ** 2, 1 / self.groups[ends])))


def expected_group(forecast: Forecast, n_bins: int, settings: Settings) -> Target:
    """A new group whose estimate is the expected sizes.

    Where a class is common, a real group's other items are taken for it more often as well, and the
    model allows for that. So the outputs are tilted until it gives those sizes back.
    """
    wanted = forecast.class_sizes
    tilt, floor = np.zeros_like(wanted), _SMALL_SHARE * wanted.sum()
    for _ in range(_TILTING_STEPS):
        target = forecast.target(n_bins, tilt)
        found = correct(forecast.sample, target, settings).sizes[0]
        step = np.log((wanted + floor) / (found + floor))
        if np.abs(step).max() < _NEAR_ENOUGH:
            break
        tilt = np.clip(tilt + step, -_MOST_TILT, _MOST_TILT)
    return target


def count_groups(sample: LabelledSample) -> int:
    assert sample.keys is not None
    return len(np.unique(sample.keys))


def _copied(sample: LabelledSample, copies: int) -> LabelledSample:
    """Each copy has groups and clusters of its own."""
    copy, rows = np.divmod(np.arange(copies * len(sample.classes)), len(sample.classes))

    def apart(codes: Indices | None) -> Indices | None:
        return None if codes is None else codes[rows] + copy * (int(codes.max()) + 1)

    return replace(
        sample.select(rows),
        keys=apart(sample.keys),
        clusters=apart(sample.clusters),
        trust=faded(sample.trust, copies),
    )
