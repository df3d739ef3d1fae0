"""Does labelling as the planner advises give the width asked for, and with fewer labels?"""

from __future__ import annotations

import warnings
import zlib
from itertools import product

import numpy as np
import pandas as pd
from _cases import Pool, load_pools, rows_with
from _simulated import data_folder, show, verdict
from changes import POOLS

from skbiascorr import DriftWarning, ErrorModel, IdentifiabilityWarning

REPEATS, EVEN_REPEATS, TARGET_SIZE, TOLERANCE = 15, 4, 20_000, 0.15
PILOTS = (50, 200)
INPUTS = ("labels", "probabilities", "from target")


class Study:
    """An uneven target, and a long queue of items to label in each class or output."""

    def __init__(self, pool: Pool, kind: str, rng: np.random.Generator) -> None:
        self.pool, self.kind = pool, kind
        n_classes = pool.n_classes
        mix = 0.8 * rng.dirichlet(np.full(n_classes, 0.5)) + 0.2 / n_classes
        self.sizes = rng.multinomial(TARGET_SIZE, mix)
        self.target = rows_with(pool, self.sizes, rng)
        if kind == "from target":
            outputs = pool.probabilities[self.target].argmax(axis=1)
            self.queues = [self.target[outputs == output] for output in range(n_classes)]
            self.sizes = np.bincount(outputs, minlength=n_classes)
        else:
            members = (np.flatnonzero(pool.classes == label) for label in range(n_classes))
            self.queues = [rng.choice(rows, 5 * TARGET_SIZE) for rows in members]

    def model(self, numbers: np.ndarray | int) -> ErrorModel:
        numbers = np.broadcast_to(numbers, len(self.queues))
        rows = np.concatenate([queue[:n] for queue, n in zip(self.queues, numbers, strict=True)])
        truth, probabilities = self.pool.classes[rows], self.pool.probabilities[rows]
        if self.kind == "probabilities":
            return ErrorModel.from_probabilities(truth, probabilities)
        test_set = "separate" if self.kind == "labels" else "from_target"
        return ErrorModel.from_predictions(truth, probabilities.argmax(axis=1), test_set=test_set)

    def width(self, model: ErrorModel) -> float:
        probabilities = self.pool.probabilities[self.target]
        outputs = probabilities if self.kind == "probabilities" else probabilities.argmax(axis=1)
        return np.ptp(model.quantify(outputs).confidence_intervals(), axis=1).max()

    def follow(self, model: ErrorModel, width: float, part: float = 1.0) -> tuple[ErrorModel, int]:
        """Label `part` of what the plan asks for. Also gives the size of the test set then."""
        plan = model.plan_labels(self.sizes, width=width)
        numbers = plan.current + np.ceil(part * plan.additional).astype(int)
        return self.model(numbers), numbers.sum()

    def even_split(self, width: float, low: int) -> int:
        """Bisect for the size of the test set that gives `width` with the same number of each."""
        high = 8 * low
        while high > 1.07 * low:
            middle = round(np.sqrt(low * high))
            low, high = (low, middle) if self.width(self.model(middle)) <= width else (middle, high)
        return sum(min(len(queue), round(np.sqrt(low * high))) for queue in self.queues)


def trial(pool: Pool, kind: str, pilot: int, repeat: int) -> dict:
    rng = np.random.default_rng([zlib.crc32(pool.name.encode()), pilot, repeat])
    study = Study(pool, kind, rng)
    model = study.model(pilot)
    # Ask for about half the present width, but stay clear of what cannot be reached.
    start = model.plan_labels(study.sizes, budget=0)
    asked = float(np.hypot(start.narrowest_width, start.current_width / 2))
    final, n_labels = study.follow(model, asked)
    width = study.width(final)
    row = {"input": kind, "pilot": pilot, "pool": pool.name, "once": width / asked}
    try:
        halfway = study.follow(model, asked, part=0.5)[0]
        row["twice"] = study.width(study.follow(halfway, asked)[0]) / asked
    except ValueError:  # more labels showed that the width is out of reach, which counts as a miss
        row["twice"] = np.inf
    if repeat < EVEN_REPEATS:
        already = len(study.sizes) * pilot
        even = study.even_split(width, max(pilot, n_labels // len(study.sizes) * 3 // 4))
        row["labels"] = (n_labels - already) / (even - already)
    return row


def main() -> None:
    pools = [
        pool for pool in load_pools(data_folder(__doc__), families=["main"]) if pool.name in POOLS
    ]
    warnings.simplefilter("ignore", DriftWarning)
    warnings.simplefilter("ignore", IdentifiabilityWarning)
    table = pd.DataFrame(trial(*run) for run in product(pools, INPUTS, PILOTS, range(REPEATS)))
    rows = []
    for (kind, pilot), runs in table.groupby(["input", "pilot"], sort=False):
        medians = runs.groupby("pool")["once"].median()
        rows.append(
            {
                "input": kind,
                "pilot": pilot,
                "median width": runs["once"].median(),
                "lowest classifier": medians.min(),
                "highest classifier": medians.max(),
                "within 15%": (abs(runs["once"] - 1) <= TOLERANCE).mean(),
                "too wide": (runs["once"] > 1 + TOLERANCE).mean(),
                "within 15%, planned twice": (abs(runs["twice"] - 1) <= TOLERANCE).mean(),
                "labels over even split": runs["labels"].median(),
            }
        )
    summary = show("Width obtained over width asked for", rows)
    extremes = summary[["lowest classifier", "highest classifier"]]
    is_met = (abs(extremes - 1) <= TOLERANCE).all(axis=None)
    verdict(f"Each classifier's median width is within {TOLERANCE:.0%} of that asked for", is_met)
    verdict("The plan needs fewer labels", (summary["labels over even split"] < 1).all())


if __name__ == "__main__":
    main()
