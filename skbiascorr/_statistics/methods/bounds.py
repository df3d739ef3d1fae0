"""Bounds on class sizes that hold even where the error rates cannot be inverted."""

import numpy as np

from ..arrays import Floats, batches, multiply, of_groups, ratio
from ..limits import binomial


def ceilings(rates: Floats, test_sizes: Floats, sums: Floats, unit: Floats, z: Floats) -> Floats:
    """No class can be so large that it alone would overfill one of the outputs.

    So `size[x] <= sums[y] / rates[x, y]` for every y, with each at its more lenient Wilson limit.
    `test_sizes` is (groups or 1, classes), and `unit` and `z` are (groups, 1).
    """
    total = sums.sum(axis=1, keepdims=True)
    fullest = binomial(sums, total, unit).limits(z)[1]
    largest = np.empty((len(sums), rates.shape[1]))
    levels = z[:1] if (z == z[:1]).all() else z  # groups that share one share the work
    for groups in batches(len(sums), rates[0].size):
        trials = of_groups(test_sizes, groups)[:, :, None]
        seen = binomial(of_groups(rates, groups), 1.0, 1 / trials)
        least = seen.limits(of_groups(levels, groups)[..., None])[0]
        pressure = (least * ratio(1, fullest[groups])[:, None, :]).max(axis=2)
        largest[groups] = ratio(1, np.maximum(pressure, 0), np.inf)
    return np.minimum(largest, total)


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
