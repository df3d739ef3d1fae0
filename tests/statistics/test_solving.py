import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import xlogy

from skbiascorr import ErrorModel, IdentifiabilityWarning

pytestmark = pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")


def model_of(matrix, **options):
    return ErrorModel.from_confusion_matrix(
        matrix, rows="true", test_set="separate", method="misclassification", **options
    )


def test_a_negative_estimate_goes_to_the_other_class():
    result = model_of([[90, 10], [30, 70]]).quantify_counts([5, 95])
    assert_allclose(result.class_sizes, [0, 100])
    assert_allclose(result.unconstrained_class_sizes, [-250 / 6, 850 / 6])


def test_a_classifier_worse_than_chance_is_inverted_too():
    assert_allclose(
        model_of([[20, 80], [90, 10]]).quantify_counts([690, 310]).class_sizes, [300, 700]
    )


@pytest.mark.parametrize("n_extra_outputs", [0, 2])
@pytest.mark.parametrize("n_items", [6, 300, 10**7])
def test_sizes_are_as_likely_as_a_general_optimiser_finds(n_items, n_extra_outputs):
    rng = np.random.default_rng(0)
    matrix = rng.integers(1, 12, (6, 6 + n_extra_outputs)) + 25 * np.eye(6, 6 + n_extra_outputs)
    rates = matrix / matrix.sum(axis=1, keepdims=True)
    counts = rng.multinomial(n_items, rng.dirichlet(np.full(rates.shape[1], 0.5), 8))
    shares = model_of(matrix).quantify_counts(counts).proportions

    for ours, observed in zip(shares, counts / n_items, strict=True):

        def loss(candidate, observed=observed):
            return -xlogy(observed, candidate @ rates).sum()

        whole = {"type": "eq", "fun": lambda candidate: candidate.sum() - 1}
        best = minimize(loss, np.full(6, 1 / 6), bounds=[(0, 1)] * 6, constraints=whole, tol=1e-12)
        assert loss(ours) == pytest.approx(best.fun, abs=1e-8)


@pytest.mark.parametrize("skill", [0.02, 0.3, 0.99])
def test_sparse_problems_meet_the_conditions_for_an_optimum(skill):
    rng = np.random.default_rng(0)
    true_rates = skill * np.eye(30) + (1 - skill) * rng.dirichlet(np.full(30, 0.2), 30)
    model = model_of(rng.multinomial(200, true_rates))
    counts = rng.multinomial(rng.choice([3, 50, 10**6], 60), rng.dirichlet(np.full(30, 0.1), 60))
    sizes = model.quantify_counts(counts).class_sizes
    expected = np.maximum(sizes @ model.error_rates, 1e-300)
    gain = (counts / expected) @ model.error_rates.T  # of the likelihood, for one more item
    assert gain.max() < 1 + 1e-6
    assert_allclose(gain[sizes > 1e-6], 1, atol=1e-6)


def test_twin_classes_are_split_as_in_the_test_set_and_spare_the_others():
    model = model_of([[270, 0, 30], [90, 0, 10], [20, 0, 180]], labels=["a", "b", "c"])
    with pytest.warns(IdentifiabilityWarning, match="tell 'a', 'b' apart.*never output 'b'"):
        result = model.quantify_counts([420, 0, 580])
    assert_allclose(result.class_sizes, [300, 100, 600], atol=0.01)
    low, high = result.confidence_intervals().T
    assert (low[:2] == 0).all()
    assert (high[:2] > 400).all()
    merged = model_of([[360, 40], [20, 180]]).quantify_counts([420, 580])
    assert_allclose([low[2], high[2]], merged.confidence_intervals()[1], atol=3)


def test_a_constant_classifier_leaves_everything_open():
    with pytest.warns(IdentifiabilityWarning, match="0, 1"):
        result = model_of([[30, 0], [10, 0]]).quantify_counts([100, 0])
    assert_allclose(result.class_sizes, [75, 25], atol=1e-3)
    assert_allclose(result.confidence_intervals(), [[0, 100], [0, 100]], atol=1e-3)


def test_a_class_that_only_the_target_outputs_keeps_those_items():
    with pytest.warns(IdentifiabilityWarning):
        result = model_of([[50, 0, 0], [0, 50, 0], [0, 2, 0]]).quantify_counts([100, 0, 7])
    assert_allclose(result.error_decomposition, np.diag([100, 0, 7]), atol=1e-6)


def test_one_confounded_class_among_hundreds_costs_the_others_nothing():
    matrix = 100 * np.eye(200)
    matrix[0] = matrix[1]
    with pytest.warns(IdentifiabilityWarning, match="tell 0, 1 apart"):
        result = model_of(matrix).quantify_counts(matrix.sum(axis=0))
    widths = np.diff(result.confidence_intervals())[:, 0]
    assert widths[:2].min() >= 200
    assert widths[2:].max() < 10
