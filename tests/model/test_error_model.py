import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import confusion_matrix

from skbiascorr import ErrorModel

MATRIX = np.array([[80, 15, 5], [10, 70, 20], [2, 8, 90]])


def model_of(matrix=MATRIX, **options):
    return ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate", **options)


def test_the_confusion_matrix_is_scikit_learns():
    y_true, y_pred = np.random.default_rng(0).choice(["b", "a", "c"], (2, 100))
    for labels in (None, ["c", "a", "b"]):
        model = ErrorModel.from_predictions(y_true, y_pred, labels=labels)
        assert_array_equal(model.confusion_matrix, confusion_matrix(y_true, y_pred, labels=labels))


def test_misclassification_recovers_any_class_mix():
    truth = np.array([100, 0, 900])[:, None] * MATRIX / 100
    result = model_of().quantify_counts(truth.sum(axis=0))
    assert_allclose(result.error_decomposition, truth, atol=1e-9)


def test_reclassification_splits_each_output_as_the_test_set_does():
    result = model_of([[30, 10], [20, 40]], method="reclassification").quantify_counts([100, 500])
    assert_allclose(result.error_decomposition, [[60, 100], [40, 400]])


def test_auto_follows_the_test_set_and_the_kind_of_output():
    y, scores = [0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]
    assert ErrorModel.from_predictions(y, y).method == "misclassification"
    assert ErrorModel.from_probabilities(y, scores).method == "probabilistic"
    assert ErrorModel.from_predictions(y, y, test_set="from_target").method == "reclassification"


@pytest.mark.parametrize(
    ("matrix", "dominant", "small"),
    [
        (MATRIX, True, True),
        ([[10, 6, 0], [0, 10, 0], [0, 0, 10]], True, False),
        ([[10, 5, 5], [0, 10, 0], [0, 0, 10]], False, False),
    ],
)
def test_conditions_10_and_11(matrix, dominant, small):
    model = model_of(matrix)
    assert (model.is_diagonally_dominant, model.has_small_error_ratios) == (dominant, small)


def test_predicted_variance_matches_a_simulation():
    rng = np.random.default_rng(0)
    mixes = rng.dirichlet(np.ones(3), 20_000)
    rates = rng.multinomial(1000, MATRIX / 100, (20_000, 3)) / 1000
    estimates = np.linalg.solve(rates.mT, (mixes @ MATRIX / 100)[..., None])[..., 0]
    simulated = ((estimates - mixes) ** 2).sum(axis=1).mean()
    assert model_of(10 * MATRIX).predicted_variance == pytest.approx(simulated, rel=0.05)


def test_shrinkage_blends_in_the_raw_counts():
    counts = np.array([300, 300, 400])
    plain, shrunk = (model_of(shrinkage=weight).quantify_counts(counts) for weight in (0, 0.25))
    assert_allclose(shrunk.class_sizes, 0.75 * plain.class_sizes + 0.25 * counts)
    assert_allclose(
        shrunk.error_decomposition, 0.75 * plain.error_decomposition + np.diag(counts) / 4
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("n_test", "sizes", "most"), [(20, [110, 90], 0.7), (5000, [9000, 1000], 1.05)]
)
def test_auto_shrinkage_helps_where_the_correction_is_noise(n_test, sizes, most):
    rng, rates = np.random.default_rng(0), [[0.8, 0.2], [0.2, 0.8]]
    errors = {0: 0, "auto": 0}
    for _ in range(150):
        matrix, counts = rng.multinomial(n_test, rates), rng.multinomial(sizes, rates).sum(axis=0)
        for weight in errors:
            result = model_of(matrix, shrinkage=weight).quantify_counts(counts)
            errors[weight] += ((result.class_sizes - sizes) ** 2).sum()
    assert errors["auto"] < most * errors[0]


def test_an_output_that_is_no_class_is_shared_among_the_classes():
    y_true = ["a"] * 10 + ["b"] * 10
    y_pred = ["a"] * 6 + ["unsure"] * 4 + ["b"] * 9 + ["unsure"]
    model = ErrorModel.from_predictions(y_true, y_pred, labels=["a", "b"])
    result = model.quantify_counts({"a": 60, "b": 180, "unsure": 60})
    assert list(result.outputs) == ["a", "b", "unsure"]
    assert_allclose(result.error_decomposition, [[60, 0, 40], [0, 180, 20]])


def test_a_probabilistic_model_still_serves_labels_and_counts():
    scores = np.random.default_rng(0).random(200)
    y = (scores + np.random.default_rng(1).normal(0, 0.2, 200) > 0.5).astype(int)
    model = ErrorModel.from_probabilities(y, scores)
    expected = ErrorModel.from_predictions(y, scores > 0.5).quantify_counts([30, 70]).class_sizes
    labels = np.repeat([0, 1], [30, 70])
    for result in (
        model.quantify_counts([30, 70]),
        model.quantify(labels),
        model.quantify(labels * 1.0),
    ):
        assert_allclose(result.class_sizes, expected)


def test_a_model_cannot_be_changed_and_pickles():
    matrix = MATRIX.astype(float)
    model = model_of(matrix)
    matrix[0, 0] = 0
    with pytest.raises(AttributeError):
        model.classes = [1, 2, 3]
    with pytest.raises(ValueError, match="read-only"):
        model.error_rates[0, 0] = 0
    assert_allclose(pickle.loads(pickle.dumps(model)).error_rates, MATRIX / 100)


def test_a_result_does_not_follow_later_changes_to_its_inputs_or_arrays():
    outputs = np.repeat([0, 1, 2], [30, 30, 40])
    result = model_of().quantify(outputs)
    sizes, probabilities = result.class_sizes.copy(), result.item_probabilities()
    outputs[:], result.class_sizes[:] = 0, 0
    assert_array_equal(result.class_sizes, sizes)
    assert_array_equal(result.item_probabilities(), probabilities)


def test_an_empty_target_has_no_proportions():
    scores = np.random.default_rng(0).dirichlet([1, 1, 1], 30)
    scored = ErrorModel.from_probabilities(np.arange(30) % 3, scores)
    for result in (
        model_of().quantify([]),
        model_of().quantify_counts({}),
        scored.quantify(scores[:0]),
    ):
        assert_array_equal(result.class_sizes, 0)
        assert_array_equal(result.confidence_intervals(), 0)
        assert np.isnan(result.proportions).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "acc"}, "method must be one of"),
        ({"method": "probabilistic"}, "needs probabilities"),
        ({"shrinkage": 2}, "from 0 to 1"),
        ({"matrix": [[0, 5], [1, 5]], "method": "ratio_to_tp"}, "0 has none"),
        ({"matrix": [[5, 1, 1], [1, 5, 1]], "shrinkage": 0.5}, "every output must be a class"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        model_of(**options)


def test_a_matrix_must_say_what_it_is():
    with pytest.raises(TypeError, match="'rows' and 'test_set'"):
        ErrorModel.from_confusion_matrix(MATRIX)


def test_a_percentage_as_confidence_level_gets_a_suggestion():
    with pytest.raises(ValueError, match=r"Did you mean 0\.95\?"):
        model_of().quantify_counts([30, 30, 40]).confidence_intervals(confidence_level=95)
