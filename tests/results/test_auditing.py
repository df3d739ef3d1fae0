import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated_items import audit_column, classify, covers, widths
from sklearn.linear_model import LogisticRegression

from skbiascorr import BiasCorrectedQuantifier, ErrorModel, quantify_audited, select_audit


def study(seed=0, n_items=4000, test_items=100, wrong=0.0):
    """A model, and a target of which a share has another class than its scores say."""
    rng = np.random.default_rng(seed)
    test = np.repeat([0, 1, 2], test_items)
    model = ErrorModel.from_probabilities(test, classify(rng, test, skill=3))
    classes = rng.choice(3, n_items, p=[0.8, 0.15, 0.05])
    scores = classify(rng, classes, skill=3)
    return model, (classes + (rng.random(n_items) < wrong)) % 3, scores


def squared_errors(results, classes):
    return np.mean(
        [(result.class_sizes - np.bincount(classes)) ** 2 for result in results], 0
    ).sum()


def guided_and_random(model, classes, scores, repeats, n_items=300):
    rng, first = np.random.default_rng(1), model.quantify(scores)
    drawn = (first.select_audit(n_items, random_state=rng) for _ in range(repeats))
    guided = [model.quantify(scores, audit=audit_column(classes, rows)) for rows in drawn]
    drawn = (rng.choice(len(classes), n_items, replace=False) for _ in range(repeats))
    return guided, [quantify_audited(scores, audit_column(classes, rows)) for rows in drawn]


def test_a_guided_audit_needs_half_the_labels_of_a_random_one():
    model, classes, scores = study()
    guided, at_random = guided_and_random(model, classes, scores, 300)
    assert squared_errors(guided, classes) < 0.5 * squared_errors(at_random, classes)
    errors = np.array([result.unconstrained_class_sizes for result in guided]) - np.bincount(
        classes
    )
    assert (np.abs(errors.mean(axis=0)) < 0.25 * errors.std(axis=0)).all()


@pytest.mark.parametrize("wrong", [0.02, 0.1])
def test_a_guided_audit_covers_and_loses_little_if_the_classifier_is_confidently_wrong(wrong):
    model, classes, scores = study(wrong=wrong)
    guided, at_random = guided_and_random(model, classes, scores, 250)
    assert squared_errors(guided, classes) < 1.25**2 * squared_errors(at_random, classes)
    hits = [covers(result.confidence_intervals(), np.bincount(classes)) for result in guided]
    assert np.mean(hits, axis=0).min() > 0.92


def test_rounds_add_new_items_and_stay_unbiased():
    _, classes, scores = study(wrong=0.03)
    rng, results = np.random.default_rng(0), []
    for _ in range(120):
        rows = select_audit(scores, 80, random_state=rng)
        for _ in range(2):
            result = quantify_audited(scores, audit_column(classes, rows))
            rows = np.r_[rows, result.select_audit(80, random_state=rng)]
        assert len(set(rows)) == 240
        results.append(quantify_audited(scores, audit_column(classes, rows)))
    errors = np.array([result.class_sizes for result in results]) - np.bincount(classes)
    assert (np.abs(errors.mean(axis=0)) < 0.3 * errors.std(axis=0)).all()
    assert np.mean([covers(r.confidence_intervals(), np.bincount(classes)) for r in results]) > 0.93


@pytest.mark.filterwarnings("ignore::skbiascorr.exceptions.DriftWarning")
def test_labels_go_to_the_doubtful_groups_and_every_item_keeps_a_chance():
    model, _, scores = study(n_items=2000)
    is_doubtful = scores.max(axis=1) < 0.99
    result = model.quantify(
        scores, by=is_doubtful & (np.arange(2000) % 2 == 0), same_error_rates=True
    )
    drawn = np.array([result.select_audit(100, random_state=seed) for seed in range(100)])
    assert (np.diff(drawn) > 0).all()
    chances = np.bincount(drawn.ravel(), minlength=2000) / 100 / 0.05
    assert chances[is_doubtful].mean() > 2 * chances[~is_doubtful].mean()
    assert chances[scores.max(axis=1) > 0.9999].mean() == pytest.approx(0.65, abs=0.08)
    assert is_doubtful[result[True].select_audit(20, random_state=0)].all()


def test_select_audit_takes_what_is_left_and_passes_over_hidden_and_weightless_items():
    model = ErrorModel.from_predictions([0, 0, 1, 1, 1], [0, 0, 1, 1, 0])
    raster = np.ma.masked_equal([[9, 1, 1], [1, 9, 0]], 9)
    weights = np.array([[1, 1, 1], [0, 1, 1]])
    assert_array_equal(model.quantify(raster, sample_weight=weights).select_audit(10), [1, 2, 5])
    labels = np.array([[np.nan, 0, 1], [np.nan] * 3])
    assert_array_equal(quantify_audited(raster, labels).select_audit(10), [3, 5])
    assert not len(model.quantify([0, 1], audit=[0, 1]).select_audit(1))
    with pytest.raises(ValueError, match="in memory"):
        model.quantify_counts([5, 5]).select_audit(3)


def test_fold_models_select_and_plan_an_audit():
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=1500)
    X = rng.normal(2.0 * classes)[:, None]
    quantifier = BiasCorrectedQuantifier(LogisticRegression()).fit(X[:300], classes[:300])
    result = quantifier.quantify(X[300:])
    plan = result.plan_audit(budget=300)
    audit = audit_column(classes[300:], result.select_audit(plan.total, random_state=0))
    assert widths(quantifier.quantify(X[300:], audit=audit)).max() == pytest.approx(
        plan.width, 0.25
    )


@pytest.mark.parametrize("n_groups", [1, 4])
def test_a_test_set_that_agrees_improves_the_estimate_and_leaves_the_limits(n_groups):
    model, classes, scores = study(test_items=3000)
    test = np.repeat([0, 1, 2], 3000)
    model = ErrorModel.from_predictions(
        test, classify(np.random.default_rng(1), test, skill=3).argmax(1)
    )
    outputs, by, rng = scores.argmax(axis=1), np.arange(4000) % n_groups, np.random.default_rng(0)
    truth, errors = np.bincount(3 * by + classes).reshape(-1, 3), []
    for _ in range(60):
        audit = audit_column(
            classes, select_audit(outputs, 200 // n_groups, by=by, random_state=rng)
        )
        both = model.quantify(outputs, by=by, audit=audit, same_error_rates=True)
        alone = quantify_audited(outputs, audit, by=by)
        assert_allclose(both.confidence_intervals(), alone.confidence_intervals(), atol=1)
        assert_allclose(both.error_decomposition.sum(axis=2), both.class_sizes)
        errors.append([((result.class_sizes - truth) ** 2).sum() for result in (both, alone)])
    together, apart = np.mean(errors, axis=0)
    assert together < 0.7 * apart


def test_a_test_set_that_disagrees_is_overruled():
    model, classes, scores = study(wrong=0.3)
    audit = audit_column(classes, select_audit(scores, 500, random_state=0))
    result = model.quantify(scores, audit=audit)
    moves = (result.class_sizes - result.unconstrained_class_sizes) / result.standard_errors
    assert np.abs(moves[:2]).max() < 0.15


def test_an_audits_own_labels_do_not_count_twice():
    _, classes, scores = study()
    rows = select_audit(scores, 200, random_state=0)
    model, audit = (
        ErrorModel.from_probabilities(classes[rows], scores[rows]),
        audit_column(classes, rows),
    )
    found = model.quantify(scores, audit=audit)
    assert_allclose(
        found.confidence_intervals(), quantify_audited(scores, audit).confidence_intervals()
    )


@pytest.mark.parametrize(
    "goal",
    [{"width": 90}, {"width": 0.4, "relative": True, "classes": [2]}],
    ids=["items", "share"],
)
def test_following_a_plan_gives_its_width(goal):
    model, classes, scores = study(test_items=500)
    result = model.quantify(scores)
    plan, found = result.plan_audit(**goal), []
    for seed in range(20):
        audit = audit_column(classes, result.select_audit(plan.total, random_state=seed))
        own = widths(model.quantify(scores, audit=audit))
        found.append(own[2] / np.bincount(classes)[2] if plan.relative else own.max())
    assert np.median(found) == pytest.approx(goal["width"], rel=0.15)
    assert f"select_audit({plan.total})" in repr(plan)


def test_a_plan_counts_the_labels_so_far_in_each_group():
    _, classes, scores = study()
    by = np.arange(4000) % 4
    rows = select_audit(scores, 30, by=by, random_state=0)
    result = quantify_audited(scores, audit_column(classes, rows), by=by)
    plan = result.plan_audit(budget=200)
    assert_array_equal(plan.current.sum(axis=1), [30] * 4)
    assert (plan.total, len(plan.to_frame())) == (200, 12)
    assert plan.width < plan.current_width == widths(result).max()
    assert result.plan_audit(width=plan.current_width + 1).total == 0
    assert result.total().plan_audit(budget=10**6).width == pytest.approx(0, abs=1e-6)
