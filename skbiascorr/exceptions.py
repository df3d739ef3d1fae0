"""Warnings about the assumptions behind an answer."""


class DriftWarning(UserWarning):
    """The classifier seems to err differently in the target than it did in the test set."""


class IdentifiabilityWarning(UserWarning):
    """The classifier's outputs cannot tell some classes apart."""
