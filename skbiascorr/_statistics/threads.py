"""Run a large pass in blocks that stay in the processor's cache, on several threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, reduce
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")
Result = TypeVar("Result")


_CELLS_PER_BLOCK = 2**16
_FEWEST_PARTS = 8  # fewer do not repay the threads' start
_MOST_THREADS = 4  # the Python between numpy's calls runs on one at a time

# BLAS has one limit for the process, so only one pass at a time may lower it.
_threads_in_use = Lock()


def blocks(n_rows: int, cells_per_row: int, fewest_rows: int = 1) -> list[slice]:
    """They do not depend on the number of threads, and so neither does any result."""
    length = max(_CELLS_PER_BLOCK // max(cells_per_row, 1), fewest_rows)
    return [slice(start, start + length) for start in range(0, max(n_rows, 1), length)]


def map_in_threads(function: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """On the threads that BLAS would use, so that OMP_NUM_THREADS and joblib's limits hold."""

    def run(own: Sequence[Part]) -> list[Result]:
        return [function(part) for part in own]

    if len(parts) < _FEWEST_PARTS or not _threads_in_use.acquire(blocking=False):
        return run(parts)
    try:
        limits = [library.num_threads for library in _blas().lib_controllers]
        length = -(-len(parts) // min([_MOST_THREADS, *limits]))
        first, *others = (parts[start : start + length] for start in range(0, len(parts), length))
        with _blas().limit(limits=1), ThreadPoolExecutor(_MOST_THREADS) as pool:
            later = pool.map(run, others)
            return [result for results in (run(first), *later) for result in results]
    finally:
        _threads_in_use.release()


def add_up(summarise: Callable[[Part], tuple[Any, ...]], parts: Sequence[Part]) -> tuple[Any, ...]:
    """Add up the parts' summaries, term by term."""
    return reduce(lambda a, b: tuple(map(np.add, a, b)), map_in_threads(summarise, parts))


def by_blocks(
    function: Callable[[slice], Sequence[Any]],
    parts: Sequence[slice],
    n_rows: int,
    axis: int = 0,
    threads: bool = True,
) -> Sequence[Any]:
    """Join the blocks' arrays along the axis of their rows, holding each block's only briefly."""
    first = function(parts[0])
    if len(parts) == 1:
        return first
    joined = []
    for term in first:
        shape = list(term.shape)
        shape[axis] = n_rows
        joined.append(np.empty(shape, term.dtype))

    def fill(rows: slice, terms: Sequence[Any]) -> None:
        for whole, term in zip(joined, terms, strict=True):
            whole.swapaxes(0, axis)[rows] = term.swapaxes(0, axis)

    fill(parts[0], first)
    del first
    list((map_in_threads if threads else map)(lambda rows: fill(rows, function(rows)), parts[1:]))
    return joined


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
