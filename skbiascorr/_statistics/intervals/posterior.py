"""Each size's posterior, from its limits and a prior that the group's own classes tell."""

from itertools import product

import numpy as np
from scipy.special import gammainc

from ..arrays import Floats, ratio

LEVELS = np.array([0, 0.35, 0.7, 1.05, 1.4, 1.8, 2.2, 2.7, 3.3, 4.2])  # of z, for the limits

# A prior is a gamma distribution: a shape, and the power of some counts that its means follow.
# Errors even counts out, so true sizes follow a power above 1.
NEAR_RAW_COUNTS = np.array(list(product((0.3, 1, 3, 8, 20), (1, 1.25, 1.5, 2))))
NEAR_ESTIMATE = np.array(list(product((0.5, 2), (1, 1.3))))
VAGUE = np.array(list(product((0.03, 0.1, 0.3, 1.0), (0,))))

_SLIVER = 1e-6  # of an item: the width that is given to a size that is known
_LEAST_MASS = 1e-30  # of a step, so that sizes far out in every prior's tail keep their likelihood


def quantiles(
    limits: Floats,
    counts: Floats,
    units: Floats,
    priors: Floats,
    levels: Floats,
    rng: np.random.Generator,
) -> Floats:
    """At `levels`, (draws, groups, classes). `limits` is (LEVELS, 2, groups, classes).

    The likelihood is exp(-z**2 / 2) at the limits for z. Each draw of a group takes one of the
    `priors`, by how well it foretold all of that group's classes. Its means follow `counts`, and
    `units` is each group's item size.
    """
    edges = np.concatenate([limits[::-1, 0], limits[:, 1]])
    edges = np.moveaxis(edges + _SLIVER * units * np.arange(len(edges))[:, None, None], 0, -1)
    z = np.concatenate([-LEVELS[::-1], LEVELS])
    likelihood = np.exp(-(((z[1:] + z[:-1]) / 2) ** 2) / 2)

    shapes, powers = priors.T[..., None, None, None]
    means = (counts / units + 1)[:, : levels.shape[2], None] ** powers
    means *= (counts.sum(axis=1)[:, None] + units)[..., None] / means.sum(axis=2, keepdims=True)
    steps = np.maximum(np.diff(gammainc(shapes, shapes * edges / means)), _LEAST_MASS)
    mass = np.cumsum(np.insert(likelihood * steps, 0, 0, axis=-1), axis=-1)
    evidence = np.log(mass[..., -1]).sum(axis=2)
    chances = np.cumsum(np.exp(evidence - evidence.max(axis=0)), axis=0)
    chosen = (rng.random(levels.shape[:2]) * chances[-1] > chances[:, None]).sum(axis=0)

    # All the distribution functions in a row, each one higher by two, make one table. Within a
    # step, the prior is nearly flat in `size**shape`.
    offsets = 2.0 * np.arange(mass[..., 0].size).reshape(mass.shape[:-1])
    table = (ratio(mass, mass[..., -1:]) + offsets[..., None]).ravel()
    places = levels + offsets[chosen, np.arange(levels.shape[1])]
    flattening = np.minimum(shapes, 1)
    found = np.interp(places.T, table, (edges**flattening).ravel()).T
    return np.clip(found ** (1 / flattening.ravel()[chosen, None]), *limits[-1])
