"""The largest problems that are accepted, checked before any memory is taken."""

MAX_CLASSES = 5_000
MAX_CELLS = 100_000_000


def check_classes(n_classes: int, name: str) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"{name} has {n_classes:,} distinct values, and the limit is {MAX_CLASSES:,} classes. "
            "If these are scores or measurements, turn them into class labels first."
        )


def check_cells(n_blocks: int, n_classes: int, n_outputs: int) -> None:
    cells = n_blocks * n_classes * n_outputs
    if cells > MAX_CELLS:
        raise ValueError(
            f"{n_blocks:,} groups (times strata) of {n_classes:,} classes by {n_outputs:,} outputs "
            f"make {cells:,} cells, and the limit is {MAX_CELLS:,}. Use coarser groups, or "
            "quantify a part of them at a time."
        )
