"""Turn labels into indices, and decide which are classes and which only outputs."""

from collections.abc import Iterable, Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._statistics.arrays import Indices
from .checks import check_classes
from .containers import number_values

Labels = NDArray[Any]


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
        levels = as_labels(levels.tolist()) if levels.dtype.kind in "OfT" else levels
        if not getattr(getattr(values, "dtype", None), "ordered", False):
            order = _sorting_order(levels)
            levels, used = levels[order], used[order]
    if _counts_up(used):
        return levels, codes
    lookup = np.zeros(len(candidates), np.intp)
    lookup[used] = np.arange(len(used))
    return levels, lookup.take(codes)


def encode(values: Any, known: Labels, name: str, what: str, gaps: bool = False) -> Indices:
    """Each item's position in `known`, as a new array. With `gaps`, a missing label is -1."""
    candidates, codes = number_values(values, name)
    lookup = positions(candidates, known)
    # Small integers are far less memory to write and to count.
    small: type[np.integer] = np.int8 if len(known) < 2**7 else np.int16
    if _counts_up(lookup):
        return codes.astype(small)
    encoded = lookup.astype(small).take(codes)
    if encoded.min(initial=0) < 0:
        strays = np.unique(codes[encoded < 0])
        missing = is_missing(candidates[strays])
        if missing.any() and not gaps:
            raise _missing_error(name, np.isin(codes, strays[missing]))
        if not missing.all():
            unknown = candidates[strays[~missing]].tolist()
            check_spellings(unknown, name, known.tolist(), "the test set")
            raise ValueError(
                f"{name} has {show(unknown)}, which the test set never had as {what} "
                f"(it has {show(known.tolist())}). Correct these labels, or add such items to the "
                "test set."
            )
    return encoded


def positions(labels: Labels, known: Labels) -> Indices:
    """Where each of a few distinct labels stands in `known`, or -1."""
    index = {label: position for position, label in enumerate(known.tolist())}
    return np.array([index.get(label, -1) for label in labels.tolist()], np.intp)


def as_labels(values: Sequence[Any]) -> Labels:
    """An array that keeps text as text and numbers as numbers, with 1.0 written as 1."""
    values = [
        value.item() if isinstance(value, np.number | np.bool_) else value for value in values
    ]
    if all(isinstance(value, int | float) for value in values):
        numbers = np.array(values)
        whole = numbers.dtype.kind == "f" and (np.abs(numbers) < 2**53).all()
        return numbers.astype(np.int64) if whole and not (numbers % 1).any() else numbers
    if all(type(value) in (str, np.str_) for value in values):  # not members of an enum
        return np.array(values)
    return np.fromiter(values, object, len(values))


def check_spellings(labels: Iterable[Any], name: str, others: Iterable[Any], where: str) -> None:
    """Refuse labels that differ from others only in case, spaces or type."""
    spelled: dict[Any, list[Any]] = {}
    for other in others:
        spelled.setdefault(_plain(other), []).append(other)
    for label in labels:
        for other in spelled.get(_plain(label), ()):
            if other != label:
                raise ValueError(
                    f"{name} has {label!r} where {where} has {other!r}. Spell them alike, in case, "
                    "spaces and type."
                )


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
    keys = [label.value if isinstance(label, Enum) else label for label in labels]
    return np.array(sorted(range(len(keys)), key=lambda i: (isinstance(keys[i], str), keys[i])))


def _plain(label: Any) -> Any:
    text = " ".join((label.decode() if isinstance(label, bytes) else str(label)).split()).casefold()
    try:
        return float(text)
    except ValueError:
        return text


def _missing_error(name: str, missing: NDArray[np.bool_]) -> ValueError:
    return ValueError(
        f"{name} has {missing.sum():,} missing values (None, NaN or blank), the first at position "
        f"{missing.argmax()}. Fill them in, or leave those items out."
    )


def arrange(true: Labels, predicted: Labels, labels: Any) -> tuple[Labels, Labels]:
    """The classes, and the outputs: the classes again, then whatever else can be predicted.

    `true` are the labels with items in the test set.
    """
    seen, outputs = true.tolist(), predicted.tolist()
    if labels is None:
        classes, listed = true, set(seen).intersection(outputs)
    else:
        levels, codes = factorize(labels, "labels")
        if len(levels) < len(codes):
            raise ValueError("labels names a class more than once.")
        classes = levels[codes]
        listed = set(seen).intersection(classes.tolist())
    names = classes.tolist()
    for name, own in (("The classifier", outputs), ("labels", names), ("y_true", seen)):
        if not listed.issuperset(own):
            check_spellings((label for label in own if label not in listed), name, seen, "y_true")

    known, labelled = set(names), set(seen)
    if unlisted := [label for label in seen if label not in known]:
        raise ValueError(f"y_true has {show(unlisted)}, which labels leaves out. Add it to labels.")
    extra = [label for label in outputs if label not in known]
    unlabelled = extra if labels is None else [label for label in names if label not in labelled]
    if labels is None and outputs and not listed:
        raise ValueError(
            f"The classifier's outputs, {show(outputs)}, are none of the true classes, "
            f"{show(seen)}. Translate one into the other, or list the classes in `labels` if the "
            "outputs really are something else."
        )
    if unlabelled:
        raise ValueError(
            f"The test set has no item whose true class is {show(unlabelled)}; its classes are "
            f"{show(seen)}. Label some such items, or leave it out of `labels` (list the other "
            "classes there) to treat it as an output only."
        )
    if len(names) < 2:
        raise ValueError(
            f"The test set needs items of at least two classes, but has {len(names)} class: "
            f"{show(names)}."
        )
    check_classes(len(names) + len(extra), "The classifier's output")
    return classes, as_labels(names + extra) if extra else classes
