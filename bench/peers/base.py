"""What every tool must be able to do."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.problem import Problem
from bench.process import Runner, Unmeasured
from bench.scoring import Draws

CHAINS = 4
DEFAULT_DRAWS = 1000


@dataclass(frozen=True)
class Trial:
    """One run of one tool."""

    problem: Problem
    runner: Runner
    folder: Path  # Empty, and the trial's own.
    draws: int
    seed: int
    sampling_limit: float  # Processor seconds of warm-up and sampling, for all the chains.
    variables: list[str]  # Those whose draws will be read.

    @property
    def cores(self) -> int:
        return min(CHAINS, len(os.sched_getaffinity(0)))


@dataclass
class Fit:
    seconds: float  # The whole of it, up to the printed summary.
    seconds_after_start: float  # The same without starting Python and its imports.
    sampling_seconds: float  # Processor time: a peer's warm-up and sampling, or mcmcc's command.
    read_draws: Callable[[], Draws]
    is_trusted: bool = True


class Peer(ABC):
    # One command builds and samples. It is charged for both, with an empty cache.
    is_one_command = False

    @abstractmethod
    def absence(self) -> str | None:
        """What to install, if the tool is missing."""

    @abstractmethod
    def gradient_nanoseconds(self, trial: Trial) -> float: ...

    def preparation_seconds(self, trial: Trial) -> float:
        raise Unmeasured("it is measured for mcmcc only")

    @abstractmethod
    def prepare(self, trial: Trial) -> None:
        """Fills the tool's caches for this problem. It is not timed."""

    @abstractmethod
    def fit(self, trial: Trial, from_source: bool) -> Fit:
        """With from_source, a tool that builds each model starts without that build."""
