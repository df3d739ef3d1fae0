"""Keys, look-ups and tables of counts."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbiascorr import ErrorModel

MODEL = ErrorModel.from_confusion_matrix(
    [[80, 20], [10, 90]], rows="true", test_set="separate", labels=["a", "b"]
)
COUNTS = np.array([[31, 69], [45, 55], [52, 48]])
SIZES = [[30, 70], [50, 50], [60, 40]]  # (a - 10) / 0.7
SHUFFLE = np.random.default_rng(0).permutation(300)
OUTPUTS = np.repeat(["a", "b"] * 3, COUNTS.ravel())[SHUFFLE]
CODES = np.repeat(np.arange(3), 100)[SHUFFLE]

MONTHS = np.array(["2024-01", "2024-02", "2024-03"], "M8[M]")[CODES]
DAYS = MONTHS.astype("M8[D]")
STAMPS = pd.Series(MONTHS.astype("M8[ns]"))
SITES, YEARS = np.array(["east", "east", "west"])[CODES], np.array([2023, 2024, 2023])[CODES]
NAMES = np.array(["low", "mid", "high"])[CODES]

TIMES = {
    "numpy months": MONTHS,
    "numpy days": DAYS,
    "numpy nanoseconds": STAMPS.to_numpy(),
    "python dates": DAYS.tolist(),
    "pandas": STAMPS,
    "pandas index": pd.DatetimeIndex(STAMPS),
    "pandas zoned": STAMPS.dt.tz_localize("Asia/Tokyo"),
    "pandas periods": STAMPS.dt.to_period("M"),
    "pandas period index": pd.PeriodIndex(STAMPS, freq="M"),
    "pandas categorical": STAMPS.astype("category"),
    "polars dates": pl.Series(DAYS),
    "polars times": pl.Series(DAYS).cast(pl.Datetime),
    "polars zoned": pl.Series(DAYS).cast(pl.Datetime).dt.replace_time_zone("Asia/Tokyo"),
}
SEVERAL = {
    "pandas": pd.DataFrame({"site": SITES, "year": YEARS}),
    "polars": pl.DataFrame({"site": SITES, "year": YEARS}),
    "dict": {"site": SITES, "year": YEARS},
    "columns": [SITES, YEARS],
    "lists": [SITES.tolist(), YEARS.tolist()],
    "series": [pd.Series(SITES, name="site"), pl.Series("year", YEARS)],
    "tuples": list(zip(SITES.tolist(), YEARS.tolist(), strict=True)),
    "rows": [list(row) for row in zip(SITES.tolist(), YEARS.tolist(), strict=True)],
    "multi-index": pd.MultiIndex.from_arrays([SITES, YEARS]),
}
WIDE = pd.DataFrame(COUNTS, ["x", "y", "z"], ["a", "b"]).rename_axis("site")
LONG = WIDE.stack().rename_axis(["site", "output"]).rename("n")[::-1]
ITEMS = pd.DataFrame({"site": np.array(["x", "y", "z"])[CODES], "output": OUTPUTS})
TABLES = {
    "wide": WIDE.iloc[::-1, ::-1],
    "wide with a key column": WIDE.reset_index(),
    "wide polars": pl.from_pandas(WIDE.reset_index()),
    "crosstab": pd.crosstab(ITEMS["site"], ITEMS["output"]),
    "long series": LONG,
    "long frame": LONG.reset_index(),
    "value_counts": ITEMS.value_counts(),
    "polars group_by": pl.from_pandas(ITEMS).group_by("site", "output").len(),
    "nested dict": WIDE.to_dict("index"),
    "dict of pairs": LONG.to_dict(),
    "repeated rows": ITEMS.assign(n=1),
}


@pytest.mark.parametrize(
    ("by", "index"),
    [
        (CODES * 5 - 3, [-3, 2, 7]),
        (CODES / 2, [0, 0.5, 1]),
        ([f"g{code}" for code in CODES], ["g0", "g1", "g2"]),
        (pd.Series(CODES, SHUFFLE, "Int64"), [0, 1, 2]),
        (pl.Series(CODES).cast(pl.String).cast(pl.Categorical), ["0", "1", "2"]),
        (pd.Categorical(NAMES, ["none", "low", "mid", "high"], True), ["low", "mid", "high"]),
        (pl.Series(NAMES, dtype=pl.Enum(["low", "mid", "high"])), ["low", "mid", "high"]),
    ],
)
def test_groups_are_sorted_or_keep_a_declared_order(by, index):
    result = MODEL.quantify(OUTPUTS, by=by)
    assert result.index.tolist() == index
    assert_allclose(result.class_sizes, SIZES)
    assert_allclose([result[key].class_sizes for key in result], SIZES)


@pytest.mark.parametrize("name", TIMES)
def test_a_time_is_found_in_any_spelling(name):
    result = MODEL.quantify(OUTPUTS, by=TIMES[name])
    spellings = [
        "2024-02",
        "2024-02-01",
        "2024-02-01 00:00:00",
        dt.date(2024, 2, 1),
        dt.datetime(2024, 2, 1),
        np.datetime64("2024-02-01T00:00:00.000000000"),
        pd.Timestamp("2024-02-01"),
        pd.Period("2024-02"),
        result.index[1],
        result.to_frame().iloc[2, 0],
    ]
    for key in spellings:
        assert_allclose(result[key].class_sizes, SIZES[1], err_msg=repr(key))
    for key in ("2024", "2024-04", "February", 1, None, [1], pd.NaT):
        assert key not in result


@pytest.mark.parametrize("name", TIMES)
def test_a_trend_is_per_day_or_per_period(name):
    is_monthly = "period" in name or "months" in name
    expected = np.polyfit([0, 1, 2] if is_monthly else [0, 31, 60], SIZES, 1)[0]
    assert_allclose(MODEL.quantify(OUTPUTS, by=TIMES[name]).trend().estimate, expected)


def test_a_zoned_time_is_found_from_another_zone_but_not_among_naive_times():
    in_london = dt.datetime(2024, 1, 31, 15, tzinfo=ZoneInfo("Europe/London"))
    result = MODEL.quantify(OUTPUTS, by=TIMES["pandas zoned"])
    for key in (in_london, "2024-01-31T15:00:00Z"):
        assert_allclose(result[key].class_sizes, SIZES[1])
    assert pd.Timestamp("2024-02-01", tz="UTC") not in MODEL.quantify(OUTPUTS, by=STAMPS)


@pytest.mark.parametrize("container", [pd.Series, pl.Series])
def test_the_hour_that_repeats_when_clocks_go_back_is_two_groups(container):
    hours = pd.date_range("2024-10-27 00:00", periods=3, freq="h", tz="UTC")
    result = MODEL.quantify(OUTPUTS, by=container(hours.tz_convert("Europe/Paris")[CODES]))
    assert_allclose([result[hour].class_sizes for hour in hours], SIZES)
    assert_allclose(result.trend().estimate, [15 * 24, -15 * 24])


@pytest.mark.parametrize("container", [np.asarray, pd.Series, pl.Series])
def test_durations_are_keys_too(container):
    result = MODEL.quantify(OUTPUTS, by=container((2 * CODES).astype("m8[D]").astype("m8[ns]")))
    for key in (dt.timedelta(2), np.timedelta64(48, "h"), pd.Timedelta("2D")):
        assert_allclose(result[key].class_sizes, SIZES[1])
    assert_allclose(result.trend().estimate, [7.5, -7.5])


@pytest.mark.parametrize("name", SEVERAL)
def test_several_columns_make_tuple_keys(name):
    result = MODEL.quantify(OUTPUTS, by=SEVERAL[name])
    assert result.index.tolist() == [("east", 2023), ("east", 2024), ("west", 2023)]
    assert_allclose(result.class_sizes, SIZES)
    assert_allclose(result["east", 2024.0].class_sizes, SIZES[1])
    assert ("west", 2024) not in result
    assert "east" not in result


def test_the_frame_has_a_column_for_each_part_of_the_key():
    result = MODEL.quantify(OUTPUTS, by={"site": SITES, "month": STAMPS})
    frame = result.to_frame().set_index(["site", "month", "class"])
    assert frame.loc[("west", "2024-03-01", "a"), "class_size"] == pytest.approx(60)
    assert_allclose(result["west", "2024-03"].class_sizes, SIZES[2])


@pytest.mark.parametrize("name", TABLES)
def test_every_form_of_table_gives_the_same_groups(name):
    result = MODEL.quantify_counts(TABLES[name])
    assert result.index.tolist() == ["x", "y", "z"]
    assert_allclose(result.class_sizes, SIZES)


def test_an_empty_group_has_no_items_and_disturbs_no_other():
    result = MODEL.quantify_counts([COUNTS[0], [0, 0], COUNTS[2]])
    assert_allclose(result.class_sizes, [SIZES[0], [0, 0], SIZES[2]])
    assert np.isnan(result[1].proportions).all()
    assert_array_equal(result[1].confidence_intervals(), 0)
    assert_allclose(result.trend(of="proportions").estimate, [0.15, -0.15])
    with pytest.raises(ValueError, match="'1' has no items"):
        result.change(0, 1, of="proportions")


def test_no_items_make_no_groups():
    result = MODEL.quantify([], by=[])
    assert result.class_sizes.shape == (0, 2)
    assert_array_equal(result.total().class_sizes, 0)
    assert "x" not in result


def test_the_total_is_solved_from_the_pooled_counts():
    result = MODEL.quantify_counts([[2, 98], [18, 82]])
    assert result.class_sizes[:, 0].sum() > 10
    assert_allclose(result.total().class_sizes, [0, 200], atol=1e-6)


@pytest.mark.parametrize("method", ["misclassification", "probabilistic", "reclassification"])
def test_a_group_gets_what_it_would_get_alone(method):
    rng = np.random.default_rng(0)
    truth = np.arange(150) % 3
    by = np.repeat([0, 1, 2], [200, 40, 3])
    probabilities = [rng.dirichlet(1 + 3 * row) for row in np.eye(3)[np.r_[truth, by]]]
    model = ErrorModel.from_probabilities(truth, probabilities[:150], method=method)
    target = np.array(probabilities[150:])
    together = model.quantify(target, by=by, same_error_rates=True)
    for key in together:
        own, alone = together[key], model.quantify(target[by == key])
        assert_allclose(own.error_decomposition, alone.error_decomposition, atol=1e-5)
        assert_allclose(own.confidence_intervals(), alone.confidence_intervals(), atol=1e-4)
        assert_allclose(own.item_probabilities(), alone.item_probabilities(), atol=1e-5)


@pytest.mark.parametrize(
    ("by", "error", "message"),
    [
        ("month", TypeError, "not a name"),
        (CODES[1:], ValueError, "299 entries for 300 items"),
        (STAMPS.mask(np.arange(300) == 7), ValueError, "missing values .* position 7"),
        (pl.Series([None, *DAYS[1:].tolist()]), ValueError, "missing values"),
        ({}, ValueError, "no columns"),
        ([(1, 2)] * 299 + [(1,)], ValueError, "same number of parts"),
    ],
)
def test_bad_keys_are_refused(by, error, message):
    with pytest.raises(error, match=message):
        MODEL.quantify(OUTPUTS, by=by)


def test_an_unknown_key_lists_the_groups():
    with pytest.raises(KeyError, match="'x', 'y', 'z'"):
        MODEL.quantify_counts(WIDE)["w"]


def test_the_order_of_a_categorical_does_not_rename_probability_columns():
    truth = pd.Categorical(["low", "high"] * 50, ["low", "high"], ordered=True)
    model = ErrorModel.from_probabilities(truth, [[0.1, 0.9], [0.9, 0.1]] * 50)
    assert_array_equal(model.confusion_matrix, [[50, 0], [0, 50]])


def test_the_error_for_an_unknown_key_shows_numeric_keys_as_numbers():
    with pytest.raises(KeyError, match="The groups are 0, 1, 2"):
        MODEL.quantify_counts(COUNTS)[7]


def test_counts_given_as_items_are_pointed_to_quantify_counts():
    with pytest.raises(TypeError, match="use quantify_counts"):
        MODEL.quantify({"a": 31, "b": 69})
