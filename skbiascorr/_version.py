"""The version, and what becomes of a pickle that another version wrote."""

import sys
from types import ModuleType
from typing import Any

from ._warnings import warn

__version__ = "0.2.0.dev0"

_ADVICE = f"and this is {__version__}. Fit it again, or load it with the version that saved it."


class Versioned:
    """Pickles with the library's version, as scikit-learn's estimators do with theirs."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_skbiascorr_version": __version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if (saved := vars(self).pop("_skbiascorr_version", None)) != __version__:
            warn(f"This {type(self).__name__} was pickled by skbiascorr {saved}, {_ADVICE}")


class _FormerModule(ModuleType):
    """Version 0.1 left no mark in its pickles but the names of its modules."""

    def __getattr__(self, name: str) -> Any:
        if not name[0].isupper():
            raise AttributeError(name)
        raise ImportError(f"This {name} was pickled by skbiascorr version 0.1, {_ADVICE}")


for _name in (
    "contrast",
    "error_model",
    "plan",
    "quantification",
    "quantifier",
    "selector",
    "suggestion",
):
    sys.modules[f"skbiascorr._{_name}"] = _FormerModule(f"skbiascorr._{_name}")
