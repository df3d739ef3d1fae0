"""Ways to draw target sets from labelled items."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from .._estimators.sampled_targets import (
    DEFAULT_SAMPLE_SIZE,
    DEFAULT_SAMPLES,
    draw_dirichlet,
    draw_with_sizes,
    positions_by_code,
)
from .._inputs.groups import read_keys
from .._inputs.labels import factorize
from .._inputs.rows import count_rows

MOST_GRID_SAMPLES = 100_000


class SamplingProtocol(ABC):
    """A way to draw targets. Subclass it and write `draw` to add your own."""

    @abstractmethod
    def draw(
        self, y: ArrayLike, *, groups: ArrayLike | None = None, random_state: Any = None
    ) -> list[np.ndarray]:
        """Return the positions of the items in each sample.

        A sample repeats items only if it needs more than there are.

        Parameters
        ----------
        y : array-like of shape (n_items,)
            The true classes of the items to draw from.
        groups : array-like of shape (n_items,), default=None
        random_state : int, Generator or None, default=None

        Returns
        -------
        list of ndarray
        """


@dataclass(frozen=True, kw_only=True)
class _RepeatedProtocol(SamplingProtocol):
    sample_size: int = DEFAULT_SAMPLE_SIZE
    n_samples: int = DEFAULT_SAMPLES

    def __post_init__(self) -> None:
        _check_counts(sample_size=self.sample_size, n_samples=self.n_samples)


@dataclass(frozen=True, kw_only=True)
class NaturalProtocol(_RepeatedProtocol):
    """Draw items at random, so that the class mix stays near that of the data.

    Parameters
    ----------
    sample_size : int, default=500
        Items in each sample.
    n_samples : int, default=100
    """

    def draw(
        self, y: ArrayLike, *, groups: ArrayLike | None = None, random_state: Any = None
    ) -> list[np.ndarray]:
        everything = np.arange(count_rows(y))
        sizes = np.full((self.n_samples, 1), self.sample_size)
        return draw_with_sizes([everything], sizes, np.random.default_rng(random_state))


@dataclass(frozen=True, kw_only=True)
class DirichletProtocol(_RepeatedProtocol):
    """Draw each sample's class mix at random, by default evenly over all possible mixes.

    Parameters
    ----------
    sample_size : int, default=500
        Items in each sample.
    n_samples : int, default=100
    concentration : float, default=1.0
        Below 1, a few classes tend to dominate. Above 1, classes tend to be of equal size.

    Examples
    --------
    >>> samples = DirichletProtocol(sample_size=4, n_samples=3).draw(list("aaaaabbbbb"))
    >>> [len(rows) for rows in samples]
    [4, 4, 4]
    """

    concentration: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_scalar(
            self.concentration, "concentration", Real, min_val=0, include_boundaries="neither"
        )

    def draw(
        self, y: ArrayLike, *, groups: ArrayLike | None = None, random_state: Any = None
    ) -> list[np.ndarray]:
        rng = np.random.default_rng(random_state)
        codes = factorize(y, "y")[1]
        return draw_dirichlet(codes, rng, self.n_samples, self.sample_size, self.concentration)


@dataclass(frozen=True, kw_only=True)
class GridProtocol(SamplingProtocol):
    """Draw every class mix whose proportions lie on a regular grid.

    Parameters
    ----------
    sample_size : int, default=500
        Items in each sample.
    n_points : int, default=11
        Proportions for each class, from 0 to 1. The default steps by a tenth.
    n_repeats : int, default=1
        Samples for each mix.
    """

    sample_size: int = DEFAULT_SAMPLE_SIZE
    n_points: int = 11
    n_repeats: int = 1

    def __post_init__(self) -> None:
        _check_counts(sample_size=self.sample_size, n_repeats=self.n_repeats)
        check_scalar(self.n_points, "n_points", Integral, min_val=2)

    def draw(
        self, y: ArrayLike, *, groups: ArrayLike | None = None, random_state: Any = None
    ) -> list[np.ndarray]:
        members = positions_by_code(factorize(y, "y")[1])
        n_cuts = len(members) - 1
        if comb(self.n_points + n_cuts - 1, n_cuts) * self.n_repeats > MOST_GRID_SAMPLES:
            raise ValueError(
                f"A grid of {self.n_points} points over {len(members)} classes makes more than "
                f"{MOST_GRID_SAMPLES:,} samples. Use fewer points, or DirichletProtocol."
            )
        # A mix is a way to cut the sample at grid points; rounding the cuts keeps its size exact.
        points = np.linspace(0, self.sample_size, self.n_points).round().astype(int)
        cuts = np.array(list(combinations_with_replacement(points, n_cuts)), dtype=int)
        sizes = np.diff(cuts, prepend=0, append=self.sample_size).repeat(self.n_repeats, axis=0)
        return draw_with_sizes(members, sizes, np.random.default_rng(random_state))


@dataclass(frozen=True)
class ClassSizesProtocol(SamplingProtocol):
    """Draw samples with given class sizes, such as those that you expect to meet.

    Parameters
    ----------
    class_sizes : mapping from class to number of items, or a list of such mappings
        A class that is left out has no items.
    n_repeats : int, default=100
        Samples for each mapping.

    Examples
    --------
    >>> y = np.array(["cod", "eel"] * 5)
    >>> (rows,) = ClassSizesProtocol({"eel": 1, "cod": 3}, n_repeats=1).draw(y)
    >>> y[rows].tolist()
    ['cod', 'cod', 'cod', 'eel']
    """

    class_sizes: Mapping[Any, int] | Sequence[Mapping[Any, int]]
    n_repeats: int = DEFAULT_SAMPLES

    def __post_init__(self) -> None:
        _check_counts(n_repeats=self.n_repeats)
        if not self._mappings or not all(hasattr(sizes, "items") for sizes in self._mappings):
            raise TypeError(
                "class_sizes must map each class to its size, as in {'cod': 90, 'eel': 10}, or "
                "be a list of such mappings."
            )
        for sizes in map(dict, self._mappings):
            for label, size in sizes.items():
                check_scalar(size, f"class_sizes[{label!r}]", Integral, min_val=0)
            check_scalar(sum(sizes.values()), "The sum of class_sizes", Integral, min_val=1)

    @property
    def _mappings(self) -> list[Any]:
        sizes = self.class_sizes
        return list(sizes) if isinstance(sizes, Sequence) else [sizes]

    def draw(
        self, y: ArrayLike, *, groups: ArrayLike | None = None, random_state: Any = None
    ) -> list[np.ndarray]:
        levels, codes = factorize(y, "y")
        classes, mappings = levels.tolist(), [dict(sizes) for sizes in self._mappings]
        if absent := {c for sizes in mappings for c in sizes if sizes[c] and c not in classes}:
            raise ValueError(
                f"class_sizes asks for {list(absent)}, but the items to draw from hold only "
                f"{classes}. Check the spelling, or use fewer folds."
            )
        table = np.array([[sizes.get(label, 0) for label in classes] for sizes in mappings])
        rng = np.random.default_rng(random_state)
        return draw_with_sizes(positions_by_code(codes), table.repeat(self.n_repeats, axis=0), rng)


@dataclass(frozen=True)
class GroupsProtocol(SamplingProtocol):
    """Take each of the `groups` (a site, a month, a query) as one target, in sorted order.

    Nothing is resampled, so this is the one protocol that shows the effect of error rates that
    differ between groups.
    """

    def draw(
        self, y: ArrayLike, *, groups: ArrayLike | None = None, random_state: Any = None
    ) -> list[np.ndarray]:
        if groups is None:
            raise ValueError(
                "GroupsProtocol needs groups. Pass groups=, and for a scorer also "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        return positions_by_code(read_keys(groups, count_rows(y), "groups")[1])


def check_protocol(protocol: SamplingProtocol | None) -> SamplingProtocol:
    """Return the protocol, or the default one for None."""
    if protocol is None:
        return DirichletProtocol()
    if not isinstance(protocol, SamplingProtocol):
        raise TypeError(f"protocol must be one such as DirichletProtocol(), not {protocol!r}.")
    return protocol


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        check_scalar(count, name, Integral, min_val=1)
