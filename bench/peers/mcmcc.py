"""mcmcc, through its command line."""

import json
import os
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from bench.peers.base import CHAINS, DEFAULT_DRAWS, Fit, Peer, Trial
from bench.process import ONE_THREAD, Command, Outcome, Runner
from bench.scoring import Draws, read_stan_csv

UNTRUSTED = 3


class DefaultFit(NamedTuple):
    processor_seconds: float
    report: Any  # The command's JSON.


@dataclass
class Mcmcc(Peer):
    program: Path
    cache: Path
    evaluator_only: bool = False
    sampler: str = "auto"
    is_one_command = True

    def absence(self) -> str | None:
        found = os.access(self.program, os.X_OK)
        return None if found else f"there is no {self.program}; build it, or give --mcmcc"

    def run(self, trial: Trial, verb: str, options: Command, cache: Path) -> Outcome:
        files = trial.problem.mcmcc_files or (trial.problem.program, trial.problem.data())
        return trial.runner.run(
            [self.program, verb, *files, *options],
            environment={"XDG_CACHE_HOME": str(cache)},
            statuses=(0, UNTRUSTED),
            sampling_limit=trial.sampling_limit if verb == "fit" else None,
        )

    def logp(self, trial: Trial, options: Command, cache: Path) -> Outcome:
        point = trial.folder / "point.json"
        point.write_text(json.dumps(trial.problem.point))
        engine = "evaluator" if self.evaluator_only else "native"
        return self.run(trial, "logp", ["--at", point, "--engine", engine, *options], cache)

    def gradient_nanoseconds(self, trial: Trial) -> float:
        return float(json.loads(self.logp(trial, ["--time"], self.cache).output)["ns_per_gradient"])

    def preparation_seconds(self, trial: Trial) -> float:
        return self.logp(trial, [], trial.folder).seconds

    def prepare(self, trial: Trial) -> None:
        self.logp(trial, [], self.cache)

    def read_draws(self, trial: Trial, out: Path) -> Draws:
        """A wide fit has CSV files only on request."""
        if not any(out.glob("chain-*.csv")):
            trial.runner.run([self.program, "export", out, "--to", "csv"])
        return read_stan_csv(sorted(out.glob("chain-*.csv")), trial.variables)

    def fit(self, trial: Trial, from_source: bool) -> Fit:
        out = trial.folder / "out.fit"
        options = ["--chains", CHAINS, "--seed", trial.seed, "--out", out]
        options += ["--sampler", self.sampler]
        # Naming the default would stop mcmcc from drawing more when its diagnostics ask.
        options += ["--draws", trial.draws] if trial.draws != DEFAULT_DRAWS else []
        options += ["--engine", "evaluator"] if self.evaluator_only else []
        cache = trial.folder if from_source else self.cache
        ran = self.run(trial, "fit", options, cache)
        read_draws = partial(self.read_draws, trial, out)
        is_trusted = ran.status != UNTRUSTED
        return Fit(ran.seconds, ran.seconds, ran.processor_seconds, read_draws, is_trusted)


def fit_by_default(program: Path, files: list[Path], seed: int, runner: Runner) -> DefaultFit:
    """The whole command on one thread, with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "fit", *files, "--seed", seed, "--threads", 1, "--out", "out.fit"]
        variables = ONE_THREAD | {"XDG_CACHE_HOME": folder}
        outcome = runner.run([*command, "--json"], Path(folder), variables, (0, UNTRUSTED))
    return DefaultFit(outcome.processor_seconds, json.loads(outcome.output))
