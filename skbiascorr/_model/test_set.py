"""Turn a test set, as users hold it, into a labelled sample and an encoder for targets."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._inputs.checks import check_length, check_probabilities, check_weights
from .._inputs.classes import arrange
from .._inputs.groups import are_same_groups, read_keys
from .._inputs.item_numbers import read_confidence, require_confidence
from .._inputs.labels import as_labels, encode, factorize, positions, show
from .._inputs.masks import is_labelled_raster, leave_out_masked
from .._inputs.probability_columns import Columns
from .._statistics.arrays import Floats, Indices, cross_table, row_maxima
from .._statistics.drift import Binning
from .._statistics.methods.correct import Settings
from .._statistics.samples import LabelledSample
from .._statistics.scores.confidence import learn_scale, typical_scale
from .._statistics.scores.recalibration import fit_recalibration
from .._statistics.scores.soft_labels import trust_in_scores
from .._statistics.threads import is_for_threads, taking_threads
from .output_encoder import OutputEncoder

Learnt = tuple[OutputEncoder, LabelledSample]


class Sampling(NamedTuple):
    """How the test set was drawn, as the user gave it."""

    sample_weight: Any
    strata: Any
    clusters: Any
    by: Any


_AT_RANDOM = Sampling(None, None, None, None)


def learn_labels(
    y_true: Any, y_pred: Any, labels: Any, sampling: Sampling, may_lack_classes: bool = False
) -> Learnt:
    y_true, (y_pred,), sampling = _visible(
        y_true, is_labelled_raster(y_true), sampling, y_pred=y_pred
    )
    true_levels, true = factorize(y_true, "y_true")
    predicted_levels, predicted = factorize(y_pred, "y_pred")
    check_length(predicted, len(true), "y_pred")
    classes, outputs = arrange(true_levels, predicted_levels, labels, may_lack_classes)
    rows, columns = positions(true_levels, classes), positions(predicted_levels, outputs)
    encoder = OutputEncoder(classes, outputs)
    if any(part is not None for part in sampling):
        return _with_sampling(encoder, rows[true], columns[predicted], sampling)[:2]
    confusion = np.zeros((len(classes), len(outputs)))
    confusion[rows[:, None], columns] = cross_table(true, predicted, (len(rows), len(columns)))
    return encoder, LabelledSample.from_matrix(confusion)


def learn_confidence(
    y_true: Any, y_pred: Any, confidence: Any, labels: Any, sampling: Sampling, settings: Settings
) -> Learnt:
    y_true, (y_pred, confidence), sampling = _visible(
        y_true, is_labelled_raster(y_true), sampling, y_pred=y_pred, confidence=confidence
    )
    encoder, whole = learn_labels(y_true, y_pred, labels, _AT_RANDOM, settings.samples_target)
    true = encode(y_true, encoder.classes, "y_true", "a class")
    predicted = encode(y_pred, encoder.outputs, "y_pred", "an output")
    scores = require_confidence(read_confidence(confidence, len(true)))
    scale = learn_scale(typical_scale(scores, whole.shape), true, predicted, scores)
    encoder, sample, kept = _with_sampling(replace(encoder, scale=scale), true, predicted, sampling)
    values = scale(predicted[kept], scores[kept])
    return _with_scores(encoder, sample, values, row_maxima(values)[1], settings)


def learn_probabilities(
    y_true: Any,
    probabilities: Any,
    y_pred: Any,
    columns: Any,
    labels: Any,
    sampling: Sampling,
    settings: Settings,
) -> Learnt:
    y_true, (probabilities, y_pred), sampling = _visible(
        y_true, False, sampling, probabilities=probabilities, y_pred=y_pred
    )
    true_levels, true = factorize(y_true, "y_true")
    is_audit = settings.samples_target
    values = check_probabilities(probabilities, "probabilities")
    check_length(values, len(true), "probabilities")
    layout = Columns.of_test_set(probabilities, values, columns, labels, true_levels, true)
    values, possible = layout.arrange(probabilities, values, "probabilities"), layout.labels
    if y_pred is not None:
        predicted_levels, predicted = factorize(y_pred, "y_pred")
        check_length(predicted, len(true), "y_pred")
        possible = as_labels(list(dict.fromkeys(possible.tolist() + predicted_levels.tolist())))
    classes, outputs = arrange(true_levels, possible, labels, is_audit)

    encoder = OutputEncoder(classes, outputs, layout)
    codes, confidence = encoder.decide(values)
    encoder = replace(encoder, has_hard_probabilities=bool(confidence.min() == 1))
    if y_pred is not None:
        codes = positions(predicted_levels, outputs)[predicted]
        is_argmax = encoder.is_argmax(codes, values, confidence)
        encoder = replace(encoder, predicts_argmax=is_argmax, had_y_pred=True)
    encoder, sample, kept = _with_sampling(
        encoder, positions(true_levels, classes)[true], codes, sampling
    )
    return _with_scores(encoder, sample, values[kept], confidence[kept], settings)


def _with_scores(
    encoder: OutputEncoder, sample: LabelledSample, values: Floats, top: Floats, settings: Settings
) -> Learnt:
    method = settings.method
    with taking_threads(is_for_threads(*values.shape)):
        if settings.samples_target:
            # These rows are the audit itself, whose residuals a recalibration would understate.
            sample = replace(sample, scores=encoder.scores(values, "raw"))
        elif method in ("probabilistic", "reclassification"):
            encoder = _recalibrated(
                encoder, sample, values, to_test_mix=method == "reclassification"
            )
            # In this order, sums over the classes are fast.
            sample = replace(
                sample, scores=np.asfortranarray(encoder.scores(values, "recalibrated"))
            )
        if method != "reclassification":
            binning = Binning.learn(sample.outputs, top, len(encoder.outputs))
            encoder = replace(encoder, binning=binning)
            sample = replace(sample, bins=binning(sample.outputs, top))
        if method == "probabilistic":
            sample = replace(sample, trust=trust_in_scores(sample))
    return encoder, sample


def _visible(
    y_true: Any, raster: bool, sampling: Sampling, **outputs: Any
) -> tuple[Any, list[Any], Sampling]:
    """The test items that no mask hides."""
    y_true, columns, _ = leave_out_masked(y_true, raster, outputs | sampling._asdict())
    return y_true, [columns.pop(name) for name in outputs], Sampling(**columns)


def _recalibrated(
    encoder: OutputEncoder, sample: LabelledSample, probabilities: Floats, to_test_mix: bool
) -> OutputEncoder:
    assert encoder.columns is not None
    recalibration = fit_recalibration(
        probabilities,
        sample.classes,
        len(encoder.classes),
        positions(encoder.columns, encoder.classes),
        sample.effective_counts,
    )
    if to_test_mix:
        recalibration = recalibration.shifted(np.log(recalibration.design.class_shares))
    return replace(encoder, recalibration=recalibration)


def _with_sampling(
    encoder: OutputEncoder, classes: Indices, outputs: Indices, sampling: Sampling
) -> tuple[OutputEncoder, LabelledSample, Any]:
    """Also gives the rows that were kept, which are those with any weight."""
    n_items = len(classes)
    weights = check_weights(sampling.sample_weight, n_items)
    strata = clusters = keys = None
    if sampling.strata is not None:
        groups, strata = read_keys(sampling.strata, n_items, "strata")
        encoder = replace(encoder, strata=groups.index)
    if sampling.clusters is not None:
        groups, clusters = read_keys(sampling.clusters, n_items, "clusters")
        encoder = replace(encoder, keys=groups, keys_are_clusters=True)
    if sampling.by is not None:
        groups, keys = read_keys(sampling.by, n_items, "by")
        encoder = replace(encoder, keys=groups, keys_are_clusters=False)
        clusters = None if are_same_groups(clusters, keys) else clusters
    shape = len(encoder.classes), len(encoder.outputs)
    sample = LabelledSample(
        shape,
        classes,
        outputs,
        np.ones(n_items),
        weights,
        clusters=clusters,
        strata=strata,
        keys=keys,
    )
    if weights is None or weights.all():
        return encoder, sample, slice(None)
    sample = sample.select(weights > 0)
    has_items = np.bincount(classes, minlength=shape[0]) > 0
    if weightless := encoder.classes[has_items & (sample.class_mass == 0)].tolist():
        raise ValueError(
            f"sample_weight is zero for every item of class {show(weightless)}. Give some of them "
            "weight, or leave those items out."
        )
    return encoder, sample, weights > 0
