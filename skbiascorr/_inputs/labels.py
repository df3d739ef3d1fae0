"""Turn labels into indices."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._statistics.arrays import Indices
from .checks import check_classes
from .containers import is_ordered, number_values
from .spelling import check_spellings, composed, instant, spelt_label, spelt_value

Labels = NDArray[Any]


class UnknownLabelsError(ValueError):
    """Some labels are not the test set's. `labels` are those, if they could be new classes."""

    labels: Sequence[Any] = ()


def factorize(values: Any, name: str) -> tuple[Labels, Indices]:
    """The sorted distinct class labels, and each item's position among them."""
    levels, codes = factorize_keys(values, name)
    check_classes(len(levels), name)
    return levels, codes


def factorize_keys(values: Any, name: str) -> tuple[Labels, Indices]:
    """`factorize` for keys of any number. An ordered categorical keeps its order."""
    candidates, codes = number_values(values, name)
    (used,) = np.bincount(codes, minlength=len(candidates)).nonzero()
    levels = candidates[used]
    if levels.dtype.kind not in "iub":
        missing = is_missing(levels)
        if missing.any():
            raise _missing_error(name, np.isin(codes, used[missing]))
        if levels.dtype.kind in "OfTU":
            spelt = levels.tolist()
            levels = as_labels(spelt)
            texts = levels.tolist()
            if (
                levels.dtype.kind in "OU" and texts != spelt and len(set(texts)) < len(texts)
            ):  # two spellings of an accent
                return factorize_keys(levels[used.searchsorted(codes)], name)
        if not is_ordered(values):
            order = _sorting_order(levels)
            levels, used = levels[order], used[order]
    if _counts_up(used):
        return levels, codes
    lookup = np.zeros(len(candidates), np.intp)
    lookup[used] = np.arange(len(used))
    return levels, lookup.take(codes)


def encode(
    values: Any, known: Labels, name: str, what: str, gaps: bool = False, spelt: bool = False
) -> Indices:
    """Each item's position in `known`, as a new array. With `gaps`, a missing label is -1.

    With `spelt`, text that spells a number matches that number.
    """
    candidates, codes = number_values(values, name)
    lookup = (spelt_positions if spelt else positions)(candidates, known)
    # Small integers are far less memory to write and to count.
    small: type[np.integer] = np.int8 if len(known) < 2**7 else np.int16
    if _counts_up(lookup):
        return codes.astype(small)
    encoded = lookup.astype(small).take(codes)
    if encoded.min(initial=0) < 0:
        strays = np.flatnonzero((np.bincount(codes, None, len(lookup)) > 0) & (lookup < 0))
        missing = is_missing(candidates[strays])
        if missing.any() and not gaps:
            raise _missing_error(name, np.isin(codes, strays[missing]))
        if not missing.all():
            unknown = as_labels(candidates[strays[~missing]].tolist()).tolist()
            beside = known[np.unique(encoded[encoded >= 0])].tolist()
            check_spellings(unknown, name, known.tolist(), "the test set", beside)
            raise _unknown_error(name, unknown, known.tolist(), what, bool(beside))
    return encoded


def positions(labels: Labels, known: Labels) -> Indices:
    """Where each of a few distinct labels stands in `known`, or -1."""
    index = {label: position for position, label in enumerate(known.tolist())}
    found = [index.get(composed(label), -1) for label in labels.tolist()]
    if len(index) < len(known):  # some are distinct, though Python takes them for equal
        exact = {_identity(label): position for position, label in enumerate(known.tolist())}
        pairs = zip(labels.tolist(), found, strict=True)
        found = [exact.get(_identity(label), position) for label, position in pairs]
    return np.array(found, np.intp)


def spelt_positions(labels: Labels, known: Labels) -> Indices:
    """`positions` for a table's labels, where text that spells a number matches that number."""
    found = positions(labels, known)
    if found.min(initial=0) >= 0:
        return found
    # Two texts never match by their value, as "1.1" is not "1.10".
    has_flags = bool in map(type, known.tolist() + labels.tolist())
    value_of = spelt_label if has_flags else spelt_value
    values = {
        (isinstance(label, str), value_of(label)): position
        for position, label in enumerate(known.tolist())
    }
    for stray, label in zip(np.flatnonzero(found < 0), labels[found < 0].tolist(), strict=True):
        found[stray] = values.get((not isinstance(label, str), value_of(label)), -1)
    return found


def as_labels(values: Sequence[Any]) -> Labels:
    """An array that keeps text as text and numbers as numbers, with 1.0 written as 1."""
    if set(map(type, values)) == {str}:  # not members of an enum
        return np.array(values if "".join(values).isascii() else list(map(composed, values)))
    values = [
        value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
        for value in values
    ]
    if all(isinstance(value, int | float) for value in values):
        kinds = set(map(type, values))
        if bool in kinds and len(kinds) > 1 and max(values) > 1:  # grades beside True and False
            return np.array(values, object)
        numbers = np.array(values)
        whole = numbers.dtype.kind == "f" and (np.abs(numbers) < 2**53).all()
        return numbers.astype(np.int64) if whole and not (numbers % 1).any() else numbers
    if all(type(value) is str for value in values):
        return as_labels(values)
    return np.fromiter(map(composed, values), object, len(values))


def show(labels: Sequence[Any], most: int = 8) -> str:
    listed = ", ".join(repr(label) for label in labels[:most])
    return listed if len(labels) <= most else f"{listed} and {len(labels) - most:,} more"


def _counts_up(indices: Indices) -> bool:
    return indices.tobytes() == np.arange(len(indices)).tobytes()


def is_missing(labels: Labels) -> NDArray[np.bool_]:
    def lacks_value(label: Any) -> bool:
        if isinstance(label, str):
            return not label.strip()
        is_itself = label == label  # pandas' NA answers with NA
        return label is None or not isinstance(is_itself, bool | np.bool_) or not is_itself

    return np.array([lacks_value(label) for label in labels.tolist()], bool)


def _sorting_order(labels: Labels) -> Indices:
    if labels.dtype.kind != "O":
        return np.argsort(labels)
    keys = [label.value if isinstance(label, Enum) else instant(label) for label in labels]
    return np.array(sorted(range(len(keys)), key=lambda i: (isinstance(keys[i], str), keys[i])))


def _identity(label: Any) -> tuple[bool, Any]:
    return isinstance(label, bool), instant(composed(label))


def _unknown_error(
    name: str, unknown: list[Any], known: list[Any], what: str, has_known: bool
) -> UnknownLabelsError:
    advice = ""
    if name == "outputs" and len(unknown) == 1 and isinstance(unknown[0], int):
        advice = f" If it marks no data, pass np.ma.masked_equal(outputs, {unknown[0]})."
    error = UnknownLabelsError(
        f"{name} has {show(unknown)}, which the test set never had as {what} (it has "
        f"{show(known)}). Correct these labels, or add such items to the test set.{advice}"
    )
    is_alike = has_known or (len(unknown) == 1 and type(unknown[0]) is type(known[0]))
    if is_alike and not any(isinstance(label, float) for label in unknown):
        error.labels = unknown
    return error


def _missing_error(name: str, missing: NDArray[np.bool_]) -> ValueError:
    return ValueError(
        f"{name} has {missing.sum():,} missing values (None, NaN or blank), the first at position "
        f"{missing.argmax()}. Fill them in, or leave those items out."
    )
