"""The printed table of a quantification."""

import numpy as np

from .._inputs.checks import normal_quantile
from .._inputs.groups import Groups
from . import formatting
from .answers import Answers


def summarise(answers: Answers, groups: Groups | None, rows: slice) -> formatting.Table:
    classes, estimate = answers.corrector.encoder.classes, answers.corrected.estimate
    sizes, counts = answers.class_sizes[rows], estimate.output_counts[rows]
    intervals = answers.intervals(
        "class_sizes", normal_quantile(0.95), False, "sample_to_sample", None, rows
    )
    shown = group, label = np.divmod(formatting.shown_rows(sizes.size), len(classes))
    scale = estimate.total[rows].max(initial=0)
    is_slight = (sizes[shown] - counts[shown]) ** 2 < estimate.variance[rows][shown]
    corrected = formatting.format_numbers(sizes[shown], scale)
    pvalues = answers.corrected.unaudited.drift_pvalues[rows]

    columns = {}
    if groups is not None:
        columns["group"] = np.array(groups.names(), object)[group].tolist()
    columns |= {
        "class": [str(name) for name in classes[label]],
        "raw count": formatting.format_numbers(counts[shown], scale if (counts % 1).any() else 0),
        "corrected": [
            "~" * bool(slight) + size for slight, size in zip(is_slight, corrected, strict=True)
        ],
        "95% interval": formatting.format_intervals(intervals[shown], scale),
        "share": [
            f"{share:.1%}".replace("nan%", "NaN") for share in answers.proportions[rows][shown]
        ],
    }
    notes = [_describe_method(answers, rows)]
    if groups is None:
        notes[0] += f" Drift p-value: {formatting.format_pvalue(pvalues[0])}."
    else:
        columns["drift p"] = [formatting.format_pvalue(pvalue) for pvalue in pvalues[group]]
    if estimate.drifted[rows].any():
        notes.append("Intervals were widened where the error rates seem to have drifted.")
    others = answers.corrector.encoder.outputs[len(classes) :]
    for output, count in zip(others, counts[:, len(classes) :].sum(axis=0), strict=True):
        notes.append(f"The {count:,.0f} items output as {output} were shared among the classes.")
    if is_slight.any():
        notes.append("~ The correction is smaller than its standard error.")
    return formatting.Table(columns, 1 + (groups is not None), sizes.size, notes)


def _describe_method(answers: Answers, rows: slice) -> str:
    corrector, method = answers.corrector, answers.corrected.method
    if method == "audit":
        (items,) = answers.target.folds
        assert items.truth is not None
        n_audited = items.histogram(np.sign(items.truth + 1), 2, None)[rows, :, 1].sum()
        return f"Method: audit of {n_audited:,.0f} items of the target."
    if answers.shrinkage is not None:
        method += f" with shrinkage {corrector.shrinkage}"
    if corrector.strata is not None:
        method += f" in {len(corrector.strata)} strata"
    origin = corrector.test_set.replace("from_target", "from the target")
    return f"Method: {method}. Test set: {corrector.sample.counts.sum():,.0f} items, {origin}."
