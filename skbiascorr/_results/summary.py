"""The printed table of a quantification."""

from typing import TYPE_CHECKING

import numpy as np

from .._statistics.arrays import ratio
from .._statistics.methods.correct import Settings
from .._statistics.methods.estimate import Estimate
from .._statistics.methods.hedged import Hedged
from .._statistics.methods.reclassification import Reclassification
from .._statistics.samples import LabelledSample
from .diagnostics import TOO_RARE, is_unhedged
from .formatting import Table, format_intervals, format_numbers, format_pvalue, shown_rows

if TYPE_CHECKING:
    from .corrected_sizes import CorrectedSizes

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
_MUCH_LABELLED = 0.1  # of a target, from which its intervals are clearly narrower for it
_MOST_NAMED = 5
_UNKNOWN = "?"


def summarise(whole: "CorrectedSizes", notes: list[str]) -> Table:
    """Only the groups that are shown are worked out."""
    classes, every_count = whole.classes, np.atleast_2d(whole.output_counts)
    n_rows, result = len(every_count) * len(classes), whole
    group, label = np.divmod(shown_rows(n_rows), len(classes))
    positions, group = np.unique(group, return_inverse=True)
    if 0 < len(positions) < len(every_count):
        result = whole._part(positions)
    groups, shown = result._groups, (group, label)
    sizes, counts, shares, standard_errors = np.atleast_2d(
        result.class_sizes, result.output_counts, result.proportions, result.standard_errors
    )
    intervals = result.confidence_intervals().reshape(*sizes.shape, 2)
    scale = every_count.sum(axis=1).max(initial=0)
    is_known = ~result._estimate.confounded[label]
    is_slight = is_known & (np.abs(sizes[shown] - counts[shown]) < standard_errors[shown])
    corrected = np.where(is_known, format_numbers(sizes[shown], scale), _UNKNOWN)
    percentages = [f"{share:.1%}".replace("nan%", "NaN") for share in shares[shown]]

    columns = {} if groups is None else {"group": groups.names(group)}
    columns |= {
        "class": [str(name) for name in classes[label]],
        "raw count": format_numbers(counts[shown], scale if (counts % 1).any() else 0),
        "corrected": [
            f"~{size}" if slight else str(size)
            for slight, size in zip(is_slight, corrected, strict=True)
        ],
        "95% interval": format_intervals(intervals[shown], scale),
        "share": np.where(is_known, percentages, _UNKNOWN).tolist(),
    }
    if groups is None:
        pvalue = result.drift_pvalue
        notes[0] += f" Drift{'' if np.isnan(pvalue) else ' p-value'}: {format_pvalue(pvalue)}."
    elif not np.isnan(pvalues := result.drift_pvalue).all():
        columns["drift p"] = [format_pvalue(pvalue) for pvalue in pvalues[group]]
    amounts = every_count[:, len(classes) :].sum(axis=0)
    if others := [str(output) for output in result.outputs[len(classes) :][amounts > 0]]:
        names = ", ".join(others[:_MOST_NAMED])
        if len(others) > _MOST_NAMED:
            names += f" and {len(others) - _MOST_NAMED:,} more"
        amount = f"The {amounts.sum():,.0f} items output as {names} were"
        if result._estimate.target.of_areas:
            amount = (
                f"The {format_numbers(amounts.sum(keepdims=True), scale)[0]} output as {names} was"
            )
        notes.append(f"{amount} shared among the classes.")
    if not is_known.all():
        notes.append(
            f"{_UNKNOWN} The outputs cannot tell this class from others: go by its interval."
        )
    if is_slight.any():
        notes.append("~ The correction is smaller than its standard error.")
    return Table(columns, 1 + (groups is not None), n_rows, notes)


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
        source = f"Method: {method}. Test set: {count_test_items(test_set)}"
        if assumption.startswith("keys") and test_set.keys is not None:
            source += f" in {np.count_nonzero(np.bincount(test_set.keys)):,} groups"
        source += f", {origin}."
    basis = _ASSUMPTIONS[assumption].format(np.exp(estimate.group_spread or 0))
    if assumption == "typical groups" and test_set.keys is not None:
        basis = _QUOTAS
    target = estimate.target
    subject = "this very area" if target.of_areas else "these very items"
    basis = basis.replace("for them", "for it") if target.of_areas else basis
    notes = [source, f"Intervals are for {subject}, {basis}."]
    if estimate.drifted[groups].any():
        notes.append(f"The error rates seem to have drifted. {_drift_effect(estimate, groups)}")
    if isinstance(estimate, Reclassification) and estimate.inside and method != "audit":
        share = ratio(test_set.counts.sum(), target.tally.items.sum())
        if share >= _MUCH_LABELLED:
            advice = (
                " If the counts are areas, use quantify_areas." if target.source is None else ""
            )
            notes.append(
                f"{share:.0%} of the target was labelled, which narrows the intervals.{advice}"
            )
    return notes


def _drift_effect(estimate: Estimate, groups: slice) -> str:
    if isinstance(estimate, Hedged) and estimate.has_moved[groups].any():
        return "Estimates move towards reclassification, and intervals allow for either method."
    if is_unhedged(estimate, groups):
        return TOO_RARE
    return "Intervals allow for either method."


def count_test_items(test_set: LabelledSample, noun: str = "items") -> str:
    """Rates that are exact or guessed have no items behind them."""
    if test_set.stated is None:
        return f"{test_set.counts.sum():,.0f} {noun}"
    sizes, _, is_guess = test_set.stated
    n_items = sizes[np.isfinite(sizes)].sum()
    parts = {
        f"{n_items:,.0f} {noun}": n_items > 0,
        "exact rates": np.isinf(sizes).any(),
        "guessed rates": is_guess.any(),
    }
    return " and ".join(part for part, is_there in parts.items() if is_there)
