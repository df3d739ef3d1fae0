"""Means, merged classes, draws and any function of the class sizes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy, sem
from simulated_items import audit_column, covers

from skbiascorr import ErrorModel, quantify_audited

RATES = np.array([[0.6, 0.35, 0.05], [0.3, 0.65, 0.05], [0.05, 0.05, 0.9]])
SIZES = np.array([[3000, 2000, 1000], [2000, 3000, 2000], [2500, 2500, 500]])
LABELS = ["herring", "mew", "tern"]


def learn(matrix, labels=None, **options):
    options = {"rows": "true", "test_set": "separate", "labels": labels} | options
    return ErrorModel.from_confusion_matrix(matrix, **options)


def gulls(sizes=SIZES):
    return learn(2000 * RATES, LABELS).quantify_counts(sizes @ RATES, same_error_rates=True)


@pytest.fixture(scope="module")
def repeated_estimates():
    rng, n = np.random.default_rng(0), 20_000
    rates = rng.multinomial(2000, RATES, (n, 3)) / 2000
    return rng.multinomial(SIZES, RATES, (n, 3, 3)).sum(axis=2) @ np.linalg.inv(rates)


def test_the_covariance_is_that_over_test_sets_and_targets(repeated_estimates):
    expected = np.cov(repeated_estimates[:, 0].T)
    assert_allclose(gulls().covariance[0], expected, rtol=0.05, atol=0.01 * expected.max())


def test_draws_err_together_as_groups_that_share_a_test_set_do(repeated_estimates):
    draws = gulls().draws(20_000, random_state=1)
    assert_array_equal(draws, draws.round())
    correlations = [np.corrcoef(own.reshape(-1, 9).T) for own in (draws, repeated_estimates)]
    assert_allclose(*correlations, atol=0.06)
    assert_allclose(draws.std(axis=0), repeated_estimates.std(axis=0), rtol=0.1)


def test_the_covariance_of_many_classes_follows_their_confusion():
    rates = np.kron(np.eye(60), [[0.7, 0.3], [0.3, 0.7]])
    result = learn(1000 * rates).quantify_counts(np.full(120, 500))
    assert_allclose(result.covariance.diagonal(), result.standard_errors**2)
    assert result.covariance[0, 1] == pytest.approx(-result.covariance[0, 0], rel=0.01)


def test_draws_repeat_with_their_seed_and_keep_the_labels():
    assert_array_equal(gulls().draws(5, random_state=3), gulls().draws(5, random_state=3))
    assert gulls()[1].draws(5).shape == (5, 3)
    classes = np.repeat([0, 1, 2], [60, 30, 10])
    result = quantify_audited(np.minimum(classes, 1), audit_column(classes, slice(None, None, 2)))
    assert (result.draws(500, random_state=0) >= [30, 15, 5]).all()


def test_a_mean_has_the_spread_of_its_estimates(repeated_estimates):
    grade = gulls().mean({"tern": 5, "herring": 1, "mew": 2, "unused": 9})
    means = repeated_estimates @ [1, 2, 5] / SIZES.sum(axis=1)
    assert_allclose(grade.estimate, SIZES @ [1, 2, 5] / SIZES.sum(axis=1))
    assert_allclose(grade.standard_errors, means.std(axis=0), rtol=0.03)
    assert grade.change(0, 1).standard_errors == pytest.approx(np.diff(means)[:, 0].std(), rel=0.03)
    assert list(grade.to_frame()) == ["group", "estimate", "standard_error", "low", "high"]


def test_a_fully_labelled_mean_has_the_textbook_error():
    grades = np.random.default_rng(0).integers(1, 6, 400)
    grade = quantify_audited(np.full(400, 3), grades).mean()
    assert_allclose(grade.confidence_intervals(), grades.mean())
    error = grade.to_frame(scope="population")["standard_error"].item()
    assert error == pytest.approx(sem(grades, ddof=0))


def test_a_mean_grade_from_an_audit_covers_without_much_to_spare():
    rng, errors, intervals = np.random.default_rng(0), [], []
    grades = rng.integers(1, 6, 1000)
    judge = np.clip(grades + rng.choice([-1, 0, 1], 1000, p=[0.1, 0.6, 0.3]), 1, 5)
    for _ in range(300):
        grade = quantify_audited(judge, audit_column(grades, rng.permutation(1000)[:100])).mean()
        errors.append(grade.estimate - grades.mean())
        intervals.append(grade.confidence_intervals())
    assert covers(np.array(intervals), grades.mean()).mean() > 0.93
    assert np.diff(intervals).mean() < 1.25 * 2 * 1.96 * np.std(errors)


def test_merging_confused_classes_narrows_their_interval(repeated_estimates):
    result = gulls()
    merged = result.merge({"gull": ["mew", "herring"]})
    assert merged.classes.tolist() == ["gull", "tern"]
    assert_allclose(merged.output_counts[:, 0], result.output_counts[:, :2].sum(axis=1))
    spreads = repeated_estimates[..., :2].sum(axis=2).std(axis=0)
    assert_allclose(merged.standard_errors[:, 0], spreads, rtol=0.03)
    assert (merged.standard_errors[:, 0] < result.standard_errors[:, 0] / 3).all()
    again = result.merge({"a": "herring"}).merge({"gull": ["a", "mew"]})
    assert_allclose(again.confidence_intervals(), merged.confidence_intervals())


def test_a_merged_result_labels_its_items():
    outputs = np.repeat(LABELS, [400, 300, 300])
    merged = learn(2000 * RATES, LABELS).quantify(outputs).merge({"gull": ["herring", "mew"]})
    assert_allclose(merged.item_probabilities().sum(axis=0), merged.class_sizes)
    counts = np.unique(merged.suggest_labels().labels, return_counts=True)[1]
    assert_allclose(counts, merged.class_sizes, atol=2)
    with pytest.raises(ValueError, match="does not allow for merged classes"):
        merged.confidence_intervals(method="bootstrap")


def test_a_ratio_has_the_interval_of_its_estimates(repeated_estimates):
    ratio = gulls().statistic(lambda sizes: sizes[2] / sizes[0], n_draws=4000)
    assert_allclose(ratio.estimate, SIZES[:, 2] / SIZES[:, 0], rtol=0.02)
    spans = np.quantile(repeated_estimates[..., 2] / repeated_estimates[..., 0], [0.025, 0.975], 0)
    assert_allclose(np.ptp(ratio.confidence_intervals(), axis=1), np.ptp(spans, axis=0), rtol=0.15)


def test_a_function_with_an_axis_gives_the_same_answer():
    at_once, one_by_one = gulls().statistic(entropy), gulls().statistic(lambda own: entropy(own))
    assert_allclose(at_once.confidence_intervals(), one_by_one.confidence_intervals())


def test_shannons_index_beats_that_of_clipped_sizes_and_of_raw_counts():
    rng, errors, held = np.random.default_rng(0), [], []
    for _ in range(60):
        rates = 0.6 * np.eye(20) + 0.4 * rng.dirichlet(np.full(20, 0.3), 20)
        abundances = rng.lognormal(0, 1, 20)
        sizes = rng.multinomial(1000, abundances / abundances.sum())
        counts = rng.multinomial(sizes, rates).sum(axis=0)
        result = learn(rng.multinomial(25, rates)).quantify_counts(counts)
        index = result.statistic(entropy)
        answers = index.estimate, entropy(result.class_sizes), entropy(counts)
        errors.append(np.abs(answers - entropy(sizes)))
        held.append(covers(index.confidence_intervals(), entropy(sizes)))
    assert np.mean(errors, axis=0).argmin() == 0
    assert np.mean(held) > 0.9


def test_an_empty_group_has_no_statistic():
    result = gulls(SIZES * [[1], [0], [1]])
    for statistic in (result.mean([1, 2, 3]), result.statistic(entropy)):
        assert np.isnan(statistic.confidence_intervals()).any(axis=1).tolist() == [0, 1, 0]
        assert statistic.trend().estimate == pytest.approx(statistic.change(0, 2).estimate / 2)


def test_rolling_up_gives_what_the_coarser_key_would():
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.integers(3, size=(900, 3)), columns=["site", "night", "output"])
    model = learn(200 * RATES)
    result = model.quantify(items["output"], by=items[["site", "night"]])
    for by, keys in (("night", items["night"]), ({0: "x", 1: "y", 2: "x"}, None)):
        if keys is None:
            with pytest.raises(ValueError, match="fit more than one of 'site', 'night'"):
                result.total(by=by)
            by, keys = pd.Series(by).rename_axis("site"), items["site"].map(by)
        rolled, direct = result.total(by=by), model.quantify(items["output"], by=keys)
        assert_array_equal(rolled.index, direct.index)
        assert_allclose(rolled.confidence_intervals(), direct.confidence_intervals())
        assert_allclose(rolled.item_probabilities(), direct.item_probabilities())


def test_rolled_up_audits_keep_each_groups_own_rate_of_labelling():
    group, classes = np.repeat([0, 1, 2], 100), np.repeat([0, 1, 1], 100)
    labels = audit_column(classes, np.r_[:90, 100:110, 200:250])
    result = quantify_audited(0 * classes, labels, by=group, pool_groups=False)
    assert_allclose(result.total(by={0: "a", 1: "a", 2: "b"}).class_sizes, [[100, 100], [0, 100]])


def test_names_stay_text_in_a_notebook():
    counts = pd.DataFrame(SIZES @ RATES, ["<b>", "<i>", "<u>"], LABELS)
    grade = learn(2000 * RATES, LABELS).quantify_counts(counts).mean([1, 2, 3])
    for shown in (grade, grade.ranks(), grade.regress({"<b>": [1, 2, 4]})):
        assert "&lt;b&gt;" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda r: r.mean(), "are no numbers"),
        (lambda r: r.mean([1, 2]), "a finite number for each"),
        (lambda r: r.mean([1, 2, np.nan]), "a finite number for each"),
        (lambda r: r.mean({"herring": 1, "mew": 2}), "none for the classes 'tern'"),
        (lambda r: r.merge({"gull": ["Mew"]}), "'Mew' where"),
        (lambda r: r.merge({"herring": "gull"}), "its members the value"),
        (lambda r: r.merge({"a": ["mew"], "b": ["mew"]}), "more than one class"),
        (lambda r: r.merge({"tern": ["mew"]}), "already names"),
        (lambda r: r.merge({"bird": LABELS}), "only one class"),
        (lambda r: r.statistic(lambda sizes: sizes), "one number"),
        (lambda r: r.statistic(lambda sizes: np.log(-sizes[0])), "returns NaN"),
        (lambda r: r.statistic(lambda sizes: sizes[0] / 0).change(0, 1), "may be infinite"),
        (lambda r: r.draws(0), "whole number from 1"),
        (lambda r: r.total(by="site"), "keys are 'group'"),
        (lambda r: r.total(by={0: "a", 1: None}), "no larger group for '1', '2'"),
    ],
)
def test_mistakes_are_refused_with_their_cause(question, message):
    with pytest.raises(ValueError, match=message):
        question(gulls())
