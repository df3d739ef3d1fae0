"""Cut Dask collections into matching partitions, and combine what is computed from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed, delayed

from .._inputs.checks import check_length
from .._inputs.rows import count_rows, is_dask, take_rows

_FAN_IN = 8  # results that one task combines, so that no worker holds those of all partitions


def split_alike(X: Any, companions: Mapping[str, Any]) -> list[tuple[Delayed, dict[str, Any]]]:
    """Each partition of `X`, with the same rows of each companion.

    A companion is a collection, or a list or mapping of them. Rows are matched by position.
    """
    collections = {"X": [X]} | {name: _members(value, name) for name, value in companions.items()}
    parts = {name: [_split(each) for each in members] for name, members in collections.items()}
    (lengths,) = dask.compute(
        {
            name: [_lengths(*pair) for pair in zip(collections[name], parts[name], strict=True)]
            for name in (collections if companions else ())
        }
    )
    recut = {}
    for name, value in companions.items():
        wanted = lengths["X"][0]
        for own in lengths[name]:
            check_length(range(sum(own)), sum(wanted), name)
        members = (_recut(*pair, wanted) for pair in zip(parts[name], lengths[name], strict=True))
        recut[name] = [_shaped_like(value, pieces) for pieces in zip(*members, strict=True)]
    return [
        (part, {name: pieces[position] for name, pieces in recut.items()})
        for position, part in enumerate(parts["X"][0])
    ]


def share(value: Any) -> Delayed:
    """One entry in the graph for all tasks to use, so that it is sent once and as it is."""
    return delayed(value, traverse=False)


def combine(results: Sequence[Delayed], merge: Any) -> Any:
    """Compute `merge` of all the results, a few at a time."""
    while len(results) > 1:
        starts = range(0, len(results), _FAN_IN)
        results = [merge(*results[start : start + _FAN_IN]) for start in starts]
    return results[0].compute()


def join_rows(*pieces: Any) -> Any:
    """Stack numpy or pandas objects. An empty piece has no say in the type."""
    pieces = tuple(piece for piece in pieces if count_rows(piece)) or pieces[:1]
    if len(pieces) == 1:
        return pieces[0]
    if isinstance(pieces[0], np.ndarray):
        return (np.ma if any(map(np.ma.isMaskedArray, pieces)) else np).concatenate(pieces)
    import pandas as pd

    if isinstance(pieces[0], pd.Index):
        return pieces[0].append(list(pieces[1:]))
    return pd.concat(pieces)


def _members(value: Any, name: str) -> list[Any]:
    if isinstance(value, Mapping):
        members = list(value.values())
    else:
        members = list(value) if isinstance(value, list | tuple) else [value]
    if not members or not all(map(is_dask, members)):
        raise TypeError(
            f"The target is a Dask collection, so {name} must be one too, with a value for each "
            "item: a column such as frame['name'], or dask.array.from_array(values)."
        )
    return members


def _shaped_like(value: Any, members: Sequence[Delayed]) -> Any:
    if isinstance(value, Mapping):
        return dict(zip(value, members, strict=True))
    return list(members) if isinstance(value, list | tuple) else members[0]


def _split(collection: Any) -> list[Delayed]:
    if not getattr(collection, "ndim", 0):
        raise TypeError(
            f"A Dask array, series or frame with a row for each item is needed, not {collection!r}."
        )
    if hasattr(type(collection), "rechunk"):
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(collection.to_delayed(optimize_graph=False).ravel())
    # Optimised apart, two columns of one frame would each repeat any shuffle that it came from,
    # and a shuffle need not give its rows in the same order twice.
    return collection.to_delayed(optimize_graph=False)


def _lengths(collection: Any, parts: list[Delayed]) -> list[Any]:
    is_known = hasattr(type(collection), "rechunk") and not np.isnan(collection.shape[0])
    return list(collection.chunks[0]) if is_known else [delayed(count_rows)(p) for p in parts]


def _recut(parts: list[Delayed], lengths: list[int], wanted: list[int]) -> list[Delayed]:
    """The same rows, in partitions of the wanted lengths."""
    if lengths == wanted:
        return parts
    edges = np.cumsum([0, *lengths])
    recut = []
    for stop, length in zip(np.cumsum(wanted), wanted, strict=True):
        start = stop - length
        first = min(int(np.searchsorted(edges, start, "right")), len(parts)) - 1
        end = max(int(np.searchsorted(edges, stop)), first + 1)
        pieces = [
            delayed(take_rows)(parts[i], slice(int(max(start - edges[i], 0)), int(stop - edges[i])))
            for i in range(first, end)
        ]
        recut.append(delayed(join_rows)(*pieces))
    return recut
