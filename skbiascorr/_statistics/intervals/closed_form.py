"""The default intervals."""

from ..arrays import Floats
from ..methods.estimate import Estimate
from .request import Request


def limits(estimate: Estimate, request: Request) -> Floats:
    key = quantity, z, population = request[:3]
    if key not in estimate.latest_limits:  # which serve a loop over the groups
        estimate.latest_limits = {
            key: estimate.rate_limits(z, population)
            if quantity == "error_rates"
            else estimate.limits(quantity == "error_decomposition", z, population)
        }
    return estimate.latest_limits[key][:, request.groups]
