"""See a table of any library as named columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from .._statistics.arrays import Floats, Indices
from .containers import Numbered, number_values
from .labels import Labels, as_labels, is_missing, spelt_positions
from .rows import refuse_dask, take_rows
from .spelling import spelt_value

_MANY_COLUMNS = 12  # beyond these, converting a frame at once is far quicker
_DASHES = ("-", "\N{EN DASH}", "\N{EM DASH}")  # typed for an empty cell


@dataclass(frozen=True, eq=False)
class Column:
    """A column of a table, or a level of its index."""

    name: Any
    values: Any  # in the table's own container
    numbers: Floats | None = None  # if its type is numeric

    def take(self, rows: Indices) -> "Column":
        numbers = None if self.numbers is None else self.numbers[rows]
        return Column(self.name, take_rows(self.values, rows), numbers)

    @cached_property
    def cells(self) -> Labels:
        candidates, codes = self._numbered
        return candidates[codes]

    @cached_property
    def amounts(self) -> Floats:
        """The cells as numbers: NaN for a gap, and infinity for text that spells no number."""
        if self.numbers is not None:
            return self.numbers
        candidates, codes = self._numbered
        pairs = zip(candidates.tolist(), is_missing(candidates), strict=True)
        return np.array([np.nan if is_gap else _amount(cell) for cell, is_gap in pairs])[codes]

    @cached_property
    def _numbered(self) -> Numbered:
        return number_values(self.values, str(self.name))


class Sheet(NamedTuple):
    columns: list[Column]
    levels: list[Column]  # of its index, if the library has one
    title: Any = None  # of the axis of columns
    is_series: bool = False

    @property
    def names(self) -> list[Any]:
        return [column.name for column in self.columns]


def as_table(values: Any, name: str) -> Any:
    """Bring a container with labels to a form that keeps them, where numpy would drop them."""
    if isinstance(values, np.ndarray | list | tuple | dict):
        return values
    if hasattr(values, "coords") and hasattr(values, "to_pandas"):  # xarray
        if values.coords:
            return values.to_series() if getattr(values, "ndim", 0) > 2 else values.to_pandas()
    elif not nw.dependencies.is_into_dataframe(values) and any(
        hasattr(values, attribute) for attribute in ("coords", "colnames", "collect", "columns")
    ):
        raise TypeError(
            f"The labels of {name}, a {type(values).__name__}, cannot be read. Collect or convert "
            "it to a pandas, polars or pyarrow table."
        )
    return values


def read_sheet(table: Any) -> Sheet | None:
    """The columns of a frame, a Series or an array of records."""
    if isinstance(table, np.ndarray) and table.dtype.names:
        return Sheet(
            [column_of(name, np.atleast_1d(table[name])) for name in table.dtype.names], []
        )
    if nw.dependencies.is_pandas_series(table):
        return Sheet([column_of(table.name, table.to_numpy())], _levels(table.index), None, True)
    if not nw.dependencies.is_into_dataframe(table):
        return None
    index, title = [], None
    if nw.dependencies.is_pandas_dataframe(table):
        header = table.columns
        while header.nlevels > 1 and header.get_level_values(0).nunique() == 1:  # a pivot's values
            header = header.droplevel(0)
        table = table if header is table.columns else table.set_axis(header, axis=1)
        index, title = _levels(table.index), header.name
    frame = nw.from_native(table, eager_only=True)
    if frame.shape[1] > _MANY_COLUMNS and (cells := frame.to_numpy()).dtype.kind in "iuf":
        columns = list(map(column_of, frame.columns, cells.T))
    else:
        columns = list(map(_of_series, frame.columns, frame.iter_columns()))
    return Sheet(columns, index, title)


def columns_of_rows(rows: Sequence[Sequence[Any]], name: str) -> list[Column]:
    if len(widths := set(map(len, rows))) > 1:
        raise ValueError(f"The rows of {name} must all have the same length.")
    cells, width = list(chain.from_iterable(rows)), max(widths, default=0)
    return [column_of(None, cells[start::width]) for start in range(width)]


def column_of(name: Any, values: Any) -> Column:
    if isinstance(values, np.ndarray):
        is_numeric = values.dtype.kind in "iuf"
    else:
        is_numeric = all(
            issubclass(kind, float | np.number) or kind is int for kind in {*map(type, values)}
        )
    return Column(name, values, np.asarray(values, float) if is_numeric else None)


def column_labels(table: Any, known: Labels) -> Labels | None:
    """A frame's column names as labels, or None if its columns are only numbered."""
    refuse_dask(table)  # whose column names would be lost
    table = as_table(table, "the probabilities")
    if isinstance(table, np.ndarray) or not nw.dependencies.is_into_dataframe(table):
        return None
    return name_columns(list(nw.from_native(table, eager_only=True).columns), known)


def name_columns(names: list[Any], known: Labels) -> Labels | None:
    """The labels that a header spells, or None if it is a library's default."""
    # polars and CSV files can only name a column with text.
    by_text = {str(label): label for label in known.tolist()}
    labels = adopt([by_text.get(name, name) for name in names], known)
    is_default = names == list(range(len(names))) or are_placeholders(names)
    is_default &= not any(isinstance(name, bool) for name in names)
    return None if is_default and not set(known.tolist()) <= set(labels) else as_labels(labels)


def adopt(names: list[Any], known: Labels) -> list[Any]:
    """Write each name that spells a known label as that label."""
    found, labels = spelt_positions(np.fromiter(names, object, len(names)), known), known.tolist()
    return [name if at < 0 else labels[at] for name, at in zip(names, found, strict=True)]


def are_placeholders(names: list[Any]) -> bool:
    """Whether polars, pyarrow or numpy made up this header, and it is still in order."""
    found = [re.fullmatch(r"(?:column_|f)(\d+)", str(name)) for name in names]
    return all(found) and is_numbering([int(match[1]) for match in found if match])


def is_numbering(names: list[Any], starts: tuple[int, ...] = (0, 1)) -> bool:
    """Whether these count up from 0 or 1."""
    if any(isinstance(name, bool) for name in names):
        return False
    return any(names == list(range(start, start + len(names))) for start in starts)


def _of_series(name: Any, series: nw.Series[Any]) -> Column:
    numbers = series.to_numpy().astype(float) if series.dtype.is_numeric() else None
    return Column(name, series.to_native(), numbers)


def _levels(index: Any) -> list[Column]:
    return [Column(name, index.get_level_values(level)) for level, name in enumerate(index.names)]


def _amount(cell: Any) -> float:
    if isinstance(cell, str) and cell.strip() in _DASHES:
        return np.nan
    value = spelt_value(cell)
    is_number = hasattr(value, "__float__") and not isinstance(value, bool | np.bool_)
    return float(value) if is_number else np.inf
