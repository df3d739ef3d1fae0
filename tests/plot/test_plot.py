"""The displays draw the result's own numbers, and keep users' text as text."""

import subprocess
import sys
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated_items import sites
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from skbiascorr import BiasCorrectedQuantifier, ErrorModel, quantify_audited
from skbiascorr.plot import (
    ClassSizeDisplay,
    ErrorDecompositionDisplay,
    QuantificationErrorDisplay,
    StatisticDisplay,
)

COUNTS = [[310, 690], [450, 550], [1180, 820]]  # of 300, 500 and 1,400 items of the first class


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def quantified(counts=COUNTS[0], keys=None, labels=("a", "b"), matrix=((80, 20), (10, 90))):
    model = ErrorModel.from_confusion_matrix(
        np.array(matrix), rows="true", test_set="separate", labels=list(labels)
    )
    return model.quantify_counts(counts if keys is None else pd.DataFrame(counts, keys, labels))


def many_classes(n_classes, n_groups=None, name="{}"):
    """Class i has more items than class i - 1."""
    labels = [name.format(i) for i in range(n_classes)]
    counts = 1000 + np.arange(n_classes)
    counts = counts if n_groups is None else np.tile(counts, (n_groups, 1))
    return quantified(counts, None, labels, 500 * np.eye(n_classes, dtype=int) + 1)


def cv_table(labels=("a", "b")):
    return pd.DataFrame(
        {
            "class": [*labels, *labels],
            "sample_size": [100, 100, 200, 200],
            "true_size": [30, 70, 150, 50],
            "output_count": [40, 60, 120, 80],
            "estimated_size": [31, 69, 146, 54],
            "covered": [True, True, False, True],
        }
    )


def drawn(ax, name):
    handles, names = ax.get_legend_handles_labels()
    return handles[names.index(name)]


def texts(artists):
    return [artist.get_text() for artist in artists]


@pytest.mark.parametrize(("of", "scale"), [("class_sizes", 1), ("proportions", 1000)])
def test_rows_show_raw_and_corrected_sizes_with_the_intervals_asked_for(of, scale):
    result, options = quantified(), {"of": of, "confidence_level": 0.8, "scope": "population"}
    ax = ClassSizeDisplay.from_result(result, **options).ax_
    assert texts(ax.get_yticklabels()) == ["a", "b"]
    assert_allclose(drawn(ax, "Raw").get_xdata() * scale, [310, 690])
    assert_allclose(drawn(ax, "Corrected").get_xdata() * scale, [300, 700])
    bars = np.array(drawn(ax, "80% interval").get_segments())
    assert_allclose(bars[..., 0], result.confidence_intervals(**options))


@pytest.mark.parametrize(
    "keys",
    [
        [2021, 2022, 2025],
        pd.date_range("2025-01-01", periods=3),
        pd.date_range("2025-01-01", periods=3, tz="Asia/Tokyo"),
        pd.period_range("2025-01", periods=3, freq="M"),
    ],
    ids=["numbers", "dates", "zoned dates", "periods"],
)
def test_ordered_groups_are_lines_with_bands(keys):
    result = quantified(COUNTS, keys)
    display = ClassSizeDisplay.from_result(result, classes=["a"])
    (ax,) = display.ax_
    assert_allclose(drawn(ax, "Raw").get_ydata(), [310, 450, 1180])
    assert_allclose(drawn(ax, "Corrected").get_ydata(), [300, 500, 1400])
    assert drawn(ax, "Corrected").get_linestyle() == "-"
    band = drawn(ax, "95% interval").get_paths()[0].vertices[:, 1]
    assert_allclose(np.unique(band), np.unique(result.confidence_intervals()[:, 0]))
    assert ax.get_xlim()[0] > 2000  # the axis is not stretched back to zero


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        (["x", "y", "z"], ["x", "y", "z"]),
        (pd.MultiIndex.from_tuples([("x", 1), ("x", 2), ("y", 1)]), ["x, 1", "x, 2", "y, 1"]),
    ],
)
def test_named_groups_are_not_joined_by_lines(keys, names):
    axes = plt.subplots(2, figsize=(6, 4))[1]  # which leave no room for a second key's panels
    ax = ClassSizeDisplay.from_result(quantified(COUNTS, keys), ax=axes).ax_[1]
    assert texts(ax.get_xticklabels()) == names
    assert drawn(ax, "Corrected").get_linestyle() == "None"
    assert_allclose(drawn(ax, "Corrected").get_ydata(), [700, 500, 600])


def site_by_night(n_sites=3):
    keys = pd.MultiIndex.from_product(
        [pd.date_range("2025-06-01", periods=4), [f"${i:02}$" for i in range(n_sites)]],
        names=["night", "site"],
    )
    return quantified(300 + 10 * np.arange(2 * len(keys) - 2).reshape(-1, 2), keys[1:])


def test_a_second_key_gets_a_row_of_panels_for_each_level():
    result = site_by_night()
    axes = ClassSizeDisplay.from_result(result).ax_
    assert [ax.get_title() for ax in axes[:3]] == [
        "site: $00$\na",
        "site: $00$\nb",
        "site: $01$\na",
    ]
    sizes = np.insert(result.class_sizes, 0, np.nan, axis=0).reshape(4, 6)
    assert_allclose([drawn(ax, "Corrected").get_ydata() for ax in axes], sizes.T)
    assert len({ax.get_xlim() for ax in axes}) == len({ax.get_ylim() for ax in axes[::2]}) == 1
    assert axes[-1].get_xlabel() == "night"


def test_the_key_along_the_axis_and_the_levels_can_be_chosen():
    display = ClassSizeDisplay.from_result(
        site_by_night(), over="site", levels=["2025-06-01"], classes=["b"]
    )
    assert texts(display.ax_[0].get_xticklabels()) == ["$01$", "$02$"]
    crowded = ClassSizeDisplay.from_result(site_by_night(14), classes=["a"])
    assert crowded.figure_.get_suptitle() == "The 12 largest of 14 levels of site"


@pytest.mark.parametrize(
    ("n_groups", "n_named", "note"), [(40, 40, ""), (150, 50, "1 in 3 of the 150 groups is named")]
)
def test_every_group_is_named_or_the_axis_says_how_many(n_groups, n_named, note):
    result = quantified([COUNTS[0]] * n_groups, [f"site {i:03}" for i in range(n_groups)])
    ax = ClassSizeDisplay.from_result(result).ax_[-1]
    assert (len(ax.get_xticklabels()), ax.get_xlabel()) == (n_named, note)


@pytest.mark.parametrize(("minutes", "label"), [(10, "30 min"), (240, "6 h"), (4320, "4 d")])
def test_durations_are_ticked_in_a_unit_that_suits_them(minutes, label):
    keys = pd.to_timedelta([0, minutes, 3 * minutes], "min")
    ax = ClassSizeDisplay.from_result(quantified(COUNTS, keys)).ax_[0]
    assert label in texts(ax.get_xticklabels())
    assert_allclose(np.diff(drawn(ax, "Corrected").get_xdata(), 2), drawn(ax, "Raw").get_xdata()[1])


@pytest.mark.parametrize("ascending", [False, True])
def test_a_statistic_is_drawn_in_order_of_rank(ascending):
    grade = quantified(COUNTS, ["$x$", "y", "z"]).mean([5, 1])
    ax = StatisticDisplay.from_result(grade, confidence_level=0.8, ascending=ascending).ax_
    order = [0, 1, 2] if ascending else [2, 1, 0]
    assert texts(ax.get_yticklabels()) == grade.index[order].tolist()
    assert not any(name.get_parse_math() for name in ax.get_yticklabels())
    assert_allclose(drawn(ax, "Corrected").get_xdata(), grade.estimate[order])
    bars = np.array(drawn(ax, "80% interval").get_segments())[..., 0]
    assert_allclose(bars, grade.confidence_intervals(confidence_level=0.8)[order])
    assert texts(ax.child_axes[0].get_yticklabels())[0].startswith("1")
    with pytest.raises(TypeError, match="needs a Statistic"):
        StatisticDisplay.from_result(quantified())


def test_a_pooled_audit_is_drawn_like_any_result():
    items = sites(np.random.default_rng(0), 6, 50)
    audit = np.where(np.arange(300) % 5, np.nan, items.classes)
    result = quantify_audited(items.outputs("labels"), audit, by=items.site)
    ax = ClassSizeDisplay.from_result(result).ax_[1]
    assert_allclose(drawn(ax, "Corrected").get_ydata(), result.class_sizes[:, 1])


def test_an_empty_group_is_a_gap_in_the_proportions():
    result = quantified([COUNTS[0], [0, 0], COUNTS[1]])
    ax = ClassSizeDisplay.from_result(result, of="proportions").ax_[0]
    assert_allclose(drawn(ax, "Raw").get_ydata(), [0.31, np.nan, 0.45])


def test_decomposition_has_true_classes_in_rows_and_colours_only_errors():
    result = quantified()
    display = ErrorDecompositionDisplay.from_result(result)
    assert_allclose(display.im_.get_array().filled(-1), [[-1, 60], [70, -1]])
    low, high = result.confidence_intervals(of="error_decomposition")[0, 1]
    (cell,) = [text for text in display.ax_.texts if text.get_position() == (1, 0)]
    assert cell.get_text() == f"60\n({low:.0f} to {high:.0f})"


@pytest.mark.parametrize(
    ("normalize", "errors"), [("true", [0.2, 0.1]), ("pred", [60 / 690, 70 / 310])]
)
def test_decomposition_as_shares(normalize, errors):
    display = ErrorDecompositionDisplay.from_result(quantified(), normalize=normalize)
    assert_allclose(display.im_.get_array().compressed(), errors)


def test_decomposition_of_groups_is_their_total():
    display = ErrorDecompositionDisplay.from_result(quantified(COUNTS))
    assert_allclose(display.im_.get_array().compressed(), [0.2 * 2200, 0.1 * 1800])


def test_outputs_that_are_no_class_stay_beside_the_classes_chosen():
    result = quantified([380, 420, 200], matrix=[[70, 10, 20], [6, 74, 20]])
    display = ErrorDecompositionDisplay.from_result(result, classes=["b"])
    assert texts(display.ax_.get_yticklabels()) == ["b"]
    assert_allclose(display.im_.get_array().data, [[370, 100]])


def test_an_empty_target_is_drawn_without_errors():
    display = ErrorDecompositionDisplay.from_result(quantified([0, 0]))
    display.figure_.draw_without_rendering()
    assert not display.im_.get_array().any()


@pytest.mark.parametrize(("of", "scale"), [("class_sizes", 1), ("proportions", [[100], [200]])])
def test_estimates_are_drawn_against_the_truth(of, scale):
    first, second = QuantificationErrorDisplay.from_cv_results(cv_table(), of=of).ax_
    assert_allclose(drawn(first, "Raw").get_offsets() * scale, [[30, 40], [150, 120]])
    assert_allclose(drawn(second, "Corrected").get_offsets() * scale, [[70, 69], [50, 54]])
    assert texts([*first.texts, *second.texts]) == ["50% covered", "100% covered"]


def test_from_estimator_reaches_through_a_pipeline_and_passes_options_on():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(BiasCorrectedQuantifier(GaussianNB())).fit(X, y)
    sizes = ClassSizeDisplay.from_estimator(pipeline, X, by=np.arange(150) % 3, classes=[2])
    assert [ax.get_title() for ax in sizes.ax_] == ["2"]
    cells = ErrorDecompositionDisplay.from_estimator(pipeline, X, sample_weight=np.full(150, 2))
    assert cells.im_.get_array().data.sum() == pytest.approx(300)
    errors = QuantificationErrorDisplay.from_estimator(pipeline, X, y, cv=2, random_state=0)
    assert errors.cv_results["fold"].nunique() == 2
    assert len(errors.ax_) == 3


LABELS = (r"$\undefined{x$", "<b>_b</b>")  # as mathematics, the first cannot be drawn
DISPLAYS = {
    "rows": lambda: ClassSizeDisplay(quantified(labels=LABELS)),
    "panels": lambda: ClassSizeDisplay(quantified(COUNTS[:2], list(LABELS), LABELS)),
    "cells": lambda: ErrorDecompositionDisplay(quantified(labels=LABELS)),
    "errors": lambda: QuantificationErrorDisplay(cv_table(LABELS)),
}


@pytest.mark.parametrize("kind", DISPLAYS)
def test_labels_stay_text(kind):
    figure = DISPLAYS[kind]().plot().figure_
    figure.draw_without_rendering()
    assert set(LABELS) <= set(texts(figure.findobj(plt.Text)))


@pytest.mark.parametrize("kind", DISPLAYS)
def test_given_axes_are_used_and_no_figure_is_opened(kind):
    figure, ax = plt.subplots()
    display = DISPLAYS[kind]().plot(ax, classes=LABELS[1:])
    assert np.ravel(display.ax_).tolist() == [ax]
    assert display.figure_ is figure
    assert plt.get_fignums() == [figure.number]


@pytest.mark.parametrize("kind", DISPLAYS)
def test_an_unknown_class_is_named(kind):
    with pytest.raises(ValueError, match="no class 'eel'"):
        DISPLAYS[kind]().plot(classes=["eel"])


@pytest.mark.parametrize("display", [ClassSizeDisplay, ErrorDecompositionDisplay])
def test_the_largest_of_many_classes_are_drawn_with_distinct_names_that_do_not_overlap(display):
    shown = display.from_result(many_classes(60, name="x" * 30 + "<{}>" + "y" * 30))
    shown.figure_.draw_without_rendering()
    labels = shown.ax_.get_yticklabels()
    assert all(f"<{i}>" in name for i, name in zip(range(10, 60), texts(labels), strict=True))
    assert "50 largest of 60" in shown.ax_.get_title() + shown.ax_.get_xlabel()
    for names in (labels, shown.ax_.get_xticklabels()):
        boxes = [name.get_window_extent() for name in names]
        assert not any(first.overlaps(second) for first, second in pairwise(boxes))


def test_panels_say_when_classes_are_left_out():
    display = ClassSizeDisplay.from_result(many_classes(21, n_groups=2))
    assert [ax.get_title() for ax in display.ax_] == [str(i) for i in range(1, 21)]
    assert display.figure_.get_suptitle() == "The 20 largest of 21 classes"


def test_mistakes_are_refused_with_a_remedy():
    with pytest.raises(TypeError, match="from_estimator"):
        ClassSizeDisplay.from_result(GaussianNB())
    with pytest.raises(ValueError, match="proportions"):
        ClassSizeDisplay.from_result(quantified(), of="error_rates")
    with pytest.raises(ValueError, match="pred"):
        ErrorDecompositionDisplay.from_result(quantified(), normalize="all")
    with pytest.raises(ValueError, match="cross_validate_quantifier"):
        QuantificationErrorDisplay.from_cv_results(quantified().to_frame())
    assert not plt.get_fignums()
    with pytest.raises(ValueError, match="has 2 panels, but ax holds 1"):
        ClassSizeDisplay.from_result(quantified(COUNTS), ax=plt.gca())


def test_importing_the_displays_does_not_import_matplotlib():
    code = "import sys, skbiascorr.plot; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
