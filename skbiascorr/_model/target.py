"""Assemble a target from classified items and what the user says about them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._inputs.checks import check_cells, check_length, check_weights
from .._inputs.groups import Groups, are_same_groups, read_keys
from .._inputs.item_numbers import read_audit_weights
from .._inputs.labels import Labels, encode, positions
from .._inputs.masks import leave_out_masked
from .._inputs.spelling import check_spellings
from .._statistics.arrays import Floats, Indices, cross_table
from .._statistics.target import InMemoryItems, Items, Target
from .output_encoder import OutputEncoder

# Each model's outputs, and its `y_pred` if that goes with them.
ModelOutputs = Iterable[tuple[Any, Any]]


@dataclass(frozen=True)
class Classified:
    """How estimators give `ErrorModel.quantify` a target, in place of one model's outputs."""

    items: Any  # in memory, or a Dask collection
    classify: Callable[[Any], ModelOutputs] | None  # None if the items are outputs already
    shares: Floats | None = None  # of each model in their average; equal by default
    pool: tuple[Any, Any] | None = (
        None  # the labels and strata that it was drawn from, with repeats
    )
    own_models: Indices | None = None  # that each of the test set's groups was held out from, or -1
    positions: Indices | None = None  # of the items among those given, if a mask hid some

    def visible(
        self, encoder: OutputEncoder, options: dict[str, Any]
    ) -> tuple["Classified", dict[str, Any]]:
        """The target and what is said of each item, in columns and without masked items."""
        raster = self.classify is None and encoder.is_raster(self.items)
        items, options, kept = leave_out_masked(self.items, raster, options, self.classify is None)
        if items is self.items:
            return self, options
        return replace(self, items=items, positions=kept), options

    def classified_once(self) -> "Classified":
        """The same target, for reading more than once."""
        if self.classify is None:
            return self
        outputs = list(self.classify(self.items))
        return replace(self, classify=lambda _: outputs)

    def in_memory(self, folds: list[Items], matches: Indices | None) -> InMemoryItems:
        """A group's own labels describe the model that it was held out from, and not the others."""
        if self.own_models is None or matches is None or matches.max() < 0:
            return InMemoryItems(folds, self.shares)
        models = np.where(matches < 0, -1, self.own_models[matches])
        models = models[folds[0].block_of_item // folds[0].shape[1]]
        for name in ("outputs", "scores", "bins"):
            if getattr(folds[0], name) is not None:
                columns = np.stack([getattr(items, name) for items in folds])
                rows = np.flatnonzero(models >= 0)
                columns[:, rows] = columns[models[rows], rows]
                pairs = zip(folds, columns, strict=True)
                folds = [replace(items, **{name: column}) for items, column in pairs]
        return InMemoryItems(folds, self.shares)


def read_folds(
    target: Classified,
    items: Any,
    y_pred: Any,
    encoder: OutputEncoder,
    scores: str | None,
    are_probabilities: bool = False,
    confidence: Any = None,
) -> list[Items]:
    """What each model says about these items of the target."""
    pairs = target.classify(items) if target.classify else [(items, y_pred)]
    return [
        encoder.read(own, predicted, scores, are_probabilities, confidence)
        for own, predicted in pairs
    ]


def assemble(
    target: Classified,
    encoder: OutputEncoder,
    scores: str | None,
    *,
    y_pred: Any,
    confidence: Any,
    by: Any,
    audit: Any,
    audit_weight: Any,
    sample_weight: Any,
    strata: Any,
    clusters: Any,
) -> tuple[Groups | None, Target, bool]:
    """The groups, the target, and whether its clusters are just its groups."""
    folds = read_folds(target, target.items, y_pred, encoder, scores, confidence=confidence)
    n_items = len(folds[0].outputs)
    if audit is None:
        check_strata(strata, encoder.strata)
    groups, shape, blocks = read_blocks(n_items, encoder, by, strata)

    truth = None
    if audit is not None:
        truth = encode(audit, encoder.classes, "audit", "a class", True, encoder.is_from_table)
        check_length(truth, n_items, "audit")
        if n_items and truth.max() < 0:
            raise ValueError("audit holds no labels. Label a random sample of the items first.")
        if audit_weight is not None:
            folds = [replace(folds[0], expansion=read_audit_weights(audit_weight, truth >= 0))]
    weights = check_weights(sample_weight, n_items)
    clusters = None if clusters is None else read_keys(clusters, n_items, "clusters")[1]
    clusters_are_groups = False
    if clusters is not None and groups is not None and blocks is not None:
        clusters_are_groups = are_same_groups(clusters, blocks // shape[1])
    clusters = None if clusters_are_groups else clusters
    folds = [
        replace(items, shape=shape, blocks=blocks, weights=weights, clusters=clusters, truth=truth)
        for items in folds
    ]
    matches = encoder.match(groups, clusters_are_groups)
    assembled = Target.of_items(target.in_memory(folds, matches), matches, target.positions)
    if target.pool is not None:
        assembled = replace(assembled, pool_sizes=_count_pool(*target.pool, encoder, shape[1]))
    return groups, assembled, clusters_are_groups


def check_strata(strata: Any, known_strata: Labels | None) -> None:
    if (strata is None) != (known_strata is None):
        has, lacks = ("target", "test set") if known_strata is None else ("test set", "target")
        raise ValueError(
            f"strata were given for the {has} but not the {lacks}. Give them for both."
        )


def read_blocks(
    n_items: int, encoder: OutputEncoder, by: Any, strata: Any
) -> tuple[Groups | None, tuple[int, int, int], Indices | None]:
    """The groups, the numbers of (groups, strata, outputs), and the block of each item."""
    groups, blocks = (None, None) if by is None else read_keys(by, n_items, "by")
    # Grouping no items gives no groups, and then one empty row stands in.
    n_groups, n_strata = 1 if groups is None else max(len(groups), 1), 1
    if strata is not None:
        n_strata, own = _read_strata(strata, encoder.strata, n_items)
        blocks = own if blocks is None else blocks * n_strata + own
    check_cells(n_groups * n_strata, len(encoder.classes), len(encoder.outputs))
    return groups, (n_groups, n_strata, len(encoder.outputs)), blocks


def _count_pool(labels: Any, strata: Any, encoder: OutputEncoder, n_strata: int) -> Floats:
    """The pool's items in each stratum and class."""
    classes = encode(labels, encoder.classes, "y", "a class")
    n_levels, levels = 1, np.zeros_like(classes)
    if strata is not None:
        n_levels, levels = _read_strata(strata, encoder.strata, len(classes))
    return cross_table(levels, classes, (n_levels, len(encoder.classes)))[:n_strata]


def _read_strata(strata: Any, known: Labels | None, n_items: int) -> tuple[int, Indices]:
    """Number the strata as the test set does, and then the ones that it lacks."""
    groups, codes = read_keys(strata, n_items, "strata")
    levels = groups.index
    if known is None:
        return max(len(levels), 1), codes
    if levels.dtype.kind == known.dtype.kind == "M":
        levels = levels.astype(known.dtype)
    lookup = positions(levels, known)
    is_new = lookup < 0
    new, beside = levels[is_new].tolist(), levels.tolist()
    check_spellings(new, "strata", known.tolist(), "the test set", beside)
    lookup[is_new] = len(known) + np.arange(is_new.sum())
    return len(known) + int(is_new.sum()), lookup[codes]
