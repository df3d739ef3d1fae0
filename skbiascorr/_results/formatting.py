"""Lay out a result as a table, for a terminal, a notebook or pandas."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs.groups import Groups
from .._inputs.labels import Labels
from .._statistics.arrays import Floats, Indices

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 60


@dataclass(frozen=True)
class Table:
    """Columns of text, of which the first `n_keys` name the rows."""

    columns: Mapping[str, Sequence[str]]
    n_keys: int
    n_rows: int  # before any were left out
    notes: Sequence[str]

    def text(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                cell.ljust(width) if column < self.n_keys else cell.rjust(width)
                for column, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in rows
        ]
        return "\n".join([*lines, *self.notes])

    def html(self) -> str:
        def line(row: Sequence[str], tag: str) -> str:
            sides = ["left"] * self.n_keys + ["right"] * (len(row) - self.n_keys)
            cells = (
                f'<{tag} style="text-align: {side}">{_escape(cell)}</{tag}>'
                for cell, side in zip(row, sides, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        header, *rows = self._rows()
        body = "".join(line(row, "td") for row in rows)
        notes = "<br>".join(map(_escape, self.notes))
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><thead>{line(header, 'th')}</thead><tbody>{body}</tbody></table>"
            f"<p><small>{notes}</small></p></div>"
        )

    def _rows(self) -> list[Sequence[str]]:
        rows: list[Sequence[str]] = list(zip(*self.columns.values(), strict=True))
        if len(rows) < self.n_rows:
            rows.insert(len(rows) // 2, ["..."] * len(self.columns))
        return [list(self.columns), *rows]


def shown_rows(n_rows: int) -> Indices:
    """All the rows, or the first and the last of many."""
    if n_rows <= _MOST_ROWS:
        return np.arange(n_rows)
    return np.r_[: _MOST_ROWS // 4, n_rows - _MOST_ROWS // 4 : n_rows]


def format_numbers(values: Floats, scale: float, sign: str = "") -> list[str]:
    """Write numbers with the decimals that suit `scale`, the largest of their kind."""
    decimals = int(np.clip(3 - np.floor(np.log10(scale)), 0, 12)) if 0 < scale < np.inf else 0
    unsigned_zeros = values.round(decimals) + 0.0
    return [f"{value:{sign},.{decimals}f}" for value in unsigned_zeros]


def format_intervals(intervals: Floats, scale: float) -> list[str]:
    low, high = (format_numbers(limits, scale) for limits in intervals.T)
    return [f"{start} to {end}" for start, end in zip(low, high, strict=True)]


def format_pvalue(pvalue: float) -> str:
    return "not testable" if np.isnan(pvalue) else "<0.001" if pvalue < 0.001 else f"{pvalue:.3f}"


def tidy_frame(groups: Groups | None, classes: Labels, values: Mapping[str, Any]) -> "pd.DataFrame":
    """A row for each group and class, from values that broadcast to (groups, classes)."""
    import pandas as pd

    shape = (1 if groups is None else len(groups), len(classes))
    columns = {"class": classes, **values}
    keys = {} if groups is None else groups.columns
    named = {f"{name}_key" if name in columns else name: key[:, None] for name, key in keys.items()}
    return pd.DataFrame(
        {
            name: np.broadcast_to(column, shape).flatten()
            for name, column in (named | columns).items()
        }
    )


def _escape(text: str) -> str:
    # A dollar in an element of its own cannot open a formula in a notebook.
    return html.escape(text).replace("$", "<span>$</span>")
