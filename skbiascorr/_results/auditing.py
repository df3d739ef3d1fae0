"""Choose the next items of a result's target to label, and plan how many."""

from collections.abc import Callable, Iterable
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

from .._inputs.goals import Goal
from .._inputs.groups import Groups
from .._inputs.labels import Labels
from .._statistics.arrays import Floats, Indices
from .._statistics.labelling.audit_forecast import NextAudit
from .._statistics.methods.correct import Settings
from .._statistics.methods.estimate import Estimate
from .._statistics.methods.merged import Merged
from .._statistics.review.relabelling import given_positions
from .labelling_plan import LabellingPlan, format_width

_REHEARSED_LABELS = 6_000  # in all, for one size of audit: they fix its width to a few percent
_REHEARSED_ITEMS = 3_000_000  # likewise, to bound the time
_MOST_REHEARSALS = 16
_FIRST_TRY = 300
_MOST_TRIES = 8
_CLOSE_ENOUGH = 0.02  # finer than the rehearsals' own noise
# A width grows as this power of 1 / labels: 0.5 by its variance, and 1 by its unseen errors.
_WIDTH_POWER = 0.6


class AuditPlan(LabellingPlan):
    """What `Quantification.plan_audit` returns. With groups, its arrays follow `index` first."""

    def _notes(self) -> list[str]:
        now, width = (
            format_width(w, self.relative, False) for w in (self.current_width, self.width)
        )
        width += " of its class's size" if self.relative else ""
        widest = self._widest
        is_audited = self.current.any()
        if not self.total:
            return [f"With no more labels, {widest} is {width}."] if is_audited else []
        aim = f"take {widest} from {now} to" if is_audited else f"make {widest}"
        notes = [f"Label select_audit({self.total}) to {aim} about {width}."]
        if self.is_provisional:
            basis = "few labels" if is_audited else "the test set"
            notes.append(f"The forecast rests on {basis}: add half of these, and plan again.")
        return notes


def check_n_items(n_items: Any) -> int:
    if not isinstance(n_items, Integral) or isinstance(n_items, bool) or n_items < 1:
        raise ValueError(
            f"n_items is the number of items to label, a whole number from 1 up, not {n_items!r}."
        )
    return int(n_items)


def select_audit(estimate: Estimate, rows: Indices, n_items: int, random_state: Any) -> Indices:
    n_items, audit = check_n_items(n_items), _next_audit(estimate, rows)
    if audit.labelled.all():
        return rows[:0]
    drawn = audit.rows[audit.draw(n_items, np.random.default_rng(random_state))]
    return given_positions(estimate.target, drawn)


def plan_audit(
    estimate: Estimate,
    settings: Settings,
    rows: Indices,
    goal: Goal,
    widths_of: Callable[[Estimate], Floats],
    outputs: Labels,
    groups: Groups | None,
) -> LabellingPlan:
    """`widths_of` gives the widths of the intervals that count, in the goal's units."""
    audit = _next_audit(estimate, rows)
    if not len(audit.rows):
        raise ValueError("The target has no items, so there is nothing to audit.")
    n_done, n_open = int(audit.labelled.sum()), int((~audit.labelled).sum())

    @cache
    def width_after(n_items: int) -> float:
        if not n_items:
            return float(widths_of(estimate).max()) if estimate.target.audited else np.inf
        rng = np.random.default_rng(0)  # the same plan on every call
        repeats = min(_REHEARSED_LABELS // n_items, _REHEARSED_ITEMS // len(audit.rows))
        repeats = min(max(repeats, 1), _MOST_REHEARSALS)
        rehearsals: Iterable[Estimate] = (
            audit.rehearse(audit.draw(n_items, rng), settings, rng) for _ in range(repeats)
        )
        if isinstance(estimate, Merged):
            rehearsals = (Merged(own, estimate.classes, estimate.outputs) for own in rehearsals)
        return float(np.median([widths_of(rehearsal).max() for rehearsal in rehearsals]))

    if goal.width is None:
        n_items = min(goal.budget or 0, n_open)
    else:
        n_items = _labels_for(goal.width, width_after, n_done, n_open)
    is_drawn = np.zeros(len(audit.rows), bool)
    if n_items:
        is_drawn = audit.draw(n_items, np.random.default_rng(0))

    codes = audit.own.outputs
    codes = estimate.outputs[codes] if isinstance(estimate, Merged) else codes

    def tally(weights: Any) -> Any:
        table = audit.own.histogram(codes, len(outputs), weights).sum(axis=1)
        return (table.sum(axis=0) if groups is None else table).astype(np.int64)

    return AuditPlan(
        by="output",
        labels=outputs,
        expected_sizes=tally(None).astype(float),
        current=tally(audit.labelled),
        additional=tally(is_drawn),
        width=width_after(n_items),
        current_width=width_after(0),
        narrowest_width=0.0,
        confidence_level=goal.confidence_level,
        classes=goal.classes,
        relative=goal.relative,
        _groups=groups,
    )


def _next_audit(estimate: Estimate, rows: Indices) -> NextAudit:
    weights = estimate.target.folds[0].weights
    return NextAudit(estimate.unmerged, rows if weights is None else rows[weights[rows] > 0])


def _labels_for(width: float, width_after: Callable[[int], float], n_done: int, n_open: int) -> int:
    """Scale `1 / labels - 1 / items` to the width, within the tries that fell short and beyond."""
    if width_after(0) <= width:
        return 0
    too_few, enough, n_items = 0, n_open, min(_FIRST_TRY, -(-n_open // 2))
    for _ in range(_MOST_TRIES):
        found = width_after(n_items)
        if abs(found - width) <= _CLOSE_ENOUGH * width:
            return n_items
        too_few, enough = (n_items, enough) if found > width else (too_few, n_items)
        if enough - too_few <= 1:
            break
        floor = 1 / (n_done + n_open)
        spread = (1 / (n_done + n_items) - floor) * (width / max(found, 1e-9)) ** (1 / _WIDTH_POWER)
        n_items = round(1 / (spread + floor)) - n_done
        if not too_few < n_items < enough:
            n_items = (too_few + enough) // 2
    # The search may end with only tries that fell short, the last of them narrowly.
    return enough if enough < n_open else n_items
