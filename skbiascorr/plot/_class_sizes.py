"""Raw against corrected class sizes, for one target or for a series of groups."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._estimators.pipelines import quantify
from .._inputs.checks import check_option
from .._inputs.groups import Groups
from .._inputs.labels import Labels
from .._results.quantification import Quantification
from .._statistics.arrays import Floats, ratio
from . import _layout
from ._facets import MOST_COLUMNS, split
from ._group_axis import GroupAxis
from ._layout import CORRECTED, RAW

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RAW_MARK: dict[str, Any] = {"color": RAW, "label": "Raw", "marker": "x", "linestyle": "none"}
_MOST_MARKERS = 40  # that fit along a panel at full size


class _Amounts(NamedTuple):
    raw: Floats
    corrected: Floats
    low: Floats
    high: Floats


class ClassSizeDisplay:
    """Raw and corrected class sizes, with intervals.

    A result without groups gets a row for each class. One with groups gets a panel for each class,
    with lines and bands over numbers, dates, periods and durations, and separate points for other
    keys. With several keys, one runs along the axis and each level of the others gets its panels.
    `from_estimator` and `from_result` draw at once; the constructor only stores.

    Parameters
    ----------
    result : Quantification
    of : {"class_sizes", "proportions"}, default="class_sizes"
    confidence_level : float, default=0.95
    scope : {"sample", "population"}, default="sample"
        As in `Quantification.confidence_intervals`.
    over : str, default=None
        Which of several keys runs along the axis. By default one that is a time, or else the one
        with the most levels.

    Attributes
    ----------
    ax_ : matplotlib Axes, or with groups a flat ndarray of one for each level and class drawn
    figure_ : matplotlib Figure
    """

    def __init__(
        self,
        result: Quantification,
        *,
        of: str = "class_sizes",
        confidence_level: float = 0.95,
        scope: str = "sample",
        over: str | None = None,
    ) -> None:
        self.result = result
        self.of = of
        self.confidence_level = confidence_level
        self.scope = scope
        self.over = over

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        of: str = "class_sizes",
        confidence_level: float = 0.95,
        scope: str = "sample",
        over: str | None = None,
        ax: Any = None,
        classes: ArrayLike | None = None,
        levels: Any = None,
        **options: Any,
    ) -> ClassSizeDisplay:
        """Quantify `X` and draw the result. `options`, such as `by`, go to `quantify`."""
        result = quantify(estimator, X, **options)
        display = cls(result, of=of, confidence_level=confidence_level, scope=scope, over=over)
        return display.plot(ax, classes=classes, levels=levels)

    @classmethod
    def from_result(
        cls,
        result: Quantification,
        *,
        ax: Any = None,
        classes: ArrayLike | None = None,
        levels: Any = None,
        **options: Any,
    ) -> ClassSizeDisplay:
        """Draw a result. `options` go to the constructor."""
        return cls(result, **options).plot(ax, classes=classes, levels=levels)

    def plot(
        self, ax: Any = None, *, classes: ArrayLike | None = None, levels: Any = None
    ) -> ClassSizeDisplay:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            With groups, one for each panel. By default, a new figure.
        classes : array-like, default=None
            The classes to draw, in order. By default the 50 largest, 20 with groups, or 5 with
            several keys.
        levels : list, default=None
            With several keys, the levels of the others to draw. By default the 12 largest.

        Returns
        -------
        self
        """
        _layout.check_result(self.result)
        check_option(self.of, "of", tuple(_layout.UNITS))
        if self.result._groups is None:
            self._draw_rows(ax, classes)
        else:
            self._draw_panels(ax, classes, levels, self.result._groups)
        self.figure_ = np.ravel(self.ax_)[0].figure
        return self

    def _amounts(self) -> _Amounts:
        result = self.result
        intervals = result.confidence_intervals(
            of=self.of, confidence_level=self.confidence_level, scope=self.scope
        )
        counts = result.output_counts
        if self.of == "proportions":
            counts = ratio(counts, counts.sum(axis=-1, keepdims=True), np.nan)
        return _Amounts(counts, getattr(result, self.of), intervals[..., 0], intervals[..., 1])

    @property
    def _interval_name(self) -> str:
        return f"{100 * self.confidence_level:g}% interval"

    def _draw_rows(self, ax: Axes | None, classes: ArrayLike | None) -> None:
        labels = self.result.classes
        shown, note = _layout.choose_classes(
            labels, self.result.class_sizes, classes, _layout.MOST_ROWS
        )
        raw, corrected, low, high = (values[shown] for values in self._amounts())
        names, rows = _layout.short_names(labels[shown], 40), np.arange(len(shown))
        ax = _layout.one_axes(ax, 6 + 0.08 * max(map(len, names)), 1.5 + 0.22 * len(shown))
        ax.plot(raw, rows, zorder=3, **_RAW_MARK)
        ax.plot(corrected, rows, "o", color=CORRECTED, label="Corrected")
        ax.hlines(rows, low, high, CORRECTED, linewidth=5, alpha=0.3, label=self._interval_name)
        ax.update_datalim([(0, 0)])
        unit = _layout.UNITS[self.of]
        ax.set_xlabel(f"{unit} ({note.lower()})" if note else unit)
        _layout.format_amounts(ax.xaxis, self.of)
        _layout.label_rows(ax, names)
        self.ax_: Any = ax

    def _draw_panels(self, ax: Any, classes: ArrayLike | None, levels: Any, groups: Groups) -> None:
        if not len(groups):
            raise ValueError("The result has no group to draw, since its target is empty.")
        labels, sizes, amounts = self.result.classes, self.result.class_sizes, self._amounts()
        shown, note = _layout.choose_classes(
            labels, sizes.sum(axis=0), classes, _layout.MOST_PANELS
        )
        # Axes for the classes alone leave no room for the levels of another key.
        is_flat = (
            ax is not None and self.over is None and levels is None and np.size(ax) == len(shown)
        )
        facets = split(groups, self.over, levels, sizes.sum(axis=1), is_flat)
        if facets.names != [""]:
            shown, note = _layout.choose_classes(labels, sizes.sum(axis=0), classes, MOST_COLUMNS)
        axis, class_names = GroupAxis.of(facets.along), _layout.short_names(labels[shown], 30)
        titles = [f"{level}\n{name}".strip() for level in facets.names for name in class_names]
        rows = [axis.for_level(members) for members in facets.members]
        self.ax_ = _layout.panels(
            ax,
            titles,
            "\n".join(filter(None, [note, facets.note])),
            (max(own.width for own, _ in rows), axis.height + 0.2 * (facets.names != [""])),
            len(shown) if len(facets.names) > 1 and len(shown) > 1 else None,
        )
        grid = self.ax_.reshape(len(facets.names), len(shown))
        for row, (axis, members) in zip(grid, rows, strict=True):
            for panel, first, position in zip(row, grid[0], shown, strict=True):
                if panel is not first and ax is None:
                    panel.sharey(first)
                # A level that lacks a group has a gap there.
                own = (np.append(values[:, position], np.nan)[members] for values in amounts)
                draw = _draw_points if axis.names else _draw_series
                draw(panel, axis.places, _Amounts(*own), self._interval_name)
                panel.update_datalim([(0, 0)], updatex=False)
                _layout.format_amounts(panel.yaxis, self.of)
                x_label = axis.label(panel, own_figure=ax is None)
        _layout.label_panels(self.ax_, x_label, _layout.UNITS[self.of], own_figure=ax is None)


def _draw_series(ax: Axes, times: Labels, amounts: _Amounts, interval_name: str) -> None:
    marker = "." if len(times) <= _MOST_MARKERS or np.isnan(amounts.corrected).any() else ""
    ax.plot(times, amounts.raw, "--", color=RAW, label="Raw")
    ax.plot(times, amounts.corrected, marker=marker, color=CORRECTED, label="Corrected")
    band: dict[str, Any] = {"color": CORRECTED, "alpha": 0.2, "linewidth": 0}
    ax.fill_between(times, amounts.low, amounts.high, label=interval_name, **band)
    is_gap = np.pad(np.isnan(amounts.corrected), 1, constant_values=True)
    if (is_lone := is_gap[:-2] & ~is_gap[1:-1] & is_gap[2:]).any():  # a band needs two ends
        ax.plot(times[is_lone], amounts.raw[is_lone], "x", color=RAW, markersize=4)
        ends = amounts.low[is_lone], amounts.high[is_lone]
        ax.vlines(times[is_lone], *ends, CORRECTED, linewidth=4, alpha=0.2)


def _draw_points(ax: Axes, places: Labels, amounts: _Amounts, interval_name: str) -> None:
    size = 6 if len(places) <= _MOST_MARKERS else 2
    ax.plot(places, amounts.raw, zorder=3, markersize=size, **_RAW_MARK)
    ax.plot(places, amounts.corrected, "o", markersize=size, color=CORRECTED, label="Corrected")
    bars: dict[str, Any] = {"linewidth": size * 5 / 6, "alpha": 0.3, "label": interval_name}
    ax.vlines(places, amounts.low, amounts.high, CORRECTED, **bars)
