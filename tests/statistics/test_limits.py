"""The interval mechanism alone, against root searches and printed limits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import ndtri, xlogy
from scipy.stats import binomtest

from skbiascorr._statistics.limits import (
    Linear,
    add_independent,
    binomial,
    skew_slope,
    wilson_limits,
)

Z = ndtri(0.975)


def linear(estimate, variance, **terms):
    return Linear.of(np.array([estimate], float), np.array([variance], float), **terms)


def test_limits_are_the_first_truths_that_a_z_test_rejects():
    rng = np.random.default_rng(0)
    variance, slope, curvature = rng.uniform([0.1, -2, -0.5], [4, 2, 0.6], (200, 3)).T
    limits = Linear.of(np.zeros(200), variance, slope=slope, curvature=curvature).limits(Z)

    steps = np.geomspace(1e-3, 1e5, 4000)[:, None]
    for found, truths in zip(limits, (-steps, steps), strict=True):
        rejected = truths**2 > Z**2 * (variance + slope * truths + curvature * truths**2)
        first = np.where(rejected, steps, np.inf).min(axis=0)
        assert 0 < np.isinf(first).sum() < 100
        assert_allclose(found, np.sign(truths[0]) * first, rtol=0.005)


@pytest.mark.parametrize(("count", "total"), [(81, 263), (15, 148), (0, 20), (1, 29)])
def test_a_binomial_count_gets_wilsons_limits(count, total):
    limits = binomial(np.array([count], float), total, np.ones(1)).limits(Z)[:, 0] / total
    assert_allclose(limits, binomtest(count, total).proportion_ci(method="wilson"), atol=1e-12)


def test_a_ratio_gets_fiellers_limits():
    # For independent a and b, Var(a - ratio * b) / b**2 is quadratic in the ratio.
    (a, of_a), (b, of_b) = (3.0, 0.5), (2.0, 0.3)
    terms = {"slope": 2 * a * of_b / b**3, "curvature": of_b / b**2}
    limits = linear(a / b, (of_a + (a / b) ** 2 * of_b) / b**2, **terms).limits(Z)[:, 0]
    roots = np.roots([b**2 - Z**2 * of_b, -2 * a * b, a**2 - Z**2 * of_a])
    assert_allclose(limits, np.sort(roots))


def test_skew_gives_the_likelihood_ratios_limits_for_a_poisson_count():
    count = np.array([30.0])
    limits = Linear.of(count, count, slope=skew_slope(count, count)).limits(Z)[:, 0]

    def excess(mean):
        return 2 * (xlogy(30, 30 / mean) - 30 + mean) - Z**2

    assert_allclose(limits, [brentq(excess, 1, 30), brentq(excess, 30, 99)], atol=0.05)


def test_no_errors_seen_leaves_room_for_nearly_three():
    low, high = linear(0, 0, unseen=np.array([[0.0], [1.0]])).limits(Z)[:, 0]
    assert low == 0
    assert 2.5 < high < 3  # the rule of three


def test_a_slope_counts_only_where_the_variance_rests_on_many_errors():
    def lopsidedness(variance):
        return linear(0, variance, slope=1.0, unseen=1.0).limits(Z).sum()

    assert lopsidedness(10_000) == pytest.approx(Z**2, rel=0.01)
    assert 0 < lopsidedness(1) < Z**2 / 4


def test_half_an_item_and_slack_widen_their_own_sides():
    limits = linear(10, 0, unit=1.0, slack=np.array([[2.0], [0.0]])).limits(Z)
    assert_allclose(limits[:, 0], [7.5, 10.5])


def test_limits_follow_a_change_of_scale_or_sign():
    sides = np.array([[0.5], [2.0]])
    one = linear(5, 4, slope=0.7, curvature=0.1, unit=1.0, unseen=sides, slack=sides[::-1])
    assert_allclose(one.times(np.array([-3.0])).limits(Z), -3 * one.limits(Z)[::-1])


def test_equal_binomials_add_up_to_one_with_all_their_trials():
    part, whole = (binomial(np.array([4.0 * k]), 20 * k, np.ones(1)) for k in (1, 3))
    assert_allclose(add_independent([part] * 3).limits(Z), whole.limits(Z))


def test_a_limit_reaches_zero_at_the_level_of_the_pvalue():
    one = linear(9, 4, slope=0.7, curvature=0.02, unit=1.0, unseen=0.5)
    assert one.limits(-ndtri(one.pvalues() / 2))[0] == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(("count", "trials"), [(0, 7), (3, 7), (7, 7), (1, 100_000)])
def test_wilsons_limits_are_scipys(count, trials):
    expected = binomtest(count, trials).proportion_ci(method="wilson")
    assert_allclose(wilson_limits(np.array(count / trials), Z**2 / trials), expected, atol=1e-15)
