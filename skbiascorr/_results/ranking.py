"""A leaderboard: the groups in order, and how sure that order is."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.stats import rankdata

from .._inputs.checks import is_population, normal_quantile
from .._inputs.groups import Groups
from .._inputs.labels import Labels, show
from .._statistics.arrays import Flags, Floats, Indices, batches
from .._statistics.intervals.measures import Measure
from .._statistics.intervals.ranks import rank_limits
from .._statistics.limits import Linear
from . import formatting
from .contrast import frame_by_group
from .printed import Printed

if TYPE_CHECKING:
    import pandas as pd

_MOST_GROUPS = 3_000  # whose pairs take about 700 MB
_TERMS_PER_PAIR = 18  # those of two groups' `Linear`s


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Printed):
    """What `Statistic.ranks` returns. Arrays follow `index`; tables are in order of rank.

    Attributes
    ----------
    estimate : ndarray of shape (n_groups,)
    ranks : ndarray of shape (n_groups,)
        Of the estimates, from 1. Ties share the better rank.
    limits : ndarray of shape (n_groups, 2)
        The best and the worst rank that each group may have. They all hold at once.
    """

    estimate: Floats
    ranks: Indices
    limits: Indices
    _groups: Groups
    _differences: list[Linear]  # the later group of each pair minus the earlier, in batches
    _difference_limits: Floats
    _notes: list[str]

    @property
    def index(self) -> Labels:
        """The keys of the groups, which arrays follow."""
        return self._groups.index.copy()

    @property
    def differs(self) -> Flags:
        """Which pairs of groups differ, of shape (n_groups, n_groups)."""
        differs = np.zeros((len(self.ranks),) * 2, bool)
        differs[self._pairs] = self._excludes_zero
        return differs | differs.T

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with a row for each group, from the first rank down."""
        values = {"estimate": self.estimate, "rank": self.ranks}
        values |= {"best_rank": self.limits[:, 0], "worst_rank": self.limits[:, 1]}
        return frame_by_group(self._groups, values).iloc[self._order].reset_index(drop=True)

    def pairs(self) -> "pd.DataFrame":
        """A pandas frame of `b` minus `a` for each pair. Limits and p-values are for the family."""
        import pandas as pd

        (first, second), (low, high) = self._pairs, self._difference_limits
        estimates, errors, pvalues = np.hstack(
            [[own.estimate, own.standard_error, own.pvalues()] for own in self._differences]
        )
        return pd.DataFrame(
            {
                "a": self._groups.index[first],
                "b": self._groups.index[second],
                "difference": estimates,
                "standard_error": errors,
                "low": low,
                "high": high,
                "pvalue": np.minimum(pvalues * len(first), 1),
                "differs": self._excludes_zero,
            }
        )

    @property
    def _pairs(self) -> tuple[Indices, ...]:
        return np.triu_indices(len(self.ranks), 1)

    @property
    def _order(self) -> Indices:
        return np.argsort(self.ranks, kind="stable")

    @property
    def _excludes_zero(self) -> Flags:
        return (self._difference_limits[0] > 0) | (self._difference_limits[1] < 0)

    def _table(self) -> formatting.Table:
        rows = self._order[formatting.shown_rows(len(self.ranks))]
        columns = {
            "group": self._groups.names(rows),
            "estimate": formatting.format_numbers(
                self.estimate[rows], float(10 * np.ptp(self.estimate))
            ),
            "rank": [str(rank) for rank in self.ranks[rows]],
            "possible ranks": [f"{best} to {worst}" for best, worst in self.limits[rows]],
        }
        differ = self._excludes_zero
        notes = [*self._notes, f"{differ.sum():,} of {len(differ):,} pairs differ; see pairs()."]
        return formatting.Table(columns, 1, len(self.ranks), notes)


def rank(
    measure: Measure,
    groups: Groups,
    name: str,
    estimates: Floats,
    confidence_level: float,
    scope: str,
    ascending: bool,
) -> Ranking:
    """All pairs share one error rate, by Bonferroni's rule."""
    normal_quantile(confidence_level)
    population, n_groups = is_population(scope), len(groups)
    if len(empty := np.flatnonzero(np.isnan(estimates))):
        raise ValueError(
            f"The groups {show(groups.names(empty))} have no items, so they cannot be ranked. "
            "Leave them out of the target."
        )
    if not 2 <= n_groups <= _MOST_GROUPS:
        raise ValueError(f"Ranks need from 2 to {_MOST_GROUPS:,} groups, not {n_groups:,}.")
    first, second = np.triu_indices(n_groups, 1)
    between = measure.differences(population)
    differences = [between(first[own], second[own]) for own in batches(len(first), _TERMS_PER_PAIR)]
    z = normal_quantile(1 - (1 - confidence_level) / len(first))
    limits = np.hstack([np.clip(own.limits(z), -measure.span, measure.span) for own in differences])
    best, worst = rank_limits(
        n_groups, *((second, first) if ascending else (first, second)), limits
    )
    ranks = rankdata(estimates if ascending else -estimates, "min").astype(np.intp)
    notes = [
        f"Rank 1 has the {'lowest' if ascending else 'highest'} {name}. The possible ranks hold "
        f"together with {100 * confidence_level:g}% confidence, for "
        f"{'the population' if population else 'these very items'}."
    ]
    possible = np.column_stack([np.minimum(best, ranks), np.maximum(worst, ranks)])
    return Ranking(estimates, ranks, possible, groups, differences, limits, notes)
