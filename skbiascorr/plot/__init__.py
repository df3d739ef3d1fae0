"""Displays in scikit-learn's convention. Drawing one needs matplotlib."""

from ._class_sizes import ClassSizeDisplay
from ._decomposition import ErrorDecompositionDisplay
from ._quantification_error import QuantificationErrorDisplay

__all__ = ["ClassSizeDisplay", "ErrorDecompositionDisplay", "QuantificationErrorDisplay"]
