"""Data and classifiers with known behaviour, for the tests of the scikit-learn layer."""

import numpy as np
from sklearn.linear_model import LogisticRegression


def blobs(class_sizes, seed, spread=1.0):
    """Draw shuffled items from overlapping classes, which look the same in every draw."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(class_sizes)), class_sizes))
    return 1.5 * np.eye(4)[y] + rng.normal(scale=spread, size=(len(y), 4)), y


def texts(class_sizes, seed):
    """Draw short reviews, whose words lean towards their label."""
    rng = np.random.default_rng(seed)
    words = ["awful", "dull", "fine", "superb"]
    leaning = {"bad": [0.35, 0.3, 0.2, 0.15], "good": [0.15, 0.2, 0.3, 0.35]}
    y = rng.permutation(np.repeat(list(leaning), class_sizes)).tolist()
    return [" ".join(rng.choice(words, 8, p=leaning[label])) for label in y], y


def fitted_logistic(n_classes=2):
    return LogisticRegression().fit(*blobs([200] * n_classes, seed=100))


def covers(intervals, truth):
    return bool(np.all((intervals[..., 0] <= truth) & (truth <= intervals[..., 1])))


class Echo:
    """An object with nothing but `predict`, whose input is its output."""

    def predict(self, X):
        return X


class Unretrainable(LogisticRegression):
    """A classifier that raises if it, or any clone of it, is trained after `make`."""

    @classmethod
    def make(cls):
        return LogisticRegression.fit(cls(), *blobs([200, 200], seed=100))

    def fit(self, X, y):
        raise AssertionError("The fitted classifier was retrained.")


class Recording(LogisticRegression):
    """A classifier that notes what it was trained with, and the size of each call to classify."""

    def fit(self, X, y, sample_weight=None):
        self.trained_on_, self.weights_, self.calls_ = X, sample_weight, []
        return super().fit(X, y, sample_weight)

    def predict(self, X):
        self.calls_.append(("predict", len(X)))
        return super().predict(X)

    def predict_proba(self, X):
        self.calls_.append(("predict_proba", len(X)))
        return super().predict_proba(X)
