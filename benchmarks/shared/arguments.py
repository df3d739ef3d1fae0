"""The command line that the scripts have in common."""

from __future__ import annotations

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Literal


def command_line(
    description: str | None,
    *,
    data: Literal["required", "optional"] | None = "required",
    details: bool = False,
) -> ArgumentParser:
    """A parser with `--data`, and with `--details` for a script whose tables sum up many cases."""
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    if data:
        about = "the folder that docs/benchmarks/data.md describes"
        parser.add_argument("--data", type=Path, required=data == "required", help=about)
    if details:
        parser.add_argument("--details", action="store_true", help="print each case as well")
    return parser
