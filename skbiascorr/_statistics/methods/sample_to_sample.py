"""The terms of an inverted estimate's error: equation (18), for any number of classes.

An estimate errs by the noise in what the items add to it. Within true class x that noise has a
variance per item, which the target brings in `size` times and the test set `size**2 / test_size`
times.
"""

from typing import NamedTuple

import numpy as np

from ..amounts import Moments
from ..arrays import Floats, Indices, multiply, ratio
from ..limits import Linear

# Where the labels say that an estimate hardly follows the truth, its limits are already unbounded.
_LEAST_GAIN = 0.1
_LONE_SHARE = 0.5  # of a class with one test item: as if it had a second, of any class


class Exposure(NamedTuple):
    """How often each true class's noise enters an estimate. Arrays are (groups, classes)."""

    sizes: Floats
    test_sizes: Floats  # (classes,)
    squares: Floats  # the squared weights of the target's items
    units: Floats  # by which `squares` grows with `sizes`

    @property
    def total(self) -> Floats:
        """With one more item, as a class that is estimated at zero may still be there."""
        return self.squares + self.sizes**2 / self.test_sizes + self.units**2

    def of(self, groups: slice | Indices) -> "Exposure":
        sizes, test_sizes, squares, units = self
        return Exposure(sizes[groups], test_sizes, squares[groups], units[groups])


def sample_to_sample(
    class_weights: Floats,
    moments: Moments,
    exposure: Exposure,
    target_effect: Floats,
    test_effect: Floats,
) -> Linear:
    """The error of `sizes @ class_weights.T`, whose design effects are (groups, m)."""
    sizes, test_sizes, squares, units = exposure
    variances, covariances = _smoothed(class_weights, moments, exposure)
    leverage = sizes / test_sizes  # of one test item

    def over_classes(values: Floats, from_target: Floats, from_test: Floats) -> Floats:
        target_part, test_part = multiply(values, from_target), multiply(values, from_test)
        return target_effect * target_part + test_effect * test_part

    variance = over_classes(variances, squares, sizes * leverage)

    # Were the estimate off by d, the sizes would be off by `direction * d`: their regression on it.
    direction = ratio(covariances, np.vecdot(covariances, class_weights)[..., None])
    moved = variances * direction
    growth = target_effect * multiply(moved, units)
    slope = growth + test_effect * multiply(moved, 2 * leverage)
    curvature = test_effect * ((moved * direction) @ (1 / test_sizes))
    # So would the error rates: a test set that is short of hard items understates the variance.
    third_moment = over_classes(moments.third_moments, squares * leverage, sizes * leverage**2)
    skew = test_effect * ratio(third_moment, variance)  # Wilson's slope, for a binomial rate

    # By the labels alone, the estimate is off by `gap`, and follows the truth by `gain`. A gap
    # beyond their noise is the soft labels' bias.
    gap = multiply(moments.biases, sizes)
    gain = (1 + np.vecdot(moments.biases, direction)).clip(_LEAST_GAIN, 1)

    # One more error in class x would add `unseen**2 / test_size` to its variance per item.
    reach = np.sqrt(exposure.total / test_sizes)[:, None, None]
    unseen = (moments.unseen * reach).max(axis=-1).swapaxes(0, 1)
    # A few items of the target may all have been missed. They then show no variance, so the slope
    # does not count, and this guard gives the limit `z**2 * growth` in its place.
    unseen = np.maximum(unseen * np.maximum(test_effect, 1), 2**0.5 * np.array([-growth, growth]))
    return Linear.of(
        sizes @ class_weights.T,
        np.maximum(variance, gap**2) / gain**2,
        slope=slope / gain**2 - skew / gain,
        curvature=curvature / gain**2,
        unseen=unseen,
    )


def _smoothed(class_weights: Floats, moments: Moments, exposure: Exposure) -> tuple[Floats, Floats]:
    """The variances and covariances, with some added where a lone test item shows no spread.

    A share of such a class is taken to look like any class at random.
    """
    if exposure.test_sizes.min() >= 2:
        return moments.variances, moments.covariances
    shares = _LONE_SHARE * np.clip(2 - exposure.test_sizes, 0, 1)
    centred = class_weights - class_weights.mean(axis=1, keepdims=True)
    variances = shares * (centred**2 + (centred**2).mean(axis=1, keepdims=True))
    mass = (shares * exposure.total)[:, None]
    mean_mass = mass.mean(axis=2, keepdims=True)
    covariances = centred * (mass + mean_mass) - (centred * mass).mean(axis=2, keepdims=True)
    return moments.variances + variances, moments.covariances + covariances
