from enum import Enum

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from skbiascorr import ErrorModel, quantify_audited

TRUE = np.repeat([0, 1], 10)
PREDICTED = np.repeat([0, 1, 0, 1], [8, 2, 1, 9])
TARGET = np.repeat([1, 0], [69, 31])
Kind, TextKind = Enum("Kind", "a b"), Enum("TextKind", {"a": "a", "b": "b"}, type=str)


def text(codes):
    return np.array(["a", "b"])[codes].tolist()


FORMS = {
    "list": lambda codes: codes.tolist(),
    "one and two": lambda codes: codes + 1,
    "minus one and one": lambda codes: (2 * codes - 1).astype(np.int8),
    "far apart": lambda codes: codes * 10**12,
    "unsigned": lambda codes: codes.astype(np.uint64),
    "booleans": lambda codes: codes.astype(bool),
    "floats": lambda codes: codes.astype(np.float32),
    "halves": lambda codes: codes + 0.5,
    "column": lambda codes: codes[:, None],
    "text": text,
    "enum": lambda codes: [Kind[label] for label in text(codes)],
    "text enum": lambda codes: [TextKind[label] for label in text(codes)],
    "text array": lambda codes: np.array(text(codes)),
    "variable-width text": lambda codes: np.array(text(codes), np.dtypes.StringDType()),
    "objects": lambda codes: np.array(text(codes), object),
    "pandas text": lambda codes: pd.Series(text(codes), index=np.arange(len(codes))[::-1]),
    "pandas nullable": lambda codes: pd.Series(codes, dtype="Int64"),
    "pandas categorical": lambda codes: pd.Series(pd.Categorical(text(codes), ["z", "b", "a"])),
    "pandas ordered": lambda codes: pd.Categorical(text(codes), ["a", "z", "b"], ordered=True),
    "pandas index": lambda codes: pd.Index(text(codes)),
    "pandas frame": lambda codes: pd.DataFrame({"label": text(codes)}),
    "arrow numbers": pa.array,
    "arrow booleans": lambda codes: pa.array(codes == 1),
    "arrow text": lambda codes: pa.chunked_array([text(codes[:5]), text(codes[5:])]),
    "arrow dictionary": lambda codes: pa.chunked_array(
        [pa.array(text(part)).dictionary_encode() for part in (codes[:5], codes[5:])]
    ),
    "arrow table": lambda codes: pa.table({"label": text(codes)}),
    "pandas with arrow": lambda codes: pd.Series(text(codes), dtype=pd.ArrowDtype(pa.string())),
    "polars numbers": pl.Series,
    "polars booleans": lambda codes: pl.Series(codes == 1),
    "polars text": lambda codes: pl.Series(text(codes)),
    "polars categorical": lambda codes: pl.Series(text(codes), dtype=pl.Categorical),
    "polars enum": lambda codes: pl.Series(text(codes), dtype=pl.Enum(["z", "b", "a"])),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_label_gives_the_same_numbers(form):
    model = ErrorModel.from_predictions(form(TRUE), form(PREDICTED))
    assert_allclose(model.quantify(form(TARGET)).class_sizes, [30, 70])


@pytest.mark.parametrize("container", [np.array, pl.Series])
def test_a_rare_label_in_a_long_column_of_text_is_counted(container):
    labels = np.array(["b", "d"] * 20_000)
    labels[[3, 5, 7]] = "a", "c", "e"
    model = ErrorModel.from_predictions(labels, labels)
    assert_allclose(model.quantify(container(labels)).output_counts, [1, 20_000, 1, 19_997, 1])


def test_one_and_one_point_zero_are_the_same_class():
    model = ErrorModel.from_predictions(TRUE * 1.0, PREDICTED)
    assert_allclose(model.quantify(TARGET.astype(bool)).class_sizes, [30, 70])
    assert_allclose(model.quantify_counts({1.0: 69, 0: 31}).class_sizes, [30, 70])


@pytest.mark.parametrize(("true", "output"), [("Cat", "cat "), ("1", 1), (1, "1.0")])
def test_two_spellings_are_both_shown(true, output):
    both = f"{output!r}.*{true!r}"
    with pytest.raises(ValueError, match=both):
        ErrorModel.from_predictions([true, "dog"], [output, "dog"])
    with pytest.raises(ValueError, match=both):
        ErrorModel.from_predictions([true, "dog"], [output, "dog"], labels=[true, "dog"])
    model = ErrorModel.from_predictions([true, "dog"], [true, "dog"])
    with pytest.raises(ValueError, match=both):
        model.quantify([output, "dog"])


def test_a_tables_text_matches_the_number_that_it_spells_but_not_another_case():
    for true, key in (("1", 1), (1, "1.0")):
        model = ErrorModel.from_predictions([true, "dog"], [true, "dog"])
        assert_allclose(model.quantify_counts({key: 7}).output_counts, [7, 0])
    with pytest.raises(ValueError, match=r"'dog '.*'dog'"):
        model.quantify_counts({"dog ": 1})


def test_a_stray_spelling_among_the_true_labels_is_no_new_class():
    with pytest.raises(ValueError, match=r"'cat '.*'cat'"):
        ErrorModel.from_predictions(["cat", "cat ", "dog"], ["cat", "cat", "dog"])


def test_classes_may_differ_in_case_alone_if_the_classifier_agrees():
    assert list(ErrorModel.from_predictions(["a", "A"], ["a", "A"]).classes) == ["A", "a"]


@pytest.mark.parametrize(
    "gappy",
    [
        [0, None, 1, None],
        [0, float("nan"), 1, float("nan")],
        [0, pd.NA, 1, None],
        np.array([0, np.nan, 1, np.nan]),
        pa.array([0, None, 1, None]),
        pa.array([0, None, 1, None]).dictionary_encode(),
        pd.Series([0, None, 1, None], dtype="Int64"),
        pd.Series([0, None, 1, None], dtype="category"),
        pl.Series([0, None, 1, None]),
        pl.Series([False, None, True, None]),
        [0, "", 1, " "],
    ],
)
def test_missing_labels_are_counted_and_located(gappy):
    whole = [0, 0, 1, 1]
    for name, call in {
        "y_true": lambda: ErrorModel.from_predictions(gappy, whole),
        "y_pred": lambda: ErrorModel.from_predictions(whole, gappy),
        "outputs": lambda: ErrorModel.from_predictions(whole, whole).quantify(gappy),
    }.items():
        with pytest.raises(ValueError, match=f"{name} has 2 missing .* position 1"):
            call()


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_missing_text_in_polars_is_found(dtype):
    with pytest.raises(ValueError, match=r"1 missing .* position 2"):
        ErrorModel.from_predictions(pl.Series(["a", "b", None], dtype=dtype), ["a", "b", "b"])


def test_a_class_absent_from_the_target_keeps_its_place():
    labels = list("abc") * 50
    result = ErrorModel.from_predictions(labels, labels).quantify(["c", "a", "c"])
    assert_allclose(result.class_sizes, [1, 0, 2])
    assert result.confidence_intervals()[1, 0] == 0


@pytest.mark.parametrize("stranger", [2, -1, "unsure"])
def test_an_output_that_the_test_set_never_had_is_named(stranger):
    with pytest.raises(ValueError, match=f"has {stranger!r}, which the test set never had"):
        ErrorModel.from_predictions(TRUE, PREDICTED).quantify([0, 1, stranger])


def test_a_class_without_test_items_gets_both_remedies():
    with pytest.raises(ValueError, match=r"true class is 'c'.*Label some.*out of `labels`"):
        ErrorModel.from_predictions(["a", "b", "b"], ["a", "b", "c"])


@pytest.mark.parametrize(
    ("y_true", "y_pred", "labels", "message"),
    [
        ([0, 1, 2], [0, 1, 2], [0, 1], "y_true has 2, which labels leaves out"),
        (["a", "b"], [0, 1], None, "none of the true classes"),
        ([0, 1], [0, 1], [0, 1, 1], "more than once"),
        ([0, 0], [0, 0], None, "at least two classes"),
        ([], [], None, "at least two classes"),
        ([0, 1], [0, 1, 1], None, "y_pred has 3 entries for 2 items"),
        ([0, 1], np.eye(2), None, "one label for each item"),
        (np.linspace(0, 1, 10**5), np.linspace(0, 1, 10**5), None, "limit is 5,000 classes"),
    ],
)
def test_unusable_test_sets_are_explained(y_true, y_pred, labels, message):
    with pytest.raises(ValueError, match=message):
        ErrorModel.from_predictions(y_true, y_pred, labels=labels)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("names", [(0, 1), (-3, 2**24), (2**24 - 1, 2**24), (0.5, 1)])
def test_nan_among_numbers_marks_the_items_that_have_no_label(names, dtype):
    outputs = np.repeat(names, [60, 40]).astype(dtype)
    audit = np.where(np.arange(100) % 4, np.nan, np.roll(outputs, 8)).astype(dtype)
    expected = quantify_audited(outputs.tolist(), [None if x != x else x for x in audit.tolist()])
    found = quantify_audited(outputs, audit)
    assert found.classes.tolist() == list(names)
    assert_allclose(found.error_decomposition, expected.error_decomposition)
