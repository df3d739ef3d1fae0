import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from skbiascorr import ErrorModel, IdentifiabilityWarning

NAMES = np.array(["a", "b", "c"])


def classify(sizes, seed):
    y = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(y), len(sizes)))
    return NAMES[y], softmax(2 * (2 * np.eye(len(sizes))[y] + noise), axis=1)


Y, TEST = classify([300, 300, 300], 0)
TARGET = classify([100, 300, 600], 1)[1]
MODEL = ErrorModel.from_probabilities(Y, TEST)
EXPECTED = MODEL.quantify(TARGET).class_sizes


def test_probabilities_give_narrower_intervals_than_labels():
    from_labels = MODEL.quantify(NAMES[TARGET.argmax(axis=1)]).confidence_intervals()
    intervals = MODEL.quantify(TARGET).confidence_intervals()
    assert (np.diff(intervals) < np.diff(from_labels)).all()
    assert_allclose(EXPECTED, [100, 300, 600], atol=30)


@pytest.mark.parametrize(
    ("form", "tolerance"),
    [
        (lambda scores: scores.tolist(), 1e-9),
        (lambda scores: pd.DataFrame(scores), 1e-9),
        (lambda scores: pd.DataFrame(scores, columns=NAMES)[["c", "a", "b"]], 1e-6),
        (lambda scores: pl.DataFrame(scores, schema=list(NAMES)).select("b", "c", "a"), 1e-6),
        (lambda scores: scores.astype(np.float32), 0.01),
        (lambda scores: scores.round(2), 8),
    ],
)
def test_every_form_of_probabilities_gives_the_same_numbers(form, tolerance):
    model = ErrorModel.from_probabilities(Y, form(TEST))
    assert_allclose(model.quantify(form(TARGET)).class_sizes, EXPECTED, atol=tolerance)


def test_a_targets_frame_is_matched_to_the_test_sets_columns():
    frame = pd.DataFrame(TARGET, columns=NAMES)[["c", "a", "b"]]
    assert_allclose(MODEL.quantify(frame).class_sizes, EXPECTED)
    reversed_model = ErrorModel.from_probabilities(Y, TEST[:, ::-1], columns=NAMES[::-1])
    assert_allclose(reversed_model.quantify(frame).class_sizes, EXPECTED)
    assert_allclose(reversed_model.quantify(TARGET[:, ::-1]).class_sizes, EXPECTED)


def test_an_array_follows_the_classes_whatever_the_order_of_the_test_sets_frame():
    frame = pd.DataFrame(TEST, columns=NAMES)[["c", "a", "b"]]
    with pytest.warns(UserWarning, match="read in the order 'a', 'b', 'c'"):
        result = ErrorModel.from_probabilities(Y, frame).quantify(TARGET)
    assert_allclose(result.class_sizes, EXPECTED)
    model = ErrorModel.from_probabilities(Y, frame, columns=frame.columns)
    assert_allclose(model.quantify(TARGET[:, [2, 0, 1]]).class_sizes, EXPECTED)


def test_columns_with_other_names_need_their_classes_listed():
    test, target = (pd.DataFrame(scores, columns=["pa", "pb", "pc"]) for scores in (TEST, TARGET))
    with pytest.raises(ValueError, match="list their classes in columns="):
        ErrorModel.from_probabilities(Y, test)
    model = ErrorModel.from_probabilities(Y, test, columns=NAMES)
    assert_allclose(model.quantify(target[["pc", "pa", "pb"]]).class_sizes, EXPECTED)


def test_one_column_serves_two_classes():
    (y, test), (_, target) = classify([100, 100], 0), classify([50, 250], 1)
    expected = ErrorModel.from_probabilities(y, test).quantify(target).class_sizes
    for form in (
        lambda scores: scores[:, 1],
        lambda scores: scores[:, 1:],
        lambda scores: pd.DataFrame({"score": scores[:, 1]}),
        lambda scores: pd.DataFrame({"a": scores[:, 0]}),
        lambda scores: pd.Series(scores[:, 0], name="a"),
    ):
        model = ErrorModel.from_probabilities(y, form(test))
        assert_allclose(model.quantify(form(target)).class_sizes, expected, atol=1e-4)
        assert_allclose(model.quantify(target).class_sizes, expected, atol=1e-4)


def test_exact_zeros_and_ones_give_the_answer_of_their_labels():
    test, target = (np.eye(3)[scores.argmax(axis=1)] for scores in (TEST, TARGET))
    expected = MODEL.quantify_counts(target.sum(axis=0)).class_sizes
    sizes = ErrorModel.from_probabilities(Y, test).quantify(target).class_sizes
    assert_allclose(sizes, expected, atol=5)


@pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
def test_a_class_that_the_classifier_cannot_output_is_named():
    hits = []
    for seed in range(0, 120, 2):
        test, target = (
            softmax(np.log(classify(sizes, seed + offset)[1][:, :2]), axis=1)
            for offset, sizes in enumerate([[300, 300, 300], [100, 300, 600]])
        )
        model = ErrorModel.from_probabilities(Y, test, columns=["a", "b"])
        with pytest.warns(IdentifiabilityWarning, match="'c'"):
            low, high = model.quantify(target).confidence_intervals()[2]
        hits.append(low <= 600 <= high)
    assert np.mean(hits) >= 0.85


def test_a_column_without_test_items_is_refused_unless_it_is_an_output_only():
    y, scores = Y[Y != "c"], TEST[Y != "c"]
    with pytest.raises(ValueError, match="no item whose true class is 'c'"):
        ErrorModel.from_probabilities(y, scores, columns=NAMES)
    model = ErrorModel.from_probabilities(y, scores, columns=NAMES, labels=["a", "b"])
    assert_allclose(model.quantify(TARGET[:400]).class_sizes, [100, 300], atol=20)


def test_a_decision_rule_must_be_the_same_in_both_sets():
    def decide(scores):
        return NAMES[(scores * [5, 1, 1]).argmax(axis=1)]

    model = ErrorModel.from_probabilities(Y, TEST, y_pred=decide(TEST))
    result = model.quantify(TARGET, y_pred=decide(TARGET))
    assert_allclose(result.output_counts, np.unique(decide(TARGET), return_counts=True)[1])
    with pytest.raises(ValueError, match="pass the target's y_pred"):
        model.quantify(TARGET)
    with pytest.raises(ValueError, match="same decision rule"):
        MODEL.quantify(TARGET, y_pred=decide(TARGET))


def spoil(value):
    return lambda scores: np.where(np.arange(len(scores))[:, None] == 7, value, scores)


@pytest.mark.parametrize(
    ("spoilt", "message"),
    [
        (np.log, "negative.*logits"),
        (lambda scores: 100 * scores, "percentages"),
        (lambda scores: scores / 2, "sums to 0.5"),
        (spoil(np.nan), "3 NaN values, the first in row 7"),
        (spoil(np.inf), "3 infinite values"),
        (lambda scores: np.pad(scores, ((0, 0), (0, 1))), "has 4 columns"),
    ],
)
def test_what_is_no_probability_is_explained(spoilt, message):
    with pytest.raises(ValueError, match=message):
        ErrorModel.from_probabilities(Y, spoilt(TEST))
    with pytest.raises(ValueError, match=message):
        MODEL.quantify(spoilt(TARGET))


def test_a_model_from_labels_points_to_from_probabilities():
    with pytest.raises(ValueError, match="from_probabilities"):
        ErrorModel.from_predictions(Y, Y).quantify(TARGET)


@pytest.mark.parametrize("scored", [0, 1])
def test_naming_a_lone_column_leaves_an_array_in_the_order_of_the_classes(scored):
    rng, names = np.random.default_rng(0), np.array(["fox", "other"])
    classes = np.repeat([0, 1], [50, 150])
    both = rng.dirichlet([1, 1], 200) / 2 + np.eye(2)[classes] / 2
    model = ErrorModel.from_probabilities(names[classes], both[:, scored], columns=[names[scored]])
    for outputs in both, both[:, scored]:
        np.testing.assert_allclose(model.quantify(outputs).output_counts, [50, 150])
