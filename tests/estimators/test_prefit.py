import pickle

import joblib
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from toy_classifiers import Echo, Unretrainable, blobs, fitted_logistic

from skbiascorr import BiasCorrectedQuantifier, MaxDeterminantSelector, quantify

X, Y = blobs([150, 150], seed=0)

WRAPPERS = {
    "bare": lambda quantifier: quantifier,
    "cloned": clone,
    "pickled": lambda quantifier: pickle.loads(pickle.dumps(quantifier)),
    "pipeline": lambda quantifier: clone(make_pipeline(FunctionTransformer(), quantifier)),
    "search": lambda quantifier: GridSearchCV(
        quantifier, {"method": ["auto"]}, cv=2, error_score="raise"
    ),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize(
    "make",
    [
        BiasCorrectedQuantifier,
        lambda classifier: BiasCorrectedQuantifier(classifier, cv="prefit"),
        lambda classifier: BiasCorrectedQuantifier(FrozenEstimator(classifier)),
        lambda classifier: MaxDeterminantSelector([classifier]),
    ],
    ids=["auto", "prefit", "frozen", "selector"],
)
def test_a_fitted_classifier_is_never_retrained_or_changed(make, wrap):
    classifier = Unretrainable.make()
    before = joblib.hash(classifier)
    sizes = quantify(wrap(make(classifier)).fit(X, Y), X[:100]).class_sizes
    expected = BiasCorrectedQuantifier(fitted_logistic()).fit(X, Y).predict_class_sizes(X[:100])
    assert_allclose(sizes, expected)
    assert joblib.hash(classifier) == before


def test_an_object_with_only_predict_can_be_cross_validated():
    judge = Echo()
    outputs = fitted_logistic().predict(X)
    results = cross_validate(
        BiasCorrectedQuantifier(judge), outputs, Y, cv=2, return_estimator=True
    )
    assert [fitted.estimators_ for fitted in results["estimator"]] == [[judge], [judge]]


def test_retraining_the_original_does_not_move_the_results():
    classifier = fitted_logistic()
    quantifier = BiasCorrectedQuantifier(classifier).fit(X, Y)
    before = quantifier.predict_class_sizes(X[:100])
    classifier.fit(X, 1 - Y)
    assert_allclose(quantifier.predict_class_sizes(X[:100]), before)


def test_a_frozen_classifier_is_shared_and_tested_on_the_held_out_rows():
    frozen = FrozenEstimator(Unretrainable.make())
    quantifier = BiasCorrectedQuantifier(frozen, cv=0.5, random_state=0).fit(X, Y)
    assert quantifier.estimators_ == [frozen]
    assert quantifier.confusion_matrix_.sum() == 150


def test_a_clone_is_unfitted_and_drops_a_classifier_that_cv_would_retrain():
    cloned = clone(BiasCorrectedQuantifier(fitted_logistic(), cv=2).fit(X, Y))
    assert not hasattr(cloned, "error_model_")
    assert not hasattr(cloned.estimator, "coef_")


def test_unchanged_parameters_are_accepted():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(tol=2.0)).fit(X, Y)
    quantifier = BiasCorrectedQuantifier(pipeline)
    quantifier.set_params(**quantifier.get_params())
    quantifier.set_params(estimator__logisticregression__tol=2, shrinkage=0.5)
    assert (quantifier.estimator, quantifier.shrinkage) == (pipeline, 0.5)


def test_a_fitted_classifiers_parameters_cannot_be_changed():
    quantifier = BiasCorrectedQuantifier(fitted_logistic())
    with pytest.raises(ValueError, match=r"estimator__tol.*never retrained"):
        quantifier.set_params(shrinkage=0.5, estimator__tol=3.0)
    assert (quantifier.estimator.tol, quantifier.shrinkage) == (1e-4, 0.0)


def test_a_grid_of_fitted_classifiers_points_to_the_selector():
    grid = {"estimator": [fitted_logistic()]}
    search = GridSearchCV(BiasCorrectedQuantifier(fitted_logistic()), grid, cv=2)
    with pytest.raises(ValueError, match="MaxDeterminantSelector"):
        search.fit(X, Y)


def test_a_fitted_classifier_can_be_swapped_for_a_fitted_one_or_under_explicit_cv():
    quantifier = BiasCorrectedQuantifier(Unretrainable.make())
    assert quantifier.set_params(estimator=fitted_logistic()).fit(X, Y).prefit_
    assert not quantifier.set_params(estimator=LogisticRegression(), cv=2).fit(X, Y).prefit_


def test_retuning_a_clone_leaves_the_users_classifier_alone():
    classifier = fitted_logistic()
    cloned = clone(BiasCorrectedQuantifier(classifier)).set_params(cv=2)
    cloned.set_params(estimator__tol=3.0)
    assert (cloned.estimator.tol, classifier.tol) == (3.0, 1e-4)
