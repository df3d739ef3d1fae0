import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from toy_classifiers import Recording, blobs, covers, fitted_logistic

from skbiascorr import BiasCorrectedQuantifier
from skbiascorr._estimators import classifiers

X, Y = blobs([150, 150], seed=0)
X_TARGET, _ = blobs([400, 100], seed=1)
NAMES = ["a", "b", "c", "d"]


def shuffled_frame(X):
    return pd.DataFrame(X, np.random.default_rng(0).permutation(len(X)), NAMES)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(classifiers, "CHUNK_ROWS", 200)


@pytest.fixture(scope="module")
def expected():
    quantifier = BiasCorrectedQuantifier(LogisticRegression(), cv=2).fit(X, Y)
    return quantifier.confidence_intervals(X_TARGET)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        sparse.coo_matrix,
        sparse.csr_array,
        pd.DataFrame,
        shuffled_frame,
        lambda X: pl.DataFrame(X, NAMES),
    ],
)
def test_every_container_is_split_and_chunked_by_position(convert, expected):
    quantifier = BiasCorrectedQuantifier(LogisticRegression(), cv=2).fit(convert(X), Y)
    assert_allclose(quantifier.confidence_intervals(convert(X_TARGET)), expected)


def test_column_names_reach_the_classifier():
    frame, target = shuffled_frame(X), shuffled_frame(X_TARGET)
    by_name = make_pipeline(
        make_column_transformer(("passthrough", ["a", "b"])), LogisticRegression()
    )
    quantifier = BiasCorrectedQuantifier(by_name, cv=2).fit(frame, Y)
    assert quantifier.feature_names_in_.tolist() == NAMES
    assert_allclose(
        quantifier.predict_class_sizes(target[NAMES[::-1]]), quantifier.predict_class_sizes(target)
    )
    by_position = BiasCorrectedQuantifier(LogisticRegression(), cv=2).fit(frame, Y)
    with pytest.raises(ValueError, match="same order"):
        by_position.quantify(target[NAMES[::-1]])


@pytest.mark.usefixtures("small_chunks")
def test_a_target_is_classified_once_in_chunks_behind_a_bar(capsys):
    quantifier = BiasCorrectedQuantifier(Recording().fit(*blobs([50, 50], seed=2))).fit(X, Y)
    calls = quantifier.estimators_[0].calls_
    assert max(size for _, size in calls) == 200
    calls.clear()
    assert capsys.readouterr().err == ""
    quantifier.set_params(verbose=1).quantify(X_TARGET)
    assert calls == [(call, n) for n in (200, 200, 100) for call in ("predict", "predict_proba")]
    assert "3/3" in capsys.readouterr().err


def test_a_classifier_known_to_predict_the_argmax_is_only_asked_for_scores(monkeypatch):
    quantifier = BiasCorrectedQuantifier(make_pipeline(LogisticRegression())).fit(X, Y)
    monkeypatch.setattr(LogisticRegression, "predict", None)
    assert quantifier.predict_class_sizes(X_TARGET).sum() == pytest.approx(500)


def test_a_moved_threshold_decides_the_uncorrected_counts():
    classifier = FixedThresholdClassifier(FrozenEstimator(fitted_logistic()), threshold=0.8)
    quantifier = BiasCorrectedQuantifier(classifier.fit(X, Y)).fit(X, Y)
    assert_array_equal(quantifier.confusion_matrix_, confusion_matrix(Y, classifier.predict(X)))
    assert_allclose(
        quantifier.quantify(X_TARGET).output_counts, np.bincount(classifier.predict(X_TARGET))
    )


class Stretched(RidgeClassifier):
    def decision_function(self, X):
        return 1000 * super().decision_function(X)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_unit_of_the_margins_does_not_matter(n_classes):
    X, y = blobs([100] * n_classes, seed=0)
    plain, stretched = (
        BiasCorrectedQuantifier(classifier, cv=2).fit(X, y)
        for classifier in (RidgeClassifier(), Stretched())
    )
    assert plain.error_model_.method == "probabilistic"
    assert_allclose(stretched.confidence_intervals(X_TARGET), plain.confidence_intervals(X_TARGET))


@pytest.mark.parametrize("n_classes", [2, 3, 4])
def test_margins_between_pairs_of_classes_are_as_good_as_margins_per_class(n_classes):
    X, y = blobs([100] * n_classes, seed=0)
    per_class, per_pair = (
        BiasCorrectedQuantifier(make_pipeline(SVC(decision_function_shape=shape)), cv=2).fit(X, y)
        for shape in ("ovr", "ovo")
    )
    assert_allclose(per_pair.error_rates_, per_class.error_rates_, atol=0.05)
    assert np.mean(per_pair.predict(X) == per_class.predict(X)) == 1


class Network:
    """A model from another framework: no `classes_`, one probability and a column of labels."""

    def predict_proba(self, X):
        return (1 / (1 + np.exp(X[:, :1] - X[:, 1:2]))).astype(np.float32)

    def predict(self, X):
        return (self.predict_proba(X) > 0.5).astype(int)


def test_a_model_from_another_framework_is_read_as_it_comes():
    quantifier = BiasCorrectedQuantifier(Network()).fit(X, Y)
    assert quantifier.error_model_.method == "probabilistic"
    assert covers(quantifier.confidence_intervals(X_TARGET, confidence_level=0.999), [400, 100])
    with pytest.raises(ValueError, match="classes_ attribute"):
        quantifier.fit(*blobs([20, 20, 20], seed=0))


def test_a_score_classifies_only_the_rows_that_it_draws():
    quantifier = BiasCorrectedQuantifier(Recording().fit(*blobs([50, 50], seed=2))).fit(X, Y)
    calls = quantifier.estimators_[0].calls_
    calls.clear()
    assert quantifier.score(*blobs([60_000, 60_000], seed=3)) > 0.9
    assert 0 < sum(size for call, size in calls if call == "predict_proba") <= 100 * 500


@pytest.mark.usefixtures("small_chunks")
def test_each_fold_model_classifies_a_target_once():
    quantifier = BiasCorrectedQuantifier(Recording(), cv=3).fit(X, Y)
    for model in quantifier.estimators_:
        model.calls_.clear()
    quantifier.quantify(X_TARGET)
    expected = [(call, n) for n in (200, 200, 100) for call in ("predict", "predict_proba")]
    assert [model.calls_ for model in quantifier.estimators_] == [expected] * 3
