"""How the noise that a test set leaves in each class's size falls with its numbers of items.

This is a cheap outline of the intervals, by which a plan steers. The widths that it reports come
from the intervals themselves.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..amounts import Features, OneHot, Posteriors
from ..arrays import Floats, Indices, ratio
from ..samples import LabelledSample
from ..solving import left_inverse, variance_weights
from .forecast import Forecast

# The guard heeds only the kind where one more error would matter most. A norm of this order stands
# in for that maximum, so that the next kinds get labels before they take its place.
_ORDER = 8
_FEWEST = 0.5  # test items, in place of none, which would make the noise infinite


class LabelNoise(NamedTuple):
    """For class c, with n test items of each kind k, the variance and the guard are

    sum_k variances[c, k] * sizes[k]**2 / n[k]   and   max_k guards[side, c, k] * reach(n)[k]
    """

    sizes: Floats  # (kinds,)
    variances: Floats  # (classes, kinds): of what one item adds to the class
    guards: Floats  # (2, classes, kinds), to the power of `_ORDER`
    to_maximum: Floats  # (2, classes): the true maximum over the norm, where it was measured

    @classmethod
    def near(cls, forecast: Forecast, numbers: Floats, chosen: Indices, z: float) -> "LabelNoise":
        """For the `chosen` classes, and test sets of about these `numbers`."""
        if forecast.by_output:
            variances, unseen = _of_outputs(forecast)
        else:
            variances, unseen = _of_classes(forecast, numbers.reshape(forecast.sizes.shape))
        sizes, guards = forecast.sizes.ravel(), z**2 / 2 * unseen[:, chosen] ** 2
        noise = cls(sizes, variances[chosen], guards**_ORDER, np.ones(guards.shape[:2]))
        largest = (guards * noise._reach(numbers)).max(axis=2)
        return noise._replace(to_maximum=ratio(largest, noise._guard(numbers)[0]))

    def __call__(self, numbers: Floats) -> Floats:
        """The variance plus the mean of both sides' guards, for each class."""
        from_test = self.sizes**2 / np.maximum(numbers, _FEWEST)
        return self.variances @ from_test + self._guard(numbers)[0].mean(axis=0)

    def gains(self, numbers: Floats, attention: Floats) -> tuple[Floats, Floats]:
        """How far `attention @ noise` falls with one more item of each kind.

        Also gives the power of each number by which that gain itself falls.
        """
        numbers = np.maximum(numbers, _FEWEST)
        of_variance = attention @ self.variances * (self.sizes / numbers) ** 2
        guard, terms, sums = self._guard(numbers)
        shares = np.tensordot(attention * ratio(guard, sums) / 2, self.guards, 2) * terms
        steepness = 1 + ratio(self.sizes**2, self.sizes**2 + (self.sizes + 1) * numbers)
        of_guard = shares * steepness / numbers
        gains = of_variance + of_guard
        return gains, ratio(2 * of_variance + (_ORDER * steepness + 1) * of_guard, gains, 2.0)

    def _reach(self, numbers: Floats) -> Floats:
        """The squared weight of one test item's error, in the test set and in the target."""
        numbers = np.maximum(numbers, _FEWEST)
        return (self.sizes > 0) * ((self.sizes / numbers) ** 2 + (self.sizes + 1) / numbers)

    def _guard(self, numbers: Floats) -> tuple[Floats, Floats, Floats]:
        """The guards, each kind's factor in their norms, and those norms' sums."""
        reach = self._reach(numbers)
        terms = (reach / reach.max()) ** _ORDER
        sums = self.guards @ terms
        return self.to_maximum * reach.max() * sums ** (1 / _ORDER), terms, sums


def _of_outputs(forecast: Forecast) -> tuple[Floats, Floats]:
    """Under reclassification an item adds 1 to its true class, and nothing to the others."""
    sample = forecast.template
    table = sample.table(sample.kinds(sample.outputs, sample.shape[1]), forecast.sizes.size)
    shares = ratio(table, table.sum(axis=0))
    return shares * (1 - shares), np.stack([shares, 1 - shares])


def _of_classes(forecast: Forecast, numbers: Floats) -> tuple[Floats, Floats]:
    """Each stratum is inverted on its own."""
    template, variances, unseen = forecast.template, [], []
    for stratum, sizes in enumerate(forecast.sizes):
        own = template if template.strata is None else template.select(template.strata == stratum)
        features = _features(own, sizes[None], np.maximum(numbers[stratum], _FEWEST))
        inverse = left_inverse(features.rates)[0]
        moments = features.moments(inverse, np.eye(len(sizes)), np.arange(1), sizes[None])
        variances.append(moments.variances[0])
        unseen.append(np.maximum(moments.unseen[0], 0))
    return np.concatenate(variances, axis=-1), np.concatenate(unseen, axis=-1)


def _features(sample: LabelledSample, sizes: Floats, numbers: Floats) -> Features:
    if sample.scores is None:
        return OneHot(sample)
    return Posteriors(replace(sample, worth=numbers), variance_weights(sizes, numbers))
