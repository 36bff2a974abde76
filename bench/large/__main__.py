"""A logistic regression on a large table: against the peers, as it grows, and on two threads."""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench import add_mcmcc_option
from bench.build_cache import BUILD_LIMIT, default_cache
from bench.catalogue import MODELS
from bench.families import proportion
from bench.large.peers import PythonSampler, Sampler, ThreadedCmdStan
from bench.large.tables import NAMES, Table
from bench.large.worker import TOOLS
from bench.peers.cmdstan_build import Toolchain
from bench.peers.mcmcc import UNTRUSTED
from bench.process import Outcome, Runner, Unmeasured
from bench.report import number, table
from bench.scoring import Draws, effective_draws, read_stan_csv

MODEL = MODELS / "logistic.model"
BANDWIDTH = Path(__file__).parents[1] / "workers/bandwidth.c"
# So few that they fit in a core's own cache.
CACHED_ROWS = 2000
REPEATS = 3


@dataclass
class Bench:
    options: argparse.Namespace
    folder: Path
    peak_megabytes: float = 0

    def table(self, rows: int) -> Table:
        return Table(rows, self.options.cache)

    def mcmcc(self, *words: object, cache: str = "warm") -> Outcome:
        runner = Runner(BUILD_LIMIT, watches_memory=True)
        variables = {"XDG_CACHE_HOME": str(self.folder / cache)}
        outcome = runner.run([self.options.mcmcc, *words], self.folder, variables, (0, UNTRUSTED))
        self.peak_megabytes = runner.peak_megabytes
        return outcome

    def fit(self, *words: object, cache: str = "warm") -> tuple[float, Any]:
        """The seconds of the whole command, and its report."""
        options = ["--seed", 1, "--out", "out.fit", "--force", "--json"]
        outcome = self.mcmcc("fit", *words, *options, cache=cache)
        return outcome.seconds, json.loads(outcome.output)

    def draws(self) -> Draws:
        return read_stan_csv(sorted(self.folder.glob("out.fit/chain-*.csv")), NAMES)

    def gradient_seconds(self, rows: Table) -> float:
        point = self.folder / "point.json"
        point.write_text(json.dumps([0.1] * len(NAMES)))
        timed = self.mcmcc("logp", MODEL, rows.csv(), "--at", point, "--time", "--engine", "native")
        return float(json.loads(timed.output)["ns_per_gradient"]) / 1e9

    def bandwidth(self, threads: int) -> float:
        program, runner = self.folder / "bandwidth", Runner(BUILD_LIMIT)
        runner.run(["cc", "-O2", "-march=native", "-pthread", BANDWIDTH, "-o", program])
        return float(runner.run([program, threads]).output)

    def peers(self) -> dict[str, Sampler]:
        tools = Toolchain(self.options.cmdstan, self.options.cache, is_tuned=True, has_threads=True)
        known: dict[str, Sampler] = {t: PythonSampler(self.options.python, t) for t in TOOLS}
        known["cmdstan-reduce-sum"] = ThreadedCmdStan(tools)
        # Without the variable, BridgeStan would download itself.
        if "nutpie-stan" in self.options.peers and not os.environ.get("BRIDGESTAN"):
            raise Unmeasured("nutpie-stan needs BridgeStan; set $BRIDGESTAN to its folder")
        return {name: known[name] for name in self.options.peers}


def prepare(bench: Bench) -> list[str]:
    rows = bench.options.rows
    files = [bench.table(rows).csv(), bench.table(rows).json(), bench.table(10 * rows).csv()]
    for peer in bench.peers().values():
        peer.prepare(bench.table(bench.options.pilot_rows))
    return [f"Made {path}." for path in files]


def memory_traffic(bench: Bench, rows: Table, cores: int, in_fit: float) -> list[str]:
    alone, cached = bench.gradient_seconds(rows), bench.gradient_seconds(bench.table(CACHED_ROWS))
    lines = []
    for name, threads, seconds in [
        ("one, alone", 1, alone),
        (f"{cores}, in the fit", cores, in_fit),
    ]:
        read, most = rows.numeric_bytes / seconds, bench.bandwidth(threads)
        figures = [1e3 * seconds, read / 1e9, most / 1e9]
        lines.append([name, *map(number, figures), f"{read / most:.0%}"])
    header = ["Threads", "ms a gradient", "Data read (GB/s)", "Memory's most (GB/s)", "Share"]
    row_ns, cached_ns = 1e9 * in_fit * cores / rows.rows, 1e9 * cached / CACHED_ROWS
    return [
        *table(header, lines),
        f"A row costs a core {number(row_ns)} ns in the fit, and {number(cached_ns)} ns from its "
        f"cache, so chains that shared each pass would gain under {row_ns / cached_ns:.2f} times.",
    ]


def versus(bench: Bench) -> list[str]:
    options, cores = bench.options, len(os.sched_getaffinity(0))
    rows, pilot = bench.table(options.rows), bench.table(options.pilot_rows)
    seconds, report = bench.fit(MODEL, rows.csv(), cache="empty")
    peak, gradients = bench.peak_megabytes, report["gradient_evaluations"]
    effective = effective_draws(bench.draws(), rows.reference())
    # The default fit takes next to no gradients, so a short run of NUTS times them.
    _, nuts = bench.fit(MODEL, rows.csv(), "--sampler", "nuts", "--warmup", 30, "--draws", 30)
    each = (nuts["seconds"]["warmup"] + nuts["seconds"]["sampling"]) / nuts["gradient_evaluations"]

    def line(name: str, count: float, steps: float, step: float, whole: float) -> list[str]:
        advantage = effective / seconds / (count / whole)
        cells = [name, *map(number, [count, steps, 1e3 * step, whole, count / whole, advantage])]
        print(*cells, sep="; ", file=sys.stderr)
        return cells

    lines = [line("mcmcc, measured", effective, gradients, each * cores, seconds)]
    traffic = memory_traffic(bench, rows, cores, each)
    for name, peer in bench.peers().items():
        found = peer.estimate(rows, pilot, cores, options.probe_draws)
        lines.append(line(f"{name}, estimated", *found[:3], found.seconds))
    header = ["Tool", "Effective draws", "Gradients", "Core ms each", "Seconds", "Draws a second"]
    return [
        *table([*header, "mcmcc's advantage"], lines),
        f"mcmcc's peak memory is {number(peak)} MB, which is "
        f"{peak * 1e6 / rows.numeric_bytes:.2f} times the numeric data.",
        "",
        *traffic,
    ]


def growth(bench: Bench) -> list[str]:
    figures = []
    for rows in bench.table(bench.options.rows), bench.table(10 * bench.options.rows):
        # Both files are then in the system's cache.
        gradient = bench.gradient_seconds(rows)
        seconds = bench.mcmcc("check", MODEL, rows.csv()).seconds
        figures.append([rows.rows, seconds, 1e3 * gradient, bench.peak_megabytes])
    lines = [[number(figure) for figure in row] for row in figures]
    lines.append([f"{large / small:.1f} times" for small, large in zip(*figures, strict=True)])
    return table(["Rows", "Preparation (s)", "One gradient (ms)", "Peak memory (MB)"], lines)


def threads(bench: Bench) -> list[str]:
    """Beta regression takes several log-gammas for each row, and reads little memory."""
    rows = bench.options.rows // 10
    data = bench.folder / "data.json"
    made, _ = proportion(np.random.default_rng(1), rows)
    data.write_text(json.dumps({"N": rows, **made}, default=np.ndarray.tolist))
    words = [MODELS / "proportion.stan", data, "--chains", 1, "--draws", 200, "--engine", "native"]
    best, summaries = {1: np.inf, 2: np.inf}, set()
    for count in [1, 2] * REPEATS:
        _, report = bench.fit(*words, "--threads", count)
        best[count] = min(best[count], report["seconds"]["warmup"] + report["seconds"]["sampling"])
        summaries.add(json.dumps(report["variables"]))
    if len(summaries) > 1:
        raise Unmeasured("the draws changed with the number of threads")
    line = [number(figure) for figure in (rows, best[1], best[2], best[1] / best[2])]
    return table(["Rows", "One thread (s)", "Two threads (s)", "Speed-up"], [line])


PARTS = {"prepare": prepare, "versus": versus, "growth": growth, "threads": threads}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.large", description=__doc__)
    add, peers = parser.add_argument, [*TOOLS, "cmdstan-reduce-sum"]
    add("parts", nargs="+", choices=PARTS)
    add("--rows", type=int, default=1_000_000, help="a multiple of 1,000")
    add("--pilot-rows", type=int, default=10_000, help="for the fits that count gradients")
    add("--probe-draws", type=int, default=20, help="for the runs that time the peers' gradients")
    add("--peers", nargs="*", choices=peers, default=peers)
    add_mcmcc_option(parser)
    add("--python", default=sys.executable, help="an interpreter that has the peers")
    add("--cmdstan", type=Path, default=os.environ.get("CMDSTAN", "cmdstan"))
    add("--cache", type=Path, default=default_cache(), help="for the tables and the peers' builds")
    options = parser.parse_args()
    options.cmdstan, options.cache = options.cmdstan.resolve(), options.cache.resolve()
    if options.rows % 1000 or options.pilot_rows % 1000:
        parser.error("the numbers of rows must be multiples of 1,000")
    with tempfile.TemporaryDirectory() as folder:
        try:
            for part in options.parts:
                print("\n".join(PARTS[part](Bench(options, Path(folder)))), flush=True)
        except (Unmeasured, FileNotFoundError) as problem:
            sys.exit(f"a tool did not run: {problem}")


if __name__ == "__main__":
    main()
