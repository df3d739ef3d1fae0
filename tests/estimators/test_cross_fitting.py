import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from toy_classifiers import Recording, blobs, covers

from skbiascorr import BiasCorrectedQuantifier, MaxDeterminantSelector
from skbiascorr.evaluation import cross_validate_quantifier

X, Y = blobs([150, 150], seed=0)
X_TARGET, _ = blobs([900, 100], seed=1)
TREE = DecisionTreeClassifier(random_state=0)


@pytest.mark.parametrize("method", ["auto", "misclassification"])
def test_errors_are_out_of_fold_and_the_fold_models_are_averaged(method):
    quantifier = BiasCorrectedQuantifier(TREE, method=method).fit(X, Y)
    folds = StratifiedKFold(shuffle=True, random_state=0)
    expected = confusion_matrix(Y, cross_val_predict(TREE, X, Y, cv=folds))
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


def sites(*class_sizes):
    X, y = zip(*(blobs(sizes, seed) for seed, sizes in enumerate(class_sizes, 2)), strict=True)
    return np.vstack(X), np.concatenate(y), np.repeat(range(len(y)), list(map(len, y)))


@pytest.mark.parametrize("make", [BiasCorrectedQuantifier, MaxDeterminantSelector])
@pytest.mark.parametrize(
    ("cv", "first_site"),
    [
        ("auto", [27_000, 3000]),
        ("auto", [30_000, 0]),
        (GroupKFold(3), [27_000, 3000]),
        (LeaveOneGroupOut(), [27_000, 3000]),
        (TimeSeriesSplit(3), [27_000, 3000]),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_uneven_folds_leave_no_bias(make, cv, first_site):
    X, y, groups = sites(first_site, *[[2000, 4000]] * 6)
    quantifier = make(GaussianNB(), method="misclassification", cv=cv).fit(X, y, groups=groups)
    target, _ = blobs([80_000, 20_000], seed=1)
    assert quantifier.quantify(target).proportions[1] == pytest.approx(0.2, abs=0.01)
    assert quantifier.confusion_matrix_.dtype.kind == "i"


def test_scores_weigh_the_fold_models_as_quantify_does():
    X, y, groups = sites([2700, 300], *[[200, 400]] * 6)
    quantifier = BiasCorrectedQuantifier(GaussianNB(), cv=LeaveOneGroupOut())
    assert quantifier.fit(X, y, groups=groups).score(*blobs([5000, 5000], seed=1)) > 0.975


def test_groups_of_one_class_each_are_warned_of_if_they_are_few():
    X, y, groups = sites(*[[200, 0], [0, 200]] * 2)
    with pytest.warns(UserWarning, match="trained on little or none of it") as caught:
        BiasCorrectedQuantifier(GaussianNB(), cv=LeaveOneGroupOut()).fit(X, y, groups=groups)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("groups", [None, np.arange(300) // 5])
def test_default_folds_are_shuffled_repeatably(groups):
    def trained_on(**options):
        quantifier = BiasCorrectedQuantifier(Recording(), **options).fit(X, Y, groups=groups)
        return np.array([np.isin(X[:, 0], m.trained_on_[:, 0]) for m in quantifier.estimators_])

    assert trained_on().reshape(5, 5, 60).mean(axis=2).min() > 0.3  # No fifth is left out whole.
    assert_array_equal(trained_on(), trained_on())
    assert not np.array_equal(trained_on(), trained_on(random_state=1))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_backend_that_cannot_stream_its_results_works():
    def run(n_jobs):
        quantifier = BiasCorrectedQuantifier(TREE, cv=2, n_jobs=n_jobs)
        selector = MaxDeterminantSelector(TREE, {"max_depth": [1, 2]}, cv=2, n_jobs=n_jobs)
        table = cross_validate_quantifier(BiasCorrectedQuantifier(TREE), X, Y, cv=2, n_jobs=n_jobs)
        return [*quantifier.fit(X, Y).error_rates_[0], selector.fit(X, Y).best_score_, *table.error]

    expected = run(1)
    with joblib.parallel_config("multiprocessing"):
        assert_allclose(run(2), expected)
