"""Worked examples from other fields, with their printed answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbiascorr import ErrorModel


def test_olofsson_areas_and_standard_errors():
    # Olofsson et al. 2014, Remote Sensing of Environment 148:42-57, Table 8 and page 54.
    matrix = [[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]]
    model = ErrorModel.from_confusion_matrix(matrix, rows="predicted", test_set="from_target")
    result = model.quantify_counts([200_000, 150_000, 3_200_000, 6_450_000], item_size=0.09)

    assert_array_equal(result.class_sizes.round(), [21_158, 11_686, 285_770, 581_386])
    assert_allclose(1.96 * result.standard_errors, [6158, 3756, 15_510, 16_282], rtol=0.001)
    correct = result.error_decomposition.diagonal()
    assert_array_equal((correct / result.output_counts).round(2), [0.88, 0.73, 0.93, 0.96])
    assert_array_equal((correct / result.class_sizes).round(2), [0.75, 0.85, 0.93, 0.96])


def prevalence_interval(positives, tested, sensitivity, specificity):
    (hits, ill), (passes, healthy) = sensitivity, specificity
    matrix = [[passes, healthy - passes], [ill - hits, hits]]
    model = ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate")
    result = model.quantify_counts([tested - positives, positives])
    return result.confidence_intervals(of="proportions", scope="population")[1]


# Lang and Reiczigel 2014, Preventive Veterinary Medicine 113:13-22, examples 1 to 3, as the manual
# of M. Fay's R package asht quotes them.
def test_lang_and_reiczigel_with_a_large_test_set():
    interval = prevalence_interval(4060, 11_284, (178, 179), (358, 359))
    assert_allclose(interval, [0.349, 0.372], atol=0.004)


@pytest.mark.parametrize(
    ("positives", "tested", "sensitivity", "specificity", "printed"),
    [(51, 2971, (32, 33), (20, 20), 0.053), (712, 11_862, (8, 10), (12, 12), 0.147)],
)
def test_lang_and_reiczigel_with_a_small_test_set(
    positives, tested, sensitivity, specificity, printed
):
    # They add a false positive to a test set that has none, which widens both sides. Unseen false
    # positives can only lower the prevalence, so our upper limit rests on the sensitivity alone.
    low, high = prevalence_interval(positives, tested, sensitivity, specificity)
    assert low == 0
    assert positives / tested / np.divide(*sensitivity) < high < printed


def test_a_test_of_known_accuracy():
    # Example 1 of epi.prev, in M. Stevenson's R package epiR: 22 per 100, from 14 to 32.
    interval = prevalence_interval(45, 150, (960_000, 10**6), (890_000, 10**6))
    assert_allclose(interval, [0.14, 0.32], atol=0.01)
