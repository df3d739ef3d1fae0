"""Fit the chance of a label as a step function of the scores.

Its steps are found by binary segmentation (Scott and Knott 1974), which looks only at which items
were labelled and never at their classes. A simple random sample has none.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from ..arrays import Flags, Floats, Indices, count_below, ratio
from ..target import Items, Sums, Target
from .doubt import confidence, doubt_of
from .ramp import Ramp

LEAST_DEVIANCE = 12.0  # of a step on one line; even chances seldom exceed it
FEWEST_LABELS = 5  # on a step's higher side, as a few are often close together by chance
_PIECE_LABELS, _MOST_PIECES = 10, 4
_FITTING_ROUNDS = 20


class _Scale(NamedTuple):
    """An order of the items, along one line or along a line for each output.

    Its bins are the labelled items' own places, and the gaps between them.
    """

    measure: Callable[[Items], Floats]  # from 0 to 1
    n_lines: int
    points: Floats = np.zeros(0)

    def marked(self, labelled: Items) -> "_Scale":
        ends = np.arange(self.n_lines + 1) - 0.25  # so that no gap spans two lines
        return self._replace(points=np.union1d(self._places(labelled), ends))

    @property
    def lines(self) -> Indices:
        return np.repeat(np.floor(self.points[:-1] + 0.3).astype(np.intp), 2)

    def bins(self, items: Items) -> Indices:
        places = self._places(items)
        below = count_below(self.points, places, "right") - 1
        return 2 * below + (self.points.take(below) < places)

    def _places(self, items: Items) -> Floats:
        return items.outputs * (self.n_lines > 1) + self.measure(items) / 2


class Steps(NamedTuple):
    """A factor on the chance of a label."""

    scale: _Scale
    steps: Indices  # of each bin along its line
    levels: Floats  # (lines, steps)
    left_out: Floats  # (groups, strata, outputs): the weight on steps that have no label

    def __call__(self, items: Items) -> Floats:
        lines = items.outputs * (self.scale.n_lines > 1)
        return self.levels[lines, self.steps[self.scale.bins(items)]]


def fit_steps(
    labelled: Items, target: Target, ramp: Ramp, together: float
) -> tuple[float, Steps | None]:
    """The steps that a ramp leaves, if any, and their gain in deviance beyond their cost.

    `together` labels count as one.
    """
    items = target.tally.items
    labels = np.bincount(labelled.cells, minlength=items.size)
    # The library's samplers follow the doubt, and people's follow the score.
    scales = [_Scale(doubt_of, 1), _Scale(confidence, 1), _Scale(confidence, items.shape[2])]
    scales = [scale.marked(labelled) for scale in scales]
    sums = items.ravel() if ramp.low == ramp.high else target.add_up(partial(_sum_ramp, ramp))[0]
    rates = ratio(labels, sums)

    found = []
    for scale, due in zip(scales, target.add_up(partial(_due, scales, rates, ramp)), strict=True):
        seen = np.bincount(scale.bins(labelled), minlength=len(due))
        # A test set's scores may have been rounded, so that no item of the target has them.
        due = np.where(due > 0, due, seen * labels.sum() / max(items.sum(), 1))
        bins = seen / together, due / together, scale.lines
        found.append((*_segment(*bins), bins, scale))
    gain, is_start, bins, scale = max(found, key=lambda candidate: candidate[0])
    if not gain:
        return 0.0, None
    steps = _subdivide(*bins, is_start).cumsum()
    steps -= steps[np.searchsorted(scale.lines, scale.lines)]

    tabulate = partial(_tabulate, scale, steps, ramp)
    (_, ramped, weights), (drawn, own, _) = target.add_up(tabulate), tabulate(labelled)
    levels = _levels(drawn, np.maximum(ramped, own), scale.n_lines)
    return gain, Steps(scale, steps, levels, (weights * (levels == 0)).sum(axis=3))


def _sum_ramp(ramp: Ramp, items: Items) -> Sums:
    return (items.histogram(items.outputs, items.shape[2], ramp(items)).ravel(),)


def _due(scales: Sequence[_Scale], rates: Floats, ramp: Ramp, items: Items) -> Sums:
    """The labels that the ramp alone would put in each bin."""
    chances = rates[items.cells] * ramp(items)
    return tuple(np.bincount(s.bins(items), chances, len(s.lines)).astype(float) for s in scales)


def _segment(seen: Floats, due: Floats, lines: Indices) -> tuple[float, Flags]:
    """The deviance that steps explain beyond their cost, and the bins at which steps start."""
    sums = np.zeros((2, len(lines) + 1))
    np.cumsum([seen, due], axis=1, out=sums[:, 1:])
    is_start, gain = np.diff(lines, prepend=-1) > 0, 0.0
    cost = LEAST_DEVIANCE + 2 * np.log(lines[-1] + 1)  # as Bonferroni's rule would raise it
    while True:
        starts, segments = np.flatnonzero(is_start), is_start.cumsum() - 1
        before = sums[:, :-1] - sums[:, starts[segments]]
        after = sums[:, np.append(starts[1:], len(lines))[segments]] - sums[:, :-1]
        deviances = _fit(before) + _fit(after) - _fit(before + after)
        higher = np.where(ratio(*before) > ratio(*after), before[0], after[0])
        gains = (deviances - cost) * (higher >= FEWEST_LABELS - 1e-9)
        best = np.maximum.reduceat(gains, starts)
        if best.max() <= 0:
            return gain, is_start
        gain += float(best[best > 0].sum())
        is_start |= (gains > 0) & (gains == best[segments]) & (due > 0)


def _subdivide(seen: Floats, due: Floats, lines: Indices, is_start: Flags) -> Flags:
    """Cut all but each line's lowest step into pieces with equal numbers of labels.

    The chance may go on rising within a step, and where labels are dense more steps cost little.
    """
    starts, steps = np.flatnonzero(is_start), is_start.cumsum() - 1
    labels = np.bincount(steps, seen)
    levels, lowest = ratio(labels, np.bincount(steps, due)), np.full(lines[-1] + 1, np.inf)
    np.minimum.at(lowest, lines[starts], levels)
    n_pieces = np.clip(labels // _PIECE_LABELS, 1, _MOST_PIECES)
    n_pieces[levels == lowest[lines[starts]]] = 1
    before = seen.cumsum() - seen
    pieces = (before - before[starts][steps]) * ratio(n_pieces, labels)[steps] // 1
    return is_start | (np.diff(np.minimum(pieces, n_pieces[steps] - 1), prepend=0) > 0)


def _fit(sums: Floats) -> Floats:
    """Twice the Poisson log-likelihood of labels (seen, due) at their own rate, less a constant."""
    return 2 * xlogy(sums[0], ratio(sums[0], sums[1], 1.0))


def _tabulate(scale: _Scale, steps: Indices, ramp: Ramp, items: Items) -> Sums:
    """The items, their ramp and their weight, by (group, stratum, output, step)."""
    width = int(steps.max()) + 1
    columns = items.outputs * np.intp(width) + steps[scale.bins(items)]
    return tuple(
        items.histogram(columns, items.shape[2] * width, weights).reshape(*items.shape, width)
        for weights in (None, ramp(items), items.weights)
    )


def _levels(labels: Floats, items: Floats, n_lines: int) -> Floats:
    """Fit `chance = rate[cell] * level[line, step]` by iterative proportional fitting."""
    cells = (0, 1) if n_lines > 1 else (0, 1, 2)
    levels: Floats = np.ones(items.shape[3])
    for _ in range(_FITTING_ROUNDS):
        rates = ratio(labels.sum(axis=3), (items * levels).sum(axis=3))[..., None]
        levels = ratio(labels.sum(cells), (items * rates).sum(cells))
    return levels.reshape(n_lines, -1)
