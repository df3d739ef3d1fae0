import numpy as np
import pytest
from simulated_items import audit_column, classify, covers, items_of, widths

from skbiascorr import ErrorModel

METHODS = ["misclassification", "probabilistic", "reclassification"]
TEST, TARGET = np.arange(600) % 3, np.repeat([0, 1, 2], [300, 200, 100])


def outputs_of_both_sets():
    rng = np.random.default_rng(0)
    return classify(rng, TEST), classify(rng, TARGET)


@pytest.mark.parametrize("method", METHODS)
def test_weights_change_the_result_but_their_scale_does_not(method):
    test, target = outputs_of_both_sets()

    def quantify(test_weights, weights):
        model = ErrorModel.from_probabilities(TEST, test, method=method, sample_weight=test_weights)
        return model.quantify(target, sample_weight=weights)

    uneven = np.random.default_rng(1).uniform(0.2, 2, 600)
    plain = quantify(None, None).proportions
    assert np.abs(quantify(uneven, None).proportions - plain).max() > 1e-4
    assert np.abs(quantify(None, uneven).proportions - plain).max() > 1e-4
    for scope in ("sample", "population"):
        np.testing.assert_allclose(
            quantify(uneven * 1e3, uneven * 1e-3).confidence_intervals(scope=scope) * 1e3,
            quantify(uneven, uneven).confidence_intervals(scope=scope),
            rtol=1e-4,
        )


def test_sampling_weights_undo_the_oversampling_of_errors():
    classes, outputs = items_of([[20, 20], [10, 45]])
    weights = np.where(classes == outputs, np.where(classes == 0, 4, 2), 1)  # 80 20, 10 90
    model = ErrorModel.from_predictions(classes, outputs, sample_weight=weights)
    np.testing.assert_allclose(model.quantify_counts([310, 690]).class_sizes, [300, 700])


@pytest.mark.parametrize("audited", [False, True])
def test_weighted_shares_of_a_population_cover_for_light_and_heavy_classes(audited):
    rng, repeats = np.random.default_rng(0), 500
    classes, by = rng.integers(2, size=400 * repeats), np.arange(400 * repeats) // 400
    outputs = np.where(rng.random(len(by)) < 0.002, 1 - classes, classes)
    model = ErrorModel.from_confusion_matrix(
        [[49900, 100], [100, 49900]], rows="true", test_set="separate"
    )
    audit = classes if audited else None
    result = model.quantify(outputs, by=by, sample_weight=1 + 4 * classes, audit=audit)
    intervals = result.confidence_intervals(of="proportions", scope="population")
    coverage = covers(intervals, np.array([1, 5]) / 6).mean(axis=0)
    assert ((coverage > 0.925) & (coverage < 0.99)).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("copies", [(10, 1), (1, 10), (10, 10)])
def test_items_repeated_ten_times_in_clusters_are_worth_no_more(method, copies):
    test, target = outputs_of_both_sets()
    in_test, in_target = (np.repeat(np.arange(600), each) for each in copies)
    plain = ErrorModel.from_probabilities(TEST, test, method=method).quantify(target)
    model = ErrorModel.from_probabilities(
        TEST[in_test], test[in_test], method=method, clusters=in_test
    )
    repeated = model.quantify(target[in_target], clusters=in_target)
    for scope in ("sample", "population"):
        found, expected = (widths(r, of="proportions", scope=scope) for r in (repeated, plain))
        np.testing.assert_allclose(found, expected, rtol=0.12)


def test_an_audit_of_repeated_items_is_worth_no_more():
    test, target = outputs_of_both_sets()
    model, rows = ErrorModel.from_probabilities(TEST, test), np.repeat(np.arange(600), 10)
    audit = audit_column(TARGET, np.arange(0, 600, 4))
    repeated = model.quantify(target[rows], audit=audit[rows], clusters=rows)
    expected = widths(model.quantify(target, audit=audit), of="proportions")
    np.testing.assert_allclose(widths(repeated, of="proportions"), expected, rtol=0.12)


def test_standard_errors_follow_errors_that_come_in_bursts():
    rng, bursts = np.random.default_rng(0), np.arange(2000) // 10
    test, classes = bursts % 2, (bursts % 4 == 0).astype(int)

    def outputs(truth):
        error_rates = rng.beta(0.2, 1.2, 200)[bursts]
        return np.where(rng.random(2000) < error_rates, 1 - truth, truth)

    results = [
        ErrorModel.from_predictions(test, outputs(test), clusters=bursts).quantify(
            outputs(classes), clusters=bursts
        )
        for _ in range(250)
    ]
    spread = np.std([result.class_sizes[1] for result in results])
    assert np.mean([r.standard_errors[1] for r in results]) == pytest.approx(spread, rel=0.12)
