"""Plans with strata, with keys, and from guessed rates."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit

from skbiascorr import ErrorModel

STRATA = np.array(["day", "night"])
RATES = np.array([[[0.95, 0.05], [0.05, 0.95]], [[0.7, 0.3], [0.25, 0.75]]])
SIZES = np.array([[8_000, 2_000], [3_000, 7_000]])
USERS_ACCURACIES = np.array([[0.7, 0.3], [0.05, 0.95]])


def widest(result):
    return np.ptp(result.confidence_intervals(), axis=-1).max()


def items_with(numbers, by_output=False):
    """The strata, classes and outputs of items that have just `RATES`."""
    cells = (RATES * np.asarray(numbers)[..., None]).round().astype(int)
    strata, *labels = np.indices(cells.shape).reshape(3, -1).repeat(cells.ravel(), axis=1)
    return STRATA[strata], *(labels[::-1] if by_output else labels)


def stratified(numbers, test_set="separate"):
    strata, classes, outputs = items_with(numbers, test_set == "from_target")
    return ErrorModel.from_predictions(classes, outputs, strata=strata, test_set=test_set)


def stratified_width(numbers, test_set="separate"):
    strata, _, outputs = items_with(SIZES, test_set == "from_target")
    return widest(stratified(numbers, test_set).quantify(outputs, strata=strata))


PILOT = np.full((2, 2), 40)


@pytest.mark.parametrize("test_set", ["separate", "from_target"])
def test_a_plan_with_strata_gives_its_width(test_set):
    plan = stratified(PILOT, test_set).plan_labels(SIZES, width=800)
    assert plan.current_width == pytest.approx(stratified_width(PILOT, test_set))
    assert stratified_width(PILOT + plan.additional, test_set) == pytest.approx(800, rel=0.02)


def test_strata_get_neymans_allocation():
    plan = stratified(PILOT).plan_labels(SIZES, budget=8000)
    spread = np.sqrt(RATES.prod(axis=2)) / np.linalg.det(RATES)[:, None]
    neyman = SIZES * spread / (SIZES * spread).sum()
    assert (PILOT + plan.additional) / 8160 == pytest.approx(neyman, abs=0.01)


@pytest.mark.parametrize(
    "table",
    [
        {"night": {1: 7000, 0: 3000}, "day": {0: 8000, 1: 2000}},
        pd.DataFrame(SIZES[::-1], index=STRATA[::-1]),
        pd.DataFrame(SIZES, index=STRATA).stack(),
        SIZES.tolist(),
    ],
    ids=["dict", "frame", "series", "list"],
)
def test_sizes_are_matched_by_stratum(table):
    plan = stratified(PILOT).plan_labels(table, budget=500)
    assert_array_equal(plan.expected_sizes, SIZES)
    assert_array_equal(plan.index, STRATA)
    assert plan.to_frame().iloc[3].tolist() == ["night", 1, 7000, 40, plan.additional[1, 1]]


@pytest.mark.parametrize("table", [[100, 200], SIZES[:1], pd.DataFrame(SIZES)])
def test_sizes_that_do_not_name_the_strata_are_refused(table):
    with pytest.raises(ValueError, match="divides among 'day', 'night'"):
        stratified(PILOT).plan_labels(table, budget=5)


@pytest.mark.parametrize("test_set", ["separate", "from_target"])
def test_a_stratum_without_labels_is_planned_from_the_others(test_set):
    sizes = {"day": {0: 800, 1: 200}, "night": {0: 50, 1: 50}, "<dusk>": {0: 9000, 1: 9000}}
    plan = stratified(PILOT, test_set).plan_labels(sizes, width=1500)
    assert plan.index.tolist() == ["day", "night", "<dusk>"]
    assert plan.additional[2].sum() > 0.9 * plan.total > 0
    assert "&lt;dusk&gt;" in plan._repr_html_()


@pytest.mark.parametrize("n_items", range(2, 10))
def test_a_small_stratum_that_is_labelled_in_full_needs_no_more(n_items):
    strata, classes, outputs = items_with([[37, 41], [n_items, 43]], by_output=True)
    model = ErrorModel.from_predictions(classes, outputs, strata=strata, test_set="from_target")
    labelled = ((strata == "night") & (outputs == 0)).sum()
    plan = model.plan_labels([[900, 900], [labelled, 900]], budget=200)
    assert plan.additional[1, 0] == 0
    assert plan.narrowest_width < 0.01 < plan.width < plan.current_width


def test_two_unlucky_labels_do_not_put_a_width_out_of_reach():
    strata, classes, outputs = items_with([[100, 100], [100, 0]])
    model = ErrorModel.from_predictions(
        [*classes, 1, 1], [*outputs, 0, 0], strata=[*strata, "night", "night"]
    )
    assert model.plan_labels(SIZES, width=1500).additional[1, 1] > 100


def test_strata_with_a_class_that_is_never_output_have_a_limit():
    classes, strata = np.indices((3, 8, 20)).reshape(3, -1)[:2]
    outputs = np.random.default_rng(0).binomial(1, (0.1 + 0.4 * classes) ** (1 + strata / 8))
    model = ErrorModel.from_predictions(classes, outputs, strata=strata)
    with pytest.raises(ValueError, match="cannot tell"):
        model.plan_labels(np.full((8, 3), 500), width=100)


def sites(rng, n_sites, n_items=60):
    """Each site shifts the scores of all its items."""
    keys = np.arange(n_sites).repeat(n_items)
    classes = (rng.random(len(keys)) < rng.beta(4, 4, n_sites)[keys]).astype(int)
    logits = 2 * rng.normal(2 * classes - 1) + rng.normal(0, 0.8, n_sites)[keys]
    return classes, expit(logits), keys


def keyed(classes, scores, keys, soft=False):
    if soft:
        return ErrorModel.from_probabilities(classes, scores, by=keys)
    return ErrorModel.from_predictions(classes, scores > 0.5, by=keys)


@pytest.mark.parametrize("soft", [False, True], ids=["labels", "probabilities"])
def test_more_groups_give_about_the_width_that_is_forecast(soft):
    ratios = []
    for seed in range(7):
        rng = np.random.default_rng(seed)
        labelled, scores = sites(rng, 48), sites(rng, 1, 2000)[1]
        target = scores if soft else scores > 0.5
        pilot = keyed(*(column[: 12 * 60] for column in labelled), soft)
        before = pilot.quantify(target)
        plan = pilot.plan_labels(before.class_sizes, budget=36 * 60)
        assert (plan.current_groups, plan.additional_groups, plan.total) == (12, 36, 36 * 60)
        after = keyed(*labelled, soft).quantify(target)
        ratios.append([widest(before) / plan.current_width, widest(after) / plan.width])
    assert np.median(ratios, axis=0) == pytest.approx(1, abs=0.15)


def test_a_width_is_planned_in_whole_groups():
    model = keyed(*sites(np.random.default_rng(0), 6))
    width = model.plan_labels([1000, 1000], budget=20 * 60).width
    plan = model.plan_labels([1000, 1000], width=1.0001 * width)
    assert (plan.additional_groups, plan.total, plan.first_groups) == (20, 1200, 6)
    assert "Label 20 more groups of about 60 items" in repr(plan)
    assert model.plan_labels([1000, 1000], width=2000).additional_groups == 0


def test_no_number_of_groups_removes_a_new_groups_own_error_rates():
    classes, scores, keys = sites(np.random.default_rng(0), 20)
    unkeyed = ErrorModel.from_predictions(classes, scores > 0.5)
    sizes, model = [5000, 5000], keyed(classes, scores, keys)
    width = 3 * unkeyed.plan_labels(sizes, budget=0).narrowest_width
    with pytest.raises(ValueError, match=r"No number of groups.*audit=") as refusal:
        model.plan_labels(sizes, width=width)
    fair, cost = re.search(r"width=(\d+) takes (\d+) more groups", str(refusal.value)).groups()
    assert model.plan_labels(sizes, width=int(fair)).additional_groups == int(cost)
    many = keyed(*sites(np.random.default_rng(1), 400))
    assert widest(many.quantify_counts(sizes)) > width


def guessed(test_sizes=0, rows="predicted"):
    test_set = "from_target" if rows == "predicted" else "separate"
    return ErrorModel.from_error_rates(USERS_ACCURACIES, test_sizes, rows=rows, test_set=test_set)


@pytest.mark.parametrize(("total", "areas"), [(10**7, False), (1, True), (250, True)])
def test_guessed_accuracies_need_a_little_more_than_cochrans_formula(total, areas):
    shares, standard_error = np.array([0.1, 0.9]), 0.01
    cochran = (shares @ np.sqrt(USERS_ACCURACIES.prod(axis=1)) / standard_error) ** 2
    width = 2 * 1.96 * standard_error * total
    plan = guessed().plan_labels(total * shares, width=width, areas=areas)
    assert cochran <= plan.total <= 1.3 * cochran
    assert_array_equal(plan.current, 0)
    assert plan.expected_sizes == pytest.approx(total * shares)
    assert widest(guessed(plan.additional).quantify_areas(total * shares)) == pytest.approx(
        width, rel=0.01
    )


@pytest.mark.parametrize("rows", ["true", "predicted"])
@pytest.mark.parametrize("other", [0, 30, np.inf])
def test_guesses_mix_with_counted_and_exact_rates(rows, other):
    sizes = np.array([4000, 6000])
    plan = guessed([0, other], rows).plan_labels(sizes, budget=500)
    assert plan.total == 500
    assert other < np.inf or plan.additional[1] == 0
    counts = sizes @ USERS_ACCURACIES if rows == "true" else sizes
    result = guessed(plan.additional + np.array([0, other]), rows).quantify_counts(counts)
    assert widest(result) == pytest.approx(plan.width, rel=0.01)


def test_a_guess_needs_some_labels_however_wide_the_goal():
    assert_array_equal(guessed(rows="true").plan_labels([900, 0], width=1000).additional, [2, 2])
    assert "no interval without labels" in repr(guessed().plan_labels([900, 100], budget=0))
    with pytest.raises(ValueError, match="at least 4"):
        guessed().plan_labels([900, 100], budget=3)
