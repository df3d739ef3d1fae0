"""Item probabilities, and relabelling to the decomposition's totals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from skbiascorr import BiasCorrectedQuantifier, ErrorModel
from skbiascorr._statistics.review.rounding import round_tables
from skbiascorr._statistics.review.transport import assign

MIX = [0.7, 0.25, 0.05]


def simulate(n_items, mix, seed):
    """True classes, and probabilities that are calibrated for an even mix."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(mix), n_items, p=mix)
    signal = rng.normal(size=(n_items, len(mix))) + 1.5 * np.eye(len(mix))[truth]
    return truth, softmax(1.5 * signal, axis=1)


TEST = simulate(1500, [1 / 3] * 3, 0)
TRUTH, TARGET = simulate(900, MIX, 1)
OUTPUTS, THIRDS = TARGET.argmax(axis=1), np.arange(900) % 3
MODEL = ErrorModel.from_probabilities(*TEST)
LABELS_ONLY = ErrorModel.from_predictions(TEST[0], TEST[1].argmax(axis=1))


def table(labels, outputs, weights=None, n_outputs=3):
    return np.bincount(labels * n_outputs + outputs, weights, 3 * n_outputs).reshape(3, n_outputs)


def most_right(probabilities, labels):
    """By scipy: the expected number right under the best rearrangement of the labels."""
    gains = probabilities[:, labels]
    return gains[linear_sum_assignment(gains, maximize=True)].sum()


@pytest.mark.parametrize("decimals", [1, 12], ids=["ties", "no ties"])
def test_the_assignment_is_as_good_as_scipys(decimals):
    rng = np.random.default_rng(0)
    for n_classes in range(2, 12):
        probabilities = rng.dirichlet(np.full(n_classes, 0.4), 400).round(decimals)
        pools = rng.choice(5, 400, p=[0.6, 0.17, 0.17, 0.05, 0.01])
        given = rng.choice(n_classes, 400, p=rng.dirichlet(np.ones(n_classes)))
        quotas = np.zeros((5, n_classes))
        np.add.at(quotas, (pools, given), 1)
        labels = assign(probabilities, pools, quotas, None)
        for own in pools == np.arange(5)[:, None]:
            assert sorted(labels[own]) == sorted(given[own])
            best = most_right(probabilities[own], given[own])
            assert probabilities[own, labels[own]].sum() == pytest.approx(best, abs=1e-8)


def test_rounding_keeps_the_columns_and_moves_cells_and_rows_by_less_than_one():
    rng = np.random.default_rng(0)
    tables = rng.dirichlet(np.full(6, 0.4), (500, 9)).mT * rng.integers(6, size=(500, 1, 9))
    tables[0] = 1 / 6  # rounding column by column would put all nine in one row
    rounded = round_tables(tables)
    assert_allclose(rounded.sum(axis=1), tables.sum(axis=1))
    assert np.abs(rounded - tables).max() < 1
    assert np.abs((rounded - tables).sum(axis=2)).max() < 1


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "misclassification"}, {"method": "reclassification"}, {"shrinkage": 0.5}],
)
def test_each_groups_labels_have_its_totals_and_the_most_right(options):
    result = ErrorModel.from_probabilities(*TEST, **options).quantify(TARGET, by=THIRDS)
    labels, probabilities = np.asarray(result.suggest_labels()), result.item_probabilities()
    for group in result:
        own = group == THIRDS
        found = table(labels[own], OUTPUTS[own])
        assert np.abs(found - result[group].error_decomposition).max() < 1
        assert np.abs(found.sum(axis=1) - result[group].class_sizes).max() < 1
        assert_array_equal(result[group].suggest_labels(), labels[own])
        for pool in own & (np.arange(3)[:, None] == OUTPUTS):
            best = most_right(probabilities[pool], labels[pool])
            assert probabilities[pool, labels[pool]].sum() == pytest.approx(best)


def test_item_probabilities_are_close_to_the_true_posterior():
    posterior = TARGET * MIX / (TARGET @ MIX)[:, None]
    assert np.abs(MODEL.quantify(TARGET).item_probabilities() - posterior).mean() < 0.03
    assert np.abs(TARGET - posterior).mean() > 0.08


def test_a_class_estimated_at_zero_is_not_ruled_out():
    result = MODEL.quantify(TARGET, by=np.arange(900) // 20)
    is_of_absent_class = result.class_sizes[np.arange(900) // 20, TRUTH] < 1e-6
    assert is_of_absent_class.any()
    assert result.item_probabilities()[np.arange(900), TRUTH][is_of_absent_class].min() > 1e-4


def test_review_starts_with_the_likeliest_errors():
    suggested = MODEL.quantify(TARGET).suggest_labels()
    order, is_wrong = suggested.review_order, OUTPUTS != TRUTH
    assert (np.diff(suggested.error_probabilities[order]) <= 0).all()
    assert suggested.error_probabilities.mean() == pytest.approx(is_wrong.mean(), abs=0.04)
    assert is_wrong[order[:90]].mean() > is_wrong[TARGET.max(axis=1).argsort()[:90]].mean() + 0.1
    assert_array_equal(suggested.to_frame().sort_values("review_rank").index, order)


def test_labels_alone_give_the_papers_shares_and_say_that_the_choice_is_arbitrary():
    model = ErrorModel.from_confusion_matrix(
        [[80, 20], [10, 90]], rows="true", test_set="separate", labels=["<b>", "c"]
    )
    suggested = model.quantify(np.repeat(["<b>", "c"], [310, 690])).suggest_labels()
    assert_allclose(suggested.error_probabilities[[0, -1]], [70 / 310, 60 / 690])
    assert (suggested.labels == "<b>").sum() == 300
    assert suggested.changed[:155].sum() == pytest.approx(35, abs=2)  # not all at the start
    assert "arbitrary" in repr(suggested)
    assert "<b>" not in suggested._repr_html_()


@pytest.mark.parametrize(("model", "target"), [(MODEL, TARGET), (LABELS_ONLY, OUTPUTS)])
@pytest.mark.parametrize("is_stratified", [False, True])
def test_audited_labels_stand_and_are_reviewed_last(model, target, is_stratified):
    is_audited = np.arange(900) < 120
    strata = np.arange(900) % 2 if is_stratified else None
    audit = np.where(is_audited, TRUTH, np.nan)
    grouped = model.quantify(target, audit=audit, by=THIRDS, strata=strata)
    for result in (grouped, grouped.total()):
        suggested = result.suggest_labels()
        assert_array_equal(suggested.labels[:120], TRUTH[:120])
        assert_array_equal(suggested.error_probabilities[:120], (OUTPUTS != TRUTH)[:120])
        assert is_audited[suggested.review_order[-120:]].all()
        cells = result.error_decomposition.reshape(-1, 3, 3).sum(axis=0)
        gaps = table(suggested.labels, OUTPUTS) - cells
        assert np.abs(gaps).max() < 3 * (1 + is_stratified)  # one item for each block


def test_each_stratum_is_relabelled_by_its_own_error_rates():
    truth, strata = np.arange(400) % 2, np.repeat(["clear", "swapped"], 200)
    outputs = np.where(strata == "clear", truth, 1 - truth)
    model = ErrorModel.from_predictions(truth, outputs, strata=strata)
    assert_array_equal(model.quantify(outputs, strata=strata).suggest_labels(), truth)


@pytest.mark.parametrize(("model", "target"), [(MODEL, TARGET), (LABELS_ONLY, OUTPUTS)])
def test_weighted_totals_match_to_within_an_item(model, target):
    weights = np.random.default_rng(0).uniform(0, 1, 900) * (1 + 2 * TRUTH) * (THIRDS > 0)
    result = model.quantify(target, sample_weight=weights)
    found = table(result.suggest_labels().labels, OUTPUTS, weights)
    assert np.abs(found - result.error_decomposition).max() <= weights.max()


def test_equal_weights_give_nearly_the_unweighted_labels():
    weighted = MODEL.quantify(TARGET, sample_weight=np.full(900, 2.5)).suggest_labels()
    assert (weighted.labels != MODEL.quantify(TARGET).suggest_labels().labels).sum() <= 6


def test_an_output_that_is_no_class_gets_a_class_and_is_reviewed_first():
    def answers(probabilities):
        return np.where(probabilities.max(axis=1) < 0.5, 3, probabilities.argmax(axis=1))

    model = ErrorModel.from_predictions(TEST[0], answers(TEST[1]), labels=[0, 1, 2])
    outputs = answers(TARGET)
    result = model.quantify(outputs)
    suggested = result.suggest_labels()
    found = table(suggested.labels, outputs, n_outputs=4)
    assert np.abs(found - result.error_decomposition).max() < 1
    assert (outputs[suggested.review_order[: (outputs == 3).sum()]] == 3).all()


@pytest.mark.parametrize("method", ["probabilistic", "misclassification"])
def test_fold_models_give_labels_with_the_class_sizes(method):
    quantifier = BiasCorrectedQuantifier(LogisticRegression(), method=method, cv=3, random_state=0)
    result = quantifier.fit(TEST[1][:200], TEST[0][:200]).quantify(TARGET)
    suggested = result.suggest_labels()
    assert np.abs(np.bincount(suggested.labels, minlength=3) - result.class_sizes).max() < 1
    assert (suggested.outputs == quantifier.predict(TARGET)).mean() > 0.99


@pytest.mark.parametrize(("model", "target"), [(MODEL, TARGET), (LABELS_ONLY, OUTPUTS)])
def test_an_empty_target_has_no_labels(model, target):
    suggested = model.quantify(target[:0]).suggest_labels()
    assert len(suggested) == len(suggested.to_frame()) == 0
    assert "0 items" in repr(suggested)


def test_counts_have_no_items_to_label():
    with pytest.raises(ValueError, match="not only their counts"):
        MODEL.quantify_counts([5, 3, 2]).suggest_labels()


def test_a_full_audit_of_weighted_items_leaves_nothing_to_assign():
    for weights in np.random.default_rng(0).random((20, 900)):  # rounding leaves quotas above 0
        result = MODEL.quantify(TARGET, audit=TRUTH, sample_weight=weights)
        assert_array_equal(result.suggest_labels().labels, TRUTH)


@pytest.mark.parametrize("decimals", [1, 12], ids=["ties", "no ties"])
def test_starting_from_a_sample_of_a_pool_loses_nothing(decimals, monkeypatch):
    monkeypatch.setattr("skbiascorr._statistics.review.transport._FEW_ITEMS", 16)
    rng = np.random.default_rng(0)
    for n_classes in range(2, 9):
        probabilities = rng.dirichlet(np.full(n_classes, 0.4), 1200).round(decimals)
        pools = rng.integers(2, size=1200)
        given = rng.choice(n_classes, 1200, p=rng.dirichlet(np.full(n_classes, 3)))
        quotas = np.zeros((2, n_classes))
        np.add.at(quotas, (pools, given), 1)
        labels = assign(probabilities, pools, quotas, None)
        for own in pools == np.arange(2)[:, None]:
            assert sorted(labels[own]) == sorted(given[own])
            best = most_right(probabilities[own], given[own])
            assert probabilities[own, labels[own]].sum() == pytest.approx(best, abs=1e-8)


@pytest.mark.parametrize("is_scored", [True, False])
def test_groups_get_the_same_labels_a_few_at_a_time(is_scored, monkeypatch):
    model, outputs = (MODEL, TARGET) if is_scored else (LABELS_ONLY, OUTPUTS)
    result = model.quantify(outputs, by=THIRDS)
    together = result.suggest_labels()
    monkeypatch.setattr("skbiascorr._statistics.arrays._CELLS_PER_BATCH", 18)
    apart = result.suggest_labels()
    assert_array_equal(apart.labels, together.labels)
    assert_allclose(apart.error_probabilities, together.error_probabilities)


def test_masked_items_keep_their_places_in_the_positions_the_frame_and_the_table():
    raster = np.ma.masked_array(OUTPUTS, THIRDS == 0).reshape(30, 30)
    suggested = LABELS_ONLY.quantify(raster).suggest_labels()
    assert_array_equal(suggested.positions, np.flatnonzero(THIRDS))
    assert_array_equal(raster.ravel()[suggested.positions], suggested.outputs)
    assert_array_equal(suggested.to_frame().index, suggested.positions)
    first = suggested.positions[suggested.review_order[0]]
    assert repr(suggested).splitlines()[1].split()[0] == str(first)


def test_one_groups_positions_are_those_in_the_whole_target():
    suggested = MODEL.quantify(TARGET, by=THIRDS)[1].suggest_labels()
    assert_array_equal(suggested.positions, np.flatnonzero(THIRDS == 1))
