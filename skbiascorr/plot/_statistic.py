"""A ranked interval plot of a mean or another statistic."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._results.statistic import Statistic
from .._statistics.arrays import Indices
from . import _layout
from ._layout import CORRECTED, MOST_ROWS, PLAIN_TEXT

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class StatisticDisplay:
    """Each group's statistic with its interval, in order, and the ranks that it may have.

    `from_result` draws at once; the constructor only stores.

    Parameters
    ----------
    statistic : Statistic
        From `Quantification.mean` or `.statistic`.
    confidence_level : float, default=0.95
    scope : {"sample", "population"}, default="sample"
    ascending : bool, default=False
        As in `Statistic.ranks`.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(
        self,
        statistic: Statistic,
        *,
        confidence_level: float = 0.95,
        scope: str = "sample",
        ascending: bool = False,
    ) -> None:
        self.statistic = statistic
        self.confidence_level = confidence_level
        self.scope = scope
        self.ascending = ascending

    @classmethod
    def from_result(
        cls, statistic: Statistic, *, ax: Axes | None = None, **options: Any
    ) -> StatisticDisplay:
        """Draw a statistic. `options` go to the constructor."""
        return cls(statistic, **options).plot(ax)

    def plot(self, ax: Axes | None = None) -> StatisticDisplay:
        """Draw the display on `ax`, or on a new figure, and return it."""
        statistic = self.statistic
        if not isinstance(statistic, Statistic):
            raise TypeError(
                f"The display needs a Statistic, such as result.mean(...), not a "
                f"{type(statistic).__name__}."
            )
        estimates, groups = np.ravel(statistic.estimate), statistic._groups
        if not len(estimates):
            raise ValueError("The result has no group to draw, since its target is empty.")
        order = np.argsort(estimates if self.ascending else -estimates, kind="stable")
        low, high = statistic.confidence_intervals(**self._options).reshape(-1, 2)[order].T
        names = _layout.short_names([""] if groups is None else groups.names(order), 40)
        rows, (step, note) = np.arange(len(order)), _layout.thinned(len(order), MOST_ROWS)

        height = 1.5 + 0.22 * min(len(rows), MOST_ROWS)
        ax = _layout.one_axes(ax, 6 + 0.08 * max(map(len, names)), height)
        size = 6 if step == 1 else 2
        ax.plot(estimates[order], rows, "o", markersize=size, color=CORRECTED, label="Corrected")
        bars: dict[str, Any] = {"color": CORRECTED, "linewidth": size * 5 / 6, "alpha": 0.3}
        ax.update_datalim([(end, 0) for end in (*low, *high) if np.isfinite(end)], updatey=False)
        ax.autoscale_view()
        ends = ax.set_xlim(ax.get_xlim())  # an interval without an end runs off the axes
        ax.hlines(rows, *np.clip([low, high], *ends), label=f"{self._level} interval", **bars)
        ax.set_xlabel(statistic.name.capitalize(), **PLAIN_TEXT)
        ax.set_ylabel(note)
        _layout.label_rows(ax, names, step)
        if len(rows) > 1 and step == 1 and np.isfinite([low, high]).all():
            self._write_ranks(ax, order)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @property
    def _options(self) -> dict[str, Any]:
        return {"confidence_level": self.confidence_level, "scope": self.scope}

    @property
    def _level(self) -> str:
        return f"{100 * self.confidence_level:g}%"

    def _write_ranks(self, ax: Axes, order: Indices) -> None:
        limits = self.statistic.ranks(ascending=self.ascending, **self._options).limits[order]
        texts = [f"{best}" if best == worst else f"{best}–{worst}" for best, worst in limits]
        side = ax.secondary_yaxis("right")
        side.set_yticks(np.arange(len(order)), texts)
        side.set_ylabel(f"Possible ranks ({self._level} for all)" if len(order) > 5 else "Ranks")
        side.tick_params(length=0)
        side.spines["right"].set_visible(False)
