"""The paper's intervals, exactly as its Appendix B gives them.

A size or a cell is a ratio A / B, where B is the determinant of the error rates. Arrays broadcast
to (groups, classes, outputs), and counts are numbers of items.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, ratio
from ..limits import Linear
from ..methods.build import invert_labels
from ..methods.estimate import Estimate
from .request import Request, simple_estimate


def limits(estimate: Estimate, request: Request) -> Floats:
    sample, (quantity, z, population, groups, _) = estimate.test_set, request
    simple_estimate(estimate, "fieller")
    if sample.shape != (2, 2) and quantity != "error_rates":
        raise ValueError(
            'method="fieller" needs two classes and two outputs. The default, '
            '"sample_to_sample", extends it to any number.'
        )
    if estimate.method == "reclassification":
        raise ValueError(
            'method="fieller" gives the intervals of the misclassification method, not of '
            'reclassification. Use the default, "sample_to_sample".'
        )
    item_size = estimate.item_size[groups]
    sizes = invert_labels(sample, estimate.target).sizes[groups] / item_size
    variances = rate_variances(sample.rates, sample.sizes, sizes, population)
    if quantity == "error_rates":
        return rate_limits(sample.rates, variances, z)
    arguments = sample.rates, variances, estimate.output_counts[groups] / item_size, z, population
    if quantity == "class_sizes":
        return size_limits(*arguments) * item_size
    return cell_limits(*arguments) * item_size[..., None]


class Moments(NamedTuple):
    a: Floats
    b: Floats
    a_variance: Floats
    b_variance: Floats
    covariance: Floats

    def limits(self, z: float) -> Floats:
        """Fieller's (1954) limits (23), which are unbounded where B may be zero."""
        estimate, scale = ratio(self.a, self.b), ratio(1, self.b**2)
        # The variance of `A - t * B` is a quadratic in t.
        variance = self.a_variance - estimate * (2 * self.covariance - estimate * self.b_variance)
        low, high = Linear.of(
            estimate,
            scale * np.maximum(variance, 0),
            slope=scale * 2 * (estimate * self.b_variance - self.covariance),
            curvature=scale * self.b_variance,
        ).limits(z)
        is_bounded = self.b**2 - z**2 * self.b_variance > 1e-18
        return np.stack([np.where(is_bounded, low, -np.inf), np.where(is_bounded, high, np.inf)])


def rate_variances(rates: Floats, test_sizes: Floats, sizes: Floats, population: bool) -> Floats:
    """Equation (18). A population has no noise of its own.

    The equation fails for a size of zero or less, so a class counts as one item at least.
    """
    from_target = np.zeros_like(sizes) if population else 1 / np.maximum(sizes, 1)
    return rates * (1 - rates) * (1 / test_sizes + from_target)[..., None]


def rate_limits(rates: Floats, variances: Floats, z: float) -> Floats:
    """Equation (14)."""
    return Linear.of(rates, variances).limits(z)


def size_limits(
    rates: Floats, variances: Floats, counts: Floats, z: float, population: bool
) -> Floats:
    """Equation (17) for two classes; for a population, Shieh's (2009) version (19)."""
    return _size_moments(rates, variances, counts, population).limits(z)[..., 0]


def cell_limits(
    rates: Floats, variances: Floats, counts: Floats, z: float, population: bool
) -> Floats:
    """Appendix B.2: a cell's numerator is its rate times the numerator of its class's size."""
    size = _size_moments(rates, variances, counts, population)
    # B rises with a recall, and falls with an error.
    covariance_with_b = variances * (2 * np.eye(2) - 1)
    return size._replace(
        a=rates * size.a,
        a_variance=rates**2 * size.a_variance + variances * (size.a**2 + size.a_variance),
        covariance=rates * size.covariance + size.a * covariance_with_b,
    ).limits(z)


def _size_moments(rates: Floats, variances: Floats, counts: Floats, population: bool) -> Moments:
    """Appendix B.1, or B.3 scaled to items. `leak` is the rate from the other class into each."""
    counts = counts[..., None]
    total = counts.sum(axis=1, keepdims=True)
    own_variance = variances[:, :, :1]
    leak, leak_variance = np.array([[rates[1, 0]], [rates[0, 1]]]), own_variance[:, ::-1]
    count_variance = counts * (1 - ratio(counts, total)) if population else 0
    return Moments(
        a=counts - leak * total,
        b=1 - leak.sum(),
        a_variance=total**2 * leak_variance + count_variance,
        b_variance=own_variance + leak_variance,
        covariance=total * leak_variance,
    )
