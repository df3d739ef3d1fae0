"""Turn a classifier's probabilities into a posterior under equal class weights.

The model is a multinomial logistic regression on the test set. A class's logit is the sum of

- three transforms of its own probability, with slopes that all classes share,
- a bias,
- the square root of every column, each with its own coefficient (the cross terms).

Each of the three groups has a normal prior, centred on "the probabilities are right as they
stand", whose variance is chosen by the evidence (MacKay's update of a Laplace approximation). So
scores that the test set bears out are left alone, and bad ones are relearnt.

Some classifiers confidently take one class for another, which no smooth map can express. So the
regression gives the class that an item looks like, and a matrix of swaps the class that it is
(Bootkrajang and Kaban 2012). It is the identity unless the test set shows such errors.

Inside, arrays have classes in rows and items in columns, which makes sums over classes fast.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import kl_div

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]

_N_SLOPES = 3
# The prior variances before any evidence, and how many well-determined coefficients they are worth.
_SLOPE_VARIANCES = (0.05, 0.05, 0.5)
_BIAS_VARIANCE = 0.02
_CROSS_VARIANCE = 0.05
_HYPERPRIOR_STRENGTH = 1.0
# Probability spread over all classes before taking logarithms, since forests output exact zeros.
_SMOOTHING = 0.002
# The fit stops well inside its own sampling error. Going on takes twice as long and gains nothing.
_STEP_TOLERANCE = 0.05  # A step's mean square, in posterior standard deviations.
_VARIANCE_TOLERANCE = 0.3  # The change in the logarithm of a prior variance.
_SWAP_TOLERANCE = 0.005  # The change in a share of swapped items.
_MAX_STEPS = 50
_MAX_CONJUGATE_STEPS = 6
_MAX_HALVINGS = 30
_CONJUGATE_TOLERANCE = 0.03  # The share of the residual that may remain; the next step mends it.
# Standard deviations by which an error must exceed what the scores foretell. This only decides
# whether swaps are tried, as the information criterion decides whether they are kept.
_SWAP_SURPRISE = 3
# Far more cross terms than items say nothing, but a small model is always worth fitting.
_CROSS_TERMS_PER_ITEM = 2
_CROSS_TERMS_ALWAYS = 200
# With two columns they add only a response that is the same at both ends of the scale, which is
# rare and takes this many items to learn.
_ITEMS_FOR_BINARY_CROSS_TERMS = 500
_LEAST_SPREAD = 1e-5  # Of the log-probabilities, so that constant ones get a finite prior.
_BLOCK_CELLS = 2**14  # Small enough for a block's temporaries to stay in the processor's cache.


@dataclass(frozen=True, eq=False)
class Recalibration:
    """A fitted map from probabilities (n, j) to the posterior under equal class weights (n, k)."""

    output_classes: Integers
    class_shares: Floats
    slopes: Floats
    biases: Floats
    cross_terms: Floats  # (k, j), or (k, 0) where the model has none
    swaps: Floats | None  # [x, l]: the share of class x among items that look like class l

    def __call__(self, probabilities: NDArray[np.floating]) -> Floats:
        posterior = np.empty((len(self.biases), len(probabilities)))
        block_size = max(_BLOCK_CELLS // len(self.biases), 64)
        crossed = self.cross_terms.size > 0
        for start in range(0, len(probabilities), block_size):
            block = slice(start, start + block_size)
            design = _Design(probabilities[block], self.output_classes, self.class_shares, crossed)
            logits = design.logits(self.slopes, self.biases, self.cross_terms)
            posterior[:, block] = _softmax_in_place(logits)
        if self.swaps is not None:
            posterior = (self.swaps * self.class_shares / self.class_shares[:, None]) @ posterior
            posterior /= posterior.sum(axis=0)
        return posterior.T


def fit_recalibration(
    probabilities: NDArray[np.floating],
    classes: Integers,
    n_classes: int,
    output_classes: Integers,
    weights: Floats | None = None,
) -> Recalibration:
    """Fit the recalibration to a test set.

    `output_classes` gives each column's class, or -1 for a column that is no class. A weight
    counts as that many items. The fitted posterior of the test set itself is the result's output
    times `class_shares`, normalised.
    """
    n_items, n_columns = probabilities.shape
    weights = np.ones(n_items) if weights is None else weights
    counts = np.bincount(classes, weights, n_classes)
    counts[counts == 0] = weights.mean() / 2  # A class without items still needs a logarithm.
    shares = counts / counts.sum()
    if (n_cross_terms := n_classes * n_columns) > 2 * 2:
        crossed = n_cross_terms <= max(_CROSS_TERMS_PER_ITEM * weights.sum(), _CROSS_TERMS_ALWAYS)
    else:
        crossed = weights.sum() > _ITEMS_FOR_BINARY_CROSS_TERMS
    design = _Design(probabilities, output_classes, shares, crossed)

    centre = np.zeros(_N_SLOPES + n_classes + crossed * n_classes * n_columns)
    slopes, biases, _ = design.split(centre)
    slopes[0] = 1
    # Probabilities are right for the training mix, which is unknown. Take it to be the test set's
    # mix, shrunk towards an even one as far as chance explains the difference (James and Stein).
    chi_square = np.sum((counts - counts.mean()) ** 2) / counts.mean()
    biases[:] = (n_classes - 1) / max(chi_square, n_classes - 1, 1) * np.log(n_classes * shares)

    # Probabilities that hardly vary, as under a heavy penalty, need a steep slope about their mean.
    means = design.transforms @ weights / weights.sum()
    spread = np.mean(design.transforms[0] ** 2 @ weights / weights.sum() - means[0] ** 2)
    pivots = means / (1 + spread)
    design.transforms -= pivots[:, :, None]
    biases += pivots[0]
    variances = np.full_like(centre, _CROSS_VARIANCE)
    variances[:_N_SLOPES] = _SLOPE_VARIANCES
    variances[0] *= 1 + max(spread, _LEAST_SPREAD) ** -2
    variances[_N_SLOPES : _N_SLOPES + n_classes] = _BIAS_VARIANCE

    labels = np.zeros((n_classes, n_items))
    labels[classes, np.arange(n_items)] = weights
    as_they_stand = _softmax_in_place(design.logits(*design.split(centre)))
    fit = partial(_maximise_posterior, design, classes, labels, centre, variances)
    fits = [fit(as_they_stand, None)]
    if (start := _unforetold_swaps(as_they_stand, labels, weights)) is not None:
        fits.append(fit(as_they_stand, start))
    _, coefficients, swaps = min(fits, key=lambda found: found[0])
    slopes, biases, cross_terms = design.split(coefficients)
    biases = biases - slopes @ pivots - np.log(shares)
    return Recalibration(output_classes, shares, slopes, biases, cross_terms, swaps)


class _Design:
    """The regressors of some items, as a linear map from coefficients to logits."""

    def __init__(
        self,
        probabilities: NDArray[np.floating],
        output_classes: Integers,
        class_shares: Floats,
        crossed: bool,
    ) -> None:
        n_classes = len(class_shares)
        self.transforms = np.empty((_N_SLOPES, n_classes, len(probabilities)))
        logarithm, tail, own = self.transforms
        own_columns = output_classes == np.arange(n_classes)[:, None]
        if own_columns.shape == (n_classes, n_classes) and own_columns.diagonal().all():
            own[:] = probabilities.T
            columns = own
        else:
            columns = probabilities.T.astype(float)
            # The classifier says nothing of a class that has no column, so it keeps its share.
            own[:] = own_columns @ columns + (class_shares * ~own_columns.any(axis=1))[:, None]
        np.log(np.add(own, _SMOOTHING / n_classes, out=logarithm), out=logarithm)
        # -log(1 - log(p)) tells 1e-10 from 1e-100, as naive Bayes needs, yet stays small.
        np.log(np.maximum(own, 1e-300, out=tail), out=tail)
        np.negative(np.log(np.subtract(1, tail, out=tail), out=tail), out=tail)
        self.roots = np.sqrt(columns if crossed else columns[:0])
        self.flat_transforms = self.transforms.reshape(_N_SLOPES, -1)
        self.n_classes = n_classes

    def split(self, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        """Return views of the slopes, the biases and the cross terms."""
        end = _N_SLOPES + self.n_classes
        cross_terms = coefficients[end:].reshape(self.n_classes, len(self.roots))
        return coefficients[:_N_SLOPES], coefficients[_N_SLOPES:end], cross_terms

    def logits(self, slopes: Floats, biases: Floats, cross_terms: Floats) -> Floats:
        logits = (slopes @ self.flat_transforms).reshape(self.n_classes, -1)
        logits += biases[:, None]
        if cross_terms.size:
            logits += cross_terms @ self.roots
        return logits

    def gradient(self, by_logit: Floats) -> Floats:
        """Carry derivatives by the logits back to the coefficients."""
        by_slope = self.flat_transforms @ by_logit.ravel()
        return np.concatenate([by_slope, by_logit.sum(axis=1), (by_logit @ self.roots.T).ravel()])

    def information(self, fitted: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Return the Hessian's block for slopes and biases, and its diagonal for cross terms."""
        weighted = fitted * weights
        block = np.empty((_N_SLOPES + self.n_classes,) * 2)
        block[_N_SLOPES:, _N_SLOPES:] = np.diag(weighted.sum(axis=1)) - weighted @ fitted.T
        for slope, transform in enumerate(self.transforms):
            deviations = transform - np.einsum("xi,xi->i", transform, fitted)
            deviations *= weighted
            block[slope, :_N_SLOPES] = self.flat_transforms @ deviations.ravel()
            block[slope, _N_SLOPES:] = block[_N_SLOPES:, slope] = deviations.sum(axis=1)
        weighted *= 1 - fitted
        return block, (weighted @ (self.roots**2).T).ravel()


def _maximise_posterior(
    design: _Design,
    classes: Integers,
    labels: Floats,
    centre: Floats,
    initial_variances: Floats,
    fitted: Floats,
    swaps: Floats | None,
) -> tuple[float, Floats, Floats | None]:
    """Return the fit's information criterion (Akaike's, halved), its coefficients and its swaps.

    Damped Newton steps for the coefficients alternate with updates of their prior variances, and
    with EM steps for the swaps. `labels` is each item's weight, in the row of its class.
    """
    groups = np.repeat(np.arange(3), [part.size for part in design.split(centre)])
    true_cells = classes, np.arange(len(classes))
    weights = labels[true_cells]

    def fit(shift: Floats) -> Floats:
        return _softmax_in_place(design.logits(*design.split(centre + shift)))

    def loss_of(fitted: Floats) -> float:
        own = fitted[true_cells] if swaps is None else (fitted * swaps[classes].T).sum(axis=0)
        return -float(weights @ np.log(own + 1e-300))

    def looks(fitted: Floats) -> Floats:
        """The weighted probability that each item looks like each class, given its label."""
        if swaps is None:
            return labels
        joint = fitted * swaps[classes].T
        return joint * (weights / (joint.sum(axis=0) + 1e-300))

    shift, inflation = np.zeros_like(centre), np.ones(3)
    for _ in range(_MAX_STEPS):
        precisions = 1 / (initial_variances * inflation[groups])
        gradient = design.gradient(fitted * weights - looks(fitted)) + precisions * shift
        step, variances = _newton_step(design, fitted, weights, precisions, gradient)

        loss = loss_of(fitted)
        ceiling = loss + precisions @ shift**2 / 2 + 1e-9 * (1 + loss)
        for length in 0.5 ** np.arange(_MAX_HALVINGS):
            trial = shift - length * step
            fitted = fit(trial)
            if loss_of(fitted) + precisions @ trial**2 / 2 <= ceiling:
                break
        shift = trial

        # MacKay: a group's variance is its sum of squares over the coefficients that the data fix.
        spread = np.bincount(groups, shift**2 / initial_variances, 3)
        well_determined = np.bincount(groups, 1 - precisions * variances, 3)
        previous = inflation
        inflation = (spread + _HYPERPRIOR_STRENGTH) / (well_determined + _HYPERPRIOR_STRENGTH)
        settled = np.abs(np.log(inflation / previous)).max() < _VARIANCE_TOLERANCE
        if swaps is not None:
            counts = (labels > 0) @ looks(fitted).T + 1e-9 * np.eye(len(swaps))
            earlier, swaps = swaps, counts / counts.sum(axis=0)
            settled &= np.abs(swaps - earlier).max() < _SWAP_TOLERANCE
        if settled and step @ gradient < _STEP_TOLERANCE * len(centre):
            break
    n_swaps = 0 if swaps is None else np.count_nonzero(swaps) - len(swaps)
    return loss_of(fitted) + well_determined.sum() + n_swaps, centre + shift, swaps


def _unforetold_swaps(fitted: Floats, labels: Floats, weights: Floats) -> Floats | None:
    """A start for the swaps: half of any errors far beyond those that the scores foretell."""
    identity = np.eye(len(fitted))
    likeliest = identity[fitted.argmax(axis=0)]
    seen, foretold = labels @ likeliest, (fitted * weights) @ likeliest
    excess = np.maximum(seen - foretold, 0) * (1 - identity)
    # Poisson's deviance, as the counts are too small for a normal approximation.
    excess *= 2 * kl_div(seen, foretold) > _SWAP_SURPRISE**2
    if not excess.any():
        return None
    swaps = excess / 2 / np.maximum(seen.sum(axis=0), 1)
    return swaps + identity * (1 - swaps.sum(axis=0))


def _newton_step(
    design: _Design, fitted: Floats, weights: Floats, precisions: Floats, gradient: Floats
) -> tuple[Floats, Floats]:
    """Return Newton's step, and the approximate posterior variance of each coefficient."""
    block, diagonal = design.information(fitted, weights)
    end = len(block)
    covariance = np.linalg.inv(block + np.diag(precisions[:end]))
    variances: Floats = np.concatenate([covariance.diagonal(), 1 / (diagonal + precisions[end:])])

    def precondition(vector: Floats) -> Floats:
        return np.concatenate([covariance @ vector[:end], variances[end:] * vector[end:]])

    direction = precondition(gradient)
    if not diagonal.size:
        return direction, variances
    # The cross terms' Hessian is too costly for each step, so solve by conjugate gradients.
    step, residual = np.zeros_like(gradient), gradient
    norm = first_norm = residual @ direction
    for _ in range(_MAX_CONJUGATE_STEPS):
        if norm <= _CONJUGATE_TOLERANCE * first_norm:
            break
        change = design.logits(*design.split(direction))
        change -= np.einsum("xi,xi->i", change, fitted)
        change *= fitted
        change *= weights
        curved = design.gradient(change) + precisions * direction
        length = norm / (direction @ curved)
        step, residual = step + length * direction, residual - length * curved
        preconditioned = precondition(residual)
        previous_norm, norm = norm, residual @ preconditioned
        direction = preconditioned + norm / previous_norm * direction
    return step, variances


def _softmax_in_place(logits: Floats) -> Floats:
    logits -= logits.max(axis=0)
    np.exp(logits, out=logits)
    logits *= 1 / logits.sum(axis=0)
    return logits
