"""A multinomial mixed model of the true class, for items in natural groups.

    logit P(class x | item i of group g) = slope[g] * log q[i, x] + intercept[g, x]
    slope[g]        = a                                          + u[g, slope]
    intercept[g, x] = b[x] + (lambda + lambda[x]) * context[g, x] + u[g, x] + lambda * e[g, x]

q is the item's probabilities under the reference mix, the context is the log ratio of the group's
mix to that one, e is the context's error, and the group effects u follow Student's t. Lambda is 0
for reclassification and 1 for the misclassification method. This is the small-area model of
Battese, Harter and Fuller (1988) on the logit scale, fitted by Laplace's approximation.

Labels seldom show how much groups differ, and the guess that gives the least error is too low for
limits. These take the estimate's squared error under a more cautious prior: see `Mixture`.

A group's coefficients are its intercepts and then its slope. The shared parameters are
(a, lambda, the part of an overall shift that is corrected, b[:], lambda[:]).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats, Indices, diagonal, multiply
from ..threads import blocks, by_blocks
from .context import Context

CONTEXT = 1  # the place of lambda among the shared parameters
_DISAGREEMENT = 2.5  # on the squared bias: at 1, normal limits miss a distant but unlikely mode
_ODD_CHANCE = 0.1  # a group this likely to be wide keeps its own effects; 0.3 hides odd ones

# Where no label shows how groups differ, and their outputs contradict the test set.
_TYPICAL_CONTEXT = 0.1  # lambda: such groups lie near reclassification
_UNMEASURED_EFFECT = 0.7  # the spread of u, with its tails
_EFFECT_PER_SEVERITY = 4.0  # its further spread: outputs that fit worse hide larger changes
_UNMEASURED_BIAS = 0.25  # the spread of b, which all groups share


class Effects(NamedTuple):
    """The error of some groups' coefficients, which is `own + loadings @ (the shared error)`."""

    covariance: Floats  # (groups, classes + 1, classes + 1): of the own part
    loadings: Floats  # (groups or 1, classes + 1, parameters): on independent standard normals
    context_error: Floats  # the part of `covariance` that no label from other items can lessen
    unresolved: Floats  # the part that is u itself, as far as the group's labels leave it in doubt


class Mixture(NamedTuple):
    """The prior for limits: a group's u is normal, either as fitted or much wider.

    The first axis is that choice. With few labels or groups, the wide one cannot be ruled out.
    """

    variances: Floats  # (2, classes + 1)
    shares: Floats  # (2,): of groups, and so the chances for a new one
    chances: Floats  # (2, groups): given each group's labels
    scores: Floats  # (2, groups, classes + 1): as in `GroupModel`
    precision: Floats  # (2, groups, classes + 1, classes + 1): inv(prior + sampling covariance)


@dataclass(frozen=True)
class GroupModel:
    """The posterior of the shared parameters, and what each labelled group says of its effects."""

    parameters: Floats
    root: Floats  # root @ root.T is their covariance
    variances: Floats  # (classes + 1,): the squared scales of u
    scales: Floats  # (groups,): each group's factor on `variances`
    scores: Floats  # (groups, classes + 1): inv(prior covariance) @ (u + lambda * e)
    mixture: Mixture
    context: Context
    log_evidence: float

    def own_groups(self, chosen: Indices | None = None) -> "ModelledGroups":
        """The groups of the fit, in their own context: an audit's, or a test set's rows."""
        chosen = np.arange(len(self.scales)) if chosen is None else chosen
        return ModelledGroups(self, self.context.part(chosen), chosen, chosen >= 0, np.zeros(1))

    def odd_groups(self, matches: Indices) -> Flags:
        """The target groups whose own labels set them apart from the others."""
        return (matches >= 0) & (self.mixture.chances[1, matches] >= _ODD_CHANCE)


@dataclass(frozen=True)
class ModelledGroups:
    """A target's groups: `matches` is each one's index in the fit, or -1 for a new one.

    A group shares u with its match. Where it is `alike`, it was fitted in this very context, and
    shares e too. `shift` is the `overall_shift`, which the other groups may follow.
    """

    model: GroupModel
    context: Context
    matches: Indices
    alike: Flags
    shift: Floats

    def coefficients(self) -> Floats:
        def of_block(block: slice) -> tuple[Floats]:
            groups = every[block]
            return (self._design(groups) @ self.model.parameters + self._own(groups),)

        every = np.arange(len(self.matches))
        return by_blocks(of_block, blocks(len(every), self.model.root.size), len(every))[0]

    def effects(self, groups: Indices) -> Effects:
        model, mixture, matches = self.model, self.model.mixture, self.matches[groups]
        known, alike = (matches >= 0)[:, None, None], self.alike[groups, None, None]
        error, cautious = self._error(groups), diagonal(mixture.variances)[:, None]
        chances = np.where(matches >= 0, mixture.chances[:, matches], mixture.shares[:, None])
        shared = known * cautious + alike * error
        gains = shared @ mixture.precision[:, matches]
        bias = multiply(shared, mixture.scores[:, matches]) - self._own(groups)
        squared_bias = _DISAGREEMENT * bias[..., None] * bias[..., None, :]
        covariance = average(chances, cautious + error - gains @ shared + squared_bias)
        fitted = average(chances, gains) @ design(model.context.log_ratio[matches])
        left = np.eye(len(model.variances)) - gains
        unresolved = average(chances, left * mixture.variances[:, None, None] @ left.mT)
        loadings = (self._design(groups) - fitted) @ model.root
        return Effects(covariance, loadings, ~alike * error, unresolved)

    def _design(self, groups: Indices) -> Floats:
        uncorrected = (1 - np.clip(self.model.parameters[CONTEXT], 0, 1)) * self.shift
        return design(self.context.log_ratio[groups], ~self.alike[groups, None] * uncorrected)

    def _error(self, groups: Indices) -> Floats:
        return context_error(self.context.covariance(groups), self.model.parameters)

    def _own(self, groups: Indices) -> Floats:
        model, matches, alike = self.model, self.matches[groups], self.alike[groups]
        scores = model.scores[matches] * (matches >= 0)[:, None]
        own = model.scales[matches, None] * model.variances * scores
        own[alike] += multiply(self._error(groups[alike]), scores[alike])
        return own


@dataclass(frozen=True)
class TypicalGroups:
    """Groups of which no label says anything. `severity` is that of each one's misfit."""

    context: Context
    severity: Floats

    def coefficients(self) -> Floats:
        intercepts = _TYPICAL_CONTEXT * self.context.log_ratio
        return np.column_stack([intercepts, np.ones(len(intercepts))])

    def effects(self, groups: Indices) -> Effects:
        n_classes = self.context.mix.shape[1]
        variances = _UNMEASURED_EFFECT**2 + (_EFFECT_PER_SEVERITY * self.severity[groups]) ** 2
        covariance = diagonal(np.outer(variances, np.append(np.ones(n_classes), 0)))
        loadings = _UNMEASURED_BIAS * np.eye(n_classes + 1, n_classes)[None]
        return Effects(covariance, loadings, 0 * covariance, covariance)


def design(log_ratios: Floats, shift: Floats | float = 0.0) -> Floats:
    """(groups, classes + 1, parameters): the map from shared parameters to coefficients."""
    n_groups, n_classes = log_ratios.shape
    matrices, each = np.zeros((n_groups, n_classes + 1, 3 + 2 * n_classes)), np.arange(n_classes)
    matrices[:, -1, 0] = matrices[:, each, 3 + each] = 1
    matrices[:, :-1, CONTEXT] = matrices[:, each, 3 + n_classes + each] = log_ratios
    matrices[:, :-1, 2] = shift
    return matrices


def context_error(covariance: Floats, parameters: Floats) -> Floats:
    """The covariance of lambda * e, with a row and a column of zeros for the slope."""
    n_groups, n_classes, _ = covariance.shape
    error = np.zeros((n_groups, n_classes + 1, n_classes + 1))
    error[:, :-1, :-1] = min(max(parameters[CONTEXT], 0), 1) ** 2 * covariance
    return error


def average(chances: Floats, matrices: Floats) -> Floats:
    """Over the two parts of the `Mixture`."""
    return chances[0, :, None, None] * matrices[0] + chances[1, :, None, None] * matrices[1]
