"""A target in Dask partitions, of which only keys and sums come back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed, delayed

from .._inputs.checks import check_length, check_weights
from .._inputs.groups import Groups, key_columns
from .._inputs.labels import Labels
from .._inputs.rows import count_rows, take_rows
from .._statistics.target import InMemoryItems, Items, Sums, Target
from .corrector import Corrector
from .output_encoder import OutputEncoder
from .partitions import combine, join_rows, share, split_alike
from .target import Blocks, check_strata, read_blocks

Classify = Callable[
    [Any], tuple[Sequence[Any], Sequence[Any] | None]
]  # each fold's outputs, y_pred
Keys = dict[str, dict[str, Any]]  # the columns of `by` and of `strata`


def assemble_partitions(
    X: Any, classify: Classify | None, corrector: Corrector, **options: Any
) -> tuple[Groups | None, Target]:
    """`assemble` for a Dask collection, which holds the outputs unless there is `classify`."""
    options = {name: value for name, value in options.items() if value is not None}
    for name in sorted(options.keys() & {"audit", "clusters"}):
        raise ValueError(
            f"{name}= needs the items in memory, and the target is a Dask collection. Compute the "
            "classifier's outputs, which are smaller than X, and pass them to ErrorModel.quantify."
        )
    encoder = corrector.encoder
    check_strata(options.get("strata"), corrector.strata)
    partitions = split_alike(X, options)

    # Sums can only be added if all partitions number the groups alike, so find those first.
    layout, known = Layout(encoder, corrector.strata), {}
    if names := options.keys() & {"by", "strata"}:
        shared = share(layout)
        keys = [
            delayed(Layout.survey)(shared, position, {name: own[name] for name in names})
            for position, (_, own) in enumerate(partitions)
        ]
        known = combine(keys, lambda *parts: delayed(Layout.distinct)(shared, *parts))

    are_probabilities = False
    if classify is None and encoder.columns is not None and X.shape[1:] in ((), (1,)):
        # One partition of a single column of probabilities may hold only 0 and 1, like labels.
        verdicts = (
            delayed(OutputEncoder.are_probabilities)(share(encoder), p) for p, _ in partitions
        )
        are_probabilities = any(dask.compute(*verdicts))

    kind = corrector.score_kind(audited=False)
    reading = Reading(layout, known, classify, kind, are_probabilities)
    return layout.number(known).groups, Target.of_items(Partitions(partitions, reading))


@dataclass(frozen=True)
class Layout:
    """Finds and numbers the blocks of a target. Keys stay in their containers, with their order."""

    encoder: OutputEncoder
    strata: Labels | None

    def number(self, keys: Keys) -> Blocks:
        by, strata = keys.get("by"), keys.get("strata")
        return read_blocks(_count_keys(keys), self.encoder, self.strata, by, strata)

    def survey(self, position: int, companions: dict[str, Any]) -> Keys:
        with _naming_partition(position):
            return self.distinct(_as_keys(companions))

    def distinct(self, *parts: Keys) -> Keys:
        """The keys of one item from each block."""
        keys = _join_keys(*parts)
        blocks = self.number(keys)
        rows = np.full(blocks.shape[0] * blocks.shape[1], -1)
        rows[blocks.of_items] = np.arange(_count_keys(keys))
        return {
            name: {title: take_rows(column, rows[rows >= 0]) for title, column in columns.items()}
            for name, columns in keys.items()
        }


@dataclass(frozen=True)
class Reading:
    """All that a worker needs to turn a partition into sums."""

    layout: Layout
    known: Keys
    classify: Classify | None
    score_kind: str | None
    are_probabilities: bool
    poolings: tuple[int, ...] = ()

    def add_up(
        self, summarise: Callable[[Items], Sums], position: int, X: Any, companions: dict[str, Any]
    ) -> Sums:
        outputs, y_pred = self.classify(X) if self.classify else ([X], [companions.get("y_pred")])
        with _naming_partition(position):
            folds = self._read(outputs, y_pred or [None] * len(outputs), companions)
        return reduce(InMemoryItems.pooled, self.poolings, folds).add_up(summarise)

    def _read(
        self, outputs: Sequence[Any], y_pred: Sequence[Any], companions: dict[str, Any]
    ) -> InMemoryItems:
        folds = [
            self.layout.encoder.read(own, predicted, self.score_kind, self.are_probabilities)
            for own, predicted in zip(outputs, y_pred, strict=True)
        ]
        n_items = len(folds[0].codes)
        # Beside one item of every block, the partition's items get the whole target's numbers.
        _, shape, blocks = self.layout.number(_join_keys(self.known, _as_keys(companions)))
        if shape != self.layout.number(self.known).shape:
            raise ValueError("The keys changed between two passes. Persist the collection first.")
        if blocks is not None:
            blocks = blocks[_count_keys(self.known) :]
            check_length(blocks, n_items, "by" if "by" in self.known else "strata")
        weights = check_weights(companions.get("sample_weight"), n_items)
        return InMemoryItems(
            [Items(shape, *fold, blocks=blocks, weights=weights) for fold in folds]
        )


@dataclass(frozen=True)
class Partitions:
    """A `Source` that classifies its partitions anew on each pass, and so keeps none of them."""

    partitions: list[tuple[Delayed, dict[str, Any]]]
    reading: Reading

    def add_up(self, summarise: Callable[[Items], Sums]) -> Sums:
        shared = share(self.reading), share(summarise)
        sums = [
            delayed(Reading.add_up)(*shared, position, *partition)
            for position, partition in enumerate(self.partitions)
        ]
        return combine(sums, delayed(_add))

    def pooled(self, n_strata: int) -> "Partitions":
        poolings = (*self.reading.poolings, n_strata)
        return replace(self, reading=replace(self.reading, poolings=poolings))


def _add(*sums: Sums) -> Sums:
    return tuple(reduce(np.add, parts) for parts in zip(*sums, strict=True))


def _as_keys(companions: dict[str, Any]) -> Keys:
    names = companions.keys() & {"by", "strata"}
    # The number of items only serves to tell rows from columns in nested lists.
    return {name: key_columns(companions[name], 0, name) for name in names}


def _join_keys(*parts: Keys) -> Keys:
    return {
        name: {title: join_rows(*(part[name][title] for part in parts)) for title in columns}
        for name, columns in parts[0].items()
    }


def _count_keys(keys: Keys) -> int:
    return next((count_rows(c) for columns in keys.values() for c in columns.values()), 0)


@contextmanager
def _naming_partition(position: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In partition {position} (counting within it): {error}") from error
