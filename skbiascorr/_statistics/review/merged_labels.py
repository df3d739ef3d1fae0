"""Suggest labels for classes that may have been merged."""

import numpy as np

from ..arrays import Floats, Indices
from ..methods.estimate import Estimate
from ..methods.merged import Merged
from .relabelling import Relabelling, item_probabilities, relabel


def relabel_merged(estimate: Estimate, rows: Indices, shrinkage: Floats | None) -> Relabelling:
    """Items are labelled with the fine classes, whose totals add up to the merged ones."""
    fine = relabel(estimate.unmerged, rows, shrinkage)
    if not isinstance(estimate, Merged):
        return fine
    outputs, probabilities = estimate.outputs[fine.outputs], item_probabilities(estimate, rows)
    is_output = outputs[:, None] == np.arange(probabilities.shape[1])
    return fine._replace(
        outputs=outputs,
        labels=estimate.classes[fine.labels],
        error_probabilities=(probabilities * ~is_output).sum(axis=1),
    )
