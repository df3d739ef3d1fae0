"""The terms that each method gives the interval mechanism, against simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import binomtest
from simulated_items import audit_column, classify, covers, items_of

from skbiascorr import ErrorModel

pytestmark = [
    pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning"),
    pytest.mark.filterwarnings("ignore::skbiascorr.IdentifiabilityWarning"),
]

GROUP_WEIGHTS = np.array([1.5, -1.0, 0.3])
CLASS_WEIGHTS = np.array([[1.0, 1.0, 0.0], [2.0, -1.0, 0.5], [0.0, -3.0, 10.0]])
MIXES = np.array([[0.6, 0.3, 0.1], [0.2, 0.3, 0.5], [0.3, 0.5, 0.2]])


def corrected(kind, mixes, rng):
    """An estimate for three groups of 1,000 items, and their true sizes."""
    sizes, groups = rng.multinomial(1000, mixes), np.arange(3000) // 1000
    truth = np.repeat(np.tile(np.arange(3), 3), sizes.ravel())
    y = rng.choice(3, 900, p=mixes.mean(axis=0))
    strata = [rng.integers(2, size=len(own)) if kind == "strata" else None for own in (y, truth)]
    test, target = (
        classify(rng, own, skill=2.0 if hard is None else 2.5 - hard)
        for own, hard in zip((y, truth), strata, strict=True)
    )
    if kind != "probabilities":
        test, target = test.argmax(axis=1), target.argmax(axis=1)
    learn = ErrorModel.from_probabilities if test.ndim == 2 else ErrorModel.from_predictions
    method = kind if kind == "reclassification" else "auto"
    audit = audit_column(truth, rng.choice(3000, 900, replace=False)) if kind == "audit" else None
    model = learn(y, test, strata=strata[0], method=method)
    options = {"same_error_rates": True, "pool_groups": False}
    result = model.quantify(target, by=groups, strata=strata[1], audit=audit, **options)
    return result._estimate, sizes


@pytest.mark.parametrize("kind", ["labels", "probabilities", "strata", "reclassification", "audit"])
def test_any_linear_function_has_the_error_that_is_stated(kind):
    rng = np.random.default_rng(0)
    mixes = MIXES[[0, 0, 0]] if kind == "reclassification" else MIXES
    scores, hits = [], []
    for _ in range(200):
        estimate, sizes = corrected(kind, mixes, rng)
        for population, truth in ((False, sizes), (True, 1000 * mixes)):
            for weights, rows in ((GROUP_WEIGHTS, GROUP_WEIGHTS[None]), (None, np.eye(3))):
                found = estimate.linear(weights, CLASS_WEIGHTS, population)
                expected = rows @ truth @ CLASS_WEIGHTS.T
                scores.append(((found.estimate - expected) / found.standard_error)[0])
                hits.append(covers(found.limits(1.2816).T, expected.T)[:, 0])

    # Each tolerance is over three standard errors of 200 draws.
    scores, hits = (np.reshape(each, (200, 4, 3)) for each in (scores, hits))
    spread, coverage = scores.std(axis=0), hits.mean(axis=0)
    if kind == "reclassification":
        # A population's contrast counts the true classes' sampling noise, though the estimate
        # follows only the outputs' part of it. So that one may be too wide.
        spread[2], coverage[2] = np.maximum(spread[2], 1), np.minimum(coverage[2], 0.8)
    assert_allclose(scores.mean(axis=0), 0, atol=0.25)
    assert_allclose(spread, 1, atol=0.18)
    assert_allclose(coverage, 0.8, atol=0.1)


def test_a_frame_has_the_standard_error_of_its_scope():
    # Rogan and Gladen's estimate, by the delta method.
    model = ErrorModel.from_confusion_matrix(
        [[9000, 1000], [2000, 8000]], rows="true", test_set="separate"
    )
    result = model.quantify_counts([690, 310])
    from_test = (700**2 * 0.9 * 0.1 + 300**2 * 0.8 * 0.2) / 10_000
    from_target = {"sample": 700 * 0.9 * 0.1 + 300 * 0.8 * 0.2, "population": 1000 * 0.69 * 0.31}
    for scope, variance in from_target.items():
        found = result.to_frame(scope=scope)["standard_error"]
        assert_allclose(found, np.sqrt(variance + from_test) / 0.7)


def from_matrix(matrix):
    return ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate")


def test_a_weak_classifier_gets_fiellers_lopsided_limits():
    result = from_matrix([[1100, 900], [900, 1100]]).quantify_counts([520_000, 480_000])
    ours, fiellers = (
        result.confidence_intervals(method=method)[0] - 700_000
        for method in ("sample_to_sample", "fieller")
    )
    assert_allclose(ours, fiellers, rtol=0.01)


def test_a_size_that_rests_on_one_rate_follows_wilsons_limits_for_it():
    result = from_matrix([[1800, 200], [0, 10**9]]).quantify_counts([9 * 10**8, 11 * 10**8])
    recalls = np.array(binomtest(1800, 2000).proportion_ci(method="wilson"))
    assert_allclose(result.confidence_intervals()[0] - 1e9, 9e8 / recalls[::-1] - 1e9, rtol=0.02)


def test_classes_that_can_hardly_be_told_apart_stay_within_their_outputs():
    model = from_matrix([[51, 49, 0], [49, 51, 0], [0, 0, 100]])
    limits = model.quantify_counts([500, 500, 9000]).confidence_intervals()
    assert (limits[:2, 0] == 0).all()
    assert ((limits[:2, 1] > 1000) & (limits[:2, 1] < 1400)).all()


def pair_sizes(n_classes):
    return np.array([2000] + [100] * (n_classes - 1))


@pytest.mark.parametrize("n_classes", [3, 10])
def test_a_pair_with_a_recall_of_a_half_is_covered_from_labels(n_classes):
    rng, sizes, rates = np.random.default_rng(0), pair_sizes(n_classes), np.eye(n_classes)
    rates[:2, :3] = [[0.5, 0.4, 0.1], [0.4, 0.5, 0.1]]
    hits = []
    for _ in range(300):
        counts = rng.multinomial(sizes, rates).sum(axis=0)
        result = from_matrix(rng.multinomial(25, rates)).quantify_counts(counts)
        hits.append(covers(result.confidence_intervals(), sizes))
    assert np.mean(hits, axis=0).min() >= 0.93


def scored(rng, sizes, rates, likeness=0.0):
    """Items that look like a class drawn by `rates`. The first two share `likeness` of a lead."""
    classes, looks = items_of(rng.multinomial(sizes, rates))
    leads = np.eye(len(rates))
    leads[0, 1] = leads[1, 0] = likeness
    return classes, softmax(9 * leads[looks] + 1.5 * rng.normal(size=(len(looks), len(rates))), 1)


def trials(n_runs, test_size, rates, likeness=0.0):
    """The worst class's coverage from probabilities, and their error over that from labels."""
    rng, sizes, hits, errors = np.random.default_rng(0), pair_sizes(len(rates)), [], []
    for _ in range(n_runs):
        y, test = scored(rng, test_size, rates, likeness)
        target = scored(rng, sizes, rates, likeness)[1]
        result = ErrorModel.from_probabilities(y, test).quantify(target)
        by_labels = ErrorModel.from_predictions(y, test.argmax(1)).quantify(target.argmax(1))
        hits.append(covers(result.confidence_intervals(), sizes))
        errors.append([np.abs(own.class_sizes - sizes).sum() for own in (result, by_labels)])
    return np.mean(hits, axis=0).min(), np.divide(*np.sum(errors, axis=0))


def lowest_by_chance(n_runs):
    """Two standard errors under 95%. The coverage benchmark has the runs to tell more."""
    return 0.95 - 2 * np.sqrt(0.95 * 0.05 / n_runs)


def test_a_pair_with_overlapping_scores_is_covered():
    assert trials(100, 25, np.eye(10), likeness=0.95)[0] >= lowest_by_chance(100)


def test_a_swapped_pair_among_many_easy_classes_is_counted_as_well_as_from_labels():
    rates = np.eye(30)
    rates[:2, :2] = [[0.65, 0.35], [0.35, 0.65]]
    coverage, error_ratio = trials(25, 100, rates)
    assert coverage >= lowest_by_chance(25)
    assert error_ratio <= 1.2


@pytest.mark.parametrize(("n_classes", "test_size"), [(2, 5), (10, 10), (2, 1), (4, 1)])
def test_confident_errors_are_covered_with_few_test_items(n_classes, test_size):
    rates = 0.8 * np.eye(n_classes) + 0.2 * np.roll(np.eye(n_classes), 1, axis=1)
    assert trials(100, test_size, rates)[0] >= 0.93


def test_flawless_scores_for_many_classes_leave_less_room_for_an_unseen_error():
    def shortfall(n_classes, test_size):
        """By how many of its test items' worth the largest class may be undercounted."""
        rng, rates = np.random.default_rng(0), np.eye(n_classes)
        model = ErrorModel.from_probabilities(*scored(rng, test_size, rates))
        result = model.quantify(scored(rng, [1000] + [500] * (n_classes - 1), rates)[1])
        return (result.confidence_intervals()[0, 1] - 1000) / (1000 / test_size)

    assert shortfall(3, 50) > 2.5
    assert 0.7 < shortfall(20, 50) < 1.3
    assert shortfall(20, 8) > 2.5


def test_a_rare_class_that_is_often_missed_may_be_there_without_an_output():
    result = from_matrix([[5000, 0], [3000, 2000]]).quantify_counts([1000, 0])
    highest = result.confidence_intervals()[1, 1]
    assert 0.01 < 0.6**highest < 0.05  # the chance that so many would all be missed
