"""Rasters and masked arrays give the answer of their visible cells."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from skbiascorr import BiasCorrectedQuantifier, ErrorModel, quantify_audited, select_audit
from skbiascorr.evaluation import cross_validate_quantifier

rng = np.random.default_rng(0)
SHAPE = 30, 40
TRUE = rng.integers(3, size=SHAPE)
MAPPED = np.where(rng.random(SHAPE) < 0.8, TRUE, rng.integers(3, size=SHAPE))
HIDDEN = rng.random(SHAPE) < 0.3
RASTER = np.ma.array(np.where(HIDDEN, 255, MAPPED), mask=HIDDEN, dtype=np.uint8)
ZONES, WEIGHTS = rng.integers(2, size=SHAPE), rng.uniform(1, 2, SHAPE)
AUDIT = np.ma.array(TRUE, mask=rng.random(SHAPE) < 0.8)
SCORES = rng.dirichlet([1, 1, 1], TRUE.size) * 0.6 + 0.4 * np.eye(3)[MAPPED.ravel()]
SHOWN = ~HIDDEN.ravel()
MODEL = ErrorModel.from_predictions(TRUE.ravel(), MAPPED.ravel())
SCORED = ErrorModel.from_probabilities(TRUE.ravel(), SCORES)


def assert_same(found, expected):
    assert_allclose(found.confidence_intervals(), expected.confidence_intervals())


@pytest.mark.parametrize("model", [MODEL, SCORED])
@pytest.mark.parametrize(
    "raster",
    [
        RASTER,
        RASTER[None],
        RASTER.ravel(),
        np.where(HIDDEN, np.nan, MAPPED),
        xr.DataArray(np.where(HIDDEN, np.nan, MAPPED)),
        da.from_array(RASTER, chunks=(7, 15)),
    ],
)
def test_a_raster_is_counted_without_its_masked_cells(raster, model):
    assert_same(model.quantify(raster), model.quantify(MAPPED[~HIDDEN]))


@pytest.mark.parametrize(
    "options",
    [
        {"by": ZONES},
        {"by": np.ma.array(ZONES, mask=HIDDEN), "sample_weight": WEIGHTS},
        {"audit": AUDIT, "clusters": np.arange(1200).reshape(SHAPE) // 4},
        {"audit": AUDIT.astype(float).filled(np.nan), "by": ZONES},
    ],
)
def test_what_is_said_of_each_cell_has_the_rasters_shape(options):
    flat = {name: values[~HIDDEN] for name, values in options.items()}
    assert_same(MODEL.quantify(RASTER, **options), MODEL.quantify(MAPPED[~HIDDEN], **flat))


def test_several_rasters_of_keys_and_rasters_in_dask():
    expected = MODEL.quantify(MAPPED[~HIDDEN], by=[ZONES[~HIDDEN], WEIGHTS[~HIDDEN] > 1.5])
    for by in ([ZONES, WEIGHTS > 1.5], {"zone": ZONES, "heavy": WEIGHTS > 1.5}):
        assert_same(MODEL.quantify(RASTER, by=by), expected)
    lazy = [da.from_array(own, chunks=10) for own in (RASTER, np.ma.array(ZONES, mask=HIDDEN))]
    assert_same(MODEL.quantify(lazy[0], by=lazy[1]), MODEL.quantify(RASTER, by=ZONES))


def test_a_raster_of_two_classes():
    model = ErrorModel.from_predictions(TRUE.ravel() > 0, MAPPED.ravel() > 0)
    assert_same(model.quantify(RASTER > 0), model.quantify(MAPPED[~HIDDEN] > 0))


def test_a_code_for_no_data_is_pointed_to_a_mask():
    with pytest.raises(ValueError, match=r"np.ma.masked_equal\(outputs, 255\)"):
        MODEL.quantify(RASTER.data)
    assert_same(MODEL.quantify(np.ma.masked_equal(RASTER.data, 255)), MODEL.quantify(RASTER))


def test_one_hot_rows_are_no_raster():
    with pytest.raises(ValueError, match="built from labels"):
        MODEL.quantify(np.eye(3, dtype=int)[[0, 1, 1, 2]])


def test_a_test_set_of_rasters():
    found = ErrorModel.from_predictions(AUDIT, RASTER, sample_weight=WEIGHTS)
    used = ~HIDDEN & ~AUDIT.mask
    expected = ErrorModel.from_predictions(TRUE[used], MAPPED[used], sample_weight=WEIGHTS[used])
    assert_allclose(found.confusion_matrix, expected.confusion_matrix)


def test_an_audit_of_a_raster_from_start_to_end():
    cells = select_audit(RASTER, 60, by=ZONES, random_state=0)
    expected = select_audit(MAPPED[~HIDDEN], 60, by=ZONES[~HIDDEN], random_state=0)
    assert_array_equal(cells, np.flatnonzero(SHOWN)[expected])
    labels = np.full(SHAPE, np.nan)
    labels.flat[cells] = TRUE.flat[cells]
    assert_same(
        quantify_audited(RASTER, labels, by=ZONES),
        quantify_audited(MAPPED[~HIDDEN], labels[~HIDDEN], by=ZONES[~HIDDEN]),
    )


def test_masked_weights_and_probabilities_leave_their_items_out():
    weights = np.ma.array(np.where(SHOWN, 1, 1e6), mask=~SHOWN)
    scores = np.ma.array(SCORES, mask=np.outer(~SHOWN, [1, 1, 1]))
    expected = SCORED.quantify(SCORES[SHOWN])
    assert_same(SCORED.quantify(scores), expected)
    assert_same(SCORED.quantify(SCORES, sample_weight=weights), expected)
    assert_same(SCORED.quantify(da.from_array(scores, chunks=(500, 3))), expected)
    assert SHOWN[select_audit(scores, 300, random_state=0)].all()
    models = (
        ErrorModel.from_probabilities(TRUE.ravel(), scores),
        ErrorModel.from_probabilities(TRUE.ravel()[SHOWN], SCORES[SHOWN]),
    )
    assert_same(*(model.quantify(SCORES) for model in models))
    assert scores.mask.sum() == 3 * HIDDEN.sum()


def test_masks_reach_the_estimators_and_the_evaluation():
    y, weights = TRUE.ravel(), np.ma.array(np.where(SHOWN, 1, 1e6), mask=~SHOWN)
    quantifier = BiasCorrectedQuantifier(LogisticRegression().fit(SCORES, y), cv="prefit")
    expected = quantifier.fit(SCORES[SHOWN], y[SHOWN]).quantify(SCORES[SHOWN])
    quantifier.fit(SCORES, y, sample_weight=weights)
    assert_same(quantifier.quantify(SCORES, sample_weight=weights), expected)
    found = cross_validate_quantifier(None, RASTER, TRUE, cv=2)
    assert found.equals(cross_validate_quantifier(None, MAPPED[~HIDDEN], TRUE[~HIDDEN], cv=2))
