"""Read a matrix of true classes against outputs, by its own labels where it has them."""

from typing import Any, NamedTuple

import numpy as np

from .._statistics.arrays import Flags, Floats
from .checks import check_amounts, check_whole
from .classes import arrange, read_class_list
from .grids import Grid, read_grid, role_of
from .labels import Labels, as_labels, factorize, positions, show
from .margins import Axis, find_extras, may_have_margins
from .matrix_names import Named, has_grades, name_lines, spell_out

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
    if _is_plain(grid, listed):
        classes = np.arange(len(grid.cells)) if listed is None else listed
        return Matrix(classes, classes, grid.cells, classes)

    named = _without_extras(name_lines(grid, listed, name, given.describe), listed, rows, has_rates)
    true, predicted = named.true, named.predicted
    if (grid.rows is None) != (grid.columns is None) and true != predicted:
        raise ValueError(
            f"{name} has names on one side only, and is not square. {given.describe()} Label both "
            "its rows and its columns. If its file has no header, read it with header=None."
        )
    if not (named.is_bare or given.titles[1]):  # a pivot's gaps are zeros wherever they are
        _check_hits(named, name)
    cells = _check_cells(named, name, has_rates)
    if listed is None or listed.dtype.kind in "biuf":
        was_text = cells.shape != grid.cells.shape or grid.rows is None or grid.columns is None
        true, predicted = spell_out(true, predicted, was_text)
    try:
        classes, outputs, cells = _arrange(
            Named(true, predicted, cells, named.is_bare), listed, may_lack_classes
        )
    except ValueError as error:
        raise ValueError(f"{error} {given.describe()}") from None
    return Matrix(classes, outputs, cells, as_labels(true if rows == "true" else predicted))


def _is_plain(grid: Grid, listed: Labels | None) -> bool:
    """Whether this is a square array of counts with items of every class, as most are."""
    cells, n_classes = grid.cells, len(grid.cells if listed is None else listed)
    if grid.rows or grid.columns or cells.shape != (n_classes, n_classes) or n_classes < 2:
        return False
    are_counts = cells.min() >= 0 and cells.max() < np.inf and (cells == cells.round()).all()
    return bool(are_counts and cells.any(axis=1).all() and not may_have_margins(cells))


def _without_extras(named: Named, listed: Labels | None, rows: str, has_rates: bool) -> Named:
    true, predicted, cells, is_bare = named
    is_graded = has_grades(true, predicted)
    axes = _axis(true, predicted, listed, is_graded), _axis(predicted, true, listed, is_graded)
    if is_graded and listed is not None:
        axes = axes[0], axes[1]._replace(is_listed=np.zeros(len(predicted), bool))
    is_row, is_column = (
        _without_totals(cells, *axes, rows) if has_rates else _with_counts(cells, *axes)
    )
    return Named(
        _pick(true, is_row), _pick(predicted, is_column), cells[is_row][:, is_column], is_bare
    )


def _arrange(
    named: Named, listed: Labels | None, may_lack_classes: bool
) -> tuple[Labels, Labels, Floats]:
    """The classes, the outputs, and the cells in their order."""
    true, predicted, cells = as_labels(named.true), as_labels(named.predicted), named.cells
    has_items = cells.any(axis=1)
    # Codes that start at 1 leave an empty row and column 0, which are no class and no output.
    is_output = cells.any(axis=0) | (positions(predicted, true[has_items]) >= 0)
    if named.is_bare or listed is not None:
        is_output |= positions(predicted, true) < 0
    if may_lack_classes and has_items.sum() == 1:
        is_output[:] = True
    if named.is_bare and listed is None:  # so that further columns are outputs only
        listed = true[has_items | np.isin(true, predicted[is_output])]
    elif named.is_bare and listed is not None and has_items.sum() > len(listed):
        raise ValueError(f"labels has {len(listed)} entries for {has_items.sum()} classes.")
    true, predicted = true[has_items], predicted[is_output]
    seen, used = (factorize(own, "The matrix")[0] for own in (true, predicted))
    classes, outputs = arrange(seen, used, listed, may_lack_classes)
    arranged = np.zeros((len(classes), len(outputs)))
    places = np.ix_(positions(true, classes), positions(predicted, outputs))
    np.add.at(arranged, places, cells[has_items][:, is_output])
    return classes, outputs, arranged


def _check_orientation(grid: Grid, rows: str, name: str) -> None:
    for kind, title, names, others in (
        ("rows", grid.titles[0], grid.rows, grid.columns),
        ("columns", grid.titles[1], grid.columns, grid.rows),
    ):
        role = None if title is None else role_of(title)
        # Names such as "true_ham" and "true_spam" show the role too.
        if role is None and names and names[0] not in (others or names):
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
    has_items = np.nan_to_num(cells[:, is_column]).any(axis=1)
    classes = spell_out(_pick(rows.names, is_row & has_items), [], was_text=True)[0]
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


def _check_hits(named: Named, name: str) -> None:
    """A gap where a class's hits belong is more likely a lost number than a zero."""
    columns = {label: column for column, label in enumerate(named.predicted)}
    for label, row in zip(named.true, named.cells, strict=True):
        if label in columns and np.isnan(row[columns[label]]) and np.nansum(row):
            raise ValueError(
                f"{name} has a gap where {label!r} is output correctly. Fill it in, with 0 if that "
                "never happened."
            )


def _check_cells(named: Named, name: str, has_rates: bool) -> Floats:
    """A gap is 0, except in a table without names, where it may be the corner of a header."""
    true, predicted, cells, is_bare = named
    if np.isinf(cells).any():
        row, column = np.argwhere(np.isinf(cells))[0]
        raise ValueError(
            f"{name} has no number where the true class is {true[row]!r} and the output is "
            f"{predicted[column]!r}. If it is from a file, check how that was read: its header "
            "row, its separator and its thousands."
        )
    cells = cells if is_bare else np.where(np.isnan(cells), 0, cells)
    cells = check_amounts(cells, name)
    return cells if has_rates else check_whole(cells, name, _RATES_ADVICE)


def _pick(names: list[Any], is_picked: Flags) -> list[Any]:
    return [names[position] for position in np.flatnonzero(is_picked)]
