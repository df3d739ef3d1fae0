"""The class sizes of natural groups and their covariance, with and without borrowing."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats, Indices, in_use, members, of_groups, ratio, sum_by
from ..by_group import ByGroup
from ..threads import add_up, blocks, by_blocks
from .mixed_model import Effects, ModelledGroups, TypicalGroups
from .rows import Fitted, GroupSums, Rows, fit_rows, sum_groups, sum_outer

# The model's quirks are independent between classes, but those of neighbouring grades go together.
# So a mean counts them this many more times. Real grades need from 1 to 3.
_GRADED_QUIRKS = 2.0


class Spread(NamedTuple):
    """The error in group g is `own[g] + loadings[g] @ shared`, all independent."""

    covariance: Floats  # (groups, classes, classes): of the own part
    quirks: Floats  # the part of that which comes from each group's own log odds
    loadings: Floats  # (groups, classes, parameters): on standard normals that groups share

    def variance(self, class_weights: Floats, graded: Flags) -> Floats:
        own = np.vecdot(class_weights @ self.covariance, class_weights)
        if graded.any():
            own += _GRADED_QUIRKS * graded * np.vecdot(class_weights @ self.quirks, class_weights)
        shared = class_weights @ self.loadings
        return np.maximum(own, 0) + np.vecdot(shared, shared)


class ModelledTarget(NamedTuple):
    sums: ByGroup  # as `sum_target` gives them
    noise_effect: Floats  # of the target's clusters, (groups or 1, 1, 1)
    groups: ModelledGroups | TypicalGroups

    def terms(self, groups: Indices) -> tuple[Floats, Floats, Effects]:
        """The sizes' noise, their derivatives by the coefficients, and the error in those."""
        sums = GroupSums(*self.sums[groups][:3])
        noise = sums.noise * of_groups(self.noise_effect, groups)
        return noise, sums.information[:, :-1], self.groups.effects(groups)


class OwnLabels(NamedTuple):
    """The labels of the target's groups, with the weight of the target that each stands for."""

    classes: Indices
    rows: Rows  # whose groups are the target's
    fitted: ModelledGroups  # the same groups, as the model applies to these rows


class GroupSizes(NamedTuple):
    sizes: Floats  # (groups, classes)
    heaviest: Floats  # (groups,): the most weight behind one label, where groups do not borrow
    spreads: ByGroup

    @classmethod
    def borrowing(cls, sizes: Floats, target: ModelledTarget) -> "GroupSizes":
        spreads = ByGroup(partial(_borrowing_spread, target), len(sizes), _cells(sizes.shape[1]))
        return cls(sizes, np.zeros(len(sizes)), spreads)

    @classmethod
    def direct(cls, sizes: Floats, target: ModelledTarget, labels: OwnLabels) -> "GroupSizes":
        """A survey's regression estimator.

        Borrowing would flatten a real difference between groups, so contrasts add back the
        weighted residuals of each group's own labels.
        """
        (n_groups, n_classes), rows = sizes.shape, labels.rows
        assert rows.squares is not None
        heaviest = np.zeros(n_groups)
        np.maximum.at(heaviest, rows.groups, ratio(rows.squares, rows.counts))
        fitted = fit_rows(rows, labels.fitted.coefficients())
        residuals = fitted.residuals(labels.classes)
        sizes = sizes + sum_by(rows.groups, n_groups, residuals, rows.counts)
        spread = partial(_direct_spread, target, labels, fitted, heaviest > 0)
        return cls(sizes, heaviest, ByGroup(spread, n_groups, _cells(n_classes)))

    def part(self, groups: Indices) -> "GroupSizes":
        return GroupSizes(self.sizes[groups], self.heaviest[groups], self.spreads.part(groups))

    def spread(self, groups: slice | Indices) -> Spread:
        return Spread(*self.spreads[groups])

    def variance(
        self, group_weights: Floats | None, class_weights: Floats, graded: Flags
    ) -> Floats:
        """Of `group_weights @ sizes @ class_weights.T`, or of each group's."""
        n_groups, cells = len(self.sizes), _cells(self.sizes.shape[1])

        def of_each(groups: slice) -> tuple[Floats]:
            return (self.spread(groups).variance(class_weights, graded),)

        if group_weights is None:
            return by_blocks(of_each, blocks(n_groups, cells), n_groups)[0]

        def of_sum(groups: Indices) -> tuple[Floats, ...]:
            weights = group_weights[None, groups]
            terms = zip((weights**2, weights**2, weights), self.spread(groups), strict=True)
            return tuple(np.tensordot(factors, term, 1) for factors, term in terms)

        used = in_use(group_weights)
        summed = add_up(of_sum, [used[block] for block in blocks(len(used), cells)])
        return Spread(*summed).variance(class_weights, graded)

    def shared_variance(self) -> Floats:
        """The part of each size's variance that comes from the shared parameters."""

        def of_each(groups: slice) -> tuple[Floats]:
            loadings = self.spread(groups).loadings
            return (np.vecdot(loadings, loadings),)

        n_groups, n_classes = self.sizes.shape
        return by_blocks(of_each, blocks(n_groups, _cells(n_classes)), n_groups)[0]


def _cells(n_classes: int) -> int:
    """Of one group's loadings."""
    return 2 * (n_classes + 1) ** 2


def _borrowing_spread(target: ModelledTarget, groups: Indices) -> Spread:
    noise, derivatives, effects = target.terms(groups)
    return Spread(
        noise + _carried(effects.covariance, derivatives),
        _carried(effects.unresolved, derivatives),
        derivatives @ effects.loadings,
    )


def _direct_spread(
    target: ModelledTarget, labels: OwnLabels, fitted: Fitted, is_labelled: Flags, groups: Indices
) -> Spread:
    noise, of_target, effects = target.terms(groups)
    chosen, places = members(labels.rows.groups, groups, len(is_labelled))
    rows = labels.rows.select(chosen)._replace(groups=places)
    fitted = Fitted(*(term[chosen] for term in fitted))
    expanded = sum_groups(rows, fitted, len(groups))

    # The model's variance is steady with few labels, and the residuals' holds if it is wrong.
    by_model, residuals = expanded.noise, fitted.residuals(labels.classes[chosen])
    assert rows.squares is not None
    by_residuals = sum_outer(places, residuals, rows.squares, np.empty_like(by_model))
    covariance = noise + (by_model + by_residuals) / 2

    # An error in the coefficients cancels as far as the labels resemble the other items.
    own, of_labels = labels.fitted.effects(groups), expanded.information[:, :-1]
    covariance += is_labelled[groups, None, None] * _carried(effects.context_error, of_target)
    remaining = of_target - of_labels
    return Spread(
        covariance + _carried(effects.covariance, remaining),
        _carried(effects.unresolved, remaining),
        of_target @ effects.loadings - of_labels @ own.loadings,
    )


def _carried(covariance: Floats, derivatives: Floats) -> Floats:
    return derivatives @ covariance @ derivatives.mT
