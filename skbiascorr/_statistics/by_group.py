"""Matrices for each group, of which all together may not fit in memory."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from .arrays import Floats, Indices
from .threads import blocks, by_blocks

MOST_KEPT = 2**22  # cells of one array, which take 34 MB

Answer = TypeVar("Answer")
Compute = Callable[[Indices], Sequence[Floats]]


class ByGroup:
    """Kept from their first use if they are small, and otherwise worked out at each use.

    `cells` is the size of one group's matrix.
    """

    def __init__(self, compute: Compute, n_groups: int, cells: int) -> None:
        self._compute, self._groups, self._cells = compute, np.arange(n_groups), cells
        self._kept: Sequence[Floats] | None = None

    @classmethod
    def of(cls, terms: Sequence[Floats]) -> "ByGroup":
        """Arrays that are at hand already."""
        stored = cls(partial(_select, terms), len(terms[0]), 0)
        stored._kept = terms
        return stored

    def __getitem__(self, groups: slice | Indices) -> Sequence[Floats]:
        if self._kept is None:
            if len(self._groups) * self._cells > MOST_KEPT:
                return self._in_blocks(self._groups[groups])
            self._kept = self._in_blocks(self._groups)
        return _select(self._kept, groups)

    def part(self, groups: Indices) -> "ByGroup":
        part = ByGroup(partial(among, self._compute, groups), len(groups), self._cells)
        part._kept = None if self._kept is None else self[groups]
        return part

    def _in_blocks(self, groups: Indices) -> Sequence[Floats]:
        parts = blocks(len(groups), self._cells)
        return by_blocks(lambda rows: self._compute(groups[rows]), parts, len(groups))


def among(compute: Callable[[Indices], Answer], groups: Indices, chosen: slice | Indices) -> Answer:
    """`compute` for a part of the groups, which are numbered anew."""
    return compute(groups[chosen])


def _select(terms: Sequence[Floats], groups: slice | Indices) -> Sequence[Floats]:
    return [term[groups] for term in terms]
