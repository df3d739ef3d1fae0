"""Decide which labels are classes, and which are only outputs."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

from .checks import check_classes
from .labels import Labels, as_labels, factorize, show
from .spelling import check_spellings


def arrange(
    true: Labels, predicted: Labels, labels: Any, may_lack_classes: bool = False
) -> tuple[Labels, Labels]:
    """The classes, and the outputs: the classes again, then whatever else can be predicted.

    `true` are the labels with items in the test set. A sample of the target `may_lack_classes`.
    """
    seen, outputs = true.tolist(), predicted.tolist()
    grades = outputs if are_grades(seen, outputs) else []
    outputs = [] if grades else outputs
    if labels is None and may_lack_classes and len(seen) == 1:
        labels = with_alternative(factorize(seen + outputs, "y_true")[0])
        check_spellings(outputs, "The classifier", seen, "y_true")
    if labels is None:
        classes, listed = true, set(seen).intersection(outputs)
    else:
        classes = read_class_list(labels)
        listed = set(seen).intersection(classes.tolist())
    names = classes.tolist()
    for name, own, advice in (
        ("The classifier", outputs, ""),
        ("labels", names if labels is not None else [], ""),
        ("y_true", seen, " If they are two classes, list both in `labels`."),
    ):
        if not listed.issuperset(own):
            strays = (label for label in own if label not in listed)
            check_spellings(strays, name, seen, "y_true", own, advice)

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
    advice = ""
    if len(seen) == 1:
        advice = ' If it is a checked sample of the target, say so with test_set="from_target".'
    if unlabelled and not (may_lack_classes and seen and labels is not None):
        raise ValueError(
            f"The test set has no item whose true class is {show(unlabelled)}; its classes are "
            f"{show(seen)}. Label some such items, or leave it out of `labels` (list the other "
            f"classes there) to treat it as an output only.{advice}"
        )
    if len(names) < 2 and may_lack_classes and seen:
        classes = with_alternative(classes)
    elif len(names) < 2:
        raise ValueError(
            f"The test set needs items of at least two classes, but has {len(names)} class: "
            f"{show(names)}.{advice}"
        )
    extra += grades
    check_classes(len(classes) + len(extra), "The classifier's output")
    return classes, as_labels(classes.tolist() + extra) if extra else classes


def read_class_list(labels: Any) -> Labels:
    """The labels of `labels=`, in their order."""
    levels, codes = factorize(labels, "labels")
    if len(levels) < len(codes):
        raise ValueError("labels names a class more than once.")
    return levels[codes]


def with_alternative(classes: Labels) -> Labels:
    """Add to a lone class the one that its false detections would belong to."""
    if len(classes) != 1:
        return classes
    (only,) = classes.tolist()
    if only in (0, 1):
        return as_labels([False, True] if isinstance(only, bool) else [0, 1])
    return as_labels([only, "not other" if only == "other" else "other"])


def are_grades(true: Sequence[Any], outputs: Sequence[Any]) -> bool:
    """Whether outputs rate a yes-or-no truth on a scale, on which 1 does not mean True."""
    if not true or not all(isinstance(label, bool) for label in true):
        return False
    if any(isinstance(output, bool) for output in outputs):
        return False
    return any(isinstance(output, Real) and float(output) > 1 for output in outputs)
