"""Correct an assembled target, once it is seen to suit the test set."""

from dataclasses import replace
from typing import Any

from .._inputs.groups import Groups
from .._inputs.labels import Labels, UnknownLabelsError, positions, show
from .._results.diagnostics import warn_of_confounding, warn_of_drift
from .._results.quantification import Quantification
from .._statistics.chances.weights import weigh_test_set
from .._statistics.methods.correct import Settings, correct
from .._statistics.samples import LabelledSample
from .._statistics.target import Target
from .._statistics.threads import is_for_threads, taking_threads
from .new_classes import with_classes
from .output_encoder import OutputEncoder
from .target import Classified, assemble


def answer_audit(
    encoder: OutputEncoder,
    sample: LabelledSample,
    settings: Settings,
    target: Classified,
    options: dict[str, Any],
) -> Quantification:
    """Labels that the test set lacks become new classes."""
    try:
        assembled = assemble(target, encoder, "raw", **options)
    except UnknownLabelsError as error:
        if not error.labels:
            raise
        encoder, sample = with_classes(encoder, sample, error.labels)
        settings = settings._replace(
            method="reclassification", from_target=False, shrinkage=0, has_test_set=False
        )
        return answer_audit(encoder, sample, settings, target, options)
    return answer(encoder, sample, settings, *assembled)


def answer(
    encoder: OutputEncoder,
    sample: LabelledSample,
    settings: Settings,
    groups: Groups | None,
    target: Target,
    clusters_are_groups: bool = False,
) -> Quantification:
    if clusters_are_groups and encoder.keys_are_clusters and not settings.same_error_rates:
        sample = replace(sample, keys=sample.clusters, clusters=None)
    describes_whole = settings.automatic and settings.from_target and sample.keys is None
    if describes_whole and len(target.output_counts) > 1 and not target.audited:
        raise ValueError(
            "A test set drawn from the whole target describes that whole, not groups whose "
            "class mixes differ. Give it its keys with by=, or pass its labels as audit=. Or "
            'choose a method: "misclassification" if it was drawn at random, '
            '"reclassification" if an output means the same in every group.'
        )
    if not (target.audited or (settings.method == "probabilistic" and target.has_scores)):
        _check_outputs(encoder.outputs, sample, target)
    # A Dask target is classified anew at each pass, and its classifier keeps its own threads.
    n_rows = len(target.folds[0].outputs) if target.folds and target.has_scores else 0
    with taking_threads(is_for_threads(n_rows, len(encoder.classes))):
        if settings.samples_target and not target.audited:
            sample = weigh_test_set(sample, target)
        estimate = correct(sample, target, settings)
    if settings.method == "probabilistic" and encoder.columns is not None and not target.audited:
        is_unscored = positions(encoder.classes, encoder.columns) < 0
        estimate.confounded = estimate.confounded | is_unscored
    warn_of_confounding(estimate, encoder.classes)
    warn_of_drift(estimate, groups)
    return Quantification(estimate, settings, encoder.classes, encoder.outputs, groups)


def _check_outputs(outputs: Labels, sample: LabelledSample, target: Target) -> None:
    n_classes, n_outputs = sample.shape
    if n_classes == n_outputs:
        return
    is_new = (target.output_counts.sum(axis=0) > 0) & (sample.confusion.sum(axis=0) == 0)
    if is_new[n_classes:].any():
        labels = outputs[n_classes:][is_new[n_classes:]].tolist()
        raise ValueError(
            f"The target has the output {show(labels)}, which is no class and which the test "
            "set never had. Add such items to the test set."
        )
