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


def nearly_flawless():
    matrix = [[9990, 10], [10, 9990]]
    return ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate")


def test_twenty_clusters_without_a_class_leave_room_for_about_three():
    result = nearly_flawless().quantify(np.zeros(400, int), clusters=np.arange(400) // 20)
    assert 2.5 < result.confidence_intervals(scope="population")[1, 1] / 20 < 4


def test_a_populations_share_is_covered_from_four_pure_clusters():
    rng, clusters, model = np.random.default_rng(0), np.arange(400) // 100, nearly_flawless()
    hits = []
    for _ in range(200):
        classes = (rng.random(4) < 0.3)[clusters]
        outputs = (classes ^ (rng.random(400) < 0.001)).astype(int)
        result = model.quantify(outputs, clusters=clusters)
        hits.append(covers(result.confidence_intervals(scope="population")[1], 120))
    assert np.mean(hits) > 0.9


def test_borrowed_items_are_not_worth_their_number():
    def standard_error(n_others):
        strata = np.repeat([0, 1], [n_others, 8])
        y = np.arange(len(strata)) % 2
        outputs = np.where(np.arange(len(y)) % 8 < 2, 1 - y, y)
        model = ErrorModel.from_predictions(y, outputs, strata=strata)
        result = model.quantify(np.repeat([0, 1], [6000, 4000]), strata=np.ones(10_000, int))
        return result.standard_errors[0]

    # With so little known of how strata differ, the stratum has little more than its own items.
    own_items = np.sqrt(0.25 * 0.75 * (7000**2 + 3000**2) / 4) / 0.5
    assert standard_error(8000) > 0.6 * own_items
