"""The progress bar behind every `verbose`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

Step = TypeVar("Step")


def show_progress(
    steps: Iterable[Step], *, total: int, description: str, verbose: int
) -> Iterable[Step]:
    """Return the steps, behind a tqdm bar if `verbose` is set."""
    if not verbose:
        return steps
    from tqdm.auto import tqdm

    return tqdm(steps, total=total, desc=description)
