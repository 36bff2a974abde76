"""Prints one report for the saved results of several runs."""

import argparse
from pathlib import Path

from bench.report import markdown
from bench.results import Results


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.merge", description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="JSON files; later figures win")
    print(markdown(Results.load(parser.parse_args().results)))


if __name__ == "__main__":
    main()
