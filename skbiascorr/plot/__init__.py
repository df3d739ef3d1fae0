"""Displays in scikit-learn's convention. Drawing one needs matplotlib."""

from ._class_sizes import ClassSizeDisplay
from ._decomposition import ErrorDecompositionDisplay
from ._quantification_error import QuantificationErrorDisplay
from ._statistic import StatisticDisplay

__all__ = [
    "ClassSizeDisplay",
    "ErrorDecompositionDisplay",
    "QuantificationErrorDisplay",
    "StatisticDisplay",
]
