"""Shrink an estimate towards the raw counts."""

import numpy as np

from ..arrays import Floats, ratio
from .estimate import Estimate


def shrinkage_weights(estimate: Estimate, shrinkage: float | str) -> Floats | None:
    """The weight on each group's raw counts in equation (22). An audit is never overruled."""
    estimate = estimate.unmerged  # so that merged sizes stay the sums of their parts
    if shrinkage == 0 or estimate.target.audited:
        return None
    if not isinstance(shrinkage, str):
        return np.full((len(estimate.sizes), 1), shrinkage)
    # This minimises E|error + weight * (raw - sizes)|**2.
    avoidable = (estimate.standard_errors**2 - estimate.raw_covariance).sum(axis=1, keepdims=True)
    correction = ((estimate.output_counts - estimate.sizes) ** 2).sum(axis=1, keepdims=True)
    return np.clip(ratio(avoidable, correction), 0, 1)
