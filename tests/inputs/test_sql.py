"""The rows of a GROUP BY give the answer of the items that were grouped."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbiascorr import ErrorModel

MATRIX = [[80, 15, 5], [10, 85, 5], [5, 5, 90]]


def make_model(labels):
    return ErrorModel.from_confusion_matrix(MATRIX, rows="true", test_set="separate", labels=labels)


@pytest.mark.parametrize("row_factory", [None, sqlite3.Row])
@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        (["c", "a", "b"], []),
        (["c", "a", "b"], ["year"]),
        ([0, 1, 2], []),
        ([0, 1, 2], ["site"]),
        ([0, 1, 2], ["year", "site"]),
        ([0, 1, 2], ["year", "plot"]),
    ],
)
def test_fetched_rows_are_taken_as_they_come(labels, keys, row_factory):
    rng = np.random.default_rng(0)
    levels = {"year": [2020, 2021], "site": ["north", "south"], "plot": [1, 2], "output": labels}
    items = {name: rng.choice(values, 400).tolist() for name, values in levels.items()}
    columns = ", ".join([*keys, "output"])
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = row_factory
        database.execute("CREATE TABLE items (year, site, plot, output)")
        database.executemany(
            "INSERT INTO items VALUES (?,?,?,?)", zip(*items.values(), strict=True)
        )
        rows = database.execute(f"SELECT {columns}, COUNT(*) FROM items GROUP BY {columns}")
        result = make_model(labels).quantify_counts(rows.fetchall())
    by = {key: items[key] for key in keys} or None
    expected = make_model(labels).quantify(items["output"], by=by)
    assert_array_equal(result.index, expected.index)
    assert_allclose(result.confidence_intervals(), expected.confidence_intervals())


def test_tuples_that_could_be_a_table_are_refused_with_a_remedy():
    model, rows = make_model([0, 1, 2]), [(2020, 0, 50), (2020, 1, 30), (2020, 2, 20)]
    with pytest.raises(ValueError, match="could be rows"):
        model.quantify_counts(rows)
    result = model.quantify_counts({row[:-1]: row[-1] for row in rows})
    assert_array_equal(result[2020].output_counts, [50, 30, 20])


def test_tuples_that_name_no_output_are_a_table():
    table = [(50, 30, 20), (20, 30, 50)]
    assert_array_equal(make_model([0, 1, 2]).quantify_counts(table).output_counts, table)


def test_a_query_without_rows_is_an_empty_target():
    assert_array_equal(make_model([0, 1, 2]).quantify_counts([]).class_sizes, 0)


def test_a_null_output_is_refused():
    with pytest.raises(ValueError, match="missing"):
        make_model([0, 1, 2]).quantify_counts([(0, 50), (None, 3)])
