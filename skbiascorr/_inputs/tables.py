"""Read confusion matrices and output counts, matching them by label where they have labels."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np

from .._statistics.arrays import Floats
from .checks import check_cells, check_classes, check_counts
from .groups import Groups, read_keys
from .labels import Labels, arrange, as_labels, encode, factorize, positions
from .rows import is_dask, refuse_dask

_TOTALS = {"all", "total", "sum"}


def column_labels(table: Any, known: Labels) -> Labels | None:
    """A frame's column names as labels, or None if its columns are only numbered."""
    refuse_dask(table)  # whose column names would be lost
    if isinstance(table, np.ndarray) or not nw.dependencies.is_into_dataframe(table):
        return None
    names = list(nw.from_native(table, eager_only=True).columns)
    # polars and CSV files can only name a column with text.
    by_text = {str(label): label for label in known.tolist()}
    labels = as_labels([by_text.get(name, name) for name in names])
    is_default = names == [f"column_{i}" for i in range(len(names))] or (
        type(table.columns).__name__ == "RangeIndex" and names == list(range(len(names)))
    )
    return None if is_default and not set(known.tolist()) <= set(labels.tolist()) else labels


def read_confusion(matrix: Any, rows: str, labels: Any) -> tuple[Labels, Labels, Floats]:
    """The classes, the outputs, and the counts with true classes in rows."""
    refuse_dask(matrix)
    check_classes(max(np.shape(matrix), default=0), "matrix")
    row_labels, columns, values = _split_labels(matrix)
    counts = check_counts(values, "matrix")
    if counts.ndim != 2:
        raise ValueError(f"matrix must be a table of counts, but its shape is {counts.shape}.")
    if rows == "predicted":
        counts, row_labels, columns = counts.T, columns, row_labels
    if row_labels is None or columns is None:
        row_labels, columns = _name_by_position(counts.shape, labels)
        labels = row_labels  # so that further columns are outputs only
    else:
        is_class = [str(label).casefold() not in _TOTALS for label in row_labels]
        if not is_class[-1] and np.array_equal(counts[-1], counts[:-1].sum(axis=0)):
            counts, row_labels = counts[:-1], as_labels(row_labels[:-1].tolist())
        is_output = str(columns[-1]).casefold() not in _TOTALS
        if not is_output and np.array_equal(counts[:, -1], counts[:, :-1].sum(axis=1)):
            counts, columns = counts[:, :-1], as_labels(columns[:-1].tolist())

    has_items = counts.any(axis=1)
    true, predicted = factorize(row_labels[has_items], "matrix")[0], factorize(columns, "matrix")[0]
    classes, outputs = arrange(true, predicted, labels)
    confusion = np.zeros((len(classes), len(outputs)))
    cells = np.ix_(positions(row_labels[has_items], classes), positions(columns, outputs))
    np.add.at(confusion, cells, counts[has_items])
    return classes, outputs, confusion


def read_counts(counts: Any, outputs: Labels, n_classes: int) -> tuple[Groups | None, Floats]:
    """The groups, if any, and their counts as (groups, outputs)."""
    counts = counts.compute() if is_dask(counts) else counts
    if nw.dependencies.is_pandas_dataframe(counts) and counts.shape[1] == 1:
        is_wide = positions(as_labels(list(counts.columns)), outputs)[0] >= 0
        counts = counts if is_wide else counts.iloc[:, 0]
    if nw.dependencies.is_into_dataframe(counts):
        return _read_frame(counts, outputs, n_classes)
    if nw.dependencies.is_pandas_series(counts):
        index = counts.index
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        return _read_rows([*levels, counts], list(index.names), outputs, n_classes)
    if isinstance(counts, Mapping):
        rows = [(*_as_tuple(key), value) for key, value in _flatten(counts)]
        return _read_rows(list(zip(*rows, strict=True)) or [(), ()], [], outputs, n_classes)

    if _is_unique_counts(counts, outputs):
        return _read_rows(list(counts), [], outputs, n_classes)
    if _is_rows(counts, outputs):
        return _read_rows(list(zip(*counts, strict=True)) or [(), ()], [], outputs, n_classes)

    table = check_counts(counts, "counts")
    if table.ndim not in (1, 2) or table.shape[-1] != len(outputs):
        raise ValueError(
            f"counts must have one number for each of the {len(outputs)} outputs, or a row of them "
            f"for each group, but its shape is {table.shape}. A dict or Series is matched by label."
        )
    if table.ndim == 1:
        return None, table[None]
    check_cells(len(table), n_classes, len(outputs))
    return Groups({"group": np.arange(len(table))}), table


def _is_unique_counts(counts: Any, outputs: Labels) -> bool:
    """Whether this is the pair that `np.unique(..., return_counts=True)` gives."""
    if not isinstance(counts, tuple) or [type(part) for part in counts] != [np.ndarray] * 2:
        return False
    labels = counts[0]
    return labels.ndim == 1 and (
        labels.dtype.kind not in "iuf" or bool(np.isin(labels, outputs).all())
    )


def _is_rows(counts: Any, outputs: Labels) -> bool:
    """Whether these are a database's rows of (keys..., output, count), not a table of counts."""
    if not isinstance(counts, list) or not counts:
        return isinstance(counts, list)
    # Drivers have their own types of row, none of which is a list or an array.
    if not isinstance(counts[0], Sequence) or isinstance(counts[0], list | str):
        return False
    if len(counts[0]) < 2 or any(len(row) != len(counts[0]) for row in counts):
        return False
    if not all(isinstance(value, Number) for row in counts for value in row):
        return True
    # One known output is enough: read as a table, rows with a stray label would go unnoticed.
    names_outputs = not {row[-2] for row in counts}.isdisjoint(outputs.tolist())
    if names_outputs and len(counts[0]) == len(outputs):
        raise ValueError(
            f"These tuples could be rows of (keys..., output, count), or each group's counts of "
            f"the {len(outputs)} outputs. For the first, pass {{r[:-1]: r[-1] for r in rows}}; "
            "for the second, np.array(rows)."
        )
    return names_outputs


def _split_labels(matrix: Any) -> tuple[Labels | None, Labels | None, Any]:
    """Row labels come from the index, from a first column, or else from the column names."""
    if isinstance(matrix, Mapping):
        inner = list(dict.fromkeys(label for row in matrix.values() for label in row))
        values = [[row.get(label, 0) for label in inner] for row in matrix.values()]
        return as_labels(list(matrix)), as_labels(inner), values
    if not nw.dependencies.is_into_dataframe(matrix):
        return None, None, matrix
    frame = nw.from_native(matrix, eager_only=True)
    index = nw.maybe_get_index(frame)
    first = frame[:, 0].to_list()
    names_its_rows = {str(label) for label in first} >= set(frame.columns[1:])
    is_numbered = index is None or (type(index).__name__ == "RangeIndex" and index.name is None)
    if not frame[:, 0].dtype.is_numeric() or (is_numbered and names_its_rows):
        row_labels, frame = as_labels(first), frame[:, 1:]
    elif index is not None and not is_numbered:
        row_labels = as_labels(list(index))
    else:
        names = column_labels(matrix, as_labels([""]))
        if names is not None and len(names) != len(frame):
            raise ValueError("matrix has no row labels. Put them in its index or first column.")
        return names, names, frame.to_numpy()
    columns = column_labels(frame.to_native(), row_labels)
    return row_labels, row_labels if columns is None else columns, frame.to_numpy()


def _name_by_position(shape: tuple[int, ...], labels: Any) -> tuple[Labels, Labels]:
    n_classes, n_outputs = shape
    if labels is None:
        return np.arange(n_classes), np.arange(n_outputs)
    names = list(labels)
    if len(names) != n_classes:
        raise ValueError(f"labels has {len(names)} entries for the matrix's {n_classes} classes.")
    extra = [f"output {position}" for position in range(n_classes, n_outputs)]
    return as_labels(names), as_labels((names + extra)[:n_outputs])


def _read_frame(table: Any, outputs: Labels, n_classes: int) -> tuple[Groups | None, Floats]:
    """A column for each output and a row for each group, or rows of (keys..., output, count)."""
    frame = nw.from_native(table, eager_only=True)
    columns = list(frame.iter_columns())
    labels = column_labels(table, outputs)
    if labels is None:
        labels = outputs if len(columns) == len(outputs) else np.arange(len(columns))
    is_output = positions(labels, outputs) >= 0
    if not is_output.any() and len(columns) >= 2:
        is_long = (positions(as_labels(columns[-2].unique().to_list()), outputs) >= 0).any()
        if is_long or not len(frame):
            return _read_rows([c.to_native() for c in columns], frame.columns, outputs, n_classes)

    # A column of numbers that is no output may be a misspelt one, so it is never taken as a key.
    is_count = is_output | [column.dtype.is_numeric() for column in columns]
    name = "counts (whose group keys belong in the index, or in text or date columns)"
    codes = encode(labels[is_count], outputs, name, "an output")
    keys = {
        str(c.name): c.to_native() for c, used in zip(columns, is_count, strict=True) if not used
    }
    index = nw.maybe_get_index(frame)
    groups, rows = read_keys(
        keys or (np.arange(len(frame)) if index is None else index), len(frame), "counts"
    )
    values = check_counts(frame[:, np.flatnonzero(is_count).tolist()].to_numpy(), "counts")
    return groups, _add_up(len(groups), rows[:, None], codes, values, n_classes, len(outputs))


def _read_rows(
    columns: list[Any], titles: list[Any], outputs: Labels, n_classes: int
) -> tuple[Groups | None, Floats]:
    *keys, labels, values = columns
    counts = check_counts(values, "counts")
    # Unused categories are listed with a count of 0, and need not be known.
    used = np.flatnonzero(counts)
    levels, codes = factorize(labels, "counts")
    codes = encode(levels[codes[used]], outputs, "counts", "an output")
    if not keys:
        return None, _add_up(1, 0, codes, counts[used], n_classes, len(outputs))
    is_named = len(titles) > len(keys) and all(titles[: len(keys)])
    named = dict(zip(titles, keys, strict=False)) if is_named else [list(key) for key in keys]
    groups, rows = read_keys(named, len(counts), "counts")
    return groups, _add_up(len(groups), rows[used], codes, counts[used], n_classes, len(outputs))


def _add_up(
    n_groups: int, rows: Any, codes: Any, counts: Floats, n_classes: int, n_outputs: int
) -> Floats:
    check_cells(n_groups, n_classes, n_outputs)
    cells = (rows * np.intp(n_outputs) + codes).ravel()
    sums = np.bincount(cells, counts.ravel(), n_groups * n_outputs)
    return sums.reshape(n_groups, n_outputs).astype(float, copy=False)


def _flatten(counts: Any) -> list[tuple[Any, Any]]:
    """The entries of a mapping; one of mappings is keyed by (group, output)."""
    entries = []
    for key, value in counts.items():
        if hasattr(value, "items"):
            entries += [((*_as_tuple(key), inner), count) for inner, count in value.items()]
        else:
            entries.append((key, value))
    return entries


def _as_tuple(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)
