"""Decide which labels are classes, and which are only outputs."""

from typing import Any

from ._labels import Labels, as_labels, check_spellings, factorize, show
from ._limits import check_classes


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
