"""The test set and the target that a plan expects, built from the test items so far.

A kind is what test items are picked by: one class, or one output, in one stratum.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import DIGITS, Flags, Floats, Indices, ratio
from ..samples import LabelledSample
from ..target import Items, Source, Sums, Tally, Target

ENDLESS = 1e15  # a number of test items that leaves no noise of its own

_ENOUGH = 10  # test items of a kind whose own errors are a guide to those of further ones
_JUST_UNDER = 1 - 1e-13  # keeps rounding from giving a sample more items than its target has


@dataclass(frozen=True)
class Forecast:
    """Further items of each kind are taken to be like the `sample`'s."""

    sample: LabelledSample
    sizes: Floats  # the target's items, (strata, classes or outputs)
    by_output: bool

    @cached_property
    def current(self) -> Floats:
        """The test items of each kind: none behind a guess, and `ENDLESS` behind exact rates."""
        stated = self.sample.stated
        if stated is not None and stated.by_output == self.by_output:
            return np.minimum(stated.sizes, ENDLESS)
        return self._sum_kinds(self.sample, self.sample.counts)

    @cached_property
    def is_guess(self) -> Flags:
        """The kinds that have rates, but no items behind them."""
        return (self.current == 0) & (self._sum_kinds(self.sample, self.sample.counts) > 0)

    @cached_property
    def template(self) -> LabelledSample:
        """The sample, with each thin kind filled up from the same class or output elsewhere."""
        sample, (n_strata, width) = self.sample, self.sizes.shape
        if sample.strata is None:
            return sample
        current = self.current.reshape(n_strata, width)
        shares = ratio(np.maximum(_ENOUGH - current, 0), current.sum(axis=0))
        shares = shares[:, self._labels(sample)] + (sample.strata == np.arange(n_strata)[:, None])
        strata, rows = np.nonzero(shares)
        filled = sample.select(rows)
        return replace(filled, counts=filled.counts * shares[strata, rows], strata=strata)

    @cached_property
    def class_sizes(self) -> Floats:
        """Of the whole target."""
        if not self.by_output:
            return self.sizes.sum(axis=0)
        return np.bincount(self.template.classes, self._repeats, self.sample.shape[0]).astype(float)

    def target(self, n_bins: int = 0, tilt: Floats | None = None) -> Target:
        """The mean of targets with these sizes, with the drift test's bins if `n_bins` is given.

        `tilt` is a log factor for each class, on the items that the classifier takes for it.
        """
        template, repeats = self.template, self._repeats
        if tilt is not None:
            of_outputs = np.eye(*template.shape).T @ tilt
            scores = template.scores
            tilted = repeats * np.exp(
                of_outputs[template.outputs] if scores is None else scores @ tilt
            )
            repeats = tilted * (repeats.sum() / tilted.sum())
        shape, bins = (1, len(self.sizes), template.shape[1]), template.bins if n_bins else None
        items = Items(
            shape, template.outputs, template.scores, bins, n_bins, template.strata, repeats
        )
        tally = Tally.of_items(items)
        counts = tally.counts.round(DIGITS)  # so that a kind that is labelled in full has no fewer
        return Target(tally._replace(counts=counts, items=counts, squares=counts), _Repeated(items))

    def test_set(self, numbers: Floats) -> LabelledSample:
        """A test set like this one, with `numbers` items of each kind."""
        template = self.template
        if self.by_output or template.strata is not None:
            growth = self._growth(numbers, template.counts) * (_JUST_UNDER if self.by_output else 1)
            return replace(template, counts=template.counts * growth).select(growth > 0)
        growth = numbers / np.maximum(self.current, 1)  # a guess is kept as one item
        return replace(template, worth=template.sizes * growth, trust=faded(template.trust, growth))

    @cached_property
    def _repeats(self) -> Floats:
        """How many items like each row of the template the target is expected to hold."""
        return self.template.mass * self._growth(self.sizes.ravel(), self.template.mass)

    def _growth(self, totals: Floats, amounts: Floats) -> Floats:
        """The factor on each row of the template that brings its kind's amounts to `totals`."""
        template = self.template
        return ratio(totals, self._sum_kinds(template, amounts))[self._kinds(template)]

    def _sum_kinds(self, sample: LabelledSample, amounts: Floats) -> Floats:
        return np.bincount(self._kinds(sample), amounts, self.sizes.size).astype(float)

    def _kinds(self, sample: LabelledSample) -> Indices:
        return sample.kinds(self._labels(sample), self.sizes.shape[1])

    def _labels(self, sample: LabelledSample) -> Indices:
        return sample.outputs if self.by_output else sample.classes


def faded(trust: Floats | None, growth: Floats | float) -> Floats | None:
    """The scores' pull on the estimate fades as the labels' own noise does."""
    return None if trust is None else trust / np.maximum(growth, 1)


@dataclass(frozen=True)
class _Repeated:
    """Items of unit weight, each repeated as often as its entry in `weights` says."""

    items: Items

    def add_up(self, summarise: Callable[[Items], Sums]) -> Sums:
        assert self.items.weights is not None
        repeats = self.items.weights
        # Repeats count once in any sum. One over squared weights shows itself by keeping its sign.
        sums, negated, of_roots = (
            summarise(replace(self.items, weights=weights))
            for weights in (repeats, -repeats, np.sqrt(repeats))
        )
        return tuple(
            of_root if np.array_equal(plain, other) else plain
            for plain, other, of_root in zip(sums, negated, of_roots, strict=True)
        )

    def pooled(self, n_strata: int) -> Source:
        return self
