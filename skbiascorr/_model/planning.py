"""Turn a goal for the intervals into a plan for labelling."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np

from .._inputs.checks import as_floats
from .._inputs.labels import Labels, encode, show
from .._results.labelling_plan import LabellingPlan
from .._results.quantification import Quantification
from .._statistics.arrays import Flags, Floats, ratio
from .._statistics.labelling.planning import ENDLESS, Planner, enlarged, expected_target
from .._statistics.methods.correct import Settings, correct
from .._statistics.samples import LabelledSample
from .output_encoder import OutputEncoder


def plan_labels(
    encoder: OutputEncoder,
    sample: LabelledSample,
    settings: Settings,
    expected_sizes: Any,
    width: Any,
    budget: Any,
    confidence_level: float,
) -> LabellingPlan:
    _check_goal(width, budget)
    if encoder.strata is not None:
        raise ValueError(
            "This model has error rates for each stratum, and expected_sizes does not say how the "
            "target divides among them. Build a model for each stratum, and plan with those."
        )
    # Reclassification splits each output, so its precision rests on each output's labels.
    by_output = settings.method == "reclassification"
    labels = encoder.outputs if by_output else encoder.classes
    kinds = sample.outputs if by_output else sample.classes
    sizes = _read_sizes(expected_sizes, labels, by_output)
    current = np.bincount(kinds, sample.counts, len(labels)).astype(float)
    most = _most_labels(labels, sizes, current, by_output and settings.from_target)
    target = expected_target(sample, kinds, sizes)

    def widths(numbers: Floats) -> Floats:
        larger = enlarged(sample, ratio(numbers, current, 1.0), by_output)
        estimate = correct(larger, target, settings)
        result = Quantification(estimate, settings, encoder.classes, encoder.outputs, None)
        return np.ptp(result.confidence_intervals(confidence_level=confidence_level), axis=1)

    planner = Planner(widths, current, most, sizes)
    now, narrowest = float(widths(current).max()), float(widths(most).max())
    if budget == 0 or (width is not None and now <= width):
        numbers = current
    elif width is None:
        numbers = planner.for_budget(budget)
    elif width > narrowest:
        numbers = planner.for_width(width)
    else:
        confounded = correct(sample, target, settings).confounded
        raise _unreachable(width, narrowest, planner, encoder.classes, confounded)
    return LabellingPlan(
        "output" if by_output else "class",
        labels.copy(),
        sizes,
        current.astype(np.int64),
        (numbers - current).astype(np.int64),
        float(widths(numbers).max()),
        now,
        narrowest,
        confidence_level,
    )


def _most_labels(labels: Labels, sizes: Floats, current: Floats, from_target: bool) -> Floats:
    if (unknown := (current == 0) & (sizes > 0)).any():
        raise ValueError(
            f"The test set has no item with the output {show(labels[unknown].tolist())}, so there "
            "is nothing to plan from. Label 20 or so of each first."
        )
    if not from_target:
        return np.where(current > 0, ENDLESS, 0)
    most = np.floor(sizes + 1e-6)
    if (short := most < current).any():
        raise ValueError(
            f"expected_sizes has fewer items of {show(labels[short].tolist())} than the test set "
            "that was drawn from them. Give the whole target's count of each output, or use "
            'test_set="separate" for another target.'
        )
    return most


def _unreachable(
    width: float, narrowest: float, planner: Planner, classes: Labels, confounded: Flags
) -> ValueError:
    start = f"No test set can bring the widest interval down to {width:,g} items: "
    if confounded.any():
        return ValueError(
            f"{start}the classifier cannot tell {show(classes[confounded].tolist())} apart from "
            f"other classes, which leaves {narrowest:,.1f}. Merge those classes, or improve the "
            "classifier."
        )
    fair = float(np.ceil(1.25 * narrowest))
    cost = (planner.for_width(fair) - planner.least).sum()
    advice = f"Ask for more than that: width={fair:.0f} takes {cost:,.0f} more labels."
    if width < 1:
        advice = f"width is in items, not a share. {advice}"
    return ValueError(
        f"{start}the classifier's errors in the target itself leave {narrowest:,.1f}. {advice} "
        "Only a better classifier, or labels from the target (audit=), can go lower."
    )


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
