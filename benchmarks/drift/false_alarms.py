"""Measure what the drift test costs where only the class mix changes.

python -m benchmarks.drift.false_alarms --data DIR
"""

from __future__ import annotations

import warnings
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.shared.arguments import command_line
from benchmarks.shared.pools import TEST_ITEMS_PER_CLASS, Pool, draw, load_pools, stack
from benchmarks.shared.scores import geometric_mean
from benchmarks.shared.tables import show
from skbiascorr import ErrorModel
from skbiascorr.evaluation import interval_score

REPEATS, FRESH_REPEATS = range(25), range(25, 425)


def run_case(pool: Pool, items_per_class: int, repeats: range) -> dict:
    pvalues, scores = [], []
    for repeat in repeats:
        test, targets = draw(pool, items_per_class, repeat)
        model = ErrorModel.from_probabilities(pool.classes[test], pool.probabilities[test])
        rows, by = stack(targets)
        outputs, truth = pool.probabilities[rows], np.array([target.shares for target in targets])
        result = unwidened = model.quantify(outputs, by=by, same_error_rates=True)
        if (result.drift_pvalue < 0.05).any():
            # No option turns the widening off, so the comparison takes away the doubt.
            with patch("skbiascorr._statistics.methods.correct._doubt", return_value=np.zeros(1)):
                unwidened = model.quantify(outputs, by=by, same_error_rates=True)
        pvalues.append(result.drift_pvalue)
        intervals = (each.confidence_intervals(of="proportions") for each in (result, unwidened))
        scores.append([interval_score(truth, each) for each in intervals])
    return {
        "case": pool.name,
        "classes": pool.n_classes,
        "test items a class": items_per_class,
        "alarms": np.mean(np.array(pvalues) < 0.05),
        "widened": np.mean(np.array(pvalues) < 0.01),
        "score ratio": np.divide(*np.sum(scores, axis=0)),
    }


def main() -> None:
    options = command_line(__doc__, details=True).parse_args()
    pools = load_pools(options.data, families=["main"])
    settings = list(product(pools, TEST_ITEMS_PER_CLASS))
    warnings.simplefilter("ignore", UserWarning)
    cases = pd.DataFrame([run_case(*setting, REPEATS) for setting in settings])
    bands = pd.cut(cases["classes"], [1, 2, 5, 10, 26], labels=["2", "3-5", "6-10", "11-26"])
    table = cases.groupby([bands, "test items a class"], observed=True).agg(
        cases=("case", "size"),
        alarms=("alarms", "mean"),
        widened=("widened", "mean"),
        **{"score ratio": ("score ratio", geometric_mean)},
    )
    show("Only the class mix changes", table)
    # The worst of many noisy rates is partly luck, so those cases are measured afresh.
    worst = [run_case(*settings[i], FRESH_REPEATS) for i in cases.nlargest(5, "alarms").index]
    highest = pd.DataFrame(worst)[["alarms", "widened", "score ratio"]].max()
    show("The five cases with most alarms, on fresh draws", [dict(highest.add_prefix("highest "))])
    if options.details:
        show("Those five", worst)
        show("Each case", cases)


if __name__ == "__main__":
    main()
