"""Bounds on class sizes that hold even where the error rates cannot be inverted."""

import numpy as np

from ..arrays import Floats, multiply, ratio
from ..limits import wilson_limits


def ceilings(rates: Floats, test_sizes: Floats, sums: Floats, unit: Floats, z: float) -> Floats:
    """No class can be so large that it alone would overfill one of the outputs.

    So `size[x] <= sums[y] / rates[x, y]` for every y, with each at its more lenient Wilson limit.
    `test_sizes` is (groups or 1, classes), and `unit` is (groups, 1).
    """
    total = sums.sum(axis=1, keepdims=True)
    fullest = total * wilson_limits(ratio(sums, total), ratio(z**2 * unit, total))[1]
    least = wilson_limits(rates, z**2 / test_sizes[:, :, None])[0]
    pressure = (least * ratio(1, fullest)[:, None, :]).max(axis=2)
    return np.minimum(ratio(1, pressure, np.inf), total)


def blind_slack(blind_spot: Floats, sizes: Floats, box: Floats) -> Floats:
    """How far the true sizes may be from `sizes` unseen, given that they lie within `box`."""
    rising, falling = np.maximum(blind_spot, 0), np.maximum(-blind_spot, 0)
    below, above = np.maximum(sizes - box[0], 0), np.maximum(box[1] - sizes, 0)
    in_box = [
        multiply(rising, below) + multiply(falling, above),
        multiply(rising, above) + multiply(falling, below),
    ]
    total, assumed = sizes.sum(axis=1, keepdims=True), multiply(blind_spot, sizes)
    with_total = [assumed + total * falling.max(axis=2), total * rising.max(axis=2) - assumed]
    return np.maximum(np.minimum(in_box, with_total), 0)
