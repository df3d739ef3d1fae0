"""Forecast an audit's intervals by rehearsing it, with classes drawn as the error model expects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Flags, Floats, Indices, renumber
from ..chances.doubt import confidence, doubt
from ..drift import TYPICAL_CORRELATION
from ..methods.correct import Settings, correct
from ..methods.estimate import Estimate
from ..review.relabelling import commonest_outputs, item_probabilities
from ..target import InMemoryItems, Items
from .audit import draw_audit, group_quotas, guided_chances

# That of groups' log odds, which gives their errors a typical correlation at even odds.
_TYPICAL_SPREAD = 4 * TYPICAL_CORRELATION**0.5


@dataclass(frozen=True)
class NextAudit:
    """The labels that an estimate could get next, among some `rows` of its target."""

    estimate: Estimate
    rows: Indices

    @cached_property
    def items(self) -> Items:
        """With the fold models' commonest output, as an audit has it."""
        target = self.estimate.target
        return replace(target.folds[0], outputs=commonest_outputs(target, slice(None)))

    @cached_property
    def own(self) -> Items:
        is_whole = len(self.rows) == len(self.items.outputs)
        return self.items if is_whole else self.items.select(self.rows)

    @cached_property
    def labelled(self) -> Flags:
        truth = self.own.truth
        return np.zeros(len(self.rows), bool) if truth is None else truth >= 0

    @cached_property
    def probabilities(self) -> Floats:
        return item_probabilities(self.estimate, self.rows)

    @cached_property
    def _design(self) -> tuple[Indices, Floats, Floats]:
        """Each row's block, relative chance and confidence."""
        own, blocks = self.own, renumber(self.own.block_of_item)[1]
        if own.truth is None or own.scores is None:
            doubts, revised = doubt(self.probabilities), None
        else:  # A later round follows the labels only halfway, as it would dilute any errors seen.
            doubts, revised = doubt(own.scores), doubt((self.probabilities + own.scores) / 2)
        return blocks, guided_chances(own.outputs, blocks, doubts, revised), confidence(own)

    def draw(self, n_items: int, rng: np.random.Generator) -> Flags:
        """Mark so many of the rows that have no label yet."""
        blocks, chances, confidences = self._design
        quotas = group_quotas(blocks, chances, self.labelled, n_items, rng)
        return draw_audit(
            self.own.outputs, blocks, chances, confidences, self.labelled, quotas, rng
        )

    def rehearse(self, is_drawn: Flags, settings: Settings, rng: np.random.Generator) -> Estimate:
        """The estimate after labelling the marked rows."""
        items, rows = self.items, self.rows[is_drawn]
        odds = self.probabilities[is_drawn]
        if items.shape[0] > 1 and items.truth is None and not settings.same_error_rates:
            # The groups' own deviations are still unknown, so their probabilities lack them.
            spread = (self.estimate.group_spread or _TYPICAL_SPREAD) / np.sqrt(2)
            tilts = rng.lognormal(0, spread, (items.shape[0], odds.shape[1]))
            odds = odds * tilts[items.block_of_item[rows] // items.shape[1]]
        truth = np.full(len(items.outputs), -1) if items.truth is None else items.truth.copy()
        truth[rows] = (odds / rng.exponential(size=odds.shape)).argmax(axis=1)
        if items.raw_scores is None:
            items = replace(items, raw_scores=items.scores, recalibrated=items.scores)
        source = InMemoryItems([replace(items, truth=truth, expansion=None)])
        target = replace(self.estimate.target, source=source)
        return correct(self.estimate.test_set, target, settings)
