"""Measure what strata and clusters are worth on real classifiers' outputs.

python -m benchmarks.sampling.strata_and_clusters --data DIR
"""

from __future__ import annotations

import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.shared.arguments import command_line
from benchmarks.shared.scores import Trial, summarise
from benchmarks.shared.simulated import simulate
from benchmarks.shared.tables import show
from skbiascorr import ErrorModel
from skbiascorr.evaluation import coverage

REPEATS = 300
LEVELS = np.array(["c05", "c10", "c15", "c30", "c50", "c100"])
LEVEL_MIXES = {
    "mostly low": [0.5, 0.3, 0.1, 0.04, 0.03, 0.03],
    "mostly high": [0.03, 0.03, 0.04, 0.1, 0.3, 0.5],
}
KEYS = ("error", "coverage", "width", "score")


def proportions(classes: np.ndarray, result) -> Trial:
    sizes = np.array([np.sum(classes == label) for label in result.classes])
    return Trial(*(part / len(classes) for part in Trial.of(sizes, result)))


def rows_of(trials: dict[tuple, list[Trial]], names: tuple[str, ...]) -> list[dict]:
    rows = []
    for key, found in trials.items():
        summary = summarise(found)
        worst = min(
            coverage([t.truth[c] for t in found], [t.intervals[c] for t in found])
            for c in range(len(found[0].truth))
        )
        figures = {name: summary[name] for name in KEYS} | {"worst class's coverage": worst}
        rows.append(dict(zip(names, key, strict=True)) | figures)
    return rows


def strata(data: Path) -> None:
    """Both sets are drawn with replacement. The test set has as many items of every level."""
    saved = np.load(data / "outputs" / "imagenet16_resnet152_contrast.npz")
    classes, labels, levels = saved["y_true"], saved["y_pred"], saved["group"]
    cells = np.array(
        [[np.flatnonzero((levels == h) & (classes == c)) for c in range(16)] for h in LEVELS]
    )
    rng, trials = np.random.default_rng(0), defaultdict(list)

    def draw(counts: np.ndarray) -> np.ndarray:
        first = np.repeat(np.arange(counts.size), counts.ravel()) * cells.shape[2]
        return cells.ravel()[first + rng.integers(cells.shape[2], size=len(first))]

    for n_test in (35, 10, 4):
        for _ in range(REPEATS // 2):
            test = draw(np.full(cells.shape[:2], n_test))
            pooled = ErrorModel.from_predictions(classes[test], labels[test])
            split = ErrorModel.from_predictions(classes[test], labels[test], strata=levels[test])
            for name, mix in LEVEL_MIXES.items():
                rows = draw(rng.multinomial(3000, np.outer(mix, rng.dirichlet([2] * 16)).ravel()))
                for how, result in (
                    ("pooled", pooled.quantify(labels[rows])),
                    ("strata", split.quantify(labels[rows], strata=levels[rows])),
                ):
                    trials[n_test, name, how].append(proportions(classes[rows], result))
    names = "test items a class and level", "target's contrast", "rates"
    show("Strata", rows_of(trials, names))


def split_by_cluster(path: Path, rng, most_classes: int | None = None):
    """Yield random halves of the clusters, as (classes, labels, clusters) of each half."""
    saved = np.load(path)
    classes, labels = saved["y_true"], saved["y_pred"]
    clusters = np.unique(saved["group"], return_inverse=True)[1]
    if most_classes:  # the rarest classes lie in too few quadrats to be in both halves
        common = np.argsort(-np.bincount(classes))[: most_classes - 1]
        classes, labels = (np.where(np.isin(part, common), part, -1) for part in (classes, labels))
    for _ in range(REPEATS):
        in_test = (rng.permutation(clusters.max() + 1) % 2 == 0)[clusters]
        yield [(classes[half], labels[half], clusters[half]) for half in (in_test, ~in_test)]


def bursts(rng):
    for _ in range(REPEATS):
        halves = (
            simulate(rng, mix, 1500, burst=10, same_class=0.9, same_noise=0.7)
            for mix in (np.full(3, 1 / 3), [0.6, 0.3, 0.1])
        )
        yield [(half.classes, half.labels, half.bursts) for half in halves]


def clusters(data: Path) -> None:
    rng, trials = np.random.default_rng(0), defaultdict(list)
    sources = {
        "queries": split_by_cluster(data / "outputs" / "llmjudge_trecdl_gpt4o.npz", rng),
        "quadrats": split_by_cluster(data / "outputs" / "coralnet_usa.npz", rng, 4),
        "simulated bursts": bursts(rng),
    }
    for name, splits in sources.items():
        for (test_classes, test_labels, test_keys), (classes, labels, keys) in splits:
            for how, in_test, in_target in (("given", test_keys, keys), ("ignored", None, None)):
                model = ErrorModel.from_predictions(test_classes, test_labels, clusters=in_test)
                result = model.quantify(labels, clusters=in_target)
                trials[name, how].append(proportions(classes, result))
    show("Clusters", rows_of(trials, ("data", "clusters")))


if __name__ == "__main__":
    folder = command_line(__doc__).parse_args().data
    warnings.simplefilter("ignore", UserWarning)
    strata(folder)
    clusters(folder)
