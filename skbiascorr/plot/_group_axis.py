"""Where groups stand along an axis, and how they are named there."""

from __future__ import annotations

import datetime
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._inputs.groups import Groups, is_period
from .._inputs.labels import Labels
from .._statistics.arrays import Indices
from ._layout import PANEL_WIDTH, PLAIN_TEXT, SLANTED, short_names, thinned

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INCHES_A_NAME = 0.17  # slanted, in small type
_MOST_NAMES = 60
_SECONDS = {"d": 86_400, "h": 3_600, "min": 60, "s": 1, "ms": 1e-3}
_FEWEST_UNITS = 3  # that the longest duration spans, or a smaller unit is taken


class GroupAxis(NamedTuple):
    """Numbers, dates and durations stand at their values. Other keys have `names`, in a row."""

    title: str
    places: Labels
    names: list[str]
    unit: str = ""  # of durations

    @classmethod
    def of(cls, groups: Groups) -> GroupAxis:
        keys, title = groups.index, ", ".join(groups.columns)
        title = "" if title == "group" or title.startswith("group_") else title
        if len(keys) > 1 and (keys.dtype.kind in "iufM" or isinstance(keys[0], datetime.date)):
            return cls(title, keys, [])
        if len(keys) > 1 and is_period(keys[0]):
            return cls(title, np.array([key.start_time for key in keys], "datetime64[us]"), [])
        if len(keys) > 1 and keys.dtype.kind == "m":
            seconds = keys.astype("m8[us]") / np.timedelta64(1, "s")
            longest = np.abs(seconds).max() / _FEWEST_UNITS
            unit = next((name for name, length in _SECONDS.items() if length <= longest), "ms")
            return cls(title, seconds / _SECONDS[unit], [], unit)
        return cls(title, np.arange(len(keys)), short_names(groups.names(), 20))

    def for_level(self, members: Indices) -> tuple[GroupAxis, Indices]:
        """Without the names that a level has no group for. In time, those are gaps."""
        if not self.names:
            return self, members
        names = list(compress(self.names, members >= 0))
        return self._replace(places=np.arange(len(names)), names=names), members[members >= 0]

    @property
    def width(self) -> float:
        """Of a panel, in inches."""
        return max(PANEL_WIDTH, 0.8 + _INCHES_A_NAME * min(len(self.names), _MOST_NAMES))

    @property
    def height(self) -> float:
        return 2.3 + 0.05 * max(map(len, self.names), default=0)

    def label(self, ax: Axes, own_figure: bool) -> str:
        """Set the ticks and limits, and return the axis's label."""
        if self.names:
            inches = ax.get_window_extent().width / ax.figure.dpi
            room = _MOST_NAMES if own_figure else int(inches / _INCHES_A_NAME)
            step, note = thinned(len(self.names), room)
            style = SLANTED | PLAIN_TEXT
            ax.set_xticks(self.places[::step], self.names[::step], fontsize="small", **style)
            ax.set_xlim(-0.5, len(self.names) - 0.5)
            return f"{self.title} ({note})" if self.title and note else self.title + note
        # Every panel spans all the places, whichever of them it has.
        ax.update_datalim(
            [(end, 0) for end in ax.convert_xunits(self.places[[0, -1]])], updatey=False
        )
        ax.autoscale_view()
        if self.places.dtype.kind in "iuf":
            self._tick_numbers(ax)
        else:
            self._tick_dates(ax)
        return self.title

    def _tick_numbers(self, ax: Axes) -> None:
        from matplotlib.ticker import MaxNLocator

        steps = [1, 2, 3, 6, 10] if self.unit in ("h", "min", "s") else None
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=steps, integer=not (self.places % 1).any()))
        ax.ticklabel_format(axis="x", useOffset=False)
        if self.unit:
            ax.xaxis.set_major_formatter(lambda value, _: f"{value:g} {self.unit}")

    def _tick_dates(self, ax: Axes) -> None:
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        zone = getattr(self.places[0], "tzinfo", None)
        locator = AutoDateLocator(zone, minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, zone))
