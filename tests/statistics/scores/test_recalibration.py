import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from skbiascorr._statistics.scores import posterior_mode
from skbiascorr._statistics.scores.recalibration import fit_recalibration


def calibrated_sample(n_items, mix, seed=0):
    """Return the exact posterior of normal classes, and the classes."""
    rng = np.random.default_rng(seed)
    classes = rng.choice(len(mix), n_items, p=mix)
    features = 2 * np.eye(len(mix))[classes] + rng.normal(size=(n_items, len(mix)))
    return softmax(2 * features + np.log(mix), axis=1), classes


def fit(probabilities, classes, weights=None):
    n_classes = probabilities.shape[1]
    return fit_recalibration(probabilities, classes, n_classes, np.arange(n_classes), weights)


def normalise(rows):
    return rows / rows.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("mix", [(0.7, 0.3), (0.5, 0.3, 0.2)])
def test_agrees_with_a_general_optimiser_under_a_fixed_prior(mix, monkeypatch):
    monkeypatch.setattr(posterior_mode, "_HYPERPRIOR_STRENGTH", 1e12)
    monkeypatch.setattr(posterior_mode, "_STEP_TOLERANCE", 1e-12)
    probabilities, classes = calibrated_sample(150, mix)
    probabilities = normalise(probabilities**3)
    n_classes, counts = len(mix), np.bincount(classes)
    n_cross_terms = n_classes**2 if n_classes > 2 else 0
    evenness = (n_classes - 1) * counts.mean() / np.sum((counts - counts.mean()) ** 2)
    logarithm = np.log(probabilities + 0.002 / n_classes)
    transforms = np.stack([logarithm, -np.log1p(-np.log(probabilities)), probabilities], axis=-1)
    spread = logarithm.var(axis=0).mean()
    transforms -= transforms.mean(axis=0) / (1 + spread)
    centre = np.r_[0, 0, 0, evenness * np.log(counts / counts.mean()), np.zeros(n_cross_terms)]
    variances = np.r_[
        0.05 + 0.05 / spread**2, 0.05, 0.5, [0.02] * n_classes, [0.05] * n_cross_terms
    ]

    def log_posterior(coefficients):
        logits = logarithm + transforms @ coefficients[:3] + coefficients[3 : 3 + n_classes]
        if n_cross_terms:
            logits += np.sqrt(probabilities) @ coefficients[-n_cross_terms:].reshape(-1, 3).T
        return log_softmax(logits, axis=1)

    def objective(coefficients):
        likelihood = log_posterior(coefficients)[np.arange(len(classes)), classes].sum()
        return np.sum((coefficients - centre) ** 2 / variances) / 2 - likelihood

    expected = normalise(np.exp(log_posterior(minimize(objective, centre).x)) / counts)
    assert_allclose(fit(probabilities, classes)(probabilities), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("distort", "n_items"),
    [
        pytest.param(lambda p: p, 300, id="calibrated"),
        pytest.param(lambda p: normalise(p**8), 5000, id="overconfident"),
        pytest.param(lambda p: normalise(p**0.1), 5000, id="underconfident"),
        pytest.param(lambda p: normalise(p**0.01 * [6, 3, 1]), 500, id="nearly-constant"),
        pytest.param(lambda p: normalise(p * [1, 30, 5]), 5000, id="other-training-mix"),
    ],
)
def test_recovers_the_posterior_under_equal_weights(distort, n_items):
    mix = (0.6, 0.3, 0.1)
    probabilities, classes = calibrated_sample(n_items, mix)
    posterior = fit(distort(probabilities), classes)(distort(probabilities))
    assert np.abs(posterior - normalise(probabilities / mix)).mean() < 0.03


@pytest.mark.parametrize("n_classes", [2, 4])
def test_relearns_columns_in_the_wrong_order(n_classes):
    probabilities, classes = calibrated_sample(1000, np.full(n_classes, 1 / n_classes))
    rolled = np.roll(probabilities, 1, axis=1)
    assert np.abs(fit(rolled, classes)(rolled) - probabilities).mean() < 0.04


def test_order_of_rows_classes_and_columns_changes_nothing():
    probabilities, classes = calibrated_sample(400, (0.4, 0.3, 0.15, 0.1, 0.05))
    probabilities = normalise(probabilities**4)
    rng = np.random.default_rng(0)
    rows, renamed, columns = rng.permutation(400), rng.permutation(5), rng.permutation(5)
    shuffled = probabilities[:, columns]
    model = fit_recalibration(shuffled[rows], renamed[classes][rows], 5, renamed[columns])
    expected = fit(probabilities, classes)(probabilities)
    assert_allclose(model(shuffled)[:, renamed], expected, atol=1e-10)


def test_a_weight_counts_as_that_many_items():
    probabilities, classes = calibrated_sample(90, (0.5, 0.3, 0.2))
    weights = np.arange(90) % 4
    repeated = fit(np.repeat(probabilities, weights, axis=0), np.repeat(classes, weights))
    weighted = fit(probabilities, classes, weights.astype(float))
    assert_allclose(weighted(probabilities), repeated(probabilities), atol=1e-10)


def test_learns_a_class_without_a_column_from_a_column_that_is_no_class():
    probabilities, classes = calibrated_sample(2000, (0.4, 0.3, 0.3))
    model = fit_recalibration(probabilities, classes, 3, np.array([0, 1, -1]))
    assert np.abs(model(probabilities) - normalise(probabilities / [4, 3, 3])).mean() < 0.03


@pytest.mark.parametrize(
    ("outputs", "classes"),
    [
        pytest.param([0, 1, 2], [0, 1, 2], id="one-item-a-class"),
        pytest.param([0] * 500 + [1] * 500 + [2], [0] * 500 + [1] * 500 + [2], id="no-errors"),
        pytest.param([0, 0, 0, 0], [0, 1, 2, 2], id="constant-output"),
        pytest.param([0, 1, 2], [0, 1, 1], id="class-without-items"),
    ],
)
def test_one_hot_outputs_give_a_proper_posterior(outputs, classes):
    posterior = fit(np.eye(3)[outputs], np.array(classes))(np.eye(3))
    assert (posterior > 0).all()
    assert_allclose(posterior.sum(axis=1), 1)


def test_drops_cross_terms_that_far_outnumber_the_items():
    probabilities, classes = calibrated_sample(500, np.full(100, 0.01))
    assert len(fit(probabilities, classes).coefficients) == 3 + 100  # slopes and biases


def test_an_item_gets_the_same_answer_in_any_batch_and_after_pickling():
    probabilities, classes = calibrated_sample(12_000, (0.5, 0.3, 0.2))
    model = fit(probabilities[:200], classes[:200])
    restored = pickle.loads(pickle.dumps(model))
    assert_allclose(restored(probabilities[-5:]), model(probabilities)[-5:], atol=1e-14)
    assert model(probabilities[:0]).shape == (0, 3)


def confident(looks, n_classes):
    return softmax(12 * np.eye(n_classes)[looks], axis=1)


@pytest.mark.parametrize("n_swapped", [3, 10])
def test_learns_confident_errors_of_one_class_among_many(n_swapped):
    classes = np.arange(30 * 25) // 25
    looks = np.where(np.arange(len(classes)) < n_swapped, 1, classes)
    posterior = fit(confident(looks, 30), classes)(confident([1, 2], 30))
    assert posterior[0, 0] == pytest.approx(n_swapped / (25 + n_swapped), rel=0.1)
    assert posterior[1, 2] > 0.99


def test_errors_that_the_scores_foretell_are_no_swaps():
    assert fit(*calibrated_sample(3000, (0.4, 0.3, 0.2, 0.1))).swaps is None
