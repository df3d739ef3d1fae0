from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from toy_classifiers import blobs

from skbiascorr import BiasCorrectedQuantifier

TREE = DecisionTreeClassifier(min_samples_leaf=3, random_state=0)
MODELS = {
    "tree": TREE,
    "weighted tree": clone(TREE).set_params(class_weight={0: 1, 1: 2}),
    "forest": ensemble.RandomForestClassifier(30, min_samples_leaf=3, random_state=0),
    "extra trees": ensemble.ExtraTreesClassifier(10, max_depth=6, random_state=0),
    "bagging": ensemble.BaggingClassifier(max_features=3, random_state=0),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=20, random_state=0),
    "histograms": ensemble.HistGradientBoostingClassifier(max_iter=10),
    "adaboost": ensemble.AdaBoostClassifier(n_estimators=15, random_state=0),
    "neighbours": KNeighborsClassifier(),
    "svm": SVC(),
}
X, Y = blobs([75, 75], seed=0)


def fit(classifier, X, y, **options):
    return BiasCorrectedQuantifier(classifier, method="misclassification", **options).fit(X, y)


def assert_refused(classifier, X, y):
    with pytest.raises(ValueError, match=r"holds traces of .* its own training rows"):
        fit(classifier, X, y)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("decimals", [1, 9])
def test_training_rows_are_refused_in_any_order(name, decimals):
    features = X.round(decimals)
    classifier = clone(MODELS[name]).fit(features, Y)
    assert_refused(classifier, features[::-1], Y[::-1])
    assert fit(classifier, features, Y, cv="prefit").prefit_


@pytest.mark.parametrize("name", ["tree", "forest", "bagging", "boosting", "neighbours", "svm"])
def test_a_part_of_the_training_rows_is_refused_alone_or_among_others(name):
    X, y = blobs([300, 300], seed=0)
    assert_refused(clone(MODELS[name]).fit(X, y), X[:199], y[:199])
    assert_refused(clone(MODELS[name]).fit(X[:400], y[:400]), X, y)


@pytest.mark.parametrize("model", [TREE, KNeighborsClassifier()], ids=["tree", "neighbours"])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(make_pipeline(StandardScaler(), model), {}, cv=2),
        lambda model: ensemble.VotingClassifier([("bayes", GaussianNB()), ("model", model)]),
        lambda model: CalibratedClassifierCV(model, cv=2, ensemble=False),
        FixedThresholdClassifier,
        OneVsRestClassifier,
    ],
)
def test_wrappers_are_seen_through(wrap, model):
    frame, y = pd.DataFrame(X, columns=list("abcd")), np.array(["no", "yes"])[Y]
    classifier = clone(wrap(model)).fit(frame, y)
    assert_refused(classifier, frame, y)
    assert_refused(FrozenEstimator(classifier), frame, y)
    assert fit(classifier, frame + 0.3, y).prefit_


def test_selected_and_sparse_features_are_followed():
    assert_refused(RFE(TREE, n_features_to_select=2).fit(X, Y), X, Y)
    matrix = sparse.csr_matrix(X * (X > 0))
    for name in ("tree", "forest", "neighbours", "svm"):
        assert_refused(clone(MODELS[name]).fit(matrix, Y), matrix, Y)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "features",
    [lambda X: X, np.round, lambda X: 1.0 * (X > 0.75), lambda X: np.exp(X.round(1))],
    ids=["continuous", "whole", "binary", "uneven levels"],
)
def test_held_out_rows_are_accepted(name, features):
    classifier = clone(MODELS[name]).fit(features(X), Y)
    for seed, sizes in product((1, 2), ([75, 75], [10, 10], [100, 5], [300, 300])):
        held_out, y = blobs(sizes, seed)
        assert fit(classifier, features(held_out), y).prefit_


def test_leaves_that_a_stratified_split_fills_equally_are_no_trace():
    y = np.arange(180) % 30
    train, test = np.eye(30)[y] + np.random.default_rng(0).normal(0, 0.01, (2, 180, 30))
    assert fit(clone(TREE).fit(train, y), test, y).prefit_


def test_a_model_that_cannot_be_inspected_is_accepted():
    forest = ensemble.RandomForestClassifier(3, max_depth=2, random_state=0)
    boosted = ensemble.AdaBoostClassifier(forest, n_estimators=2, random_state=0).fit(X, Y)
    assert fit(boosted, *blobs([75, 75], seed=1)).prefit_
