"""How many more test items to label."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np

from .._inputs.checks import as_floats, normal_quantile
from .._inputs.labels import Labels, encode, show
from .._model.corrector import Corrector
from .._statistics.arrays import Floats, Indices, ratio
from .._statistics.labelling.planning import ENDLESS, Planner, enlarged, expected_target
from .._statistics.target import Target
from . import formatting
from .answers import Answers

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class LabellingPlan:
    """What `ErrorModel.plan_labels` returns. Widths are the widest interval's, in items.

    Attributes
    ----------
    by : {"class", "output"}
        Whether items are to be picked by their true class or by the classifier's output.
    labels : ndarray
        Those classes or outputs, which the next three arrays follow.
    expected_sizes, current, additional : ndarray
        The target's items, the test items so far, and the test items to add.
    width, current_width : float
        The width to expect after labelling, and without it.
    narrowest_width : float
        The width that the target's own noise leaves, however many items are labelled.
    confidence_level : float
    """

    by: str
    labels: Labels
    expected_sizes: Floats
    current: Indices
    additional: Indices
    width: float
    current_width: float
    narrowest_width: float
    confidence_level: float

    @property
    def total(self) -> int:
        """The number of items to label."""
        return int(self.additional.sum())

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with a row for each class or output."""
        return formatting.tidy_frame(None, self.labels, self._columns).rename(
            columns={"class": self.by}
        )

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    @property
    def _columns(self) -> dict[str, Any]:
        return {
            "expected_size": self.expected_sizes,
            "current": self.current,
            "additional": self.additional,
        }

    def _table(self) -> formatting.Table:
        rows = formatting.shown_rows(len(self.labels))
        columns = {self.by: [str(label) for label in self.labels[rows]]}
        for name, values in self._columns.items():
            columns[name.replace("_", " ")] = [f"{value:,.0f}" for value in values[rows]]
        widest = f"the widest {100 * self.confidence_level:g}% interval"
        notes = [
            f"Label {self.total:,} more items to take {widest} from {self.current_width:,.1f} to "
            f"about {self.width:,.1f} items."
            if self.total
            else f"With no more labels, {widest} is about {self.width:,.1f} items.",
            f"No test set takes it below {self.narrowest_width:,.1f}.",
        ]
        if self.total > self.current.sum():
            notes.append("The forecast rests on few labels: add half of these, and plan again.")
        return formatting.Table(columns, 1, len(self.labels), notes)


def plan_labels(
    corrector: Corrector, expected_sizes: Any, width: Any, budget: Any, confidence_level: float
) -> LabellingPlan:
    _check_goal(width, budget)
    if corrector.strata is not None:
        raise ValueError(
            "This model has error rates for each stratum, and expected_sizes does not say how the "
            "target divides among them. Build a model for each stratum, and plan with those."
        )
    forecast = _Forecast(corrector, expected_sizes, normal_quantile(confidence_level))
    current, most = forecast.current, forecast.most
    planner = Planner(forecast.widths, current, most, forecast.sizes)
    now, narrowest = (float(forecast.widths(numbers).max()) for numbers in (current, most))

    if budget == 0 or (width is not None and now <= width):
        numbers = current
    elif width is None:
        numbers = planner.for_budget(budget)
    elif width > narrowest:
        numbers = planner.for_width(width)
    else:
        raise forecast.unreachable(width, narrowest, planner)
    return LabellingPlan(
        "output" if forecast.by_output else "class",
        forecast.labels.copy(),
        forecast.sizes,
        current.astype(np.int64),
        (numbers - current).astype(np.int64),
        float(forecast.widths(numbers).max()),
        now,
        narrowest,
        confidence_level,
    )


class _Forecast:
    """The intervals of an expected target, under test sets of any size."""

    def __init__(self, corrector: Corrector, expected_sizes: Any, z: float) -> None:
        self._corrector, self._z = corrector, z
        sample, encoder = corrector.sample, corrector.encoder
        # Reclassification splits each output, so its precision rests on each output's labels.
        self.by_output = corrector.method == "reclassification"
        self.labels = encoder.outputs if self.by_output else encoder.classes
        self._kinds = sample.outputs if self.by_output else sample.classes
        self.sizes = _read_sizes(expected_sizes, self.labels, self.by_output)
        self.current = np.bincount(self._kinds, sample.counts, len(self.labels)).astype(float)
        if (unknown := (self.current == 0) & (self.sizes > 0)).any():
            raise ValueError(
                f"The test set has no item with the output {show(self.labels[unknown].tolist())}, "
                "so there is nothing to plan from. Label 20 or so of each first."
            )
        self.most = np.where(self.current > 0, ENDLESS, 0)
        if self.by_output and corrector.test_set == "from_target":
            self.most = np.floor(self.sizes + 1e-6)
            if (short := self.most < self.current).any():
                raise ValueError(
                    f"expected_sizes has fewer items of {show(self.labels[short].tolist())} than "
                    "the test set that was drawn from them. Give the whole target's count of each "
                    'output, or use test_set="separate" for another target.'
                )

    def widths(self, numbers: Floats) -> Floats:
        intervals = self._answers(numbers).intervals(
            "class_sizes", self._z, False, "sample_to_sample", None, slice(None)
        )
        return intervals[0, :, 1] - intervals[0, :, 0]

    def unreachable(self, width: float, narrowest: float, planner: Planner) -> ValueError:
        start = f"No test set can bring the widest interval down to {width:,g} items: "
        confounded = self._answers(self.current).corrected.estimate.confounded
        if confounded.any():
            return ValueError(
                f"{start}the classifier cannot tell {show(self.labels[confounded].tolist())} apart "
                f"from other classes, which leaves {narrowest:,.1f}. Merge those classes, or "
                "improve the classifier."
            )
        fair = float(np.ceil(1.25 * narrowest))
        cost = (planner.for_width(fair) - self.current).sum()
        advice = f"Ask for more than that: width={fair:.0f} takes {cost:,.0f} more labels."
        if width < 1:
            advice = f"width is in items, not a share. {advice}"
        return ValueError(
            f"{start}the classifier's errors in the target itself leave {narrowest:,.1f}. {advice} "
            "Only a better classifier, or labels from the target (audit=), can go lower."
        )

    @cached_property
    def _target(self) -> Target:
        return expected_target(self._corrector.sample, self._kinds, self.sizes)

    def _answers(self, numbers: Floats) -> Answers:
        growth = ratio(numbers, self.current, 1.0)
        sample = enlarged(self._corrector.sample, growth, self.by_output)
        corrector = replace(self._corrector, sample=sample)
        return Answers(corrector, corrector.correct(self._target))


def _check_goal(width: Any, budget: Any) -> None:
    if (width is None) == (budget is None):
        raise ValueError(
            "Give either width, the widest interval wanted, or budget, the number of items that "
            "can be labelled."
        )
    if budget is None and not (isinstance(width, Real) and 0 < float(width) < np.inf):
        raise ValueError(f"width must be a positive number of items, not {width!r}.")
    if width is None and not (isinstance(budget, Real) and float(budget) >= 0 and budget % 1 == 0):
        raise ValueError(f"budget must be a whole number of items, not {budget!r}.")


def _read_sizes(values: Any, labels: Labels, by_output: bool) -> Floats:
    """Unlike counts, expected sizes need not be whole."""
    what = "an output" if by_output else "a class"
    codes = None
    if isinstance(values, Mapping) or nw.dependencies.is_pandas_series(values):
        values = dict(values.items())
        codes = encode(list(values), labels, "expected_sizes", what)
        values = list(values.values())
    sizes = as_floats(values, "expected_sizes").copy()
    if not (np.isfinite(sizes) & (sizes >= 0)).all():
        raise ValueError("expected_sizes must be numbers of items: finite, and not negative.")
    if codes is not None and sizes.ndim == 1:
        sizes = np.bincount(codes, sizes, len(labels)).astype(float)
    if sizes.shape != labels.shape:
        raise ValueError(
            f"expected_sizes must have one number for each of {show(labels.tolist())}, but its "
            f"shape is {sizes.shape}. A dict or Series is matched by label."
        )
    if sizes.sum() < 2:
        raise ValueError(
            f"expected_sizes must be numbers of items, but they sum to {sizes.sum():g}. Multiply "
            "shares by the size of the target."
        )
    return sizes
