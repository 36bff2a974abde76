"""A hierarchical model with very many group effects: its memory, time, disk and answer."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from bench.catalogue import MODELS
from bench.peers.mcmcc import UNTRUSTED
from bench.problem import Array
from bench.process import Runner, Unmeasured
from bench.report import number, table

TRUTH = {"typical": 1.0, "spread": 0.5, "slope": 0.3, "sigma": 1.0}
MEAN_ROWS = 5
TIME_LIMIT = 3600


def write_table(path: Path, groups: int, mean_rows: int = MEAN_ROWS) -> Array:
    """Returns the true effects. Every group has a row."""
    random = np.random.default_rng(1)
    group = np.repeat(np.arange(groups), 1 + random.poisson(mean_rows - 1, groups))
    x = random.normal(size=len(group))
    levels = random.normal(TRUTH["typical"], TRUTH["spread"], groups)
    y = random.normal(levels[group] + TRUTH["slope"] * x, TRUTH["sigma"])
    cells = np.column_stack([group + 1, x, y])
    np.savetxt(path, cells, "%d,%.5f,%.5f", header="group,x,y", comments="")
    return levels


def run(mcmcc: str, folder: Path, *words: object) -> tuple[Any, float, float]:
    """The command's report, its seconds and its peak megabytes."""
    runner = Runner(TIME_LIMIT, watches_memory=True)
    variables = {"XDG_CACHE_HOME": str(folder / "cache"), "TMPDIR": str(folder)}
    outcome = runner.run([mcmcc, *words, "--json"], folder, variables, (0, UNTRUSTED))
    return json.loads(outcome.output), outcome.seconds, runner.peak_megabytes


def recovery(report: Any, levels: Array) -> list[str]:
    found = report["variables"]
    lines = []
    for name, truth in TRUTH.items():
        mean, sd, ess = (found[name][key] for key in ("mean", "sd", "ess_bulk"))
        error = (mean - truth) / sd
        lines.append([name, f"{truth:g}", f"{mean:.4f}", f"{sd:.4f}", f"{error:+.1f}", number(ess)])
    effects = (found[f"level.{k + 1}"] for k in range(len(levels)))
    covered = [e["eti_lower"] < t < e["eti_upper"] for e, t in zip(effects, levels, strict=True)]
    return [
        *table(["Parameter", "True", "Mean", "SD", "Error in SDs", "ESS"], lines),
        f"The {report['interval']:.0%} intervals hold {np.mean(covered):.1%} of the true effects.",
    ]


def measure(options: argparse.Namespace, folder: Path) -> list[str]:
    levels = write_table(folder / "data.csv", options.groups)
    words = [MODELS / "wide.model", "data.csv", "--seed", 1, "--out", "out.fit"]
    words += ["--draws", options.draws] if options.draws else []
    report, seconds, peak = run(options.mcmcc, folder, "fit", *words)
    phases = [report["seconds"][phase] for phase in ("prepare", "warmup", "sampling")]
    files = [path for path in (folder / "out.fit").rglob("*") if path.is_file()]
    figures = {
        "Group effects": options.groups,
        "Draws of each chain": report["draws"],
        "Gradients": report["gradient_evaluations"],
        "Peak memory (MB)": peak,
        "Preparation (s)": phases[0],
        "Warm-up (s)": phases[1],
        "Sampling and diagnostics (s)": phases[2],
        "Verdict and files (s)": seconds - sum(phases),
        "Whole fit (s)": seconds,
        "Disk (MB)": sum(path.stat().st_size for path in files) / 1e6,
    }
    if options.summary:
        _, seconds, peak = run(options.mcmcc, folder, "summary", "out.fit")
        figures |= {"`summary` (s)": seconds, "Its peak memory (MB)": peak}
    return [
        *table(["Measure", "Figure"], [[name, number(value)] for name, value in figures.items()]),
        *recovery(report, levels),
        *report["notes"],
        report["verdict"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.wide", description=__doc__)
    add = parser.add_argument
    add("--groups", type=int, default=100_000)
    add("--draws", type=int, help="of each chain; left to the sampler by default")
    add("--summary", action="store_true", help="also read the fit back")
    add("--mcmcc", type=os.path.abspath, default="build/mcmcc")
    add("--scratch", type=os.path.abspath, help="where the fit is kept until the end")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        try:
            print("\n".join(measure(options, Path(folder))))
        except (Unmeasured, FileNotFoundError) as problem:
            sys.exit(f"mcmcc did not run: {problem}")


if __name__ == "__main__":
    main()
