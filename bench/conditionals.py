"""Effective draws per second: Gibbs sampling beside JAGS, and discrete parameters beside PyMC."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench import add_mcmcc_option
from bench.peers.base import CHAINS, Trial
from bench.peers.mcmcc import Mcmcc
from bench.peers.python import PythonPeer
from bench.problem import Moments, Problem, Reference
from bench.process import Runner, Unmeasured
from bench.report import number, table
from bench.scoring import Draws, effective_draws

MODELS = Path(__file__).parent / "models" / "conditional"
CONJUGATE, DISCRETE = ["groups", "growth", "failures"], ["mixture", "switch"]
REFERENCE_DRAWS = 5000
LIMIT = 600.0

Data = dict[str, Any]


class Rates(NamedTuple):
    """Effective draws per second of warm-up and sampling, and of the whole command."""

    sampling: float
    command: float


def make_data(name: str) -> Data:
    rng = np.random.default_rng(1)
    if name == "mixture":
        is_first = rng.random(300) < 0.35
        return {
            "N": 300,
            "y": rng.normal(np.where(is_first, -1.5, 1.8), np.where(is_first, 0.8, 1)),
        }
    if name == "switch":
        return {"N": 120, "y": rng.poisson(np.where(np.arange(120) < 45, 3.2, 1.3))}
    groups, each = {"groups": (50, 20), "growth": (30, 8), "failures": (40, 12)}[name]
    group = np.repeat(np.arange(groups), each)
    sizes = {"N": group.size, "J": groups, "group": group + 1}
    if name == "failures":
        time = rng.uniform(0.5, 3, group.size)
        return sizes | {"time": time, "y": rng.poisson(rng.gamma(2, 1, groups)[group] * time)}
    x = rng.normal(size=group.size)
    slope = rng.normal(1, 0.5, groups)[group] if name == "growth" else 1
    return sizes | {"x": x, "y": rng.normal(rng.normal(2, 1, groups)[group] + slope * x)}


@dataclass
class Contest:
    """One model with its data, and the posterior that every tool must reach."""

    name: str
    mcmcc: Mcmcc
    folder: Path
    draws: int

    def __post_init__(self) -> None:
        self.data = {key: np.asarray(value).tolist() for key, value in make_data(self.name).items()}
        path = self.folder / f"{self.name}.json"
        path.write_text(json.dumps(self.data))
        program = MODELS / f"{self.name}.model"
        self.problem = Problem(program, lambda: path, [], pymc_script=program.with_suffix(".py"))
        self.reference: Reference = {}
        self.reference = self.find_reference()

    def trial(self) -> Trial:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        return Trial(
            self.problem, Runner(LIMIT), folder, self.draws, 1, LIMIT, list(self.reference)
        )

    def find_reference(self) -> Reference:
        """A longer run of the sampler that is not being timed. Labels are not scored."""
        trial = self.trial()
        sampler, out = "auto" if self.name in CONJUGATE else "gibbs", trial.folder / "out.fit"
        options = [
            "--sampler",
            sampler,
            "--seed",
            2,
            "--draws",
            REFERENCE_DRAWS,
            "--out",
            out,
            "--json",
        ]
        found = json.loads(self.mcmcc.run(trial, "fit", options, self.mcmcc.cache).output)
        return {
            name: Moments(column["mean"], column["sd"], column["mcse_mean"])
            for name, column in found["variables"].items()
            if not name.startswith("z.")
        }

    def score(self, draws: Draws, sampling: float, whole: float) -> Rates:
        effective = effective_draws(draws, self.reference)
        return Rates(effective / sampling, effective / whole)

    def run_mcmcc(self, *options: object) -> Rates:
        trial = self.trial()
        out = trial.folder / "out.fit"
        options += ("--draws", self.draws, "--seed", trial.seed, "--out", out)
        whole = self.mcmcc.run(trial, "fit", options, self.mcmcc.cache).seconds
        seconds = json.loads((out / "fit.json").read_text())["seconds"]
        draws = self.mcmcc.read_draws(trial, out)
        return self.score(draws, seconds["warmup"] + seconds["sampling"], whole)

    def run_pymc(self, interpreter: str) -> Rates:
        peer = PythonPeer(interpreter, "pymc", "pymc", self.folder)
        fit = peer.fit(self.trial(), from_source=False)
        return self.score(fit.read_draws(), fit.sampling_seconds, fit.seconds)

    def run_jags(self, *modules: str) -> Rates:
        """JAGS runs its chains in turn, after the 200 sweeps that mcmcc's warm-up starts with."""
        trial = self.trial()
        assignments = (f"{key} <- c({str(value).strip('[]')})" for key, value in self.data.items())
        (trial.folder / "data.R").write_text("\n".join(assignments) + "\n")
        shutil.copy(MODELS / f"{self.name}.bug", trial.folder / "model.bug")

        def seconds_of(script: list[str]) -> float:
            (trial.folder / "script").write_text("\n".join([*script, "exit\n"]))
            return trial.runner.run(["jags", "script"], trial.folder).seconds

        start = [*(f"load {module}" for module in modules), "model in model.bug", "data in data.R"]
        start += [f"compile, nchains({CHAINS})", "initialize"]
        monitors = {f"monitor {name.split('.')[0]}" for name in self.reference}
        sample = [*start, "update 200", *monitors, f"update {self.draws}"]
        whole = seconds_of([*sample, "coda *"])
        return self.score(read_coda(trial.folder), seconds_of(sample) - seconds_of(start), whole)


def read_coda(folder: Path) -> Draws:
    chains = np.array([np.loadtxt(path)[:, 1] for path in sorted(folder.glob("CODAchain*.txt"))])
    entries = (line.split() for line in (folder / "CODAindex.txt").read_text().splitlines())
    return {
        name.replace("[", ".").rstrip("]"): chains[:, int(first) - 1 : int(last)]
        for name, first, last in entries
    }


def median_rates(runs: dict[str, Callable[[], Rates]], repeats: int) -> dict[str, Rates]:
    """The tools take turns, so that a busy spell falls on all of them."""
    rounds = [{tool: run() for tool, run in runs.items()} for _ in range(repeats)]
    return {
        tool: Rates(
            statistics.median(found[tool].sampling for found in rounds),
            statistics.median(found[tool].command for found in rounds),
        )
        for tool in runs
    }


def compare(contest: Contest, interpreter: str, repeats: int) -> list[list[str]]:
    runs: dict[str, Callable[[], Rates]]
    if contest.name in CONJUGATE:
        runs = {
            "mcmcc": partial(contest.run_mcmcc, "--sampler", "gibbs", "--threads", 1),
            "JAGS": contest.run_jags,
            "JAGS, glm": partial(contest.run_jags, "glm"),
        }
    else:
        runs = {"mcmcc": contest.run_mcmcc, "PyMC": partial(contest.run_pymc, interpreter)}
    peers = median_rates(runs, repeats)
    ours = peers.pop("mcmcc")
    rows = []
    for index, timed in enumerate(Rates._fields):
        theirs, peer = max((rates[index], peer) for peer, rates in peers.items())
        ratio = number(ours[index] / theirs) if theirs else "-"
        rows.append([contest.name, timed, number(ours[index]), peer, number(theirs), ratio])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.conditionals", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=CONJUGATE + DISCRETE)
    add_mcmcc_option(parser)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has PyMC")
    parser.add_argument("--draws", type=int, default=1000, help="for each chain")
    parser.add_argument("--repeats", type=int, default=1, help="takes the median of so many runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        mcmcc = Mcmcc(options.mcmcc, Path(folder))
        try:
            rows = [
                row
                for name in options.models or CONJUGATE + DISCRETE
                for row in compare(
                    Contest(name, mcmcc, Path(folder), options.draws),
                    options.python,
                    options.repeats,
                )
            ]
        except (Unmeasured, FileNotFoundError) as problem:
            sys.exit(f"a tool did not run: {problem}")
    print("\n".join(table(["Model", "Timed", "mcmcc", "Best peer", "Peer", "Ratio"], rows)))


if __name__ == "__main__":
    main()
