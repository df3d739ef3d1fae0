import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict, cross_validate
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from toy_classifiers import Unretrainable, blobs, fitted_logistic, texts

from skbiascorr import BiasCorrectedQuantifier, MaxDeterminantSelector
from skbiascorr._statistics.error_rates import Volume

X, Y = blobs([200, 200], seed=0)
X_TARGET, _ = blobs([400, 100], seed=1)
TREE = DecisionTreeClassifier(random_state=0)


class LabelsOf:
    def __init__(self, classifier):
        self.predict = classifier.predict


def test_criteria_are_those_of_the_pooled_out_of_fold_matrix():
    X, y = blobs([150, 100, 50], seed=0)
    selector = MaxDeterminantSelector(TREE, {"max_depth": [2, 4]}, method="ratio_to_tp").fit(X, y)
    results = pd.DataFrame(selector.cv_results_)
    assert results["param_max_depth"].tolist() == [2, 4]
    for row in results.itertuples():
        tree, cv = (
            clone(TREE).set_params(**row.params),
            StratifiedKFold(shuffle=True, random_state=0),
        )
        counts = confusion_matrix(y, cross_val_predict(tree, X, y, cv=cv))
        determinant = np.linalg.det(counts / counts.sum(axis=1, keepdims=True))
        assert row.mean_test_score == row.determinant == pytest.approx(determinant)
        assert row.log_determinant == pytest.approx(np.log(determinant))
        assert row.ratio_to_tp_determinant == pytest.approx(
            np.linalg.det(counts / counts.diagonal()[:, None])
        )
        assert row.accuracy == pytest.approx(counts.trace() / 300)
        assert row.mean_fit_time > 0


@pytest.mark.parametrize("criterion", ["determinant", "ratio_to_tp_determinant", "variance"])
def test_each_criterion_ranks_strong_over_weak_over_constant(criterion):
    weak = DecisionTreeClassifier(max_depth=1).fit(*blobs([50, 50], seed=2))
    candidates = [DummyClassifier(), fitted_logistic(), weak]
    selector = MaxDeterminantSelector(candidates, criterion=criterion).fit(X, Y)
    assert_array_equal(selector.cv_results_["rank_test_score"], [3, 1, 2])
    assert selector.best_index_ == 1
    assert selector.best_params_ == {"estimator": candidates[1]}
    assert selector.best_score_ == selector.cv_results_[criterion].max()


def test_the_winner_quantifies_as_its_own_quantifier_would():
    selector = MaxDeterminantSelector([DummyClassifier(), GaussianNB()], random_state=0).fit(X, Y)
    alone = BiasCorrectedQuantifier(GaussianNB(), random_state=0).fit(X, Y)
    assert selector.best_score_ == pytest.approx(abs(np.linalg.det(alone.error_rates_)))
    refitted = clone(selector.best_quantifier_).fit(X, Y)
    for quantifier in (pickle.loads(pickle.dumps(selector)), selector.best_quantifier_, refitted):
        assert_allclose(
            quantifier.confidence_intervals(X_TARGET), alone.confidence_intervals(X_TARGET)
        )


def test_the_determinant_prefers_seeing_a_rare_class_to_accuracy():
    X, y = blobs([1900, 100], seed=0)
    grid = {"class_weight": [None, "balanced"]}
    selector = MaxDeterminantSelector(LogisticRegression(), grid, method="misclassification", cv=2)
    assert selector.fit(X, y).best_params_ == {"class_weight": "balanced"}
    assert selector.cv_results_["accuracy"].argmax() == 0


def test_candidates_share_their_folds_even_when_those_are_random():
    selector = MaxDeterminantSelector([TREE, TREE], cv=KFold(2, shuffle=True)).fit(X, Y)
    assert_array_equal(selector.cv_results_["rank_test_score"], [1, 1])
    assert selector.best_index_ == 0


def test_labels_alone_are_scored_on_the_scale_of_probabilities():
    # On its own scale, the label matrix would win: its determinant is the larger number.
    judge = LabelsOf(fitted_logistic())
    mixed = MaxDeterminantSelector([judge, fitted_logistic()]).fit(X, Y)
    alone = MaxDeterminantSelector([judge]).fit(X, Y)
    assert alone.best_score_ > mixed.best_score_
    assert mixed.best_index_ == 1

    winning = MaxDeterminantSelector([judge, DummyClassifier()]).fit(X, Y)
    assert winning.best_estimator_ is judge
    assert winning.error_model_.method == "misclassification"


def test_best_estimator_is_trained_on_all_rows_only_under_refit():
    candidate = GaussianNB()
    assert MaxDeterminantSelector(candidate).fit(X, Y).best_estimator_.class_count_.sum() == 400
    selector = MaxDeterminantSelector(candidate, refit=False).fit(X, Y)
    assert not hasattr(selector.best_estimator_, "classes_")
    assert not hasattr(candidate, "classes_")
    assert selector.predict_class_sizes(X_TARGET).sum() == pytest.approx(500)


def test_fitted_and_unfitted_candidates_can_be_cross_validated_together():
    selector = MaxDeterminantSelector([Unretrainable.make(), TREE])
    results = cross_validate(selector, X, Y, cv=2, return_estimator=True, error_score="raise")
    assert [fitted.prefit_ for fitted in results["estimator"]] == [True, True]


def test_a_list_of_grids_over_a_text_pipeline_masks_unused_parameters():
    grid = [{"countvectorizer__max_features": [1]}, {"countvectorizer__ngram_range": [(1, 2)]}]
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    selector = MaxDeterminantSelector(pipeline, grid, cv=2).fit(*texts([100, 100], seed=0))
    assert selector.best_params_ == {"countvectorizer__ngram_range": (1, 2)}
    assert selector.cv_results_["param_countvectorizer__ngram_range"].tolist() == [None, (1, 2)]


@pytest.mark.parametrize("error_score", [np.nan, 5.0])
def test_a_failed_candidate_is_reported_and_ranked_last(error_score):
    selector = MaxDeterminantSelector(TREE, {"max_depth": [-1, 2]}, error_score=error_score)
    with pytest.warns(FitFailedWarning, match=r"(?s)1 of 2 candidates failed.*max_depth"):
        selector.fit(X, Y)
    assert_array_equal(selector.cv_results_["mean_test_score"][0], error_score)
    assert_array_equal(selector.cv_results_["rank_test_score"], [2, 1])


def test_failures_raise_when_asked_to_or_when_no_candidate_is_left():
    with pytest.raises(ValueError, match=r"^The 'max_depth' parameter"):
        MaxDeterminantSelector(TREE, {"max_depth": [2, -1]}, error_score="raise").fit(X, Y)
    with pytest.raises(ValueError, match=r"(?s)All 2 candidates failed.*max_depth"):
        MaxDeterminantSelector(TREE, {"max_depth": [-2, -1]}).fit(X, Y)


def test_a_candidates_own_training_rows_stop_the_selection():
    with pytest.raises(ValueError, match="its own training rows"):
        MaxDeterminantSelector([GaussianNB().fit(X, Y), clone(TREE).fit(X, Y)]).fit(X, Y)


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (MaxDeterminantSelector(fitted_logistic(), {"C": [1, 2]}), "never retrained"),
        (MaxDeterminantSelector([TREE], {"max_depth": [1]}), "no param_grid"),
        (MaxDeterminantSelector(TREE, method="adjusted"), "^method must be"),
        (MaxDeterminantSelector([]), "at least one"),
        (MaxDeterminantSelector(TREE, criterion="accuracy"), "criterion must be"),
        (MaxDeterminantSelector(TREE, error_score="ignore"), "error_score must be"),
    ],
)
def test_contradictory_options_are_refused(selector, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(X, Y)


def test_parallel_jobs_give_the_same_scores_and_a_full_bar(capsys):
    selector = MaxDeterminantSelector(TREE, {"max_depth": [1, 2, 3]}, random_state=0)
    serial = selector.fit(X, Y).cv_results_["mean_test_score"]
    with joblib.parallel_config("threading"):
        selector.set_params(n_jobs=2, verbose=1).fit(X, Y)
    assert_array_equal(selector.cv_results_["mean_test_score"], serial)
    assert "15/15" in capsys.readouterr().err


def test_volumes_order_by_rank_first_and_survive_underflow():
    tiny, tinier = (Volume.of(scale * np.eye(200)) for scale in (0.01, 0.009))
    singular = Volume.of(np.diag([1.0] * 199 + [0.0]))
    assert tiny.determinant == singular.determinant == 0
    assert tiny > tinier > singular > Volume.of(np.diag([0.5] * 199 + [0.0]))
    assert Volume.of(np.array([[0.1, 0.9], [0.8, 0.2]])).determinant == pytest.approx(0.7)
