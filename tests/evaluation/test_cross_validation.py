import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupKFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from toy_classifiers import Recording, blobs, fitted_logistic, texts

from skbiascorr import BiasCorrectedQuantifier
from skbiascorr._estimators import sampled_targets
from skbiascorr.evaluation import (
    ClassSizesProtocol,
    DirichletProtocol,
    GroupsProtocol,
    cross_validate_quantifier,
    summarize_errors,
)

X, Y = blobs([400, 400], seed=0)
QUANTIFIER = BiasCorrectedQuantifier(fitted_logistic())
FEW = DirichletProtocol(n_samples=8, sample_size=300)


def test_rows_hold_what_the_folds_quantifier_says_of_each_group():
    groups = np.arange(800) // 20
    strata = np.arange(800) % 2
    table = cross_validate_quantifier(
        QUANTIFIER, X, Y, protocol=GroupsProtocol(), cv=GroupKFold(2), groups=groups, strata=strata
    )
    train, test = list(GroupKFold(2).split(X, Y, groups))[1]
    fitted = clone(QUANTIFIER).fit(X[train], Y[train], by=groups[train], strata=strata[train])
    rows = groups == groups[test].min()
    result = fitted.quantify(X[test], strata=strata[test], by=groups[test])[groups[test].min()]
    first = table.query("fold == 1 and sample == 0")
    assert len(table) == 40 * 2
    assert_allclose(first["true_size"], np.bincount(Y[rows]))
    assert_allclose(first["error"], result.class_sizes - np.bincount(Y[rows]))
    assert_allclose(first["output_count"], result.output_counts)
    assert_allclose(first[["low", "high"]], result.confidence_intervals())


def test_each_fold_is_classified_once():
    classifier = Recording().fit(*blobs([50, 50], seed=1))
    cross_validate_quantifier(BiasCorrectedQuantifier(FrozenEstimator(classifier)), X, Y, cv=0.25)
    assert classifier.calls_ == [
        (call, n) for n in (600, 200) for call in ("predict", "predict_proba")
    ]


@pytest.mark.parametrize(("sizes", "has_repeats"), [((20, 10), False), ((3000, 2000), True)])
def test_coverage_is_honest_whether_or_not_the_fold_is_large_enough(sizes, has_repeats):
    X, y = blobs([1500, 1500], seed=1)
    table = cross_validate_quantifier(
        BiasCorrectedQuantifier(fitted_logistic(), method="misclassification"),
        X,
        y,
        protocol=ClassSizesProtocol(dict(enumerate(sizes)), n_repeats=2),
        cv=40,
        random_state=0,
    )
    assert set(table["has_repeats"]) == {has_repeats}
    assert table["covered"].mean() > 0.85
    assert table["width"].mean() < 8 * table["error"].std()


def test_the_summary_shows_what_correcting_gains_on_text():
    pipeline = make_pipeline(CountVectorizer(), BiasCorrectedQuantifier(MultinomialNB(), cv=2))
    table = cross_validate_quantifier(pipeline, *texts([500, 500], seed=0), cv=2, random_state=0)
    summary = summarize_errors(table)
    errors = table[["error", "uncorrected_error"]].abs().mean() / 500
    assert_allclose(summary.loc["absolute_error"], errors)
    assert errors["error"] < errors["uncorrected_error"] / 2
    assert summary.loc["coverage", "corrected"] == pytest.approx(table["covered"].mean())
    assert np.isnan(summary.loc["coverage", "uncorrected"])


def test_jobs_and_batches_do_not_change_the_table(monkeypatch, capsys):
    def run(**options):
        return cross_validate_quantifier(QUANTIFIER, X, Y, protocol=FEW, cv=2, **options)

    expected = run(random_state=0)
    assert not expected.equals(run(random_state=1))
    monkeypatch.setattr(sampled_targets, "MOST_VALUES_AT_ONCE", 1800)
    assert_frame_equal(run(random_state=0), expected)
    with joblib.parallel_config("loky"):
        assert_frame_equal(run(random_state=0, n_jobs=2, verbose=1), expected)
    assert "2/2" in capsys.readouterr().err


def test_a_leaking_pipeline_is_refused():
    pipeline = make_pipeline(SelectKBest(k=2), BiasCorrectedQuantifier(GaussianNB()))
    with pytest.raises(ValueError, match="has seen the labels"):
        cross_validate_quantifier(pipeline, X, Y)


def test_rows_are_shuffled_repeatably_by_default():
    order = np.argsort(X[:, 1] - X[:, 0])  # Folds in this order would differ in their error rates.
    first, second = (
        cross_validate_quantifier(QUANTIFIER, X[order], Y[order], protocol=FEW, cv=2)
        for _ in range(2)
    )
    assert_frame_equal(first, second)
    assert first["covered"].mean() > 0.8


def test_an_irrelevant_stratum_does_not_narrow_the_intervals():
    quantifier = BiasCorrectedQuantifier(fitted_logistic(), method="misclassification")
    protocol = ClassSizesProtocol({0: 3000, 1: 2000}, n_repeats=1)
    plain, stratified = (
        cross_validate_quantifier(quantifier, X, Y, protocol=protocol, cv=10, strata=strata)
        for strata in (None, np.arange(800) % 2)
    )
    assert stratified["width"].mean() == pytest.approx(plain["width"].mean(), rel=0.15)
