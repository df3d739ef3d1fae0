import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from simulated_items import audit_column, classify, covers
from sklearn.linear_model import LogisticRegression

from skbiascorr import ErrorModel, quantify_audited
from skbiascorr._statistics.scores.confidence import learn_scale, typical_scale


def judged(rng, sizes):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    scores = classify(rng, classes, n_classes=len(sizes), skill=1.5)
    return classes, scores.argmax(axis=1), scores.max(axis=1)


RNG = np.random.default_rng(0)
TEST, TARGET = judged(RNG, [150] * 3), judged(RNG, [1500, 400, 100])
MODEL = ErrorModel.from_predictions(*TEST[:2], confidence=TEST[2])
EXPECTED = MODEL.quantify(TARGET[1], confidence=TARGET[2]).confidence_intervals()


def test_with_many_labels_the_chance_of_being_right_is_a_logistic_regressions():
    classes, outputs, scores = judged(np.random.default_rng(0), [3000, 1000, 500])
    scale = learn_scale(typical_scale(scores, (3, 3)), classes, outputs, scores)
    X = np.column_stack([np.eye(3)[outputs], scale.normal(scores)])
    expected = LogisticRegression().fit(X, classes == outputs).predict_proba(X)[:, 1]
    found = scale(outputs, scores)
    assert_allclose(found[np.arange(len(X)), outputs], expected, atol=0.01)
    assert_allclose(found.sum(axis=1), 1)


@pytest.mark.filterwarnings("ignore::skbiascorr.exceptions.DriftWarning")  # one run in a hundred
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(("is_noise", "most"), [(False, 0.95), (True, 1.05)])
def test_a_confidence_lowers_the_error_and_noise_does_no_harm(n_classes, is_noise, most):
    rng, sizes = np.random.default_rng(0), np.r_[1500, [300] * (n_classes - 1)]
    errors, hits = [], []
    for _ in range(300 if n_classes == 2 else 80):
        test, target = judged(rng, [100] * n_classes), judged(rng, sizes)
        own = [rng.permutation(part[2]) if is_noise else part[2] for part in (test, target)]
        model = ErrorModel.from_predictions(*test[:2], confidence=own[0])
        results = model.quantify(target[1], confidence=own[1]), model.quantify(target[1])
        errors.append([np.abs(result.class_sizes - sizes).sum() for result in results])
        hits.append(covers(results[0].confidence_intervals(), sizes))
    assert np.divide(*np.mean(errors, axis=0)) < most
    assert np.mean(hits) > 0.93


@pytest.mark.parametrize(
    "scale", [lambda s: 100 * s, np.log, pl.Series, lambda s: pd.Series(s, dtype=object)]
)
def test_only_the_order_of_the_scores_counts(scale):
    model = ErrorModel.from_predictions(*TEST[:2], confidence=scale(TEST[2]))
    found = model.quantify(TARGET[1], confidence=scale(TARGET[2])).confidence_intervals()
    assert_allclose(found, EXPECTED, atol=0.5)


def test_dask_and_masks_give_the_same_answer():
    outputs, scores = (da.from_array(column, 700) for column in TARGET[1:])
    assert_allclose(MODEL.quantify(outputs, confidence=scores).confidence_intervals(), EXPECTED)
    raster = np.ma.masked_equal(np.r_[TARGET[1], [9] * 100].reshape(30, 70), 9)
    result = MODEL.quantify(raster, confidence=np.r_[TARGET[2], [0] * 100].reshape(30, 70))
    assert_allclose(result.confidence_intervals(), EXPECTED)


@pytest.mark.parametrize("gap", [None, pd.NA, np.nan])
def test_missing_scores_and_outputs_that_are_no_class(gap):
    def as_given(outputs, scores):
        said = np.where(scores < 0.55, "unsure", np.array(list("abc"))[outputs])
        return said, [gap if row % 10 == 0 else score for row, score in enumerate(scores)]

    said, scores = as_given(*TEST[1:])
    truth = np.array(list("abc"))[TEST[0]]
    model = ErrorModel.from_predictions(truth, said, confidence=scores, labels=list("abc"))
    said, scores = as_given(*TARGET[1:])
    result = model.quantify(said, confidence=scores)
    assert covers(result.confidence_intervals(), np.bincount(TARGET[0])).all()
    assert result.error_decomposition[:, 3].sum() == pytest.approx((said == "unsure").sum())


def test_a_confidence_narrows_an_audit():
    audit = audit_column(TARGET[0], np.arange(2000) % 3 == 0)
    with_scores = quantify_audited(TARGET[1], audit, confidence=TARGET[2]).standard_errors
    assert with_scores.sum() < 0.97 * quantify_audited(TARGET[1], audit).standard_errors.sum()


def test_a_confidence_that_cannot_be_used_is_refused():
    with pytest.raises(ValueError, match="one scale"):
        MODEL.quantify(TARGET[1], confidence=100 * TARGET[2])
    with pytest.raises(ValueError, match="in both sets"):
        ErrorModel.from_predictions(*TEST[:2]).quantify(TARGET[1], confidence=TARGET[2])
    with pytest.raises(ValueError, match="only missing"):
        ErrorModel.from_predictions(*TEST[:2], confidence=[None] * 450)
    with pytest.raises(ValueError, match="confidence must be numbers"):
        MODEL.quantify([0, 1], confidence=["high", "low"])
    with pytest.raises(ValueError, match="one number for each item"):
        MODEL.quantify([0, 1], confidence=np.eye(2))
