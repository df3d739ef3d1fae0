"""Working through groups in blocks changes no answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import entropy

from skbiascorr import ErrorModel
from skbiascorr._statistics import arrays
from skbiascorr._statistics.intervals import covariance, measures

MATRIX = [[80, 15, 5], [10, 80, 10], [5, 15, 80]]
COUNTS = np.random.default_rng(0).integers(50, 200, (12, 3))


def quantify():
    model = ErrorModel.from_confusion_matrix(MATRIX, rows="true", test_set="separate")
    return model.quantify_counts(COUNTS)


def test_pairs_of_groups_are_compared_alike_in_blocks(monkeypatch):
    whole = quantify().mean().ranks().pairs()
    monkeypatch.setattr(arrays, "_CELLS_PER_BATCH", 100)
    monkeypatch.setattr(measures, "_MOST_HELD", 30)
    assert_frame_equal(quantify().mean().ranks().pairs(), whole)


@pytest.mark.parametrize("most_paired", [100, 2])
def test_covariances_are_repaired_alike_in_blocks(most_paired, monkeypatch):
    monkeypatch.setattr(covariance, "_MOST_PAIRED", most_paired)
    whole = quantify().covariance
    monkeypatch.setattr(arrays, "_CELLS_PER_BATCH", 20)
    assert_allclose(quantify().covariance, whole)


def test_draws_that_are_too_many_to_keep_are_drawn_again_alike(monkeypatch):
    def answers():
        statistic = quantify().statistic(entropy, n_draws=200)
        contrasts = statistic.change(1, 10), statistic.trend(scope="population")
        return [own.to_frame() for own in (statistic, statistic.ranks(), *contrasts)]

    monkeypatch.setattr(arrays, "_CELLS_PER_BATCH", 3000)
    kept = answers()
    monkeypatch.setattr(measures, "_MOST_HELD", 100)
    for found, expected in zip(answers(), kept, strict=True):
        assert_frame_equal(found, expected)
