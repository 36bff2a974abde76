"""What a peer would achieve on a large table, estimated from runs that take little time."""

import json
import tempfile
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench import ROOT
from bench.build_cache import BUILD_LIMIT
from bench.catalogue import MODELS
from bench.large.tables import NAMES, Table
from bench.peers.base import CHAINS, DEFAULT_DRAWS
from bench.peers.cmdstan_build import Toolchain
from bench.problem import Array, Moments
from bench.process import Runner
from bench.scoring import Draws, effective_draws, read_stan_csv

PROBE_DEPTH = 4
# So short that every tree of a probe reaches that depth.
PROBE_STEP = 1e-6


@dataclass(frozen=True)
class Plan:
    chains: int
    cores: int
    draws: int
    is_probe: bool  # A probe only times gradients. Any other run has the tool's own warm-up.


class Run(NamedTuple):
    processor_seconds: float
    gradients: float  # Leapfrog steps, those of warm-up included.
    draws: Draws


class Estimate(NamedTuple):
    effective_draws: float
    gradients: float
    gradient_seconds: float  # On one core, while the others are busy too.
    cores: int

    @property
    def seconds(self) -> float:
        return self.gradients * self.gradient_seconds / self.cores


def own_effective_draws(draws: Draws) -> float:
    """Takes it on trust that the draws are right."""
    moments = {name: Moments(x.mean(), x.std(), 0) for name, x in draws.items()}
    return effective_draws(draws, moments)


class Sampler(ABC):
    @abstractmethod
    def run(self, table: Table, plans: list[Plan], folder: Path) -> list[Run]: ...

    def run_apart(self, table: Table, *plans: Plan) -> list[Run]:
        with tempfile.TemporaryDirectory() as folder:
            return self.run(table, list(plans), Path(folder))

    def prepare(self, pilot: Table) -> None:
        self.run_apart(pilot, Plan(1, 1, 1, is_probe=True))

    def estimate(self, table: Table, pilot: Table, cores: int, probe_draws: int) -> Estimate:
        """The difference of two probes leaves out all that a tool does before it samples."""
        [whole] = self.run_apart(pilot, Plan(CHAINS, cores, DEFAULT_DRAWS, is_probe=False))
        chains = min(CHAINS, cores)
        short, long = self.run_apart(
            table, *(Plan(chains, cores, draws, is_probe=True) for draws in (1, 1 + probe_draws))
        )
        each = (long.processor_seconds - short.processor_seconds) / (
            long.gradients - short.gradients
        )
        return Estimate(own_effective_draws(whole.draws), whole.gradients, each, cores)


def named(draws: Array) -> Draws:
    """From an array indexed by chain, draw and variable."""
    return dict(zip(NAMES, np.moveaxis(draws, -1, 0), strict=True))


@dataclass
class PythonSampler(Sampler):
    interpreter: str
    tool: str

    def run(self, table: Table, plans: list[Plan], folder: Path) -> list[Run]:
        task = {"rows": table.rows, "cache": str(table.cache), "plans": [asdict(p) for p in plans]}
        command = [
            self.interpreter,
            "-m",
            "bench.large.worker",
            self.tool,
            json.dumps(task),
            folder,
        ]
        # The chains use every core already, and idle BLAS threads would add processor time.
        Runner(BUILD_LIMIT).run(command, ROOT, {"OPENBLAS_NUM_THREADS": "1"})
        saved = [dict(np.load(folder / f"{number}.npz")) for number in range(len(plans))]
        return [Run(float(s["seconds"]), float(s["gradients"]), named(s["draws"])) for s in saved]


@dataclass
class ThreadedCmdStan(Sampler):
    """All the chains in one process, whose threads also serve reduce_sum."""

    tools: Toolchain

    def run_plan(self, table: Table, plan: Plan, folder: Path) -> Run:
        program = MODELS / "logistic_reduce_sum.stan"
        command: list[object] = [self.tools.executable(program, self.tools.sampler_main())]
        command += ["sample", f"num_chains={plan.chains}", f"num_samples={plan.draws}"]
        command += ["save_warmup=1"]
        if plan.is_probe:
            command += ["num_warmup=0", "adapt", "engaged=0", "algorithm=hmc"]
            command += [f"stepsize={PROBE_STEP}", "engine=nuts", f"max_depth={PROBE_DEPTH}"]
        command += ["data", f"file={table.json()}", "random", "seed=1"]
        command += ["output", "file=chain.csv", "refresh=0", f"num_threads={plan.cores}"]
        seconds = Runner(BUILD_LIMIT).run(command, folder).processor_seconds
        columns = read_stan_csv(sorted(folder.glob("chain*.csv")), [*NAMES, "n_leapfrog__"])
        gradients = float(columns.pop("n_leapfrog__").sum())
        return Run(seconds, gradients, {name: x[:, -plan.draws :] for name, x in columns.items()})

    def run(self, table: Table, plans: list[Plan], folder: Path) -> list[Run]:
        return [self.run_plan(table, plan, folder) for plan in plans]
