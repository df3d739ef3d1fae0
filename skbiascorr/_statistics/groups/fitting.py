"""Fit the mixed model of natural groups to labelled rows, by Laplace's approximation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from ..arrays import Floats, Indices, cross_table, diagonal, multiply
from ..threads import add_up, blocks, by_blocks
from .context import Context
from .mixed_model import CONTEXT, GroupModel, Mixture, average, context_error, design
from .rows import Rows, fit_rows, sum_groups

# Normal priors of the shared parameters, as (mean, standard deviation).
_SLOPE_PRIOR = (1.0, 0.3)  # q is calibrated over all groups, if not within each
_CONTEXT_PRIOR = (0.3, 0.25)  # between the paper's two methods; real groups mostly give 0.05-0.5
_SHIFT_PRIOR = (0.7, 0.4)  # a test set drawn by class (1), or real change (0); labels cannot tell
_BIAS_PRIOR = (0.0, 0.5)
_CLASS_CONTEXT_PRIOR = (0.0, 0.25)
_LABEL_SHIFT_CONTEXT = 1.15  # lambda is 1 there, but its prior flattens each group's mix a little

_TYPICAL_EFFECT = 0.22  # the scale of u; real ones run from 0.1 to 1.3, and large ones soon show
_TYPICAL_SLOPE_RATIO = 0.4  # the scale of the slope's effect, beside an intercept's
_TYPICAL_WEIGHT = 1.5  # how many well-determined effects that typical scale is worth
_POOLED_WEIGHT = 4.0  # the same, for the classes' common scale as the prior of each one's
_TAIL_FREEDOM = 6.0  # of Student's t, so that one odd group does not raise the others' scale

_WIDE_EFFECT = 1.1  # the further scale of u in a wide group, as in the most varied real data
_WIDE_PRIOR = (0.3, 1.0)  # narrow and wide groups added to those seen: wide until shown otherwise
_WIDE_STEPS = 20  # of EM for the share of wide groups

_LONGEST_STEP = 1.5  # in logits; Newton's steps overshoot beyond it
_TOLERANCE = 0.03  # in logits and log variances: far below their standard errors
_MAX_STEPS = 60


def fit_groups(
    classes: Indices, rows: Rows, context: Context, typical_effect: float = _TYPICAL_EFFECT
) -> GroupModel:
    """Groups without any rows are allowed."""
    n_classes = rows.probabilities.shape[1]
    priors = [_SLOPE_PRIOR, _CONTEXT_PRIOR, _SHIFT_PRIOR]
    priors += [_BIAS_PRIOR] * n_classes + [_CLASS_CONTEXT_PRIOR] * n_classes
    typical = _effect_variances(typical_effect, n_classes)
    means, spreads = np.transpose(priors)
    return _fit(classes, rows, context, means, spreads, typical)


def label_shift_log_odds(model: GroupModel, classes: Indices, rows: Rows) -> float:
    """The log Bayes factor of "only the class mix changes" (a = lambda = 1, no u) over `model`."""
    means = np.zeros_like(model.parameters)
    means[: CONTEXT + 1] = 1, _LABEL_SHIFT_CONTEXT
    fixed = _fit(classes, rows, model.context, means, 0 * means, 0 * model.variances)
    return fixed.log_evidence - model.log_evidence


def _fit(
    classes: Indices, rows: Rows, context: Context, means: Floats, spreads: Floats, typical: Floats
) -> GroupModel:
    """Alternate Newton's steps, with the groups' blocks eliminated, and updates of variances."""
    groups, true_cells = _Groups(context, spreads), (np.arange(len(classes)), classes)
    n_groups, n_classes = context.mix.shape
    observed = cross_table(rows.groups, classes, (n_groups, n_classes), rows.counts)
    parameters, effects = means.copy(), np.zeros((n_groups, n_classes + 1))
    variances = typical
    scales: Floats = np.ones(n_groups)

    for steps_left in reversed(range(_MAX_STEPS)):
        fitted = fit_rows(rows, groups.coefficients(parameters) + effects)
        sizes, information, _ = sum_groups(rows, fitted, n_groups)
        by_slope = np.bincount(rows.groups, rows.counts * fitted.deviations[true_cells], n_groups)
        gradient = np.column_stack([observed - sizes, by_slope])

        # Generalised least squares on the working response, as in Breslow and Clayton (1993).
        own = scales[:, None] * variances
        departures = groups.coefficients(parameters - means) + effects
        response = gradient + multiply(information, departures)
        offset, root, scores, modes, determined = groups.solve(
            own, parameters, information, response
        )
        step, own_steps = means + offset - parameters, modes - effects

        updated, new_scales = variances, scales
        if typical.any():
            updated, new_scales = _update_variances(own * scores, determined, scales, typical)
        settled = (np.abs(updated - variances) <= _TOLERANCE * variances).all()
        longest = np.abs(groups.coefficients(step) + own_steps).max()
        if not steps_left or (settled and longest < _TOLERANCE):
            break
        parameters, effects = parameters + _shortened(step), effects + _shortened(own_steps)
        variances, scales = updated, new_scales

    free = spreads > 0
    penalty = np.vdot(scores, effects) + (((parameters - means)[free] / spreads[free]) ** 2).sum()
    log_volume = np.log(root.diagonal()[free] / spreads[free]).sum()
    log_volume -= groups.log_determinant(own, parameters, information) / 2
    likelihoods = np.maximum(fitted.probabilities[true_cells], np.finfo(float).tiny)
    log_evidence = float(rows.counts @ np.log(likelihoods) - penalty / 2 + log_volume)

    residuals = gradient + multiply(information, effects - groups.coefficients(step))
    mixture, root = groups.fit_mixture(variances, parameters, information, residuals)
    return GroupModel(
        means + offset, root, variances, scales, scores, mixture, context, log_evidence
    )


@dataclass(frozen=True)
class _Groups:
    """The fit's linear algebra, in blocks of groups. `own` are the variances of their u."""

    context: Context
    spreads: Floats  # of the shared parameters' priors; one may be zero

    def coefficients(self, parameters: Floats) -> Floats:
        """`design @ parameters`."""
        biases, slopes = parameters[3:].reshape(2, -1)
        coefficients = np.full((len(self.context.mix), len(biases) + 1), parameters[0])
        coefficients[:, :-1] = biases + (parameters[CONTEXT] + slopes) * self.context.log_ratio
        return coefficients

    def solve(
        self, own: Floats, parameters: Floats, information: Floats, response: Floats
    ) -> tuple[Floats, ...]:
        """The parameters' offset from their prior, and the root of their covariance.

        Then each group's scores, its effects, and how far the labels fix each, between 0 and 1.
        """
        precision, shrunk = np.empty_like(information), np.empty_like(response)

        def eliminate(block: slice) -> tuple[Floats, Floats]:
            prior = self._prior(block, own[block], parameters)
            shrinkage = np.linalg.inv(_plus_identity(information[block] @ prior))
            np.matmul(shrinkage, information[block], out=precision[block])
            shrunk[block] = multiply(shrinkage, response[block])
            return self._project(block, precision[block], shrunk[block])

        shared_information, shared_response = add_up(eliminate, self._blocks)
        root = self._posterior_root(shared_information)
        offset = root @ (root.T @ shared_response)
        scores = shrunk - multiply(precision, self.coefficients(offset))

        def substitute(block: slice) -> tuple[Floats, Floats]:
            matrices = design(self.context.log_ratio[block])
            loadings = (matrices.reshape(-1, len(root)) @ root).reshape(matrices.shape)
            shared = precision[block] @ loadings
            fixed = precision[block].diagonal(0, 1, 2) - np.einsum("gcp,gcp->gc", shared, shared)
            prior = self._prior(block, own[block], parameters)
            return multiply(prior, scores[block]), own[block] * fixed

        return offset, root, scores, *by_blocks(substitute, self._blocks, len(own))

    def log_determinant(self, own: Floats, parameters: Floats, information: Floats) -> float:
        """Of the groups' posterior precision over their prior's."""

        def of_block(block: slice) -> tuple[float]:
            gains = information[block] @ self._prior(block, own[block], parameters)
            return (np.linalg.slogdet(_plus_identity(gains))[1].sum(),)

        return float(add_up(of_block, self._blocks)[0])

    def fit_mixture(
        self, variances: Floats, parameters: Floats, information: Floats, residuals: Floats
    ) -> tuple[Mixture, Floats]:
        """Also the root of the parameters' covariance under it.

        A group's log likelihood is `(residuals - information @ v / 2) @ v`, v = u + lambda * e.
        """
        wide = variances + _effect_variances(_WIDE_EFFECT, len(variances) - 1)
        both = np.stack([variances, wide])

        def of_block(block: slice) -> tuple[Floats, Floats, Floats]:
            priors = self._prior(block, both[:, None], parameters)
            shrinkage = np.linalg.inv(_plus_identity(information[block] @ priors))
            scores = multiply(shrinkage, residuals[block])
            fit = np.vecdot(multiply(priors, scores), residuals[block])
            return np.linalg.slogdet(shrinkage)[1] + fit, scores, shrinkage @ information[block]

        evidence, scores, precision = by_blocks(of_block, self._blocks, len(residuals), axis=1)
        labelled, shares = information.any(axis=(1, 2)), np.array(_WIDE_PRIOR)
        for _ in range(_WIDE_STEPS):
            chances = softmax(evidence / 2 + np.log(shares)[:, None], axis=0)
            shares = (chances @ labelled + _WIDE_PRIOR) / (labelled.sum() + sum(_WIDE_PRIOR))

        def project(block: slice) -> tuple[Floats, Floats]:
            mixed = average(chances[:, block], precision[:, block])
            return self._project(block, mixed, residuals[block])

        root = self._posterior_root(add_up(project, self._blocks)[0])
        return Mixture(both, shares, chances, scores, precision), root

    @cached_property
    def _blocks(self) -> list[slice]:
        n_groups, n_classes = self.context.mix.shape
        return blocks(n_groups, (n_classes + 1) * len(self.spreads))

    def _prior(self, block: slice, own: Floats, parameters: Floats) -> Floats:
        return diagonal(own) + context_error(self.context.covariance(block), parameters)

    def _project(self, block: slice, matrices: Floats, vectors: Floats) -> tuple[Floats, Floats]:
        """Add up the groups' terms, as terms of the shared parameters."""
        own = design(self.context.log_ratio[block])
        rows = own.reshape(-1, own.shape[2])
        return rows.T @ (matrices @ own).reshape(rows.shape), vectors.ravel() @ rows

    def _posterior_root(self, information: Floats) -> Floats:
        """A triangular root of inv(information + diag(spreads**-2))."""
        scaled = information * np.outer(self.spreads, self.spreads)
        return self.spreads[:, None] * np.linalg.inv(np.linalg.cholesky(_plus_identity(scaled))).T


def _update_variances(
    effects: Floats, determined: Floats, scales: Floats, typical: Floats
) -> tuple[Floats, Floats]:
    """MacKay's rule: a variance is a sum of squares over the number of well-determined effects."""
    squares, number = (effects**2 / scales[:, None]).sum(axis=0), determined.sum(axis=0)
    pooled = ((squares / typical).sum() + _TYPICAL_WEIGHT) / (number.sum() + _TYPICAL_WEIGHT)
    variances = (squares + _POOLED_WEIGHT * pooled * typical) / (number + _POOLED_WEIGHT)
    distances = (effects**2 / variances).sum(axis=1)
    return variances, (distances + _TAIL_FREEDOM) / (determined.sum(axis=1) + _TAIL_FREEDOM)


def _effect_variances(scale: float, n_classes: int) -> Floats:
    return scale**2 * np.append(np.ones(n_classes), _TYPICAL_SLOPE_RATIO**2)


def _plus_identity(matrices: Floats) -> Floats:
    return matrices + np.eye(matrices.shape[-1])


def _shortened(steps: Floats) -> Floats:
    return steps / np.maximum(np.abs(steps).max(axis=-1, keepdims=True) / _LONGEST_STEP, 1)
