"""Read a table of error rates, and the numbers of items behind its rows."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np

from .._statistics.arrays import Floats, ratio
from .checks import as_floats, rounding_slack
from .labels import Labels, encode, positions, show
from .matrices import Matrix, read_matrix
from .sheets import as_table


def read_rates(
    rates: Any, test_sizes: Any, rows: str, labels: Any, may_lack_classes: bool
) -> tuple[Matrix, Floats]:
    """The rates, and the test size of each class or, if the rows are predictions, each output."""
    matrix = read_matrix(rates, rows, labels, may_lack_classes, has_rates=True)
    kinds, axis = (matrix.classes, 1) if rows == "true" else (matrix.outputs, 0)
    sums = matrix.cells.sum(axis=axis)
    slack = rounding_slack(matrix.cells.shape[axis])
    if (is_off := (np.abs(sums - 1) > slack) & (sums > 0)).any():
        advice = "For numbers of items, use ErrorModel.from_confusion_matrix."
        if np.abs(sums[is_off] / 100 - 1).max() <= slack:
            advice = f"If they are percentages, divide them by 100. {advice}"
        elif np.abs(matrix.cells.sum(axis=1 - axis) - 1).max() <= slack:
            advice = "Its columns do: transpose it, and change `rows` to match."
        raise ValueError(
            f"Each row of rates must sum to 1, but that of {show(kinds[is_off][:1].tolist())} sums "
            f"to {sums[is_off][0]:g}. {advice}"
        )
    sizes = _read_sizes(test_sizes, matrix.given_rows, kinds, sums > 0)
    return matrix._replace(cells=ratio(matrix.cells, np.expand_dims(sums, axis))), sizes


def _read_sizes(test_sizes: Any, given_rows: Labels, kinds: Labels, has_rates: Any) -> Floats:
    """By label, or in the order of the table's own rows, or one number for all."""
    test_sizes = as_table(test_sizes, "test_sizes")
    if isinstance(test_sizes, Mapping) or nw.dependencies.is_pandas_series(test_sizes):
        by_label = dict(test_sizes.items())
        places = encode(list(by_label), kinds, "test_sizes", "a row of rates", spelt=True)
        values = as_floats(list(by_label.values()), "test_sizes")
    else:
        places, values = positions(given_rows, kinds), as_floats(test_sizes, "test_sizes")
        if values.shape not in ((), places.shape):
            raise ValueError(
                f"test_sizes must have one number for each of the rows {show(given_rows.tolist())}"
                f", but its shape is {values.shape}."
            )
    sizes = np.full(len(kinds), np.nan)
    sizes[places[places >= 0]] = np.broadcast_to(values, places.shape)[places >= 0]
    if (is_bad := has_rates & ~((sizes >= 1) | (sizes == 0))).any():
        raise ValueError(
            "test_sizes needs the number of items behind the rates of "
            f"{show(kinds[is_bad].tolist())}: 1 or more, or inf for rates that are known exactly, "
            "or 0 for a guess."
        )
    return np.where(has_rates, sizes, 0)
