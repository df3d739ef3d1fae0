"""The default intervals."""

import numpy as np

from ..arrays import Floats
from ..methods.estimate import Estimate
from .request import Request


def limits(estimate: Estimate, request: Request) -> Floats:
    key = request[:3]
    if estimate.latest_limits is None or estimate.latest_limits[0] != key:
        estimate.latest_limits = key, _limits(estimate, *key)  # kept for a loop over the groups
    return estimate.latest_limits[1][:, request.groups]


def _limits(estimate: Estimate, quantity: str, z: float, population: bool) -> Floats:
    if quantity == "error_rates":
        return estimate.rates(population).limits(z)
    size_limits = np.clip(
        estimate.linear(population=population).limits(z), *estimate.size_bounds(z, population)
    )
    if quantity == "class_sizes":
        return size_limits
    cell_limits = np.clip(estimate.cells(population).limits(z), *estimate.cell_bounds(population))
    return np.minimum(cell_limits, size_limits[..., None])  # a cell is a part of its class
