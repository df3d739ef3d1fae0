import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, ndtri
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import confusion_matrix

from skbiascorr import BiasCorrectedQuantifier, MaxDeterminantSelector

Y = np.arange(200) % 2


class Reader(ClassifierMixin, BaseEstimator):
    """A classifier whose log-odds are one column of `X`."""

    def __init__(self, column):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.arange(2)
        return self

    def predict_proba(self, X):
        return expit(np.outer(X[:, self.column], [-1, 1]))

    def predict(self, X):
        return (X[:, self.column] > 0).astype(int)


def draw(rng, y, accuracies):
    shifts = ndtri(accuracies)
    return 2 * shifts * (np.outer(2 * y - 1, shifts) + rng.normal(size=(len(y), len(shifts))))


def fitted(n_candidates):
    return [Reader(column).fit(None, None) for column in range(n_candidates)]


@pytest.mark.parametrize("cv", ["auto", 2], ids=["fitted", "cross-fitted"])
@pytest.mark.parametrize("method", ["misclassification", "probabilistic"])
def test_the_luckiest_of_equal_candidates_does_not_pass_for_better(method, cv):
    rng, accuracies = np.random.default_rng(0), np.full(10, 0.8)
    many = np.arange(100_000) % 2
    alone = BiasCorrectedQuantifier(fitted(1)[0], method=method)
    truth = alone.fit(draw(rng, many, accuracies[:1]), many).error_model_.determinant
    selector, scores = MaxDeterminantSelector(fitted(10), method=method, cv=cv), []
    for _ in range(30):
        selector.fit(draw(rng, Y, accuracies), Y)
        scores.append((selector.best_score_, selector.error_model_.determinant))
    optimism, left = np.mean(scores, axis=0) - truth
    assert optimism > 0.05
    assert abs(left) < optimism / 3


def test_intervals_cover_after_a_wide_search():
    rng, accuracies = np.random.default_rng(0), np.full(50, 0.8)
    selector = MaxDeterminantSelector(fitted(50), method="misclassification")
    target, covered = draw(rng, np.repeat([0, 1], [4000, 1000]), accuracies), []
    for _ in range(60):
        low, high = selector.fit(draw(rng, Y, accuracies), Y).confidence_intervals(target)[1]
        covered.append(low <= 1000 <= high)
    assert np.mean(covered) > 0.87  # Three standard errors below 0.95.


def test_copies_of_an_item_are_held_out_together():
    X, rows = draw(np.random.default_rng(0), Y, np.full(20, 0.8)), np.arange(200).repeat(5)
    selector = MaxDeterminantSelector(fitted(20), method="misclassification")
    expected = selector.fit(X, Y).error_rates_
    assert_array_equal(selector.confusion_matrix_, confusion_matrix(Y, selector.predict(X)))
    assert_allclose(selector.fit(X[rows], Y[rows], groups=rows).error_rates_, expected)


@pytest.mark.parametrize("method", ["misclassification", "probabilistic"])
def test_a_clear_winner_pays_nothing(method):
    X = draw(np.random.default_rng(0), Y, np.array([0.9] + [0.7] * 9))
    selector = MaxDeterminantSelector(fitted(10), method=method).fit(X, Y)
    alone = BiasCorrectedQuantifier(fitted(1)[0], method=method).fit(X, Y)
    assert_allclose(selector.confidence_intervals(X), alone.confidence_intervals(X))
