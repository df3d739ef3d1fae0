"""Join groups into larger ones, such as the nights of each site."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Indices, sum_by
from ..target import InMemoryItems, Items, Source, Sums, Tally, Target
from .correct import Settings, correct
from .estimate import Estimate
from .merged import Merged
from .total import Total


def roll_up(estimate: Estimate, settings: Settings, parents: Indices | None) -> Estimate:
    """`parents` numbers the larger group of each group. Without it, all become one target."""
    if isinstance(estimate, Merged):
        return Merged(roll_up(estimate.fine, settings, parents), estimate.classes, estimate.outputs)
    if isinstance(estimate, Total):
        parents = None if parents is None else parents[estimate.parents]
        estimate = estimate.grouped
    if parents is None:
        return correct(estimate.test_set, estimate.target, settings, pooled=True)
    target = _regrouped(estimate.target, parents)
    if not (target.audited or estimate.assumption.startswith("keys")):
        # No label belongs to a group, so the larger ones are corrected as `by=` would have them.
        return correct(replace(estimate.test_set, keys=None), target, settings)
    total = Total(estimate, parents).described_as(estimate)
    total.target, total.unaudited = target, None
    total.drifted = np.isin(np.arange(len(total.sizes)), parents[np.flatnonzero(estimate.drifted)])
    return total


@dataclass(frozen=True)
class _Regrouped:
    """A source whose items are given their larger groups as they are read."""

    source: Source
    parents: Indices

    def add_up(self, summarise: Callable[[Items], Sums]) -> Sums:
        return self.source.add_up(_InParents(summarise, self.parents))

    def pooled(self, n_strata: int) -> Source:
        return self.source.pooled(n_strata)


@dataclass(frozen=True)
class _InParents:
    """Unlike a closure, this is sent to workers without the source."""

    summarise: Callable[[Items], Sums]
    parents: Indices

    def __call__(self, items: Items) -> Sums:
        return self.summarise(_in_parents(items, self.parents))


def _in_parents(items: Items, parents: Indices) -> Items:
    groups, strata = np.divmod(items.block_of_item, items.shape[1])
    shape = int(parents.max()) + 1, *items.shape[1:]
    return replace(items, shape=shape, blocks=parents[groups] * shape[1] + strata)


def _regrouped(target: Target, parents: Indices) -> Target:
    n_parents, source = int(parents.max()) + 1, target.source

    def summed(part: Floats) -> Floats:
        sums = sum_by(parents, n_parents, part.reshape(len(part), part[0].size), None)
        return sums.reshape(n_parents, *part.shape[1:])

    if isinstance(source, InMemoryItems):
        source = replace(source, folds=[_in_parents(items, parents) for items in source.folds])
    elif source is not None:
        source = _Regrouped(source, parents)
    tally = Tally(*map(summed, target.tally))
    return replace(target, tally=tally, source=source, matches=np.full(n_parents, -1))
