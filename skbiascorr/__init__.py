"""Correct the class counts of a classifier, with intervals that cover."""

from ._audit import select_audit
from ._contrast import Contrast
from ._error_model import ErrorModel
from ._pipelines import quantify
from ._plan import LabellingPlan
from ._quantification import Quantification
from ._quantifier import BiasCorrectedQuantifier
from ._selector import MaxDeterminantSelector
from ._suggestion import SuggestedLabels
from .exceptions import DriftWarning, IdentifiabilityWarning

__all__ = [
    "BiasCorrectedQuantifier",
    "Contrast",
    "DriftWarning",
    "ErrorModel",
    "IdentifiabilityWarning",
    "LabellingPlan",
    "MaxDeterminantSelector",
    "Quantification",
    "SuggestedLabels",
    "quantify",
    "select_audit",
]
