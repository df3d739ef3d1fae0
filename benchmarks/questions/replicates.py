"""False alarms and power of trends and treatment effects, where groups scatter beyond Poisson."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from statsmodels.discrete.discrete_model import NegativeBinomial

from benchmarks.shared.arguments import command_line
from benchmarks.shared.seeds import seeded_by
from benchmarks.shared.tables import show
from skbiascorr import ErrorModel, Quantification

N_GROUPS = (6, 12, 25, 50, 100)
RATES = np.array([[0.95, 0.05], [0.05, 0.95]])
MEAN, SPREAD = 40, 0.5  # of a class's count, and of its logarithm between groups
EFFECT = 3.0  # in standard errors of a regression on the true counts


def true_counts(n_groups: int, rng, correlation=0.0, spread=SPREAD, effect=0.0) -> np.ndarray:
    """Poisson counts about a log-normal AR(1) process. `effect` is on the first class."""
    shocks = rng.standard_normal((n_groups, 2))
    shocks[1:] *= np.sqrt(1 - correlation**2)
    logs = spread * lfilter([1], [1, -correlation], shocks, axis=0) - spread**2 / 2
    logs[:, 0] += effect
    return rng.poisson(MEAN * np.exp(logs))


def corrected(counts: np.ndarray, rng, first_key: int = 0) -> Quantification:
    model = ErrorModel.from_confusion_matrix(
        rng.multinomial(300, RATES), rows="true", test_set="separate"
    )
    outputs = rng.multinomial(counts, RATES).sum(axis=1)
    return model.quantify_counts(pd.DataFrame(outputs, first_key + np.arange(len(counts))))


def trend(result: Quantification, **options) -> np.ndarray:
    return result.trend(scope="population", **options).pvalues


def treatment(result: Quantification, treated: np.ndarray) -> np.ndarray:
    return result.regress({"treated": treated}).pvalues[0]


def negative_binomial(counts: np.ndarray, covariate: np.ndarray) -> float:
    design = np.column_stack([np.ones(len(counts)), covariate])
    start = np.array([np.log(counts.mean()), 0, SPREAD**2])
    return NegativeBinomial(counts, design).fit(start, disp=0).pvalues[1]


def false_alarms(n: int, rng) -> dict[str, np.ndarray]:
    order, pvalues = np.arange(n), {}
    for correlation in (0, 0.3, 0.5, 0.7, 0.85):
        pvalues[f"trend, {correlation}"] = trend(corrected(true_counts(n, rng, correlation), rng))
    skewed = corrected(true_counts(n, rng, spread=1.0), rng)
    pvalues["trend, skewed"] = trend(skewed, independent=True)
    pvalues["treatment, skewed"] = treatment(skewed, rng.permutation(order % 2))
    pvalues["a fifth treated, skewed"] = treatment(skewed, rng.permutation(order % 5 == 0))
    serial = corrected(true_counts(n, rng, 0.5), rng)
    pvalues["treatment, 0.5"] = treatment(serial, rng.permutation(order % 2))
    pvalues["later numbers, 0.5"] = treatment(serial, order >= n / 2)
    yearly = corrected(true_counts(n, rng, 0.5), rng, first_key=1920)
    pvalues["later years, 0.5"] = treatment(yearly, order >= n / 2)
    return pvalues


def power(n: int, rng, repeats: int) -> Iterator[dict]:
    """The regression is also given the threshold at which it has 5% of false alarms."""
    for question in ("trend", "treatment"):
        rows = []
        for _ in range(repeats):
            covariate = np.arange(n) if question == "trend" else rng.permutation(np.arange(n) % 2)
            standard = (covariate - covariate.mean()) / covariate.std()
            effect = EFFECT * np.hypot(SPREAD, MEAN**-0.5) / np.sqrt(n) * standard
            counts, null = true_counts(n, rng, effect=effect), true_counts(n, rng)
            result = corrected(counts, rng)
            ours = [treatment(result, covariate)[0], np.nan]
            if question == "trend":
                ours = [trend(result)[0], trend(result, independent=True)[0]]
            rows.append(
                [*ours, *(negative_binomial(own[:, 0], standard) for own in (counts, null))]
            )
        ours, independent, theirs, null = np.transpose(rows)
        yield {
            "question": question,
            "groups": n,
            "ours": np.mean(ours < 0.05),
            "independent=True": np.mean(independent < 0.05) if question == "trend" else np.nan,
            "regression at 5%": np.mean(theirs < np.nanquantile(null, 0.05)),
            "regression as it comes": np.mean(theirs < 0.05),
            "its false alarms": np.mean(null < 0.05),
        }


def real_tables(data: Path) -> Iterator[tuple[str, ErrorModel, np.ndarray]]:
    birds = np.load(data / "groups" / "birdnet_oesf.npz")
    model = ErrorModel.from_predictions(birds["y_true"][::8], birds["y_pred"][::8])
    yield "birdnet_oesf by date", model, pd.crosstab(birds["date"], birds["y_pred"]).to_numpy()
    shore = np.load(data / "outputs" / "coralnet_quadrats.npz")
    tested = shore["confusion"].sum(axis=1) > 0
    matrix = shore["confusion"][tested][:, tested]
    model = ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate")
    yield "coralnet_quadrats", model, shore["pred_counts"][:, tested]


def shuffled(model: ErrorModel, table: np.ndarray, n: int, rng) -> dict[str, np.ndarray]:
    """Real groups in a random order, so that there is no trend and no effect."""
    counts = rng.permutation(table)[:n]
    result, order = model.quantify_counts(counts, same_error_rates=True), np.arange(len(counts))
    return {
        "trend": trend(result),
        "independent=True": trend(result, independent=True),
        "treatment": treatment(result, order % 2),
        "one group a side": result.change(0, 1, scope="population").pvalues,
    }


def alarm_rates(runs: list[dict[str, np.ndarray]], over_classes) -> dict[str, float]:
    return {
        key: over_classes(np.mean([run[key] < 0.05 for run in runs], axis=0)) for key in runs[0]
    }


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--repeats", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1, help="0 was used for tuning")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # of drift, and statsmodels' of convergence
    repeats, rng = range(options.repeats), seeded_by(options.seed)

    rows = [
        {"groups": n} | alarm_rates([false_alarms(n, rng) for _ in repeats], np.mean)
        for n in N_GROUPS
    ]
    table = pd.DataFrame(rows).set_index("groups").T.add_suffix(" groups")
    show("False alarms in simulation", table.rename_axis("question"))
    rows = [row for n in N_GROUPS for row in power(n, rng, options.repeats)]
    show("Power", pd.DataFrame(rows).set_index(["question", "groups"]).sort_index())
    rows = [
        {"data": name, "groups": min(n, len(table))}
        | alarm_rates([shuffled(model, table, n, rng) for _ in repeats], np.max)
        for (name, model, table), n in product(real_tables(options.data), (6, 25, 100))
    ]
    show("False alarms of the worst class", pd.DataFrame(rows).set_index(["data", "groups"]))


if __name__ == "__main__":
    main()
