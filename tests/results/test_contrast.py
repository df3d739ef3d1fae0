"""Changes and trends between groups that share a test set."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbiascorr import ErrorModel

RATES = np.array([[0.8, 0.15, 0.05], [0.05, 0.9, 0.05], [0.1, 0.1, 0.8]])
SIZES = np.array([[1000, 400, 100], [1600, 400, 140], [3000, 400, 120]])
YEARS = [2020, 2021, 2024]


def learn(matrix):
    return ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate")


def series(sizes=SIZES, test_items=200):
    return learn(RATES * test_items).quantify_counts(
        pd.DataFrame(sizes @ RATES, YEARS, [0, 1, 2]), same_error_rates=True
    )


def test_a_change_is_b_minus_a_and_a_trend_is_the_least_squares_slope():
    result, shares = series(), SIZES / SIZES.sum(axis=1, keepdims=True)
    assert_allclose(result.change(2024, 2020).estimate, [-2000, 0, -20], atol=1e-9)
    assert_allclose(result.change(2020, 2021, of="proportions").estimate, shares[1] - shares[0])
    assert_allclose(result.trend().estimate, np.polyfit(YEARS, SIZES, 1)[0], atol=1e-8)
    assert_allclose(result.trend(of="proportions").estimate, np.polyfit(YEARS, shares, 1)[0])


@pytest.mark.parametrize("scope", ["sample", "population"])
def test_standard_errors_are_the_spread_over_test_sets_and_targets(scope):
    rng, n = np.random.default_rng(0), 20_000
    rates = rng.multinomial(400, RATES, (n, 3)) / 400
    line = SIZES[0] + np.outer(np.subtract(YEARS, 2020), [500, 0, 20])  # so they show no scatter
    sizes = rng.poisson(line, (n, 3, 3)) if scope == "population" else np.tile(line, (n, 1, 1))
    estimates = rng.multinomial(sizes, RATES).sum(axis=2) @ np.linalg.inv(rates)
    result = series(line, test_items=400)
    changes = estimates[:, 1] - estimates[:, 0]
    slopes = np.polyfit(YEARS, np.eye(3), 1)[0] @ estimates
    assert_allclose(result.change(2020, 2021, scope=scope).standard_errors, changes.std(0), 0.03)
    assert_allclose(result.trend(scope=scope).standard_errors, slopes.std(0), 0.03)


def test_a_shared_test_set_halves_the_interval_of_a_stable_class():
    result = series(np.full((3, 3), 1000))
    independent = np.hypot(*np.ptp(result.confidence_intervals()[:2], axis=-1))
    assert (
        np.ptp(result.change(2020, 2021).confidence_intervals(), axis=1) < independent / 2
    ).all()


@pytest.mark.filterwarnings("ignore::skbiascorr.IdentifiabilityWarning")
@pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
@pytest.mark.parametrize(
    ("accuracy", "test_items", "sizes"),
    [(0.65, 30, [[3000, 1000], [1000, 3000]]), (0.99, 100, [[3000, 500], [9000, 500]])],
    ids=["weak classifier", "unseen errors"],
)
def test_intervals_cover_where_plain_normal_ones_do_not(accuracy, test_items, sizes):
    rng, covered = np.random.default_rng(0), []
    rates = np.array([[accuracy, 1 - accuracy], [1 - accuracy, accuracy]])
    for _ in range(500):
        model = learn(rng.multinomial(test_items, rates))
        result = model.quantify_counts(
            rng.multinomial(sizes, rates).sum(axis=1), same_error_rates=True
        )
        low, high = result.change(0, 1).confidence_intervals()[1]
        covered.append(low <= sizes[1][1] - sizes[0][1] <= high)
    assert np.mean(covered) > 0.925


@pytest.mark.parametrize("scope", ["sample", "population"])
@pytest.mark.parametrize("simultaneous", [False, True])
def test_an_interval_just_reaches_zero_at_the_level_of_its_pvalue(scope, simultaneous):
    sizes = np.array([[1000, 400, 200], [1120, 320, 300], [0, 0, 0]])
    change = series(sizes).change(2020, 2021, scope=scope)
    for row, pvalue in enumerate(change.to_frame(simultaneous=simultaneous)["pvalue"]):
        limits = change.confidence_intervals(confidence_level=1 - pvalue, simultaneous=simultaneous)
        assert np.abs(limits[row]).min() == pytest.approx(0, abs=1e-4)


def test_simultaneous_intervals_share_the_error_rate_among_the_classes():
    trend = series().trend()
    assert_allclose(
        trend.confidence_intervals(confidence_level=0.94, simultaneous=True),
        trend.confidence_intervals(confidence_level=0.98),
    )


@pytest.mark.parametrize("scope", ["sample", "population"])
def test_a_test_set_too_small_to_say_gives_all_that_is_possible(scope):
    result = learn([[3, 2], [2, 3]]).quantify_counts([[50, 50], [51, 49]])
    intervals = result.change(0, 1, scope=scope).confidence_intervals()
    assert np.isfinite(intervals).all()
    assert (intervals * [-1, 1] >= 100).all()


def test_a_group_has_not_changed_from_itself():
    change = series().change(2021, 2021)
    assert_array_equal(change.confidence_intervals(), 0)
    assert_array_equal(change.pvalues, 1)


@pytest.mark.parametrize(
    "exposure",
    [[10, 20, 40], {2024: 40, 2020: 10, 2021: 20}, pd.Series([20, 40, 10], [2021, 2024, 2020])],
)
def test_sizes_are_divided_by_their_exposure(exposure):
    rates = SIZES / np.array([[10], [20], [40]])
    assert_allclose(series().change(2020, 2024, exposure=exposure).estimate, rates[2] - rates[0])
    assert_allclose(series().trend(exposure=exposure).estimate, np.polyfit(YEARS, rates, 1)[0])


def test_the_unit_of_exposure_only_scales_the_answer():
    plain, scaled = series().trend(), series().trend(exposure=[50] * 3)
    assert_allclose(scaled.confidence_intervals() * 50, plain.confidence_intervals())
    assert_allclose(scaled.pvalues, plain.pvalues, atol=1e-9)


def test_a_change_needs_only_its_own_groups_exposure():
    change = series().change(2020, 2021, exposure={2020: 1, 2021: 2, 1999: 5})
    assert_allclose(change.estimate, SIZES[1] / 2 - SIZES[0])


def test_exposure_by_key_serves_many_groups():
    days = pd.date_range("1970-01-01", periods=20_000)
    effort = pd.Series(np.arange(20_000) % 3 + 1, days)
    counts = pd.DataFrame(np.outer(effort, [31, 69]), days, [0, 1])
    result = learn([[80, 20], [10, 90]]).quantify_counts(counts)
    assert_allclose(result.trend(exposure=effort[::-1]).estimate, 0, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exposure": [1, 2]}, "each of the 3 groups"),
        ({"exposure": [1, 0, 2]}, "not positive for the groups '2021'"),
        ({"exposure": {2020: 1, 2021: 1}}, "missing .* '2024'"),
        ({"exposure": dict.fromkeys([*YEARS, 2022], 1)}, "2022, for which there is no group"),
        ({"exposure": pd.Series(1, [*YEARS, 2020])}, "several entries"),
        ({"exposure": [1, 1, 1], "of": "proportions"}, "a proportion has none"),
        ({"scope": "all"}, "scope must be"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        series().trend(**options)


def test_a_trend_needs_two_groups_in_time():
    model = learn(RATES * 100)
    with pytest.raises(ValueError, match="number, date or period"):
        model.quantify([0, 1], by=["x", "y"]).trend()
    with pytest.raises(ValueError, match="at least two groups"):
        model.quantify([0, 1], by=[1, 1]).trend()
    with pytest.raises(TypeError, match="no groups"):
        model.quantify([0, 1]).trend()


def test_strata_add_their_changes_and_their_variances():
    rng = np.random.default_rng(0)
    truth, strata, by = rng.integers([[2], [3], [2]], size=(3, 2000))
    outputs = np.where(rng.random(2000) < 0.1 + 0.05 * strata, 1 - truth, truth)
    target = (rng.random(2000) < 0.3 + 0.4 * by).astype(int)
    model = ErrorModel.from_predictions(truth, outputs, strata=strata)
    whole = model.quantify(target, by=by, strata=strata).change(0, 1)
    parts = [
        ErrorModel.from_predictions(truth[own], outputs[own])
        .quantify(target[own], by=by[own])
        .change(0, 1)
        for own in strata == np.arange(3)[:, None]
    ]
    assert_allclose(whole.estimate, sum(part.estimate for part in parts))
    assert_allclose(
        whole.standard_errors, np.hypot.reduce([part.standard_errors for part in parts])
    )
