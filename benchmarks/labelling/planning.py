"""Does labelling as a plan advises give the width asked for, and with fewer labels?"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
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
from benchmarks.shared.arguments import command_line
from benchmarks.shared.groups import HALF_OF, Case, load_cases
from benchmarks.shared.pools import load_pools
from benchmarks.shared.scores import CLOSE_ENOUGH, share_close
from benchmarks.shared.seeds import seeded
from benchmarks.shared.simulated import simulate
from benchmarks.shared.tables import show, span
from skbiascorr import ErrorModel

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

Study = ItemStudy | GroupStudy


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
        rng = seeded(case.name, pilot, repeat)
        goal = {"relative": True} if name == "relative" else {}
        if name == "one class":
            goal = {"classes": [int(rng.integers(case.n_classes))]}
        study = ItemStudy(case, form, rng, **goal)
        row = trial(study, study.pilot(pilot), compare=repeat == 0)
        yield {"input": form, "pilot": pilot, **row}


def guess_trials(cases: list[Case], repeats: int) -> Iterator[dict]:
    for form, case, repeat in product(("labels", "from target"), cases, range(repeats)):
        study = ItemStudy(case, form, seeded(case.name, repeat))
        model = study.guess()
        asked = study.plan(model, budget=GUESSED_BUDGET * case.n_classes).width
        yield {"input": form, "pilot": 0, **outcome(study, model, asked)}


def group_trials(cases: list[Case], repeats: int) -> Iterator[dict]:
    for pilot, case, repeat in product(PILOT_GROUPS, cases, range(repeats)):
        study = GroupStudy(case, seeded(case.name, pilot, repeat))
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


def by_setting(plan: str, trials: list[dict]) -> list[dict]:
    return [
        {
            "plan": plan,
            "input": form,
            "pilot": pilot,
            "runs": len(runs),
            "before": runs["before"].median() if "before" in runs else np.nan,
            "within, at once": share_close(runs["at once"]),
            "within, as advised": share_close(runs["as advised"]),
            "too wide": (runs["as advised"] > 1 + CLOSE_ENOUGH).mean(),
            "refused later": runs["refused"].mean(),
            "median": runs["as advised"].median(),
            "batches": runs["batches"].mean(),
            "labels / even split": runs["labels"].median() if "labels" in runs else np.nan,
        }
        for (form, pilot), runs in pd.DataFrame(trials).groupby(["input", "pilot"], sort=False)
    ]


def by_kind_of_test_set(trials: list[dict]) -> Iterator[dict]:
    """Stratified plans fare very differently for a separate test set and a sample of the target."""
    separate = [run for run in trials if run["input"] != "from target"]
    clear = [run for run in separate if run["start"] < VAGUE_SHARE * TARGET_SIZE]
    yield from by_setting("strata, from target", [r for r in trials if r["input"] == "from target"])
    yield from by_setting("strata, separate", separate)
    if clear:
        yield from by_setting("the same, no vague pilots", clear)


def report(settings: pd.DataFrame) -> None:
    columns = ["within, as advised", "within, at once", "too wide", "refused later", "median"]
    table = settings.groupby("plan", sort=False)[[*columns, "labels / even split"]].agg(span)
    show("Width obtained over width asked for: the range over inputs and pilots", table)


def main() -> None:
    plans = ("plain", "one class", "relative", "guess", "strata", "groups", "speed")
    parser = command_line(__doc__, details=True)
    parser.add_argument("--part", choices=HALF_OF, default="held-out")
    parser.add_argument("--plans", nargs="+", choices=plans, default=plans)
    parser.add_argument("--repeats", type=int, default=3, help="for each classifier")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)

    pools = list(map(without_strata, load_pools(options.data, [HALF_OF[options.part]], ["main"])))
    cases = list(load_cases(options.data, [options.part]))
    repeats = options.repeats * len(pools) // len(cases)  # about as many runs from fewer cases
    settings = []
    for name in options.plans:
        if name == "groups":
            large = [case for case in cases if case.n_groups >= FEWEST_GROUPS]
            settings += by_setting(name, list(group_trials(large, repeats)))
        elif name == "guess":
            settings += by_setting(name, list(guess_trials(pools, options.repeats)))
        elif name == "strata":
            stratified = list(map(with_strata, cases))
            settings += by_kind_of_test_set(list(item_trials(name, stratified, repeats)))
        elif name != "speed":
            settings += by_setting(name, list(item_trials(name, pools, options.repeats)))
    if settings:
        report(pd.DataFrame(settings))
        if options.details:
            show("Each input and pilot", settings)
    if "speed" in options.plans:
        show("Seconds", timings())


if __name__ == "__main__":
    main()
