"""Estimated against true class sizes, over the targets of a cross-validation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from .._inputs.checks import check_option
from .._inputs.labels import show
from ..evaluation import cross_validate_quantifier
from . import _layout
from ._layout import CORRECTED, RAW

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_AMOUNTS = ["true_size", "output_count", "estimated_size"]
_COLUMNS = ["class", "sample_size", "covered", *_AMOUNTS]


class QuantificationErrorDisplay:
    """Raw and corrected estimates against the truth, in a panel for each class.

    Each point is one target, and an unbiased method's points lie about the diagonal. A panel also
    says how many of its intervals held the truth. `from_estimator` and `from_cv_results` draw at
    once; the constructor only stores.

    Parameters
    ----------
    cv_results : pandas.DataFrame
        The table of `cross_validate_quantifier`, or some of its rows.
    of : {"class_sizes", "proportions"}, default="class_sizes"

    Attributes
    ----------
    ax_ : ndarray of matplotlib Axes, one for each class drawn
    figure_ : matplotlib Figure
    """

    def __init__(self, cv_results: pd.DataFrame, *, of: str = "class_sizes") -> None:
        self.cv_results = cv_results
        self.of = of

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        of: str = "class_sizes",
        ax: Any = None,
        classes: ArrayLike | None = None,
        **options: Any,
    ) -> QuantificationErrorDisplay:
        """Cross-validate a quantifier and draw it. `options` go to `cross_validate_quantifier`."""
        check_option(of, "of", tuple(_layout.UNITS))  # before the slow part
        cv_results = cross_validate_quantifier(estimator, X, y, **options)
        return cls(cv_results, of=of).plot(ax, classes=classes)

    @classmethod
    def from_cv_results(
        cls,
        cv_results: pd.DataFrame,
        *,
        of: str = "class_sizes",
        ax: Any = None,
        classes: ArrayLike | None = None,
    ) -> QuantificationErrorDisplay:
        """Draw a table from `cross_validate_quantifier`."""
        return cls(cv_results, of=of).plot(ax, classes=classes)

    def plot(
        self, ax: Any = None, *, classes: ArrayLike | None = None
    ) -> QuantificationErrorDisplay:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, one for each class drawn, default=None
            By default, a new figure.
        classes : array-like, default=None
            The classes to draw, in order. By default, the 20 largest.

        Returns
        -------
        self
        """
        check_option(self.of, "of", tuple(_layout.UNITS))
        _check_table(self.cv_results)
        by_class = self.cv_results.groupby("class", sort=False, observed=True)
        totals = by_class["true_size"].sum()
        labels = totals.index.to_numpy()
        shown, note = _layout.choose_classes(
            labels, totals.to_numpy(), classes, _layout.MOST_PANELS
        )
        names = _layout.short_names(labels[shown], 30)
        self.ax_ = _layout.panels(ax, names, note, (_layout.PANEL_WIDTH, 2.8))
        self.figure_ = self.ax_[0].figure
        for panel, label in zip(self.ax_, labels[shown], strict=True):
            self._draw_class(panel, by_class.get_group(label))
        unit = _layout.UNITS[self.of].lower()
        _layout.label_panels(self.ax_, f"True {unit}", f"Estimated {unit}", own_figure=ax is None)
        return self

    def _draw_class(self, ax: Axes, rows: pd.DataFrame) -> None:
        amounts = rows[_AMOUNTS]
        if self.of == "proportions":
            amounts = amounts.div(rows["sample_size"], axis=0)
        true, raw, corrected = amounts.to_numpy(float).T
        ax.scatter(true, raw, 14, RAW, marker="x", linewidths=0.8, alpha=0.6, label="Raw")
        ax.scatter(true, corrected, 14, CORRECTED, linewidths=0, alpha=0.6, label="Corrected")
        ax.axline((0, 0), slope=1, color="0.2", linewidth=0.8, label="No error")
        limits = *ax.get_xlim(), *ax.get_ylim()
        ax.set(xlim=(min(limits), max(limits)), ylim=(min(limits), max(limits)))
        coverage = f"{rows['covered'].mean():.0%} covered"
        ax.text(0.98, 0.03, coverage, transform=ax.transAxes, ha="right", fontsize="small")
        for axis in (ax.xaxis, ax.yaxis):
            _layout.format_amounts(axis, self.of)


def _check_table(table: Any) -> None:
    if missing := [name for name in _COLUMNS if name not in getattr(table, "columns", ())]:
        raise ValueError(
            f"cv_results lacks the columns {show(missing)}. Pass the table that "
            "cross_validate_quantifier returns."
        )
    if not len(table):
        raise ValueError("cv_results has no rows to draw.")
