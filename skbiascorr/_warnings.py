"""Raise warnings at the user's own line."""

import sys
import warnings
from types import FrameType

_LIBRARIES = {"skbiascorr", "sklearn", "joblib"}


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn from the nearest caller outside this library and those that wrap its estimators."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
