"""Run a large pass in blocks that stay in the processor's cache, on several threads."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from threading import Lock, local
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")
Result = TypeVar("Result")

_CELLS_PER_BLOCK = 2**16
_FEWEST_PARTS = 4  # fewer do not repay the threads' start
_MOST_THREADS = 4  # the Python between numpy's calls runs on one at a time
_FEWEST_CELLS = 2**13  # with fewer, BLAS wakes no thread
_MOST_CLASSES = 200  # with more, the time goes to large matrix products, which BLAS shares out

_blas_limit = Lock()  # it is the whole process's, so only one thread at a time may lower it


class _Taken(local):
    n_threads = 1


_taken = _Taken()


def runs(n_rows: int, length: int) -> list[slice]:
    """At least one, of at least one row."""
    length = max(length, 1)
    return [slice(start, start + length) for start in range(0, max(n_rows, 1), length)]


def blocks(n_rows: int, cells_per_row: int, fewest_rows: int = 1) -> list[slice]:
    """They do not depend on the number of threads, and so neither does any result."""
    return runs(n_rows, max(_CELLS_PER_BLOCK // max(cells_per_row, 1), fewest_rows))


def is_for_threads(n_rows: int, n_classes: int) -> bool:
    return n_classes <= _MOST_CLASSES and n_rows * n_classes >= _FEWEST_CELLS


@contextmanager
def taking_threads(is_wanted: bool) -> Iterator[None]:
    """Use the threads that BLAS would, so that OMP_NUM_THREADS and joblib's limits hold.

    BLAS's own keep a core busy long after a product, so a run of passes takes them just once.
    """
    if not (is_wanted and _blas_limit.acquire(blocking=False)):
        yield
        return
    try:
        limit = min((library.num_threads for library in _blas().lib_controllers), default=1)
        _taken.n_threads = min(_MOST_THREADS, os.cpu_count() or 1, limit)
        with _blas().limit(limits=1):
            yield
    finally:
        _taken.n_threads = 1
        _blas_limit.release()


def map_in_threads(function: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    if len(parts) >= _FEWEST_PARTS:
        with taking_threads(True):
            if _taken.n_threads > 1:
                return _share_out(function, parts)
    return [function(part) for part in parts]


def add_up(summarise: Callable[[Part], tuple[Any, ...]], parts: Sequence[Part]) -> tuple[Any, ...]:
    """Add up the parts' summaries, term by term."""
    if len(parts) == 1:
        return summarise(parts[0])
    return reduce(lambda a, b: tuple(map(np.add, a, b)), map_in_threads(summarise, parts))


def by_blocks(
    function: Callable[[slice], Sequence[Any]], parts: Sequence[slice], n_rows: int, axis: int = 0
) -> Sequence[Any]:
    """Join the blocks' arrays along the axis of their rows, holding each block's only briefly."""
    if len(parts) == 1:
        return function(parts[0])

    def fill(rows: slice, terms: Sequence[Any]) -> None:
        for whole, term in zip(joined, terms, strict=True):
            whole.swapaxes(0, axis)[rows] = term.swapaxes(0, axis)

    with taking_threads(len(parts) > _FEWEST_PARTS):
        first = function(parts[0])  # alone, so that whatever it caches is worked out once
        joined = [np.empty(_with_length(term.shape, axis, n_rows), term.dtype) for term in first]
        fill(parts[0], first)
        map_in_threads(lambda rows: fill(rows, function(rows)), parts[1:])
    return joined


def _with_length(shape: tuple[int, ...], axis: int, length: int) -> list[int]:
    lengths = list(shape)
    lengths[axis] = length
    return lengths


def _share_out(function: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """Each thread takes the next part, and this one works too, in case no other core is free."""
    results: list[Any] = [None] * len(parts)
    waiting = iter(range(len(parts)))

    def work() -> None:
        try:
            for position in waiting:
                results[position] = function(parts[position])
        finally:
            list(waiting)  # so that an error or an interrupt stops the others

    n_threads, _taken.n_threads = _taken.n_threads, 1  # a pass within a part gets no more
    try:
        with ThreadPoolExecutor(n_threads - 1) as pool:
            others = [pool.submit(work) for _ in range(n_threads - 1)]
            work()
    finally:
        _taken.n_threads = n_threads
    for other in others:
        other.result()
    return results


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
