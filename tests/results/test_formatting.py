import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skbiascorr import ErrorModel, IdentifiabilityWarning


def model_of(labels):
    matrix = [[800, 200], [100, 900]]
    return ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate", labels=labels)


def test_the_table_names_the_classes_the_method_and_the_test_set():
    result = model_of(["cat", "dog"]).quantify_counts([730, 270])
    header, cat, _, method, basis = str(result).splitlines()
    assert header.split() == ["class", "raw", "count", "corrected", "95%", "interval", "share"]
    assert cat.split()[:3] == ["cat", "730", "900"]
    assert method.startswith("Method: misclassification. Test set: 2,000 items, separate.")
    assert (
        basis == "Intervals are for these very items, if the test set's error rates hold for them."
    )


def test_a_correction_within_its_standard_error_is_marked():
    assert "~329" in str(model_of(["cat", "dog"]).quantify_counts([330, 670]))


def test_a_drift_test_that_cannot_be_made_says_so():
    text = str(model_of(["cat", "dog"]).quantify_counts([730, 270]))
    assert "Drift: not testable." in text
    assert "NaN" not in text


def test_many_outputs_that_are_no_class_take_one_line():
    grades = np.arange(400) % 20 + 1
    model = ErrorModel.from_predictions(grades > 12, grades)
    (line,) = [line for line in str(model.quantify(grades)).splitlines() if "shared" in line]
    assert line.startswith("The 400 items output as 1, 2, 3, 4, 5 and 15 more were shared")


def test_a_class_that_is_never_output_is_printed_as_a_range_only():
    matrix = [[100, 0, 0], [0, 100, 0], [0, 100, 0]]
    model = ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate")
    with pytest.warns(IdentifiabilityWarning):
        result = model.quantify_counts([500, 1240, 0])
    known, _, unknown = (line.split() for line in str(result).splitlines()[1:4])
    assert known[2] == "500"
    assert unknown[2::4] == ["?", "?"]
    assert unknown[3:5] == ["0", "to"]


def test_labels_and_keys_stay_text_in_html():
    result = model_of(["<b>", "$x$"]).quantify_counts({"<i>": {"<b>": 30, "$x$": 70}})
    markup = result._repr_html_() + result.change("<i>", "<i>")._repr_html_()
    assert "&lt;b&gt;" in markup
    assert not any(raw in markup for raw in ("<b>", "<i>", "$x$"))


def test_many_groups_print_only_the_first_and_the_last():
    lines = str(model_of([0, 1]).quantify_counts(np.tile([730, 270], (1000, 1)))).splitlines()
    assert len(lines) < 40
    assert [line.split()[0] for line in lines if line.startswith(("...", "999"))] == [
        "...",
        "999",
        "999",
    ]


def test_the_frame_has_a_row_for_each_group_and_class():
    result = model_of(["cat", "dog"]).quantify_counts([[730, 270], [310, 690]])
    frame = result.to_frame(confidence_level=0.8)
    assert_array_equal(frame["group"], [0, 0, 1, 1])
    assert_array_equal(frame["class"], ["cat", "dog", "cat", "dog"])
    assert_array_equal(frame["class_size"], result.class_sizes.ravel())
    expected = result.confidence_intervals(confidence_level=0.8).reshape(4, 2)
    assert_array_equal(frame[["low", "high"]], expected)
