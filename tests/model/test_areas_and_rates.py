"""Amounts that are no counts of items, and test sets known only by their rates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated_items import covers

from skbiascorr import ErrorModel

M = np.array([[80, 20], [15, 85]])
MAP = ErrorModel.from_confusion_matrix(M, rows="predicted", test_set="from_target")
TEST = [[0.989, 0.011], [0.08, 0.92]]


def from_rates(rates=TEST, sizes=(371, 85), rows="true", test_set="separate", **options):
    return ErrorModel.from_error_rates(rates, sizes, rows=rows, test_set=test_set, **options)


@pytest.mark.parametrize("unit", [1, 1e-6, 1 / 250, 1e9])
def test_areas_in_any_unit_have_olofssons_standard_error(unit):
    result = MAP.quantify_areas(np.array([110, 140]) * unit)
    expected = np.sqrt((110**2 * 0.8 * 0.2 + 140**2 * 0.15 * 0.85) / 99)
    assert_allclose(result.standard_errors, expected * unit, rtol=1e-6)
    assert_allclose(result.class_sizes, np.array([109, 141]) * unit)
    assert_allclose(
        result.confidence_intervals(scope="population"), result.confidence_intervals(), rtol=1e-4
    )


@pytest.mark.parametrize(("rows", "test_set"), [("predicted", "from_target"), ("true", "separate")])
def test_intervals_for_areas_cover(rows, test_set):
    rng, amounts = np.random.default_rng(0), np.array([110, 140])
    mapped, truth = (amounts, amounts @ M / 100)[:: 1 if rows == "predicted" else -1]
    intervals = [
        ErrorModel.from_confusion_matrix(
            rng.multinomial(100, M / 100), rows=rows, test_set=test_set
        )
        .quantify_areas(mapped)
        .confidence_intervals()
        for _ in range(400)
    ]
    assert 0.93 < covers(np.array(intervals), truth).mean() < 0.99


@pytest.mark.parametrize("method", ["sample_to_sample", "fieller", "bootstrap"])
def test_areas_are_the_limit_of_ever_smaller_pixels(method):
    model = ErrorModel.from_confusion_matrix(M, rows="true", test_set="separate")
    areas = np.array([[110, 140], [6.7, 3.3]])
    found, expected = (
        result.confidence_intervals(method=method, random_state=0)
        for result in (
            model.quantify_areas(areas),
            model.quantify_counts(areas * 1e8, item_size=1e-8),
        )
    )
    assert_allclose(found, expected, rtol=0.03)


@pytest.mark.parametrize("areas", [[11, 14], [90, 900], [110.5, 139.5], [0.44, 0.56]])
def test_areas_given_as_counts_are_pointed_to_quantify_areas(areas):
    with pytest.raises(ValueError, match="use quantify_areas"):
        MAP.quantify_counts(areas)
    assert_allclose(MAP.quantify_areas(areas).class_sizes, areas @ M / 100)


def test_a_result_says_when_much_of_its_target_was_labelled():
    assert "80% of the target was labelled" in str(MAP.quantify_counts([110, 140]))
    assert "labelled" not in str(MAP.quantify_counts([11_000, 14_000]))
    assert "labelled" not in str(MAP.quantify_areas([110, 140]))
    assert "for this very area" in str(MAP.quantify_areas([[110, 140]]).total())


def test_rates_give_the_estimate_and_variance_of_rogan_and_gladen():
    result = from_rates().quantify_counts([900, 100])
    share, youden = (0.1 - 0.011) / 0.909, 0.909
    variance = 0.1 * 0.9 / 1000 + share**2 * 0.92 * 0.08 / 85
    variance += (1 - share) ** 2 * 0.989 * 0.011 / 371
    assert result.proportions[1] == pytest.approx(share)
    found = result.to_frame(scope="population").standard_error[1] / 1000
    assert found == pytest.approx(np.sqrt(variance) / youden, rel=0.01)


@pytest.mark.parametrize("rows", ["true", "predicted"])
@pytest.mark.parametrize("test_set", ["separate", "from_target"])
def test_rates_and_their_sizes_are_their_matrix(rows, test_set):
    matrix = M * [[1], [3]]
    models = (
        from_rates(M / 100, [100, 300], rows, test_set),
        ErrorModel.from_confusion_matrix(matrix, rows=rows, test_set=test_set),
    )
    assert_allclose(
        *(model.quantify_counts([3000, 6000]).confidence_intervals() for model in models)
    )
    assert_allclose(*(model.confusion_matrix for model in models))


def test_sizes_follow_the_tables_own_rows_or_their_labels():
    table = pd.DataFrame(TEST, ["well", "sick"], ["well", "sick"])
    for sizes in ([371, 85], {"sick": 85, "well": 371}, pd.Series({"sick": 85, "well": 371})):
        model = from_rates(table.assign(Total=1.0), sizes)
        assert_allclose(model.confusion_matrix.sum(axis=1), [85, 371])


@pytest.mark.parametrize(("rows", "test_set"), [("true", "separate"), ("predicted", "from_target")])
@pytest.mark.parametrize("known", [[1, 1], [1, 0]])
def test_a_known_rate_is_the_limit_of_ever_larger_test_sets(rows, test_set, known):
    exact, large = (
        from_rates(TEST, np.where(known, size, 85), rows, test_set).quantify_areas([900, 100])
        for size in (np.inf, 1e10)
    )
    assert_allclose(exact.confidence_intervals(), large.confidence_intervals(), atol=0.01)
    assert "exact rates" in str(exact)


def test_known_rates_leave_the_noise_of_the_target():
    result = from_rates(sizes=np.inf).quantify_counts([900, 100])
    variance = result.class_sizes @ [0.989 * 0.011, 0.92 * 0.08] / 0.909**2
    assert_allclose(result.standard_errors, np.sqrt(variance), rtol=1e-3)


def test_a_guess_is_kept_but_quantifies_nothing():
    model = from_rates(sizes=[371, 0])
    assert_allclose(model.error_rates, TEST)
    assert "371 test items and guessed rates" in repr(model)
    for quantify in (model.quantify, model.quantify_counts, model.quantify_areas):
        with pytest.raises(ValueError, match="rates of 1 are a guess"):
            quantify([0, 1])


@pytest.mark.parametrize(
    ("faulty", "message", "mended"),
    [
        ({"rates": M}, "divide them by 100", {"rates": M / 100}),
        ({"rates": M.T / 100}, "transpose it", {"rates": M / 100}),
        ({"sizes": [1, 2, 3]}, "one number for each of the rows", {"sizes": [10, 20]}),
        ({"sizes": {0: 371}}, "behind the rates of 1", {"sizes": {0: 371, 1: 85}}),
        ({"sizes": [371, -1]}, "behind the rates of 1", {"sizes": [371, np.inf]}),
        (
            {"sizes": np.inf, "test_set": "from_target"},
            'Pass method="misclassification"',
            {"method": "misclassification"},
        ),
    ],
)
def test_faulty_rates_get_advice_that_works(faulty, message, mended):
    with pytest.raises(ValueError, match=message):
        from_rates(**faulty)
    assert from_rates(**faulty | mended).quantify_counts([700, 300]).class_sizes.all()


def test_rates_given_as_a_matrix_are_pointed_to_from_error_rates():
    for table in (TEST, pd.DataFrame(TEST, ["a", "b"], ["a", "b"])):
        with pytest.raises(ValueError, match="from_error_rates"):
            ErrorModel.from_confusion_matrix(table, rows="true", test_set="separate")
