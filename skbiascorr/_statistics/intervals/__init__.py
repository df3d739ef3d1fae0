"""The kinds of interval.

Each is a function of an estimate and a `Request`, and gives limits of shape (2, groups, ...).
"""

from collections.abc import Callable

from ..arrays import Floats
from ..methods.estimate import Estimate
from . import closed_form, fieller, resampling
from .request import Request

METHODS: dict[str, Callable[[Estimate, Request], Floats]] = {
    "sample_to_sample": closed_form.limits,
    "fieller": fieller.limits,
    "bootstrap": resampling.bootstrap_limits,
    "simulation": resampling.simulation_limits,
}
