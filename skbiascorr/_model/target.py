"""Assemble a target from classified items and what the user says about them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._inputs.checks import check_cells, check_length, check_weights
from .._inputs.groups import Groups, read_keys
from .._inputs.labels import Labels, check_spellings, encode, positions
from .._statistics.arrays import Indices
from .._statistics.target import InMemoryItems, Items, Target
from .output_encoder import OutputEncoder, Outputs


class Blocks(NamedTuple):
    groups: Groups | None
    shape: tuple[int, int, int]  # groups, strata, outputs
    of_items: Indices | None


def assemble(
    folds: Sequence[Outputs],
    encoder: OutputEncoder,
    known_strata: Labels | None,
    *,
    by: Any,
    audit: Any,
    sample_weight: Any,
    strata: Any,
    clusters: Any,
) -> tuple[Groups | None, Target]:
    n_items = len(folds[0].codes)
    if audit is None:
        check_strata(strata, known_strata)
    groups, shape, blocks = read_blocks(n_items, encoder, known_strata, by, strata)

    truth = None
    if audit is not None:
        truth = encode(audit, encoder.classes, "audit", "a class", gaps=True)
        check_length(truth, n_items, "audit")
        if n_items and truth.max() < 0:
            raise ValueError("audit holds no labels. Label a random sample of the items first.")
    shared: dict[str, Any] = {
        "blocks": blocks,
        "weights": check_weights(sample_weight, n_items),
        "clusters": None if clusters is None else read_keys(clusters, n_items, "clusters")[1],
        "truth": truth,
    }
    return groups, Target.of_items(InMemoryItems([Items(shape, *fold, **shared) for fold in folds]))


def check_strata(strata: Any, known_strata: Labels | None) -> None:
    if (strata is None) != (known_strata is None):
        has, lacks = ("target", "test set") if known_strata is None else ("test set", "target")
        raise ValueError(
            f"strata were given for the {has} but not the {lacks}. Give them for both."
        )


def read_blocks(
    n_items: int, encoder: OutputEncoder, known_strata: Labels | None, by: Any, strata: Any
) -> Blocks:
    """Place each item in one stratum of one group."""
    groups, blocks = (None, None) if by is None else read_keys(by, n_items, "by")
    # Grouping no items gives no groups, and then one empty row stands in.
    n_groups, n_strata = 1 if groups is None else max(len(groups), 1), 1
    if strata is not None:
        n_strata, own = _read_strata(strata, known_strata, n_items)
        blocks = own if blocks is None else blocks * n_strata + own
    check_cells(n_groups * n_strata, len(encoder.classes), len(encoder.outputs))
    return Blocks(groups, (n_groups, n_strata, len(encoder.outputs)), blocks)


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
    check_spellings(levels[is_new].tolist(), "strata", known.tolist(), "the test set")
    lookup[is_new] = len(known) + np.arange(is_new.sum())
    return len(known) + int(is_new.sum()), lookup[codes]
