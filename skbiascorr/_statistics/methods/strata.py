"""Correct each stratum with its own error rates, and add them up."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import Flags, Floats, Indices, ratio
from ..drift import Misfit
from ..limits import Linear, add_independent
from ..samples import LabelledSample
from ..solving import left_inverse
from ..target import Items
from .estimate import Estimate

_ENOUGH = 10  # test items of a class that a stratum needs to stand alone
_UNKNOWN_SPREAD = 1 / 3  # the intraclass correlation of error rates that could be anything


def split_strata(sample: LabelledSample, n_strata: int) -> list[LabelledSample]:
    """Each stratum's test items, topped up from the whole test set where they are too few."""
    assert sample.strata is not None
    members = [sample.strata == stratum for stratum in range(n_strata)]
    owns = [replace(sample.select(is_own), worth=None) for is_own in members]
    seen = [own for own in owns if own.class_mass.any()]
    spread = _spread_of_rates(seen)
    n_borrowers = 1 + np.sum([own.kish_sizes < _ENOUGH for own in seen], axis=0)
    # A stratum's rates differ from the pooled ones, whose noise every borrower shares.
    pooled_worth = 1 / (spread / (1 - spread) + n_borrowers / sample.sizes)
    return [
        _topped_up(own, is_own, sample, pooled_worth)
        for own, is_own in zip(owns, members, strict=True)
    ]


def _spread_of_rates(strata: Sequence[LabelledSample]) -> float:
    """The intraclass correlation of errors within strata, by analysis of variance in each class."""
    sizes = np.array([own.kish_sizes for own in strata])
    recalls = np.array([ratio(own.confusion.diagonal(), own.class_mass) for own in strata])
    total = sizes.sum(axis=0)
    recall = (sizes * recalls).sum(axis=0) / total
    variance, freedom = recall * (1 - recall), (sizes > 0).sum(axis=0) - 1
    excess = (sizes * (recalls - recall) ** 2).sum() - variance @ freedom
    most = variance @ (total - (sizes**2).sum(axis=0) / total - freedom)
    measured = float(np.clip(ratio(excess, most, np.inf), 0, _UNKNOWN_SPREAD))
    # One imaginary stratum keeps a few similar ones from vouching for the next.
    return ((len(strata) - 1) * measured + _UNKNOWN_SPREAD) / len(strata)


def _topped_up(
    own: LabelledSample, is_own: Flags, sample: LabelledSample, pooled_worth: Floats
) -> LabelledSample:
    """The pooled rates tell as much of a stratum as `pooled_worth` items of each class would."""
    sizes = own.kish_sizes
    borrowed = np.maximum(1 - sizes / _ENOUGH, 0) * np.maximum(pooled_worth, _ENOUGH)
    lacks_an_output = (own.confusion.any(axis=0) != sample.confusion.any(axis=0)).any()
    if lacks_an_output or (own.class_mass.all() and left_inverse(own.rates[None])[1] is not None):
        borrowed = np.maximum(borrowed, 1)
    if not borrowed.any():
        return own

    item_weight = ratio(own.class_mass, sizes, 1.0)
    tilt = np.where(sample.classes == sample.outputs, 1, _error_odds_ratio(own, sample))
    tilted_mass = np.bincount(sample.classes, tilt * sample.mass)
    share = is_own + tilt * (borrowed * item_weight / tilted_mass)[sample.classes]
    weights = share if sample.weights is None else share * sample.weights
    worth = sizes + np.minimum(borrowed, pooled_worth)
    return replace(sample, weights=weights, worth=worth).select(share > 0)


def _error_odds_ratio(own: LabelledSample, sample: LabelledSample) -> float:
    """How much harder a stratum is than the whole, which its classes together tell quite well."""
    sizes = own.kish_sizes
    hits = sizes @ ratio(own.confusion.diagonal(), own.class_mass)
    due = sizes @ sample.rates.diagonal()
    # One imaginary item of each kind keeps the ratio near 1 where there is little to go on.
    return float((sizes.sum() - hits + 1) / (sizes.sum() - due + 1) * (due + 1) / (hits + 1))


class Stratified(Estimate):
    """The sum of independent estimates."""

    def __init__(self, parts: Sequence[Estimate]) -> None:
        self._parts = parts
        self.output_counts = np.sum([part.output_counts for part in parts], axis=0)
        self.sizes = np.sum([part.sizes for part in parts], axis=0)
        self.unconstrained = np.sum([part.unconstrained for part in parts], axis=0)
        squares = np.sum([part.item_size * part.total for part in parts], axis=0)
        self.item_size = ratio(squares, self.total, 1.0)
        self.confounded = np.any([part.confounded & part.total.any() for part in parts], axis=0)

    @cached_property
    def decomposition(self) -> Floats:
        return np.sum([part.decomposition for part in self._parts], axis=0)

    @property
    def stratum_decompositions(self) -> Floats:
        return np.stack([part.decomposition for part in self._parts], axis=1)

    @property
    def error_rates(self) -> Floats:
        return self._mixed([part.error_rates for part in self._parts])

    @property
    def raw_covariance(self) -> Floats:
        return np.sum([part.raw_covariance for part in self._parts], axis=0)

    @property
    def population_unit(self) -> Floats:
        return self._mixed([part.population_unit[..., None] for part in self._parts])[..., 0]

    def errors(
        self, group_weights: Floats | None, class_weights: Floats | None, population: bool
    ) -> Linear:
        parts = [part.errors(group_weights, class_weights, population) for part in self._parts]
        errors = add_independent(parts)
        if group_weights is not None:
            return errors
        # Clipping each stratum at zero inflates a rare class, so centre on the unclipped sum.
        sizes = np.clip(self.unconstrained, 0, self.total)
        return errors._replace(estimate=sizes if class_weights is None else sizes @ class_weights.T)

    def cell_errors(self, population: bool) -> Linear:
        return add_independent([part.cell_errors(population) for part in self._parts])

    def rates(self, population: bool) -> Linear:
        pairs = zip(self._parts, self._shares, strict=True)
        return add_independent([part.rates(population).times(share) for part, share in pairs])

    def size_bounds(self, z: float, population: bool) -> Floats:
        if population:  # whose strata may have other sizes
            return np.stack([np.zeros_like(self.total), self.total])
        return np.sum([part.size_bounds(z, population) for part in self._parts], axis=0)

    def item_probabilities(self, items: Items, rows: Indices) -> Floats:
        probabilities = np.empty((len(rows), self.sizes.shape[1]))
        strata = items.block_of_item[rows] % len(self._parts)
        for stratum, part in enumerate(self._parts):
            own = strata == stratum
            probabilities[own] = part.item_probabilities(items, rows[own])
        return probabilities

    def misfit(self, exact: bool) -> Misfit | None:
        misfits = [misfit for part in self._parts if (misfit := part.misfit(exact)) is not None]
        if not misfits:
            return None
        chi_squares, freedoms, test_shares = np.swapaxes(misfits, 0, 1)
        return Misfit(chi_squares.sum(axis=0), freedoms.sum(axis=0), test_shares.max(axis=0))

    @cached_property
    def _shares(self) -> Floats:
        """Each stratum's share of each class, (strata, groups, classes, 1)."""
        sizes = np.array([part.sizes for part in self._parts])
        return ratio(sizes, self.sizes, 1 / len(sizes))[..., None]

    def _mixed(self, values: Sequence[Floats]) -> Floats:
        return (self._shares * np.array(values)).sum(axis=0)
