import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from toy_classifiers import blobs, fitted_logistic

from skbiascorr import BiasCorrectedQuantifier, evaluation
from skbiascorr.evaluation import GroupsProtocol, NaturalProtocol, make_quantification_scorer

X, Y = blobs([300, 300], seed=0)
X_POOL, Y_POOL = blobs([300, 100], seed=1)
QUANTIFIER = BiasCorrectedQuantifier(fitted_logistic()).fit(X, Y)
WHOLE_POOL = NaturalProtocol(sample_size=400, n_samples=1)


def test_scores_are_the_metrics_signed_so_that_greater_is_better():
    true, result = [0.75, 0.25], QUANTIFIER.quantify(X_POOL)
    intervals = result.confidence_intervals(of="proportions", confidence_level=0.999)
    expected = {
        "squared_error": -evaluation.squared_error(true, result.proportions),
        evaluation.relative_absolute_error: -evaluation.relative_absolute_error(
            true, result.proportions, sample_size=400
        ),
        "interval_score": -evaluation.interval_score(true, intervals, confidence_level=0.999),
        "coverage": 1.0,
        lambda true, estimated: true.max(): -0.75,
    }
    for metric, value in expected.items():
        scorer = make_quantification_scorer(metric, protocol=WHOLE_POOL, confidence_level=0.999)
        assert scorer(QUANTIFIER, X_POOL, Y_POOL) == pytest.approx(value)


def test_the_default_scorer_meets_the_targets_that_score_does():
    scorer = pickle.loads(pickle.dumps(make_quantification_scorer()))
    # With two classes, the total variation is the mean absolute error.
    assert 1 + scorer(QUANTIFIER, X_POOL, Y_POOL) == pytest.approx(QUANTIFIER.score(X_POOL, Y_POOL))


def test_a_search_over_a_pipeline_takes_several_scorers():
    pipeline = make_pipeline(StandardScaler(), BiasCorrectedQuantifier(GaussianNB(), cv=2))
    scoring = {name: make_quantification_scorer(name) for name in ("absolute_error", "coverage")}
    grid = {"biascorrectedquantifier__shrinkage": [1.0, 0.0]}
    search = GridSearchCV(pipeline, grid, scoring=scoring, refit="absolute_error", cv=2).fit(X, Y)
    assert search.best_index_ == 1
    assert search.cv_results_["mean_test_coverage"][1] > 0.8


def test_routing_brings_the_groups_to_the_protocol():
    def count_samples(true, estimated):
        return len(true)

    with config_context(enable_metadata_routing=True):
        results = cross_validate(
            QUANTIFIER,
            X,
            Y,
            cv=GroupKFold(2),
            scoring=make_quantification_scorer(count_samples, protocol=GroupsProtocol()),
            params={"groups": np.arange(600) // 20},
        )
    assert results["test_score"].tolist() == [-15, -15]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "mae"}, "absolute_error"),
        ({"metric": evaluation.bias}, "one number"),
        ({"protocol": "dirichlet"}, r"DirichletProtocol\(\)"),
        ({"confidence_level": 95}, r"0\.95"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_quantification_scorer(**options)
