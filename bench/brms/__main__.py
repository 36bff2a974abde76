"""Fits ten brms models through cmdstanr, on our folder and on CmdStan, and compares them.

    python -m bench.brms build/mcmcc --cmdstan /path/to/cmdstan [--rscript PATH] [--only NAME...]

Without --cmdstan, only our side runs, and it is compared with any results of CmdStan that an
earlier run left in --out. The exit status is 1 if `summary`, `posterior_predict` or `loo` disagree.
The chains run in turn, as brms runs them by default. Times are the processor time of R and its
children, which other work on the machine disturbs least.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Result = dict[str, Any]

# In standard errors. A model has up to a few hundred values, and the errors are estimates too.
MOST_ERRORS = 5.0
PREDICTIVE_DRAWS = 1000


def fit_all(rscript: str, cmdstan: Path, out: Path, names: list[str]) -> dict[str, Result]:
    out.mkdir(parents=True, exist_ok=True)
    script = Path(__file__).with_name("fit.R")
    environment = os.environ | {"CMDSTAN": str(cmdstan.resolve())}
    subprocess.run([rscript, str(script), str(out), *names], env=environment, check=True)
    return read_all(out, names)


def read_all(out: Path, names: list[str]) -> dict[str, Result]:
    paths = [out / f"{name}.json" for name in names] or sorted(out.glob("*.json"))
    return {path.stem: json.loads(path.read_text()) for path in paths}


def least_ess(result: Result) -> float:
    rows = [row for row in result["variables"] if row["variable"] not in ("lp__", "lprior")]
    return float(min(min(row["ess_bulk"], row["ess_tail"]) for row in rows))


def draws_per_second(result: Result) -> float:
    """All that the executables do is counted, which for mcmcc includes compiling the model."""
    return least_ess(result) / float(result["sampling_seconds"])


def disagreements(ours: Result, theirs: Result) -> list[str]:
    found = []
    rows = {row["variable"]: row for row in ours["variables"]}
    if set(rows) != {row["variable"] for row in theirs["variables"]}:
        return ["the variables differ"]
    for other in theirs["variables"]:
        own = rows[other["variable"]]
        for key in ("mean", "sd"):
            error = math.hypot(own[f"mcse_{key}"], other[f"mcse_{key}"])
            if abs(own[key] - other[key]) > MOST_ERRORS * error:
                found.append(f"{key} of {own['variable']}: {own[key]:.4g}, {other[key]:.4g}")
    # For each row, the share of predictive draws at or below its outcome.
    for row, (a, b) in enumerate(zip(ours["shares_below"], theirs["shares_below"], strict=True)):
        share = min(max((a + b) / 2, 0.01), 0.99)
        if abs(a - b) > MOST_ERRORS * math.sqrt(2 * share * (1 - share) / PREDICTIVE_DRAWS):
            found.append(f"posterior_predict of row {row + 1}: {a:.3f}, {b:.3f}")
    # Rows with a high Pareto k leave no Monte Carlo error, so the limit is a part of the elpd's se.
    (own_elpd, se), (other_elpd, _) = ours["elpd"], theirs["elpd"]
    if abs(own_elpd - other_elpd) > max(0.15 * se, 1):
        found.append(f"elpd_loo: {own_elpd:.1f}, {other_elpd:.1f}")
    return found


def print_side(title: str, results: dict[str, Result]) -> None:
    print(f"\n{title}\n")
    print("| Model | Wall | Call | In R | Sampling | Least ESS | ESS/s | R-hat | Divergent |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for name, r in results.items():
        r_hat = max(row["rhat"] for row in r["variables"])
        print(
            f"| {name} | {r['seconds']:.1f} | {r['processor_seconds']:.2f} | {r['r_seconds']:.2f}"
            f" | {r['sampling_seconds']:.2f} | {least_ess(r):,.0f} | {draws_per_second(r):,.0f}"
            f" | {r_hat:.3f} | {r['divergences']} |"
        )


def compare(ours: dict[str, Result], theirs: dict[str, Result]) -> bool:
    calls = {n: theirs[n]["processor_seconds"] / ours[n]["processor_seconds"] for n in ours}
    rates = {name: draws_per_second(ours[name]) / draws_per_second(theirs[name]) for name in ours}
    faults = {name: disagreements(ours[name], theirs[name]) for name in ours}
    print("\n| Model | Quicker from call to result | Effective draws a second | Disagreements |")
    print("|---|--:|--:|---|")
    for name in ours:
        print(f"| {name} | {calls[name]:.1f}x | {rates[name]:.1f}x | {'; '.join(faults[name])} |")
    medians = [statistics.median(ratios.values()) for ratios in (calls, rates)]
    print(f"| median | {medians[0]:.1f}x | {medians[1]:.1f}x | |")
    return not any(faults.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mcmcc", type=Path)
    parser.add_argument("--cmdstan", type=Path, help="the folder of CmdStan itself")
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME")
    parser.add_argument("--out", type=Path, help="keep each fit's figures here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch) / "cmdstan", options.out or Path(scratch)
        command = [options.mcmcc.resolve(), "cmdstan", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        ours = fit_all(options.rscript, folder, out / "mcmcc", options.only)
        print_side("mcmcc", ours)
        if options.cmdstan:
            theirs = fit_all(options.rscript, options.cmdstan, out / "stan", options.only)
        elif (out / "stan").is_dir():
            theirs = read_all(out / "stan", options.only)
        else:
            return 0
    print_side("CmdStan", theirs)
    return 0 if compare(ours, theirs) else 1


if __name__ == "__main__":
    sys.exit(main())
