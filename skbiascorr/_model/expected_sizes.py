"""Read the rough sizes of the target that a plan is made for."""

from typing import Any

import numpy as np

from .._inputs.counts import read_counts
from .._inputs.groups import Groups
from .._inputs.labels import Labels, show
from .._statistics.arrays import Floats
from .output_encoder import OutputEncoder
from .target import read_blocks


def read_expected_sizes(
    values: Any, labels: Labels, encoder: OutputEncoder, are_areas: bool
) -> tuple[Groups | None, Floats]:
    """Any strata, and the sizes as (strata, labels). They need not be whole."""
    keys, sizes = read_counts(values, labels, len(encoder.classes), "expected_sizes")
    if encoder.strata is not None:
        keys, sizes = _by_stratum(values, keys, sizes, encoder)
    elif len(sizes) != 1:
        raise ValueError(
            f"expected_sizes has {len(sizes)} groups, but a plan is for one target, and this model "
            "has no strata. Give the sizes of their total, or of one group."
        )
    if not sizes.any() or (sizes.sum() < 2 and not are_areas):
        raise ValueError(
            f"expected_sizes must be numbers of items, but they sum to {sizes.sum():g}. Multiply "
            "shares by the size of the target or, for a map's shares or areas, pass areas=True."
        )
    return None if encoder.strata is None else keys, sizes.copy()


def _by_stratum(
    values: Any, keys: Groups | None, table: Floats, encoder: OutputEncoder
) -> tuple[Groups, Floats]:
    """The test set's strata come first, and then any that only the target has."""
    known = encoder.strata
    assert known is not None
    if keys is not None and _is_bare_table(values):
        if len(table) == len(known):
            return Groups({"stratum": known}), table
    elif keys is not None:
        _, (_, n_strata, _), rows = read_blocks(len(table), encoder, None, keys.columns)
        assert rows is not None
        if (rows < len(known)).any():
            sizes, new = np.zeros((n_strata, table.shape[1])), keys.index[rows >= len(known)]
            sizes[rows] = table
            levels = np.fromiter([*known, *new], object, n_strata) if len(new) else known
            return Groups({"stratum": levels}), sizes
    raise ValueError(
        "This model has error rates for each stratum, so expected_sizes must say how the target "
        f"divides among {show(known.tolist())}. Give a row for each, in that order or as "
        "{stratum: {label: size}}."
    )


def _is_bare_table(values: Any) -> bool:
    """Rows of numbers alone, which have no keys to be matched by."""
    if isinstance(values, np.ndarray):
        return values.dtype.kind in "iuf"
    return isinstance(values, list) and all(
        isinstance(row, list | np.ndarray) and np.asarray(row).dtype.kind in "iuf" for row in values
    )
