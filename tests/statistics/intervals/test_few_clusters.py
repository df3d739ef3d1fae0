"""Intervals where a design leaves few independent units to measure its effect on."""

import numpy as np
import pytest
from simulated_items import covers

from skbiascorr import ErrorModel

pytestmark = pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")


def test_a_flawless_test_set_is_worth_only_its_clusters():
    clusters = np.arange(400) // 20
    result = ErrorModel.from_predictions(clusters % 2, clusters % 2, clusters=clusters)
    one_each = ErrorModel.from_predictions(np.arange(20) % 2, np.arange(20) % 2)
    found, expected = (
        model.quantify_counts([15_000, 5000]).confidence_intervals() for model in (result, one_each)
    )
    np.testing.assert_allclose(found, expected, rtol=0.05)


def with_error_rate(error):
    matrix = 10_000 * np.where(np.eye(2), 1 - error, error)
    return ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate")


def test_twenty_clusters_without_a_class_leave_room_for_about_three():
    result = with_error_rate(0.001).quantify(np.zeros(400, int), clusters=np.arange(400) // 20)
    assert 2.5 < result.confidence_intervals(scope="population")[1, 1] / 20 < 4


def test_a_populations_share_is_covered_from_four_pure_clusters():
    rng, clusters, model = np.random.default_rng(0), np.arange(400) // 100, with_error_rate(0.02)
    hits = []
    for _ in range(200):
        classes = (rng.random(4) < 0.3)[clusters]
        outputs = (classes ^ (rng.random(400) < 0.02)).astype(int)
        result = model.quantify(outputs, clusters=clusters)
        hits.append(covers(result.confidence_intervals(scope="population")[1], 120))
    assert np.mean(hits) > 0.9


def test_a_few_flawless_items_do_not_vouch_for_a_stratum():
    strata, y = np.arange(8008) // 2000, np.arange(8008) % 2
    outputs = np.where((np.arange(8008) % 8 < 2) & (strata < 4), 1 - y, y)
    model = ErrorModel.from_predictions(y, outputs, strata=strata)
    result = model.quantify(np.repeat([0, 1], [6000, 4000]), strata=np.full(10_000, 4))
    # At the other strata's error rate of 25%, which is quite possible, the size would be 7,000.
    assert 7000 - result.class_sizes[0] < 2 * result.standard_errors[0]
