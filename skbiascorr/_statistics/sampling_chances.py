"""Read from the scores which items were labelled more often than others.

Among items with one output, the chance of a label is taken to be a step function of their scores.
Its steps are found by binary segmentation (Scott and Knott 1974), which looks only at which items
were labelled and never at their classes. A simple random sample has none.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from .arrays import Flags, Floats, Indices, ratio
from .samples import LabelledSample
from .target import Items, Sums, Target

_LEAST_DEVIANCE = 12.0  # of a step on one line; even chances exceed it in one sample of twenty
_FEWEST_LABELS = 5  # on a step's higher side, as a few are often close together by chance
_PIECE_LABELS, _MOST_PIECES = 10, 4
_FITTING_ROUNDS = 20
_THIN_CELL = 4  # effective labels, below which a cell's own weighted mean is biased
_MOST_DEVIATIONS = 3


def doubt(probabilities: Floats) -> Floats:
    """The standard deviation of an item's one-hot class, over all classes."""
    return np.sqrt(np.maximum(1 - np.vecdot(probabilities, probabilities), 0))


def confidence(items: Items) -> Floats:
    """The classifier's own score for each output, or its top score for one that is no class."""
    scores = items.scores if items.raw_scores is None else items.raw_scores
    if scores is None:
        return np.ones(len(items.outputs))
    columns = items.outputs
    if items.shape[2] > scores.shape[1]:
        columns = np.where(columns < scores.shape[1], columns, scores.argmax(axis=1))
    return scores[np.arange(len(columns)), columns]


def _doubt_of(items: Items) -> Floats:
    assert items.scores is not None
    return doubt(items.scores)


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
        below = np.searchsorted(self.points, places, "right") - 1
        return 2 * below + (self.points[below] < places)

    def _places(self, items: Items) -> Floats:
        return items.outputs * (self.n_lines > 1) + self.measure(items).astype(float) / 2


class Steps(NamedTuple):
    """The chance of a label, relative to that of other items in the same cell."""

    scale: _Scale
    steps: Indices  # of each bin along its line
    levels: Floats  # (lines, steps)
    left_out: Floats  # (groups, strata, outputs): the weight on steps that have no label

    def __call__(self, items: Items) -> Floats:
        lines = items.outputs * (self.scale.n_lines > 1)
        return self.levels[lines, self.steps[self.scale.bins(items)]]


def weigh_by_chances(sample: LabelledSample, labelled: Items, target: Target) -> LabelledSample:
    """Give a sample of the target its `expansion`. `labelled` holds the same rows as items."""
    if (steps := find_steps(labelled, target)) is None:
        return sample
    return replace(sample, expansion=1 / steps(labelled), left_out=steps.left_out)


def weigh_test_set(sample: LabelledSample, target: Target) -> LabelledSample:
    """The same for a test set from the target, unless the user has weighted it."""
    n_groups, n_strata, n_outputs = target.tally.counts.shape
    if sample.weights is not None or n_groups > 1 or not target.has_scores:
        return sample
    labelled = Items(
        (1, n_strata, n_outputs),
        sample.outputs,
        sample.scores,
        blocks=sample.strata,
        clusters=sample.clusters,
    )
    return weigh_by_chances(sample, labelled, target)


def ignored_groups(labelled: Items, target: Target) -> bool:
    """Whether groups are too thinly audited to undo unequal chances, and need not be told apart.

    They need not if the user's weights give the chances, or if no group had a quota of labels.
    """
    n_strata, n_cells = labelled.shape[1], np.count_nonzero(target.tally.items)

    def is_thin(expansion: Floats) -> bool:
        return bool(expansion.sum() ** 2 < _THIN_CELL * n_cells * (expansion @ expansion))

    if labelled.expansion is not None:
        return is_thin(labelled.expansion)
    whole, drawn = target.pooled(n_strata), labelled.pooled(n_strata)
    (items,), steps = whole.folds, find_steps(drawn, whole)
    levels, cells = np.ones(len(items.outputs)) if steps is None else steps(items), items.cells
    labels = np.bincount(drawn.cells, minlength=cells.max(initial=-1) + 1)
    rates = ratio(labels, np.bincount(cells, levels))
    own = rates[drawn.cells] * (1 if steps is None else steps(drawn))
    # Akaike's criterion, against one chance for all.
    gain = 2 * np.log(own * ratio(len(cells), len(own))).sum() - 2 * len(rates)
    if gain < _LEAST_DEVIANCE or not is_thin(1 / own):
        return False
    # Quotas make the groups' numbers of labels either more or less even than chance would.
    chances, groups = rates[cells] * levels, target.folds[0].block_of_item // n_strata
    due, noise = np.bincount(groups, chances), np.bincount(groups, chances * (1 - chances).clip(0))
    seen = np.bincount(labelled.block_of_item // n_strata, minlength=len(due))
    excess = ((seen - due) ** 2).sum() - noise.sum()
    return bool(abs(excess) < _MOST_DEVIATIONS * np.sqrt((noise + 2 * noise**2).sum()))


def find_steps(labelled: Items, target: Target) -> Steps | None:
    """None if the scores show no sign of unequal chances."""
    if labelled.scores is None or len(labelled.outputs) < _FEWEST_LABELS:
        return None
    items = target.tally.items
    labels = np.bincount(labelled.cells, minlength=items.size).reshape(items.shape)
    # The library's samplers follow the doubt, and people's follow the score.
    scales = [_Scale(_doubt_of, 1), _Scale(confidence, 1), _Scale(confidence, items.shape[2])]
    scales = [scale.marked(labelled) for scale in scales]
    rates = ratio(labels, items).ravel()
    # The labels of one cluster have like scores, and may have been drawn as one.
    together = 1.0
    if labelled.clusters is not None:
        sizes = np.bincount(labelled.clusters)
        together = sizes @ sizes / sizes.sum()

    found = []
    for scale, due in zip(scales, target.add_up(partial(_due, scales, rates)), strict=True):
        seen = np.bincount(scale.bins(labelled), minlength=len(due))
        due = np.where(due > 0, due, seen * rates.max())
        bins = seen / together, due / together, scale.lines
        found.append((*_segment(*bins), bins, scale))
    gain, is_start, bins, scale = max(found, key=lambda candidate: candidate[0])
    if not gain:
        return None
    steps = _subdivide(*bins, is_start).cumsum()
    steps -= steps[np.searchsorted(scale.lines, scale.lines)]

    tabulate = partial(_tabulate, scale, steps)
    table, weights = target.add_up(tabulate)
    levels = _levels(tabulate(labelled)[0], table, scale.n_lines)
    return Steps(scale, steps, levels, (weights * (levels == 0)).sum(axis=3))


def _due(scales: Sequence[_Scale], rates: Floats, items: Items) -> Sums:
    """The labels that even chances would put in each bin."""
    chances = rates[items.cells]
    return tuple(np.bincount(s.bins(items), chances, len(s.lines)).astype(float) for s in scales)


def _segment(seen: Floats, due: Floats, lines: Indices) -> tuple[float, Flags]:
    """The deviance that steps explain beyond their cost, and the bins at which steps start."""
    sums = np.zeros((2, len(lines) + 1))
    np.cumsum([seen, due], axis=1, out=sums[:, 1:])
    is_start, gain = np.diff(lines, prepend=-1) > 0, 0.0
    cost = _LEAST_DEVIANCE + 2 * np.log(lines[-1] + 1)  # as Bonferroni's rule would raise it
    while True:
        starts, segments = np.flatnonzero(is_start), is_start.cumsum() - 1
        before = sums[:, :-1] - sums[:, starts[segments]]
        after = sums[:, np.append(starts[1:], len(lines))[segments]] - sums[:, :-1]
        deviances = _fit(before) + _fit(after) - _fit(before + after)
        higher = np.where(ratio(*before) > ratio(*after), before[0], after[0])
        gains = (deviances - cost) * (higher >= _FEWEST_LABELS - 1e-9)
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


def _tabulate(scale: _Scale, steps: Indices, items: Items) -> Sums:
    """The items, and their weight, by (group, stratum, output, step)."""
    width = int(steps.max()) + 1
    columns = items.outputs * np.intp(width) + steps[scale.bins(items)]
    return tuple(
        items.histogram(columns, items.shape[2] * width, weights).reshape(*items.shape, width)
        for weights in (None, items.weights)
    )


def _levels(labels: Floats, items: Floats, n_lines: int) -> Floats:
    """Fit `chance = rate[cell] * level[line, step]` by iterative proportional fitting."""
    cells = (0, 1) if n_lines > 1 else (0, 1, 2)
    items = np.maximum(items, labels)
    levels: Floats = np.ones(items.shape[3])
    for _ in range(_FITTING_ROUNDS):
        rates = ratio(labels.sum(axis=3), (items * levels).sum(axis=3))[..., None]
        levels = ratio(labels.sum(cells), (items * rates).sum(cells))
    return levels.reshape(n_lines, -1)
