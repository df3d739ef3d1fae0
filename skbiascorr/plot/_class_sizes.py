"""Raw against corrected class sizes, for one target or for a series of groups."""

from __future__ import annotations

import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._estimators.pipelines import quantify
from .._inputs.checks import check_option
from .._inputs.labels import Labels
from .._results.quantification import Quantification
from .._statistics.arrays import Floats, ratio
from . import _layout
from ._layout import CORRECTED, PLAIN_TEXT, RAW

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RAW_MARK: dict[str, Any] = {"color": RAW, "label": "Raw", "marker": "x", "linestyle": "none"}
_MOST_GROUP_NAMES = 12


class _Amounts(NamedTuple):
    raw: Floats
    corrected: Floats
    low: Floats
    high: Floats


class ClassSizeDisplay:
    """Raw and corrected class sizes, with intervals.

    A result without groups gets a row for each class. One with groups gets a panel for each class,
    with lines and bands over numbers, dates and periods, and separate points for other keys.
    `from_estimator` and `from_result` draw at once; the constructor only stores.

    Parameters
    ----------
    result : Quantification
    of : {"class_sizes", "proportions"}, default="class_sizes"
    confidence_level : float, default=0.95
    scope : {"sample", "population"}, default="sample"
        As in `Quantification.confidence_intervals`.

    Attributes
    ----------
    ax_ : matplotlib Axes, or with groups an ndarray of one for each class drawn
    figure_ : matplotlib Figure
    """

    def __init__(
        self,
        result: Quantification,
        *,
        of: str = "class_sizes",
        confidence_level: float = 0.95,
        scope: str = "sample",
    ) -> None:
        self.result = result
        self.of = of
        self.confidence_level = confidence_level
        self.scope = scope

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        of: str = "class_sizes",
        confidence_level: float = 0.95,
        scope: str = "sample",
        ax: Any = None,
        classes: ArrayLike | None = None,
        **options: Any,
    ) -> ClassSizeDisplay:
        """Quantify `X` and draw the result. `options`, such as `by`, go to `quantify`."""
        result = quantify(estimator, X, **options)
        display = cls(result, of=of, confidence_level=confidence_level, scope=scope)
        return display.plot(ax, classes=classes)

    @classmethod
    def from_result(
        cls,
        result: Quantification,
        *,
        ax: Any = None,
        classes: ArrayLike | None = None,
        **options: Any,
    ) -> ClassSizeDisplay:
        """Draw a result. `options` go to the constructor."""
        return cls(result, **options).plot(ax, classes=classes)

    def plot(self, ax: Any = None, *, classes: ArrayLike | None = None) -> ClassSizeDisplay:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            With groups, one for each class drawn. By default, a new figure.
        classes : array-like, default=None
            The classes to draw, in order. By default the 50 largest, or 20 with groups.

        Returns
        -------
        self
        """
        _layout.check_result(self.result)
        check_option(self.of, "of", tuple(_layout.UNITS))
        if self.result.index is None:
            self._draw_rows(ax, classes)
        else:
            self._draw_panels(ax, classes, self.result.index)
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
        ax.set_yticks(rows, names, **PLAIN_TEXT)
        ax.set_ylim(len(shown) - 0.5, -0.5)
        ax.set_xlabel(_layout.UNITS[self.of] + f" ({note.lower()})" * bool(note))
        _layout.format_amounts(ax.xaxis, self.of)
        ax.grid(color="0.92")
        ax.set_axisbelow(True)
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
        self.ax_: Any = ax

    def _draw_panels(self, ax: Any, classes: ArrayLike | None, keys: Labels) -> None:
        if not len(keys):
            raise ValueError("The result has no group to draw, since its target is empty.")
        labels, amounts = self.result.classes, self._amounts()
        shown, note = _layout.choose_classes(
            labels, self.result.class_sizes.sum(axis=0), classes, _layout.MOST_PANELS
        )
        times = _as_times(keys)
        names = _layout.short_names(map(_group_name, keys), 20) if times is None else []
        height = 2.3 + 0.05 * max(map(len, names), default=0)
        self.ax_ = _layout.class_panels(ax, labels[shown], note, height)
        for panel, position in zip(self.ax_, shown, strict=True):
            own = _Amounts(*(values[:, position] for values in amounts))
            if times is None:
                _draw_points(panel, names, own, self._interval_name)
            else:
                _draw_series(panel, times, own, self._interval_name)
            panel.update_datalim([(0, 0)], updatex=False)
            _layout.format_amounts(panel.yaxis, self.of)
        _layout.label_panels(self.ax_, "", _layout.UNITS[self.of], own_figure=ax is None)


def _as_times(keys: Labels) -> Labels | None:
    """The keys as numbers or dates, or None if a line through them would mean nothing."""
    if len(keys) == 1:
        return None
    if keys.dtype.kind in "iufM" or isinstance(keys[0], datetime.date):
        return keys
    if hasattr(keys[0], "start_time"):  # pandas periods
        return np.array([key.start_time for key in keys], "datetime64[us]")
    return None


def _group_name(key: Any) -> str:
    if isinstance(key, tuple):
        return ", ".join(map(_group_name, key))
    return str(np.datetime_as_string(key, "auto") if isinstance(key, np.datetime64) else key)


def _draw_series(ax: Axes, times: Labels, amounts: _Amounts, interval_name: str) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.ticker import MaxNLocator

    marker = "." if len(times) <= 40 else ""
    ax.plot(times, amounts.raw, "--", color=RAW, label="Raw")
    ax.plot(times, amounts.corrected, marker=marker, color=CORRECTED, label="Corrected")
    band: dict[str, Any] = {"color": CORRECTED, "alpha": 0.2, "linewidth": 0}
    ax.fill_between(times, amounts.low, amounts.high, label=interval_name, **band)
    if times.dtype.kind in "iuf":
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=times.dtype.kind != "f"))
        ax.ticklabel_format(axis="x", useOffset=False)
    else:
        zone = getattr(times[0], "tzinfo", None)
        locator = AutoDateLocator(zone, minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, zone))


def _draw_points(ax: Axes, names: list[str], amounts: _Amounts, interval_name: str) -> None:
    places = np.arange(len(names))
    ax.plot(places, amounts.raw, zorder=3, **_RAW_MARK)
    ax.plot(places, amounts.corrected, "o", color=CORRECTED, label="Corrected")
    ax.vlines(
        places, amounts.low, amounts.high, CORRECTED, linewidth=5, alpha=0.3, label=interval_name
    )
    step = -(-len(names) // _MOST_GROUP_NAMES)
    ax.set_xticks(places[::step], names[::step], fontsize="small", **_layout.SLANTED, **PLAIN_TEXT)
    ax.set_xlim(-0.5, len(names) - 0.5)
