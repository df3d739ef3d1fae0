import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from simulated_items import audit_column, classify, covers

from skbiascorr import ErrorModel, quantify_audited
from skbiascorr._statistics.chances.doubt import doubt
from skbiascorr._statistics.chances.weights import read_chances
from skbiascorr._statistics.target import InMemoryItems, Items, Target


def detections(rng, n_items=20_000):
    """Mostly low scores, which are too high at the bottom of their range and too low at the top."""
    scores = rng.beta(0.4, 3, n_items)
    return (rng.random(n_items) < expit(3 * logit(scores) + 2.5)).astype(int), scores


def by_score_bin(rng, scores, per_bin=30):
    bins = (10 * scores).astype(int)
    rows = np.hstack([rng.permutation(np.flatnonzero(bins == b))[:per_bin] for b in range(10)])
    return rows, (np.bincount(bins) / np.bincount(bins[rows]))[bins]


def from_test_set(classes, scores, rows):
    model = ErrorModel.from_probabilities(classes[rows], scores[rows], test_set="from_target")
    return model.quantify(scores)


def from_audit(classes, scores, rows):
    return quantify_audited(scores, audit_column(classes, rows))


def from_confidence(classes, scores, rows):
    detected = np.ones(len(scores), int)
    return quantify_audited(detected, audit_column(classes, rows), confidence=100 * scores)


def total_of_thin_groups(classes, scores, rows):
    sites = np.arange(len(scores)) % 80
    return quantify_audited(scores, audit_column(classes, rows), by=sites).total()


@pytest.mark.parametrize(
    "route", [from_test_set, from_audit, from_confidence, total_of_thin_groups]
)
def test_validation_by_score_bin_is_as_good_as_the_design_based_answer(route):
    rng = np.random.default_rng(0)
    classes, scores = detections(rng)
    found, by_design, hits = [], [], []
    for _ in range(60):
        rows, weights = by_score_bin(rng, scores)
        result = route(classes, scores, rows)
        found.append(result.class_sizes[1] - classes.sum())
        by_design.append(weights[rows] @ classes[rows] - classes.sum())
        hits.append(covers(result.confidence_intervals()[1], classes.sum()))
    assert abs(np.mean(found)) < 0.5 * np.std(by_design)
    assert np.std(found) < 1.3 * np.std(by_design)
    assert np.mean(hits) >= 0.93


def test_a_dask_target_shows_the_same_chances():
    rng = np.random.default_rng(0)
    classes, scores = detections(rng)
    rows, _ = by_score_bin(rng, scores)
    model = ErrorModel.from_probabilities(classes[rows], scores[rows], test_set="from_target")
    found = model.quantify(da.from_array(scores, 7000)).confidence_intervals()
    assert_allclose(found, model.quantify(scores).confidence_intervals())


def test_a_simple_random_sample_is_seldom_given_weights():
    rng = np.random.default_rng(0)
    scores = classify(rng, rng.integers(3, size=3000))
    items = Items((1, 1, 3), scores.argmax(axis=1), scores)
    target = Target.of_items(InMemoryItems([items]))
    drawn = (items.select(rng.choice(3000, 200, replace=False)) for _ in range(200))
    assert np.mean([read_chances(labelled, target) is not None for labelled in drawn]) < 0.15


def test_an_output_that_is_labelled_in_full_leaves_the_others_chances_alone():
    rng = np.random.default_rng(0)
    positive = np.r_[rng.beta(0.2, 8, 3000), rng.uniform(0.5, 1, 300)]
    items = Items((1, 1, 2), np.repeat([0, 1], [3000, 300]), np.c_[1 - positive, positive])
    is_drawn = rng.random(3300) < np.clip(2 * doubt(items.scores), 0.1, 1)
    target, found = Target.of_items(InMemoryItems([items])), []
    for of_second in (False, True):
        rows = np.flatnonzero(np.where(items.outputs == 1, of_second, is_drawn))
        found.append(read_chances(items.select(rows), target)(items)[:3000])
    assert found[0].max() > 5 * found[0].min()
    assert_allclose(*found)


def test_items_that_had_no_chance_could_be_of_any_class():
    rng = np.random.default_rng(0)
    scores = rng.beta(0.5, 0.5, 5000)
    is_sure = np.abs(scores - 0.5) > 0.4
    classes = np.where(is_sure, 1, rng.random(5000) < scores)
    audit = audit_column(classes, rng.choice(np.flatnonzero(~is_sure), 300, replace=False))
    result = quantify_audited(scores, audit)
    assert classes.sum() - result.class_sizes[1] > 1000
    assert covers(result.confidence_intervals()[1], classes.sum())


def test_audit_weights_give_the_weighted_mean_of_each_output():
    outputs = np.repeat([0, 1], [100, 50])
    rows, classes = [0, 1, 2, 100, 101, 102], [0, 0, 1, 1, 1, 0]
    audit, weights = np.full((2, 150), np.nan)
    audit[rows], weights[rows] = classes, [40, 40, 20, 10, 10, 30]
    result = quantify_audited(outputs, audit, audit_weight=weights)
    assert_allclose(result.error_decomposition, [[80, 30], [20, 20]])


@pytest.mark.parametrize("n_groups", [1, 5, 150])
def test_a_design_of_the_users_own_is_unbiased_with_its_weights(n_groups):
    rng = np.random.default_rng(0)
    is_near = rng.random(6000) < 0.25
    classes, outputs = (rng.random(6000) < np.where(is_near, 0.7, 0.1)), np.arange(6000) % 2 == 0
    chances, by = np.where(is_near, 0.15, 0.03), rng.integers(n_groups, size=6000)
    errors, variances, of_groups = [], [], []
    for _ in range(80):
        audit = audit_column(classes, rng.random(6000) < chances)
        result = quantify_audited(outputs, audit, by=by, audit_weight=1 / chances)
        errors.append(result.total().class_sizes[1] - classes.sum())
        variances.append(result.total().standard_errors[1] ** 2)
        of_groups.append(result.class_sizes[:, 1].sum() / classes.sum())
    assert abs(np.mean(errors)) < 0.35 * np.std(errors)
    assert np.sqrt(np.mean(variances)) == pytest.approx(np.std(errors), rel=0.2)
    # Without the weights it would be 1.9.
    assert np.mean(of_groups) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"audit": [0, 1, None], "audit_weight": [2, None, 1]}, "nan for the audited item at"),
        ({"audit": [0, 1, None], "audit_weight": [2, 0, 1]}, "position 1"),
        ({"audit": [0, 1, None], "audit_weight": [2, 2]}, "2 entries for 3"),
        ({"audit_weight": [1, 1, 1]}, "goes with audit"),
    ],
)
def test_faulty_audit_weights_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ErrorModel.from_predictions([0, 0, 1, 1], [0, 0, 1, 1]).quantify([0, 1, 1], **options)
