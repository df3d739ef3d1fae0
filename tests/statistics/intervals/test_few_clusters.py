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


@pytest.mark.parametrize(("n_clusters", "share"), [(4, 0.3), (20, 0.05)])
def test_a_populations_share_is_covered_from_a_few_pure_clusters(n_clusters, share):
    rng, clusters = np.random.default_rng(0), np.arange(400) * n_clusters // 400
    model = ErrorModel.from_confusion_matrix(
        [[9990, 10], [10, 9990]], rows="true", test_set="separate"
    )
    hits = []
    for _ in range(200):
        classes = (rng.random(n_clusters) < share)[clusters]
        outputs = (classes ^ (rng.random(400) < 0.001)).astype(int)
        result = model.quantify(outputs, clusters=clusters)
        hits.append(covers(result.confidence_intervals(scope="population")[1], 400 * share))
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
