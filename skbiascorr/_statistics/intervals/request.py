"""What an interval is asked for."""

from typing import Any, NamedTuple

from ..methods.estimate import Estimate


class Request(NamedTuple):
    quantity: str  # "class_sizes", "error_decomposition" or "error_rates"
    z: float
    population: bool
    groups: slice
    random_state: Any = None


def require_simple_sampling(estimate: Estimate, method: str) -> None:
    sample, target = estimate.test_set, estimate.target
    for name, is_used in (
        ("audit", target.audited),
        ("strata", sample.strata is not None),
        ("clusters", sample.clusters is not None or target.clustered),
    ):
        if is_used:
            raise ValueError(
                f'method="{method}" does not allow for {name}. Use the default, "sample_to_sample".'
            )
