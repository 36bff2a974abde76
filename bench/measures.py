"""The figures that are taken, and how."""

import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from bench.peers.base import CHAINS, Fit, Peer, Trial
from bench.problem import Problem
from bench.process import Runner, Stopped, Unmeasured
from bench.results import AtMost
from bench.scoring import effective_draws


@dataclass
class Pairing:
    """One tool on one problem. Its figures share the work that they have in common."""

    peer: Peer
    problem: Problem
    folder: Path
    draws: int
    seeds: range
    limit: float
    sampling_limit: float
    is_prepared: bool = False

    def trial(self, seed: int = 1, watches_memory: bool = False) -> Trial:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        runner = Runner(self.limit, watches_memory)
        return Trial(self.problem, runner, folder, self.draws, seed, self.sampling_limit, [])

    def prepare(self) -> None:
        if not self.is_prepared:
            self.peer.prepare(self.trial())
            self.is_prepared = True

    @cached_property
    def fits_from_source(self) -> list[Fit]:
        if not self.peer.is_one_command:
            self.prepare()
        return [self.peer.fit(self.trial(seed), from_source=True) for seed in self.seeds]

    def gradient(self) -> float:
        return statistics.median(self.peer.gradient_nanoseconds(self.trial()) for _ in self.seeds)

    def preparation(self) -> float:
        return statistics.median(self.peer.preparation_seconds(self.trial()) for _ in self.seeds)

    def summary(self) -> float:
        return statistics.median(fit.seconds for fit in self.fits_from_source)

    def summary_after_start(self) -> float:
        return statistics.median(fit.seconds_after_start for fit in self.fits_from_source)

    def effective_draws_per_second(self) -> float | AtMost:
        reference = self.problem.reference()
        if not (variables := list(reference) or self.problem.parameters):
            raise Unmeasured("there is no reference posterior")
        rates, is_bound = [], False
        for seed in self.seeds:
            trial = replace(self.trial(seed), variables=list(variables))
            try:
                fit = self.peer.fit(trial, from_source=self.peer.is_one_command)
                draws = effective_draws(fit.read_draws(), reference) if fit.is_trusted else 0
                rates.append(draws / fit.sampling_seconds)
            except Stopped:
                # As if it had ended at that moment, with every draw independent.
                rates.append(CHAINS * self.draws / self.sampling_limit)
                is_bound = True
        rate = float(statistics.median(rates))
        return AtMost(rate) if is_bound else rate

    def memory(self) -> float:
        trial = self.trial(watches_memory=True)
        self.prepare()
        self.peer.fit(trial, from_source=False)
        return trial.runner.peak_megabytes


@dataclass(frozen=True)
class Measure:
    title: str
    take: Callable[[Pairing], float | AtMost]
    more_is_better: bool = False


MEASURES = {
    "gradient": Measure("One gradient (ns)", Pairing.gradient),
    "preparation": Measure("From source to the first gradient (s)", Pairing.preparation),
    "summary": Measure("From source to summary (s)", Pairing.summary),
    "started": Measure("From source to summary, Python started (s)", Pairing.summary_after_start),
    "ess": Measure("Effective draws per second", Pairing.effective_draws_per_second, True),
    "memory": Measure("Peak memory (MB)", Pairing.memory),
}
