"""What is behind every `n_jobs` and `verbose`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel

Step = TypeVar("Step")


def run_jobs(jobs: Sequence[Any], n_jobs: int | None, title: str, verbose: int) -> Iterator[Any]:
    """Yield the results of `delayed` calls, in order."""
    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:  # Some backends, such as multiprocessing, only return all results at once.
        parallel = Parallel(n_jobs)
    return show_progress(parallel(jobs), len(jobs), title, verbose)


def show_progress(steps: Iterable[Step], total: int, title: str, verbose: int) -> Iterator[Step]:
    """Yield the steps, behind a tqdm bar if `verbose` is set."""
    if not verbose:
        yield from steps
        return
    from tqdm.auto import tqdm

    # If tqdm drew the steps itself, their warnings would point at its line.
    with tqdm(total=total, desc=title) as bar:
        for step in steps:
            yield step
            bar.update()
