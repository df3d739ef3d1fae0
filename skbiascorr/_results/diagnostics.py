"""Tell the user of an assumption that the data speak against."""

import numpy as np

from .._inputs.groups import Groups
from .._inputs.labels import Labels, show
from .._statistics.drift import LEVEL
from .._statistics.methods.estimate import Estimate
from .._statistics.methods.hedged import Hedged
from .._warnings import warn
from ..exceptions import DriftWarning, IdentifiabilityWarning

TOO_RARE = "A class is output too rarely, and its upper limit may be too low."


def is_unhedged(estimate: Estimate, groups: slice) -> bool:
    """Whether drift left the limits as they were, having shown only in too few of an output."""
    return isinstance(estimate, Hedged) and not estimate.class_doubt[groups].any()


def warn_of_confounding(estimate: Estimate, classes: Labels) -> None:
    confounded = estimate.confounded
    if not confounded.any():
        return
    unseen = confounded & (estimate.test_set.confusion.sum(axis=0)[: len(classes)] == 0)
    cause = f" It never output {show(classes[unseen].tolist())}." if unseen.any() else ""
    warn(
        f"The classifier cannot tell {show(classes[confounded].tolist(), 20)} apart from other "
        f"classes in the test set.{cause} Their sizes are uncertain, so go by the intervals. "
        "Merge those classes, improve the classifier, or pass audit=.",
        IdentifiabilityWarning,
    )


def warn_of_drift(estimate: Estimate, groups: Groups | None) -> None:
    drifted = np.flatnonzero(estimate.drifted)
    if not len(drifted):
        return
    where = "The target's outputs"
    if groups is not None:
        names = show(groups.names(drifted), 3)
        where = f"In {len(drifted):,} of {len(groups):,} groups ({names}), the outputs"
    effect = "The intervals allow for reclassification as well, and may still miss."
    effect = TOO_RARE if is_unhedged(estimate, slice(None)) else effect
    keys = ""
    if estimate.test_set.keys is None:
        keys = "give the test set its own by= if it spans several sites or weeks, "
    warn(
        f"{where} fit no mix of the test set's classes (p < {LEVEL}), so the error rates have "
        f"probably drifted. {effect} "
        f"Label a sample of the target (select_audit) and pass it as audit=, {keys}or pass strata= "
        "if a known factor moves the error rates.",
        DriftWarning,
    )
