"""User's, producer's and overall accuracies of two published maps, beside the printed ones."""

from __future__ import annotations

import json

import pandas as pd

from benchmarks.shared.arguments import command_line
from benchmarks.shared.tables import show
from skbiascorr import ErrorModel, Quantification


def olofsson(inputs: dict) -> Quantification:
    model = ErrorModel.from_confusion_matrix(
        inputs["matrix"], rows="predicted", test_set="from_target", labels=inputs["classes"]
    )
    return model.quantify_counts(inputs["mapped_pixels"])


def stehman(inputs: dict) -> Quantification:
    """The paper gives no map. In each stratum, ours has the classes of that stratum's sample."""
    sample = pd.DataFrame({name: inputs[name] for name in ("reference", "map", "stratum")})
    model = ErrorModel.from_predictions(
        sample["reference"], sample["map"], strata=sample["stratum"], test_set="from_target"
    )
    copies = sample["stratum"].map(inputs["stratum_sizes"]) // sample.groupby("stratum")[
        "map"
    ].transform("size")
    pixels = sample.loc[sample.index.repeat(copies)]
    return model.quantify(pixels["map"], strata=pixels["stratum"])


def main() -> None:
    examples = json.loads((command_line(__doc__).parse_args().data / "published.json").read_text())
    first, second = (
        {own["id"]: own for own in examples}[name] for name in ("olofsson2014", "stehman2014")
    )

    result, printed = olofsson(first["inputs"]), first["printed"]
    ours = [*result.precision, *result.recall, result.accuracy]
    theirs = [
        *printed["users_accuracy"],
        *printed["producers_accuracy"],
        printed["overall_accuracy"],
    ]
    names = [f"{kind}, {name}" for kind in ("user's", "producer's") for name in result.classes]
    rows = zip([*names, "overall"], theirs, ours, strict=True)
    show(
        "Olofsson et al. 2014",
        [dict(zip(("accuracy", "printed", "ours"), row, strict=True)) for row in rows],
    )

    result, printed = stehman(second["inputs"]), second["printed"]
    metrics = (
        result.performance()
        .fillna("")
        .set_index(["metric", "class"])[["estimate", "standard_error"]]
    )
    areas = (
        result.to_frame().set_index("class")[["class_size", "standard_error"]]
        / result.class_sizes.sum()
    )
    rows = [
        (
            name,
            printed[name],
            own.iloc[0],
            printed[error],
            f"{own.iloc[1]:.4f}",
            own.iloc[1] / printed[error],
        )
        for name, error, own in (
            ("overall_accuracy", "se_overall", metrics.loc["accuracy", ""]),
            ("users_accuracy_B", "se_users_B", metrics.loc["precision", "B"]),
            ("producers_accuracy_B", "se_producers_B", metrics.loc["recall", "B"]),
            ("proportion_A", "se_proportion_A", areas.loc["A"]),
            ("proportion_C", "se_proportion_C", areas.loc["C"]),
        )
    ]
    columns = "figure", "printed", "ours", "printed error", "our error", "ratio"
    show("Stehman 2014", [dict(zip(columns, row, strict=True)) for row in rows])


if __name__ == "__main__":
    main()
