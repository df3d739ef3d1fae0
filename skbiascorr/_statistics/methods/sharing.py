"""What the groups of any estimate have in common, with a hedged one taken apart."""

import numpy as np

from ..arrays import Floats, Indices
from .estimate import Estimate
from .hedged import Hedged


def unborrowed(estimate: Estimate) -> Estimate:
    """`Estimate.unborrowed`. A hedge leans as it does in contrasts."""
    if not isinstance(estimate, Hedged):
        return estimate.unborrowed
    doubt, second = estimate._contrast_doubt, estimate._second.unborrowed
    if second is estimate._second and np.array_equal(doubt, estimate._doubt):
        return estimate
    return Hedged(estimate.first, second, doubt, doubt, estimate._moves).described_as(estimate)


def shared_loadings(estimate: Estimate, groups: Indices) -> Floats:
    """`Estimate.loadings`. Which side of a hedge is right is one more thing that groups share."""
    if not isinstance(estimate, Hedged):
        return estimate.loadings(groups)
    first, second, doubt = estimate.first, estimate._second, estimate._doubt[groups, None, None]
    half_gap = (second.sizes[groups] - first.sizes[groups])[..., None] / 2
    parts = np.sqrt(1 - doubt) * first.loadings(groups), np.sqrt(doubt) * second.loadings(groups)
    return np.concatenate([*parts, doubt * half_gap], axis=2)
