"""Test sets without keys: typical variation between groups, and outputs that contradict them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from simulated_items import covers, learn_sites, sites, widths

from skbiascorr import DriftWarning, ErrorModel


def model_of(matrix, **options):
    return ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate", **options)


@pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
@pytest.mark.parametrize("method", ["auto", "reclassification"])
def test_groups_allow_for_error_rates_that_vary_as_is_typical(method):
    rng = np.random.default_rng(0)
    sizes = np.array([1000, 1000])
    rates = rng.beta(49 * 0.15, 49 * 0.85, (400, 2))  # an intraclass correlation of 0.02
    missed, false_alarms = rng.binomial(sizes, rates).T
    counts = sizes + np.outer(false_alarms - missed, [1, -1])
    model = model_of([[8500, 1500], [1500, 8500]], method=method)
    typical = model.quantify_counts(counts)
    declared = model.quantify_counts(counts, same_error_rates=True)
    assert_allclose(typical.class_sizes, declared.class_sizes)
    assert covers(declared.confidence_intervals(), sizes).mean() < 0.7
    assert covers(typical.confidence_intervals(), sizes).mean() > 0.93
    changes = [typical.change(g, g + 1).confidence_intervals() for g in range(0, 400, 4)]
    assert covers(np.array(changes), 0).mean() > 0.9
    assert_allclose(widths(typical.total()), widths(declared.total()))


def test_a_contradicted_inversion_gives_way_to_reclassification():
    """Each score means what it did, but the target's are all from the middle of the scale."""
    rng = np.random.default_rng(0)
    test, target = expit(rng.normal(0, 1.5, 3000)), expit(rng.normal(0.7, 0.4, 2000))
    y_test, truth = rng.random(3000) < test, (rng.random(2000) < target).sum()
    with pytest.warns(DriftWarning):
        result = ErrorModel.from_probabilities(y_test, test).quantify(target)
    with pytest.warns(DriftWarning):
        chosen = ErrorModel.from_probabilities(y_test, test, method="probabilistic").quantify(
            target
        )
    assert abs(result.class_sizes[1] - truth) < 0.5 * abs(chosen.class_sizes[1] - truth)
    for answer in (result, chosen):
        limits = answer.confidence_intervals()[1]
        assert covers(limits, np.array([truth, chosen.class_sizes[1]])).all()
    assert_allclose(result.error_decomposition.sum(axis=1), result.class_sizes)
    assert "towards reclassification" in repr(result)


def test_slight_drift_in_many_groups_is_seen_when_they_are_tested_together():
    items = sites(np.random.default_rng(0), 130, 150, quirks=0, skill=1.2)
    test = sites(np.random.default_rng(1), 1, 20_000, quirks=0, concentration=1e6)
    model = learn_sites(test, "probabilities")
    with pytest.warns(DriftWarning, match="In 130 of 130 groups"):
        result = model.quantify(items.probabilities, by=items.site)
    assert (result.drift_pvalue < 0.01).mean() < 0.5
    assert covers(result.confidence_intervals(), items.sizes).mean() > 0.94


def test_one_drifted_group_does_not_cast_doubt_on_many_sound_ones():
    rng = np.random.default_rng(0)
    items = sites(rng, 20, 500, quirks=0)
    model = learn_sites(sites(rng, 1, 5000, quirks=0, concentration=1e6), "probabilities")
    outputs = items.probabilities.copy()
    outputs[:500] = sites(rng, 1, 500, quirks=0, skill=0).probabilities ** 0.3
    with pytest.warns(DriftWarning, match="In 1 of 20 groups"):
        model.quantify(outputs / outputs.sum(axis=1, keepdims=True), by=items.site)


@pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
def test_one_more_item_never_makes_the_answer_jump():
    """More and more items are "unsure", until no mix explains them and the estimate gives way."""
    unsure = np.arange(60, 200)
    counts = np.column_stack([800 - unsure, np.full(140, 200), unsure])
    matrix = [[850, 100, 50], [200, 750, 50]]
    moved, unmoved = (
        model_of(matrix, method=method).quantify_counts(counts, same_error_rates=True).class_sizes
        for method in ("auto", "misclassification")
    )
    gaps = (moved - unmoved)[:, 1]
    assert gaps[0] == 0
    assert gaps[-1] > 50
    assert np.abs(np.diff(gaps)).max() < 0.2 * gaps[-1]


@pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
@pytest.mark.parametrize("scope", ["sample", "population"])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("matrix", "others"),
    [
        ([[980, 20], [10, 90]], []),
        ([[900, 100], [200, 800]], []),
        ([[900, 50, 50], [10, 80, 10], [20, 30, 450]], [400]),
        ([[930, 50, 20], [10, 85, 5]], [20]),
    ],
)
def test_fewer_positives_never_raise_their_estimate_or_its_limit(matrix, others, grouped, scope):
    model = model_of(matrix)
    counts = [[1000 - positives, positives, *others] for positives in range(0, 130, 2)]
    results = [
        model.quantify_counts([own])[0] if grouped else model.quantify_counts(own) for own in counts
    ]
    sizes = np.array([result.class_sizes[1] for result in results])
    limits = np.array([result.confidence_intervals(scope=scope)[1, 1] for result in results])
    assert (np.diff(sizes) > -1e-6).all()
    assert (limits < np.minimum.accumulate(limits[::-1])[::-1] + 1).all()  # to within an item


@pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
def test_many_groups_with_too_few_positives_are_still_hedged():
    """At these sites, the classifier has become far slower to say yes."""
    rng = np.random.default_rng(0)
    positives = rng.integers(100, 400, 30)
    found = rng.binomial(positives, 0.3) + rng.binomial(1000 - positives, 0.05)
    result = model_of([[700, 300], [200, 800]]).quantify_counts(np.c_[1000 - found, found])
    assert covers(result.confidence_intervals()[:, 1], positives).mean() > 0.9


def test_too_few_positives_are_still_reported():
    with pytest.warns(DriftWarning, match="output too rarely"):
        result = model_of([[980, 20], [10, 90]]).quantify_counts([1000, 0])
    assert "output too rarely" in repr(result)
    assert_allclose(result.confidence_intervals().sum(axis=0) @ [1, 1], 2000)


def test_the_total_warns_of_drift_at_the_callers_line():
    model = model_of([[900, 100], [300, 700]])
    with pytest.warns(DriftWarning):
        result = model.quantify_counts([[50, 950], [60, 940]])
    with pytest.warns(DriftWarning, match="The target's outputs") as caught:
        result.total()
    assert caught[0].filename == __file__


def test_an_option_that_is_no_flag_is_refused():
    with pytest.raises(ValueError, match="same_error_rates must be True or False, not 'no'"):
        model_of([[9, 1], [1, 9]]).quantify_counts([5, 5], same_error_rates="no")


def test_limits_reach_further_where_the_outputs_fit_worse():
    """A fault raises every log-odds by 4, so both methods see nearly all items as positive."""
    rng = np.random.default_rng(0)
    test, target = rng.normal(0, 1.5, (2, 3000))
    y_test, y_target = rng.random((2, 3000)) < expit(np.stack([test, target]))
    with pytest.warns(DriftWarning):
        result = ErrorModel.from_probabilities(y_test, expit(test)).quantify(expit(target + 4))
    assert result.proportions[1] > 0.85
    assert covers(result.confidence_intervals()[1], y_target.sum())
