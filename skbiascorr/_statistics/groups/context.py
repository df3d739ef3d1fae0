"""What a group's outputs say of its class mix, from a table of counts alone.

A cell is an output or, with probabilities, one of the drift test's bins of output and confidence.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, chdtrc, fdtrc

from ..arrays import Flags, Floats, Indices, ratio
from ..by_group import among
from ..threads import blocks, by_blocks

_MIX_PRIOR = 2.0  # items in the reference mix that are added to each group
_CLASS_PRIOR = 0.5  # items added to each class, as in Jeffreys' prior
_LEAST_CORRELATION = 1e-4  # groups that look alike still get a finite prior
_EM_STEPS = 16  # stopping early shrinks what the outputs hardly determine; 10 to 20 do as well
_QUOTA_LEVEL = 0.001  # class counts that are more alike than this chance were fixed by design
_SMALLEST_QUOTA = 5  # smaller counts often tie by chance
_FULL_SHARE = 0.1  # of the groups fill the quota twice; the others may run short of a class
_ALIKE_LEVEL = 0.01  # as in the drift test
_FEWEST_PAIRS = 4  # to estimate the variance of a difference from
_SHIFT_THRESHOLD = 2.0  # standard errors, below which two sets of groups have the same mean mix
_LABEL_SHIFT_DOUBT = 1.5  # log odds against a change of mix alone, which no real groups showed
_LEAST_CHANCE = 0.007  # caps the log odds at 3.5, so that the labels can overrule them


class Context(NamedTuple):
    """Each group's class mix by the misclassification method."""

    mix: Floats  # (groups, classes)
    log_ratio: Floats  # (groups, classes): log(mix / reference mix)
    covariance: Callable[[slice | Indices], Floats]  # of some groups' error in `log_ratio`

    @classmethod
    def of_arrays(cls, mix: Floats, log_ratio: Floats, covariance: Floats) -> "Context":
        return cls(mix, log_ratio, covariance.__getitem__)

    def part(self, groups: Indices) -> "Context":
        covariance = partial(among, self.covariance, groups)
        return Context(self.mix[groups], self.log_ratio[groups], covariance)

    def stored(self) -> "Context":
        """For a fit, which reads the covariances many times."""
        return self.of_arrays(self.mix, self.log_ratio, self.covariance(slice(None)))

    def overwritten(self, groups: Indices, source: "Context", origins: Indices) -> "Context":
        """`stored`, with some groups taken from another context."""
        own = self.mix.copy(), self.log_ratio.copy(), self.covariance(slice(None))
        new = source.mix[origins], source.log_ratio[origins], source.covariance(origins)
        for array, values in zip(own, new, strict=True):
            array[groups] = values
        return self.of_arrays(*own)


def group_context(counts: Floats, joint: Floats, strength: float = 0.0) -> Context:
    """The mode of each group's mix under a Dirichlet prior about the reference mix, by EM.

    `counts` is (groups, cells), in items. `joint` is (cells, classes): the sum of the items'
    probabilities in each cell, over the test set or, for an audit, over the target. A test set's
    groups need the `strength` that `concentration` gives.
    """
    reference, rates = _mix_and_rates(joint)
    prior = max(strength, _MIX_PRIOR) * reference + _CLASS_PRIOR

    def of_block(groups: slice) -> tuple[Floats]:
        own, mix = counts[groups], reference
        totals = own.sum(axis=1, keepdims=True) + prior.sum()
        for _ in range(_EM_STEPS):
            mix = (mix * (own / (mix @ rates) @ rates.T) + prior) / totals
        return (mix,)

    (mix,) = by_blocks(of_block, blocks(*counts.shape), len(counts))
    return Context(mix, np.log(mix / reference), partial(_covariance, counts, mix, rates, prior))


def concentration(counts: Floats, joint: Floats) -> float:
    """The strength of the Dirichlet that a test set's groups are drawn from: 1 / rho - 1.

    Their mixes come from few items, and regressing on such noise would flatten the slope.
    Shrinking them by as much as chance explains prevents that (regression calibration). Rho solves
    E[chi-square] = freedom + (items - groups) * rho * inertia, for the table of groups and cells.
    """
    reference, rates = _mix_and_rates(joint)
    shares = reference @ rates
    inertia = (reference @ (rates - shares) ** 2 / shares).sum()
    freedom, chi_square = _chi_square(counts)
    correlation = ratio(chi_square - freedom, np.maximum(counts.sum(axis=1) - 1, 0).sum() * inertia)
    return float(1 / np.clip(correlation, _LEAST_CORRELATION, 1) - 1)


def drawn_by_quota(class_counts: Floats) -> bool:
    """Whether a test set's table of (groups, classes) shows set numbers of each class in a group.

    Its mixes are then no evidence of the groups', and the rule for a test set without keys applies.
    """
    largest = class_counts.max()
    full = ((class_counts == largest).sum(axis=1) >= 2).sum()
    capped = largest >= _SMALLEST_QUOTA and full >= max(2, _FULL_SHARE * len(class_counts))
    return bool(capped or chdtr(*_chi_square(class_counts)) < _QUOTA_LEVEL)


def sampled_alike(test_counts: Floats, counts: Floats) -> Flags:
    """Which groups' test items look like a random sample of the group, by Pearson's test.

    Both tables are (matched groups, cells). None does if they fail the test taken together.
    """
    both = test_counts + counts
    share = ratio(test_counts.sum(axis=1, keepdims=True), both.sum(axis=1, keepdims=True))
    chi_square = ratio((test_counts - share * both) ** 2, both * share * (1 - share)).sum(axis=1)
    freedom = np.maximum(np.count_nonzero(both, axis=1) - 1, 1)
    together = chdtrc(freedom.sum(), chi_square.sum())
    return np.minimum(chdtrc(freedom, chi_square), together) > _ALIKE_LEVEL


def overall_shift(test: Context, target: Context, matches: Indices) -> Floats:
    """log(the target groups' mean mix / the test groups'), less what chance explains.

    It is large where the test set was drawn class by class. Groups on both sides are compared in
    pairs: `matches` is each target group's index in the test set, or -1.
    """
    paired = matches >= 0
    if paired.sum() >= _FEWEST_PAIRS:
        before, after = test.mix[matches[paired]], target.mix[paired]
        variance = (after - before).var(axis=0, ddof=1) / len(after)
    else:
        before, after = test.mix, target.mix
        spread = np.maximum(before.var(axis=0), after.var(axis=0))
        variance = spread * (1 / max(len(before) - 1, 1) + 1 / len(after))
    before, after = before.mean(axis=0), after.mean(axis=0)
    explained = ratio(_SHIFT_THRESHOLD**2 * variance, (after - before) ** 2, 1.0)
    return np.maximum(1 - explained, 0) * np.log(after / before)


def label_shift_prior(test_outputs: Floats, outputs: Floats) -> float:
    """The prior log odds that only the class mix changes, from two tables of (groups, outputs).

    Where the target's groups vary as the test set's do, the labels must make the case. Where they
    lie far outside them, by an F test, the labels say little and the paper's assumption stands.
    """
    test, target = test_outputs[test_outputs.any(axis=1)], outputs[outputs.any(axis=1)]
    items = test.sum(axis=1, keepdims=True)
    test, target = test / items, target / target.sum(axis=1, keepdims=True)
    mean, freedom = test.mean(axis=0), max(len(test) - 1, 1)
    by_chance = mean @ (1 - mean) * np.mean(1 / items)
    spread = max(((test - mean) ** 2).sum() / freedom, by_chance) * (1 + 1 / len(test))
    distance = ratio(((target - mean) ** 2).sum(), len(target) * spread)
    chance = np.fmin(fdtrc(len(target), freedom, distance), 1)  # NaN without a target
    return float(-np.log(max(chance, _LEAST_CHANCE)) - _LABEL_SHIFT_DOUBT)


def _covariance(
    counts: Floats, mix: Floats, rates: Floats, prior: Floats, groups: slice | Indices
) -> Floats:
    counts, mix = counts[groups], mix[groups]

    def of_block(part: slice) -> tuple[Floats]:
        posterior = mix[part, :, None] * rates / (mix[part] @ rates)[:, None]
        return (np.linalg.inv(posterior * counts[part, None] @ posterior.mT + np.diag(prior)),)

    return by_blocks(of_block, blocks(len(mix), rates.size), len(mix))[0]


def _mix_and_rates(joint: Floats) -> tuple[Floats, Floats]:
    joint = joint + np.finfo(float).eps * joint.sum()
    return joint.sum(axis=0) / joint.sum(), (joint / joint.sum(axis=0)).T


def _chi_square(table: Floats) -> tuple[int, float]:
    """The degrees of freedom and Pearson's statistic, for independence of rows and columns."""
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return (len(table) - 1) * (table.shape[1] - 1), ((table - expected) ** 2 / expected).sum()
