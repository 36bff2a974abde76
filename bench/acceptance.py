"""Counts the programs whose syntax and types mcmcc accepts, among some that it should and some that
it should not, and groups the refusals of the good ones by their cause. Like stanc, it runs none."""

import argparse
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from bench import add_mcmcc_option

LIMIT_SECONDS = 60


def refusal(stanc: Path, program: Path) -> str | None:
    """The first line of the error, with its place and its own names and numbers left out."""
    try:
        done = subprocess.run(
            [stanc, program],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=LIMIT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"it takes over {LIMIT_SECONDS} seconds"
    if done.returncode == 0:
        return None
    error = re.search(r"^Error: \S+ (.*)", done.stderr, re.MULTILINE)
    if done.returncode < 0 or not error:
        return f"it ends with status {done.returncode}"
    return re.sub(r"'[^']*'|\b\d+\b", "_", error[1])


def sort_programs(stanc: Path, folder: Path) -> dict[str | None, list[Path]]:
    """The programs for each cause of refusal. Those under None were accepted."""
    by_cause = defaultdict(list)
    for program in sorted(folder.rglob("*.stan")):
        by_cause[refusal(stanc, program)].append(program.relative_to(folder))
    return by_cause


def is_valid(judge: Path, program: Path, scratch: Path) -> bool:
    words = [str(judge), f"--o={scratch / 'model.hpp'}", str(program)]
    return subprocess.run(words, capture_output=True).returncode == 0


def report(kind: str, folder: Path, options: argparse.Namespace, scratch: Path) -> None:
    by_cause = sort_programs(scratch / "bin/stanc", folder)
    total = sum(map(len, by_cause.values()))
    accepted = by_cause.pop(None, [])
    print(f"{len(accepted)} of {total} {kind} programs are accepted.")
    misjudged = defaultdict(list)
    for cause, programs in (by_cause if kind == "good" else {"accepted": accepted}).items():
        for program in programs:
            judge = options.stanc
            agrees = judge and is_valid(judge, folder / program, scratch) == (kind == "bad")
            misjudged["stanc does the same" if agrees else cause].append(program)
    for cause, programs in sorted(misjudged.items(), key=lambda pair: -len(pair[1])):
        print(f"{len(programs):5}  {cause}")
        for program in programs if options.names else []:
            print(f"         {program}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_mcmcc_option(parser)
    parser.add_argument("--good", type=Path, help="a folder of programs to accept, at any depth")
    parser.add_argument("--bad", type=Path, help="a folder of programs to refuse")
    parser.add_argument("--names", action="store_true", help="list each program that is misjudged")
    parser.add_argument("--stanc", type=Path, help="Stan's own stanc, as a judge of those")
    options = parser.parse_args()
    folders = {kind: folder for kind in ("good", "bad") if (folder := getattr(options, kind))}
    if not folders:
        parser.error("give --good, --bad or both")
    for folder in folders.values():
        if not any(folder.rglob("*.stan")):
            parser.error(f"{folder} has no .stan files")
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([options.mcmcc, "cmdstan", scratch], check=True, capture_output=True)
        for kind, folder in folders.items():
            report(kind, folder, options, Path(scratch))


if __name__ == "__main__":
    main()
