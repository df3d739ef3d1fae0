"""Limits for the groups' ranks that hold together."""

import numpy as np

from ..arrays import Floats, Indices


def rank_limits(n_groups: int, first: Indices, second: Indices, limits: Floats) -> Indices:
    """(2, groups), from limits of `second - first` that hold together. Rank 1 is the highest.

    A group ranks below all that are surely higher, and above all that are surely lower.
    """
    rises, falls = limits[0] > 0, limits[1] < 0
    lower = np.concatenate([first[rises], second[falls]])
    higher = np.concatenate([second[rises], first[falls]])
    n_above, n_below = (np.bincount(own, minlength=n_groups) for own in (lower, higher))
    return np.stack([1 + n_above, n_groups - n_below])
