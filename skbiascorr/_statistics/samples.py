"""Items whose true class is known: a test set, or the audited part of a target."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .arrays import Flags, Floats, Indices, cross_table, positions_of_codes, ratio

_EXACT = 1e15  # items behind a rate that is known exactly
_NOMINAL = 1000.0  # items that such a class counts as in the test set's mix, at least


class StatedSizes(NamedTuple):
    """The items behind rates that were given as such: infinite if exact, and 0 for a guess."""

    sizes: Floats  # of each class, or of each output
    by_output: bool
    is_guess: Flags  # an output without any rates is none


@dataclass(frozen=True)
class LabelledSample:
    """Rows of labelled items. A row stands for `counts` items that are alike."""

    shape: tuple[int, int]  # classes, outputs
    classes: Indices
    outputs: Indices
    counts: Floats
    weights: Floats | None = None
    scores: Floats | None = None  # a probability for each class
    bins: Indices | None = None  # for the drift test
    clusters: Indices | None = None
    strata: Indices | None = None
    groups: Indices | None = None  # of the target, for an audit
    keys: Indices | None = None  # the natural groups of a test set
    worth: Floats | None = (
        None  # the independent items that each class's rates are worth, if not its own
    )
    trust: Floats | None = None  # (classes,): the weight on the scores' word beside the labels'
    expansion: Floats | None = None  # 1 / each row's chance, on any scale within an output
    left_out: Floats | None = None  # (groups, strata, outputs): the weight that had no chance
    stated: StatedSizes | None = None

    @classmethod
    def from_matrix(cls, matrix: Floats) -> "LabelledSample":
        classes, outputs = np.nonzero(matrix)
        return cls((matrix.shape[0], matrix.shape[1]), classes, outputs, matrix[classes, outputs])

    @classmethod
    def from_rates(cls, rates: Floats, sizes: Floats, by_output: bool) -> "LabelledSample":
        """`rates` sum to 1 within each class, or each output. A guess is kept as one item."""
        is_exact = np.isinf(sizes)
        worth = np.where(is_exact, _EXACT, np.maximum(sizes, 1))
        stated = StatedSizes(sizes, by_output, (sizes == 0) & rates.any(axis=int(not by_output)))
        if by_output or not is_exact.any():
            counts = rates * (worth if by_output else worth[:, None])
            return replace(cls.from_matrix(counts), stated=stated)
        items = np.where(is_exact, sizes[~is_exact].max(initial=_NOMINAL), worth)
        return replace(cls.from_matrix(rates * items[:, None]), worth=worth, stated=stated)

    def select(self, rows: Flags | Indices) -> "LabelledSample":
        columns = ("classes", "outputs", "counts", "weights", "scores", "bins", "clusters")
        present = {name: getattr(self, name) for name in (*columns, "strata", "groups", "keys")}
        present["expansion"] = self.expansion
        chosen = {name: c[rows] for name, c in present.items() if c is not None}
        # Scores that are calibrated on the whole sample need not be on a part of it.
        return replace(self, **chosen, trust=None)

    @cached_property
    def mass(self) -> Floats:
        """The total weight of each row."""
        return self.counts if self.weights is None else self.counts * self.weights

    @property
    def effective_counts(self) -> Floats:
        """`mass` in units of effective items, so that the weights' scale does not matter."""
        if self.weights is None:
            return self.counts
        return self.mass * (self.mass.sum() / (self.mass @ self.weights))

    def kinds(self, columns: Indices, width: int) -> Indices:
        """Number the rows' columns apart in each stratum."""
        return columns if self.strata is None else self.strata * np.intp(width) + columns

    def table(self, columns: Indices, width: int) -> Floats:
        """The weight of each true class in each column."""
        return cross_table(self.classes, columns, (self.shape[0], width), self.mass)

    @cached_property
    def confusion(self) -> Floats:
        return self.table(self.outputs, self.shape[1])

    @cached_property
    def class_mass(self) -> Floats:
        return self.confusion.sum(axis=1)

    @cached_property
    def mix(self) -> Floats:
        return self.class_mass / self.class_mass.sum()

    @cached_property
    def rates(self) -> Floats:
        """The share of each true class that gets each output (equation 2)."""
        return self.confusion / self.class_mass[:, None]

    @cached_property
    def kish_sizes(self) -> Floats:
        """How many equally weighted items each class's weighted ones are worth (Kish 1965)."""
        if self.weights is None:
            return self.class_mass
        squares = np.bincount(self.classes, self.mass * self.weights, self.shape[0])
        return ratio(self.class_mass**2, squares)

    @property
    def sizes(self) -> Floats:
        """The class sizes that variances are divided by."""
        return self.kish_sizes if self.worth is None else self.worth

    @cached_property
    def leverage(self) -> Floats:
        """How far one item of each row moves its class's mean."""
        per_weight = np.sqrt(self.kish_sizes / self.sizes) / self.class_mass
        return per_weight[self.classes] * (1 if self.weights is None else self.weights)

    @cached_property
    def labelled_shares(self) -> Floats:
        """Each row's share of each class, (classes, rows). A product with it gives class means."""
        shares = np.zeros((self.shape[0], len(self.classes)))
        shares[self.classes, np.arange(len(self.classes))] = self.mass
        shares /= self.class_mass[:, None]
        return shares

    @cached_property
    def scores_by_class(self) -> list[tuple[Floats, Floats]]:
        """Each class's scores, (classes, its rows), and its rows' shares of it."""
        assert self.scores is not None
        scores, shares = self.scores.T, self.mass / self.class_mass[self.classes]
        members = positions_of_codes(self.classes, self.shape[0])
        return [(scores.take(rows, axis=1), shares[rows]) for rows in members]

    @cached_property
    def soft_shares(self) -> Floats:
        """The same, blended with the shares that the scores imply as far as those are trusted."""
        if self.trust is None:
            return self.labelled_shares
        trust = self.trust[:, None]
        return trust * self.implied_shares() + (1 - trust) * self.labelled_shares

    def implied_shares(self) -> Floats:
        """Each row's share of each class, if the scores are posteriors under equal weights."""
        assert self.scores is not None
        implied = self.scores.T * (self.mass / (self.scores @ self.mix))
        return implied / implied.sum(axis=1, keepdims=True)
