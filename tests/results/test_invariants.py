"""What is always true of an answer, whatever the test set and the target."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from skbiascorr import ErrorModel

pytestmark = pytest.mark.filterwarnings(
    "ignore::skbiascorr.DriftWarning", "ignore::skbiascorr.IdentifiabilityWarning"
)
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)

SETTINGS = st.sampled_from(
    [
        {"test_set": "separate"},
        {"test_set": "separate", "shrinkage": 0.3},
        {"test_set": "separate", "shrinkage": "auto"},
        {"test_set": "separate", "method": "reclassification"},
        {"test_set": "from_target", "method": "reclassification"},
    ]
)
QUANTITIES = ("class_sizes", "proportions", "error_decomposition", "error_rates")


@st.composite
def problems(draw):
    """A confusion matrix, often sparse or singular, and the output counts of three groups."""
    k = draw(st.integers(2, 5))
    matrix = draw(arrays(int, (k, k), elements=st.sampled_from([0, 0, 1, 3, 10, 40])))
    matrix = matrix + np.eye(k, dtype=int) * draw(st.sampled_from([0, 5, 200]))
    matrix[:, 0] += ~matrix.any(axis=1)
    counts = draw(arrays(int, (3, k), elements=st.sampled_from([0, 1, 7, 60, 500, 10**6])))
    return matrix, counts


@st.composite
def scored_items(draw):
    """True classes and probabilities of a test set, and the probabilities of a target."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    k, skill = draw(st.integers(2, 4)), draw(st.sampled_from([0.0, 1.0, 8.0]))
    n_test, n_target = draw(st.sampled_from([2, 9, 60])), draw(st.sampled_from([1, 12, 200]))
    y = np.concatenate(
        [np.arange(k * n_test) % k, rng.integers(draw(st.integers(1, k)), size=n_target)]
    )
    scores = np.exp(skill * np.eye(k)[y] + rng.normal(size=(len(y), k)))
    scores /= scores.sum(axis=1, keepdims=True)
    return y[: k * n_test], scores[: k * n_test], scores[k * n_test :]


def check_coherent(result, totals):
    slack = 1e-9 * (1 + np.max(totals, initial=0))
    assert (result.class_sizes >= 0).all()
    assert (result.error_decomposition >= 0).all()
    assert_allclose(result.class_sizes.sum(axis=-1), totals, atol=slack)
    assert_allclose(result.error_decomposition.sum(axis=-1), result.class_sizes, atol=slack)
    assert_allclose(result.error_decomposition.sum(axis=-2), result.output_counts, atol=slack)
    totals = np.asarray(totals)[..., None]
    for scope in ("sample", "population"):
        cells = result.output_counts[..., None, :] if scope == "sample" else totals[..., None]
        for of, most in zip(QUANTITIES, (totals, 1, cells, 1), strict=True):
            estimate = getattr(result, of)
            low, high = np.moveaxis(result.confidence_intervals(of=of, scope=scope), -1, 0)
            holds = (low >= 0) & (low <= estimate) & (estimate <= high) & (high <= most + slack)
            assert (holds | np.isnan(estimate)).all(), (of, scope)


def check_questions(result):
    """For a result with groups, of which some may be empty."""
    totals, grades = result.output_counts.sum(axis=1), np.arange(len(result.classes)) ** 2
    draws = result.draws(6, random_state=0)
    assert (draws >= 0).all()
    assert_allclose(draws.sum(axis=2) - totals, 0, atol=1e-6)
    for scope in ("sample", "population"):
        metrics = result.performance(scope=scope)
        means = result.mean(grades).to_frame(scope=scope)[totals > 0]
        for frame, most in ((metrics.dropna(subset="estimate"), 1), (means, grades[-1])):
            steps = np.diff(frame[["low", "estimate", "high"]], prepend=0, append=most)
            assert (steps >= -1e-9).all()
    trend = result.trend(scope="population")
    assert np.isfinite([*trend.confidence_intervals().T, trend.pvalues]).all()
    check_coherent(result.total(by=dict.fromkeys(result.index, "all")), totals.sum(keepdims=True))
    if len(grades) > 2:
        check_coherent(result.merge({"both": result.classes[:2]}), totals)


def with_test_set(counts, matrix, options):
    """A target holds any test set that was drawn from it."""
    return counts + matrix.sum(axis=0) * (options["test_set"] == "from_target")


def summary(result):
    """Everything about each class, with a row for each class."""
    intervals = result.confidence_intervals()
    return np.column_stack([result.class_sizes, result.standard_errors, intervals])


@seeded
@given(problems(), SETTINGS)
def test_answers_from_counts_are_coherent(problem, options):
    matrix, counts = problem
    model = ErrorModel.from_confusion_matrix(matrix, rows="true", **options)
    counts = with_test_set(counts, matrix, options)
    check_coherent(result := model.quantify_counts(counts), counts.sum(axis=1))
    check_questions(result)


@seeded
@given(scored_items(), SETTINGS)
def test_answers_from_probabilities_are_coherent(items, options):
    y, test, target = items
    check_coherent(ErrorModel.from_probabilities(y, test, **options).quantify(target), len(target))


@seeded
@given(scored_items(), SETTINGS, st.integers(1, 7), st.booleans(), st.booleans())
def test_answers_for_natural_groups_are_coherent(items, options, n_keys, by_labels, audited):
    y, test, target = items
    keys, by = np.arange(len(y)) // 3 % n_keys, np.arange(len(target)) % 3
    model = ErrorModel.from_probabilities(y, test, by=keys, **options)
    audit = np.where(np.arange(len(target)) < 5, target.argmin(axis=1), np.nan) if audited else None
    result = model.quantify(target.argmax(axis=1) if by_labels else target, by=by, audit=audit)
    check_coherent(result, np.bincount(by))
    check_coherent(result.total(), len(target))
    if len(target) > 1:
        check_questions(result)


@seeded
@given(problems(), SETTINGS)
def test_a_group_gets_what_it_would_get_alone(problem, options):
    assume(options["test_set"] == "separate")  # a test set cannot lie within each of the groups
    matrix, counts = problem
    model = ErrorModel.from_confusion_matrix(matrix, rows="true", **options)
    together = model.quantify_counts(counts, same_error_rates=True)
    for group, own in enumerate(counts):
        alone = model.quantify_counts(own)
        assert_allclose(summary(together[group]), summary(alone), atol=1e-5 * own.sum())


@seeded
@given(scored_items())
def test_a_group_of_scored_items_gets_what_it_would_get_alone(items):
    y, test, target = items
    model, by = ErrorModel.from_probabilities(y, test), np.arange(len(target)) % 2
    together = model.quantify(target, by=by, same_error_rates=True)
    assert_allclose(summary(together[0]), summary(model.quantify(target[by == 0])), atol=1e-4)
    assert_allclose(summary(together.total()), summary(model.quantify(target)), atol=1e-4)


@seeded
@given(problems(), SETTINGS, st.randoms(use_true_random=False))
def test_renaming_and_reordering_classes_changes_nothing_else(problem, options, random):
    matrix, (counts, *_) = problem
    counts = with_test_set(counts, matrix, options)
    order = np.array(random.sample(range(len(matrix)), len(matrix)))
    plain = ErrorModel.from_confusion_matrix(matrix, rows="true", **options)
    renamed = ErrorModel.from_confusion_matrix(
        matrix[order][:, order], rows="true", labels=[f"class {i}" for i in order], **options
    )
    assert_allclose(
        summary(renamed.quantify_counts({f"class {i}": n for i, n in enumerate(counts)})),
        summary(plain.quantify_counts(counts))[order],
        atol=1e-4 * counts.sum(),
    )


@seeded
@given(scored_items())
def test_reordering_scored_rows_and_classes_changes_nothing_else(items):
    y, test, target = items
    plain = ErrorModel.from_probabilities(y, test).quantify(target)
    mirrored = ErrorModel.from_probabilities(y.max() - y[::-1], test[::-1, ::-1])
    assert_allclose(summary(mirrored.quantify(target[::-1, ::-1]))[::-1], summary(plain), atol=1e-3)


@seeded
@given(problems())
def test_ratio_to_tp_equals_misclassification(problem):
    matrix, (counts, *_) = problem
    assume(matrix.diagonal().all() and np.linalg.cond(matrix) < 1e6)
    by_ratios, by_rates = (
        ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate", method=method)
        for method in ("ratio_to_tp", "misclassification")
    )
    ratios = matrix / matrix.diagonal()[:, None]
    cells = np.linalg.solve(ratios.T, counts)[:, None] * ratios  # equations (8) and (9)
    assert_allclose(by_ratios.error_rates, ratios)
    assert by_rates.determinant == pytest.approx(
        by_ratios.determinant * by_rates.error_rates.diagonal().prod()
    )
    for model in (by_ratios, by_rates):
        result = model.quantify_counts(counts)
        assert_allclose(result.unconstrained_class_sizes, cells.sum(axis=1), atol=1e-4)
        if (cells >= 0).all():
            assert_allclose(result.error_decomposition, cells, atol=1e-4)


def test_defaults_draw_no_random_numbers(monkeypatch):
    scores = np.random.default_rng(0).dirichlet([1, 1, 1], 90)
    monkeypatch.setattr(np, "random", None)
    model = ErrorModel.from_probabilities(np.arange(90) % 3, scores)
    first, second = (summary(model.quantify(scores[:40])) for _ in range(2))
    assert (first == second).all()
