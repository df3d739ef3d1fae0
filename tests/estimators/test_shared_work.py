"""Labels and scores that are read in one pass are those that the classifier gives in two."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, NuSVC
from toy_classifiers import blobs

from skbiascorr._estimators.scores import read_outputs


def assert_read_as_given(classifier, X):
    labels, scores = read_outputs(classifier, X, classifier.classes_, labels=True, scores=True)
    margins = classifier.decision_function(X)
    margins = margins if margins.ndim == 2 else np.column_stack([0 * margins, margins])
    assert_array_equal(labels, classifier.predict(X))
    assert_allclose(scores, margins - margins.mean(axis=1, keepdims=True), atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    ("classifier", "container"),
    [
        (SVC(), np.asarray),
        (NuSVC(), csr_matrix),
        (SVC(break_ties=True), np.asarray),
        (make_pipeline(StandardScaler(), "passthrough", SVC()), np.asarray),
    ],
)
def test_votes_agree_with_predict_and_decision_function(classifier, container, n_classes):
    X, y = blobs([40] * n_classes, seed=0, spread=3)
    classifier.fit(container(X), np.array(list("dbca"))[y])
    assert_read_as_given(classifier, container(blobs([500] * n_classes, seed=1, spread=3)[0]))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_drawn_contests_go_the_way_of_predict(n_classes):
    X, y = np.zeros((4 * n_classes, 1)), np.arange(4 * n_classes) % n_classes
    assert not SVC(kernel="linear").fit(X, y).intercept_.any()
    assert_read_as_given(SVC(kernel="linear").fit(X, y), X)


def test_a_pipeline_transforms_once():
    calls = []
    X, y = blobs([20, 20], seed=0)
    pipeline = make_pipeline(FunctionTransformer(lambda X: calls.append(1) or X), SVC()).fit(X, y)
    calls.clear()
    read_outputs(pipeline, X, pipeline.classes_, labels=True, scores=True)
    assert len(calls) == 1
