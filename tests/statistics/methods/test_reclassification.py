import numpy as np
import pytest
from scipy.special import expit
from simulated_items import audit_column, classify, covers, items_of

from skbiascorr import ErrorModel

# Stehman (2014), Int. J. Remote Sens. 35:4923-4939, by way of the manual of the R package
# mapaccuracy. Ten pixels were drawn from each of four strata, which are not the map's classes.
STRATUM = np.repeat(list("ABCD"), 10)
MAP = np.array(list("AAAAAAABBBABBBBBBBBBBBCCCCCCBBDDDDDDDDDD"))
REFERENCE = np.array(list("AAAAACBABCABBBBBAABBCCCCCDDBBADDDDDDDCCB"))
PIXELS = {"A": 40_000, "B": 30_000, "C": 20_000, "D": 10_000}


def by_stehmans_strata(labels):
    model = ErrorModel.from_predictions(
        labels, STRATUM, labels=np.unique(labels), test_set="from_target"
    )
    return model.quantify_counts(PIXELS)


def test_stehman_2014_areas_and_overall_accuracy():
    areas, accuracy = by_stehmans_strata(REFERENCE), by_stehmans_strata(MAP == REFERENCE)
    np.testing.assert_allclose(areas.proportions[[0, 2]], [0.35, 0.20])
    np.testing.assert_allclose(areas.standard_errors[[0, 2]] / 1e5, [0.082, 0.064], atol=5e-4)
    assert accuracy.proportions[1] == pytest.approx(0.63)
    assert accuracy.standard_errors[1] / 1e5 == pytest.approx(0.085, abs=5e-4)


def test_stehman_2014_accuracies_of_one_class_from_sampling_weights():
    weights = [PIXELS[stratum] / 10 for stratum in STRATUM]
    matrix = ErrorModel.from_predictions(REFERENCE, MAP, sample_weight=weights).confusion_matrix
    assert matrix[1, 1] / matrix[:, 1].sum() == pytest.approx(0.574, abs=5e-4)
    assert matrix[1, 1] / matrix[1].sum() == pytest.approx(0.794, abs=5e-4)
    assert matrix[2, 1] / matrix.sum() == pytest.approx(0.08)


def test_probabilities_follow_moved_features_where_labels_cannot():
    rng, errors, covered = np.random.default_rng(0), [], []

    def draw(mean, n_items):
        logits = rng.normal(mean, 1.5, n_items)
        return (rng.logistic(size=n_items) < logits).astype(int), expit(2 * logits)

    for _ in range(60):
        model = ErrorModel.from_probabilities(*draw(0, 1000), method="reclassification")
        classes, scores = draw(1, 2000)
        results = model.quantify(scores), model.quantify((scores > 0.5).astype(int))
        errors.append([result.class_sizes[1] - classes.sum() for result in results])
        covered.append(covers(results[0].confidence_intervals()[1], classes.sum()))
    from_scores, from_labels = np.mean(errors, axis=0)
    assert abs(from_scores) < 15 < 80 < abs(from_labels)
    assert np.mean(covered) > 0.89


def test_a_test_set_from_the_target_gives_the_audits_answer():
    rng = np.random.default_rng(0)
    classes = rng.choice(3, 1000, p=[0.5, 0.3, 0.2])
    scores, rows = classify(rng, classes), rng.choice(1000, 200, replace=False)
    model = ErrorModel.from_probabilities(classes[rows], scores[rows], test_set="from_target")
    result, audited = (model.quantify(scores, audit=a) for a in (None, audit_column(classes, rows)))
    np.testing.assert_allclose(result.error_decomposition, audited.error_decomposition)
    np.testing.assert_allclose(result.confidence_intervals(), audited.confidence_intervals())


def test_a_test_set_from_the_whole_target_is_not_taken_to_lie_in_each_group():
    classes, outputs = items_of([[40, 10], [10, 40]])
    options = {"test_set": "from_target", "method": "reclassification"}
    model = ErrorModel.from_predictions(classes, outputs, **options)
    np.testing.assert_allclose(model.quantify(outputs).standard_errors, 0, atol=1e-9)
    halves = model.quantify(np.tile(outputs, 2), by=np.repeat([0, 1], 100))
    assert (halves.standard_errors > 4).all()
