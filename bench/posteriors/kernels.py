"""Fits generated latent Gaussian programs by default and by NUTS, and compares the two.

The exit status is 1 if two trusted fits differ, or if a command fails.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.posteriors.structured import generate
from bench.posteriors.trial import children_seconds
from bench.process import Runner, Unmeasured

# In Monte Carlo standard errors. A program has about 200 means and spreads.
Z_LIMIT = 5.5
NUTS = "--sampler", "nuts", "--target-accept", 0.9, "--draws", 1500
UNTRUSTED = {
    (False, False): "neither trusted",
    (False, True): "only the reference trusted",
    (True, False): "only the default trusted",
}


@dataclass
class Pair:
    number: int
    description: str
    end: str = "failed"
    is_guided: bool = False
    seconds: list[float] = field(default_factory=list)
    remark: str = ""

    def __str__(self) -> str:
        times = " and ".join(f"{seconds:.2f} s" for seconds in self.seconds)
        kernel = "guided" if self.is_guided else "not guided"
        return f"{self.number} {self.end}: {self.description}; {kernel}; {times}. {self.remark}"


def compare_kernels(mcmcc: Path, number: int, folder: Path, other: Path | None = None) -> Pair:
    """The reference is NUTS, or the other command's default. The folder gets all the files."""
    program, description = generate(number)
    pair = Pair(number, description)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in program.files().items():
        (folder / name).write_text(content)

    def run(*words: object) -> Any:
        return json.loads(Runner(60).run([*words, "--json"], folder, statuses=(0, 3)).output)

    def fit(command: Path, out: str, seed: int, *options: object) -> Any:
        start = children_seconds()
        common = "--threads", 1, "--engine", "evaluator", "--force", "--out", out, "--seed", seed
        result = run(command, "fit", *program.files(), *common, *options)
        pair.seconds.append(children_seconds() - start)
        return result

    try:
        default = fit(mcmcc, "default", 2 * number)
        pair.is_guided = "latent Gaussian" in (folder / "default/fit.json").read_text()
        reference = fit(other or mcmcc, "reference", 2 * number + 1, *(() if other else NUTS))
        if end := UNTRUSTED.get((default["trusted"], reference["trusted"])):
            pair.end, pair.remark = end, (reference if default["trusted"] else default)["verdict"]
        else:
            z = run(mcmcc, "compare", "default", "reference")["z_largest"]
            pair.end = "differ" if z > Z_LIMIT else "agree"
            pair.remark = f"The largest difference is {z:.1f} standard errors."
    except Unmeasured as error:
        pair.remark = str(error)
    return pair


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.posteriors.kernels", description=__doc__)
    parser.add_argument("mcmcc", type=Path, help="the command to test")
    parser.add_argument("--first", type=int, default=0, help="the first program's number (0)")
    parser.add_argument("--count", type=int, default=300, help="how many programs (300)")
    parser.add_argument("--against", type=Path, help="another build, whose default replaces NUTS")
    parser.add_argument("--keep", type=Path, help="write each program, its data and its fits here")
    options = parser.parse_args()
    other = options.against and options.against.resolve()
    ends: Counter[str] = Counter()
    guided: Counter[str] = Counter()
    for number in range(options.first, options.first + options.count):
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.keep or Path(scratch)) / str(number)
            pair = compare_kernels(options.mcmcc.resolve(), number, folder, other)
        ends[pair.end] += 1
        guided[pair.end] += pair.is_guided
        print(pair, flush=True)
    for end, count in ends.most_common():
        print(f"{end}: {count}, of which {guided[end]} were guided")
    return int(ends["differ"] + ends["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
