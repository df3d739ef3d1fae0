"""Test whether the target's outputs are a mixture of the test set's classes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from .arrays import Flags, Floats, Indices
from .newton import minimise

LEVEL = 0.01  # intervals widen where the test rejects at this level
_SMALLEST_BIN = 5  # test items
_FULL_BIN = 60  # an output gets a further bin for so many test items, since shifts show in tails
_MOST_BINS = 8


@dataclass(frozen=True)
class Binning:
    """Bins of items by output, and then by the classifier's confidence."""

    edges: Floats  # (cuts, outputs); infinite where an output has fewer bins

    @classmethod
    def learn(cls, outputs: Indices, confidence: Floats, n_outputs: int) -> "Binning":
        """Cut at the test set's quantiles, leaving no bin with only a few items."""
        counts = np.bincount(outputs, minlength=n_outputs)
        wanted = np.clip(counts // _FULL_BIN, 3 if n_outputs == 2 else 2, _MOST_BINS)
        n_bins = np.clip(counts // _SMALLEST_BIN, 1, wanted)
        most = n_bins.max()
        ordered = np.append(confidence[np.lexsort((confidence, outputs))], np.inf)
        starts = np.cumsum(counts) - counts
        edges = np.full((most - 1, n_outputs), np.inf)
        taken = np.zeros(n_outputs)
        for cut in range(1, most):
            edge = ordered[starts + np.minimum(counts * cut // n_bins, counts)]
            below = np.bincount(outputs, confidence < edge[outputs], n_outputs)
            usable = (cut < n_bins) & (np.minimum(below - taken, counts - below) >= _SMALLEST_BIN)
            edges[cut - 1, usable], taken[usable] = edge[usable], below[usable]
        return cls(edges)

    @property
    def n_bins(self) -> int:
        return (len(self.edges) + 1) * self.edges.shape[1]

    def __call__(self, outputs: Indices, confidence: Floats) -> Indices:
        bins = outputs * np.intp(len(self.edges) + 1)
        for edges in self.edges:
            bins += confidence >= edges[outputs]
        return bins


@dataclass(frozen=True)
class DriftTest:
    """A chi-square test of fit, with counts and sizes in units of independent items."""

    rates: Floats  # (classes, bins)
    counts: Floats  # (groups, bins)
    sizes: Floats  # (groups, classes): an estimate that is consistent without drift
    test_sizes: Floats  # broadcasts to (groups, classes)
    rank: int  # of the rates
    level: float

    @cached_property
    def pvalues(self) -> Floats:
        return self._test(np.arange(len(self.counts)))[1]

    @cached_property
    def widening(self) -> Floats:
        """The factor on each group's variance: the misfit where the test rejects, or else 1."""
        widening = np.ones(len(self.counts))
        # The best fit is no worse than the estimate's, which clears most groups without a search.
        misfit = ((self.counts - self.sizes @ self.rates) ** 2 / self._variance).sum(axis=1)
        fewest = np.maximum(self._used.sum(axis=1) - self.rank, 1)
        suspects = np.flatnonzero(chdtrc(fewest, misfit) < self.level)
        if len(suspects):
            misfit, pvalues = self._test(suspects)
            widening[suspects] = np.where(pvalues < self.level, misfit, 1)
        return widening

    @cached_property
    def _used(self) -> Flags:
        return self.rates.any(axis=0) | (self.counts > 0)

    @cached_property
    def _variance(self) -> Floats:
        stakes = self.sizes / self.test_sizes
        surplus = np.maximum(self.counts - self.sizes @ self.rates, 0)
        # A bin that the test set barely reached may be fuller than its rates say.
        unseen = surplus / 2 * (1 + stakes.max(axis=1, keepdims=True)) + 0.5
        return (self.sizes * (1 + stakes)) @ self.rates + unseen

    def _test(self, groups: Indices) -> tuple[Floats, Floats]:
        """The least weighted squared misfit of any mixture, and its p-value."""
        total = np.maximum(self.counts[groups].sum(axis=1, keepdims=True), 1)
        observed, variance = self.counts[groups] / total, self._variance[groups] / total**2
        precision = 1 / variance
        precision /= (precision * observed).sum(axis=1, keepdims=True) + 1

        def squares(expected: Floats, rows: Indices) -> tuple[Floats, Floats, Floats]:
            slope = (expected - observed[rows]) * precision[rows]
            return slope * (expected - observed[rows]) / 2, slope, precision[rows]

        shares = minimise(squares, self.rates[None], self.sizes[groups] / total)
        misfit = ((observed - shares @ self.rates) ** 2 / variance).sum(axis=1)
        fitted = np.minimum((shares > 1e-9).sum(axis=1), self.rank)
        freedom = self._used[groups].sum(axis=1) - fitted
        testable = (freedom > 0) & observed.any(axis=1)
        return misfit, np.where(testable, chdtrc(np.maximum(freedom, 1), misfit), np.nan)
