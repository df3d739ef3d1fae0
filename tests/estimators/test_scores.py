"""Labels are the classifier's own, and its scores are read in the form that it gives them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils import all_estimators
from toy_classifiers import Unretrainable, blobs, fitted_logistic

from skbiascorr import BiasCorrectedQuantifier
from skbiascorr._estimators.scores import _ARGMAX_CLASSIFIERS, predicts_argmax, read_outputs

X_TARGET, Y_TARGET = blobs([400, 100], seed=1)
# No score on these items is near a threshold, so every rule agrees with the argmax.
X_CLEAR, Y_CLEAR = blobs([25, 25], seed=0, spread=0.1)


class Cautious(LogisticRegression):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.7).astype(int)


@pytest.mark.parametrize(
    "classifier",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.3),
        make_pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.3)),
        TunedThresholdClassifierCV(LogisticRegression(), thresholds=[0.3, 0.35], cv=2),
        Cautious(),
    ],
)
def test_a_threshold_that_the_test_set_does_not_show_still_decides_the_counts(classifier):
    classifier = clone(classifier).fit(*blobs([200, 200], seed=100))
    assert_array_equal(classifier.predict(X_CLEAR), classifier.predict_proba(X_CLEAR).argmax(1))
    quantifier = BiasCorrectedQuantifier(classifier).fit(X_CLEAR, Y_CLEAR)
    counts = quantifier.quantify(X_TARGET, audit=Y_TARGET).output_counts
    assert_allclose(counts, np.bincount(classifier.predict(X_TARGET)))


def test_thresholded_fold_models_can_be_audited():
    classifier = FixedThresholdClassifier(LogisticRegression(), threshold=0.3)
    quantifier = BiasCorrectedQuantifier(classifier).fit(X_CLEAR, Y_CLEAR)
    votes = sum(model.predict(X_TARGET) for model in quantifier.estimators_)
    result = quantifier.quantify(X_TARGET, audit=Y_TARGET)
    assert_allclose(result.output_counts, np.bincount(votes >= 3))
    assert_allclose(result.class_sizes, [400, 100])


@pytest.mark.parametrize("freeze", [lambda model: model, FrozenEstimator])
@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_a_threshold_around_a_fitted_classifier_is_fitted(freeze, wrap):
    threshold = FixedThresholdClassifier(freeze(Unretrainable.make()), threshold=0.3)
    quantifier = clone(BiasCorrectedQuantifier(wrap(threshold))).fit(*blobs([50, 50], seed=0))
    assert quantifier.prefit_
    expected = fitted_logistic().predict_proba(X_TARGET)[:, 1] >= 0.3
    assert_allclose(quantifier.quantify(X_TARGET).output_counts, np.bincount(expected))
    assert not hasattr(threshold, "estimator_")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_predict_is_spared_only_where_it_is_the_argmax():
    X, y = blobs([30, 30], seed=0, spread=2)
    spared = [SVC().fit(X, y)]
    for _, kind in all_estimators("classifier"):
        if kind.__name__ in _ARGMAX_CLASSIFIERS:
            spared.append(kind().fit(np.abs(X), y))
    assert len(spared) == 1 + len(_ARGMAX_CLASSIFIERS)
    for classifier in spared:
        labels, scores = read_outputs(classifier, X_TARGET, np.arange(2), labels=True, scores=True)
        assert_array_equal(labels, scores.argmax(axis=1))
        assert predicts_argmax(classifier)
    assert not predicts_argmax(SVC().fit(*blobs([9, 9, 9], seed=0)))


@pytest.mark.parametrize("n_classes", [3, 4])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda machine: RFE(machine, n_features_to_select=4),
        lambda machine: StackingClassifier([("bayes", GaussianNB())], machine, cv=2),
        lambda machine: make_pipeline(RFE(machine, n_features_to_select=4)),
    ],
)
def test_margins_between_pairs_are_recognised_inside_other_estimators(wrap, n_classes):
    per_class, per_pair = (
        BiasCorrectedQuantifier(wrap(SVC(kernel="linear", decision_function_shape=shape)), cv=2)
        for shape in ("ovr", "ovo")
    )
    X, y = blobs([100] * n_classes, seed=0)
    assert_allclose(per_pair.fit(X, y).error_rates_, per_class.fit(X, y).error_rates_, atol=0.06)
    # Misread margins can still be recalibrated, so look at them as well.
    model = per_pair.estimators_[0]
    labels, scores = read_outputs(model, X, model.classes_, labels=True, scores=True)
    assert np.mean(labels == scores.argmax(axis=1)) > 0.9


def test_a_pipeline_transforms_once():
    calls = []
    X, y = blobs([20, 20], seed=0)
    pipeline = make_pipeline(FunctionTransformer(lambda X: calls.append(1) or X), SVC()).fit(X, y)
    calls.clear()
    read_outputs(pipeline, X, pipeline.classes_, labels=True, scores=True)
    assert len(calls) == 1
