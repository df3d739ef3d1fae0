"""Do the intervals of changes and trends cover, and how much does a shared test set narrow them?"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import norm

from benchmarks.shared.arguments import command_line
from benchmarks.shared.pools import TEST_ITEMS_PER_CLASS, Pool, load_pools, rows_with
from benchmarks.shared.scores import holds
from benchmarks.shared.seeds import seeded
from benchmarks.shared.tables import show
from skbiascorr import ErrorModel

POOLS = (
    "adult.logistic", "mammography.forest", "phoneme.bayes", "imdb.saved", "splice.logistic",
    "dry-bean.bayes", "satimage.forest", "cifar10.saved", "mnist.saved",
)  # fmt: skip
QUESTIONS = list(product(("change", "trend"), ("class_sizes", "proportions")))


def series(n_classes: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The expected class sizes, (groups, classes), of each kind of series."""
    first, last = rng.dirichlet(np.ones(n_classes), 2)
    stable = np.tile(2_000 * first, (6, 1))
    rare = stable.copy()
    rare[:, -1] = np.linspace(2, 20, 6)
    return {
        "stable": stable,
        "shifting": np.linspace(1_000 * first, 3_000 * last, 6),
        "rare class": rare,
        "small groups": np.linspace(15 * first, 25 * last, 24),
    }


def models(pool: Pool, items_per_class: int, rng: np.random.Generator) -> dict[str, ErrorModel]:
    rows = rows_with(pool, np.full(pool.n_classes, items_per_class), rng)
    truth, probabilities = pool.classes[rows], pool.probabilities[rows]
    return {
        "labels": ErrorModel.from_probabilities(truth, probabilities, method="misclassification"),
        "probabilities": ErrorModel.from_probabilities(truth, probabilities),
    }


def classified(pool: Pool, sizes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The probabilities and the group of each item of a series with these true sizes."""
    rows = rows_with(pool, sizes.sum(axis=0), rng)
    groups = np.repeat(np.tile(np.arange(len(sizes)), pool.n_classes), sizes.T.ravel())
    return pool.probabilities[rows[np.argsort(pool.classes[rows], kind="stable")]], groups


def true_answer(sizes: np.ndarray, question: str, of: str) -> np.ndarray:
    values = sizes / sizes.sum(axis=1, keepdims=True) if of == "proportions" else sizes
    if question == "change":
        return values[-1] - values[0]
    return np.polyfit(np.arange(len(values)), values, 1)[0]


def coverage(pool: Pool, fitted: dict, rng: np.random.Generator) -> Iterator[dict]:
    for kind, expected in series(pool.n_classes, rng).items():
        sizes = rng.poisson(expected)
        probabilities, groups = classified(pool, sizes, rng)
        watched = slice(-1, None) if kind == "rare class" else slice(None)
        for name, model in fitted.items():
            result = model.quantify(probabilities, by=groups, same_error_rates=True)
            for (question, of), scope in product(QUESTIONS, ("sample", "population")):
                keys = (0, len(sizes) - 1) if question == "change" else ()
                answer = getattr(result, question)(*keys, of=of, scope=scope)
                truth = true_answer(sizes if scope == "sample" else expected, question, of)
                covered = holds(answer.confidence_intervals(), truth)
                yield {
                    "series": kind,
                    "input": name,
                    "question": f"{question} in {of.removeprefix('class_')}",
                    "scope": scope,
                    "covered": covered[watched].mean(),
                }


def false_alarms(pool: Pool, fitted: dict, rng: np.random.Generator) -> Iterator[dict]:
    """X triples and the rest are flat, where X is the class that is most often taken for Y."""
    outputs = pool.probabilities.argmax(axis=1)
    rates = pd.crosstab(pool.classes, outputs, normalize="index").to_numpy()
    x, y = np.unravel_index((rates * (1 - np.eye(len(rates)))).argmax(), rates.shape)
    sizes = np.full((2, pool.n_classes), 100)
    sizes[:, x], sizes[:, y] = (3_000, 9_000), 500
    probabilities, groups = classified(pool, sizes, rng)
    for name, model in fitted.items():
        result = model.quantify(probabilities, by=groups, same_error_rates=True)
        yield {"input": name, "alarm": result.change(0, 1).pvalues[y] < 0.05}
    before, after = result.output_counts[:, y]
    is_changed = abs(after - before) > norm.ppf(0.975) * np.sqrt(after + before)
    yield {"input": "raw counts", "alarm": is_changed}


def widths(
    pool: Pool, fitted: dict, items_per_class: int, rng: np.random.Generator
) -> Iterator[dict]:
    """Each class has at least `multiple` times its test items, and moves by up to a tenth."""
    for multiple in (5, 20):
        spread = rng.uniform(1, 1.1, (2, pool.n_classes))
        sizes = np.ceil(multiple * items_per_class * spread).astype(int)
        probabilities, groups = classified(pool, sizes, rng)
        for name, model in fitted.items():
            result = model.quantify(probabilities, by=groups, same_error_rates=True)
            independent = np.hypot(*np.ptp(result.confidence_intervals(), axis=-1))
            shared = np.ptp(result.change(0, 1).confidence_intervals(), axis=-1)
            yield {"input": name, "multiple": multiple, "ratio": np.mean(shared / independent)}


def run(pools: list[Pool], repeats: int) -> list[pd.DataFrame]:
    tables: list[list[dict]] = [[], [], []]
    for pool, n, repeat in product(pools, TEST_ITEMS_PER_CLASS, range(repeats)):
        rng = seeded(pool.name, n, repeat)
        fitted = models(pool, n, rng)
        parts = [coverage(pool, fitted, rng), false_alarms(pool, fitted, rng)]
        if repeat < 20:  # widths vary far less than hits and misses do
            parts.append(widths(pool, fitted, n, rng))
        for table, rows in zip(tables, parts, strict=False):
            table += [row | {"pool": pool.name, "test items": n} for row in rows]
    return [pd.DataFrame(table) for table in tables]


def by_setting(
    covered: pd.DataFrame, alarms: pd.DataFrame, ratios: pd.DataFrame
) -> list[pd.DataFrame]:
    """Each table's mean and extremes, for each input and size of test set."""
    setting = ["input", "test items"]
    cells = covered.groupby(["series", *setting, "question", "scope"])["covered"].mean()
    by_pool = covered.groupby(["series", *setting, "pool"])["covered"].mean()
    table = cells.groupby(["series", *setting]).agg(["mean", "min"])
    table.columns = ["mean", "lowest question"]
    table["lowest classifier"] = by_pool.groupby(["series", *setting]).min()
    return [
        table,
        over_classifiers(alarms, setting, "alarm"),
        over_classifiers(ratios, ["multiple", *setting], "ratio"),
    ]


def over_classifiers(table: pd.DataFrame, keys: list[str], column: str) -> pd.DataFrame:
    return table.groupby([*keys, "pool"])[column].mean().groupby(keys).agg(["mean", "min", "max"])


def report(covered: pd.DataFrame, alarms: pd.DataFrame, ratios: pd.DataFrame) -> None:
    lows = {"mean": "mean", "lowest question": "min", "lowest classifier": "min"}
    extremes = {"mean": "mean", "min": "min", "max": "max"}
    show("Coverage of 95% intervals", covered.groupby("series").agg(lows))
    show("How often the flat class is called changed", alarms.groupby("input").agg(extremes))
    table = ratios.groupby(["multiple", "input"]).agg(extremes)
    show("Width over that of independent intervals", table)


def main() -> None:
    parser = command_line(__doc__, details=True)
    parser.add_argument("--repeats", type=int, default=120, help="test sets of each size")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    pools = [pool for pool in load_pools(options.data, families=["main"]) if pool.name in POOLS]
    tables = by_setting(*run(pools, options.repeats))
    report(*tables)
    for table in tables if options.details else ():
        show("Each setting", table)


if __name__ == "__main__":
    main()
