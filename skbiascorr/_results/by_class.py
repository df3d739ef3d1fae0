"""Read what the user says of the classes: their values for a mean, or how they merge."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._inputs.checks import as_floats
from .._inputs.labels import Labels, as_labels, check_spellings, positions, show
from .._statistics.arrays import Floats, Indices
from .keys import is_keyed


def read_values(values: Any, classes: Labels) -> Floats:
    """A finite number for each class."""
    if values is None:
        if classes.dtype.kind not in "biuf":
            raise ValueError(
                f"The classes {show(classes.tolist())} are no numbers, so give each a value, as in "
                "mean({class: value, ...})."
            )
        values = classes
    elif is_keyed(values):
        given = dict(values.items())
        check_spellings(given, "values", classes.tolist(), "the result")
        if lacking := [label for label in classes.tolist() if label not in given]:
            raise ValueError(f"values has none for the classes {show(lacking)}. Give each one.")
        values = [given[label] for label in classes.tolist()]
    numbers = as_floats(values, "values").copy()
    if numbers.shape != classes.shape or not np.isfinite(numbers).all():
        raise ValueError(
            f"values needs a finite number for each of the classes {show(classes.tolist())}, in "
            f"that order or by class, not {show(numbers.ravel().tolist())}."
        )
    return numbers


def read_merging(merging: Any, outputs: Labels, n_classes: int) -> tuple[Labels, Indices]:
    """The new outputs, and the position of each old one among them. Classes come first."""
    if not isinstance(merging, Mapping):
        raise TypeError('merge takes a mapping, such as {"gulls": ["herring gull", "mew gull"]}.')
    old, renamed = outputs.tolist(), dict[Any, Any]()
    for name, members in merging.items():
        is_one = isinstance(members, str | bytes) or not isinstance(members, Iterable)
        members = list(dict.fromkeys([members] if is_one else members))
        check_spellings(members, "merge", old, "the result")
        if (unknown := [own for own in members if own not in old[:n_classes]]) or not members:
            raise ValueError(
                f"{name!r} must list some of the classes {show(old[:n_classes])}, not "
                f"{show(unknown) or 'none'}. Each new class is a key, and its members the value."
            )
        if twice := [member for member in members if member in renamed]:
            raise ValueError(f"merge puts {show(twice)} into more than one class.")
        renamed |= dict.fromkeys(members, name)
    if taken := [name for name in merging if name in old and name not in renamed]:
        raise ValueError(
            f"{show(taken)} already names something that is not merged. List it among the "
            "members, or choose another name."
        )
    new = as_labels([renamed.get(label, label) for label in old])
    names = as_labels(list(dict.fromkeys(new.tolist())))
    places = positions(new, names)
    if places[:n_classes].max() == 0:
        raise ValueError("merge leaves only one class, whose size is the number of items.")
    return names, places
