"""mcmcc, through its command line."""

import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.peers.base import CHAINS, Fit, Peer, Trial
from bench.process import Command, Outcome
from bench.scoring import read_stan_csv

UNTRUSTED = 3


@dataclass
class Mcmcc(Peer):
    program: Path
    cache: Path
    evaluator_only: bool = False

    def absence(self) -> str | None:
        found = os.access(self.program, os.X_OK)
        return None if found else f"there is no {self.program}; build it, or give --mcmcc"

    def run(self, trial: Trial, verb: str, options: Command, cache: Path) -> Outcome:
        command = [self.program, verb, trial.problem.program, trial.problem.data, *options]
        environment = {"XDG_CACHE_HOME": str(cache)}
        return trial.runner.run(command, environment=environment, statuses=(0, UNTRUSTED))

    def gradient_nanoseconds(self, trial: Trial) -> float:
        point = trial.folder / "point.json"
        point.write_text(json.dumps(trial.problem.point))
        engine = "evaluator" if self.evaluator_only else "native"
        outcome = self.run(trial, "logp", ["--at", point, "--engine", engine, "--time"], self.cache)
        return float(json.loads(outcome.output)["ns_per_gradient"])

    def prepare(self, trial: Trial) -> None:
        self.gradient_nanoseconds(trial)

    def fit(self, trial: Trial, from_source: bool) -> Fit:
        out = trial.folder / "out.fit"
        options = ["--chains", CHAINS, "--draws", trial.draws, "--seed", trial.seed, "--out", out]
        options += ["--engine", "evaluator"] if self.evaluator_only else []
        cache = trial.folder if from_source else self.cache
        seconds = self.run(trial, "fit", options, cache).seconds
        read_draws = partial(read_stan_csv, sorted(out.glob("chain-*.csv")))
        return Fit(seconds, seconds, seconds, read_draws)
