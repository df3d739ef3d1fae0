"""Does labelling as a plan advises give the width asked for, and with fewer labels?"""

from __future__ import annotations

import argparse
import warnings
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from time import process_time
from timeit import Timer

import numpy as np
import pandas as pd

from benchmarks.labelling._studies import (
    TARGET_SIZE,
    GroupStudy,
    ItemStudy,
    with_strata,
    without_strata,
)
from benchmarks.shared.groups import Case, load_cases
from benchmarks.shared.pools import load_pools
from benchmarks.shared.simulated import show, simulate
from skbiascorr import DriftWarning, ErrorModel, IdentifiabilityWarning

TOLERANCE = 0.15
PILOTS = (50, 200)  # items a class
PILOT_GROUPS = (5, 20)
FORMS = ("labels", "probabilities", "from target")
MOST_BATCHES = 8
GUESSED_BUDGET = 200  # items a class; a plan from a guess is asked for the width that these give
ABOVE_ROUNDING = 1 + 1e-9  # keeps a width reachable where labels can remove nothing
MOST_COMPARED = 10_000  # labels; the search for an even split is slow beyond it
FEWEST_GROUPS = 10  # of a case, from which to draw more
VAGUE_SHARE = 0.5  # of the target: an interval this wide hardly tells the classes apart
TIMED_CLASSES = (30, 100, 300)
HALVES = {"tuning": "tuning", "held-out": "confirmation"}  # as the two loaders name them

Study = ItemStudy | GroupStudy


def seeded(case: Case, *numbers: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(case.name.encode()), *numbers])


def outcome(
    study: Study, model: ErrorModel, asked: float, compare: bool = False
) -> dict[str, float]:
    """Follow a plan at once, and also by adding a part and planning again while it says so."""
    first = plan = study.plan(model, width=asked)
    is_refused, batches = False, 1
    while plan.is_provisional and batches < MOST_BATCHES and not is_refused:
        model = study.follow(plan, in_part=True)
        try:
            plan = study.plan(model, width=asked)
            batches += plan.total > 0
        except ValueError:  # more labels showed that the width is out of reach, so labelling stops
            is_refused = True
    final = model if is_refused else study.follow(plan)
    width = study.width(final)
    row = {
        "at once": study.width(study.follow(first)) / asked,
        "as advised": width / asked,
        "refused": is_refused,
        "batches": batches,
    }
    labels, already = final.confusion_matrix.sum(), first.current.sum()
    if compare and already < labels <= MOST_COMPARED:
        row["labels"] = (labels - already) / max(study.even_split(width, labels) - already, 1)
    return row


def trial(study: Study, model: ErrorModel, compare: bool = False) -> dict[str, float]:
    """Ask for a width that leaves a quarter of the squared width that labels can remove."""
    start = study.plan(model, budget=0)
    squares = start.narrowest_width**2, start.current_width**2
    asked = float(np.sqrt(np.average(squares, weights=(3, 1)))) * ABOVE_ROUNDING
    row = {"before": study.width(model) / asked, "start": start.current_width}
    return row | outcome(study, model, asked, compare)


def item_trials(name: str, cases: list[Case], repeats: int) -> Iterator[dict]:
    for form, pilot, case, repeat in product(FORMS, PILOTS, cases, range(repeats)):
        if form == "probabilities" and case.probabilities is None:
            continue
        rng = seeded(case, pilot, repeat)
        goal = {"relative": True} if name == "relative" else {}
        if name == "one class":
            goal = {"classes": [int(rng.integers(case.n_classes))]}
        study = ItemStudy(case, form, rng, **goal)
        row = trial(study, study.pilot(pilot), compare=repeat == 0)
        yield {"input": form, "pilot": pilot, **row}


def guess_trials(cases: list[Case], repeats: int) -> Iterator[dict]:
    for form, case, repeat in product(("labels", "from target"), cases, range(repeats)):
        study = ItemStudy(case, form, seeded(case, repeat))
        model = study.guess()
        asked = study.plan(model, budget=GUESSED_BUDGET * case.n_classes).width
        yield {"input": form, "pilot": 0, **outcome(study, model, asked)}


def group_trials(cases: list[Case], repeats: int) -> Iterator[dict]:
    for pilot, case, repeat in product(PILOT_GROUPS, cases, range(repeats)):
        study = GroupStudy(case, seeded(case, pilot, repeat))
        if len(np.unique(case.classes[study.queue[:pilot]])) == case.n_classes:
            row = trial(study, study.pilot(pilot))
            yield {"input": "keys", "pilot": pilot, **row}


def timings() -> Iterator[dict]:
    """Processor seconds for simulated probabilities, as the best of a few runs."""
    for n_classes in TIMED_CLASSES:
        rng = np.random.default_rng(n_classes)
        test = simulate(rng, np.full(n_classes, 1 / n_classes), 20 * n_classes, skill=4.0)
        target = simulate(rng, rng.dirichlet(np.ones(n_classes)), TARGET_SIZE, skill=4.0)
        model = ErrorModel.from_probabilities(test.classes, test.probabilities)
        plan = partial(model.plan_labels, target.sizes())
        tasks = {
            "estimate": partial(estimate, model, target.probabilities),
            "plan a budget": partial(plan, budget=1_000),
            "plan a width": partial(plan, width=plan(budget=1_000).width),
        }
        timers = {name: Timer(task, timer=process_time) for name, task in tasks.items()}
        yield {"classes": n_classes} | {name: min(t.repeat(3, 1)) for name, t in timers.items()}


def estimate(model: ErrorModel, probabilities: np.ndarray) -> np.ndarray:
    return model.quantify(probabilities).confidence_intervals()


def within(ratios: pd.Series) -> float:
    return (abs(ratios - 1) <= TOLERANCE).mean()


def summarise(trials: list[dict]) -> list[dict]:
    return [
        {
            "input": form,
            "pilot": pilot,
            "runs": len(runs),
            "before": runs["before"].median() if "before" in runs else np.nan,
            "within, at once": within(runs["at once"]),
            "within, as advised": within(runs["as advised"]),
            "too wide": (runs["as advised"] > 1 + TOLERANCE).mean(),
            "refused later": runs["refused"].mean(),
            "median": runs["as advised"].median(),
            "batches": runs["batches"].mean(),
            "labels / even split": runs["labels"].median() if "labels" in runs else np.nan,
        }
        for (form, pilot), runs in pd.DataFrame(trials).groupby(["input", "pilot"], sort=False)
    ]


def main() -> None:
    plans = ("plain", "one class", "relative", "strata", "guess", "groups", "speed")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--part", choices=HALVES, default="held-out")
    parser.add_argument("--plans", nargs="+", choices=plans, default=plans)
    parser.add_argument("--repeats", type=int, default=3, help="for each classifier")
    options = parser.parse_args()
    warnings.simplefilter("ignore", DriftWarning)
    warnings.simplefilter("ignore", IdentifiabilityWarning)

    pools = list(map(without_strata, load_pools(options.data, [HALVES[options.part]], ["main"])))
    cases = list(load_cases(options.data, [options.part]))
    repeats = options.repeats * len(pools) // len(cases)  # about as many runs from fewer cases
    for name in options.plans:
        if name == "speed":
            show("Seconds", list(timings()))
            continue
        if name == "groups":
            trials = group_trials([c for c in cases if c.n_groups >= FEWEST_GROUPS], repeats)
        elif name == "guess":
            trials = guess_trials(pools, options.repeats)
        elif name == "strata":
            trials = item_trials(name, list(map(with_strata, cases)), repeats)
        else:
            trials = item_trials(name, pools, options.repeats)
        runs = list(trials)
        show(f"Width obtained over width asked for: {name}", summarise(runs))
        if name == "strata":
            clear = [run for run in runs if run["start"] < VAGUE_SHARE * TARGET_SIZE]
            show("The same, without pilots whose interval is vague", summarise(clear))


if __name__ == "__main__":
    main()
