"""Match the columns of a table of probabilities to the labels that they stand for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._statistics.arrays import Floats, Indices
from .._warnings import warn
from .classes import with_alternative
from .labels import Labels, as_labels, encode, factorize, positions, show
from .sheets import column_labels
from .spelling import check_spellings, composed

# Student's t for a score's correlation with the class.
_EVIDENT = 2.0
_OVERRULING = 3.0  # against the custom that the score is for 1, True or the second of `labels`


@dataclass(frozen=True)
class Columns:
    """The labels in the order of a bare array. Frames are matched by name."""

    labels: Labels
    titles: Labels  # what a frame calls them, such as "p_cat"
    lone: int = 1  # the label that a single column stands for
    was_reordered: bool = False  # so that the order of a bare array is in doubt

    @classmethod
    def of_test_set(
        cls, table: Any, values: Floats, columns: Any, labels: Any, true: Labels, truth: Indices
    ) -> "Columns":
        """Follow `columns`, or else `labels`, or else the sorted classes, as classifiers do.

        `values` are the table's, and `truth` is each row's position in `true`, or -1.
        """
        n_columns, stated = values.shape[1], -1 if columns is None else 1
        if n_columns == 1 and columns is not None and len(columns) == 1:
            pair = factorize(true, "y_true")[0] if labels is None else as_labels(list(labels))
            columns, stated = pair, int(encode(list(columns), pair, "columns", "a class")[0])
        if columns is None and labels is None and len(true) == 1 and n_columns <= 2:
            pair = with_alternative(true)
            if pair.tolist() == [0, 1]:
                labels = pair
            elif n_columns == 1:
                columns, stated = pair[::-1], 1
        given = labels if columns is None else columns
        order = factorize(true, "y_true")[0] if given is None else as_labels(list(given))
        titles = None if n_columns == 1 else column_labels(table, order)
        was_reordered = False
        if titles is None:
            if columns is None and set(order.tolist()) < set(range(n_columns)):
                order = np.arange(n_columns)
            titles = order
        elif (positions(titles, order) >= 0).any():
            known = positions(titles, order)
            ranks = np.argsort(np.where(known < 0, len(order), known), kind="stable")
            order = titles = titles[ranks]
            was_reordered = columns is None and bool((np.diff(ranks) < 0).any())
        elif columns is None:
            check_spellings(titles.tolist(), "probabilities", order.tolist(), "y_true")
            raise ValueError(
                f"The columns of probabilities, {show(titles.tolist())}, are none of the classes "
                f"{show(order.tolist())}. Rename them, or list their classes in columns=."
            )
        if not len(order) == len(set(order.tolist())) == max(n_columns, 2):
            raise ValueError(
                f"probabilities has {n_columns} columns for the labels {show(order.tolist())}. "
                "Name each column's class once, with columns= or as the columns of a frame."
            )
        lone = _named_after(table, order, stated) if n_columns == 1 else 1
        if lone < 0:
            sides = np.append(positions(true, order), -1)[truth]
            is_customary = labels is not None or order.tolist() in ([0, 1], [-1, 1])
            lone = _scored_class(values[sides >= 0, 0], sides[sides >= 0], order, is_customary)
        return cls(order, titles, lone, was_reordered)

    def arrange(self, table: Any, probabilities: Floats, name: str) -> Floats:
        """Put a table's checked values in the order of `labels`."""
        n_columns = probabilities.shape[1]
        if n_columns == 1 and len(self.labels) == 2:
            pair = [np.maximum(1 - probabilities, 0), probabilities]
            return np.hstack(pair if _named_after(table, self.labels, self.lone) else pair[::-1])
        if n_columns != len(self.labels):
            raise ValueError(
                f"{name} has {n_columns} columns, but the test set's probabilities had "
                f"{len(self.labels)}: {show(self.labels.tolist())}."
            )
        titles = column_labels(table, self.labels)
        if titles is None:
            if self.was_reordered:
                warn(
                    f"{name} has no column names, so it is read in the order "
                    f"{show(self.labels.tolist())}, but the test set's frame had another order. "
                    "Pass a frame, or build the model with the array's order as columns=.",
                )
            return probabilities
        known = self.titles if (positions(titles, self.titles) >= 0).all() else self.labels
        order = encode(titles, known, name, "a column of probabilities")
        if len(set(order)) < n_columns:
            raise ValueError(f"{name} needs one column for each of {show(known.tolist())}.")
        return probabilities[:, np.argsort(order)]


def _scored_class(scores: Floats, sides: Indices, pair: Labels, is_customary: bool) -> int:
    """Which of two classes has the higher scores."""
    t = 0.0
    if len(scores) and np.ptp(scores) and np.ptp(sides):
        r = np.corrcoef(scores, sides)[0, 1]
        t = r * np.sqrt(max(len(scores) - 2, 1) / max(1 - r**2, 1e-12))
    if is_customary:
        return int(t > -_OVERRULING)
    if abs(t) < _EVIDENT:
        first, second = pair.tolist()
        raise ValueError(
            f"The labels do not show whether the one column of probabilities is for {first!r} or "
            f"{second!r}. Say which, with columns=[{first!r}] or columns=[{second!r}]."
        )
    return int(t > 0)


def _named_after(table: Any, pair: Labels, default: int) -> int:
    """Which of two labels a single column is named after, if either."""
    titles = column_labels(table, pair)
    title = composed(str(getattr(table, "name", None) if titles is None else titles[0]))
    texts = [str(label) for label in pair.tolist()]
    return texts.index(title) if title in texts else default
