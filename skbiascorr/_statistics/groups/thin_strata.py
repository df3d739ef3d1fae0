"""Top up the strata that have too few test items, as far as the mixed model lets them borrow."""

from dataclasses import replace

import numpy as np

from ..arrays import Flags, Floats, Indices, ratio
from ..samples import LabelledSample
from ..solving import left_inverse
from .context import Context
from .fitting import fit_groups
from .mixed_model import ModelledGroups
from .rows import Rows, fit_rows

_ENOUGH = 10  # test items of a class that a stratum needs to stand alone
_PLENTY = 1e3  # items fix a cell's odds; the far larger numbers that a plan tries upset the fit
_STRATUM_EFFECT = 1.0  # the prior scale of u: strata are named because they move the error rates


def split_strata(sample: LabelledSample, n_strata: int) -> list[LabelledSample]:
    """Each stratum's test items, with the whole test set's added where they are too few."""
    assert sample.strata is not None
    members = [sample.strata == stratum for stratum in range(n_strata)]
    owns = [sample.select(is_own) for is_own in members]
    sizes = np.array([own.kish_sizes for own in owns])
    needs = np.maximum(1 - sizes / _ENOUGH, 0)
    is_deficient = np.array([_is_deficient(own, sample) for own in owns])
    if not (needs.any() or is_deficient.any()):
        return owns

    error_odds, worth = _predict_errors(sample, n_strata)
    # Every borrower shares the noise of the pooled rates.
    n_borrowers = 1 + ((needs > 0) & sizes.any(axis=1, keepdims=True)).sum(axis=0)
    worth = 1 / (1 / worth + n_borrowers / sample.sizes)
    borrowed = np.maximum(needs * np.maximum(worth, _ENOUGH), is_deficient[:, None])
    return [
        _topped_up(own, is_own, sample, *parts) if parts[0].any() else own
        for own, is_own, *parts in zip(owns, members, borrowed, worth, error_odds, strict=True)
    ]


def _is_deficient(own: LabelledSample, sample: LabelledSample) -> bool:
    """Whether a stratum lacks an output of the whole, or cannot tell its classes apart."""
    if (own.confusion.any(axis=0) != sample.confusion.any(axis=0)).any():
        return True
    return bool(own.class_mass.all()) and left_inverse(own.rates[None])[1] is not None


def _predict_errors(sample: LabelledSample, n_strata: int) -> tuple[Floats, Floats]:
    """Each stratum's odds of error in each class, over the pooled odds, and their worth in items.

    The model's two classes are a right and a wrong output. A first fit gives each stratum an
    effect, and a second tells how far its single classes stray from that.
    """
    assert sample.strata is not None
    n_classes, is_wrong = sample.shape[0], (sample.classes != sample.outputs).astype(np.intp)
    cells = sample.strata * np.intp(n_classes) + sample.classes
    counts = np.bincount(2 * cells + is_wrong, sample.effective_counts, 2 * n_strata * n_classes)
    pairs = counts.reshape(-1, 2)
    cell_counts = (pairs / np.maximum(pairs.sum(axis=1, keepdims=True) / _PLENTY, 1)).ravel()
    by_class = cell_counts.reshape(n_strata, n_classes, 2).sum(axis=0) + 0.5
    pooled = np.tile(by_class / by_class.sum(axis=1, keepdims=True), (n_strata, 1))

    def fit(reference: Floats, groups: Indices, **prior: float) -> tuple[ModelledGroups, Floats]:
        rows = Rows(reference.repeat(2, axis=0), groups.repeat(2), cell_counts)
        no_context = np.zeros((groups[-1] + 1, 2))
        context = Context.of_arrays(no_context, no_context, no_context[..., None] * np.zeros(2))
        model = fit_groups(np.arange(len(counts)) % 2, rows, context, **prior)
        return model.own_groups(), model.mixture.shares @ model.mixture.variances

    strata = np.arange(len(pooled)) // n_classes
    modelled, _ = fit(pooled, strata, typical_effect=_STRATUM_EFFECT)
    fitted = fit_rows(Rows(pooled, strata, cell_counts), modelled.coefficients()).probabilities
    fitted = np.where(counts.reshape(n_strata, -1).sum(axis=1)[strata, None] > 0, fitted, pooled)
    _, of_cells = fit(fitted, np.arange(len(pooled)))

    # The log odds of error are (-1, 1, the pooled log odds) times a stratum's coefficients.
    pooled_odds, odds = (rates[:, 1] / rates[:, 0] for rates in (pooled, fitted))
    gradient = np.column_stack([np.tile([-1, 1], (len(odds), 1)), np.log(pooled_odds)])
    covariance = modelled.effects(np.arange(n_strata)).covariance
    variance = np.einsum("ia,iab,ib->i", gradient, covariance[strata], gradient)
    variance += gradient**2 @ of_cells
    worth = 1 / (variance * fitted.prod(axis=1))
    return (odds / pooled_odds).reshape(n_strata, -1), worth.reshape(n_strata, -1)


def _topped_up(
    own: LabelledSample,
    is_own: Flags,
    sample: LabelledSample,
    borrowed: Floats,
    worth: Floats,
    error_odds: Floats,
) -> LabelledSample:
    """Add `borrowed` items of each class, with the pooled errors at the stratum's own odds."""
    item_weight = ratio(own.class_mass, own.kish_sizes, 1.0)
    tilt = np.where(sample.classes == sample.outputs, 1, error_odds[sample.classes])
    tilted_mass = np.bincount(sample.classes, tilt * sample.mass)
    share = is_own + tilt * (borrowed * item_weight / tilted_mass)[sample.classes]
    weights = share if sample.weights is None else share * sample.weights
    worth = own.kish_sizes + np.minimum(borrowed, worth)
    return replace(sample, weights=weights, worth=worth).select(share > 0)
