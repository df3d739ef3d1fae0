"""Labels, scores and keys of single items, in the forms that once misled."""

import datetime
import unicodedata
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression

from skbiascorr import (
    BiasCorrectedQuantifier,
    ErrorModel,
    MaxDeterminantSelector,
    quantify_audited,
)

TRUE = np.repeat(["a", "b"], 100)
PREDICTED = np.repeat(["a", "b", "a", "b"], [80, 20, 15, 85])
MODEL = ErrorModel.from_predictions(TRUE, PREDICTED)


def assert_same(found, expected):
    assert_allclose(found.confidence_intervals(), expected.confidence_intervals(), atol=1e-3)


class Predictor:
    def __init__(self, function=np.asarray):
        self.predict = function


@pytest.mark.parametrize("wrap", [lambda own: own, pd.arrays.ArrowExtensionArray, pl.Series])
def test_nulls_in_a_dictionary_column_are_unlabelled(wrap):
    audit = [label if position % 4 == 0 else None for position, label in enumerate(TRUE.tolist())]
    column = wrap(pa.array(audit).dictionary_encode())
    assert_same(MODEL.quantify(PREDICTED, audit=column), MODEL.quantify(PREDICTED, audit=audit))
    assert_same(quantify_audited(PREDICTED, column), quantify_audited(PREDICTED, audit))


@pytest.mark.parametrize(
    "convert",
    [
        pa.array,
        pl.from_pandas,
        lambda times: times.astype(pd.ArrowDtype(pa.timestamp("us", "Europe/Berlin"))),
        lambda times: [
            time.to_pydatetime().astimezone(ZoneInfo("Europe/Berlin")) for time in times
        ],
        lambda times: pd.Series([time.to_pydatetime() for time in times], dtype=object),
    ],
)
def test_zoned_times_give_the_groups_that_pandas_gives(convert):
    hours = pd.date_range("2024-10-26 22:00", periods=5, freq="h", tz="UTC")
    times = pd.Series(hours.tz_convert("Europe/Berlin")[np.arange(200)[::-1] % 5])
    found, expected = (MODEL.quantify(PREDICTED, by=by) for by in (convert(times), times))
    assert list(map(str, found.index)) == list(map(str, expected.index))
    assert_same(found["2024-10-27T00:00"], expected["2024-10-27T00:00"])
    assert_allclose(found.trend().estimate, expected.trend().estimate, atol=1e-6)


def test_the_repeated_hour_makes_two_strata():
    hour = datetime.datetime(2024, 10, 27, 2, tzinfo=ZoneInfo("Europe/Berlin"))
    codes = (np.arange(200) % 3 == 0).astype(int)
    results = (
        ErrorModel.from_predictions(TRUE, PREDICTED, strata=own).quantify(
            PREDICTED[:150], strata=own[:150]
        )
        for own in ([hour.replace(fold=code) for code in codes.tolist()], codes)
    )
    assert_same(*results)


@pytest.mark.parametrize(
    ("keys", "step"),
    [
        (["2023-12", "2024-01", "2024-03"], "month"),
        (["Dec 2023", "Jan 2024", "Mar 2024"], "month"),
        (["2023Q4", "2024Q1", "2024Q3"], "quarter"),
        (["2020-W53", "2021-W01", "2021-W03"], "week"),
        (["2024-02-28", "2024-02-29", "2024-03-02"], "day"),
        (["9", "10", "12"], "unit"),
    ],
)
def test_a_trend_over_times_that_are_text(keys, step):
    counts = pd.DataFrame({"a": [400, 465, 595], "b": [600, 535, 405]}, keys)
    trend = MODEL.quantify_counts(counts).trend()
    assert_allclose(trend.estimate, [100, -100])
    assert trend.description.endswith(f"per {step}")


def test_dates_that_could_be_read_in_two_ways_are_refused():
    counts = pd.DataFrame({"a": [400, 465], "b": [600, 535]}, ["01/02/2024", "01/03/2024"])
    with pytest.raises(ValueError, match="year first"):
        MODEL.quantify_counts(counts).trend()


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series, pa.array])
def test_composed_and_decomposed_accents_are_one_label(container):
    forms = [unicodedata.normalize(form, "café") for form in ("NFC", "NFD")]

    def spell(labels):
        return container([forms[i % 2] if own == "a" else "tea" for i, own in enumerate(labels)])

    model = ErrorModel.from_predictions(spell(TRUE), spell(PREDICTED))
    assert_array_equal(model.confusion_matrix, MODEL.confusion_matrix)
    assert_same(model.quantify(spell(PREDICTED)), MODEL.quantify(PREDICTED))
    assert_same(model.quantify_counts({forms[1]: 95, "tea": 105}), MODEL.quantify(PREDICTED))
    grouped = model.quantify(spell(PREDICTED), by=spell(np.tile(["a", "a", "b", "b"], 50)))
    assert len(grouped.index) == 2
    assert forms[1] in grouped


def test_symbols_that_differ_in_case_are_distinct():
    true, predicted = ["o", "O", "x"] * 20, ["o", "o", "x"] * 20
    assert ErrorModel.from_predictions(true, predicted).classes.tolist() == ["O", "o", "x"]
    assert_allclose(quantify_audited(predicted, true).class_sizes, 20)


def test_words_that_differ_in_case_are_distinct_once_listed():
    true, predicted = ["polish", "Polish", "x"], ["polish", "polish", "x"]
    with pytest.raises(ValueError, match="list both in `labels`"):
        ErrorModel.from_predictions(true, predicted)
    assert len(ErrorModel.from_predictions(true, predicted, labels=true).classes) == 3


def test_sections_with_the_same_value_are_distinct_strata():
    results = (
        ErrorModel.from_predictions(TRUE, PREDICTED, strata=[first, "2.1"] * 100).quantify(
            PREDICTED, strata=[first, new] * 100
        )
        for first, new in (("1.1", "1.10"), ("1.1", "new"))
    )
    assert_same(*results)


def test_grades_for_a_boolean_truth_are_no_class():
    rng = np.random.default_rng(0)
    truth = rng.random(600) < 0.4
    grades = 1 + rng.binomial(4, np.where(truth, 0.75, 0.25))
    words = np.char.add("grade ", grades.astype(str))
    expected = ErrorModel.from_predictions(truth, words, labels=[False, True]).quantify(words[:300])
    for model in (
        ErrorModel.from_predictions(truth, grades),
        ErrorModel.from_predictions(truth, grades * 1.0, labels=[False, True]),
        BiasCorrectedQuantifier(Predictor()).fit(grades, truth).error_model_,
    ):
        assert list(map(repr, model.outputs.tolist())) == ["False", "True", "1", "2", "3", "4", "5"]
        assert_same(model.quantify(grades[:300]), expected)
        assert_same(model.quantify_counts(pd.Series(grades[:300]).value_counts()), expected)
    audit = np.where(np.arange(600) < 200, truth, None)
    assert_same(
        quantify_audited(grades, audit), quantify_audited(words, audit, classes=[False, True])
    )


def fraud(n_items=400):
    rng = np.random.default_rng(0)
    scores = expit(rng.normal(-1, 2, n_items))
    return np.where(rng.random(n_items) < scores, "fraud", "normal"), scores


def test_the_test_set_shows_which_class_a_score_is_for():
    y, scores = fraud()
    both = np.column_stack([scores, 1 - scores])
    expected = ErrorModel.from_probabilities(y, both).quantify(both)
    for own in (scores, 1 - scores):
        result = ErrorModel.from_probabilities(y, own).quantify(own)
        assert_array_equal(result.output_counts, expected.output_counts)
        assert_same(result, expected)
    audit = np.where(np.arange(400) < 100, y, None)
    assert_array_equal(quantify_audited(scores, audit).output_counts, expected.output_counts)


def test_a_score_that_shows_no_direction_must_be_named():
    y, scores = ["fraud", "normal"] * 4, [0.9, 0.9, 0.8, 0.8, 0.7, 0.6, 0.2, 0.3]
    with pytest.raises(ValueError, match=r"columns=\['fraud'\]"):
        ErrorModel.from_probabilities(y, scores)
    model = ErrorModel.from_probabilities(y, scores, columns=["fraud"])
    assert_array_equal(model.confusion_matrix, [[3, 1], [3, 1]])


@pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
def test_what_the_top_probabilities_leave_is_shared_among_the_other_classes():
    rng = np.random.default_rng(0)
    y = np.arange(800) % 8
    scores = softmax(rng.normal(size=(800, 8)) + 2 * np.eye(8)[y], axis=1)
    top = np.where(scores >= np.sort(scores)[:, -5:-4], scores, 0)
    top[:5] = 0
    whole = np.array([np.where(row, row, (1 - row.sum()) / (row == 0).sum()) for row in top])
    assert_same(*(ErrorModel.from_probabilities(y, own).quantify(own) for own in (top, whole)))
    classifier = Predictor(lambda X: X.argmax(axis=1))
    classifier.predict_proba = np.asarray
    quantifier = BiasCorrectedQuantifier(classifier).fit(top, y)
    assert_same(quantifier.quantify(top), ErrorModel.from_probabilities(y, whole).quantify(whole))


@pytest.mark.parametrize(
    "quantify",
    [
        lambda: ErrorModel.from_predictions(
            ["owl"] * 100, ["owl"] * 100, test_set="from_target"
        ).quantify(["owl"] * 5000),
        lambda: ErrorModel.from_predictions(
            [True] * 100, [True] * 100, test_set="from_target"
        ).quantify_counts({True: 5000}),
        lambda: ErrorModel.from_probabilities(
            [1] * 100, [0.9] * 100, test_set="from_target"
        ).quantify([0.9] * 5000),
        lambda: ErrorModel.from_confusion_matrix(
            [[100, 0], [0, 0]], rows="predicted", test_set="from_target"
        ).quantify_counts([5000, 0]),
        lambda: ErrorModel.from_confusion_matrix(
            {"owl": {"owl": 100}}, rows="predicted", test_set="from_target", labels=["owl", "wind"]
        ).quantify_counts({"owl": 5000}),
        lambda: quantify_audited([0.9] * 5000, ["owl"] * 100 + [None] * 4900),
        lambda: quantify_audited(["owl"] * 5000, ["owl"] * 100 + [None] * 4900),
    ],
)
def test_a_checked_sample_in_which_every_detection_was_right(quantify):
    result = quantify()
    found = result.class_sizes.argmax()
    assert result.class_sizes[found] == pytest.approx(5000)
    exact = 5000 * binomtest(100, 100).proportion_ci().low
    assert_allclose(result.confidence_intervals()[found], [exact, 5000], rtol=0.01)
    assert "5,000" in str(result)


def test_a_separate_test_set_of_one_class_is_pointed_to_from_target():
    with pytest.raises(ValueError, match='test_set="from_target"'):
        ErrorModel.from_predictions(["owl"] * 100, ["owl"] * 100)


@pytest.mark.parametrize("by", [None, np.arange(300) % 2])
def test_an_audit_counts_labels_and_outputs_that_the_test_set_lacks(by):
    outputs = np.repeat(["a", "b", "d"], 100)
    truth = np.where(np.arange(300) % 4 == 0, "c", outputs)
    audit = np.where(np.arange(300) % 5 == 0, truth, None)
    quantifier = BiasCorrectedQuantifier(Predictor()).fit(PREDICTED, TRUE)
    expected = quantify_audited(outputs, audit, by=by, classes=["a", "b", "d", "c"])
    for source in (MODEL, quantifier):
        result = source.quantify(outputs, audit=audit, by=by)
        assert result.classes.tolist() == ["a", "b", "d", "c"]
        assert_same(result, expected)
    assert MODEL.classes.tolist() == ["a", "b"]


def test_an_audit_of_probabilities_finds_a_new_class():
    y, scores = fraud()
    audit = np.where(np.arange(400) % 10 == 0, "refund", y)
    result = ErrorModel.from_probabilities(y, scores).quantify(scores, audit=audit)
    assert result.class_sizes[2] == pytest.approx(40)


@pytest.mark.parametrize("audit", [["A", "b"], [0, 1]])
def test_an_audit_in_other_spellings_makes_no_new_classes(audit):
    with pytest.raises(ValueError, match="audit has"):
        MODEL.quantify(PREDICTED, audit=audit * 100)


def test_several_tags_for_each_item_are_shown_the_long_form():
    rng = np.random.default_rng(0)
    truth = rng.random((900, 3)) < [0.2, 0.5, 0.7]
    table = truth ^ (rng.random((900, 3)) < 0.1)
    lists = [np.flatnonzero(row).tolist() for row in truth]
    for call in (
        lambda: ErrorModel.from_predictions(truth, table),
        lambda: ErrorModel.from_predictions(pd.DataFrame(truth), pd.DataFrame(table)),
        lambda: ErrorModel.from_predictions(lists, lists),
        lambda: ErrorModel.from_predictions(pd.Series(map(set, lists)), lists),
        lambda: ErrorModel.from_predictions(pl.Series(lists), lists),
        lambda: ErrorModel.from_probabilities(truth, table * 0.9),
        lambda: ErrorModel.from_predictions(truth[:, 0], table[:, 0]).quantify(table),
        lambda: quantify_audited(table, truth),
        lambda: BiasCorrectedQuantifier(LogisticRegression()).fit(table, truth),
    ):
        with pytest.raises(ValueError, match=r"by=tag.*np\.tile"):
            call()
    tag = np.tile(["x", "y", "z"], len(table))
    model = ErrorModel.from_predictions(np.ravel(truth), np.ravel(table), by=tag)
    result = model.quantify(np.ravel(table), by=tag)
    assert_allclose(result.class_sizes[:, 1], truth.sum(axis=0), atol=25)


@pytest.mark.parametrize("method", ["auto", "probabilistic", "misclassification"])
@pytest.mark.parametrize(
    "predict",
    [lambda p: p, lambda p: p[:, None], lambda p: p.tolist(), lambda p: np.c_[p, 1 - p]],
)
def test_an_object_whose_predict_gives_probabilities(predict, method):
    y, scores = fraud()
    booster = Predictor(predict)
    expected = ErrorModel.from_probabilities(y, scores, method=method).quantify(scores[:200])
    for quantifier in (
        BiasCorrectedQuantifier(booster, method=method),
        MaxDeterminantSelector([booster], method=method),
    ):
        assert_same(quantifier.fit(scores, y).quantify(scores[:200]), expected)
        assert_array_equal(quantifier.predict(scores), np.where(scores > 0.5, "fraud", "normal"))
        assert quantifier.estimators_ == [booster]


def test_predicted_labels_that_are_fractions_stay_labels():
    halves = np.where(PREDICTED == "a", 0.25, 0.5)
    quantifier = BiasCorrectedQuantifier(Predictor()).fit(halves, np.repeat([0.25, 0.5], 100))
    assert_same(quantifier.quantify(halves), MODEL.quantify(PREDICTED))
