"""The printed table of a quantification."""

from typing import TYPE_CHECKING

import numpy as np

from .._inputs.groups import Groups
from .._statistics.methods.correct import Settings
from .._statistics.methods.estimate import Estimate
from .formatting import Table, format_intervals, format_numbers, format_pvalue, shown_rows

if TYPE_CHECKING:
    from .quantification import Quantification

_ASSUMPTIONS = {
    "same rates": "if the test set's error rates hold for them",
    "typical groups": "if groups' error rates vary by a typical amount (unmeasured)",
    "keys": "if groups vary as the labelled ones do: by {:.1f} times in odds",
    "keys, same rates": "and the labelled groups differ in class mix, not in error rates",
    "pooled audit": "if groups vary as their labels show: by {:.1f} times in odds",
    "audit": "under any drift",
}
_QUOTAS = (
    "if groups' error rates vary by a typical amount (keys unused: classes were drawn by quota)"
)


def summarise(result: "Quantification", groups: Groups | None, notes: list[str]) -> Table:
    classes = result.classes
    sizes, counts, shares, standard_errors = np.atleast_2d(
        result.class_sizes, result.output_counts, result.proportions, result.standard_errors
    )
    intervals = result.confidence_intervals().reshape(*sizes.shape, 2)
    shown = group, label = np.divmod(shown_rows(sizes.size), len(classes))
    scale = counts.sum(axis=1).max(initial=0)
    is_slight = np.abs(sizes[shown] - counts[shown]) < standard_errors[shown]
    corrected = format_numbers(sizes[shown], scale)

    columns = {} if groups is None else {"group": groups.names(group)}
    columns |= {
        "class": [str(name) for name in classes[label]],
        "raw count": format_numbers(counts[shown], scale if (counts % 1).any() else 0),
        "corrected": [
            f"~{size}" if slight else size
            for slight, size in zip(is_slight, corrected, strict=True)
        ],
        "95% interval": format_intervals(intervals[shown], scale),
        "share": [f"{share:.1%}".replace("nan%", "NaN") for share in shares[shown]],
    }
    if groups is None:
        notes[0] += f" Drift p-value: {format_pvalue(result.drift_pvalue)}."
    elif not np.isnan(pvalues := result.drift_pvalue).all():
        columns["drift p"] = [format_pvalue(pvalue) for pvalue in pvalues[group]]
    others = result.outputs[len(classes) :]
    for output, count in zip(others, counts[:, len(classes) :].sum(axis=0), strict=True):
        notes.append(f"The {count:,.0f} items output as {output} were shared among the classes.")
    if is_slight.any():
        notes.append("~ The correction is smaller than its standard error.")
    return Table(columns, 1 + (groups is not None), sizes.size, notes)


def describe_method(estimate: Estimate, settings: Settings, groups: slice) -> list[str]:
    """What the answer for these groups rests on."""
    method, test_set, assumption = estimate.method, estimate.test_set, estimate.assumption
    if method == "audit":
        (items,) = estimate.target.folds
        assert items.truth is not None
        n_audited = items.histogram(np.sign(items.truth + 1), 2, None)[groups, :, 1].sum()
        source = f"Method: {assumption} of {n_audited:,.0f} items of the target."
    else:
        method = "mixed model" if assumption == "keys" else method
        if settings.shrinkage != 0:
            method += f" with shrinkage {settings.shrinkage}"
        if test_set.strata is not None:
            method += f" in {test_set.strata.max() + 1} strata"
        origin = "from the target" if settings.from_target else "separate"
        source = f"Method: {method}. Test set: {test_set.counts.sum():,.0f} items"
        if assumption.startswith("keys") and test_set.keys is not None:
            source += f" in {np.count_nonzero(np.bincount(test_set.keys)):,} groups"
        source += f", {origin}."
    basis = _ASSUMPTIONS[assumption].format(np.exp(estimate.group_spread or 0))
    if assumption == "typical groups" and test_set.keys is not None:
        basis = _QUOTAS
    notes = [source, f"Intervals are for these very items, {basis}."]
    if estimate.drifted[groups].any():
        moved = (
            "Estimates move towards reclassification, and intervals"
            if settings.automatic
            else "Intervals"
        )
        notes.append(f"The error rates seem to have drifted. {moved} allow for either method.")
    return notes
