"""Fit the chances of the library's own sampler: in proportion to the doubt, between two bounds."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, count_below, cross_table
from ..target import Items, Sums, Target
from .doubt import doubt_of

_N_KNOTS = 33  # quantiles of the labelled items' doubts, among which the bounds are sought
_LEAST_DOUBT = 1e-3


class Ramp(NamedTuple):
    low: float
    high: float

    def __call__(self, items: Items) -> Floats:
        if self.low == self.high:
            return np.ones(len(items.outputs))
        return np.clip(doubt_of(items), self.low, self.high)


FLAT = Ramp(1.0, 1.0)


def fit_ramp(labelled: Items, target: Target) -> tuple[float, Ramp]:
    """The ramp that is likeliest given each cell's number of labels, and its gain in deviance."""
    doubts = doubt_of(labelled)
    knots = np.unique(np.quantile(doubts, np.linspace(0, 1, _N_KNOTS)).clip(_LEAST_DOUBT))
    cells, labels = np.unique(labelled.cells, return_counts=True)
    rows = np.full(target.tally.items.size, len(cells))
    rows[cells] = np.arange(len(cells))
    tables = target.add_up(partial(_sum, rows, len(cells), knots))
    counts, sums = (table[:-1].cumsum(axis=1) for table in tables)
    sizes = counts[:, -1:]
    # The sum of min(doubt, knot) over each cell's items, and of its logarithm over the labels.
    capped = sums[:, :-1] + knots * (sizes - counts[:, :-1])
    logs = np.array([np.log(doubts.clip(knots[0], knot)).sum() for knot in knots])

    def deviances(low: Indices, high: Indices) -> Floats:
        means = (capped[:, high] - capped[:, low]) / np.maximum(sizes, 1) + knots[low]
        seen = logs[high] - logs[low] + len(doubts) * np.log(knots[low])
        return 2 * (seen - labels @ np.log(means))

    every = np.arange(len(knots))
    low = deviances(every, every[-1:]).argmax()
    high = low + deviances(every[low : low + 1], every[low:]).argmax()
    found = deviances(every[: high + 1], every[high : high + 1])
    return float(found.max()), Ramp(knots[found.argmax()], knots[high])


def _sum(rows: Indices, n_rows: int, knots: Floats, items: Items) -> Sums:
    """The items and their doubts, by cell and between knots. A last row takes the rest."""
    doubts, shape = doubt_of(items), (n_rows + 1, len(knots) + 1)
    places = rows[items.cells], count_below(knots, doubts)
    return cross_table(*places, shape), cross_table(*places, shape, doubts)
