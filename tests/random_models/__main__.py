"""Runs random models through the commands of $MCMCC, and keeps the folder of each that fails."""

import argparse
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from tests.e2e.conftest import Command
from tests.random_models.checks import CHECKS, run_check


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.random_models", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="the number of models for each check")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS))
    options = parser.parse_args()
    work = Path(tempfile.mkdtemp(prefix="mcmcc-random-"))
    failure_count = 0
    for name in options.only:
        tally = Counter(right=0, refused=0, failed=0)
        for seed in range(options.first, options.first + options.count):
            folder = work / f"{name}-{seed}"
            try:
                is_taken = run_check(name, seed, Command(folder, work / "cache"))
            except Exception as error:
                tally["failed"] += 1
                print(f"FAILED in {folder}:", "".join(traceback.format_exception_only(error)))
            else:
                tally["right" if is_taken else "refused"] += 1
                shutil.rmtree(folder)
        failure_count += tally["failed"]
        print(f"{name:13}", ", ".join(f"{n} {word}" for word, n in tally.items()), flush=True)
    if not failure_count:
        shutil.rmtree(work)
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main())
