"""What an interval is asked for."""

from typing import Any, NamedTuple

from ..methods.estimate import Estimate
from ..methods.hedged import Hedged


class Request(NamedTuple):
    quantity: str  # "class_sizes", "error_decomposition" or "error_rates"
    z: float
    population: bool
    groups: slice
    random_state: Any = None


def simple_estimate(estimate: Estimate, method: str) -> Estimate:
    """The estimate under the paper's assumptions, which are all that `method` allows for."""
    sample, target = estimate.test_set, estimate.target
    for name, is_used in (
        ("audit", target.audited),
        ("strata", sample.strata is not None),
        ("clusters", sample.clusters is not None or target.clustered),
        ("a test set with by=", estimate.assumption.startswith("keys")),
        ("merged classes", estimate.unmerged is not estimate),
    ):
        if is_used:
            raise ValueError(
                f'method="{method}" does not allow for {name}. Use the default, "sample_to_sample".'
            )
    return estimate.first if isinstance(estimate, Hedged) else estimate
