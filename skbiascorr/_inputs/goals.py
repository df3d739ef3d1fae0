"""Check what a plan for labelling is asked to achieve."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .._statistics.arrays import Floats, Indices
from .checks import check_flag, normal_quantile
from .labels import Labels, encode, show

_LEAST_SIZE = 1e-6  # of an item; a smaller class is zero but for rounding


@dataclass(frozen=True)
class Goal:
    """Either a `width` or a `budget`, for the widest interval among the chosen classes."""

    width: float | None
    budget: int | None
    all_classes: Labels
    chosen: Indices
    relative: bool  # widths are shares of each class's size, not items
    confidence_level: float

    @property
    def classes(self) -> Labels | None:
        """The chosen classes, or None if they all count."""
        return None if len(self.chosen) == len(self.all_classes) else self.all_classes[self.chosen]

    def units(self, class_sizes: Floats) -> Floats:
        """What a width of 1 is in items, (..., chosen classes), from sizes of (..., classes)."""
        sizes = class_sizes[..., self.chosen]
        if not self.relative:
            return np.ones_like(sizes)
        if (is_empty := (sizes < _LEAST_SIZE).reshape(-1, len(self.chosen)).any(axis=0)).any():
            raise ValueError(
                f"The expected size of {show(self.all_classes[self.chosen][is_empty].tolist())} is "
                "0, so no width can be relative to it. Name the other classes in classes=, or "
                "give a width in items."
            )
        return sizes


def read_goal(
    all_classes: Labels,
    *,
    width: Any,
    budget: Any,
    classes: Any,
    relative: Any,
    confidence_level: float,
) -> Goal:
    relative = check_flag(relative, "relative")
    normal_quantile(confidence_level)
    if (width is None) == (budget is None):
        raise ValueError(
            "Give either width, the widest interval wanted, or budget, the number of items that "
            "can be labelled."
        )
    if budget is None and not (isinstance(width, Real) and 0 < float(width) < np.inf):
        what = "share of a class's size, such as 0.2" if relative else "number of items"
        raise ValueError(f"width must be a positive {what}, not {width!r}.")
    if width is None and not _is_count(budget):
        raise ValueError(f"budget must be a whole number of items, not {budget!r}.")
    return Goal(
        None if width is None else float(width),
        None if budget is None else int(budget),
        all_classes,
        _read_classes(classes, all_classes),
        relative,
        confidence_level,
    )


def _is_count(value: Any) -> bool:
    return isinstance(value, Real) and float(value) >= 0 and float(value).is_integer()


def _read_classes(classes: Any, all_classes: Labels) -> Indices:
    if classes is None:
        return np.arange(len(all_classes))
    is_single = isinstance(classes, str | bytes) or not isinstance(classes, Iterable)
    names = [classes] if is_single else list(classes)
    if not names:
        raise ValueError("classes is empty. Name the classes whose intervals count, or omit it.")
    return np.unique(encode(names, all_classes, "classes", "a class")).astype(np.intp)
