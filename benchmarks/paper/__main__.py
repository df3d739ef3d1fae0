"""Reproduce the experiments of Beauxis-Aussalet and Hardman (2017).

    python -m benchmarks.paper [--pictures DIR] [--seed N]

It prints Figures 1, 2 and 4-10 and Table III as tables, and draws the figures. It needs matplotlib
and no data. Estimates are the paper's own, before negative sizes are dealt with.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

from benchmarks.paper._common import print_table
from benchmarks.paper._determinants import table_3_and_figure_9
from benchmarks.paper._estimates import figure_1, figure_2, figure_4, figure_10
from benchmarks.paper._intervals import figure_5, figure_6, figures_7_and_8
from skbiascorr import DriftWarning

EXPERIMENTS = [
    figure_1,
    figure_2,
    figure_4,
    figure_5,
    figure_6,
    figures_7_and_8,
    table_3_and_figure_9,
    figure_10,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default_folder = Path(__file__).parents[2] / ".cache" / "paper"
    parser.add_argument("--pictures", type=Path, default=default_folder, help="where to save them")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.pictures.mkdir(parents=True, exist_ok=True)
    # Figure 10 drifts on purpose, and so many draws elsewhere raise some false alarms.
    warnings.simplefilter("ignore", DriftWarning)

    streams = np.random.default_rng(options.seed).spawn(len(EXPERIMENTS))
    outcomes = {
        experiment: experiment(rng, options.pictures)
        for experiment, rng in zip(EXPERIMENTS, streams, strict=True)
    }
    coverage, gap = outcomes[figure_6], outcomes[table_3_and_figure_9]
    rows = [
        ["Figure 6: mean coverage, printed as 68.2%", f"{coverage:.2f}%"],
        ["Table III: largest gap to a printed value, but for T3 of iris and segment", f"{gap:.3f}"],
    ]
    print_table("Beside the printed values", ["Figure", "Measured"], rows)


if __name__ == "__main__":
    main()
