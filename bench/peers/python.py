"""The peers that are Python packages, each run through a worker."""

import json
import os
import subprocess
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from bench import ROOT
from bench.build_cache import BUILD_LIMIT
from bench.peers.base import CHAINS, Fit, Peer, Trial
from bench.problem import Problem
from bench.process import Runner, Unmeasured
from bench.scoring import Draws
from bench.workers.protocol import Task


@dataclass
class PythonPeer(Peer):
    interpreter: str
    package: str
    mode: str
    cache: Path

    def absence(self) -> str | None:
        probe = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
        if subprocess.run([self.interpreter, "-c", probe, self.package]).returncode != 0:
            return f"{self.interpreter} has no {self.package}; pip install it, or give --python"
        return None

    def choose_worker(self, problem: Problem) -> tuple[str, Path]:
        if self.package == "stanli":
            return "stanli", problem.program
        if problem.pymc_script:
            return "pymc", problem.pymc_script
        if self.package == "pymc":
            raise Unmeasured("it needs a PyMC script")
        # Without the variable, BridgeStan would download itself.
        if not os.environ.get("BRIDGESTAN"):
            raise Unmeasured("it needs BridgeStan; set $BRIDGESTAN to its folder")
        return "nutpie", problem.program

    def work(self, trial: Trial, action: str) -> dict[str, float]:
        worker, model = self.choose_worker(trial.problem)
        task = Task(
            action=action,
            mode=self.mode,
            model=str(model),
            data=str(trial.problem.data()),
            point=trial.problem.point,
            variables=trial.variables,
            chains=CHAINS,
            draws=trial.draws,
            cores=trial.cores,
            seed=trial.seed,
            sampling_limit=trial.sampling_limit,
            folder=str(trial.folder),
            cache=str(self.cache),
        )
        path = trial.folder / "task.json"
        path.write_text(json.dumps(asdict(task)))
        command = [self.interpreter, "-m", f"bench.workers.{worker}_worker", path]
        seconds = trial.runner.run(command, ROOT).seconds
        return {"seconds": seconds, **json.loads((trial.folder / "answer.json").read_text())}

    def gradient_nanoseconds(self, trial: Trial) -> float:
        if self.package == "nutpie":
            raise Unmeasured("it does not expose its compiled gradient")
        return self.work(trial, "gradient")["nanoseconds"]

    def prepare(self, trial: Trial) -> None:
        worker, _ = self.choose_worker(trial.problem)
        # PyTensor and Numba cache what they compile; stanli keeps nothing.
        if worker == "pymc":
            self.work(replace(trial, draws=10, sampling_limit=trial.runner.limit), "sample")
        elif worker == "nutpie":
            self.work(replace(trial, runner=Runner(BUILD_LIMIT)), "build")

    def fit(self, trial: Trial, from_source: bool) -> Fit:
        def read_draws() -> Draws:
            with np.load(trial.folder / "draws.npz") as saved:
                return dict(zip(trial.variables, saved.values(), strict=True))

        answer = self.work(trial, "summary" if from_source else "sample")
        return Fit(answer["seconds"], answer["after_start"], answer["sampling"], read_draws)
