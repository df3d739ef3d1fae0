"""However a table is rearranged, it gives the same answer or an error, never another answer."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skbiascorr import ErrorModel

pytestmark = pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)

LABELS = [[0, 1, 2, 3], [1, 2, 3, 4], [10, 20, 30, 45], ["cod", "eel", "ray", "é"], [False, True]]
KEYS = [["north", "south", "east"], [2022, 2023, 2024], [0, 1, 2]]
MARGINS = st.sampled_from([None, "Total", "All", "Σ", "zzz", "Row total"])


def through_excel(frame, **options):
    file = io.BytesIO()
    frame.to_excel(file)
    return pd.read_excel(file, **options)


def as_text(frame):
    """Other libraries have neither mixed columns nor names that are not text."""
    frame = frame.rename(columns=str).reset_index()
    return frame.astype({name: str for name in frame.columns if frame[name].dtype == object})


FORMS = [
    lambda frame: frame,
    lambda frame: frame.reset_index(),
    lambda frame: frame.to_dict("index"),
    lambda frame: frame.stack(),
    lambda frame: frame.stack().reset_index(name="count"),
    lambda frame: pd.read_csv(io.StringIO(frame.to_csv())),
    lambda frame: pd.read_csv(io.StringIO(frame.to_csv()), index_col=0),
    lambda frame: pd.read_csv(io.StringIO(frame.stack().to_csv())),
    lambda frame: pl.read_csv(frame.to_csv().encode()),
    lambda frame: pl.from_pandas(as_text(frame)),
    lambda frame: pa.Table.from_pandas(as_text(frame), preserve_index=False),
    through_excel,
    lambda frame: through_excel(frame, index_col=0),
]


@st.composite
def rearranged(draw, frame):
    if (name := draw(MARGINS)) is not None:
        frame = frame.assign(**{name: frame.sum(axis=1)})
    if (name := draw(MARGINS)) is not None:
        frame = pd.concat([frame, frame.sum().to_frame(name).T])
    rows, columns = (draw(st.permutations(range(n))) for n in frame.shape)
    return draw(st.sampled_from(FORMS))(frame.iloc[rows, columns])


@st.composite
def tables(draw, row_labels=None):
    labels = draw(st.sampled_from(LABELS))[: draw(st.integers(2, 4))]
    rows = labels if row_labels is None else draw(st.sampled_from(row_labels))
    size = len(rows) * len(labels)
    cells = draw(st.lists(st.integers(0, 40), min_size=size, max_size=size))
    frame = pd.DataFrame(np.reshape(cells, (len(rows), -1)), rows, labels)
    return frame + draw(st.sampled_from([1, 90])) * np.eye(*frame.shape, dtype=int)


def has_own_margin(frame):
    cells = frame.to_numpy()
    return any((2 * own == own.sum(axis=0)).all(axis=1).any() for own in (cells, cells.T))


@seeded
@given(tables(), st.booleans(), st.data())
def test_a_matrix(frame, with_labels, data):
    assume(not has_own_margin(frame))
    table, labels = data.draw(rearranged(frame)), frame.index.tolist()
    try:
        model = ErrorModel.from_confusion_matrix(
            table, rows="true", test_set="separate", labels=labels if with_labels else None
        )
    except ValueError as error:
        assert "only numbered" in str(error)  # noqa: PT017
        return
    assert model.outputs.tolist() == labels
    assert_array_equal(model.confusion_matrix, frame)


@seeded
@given(tables(KEYS), st.data())
def test_counts(frame, data):
    assume(not has_own_margin(frame) and frame.to_numpy().any(axis=1).all())
    labels = frame.columns.tolist()
    matrix = 50 * np.eye(len(labels)) + 1
    model = ErrorModel.from_confusion_matrix(
        matrix, rows="true", test_set="separate", labels=labels
    )
    try:
        result = model.quantify_counts(data.draw(rearranged(frame)))
    except ValueError as error:
        assert "keys belong in the index" in str(error) or "equals the sum" in str(error)  # noqa: PT017
        return
    found = dict(zip(map(str, result.index), result.output_counts.tolist(), strict=True))
    assert found == dict(zip(map(str, frame.index), frame.to_numpy().tolist(), strict=True))
