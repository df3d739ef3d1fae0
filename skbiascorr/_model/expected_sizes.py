"""Read the rough sizes of the target that a plan is made for."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np

from .._inputs.checks import as_floats
from .._inputs.groups import Groups
from .._inputs.labels import Labels, encode, show
from .._inputs.tables import read_counts
from .._statistics.arrays import Floats
from .output_encoder import OutputEncoder
from .target import read_blocks


def read_expected_sizes(
    values: Any, encoder: OutputEncoder, by_output: bool
) -> tuple[Groups | None, Floats]:
    """Any strata, and the sizes as (strata, classes or outputs). They need not be whole."""
    labels = encoder.outputs if by_output else encoder.classes
    if encoder.strata is None:
        strata, sizes = None, _read_row(values, labels, by_output)[None]
    else:
        strata, sizes = _read_table(values, labels, encoder)
    if sizes.sum() < 2:
        raise ValueError(
            f"expected_sizes must be numbers of items, but they sum to {sizes.sum():g}. Multiply "
            "shares by the size of the target."
        )
    return strata, sizes


def _read_row(values: Any, labels: Labels, by_output: bool) -> Floats:
    what = "an output" if by_output else "a class"
    codes = None
    if isinstance(values, Mapping) or nw.dependencies.is_pandas_series(values):
        values = dict(values.items())
        codes = encode(list(values), labels, "expected_sizes", what)
        values = list(values.values())
    sizes = as_floats(values, "expected_sizes").copy()
    if not (np.isfinite(sizes) & (sizes >= 0)).all():
        raise ValueError("expected_sizes must be numbers of items: finite, and not negative.")
    if codes is not None and sizes.ndim == 1:
        sizes = np.bincount(codes, sizes, len(labels)).astype(float)
    if sizes.shape != labels.shape:
        raise ValueError(
            f"expected_sizes must have one number for each of {show(labels.tolist())}, but its "
            f"shape is {sizes.shape}. A dict or Series is matched by label."
        )
    return sizes


def _read_table(values: Any, labels: Labels, encoder: OutputEncoder) -> tuple[Groups, Floats]:
    """The test set's strata come first, and then any that only the target has."""
    known = encoder.strata
    assert known is not None
    groups, table = read_counts(values, labels, len(encoder.classes))
    if groups is None:
        raise ValueError(
            "This model has error rates for each stratum, so expected_sizes must say how the target "
            f"divides among {show(known.tolist())}. Give a row for each, as in "
            "{stratum: {label: size}} or a frame with the strata in its index."
        )
    if _has_no_keys(values, groups, table):
        if len(table) != len(known):
            raise ValueError(
                f"expected_sizes must have one row for each of the strata {show(known.tolist())}, "
                f"but has {len(table)}. A dict or frame is matched by stratum."
            )
        return Groups({"stratum": known}), table.copy()
    _, (_, n_strata, _), rows = read_blocks(len(table), encoder, None, groups.columns)
    assert rows is not None
    sizes = np.zeros((n_strata, len(labels)))
    sizes[rows] = table
    new = groups.index[rows >= len(known)]
    levels = np.fromiter([*known, *new], object, n_strata) if len(new) else known
    return Groups({"stratum": levels}), sizes


def _has_no_keys(values: Any, groups: Groups, table: Floats) -> bool:
    """Whether the rows are only numbered, and so follow the strata in order."""
    if isinstance(values, np.ndarray | list | tuple):
        return np.shape(values) == table.shape
    is_numbered = type(getattr(values, "index", None)).__name__ == "RangeIndex"
    is_frame = nw.dependencies.is_into_dataframe(values)
    return is_frame and (is_numbered or not hasattr(values, "index")) and "group" in groups.columns
