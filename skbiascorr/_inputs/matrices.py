"""Read a matrix of true classes against outputs, by its own labels where it has them."""

from typing import Any, NamedTuple

import numpy as np

from .._statistics.arrays import Flags, Floats
from .checks import check_amounts, check_counts
from .classes import arrange, read_class_list
from .grids import Grid, read_grid, role_of
from .labels import Labels, as_labels, factorize, positions, show
from .margins import Axis, find_extras
from .matrix_names import has_grades, name_lines, spell_out

_RATES_ADVICE = "For rates, use ErrorModel.from_error_rates, with the items behind each row."


class Matrix(NamedTuple):
    classes: Labels
    outputs: Labels
    cells: Floats  # with true classes in rows
    given_rows: Labels  # the labels of the user's rows, in their order


def read_matrix(
    table: Any, rows: str, labels: Any, may_lack_classes: bool, has_rates: bool = False
) -> Matrix:
    name = "rates" if has_rates else "matrix"
    given = read_grid(table, name)
    _check_orientation(given, rows, name)
    listed = None if labels is None else read_class_list(labels)
    grid = given.transposed() if rows == "predicted" else given
    true, predicted, cells, is_bare = name_lines(grid, listed, name, given.describe)
    if is_bare and np.isnan(cells[:2, :2]).any():  # perhaps the corner of a header
        check_amounts(cells, name)

    is_graded = has_grades(true, predicted)
    axes = _axis(true, predicted, listed, is_graded), _axis(predicted, true, listed, is_graded)
    if is_graded and listed is not None:
        axes = axes[0], axes[1]._replace(is_listed=np.zeros(len(predicted), bool))
    if has_rates:
        is_row, is_column = _without_totals(cells, *axes, rows)
    else:
        is_row, is_column = _with_counts(cells, *axes)
    cells = cells[is_row][:, is_column]
    true, predicted = _pick(true, is_row), _pick(predicted, is_column)
    cells = _check_cells(cells, true, predicted, name, has_rates)
    if (grid.rows is None) != (grid.columns is None) and true != predicted:
        raise ValueError(
            f"{name} has names on one side only, and is not square. {given.describe()} Label both "
            "its rows and its columns. If its file has no header, read it with header=None."
        )
    if listed is None:
        was_text = not is_row.all() or not is_column.all() or None in (grid.rows, grid.columns)
        true, predicted = spell_out(true, predicted, was_text)

    # Codes that start at 1 leave an empty row and column 0.
    has_items, row_labels, columns = cells.any(axis=1), as_labels(true), as_labels(predicted)
    is_output = cells.any(axis=0) | (positions(columns, row_labels[has_items]) >= 0)
    if is_bare or listed is not None:
        is_output |= axes[1].partners[is_column] < 0
    if may_lack_classes and has_items.sum() == 1:
        is_output[:] = True
    if is_bare and listed is None:  # so that further columns are outputs only
        listed = row_labels[has_items | np.isin(row_labels, columns[is_output])]
    elif is_bare and listed is not None and has_items.sum() > len(listed):
        raise ValueError(f"labels has {len(listed)} entries for the {has_items.sum()} classes.")
    try:
        seen, used = (
            factorize(own, name)[0] for own in (row_labels[has_items], columns[is_output])
        )
        classes, outputs = arrange(seen, used, listed, may_lack_classes)
    except ValueError as error:
        raise ValueError(f"{error} {given.describe()}") from None
    arranged = np.zeros((len(classes), len(outputs)))
    places = np.ix_(
        positions(row_labels[has_items], classes), positions(columns[is_output], outputs)
    )
    np.add.at(arranged, places, cells[has_items][:, is_output])
    return Matrix(classes, outputs, arranged, row_labels if rows == "true" else columns)


def _check_orientation(grid: Grid, rows: str, name: str) -> None:
    for kind, title, names in zip(("rows", "columns"), grid.titles, grid[1:3], strict=True):
        role = None if title is None else role_of(title)
        if role is None and names is not None and len(names) > 1:  # such as "true_ham", "true_spam"
            roles = {role_of(own) if isinstance(own, str) else None for own in names[:2]}
            role, title = roles.pop() if len(roles) == 1 else None, names[0]
        if role is not None and (role == rows) != (kind == "rows"):
            other = "true" if rows == "predicted" else "predicted"
            raise ValueError(
                f'rows="{rows}", but the {kind} of {name} are called {title!r}. Pass '
                f'rows="{other}", or change that name if it is wrong.'
            )


def _axis(names: list[Any], others: list[Any], listed: Labels | None, is_graded: bool) -> Axis:
    own = np.fromiter(names, object, len(names))
    partners = positions(own, np.fromiter([] if is_graded else others, object))
    return Axis(names, partners, None if listed is None else positions(own, listed) >= 0)


def _with_counts(cells: Floats, rows: Axis, columns: Axis) -> tuple[Flags, Flags]:
    """The rows and columns that are left without margins and summaries."""
    of_rows, of_columns = find_extras(cells, rows, columns)
    is_row, is_column = (~(own.margins | own.summaries) for own in (of_rows, of_columns))
    summaries = _pick(rows.names, of_rows.summaries) + _pick(columns.names, of_columns.summaries)
    if rows.is_listed is not None or not summaries:
        return is_row, is_column
    if min(is_row.sum(), is_column.sum()) < 2:  # it is not just their edges that are no counts
        return np.ones_like(is_row), np.ones_like(is_column)
    classes = spell_out(
        _pick(rows.names, is_row & np.nan_to_num(cells[:, is_column]).any(axis=1)), [], True
    )[0]
    raise ValueError(
        f"matrix has the rows or columns {show(list(dict.fromkeys(summaries)))}, which look like "
        "accuracies or other summaries, not numbers of items. To leave them out, list the classes: "
        f"labels=[{show(classes, 30)}]."
    )


def _without_totals(rates: Floats, true: Axis, predicted: Axis, rows: str) -> tuple[Flags, Flags]:
    """A table of rates may show that each of its rows sums to 1."""
    is_row, is_column = np.ones(len(rates), bool), np.ones(rates.shape[1], bool)
    if rows == "true":
        return is_row, predicted.is_core | ~np.isclose(rates, 1, atol=0.02).all(axis=0)
    return true.is_core | ~np.isclose(rates, 1, atol=0.02).all(axis=1), is_column


def _check_cells(
    cells: Floats, true: list[Any], predicted: list[Any], name: str, has_rates: bool
) -> Floats:
    if np.isinf(cells).any():
        row, column = np.argwhere(np.isinf(cells))[0]
        raise ValueError(
            f"{name} has no number where the true class is {true[row]!r} and the output is "
            f"{predicted[column]!r}. If it is from a file, check how that was read: its header "
            "row, its separator and its thousands."
        )
    cells = np.where(np.isnan(cells), 0, cells)
    return check_amounts(cells, name) if has_rates else check_counts(cells, name, _RATES_ADVICE)


def _pick(names: list[Any], is_picked: Flags) -> list[Any]:
    return [names[position] for position in np.flatnonzero(is_picked)]
