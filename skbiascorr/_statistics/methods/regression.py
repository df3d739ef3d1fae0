"""Regress true classes on the classifier's outputs, within cells of labelled items."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, ratio, sum_by
from ..samples import LabelledSample

_RIDGE = 0.25  # pulls the slope towards 1 with the strength of about one item


class Regression(NamedTuple):
    """Arrays of shape (samples, strata, outputs, classes), or that broadcast to it."""

    items: Floats  # labelled items in each cell
    worth: Floats  # their effective number
    known: Floats  # their weight, by class
    shares: Floats
    mean_scores: Floats
    slope: Floats  # one for all classes, so that the fitted shares still sum to 1
    slope_variance: Floats
    heaviest: Floats  # the largest of `lifts`
    residuals: Floats  # (rows, classes)
    cells: Indices  # (rows,), as are the next three
    lifts: Floats  # a row's expansion, over that behind a typical item of its cell
    shares_of_cell: Floats  # each row's part in its cell's mean square
    reach: Floats  # how far its residual moves the estimate

    def part(self, samples: Indices, rows: Indices, owners: Indices) -> "Regression":
        """Some samples, with their `rows`, whose `owners` are numbered anew."""
        first, width = self._fields.index("residuals"), self.items[0].size
        terms = [term[samples] for term in self[:first]] + [term[rows] for term in self[first:]]
        part = Regression._make(terms)
        return part._replace(cells=owners * width + part.cells % width)

    def moment(self, class_weights: Floats, power: int) -> Floats:
        """Of the residuals in each cell, (samples, strata, outputs, m)."""
        values = (self.residuals @ class_weights.T) ** power
        sums = sum_by(
            self.cells, self.items.size, values, self.shares_of_cell * self.lifts ** (power - 2)
        )
        return sums.reshape(*self.items.shape[:3], len(class_weights))


def regress(sample: LabelledSample, stakes: Floats, fallback: Floats, sizes: Floats) -> Regression:
    """Fit `class = shares[cell] + slope * (scores - mean_scores[cell])` in each group's sample.

    `fallback` gives the shares of cells with no labelled item, and `stakes` the weight of the
    target in each cell. `sizes` are the numbers of items that the cells were drawn from.
    """
    n_samples, n_strata, n_outputs = shape = stakes.shape[:3]
    n_cells, n_classes = n_samples * n_strata * n_outputs, sample.shape[0]
    owners = np.zeros(len(sample.classes), np.intp) if sample.groups is None else sample.groups
    strata = 0 if sample.strata is None else sample.strata
    cells = (owners * n_strata + strata) * n_outputs + sample.outputs
    weights = np.ones(len(cells)) if sample.weights is None else sample.weights

    def by_cell(values: Floats) -> Floats:
        return np.bincount(cells, values, n_cells).astype(float)[:, None]

    def by_sample(values: Floats) -> Floats:
        return np.bincount(owners, values, n_samples).astype(float)

    items = by_cell(sample.counts)
    lifts, heaviest = np.ones(len(cells)), np.ones((n_cells, 1))
    unlabelled: Floats | float = 1.0
    if sample.expansion is not None:
        expansion = sample.expansion / by_cell(sample.expansion)[cells, 0]
        lifts = expansion / by_cell(expansion**2)[cells, 0]
        np.maximum.at(heaviest[:, 0], cells, lifts)
        # The finite-population correction of each row, over that of its cell.
        population = np.maximum(sizes.reshape(n_cells, 1), items)
        expansion = expansion * population[cells, 0]
        unlabelled = ratio(
            np.maximum(1 - 1 / expansion, 0), ratio(population - items, population)[cells, 0]
        )
        weights = weights * expansion
    mass = sample.counts * weights
    squares, cell_mass = mass * weights, by_cell(mass)
    worth = ratio(cell_mass**2, by_cell(squares))
    truth = (sample.classes[:, None] == np.arange(n_classes)).astype(float)
    known = sum_by(cells, n_cells, truth, sample.mass)
    fallback = np.broadcast_to(fallback, (*shape, n_classes)).reshape(n_cells, n_classes)
    shares = np.where(items > 0, ratio(sum_by(cells, n_cells, truth, mass), cell_mass), fallback)
    # A lone item shows no spread about its own mean, so measure it against the fallback.
    residuals = truth - np.where(items > 1, shares, fallback)[cells]

    mean_scores, slope, slope_variance = np.zeros_like(shares), *np.zeros((2, n_samples))
    if sample.scores is not None:
        mean_scores = ratio(sum_by(cells, n_cells, sample.scores, mass), cell_mass)
        deviations = sample.scores - mean_scores[cells]
        ridge = _RIDGE * ratio(by_sample(squares), by_sample(mass), 1.0)
        spread = by_sample(mass * (deviations**2).sum(axis=1)) + ridge
        agreement = by_sample(mass * (deviations * residuals).sum(axis=1)) + ridge
        slope = np.maximum(agreement / spread, 0)
        residuals = residuals - slope[owners, None] * deviations
        influence = by_sample(squares * (deviations * residuals).sum(axis=1) ** 2)
        slope_variance = (influence + ridge**2) / spread**2

    # An item pulls its cell's mean towards itself. For equal weights this is Bessel's correction.
    kept = 1 - 2 * weights / cell_mass[cells, 0] + 1 / worth[cells, 0]
    unpulled = squares / np.where(items[cells, 0] > 1, np.maximum(kept, 1e-12), 1)
    shares_of_cell = unlabelled * unpulled * ratio(worth, cell_mass**2)[cells, 0]
    reach = ratio(stakes.reshape(n_cells, 1), cell_mass)[cells] * weights[:, None]

    def unfold(values: Floats) -> Floats:
        return values.reshape(*shape, values.shape[1])

    return Regression(
        unfold(items),
        unfold(worth),
        unfold(known),
        unfold(shares),
        unfold(mean_scores),
        slope[:, None, None, None],
        slope_variance[:, None, None, None],
        unfold(heaviest),
        residuals,
        cells,
        lifts,
        shares_of_cell,
        reach,
    )
