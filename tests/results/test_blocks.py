"""Working through groups in blocks changes no answer."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from question_designs import DESIGNS, answer
from scipy.stats import entropy
from threadpoolctl import threadpool_limits

from skbiascorr import ErrorModel
from skbiascorr._results import corrected_sizes, formatting
from skbiascorr._statistics import amounts, arrays, by_group, posteriors, threads
from skbiascorr._statistics.intervals import covariance, measures
from skbiascorr._statistics.methods import reclassification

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


def everything(result):
    """The answers for the groups, for one of them, for larger groups and for coarser classes."""
    found = [result.change(("a", 0), ("c", 3)).to_frame().select_dtypes("number")]
    found += [result.trend(over="night").confidence_intervals()]
    for own in (result, result["b", 2], result.total(by="night"), result.merge({"low": [0, 1]})):
        found += [own.class_sizes, own.error_decomposition, own.error_rates, own.covariance]
        found += [own.standard_errors, own.drift_pvalue]
        for scope in ("sample", "population"):
            found += [own.to_frame(scope=scope).select_dtypes("number")]
            for of in ("proportions", "error_decomposition", "error_rates", "precision"):
                found += [own.confidence_intervals(of=of, scope=scope)]
    return found


@pytest.mark.parametrize("design", DESIGNS)
def test_small_blocks_and_parts_on_threads_give_every_answer_of_the_whole(design, monkeypatch):
    warnings.simplefilter("ignore")  # of drift, and of metrics that are only assumed
    whole = everything(answer.__wrapped__(design)[0])
    for module in (by_group, corrected_sizes, reclassification):
        monkeypatch.setattr(module, "MOST_KEPT", 50)
    monkeypatch.setattr(threads, "_CELLS_PER_BLOCK", 2**11 if design == "dask" else 100)
    monkeypatch.setattr(posteriors, "_MOST_PRODUCTS", 0)
    with threadpool_limits(2):
        in_parts = everything(answer.__wrapped__(design)[0])
    for found, expected in zip(in_parts, whole, strict=True):
        assert_allclose(found, expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_shortened_table_has_the_rows_of_the_full_one(design, monkeypatch):
    def rows(result):
        return [line.split() for line in repr(result).splitlines()]

    full = rows(answer(design)[0])
    monkeypatch.setattr(formatting, "_MOST_ROWS", 24)
    short = rows(answer(design)[0])
    assert short[7][0] == "..."
    width = len(short[1])  # the column of drift goes if no shown group can be tested
    for found, expected in zip(short[1:7] + short[8:14], full[1:7] + full[43:49], strict=True):
        assert found[:9] == expected[:9]
        assert width == 9 or found == expected


def test_printing_works_out_only_the_groups_that_it_shows(monkeypatch):
    model = ErrorModel.from_confusion_matrix(MATRIX, rows="true", test_set="separate")
    result, seen = model.quantify_counts(np.tile(COUNTS, (100, 1))), []
    moments = amounts.OneHot.moments

    def spy(features, inverse, class_weights, groups, exposure):
        seen.append(len(exposure))
        return moments(features, inverse, class_weights, groups, exposure)

    monkeypatch.setattr(amounts.OneHot, "moments", spy)
    assert "1199" in repr(result)
    assert seen == [10]
