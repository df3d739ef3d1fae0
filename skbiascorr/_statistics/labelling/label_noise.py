"""How the noise that a test set leaves in each class's size falls with its numbers of items.

This is a cheap outline of the intervals, by which a plan steers. The widths that it reports come
from the intervals themselves.
"""

from typing import NamedTuple

import numpy as np

from ..amounts import OneHot
from ..arrays import Floats, Indices, multiply, ratio
from ..posteriors import Posteriors, doubt_of_unseen
from ..samples import LabelledSample
from ..solving import left_inverse, variance_weights
from .forecast import Forecast

# The guard heeds only the kind where one more error would matter most. A norm of this order stands
# in for that maximum, so that the next kinds get labels before they take its place.
_ORDER = 8
_FEWEST = 0.5  # test items, in place of none, which would make the noise infinite
_NUDGE = 1.1  # the factor on the numbers over which a slope is taken, wide enough to span a kink


class Terms(NamedTuple):
    """The noise at some numbers of test items, and the parts that its slopes share with it."""

    noise: Floats  # (classes,): the variance plus the mean of both sides' guards
    numbers: Floats  # (kinds,)
    reach: Floats  # (2, kinds)
    powers: Floats  # (2, kinds): each kind's factor in the guards' norms
    sums: Floats  # (2, classes): those norms' sums
    guards: Floats  # (2, classes)


class LabelNoise(NamedTuple):
    """With n[k] test items of each kind k, class c has the variance and the two guards

    sum_k variances[c, k] * sizes[k]**2 / n[k]
    max_k guards[side, c, k] * reach(n)[side, k]
    """

    sizes: Floats  # (kinds,)
    variances: Floats  # (classes, kinds): of what one item adds to the class
    guards: Floats  # (2, classes, kinds), to the power of `_ORDER`
    n_scored: int  # the number of classes, if their probabilities are inverted, or else 0
    to_maximum: Floats  # (2, classes): the true maximum over the norm

    @classmethod
    def of(cls, forecast: Forecast, chosen: Indices, z: float) -> "LabelNoise":
        """For the `chosen` classes."""
        variances, unseen = _of_outputs(forecast) if forecast.by_output else _of_classes(forecast)
        guards = (z**2 / 2 * unseen[:, chosen] ** 2) ** _ORDER
        is_scored = forecast.sample.scores is not None and not forecast.by_output
        n_scored = len(variances) * is_scored
        sizes = forecast.sizes.ravel()
        return cls(sizes, variances[chosen], guards, n_scored, np.ones(guards.shape[:2]))

    def near(self, numbers: Floats) -> "LabelNoise":
        """The same, with norms that equal the guards' maxima at these `numbers`."""
        parts = self.guards * self.terms(numbers).powers[:, None]
        return self._replace(to_maximum=ratio(parts.max(axis=2), parts.sum(axis=2)) ** (1 / _ORDER))

    def __call__(self, numbers: Floats) -> Floats:
        return self.terms(numbers).noise

    def terms(self, numbers: Floats) -> Terms:
        numbers = np.maximum(numbers, _FEWEST)
        reach = self._reach(numbers)
        furthest = reach.max()
        powers = (reach / furthest) ** _ORDER
        sums = multiply(self.guards, powers)
        guards = self.to_maximum * furthest * sums ** (1 / _ORDER)
        noise = self.variances @ (self.sizes**2 / numbers) + (guards[0] + guards[1]) / 2
        return Terms(noise, numbers, reach, powers, sums, guards)

    def gains(self, terms: Terms, attention: Floats) -> tuple[Floats, Floats]:
        """How far `attention @ noise` falls with one more item of each kind.

        Also gives the power of each number by which that gain itself falls.
        """
        numbers = terms.numbers
        of_variance = attention @ self.variances * (self.sizes / numbers) ** 2
        shares = multiply(self.guards.mT, attention * ratio(terms.guards, terms.sums) / 2)
        steepness = np.log(terms.reach / self._reach(numbers * _NUDGE)) / np.log(_NUDGE)
        of_guards = shares * terms.powers * steepness / numbers
        gains = of_variance + of_guards.sum(axis=0)
        powers = 2 * of_variance + ((_ORDER * steepness + 1) * of_guards).sum(axis=0)
        return gains, np.maximum(ratio(powers, gains), 2)

    def _reach(self, numbers: Floats) -> Floats:
        """The squared weight of one test item's error, in the test set and in the target."""
        reach = (self.sizes / numbers) ** 2 + (self.sizes + 1) / numbers
        doubt = doubt_of_unseen(self.n_scored, numbers) if self.n_scored else 1
        return np.array([reach * doubt**2, reach * doubt])


def _of_outputs(forecast: Forecast) -> tuple[Floats, Floats]:
    """Under reclassification an item adds 1 to its true class, and nothing to the others."""
    sample = forecast.template
    table = sample.table(sample.kinds(sample.outputs, sample.shape[1]), forecast.sizes.size)
    shares = ratio(table, table.sum(axis=0))
    return shares * (1 - shares), np.stack([shares, 1 - shares])


def _of_classes(forecast: Forecast) -> tuple[Floats, Floats]:
    """Each stratum is inverted on its own."""
    template, parts = forecast.template, []
    for stratum, sizes in enumerate(forecast.sizes):
        own = template if template.strata is None else template.select(template.strata == stratum)
        parts.append(_of_stratum(own, sizes[None]))
    variances, unseen = zip(*parts, strict=True)
    return np.concatenate(variances, axis=-1), np.concatenate(unseen, axis=-1)


def _of_stratum(sample: LabelledSample, sizes: Floats) -> tuple[Floats, Floats]:
    """The variances, and how much too much and too little an unseen error would add."""
    each = np.eye(sample.shape[0])
    if sample.scores is None:
        inverse = left_inverse(sample.rates[None])[0]
        moments = OneHot(sample).moments(inverse, each, np.arange(1), sizes)
        return moments.variances[0], np.maximum(moments.unseen[0], 0)
    features = Posteriors(sample, variance_weights(sizes, sample.sizes))
    variances = features.variances(left_inverse(features.rates)[0], slice(None))
    return variances[0], np.stack([1 - each, each])
