"""Measure a quantifier on labelled data: protocols, metrics, scorers and cross-validation."""

from ._cross_validation import cross_validate_quantifier, summarize_errors
from ._metrics import (
    absolute_error,
    bias,
    coverage,
    interval_score,
    kullback_leibler_divergence,
    normalized_kullback_leibler_divergence,
    relative_absolute_error,
    squared_error,
)
from ._protocols import (
    ClassSizesProtocol,
    DirichletProtocol,
    GridProtocol,
    GroupsProtocol,
    NaturalProtocol,
    SamplingProtocol,
)
from ._scoring import make_quantification_scorer

__all__ = [
    "ClassSizesProtocol",
    "DirichletProtocol",
    "GridProtocol",
    "GroupsProtocol",
    "NaturalProtocol",
    "SamplingProtocol",
    "absolute_error",
    "bias",
    "coverage",
    "cross_validate_quantifier",
    "interval_score",
    "kullback_leibler_divergence",
    "make_quantification_scorer",
    "normalized_kullback_leibler_divergence",
    "relative_absolute_error",
    "squared_error",
    "summarize_errors",
]
