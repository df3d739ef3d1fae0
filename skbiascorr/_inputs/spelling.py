"""Tell when two labels are one, and when one is probably a slip for the other."""

import datetime
import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

_LONGEST_SYMBOL = 2  # letters in labels such as "o" and "O", or "Co" and "CO", where case matters
_FLAGS = {"true": True, "false": False}


def composed(label: Any) -> Any:
    """Text with its accents composed, as Unicode has two spellings of "é" that look the same."""
    if type(label) is str and not label.isascii():
        return unicodedata.normalize("NFC", label)
    return label


def instant(label: Any) -> Any:
    """A zoned time in UTC. In its own zone, Python confuses the two hours when clocks go back."""
    if isinstance(label, datetime.datetime) and label.tzinfo is not None:
        return label.astimezone(datetime.timezone.utc)
    return label


def spelt_value(label: Any) -> Any:
    """The number that a text spells, or else the label itself."""
    if not isinstance(label, str):
        return label
    try:
        number = float(label)
    except ValueError:
        return label
    if "_" in label or not math.isfinite(number):  # which Python alone takes for numbers
        return label
    return int(label) if label.strip().isdecimal() else number


def spelt_label(label: Any) -> Any:
    """`spelt_value` for a class, which may be a boolean too."""
    return _FLAGS.get(label.casefold(), spelt_value(label)) if isinstance(label, str) else label


def words(name: Any) -> list[str]:
    """The lower-case words and numbers of a name such as "y_true", "MapClass" or "pred1"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", composed(str(name)))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def check_spellings(
    labels: Iterable[Any],
    name: str,
    others: Iterable[Any],
    where: str,
    beside: Collection[Any] = (),
    advice: str = "",
) -> None:
    """Refuse labels that differ from others only in case, spaces or type.

    `beside` are all the labels of their column. One that has both "o" and "O" means both.
    """
    spelled: dict[Any, list[Any]] = {}
    for other in others:
        spelled.setdefault(_plain(other), []).append(other)
    for label in labels if spelled else ():
        for other in spelled.get(_plain(label), ()):
            if other != label and not _are_distinct(label, other, beside):
                raise ValueError(
                    f"{name} has {label!r} where {where} has {other!r}. Spell them alike, in case, "
                    f"spaces and type.{advice}"
                )


def _are_distinct(label: Any, other: Any, beside: Collection[Any]) -> bool:
    if not (isinstance(label, str) and isinstance(other, str)):
        return False
    if all(re.fullmatch(r"\d+\.\d+", text) for text in (label, other)):  # sections 1.1 and 1.10
        return True
    is_symbol = len(label) == len(other) <= _LONGEST_SYMBOL and label.lower() == other.lower()
    return is_symbol and other in beside


def _plain(label: Any) -> Any:
    text = " ".join((label.decode() if isinstance(label, bytes) else str(label)).split()).casefold()
    try:
        return float(text)
    except ValueError:
        return text
