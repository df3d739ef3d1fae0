"""Let an audit count the classes that its test set lacks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs.checks import check_classes
from .._inputs.labels import as_labels, positions
from .._statistics.samples import LabelledSample
from .._statistics.scores.confidence import typical_scale
from .output_encoder import OutputEncoder


def with_classes(
    encoder: OutputEncoder, sample: LabelledSample, new: Sequence[Any]
) -> tuple[OutputEncoder, LabelledSample]:
    """A new class is taken to be output as itself, until the audit's labels say otherwise."""
    n_classes = len(encoder.classes)
    classes = as_labels([*encoder.classes.tolist(), *new])
    others = [output for output in encoder.outputs[n_classes:].tolist() if output not in new]
    outputs = as_labels(classes.tolist() + others)
    check_classes(len(outputs), "audit")
    confusion = np.eye(len(classes), len(outputs))
    confusion[:n_classes, positions(encoder.outputs, outputs)] = sample.confusion
    if encoder.scale is not None:
        encoder = replace(encoder, scale=typical_scale(encoder.scale.knots, confusion.shape))
    encoder = replace(
        encoder, classes=classes, outputs=outputs, recalibration=None, binning=None, keys=None
    )
    return encoder, LabelledSample.from_matrix(confusion)
