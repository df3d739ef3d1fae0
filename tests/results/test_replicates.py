"""Changes, trends and regressions for a population, where groups scatter."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import entropy, linregress, ttest_ind, ttest_rel

from skbiascorr import ErrorModel

SITES = [f"s{i}" for i in range(8)]
PLOTS = pd.DataFrame(
    {"site": SITES, "soil": ["clay", "sand"] * 4, "slope": [3.0, 1, 4, 1, 5, 9, 2, 6]}
)


def counted(counts, keys, rates=((1, 0), (0, 1)), test_items=10**7):
    """The first class has these true counts. By default the classifier is flawless."""
    matrix = np.multiply(rates, test_items).round()
    model = ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate")
    outputs = (np.column_stack([counts, np.full(len(keys), 100)]) @ rates).round()
    return model.quantify_counts(pd.DataFrame(outputs, keys), same_error_rates=True)


def scattered(*shape, seed=0):
    return np.random.default_rng(seed).integers(1000, 9000, shape)


def by_site_and_year(counts):
    keys = pd.MultiIndex.from_product(
        [SITES[: len(counts)], 2020 + np.arange(counts.shape[1])], names=["site", "year"]
    )
    return counted(counts.ravel(), keys)


def test_two_equal_sets_of_groups_get_students_test():
    counts = scattered(8)
    change, test = (
        counted(counts, SITES).change(SITES[:4], SITES[4:]),
        ttest_ind(*counts.reshape(2, 4)),
    )
    assert change.estimate[0] == pytest.approx(counts[4:].mean() - counts[:4].mean())
    assert change.pvalues[0] == pytest.approx(test.pvalue)
    assert_allclose(-change.confidence_intervals()[0, ::-1], test.confidence_interval())
    assert "scatter of 8 groups" in repr(change)


def test_one_group_on_each_side_says_what_it_assumes():
    change = counted([400, 500], ["a", "b"]).change("a", "b", scope="population")
    assert change.standard_errors[0] == pytest.approx(30, rel=1e-3)
    assert "no replicate groups" in repr(change)
    assert "Poisson" in repr(change)


def test_groups_that_happen_to_agree_keep_the_noise_of_counting():
    change = counted([400] * 8, SITES).change(SITES[:4], SITES[4:])
    assert change.standard_errors[0] == pytest.approx(np.sqrt(400 / 4 + 400 / 4), rel=1e-3)


def test_the_test_sets_error_adds_to_the_scatter():
    counts, rates = np.repeat([2000, 20_000], 4) + scattered(8) // 10, ((0.8, 0.2), (0.2, 0.8))
    sure, unsure = (
        counted(counts, SITES, rates, n).change(SITES[:4], SITES[4:]) for n in (10**7, 1000)
    )
    from_test_set = sure.estimate[0] * np.sqrt(0.8 * 0.2 / 1000) / 0.6
    expected = np.hypot(sure.standard_errors[0], from_test_set)
    assert unsure.standard_errors[0] == pytest.approx(expected, rel=0.01)


def test_an_independent_trend_has_about_the_regressions_error():
    counts, years = scattered(60), np.arange(60)
    trend = counted(counts, years).trend(scope="population", independent=True)
    assert 1 - 1e-9 < trend.standard_errors[0] / linregress(years, counts).stderr < 1.15


@pytest.mark.parametrize(("n_groups", "correlation"), [(8, 0.0), (12, 0.6), (50, 0.0), (50, 0.6)])
def test_overdispersed_and_serial_counts_raise_few_false_alarms(n_groups, correlation):
    rng = np.random.default_rng(0)
    logs = lfilter([0.5], [1, -correlation], rng.standard_normal((n_groups + 20, 600)), axis=0)
    # Each class is a series of its own.
    model = ErrorModel.from_confusion_matrix(10**6 * np.eye(200), rows="true", test_set="separate")
    alarms = [
        model.quantify_counts(counts, same_error_rates=True).trend(scope="population").pvalues
        < 0.05
        for counts in np.split(rng.poisson(40 * np.exp(logs[20:])), 3, axis=1)
    ]
    assert np.mean(alarms) < 0.07


def test_a_statistics_treatment_effect_respects_the_scatter_too():
    index = counted(scattered(8) // 20, SITES).statistic(entropy)
    width = np.ptp(ttest_ind(*index.estimate.reshape(2, 4)).confidence_interval())
    limits = index.change(SITES[:4], SITES[4:]).confidence_intervals()
    assert np.ptp(limits) == pytest.approx(width, rel=0.05)


def test_a_pvalue_is_the_level_at_which_a_serial_interval_reaches_zero():
    trend = counted(scattered(20) + 200 * np.arange(20), np.arange(20) ** 1.2).trend(
        scope="population"
    )
    limits = trend.confidence_intervals(confidence_level=1 - trend.pvalues[0])
    assert np.abs(limits[0]).min() == pytest.approx(0, abs=1e-6)


def test_a_treatment_of_sites_has_the_sites_as_its_replicates():
    counts = scattered(8, 1) + scattered(8, 6, seed=1) // 10
    fit, means = by_site_and_year(counts).regress(PLOTS[["site", "soil"]]), counts.mean(axis=1)
    assert fit.pvalues[0, 0] == pytest.approx(ttest_ind(means[::2], means[1::2]).pvalue)
    assert "8 levels of site" in repr(fit)


def test_two_years_are_paired_by_their_sites():
    counts = scattered(8, 1) + scattered(8, 2, seed=1) // 4
    result, test = by_site_and_year(counts), ttest_rel(*counts.T)
    years = [[(site, year) for site in SITES] for year in (2020, 2021)]
    for change in (result.trend(over="year", scope="population"), result.change(*years)):
        assert change.pvalues[0] == pytest.approx(test.pvalue)
        assert "no replicate of year" in repr(change)


def test_a_trend_is_within_sites_although_they_join_in_different_years():
    keys = pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 2), ("b", 3)], names=["s", "t"])
    result = counted([100, 110, 900, 910], keys)
    assert result.trend(over="t").estimate[0] == pytest.approx(10)
    with pytest.raises(ValueError, match="Pick one with over="):
        result.trend()


@pytest.mark.parametrize(
    "covariates",
    [
        PLOTS[::-1].rename(columns={"site": "group"}),
        PLOTS[::-1].set_index("site"),
        pl.DataFrame(PLOTS.rename(columns={"site": "group"}).to_dict("list")),
        PLOTS.set_index("site").to_dict(),
        PLOTS.set_index("site").to_dict("index"),
        PLOTS.drop(columns="site").to_dict("list"),
    ],
    ids=["column", "index", "polars", "by covariate", "by group", "by position"],
)
def test_coefficients_are_least_squares_whatever_holds_the_covariates(covariates):
    counts, effort = scattered(8), np.arange(1, 9)
    fit = counted(counts, SITES).regress(covariates, exposure=effort)
    design = np.column_stack([np.ones(8), PLOTS["soil"] == "sand", PLOTS["slope"]])
    assert fit.covariates.tolist() == ["soil: sand - clay", "slope"]
    assert_allclose(fit.estimate[:, 0], np.linalg.lstsq(design, counts / effort)[0][1:])
    assert fit.to_frame()[["covariate", "class"]].iloc[2].tolist() == ["slope", 0]


def test_a_categoricals_first_category_is_the_reference():
    soil = PLOTS.set_index("site")["soil"].astype(pd.CategoricalDtype(["peat", "sand", "clay"]))
    assert counted(scattered(8), SITES).regress(soil).covariates.tolist() == ["soil: clay - sand"]


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        (PLOTS[1:].set_index("site"), "missing for the groups 's0'"),
        ({"x": [1, 2, 3, 4, 5, 6, 7, None]}, "missing for the groups 's7'"),
        ({"x": [1, 2, 3, 4, 5, 6, 7, np.inf]}, "infinite"),
        ({"x": [1] * 8}, "the same for all groups"),
        ({"x": range(8), "y": range(0, 16, 2)}, "'y' follows from"),
        ({"name": SITES, "x": range(8)}, "only names the groups"),
        (PLOTS.iloc[[0, *range(8)]].set_index("site"), "several entries"),
    ],
)
def test_bad_covariates_are_refused(covariates, message):
    with pytest.raises(ValueError, match=message):
        counted(scattered(8), SITES).regress(covariates)


def test_a_group_cannot_be_on_both_sides():
    with pytest.raises(ValueError, match="'s1' are on both sides"):
        counted(scattered(8), SITES).change(["s0", "s1"], ["s1", "s2"])
