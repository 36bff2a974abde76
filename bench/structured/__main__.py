"""Whole default fits of structured models: beside specialist tools, and as they grow."""

import argparse
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

from bench import add_mcmcc_option, wide
from bench.catalogue import MODELS
from bench.peers.mcmcc import Mcmcc, fit_by_default
from bench.peers.specialists import RPackage
from bench.process import Runner, Unmeasured
from bench.report import describe_machine, number, table
from bench.structured.cases import COMPARISONS, GROWTHS, TALL

# In posterior standard deviations.
MOST_DISAGREEMENT = 3
PEER_LIMIT = 600
WIDE_GROUPS, WIDE_GROUP_ROWS = 100_000, 10
COSTS = ["Variables", "Seconds", "Peak memory (MB)"]


def judge(report: Any, estimates: dict[str, float]) -> None:
    """Raises Unmeasured unless the fit counts."""
    if not report["trusted"]:
        raise Unmeasured("not trusted")
    for name, value in estimates.items():
        ours = report["variables"][name]
        if not abs(ours["mean"] - value) <= MOST_DISAGREEMENT * ours["sd"]:
            raise Unmeasured(f"{name} is {ours['mean']:.4g}, and the peer's {value:.4g}")


class Cost(NamedTuple):
    variables: float
    seconds: float
    megabytes: float


@dataclass
class Bench:
    options: argparse.Namespace
    folder: Path
    faults: list[str] = field(default_factory=list)

    def costs(self, program: Path, rows: Path, estimates: dict[str, float]) -> list[Cost | None]:
        """For each seed; None where the fit does not count."""
        found: list[Cost | None] = []
        for seed in range(1, self.options.repeats + 1):
            runner = Runner(self.options.limit, watches_memory=True)
            try:
                fit = fit_by_default(self.options.mcmcc, [program, rows], seed, runner)
                judge(fit.report, estimates)
                size = len(fit.report["variables"])
                found.append(Cost(size, fit.processor_seconds, runner.peak_megabytes))
            except Unmeasured as reason:
                self.faults.append(f"- {program.name}, seed {seed}, does not count: {reason}")
                found.append(None)
        return found

    def median_cost(self, program: Path, rows: Path, **estimates: float) -> list[float | None]:
        found = self.costs(program, rows, estimates)
        if not all(found):
            return [None] * len(COSTS)
        return [statistics.median(each) for each in zip(*filter(None, found), strict=True)]


def versus(bench: Bench) -> list[str]:
    options, lines = bench.options, []
    ratios: dict[str, list[float]] = {}
    for case, peer in COMPARISONS.items():
        programs = [p for p in case.programs if any(fnmatch(p.name, m) for m in options.models)]
        if not programs:
            continue
        rows = case.write_table(bench.folder, options.scale)
        try:
            theirs = peer.fit(rows, options.python, PEER_LIMIT)
        except Unmeasured as reason:
            bench.faults.append(f"- No figure for {peer.package} on {case.name}: {reason}")
            continue
        for program in programs:
            costs = bench.costs(program, rows, theirs.values)
            ours = statistics.fmean(cost.seconds if cost else options.limit for cost in costs)
            ratio = ours / theirs.processor_seconds
            ratios.setdefault(program.suffix, []).append(ratio)
            figures = map(number, [ours, theirs.processor_seconds, ratio])
            lines.append([f"`{program.name}`", peer.package, *figures])
            print(*lines[-1], sep="; ", file=sys.stderr)
    overall = [
        [f"`{suffix}`", *map(number, [len(each), statistics.geometric_mean(each), max(each)])]
        for suffix, each in ratios.items()
    ]
    return [
        *table(["Program", "Peer", "mcmcc (s)", "Peer (s)", "Ratio"], lines),
        *table(["Ratios", "Programs", "Geometric mean", "Greatest"], overall),
    ]


def growth(bench: Bench) -> list[str]:
    lines = []
    for case in GROWTHS:
        small, large = (
            bench.median_cost(case.programs[0], case.write_table(bench.folder, scale))
            for scale in (bench.options.scale, 10 * bench.options.scale)
        )
        ratios = [b / a if a and b else None for a, b in zip(small, large, strict=True)]
        for label, figures in ("1x", small), ("10x", large), ("ratio", ratios):
            lines.append([f"`{case.name}`, {label}", *map(number, figures)])
    return table(["Model", *COSTS], lines)


def million(bench: Bench) -> list[str]:
    groups, rows = max(round(bench.options.scale * WIDE_GROUPS), 1), bench.folder / "wide.csv"
    wide.write_table(rows, groups, WIDE_GROUP_ROWS)
    figures = [rows.read_bytes().count(b"\n") - 1, *bench.median_cost(MODELS / "wide.model", rows)]
    return table(["Rows", *COSTS], [[number(figure) for figure in figures]])


def tall(bench: Bench) -> list[str]:
    options, lines = bench.options, []
    for case, family in TALL.items():
        rows, seconds = case.write_table(bench.folder, options.scale), None
        estimates: dict[str, float] = {}
        try:
            if family:
                peer = RPackage("stats", f"glm(y ~ ., {family}, d)", "c(a = coef(m)[[1]])")
                seconds, estimates = peer.fit(rows, options.python, PEER_LIMIT)
        except Unmeasured as reason:
            bench.faults.append(f"- No figure for glm on {case.name}: {reason}")
        figures = [*bench.median_cost(case.programs[0], rows, **estimates), seconds]
        lines.append([f"`{case.name}`", *map(number, figures)])
        rows.unlink()
    return table(["Model", *COSTS, "glm (s)"], lines)


PARTS = {"versus": versus, "growth": growth, "million": million, "tall": tall}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.structured", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="+", choices=PARTS)
    add(
        "--models", nargs="+", default=["*"], metavar="FILE", help="for versus; patterns may have *"
    )
    add("--repeats", type=int, default=1, help="fit with seeds 1 to this")
    add("--limit", type=float, default=60, help="seconds for one fit")
    add("--scale", type=float, default=1, help="multiplies the sizes of the data")
    add_mcmcc_option(parser)
    add("--python", default=sys.executable, help="an interpreter that has statsmodels")
    options = parser.parse_args()
    if absence := Mcmcc(options.mcmcc, Path()).absence():
        parser.error(absence)
    print(f"On {describe_machine()}, in processor time.\n")
    with tempfile.TemporaryDirectory(prefix="mcmcc-bench-") as folder:
        bench = Bench(options, Path(folder))
        for part in options.parts:
            print("\n".join(PARTS[part](bench)), flush=True)
    print("\n".join(bench.faults))
    sys.exit(bool(bench.faults))


if __name__ == "__main__":
    main()
