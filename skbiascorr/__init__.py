"""Correct the class counts of a classifier, with intervals that cover."""

from ._estimators.pipelines import quantify
from ._estimators.quantifier import BiasCorrectedQuantifier
from ._estimators.selector import MaxDeterminantSelector
from ._model.audit import quantify_audited, select_audit
from ._model.error_model import ErrorModel
from ._results.contrast import Contrast
from ._results.labelling_plan import LabellingPlan
from ._results.quantification import Quantification
from ._results.ranking import Ranking
from ._results.statistic import Statistic
from ._results.suggested_labels import SuggestedLabels
from ._version import __version__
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
    "Ranking",
    "Statistic",
    "SuggestedLabels",
    "__version__",
    "quantify",
    "quantify_audited",
    "select_audit",
]
