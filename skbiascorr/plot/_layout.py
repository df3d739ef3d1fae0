"""What the displays share: which classes to show, their names, and the axes to draw on."""

from __future__ import annotations

from collections.abc import Iterable
from math import ceil, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._inputs.labels import Labels, show
from .._results.quantification import Quantification
from .._statistics.arrays import Floats, Indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

CORRECTED, RAW = "#0072b2", "#d55e00"  # told apart with any colour vision
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
MOST_ROWS, MOST_PANELS = 50, 20
PANEL_WIDTH, _WIDEST_FIGURE = 3.2, 17  # inches
UNITS = {"class_sizes": "Class size", "proportions": "Proportion"}


def check_result(result: Any) -> None:
    if not isinstance(result, Quantification):
        raise TypeError(
            f"The display needs what quantify returns, not a {type(result).__name__}. For a "
            "quantifier and its target, use from_estimator."
        )


def choose_classes(
    classes: Labels, sizes: Floats, wanted: ArrayLike | None, most: int
) -> tuple[Indices, str]:
    """The positions of the classes to draw, and a note if some were left out unasked."""
    if wanted is None:
        largest = np.sort(np.argsort(-sizes, kind="stable")[:most])
        note = f"The {most} largest of {len(classes):,} classes" if len(classes) > most else ""
        return largest, note
    position_of = {label: position for position, label in enumerate(classes.tolist())}
    labels = np.asarray(wanted, object).ravel().tolist()
    if not labels:
        raise ValueError("classes is empty. Name at least one class, or leave it as None.")
    if unknown := [label for label in labels if label not in position_of]:
        raise ValueError(f"There is no class {show(unknown)}. Choose from {show([*position_of])}.")
    return np.array([position_of[label] for label in labels]), ""


def short_names(labels: Iterable[Any], length: int) -> list[str]:
    """Each label on one line. Long ones lose their middle, unless that would make two alike."""
    names = [" ".join(str(label).splitlines()) for label in labels]
    while True:
        tail = length // 3
        short = [
            name if len(name) <= length else f"{name[: 2 * tail]}…{name[-tail:]}" for name in names
        ]
        if len(set(short)) == len(set(names)):
            return short
        length += 10


def one_axes(ax: Axes | None, width: float, height: float) -> Axes:
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def label_rows(ax: Axes, names: list[str], step: int = 1) -> None:
    """Name every `step`th row, from the top down, and the marks that were drawn in them."""
    ax.set_yticks(range(0, len(names), step), names[::step], **PLAIN_TEXT)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)


def panels(
    ax: Any, titles: list[str], note: str, size: tuple[float, float], n_columns: int | None = None
) -> NDArray[Any]:
    """An axes for each title: those given, or a new grid of panels of this size in inches."""
    import matplotlib.pyplot as plt
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    n_panels, (width, height) = len(titles), size
    if ax is None:
        square = n_panels if n_panels <= 3 else ceil(sqrt(n_panels))
        n_columns = n_columns or min(square, max(int(_WIDEST_FIGURE / width), 1))
        n_rows = ceil(n_panels / n_columns)
        size = max(width * n_columns, 5.5), height * n_rows + 0.8
        figure = plt.figure(figsize=size, layout=ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.08))
        ax = [figure.add_subplot(n_rows, n_columns, panel + 1) for panel in range(n_panels)]
        if note:
            figure.suptitle(note, **PLAIN_TEXT)
    axes = np.ravel(ax)
    if len(axes) != n_panels:
        raise ValueError(
            f"This plot has {n_panels} panels, but ax holds {len(axes)}. Pass as many axes, or "
            "choose among the classes with classes=."
        )
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title, fontsize="medium", **PLAIN_TEXT)
        panel.spines[["top", "right"]].set_visible(False)
    return axes


def thinned(n_names: int, room: int) -> tuple[int, str]:
    """The step between the groups that are named, and a note if it leaves some out."""
    step = ceil(n_names / max(room, 1))
    return step, f"1 in {step} of the {n_names:,} groups is named" if step > 1 else ""


def label_panels(panels: NDArray[Any], x_label: str, y_label: str, own_figure: bool) -> None:
    """Name the axes and the marks once. In the user's figure, stay inside the panels."""
    handles, names = panels[0].get_legend_handles_labels()
    if not own_figure:
        panels[0].legend(handles, names, fontsize="small")
        for panel in panels:
            panel.set_xlabel(x_label, **PLAIN_TEXT)
            panel.set_ylabel(y_label)
        return
    panels[0].figure.legend(handles, names, loc="outside lower center", ncols=3, frameon=False)
    for panel in panels:
        place = panel.get_subplotspec()
        if place.is_first_col():
            panel.set_ylabel(y_label)
        if place.num1 + place.get_gridspec().ncols >= len(panels):  # nothing is below it
            panel.set_xlabel(x_label, **PLAIN_TEXT)


def format_amounts(axis: Axis, of: str) -> None:
    """Write ticks out in full, as percentages or with thousands separated."""
    scale, suffix = (100, "%") if of == "proportions" else (1, "")
    axis.set_major_formatter(lambda value, _: f"{round(value * scale, 12):,.12g}{suffix}")
    axis.get_major_locator().set_params(nbins=5)  # type: ignore[call-arg]
