import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from toy_classifiers import Recording, blobs, fitted_logistic

from skbiascorr import BiasCorrectedQuantifier, MaxDeterminantSelector, quantify
from skbiascorr.evaluation import cross_validate_quantifier

X, Y = blobs([100, 100], seed=0)
WEIGHTS = np.exp(X[:, 0])
GROUPS = np.arange(200) // 5
STRATA = np.where(X[:, 3] > 0, "day", "night")


def assert_trained_with_its_rows_weights(model):
    assert_array_equal(model.weights_, np.exp(model.trained_on_[:, 0]))


@pytest.mark.parametrize(
    ("classifier", "unwrap"),
    [
        (Recording(), lambda model: model),
        (make_pipeline(FunctionTransformer(), Recording()), lambda model: model[-1]),
        (GridSearchCV(Recording(), {"tol": [1e-4]}, cv=2), lambda model: model.best_estimator_),
        (VotingClassifier([("a", Recording()), ("b", "drop")]), lambda model: model.estimators_[0]),
        (StackingClassifier([("a", Recording())], cv=2), lambda model: model.estimators_[0]),
        (RFE(Recording(), n_features_to_select=4), lambda model: model.estimator_),
    ],
)
def test_weights_reach_the_fold_models(classifier, unwrap):
    quantifier = BiasCorrectedQuantifier(classifier, cv=2).fit(X, Y, sample_weight=WEIGHTS)
    assert_trained_with_its_rows_weights(unwrap(quantifier.estimators_[1]))


def test_weights_change_the_error_rates_of_a_fitted_classifier():
    quantifier = BiasCorrectedQuantifier(fitted_logistic(), method="misclassification")
    rates = quantifier.fit(X, Y, sample_weight=WEIGHTS).error_rates_
    false_alarms = np.average(fitted_logistic().predict(X[Y == 0]), weights=WEIGHTS[Y == 0])
    assert rates[0, 1] == pytest.approx(false_alarms)


def test_a_classifier_that_takes_no_weights_is_reported():
    quantifier = BiasCorrectedQuantifier(KNeighborsClassifier(), cv=2)
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        weighted = quantifier.fit(X, Y, sample_weight=WEIGHTS).error_rates_
    assert not np.allclose(weighted, quantifier.fit(X, Y).error_rates_)


def test_groups_reach_a_search_inside_the_quantifier():
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=GroupKFold(2))
    quantifier = BiasCorrectedQuantifier(search, cv=2).fit(X, Y, groups=GROUPS)
    assert quantifier.estimators_[0].n_splits_ == 2


@pytest.mark.parametrize("make", [BiasCorrectedQuantifier, MaxDeterminantSelector])
def test_routed_metadata_gives_the_fit_that_passing_it_directly_does(make):
    metadata = {"sample_weight": WEIGHTS, "groups": GROUPS, "strata": STRATA}
    with config_context(enable_metadata_routing=True):
        classifier = Recording().set_fit_request(sample_weight=True)
        quantifier = make(make_pipeline(FunctionTransformer(), classifier), cv=2)
        quantifier.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        results = cross_validate(
            quantifier,
            X,
            Y,
            cv=GroupKFold(2),
            params=metadata,
            return_estimator=True,
            return_indices=True,
            error_score="raise",
        )
    routed = results["estimator"][0]
    assert_trained_with_its_rows_weights(routed.estimators_[0][-1])

    train, test = results["indices"]["train"][0], results["indices"]["test"][0]
    direct = make(Recording(), cv=2)
    direct.fit(X[train], Y[train], **{name: values[train] for name, values in metadata.items()})
    assert_allclose(
        routed.confidence_intervals(X, strata=STRATA), direct.confidence_intervals(X, strata=STRATA)
    )
    assert results["test_score"][0] == pytest.approx(
        direct.score(X[test], Y[test], WEIGHTS[test], STRATA[test])
    )


def test_a_pipeline_routes_groups_and_strata_without_being_asked():
    direct = BiasCorrectedQuantifier(GaussianNB(), cv=2).fit(X, Y, groups=GROUPS, strata=STRATA)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(FunctionTransformer(), clone(direct))
        pipeline.fit(X, Y, groups=GROUPS, strata=STRATA)
    assert_allclose(
        quantify(pipeline, X, strata=STRATA).confidence_intervals(),
        direct.confidence_intervals(X, strata=STRATA),
    )


def test_under_routing_the_classifier_says_whether_it_wants_weights():
    with config_context(enable_metadata_routing=True):
        undecided = Recording().set_fit_request(sample_weight=None)
        with pytest.raises(UnsetMetadataPassedError):
            BiasCorrectedQuantifier(undecided).fit(X, Y, sample_weight=WEIGHTS)
        declining = Recording().set_fit_request(sample_weight=False)
        quantifier = BiasCorrectedQuantifier(declining, cv=2).fit(X, Y, sample_weight=WEIGHTS)
    assert quantifier.estimators_[0].weights_ is None


@pytest.mark.parametrize(
    ("message", "call"),
    [
        (
            "takes no sample_weight",
            lambda: BiasCorrectedQuantifier(
                VotingClassifier([("a", GaussianNB()), ("b", KNeighborsClassifier())]), n_jobs=2
            ).fit(X, Y, sample_weight=WEIGHTS),
        ),
        (
            "candidates failed",
            lambda: make_pipeline(MaxDeterminantSelector([GaussianNB(), Recording(tol=-1)])).fit(
                X, Y
            ),
        ),
        ("column-vector", lambda: BiasCorrectedQuantifier(GaussianNB()).fit(X, Y[:, None])),
        (
            "candidates failed",
            lambda: cross_validate_quantifier(
                MaxDeterminantSelector([GaussianNB(), Recording(tol=-1)]), X, Y, cv=2, verbose=1
            ),
        ),
    ],
)
def test_warnings_point_at_the_callers_line(message, call):
    with joblib.parallel_config("threading"), pytest.warns(Warning, match=message) as caught:
        call()
    assert {each.filename for each in caught} == {__file__}
