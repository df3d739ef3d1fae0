"""Find the labels of a matrix's rows and columns, wherever its container keeps them."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._statistics.arrays import Flags, Floats
from .checks import as_floats, check_classes
from .labels import as_labels, factorize, is_missing, show, spelt_positions
from .rows import refuse_dask
from .sheets import (
    Column,
    Sheet,
    are_placeholders,
    as_table,
    column_of,
    columns_of_rows,
    is_numbering,
    read_sheet,
)
from .spelling import spelt_value, words

_ROLES = {
    "true": {"true", "truth", "actual", "reference", "ref", "gold"},
    "predicted": {"predicted", "pred", "prediction", "output", "map", "mapped", "classified"},
}
_COUNT_WORDS = {"count", "counts", "n", "len", "size", "freq", "frequency"}
_ROW_NUMBER_WORDS = {"objectid", "oid", "fid", "id", "rowid", "index", "unnamed"}


class Grid(NamedTuple):
    """A matrix as it was given. An axis without names has None."""

    cells: Floats  # NaN for a gap, and infinity for text
    rows: list[Any] | None = None
    columns: list[Any] | None = None
    titles: tuple[Any, Any] = (None, None)  # of the two axes

    def transposed(self) -> "Grid":
        return Grid(self.cells.T, self.columns, self.rows, (self.titles[1], self.titles[0]))

    def describe(self) -> str:
        rows, columns = (
            f"{length} unnamed {kind}" if names is None else f"the {kind} {show(names)}"
            for kind, names, length in zip(
                ("rows", "columns"), (self.rows, self.columns), self.cells.shape, strict=True
            )
        )
        return f"It was read with {rows} and {columns}."


def role_of(name: Any) -> str | None:
    """Whether a name says "true" or "predicted", if it says just one of them."""
    roles = [role for role, hints in _ROLES.items() if not hints.isdisjoint(words(name))]
    return roles[0] if len(roles) == 1 else None


def read_grid(matrix: Any, name: str) -> Grid:
    refuse_dask(matrix)
    matrix = matrix.toarray() if sparse.issparse(matrix) else as_table(matrix, name)
    if isinstance(matrix, Mapping):
        return _of_mapping(matrix, name)
    if (sheet := read_sheet(matrix)) is None:
        if not _has_text(matrix):
            return _of_numbers(as_floats(matrix, name), name)
        sheet = Sheet(columns_of_rows(matrix, name), [])
    if len(sheet.levels) == 2 and len(sheet.columns) == 1:
        return _of_long([*sheet.levels, *sheet.columns], name)
    check_classes(len(sheet.columns), name)
    grid = _of_sheet(sheet, name)
    if any(isinstance(own, str) and _is_unnamed(own) for own in grid.columns or ()):
        raise ValueError(
            f"{name} has columns without a name. {grid.describe()} If its file has a title above "
            "the header, skip that line when you read it."
        )
    rows, columns = (
        names and [own.strip() if type(own) is str else own for own in names] for names in grid[1:3]
    )
    return grid._replace(rows=rows, columns=columns)


def _has_text(matrix: Any) -> bool:
    if isinstance(matrix, np.ndarray):
        return matrix.ndim == 2 and matrix.dtype.kind in "OUT"
    is_nested = isinstance(matrix, list | tuple) and len(matrix) and np.ndim(matrix[0]) == 1
    return bool(is_nested) and isinstance(matrix[0][0], str | bool)


def _of_numbers(cells: Floats, name: str) -> Grid:
    if cells.ndim != 2:
        raise ValueError(f"{name} must be a table, but its shape is {cells.shape}.")
    if cells.shape[1] == 3 < len(cells):
        columns = [column_of(None, values) for values in cells.T]
        if _are_pairs(*columns):
            return _of_long(columns, name)
    check_classes(max(cells.shape), name)
    return Grid(cells)


def _of_mapping(matrix: Mapping[Any, Any], name: str) -> Grid:
    if matrix and all(isinstance(key, tuple) and len(key) == 2 for key in matrix):
        return _of_long(columns_of_rows([(*key, n) for key, n in matrix.items()], name), name)
    if not all(hasattr(row, "keys") for row in matrix.values()):
        raise ValueError(
            f"{name} must map each row's label to a mapping by column, or each pair of labels to a "
            "number. Pass a mapping of columns to a DataFrame first."
        )
    labels = list(dict.fromkeys(label for row in matrix.values() for label in dict(row)))
    columns = [column_of(own, [row.get(own, 0) for row in matrix.values()]) for own in labels]
    return Grid(_stack(columns, len(matrix)), list(matrix), labels)


def _of_long(columns: list[Column], name: str) -> Grid:
    """Rows of (row label, column label, amount). Repeated pairs are added up."""
    first, second, amounts = columns
    values = amounts.amounts
    is_unkeyed = np.isnan(first.amounts) | np.isnan(second.amounts)
    is_used = ~np.isnan(values) & ~(is_unkeyed & (2 * values == np.nansum(values)))  # a total
    (rows, row_codes), (labels, codes) = (factorize(c.cells[is_used], name) for c in columns[:2])
    cells = np.zeros((len(rows), len(labels)))
    np.add.at(cells, (row_codes, codes), values[is_used])
    return Grid(cells, rows.tolist(), labels.tolist(), (first.name or "", second.name or ""))


def _of_sheet(sheet: Sheet, name: str) -> Grid:
    gaps = [np.isnan(column.amounts) for column in sheet.columns]
    if len(sheet.levels) > 1 or all(own.all() for own in gaps):
        raise ValueError(f"{name} must be a table of numbers, with one label for each row.")
    is_filled = ~np.all(gaps, axis=0)
    is_headless = all(own is None for own in sheet.names) or are_placeholders(sheet.names)
    has_index = bool(sheet.levels) and not _is_default(sheet.levels[0])
    # Spreadsheets save empty columns. Among named ones, a gap is a zero.
    columns = [
        column
        for column, own in zip(sheet.columns, gaps, strict=True)
        if not (own.all() and _is_unnamed(column.name)) and not _numbers_rows(column, sheet)
    ]
    if len(columns) == 3 and (long := _as_long(columns, is_filled, name)):
        return _of_long(long, name)
    if len(columns) == 2 and has_index and sheet.levels[0].values.has_duplicates:
        return _of_long([*sheet.levels, *columns], name)

    key = _find_row_labels(columns, sheet.levels, is_filled, is_headless)
    columns = [column for column in columns if column is not key]
    cells, header = _stack(columns, len(is_filled)), [column.name for column in columns]
    if key is None:
        return Grid(cells[is_filled], None, None if is_headless else header)
    rows = key.cells
    is_filled |= ~is_missing(rows) & (key.name is not None or has_index)
    grid = Grid(cells[is_filled], rows[is_filled].tolist(), header, (key.name, sheet.title))
    # With header=None, pandas calls the first column 0 and numbers the others from 1.
    is_numbered = (
        key.name == 0 and sheet.title is None and set(header) == {*range(1, len(header) + 1)}
    )
    if is_numbered:
        return Grid(grid.cells[:, np.argsort(header)], grid.rows)
    if is_headless:
        return Grid(grid.cells, grid.rows)
    if not has_index and key in sheet.levels:
        return _with_default_axis(grid, name, "rows")
    if sheet.title is None and header == list(range(len(header))):
        return _with_default_axis(grid.transposed(), name, "columns").transposed()
    return grid


def _with_default_axis(grid: Grid, name: str, axis: str) -> Grid:
    """Rows 0, 1, ... may be codes, or only pandas' numbering of rows that follow the other axis."""
    assert grid.rows is not None
    assert grid.columns is not None
    found = spelt_positions(as_labels(grid.columns), as_labels(grid.rows))
    if (found < 0).all():
        return grid._replace(rows=None) if axis == "rows" else grid
    cells = np.nan_to_num(grid.cells, posinf=0)
    is_reordered = set(grid.columns) == set(grid.rows)
    hits = cells[found[found >= 0], found >= 0].sum()
    if not is_reordered and len(cells) == len(found) and cells.trace() > hits:
        other = "columns" if axis == "rows" else "index"
        raise ValueError(
            f"The {axis} of {name} may be labelled 0, 1, ..., or only numbered, beside the labels "
            f'{show(grid.columns)}. If they are labels, confirm it with .rename_axis("class", '
            f'axis="{axis}"). If not, use .set_axis(table.{other}, axis="{axis}").'
        )
    return grid


def _find_row_labels(
    columns: list[Column], index: list[Column], is_filled: Flags, is_headless: bool
) -> Column | None:
    """The column that the header agrees with best, or else the first of text, or the index."""
    header = as_labels([column.name for column in columns])

    @cache
    def agreement(key: Column) -> int:
        cells = key.cells[is_filled]
        found = spelt_positions(cells, header)
        is_code = key.numbers is not None
        if is_code and (len(np.unique(cells)) < len(cells) or (found >= 0).sum() < 2):
            return 0
        return len(np.unique(found[found >= 0]))

    # A column of counts is headed by a class, so one of codes is headed by something else.
    has_codes = any(not isinstance(spelt_value(name), str) for name in header.tolist())
    keys = [
        column
        for column in columns
        if column.numbers is None or (has_codes and isinstance(spelt_value(column.name), str))
    ]
    labelled = [
        level for level in index if level.name is not None or level.values.dtype.kind == "O"
    ]
    best = max(labelled + keys + index, key=agreement, default=None)
    is_counted = is_numbering(header.tolist(), (0,))
    if best is not None and agreement(best) and not is_counted:
        return best
    texts = [key for key in keys if np.isinf(key.amounts).any()]
    if labelled or texts:
        return (labelled + texts)[0]
    if (is_headless or is_counted) and len(columns) == is_filled.sum() + 1:
        codes = columns[0].amounts[is_filled]
        if is_numbering(sorted(codes.tolist())):
            return columns[0]
    return index[0] if index else None


def _as_long(columns: list[Column], is_filled: Flags, name: str) -> list[Column] | None:
    """Three columns in the order (key, key, amount), unless they are a matrix."""
    header = as_labels([column.name for column in columns])
    texts = [c for c in columns if np.isinf(c.amounts[is_filled]).mean() > 0.5]
    named = [c for c in columns if not _COUNT_WORDS.isdisjoint(words(c.name))]
    amounts = ([c for c in named or columns if c not in texts] or columns)[-1]
    first, second = (column for column in columns if column is not amounts)
    long = [first, second, amounts]
    if any(isinstance(own, str) and own in header for c in texts for own in c.cells.tolist()):
        return None
    if len(texts) == 2 or {role_of(first.name), role_of(second.name)} == set(_ROLES):
        is_prefixed = len(texts) == 1 and texts[0] is amounts
        return None if is_prefixed else long
    if (
        named
        and is_filled.sum() > 4
        and not any(len(set(c.cells)) == len(is_filled) for c in long[:2])
    ):
        return long
    if not _are_pairs(*long):
        return None
    if is_filled.sum() > 3 or named:
        return long
    if not all(isinstance(spelt_value(own), str) for own in header) or are_placeholders([*header]):
        return None
    raise ValueError(
        f"{name} could be a matrix of the classes {show(header.tolist())}, or rows of two labels "
        "and a count. For the first, label its rows too. For the second, name its last column "
        '"count".'
    )


def _are_pairs(first: Column, second: Column, amounts: Column) -> bool:
    """Whether two columns list pairs of the same few labels, and have no diagonal of hits."""
    keys = [[spelt_value(cell) for cell in key.cells.tolist()] for key in (first, second)]
    pairs = [pair for pair in zip(*keys, strict=True) if pair[0] == pair[0]]
    rows, columns = ({pair[side] for pair in pairs} for side in (0, 1))
    if len(set(pairs)) < len(pairs) or rows.isdisjoint(columns) or len(rows | columns) > len(pairs):
        return False
    top = _stack([first, second, amounts], 0)[:2]
    return not (np.isfinite(top).all() and top.argmax(axis=1).tolist() == [0, 1])


def _numbers_rows(column: Column, sheet: Sheet) -> bool:
    """Whether this is a column such as OBJECTID, and not the only one that can label the rows."""
    if column.numbers is None or _ROW_NUMBER_WORDS.isdisjoint(words(column.name) or ["unnamed"]):
        return False
    texts = [other for other in sheet.columns + sheet.levels if other.numbers is None]
    if any(column.name in other.cells.tolist() for other in texts if column.name):
        return False
    is_spare = any(other.numbers is None for other in sheet.columns) or (
        len(sheet.columns) == 4 and all(isinstance(spelt_value(own), str) for own in sheet.names)
    )
    return is_spare and is_numbering(sorted(column.numbers.tolist()))


def _is_unnamed(name: Any) -> bool:
    """Whether this is what pandas, polars or pyarrow call a column with a blank header."""
    return not isinstance(name, str) or bool(re.fullmatch(r"|Unnamed: \d+|_duplicated_\d+", name))


def _is_default(level: Column) -> bool:
    return level.name is None and is_numbering(level.values.tolist(), (0,))


def _stack(columns: list[Column], n_rows: int) -> Floats:
    return np.column_stack([c.amounts for c in columns]) if columns else np.zeros((n_rows, 0))
