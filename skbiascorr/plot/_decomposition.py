"""The target's estimated confusion matrix, as a heat map of its errors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._estimators.pipelines import quantify
from .._inputs.checks import check_option
from .._results.formatting import format_intervals, format_numbers
from .._results.quantification import Quantification
from .._statistics.arrays import Flags, Floats, ratio
from . import _layout
from ._layout import PLAIN_TEXT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCALES = {None: "Errors", "true": "Share of the true class", "pred": "Share of the output"}
_MOST_COLUMNS_WITH_VALUES, _MOST_COLUMNS_WITH_INTERVALS = 15, 5


class ErrorDecompositionDisplay:
    """How many items of each true class got each output.

    Only errors are coloured, since the correct items would outshine them. Cells show their values
    up to 15 outputs, and counts show their intervals up to 5. Groups are drawn as their total.
    `from_estimator` and `from_result` draw at once; the constructor only stores.

    Parameters
    ----------
    result : Quantification
    normalize : {"true", "pred"}, default=None
        Show shares of each true class (row) or of each output (column), in place of counts.
    confidence_level : float, default=0.95

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    im_ : matplotlib AxesImage
        The errors, with the correct cells masked.
    """

    def __init__(
        self,
        result: Quantification,
        *,
        normalize: str | None = None,
        confidence_level: float = 0.95,
    ) -> None:
        self.result = result
        self.normalize = normalize
        self.confidence_level = confidence_level

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        normalize: str | None = None,
        confidence_level: float = 0.95,
        ax: Axes | None = None,
        classes: ArrayLike | None = None,
        **options: Any,
    ) -> ErrorDecompositionDisplay:
        """Quantify `X` and draw the result. `options`, such as `audit`, go to `quantify`."""
        result = quantify(estimator, X, **options)
        display = cls(result, normalize=normalize, confidence_level=confidence_level)
        return display.plot(ax, classes=classes)

    @classmethod
    def from_result(
        cls,
        result: Quantification,
        *,
        ax: Axes | None = None,
        classes: ArrayLike | None = None,
        **options: Any,
    ) -> ErrorDecompositionDisplay:
        """Draw a result. `options` go to the constructor."""
        return cls(result, **options).plot(ax, classes=classes)

    def plot(
        self, ax: Axes | None = None, *, classes: ArrayLike | None = None
    ) -> ErrorDecompositionDisplay:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default, a new figure.
        classes : array-like, default=None
            The classes to draw, in order. By default, the 50 largest. Outputs that are no class
            are always drawn, and shares are of the whole row or column.

        Returns
        -------
        self
        """
        import matplotlib as mpl

        _layout.check_result(self.result)
        if self.normalize is not None:
            check_option(self.normalize, "normalize", ("true", "pred"))
        result = self.result.total()
        rows, note = _layout.choose_classes(
            result.classes, result.class_sizes, classes, _layout.MOST_ROWS
        )
        columns = np.r_[rows, len(result.classes) : len(result.outputs)]
        cells = result.error_decomposition
        if self.normalize is not None:
            cells = ratio(cells, cells.sum(axis=int(self.normalize == "true"), keepdims=True))
        cells, is_correct = cells[np.ix_(rows, columns)], rows[:, None] == columns

        texts, notes = [], [note] if note else []
        if len(columns) <= _MOST_COLUMNS_WITH_VALUES:
            texts = self._write(cells)
        if len(columns) <= _MOST_COLUMNS_WITH_INTERVALS and self.normalize is None:
            intervals = result.confidence_intervals(
                of="error_decomposition", confidence_level=self.confidence_level
            )[np.ix_(rows, columns)]
            ranges = format_intervals(intervals.reshape(-1, 2), _precision(cells))
            texts = [f"{text}\n({limits})" for text, limits in zip(texts, ranges, strict=True)]
            notes.append(f"Estimates with {100 * self.confidence_level:g}% intervals")

        names = _layout.short_names(result.outputs[columns], 30)
        longest_line = max((len(line) for text in texts for line in text.splitlines()), default=0)
        cell_size = max(0.2 + 0.07 * longest_line, 3 / len(columns))
        name_size = 0.08 * max(map(len, names))
        is_turned = name_size > cell_size
        self.ax_ = ax = _layout.one_axes(
            ax,
            cell_size * len(columns) + name_size + 2,
            min(cell_size, 1) * len(rows) + 0.8 * name_size * is_turned + 1.2,
        )
        self.figure_ = ax.figure
        self.im_ = ax.imshow(
            np.ma.masked_array(cells, is_correct),
            cmap=mpl.colormaps["Oranges"].with_extremes(bad="0.85"),
            # On a linear scale, one large class's errors would wash out all the others.
            norm=mpl.colors.PowerNorm(0.5, 0, cells[~is_correct].max(initial=0) or 1),
            aspect="auto",
        )
        bar = ax.figure.colorbar(self.im_, ax=ax, label=_SCALES[self.normalize], aspect=30)
        _layout.format_amounts(bar.ax.yaxis, "proportions" if self.normalize else "class_sizes")
        _annotate(ax, texts, (np.asarray(self.im_.norm(cells)) > 0.65) & ~is_correct)
        slant = _layout.SLANTED if texts else {"rotation": 90}  # narrow columns have no room
        ax.set_xticks(range(len(columns)), names, **(slant if is_turned else {}), **PLAIN_TEXT)
        ax.set_yticks(range(len(rows)), names[: len(rows)], **PLAIN_TEXT)
        ax.set(xlabel="Classifier's output", ylabel="True class")
        ax.set_title(". ".join(notes), fontsize="medium")
        return self

    def _write(self, cells: Floats) -> list[str]:
        if self.normalize is not None:
            return [f"{share:.1%}" for share in cells.flat]
        return format_numbers(cells.ravel(), _precision(cells))


def _precision(cells: Floats) -> float:
    """A scale at which the largest cell has two digits at least."""
    return 100 * float(cells.max())


def _annotate(ax: Axes, texts: list[str], is_dark: Flags) -> None:
    for text, (row, column) in zip(texts, np.ndindex(is_dark.shape), strict=False):
        color = "white" if is_dark[row, column] else "black"
        ax.text(column, row, text, ha="center", va="center", fontsize="small", color=color)
