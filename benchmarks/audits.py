"""Compare an audit of 100 items with the labels alone and with PPI++.

    python benchmarks/audits.py --data DIR

The peers get a simple random sample, as they assume. To compare widths at equal coverage, every
method's intervals are stretched about its estimates until exactly 95% of them cover.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from _simulated import data_folder, show, verdict
from _windows import load_streams
from ppi_py import ppi_mean_ci
from scipy.stats import norm

from skbiascorr import ErrorModel, select_audit

N_AUDITED = 100
OURS, PEERS = ("select_audit", "random audit"), ("labels alone", "PPI++")


def answers(model, outputs, classes, groups, rng) -> dict[str, np.ndarray]:
    """Each method's (estimate, low, high) as proportions, of shape (groups, classes, 3)."""
    one_hot = np.eye(len(model.classes))
    scores = outputs if outputs.ndim == 2 else one_hot[outputs]
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    drawn = [rng.choice(rows, N_AUDITED, replace=False) for rows in members]
    selected = select_audit(outputs, N_AUDITED, by=groups, random_state=rng)
    found = {name: [] for name in PEERS}
    for name, rows in zip(OURS, (selected, np.concatenate(drawn)), strict=True):
        audit = np.full(len(classes), np.nan)
        audit[rows] = classes[rows]
        result = model.quantify(outputs, by=groups, audit=audit, pool_groups=False)
        found[name] = np.dstack([result.proportions, result.confidence_intervals(of="proportions")])
    for rows, labelled in zip(members, drawn, strict=True):
        truth, rest = one_hot[classes[labelled]], scores[np.setdiff1d(rows, labelled)]
        unlabelled = len(rest) / len(rows)
        margin = norm.ppf(0.975) * truth.std(axis=0, ddof=1) * (unlabelled / N_AUDITED) ** 0.5
        found["labels alone"].append(truth.mean(axis=0)[:, None] + np.outer(margin, [0, -1, 1]))
        columns = zip(truth.T, scores[labelled].T, rest.T, strict=True)
        limits = np.array([np.ravel(ppi_mean_ci(*column, alpha=0.05)) for column in columns])
        found["PPI++"].append(np.column_stack([limits.mean(axis=1), limits]))
    return found


def measure(truth: np.ndarray, found: np.ndarray) -> dict[str, float]:
    estimate, low, high = np.moveaxis(found, -1, 0)
    error = np.abs(truth - estimate)
    with np.errstate(divide="ignore", invalid="ignore"):
        stretch = error / np.where(truth < estimate, estimate - low, high - estimate)
    stretch = np.where(error < 1e-12, 0, np.nan_to_num(np.abs(stretch), nan=np.inf))
    return {
        "error": error.mean(),
        "coverage": np.mean(stretch <= 1 + 1e-9),
        "width": np.mean(high - low),
        "width at 95%": np.mean(high - low) * np.quantile(stretch, 0.95),
    }


def run(model, outputs, classes, groups, repeats: int) -> tuple[np.ndarray, dict]:
    rng = np.random.default_rng(0)
    one_hot = np.eye(len(model.classes))[classes]
    truth = np.array([one_hot[groups == group].mean(axis=0) for group in np.unique(groups)])
    found = [answers(model, outputs, classes, groups, rng) for _ in range(repeats)]
    return truth, {name: np.array([each[name] for each in found]) for name in OURS + PEERS}


def cases(data: Path) -> Iterator[tuple[str, np.ndarray, dict]]:
    for stream in load_streams(data):
        model = ErrorModel.from_probabilities(stream.test_classes, stream.test_probabilities)
        found = run(model, stream.probabilities, stream.classes, stream.windows, 250)
        yield f"{stream.data_set}, {stream.classifier}", *found
    saved = np.load(data / "outputs" / "llmjudge_trecdl_gpt4o.npz")
    classes, labels, years = saved["y_true"], saved["y_pred"], saved["year"]
    for year in np.unique(years):
        own = years == year
        model = ErrorModel.from_predictions(classes[~own], labels[~own])
        yield f"LLM judge, {year}", *run(model, labels[own], classes[own], years[own], 2500)


def main() -> None:
    warnings.simplefilter("ignore")
    rows = [
        {"case": case, "method": method} | measure(truth, found)
        for case, truth, methods in cases(data_folder(__doc__))
        for method, found in methods.items()
    ]
    table = show(f"Audits of {N_AUDITED} items", rows).set_index(["method", "case"])
    best_peer = table.loc[list(PEERS)].groupby("case").min()
    for method in OURS:
        least = table.loc[method, "coverage"].min()
        verdict(f"{method}: coverage of at least 0.94 ({least:.3f})", least >= 0.94)
        for key in ("error", "width at 95%"):
            ratios = table.loc[method, key] / best_peer[key]
            span = f"{ratios.min():.3f} to {ratios.max():.3f}"
            verdict(f"{method}: {key} no more than the better peer's ({span})", ratios.max() <= 1)


if __name__ == "__main__":
    main()
