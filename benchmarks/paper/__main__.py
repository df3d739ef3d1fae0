"""Reproduce the experiments of Beauxis-Aussalet and Hardman (2017).

    python -m benchmarks.paper [--pictures DIR] [--seed N]

It prints Figures 1, 2 and 4-10 and Table III as tables, and draws the figures. It needs matplotlib
and no data. Estimates are the paper's own, before negative sizes are dealt with.
"""

import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.paper._determinants import table_3_and_figure_9
from benchmarks.paper._estimates import figure_1, figure_2, figure_4, figure_10
from benchmarks.paper._intervals import figure_5, figure_6, figures_7_and_8
from benchmarks.shared.arguments import command_line
from benchmarks.shared.files import CACHE
from skbiascorr import DriftWarning


def main() -> None:
    parser = command_line(__doc__, data=None, details=True)
    parser.add_argument("--pictures", type=Path, default=CACHE / "paper", help="where to save them")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.pictures.mkdir(parents=True, exist_ok=True)
    # Figure 10 drifts on purpose, and so many draws elsewhere raise some false alarms.
    warnings.simplefilter("ignore", DriftWarning)

    experiments = [
        figure_1, figure_2, figure_4, figure_5, figure_6, figures_7_and_8,
        partial(table_3_and_figure_9, details=options.details), figure_10,
    ]  # fmt: skip
    streams = np.random.default_rng(options.seed).spawn(len(experiments))
    for experiment, rng in zip(experiments, streams, strict=True):
        experiment(rng, options.pictures)


if __name__ == "__main__":
    main()
