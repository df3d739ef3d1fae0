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
from scipy import sparse
from scipy.special import softmax

from ..arrays import Flags, Floats, Indices, multiply, sum_by
from .context import Context

# Normal priors of the shared parameters, as (mean, standard deviation).
_SLOPE_PRIOR = (1.0, 0.3)  # q is calibrated over all groups, if not within each
_CONTEXT_PRIOR = (0.3, 0.25)  # between the paper's two methods; real groups mostly give 0.05-0.5
_SHIFT_PRIOR = (0.7, 0.4)  # a test set drawn by class (1), or real change (0); labels cannot tell
_BIAS_PRIOR = (0.0, 0.5)
_CLASS_CONTEXT_PRIOR = (0.0, 0.25)
_CONTEXT = 1  # the place of lambda
_LABEL_SHIFT_CONTEXT = 1.15  # lambda is 1 there, but its prior flattens each group's mix a little

_TYPICAL_EFFECT = 0.22  # the scale of u; real ones run from 0.1 to 1.3, and large ones soon show
_TYPICAL_SLOPE_RATIO = 0.4  # the scale of the slope's effect, beside an intercept's
_TYPICAL_WEIGHT = 1.5  # how many well-determined effects that typical scale is worth
_POOLED_WEIGHT = 4.0  # the same, for the classes' common scale as the prior of each one's
_TAIL_FREEDOM = 6.0  # of Student's t, so that one odd group does not raise the others' scale

_WIDE_EFFECT = 1.1  # the further scale of u in a wide group, as in the most varied real data
_WIDE_PRIOR = (0.3, 1.0)  # narrow and wide groups added to those seen: wide until shown otherwise
_WIDE_STEPS = 20  # of EM for the share of wide groups
_DISAGREEMENT = 2.5  # on the squared bias: at 1, normal limits miss a distant but unlikely mode
_ODD_CHANCE = 0.1  # a group this likely to be wide keeps its own effects; 0.3 hides odd ones

# Where no label shows how groups differ, and their outputs contradict the test set.
_TYPICAL_CONTEXT = 0.1  # lambda: such groups lie near reclassification
_UNMEASURED_EFFECT = 0.7  # the spread of u, with its tails
_EFFECT_PER_SEVERITY = 4.0  # its further spread: outputs that fit worse hide larger changes
_UNMEASURED_BIAS = 0.25  # the spread of b, which all groups share

_SMALLEST_PROBABILITY = 1e-9
_LONGEST_STEP = 1.5  # in logits; Newton's steps overshoot beyond it
_TOLERANCE = 0.03  # in logits and log variances: far below their standard errors
_MAX_STEPS = 60
_MOST_SPARSE_CLASSES = 12  # beyond it a matrix product for each group is faster


class Rows(NamedTuple):
    """Items, or cells of a table: a row stands for `counts` items that are alike."""

    probabilities: Floats  # (rows, classes): q
    groups: Indices
    counts: Floats  # effective numbers in a fit; total weight in a target
    squares: Floats | None = None  # total squared weight, where items have weights


class GroupSums(NamedTuple):
    """Sums over each group's rows, which add up over partitions."""

    sizes: Floats  # (groups, classes)
    information: Floats  # (groups, classes + 1, classes + 1), on the group's coefficients
    noise: Floats  # (groups, classes, classes): the multinomial covariance of the sizes


class Effects(NamedTuple):
    """Each group's coefficients, whose error is `own + loadings @ (the shared error)`."""

    coefficients: Floats  # (groups, classes + 1)
    covariance: Floats  # (groups, classes + 1, classes + 1): of the own part
    loadings: Floats  # (groups, classes + 1, parameters): on independent standard normals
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

    def effects(self, context: Context, matches: Indices, alike: Flags, shift: Floats) -> Effects:
        """For target groups: `matches` is each one's index in the fit, or -1 for a new one.

        A group shares u with its match. Where it is `alike`, it was fitted in this very context,
        and shares e too. `shift` is the `overall_shift`, which the other groups may follow.
        """
        known, alike = (matches >= 0)[:, None, None], alike[:, None, None]
        prior = _diagonal(self.scales[matches, None] * self.variances)
        error, mixture = _context_error(context, self.parameters), self.mixture
        uncorrected = (1 - np.clip(self.parameters[_CONTEXT], 0, 1)) * shift
        design = _design(context, ~alike[:, 0] * uncorrected)
        own = multiply(known * prior + alike * error, self.scores[matches])

        chances = np.where(matches >= 0, mixture.chances[:, matches], mixture.shares[:, None])
        cautious = _diagonal(mixture.variances)[:, None]
        shared = known * cautious + alike * error
        gains = shared @ mixture.precision[:, matches]
        bias = multiply(shared, mixture.scores[:, matches]) - own
        squared_bias = _DISAGREEMENT * bias[..., None] * bias[..., None, :]
        covariance = _average(chances, cautious + error - gains @ shared + squared_bias)
        loadings = (design - _average(chances, gains) @ _design(self.context)[matches]) @ self.root
        left = np.eye(own.shape[1]) - gains
        unresolved = _average(chances, left * mixture.variances[:, None, None] @ left.mT)
        coefficients = design @ self.parameters + own
        return Effects(coefficients, covariance, loadings, ~alike * error, unresolved)

    def own_effects(self) -> Effects:
        """For the groups of the fit, in their own context: an audit's, or a test set's rows."""
        every = np.arange(len(self.scales))
        return self.effects(self.context, every, every >= 0, np.zeros(1))


def fit_groups(
    classes: Indices, rows: Rows, context: Context, typical_effect: float = _TYPICAL_EFFECT
) -> GroupModel:
    """Fit the model to labelled rows. Groups without any are allowed."""
    n_classes = rows.probabilities.shape[1]
    priors = [_SLOPE_PRIOR, _CONTEXT_PRIOR, _SHIFT_PRIOR]
    priors += [_BIAS_PRIOR] * n_classes + [_CLASS_CONTEXT_PRIOR] * n_classes
    typical = _effect_variances(typical_effect, n_classes)
    means, spreads = np.transpose(priors)
    return _fit(classes, rows, context, means, spreads, typical)


def typical_effects(context: Context, severity: Floats) -> Effects:
    """For groups of which no label says anything. `severity` is that of each one's misfit."""
    n_groups, n_classes = context.mix.shape
    coefficients = np.column_stack([_TYPICAL_CONTEXT * context.log_ratio, np.ones(n_groups)])
    variances = _UNMEASURED_EFFECT**2 + (_EFFECT_PER_SEVERITY * severity) ** 2
    covariance = _diagonal(np.outer(variances, np.append(np.ones(n_classes), 0)))
    loadings = _UNMEASURED_BIAS * np.eye(n_classes + 1, n_classes)[None]
    return Effects(coefficients, covariance, loadings, 0 * covariance, covariance)


def label_shift_log_odds(model: GroupModel, classes: Indices, rows: Rows) -> float:
    """The log Bayes factor of "only the class mix changes" (a = lambda = 1, no u) over `model`."""
    means = np.zeros_like(model.parameters)
    means[: _CONTEXT + 1] = 1, _LABEL_SHIFT_CONTEXT
    fixed = _fit(classes, rows, model.context, means, 0 * means, 0 * model.variances)
    return fixed.log_evidence - model.log_evidence


def odd_groups(model: GroupModel, matches: Indices) -> Flags:
    """The target groups whose own labels set them apart from the others."""
    return (matches >= 0) & (model.mixture.chances[1, matches] >= _ODD_CHANCE)


def item_probabilities(rows: Rows, coefficients: Floats) -> Floats:
    """Each row's class probabilities, given its group's coefficients."""
    own = coefficients[rows.groups]
    return softmax(own[:, -1:] * _logarithms(rows) + own[:, :-1], axis=1)


def sum_groups(rows: Rows, probabilities: Floats, n_groups: int) -> GroupSums:
    """Add up `item_probabilities`, with their derivatives and their noise."""
    groups, counts, n_classes = rows.groups, rows.counts, probabilities.shape[1]
    deviations = _deviations(rows, probabilities)
    by_slope = probabilities * deviations
    information = np.empty((n_groups, n_classes + 1, n_classes + 1))
    information[:, :-1, :-1] = noise = _multinomial(groups, n_groups, probabilities, counts)
    information[:, -1, :-1] = information[:, :-1, -1] = sum_by(groups, n_groups, by_slope, counts)
    information[:, -1, -1] = np.bincount(groups, counts * np.vecdot(by_slope, deviations), n_groups)
    if rows.squares is not None:
        noise = _multinomial(groups, n_groups, probabilities, rows.squares)
    return GroupSums(sum_by(groups, n_groups, probabilities, counts), information, noise)


def sum_outer(groups: Indices, n_groups: int, vectors: Floats, weights: Floats) -> Floats:
    """The weighted sum of `outer(vector, vector)` in each group."""
    width, weighted = vectors.shape[1], vectors * weights[:, None]
    if width > _MOST_SPARSE_CLASSES:
        members = np.split(np.argsort(groups), np.bincount(groups, None, n_groups).cumsum()[:-1])
        return np.stack([weighted[rows].T @ vectors[rows] for rows in members])
    places = groups[:, None] * np.intp(width) + np.arange(width)
    entries = weighted.ravel(), places.ravel(), np.arange(len(groups) + 1) * width
    spread = sparse.csc_array(entries, (n_groups * width, len(groups)))
    return (spread @ vectors).reshape(n_groups, width, width)


def _fit(
    classes: Indices, rows: Rows, context: Context, means: Floats, spreads: Floats, typical: Floats
) -> GroupModel:
    """Alternate Newton's steps, with the groups' blocks eliminated, and updates of variances."""
    design, true_cells = _design(context), (np.arange(len(classes)), classes)
    n_groups, width, _ = design.shape
    observed = np.zeros((n_groups, width - 1))
    np.add.at(observed, (rows.groups, classes), rows.counts)
    parameters, effects = means.copy(), np.zeros((n_groups, width))
    variances = typical
    scales: Floats = np.ones(n_groups)

    for steps_left in reversed(range(_MAX_STEPS)):
        coefficients = design @ parameters + effects
        fitted = item_probabilities(rows, coefficients)
        sizes, information, _ = sum_groups(rows, fitted, n_groups)
        by_slope = rows.counts * _deviations(rows, fitted)[true_cells]
        gradient = np.column_stack([observed - sizes, np.bincount(rows.groups, by_slope, n_groups)])

        # Generalised least squares on the working response, as in Breslow and Clayton (1993).
        own, error = scales[:, None] * variances, _context_error(context, parameters)
        prior = _diagonal(own) + error
        shrinkage = np.linalg.inv(np.eye(width) + information @ prior)
        response = gradient + multiply(information, coefficients - design @ means)
        response, weighted = multiply(shrinkage, response), shrinkage @ information @ design
        root = _posterior_root(design, weighted, spreads)
        standardised = root.T @ np.tensordot(response, design, 2)
        offset = root @ standardised
        scores = response - weighted @ offset
        step, own_steps = means + offset - parameters, multiply(prior, scores) - effects

        # How far the labels fix each effect, between 0 and 1.
        determined = own * (
            np.vecdot(shrinkage, information) - ((weighted @ root) ** 2).sum(axis=2)
        )
        updated, new_scales = variances, scales
        if typical.any():
            updated, new_scales = _update_variances(own * scores, determined, scales, typical)
        settled = np.allclose(updated, variances, rtol=_TOLERANCE, atol=0)
        if not steps_left or (settled and np.abs(design @ step + own_steps).max() < _TOLERANCE):
            break
        parameters, effects = parameters + _shortened(step), effects + _shortened(own_steps)
        variances, scales = updated, new_scales

    free = spreads > 0
    penalty = (scores * effects).sum() + (
        (parameters - means)[free] ** 2 / spreads[free] ** 2
    ).sum()
    log_volume = np.linalg.slogdet(shrinkage)[1].sum() / 2
    log_volume += np.log(root.diagonal()[free] / spreads[free]).sum()
    log_likelihood = rows.counts @ np.log(np.maximum(fitted[true_cells], np.finfo(float).tiny))

    residuals = gradient + multiply(information, effects - design @ step)
    mixture = _fit_mixture(variances, error, information, residuals)
    root = _posterior_root(design, _average(mixture.chances, mixture.precision) @ design, spreads)
    log_evidence = float(log_likelihood - penalty / 2 + log_volume)
    return GroupModel(
        means + offset, root, variances, scales, scores, mixture, context, log_evidence
    )


def _fit_mixture(
    variances: Floats, error: Floats, information: Floats, residuals: Floats
) -> Mixture:
    """A group's log likelihood is `(residuals - information @ v / 2) @ v`, v = u + lambda * e."""
    both = np.stack([variances, variances + _effect_variances(_WIDE_EFFECT, len(variances) - 1)])
    priors = _diagonal(both)[:, None] + error
    shrinkage = np.linalg.inv(np.eye(len(variances)) + information @ priors)
    scores = multiply(shrinkage, residuals)
    evidence = np.linalg.slogdet(shrinkage)[1] + np.vecdot(multiply(priors, scores), residuals)
    labelled, shares = information.any(axis=(1, 2)), np.array(_WIDE_PRIOR)
    for _ in range(_WIDE_STEPS):
        chances = softmax(evidence / 2 + np.log(shares)[:, None], axis=0)
        shares = (chances @ labelled + _WIDE_PRIOR) / (labelled.sum() + sum(_WIDE_PRIOR))
    return Mixture(both, shares, chances, scores, shrinkage @ information)


def _update_variances(
    effects: Floats, determined: Floats, scales: Floats, typical: Floats
) -> tuple[Floats, Floats]:
    """MacKay's rule: a variance is a sum of squares over the number of well-determined effects."""
    squares, number = (effects**2 / scales[:, None]).sum(axis=0), determined.sum(axis=0)
    pooled = ((squares / typical).sum() + _TYPICAL_WEIGHT) / (number.sum() + _TYPICAL_WEIGHT)
    variances = (squares + _POOLED_WEIGHT * pooled * typical) / (number + _POOLED_WEIGHT)
    distances = (effects**2 / variances).sum(axis=1)
    return variances, (distances + _TAIL_FREEDOM) / (determined.sum(axis=1) + _TAIL_FREEDOM)


def _posterior_root(design: Floats, weighted: Floats, spreads: Floats) -> Floats:
    """A triangular root of inv(design' weighted + diag(spreads**-2)); a spread may be zero."""
    information = np.tensordot(design, weighted, ([0, 1], [0, 1])) * np.outer(spreads, spreads)
    factor = np.linalg.cholesky(np.eye(len(spreads)) + information)
    return spreads[:, None] * np.linalg.inv(factor).T


def _design(context: Context, shift: Floats | float = 0.0) -> Floats:
    """(groups, classes + 1, parameters): the map from shared parameters to coefficients."""
    n_groups, n_classes = context.log_ratio.shape
    design, each = np.zeros((n_groups, n_classes + 1, 3 + 2 * n_classes)), np.arange(n_classes)
    design[:, -1, 0] = design[:, each, 3 + each] = 1
    design[:, :-1, _CONTEXT] = design[:, each, 3 + n_classes + each] = context.log_ratio
    design[:, :-1, 2] = shift
    return design


def _context_error(context: Context, parameters: Floats) -> Floats:
    """The covariance of lambda * e, with a row and a column of zeros for the slope."""
    padded = np.pad(context.covariance, ((0, 0), (0, 1), (0, 1)))
    return np.clip(parameters[_CONTEXT], 0, 1) ** 2 * padded


def _effect_variances(scale: float, n_classes: int) -> Floats:
    return scale**2 * np.append(np.ones(n_classes), _TYPICAL_SLOPE_RATIO**2)


def _average(chances: Floats, matrices: Floats) -> Floats:
    return (chances[..., None, None] * matrices).sum(axis=0)


def _multinomial(groups: Indices, n_groups: int, probabilities: Floats, weights: Floats) -> Floats:
    outer = sum_outer(groups, n_groups, probabilities, weights)
    return _diagonal(outer.sum(axis=2)) - outer


def _logarithms(rows: Rows) -> Floats:
    return np.log(np.maximum(rows.probabilities, _SMALLEST_PROBABILITY))


def _deviations(rows: Rows, probabilities: Floats) -> Floats:
    logarithms = _logarithms(rows)
    return logarithms - np.vecdot(probabilities, logarithms)[:, None]


def _diagonal(vectors: Floats) -> Floats:
    return vectors[..., None] * np.eye(vectors.shape[-1])


def _shortened(steps: Floats) -> Floats:
    return steps / np.maximum(np.abs(steps).max(axis=-1, keepdims=True) / _LONGEST_STEP, 1)
