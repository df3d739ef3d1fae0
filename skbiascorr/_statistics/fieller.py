"""The paper's intervals, exactly as its Appendix B gives them."""

import numpy as np

from .arrays import SIDES, Floats, ratio


def rate_variances(rates: Floats, test_sizes: Floats, sizes: Floats, population: bool) -> Floats:
    """Equation (18), (groups, classes, outputs). A population has no noise of its own."""
    from_target = np.zeros_like(sizes) if population else 1 / np.maximum(sizes, 1)
    return rates * (1 - rates) * (1 / test_sizes + from_target)[..., None]


def rate_limits(rates: Floats, variances: Floats, z: float) -> Floats:
    """Equation (14)."""
    return rates + SIDES[..., None] * z * np.sqrt(variances)


def size_limits(
    rates: Floats, variances: Floats, counts: Floats, z: float, population: bool
) -> Floats:
    """Equation (17) for two classes; for a population, Shieh's (2009) version (19)."""
    return _ratio_limits(1.0, 0.0, 0.0, rates, variances, counts, z, population)[..., 0]


def cell_limits(
    rates: Floats, variances: Floats, counts: Floats, z: float, population: bool
) -> Floats:
    """Section IV-D: a cell is its rate times its class's size."""
    rises_with_recall = 2 * np.eye(2) - 1
    return _ratio_limits(
        rates, variances, rises_with_recall, rates, variances, counts, z, population
    )


def _ratio_limits(
    factor: Floats | float,
    factor_variance: Floats | float,
    factor_sign: Floats | float,
    rates: Floats,
    variances: Floats,
    counts: Floats,
    z: float,
    population: bool,
) -> Floats:
    """Fieller's (1954) limits for A / B, with A = factor * excess and B = the determinant."""
    counts = counts[..., None]
    total = counts.sum(axis=1, keepdims=True)
    own_variance = variances[:, :, :1]
    leak, leak_variance = np.array([[rates[1, 0]], [rates[0, 1]]]), own_variance[:, ::-1]

    excess = counts - leak * total
    excess_variance = total**2 * leak_variance
    if population:
        excess_variance = excess_variance + counts * (1 - ratio(counts, total))
    a, b = factor * excess, 1 - rates[0, 1] - rates[1, 0]
    a_variance = factor**2 * excess_variance + factor_variance * (excess**2 + excess_variance)
    b_variance = own_variance + leak_variance
    covariance = factor * total * leak_variance + factor_sign * excess * factor_variance

    middle, leading = a * b - z**2 * covariance, b**2 - z**2 * b_variance
    root = np.sqrt(np.maximum(middle**2 - (a**2 - z**2 * a_variance) * leading, 0))
    limits = ratio(middle + SIDES[..., None] * root, leading)
    return np.where(leading > 1e-18, limits, SIDES[..., None] * np.inf)
