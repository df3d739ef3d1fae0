"""Does a label's confidence lower the error of the label alone?

    python -m benchmarks.audits.confidence --data DIR

The draws are those of `benchmarks.peers`, in which only the class mix changes. The classifiers with
probabilities are cut to their top score.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.shared.arguments import command_line
from benchmarks.shared.groups import merged_codes
from benchmarks.shared.pools import TEST_ITEMS_PER_CLASS, Pool, draw, load_pools, stack
from benchmarks.shared.scores import geometric_mean, measure_answer, shares_and_limits
from benchmarks.shared.tables import show
from skbiascorr import ErrorModel

WITH_CONFIDENCE = {
    "groups/coralnet_galapagos": "tuning",
    "groups/politeness_gpt4o": "tuning",
    "groups/coralnet_usa_top5": "confirmation",
    "outputs/coralnet_usa": "confirmation",
}
DRAWS = 240  # over the number of classes


def sources(data: Path) -> Iterator[tuple[Pool, np.ndarray, np.ndarray]]:
    """Yield each pool with its labels and their confidences."""
    for pool in load_pools(data, families=["main"]):
        yield pool, pool.probabilities.argmax(axis=1), pool.probabilities.max(axis=1)
    for name, half in WITH_CONFIDENCE.items():
        saved = np.load(data / f"{name}.npz")
        classes, outputs = saved["y_true"], saved["y_pred"]
        codes = merged_codes(classes, len(saved["classes"]))
        no_scores = np.zeros((0, codes.max() + 1))
        pool = Pool(Path(name).name, "own", half, "", codes[classes], no_scores, np.empty(0))
        yield pool, codes[outputs], saved["confidence"]


def run(pool: Pool, outputs: np.ndarray, confidence: np.ndarray) -> Iterator[dict]:
    repeats = max(DRAWS // pool.n_classes // 2, 10)
    for items_per_class, repeat in product(TEST_ITEMS_PER_CLASS, range(repeats)):
        test, targets = draw(pool, items_per_class, repeat)
        rows, groups = stack(targets[:3])
        truth = np.array([target.shares for target in targets[:3]])
        model = ErrorModel.from_predictions(
            pool.classes[test],
            outputs[test],
            confidence=confidence[test],
            labels=range(pool.n_classes),
        )
        case = {"half": pool.half, "case": pool.name}
        for given, scores in (("labels", None), ("confidence", confidence[rows])):
            result = model.quantify(
                outputs[rows], confidence=scores, by=groups, same_error_rates=True
            )
            measures = measure_answer(truth, shares_and_limits(result))
            yield case | {"test items": items_per_class, "given": given} | measures


def main() -> None:
    options = command_line(__doc__, details=True).parse_args()
    warnings.simplefilter("ignore")
    results = pd.DataFrame(row for own in sources(options.data) for row in run(*own))
    means = results.groupby(["given", "half", "case", "test items"]).mean()
    cases = (means.loc["confidence"] / means.loc["labels"])[["error", "score"]]
    cases["coverage"] = means.loc["confidence", "coverage"]
    summary = cases.groupby(["half", "test items"]).agg(
        error=("error", geometric_mean),
        worst=("error", "max"),
        lost=("error", lambda ratios: f"{(ratios > 1).sum()} of {len(ratios)}"),
        score=("score", geometric_mean),
        coverage=("coverage", "mean"),
        lowest=("coverage", "min"),
    )
    show("With a confidence, over the labels alone", summary)
    if options.details:
        show("The same for each case", cases)


if __name__ == "__main__":
    main()
