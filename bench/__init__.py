"""Runs mcmcc and its peers side by side. See docs/reference/performance.md."""

from argparse import ArgumentParser
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def add_mcmcc_option(parser: ArgumentParser) -> None:
    """The path is made absolute, since each tool runs in a folder of its own."""
    parser.add_argument(
        "--mcmcc",
        type=lambda word: Path(word).resolve(),
        default=ROOT / "build/mcmcc",
        help="the command to measure (build/mcmcc)",
    )
