"""Confusion matrices as programs save them and people type them."""

import ast
import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skbiascorr import ErrorModel

M = [[80, 20], [15, 85]]
NAMES = ["ham", "spam"]
FRAME = pd.DataFrame(M, NAMES, NAMES)
LONG = [("spam", "ham", 15), ("ham", "ham", 80), ("spam", "spam", 85), ("ham", "spam", 20)]
CODED = [(1, 0, 15), (0, 0, 80), (1, 1, 85), (0, 1, 20)]
TRUE, PREDICTED = (
    pd.Series(np.repeat([row[side] for row in LONG], [row[2] for row in LONG]), name=name)
    for side, name in enumerate(["true", "predicted"])
)
READERS = {
    "pandas": lambda text: pd.read_csv(io.StringIO(text)),
    "index": lambda text: pd.read_csv(io.StringIO(text), index_col=0),
    "polars": lambda text: pl.read_csv(text.encode()),
    "arrow": lambda text: pyarrow.csv.read_csv(io.BytesIO(text.encode())),
}


def learn(matrix, rows="true", test_set="separate", **options):
    return ErrorModel.from_confusion_matrix(matrix, rows=rows, test_set=test_set, **options)


def assert_reads(model, classes, matrix=M):
    assert model.outputs.tolist() == list(classes)
    assert_array_equal(model.confusion_matrix, matrix)


def headless(text, **options):
    return pd.read_csv(io.StringIO(text), header=None, **options)


@pytest.mark.parametrize(
    "matrix",
    [
        pd.DataFrame(M).loc[[1, 0]],
        pd.DataFrame(M)[[1, 0]],
        pd.DataFrame(M).iloc[::-1, ::-1],
        sparse.csr_array(M),
        [[80, 20, 100], [15, 85, 100], [95, 105, 200]],
        [[80, 20], [15, 85], [95, 105]],
        CODED,
        np.array(CODED),
        pl.DataFrame(CODED, ["a", "b", "c"], orient="row"),
        headless("0,80,20\n1,15,85", index_col=0),
        headless("0,80,20\n1,15,85"),
    ],
)
def test_numbered_classes_keep_their_numbers(matrix):
    assert_reads(learn(matrix), [0, 1])


def test_labels_name_a_numbered_frames_codes_or_pick_from_them():
    assert_reads(learn(pd.DataFrame(M).loc[[1, 0]], labels=NAMES), NAMES)
    assert_reads(learn(pd.DataFrame(M), labels=[1, 0]), [1, 0], [[85, 15], [20, 80]])


@pytest.mark.parametrize(
    "matrix",
    [
        pd.crosstab(TRUE, PREDICTED, margins=True, margins_name="Grand Total"),
        pd.crosstab(TRUE, PREDICTED, margins=True, margins_name="Σ").stack(),
        FRAME.assign(**{"Row total": 100}),
        pd.concat([FRAME.sum().to_frame("Gesamt").T, FRAME]),
        pa.Table.from_pandas(FRAME.iloc[::-1]),
        FRAME.reset_index().iloc[::-1],
        FRAME.astype("Int64"),
        FRAME.astype(str),
        READERS["pandas"]("true, ham, spam\n ham , 80, 20\n spam , 15, 85\n"),
        pd.DataFrame(M, NAMES),
        FRAME.to_records(),
        xr.DataArray(FRAME.iloc[::-1]),
        headless("ham,80,20\nspam,15,85", index_col=0),
        headless("ham,80,20,100\nspam,15,85,100"),
        pl.read_csv(b"ham,80,20\nspam,15,85", has_header=False),
        [["ham", 80, 20], ["spam", 15, 85]],
        LONG,
        {row[:2]: row[2] for row in LONG},
        pd.DataFrame(LONG),
        pd.DataFrame(LONG, columns=["x", "y", "n"])[["n", "x", "y"]],
        pl.DataFrame(LONG, ["true", "predicted", "count"], orient="row"),
        pd.concat([TRUE, PREDICTED], axis=1).value_counts(),
        pd.DataFrame(LONG, columns=["x", "y", "n"]).pivot_table(["n"], "x", "y"),
    ],
)
def test_named_classes_are_found_in_any_layout(matrix):
    assert_reads(learn(matrix), NAMES)
    assert_reads(learn(matrix, labels=NAMES[::-1]), NAMES[::-1], [[85, 15], [20, 80]])


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
@pytest.mark.parametrize(
    "text",
    [
        ",1,2,Total\n1,80,20,100\n2,15,85,100\nTotal,95,105,200\n",
        "V_Classified,2,1,Sum\n2,85,15,100\n1,20,80,100\nAll of them,105,95,\n",
        "class,0,1,2\n0,0,0,0\n1,0,80,20\n2,0,15,85\n",
        "class,1,2,\n1,80,20,\n,,,\n2,15,85,\n",
        "map,reference,count\n1,1,80\n1,2,20\n2,1,15\n2,2,85\n",
        "x,y,n\n1,1,30\n1,1,50\n1,2,20\n2,1,15\n2,2,85\n",
        "x,y,n\n1,1,80\n1,2,20\n2,1,15\n2,2,85\nTotal,,200\n",
    ],
)
def test_files_of_coded_classes(text, read):
    for labels in (None, [1, 2]):
        model = learn(read(text), "predicted", "from_target", labels=labels)
        assert model.classes.tolist() == [1, 2]
        assert_allclose(model.quantify_counts({1: 3000, 2: 6000}).class_sizes, [3300, 5700])


@pytest.mark.parametrize("labels", [None, [1, 2], NAMES])
def test_an_array_whose_codes_start_at_one(labels):
    assert_reads(learn(np.pad(M, (1, 0)), labels=labels), labels or [1, 2])
    assert_allclose(learn(np.pad(M, (1, 0))).quantify_counts([0, 670, 330]).class_sizes, [800, 200])


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_rows_and_columns_with_different_codes_are_matched_by_code(read):
    table = read(",1,2,3\n0,1,2,3\n1,80,10,5\n2,10,85,5\n")
    model = learn(table, "predicted", labels=[1, 2, 3])
    assert_reads(model, [1, 2, 3, 0], [[80, 10, 0, 1], [10, 85, 0, 2], [5, 5, 0, 3]])


@pytest.mark.parametrize("read", ["pandas", "polars", "arrow"])
def test_a_first_column_of_counts_is_not_taken_for_labels(read):
    assert_reads(learn(READERS[read]("0,1\n90,10\n1,99\n")), [0, 1], [[90, 10], [1, 99]])


def test_rows_that_may_only_be_numbered_are_refused_with_both_remedies():
    table = READERS["pandas"]("1,0\n85,15\n20,80\n")
    with pytest.raises(ValueError, match=r"or only numbered, beside the labels '1', '0'"):
        learn(table)
    assert_reads(learn(table.set_axis(table.columns, axis="rows"), labels=[0, 1]), [0, 1])
    assert_reads(learn(table.rename_axis("class", axis="rows")), [0, 1], [[15, 85], [80, 20]])


def test_columns_that_may_only_be_numbered_are_refused_with_both_remedies():
    table = pd.DataFrame(M, [1, 2])
    with pytest.raises(ValueError, match=r"columns of matrix may be labelled"):
        learn(table, labels=[1, 2])
    assert_reads(learn(table.set_axis(table.index, axis="columns")), [1, 2])
    confirmed = learn(table.rename_axis("class", axis="columns"), labels=[1, 2])
    assert_reads(confirmed, [1, 2, 0], [[20, 0, 80], [85, 0, 15]])


@pytest.mark.parametrize("names", [["en", "id"], ["map frog", "map turtle"], ["n", "y"]])
def test_classes_may_have_names_that_tables_use_for_other_things(names):
    table = pl.DataFrame({"class": names, names[0]: [80, 15], names[1]: [1, 2]})
    assert_reads(learn(table), names, [[80, 1], [15, 2]])


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
@pytest.mark.parametrize(
    ("text", "named"),
    [
        (
            "OBJECTID,ClassValue,C_1,C_2,Total,U_Accuracy,Kappa\n1,C_1,80,20,100,0.8,0\n"
            "2,C_2,15,85,100,0.85,0\n3,Total,95,105,200,0,0\n4,P_Accuracy,0.842,0.81,0,0.825,0\n"
            "5,Kappa,0,0,0,0,0.65\n",
            "U_Accuracy",
        ),
        (",a,b,UA\na,80,20,80%\nb,15,85,85%\nPA,84%,81%,\n", "PA"),
        (",a,b,UA\na,80,20,80\nb,15,85,85\nPA,84,81,\n", "UA"),
        (",1,2,Total,Right\n1,80,20,100,0.8\n2,15,85,100,0.85\nRight,0.84,0.81,,0.825\n", "Right"),
        (",1,2\n1,80,20\n2,15,85\nKappa,0.65,\n", "Kappa"),
    ],
)
def test_accuracies_are_named_and_the_advised_labels_leave_them_out(text, named, read):
    with pytest.raises(ValueError, match=f"'{named}'.*labels=") as caught:
        learn(read(text))
    labels = ast.literal_eval(re.search(r"labels=(\[.*\])", str(caught.value))[1])
    assert_reads(learn(read(text), labels=labels), labels)


def test_an_output_that_is_no_class_stays_beside_margins_and_accuracies():
    table = READERS["index"](",a,b,unsure,n,recall\na,80,20,7,107,0.75\nb,15,85,3,103,0.83\n")
    assert_reads(learn(table, labels=["a", "b"]), ["a", "b", "unsure"], [[80, 20, 7], [15, 85, 3]])


def test_a_class_is_no_margin_for_its_name_or_for_one_sum():
    names, matrix = ["a", "b", "total"], [[5, 1, 1], [1, 5, 2], [6, 6, 3]]
    assert_reads(learn(pd.DataFrame(matrix, names, names)), names, matrix)


@pytest.mark.parametrize(
    "matrix",
    [
        FRAME.add_prefix("true_", axis=0).add_prefix("pred_", axis=1),
        FRAME.iloc[::-1].add_prefix("Actual ", axis=0).add_suffix(" (predicted)", axis=1),
        pd.DataFrame(M, ["true_0", "true_1"], ["pred_0", "pred_1"]).iloc[:, ::-1],
        pd.DataFrame(M, ["sick", "well"], ["positive", "negative"]),
    ],
)
def test_labels_name_a_table_whose_names_do_not_line_up(matrix):
    with pytest.raises(ValueError, match=r"no label in common.*`labels`"):
        learn(matrix)
    assert_reads(learn(matrix, labels=NAMES), NAMES)


@pytest.mark.parametrize("matrix", [headless("80,20\n15,85"), pl.DataFrame(np.array(M))])
def test_labels_name_a_table_without_names(matrix):
    assert_reads(learn(matrix, labels=NAMES), NAMES)


@pytest.mark.parametrize(
    "matrix",
    [
        pd.crosstab(PREDICTED, TRUE),
        pd.crosstab(PREDICTED.rename("y_pred"), TRUE.rename(None)).reset_index(),
        pd.crosstab(PREDICTED.rename(None), TRUE.rename("Reference")),
        pd.concat([PREDICTED, TRUE], axis=1).value_counts().reset_index(),
        FRAME.T.add_prefix("pred_", axis=0).add_prefix("true_", axis=1),
    ],
)
def test_a_table_that_says_which_way_round_it_is_is_believed(matrix):
    with pytest.raises(ValueError, match='Pass rows="predicted"'):
        learn(matrix, labels=NAMES)
    assert_reads(learn(matrix, "predicted", labels=NAMES), NAMES)


def test_gaps_in_a_pivot_are_zeros():
    table = pd.DataFrame(LONG[1:], columns=["x", "y", "n"]).set_index(["x", "y"])["n"].unstack()
    assert_reads(learn(table), NAMES, [[80, 20], [0, 85]])


def test_a_gap_among_the_hits_must_be_filled_in():
    table = READERS["pandas"](",ham,spam\nham,,20\nspam,15,85\n")
    with pytest.raises(ValueError, match="gap where 'ham' is output correctly"):
        learn(table)
    assert_reads(learn(table.fillna(0)), NAMES, [[0, 20], [15, 85]])


def test_three_rows_of_codes_need_their_count_named():
    table = pd.DataFrame(CODED[1:], columns=["x", "y", "z"])
    with pytest.raises(ValueError, match='name its last column "count"'):
        learn(table)
    assert_reads(learn(table.rename(columns={"z": "count"})), [0, 1], [[80, 20], [0, 85]])


@pytest.mark.parametrize(
    "matrix",
    [
        READERS["pandas"]("ham,80,20\nspam,15,85\n"),
        READERS["pandas"]("80,20\n15,85\n"),
        READERS["pandas"]("Error matrix,,\n,1,2\n1,80,20\n2,15,85\n"),
        READERS["pandas"](";ham;spam\nham;80;20\nspam;15;85\n"),
        READERS["pandas"](',ham,spam\nham,"1,080",20\nspam,15,85\n'),
        headless(",1,2\n1,80,20\n2,15,85\n"),
        headless("class,1,2\n1,80,20\n2,15,85\n"),
        pd.DataFrame(M, columns=NAMES).loc[[1, 0]],
    ],
)
@pytest.mark.parametrize("labels", [None, NAMES, [1, 2]])
def test_a_table_that_was_read_wrongly_is_refused(matrix, labels):
    with pytest.raises(ValueError, match=r"matrix|labels"):
        learn(matrix, labels=labels)


def test_a_container_whose_labels_cannot_be_read_is_refused():
    lazy = pl.from_pandas(FRAME.reset_index()).lazy()
    with pytest.raises(TypeError, match=r"LazyFrame.*Collect"):
        learn(lazy)
    assert_reads(learn(lazy.collect()), NAMES)


def test_codes_that_are_text_still_match_text():
    codes = {"ham": "1", "spam": "2"}
    model = learn(pd.crosstab(TRUE.map(codes), PREDICTED.map(codes), margins=True))
    assert_allclose(model.quantify(["1"] * 670 + ["2"] * 330).class_sizes, [800, 200])


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_booleans_and_grades_in_a_file(read):
    model = learn(read("truth,False,True,All\nFalse,80,20,100\nTrue,15,85,100\nAll,95,105,200\n"))
    assert_allclose(model.quantify_counts({False: 670, True: 330}).class_sizes, [800, 200])
    graded = learn(read("truth,1,2,3\nFalse,70,20,10\nTrue,5,25,70\n"))
    assert_array_equal(graded.confusion_matrix, [[0, 0, 70, 20, 10], [0, 0, 5, 25, 70]])
