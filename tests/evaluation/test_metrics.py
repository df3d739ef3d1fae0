import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from skbiascorr import evaluation

TRUE = [[0.0, 1.0], [0.5, 0.5]]
ESTIMATED = [[0.25, 0.75], [0.5, 0.5]]
# With 4 items, smoothing turns the first sample into [0.1, 0.9] and [0.3, 0.7].
DIVERGENCE = 0.1 * np.log(0.1 / 0.3) + 0.9 * np.log(0.9 / 0.7)


def test_plain_errors():
    assert evaluation.absolute_error(TRUE, ESTIMATED) == 0.125
    assert evaluation.squared_error(TRUE, ESTIMATED) == 0.03125
    assert_allclose(evaluation.bias(TRUE, ESTIMATED), [0.125, -0.125])


@pytest.mark.parametrize("sample_size", [4, [4, 1000]])
@pytest.mark.parametrize(
    ("metric", "first_sample"),
    [
        (evaluation.relative_absolute_error, (0.2 / 0.1 + 0.2 / 0.9) / 2),
        (evaluation.kullback_leibler_divergence, DIVERGENCE),
        (evaluation.normalized_kullback_leibler_divergence, 2 / (1 + np.exp(-DIVERGENCE)) - 1),
    ],
)
def test_smoothed_errors(metric, first_sample, sample_size):
    assert metric(TRUE, ESTIMATED, sample_size=sample_size) == pytest.approx(first_sample / 2)


def test_intervals_pay_for_width_and_for_misses():
    true, intervals = [0.1, 0.3, 0.6], [[0.2, 0.3], [0.1 + 0.2, 0.4], [0.3, 0.4]]
    assert evaluation.coverage(true, intervals) == pytest.approx(1 / 3)
    score = evaluation.interval_score(true, intervals, confidence_level=0.9)
    assert score == pytest.approx(0.1 + 20 * (0.1 + 0.2) / 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluation.absolute_error([30, 70], [0.3, 0.7]), "Divide class sizes"),
        (lambda: evaluation.absolute_error(TRUE, [0.3, 0.7]), "a row per sample"),
        (lambda: evaluation.relative_absolute_error(TRUE, TRUE, sample_size=0), "sample_size"),
        (lambda: evaluation.coverage([0.3, 0.7], [0.2, 0.4]), r"shape \(2, 2\)"),
        (lambda: evaluation.interval_score([1], [[0, 1]], confidence_level=95), r"0\.95"),
    ],
)
def test_misshapen_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_labelled_proportions_are_matched_by_class():
    true = pd.Series({"a": 0.2, "b": 0.8})
    assert evaluation.absolute_error(true, true[::-1]) == 0
    assert evaluation.absolute_error(true.to_frame().T, pl.DataFrame({"b": [0.8], "a": [0.2]})) == 0
    limits = pd.DataFrame({"low": true - 0.1, "high": true + 0.1})
    assert evaluation.coverage(true, limits[::-1]) == 1
    with pytest.raises(ValueError, match="the answers are for 'a', 'c'"):
        evaluation.absolute_error(true, true.rename({"b": "c"}))
