import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import (
    KFold,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from toy_classifiers import Recording, blobs, covers

from skbiascorr import BiasCorrectedQuantifier

X, Y = blobs([150, 150], seed=0)
X_TARGET, _ = blobs([900, 100], seed=1)
TREE = DecisionTreeClassifier(random_state=0)


@pytest.mark.parametrize("method", ["auto", "misclassification"])
def test_errors_are_out_of_fold_and_the_fold_models_are_averaged(method):
    quantifier = BiasCorrectedQuantifier(TREE, method=method).fit(X, Y)
    expected = confusion_matrix(Y, cross_val_predict(TREE, X, Y, cv=5))
    assert_array_equal(quantifier.confusion_matrix_, expected)
    votes = np.array([tree.predict(X_TARGET) for tree in quantifier.estimators_])
    assert quantifier.quantify(X_TARGET).output_counts[1] == pytest.approx(votes.sum() / 5)
    assert_array_equal(quantifier.predict(X_TARGET), votes.sum(axis=0) >= 3)
    assert not hasattr(TREE, "tree_")


@pytest.mark.parametrize(
    ("cv", "n_models", "n_tested"),
    [
        (3, 3, 300),
        (0.2, 1, 60),
        (KFold(4), 4, 300),
        (TimeSeriesSplit(2), 2, 200),
        ([(np.arange(100), np.arange(100, 300))], 1, 200),
        ([(np.arange(300) < 100, np.arange(300) >= 100)], 1, 200),
    ],
)
def test_each_form_of_cv(cv, n_models, n_tested):
    quantifier = BiasCorrectedQuantifier(GaussianNB(), cv=cv, random_state=0).fit(X, Y)
    assert len(quantifier.estimators_) == n_models
    assert quantifier.confusion_matrix_.sum() == n_tested


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ("prefitted", "does not say how to split"),
        (None, "does not say how to split"),
        (1.5, "does not say how to split"),
        (iter([]), "gave no splits"),
        ([(np.arange(200), np.arange(100, 300))], "rows that it also trains on"),
    ],
)
def test_a_bad_cv_is_refused(cv, message):
    with pytest.raises(ValueError, match=message):
        BiasCorrectedQuantifier(GaussianNB(), cv=cv).fit(X, Y)


def test_a_class_with_fewer_items_than_folds_gets_fewer_folds_and_honest_intervals():
    quantifier = BiasCorrectedQuantifier(TREE).fit(*blobs([100, 100, 3], seed=2, spread=0.4))
    assert len(quantifier.estimators_) == 3
    target, _ = blobs([200, 200, 600], seed=3, spread=0.4)
    assert covers(quantifier.confidence_intervals(target), [200, 200, 600])


def test_a_class_with_one_item_or_one_group_is_named():
    y = ["cod", "eel"] * 9 + ["ray", "cod"]
    with pytest.raises(ValueError, match=r"'ray' has only one sample"):
        BiasCorrectedQuantifier(TREE).fit(X[:20], y)
    with pytest.raises(ValueError, match=r"'ray' has only one group"):
        BiasCorrectedQuantifier(TREE).fit(X[:21], [*y, "ray"], groups=np.arange(21) // 3)


def test_a_fold_that_lacks_a_class_keeps_the_other_columns_in_place():
    X, y = blobs([60, 60, 60], seed=2, spread=0.2)
    first, second = next(StratifiedKFold(2).split(X, y))
    splits = [(first, second), (second[y[second] != 0], first)]
    quantifier = BiasCorrectedQuantifier(GaussianNB(), cv=splits).fit(X, y)
    assert_array_equal(quantifier.confusion_matrix_.diagonal(), [30, 60, 60])


def test_repeated_splits_do_not_pass_for_more_test_items():
    def width(cv):
        quantifier = BiasCorrectedQuantifier(GaussianNB(), cv=cv).fit(X, Y)
        return np.diff(quantifier.confidence_intervals(blobs([2000, 2000], seed=2)[0])[0])

    repeated = RepeatedStratifiedKFold(n_splits=3, n_repeats=6, random_state=0)
    assert width(repeated) == pytest.approx(width(3), rel=0.2)


@pytest.mark.parametrize("cv", ["auto", 0.5])
def test_groups_stay_within_a_fold(cv):
    groups = np.arange(300) // 10
    quantifier = BiasCorrectedQuantifier(Recording(), cv=cv, random_state=0)
    for model in quantifier.fit(X, Y, groups=groups).estimators_:
        trained_on = np.isin(X[:, 0], model.trained_on_[:, 0])
        assert set(np.bincount(groups, trained_on)) == {0, 10}


def test_items_repeated_within_their_clusters_give_the_intervals_of_the_originals():
    target, _ = blobs([300, 200], seed=2)
    plain = BiasCorrectedQuantifier(GaussianNB()).fit(X, Y)
    rows, target_rows = np.arange(300).repeat(10), np.arange(500).repeat(10)
    repeated = clone(plain).fit(X[rows], Y[rows], groups=rows)
    assert_allclose(
        np.diff(repeated.confidence_intervals(target[target_rows], clusters=target_rows)) / 10,
        np.diff(plain.confidence_intervals(target)),
        rtol=0.2,
    )


def test_the_seed_decides_the_result_and_the_number_of_jobs_does_not():
    def intervals(**options):
        with joblib.parallel_config("threading"):
            quantifier = BiasCorrectedQuantifier(TREE, **options).fit(X, Y)
        return quantifier.confidence_intervals(X_TARGET)

    assert_array_equal(intervals(random_state=0), intervals(random_state=0, n_jobs=2))
    assert not np.allclose(intervals(random_state=0), intervals(random_state=1))


def test_a_precomputed_kernel_must_be_fitted_first():
    kernel = X @ X.T
    with pytest.raises(ValueError, match="precomputed kernel"):
        BiasCorrectedQuantifier(SVC(kernel="precomputed")).fit(kernel, Y)
    fitted = SVC(kernel="precomputed").fit(kernel[:100, :100], Y[:100])
    quantifier = BiasCorrectedQuantifier(fitted).fit(kernel[100:, :100], Y[100:])
    assert quantifier.confusion_matrix_.sum() == 200


def test_folds_that_test_a_class_without_training_on_it_are_warned_of():
    features, y = blobs([50, 50, 50], seed=0)
    order = np.argsort(y)
    with pytest.warns(UserWarning, match="Class 0, 1, 2 is mostly tested in folds"):
        BiasCorrectedQuantifier(TREE, cv=KFold(3)).fit(features[order], y[order])


def test_a_regressor_is_refused():
    with pytest.raises(TypeError, match="is a regressor"):
        BiasCorrectedQuantifier(DecisionTreeRegressor(max_depth=2)).fit(X, Y)
