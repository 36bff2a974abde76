"""The peers that are Python packages, each run through a worker."""

import json
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from bench.peers.base import CHAINS, Fit, Peer, Trial
from bench.process import Unmeasured
from bench.scoring import Draws
from bench.workers.protocol import Task

ROOT = Path(__file__).parents[2]


@dataclass
class PythonPeer(Peer):
    interpreter: str
    packages: list[str]  # The first names the worker.
    mode: str

    def absence(self) -> str | None:
        probe = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
        for package in self.packages:
            if subprocess.run([self.interpreter, "-c", probe, package]).returncode != 0:
                return f"{self.interpreter} has no {package}; pip install it, or give --python"
        return None

    def work(self, trial: Trial, action: str, draws: int) -> dict[str, float]:
        problem, worker = trial.problem, self.packages[0]
        model = problem.pymc_model if worker == "pymc" else str(problem.program)
        if model is None:
            raise Unmeasured("it needs a PyMC model")
        task = Task(
            action=action,
            mode=self.mode,
            model=model,
            data=str(problem.data),
            point=problem.point,
            chains=CHAINS,
            draws=draws,
            cores=trial.cores,
            seed=trial.seed,
            folder=str(trial.folder),
        )
        path = trial.folder / "task.json"
        path.write_text(json.dumps(asdict(task)))
        command = [self.interpreter, "-m", f"bench.workers.{worker}_worker", path]
        seconds = trial.runner.run(command, ROOT).seconds
        return {"seconds": seconds, **json.loads((trial.folder / "answer.json").read_text())}

    def gradient_nanoseconds(self, trial: Trial) -> float:
        if "nutpie" in self.packages:
            raise Unmeasured("it does not expose its compiled gradient")
        return self.work(trial, "gradient", 0)["nanoseconds"]

    def prepare(self, trial: Trial) -> None:
        # PyTensor and Numba cache what they compile; stanli keeps nothing.
        if "pymc" in self.packages:
            self.work(trial, "fit", draws=10)

    def fit(self, trial: Trial, from_source: bool) -> Fit:
        def read_draws(names: list[str]) -> Draws:
            with np.load(trial.folder / "draws.npz") as saved:
                columns, draws = list(saved["names"]), saved["draws"]
            return {name: draws[:, :, columns.index(name)] for name in names}

        answer = self.work(trial, "fit", trial.draws)
        return Fit(answer["seconds"], answer["after_start"], answer["sampling"], read_draws)
