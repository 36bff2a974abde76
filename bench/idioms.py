"""How many Stan programs `predict`, `loo` and `simulate` take unedited: python -m bench.idioms DIR

Each NAME.stan in the folder, at any depth, needs a NAME.data.json beside it.
"""

import argparse
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

SHORT_FIT = "--seed 1 --chains 2 --warmup 150 --draws 100 --sampler nuts --max-depth 6 --threads 1"


def refusal(limit: float, *words: object) -> str | None:
    """The first line of the error, or None if the command gave a result, trusted or not."""
    try:
        done = subprocess.run(
            [str(word) for word in words], capture_output=True, text=True, timeout=limit
        )
    except subprocess.TimeoutExpired:
        return "too slow"
    marks = ("error:", "is left out")
    faults = [line for line in done.stderr.splitlines() if any(mark in line for mark in marks)]
    if done.returncode in (0, 3) and not faults:
        return None
    return faults[0].rpartition("/")[2] if faults else f"exit status {done.returncode}"


def try_program(mcmcc: Path, program: Path, fit: Path, limit: float) -> dict[str, str | None]:
    data = program.with_suffix(".data.json")
    if not fit.exists():
        fault = refusal(limit, mcmcc, "fit", program, data, *SHORT_FIT.split(), "--out", fit)
        if fault:
            return {"fit": fault}
    prior = ["--seed", 1, "--draws", 20, "--out", fit.with_suffix(".prior"), "--force"]
    return {
        "fit": None,
        "predict": refusal(limit, mcmcc, "predict", fit),
        "loo": refusal(limit, mcmcc, "loo", fit),
        "new rows": refusal(limit, mcmcc, "predict", fit, data),
        "simulate": refusal(limit, mcmcc, "simulate", program, data, *prior),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mcmcc", type=Path, default=Path("build/mcmcc"))
    parser.add_argument("--sample", type=int, help="take so many programs, with a fixed seed")
    parser.add_argument("--keep", type=Path, help="keep the fits here, and use any that it has")
    parser.add_argument("--limit", type=float, default=60, help="seconds for one command")
    options = parser.parse_args()
    programs = sorted(options.folder.rglob("*.stan"))
    programs = [path for path in programs if path.with_suffix(".data.json").exists()]
    if options.sample:
        programs = sorted(random.Random(1).sample(programs, options.sample))
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        fits = options.keep or Path(scratch)
        fits.mkdir(parents=True, exist_ok=True)
        for program in programs:
            name = "-".join(program.relative_to(options.folder).with_suffix(".fit").parts)
            results = try_program(options.mcmcc, program, fits / name, options.limit)
            worked = [command for command, fault in results.items() if not fault]
            counts.update(worked + ["predict and loo"] * ({"predict", "loo"} <= set(worked)))
            for command, fault in results.items():
                if fault:
                    print(f"{program.stem}, {command}: {fault}", flush=True)
    for command, count in counts.items():
        print(f"{command}: {count} of {len(programs)}")


if __name__ == "__main__":
    main()
