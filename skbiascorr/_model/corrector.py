"""Apply a learnt test set to a target, by the method that the user chose."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._inputs.groups import Groups
from .._inputs.labels import Labels, positions, show
from .._statistics.drift import LEVEL
from .._statistics.methods import correct as correction
from .._statistics.methods.estimate import Estimate
from .._statistics.methods.reclassification import Reclassification
from .._statistics.samples import LabelledSample
from .._statistics.target import Target
from ..exceptions import DriftWarning, IdentifiabilityWarning
from .output_encoder import OutputEncoder


class Corrected(NamedTuple):
    estimate: Estimate
    unaudited: Estimate  # the same, unless there is an audit
    method: str
    target: Target


@dataclass(frozen=True)
class Corrector:
    """A test set and the settings that it is used with."""

    encoder: OutputEncoder
    sample: LabelledSample
    strata: Labels | None
    method: str
    test_set: str
    shrinkage: float | str

    def score_kind(self, audited: bool) -> str | None:
        """What the method wants of the target's probabilities."""
        if audited:
            return "raw"
        return None if self.sample.scores is None else "recalibrated"

    def correct(self, grouped: Target, pooled: bool = False) -> Corrected:
        """Correct each group of a target, or all of them as one."""
        method, sample = self.method, self.sample
        n_groups, n_strata, _ = grouped.tally.counts.shape
        target = grouped.pooled(n_strata) if pooled else grouped
        if method == "probabilistic" and (target.audited or not target.has_scores):
            method = "misclassification"
        if method != "probabilistic":
            self._check_outputs(target)
        if n_strata == 1 and sample.strata is not None:
            sample = replace(sample, strata=None)

        if method == "probabilistic":
            estimate = correction.invert_probabilities(sample, target)
        elif method == "reclassification":
            sample = replace(sample, scores=None) if target.audited else sample
            estimate = correction.reclassify(sample, target, self.test_set == "from_target")
        else:
            estimate = correction.invert_labels(sample, target)
        if not target.audited:
            return Corrected(estimate, estimate, method, target)
        if pooled:  # the groups may have been audited at different rates, so they become strata
            target = grouped.pooled(n_groups * n_strata)
        return Corrected(correction.audit(target, estimate), estimate, "audit", target)

    def warn(self, estimate: Estimate, groups: Groups | None) -> None:
        """Tell the user of an assumption that the data speak against."""
        encoder, confounded = self.encoder, estimate.confounded
        is_inverted = not isinstance(estimate, Reclassification)  # an audit needs no columns
        if is_inverted and self.method == "probabilistic" and encoder.columns is not None:
            confounded = confounded | (positions(encoder.classes, encoder.columns) < 0)
        if confounded.any():
            unseen = (self.sample.confusion.sum(axis=0)[: len(confounded)] == 0) & confounded
            cause = f" It never output {show(encoder.classes[unseen].tolist())}." * bool(
                unseen.any()
            )
            warnings.warn(
                f"The classifier cannot tell {show(encoder.classes[confounded].tolist(), 20)} apart "
                f"from other classes in the test set.{cause} Their sizes are uncertain, so go by "
                "the intervals. Merge those classes, improve the classifier, or pass audit=.",
                IdentifiabilityWarning,
                stacklevel=5,
            )
        drifted = np.flatnonzero(estimate.drifted)
        if len(drifted):
            where = "The target's outputs"
            if groups is not None:
                names = groups.names()
                where = (
                    f"In {len(drifted):,} of {len(groups):,} groups "
                    f"({show([names[group] for group in drifted], 3)}), the outputs"
                )
            warnings.warn(
                f"{where} fit no mix of the test set's classes (p < {LEVEL}), so the error rates "
                "have probably drifted. The intervals were widened, but may still miss. Label a "
                "sample of the target (select_audit) and pass it as audit=, or pass strata= if a "
                "known factor moves the error rates.",
                DriftWarning,
                stacklevel=5,
            )

    def _check_outputs(self, target: Target) -> None:
        n_classes = len(self.encoder.classes)
        if n_classes == len(self.encoder.outputs):
            return
        strange = (target.output_counts.sum(axis=0) > 0) & (self.sample.confusion.sum(axis=0) == 0)
        if strange[n_classes:].any():
            labels = self.encoder.outputs[n_classes:][strange[n_classes:]].tolist()
            raise ValueError(
                f"The target has the output {show(labels)}, which is no class and which the test "
                "set never had. Add such items to the test set."
            )
