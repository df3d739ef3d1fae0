"""Turn rasters into columns of items, and leave out the items that a mask hides."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._statistics.arrays import Flags, Indices
from .checks import check_length
from .groups import key_columns
from .rows import count_rows, is_dask, take_rows

_KEYS = ("by", "strata", "clusters", "groups")
_AUDIT = ("audit", "audit_weight")
_MOST_TAGS = 500


class Visible(NamedTuple):
    """The items that no mask hides, and what was given for each."""

    items: Any
    columns: dict[str, Any]
    positions: Indices | None  # among all the items, in flat order; None if none was hidden


def is_raster(values: Any, n_probabilities: int = 0) -> bool:
    """Tell a grid of classes from a table with a row for each item.

    `n_probabilities` is the width of a table of probabilities, where one may be expected.
    """
    shape: tuple[int, ...] = getattr(values, "shape", ())
    if len(shape) < 2 or shape[1:] == (1,) or hasattr(values, "schema"):
        return False
    if hasattr(values, "columns") or not hasattr(values, "__array__"):
        return False
    cells = values if np.ma.isMaskedArray(values) else np.asarray(values)
    if cells.dtype.kind not in "biuf":
        return cells.dtype.kind in "SUT"
    # Probabilities nearly always show in the first row, which spares a pass over them all.
    if cells.dtype.kind == "f" and any((np.modf(part)[0] > 0).any() for part in (cells[:1], cells)):
        return False
    if len(shape) > 2 or (cells > 1).any():
        return shape[1:] != (n_probabilities,) or cells.dtype.kind != "f"
    if shape[1] == n_probabilities or (np.ma.filled(cells, 0).sum(1) == 1).all():  # one-hot rows
        return False
    is_tall = shape[0] > 2 * shape[1] and shape[1] <= _MOST_TAGS  # as a table of tags is
    return np.ma.isMaskedArray(values) or not is_tall


def is_labelled_raster(y_true: Any) -> bool:
    """Nobody labels every cell of a map, so a full table of yes and no is one of tags."""
    if not is_raster(y_true):
        return False
    return np.ma.isMaskedArray(y_true) or not np.isin(np.asarray(y_true), (0, 1)).all()


def leave_out_masked(
    items: Any, raster: bool, columns: Mapping[str, Any], are_outputs: bool = True
) -> Visible:
    """Drop each item that is masked, or has anything masked in `columns`.

    A masked `audit` only says that an item has no label. In a raster, NaN is a mask too. Unless
    the items `are_outputs`, their own mask is the classifier's business.
    """
    columns = dict(columns)
    if raster:
        shape = np.shape(items)
        items = flatten(items, shape)
        columns = {name: flatten(column, shape) for name, column in columns.items()}
    hiding = {
        name: column
        for name, column in columns.items()
        if column is not None and name not in _AUDIT
    }
    masks = [(name, mask) for name, column in hiding.items() for mask in _masks(column)]
    masks += [("outputs", mask) for mask in _masks(items, nested=False) if are_outputs]
    if not masks:
        return Visible(items, columns, None)

    n_items = count_rows(items)
    for name, mask in masks:
        check_length(mask, n_items, name)
    kept = np.flatnonzero(~np.logical_or.reduce([mask for _, mask in masks]))

    def take(column: Any, name: str) -> Any:
        check_length(range(count_rows(column)), n_items, name)
        rows = take_rows(column, kept)
        return rows.data if np.ma.isMaskedArray(rows) and name not in _AUDIT else rows

    for name, column in columns.items():
        if column is not None and name in _KEYS:
            parts = key_columns(column, n_items, name)
            columns[name] = {title: take(part, name) for title, part in parts.items()}
        elif column is not None:
            columns[name] = take(column, name)
    return Visible(take(items, "outputs") if are_outputs else take_rows(items, kept), columns, kept)


def flatten(column: Any, shape: tuple[int, ...]) -> Any:
    """Lay out in one column whatever has the raster's shape, with or without an axis of bands."""
    if isinstance(column, Mapping):
        return {title: flatten(part, shape) for title, part in column.items()}
    if isinstance(column, list | tuple) and all(getattr(part, "ndim", 0) > 1 for part in column):
        return [flatten(part, shape) for part in column]
    own = getattr(column, "shape", ())
    if len(own) < 2 or [n for n in own if n != 1] != [n for n in shape if n != 1]:
        return column
    if is_dask(column):
        return column.ravel()
    cells = np.asanyarray(column).ravel()
    return np.ma.masked_where(np.isnan(cells), cells) if cells.dtype.kind == "f" else cells


def _masks(column: Any, nested: bool = True) -> list[Flags]:
    """For each masked array in `column`, the rows that it hides."""
    if isinstance(column, np.ma.MaskedArray):
        mask = np.ma.getmaskarray(column)
        return [np.asarray(mask.any(axis=tuple(range(1, mask.ndim))))]
    parts = list(column.values()) if isinstance(column, Mapping) else column
    if nested and isinstance(parts, list | tuple) and parts and hasattr(parts[0], "__array__"):
        return [mask for part in parts for mask in _masks(part)] if np.ndim(parts[0]) else []
    return []
