"""Drafts and fits the example formulas of lme4, glmmTMB and mgcv, and finds how many posterior
standard deviations the peers' estimates are from the posterior means. It needs Rscript.

    python -m bench.formulas build/mcmcc [NAME...]
"""

import argparse
import itertools
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench.process import seconds_of_children

# A peer's estimate of a parameter, or of one row's mean, may be this far out. Rows are many.
PARAMETER_LIMIT, ROW_LIMIT = 2, 3


def run(*words: object) -> str:
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr)
    return done.stdout


def letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", re.sub(r"factor\((\w+)\)", r"\1", name).lower())


def counterpart(name: str, ours: dict[str, Any]) -> str | None:
    """R's "sd Subject:Days" is sd_Subject_Days, and its "period2:x" is b_period_x[2]."""
    kind, _, term = name.rpartition(" ") if name.startswith(("sd ", "cor ")) else ("", "", name)
    for own in ours:
        for prefix in [kind] if kind else ["b", ""]:
            stem, _, label = own.partition("[")
            for parts in itertools.permutations(term.split(":")):
                wanted = prefix + letters("".join(parts))
                spelt = letters(stem)
                places = range(len(spelt) + 1)
                if any(spelt[:k] + letters(label) + spelt[k:] == wanted for k in places):
                    return own
    return None


def parameter_gaps(case: Path, summary: dict[str, Any]) -> dict[str, float]:
    ours = {row.get("label", name): row for name, row in summary["variables"].items()}
    gaps = {}
    for line in filter(None, (case / "estimates.tsv").read_text().splitlines()):
        name, estimate = line.split("\t")
        own = counterpart(name, ours)
        if not own:
            raise RuntimeError(f"{case.name}: the model has nothing for {name}")
        gaps[own] = abs(float(estimate) - ours[own]["mean"]) / ours[own]["sd"]
    return gaps


def worst_row(mcmcc: Path, case: Path) -> float:
    """The interval reaches two standard deviations each way."""
    words = ["--expected", "--interval", 0.9545, "--json"]
    outcomes = json.loads(run(mcmcc, "predict", case / "m.fit", *words))["outcomes"].values()
    rows = [line.split() for line in (case / "fitted.txt").read_text().splitlines()]
    return max(
        float(2 * (peer - mean) / ((upper if peer > mean else lower) - mean))
        for ours, theirs in zip(outcomes, zip(*rows, strict=True), strict=True)
        for peer, mean, lower, upper in zip(
            map(float, theirs), ours["mean"], ours["eti_lower"], ours["eti_upper"], strict=True
        )
    )


def trial(mcmcc: Path, case: Path, seed: int) -> bool:
    formula, family = (case / "formula.txt").read_text().splitlines()
    model, data = case / "m.model", case / "data.csv"
    choice = ["--family", family] if family else []
    drafted = json.loads(run(mcmcc, "draft", formula, data, "--json", *choice))
    model.write_text(drafted["model"])
    start = seconds_of_children()
    options = ["--seed", seed, "--csv", "never", "--out", case / "m.fit", "--force", "--json"]
    summary = json.loads(run(mcmcc, "fit", model, data, *options))
    seconds = seconds_of_children() - start
    is_latent = "latent Gaussian block" in run(mcmcc, "check", model, data)
    gaps, row = parameter_gaps(case, summary), worst_row(mcmcc, case)
    worst = max(gaps, key=gaps.__getitem__, default="")
    print(
        f"{case.name:17} {drafted['family'][:22]:22} {'yes' if summary['trusted'] else 'NO':7}",
        f"{'yes' if is_latent else 'no':6} {seconds:7.2f} {row:5.2f} {len(gaps):4}",
        f"{gaps[worst]:5.2f} {worst}" if worst else "",
        flush=True,
    )
    return bool(summary["trusted"]) and row < ROW_LIMIT and gaps.get(worst, 0) < PARAMETER_LIMIT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mcmcc", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="keeps the data, the models and the fits")
    options = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = options.folder or Path(scratch) / "cases"
        if not root.exists():
            run("Rscript", Path(__file__).with_name("peers.R"), root)
        print(f"{'case':17} {'family':22} trusted latent seconds row z estimates, worst z")
        cases = [root / name for name in options.names] or sorted(root.iterdir())
        passes = [trial(options.mcmcc.resolve(), case, options.seed) for case in cases]
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
