"""Real classifiers' outputs in natural groups, and seeded draws of labels from them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.shared.files import cached_arrays, read_table
from benchmarks.shared.seeds import seeded
from skbiascorr import ErrorModel, Quantification, quantify_audited, select_audit

# Split before any result was seen. Tune on the first part only. `cebab_stars` has no groups of any
# size, and `politeness_gpt4o` has two, so it serves for changes only.
PARTS = {
    "tuning": [
        "adult", "arena_battles", "bank", "birdnet_oesf", "coralnet_galapagos",
        "framing_multilabel", "llmjudge_trecdl_gpt4o", "summeval_coherence",
    ],
    "held-out": [
        "coralnet_usa_top5", "electricity", "lmarena_pairs", "neon_beetles",
        "summeval_consistency", "tweeteval_stance",
    ],
}  # fmt: skip
PART_OF = {name: part for part, names in PARTS.items() for name in names}
HALF_OF = {"tuning": "tuning", "held-out": "confirmation"}  # as `pools.py` names the parts
DESIGNS = ("audit-3", "audit-8", "audit-25", "new-groups")
FEW_GROUPS = 30  # cases with fewer get three times the draws
MOST_ATTEMPTS = 1_000
SMALLEST_GROUP = 50  # twice the largest audit
RARE_SHARE = 0.03  # classes below it are merged into one
LABELS_A_TEST_GROUP = 100
TRAINING_ITEMS = 3_000
BLOCK_SIZES = {"bank": 500, "electricity": 7 * 48}


@dataclass(frozen=True)
class Case:
    """Classified items. Classes, outputs and groups are indices; outputs index the classes."""

    name: str
    classes: np.ndarray
    outputs: np.ndarray
    groups: np.ndarray
    probabilities: np.ndarray | None = None

    @property
    def n_classes(self) -> int:
        return int(max(self.classes.max(), self.outputs.max())) + 1

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def inputs(self) -> np.ndarray:
        """The most that is known of each item: its probabilities, or else its output."""
        return self.outputs if self.probabilities is None else self.probabilities

    def without_probabilities(self) -> Case:
        return replace(self, probabilities=None)


@dataclass(frozen=True)
class Draw:
    """The rows that are labelled, and those to be counted. An audit's lie among the latter."""

    labelled: np.ndarray
    target: np.ndarray

    @property
    def is_audit(self) -> bool:
        return bool((self.target == self.labelled[0]).any())


def load_cases(data: Path, parts=tuple(PARTS)) -> Iterator[Case]:
    """Yield the cases, training each classifier on first use."""
    for name in (name for part in parts for name in PARTS[part]):
        if (data / "tabular" / f"{name}.csv.gz").exists():
            arrays = cached_arrays(f"groups/{name}", partial(_classified, data, name))
        else:
            arrays = _saved(data, name)
        yield _merge_rare_classes(_drop_small_groups(name, **arrays))


def load_politeness(data: Path) -> Iterator[Case]:
    """Yield the requests split in two by each feature that at least 200 of them have."""
    saved = np.load(data / "groups" / "politeness_gpt4o.npz")
    for number, feature in enumerate(saved["features"].T):
        if feature.sum() >= 2 * LABELS_A_TEST_GROUP:
            groups = feature.astype(np.intp)
            yield Case(f"politeness.{number}", saved["y_true"], saved["y_pred"], groups)


def draw(case: Case, design: str, repeat: int) -> Draw:
    """Draw the labels of one design.

    - "audit-n": n items of each group at random; "selected-n": the same by `select_audit`.
    - "new-groups": 100 items each in a third of the groups; the other groups are the target.
    - "no-keys": the same rows, for a test set that is given without its groups.
    - "same-groups": up to 100 items, and at most half, of each group; the rest are the target.
    """
    design = "new-groups" if design == "no-keys" else design
    rng = seeded(f"{case.name} {design}", repeat)
    rows = np.arange(len(case.groups))
    kind, _, number = design.partition("-")
    if kind == "selected":
        return Draw(select_audit(case.inputs, int(number), by=case.groups, random_state=rng), rows)
    ranks = pd.Series(rng.random(len(rows))).groupby(case.groups).rank().to_numpy()
    if kind == "audit":
        return Draw(rows[ranks <= int(number)], rows)
    if design == "same-groups":
        labelled = (
            ranks <= np.minimum(np.bincount(case.groups) // 2, LABELS_A_TEST_GROUP)[case.groups]
        )
        return Draw(rows[labelled], rows[~labelled])
    if design != "new-groups":
        raise ValueError(f"Unknown design {design!r}.")
    chosen = rng.choice(case.n_groups, round(case.n_groups / 3), replace=False)
    is_test = np.isin(case.groups, chosen)
    return Draw(rows[is_test & (ranks <= LABELS_A_TEST_GROUP)], rows[~is_test])


def draws(case: Case, design: str, count: int, n_groups: int | None = None) -> Iterator[Draw]:
    """Yield the first draws of a design, passing over test sets that lack a class.

    With `n_groups`, each draw keeps that many groups, chosen at random.
    """

    def attempt(repeat: int) -> Draw:
        rows = draw(case, design, repeat)
        if n_groups is None:
            return rows
        rng = seeded(case.name, n_groups, repeat)
        kept = np.isin(case.groups, rng.choice(case.n_groups, n_groups, replace=False))
        return Draw(rows.labelled[kept[rows.labelled]], rows.target[kept[rows.target]])

    attempts = map(attempt, range(MOST_ATTEMPTS))
    return islice((r for r in attempts if r.is_audit or has_every_class(case, r)), count)


def n_draws(case: Case, repeats: int) -> int:
    return repeats * (3 if case.n_groups < FEW_GROUPS else 1)


def has_every_class(case: Case, rows: Draw) -> bool:
    return len(np.unique(case.classes[rows.labelled])) == case.n_classes


def from_audit(case: Case, rows: Draw, **options) -> Quantification:
    return quantify_audited(
        case.inputs[rows.target],
        audit_column(case.classes, rows.labelled)[rows.target],
        by=case.groups[rows.target],
        classes=range(case.n_classes),
        **options,
    )


def from_test_set(
    case: Case, rows: Draw, *, keys: bool = True, method: str = "auto", **options
) -> Quantification:
    has_probabilities = case.probabilities is not None
    learn = ErrorModel.from_probabilities if has_probabilities else ErrorModel.from_predictions
    model = learn(
        case.classes[rows.labelled],
        case.inputs[rows.labelled],
        method=method,
        by=case.groups[rows.labelled] if keys else None,
    )
    return model.quantify(case.inputs[rows.target], by=case.groups[rows.target], **options)


def by_default(case: Case, rows: Draw) -> Quantification:
    return from_audit(case, rows) if rows.is_audit else from_test_set(case, rows)


def true_shares(case: Case, rows: np.ndarray) -> np.ndarray:
    """The class shares, (groups, classes), of the groups that have rows, in order."""
    return _shares(case, case.classes, rows)


def raw_shares(case: Case, rows: np.ndarray) -> np.ndarray:
    """The same for the outputs."""
    return _shares(case, case.outputs, rows)


def merged_codes(classes: np.ndarray, n_classes: int) -> np.ndarray:
    """Each class's index once the rare ones are merged into a last class."""
    rare = np.bincount(classes, minlength=n_classes) < RARE_SHARE * len(classes)
    return np.unique(np.where(rare, n_classes, np.arange(n_classes)), return_inverse=True)[1]


def audit_column(classes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The classes of these rows, and a gap for every other."""
    labels = np.full(len(classes), np.nan)
    labels[rows] = classes[rows]
    return labels


def _shares(case: Case, codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    counts = np.zeros((case.n_groups, case.n_classes))
    np.add.at(counts, (case.groups[rows], codes[rows]), 1)
    counts = counts[counts.any(axis=1)]
    return counts / counts.sum(axis=1, keepdims=True)


def _saved(data: Path, name: str) -> dict[str, np.ndarray]:
    folder = "groups" if (data / "groups" / f"{name}.npz").exists() else "outputs"
    saved = np.load(data / folder / f"{name}.npz")
    arrays = {"classes": saved["y_true"], "outputs": saved["y_pred"], "groups": saved["group"]}
    if "proba" in saved:
        arrays["probabilities"] = saved["proba"] / saved["proba"].sum(axis=1, keepdims=True)
    elif name == "birdnet_oesf":
        arrays["probabilities"] = np.column_stack([1 - saved["confidence"], saved["confidence"]])
    return arrays


def _classified(data: Path, name: str) -> dict[str, np.ndarray]:
    """Train on items drawn from the whole table, and classify the others."""
    table, classes = read_table(data, name)
    if name == "adult":
        keys = [table.filter(like=f"{k}=").idxmax(axis=1) for k in ("occupation", "sex", "race")]
        groups = table.groupby(keys).ngroup().to_numpy()
        classifier = HistGradientBoostingClassifier(max_iter=50, random_state=0)
    else:
        groups = np.arange(len(table)) // BLOCK_SIZES[name]
        classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    X = table.to_numpy(float)
    train = np.random.default_rng(0).permutation(len(X)) < TRAINING_ITEMS
    probabilities = classifier.fit(X[train], classes[train]).predict_proba(X[~train])
    return {
        "classes": classes[~train],
        "outputs": probabilities.argmax(axis=1),
        "groups": groups[~train],
        "probabilities": probabilities,
    }


def _drop_small_groups(name, classes, outputs, groups, probabilities=None) -> Case:
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    kept = sizes[codes] >= SMALLEST_GROUP
    return Case(
        name,
        classes[kept].astype(np.intp),
        outputs[kept].astype(np.intp),
        np.unique(codes[kept], return_inverse=True)[1],
        None if probabilities is None else probabilities[kept],
    )


def _merge_rare_classes(case: Case) -> Case:
    width = case.n_classes if case.probabilities is None else case.probabilities.shape[1]
    codes = merged_codes(case.classes, width)
    probabilities = case.probabilities
    if probabilities is not None:
        probabilities = probabilities @ np.eye(codes.max() + 1)[codes]
    return Case(case.name, codes[case.classes], codes[case.outputs], case.groups, probabilities)
