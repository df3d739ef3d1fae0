"""Forecast an audit's intervals by rehearsing it, with classes drawn as the error model expects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Flags, Floats, Indices, renumber, vote
from ..chances.doubt import confidence, doubt
from ..drift import TYPICAL_CORRELATION
from ..methods.correct import Settings, correct
from ..methods.estimate import Estimate
from ..review.relabelling import item_probabilities
from ..target import InMemoryItems, Items
from .audit import guided_audit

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
        source = self.estimate.target.source
        assert isinstance(source, InMemoryItems)
        outputs = vote([fold.outputs for fold in source.folds], source.shares)
        return replace(source.folds[0], outputs=outputs)

    @cached_property
    def own(self) -> Items:
        return self.items.select(self.rows)

    @cached_property
    def labelled(self) -> Flags:
        truth = self.own.truth
        return np.zeros(len(self.rows), bool) if truth is None else truth >= 0

    @cached_property
    def probabilities(self) -> Floats:
        return item_probabilities(self.estimate, self.rows)

    @cached_property
    def doubts(self) -> tuple[Floats, Floats | None]:
        """A later round follows the labels only halfway, as it would dilute any errors seen."""
        scores = self.own.scores
        if self.own.truth is None or scores is None:
            return doubt(self.probabilities), None
        return doubt(scores), doubt((self.probabilities + scores) / 2)

    def draw(self, n_items: int, rng: np.random.Generator) -> Flags:
        """Mark so many of the rows that have no label yet."""
        outputs, doubts = self.own.outputs, self.doubts
        blocks = renumber(self.own.block_of_item)[1]
        return guided_audit(
            outputs, blocks, *doubts, confidence(self.own), self.labelled, n_items, rng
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
