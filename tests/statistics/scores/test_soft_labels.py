"""The probabilistic method where it leans on the scores, and where it must not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from skbiascorr import ErrorModel
from skbiascorr._statistics.posteriors import Posteriors
from skbiascorr._statistics.samples import LabelledSample
from skbiascorr._statistics.scores.soft_labels import trust_in_scores

pytestmark = pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")


def calibrated(sizes, rng, distance=1.0):
    """Two normal classes, and their exact posterior under equal class weights."""
    y = np.repeat([0, 1], sizes)
    logits = 2 * distance * (rng.normal(size=len(y)) + distance * (2 * y - 1))
    return y, expit(np.column_stack([-logits, logits]))


def sample_of(y, scores, **fields):
    shape = (scores.shape[1],) * 2
    return LabelledSample(shape, y, scores.argmax(axis=1), np.ones(len(y)), scores=scores, **fields)


def test_soft_labels_give_the_true_rates_with_less_noise():
    rng = np.random.default_rng(0)
    truth = calibrated([200_000, 0], rng)[1][:, 0].mean()
    errors = []
    for _ in range(300):
        sample = sample_of(*calibrated([30, 90], rng), trust=np.full(2, 0.8))
        features = Posteriors(sample, np.ones((1, 2)))
        both = features.rates, features.labelled_rates_of([0])
        errors.append([rates[0, 0, 0] - truth for rates in both])
    soft, hard = np.transpose(errors)
    assert abs(soft.mean()) < 0.25 * soft.std()
    assert soft.std() < 0.7 * hard.std()


def test_a_weight_counts_as_copies_in_the_soft_rates():
    rng = np.random.default_rng(0)
    y, scores = calibrated([10, 20], rng)
    copies, trust = rng.integers(1, 4, len(y)), np.array([0.9, 0.6])
    weighted = sample_of(y, scores, weights=copies * 1.0, trust=trust)
    repeated = sample_of(y.repeat(copies), scores.repeat(copies, axis=0), trust=trust)
    assert_allclose(weighted.soft_shares @ scores, repeated.soft_shares @ repeated.scores)


def test_the_biases_lead_to_the_labels_own_estimate():
    rng = np.random.default_rng(0)
    sample = sample_of(*calibrated([100, 100], rng), trust=np.full(2, 0.7))
    features, sizes = Posteriors(sample, np.array([[0.8, 0.2]])), np.array([[800.0, 200.0]])
    by_labels = np.linalg.solve(features.labelled_rates_of([0])[0].T, sizes[0] @ features.rates[0])
    moments = features.moments(np.linalg.inv(features.rates.mT), np.eye(2), [0], sizes)
    assert_allclose(moments.biases[0] @ sizes[0], sizes[0] - by_labels, rtol=0.1)


def test_trust_fades_with_more_labels_and_with_misfit():
    rng = np.random.default_rng(0)

    def typical_trust(n, distort=lambda scores: scores):
        draws = (calibrated([n, n], rng) for _ in range(9))
        return np.median([trust_in_scores(sample_of(y, distort(scores))) for y, scores in draws])

    assert typical_trust(50) > 0.7
    assert typical_trust(20_000) < 0.05
    assert typical_trust(200, lambda scores: softmax(np.log(scores) / 3, axis=1)) < 0.05


def test_a_stratum_goes_by_its_labels_alone():
    # The same score means different things at the two sites, so pooled scores fit neither.
    rng = np.random.default_rng(0)

    def at_sites(sizes):
        y, scores = calibrated(sizes, rng)
        sites = np.arange(len(y)) % 2
        return y, softmax(np.log(scores) + np.outer(2 * sites - 1, [1, 0]), axis=1), sites

    errors = []
    for _ in range(40):
        y, test, sites = at_sites([100, 100])
        model = ErrorModel.from_probabilities(y, test, strata=sites)
        _, target, sites = at_sites([1000, 1000])
        result = model.quantify(target, strata=sites, by=sites)
        errors.append(result.class_sizes[:, 0] - 500)
    assert (np.abs(np.mean(errors, axis=0)) < 0.5 * np.std(errors, axis=0)).all()


@pytest.mark.parametrize("distance", [1.0, 3.0])
def test_cells_cover_whether_or_not_the_classifier_errs(distance):
    rng = np.random.default_rng(0)
    hits = []
    for _ in range(100):
        y, scores = calibrated([25, 25], rng, distance)
        truth, target = calibrated([1800, 200], rng, distance)
        test, target = (softmax(np.log(p) / distance**2, axis=1) for p in (scores, target))
        result = ErrorModel.from_probabilities(y, test).quantify(target)
        cells = np.bincount(2 * truth + target.argmax(axis=1), minlength=4).reshape(2, 2)
        limits = result.confidence_intervals(of="error_decomposition")
        hits.append((limits[..., 0] <= cells) & (cells <= limits[..., 1]))
    assert np.mean(hits, axis=0).min() >= 0.9


def test_standard_errors_allow_for_scores_that_a_small_test_set_cannot_correct():
    # The scores are far too timid, so soft labels see errors where there are none.
    rng = np.random.default_rng(0)

    def timid(sizes):
        y = np.repeat([0, 1], sizes)
        return y, expit(8 * y - 4 + rng.normal(size=len(y)))

    errors, standard_errors = [], []
    for _ in range(40):
        result = ErrorModel.from_probabilities(*timid([25, 25])).quantify(timid([100, 4900])[1])
        errors.append(result.class_sizes[0] - 100)
        standard_errors.append(result.standard_errors[0])
    assert np.linalg.norm(errors) == pytest.approx(np.linalg.norm(standard_errors), rel=0.2)


def test_classes_that_differ_only_in_spread_are_told_apart_by_a_large_test_set():
    rng = np.random.default_rng(0)

    def classify(sizes):
        y = np.repeat([0, 1], sizes)
        return y, expit(rng.normal(size=len(y)) * np.where(y, 2.5, 0.5))

    result = ErrorModel.from_probabilities(*classify([1000, 1000])).quantify(
        classify([4000, 1000])[1]
    )
    assert_allclose(result.class_sizes, [4000, 1000], atol=200)


def test_soft_labels_invent_no_errors_for_a_flawless_classifier():
    y = np.repeat([0, 1], 25)
    scores = np.where(y[:, None] == [0, 1], 0.99, 0.01)
    result = ErrorModel.from_probabilities(y, scores).quantify(scores[[0] * 9000 + [-1] * 1000])
    assert_allclose(result.class_sizes, [9000, 1000], atol=1)
