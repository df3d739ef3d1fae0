import numpy as np
import pandas as pd
import polars as pl
import pytest
from simulated_items import audit_column, classify, covers, items_of, widths

from skbiascorr import ErrorModel, quantify_audited, select_audit

MATRIX = [[80, 15, 5], [10, 80, 10], [5, 15, 80]]
MODEL = ErrorModel.from_predictions(*items_of(MATRIX))


def model_and_outputs(rng, classes, kind, skill=1.0):
    if kind == "labels":
        return MODEL, classify(rng, classes, skill=skill).argmax(axis=1)
    test = np.repeat([0, 1, 2], 50)
    model = ErrorModel.from_probabilities(test, classify(rng, test))
    return model, classify(rng, classes, skill=skill)


def test_an_audit_of_labels_is_the_stratified_estimator():
    labelled, counts = np.array([[16, 2, 1], [3, 7, 1], [1, 1, 8]]), np.array([700, 250, 50])
    classes, outputs = items_of(labelled)
    n = labelled.sum(axis=0)
    outputs = np.r_[outputs, np.repeat([0, 1, 2], counts - n)]
    result = quantify_audited(outputs, np.r_[classes, np.full(960, np.nan)])
    shares = labelled / n
    np.testing.assert_allclose(result.error_decomposition, shares * counts)
    variances = shares * (1 - shares) / (n - 1) @ (counts**2 * (1 - n / counts))
    np.testing.assert_allclose(result.standard_errors, np.sqrt(variances))


@pytest.mark.parametrize("kind", ["labels", "probabilities"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_full_audit_is_exact(kind, weighted):
    rng = np.random.default_rng(0)
    classes, by = rng.integers(3, size=(2, 200))
    model, outputs = model_and_outputs(rng, classes, kind)
    weights = rng.lognormal(size=200) * (rng.random(200) < 0.9) if weighted else None
    result = model.quantify(outputs, by=by, audit=classes, sample_weight=weights)
    sizes = np.bincount(by * 3 + classes, weights).reshape(3, 3)
    for answer, truth in ((result, sizes), (result.total(), sizes.sum(axis=0))):
        np.testing.assert_allclose(answer.confidence_intervals(), np.stack([truth, truth], -1))
        np.testing.assert_allclose(answer.standard_errors, 0, atol=1e-6)
    change = result.change(0, 1).confidence_intervals()
    np.testing.assert_allclose(change.T, [sizes[1] - sizes[0]] * 2, atol=1e-6)
    assert (widths(result, scope="population") > 1).all()


@pytest.mark.parametrize("kind", ["labels", "probabilities"])
@pytest.mark.parametrize("share", [0.05, 0.3, 0.95])
def test_an_audit_never_contradicts_its_labels(kind, share):
    rng = np.random.default_rng(0)
    classes, by = rng.choice(3, 3000, p=[0.85, 0.1, 0.05]), rng.integers(200, size=3000)
    model, outputs = model_and_outputs(rng, classes, kind)
    audited = rng.random(3000) < share
    result = model.quantify(outputs, by=by, audit=audit_column(classes, audited))

    labels = outputs if kind == "labels" else outputs.argmax(axis=1)
    known = np.bincount((by * 9 + classes * 3 + labels)[audited], minlength=1800).reshape(-1, 3, 3)
    for answer, least in ((result, known), (result.total(), known.sum(axis=0))):
        cells = answer.error_decomposition
        np.testing.assert_allclose(cells.sum(axis=-1), answer.class_sizes, atol=1e-9)
        np.testing.assert_allclose(cells.sum(axis=-2), answer.output_counts, atol=1e-9)
        assert (cells >= least - 1e-9).all()
        assert (answer.confidence_intervals(of="error_decomposition")[..., 0] >= least - 1e-9).all()
        assert (answer.confidence_intervals()[..., 0] >= least.sum(axis=-1) - 1e-9).all()
        contradicts_others = answer.output_counts.sum(-1) - least.sum((-1, -2))
        most = least.sum(axis=-1) + np.expand_dims(contradicts_others, -1)
        assert (answer.confidence_intervals()[..., 1] <= most + 1e-9).all()
    np.testing.assert_array_equal(result.item_probabilities()[audited], np.eye(3)[classes[audited]])


@pytest.mark.parametrize("kind", ["labels", "probabilities"])
def test_a_selected_audit_is_unbiased_and_covers_under_drift(kind):
    rng, repeats = np.random.default_rng(0), 400
    classes = rng.choice(3, 500, p=[0.7, 0.25, 0.05])
    model, outputs = model_and_outputs(rng, classes, kind)
    outputs, by = np.concatenate([outputs] * repeats), np.repeat(np.arange(repeats), 500)
    rows = select_audit(outputs, 100, by=by, random_state=0)
    audit = audit_column(np.tile(classes, repeats), rows)
    result = model.quantify(outputs, by=by, audit=audit, pool_groups=False)
    errors = result.class_sizes - np.bincount(classes)
    assert (np.abs(errors.mean(axis=0)) < 0.2 * errors.std(axis=0)).all()
    reported = np.sqrt((result.standard_errors**2).mean(axis=0))
    np.testing.assert_allclose(reported, errors.std(axis=0), rtol=0.12)
    assert covers(result.confidence_intervals(), np.bincount(classes)).mean(axis=0).min() > 0.93


def test_the_total_of_thinly_audited_groups_is_nearly_as_good_as_no_grouping():
    rng = np.random.default_rng(0)
    classes, by = rng.choice(3, 6000, p=[0.7, 0.25, 0.05]), rng.integers(300, size=6000)
    _, outputs = model_and_outputs(rng, classes, "labels", skill=0.5)
    audit = audit_column(classes, rng.choice(6000, 400, replace=False))
    total = MODEL.quantify(outputs, by=by, audit=audit).total()
    assert covers(total.confidence_intervals(), np.bincount(classes)).all()
    assert (widths(total) < 2.5 * widths(MODEL.quantify(outputs, audit=audit))).all()


def test_the_total_allows_for_groups_audited_at_different_rates():
    classes, by = np.repeat([0, 1], [100, 900]), np.repeat(["small", "large"], [100, 900])
    outputs = np.zeros(1000, int)
    audit = audit_column(classes, select_audit(outputs, 50, by=by, random_state=0))
    for result in (
        MODEL.quantify(outputs, by=by, audit=audit).total(),
        MODEL.quantify(outputs, strata=by, audit=audit),
    ):
        np.testing.assert_allclose(result.unconstrained_class_sizes, [100, 900, 0], atol=1e-9)


@pytest.mark.parametrize("left_out", ["an output", "most groups"])
def test_a_part_that_the_audit_left_out_could_be_of_any_class(left_out):
    outputs, by = np.tile([0, 1], 1000), np.arange(2000) // 20
    audited = (outputs == 1) & (np.arange(2000) % 10 == 1) if left_out == "an output" else by < 10
    audit = audit_column(outputs, audited)
    result = MODEL.quantify(outputs, by=by if left_out == "most groups" else None, audit=audit)
    assert result.total().confidence_intervals()[2, 1] >= 1000


@pytest.mark.parametrize(
    "container",
    [
        list,
        lambda values: np.array([np.nan if v is None else v for v in values], object),
        lambda values: [pd.NA if v is None else v for v in values],
        lambda values: pd.Series(values, dtype="string"),
        lambda values: pd.Series(values, dtype="category"),
        pl.Series,
        lambda values: pl.Series(values, dtype=pl.Categorical),
    ],
)
def test_any_kind_of_missing_value_marks_an_unlabelled_item(container):
    model = ErrorModel.from_predictions(list("aaabbb"), list("aabbba"))
    audit = container(["a", "b", None, None, "b", "b", None, None])
    result = model.quantify(list("aaaabbbb"), audit=audit)
    np.testing.assert_allclose(result.unconstrained_class_sizes, [2, 6])


@pytest.mark.parametrize("container", [lambda v: pd.Series(v, dtype="Int64"), pd.Series, pl.Series])
def test_numeric_audit_columns_may_have_nulls(container):
    audit = container([0, 1, None, None, 1, 1, None, None])
    result = MODEL.quantify([0, 0, 0, 0, 1, 1, 1, 1], audit=audit)
    np.testing.assert_allclose(result.unconstrained_class_sizes, [2, 6, 0], atol=1e-9)


@pytest.mark.parametrize(
    ("audit", "message"),
    [([None] * 3, "no labels"), ([0, 1], "2 entries for 3"), (["x", "y", None], "audit has .x.")],
)
def test_a_faulty_audit_is_refused(audit, message):
    with pytest.raises(ValueError, match=message):
        MODEL.quantify([0, 1, 2], audit=audit)


def test_select_audit_sees_rare_outputs_in_every_group():
    outputs = np.tile(np.repeat(["common", "rare", "single"], [990, 9, 1]), 2)[:1020]
    by = np.arange(1020) // 1000
    rows = select_audit(pl.Series(outputs), 48, by=by, random_state=0)
    assert (np.diff(rows) > 0).all()
    assert np.unique(outputs[rows[:48]], return_counts=True)[1].tolist() == [43, 4, 1]
    np.testing.assert_array_equal(rows[48:], np.arange(1000, 1020))
    np.testing.assert_array_equal(rows, select_audit(outputs, 48, by=by, random_state=0))
    assert set(rows) != set(select_audit(outputs, 48, by=by, random_state=1))


@pytest.mark.parametrize(("n_items", "chances"), [(8, [6 / 17, 2 / 3]), (3, [3 / 20, 3 / 20])])
def test_select_audit_gives_the_items_of_an_output_equal_chances(n_items, chances):
    scores = np.r_[np.linspace(0, 0.4, 17), 0.6, 0.7, 0.9]
    rows = select_audit(np.tile(scores, 4000), n_items, by=np.arange(80000) // 20, random_state=0)
    np.testing.assert_allclose(
        np.bincount(rows % 20) / 4000, np.repeat(chances, [17, 3]), atol=0.03
    )


def test_select_audit_of_an_empty_target_is_empty():
    assert len(select_audit([], 5)) == 0


@pytest.mark.parametrize(
    ("outputs", "n_items", "message"),
    [([0, 1], 0.1, "whole number"), ([0, 1], 0, "whole number"), ([[2, -1]], 1, "logits")],
)
def test_select_audit_refuses_bad_input(outputs, n_items, message):
    with pytest.raises(ValueError, match=message):
        select_audit(outputs, n_items)
