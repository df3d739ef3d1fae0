"""What must hold of each question, whatever the method and design."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from question_designs import DESIGNS, N_CLASSES, N_NIGHTS, N_SITES, answer
from scipy.stats import entropy
from simulated_items import covers

pytestmark = [
    pytest.mark.parametrize("design", DESIGNS),
    pytest.mark.filterwarnings("ignore:This .* is assumed"),
    pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning"),
]
GRADES = np.array([1, 2, 3, 5])


def test_the_covariance_is_one_of_sizes_with_a_fixed_total(design):
    result, _ = answer(design)
    matrices, variances = result.covariance, result.standard_errors**2
    assert_allclose(matrices.diagonal(axis1=1, axis2=2), variances, atol=1e-9)
    assert np.linalg.eigvalsh(matrices).min() > -1e-6
    assert np.abs(matrices.sum(axis=2)).max() < 0.02 * variances.max()
    assert_array_equal(result["b", 1].covariance, matrices[N_NIGHTS + 1])


@pytest.mark.parametrize("scope", ["sample", "population"])
def test_draws_are_possible_and_span_about_the_intervals(design, scope):
    result, truth = answer(design)
    draws = result.draws(2000, scope=scope, random_state=0)
    assert draws.shape == (2000, *truth.shape)
    assert draws.min() >= 0
    assert_allclose(draws.sum(axis=2) / truth.sum(axis=1), 1)
    spans = np.ptp(np.quantile(draws, [0.025, 0.975], axis=0), axis=0)
    widths = np.ptp(result.confidence_intervals(scope=scope), axis=-1)
    assert 0.7 < spans.mean() / widths.mean() < 1.15


def test_a_mean_is_that_of_the_proportions(design):
    result, truth = answer(design)
    grade = result.mean(GRADES)
    assert_allclose(grade.estimate, result.proportions @ GRADES)
    assert covers(grade.confidence_intervals(), truth @ GRADES / truth.sum(axis=1)).sum() >= 10
    assert_allclose(
        result["c", 0].mean(GRADES).confidence_intervals(), grade.confidence_intervals()[-N_NIGHTS]
    )


@pytest.mark.parametrize("scope", ["sample", "population"])
def test_the_mean_of_an_indicator_is_a_proportion(design, scope):
    result, _ = answer(design)
    share = result.mean([0, 1, 0, 0])
    for question in (
        lambda own, **options: own.change(("a", 0), ("c", 2), scope=scope, **options),
        lambda own, **options: own.trend(over="night", scope=scope, **options),
    ):
        expected = question(result, of="proportions").confidence_intervals()[1]
        assert_allclose(question(share).confidence_intervals(), expected, atol=1e-9)


def test_merged_classes_are_sums_with_the_intervals_of_sums(design):
    result, truth = answer(design)
    merged = result.merge({"low": [0, 2]})
    members = np.array([[1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    assert merged.classes.tolist() == ["low", 1, 3]
    assert_allclose(merged.class_sizes, result.class_sizes @ members.T)
    assert_allclose(merged.error_decomposition.sum(axis=2), merged.class_sizes, atol=1e-6)
    assert_allclose(merged.standard_errors[:, 1:], result.standard_errors[:, [1, 3]], atol=1e-6)
    assert covers(merged.confidence_intervals(), truth @ members.T).mean() > 0.85
    assert_allclose(merged.total().class_sizes, result.total().class_sizes @ members.T)
    assert (merged.accuracy >= result.accuracy - 1e-9).all()
    for of in ("error_decomposition", "error_rates", "recall"):
        assert covers(merged.confidence_intervals(of=of), getattr(merged, of)).all()
    assert "low" in repr(merged)
    assert merged.draws(3).shape == (3, len(truth), 3)


def test_groups_roll_up_to_a_part_of_their_key(design):
    result, truth = answer(design)
    by_site = result.total(by="site")
    truth = truth.reshape(N_SITES, N_NIGHTS, N_CLASSES).sum(axis=1)
    assert by_site.index.tolist() == ["a", "b", "c"]
    assert_allclose(by_site.class_sizes.sum(axis=1), truth.sum(axis=1))
    assert_allclose(by_site.error_decomposition.sum(axis=1), by_site.output_counts, atol=1e-6)
    assert covers(by_site.confidence_intervals(), truth).sum() >= 10
    assert covers(by_site.change("a", "c").confidence_intervals(), truth[2] - truth[0]).sum() >= 3
    assert_allclose(by_site.total().class_sizes, result.total().class_sizes)
    assert by_site.mean(GRADES).ranks().limits.shape == (N_SITES, 2)
    assert np.isfinite(by_site.statistic(entropy).confidence_intervals(scope="population")).all()
    assert len(by_site.performance()) == N_SITES * (3 * N_CLASSES + 1)
    assert "Method" in repr(by_site)


@pytest.mark.parametrize("scope", ["sample", "population"])
def test_metrics_lie_within_their_intervals(design, scope):
    result, _ = answer(design)
    for name in ("precision", "recall", "f1", "accuracy"):
        values, limits = getattr(result, name), result.confidence_intervals(of=name, scope=scope)
        assert (covers(limits, values) | np.isnan(values)).all()
        assert 0 <= np.nanmin(limits) <= np.nanmax(limits) <= 1
    harmonic = 2 * result.precision * result.recall / (result.precision + result.recall + 1e-300)
    assert_allclose(np.nan_to_num(result.f1), np.nan_to_num(harmonic), atol=1e-9)


@pytest.mark.parametrize("scope", ["sample", "population"])
def test_the_pairs_of_a_ranking_are_the_changes(design, scope):
    grade = answer(design)[0].mean(GRADES)
    for pair in grade.ranks(scope=scope).pairs().iloc[::11].itertuples():
        change = grade.change(pair.a, pair.b, scope=scope)
        assert pair.difference == pytest.approx(change.estimate)
        assert pair.standard_error == pytest.approx(change.standard_errors, rel=0.25)


def test_a_linear_statistic_agrees_with_the_mean(design):
    result, _ = answer(design)
    drawn, exact = result.statistic(lambda s: s @ GRADES / s.sum()), result.mean(GRADES)
    if design != "shrinkage":  # draws are not shrunk, just as intervals are not
        assert np.abs((drawn.estimate - exact.estimate) / exact.standard_errors).mean() < 0.35
    changes = [own.change(("a", 1), ("b", 3)).confidence_intervals() for own in (drawn, exact)]
    assert covers(changes[0], exact.change(("a", 1), ("b", 3)).estimate)
    if design != "drift":  # whose limits go beyond any sizes with the right total
        assert np.ptp(changes[0]) == pytest.approx(np.ptp(changes[1]), rel=0.4)


def test_a_regression_on_two_sets_is_their_change(design):
    result, _ = answer(design)
    early, late = ([key for key in result.index if (key[1] > 1) == side] for side in (0, 1))
    covariates = {"late": [night > 1 for _, night in result.index]}
    assert_allclose(
        result.regress(covariates).confidence_intervals()[0],
        result.change(early, late).confidence_intervals(),
    )


def test_answers_can_be_pickled(design):
    grade = answer(design)[0].merge({9: [0, 1]}).total(by="night").mean()
    for original in (grade, grade.ranks(), grade.trend(scope="population")):
        assert repr(pickle.loads(pickle.dumps(original))) == repr(original)
