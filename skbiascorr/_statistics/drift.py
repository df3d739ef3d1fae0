"""Test whether the target's outputs are a mixture of the test set's classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from .arrays import Flags, Floats, Indices, ratio, renumber
from .newton import minimise
from .threads import blocks, by_blocks

LEVEL = 0.01  # below this p-value the outputs contradict the test set
TYPICAL_CORRELATION = 0.02  # of errors within a real site, week or system; 0.015 to 0.03 do as well
_CERTAIN_LEVEL = 0.001  # doubt grows to 1 here, so that one item more never makes an answer jump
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
        def of_block(rows: slice) -> tuple[Indices]:
            own = outputs[rows].astype(np.intp, copy=False)
            is_above = confidence[rows] >= self.edges.take(own, axis=1)
            return (own * (len(self.edges) + 1) + is_above.view(np.uint8).sum(0, np.uint8),)

        return by_blocks(of_block, blocks(len(outputs), len(self.edges)), len(outputs))[0]


class Misfit(NamedTuple):
    """Chi-square statistics, one for each group."""

    chi_square: Floats
    freedom: Floats  # 0 where a group cannot be tested
    test_share: Floats  # of the statistic's variance, which the groups have in common
    pooled_pvalue: float = np.nan  # of the summed counts of the groups that pass their own tests

    @property
    def pvalues(self) -> Floats:
        pvalues = chdtrc(np.maximum(self.freedom, 1), self.chi_square)
        return np.where(self.freedom > 0, pvalues, np.nan)

    @property
    def has_failed(self) -> Flags:
        return (self.freedom > 0) & (self.chi_square > _critical(self.freedom, LEVEL))

    @property
    def overall_pvalue(self) -> float:
        """For all groups together: their summed counts show a common drift, and their summed
        statistics show drift in many directions. One group alone cannot decide either."""
        chi_square, freedom, test_share = (own[self.freedom > 0] for own in self[:3])
        if not len(freedom):
            return np.nan
        # They share the test set's error, so the sum is scaled as Satterthwaite (1946) does.
        shared = test_share * np.sqrt(freedom)
        scale = 1 + (shared.sum() ** 2 - shared @ shared) / freedom.sum()
        total = np.minimum(chi_square, _critical(freedom, _CERTAIN_LEVEL)).sum()
        return float(2 * np.fmin(chdtrc(freedom.sum() / scale, total / scale), self.pooled_pvalue))

    def severity(self, items: Floats) -> Floats:
        """Cohen's w, less what chance explains. Unlike a p-value, it does not grow with `items`."""
        return np.sqrt(ratio(np.maximum(self.chi_square - self.freedom, 0), items))

    def doubt(self, together: bool) -> Floats:
        """From 0 to 1 for each group, by its own test or, if stronger, that of all `together`."""
        pvalues, failed = np.ones(len(self.freedom)), self.has_failed
        if np.count_nonzero(failed):  # the others' p-values make no difference, and are costly
            pvalues[failed] = chdtrc(self.freedom[failed], self.chi_square[failed])
        pvalues = np.fmin(pvalues, self.overall_pvalue if together else 1)
        surprise = np.log(pvalues + 1e-300) - np.log(LEVEL)
        return (surprise / np.log(_CERTAIN_LEVEL / LEVEL)).clip(0, 1)


@dataclass(frozen=True)
class DriftTest:
    """A chi-square test of fit, with counts and sizes in units of independent items."""

    rates: Floats  # (classes, bins)
    counts: Floats  # (groups, bins)
    sizes: Floats  # (groups, classes): an estimate that is consistent without drift
    test_sizes: Floats  # (groups or 1, classes)
    rank: int  # of the rates

    @property
    def bound(self) -> Misfit:
        """The best fit is no worse than the estimate's, which clears most targets of a search."""
        misfit = ((self.counts - self.sizes @ self.rates) ** 2 / self._variance).sum(axis=1)
        fewest = np.maximum(self._used.sum(axis=1) - self.rank, misfit > 1e-9)
        return self._with_pooled(Misfit(misfit, fewest, self._test_share))

    @property
    def _test_share(self) -> Floats:
        from_test = (self.sizes**2 / self.test_sizes).sum(axis=1)
        return ratio(from_test, from_test + self.sizes.sum(axis=1))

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

    @cached_property
    def misfit(self) -> Misfit:
        """The least weighted squared misfit of any mixture."""
        total = np.maximum(self.counts.sum(axis=1, keepdims=True), 1)
        observed, variance = self.counts / total, self._variance / total**2
        precision = 1 / variance
        precision /= (precision * observed).sum(axis=1, keepdims=True) + 1

        def squares(expected: Floats, rows: Indices) -> tuple[Floats, Floats, Floats]:
            slope = (expected - observed[rows]) * precision[rows]
            return slope * (expected - observed[rows]) / 2, slope, precision[rows]

        shares = minimise(squares, self.rates[None], self.sizes / total)
        misfit = ((observed - shares @ self.rates) ** 2 / variance).sum(axis=1)
        fitted = np.minimum((shares > 1e-9).sum(axis=1), self.rank)
        freedom = self._used.sum(axis=1) - fitted
        freedom = np.maximum(freedom, 0) * observed.any(axis=1)
        return self._with_pooled(Misfit(misfit * (freedom > 0), freedom, self._test_share))

    def _with_pooled(self, misfit: Misfit) -> Misfit:
        if len(self.counts) < 2 or (passed := ~misfit.has_failed).sum() < 2:
            return misfit
        counts, sizes = (own[passed].sum(axis=0)[None] for own in (self.counts, self.sizes))
        pooled = DriftTest(self.rates, counts, sizes, self.test_sizes.min(axis=0)[None], self.rank)
        return misfit._replace(pooled_pvalue=pooled.misfit.pvalues[0])


def _critical(freedom: Floats, level: float) -> Floats:
    """The chi-square with this p-value. It is slow to find, and groups have few freedoms."""
    distinct, places = renumber(freedom.astype(np.intp))
    return chdtri(distinct, level)[places]
