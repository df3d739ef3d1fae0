"""Read a target's amount of each output, by label wherever there are labels."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from .._statistics.arrays import Flags, Floats, Indices, cross_table
from .checks import check_amounts, check_cells
from .containers import number_values
from .groups import Groups, read_keys
from .labels import Labels, as_labels, encode, positions, show, spelt_positions
from .margins import sounds_like_total
from .rows import is_dask
from .sheets import Column, Sheet, as_table, column_of, columns_of_rows, name_columns, read_sheet
from .spelling import check_spellings, spelt_value

# A group that equals the sum of the others in counts with fewer possible values may be chance.
_BEYOND_CHANCE = 1000
_ROUNDING = 0.02  # by which a total of areas may miss the sum of its rounded parts


class _Entries(NamedTuple):
    """A table as rows of keys, each with amounts of one output or of them all."""

    keys: list[Column]
    codes: Indices  # the outputs, which broadcast to `amounts`
    amounts: Floats  # (rows, 1 or columns)
    has_margin: bool  # among its outputs
    is_mapping: bool = False  # which seldom has margins

    def take(self, is_kept: Flags) -> "_Entries":
        codes = self.codes[is_kept] if self.codes.ndim == 2 else self.codes
        keys = [key.take(np.flatnonzero(is_kept)) for key in self.keys]
        return self._replace(keys=keys, codes=codes, amounts=self.amounts[is_kept])


def read_counts(
    counts: Any, outputs: Labels, n_classes: int, name: str
) -> tuple[Groups | None, Floats]:
    """The groups, if any, and their amounts as (groups, outputs)."""
    counts = as_table(counts.compute() if is_dask(counts) else counts, name)
    if isinstance(counts, Mapping):
        paths, amounts = _flatten(counts)
        columns = [*columns_of_rows(paths, name), column_of(None, amounts)] if paths else []
        entries = _of_long(columns, outputs, name)._replace(is_mapping=True)
    elif (sheet := read_sheet(counts)) is not None:
        entries = _of_sheet(sheet, outputs, name)
    elif _is_unique_counts(counts, outputs, name):
        is_shown = ~np.ma.getmaskarray(counts[0])
        entries = _of_long(
            [column_of(None, np.asarray(c)[is_shown]) for c in counts], outputs, name
        )
    elif _is_rows(counts, outputs):
        entries = _of_long(columns_of_rows(counts, name), outputs, name)
    else:
        return _of_array(counts, outputs, n_classes, name)

    groups = None
    rows_groups: Indices = np.zeros(len(entries.amounts), np.intp)
    if entries.keys:
        entries = _without_margin_groups(entries, len(outputs), name)
        titles = [key.name for key in entries.keys]
        if not all(titles) or len(set(titles)) < len(titles):
            titles = ["group"] if len(titles) == 1 else [f"group_{i}" for i in range(len(titles))]
        keys = {title: key.values for title, key in zip(titles, entries.keys, strict=True)}
        groups, rows_groups = read_keys(keys, len(entries.amounts), name)
    n_groups = 1 if groups is None else len(groups)
    check_cells(n_groups, n_classes, len(outputs))
    return groups, _add_up(entries, rows_groups, n_groups, len(outputs))


def _of_array(
    counts: Any, outputs: Labels, n_classes: int, name: str
) -> tuple[Groups | None, Floats]:
    table = check_amounts(counts, name)
    if table.ndim == 1 and len(table) > len(outputs) and outputs.dtype.kind == "i":
        by_code = np.isin(np.arange(len(table)), outputs)  # as from np.bincount
        if len(table) == outputs.max() + 1 and outputs.min() >= 0 and not table[~by_code].any():
            table = table[outputs]
    if table.shape == (2, 2) and set(outputs.tolist()) in ({*table[0]}, {*table[:, 0]}):
        raise ValueError(
            f"{name} could be the outputs beside their amounts, or two groups. Pass a dict: "
            "{output: amount} for the first, and {group: {output: amount}} for the second."
        )
    if table.ndim not in (1, 2) or table.shape[-1] != len(outputs):
        raise ValueError(
            f"{name} must have one number for each of the {len(outputs)} outputs "
            f"({show(outputs.tolist())}), or a row of them for each group, but its shape is "
            f"{table.shape}. A dict or Series is matched by label."
        )
    if table.ndim == 1:
        return None, table[None]
    check_cells(len(table), n_classes, len(outputs))
    return Groups({"group": np.arange(len(table))}), table


def _of_sheet(sheet: Sheet, outputs: Labels, name: str) -> _Entries:
    """A column for each output and a row for each group, or rows of (keys..., output, amount)."""
    columns, index = sheet.columns, sheet.levels
    if sheet.is_series:
        return _of_long([*index, *columns], outputs, name)
    labels = name_columns(sheet.names, outputs)
    is_output = np.zeros(len(columns), bool) if labels is None else positions(labels, outputs) >= 0
    long = [*index, *columns] if len(columns) == 1 else columns
    # pandas calls a column of counts 0 if it has no other name.
    may_be_long = not is_output[:-1].any() and (not is_output[-1] or str(sheet.names[-1]) == "0")
    if may_be_long and _names_outputs(long, outputs, labels is None):
        return _of_long(long, outputs, name)
    if labels is None:
        labels = outputs if len(columns) == len(outputs) else np.arange(len(columns))
        is_output = positions(labels, outputs) >= 0

    # A column of numbers that is no output may be a misspelt one, so it is never taken as a key.
    is_amount = is_output | [column.numbers is not None for column in columns]
    keys = [column for column, used in zip(columns, is_amount, strict=True) if not used]
    if not is_output.any():
        check_spellings(labels.tolist(), name, outputs.tolist(), "the test set")
        raise ValueError(
            f"{name} has the columns {show(sheet.names)}. It needs one for each of the outputs "
            f"{show(outputs.tolist())}, or else just the columns (keys..., output, amount)."
        )
    amounts = np.column_stack([columns[at].amounts for at in np.flatnonzero(is_amount)])
    keys, amounts = _without_empty_rows(keys or index, amounts)
    _refuse_text(amounts, name)
    amounts = check_amounts(np.where(np.isnan(amounts), 0, amounts), name)
    labels = labels[is_amount]
    is_margin = _is_margin_output(labels, is_output[is_amount], amounts.sum(axis=0))
    is_used = (is_output[is_amount] | amounts.any(axis=0)) & ~is_margin
    where = f"{name} (whose group keys belong in the index, or in text or date columns)"
    codes = encode(labels[is_used], outputs, where, "an output", spelt=True)
    keys = keys or [column_of(None, np.arange(len(amounts)))]
    return _Entries(keys, codes, amounts[:, is_used], bool(is_margin.any()))


def _names_outputs(columns: list[Column], outputs: Labels, is_headless: bool) -> bool:
    """Whether the last column but one lists outputs, and not their amounts."""
    if len(columns) < 2:
        return False
    if is_headless and len(columns) == len(outputs) and columns[-2].numbers is not None:
        return False
    candidates, codes = number_values(columns[-2].values, "counts")
    return not len(codes) or bool(
        (spelt_positions(candidates[np.unique(codes)], outputs) >= 0).any()
    )


def _of_long(columns: list[Column], outputs: Labels, name: str) -> _Entries:
    if not columns:
        return _Entries([], np.zeros((0, 1), np.intp), np.zeros((0, 1)), False)
    columns, amounts = _without_empty_rows(columns[:-1], columns[-1].amounts[:, None])
    *keys, labels = columns
    _refuse_text(amounts, name)
    amounts = check_amounts(amounts, name)
    candidates, codes = number_values(labels.values, name)
    totals = np.bincount(codes, amounts[:, 0], len(candidates)).astype(float)
    # Unused categories are listed with a count of 0, and need not be known.
    lookup = spelt_positions(candidates, outputs)
    is_margin = _is_margin_output(candidates, lookup >= 0, totals) & (totals > 0)
    is_used = (totals > 0) & ~is_margin
    if (is_stray := is_used & (lookup < 0)).any():
        encode(candidates[is_stray], outputs, name, "an output")  # which names the fault
    lookup = np.maximum(lookup, 0)
    entries = _Entries(keys, lookup[codes, None], amounts, bool(is_margin.any()))
    return entries.take(~is_margin[codes]) if entries.has_margin else entries


def _without_empty_rows(keys: list[Column], amounts: Floats) -> tuple[list[Column], Floats]:
    """Drop the rows that have neither a key nor an amount, as spreadsheets save them."""
    is_empty = np.asarray(np.isnan(amounts).all(axis=1))
    for key in keys if is_empty.any() else ():
        is_empty &= np.isnan(key.amounts)
    if not is_empty.any():
        return keys, amounts
    return [key.take(np.flatnonzero(~is_empty)) for key in keys], amounts[~is_empty]


def _is_margin_output(labels: Labels, is_known: Flags, totals: Floats) -> Flags:
    """A label that is no output, and has as much as all the outputs together."""
    if is_known.all():
        return ~is_known
    is_named = np.array([sounds_like_total(label) for label in labels.tolist()], bool)
    total = totals[is_known].sum()
    is_margin = is_named & _are_close(totals, total, _ROUNDING)
    if np.count_nonzero(totals[is_known]) > 1:  # a misspelt output could equal the only other
        is_margin |= _are_close(totals, total, _ROUNDING * (totals % 1).any())
    is_margin &= ~is_known
    return is_margin & (is_margin.sum() == 1)


def _without_margin_groups(entries: _Entries, n_outputs: int, name: str) -> _Entries:
    """Drop the rows of any text key whose amounts are those of all the other keys together."""
    for position in range(len(entries.keys)):
        if entries.keys[position].numbers is not None:
            continue
        candidates, codes = number_values(entries.keys[position].values, name)
        sizes = np.bincount(codes, entries.amounts.sum(axis=1), len(candidates)).astype(float)
        for suspect in np.flatnonzero(_are_close(2 * sizes, sizes.sum(), _ROUNDING) & (sizes > 0)):
            key, is_own = candidates[suspect], codes == suspect
            others, own = _add_up(entries, is_own.astype(np.intp), 2, n_outputs)
            rest = candidates[(sizes > 0) & (np.arange(len(sizes)) != suspect)].tolist()
            slack = _ROUNDING if sounds_like_total(key) else 1e-3 * (own % 1).any()
            if _are_close(own, others, slack).all() and _is_margin(key, rest, own, entries, name):
                entries = entries.take(~is_own)
                break
    return entries


def _is_margin(key: Any, others: list[Any], amounts: Floats, entries: _Entries, name: str) -> bool:
    """Whether a key that sums the others is their margin, and not a group that happens to."""

    def is_word(label: Any) -> bool:
        return isinstance(spelt_value(label), str) and not label[:1].isdigit()

    if not is_word(key):
        return False
    if sounds_like_total(key) or not any(map(is_word, others)):
        return True
    if len(others) < 2:
        return False
    may_be_chance = np.log1p(amounts).sum() < np.log(_BEYOND_CHANCE) and not (amounts % 1).any()
    if (may_be_chance or entries.is_mapping) and not entries.has_margin:
        raise ValueError(
            f"In {name}, {str(key)!r} equals the sum of the other groups. If it is their total, "
            "leave it out. If it is a group, key the groups by number, or pass an array."
        )
    return True


def _is_unique_counts(counts: Any, outputs: Labels, name: str) -> bool:
    """Whether this is the pair that `np.unique(..., return_counts=True)` gives."""
    if not isinstance(counts, tuple | list) or len(counts) != 2:
        return False
    if not all(isinstance(part, np.ndarray) and part.ndim == 1 for part in counts):
        return False
    labels = np.ma.compressed(counts[0])
    if labels.dtype.kind not in "iuf":
        return True
    if (labels[1:] <= labels[:-1]).any():
        return False
    is_known = spelt_positions(labels, outputs) >= 0
    if is_known.all() or len(labels) != len(outputs):
        return True
    if isinstance(counts, tuple):
        raise ValueError(
            f"{name} could be labels and their counts, though {show(labels[~is_known].tolist())} "
            "is no output, or it could be two groups. For the first, correct the labels; for the "
            "second, pass np.array(counts)."
        )
    return False


def _is_rows(counts: Any, outputs: Labels) -> bool:
    """Whether these are a database's rows of (keys..., output, count), not a table of counts."""
    if not isinstance(counts, list) or not counts:
        return isinstance(counts, list)
    if not isinstance(counts[0], Sequence) or isinstance(counts[0], str):
        return False
    if len(counts[0]) < 2 or any(len(row) != len(counts[0]) for row in counts):
        return False
    if not all(isinstance(value, Number) for row in counts for value in row):
        return True
    # Drivers have their own types of row, none of which is a list.
    if isinstance(counts[0], list):
        return False
    # One known output is enough: read as a table, rows with a stray label would go unnoticed.
    names_outputs = (spelt_positions(as_labels([*{row[-2] for row in counts}]), outputs) >= 0).any()
    if names_outputs and len(counts[0]) == len(outputs):
        raise ValueError(
            f"These tuples could be rows of (keys..., output, count), or each group's counts of "
            f"the {len(outputs)} outputs. For the first, pass {{r[:-1]: r[-1] for r in rows}}; "
            "for the second, np.array(rows)."
        )
    return bool(names_outputs)


def _refuse_text(amounts: Floats, name: str) -> None:
    if np.isinf(amounts).any():
        raise ValueError(
            f"{name} has no number in row {np.argwhere(np.isinf(amounts))[0, 0]}. If it is from a "
            "file, check how that was read: its header row, its separator and its thousands."
        )


def _add_up(entries: _Entries, groups: Indices, n_groups: int, n_outputs: int) -> Floats:
    return cross_table(groups[:, None], entries.codes, (n_groups, n_outputs), entries.amounts)


def _are_close(amounts: Floats, others: Any, slack: float) -> Flags:
    return np.abs(amounts - others) <= slack * amounts


def _flatten(counts: Any) -> tuple[list[tuple[Any, ...]], list[Any]]:
    """All the keys that lead to each amount in nested mappings, and those amounts."""
    keys = [key if isinstance(key, tuple) else (key,) for key, _ in counts.items()]
    values = [value for _, value in counts.items()]
    if not any(hasattr(kind, "items") for kind in set(map(type, values))):
        return keys, values
    paths, amounts = [], []
    for key, value in zip(keys, values, strict=True):
        inner, own = _flatten(value) if hasattr(value, "items") else ([()], [value])
        paths += [key + rest for rest in inner]
        amounts += own
    return paths, amounts
