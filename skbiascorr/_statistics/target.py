"""The set to be counted, seen only through sums for each group and stratum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from .arrays import Floats, Indices, cross_table, members, ratio, sum_by
from .threads import add_up, blocks

Sums = tuple[Floats, ...]

_LABELS_PER_BLOCK = 2**19  # of a byte each
_ITEMS_PER_CELL = 16  # in a block, so that adding up the blocks' tables costs little


@dataclass(frozen=True)
class Items:
    """Classified items. A block is one stratum of one group."""

    shape: tuple[int, int, int]  # groups, strata, outputs
    outputs: Indices
    scores: Floats | None = None
    bins: Indices | None = None
    n_bins: int = 0
    blocks: Indices | None = None
    weights: Floats | None = None
    clusters: Indices | None = None
    truth: Indices | None = None  # the class of each audited item, and -1 for the others
    raw_scores: Floats | None = None  # the classifier's own, beside an audit
    recalibrated: Floats | None = None  # the same as the test set maps them
    expansion: Floats | None = None  # 1 / an audited item's chance, if the user gave it

    @property
    def n_blocks(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def block_of_item(self) -> Indices:
        return np.zeros(len(self.outputs), np.intp) if self.blocks is None else self.blocks

    @property
    def cells(self) -> Indices:
        """Each item's place in a flat array of `shape`."""
        return self.block_of_item * np.intp(self.shape[2]) + self.outputs

    def select(self, rows: Indices) -> "Items":
        columns: dict[str, Any] = {
            name: c.take(rows, 0) for name, c in vars(self).items() if isinstance(c, np.ndarray)
        }
        return replace(self, **columns)

    def histogram(self, columns: Indices, width: int, weights: Floats | None) -> Floats:
        length = self.n_blocks * width

        def count(rows: slice) -> tuple[Any]:
            cells = columns[rows]
            if self.blocks is not None:
                cells = self.blocks[rows] * np.intp(width) + cells
            if weights is None and length * cells.itemsize <= 24 and len(cells) > 1000 * length:
                # Comparisons of small integers are vectorised, and bincount is not.
                counts = [np.count_nonzero(cells == cell) for cell in range(1, length)]
                return (np.array([len(cells) - sum(counts), *counts]),)
            return (np.bincount(cells, None if weights is None else weights[rows], length),)

        fewest = _LABELS_PER_BLOCK if self.blocks is None else _ITEMS_PER_CELL * length
        (counts,) = add_up(count, blocks(len(columns), 1, fewest))
        return counts.reshape(*self.shape[:2], width).astype(float, copy=False)

    def block_sums(self, rows: Floats, weights: Floats | None) -> Floats:
        sums = sum_by(self.blocks, self.n_blocks, rows, weights)
        return sums.reshape(*self.shape[:2], rows.shape[1])

    def sum_outputs(self, index: Indices, length: int) -> Floats:
        """The weight of each output, by any index."""
        return cross_table(index, self.outputs, (length, self.shape[2]), self.weights)

    def part(self, groups: Indices) -> "Items":
        owners, strata = np.divmod(self.block_of_item, self.shape[1])
        rows, places = members(owners, groups, self.shape[0])
        own = places * self.shape[1] + strata[rows]
        return replace(self.select(rows), shape=(len(groups), *self.shape[1:]), blocks=own)

    def pooled(self, n_strata: int) -> "Items":
        strata = None if n_strata == 1 else self.block_of_item % n_strata
        return replace(self, shape=(1, n_strata, self.shape[2]), blocks=strata)


class Tally(NamedTuple):
    """What a first pass over the items keeps, each of shape (groups, strata, columns)."""

    counts: Floats  # weight, by output
    items: Floats  # number of items, by output
    squares: Floats  # squared weight, by output
    scores: Floats  # weighted scores, by class; no columns without scores
    bins: Floats  # weight, by drift bin; no columns without bins

    @classmethod
    def of_items(cls, items: Items) -> "Tally":
        count = partial(items.histogram, items.outputs, items.shape[2])
        weights = items.weights
        numbers = count(None)
        nothing = numbers[..., :0]
        return cls(
            numbers if weights is None else count(weights),
            numbers,
            numbers if weights is None else count(weights**2),
            nothing if items.scores is None else items.block_sums(items.scores, weights),
            nothing if items.bins is None else items.histogram(items.bins, items.n_bins, weights),
        )

    @classmethod
    def of_counts(cls, counts: Floats, item_size: float) -> "Tally":
        nothing = counts[..., :0]
        if item_size == 1:
            return cls(counts, counts, counts, nothing, nothing)
        return cls(counts * item_size, counts, counts * item_size**2, nothing, nothing)

    @property
    def item_size(self) -> Floats:
        """(groups, 1): the weight of the item that a unit of weight typically belongs to."""
        return ratio(self.squares.sum(axis=(1, 2)), self.counts.sum(axis=(1, 2)), 1.0)[:, None]


class Source(Protocol):
    """Items, wherever they are held."""

    def add_up(self, summarise: Callable[[Items], Sums]) -> Sums:
        """Apply a function to every batch of items and add the results."""

    def pooled(self, n_strata: int) -> "Source":
        """The same items with `Items.pooled` applied."""


@dataclass(frozen=True)
class InMemoryItems:
    """The same items in memory, as each fold model classified them."""

    folds: Sequence[Items]
    shares: Floats | None = None  # of each model in their average; equal by default

    def add_up(self, summarise: Callable[[Items], Sums]) -> Sums:
        if len(self.folds) == 1:
            return summarise(self.folds[0])
        shares = np.ones(len(self.folds)) if self.shares is None else self.shares
        totals: Sums = ()
        for items, share in zip(self.folds, shares / shares.sum(), strict=True):
            sums = tuple(share * part for part in summarise(items))
            totals = tuple(map(np.add, totals, sums)) if totals else sums
        return totals

    def pooled(self, n_strata: int) -> "InMemoryItems":
        return replace(self, folds=[items.pooled(n_strata) for items in self.folds])


@dataclass(frozen=True)
class Target:
    """A tally, and the items behind it unless it was given as counts."""

    tally: Tally
    source: Source | None = None
    matches: Indices | None = None  # if it has groups: their keys in the test set, or -1
    pool_sizes: Floats | None = (
        None  # (strata, classes), if it was drawn from so many, with repeats
    )
    positions: Indices | None = None  # of the items among those given, if a mask hid some
    of_areas: bool = False  # so that its items are only notional

    @classmethod
    def of_items(
        cls, source: Source, matches: Indices | None = None, positions: Indices | None = None
    ) -> "Target":
        return cls(Tally(*source.add_up(Tally.of_items)), source, matches, positions=positions)

    @property
    def folds(self) -> Sequence[Items]:
        """The items, if they are in memory."""
        return self.source.folds if isinstance(self.source, InMemoryItems) else ()

    @property
    def clustered(self) -> bool:
        return isinstance(self.source, InMemoryItems) and self.source.folds[0].clusters is not None

    @property
    def audited(self) -> bool:
        return isinstance(self.source, InMemoryItems) and self.source.folds[0].truth is not None

    @cached_property
    def output_counts(self) -> Floats:
        counts = self.tally.counts
        return counts[:, 0] if counts.shape[1] == 1 else counts.sum(axis=1)

    @property
    def has_scores(self) -> bool:
        return self.tally.scores.shape[-1] > 0

    def add_up(self, summarise: Callable[[Items], Sums]) -> Sums:
        """Make another pass over the items."""
        assert self.source is not None
        return self.source.add_up(summarise)

    def part(self, groups: Indices) -> "Target":
        """Some groups, without their items unless labels or clusters bear on their errors."""
        source = None
        if isinstance(self.source, InMemoryItems) and (self.audited or self.clustered):
            source = replace(self.source, folds=[items.part(groups) for items in self.folds])
        matches = None if self.matches is None else self.matches[groups]
        tally = Tally(*(sums[groups] for sums in self.tally))
        return replace(self, tally=tally, source=source, matches=matches)

    def pooled(self, n_strata: int) -> "Target":
        """The same items as one group, whose blocks are dealt in turn into `n_strata` strata."""
        n_rounds = self.tally.counts[..., 0].size // n_strata
        sums = (part.reshape(n_rounds, 1, n_strata, part.shape[-1]).sum(0) for part in self.tally)
        return Target(
            Tally(*sums),
            self.source and self.source.pooled(n_strata),
            of_areas=self.of_areas,
            positions=self.positions,
        )
