"""Give the rows and the columns of a matrix names that can be matched to each other."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._statistics.arrays import Floats
from .classes import are_grades
from .grids import Grid, role_of
from .labels import Labels, as_labels, show
from .sheets import adopt, is_numbering
from .spelling import check_spellings, spelt_label, spelt_value, words


class Named(NamedTuple):
    true: list[Any]
    predicted: list[Any]
    cells: Floats
    is_bare: bool = False  # it had no names of its own


def name_lines(grid: Grid, labels: Labels | None, name: str, describe: Callable[[], str]) -> Named:
    """`grid` has true classes in rows. Its own names are kept wherever they say anything."""
    cells, true, predicted = grid[:3]
    if true is not None and predicted is not None:
        true, predicted = (as_labels(axis).tolist() for axis in (true, predicted))
        if has_grades(true, predicted):
            return Named([*map(spelt_label, true)], [*map(spelt_value, predicted)], cells)
        predicted = adopt(predicted, as_labels([own for own in true if type(own) is not str]))
        true = adopt(true, as_labels([own for own in predicted if type(own) is not str]))
        if _are_positions(true, predicted, labels) and (labels is not None or not any(grid.titles)):
            return _by_position(cells[np.argsort(true)][:, np.argsort(predicted)], labels)
        if len(true) == len(predicted) and set(true).isdisjoint(predicted):
            true, predicted = _unless_numbered(true, predicted, grid.titles)
    if true is None or predicted is None:
        if (names := true or predicted) is None:
            return _by_position(cells, labels)
        true, predicted = (_fill(as_labels(names).tolist(), length) for length in cells.shape)

    if labels is None:
        if set(true).isdisjoint(predicted):
            check_spellings(predicted, f"One side of {name}", true, "the other")
            raise ValueError(
                f"The rows and columns of {name} have no label in common. {describe()} List the "
                "classes in `labels`, in the table's order. If it is from a file, check how "
                "that was read: its separator, and whether it has a header or a title."
            )
        return Named(true, predicted, cells)

    listed = labels.tolist()
    true, predicted = (_find_labels(axis, labels) for axis in (true, predicted))
    if not set(true).isdisjoint(listed):
        return Named(true, predicted, cells)
    is_in_order = predicted == listed or set(predicted).isdisjoint(true + listed)
    if is_in_order and cells.shape == (len(listed), len(listed)):
        order = _order_by_ending(true, predicted)
        if order is not None:
            return Named(listed, listed, cells[:, order])
    check_spellings(listed, "labels", true, name)
    raise ValueError(
        f"labels has {show(listed)}, which cannot be matched to the classes of {name}. "
        f"{describe()} Spell them as the table does, or pass just its numbers, as an array in the "
        "order of `labels`."
    )


def has_grades(true: list[Any], predicted: list[Any]) -> bool:
    """`are_grades` for the names of a table, among which may be those of its margins."""
    truths = [own for own in map(spelt_label, true) if not isinstance(own, str)]
    return are_grades(truths, [*map(spelt_label, predicted)])


def spell_out(true: list[Any], predicted: list[Any], was_text: bool) -> tuple[list[Any], list[Any]]:
    """Turn codes back into numbers, where only a header or a row such as "Total" made them text."""
    if was_text or not all(isinstance(label, str) for label in true + predicted):
        values = {label: spelt_label(label) for label in true + predicted}
        if all(type(value) is not str and str(value) == str(own) for own, value in values.items()):
            return [*map(spelt_label, true)], [*map(spelt_label, predicted)]
    return true, predicted


def _are_positions(true: list[Any], predicted: list[Any], labels: Labels | None) -> bool:
    """Whether both axes are 0, 1, ... in some order, and `labels` does not pick from those."""
    for axis in (true, predicted):
        if any(type(own) is not int for own in axis) or not is_numbering(sorted(axis), (0,)):
            return False
    return labels is None or not set(map(spelt_value, labels.tolist())) <= set(true)


def _unless_numbered(
    true: list[Any], predicted: list[Any], titles: tuple[Any, Any]
) -> tuple[list[Any] | None, list[Any] | None]:
    """Beside names, an axis that only counts up follows those names."""
    is_true, is_predicted = (
        not title and is_numbering([*map(spelt_value, axis)])
        for axis, title in zip((true, predicted), titles, strict=True)
    )
    if is_true == is_predicted:
        return true, predicted
    return (None, predicted) if is_true else (true, None)


def _by_position(cells: Floats, labels: Labels | None) -> Named:
    n_true, n_outputs = cells.shape
    names: list[Any] = list(range(max(cells.shape)))
    if labels is not None:
        listed, lines = labels.tolist(), list(range(n_true))
        if len(listed) < n_true:  # the others are empty, or margins
            lines = np.flatnonzero(np.nan_to_num(cells).any(axis=1))[: len(listed)].tolist()
        if len(lines) != len(listed):
            raise ValueError(f"labels has {len(listed)} entries for the {n_true} classes.")
        names = [own if own < n_true and lines == listed else f"output {own}" for own in names]
        for line, label in zip(lines, listed, strict=True):
            names[line] = label
    return Named(names[:n_true], names[:n_outputs], cells, is_bare=True)


def _fill(names: list[Any], length: int) -> list[Any]:
    return [*names[:length], *(f"number {line + 1}" for line in range(len(names), length))]


def _find_labels(names: list[Any], labels: Labels) -> list[Any]:
    """Write as its label each name that spells one, or else holds one, as "pred_ham" does."""
    names = adopt(names, labels)
    if not set(names).isdisjoint(labels.tolist()):
        return names
    phrases = {" ".join(words(label)): label for label in labels.tolist()}
    found = []
    for name in names:
        text = f" {' '.join(words(name))} "
        held = [phrase for phrase in phrases if f" {phrase} " in text]
        found.append(phrases[max(held, key=len)] if held and isinstance(name, str) else name)
    held_labels = [name for name in found if name in phrases.values()]
    return found if len(held_labels) == len(set(held_labels)) > 1 else names


def _order_by_ending(true: list[Any], predicted: list[Any]) -> list[int] | None:
    """The column of each row, by their names without "true" and "predicted", or else in order.

    None if either axis is of codes that are out of order.
    """
    for axis in (true, predicted):
        codes = [*map(spelt_value, axis)]
        if not any(isinstance(code, str) for code in codes) and codes != sorted(codes):
            return None
    rows, columns = (
        [[word for word in words(name) if role_of(word) is None] for name in axis]
        for axis in (true, predicted)
    )
    if sorted(rows) == sorted(columns) and len(set(map(tuple, rows))) == len(rows):
        return [columns.index(row) for row in rows]
    return list(range(len(true)))
