import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel, SelectKBest, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from toy_classifiers import blobs

from skbiascorr import BiasCorrectedQuantifier, MaxDeterminantSelector, quantify

X, Y = blobs([100, 100], seed=0)
X_TARGET, _ = blobs([150, 50], seed=1)


def new_quantifier():
    return BiasCorrectedQuantifier(GaussianNB(), cv=2)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(PCA(2), new_quantifier()),
        make_pipeline("passthrough", make_pipeline(PCA(2), make_pipeline(new_quantifier()))),
        make_pipeline(PCA(2), MaxDeterminantSelector([GaussianNB()], cv=2)),
        make_pipeline(PCA(2), GridSearchCV(new_quantifier(), {"shrinkage": [0]}, cv=2)),
        GridSearchCV(make_pipeline(PCA(), new_quantifier()), {"pca__n_components": [2]}, cv=2),
        FrozenEstimator(make_pipeline(PCA(2), new_quantifier())),
    ],
)
def test_reaches_through_any_nesting(estimator):
    (estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator).fit(X, Y)
    pca, by = PCA(2).fit(X), np.arange(200) % 2
    expected = new_quantifier().fit(pca.transform(X), Y).quantify(pca.transform(X_TARGET), by=by)
    assert_allclose(quantify(estimator, X_TARGET, by=by).class_sizes, expected.class_sizes)
    assert_array_equal(quantify(estimator, X_TARGET[:0]).class_sizes, [0, 0])


@pytest.mark.parametrize(
    "step",
    [
        SelectKBest(k=2),
        SelectFromModel(RidgeClassifier()),
        LinearDiscriminantAnalysis(),
        make_pipeline(SelectKBest(k=2), StandardScaler()),
        make_union(PCA(1), LinearDiscriminantAnalysis()),
        make_column_transformer((StandardScaler(), [0]), (SelectKBest(k=1), [1, 2])),
        make_column_transformer((StandardScaler(), [0]), remainder=SelectKBest(k=1)),
    ],
)
def test_a_step_that_saw_the_test_labels_is_refused(step):
    pipeline = make_pipeline(step, new_quantifier()).fit(X, Y)
    with pytest.raises(ValueError, match=r"has seen the labels.*Nest the steps"):
        quantify(pipeline, X_TARGET)


@pytest.mark.parametrize(
    "step",
    [
        VarianceThreshold(),
        FrozenEstimator(SelectKBest(k=2).fit(*blobs([50, 50], seed=2))),
        make_column_transformer((StandardScaler(), [0, 1]), remainder="passthrough"),
    ],
)
def test_unsupervised_and_frozen_steps_pass(step):
    pipeline = make_pipeline(step, new_quantifier()).fit(X, Y)
    assert quantify(pipeline, X_TARGET).class_sizes.sum() == pytest.approx(200)


def test_what_holds_no_fitted_quantifier_is_refused():
    with pytest.raises(TypeError, match="Wrap the classifier"):
        quantify(make_pipeline(PCA(), GaussianNB()).fit(X, Y), X_TARGET)
    search = GridSearchCV(new_quantifier(), {"shrinkage": [0]}, cv=2, refit=False)
    for unfitted in (new_quantifier(), MaxDeterminantSelector(GaussianNB()), search):
        with pytest.raises(NotFittedError):
            quantify(unfitted, X_TARGET)
    with pytest.raises(ValueError, match="refit=True"):
        quantify(search.fit(X, Y), X_TARGET)
