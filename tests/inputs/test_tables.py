import io
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from skbiascorr import ErrorModel

TRUE, PREDICTED = ["a"] * 10 + ["b"] * 10, list("aaaaaaaabb" + "abbbbbbbbb")
TARGET = ["b"] * 69 + ["a"] * 31
MODEL = ErrorModel.from_predictions(TRUE, PREDICTED)
CSV = "true,b,a\nb,9,1\na,2,8\n"


@pytest.mark.parametrize(
    "counts",
    [
        [31, 69],
        np.array([31.0, 69.0]),
        {"b": 69, "a": 31},
        Counter(TARGET),
        np.unique(TARGET, return_counts=True),
        pd.Series(TARGET).value_counts().to_frame(),
        pd.Series(TARGET).value_counts(),
        pd.Series(TARGET).value_counts().reset_index(),
        pd.DataFrame({"label": TARGET}).value_counts(),
        pd.Series(pd.Categorical(TARGET, ["unused", "a", "b"])).value_counts(),
        pl.Series("label", TARGET).value_counts(),
    ],
)
def test_counts_are_matched_by_label(counts):
    assert_allclose(MODEL.quantify_counts(counts).class_sizes, [30, 70])


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame([[2, 8], [9, 1]], index=["a", "b"], columns=["b", "a"]),
        pd.DataFrame([[9, 1], [2, 8]], columns=["b", "a"]),
        pd.crosstab(pd.Series(TRUE), pd.Series(PREDICTED)),
        pd.crosstab(pd.Series(TRUE), pd.Series(PREDICTED), margins=True),
        pd.read_csv(io.StringIO(CSV)),
        pd.read_csv(io.StringIO(CSV), index_col=0),
        pl.read_csv(CSV.encode()),
        {"b": {"b": 9, "a": 1}, "a": {"a": 8, "b": 2}},
    ],
)
def test_a_labelled_confusion_table_is_matched_by_label(table):
    model = ErrorModel.from_confusion_matrix(table, rows="true", test_set="separate")
    assert_allclose(model.quantify_counts({"b": 69, "a": 31}).class_sizes, [30, 70])


@pytest.mark.parametrize(
    "table",
    [
        pd.read_csv(io.StringIO("true,1,0\n0,2,8\n1,9,1\n")),
        pd.read_csv(io.StringIO("true,1,0\n0,2,8\n1,9,1\n"), index_col=0),
        pl.read_csv(b"true,1,0\n0,2,8\n1,9,1\n"),
        pd.DataFrame([[2, 8], [9, 1]], columns=[1, 0], index=[0, 1]),
        pd.DataFrame([[8, 2], [1, 9]]),
        pl.DataFrame(np.array([[8, 2], [1, 9]])),
    ],
)
def test_a_table_of_numbered_classes_is_matched_too(table):
    model = ErrorModel.from_confusion_matrix(table, rows="true", test_set="separate")
    assert_allclose(model.quantify_counts({1: 69, 0: 31}).class_sizes, [30, 70])


def test_numpys_unique_counts_of_numbers_are_not_two_groups():
    model = ErrorModel.from_confusion_matrix([[8, 2], [1, 9]], rows="true", test_set="separate")
    counts = np.unique(np.repeat([0, 1], [31, 69]), return_counts=True)
    assert model.quantify_counts(counts).class_sizes.round().tolist() == [30, 70]


def test_rows_may_be_predictions():
    model = ErrorModel.from_confusion_matrix(
        [[8, 1], [2, 9]], rows="predicted", test_set="separate"
    )
    assert_allclose(model.confusion_matrix, MODEL.confusion_matrix)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([0.31, 0.69], "whole numbers of items"),
        (pd.Series(TARGET).value_counts(normalize=True), "whole numbers of items"),
        ([31, -1], "1 negative"),
        ({"a": np.nan, "b": 1}, "1 NaN"),
        ([1, 2, 3], "one number for each of the 2 outputs"),
        ({"a": 1, "c": 2}, "has 'c', which the test set never had"),
    ],
)
def test_unusable_counts_are_explained(counts, message):
    with pytest.raises(ValueError, match=message):
        MODEL.quantify_counts(counts)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.8, 0.2], [0.1, 0.9]], "Intervals depend on how many items"),
        ([[8, 2], [0, 0]], "no item whose true class is 1"),
        ([8, 2], "must be a table"),
        (
            pd.DataFrame([[8, 2], [1, 9]], index=["Cat", "dog"], columns=["cat", "dog"]),
            "'cat'.*'Cat'",
        ),
    ],
)
def test_unusable_matrices_are_explained(matrix, message):
    with pytest.raises(ValueError, match=message):
        ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate")


def test_too_many_cells_are_refused():
    model = ErrorModel.from_confusion_matrix(np.eye(500), rows="true", test_set="separate")
    with pytest.raises(ValueError, match="limit is 100,000,000"):
        model.quantify(np.zeros(1000, int), by=np.arange(1000))
