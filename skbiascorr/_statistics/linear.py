"""Guarded normal limits for a quantity that is linear in the items."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from .arrays import Floats, ratio


class Linear(NamedTuple):
    """An estimate whose limits are `z * sqrt(variance + z**2 / 2 * guard) + margin` away."""

    estimate: Floats
    variance: Floats
    guard: Floats  # (2, ...): the variance that one unseen error would add, on each side
    margin: Floats  # (2, ...): half an item, and whatever the data cannot pin down

    def limits(self, z: float) -> Floats:
        low, high = z * np.sqrt(self.variance + z**2 / 2 * self.guard) + self.margin
        return np.stack([self.estimate - low, self.estimate + high])

    def pvalues(self) -> Floats:
        """The two-sided level at which the limits just reach zero."""
        rising = self.estimate > 0
        guard, margin = np.where(rising, *self.guard), np.where(rising, *self.margin)
        squared_gap = np.maximum(np.abs(self.estimate) - margin, 0) ** 2
        root = np.sqrt(self.variance**2 + 2 * guard * squared_gap)
        squared_z = ratio(2 * squared_gap, self.variance + root, np.inf)
        return np.where(squared_gap == 0, 1.0, 2 * ndtr(-np.sqrt(squared_z)))


def contrast_slack(coefficients: Floats, slack: Floats) -> Floats:
    """Carry each group's room for bias, (2, groups, classes), over to a contrast."""
    return np.maximum(coefficients, 0) @ slack + np.maximum(-coefficients, 0) @ slack[::-1]
