"""Counts the programs that `mcmcc check` accepts, among some that it should and some that it
should not, and groups the refusals of the good ones by their cause."""

import argparse
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from bench import add_mcmcc_option

# A program that needs no data is run, and some never end.
LIMIT_SECONDS = 5


def refusal(mcmcc: Path, program: Path) -> str | None:
    """The first line of the error, with its place and its own names and numbers left out."""
    try:
        done = subprocess.run(
            [mcmcc, "check", program],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=LIMIT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"it takes over {LIMIT_SECONDS} seconds"
    if done.returncode == 0:
        return None
    error = re.search(r"error: (.*)", done.stderr)
    if done.returncode < 0 or not error:
        return f"it ends with status {done.returncode}"
    return re.sub(r"'[^']*'|\b\d+\b", "_", error[1])


def sort_programs(mcmcc: Path, folder: Path) -> dict[str | None, list[Path]]:
    """The programs for each cause of refusal. Those under None were accepted."""
    by_cause = defaultdict(list)
    for program in sorted(folder.rglob("*.stan")):
        by_cause[refusal(mcmcc, program)].append(program.relative_to(folder))
    return by_cause


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_mcmcc_option(parser)
    parser.add_argument("--good", type=Path, help="a folder of programs to accept, at any depth")
    parser.add_argument("--bad", type=Path, help="a folder of programs to refuse")
    parser.add_argument("--names", action="store_true", help="list each program that is misjudged")
    options = parser.parse_args()
    folders = {kind: folder for kind in ("good", "bad") if (folder := getattr(options, kind))}
    if not folders:
        parser.error("give --good, --bad or both")
    for kind, folder in folders.items():
        by_cause = sort_programs(options.mcmcc, folder)
        total = sum(map(len, by_cause.values()))
        if total == 0:
            parser.error(f"{folder} has no .stan files")
        accepted = by_cause.pop(None, [])
        print(f"{len(accepted)} of {total} {kind} programs are accepted.")
        misjudged = by_cause if kind == "good" else {"accepted": accepted}
        for cause, programs in sorted(misjudged.items(), key=lambda pair: -len(pair[1])):
            print(f"{len(programs):5}  {cause}")
            for program in programs if options.names else []:
                print(f"         {program}")


if __name__ == "__main__":
    main()
