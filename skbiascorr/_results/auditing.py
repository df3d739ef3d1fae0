"""Choose the next items of a result's target to label."""

from numbers import Integral
from typing import Any

import numpy as np

from .._statistics.arrays import Indices
from .._statistics.labelling.audit import guided_audit
from .._statistics.methods.estimate import Estimate
from .._statistics.review.relabelling import item_probabilities
from .._statistics.sampling_chances import confidence, doubt


def check_n_items(n_items: Any) -> int:
    if not isinstance(n_items, Integral) or isinstance(n_items, bool) or n_items < 1:
        raise ValueError(
            f"n_items is the number of items to label, a whole number from 1 up, not {n_items!r}."
        )
    return int(n_items)


def select_audit(estimate: Estimate, rows: Indices, n_items: int, random_state: Any) -> Indices:
    n_items, items = check_n_items(n_items), estimate.target.folds[0]
    if items.weights is not None:
        rows = rows[items.weights[rows] > 0]
    if not len(rows):
        return rows
    probabilities = item_probabilities(estimate, rows)
    items = items.select(rows)
    labelled = np.zeros(len(rows), bool) if items.truth is None else items.truth >= 0
    is_drawn = guided_audit(
        items.outputs,
        np.unique(items.block_of_item, return_inverse=True)[1],
        doubt(probabilities),
        confidence(items),
        labelled,
        n_items,
        np.random.default_rng(random_state),
    )
    return rows[is_drawn]
