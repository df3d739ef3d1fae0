"""What the parts of the paper's reproduction share: models, draws and pictures."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from skbiascorr import ErrorModel


def learn(matrix: np.ndarray, method: str = "misclassification") -> ErrorModel:
    return ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate", method=method)


def is_invertible(matrix: np.ndarray) -> np.ndarray:
    """For a stack of test sets. The paper has no estimate for the others, so they are left out."""
    return np.linalg.matrix_rank(matrix) == matrix.shape[-1]


def draw_items(
    rng: np.random.Generator, matrix: np.ndarray, sizes: list, n_sets: int
) -> np.ndarray:
    """The confusion matrices of sets with so many items a class, drawn without replacement."""
    rows = zip(matrix, sizes, strict=True)
    return np.stack([rng.multivariate_hypergeometric(*row, n_sets) for row in rows], axis=1)


def panels(n_rows: int, n_columns: int, **options) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(4.2 * n_columns, 3 * n_rows + 0.5), layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False, **options)


def save(figure: Figure, folder: Path, number: int, title: str) -> None:
    figure.suptitle(f"Figure {number}: {title}")
    figure.savefig(folder / f"figure_{number}.png")
