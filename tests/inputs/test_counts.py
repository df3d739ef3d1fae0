"""Counts and areas with margins, gaps and strata."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from skbiascorr import ErrorModel

M = [[80, 20], [15, 85]]
MODEL = ErrorModel.from_confusion_matrix(M, rows="true", test_set="separate", labels=["a", "b"])
CODED = ErrorModel.from_confusion_matrix(M, rows="true", test_set="separate")
COUNTS = [[670, 330], [300, 500]]
ITEMS = pd.DataFrame(
    {
        "site": np.repeat(["x", "y"], [1000, 800]),
        "output": np.repeat(["a", "b", "a", "b"], np.ravel(COUNTS)),
    }
)
WIDE = pd.crosstab(ITEMS.site, ITEMS.output)
MARGINS = pd.crosstab(ITEMS.site, ITEMS.output, margins=True, margins_name="Zusammen")


@pytest.mark.parametrize("quantify", [MODEL.quantify_counts, MODEL.quantify_areas])
@pytest.mark.parametrize(
    "table",
    [
        MARGINS,
        MARGINS.iloc[:, :2],
        MARGINS.iloc[:2],
        MARGINS.iloc[::-1, ::-1],
        MARGINS.stack(),
        MARGINS.to_dict("index"),
        pl.from_pandas(MARGINS.reset_index()),
        pa.Table.from_pandas(MARGINS.stack().reset_index(name="n")),
        WIDE.to_records(),
        pd.read_csv(io.StringIO(WIDE.stack().rename("n").to_csv() + "Total,,1800\n")),
        xr.DataArray(WIDE.iloc[:, ::-1]),
        pd.read_csv(io.StringIO("site,a,b,\nx,670,330,\n,,,\ny,300,500,\n")),
    ],
)
def test_margins_are_no_group_and_no_output(table, quantify):
    result = quantify(table)
    assert result.index.tolist() == ["x", "y"]
    assert_array_equal(result.output_counts, COUNTS)


def test_margins_of_numbered_groups_and_of_several_keys():
    year = ITEMS.site.map({"x": 2023, "y": 2024}).rename("year")
    result = MODEL.quantify_counts(pd.crosstab(year, ITEMS.output, margins=True))
    assert result.index.tolist() == [2023, 2024]
    result = MODEL.quantify_counts(pd.crosstab([ITEMS.site, year], ITEMS.output, margins=True))
    assert result.index.tolist() == [("x", 2023), ("y", 2024)]


def test_a_lone_group_has_a_margin_too():
    table = pd.crosstab(ITEMS.site[:1000], ITEMS.output[:1000], margins=True)
    assert MODEL.quantify_counts(table).index.tolist() == ["x"]


@pytest.mark.parametrize("keys", [[2022, 2023, 2024], ["2024-01", "2024-02", "2024-03"]])
def test_a_time_that_happens_to_sum_the_others_is_a_group(keys):
    table = pd.DataFrame({"a": [100, 200, 300], "b": [50, 100, 150]}, keys)
    assert MODEL.quantify_counts(table).index.tolist() == keys


def test_small_counts_that_sum_by_chance_are_refused_with_a_remedy():
    table = pd.DataFrame({"a": [3, 1, 4], "b": [1, 2, 3]}, ["x", "y", "z"])
    for counts in (table, (100 * table).to_dict("index")):
        with pytest.raises(ValueError, match=r"'z' equals the sum.*by number, or pass an array"):
            MODEL.quantify_counts(counts)
    for counts in (table.set_axis([1, 2, 3]), table.to_numpy()):
        assert len(MODEL.quantify_counts(counts).index) == 3


def test_totals_of_rounded_areas_need_not_add_up():
    table = pd.DataFrame({"a": [67, 30, 98], "b": [33, 50, 83]}, ["x", "y", "Total"])
    assert MODEL.quantify_areas(table).index.tolist() == ["x", "y"]
    assert MODEL.quantify_areas({"a": 6.7, "b": 3.4, "Σ": 10.0}).class_sizes.sum() == pytest.approx(
        10.1
    )


@pytest.mark.parametrize("stack", [np.stack, np.column_stack])
def test_an_array_of_outputs_beside_their_counts_is_not_two_groups(stack):
    with pytest.raises(ValueError, match="Pass a dict"):
        CODED.quantify_counts(stack([[0, 1], [670, 330]]))


def test_a_stray_output_that_equals_the_only_other_is_no_margin():
    with pytest.raises(ValueError, match="has 'c'"):
        MODEL.quantify_counts({"a": 50, "c": 50})


@pytest.mark.parametrize(
    "counts",
    [
        {"1": 330, "0": 670},
        {0: 670, 1: 330, "everything": 1000},
        pd.Series({1: 330, 0: 670}).to_frame(),
        pd.read_csv(io.StringIO("label,n\n1,330\n0,670\nTotal,1000\n")),
        pd.read_csv(io.StringIO(pd.Series({1: 330, 0: 670}).to_csv()), index_col=0),
        xr.DataArray([330, 670], {"label": [1, 0]}),
        list(np.unique(np.repeat([0, 1], [670, 330]), return_counts=True)),
        np.unique_counts(np.repeat([0, 1], [670, 330])),
        np.unique(np.ma.masked_equal(np.repeat([0, 1, 9], [670, 330, 5]), 9), return_counts=True),
    ],
)
def test_counts_of_coded_outputs(counts):
    assert_allclose(CODED.quantify_counts(counts).class_sizes, [800, 200])


def test_unique_counts_with_a_stray_label_are_not_two_groups():
    pair = np.array([30, 55]), np.array([670, 330])
    with pytest.raises(ValueError, match=r"55 is no output.*np\.array\(counts\)"):
        CODED.quantify_counts(pair)
    assert CODED.quantify_counts(np.array(pair), same_error_rates=True).index.tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
@pytest.mark.parametrize("convert", [lambda t: t, lambda t: pl.from_pandas(t.reset_index())])
def test_gaps_in_a_wide_table_are_zeros(convert):
    table = convert(ITEMS[:1300].value_counts().unstack().sort_index())
    assert_array_equal(MODEL.quantify_counts(table).output_counts, [[670, 330], [300, 0]])


def stratified_items(n_items, seed):
    rng = np.random.default_rng(seed)
    light, true = rng.integers(2, size=(2, n_items))
    output = true ^ (rng.random(n_items) < 0.05 + 0.2 * light)
    return pd.DataFrame(
        {"light": light, "site": rng.integers(3, size=n_items), "output": output, "true": true}
    )


@pytest.mark.parametrize("test_set", ["separate", "from_target"])
def test_counts_for_each_stratum_give_the_answer_of_the_items(test_set):
    test, target = (
        stratified_items(n, n).replace({"light": {0: "day", 1: "night"}}) for n in (400, 3000)
    )
    model = ErrorModel.from_predictions(
        test.true, test.output, strata=test.light, test_set=test_set
    )
    expected = model.quantify(target.output, strata=target.light).confidence_intervals()
    table = pd.crosstab(target.light, target.output)
    for counts in (table, table.stack(), table.to_dict("index")):
        assert_allclose(model.quantify_counts(counts).confidence_intervals(), expected)
    with pytest.raises(ValueError, match=r"needs a key with their levels, 'day', 'night'"):
        model.quantify_counts(table.sum())


def test_groups_and_strata_with_the_same_codes_are_told_apart_by_name():
    test, target = stratified_items(400, 0), stratified_items(3000, 1)
    model = ErrorModel.from_predictions(test.true, test.output, strata=test.light)
    counts = target[["site", "light", "output"]].value_counts()
    with pytest.raises(ValueError, match="strata='light'"):
        model.quantify_counts(counts)
    found = model.quantify_counts(counts, strata="light")
    expected = model.quantify(target.output, by=target.site, strata=target.light)
    assert_allclose(found.confidence_intervals(), expected.confidence_intervals())
    assert_allclose(
        model.quantify_areas(counts / 7, strata="light").class_sizes * 7, found.class_sizes
    )


@pytest.mark.parametrize("quantify", [MODEL.quantify_counts, MODEL.quantify_areas])
def test_a_result_does_not_follow_later_changes_to_its_table(quantify):
    table = np.array([[300.0, 700.0], [500.0, 500.0]])
    expected, result = quantify(table.copy()), quantify(table)
    table[:] = 1
    assert_array_equal(result.output_counts, expected.output_counts)
    assert_array_equal(result.confidence_intervals(), expected.confidence_intervals())
