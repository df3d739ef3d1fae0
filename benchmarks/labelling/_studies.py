"""Targets, and queues of real items from which to label what a plan asks for."""

from __future__ import annotations

import numpy as np

from benchmarks.shared.groups import Case
from benchmarks.shared.pools import Pool
from skbiascorr import ErrorModel, LabellingPlan

TARGET_SIZE = 20_000
LONGEST_QUEUE = 5 * TARGET_SIZE
N_STRATA = 3
ITEMS_A_GROUP = 50
MOST_GROUPS = 1_000
GUESS_STEP = 0.05


class ItemStudy:
    """An uneven target, and a queue of items for each class or output in each stratum.

    `form` is "labels" or "probabilities" for a separate test set, or "from target".
    """

    def __init__(self, case: Case, form: str, rng: np.random.Generator, **goal) -> None:
        self.case, self.form, self.goal = case, form, goal
        n_classes, n_kinds = case.n_classes, case.n_groups * case.n_classes
        self.inputs = case.inputs if form == "probabilities" else case.outputs
        mix = 0.8 * rng.dirichlet(np.full(n_classes, 0.5)) + 0.2 / n_classes
        chances = (mix / np.bincount(case.classes))[case.classes]
        self.target = rng.choice(len(chances), TARGET_SIZE, p=chances)
        self.class_sizes = np.bincount(case.classes[self.target], minlength=n_classes)

        kinds = case.groups * n_classes + (case.outputs if form == "from target" else case.classes)
        sizes = np.bincount(kinds[self.target], minlength=n_kinds)
        self.sizes = sizes.reshape(-1, n_classes) if case.n_groups > 1 else sizes
        if form == "from target":
            self.queues = [self.target[kinds[self.target] == kind] for kind in range(n_kinds)]
        else:
            members = (np.flatnonzero(kinds == kind) for kind in range(n_kinds))
            self.queues = [rng.choice(rows, LONGEST_QUEUE * (len(rows) > 0)) for rows in members]

    def plan(self, model: ErrorModel, **goal) -> LabellingPlan:
        return model.plan_labels(self.sizes, **goal, **self.goal)

    def pilot(self, items_a_class: int) -> ErrorModel:
        return self.model(np.full(len(self.queues), -(-items_a_class // self.case.n_groups)))

    def model(self, numbers: np.ndarray) -> ErrorModel:
        rows = np.concatenate([queue[:n] for queue, n in zip(self.queues, numbers, strict=True)])
        test_set = "from_target" if self.form == "from target" else "separate"
        options = {"strata": self.strata(rows), "labels": np.arange(self.case.n_classes)}
        return learn(self.case.classes[rows], self.inputs[rows], test_set, **options)

    def strata(self, rows: np.ndarray) -> np.ndarray | None:
        return self.case.groups[rows] if self.case.n_groups > 1 else None

    def guess(self) -> ErrorModel:
        """The classifier's true rates on this target, as one would round them."""
        table = np.zeros((self.case.n_classes,) * 2)
        np.add.at(table, (self.case.classes[self.target], self.case.outputs[self.target]), 1)
        by_output = self.form == "from target"
        table = table.T if by_output else table
        table += np.diag(~table.any(axis=1))  # an output that the target lacks
        rates = table / table.sum(axis=1, keepdims=True)
        errors, own = rates * (1 - np.eye(len(rates))), np.arange(len(rates))
        accuracy = (rates.diagonal() / GUESS_STEP).round() * GUESS_STEP
        rates = errors * ((1 - accuracy) / np.maximum(errors.sum(axis=1), 1e-12))[:, None]
        rates[own, own] = accuracy
        rows, test_set = ("predicted", "from_target") if by_output else ("true", "separate")
        return ErrorModel.from_error_rates(rates, 0, rows=rows, test_set=test_set)

    def follow(self, plan: LabellingPlan, in_part: bool = False) -> ErrorModel:
        additional = -(-plan.additional // 2) if in_part else plan.additional
        return self.model((plan.current + additional).ravel())

    def width(self, model: ErrorModel) -> float:
        result = model.quantify(self.inputs[self.target], strata=self.strata(self.target))
        widths = np.ptp(result.confidence_intervals(), axis=1)
        widths = widths / self.class_sizes if self.goal.get("relative") else widths
        return widths[self.goal.get("classes", slice(None))].max()

    def even_split(self, width: float, guess: int) -> int:
        """Bisect for the size of the test set that gives `width` with the same number of each."""
        low, high = max(guess // len(self.queues) // 2, 2), 16 * guess // len(self.queues)
        while high > 1.07 * low + 1:
            middle = round(np.sqrt(low * high))
            is_enough = self.width(self.model(np.full(len(self.queues), middle))) <= width
            low, high = (low, middle) if is_enough else (middle, high)
        return sum(min(len(queue), round(np.sqrt(low * high))) for queue in self.queues)


class GroupStudy:
    """One real group as the target, and a queue of the others, drawn with replacement."""

    def __init__(self, case: Case, rng: np.random.Generator) -> None:
        self.case = case
        members = [np.flatnonzero(case.groups == group) for group in range(case.n_groups)]
        self.target = members.pop(rng.integers(len(members)))
        chosen = rng.integers(len(members), size=MOST_GROUPS)
        self.queue = np.array([rng.choice(members[group], ITEMS_A_GROUP) for group in chosen])

    def plan(self, model: ErrorModel, **goal) -> LabellingPlan:
        return model.plan_labels(model.quantify(self.case.inputs[self.target]).class_sizes, **goal)

    def pilot(self, n_groups: int) -> ErrorModel:
        rows = self.queue[:n_groups].ravel()
        keys = np.arange(len(rows)) // ITEMS_A_GROUP
        return learn(self.case.classes[rows], self.case.inputs[rows], "separate", by=keys)

    def follow(self, plan: LabellingPlan, in_part: bool = False) -> ErrorModel:
        more = plan.first_groups if in_part else plan.additional_groups
        return self.pilot(plan.current_groups + more)

    def width(self, model: ErrorModel) -> float:
        result = model.quantify(self.case.inputs[self.target])
        return np.ptp(result.confidence_intervals(), axis=1).max()


def learn(classes: np.ndarray, inputs: np.ndarray, test_set: str, **options) -> ErrorModel:
    build = ErrorModel.from_predictions if inputs.ndim == 1 else ErrorModel.from_probabilities
    return build(classes, inputs, test_set=test_set, **options)


def without_strata(pool: Pool) -> Case:
    outputs = pool.probabilities.argmax(axis=1)
    return Case(pool.name, pool.classes, outputs, np.zeros_like(outputs), pool.probabilities)


def with_strata(case: Case) -> Case:
    """Merge the natural groups into strata, from the most accurate groups to the least."""
    errors = np.bincount(case.groups, case.classes != case.outputs) / np.bincount(case.groups)
    strata = errors.argsort(kind="stable").argsort() * N_STRATA // case.n_groups
    return Case(case.name, case.classes, case.outputs, strata[case.groups], case.probabilities)
