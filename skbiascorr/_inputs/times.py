"""Read the numbers and times that group keys spell as text."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from .._statistics.arrays import Floats

_STEPS = {"Y": "year", "M": "month"}
_MONTH_FORMATS = ("%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%Y")


def elapsed(times: np.ndarray) -> tuple[Floats, str]:
    """numpy's dates or durations as numbers, and what one step of them is."""
    if step := _STEPS.get(np.datetime_data(times.dtype)[0]):
        return (times - times[:1]).astype(float), step
    return (times - times[:1]) / np.timedelta64(1, "D"), "day"


def read_timeline(texts: Sequence[str]) -> tuple[Floats, str] | None:
    """`elapsed` for text, or None unless it all has one form that can be read in only one way."""

    def parts(pattern: str) -> list[tuple[str, ...]]:
        found = [re.fullmatch(pattern, text.strip()) for text in texts]
        return [match.groups() for match in found if match] if all(found) else []

    if numbers := parts(r"(-?\d{1,4})"):  # longer ones may be months, as 202401 is
        return np.array([float(number) for (number,) in numbers]), "unit"
    if quarters := parts(r"(\d{4})[- ]?Q([1-4])"):
        return np.array([4.0 * int(year) + int(quarter) for year, quarter in quarters]), "quarter"
    for form in _MONTH_FORMATS:
        with suppress(ValueError):
            months = [datetime.datetime.strptime(text.strip(), form) for text in texts]
            return elapsed(np.array(months, "M8[M]"))
    with suppress(ValueError):  # such as a 13th month
        if weeks := parts(r"(\d{4})-?W(\d\d)"):
            mondays = [datetime.date.fromisocalendar(int(y), int(week), 1) for y, week in weeks]
            return elapsed(np.array(mondays, "M8[D]"))[0] / 7, "week"
        if days := parts(r"(\d{4}[-/]\d\d[-/]\d\d(?:[ T][\d:.]+)?)"):
            return elapsed(np.array([day.replace("/", "-") for (day,) in days], "M8[us]"))
    return None
