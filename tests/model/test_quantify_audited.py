"""`quantify_audited`: one partly labelled column, and no test set."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from simulated_items import audit_column, learn_sites, sites

from skbiascorr import quantify_audited

ITEMS = sites(np.random.default_rng(0), 6, 100)
AUDIT = audit_column(ITEMS.classes, np.arange(600) % 100 < 20)
NAMES = np.array(["cod", "eel", "ray"])


@pytest.mark.parametrize("kind", ["labels", "probabilities"])
@pytest.mark.parametrize("by", [None, ITEMS.site], ids=["whole", "groups"])
def test_it_gives_what_a_model_of_the_same_labels_gives(kind, by):
    outputs = ITEMS.outputs(kind)
    expected = learn_sites(ITEMS.take(~np.isnan(AUDIT)), kind).quantify(outputs, by=by, audit=AUDIT)
    found = quantify_audited(outputs, AUDIT, by=by)
    assert_allclose(found.confidence_intervals(), expected.confidence_intervals())
    assert np.isnan(found.drift_pvalue).all()


@pytest.mark.parametrize("library", [pd, pl])
def test_columns_of_a_frame_with_text_labels(library):
    labels = [None if np.isnan(code) else NAMES[int(code)].item() for code in AUDIT]
    frame = library.DataFrame({"label": labels, "site": ITEMS.site})
    scores = library.DataFrame(
        dict(zip(NAMES[::-1].tolist(), ITEMS.probabilities.T[::-1], strict=True))
    )
    result = quantify_audited(scores, frame["label"], by=frame["site"])
    assert result.classes.tolist() == NAMES.tolist()
    expected = quantify_audited(ITEMS.probabilities, AUDIT, by=ITEMS.site)
    assert_allclose(result.class_sizes, expected.class_sizes)


@pytest.mark.parametrize("by", [None, [0, 1] * 50])
def test_a_class_that_no_label_shows_may_still_be_there(by):
    result = quantify_audited(["pass"] * 90 + ["fail"] * 10, ["pass"] * 10 + [None] * 90, by=by)
    assert result.classes.tolist() == ["fail", "pass"]
    assert result.total().confidence_intervals()[0, 1] > 20


def test_an_output_that_classes_leaves_out_is_shared_among_them():
    outputs = ["yes", "no", "unsure"] * 40
    labels = ["yes", "no", "yes", "yes", "no", "no"] * 2 + [None] * 108
    result = quantify_audited(outputs, labels, classes=["yes", "no"])
    assert result.outputs.tolist() == ["yes", "no", "unsure"]
    assert_allclose(result.class_sizes, [60, 60])


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([None] * 3, {}, "no labels"),
        (["a", None], {}, "2 entries for 3"),
        (["A", "b", None], {}, "'a' where labels has 'A'"),
        ([0, 1, None], {}, "are none of the labels"),
        (["a", "c", None], {"classes": ["a", "b"]}, "'c', which `classes` leaves out"),
        (["a", None, None], {"classes": ["a", "a"]}, "at least two distinct classes"),
    ],
)
def test_faulty_labels_are_refused(labels, options, message):
    with pytest.raises(ValueError, match=message):
        quantify_audited(["a", "b", "b"], labels, **options)
