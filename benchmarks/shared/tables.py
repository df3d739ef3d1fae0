"""Markdown tables, as the pages in docs/benchmarks show them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import pandas as pd


def print_table(title: str, header: Sequence, rows: Iterable[Sequence]) -> None:
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def show(title: str, rows: pd.DataFrame | Iterable[dict]) -> None:
    """Print records or a frame. A named index gives the first columns."""
    table = pd.DataFrame(rows)
    if any(table.index.names):
        table = table.reset_index()
    print_table(title, list(table), table.itertuples(index=False))


def span(values: pd.Series, form: str = ".2f") -> str:
    """The least and the greatest value, or one of them if they read the same."""
    if values.isna().all():
        return ""
    return " to ".join(dict.fromkeys(format(end, form) for end in (values.min(), values.max())))


def lowest(values: pd.Series) -> str:
    """The least value, with the name of its row."""
    key = values.idxmin()
    return f"{values.min():.3f} ({', '.join(key) if isinstance(key, tuple) else key})"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.3f}"
    return str(value)
