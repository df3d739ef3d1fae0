"""Fit the mixed model of natural groups to the labels that each design has."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats, Indices, cross_table, ratio, row_maxima, sum_by
from ..design_effects import Clustering, labelled_clustering
from ..drift import Binning, Misfit
from ..groups.context import (
    Context,
    concentration,
    group_context,
    label_shift_prior,
    overall_shift,
    sampled_alike,
)
from ..groups.fitting import fit_groups, label_shift_log_odds
from ..groups.group_sizes import OwnLabels
from ..groups.mixed_model import GroupModel, ModelledGroups, TypicalGroups
from ..groups.reference import Reference, learn_reference
from ..groups.rows import Rows, fit_rows
from ..samples import LabelledSample
from ..target import Target
from .natural_groups import NaturalGroups

_CELL_PRIOR = 0.01  # items in each cell, so that one without labels is like the rest of its output
_RATE_PRIOR = 10  # labels at the overall rate, lest a group's few weights cancel themselves
_OWN_SHARE = 0.9  # of those are of the class that was output; the rest leave no class impossible


class Keyed(NamedTuple):
    estimate: NaturalGroups
    log_odds: float  # that only the class mix changes between groups
    is_odd: Flags  # the groups whose own labels say otherwise


def pool_audit(sample: LabelledSample, target: Target) -> NaturalGroups:
    """`sample` is the audited part of the target, with its groups and strata."""
    (items,), (n_groups, n_strata, n_outputs) = target.folds, target.tally.counts.shape
    assert sample.groups is not None
    expansion = _relative_expansion(sample)
    drawn = replace(sample, weights=sample.mass * expansion)
    # The model allows for chances that follow the scores, but not for those of the user's design.
    is_weighted = items.expansion is not None
    reference = learn_reference(drawn if is_weighted else sample, n_strata, calibrated=False)
    groups, kinds = np.divmod(items.cells, n_strata * n_outputs)
    cells, n_bins = kinds, 1
    if sample.scores is not None and items.scores is not None:
        binning = Binning.learn(sample.outputs, row_maxima(sample.scores)[1], n_outputs)
        n_bins = binning.n_bins // n_outputs
        cells = kinds * n_bins + binning(items.outputs, row_maxima(items.scores)[1]) % n_bins
    n_cells = n_strata * n_outputs * n_bins
    item_size = target.tally.item_size
    weights = (1 if items.weights is None else items.weights) / item_size[groups, 0]
    joint = sum_by(cells, n_cells, reference(kinds, items.scores), weights)
    counts = cross_table(groups, cells, (n_groups, n_cells), weights)
    context = group_context(counts, joint + _prior(reference, n_bins, sample)).stored()

    labelled_kinds = sample.kinds(sample.outputs, n_outputs)
    # Groups are audited at their own rates, so weights count only within each.
    mass, squares = (np.bincount(sample.groups, sample.mass**k, n_groups) for k in (1, 2))
    rows = Rows(
        reference(labelled_kinds, sample.scores),
        sample.groups,
        sample.mass * ratio(mass, squares)[sample.groups],
    )
    if is_weighted:
        rows = rows._replace(
            counts=rows.counts * expansion * expansion.sum() / (expansion @ expansion)
        )
    model, rows, clustering = _fit(sample, rows, context)
    modelled = model.own_groups()

    # An audit that reaches every kind of a group is post-stratified, which undoes the preference
    # of `select_audit` for rare outputs. That function draws evenly where it cannot reach them all.
    shape = n_groups, n_strata * n_outputs
    known, labelled = (
        cross_table(sample.groups, labelled_kinds, shape, own.mass).reshape(items.shape)
        for own in (sample, drawn)
    )
    rest = np.maximum(target.tally.counts - known, 0)
    even = ratio(rest.sum(axis=2, keepdims=True), labelled.sum(axis=2, keepdims=True))
    complete = ((labelled > 0) | (rest == 0)).all(axis=2, keepdims=True)
    expansion = np.where(complete, ratio(rest, labelled), even).reshape(n_groups, -1)
    expanded = _expanded(rows, drawn, expansion[sample.groups, labelled_kinds], clustering)
    own = OwnLabels(sample.classes, expanded, modelled)
    return _described(
        NaturalGroups(target, reference, modelled, _labels(sample), own, clustering), model
    )


def use_keys(sample: LabelledSample, target: Target, calibrated: bool, inside: bool) -> Keyed:
    """For a test set with keys. `inside` says that its items are among the target's."""
    assert sample.keys is not None
    n_groups, n_strata, n_outputs = target.tally.counts.shape
    n_keys = int(sample.keys.max()) + 1
    matches = np.full(n_groups, -1) if target.matches is None else target.matches
    matches = np.where(matches < n_keys, matches, -1)  # the last keys may have had no weight
    reference = learn_reference(sample, n_strata, calibrated)
    kinds = sample.kinds(sample.outputs, n_outputs)
    rows = Rows(reference(kinds, sample.scores), sample.keys, sample.effective_counts)
    cells, counts, joint = _cells(sample, target, reference, rows)
    test_counts = cross_table(sample.keys, cells, (n_keys, len(joint)), rows.counts)
    test_context = group_context(test_counts, joint, concentration(test_counts, joint))

    # Test items that are a random sample of a target group are fitted in that group's context.
    alike = matches >= 0
    if not inside:
        alike[matches >= 0] = sampled_alike(test_counts[matches[alike]], counts[alike])
        counts[alike] += test_counts[matches[alike]]
    context = group_context(counts, joint)
    test_context = test_context.overwritten(matches[alike], context, np.flatnonzero(alike))
    model, rows, clustering = _fit(sample, rows, test_context)
    shift = overall_shift(test_context, context, matches)
    modelled = ModelledGroups(model, context, matches, alike, shift)

    own = _matched_labels(sample, target, matches, model, rows, clustering)
    estimate = NaturalGroups(target, reference, modelled, _labels(sample), own, clustering)
    test_outputs = cross_table(sample.keys, sample.outputs, (n_keys, n_outputs), rows.counts)
    log_odds = label_shift_prior(test_outputs, target.output_counts)
    log_odds += label_shift_log_odds(model, sample.classes, rows)
    return Keyed(_described(estimate, model), log_odds, model.odd_groups(matches))


def assume_typical(sample: LabelledSample, target: Target, misfit: Misfit) -> NaturalGroups:
    """For a test set without keys: groups like those that real data shows."""
    _, n_strata, n_outputs = target.tally.counts.shape
    reference = learn_reference(sample, n_strata, calibrated=True)
    probabilities = reference(sample.kinds(sample.outputs, n_outputs), sample.scores)
    rows = Rows(probabilities, np.zeros_like(sample.classes), sample.effective_counts)
    context = group_context(*_cells(sample, target, reference, rows)[1:])
    severity = misfit.severity(target.output_counts.sum(axis=1) / target.tally.item_size[:, 0])
    return NaturalGroups(target, reference, TypicalGroups(context, severity), _labels(sample))


def _relative_expansion(sample: LabelledSample) -> Floats:
    """An audit's expansion over the mean of its group, as groups may have their own rates."""
    if sample.expansion is None or sample.groups is None:
        return np.ones(len(sample.classes))
    sums = np.bincount(sample.groups, sample.expansion) + _RATE_PRIOR * sample.expansion.mean()
    return sample.expansion * ((np.bincount(sample.groups) + _RATE_PRIOR) / sums)[sample.groups]


def _matched_labels(
    sample: LabelledSample,
    target: Target,
    matches: Indices,
    model: GroupModel,
    rows: Rows,
    clustering: Clustering | None,
) -> OwnLabels:
    """The test rows whose key is a target group's, weighted up to the size of that group."""
    group_of_key = np.full(len(model.scales) + 1, -1)
    group_of_key[matches] = np.arange(len(matches))
    groups, mass = group_of_key[rows.groups], np.bincount(rows.groups, sample.mass)
    expansion = target.output_counts.sum(axis=1)[groups] / mass[rows.groups]
    expanded = _expanded(rows._replace(groups=groups), sample, expansion, clustering)
    matched = np.flatnonzero(groups >= 0)
    return OwnLabels(sample.classes[matched], expanded.select(matched), model.own_groups(matches))


def _cells(
    sample: LabelledSample, target: Target, reference: Reference, rows: Rows
) -> tuple[Indices, Floats, Floats]:
    """Each test row's cell, the target's items in each, and the test set's classes in each."""
    columns, counts = sample.outputs, target.tally.counts
    if sample.scores is not None and sample.bins is not None:
        columns, counts = sample.bins, target.tally.bins
    cells, n_bins = sample.kinds(columns, counts.shape[2]), counts.shape[2] // sample.shape[1]
    joint = sum_by(cells, counts[0].size, rows.probabilities, rows.counts)
    counts = counts.reshape(len(counts), -1) / target.tally.item_size
    return cells, counts, joint + _prior(reference, n_bins, sample)


def _prior(reference: Reference, n_bins: int, sample: LabelledSample) -> Floats:
    if sample.scores is None:
        return reference.table / 2
    own = np.tile(np.eye(*sample.shape).T, (len(reference.table) // sample.shape[1], 1))
    shares = _OWN_SHARE * own + (1 - _OWN_SHARE) / sample.shape[0]
    return _CELL_PRIOR * np.repeat(shares, n_bins, axis=0)


def _fit(
    sample: LabelledSample, rows: Rows, context: Context
) -> tuple[GroupModel, Rows, Clustering | None]:
    """Labels in clusters count for as many independent ones as their residuals show."""
    model = fit_groups(sample.classes, rows, context)
    if sample.clusters is None:
        return model, rows, None
    residuals = fit_rows(rows, model.own_groups().coefficients()).residuals(sample.classes)
    within_groups = sample.clusters * np.int64(len(context.mix)) + rows.groups
    clustering = labelled_clustering(residuals, rows.counts[:, None], within_groups, None, 1)
    rows = rows._replace(counts=rows.counts / clustering.effect.max())
    return fit_groups(sample.classes, rows, context), rows, clustering


def _expanded(
    rows: Rows, sample: LabelledSample, expansion: Floats, clustering: Clustering | None
) -> Rows:
    weights, effect = expansion * sample.mass, 1 if clustering is None else clustering.effect.max()
    return rows._replace(counts=weights, squares=effect * weights**2 / sample.counts)


def _described(estimate: NaturalGroups, model: GroupModel) -> NaturalGroups:
    estimate.group_spread = float(
        np.sqrt(2 * model.mixture.shares @ model.mixture.variances[:, :-1].mean(axis=1))
    )
    return estimate


def _labels(sample: LabelledSample) -> Floats:
    return np.bincount(sample.classes, sample.effective_counts, sample.shape[0]).astype(float)
