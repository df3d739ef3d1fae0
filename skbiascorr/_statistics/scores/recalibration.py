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
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import kl_div

from ..arrays import Floats, Indices, cross_table, row_maxima
from ..threads import add_up, map_in_threads
from .posterior_mode import BIAS, CROSS_TERM, SLOPE, Block, Prior, find_mode
from .regressors import N_SLOPES, Design, Regressors

# The prior variances before any evidence.
_SLOPE_VARIANCES = (0.05, 0.05, 0.5)
_BIAS_VARIANCE = 0.02
_CROSS_VARIANCE = 0.05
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


@dataclass(frozen=True, eq=False)
class Recalibration:
    """A fitted map from probabilities (n, j) to the posterior under equal class weights (n, k)."""

    design: Design
    coefficients: Floats
    swaps: Floats | None  # [x, l]: the share of class x among items that look like class l

    def __call__(self, probabilities: Floats) -> Floats:
        shares = self.design.class_shares
        posterior = np.empty((len(probabilities), len(shares)))
        swaps = None if self.swaps is None else self.swaps * shares / shares[:, None]

        def fill(block: slice) -> None:
            own = Regressors(self.design, probabilities[block]).softmax(self.coefficients)
            if swaps is not None:
                own = swaps @ own
                own /= own.sum(axis=0)
            posterior[block] = own.T

        map_in_threads(fill, self.design.blocks(len(probabilities)))
        return posterior

    def shifted(self, biases: Floats) -> "Recalibration":
        """With these added to the classes' logits."""
        coefficients = self.coefficients.copy()
        coefficients[N_SLOPES:].reshape(len(biases), -1)[:, 0] += biases
        return replace(self, coefficients=coefficients)


def fit_recalibration(
    probabilities: Floats,
    classes: Indices,
    n_classes: int,
    output_classes: Indices,
    weights: Floats | None = None,
) -> Recalibration:
    """Fit the recalibration to a test set.

    `output_classes` gives each column's class, or -1 for a column that is no class. A weight
    counts as that many items. The fitted posterior of the test set itself is the result's output
    times the design's `class_shares`, normalised.
    """
    n_items, n_columns = probabilities.shape
    weights = np.ones(n_items) if weights is None else weights
    counts = np.bincount(classes, weights, n_classes).astype(float)
    total = counts.sum()
    counts[counts == 0] = total / n_items / 2  # A class without items still needs a logarithm.
    if (n_cross_terms := n_classes * n_columns) > 2 * 2:
        crossed = n_cross_terms <= max(_CROSS_TERMS_PER_ITEM * total, _CROSS_TERMS_ALWAYS)
    else:
        crossed = total > _ITEMS_FOR_BINARY_CROSS_TERMS
    design = Design(output_classes, counts / counts.sum(), bool(crossed))

    parts = design.blocks(n_items)
    regressors = map_in_threads(lambda rows: Regressors(design, probabilities[rows]), parts)
    pieces = list(zip(regressors, parts, strict=True))

    def measure(piece: tuple[Regressors, slice]) -> tuple[Floats, float]:
        transforms, own = piece[0].transforms, weights[piece[1]] / total
        return transforms @ own, np.vdot(transforms[0] * own, transforms[0])

    # Probabilities that hardly vary, as under a heavy penalty, need a steep slope about their mean.
    means, squares = add_up(measure, pieces)
    spread = (squares - means[0] @ means[0]) / n_classes
    pivots = means / (1 + spread)
    prior = _prior(counts, 1 + design.crossed * n_columns, pivots[0], spread)

    def as_they_stand(piece: tuple[Regressors, slice]) -> Block:
        own, rows = piece
        own.transforms -= pivots[:, :, None]
        return Block.at(prior.centre, own, classes[rows], weights[rows])

    blocks = map_in_threads(as_they_stand, pieces)
    mode = find_mode(blocks, prior)
    if (start := _unforetold_swaps(blocks)) is not None:
        mode = min(mode, find_mode(blocks, prior, start), key=lambda found: found.criterion)
    biases = -mode.coefficients[:N_SLOPES] @ pivots - np.log(design.class_shares)
    return Recalibration(design, mode.coefficients, mode.swaps).shifted(biases)


def _prior(counts: Floats, n_terms: int, pivots: Floats, spread: float) -> Prior:
    """`pivots` were taken from the log-probabilities, and `spread` is their variance."""
    n_classes, mean = len(counts), counts.sum() / len(counts)
    kinds = np.full(N_SLOPES + n_classes * n_terms, CROSS_TERM)
    kinds[:N_SLOPES], kinds[N_SLOPES::n_terms] = SLOPE, BIAS
    centre = np.zeros(len(kinds))
    centre[0] = 1
    # Probabilities are right for the training mix, which is unknown. Take it to be the test set's
    # mix, shrunk towards an even one as far as chance explains the difference (James and Stein).
    chi_square = (counts - mean) @ (counts - mean) / mean
    evenness = (n_classes - 1) / max(chi_square, n_classes - 1, 1)
    centre[N_SLOPES::n_terms] = evenness * np.log(counts / mean) + pivots
    variances = np.where(kinds == BIAS, _BIAS_VARIANCE, _CROSS_VARIANCE)
    variances[:N_SLOPES] = _SLOPE_VARIANCES
    variances[0] *= 1 + max(spread, _LEAST_SPREAD) ** -2
    return Prior(centre, variances, kinds)


def _unforetold_swaps(blocks: Sequence[Block]) -> Floats | None:
    """A start for the swaps: half of any errors far beyond those that the scores foretell."""
    identity = np.eye(len(blocks[0].fitted))

    def tabulate(block: Block) -> tuple[Floats, Floats]:
        likeliest = row_maxima(block.fitted.T)[0]
        seen = cross_table(block.classes, likeliest, identity.shape, block.weights)
        return seen, block.weighted @ identity.take(likeliest, axis=0)

    seen, foretold = add_up(tabulate, blocks)
    excess = np.maximum(seen - foretold, 0) * (1 - identity)
    # Poisson's deviance, as the counts are too small for a normal approximation.
    excess *= 2 * kl_div(seen, foretold) > _SWAP_SURPRISE**2
    if not excess.any():
        return None
    swaps = excess / 2 / np.maximum(seen.sum(axis=0), 1)
    return swaps + identity * (1 - swaps.sum(axis=0))
