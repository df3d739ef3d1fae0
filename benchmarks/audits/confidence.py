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

from benchmarks.shared.groups import (
    RARE_SHARE,
    geometric_mean,
    measure_answer,
    shares_and_limits,
    show_table,
)
from benchmarks.shared.pools import TEST_ITEMS_PER_CLASS, Pool, draw, load_pools, stack
from benchmarks.shared.simulated import data_folder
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
        shares = np.bincount(classes, minlength=len(saved["classes"])) / len(classes)
        merged = np.where(shares < RARE_SHARE, len(shares), np.arange(len(shares)))
        codes = np.unique(merged, return_inverse=True)[1]
        no_scores = np.zeros((0, codes.max() + 1))
        pool = Pool(Path(name).name, "own", half, "", codes[classes], no_scores, shares)
        yield pool, codes[outputs], saved["confidence"]


def run(pool: Pool, outputs: np.ndarray, confidence: np.ndarray) -> Iterator[dict]:
    repeats = max(DRAWS // pool.n_classes // 2, 10)
    for items_per_class, repeat in product(TEST_ITEMS_PER_CLASS, range(repeats)):
        test, targets = draw(pool, items_per_class, repeat)
        rows, groups = stack(targets[:3])
        truth = np.array([target.class_sizes / len(target.rows) for target in targets[:3]])
        model = ErrorModel.from_predictions(
            pool.classes[test],
            outputs[test],
            confidence=confidence[test],
            labels=range(pool.n_classes),
        )
        case = {"half": pool.half, "kind": pool.classifier, "case": pool.name}
        for given, scores in (("labels", None), ("confidence", confidence[rows])):
            result = model.quantify(
                outputs[rows], confidence=scores, by=groups, same_error_rates=True
            )
            measures = measure_answer(truth, shares_and_limits(result))
            yield case | {"items": items_per_class, "given": given} | measures


def main() -> None:
    warnings.simplefilter("ignore")
    results = pd.DataFrame(row for own in sources(data_folder(__doc__)) for row in run(*own))
    means = results.groupby(["given", "half", "kind", "case", "items"]).mean()
    cases = (means.loc["confidence"] / means.loc["labels"])[["error", "score"]]
    cases["coverage"] = means.loc["confidence", "coverage"]
    summary = cases.groupby("half").agg(
        error=("error", geometric_mean),
        worst=("error", "max"),
        score=("score", geometric_mean),
        coverage=("coverage", "mean"),
        lowest=("coverage", "min"),
    )
    show_table("With a confidence, over the labels alone", summary)
    own = cases.query("kind in ['own', 'saved'] or error > 1.05").droplevel("kind")
    show_table(
        "Saved outputs, and any case that is over 5% worse",
        own["error"].unstack().rename(columns="{} a class".format),
    )


if __name__ == "__main__":
    main()
