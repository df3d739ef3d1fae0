"""Planning how many more test items to label."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import softmax

from skbiascorr import ErrorModel

RATES = np.array([[0.8, 0.15, 0.05], [0.05, 0.9, 0.05], [0.1, 0.1, 0.8]])
SIZES = np.array([16_000, 3_000, 1_000])


def learn(matrix, test_set="separate", **options):
    return ErrorModel.from_confusion_matrix(matrix, rows="true", test_set=test_set, **options)


def widest(result, **options):
    return np.ptp(result.confidence_intervals(**options), axis=1).max()


def widths_with(test_sizes, rates=RATES, **options):
    """The real widths, from a test set that has these sizes and just these rates."""
    model = learn((rates * np.array(test_sizes)[:, None]).round())
    return np.ptp(model.quantify_counts((SIZES @ rates).round()).confidence_intervals(**options), 1)


def width_with(test_sizes, rates=RATES, **options):
    return widths_with(test_sizes, rates, **options).max()


MODEL = learn(RATES * 100, labels=["a", "b", "c"])


@pytest.mark.parametrize("rates", [RATES, np.eye(3)], ids=["errors", "guard alone"])
@pytest.mark.parametrize("level", [0.8, 0.95])
def test_the_planned_test_set_gives_the_width(rates, level):
    now = width_with([100] * 3, rates, confidence_level=level)
    plan = learn(rates * 100).plan_labels(SIZES, width=now / 3, confidence_level=level)
    assert plan.current_width == pytest.approx(now)
    assert plan.width <= now / 3
    reached = width_with(plan.current + plan.additional, rates, confidence_level=level)
    assert reached == pytest.approx(now / 3, rel=0.02)


def test_a_budget_is_split_as_well_as_by_brute_force():
    plan = MODEL.plan_labels(SIZES, budget=2000)
    splits = [(a, b, 2000 - a - b) for a in range(0, 2001, 100) for b in range(0, 2001 - a, 100)]
    assert plan.total == 2000
    assert plan.width <= 1.005 * min(width_with(np.add(split, 100)) for split in splits)
    assert plan.width < 0.8 * width_with([760, 760, 780])


@pytest.mark.parametrize(
    ("goal", "units"),
    [
        ({"classes": "b"}, [np.inf, 1, np.inf]),
        ({"relative": True}, SIZES),
        ({"classes": {"a", "b"}, "relative": True}, [*SIZES[:2], np.inf]),
    ],
)
def test_chosen_classes_and_relative_widths_are_planned_as_well_as_by_brute_force(goal, units):
    plan = MODEL.plan_labels(SIZES, budget=2000, **goal)
    splits = [(a, b, 2000 - a - b) for a in range(0, 2001, 100) for b in range(0, 2001 - a, 100)]
    best = min((widths_with(np.add(split, 100)) / units).max() for split in splits)
    assert plan.width == pytest.approx(best, rel=0.01)
    assert MODEL.plan_labels(SIZES, width=best, **goal).total == pytest.approx(2000, rel=0.03)


def test_a_relative_width_by_output_is_a_share_of_the_class_and_not_of_the_output():
    plan = learn(RATES.T * 100, "from_target").plan_labels(SIZES, width=0.2, relative=True)
    model = learn((RATES.T * (plan.current + plan.additional)).round(), "from_target")
    result = model.quantify_counts(SIZES)
    shares = np.ptp(result.confidence_intervals(), axis=1) / result.class_sizes
    assert shares.max() == pytest.approx(0.2, rel=0.03)


def test_the_printed_plan_names_its_classes_and_units():
    text = repr(MODEL.plan_labels(SIZES, width=0.5, classes=["c"], relative=True))
    assert re.search(r"interval of 'c' from \d+\.\d% to about (49|50)\.\d% of its class", text)


@pytest.mark.parametrize("goal", [{"relative": True}, {"classes": "b"}, {"areas": True}])
def test_the_width_that_a_refusal_suggests_costs_what_it_says(goal):
    with pytest.raises(ValueError, match="No test set") as refusal:
        MODEL.plan_labels(SIZES, width=1e-4, **goal)
    width, cost = re.search(r"width=(\S+) takes (\S+) more", str(refusal.value)).groups()
    assert f"{MODEL.plan_labels(SIZES, width=float(width), **goal).total:,}" == cost


def test_many_classes_are_planned_better_than_evenly():
    rates = 0.8 * np.eye(40) + 0.2 * np.roll(np.eye(40), 1, axis=1)
    sizes = 500 * (1 + 200 // np.arange(1, 41))
    plan = learn(rates * 20).plan_labels(sizes, budget=4000)
    assert plan.width < widest(learn(rates * 120).quantify_counts((sizes @ rates).round())) / 2


def test_probabilities_are_planned_with_their_own_narrower_intervals():
    rng = np.random.default_rng(0)

    def simulate(sizes):
        truth = np.repeat(np.arange(3), sizes)
        return truth, softmax(1.5 * (rng.normal(size=(len(truth), 3)) + 1.5 * np.eye(3)[truth]), 1)

    pilot = simulate([600] * 3)
    plan = ErrorModel.from_probabilities(*pilot).plan_labels(SIZES, width=550)
    model = ErrorModel.from_probabilities(*simulate(plan.current + plan.additional))
    assert widest(model.quantify(simulate(SIZES)[1])) == pytest.approx(550, rel=0.15)
    from_labels = ErrorModel.from_probabilities(*pilot, method="misclassification")
    assert from_labels.plan_labels(SIZES, budget=plan.total).width > 1.1 * plan.width


def test_a_sample_from_the_target_is_planned_by_output():
    plan = learn(RATES.T * 100, "from_target").plan_labels(SIZES, width=500)
    model = learn((RATES.T * (plan.current + plan.additional)).round(), "from_target")
    assert widest(model.quantify_counts(SIZES)) == pytest.approx(500, rel=0.02)
    assert plan.to_frame().columns[0] == "output"


def test_a_sample_from_the_target_cannot_outgrow_it():
    plan = learn(RATES.T * 100, "from_target").plan_labels([500, 300, 100], budget=10_000)
    assert_array_equal(plan.additional, [400, 200, 0])
    assert plan.width == pytest.approx(0, abs=1e-6)


def test_a_width_below_the_targets_own_noise_is_refused_with_the_limit():
    limit = width_with([10**12] * 3)
    assert MODEL.plan_labels(SIZES, budget=0).narrowest_width == pytest.approx(limit, rel=1e-4)
    with pytest.raises(ValueError, match=f"target itself leave {limit:,.1f}"):
        MODEL.plan_labels(SIZES, width=0.99 * limit)
    assert MODEL.plan_labels(SIZES, width=1.01 * limit).total > 100_000


def test_classes_that_cannot_be_told_apart_are_named():
    model = learn([[50, 0, 0], [0, 50, 0], [0, 50, 0]], labels=["a", "b", "c"])
    with pytest.raises(ValueError, match="cannot tell 'b', 'c' apart"):
        model.plan_labels(SIZES, width=1000)


def test_a_width_that_is_met_needs_no_labels():
    plan = MODEL.plan_labels(SIZES, width=10_000)
    assert plan.total == 0
    assert "no more labels" in repr(plan)


@pytest.mark.parametrize("container", [dict, pd.Series])
def test_sizes_are_matched_by_label_and_need_not_be_whole(container):
    by_label = MODEL.plan_labels(container({"c": 9000.5, "a": 300}), budget=500)
    assert_array_equal(
        by_label.additional, MODEL.plan_labels([300, 0, 9000.5], budget=500).additional
    )
    assert by_label.additional.argmax() == 2


@pytest.mark.parametrize(
    ("sizes", "goal", "message"),
    [
        (SIZES, {}, "either width"),
        (SIZES, {"width": 900, "budget": 5}, "either width"),
        (SIZES, {"width": -1}, "positive number"),
        (SIZES, {"width": 0.05}, "in items, not a share"),
        (SIZES, {"budget": 2.5}, "whole number"),
        (SIZES, {"budget": 5, "confidence_level": 95}, "0.95"),
        ([0.5, 0.3, 0.2], {"budget": 5}, "Multiply shares"),
        ([100, 200], {"budget": 5}, "one number for each"),
        ([100, -1, 5], {"budget": 5}, "1 negative value"),
        ({"d": 100}, {"budget": 5}, "'d'"),
        ([SIZES, SIZES], {"budget": 5}, "for one target"),
        (SIZES, {"budget": np.inf}, "whole number"),
        (SIZES, {"budget": 5, "classes": ["d"]}, "classes has 'd'"),
        (SIZES, {"budget": 5, "classes": []}, "classes is empty"),
        (SIZES, {"budget": 5, "relative": 0.2}, "True or False"),
        ([100, 0, 5], {"budget": 5, "relative": True}, "size of 'b' is 0"),
    ],
)
def test_bad_requests_are_refused(sizes, goal, message):
    with pytest.raises(ValueError, match=message):
        MODEL.plan_labels(sizes, **goal)
