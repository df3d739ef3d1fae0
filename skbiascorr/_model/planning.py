"""Turn a goal for the intervals into a plan for labelling."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from .._inputs.checks import normal_quantile
from .._inputs.goals import Goal
from .._inputs.groups import Groups
from .._inputs.labels import Labels, show
from .._results.labelling_plan import LabellingPlan, format_width
from .._results.quantification import Quantification
from .._statistics.arrays import DIGITS, Flags, Floats, apportion
from .._statistics.labelling.forecast import ENDLESS, Forecast
from .._statistics.labelling.label_noise import LabelNoise
from .._statistics.labelling.more_groups import GroupCurve, expected_group
from .._statistics.labelling.planning import Planner
from .._statistics.methods.correct import Settings, correct
from .._statistics.methods.estimate import Estimate
from .._statistics.samples import LabelledSample
from .._statistics.target import Target
from .counted_target import PIXELS
from .expected_sizes import read_expected_sizes
from .output_encoder import OutputEncoder

_FAIR_MARGIN = 1.25  # over the narrowest width; the labels needed soar closer to it
_FEWEST = 2  # labels in place of a guess, since one shows no spread


def plan_labels(
    encoder: OutputEncoder,
    sample: LabelledSample,
    settings: Settings,
    expected_sizes: Any,
    goal: Goal,
    are_areas: bool,
) -> LabellingPlan:
    # Reclassification splits each output, so its precision rests on each output's labels.
    by_output = settings.method == "reclassification"
    labels = encoder.outputs if by_output else encoder.classes
    strata, sizes = read_expected_sizes(expected_sizes, labels, encoder, are_areas)
    item_size = sizes.sum() / PIXELS if are_areas else 1.0
    forecast = Forecast(sample, (sizes / item_size).round(DIGITS), by_output)
    problem = _Problem(encoder, settings, goal, labels, strata, are_areas, item_size, forecast)
    problem.check_labelled()
    return _plan_groups(problem) if problem.is_new_group else _plan_items(problem)


@dataclass(frozen=True)
class _Problem:
    """The intervals that any test set would give the expected target."""

    encoder: OutputEncoder
    settings: Settings
    goal: Goal
    labels: Labels  # the classes or outputs that items are picked by
    strata: Groups | None
    are_areas: bool
    item_size: float  # in the units of the user's sizes
    forecast: Forecast

    @property
    def is_new_group(self) -> bool:
        """A test set from the target describes that very target, whatever its keys."""
        return self.forecast.sample.keys is not None and not self.settings.from_target

    def widths(self, test_set: LabelledSample) -> Floats:
        """Of the chosen classes' intervals, in the goal's units."""
        encoder, goal, estimate = self.encoder, self.goal, self._estimate(test_set)
        result = Quantification(estimate, self.settings, encoder.classes, encoder.outputs, None)
        limits = result.confidence_intervals(confidence_level=goal.confidence_level)
        return np.ptp(limits, axis=1)[goal.chosen] / self._units

    def widest(self, test_set: LabelledSample) -> float:
        return float(self.widths(test_set).max())

    def check_labelled(self) -> None:
        sizes, has_rates = self.forecast.sizes, (self.forecast.current > 0) | self.forecast.is_guess
        is_unknown = sizes.any(axis=0) & ~has_rates.reshape(sizes.shape).any(axis=0)
        if is_unknown.any():
            raise ValueError(
                f"The test set has no item with the output {show(self.labels[is_unknown].tolist())}"
                ", so there is nothing to plan from. Label 20 or so of each first."
            )

    def name_kinds(self, kinds: Flags) -> str:
        strata, labels = np.divmod(np.flatnonzero(kinds), len(self.labels))
        names = self.labels[labels].tolist()
        if self.strata is not None:
            names = list(zip(self.strata.names(strata), names, strict=True))
        return show(names)

    def plan(self, additional: Floats, width: float, now: float, narrowest: float) -> LabellingPlan:
        forecast, goal = self.forecast, self.goal
        shape = (-1,) if self.strata is None else forecast.sizes.shape
        labelled = np.where(forecast.current < ENDLESS, forecast.current, 0)  # none if exact
        return LabellingPlan(
            by="output" if forecast.by_output else "class",
            labels=self.labels.copy(),
            expected_sizes=self.item_size * forecast.sizes.reshape(shape),
            current=labelled.astype(np.int64).reshape(shape),
            additional=additional.astype(np.int64).reshape(shape),
            width=width,
            current_width=now,
            narrowest_width=narrowest,
            confidence_level=goal.confidence_level,
            classes=goal.classes,
            relative=goal.relative,
            areas=self.are_areas,
            _groups=self.strata,
        )

    def unreachable(
        self, narrowest: float, subject: str, cause: str, cost: Callable[[float], str]
    ) -> ValueError:
        """Say why `subject` cannot give the goal's width, and the `cost` of one that it can."""
        goal = self.goal
        assert goal.width is not None
        in_items = not (goal.relative or self.are_areas)
        asked = f"{100 * goal.width:g}% of its class" if goal.relative else f"{goal.width:,g}"
        asked += " items" if in_items else ""
        start = f"No {subject} can bring the widest interval down to {asked}: "
        left = format_width(narrowest, goal.relative, self.are_areas)
        confounded = self._estimate(self.forecast.sample).confounded
        if confounded[goal.chosen].any():
            return ValueError(
                f"{start}the classifier cannot tell "
                f"{show(self.encoder.classes[confounded].tolist())} apart from other classes, "
                f"which leaves {left}. Merge those classes, or improve the classifier."
            )
        fair = _FAIR_MARGIN * narrowest
        fair = float(np.ceil(fair) if in_items else f"{fair:.2g}")
        advice = f"Ask for more than that: width={fair:.15g} takes {cost(fair)}."
        if goal.width < 1 and in_items:
            advice = f"width is in items, not a share, unless relative=True. {advice}"
        return ValueError(
            f"{start}{cause} leave {left}. {advice} "
            "Only a better classifier, or labels from the target (audit=), can go lower."
        )

    def _estimate(self, test_set: LabelledSample) -> Estimate:
        return correct(test_set, self._target, self.settings)

    @cached_property
    def _target(self) -> Target:
        if not self.is_new_group:
            return self.forecast.target()
        binning = self.encoder.binning
        return expected_group(self.forecast, binning.n_bins if binning else 0, self.settings)

    @cached_property
    def _units(self) -> Floats:
        units = self.goal.units(self.forecast.class_sizes)
        return units if self.goal.relative else units / self.item_size


def _plan_items(problem: _Problem) -> LabellingPlan:
    forecast, goal, current = problem.forecast, problem.goal, problem.forecast.current
    z = normal_quantile(goal.confidence_level)
    most = _most_labels(problem)
    least = np.where(forecast.is_guess, np.minimum(_FEWEST, most), current)

    @cache  # the search comes back to some test sets, and each costs as much as an estimate
    def widths(numbers: tuple[float, ...]) -> Floats:
        return problem.widths(forecast.test_set(np.array(numbers)))

    planner = Planner(
        lambda numbers: widths(tuple(numbers.tolist())),
        LabelNoise.of(forecast, goal.chosen, z),
        least,
        most,
        forecast.sizes.ravel(),
    )
    now = np.inf if forecast.is_guess.any() else problem.widest(forecast.sample)
    narrowest, required = float(planner.narrowest.max()), (least - current).sum()
    if goal.budget == 0 or (goal.width is not None and now <= goal.width):
        return problem.plan(0 * current, now, now, narrowest)
    if goal.budget is not None:
        if goal.budget < required:
            raise ValueError(
                f"budget must be at least {required:,.0f}, as each guessed row of rates needs "
                f"{_FEWEST} labels before there is any interval."
            )
        numbers = planner.for_budget(goal.budget - required)
    elif goal.width is not None and goal.width > narrowest:
        numbers = planner.for_width(goal.width)
    else:
        raise problem.unreachable(
            narrowest,
            "test set",
            "the classifier's errors in the target itself",
            lambda width: f"{(planner.for_width(width) - current).sum():,.0f} more labels",
        )
    return problem.plan(numbers - current, float(planner.widths(numbers).max()), now, narrowest)


def _most_labels(problem: _Problem) -> Floats:
    forecast = problem.forecast
    sizes, current = forecast.sizes.ravel(), forecast.current
    if not (forecast.by_output and problem.settings.from_target):
        return np.where((current > 0) | forecast.is_guess | (sizes > 0), ENDLESS, 0)
    most = np.where(current < ENDLESS, np.floor(sizes), ENDLESS)
    if (is_short := most < current).any():
        raise ValueError(
            f"expected_sizes has fewer items of {problem.name_kinds(is_short)} than the test set "
            "that was drawn from them. Give the whole target's count of each output, pass "
            'areas=True for areas, or use test_set="separate" for another target.'
        )
    return most


def _plan_groups(problem: _Problem) -> LabellingPlan:
    """More items from the same groups say little of a new one, so whole groups are added."""
    goal, current = problem.goal, problem.forecast.current
    curve = GroupCurve.measure(problem.forecast.sample, problem.widest)
    n_groups, now, narrowest = int(curve.groups[0]), float(curve.widths[0]), curve.widths.min()
    group_size = current.sum() / n_groups
    if goal.budget is not None:
        items, more = goal.budget, max(round(goal.budget / group_size), min(goal.budget, 1))
        width = curve.width(n_groups + items / group_size)
    elif goal.width is not None and (goal.width > narrowest or goal.width >= now):
        more = curve.groups_for(goal.width) - n_groups
        items, width = round(more * group_size), curve.width(n_groups + more)
    else:
        raise problem.unreachable(
            narrowest,
            "number of groups like these",
            "a new group's own error rates and errors, which other groups' labels cannot show,",
            lambda width: f"{curve.groups_for(width) - n_groups:,} more groups",
        )
    additional = apportion(items * current / current.sum()).astype(float)
    plan = problem.plan(additional, width, now, float(narrowest))
    return replace(plan, current_groups=n_groups, additional_groups=more)
