"""A target in Dask partitions, of which only keys and sums come back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed, delayed

from .._inputs.checks import check_length, check_weights
from .._inputs.groups import Groups, key_columns
from .._inputs.masks import flatten, leave_out_masked
from .._inputs.rows import count_rows, take_rows
from .._statistics.arrays import Indices
from .._statistics.target import InMemoryItems, Items, Sums, Target
from .output_encoder import OutputEncoder
from .partitions import combine, join_rows, share, split_alike
from .target import Classified, check_strata, read_blocks, read_folds

Keys = dict[str, dict[str, Any]]  # the columns of `by` and of `strata`


def assemble_partitions(
    target: Classified, encoder: OutputEncoder, scores: str | None, **options: Any
) -> tuple[Groups | None, Target]:
    """`assemble` for a Dask collection."""
    options = {name: value for name, value in options.items() if value is not None}
    for name in sorted(options.keys() & {"audit", "clusters"}):
        raise ValueError(
            f"{name}= needs the items in memory, and the target is a Dask collection. Compute the "
            "classifier's outputs, which are smaller than X, and pass them to ErrorModel.quantify."
        )
    X = target.items
    if target.classify is None and _is_raster(X, encoder):
        options = {name: flatten(value, X.shape) for name, value in options.items()}
        X = flatten(X, X.shape)
    check_strata(options.get("strata"), encoder.strata)
    partitions = split_alike(X, options)

    # Sums can only be added if all partitions number the groups alike, so find those first.
    known, shared = {}, share(encoder)
    if names := options.keys() & {"by", "strata"}:
        keys = [
            delayed(_survey)(shared, position, {name: own[name] for name in names})
            for position, (_, own) in enumerate(partitions)
        ]
        known = combine(keys, lambda *parts: delayed(_distinct)(shared, *parts))

    are_probabilities = False
    if target.classify is None and encoder.columns is not None and X.shape[1:] in ((), (1,)):
        # One partition of a single column of probabilities may hold only 0 and 1, like labels.
        verdicts = (delayed(OutputEncoder.are_probabilities)(shared, p) for p, _ in partitions)
        are_probabilities = any(dask.compute(*verdicts))

    groups = _number(encoder, known)[0]
    matches = encoder.match(groups)
    reading = Reading(
        replace(target, items=None), encoder, known, matches, scores, are_probabilities
    )
    return groups, Target.of_items(Partitions(partitions, reading), matches)


def _is_raster(X: Any, encoder: OutputEncoder) -> bool:
    """Judged by shape and type, as the cells are not computed yet."""
    if getattr(X, "ndim", 0) < 2 or hasattr(X, "columns") or np.isnan(X.shape).any():
        return False
    is_scored = encoder.columns is not None and X.shape[1:] == (len(encoder.columns),)
    return X.shape[1:] != (1,) and not is_scored and X.dtype.kind in "biu"


@dataclass(frozen=True)
class Reading:
    """All that a worker needs to turn a partition into sums."""

    target: Classified
    encoder: OutputEncoder
    known: Keys  # of one item from each block
    matches: Indices | None
    scores: str | None
    are_probabilities: bool
    poolings: tuple[int, ...] = ()

    def add_up(
        self, summarise: Callable[[Items], Sums], position: int, X: Any, companions: dict[str, Any]
    ) -> Sums:
        with _naming_partition(position):
            items = self._read(X, companions)
        return reduce(InMemoryItems.pooled, self.poolings, items).add_up(summarise)

    def _read(self, X: Any, companions: dict[str, Any]) -> InMemoryItems:
        X, companions, _ = leave_out_masked(X, False, companions, self.target.classify is None)
        encoder, y_pred = self.encoder, companions.get("y_pred")
        folds = read_folds(
            self.target,
            X,
            y_pred,
            encoder,
            self.scores,
            self.are_probabilities,
            companions.get("confidence"),
        )
        n_items = len(folds[0].outputs)
        # Beside one item of every block, the partition's items get the whole target's numbers.
        _, shape, blocks = _number(encoder, _join_keys(self.known, _as_keys(companions)))
        if shape != _number(encoder, self.known)[1]:
            raise ValueError("The keys changed between two passes. Persist the collection first.")
        if blocks is not None:
            blocks = blocks[_count_keys(self.known) :]
            check_length(blocks, n_items, "by" if "by" in self.known else "strata")
        weights = check_weights(companions.get("sample_weight"), n_items)
        folds = [replace(items, shape=shape, blocks=blocks, weights=weights) for items in folds]
        return self.target.in_memory(folds, self.matches)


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


def _number(encoder: OutputEncoder, keys: Keys) -> tuple[Groups | None, tuple[int, int, int], Any]:
    return read_blocks(_count_keys(keys), encoder, keys.get("by"), keys.get("strata"))


def _survey(encoder: OutputEncoder, position: int, companions: dict[str, Any]) -> Keys:
    with _naming_partition(position):
        keys = _as_keys(companions)
        return _distinct(
            encoder, leave_out_masked(np.arange(_count_keys(keys)), False, keys).columns
        )


def _distinct(encoder: OutputEncoder, *parts: Keys) -> Keys:
    """The keys of one item from each block. They stay in their containers, with their order."""
    keys = _join_keys(*parts)
    _, (n_groups, n_strata, _), blocks = _number(encoder, keys)
    rows = np.full(n_groups * n_strata, -1)
    rows[blocks] = np.arange(_count_keys(keys))
    return {
        name: {title: take_rows(column, rows[rows >= 0]) for title, column in columns.items()}
        for name, columns in keys.items()
    }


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
