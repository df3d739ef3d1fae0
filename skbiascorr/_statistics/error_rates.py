"""The error-rate matrix of each method, and what it says before any target is seen."""

from typing import NamedTuple

import numpy as np

from .amounts import Features, OneHot
from .arrays import Floats, ratio
from .posteriors import Posteriors
from .samples import LabelledSample
from .solving import left_inverse


def error_rates(sample: LabelledSample, method: str) -> Floats:
    if method == "reclassification":  # (1)
        return ratio(sample.confusion, sample.confusion.sum(axis=0))
    if method == "ratio_to_tp":  # (6)
        return sample.confusion / sample.confusion.diagonal()[:, None]
    return even_features(sample, method == "probabilistic").rates[0]  # (2)


def even_features(sample: LabelledSample, probabilistic: bool) -> Features:
    """The features for a target of which nothing is known."""
    return Posteriors(sample, np.ones((1, sample.shape[0]))) if probabilistic else OneHot(sample)


def determinant(matrix: Floats) -> float:
    if matrix.shape[0] == matrix.shape[1]:
        return float(np.linalg.det(matrix))
    return float(np.linalg.svd(matrix, compute_uv=False).prod())


def predicted_variance(sample: LabelledSample, probabilistic: bool) -> float:
    if not sample.class_mass.all():
        return np.inf
    features = even_features(sample, probabilistic)
    inverse, blind_spot = left_inverse(features.rates)
    if blind_spot is not None:
        return np.inf
    n_classes = sample.shape[0]
    variances = features.variances(inverse, slice(None))
    mean_squared_share = 2 / (n_classes * (n_classes + 1))  # under a uniform Dirichlet
    return float((variances / sample.sizes).sum() * mean_squared_share)


def is_diagonally_dominant(confusion: Floats) -> bool:
    """Condition (10), without dividing by the true positives."""
    errors = _errors(confusion)
    return bool((errors.sum(axis=1) < confusion.diagonal()).all())


def has_small_error_ratios(confusion: Floats) -> bool:
    """Condition (11), likewise."""
    return bool(
        (_errors(confusion).max(axis=1) * (len(confusion) - 1) < confusion.diagonal()).all()
    )


def _errors(confusion: Floats) -> Floats:
    n_classes = len(confusion)
    return confusion[:, :n_classes] * (1 - np.eye(n_classes))


class Volume(NamedTuple):
    """The absolute determinant, extended to matrices that are singular or not square.

    As tuples, volumes order by rank and then by the product of the non-zero singular values.
    """

    rank_shortfall: int  # The rank minus the number of rows: 0 at best.
    log_product: float

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Volume":
        singular_values = np.linalg.svd(matrix, compute_uv=False)
        tolerance = singular_values.max() * max(matrix.shape) * np.finfo(float).eps
        non_zero = singular_values[singular_values > tolerance]
        return cls(len(non_zero) - len(matrix), float(np.log(non_zero).sum()))

    @property
    def log_determinant(self) -> float:
        return -np.inf if self.rank_shortfall else self.log_product

    @property
    def determinant(self) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_determinant))
