"""What a worker is asked, and how it answers."""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass
class Task:
    action: str  # "build", "gradient", "sample", or "summary", which also prints one.
    mode: str
    model: str  # The path of a Stan program or of a PyMC script.
    data: str
    point: list[float]
    variables: list[str]  # Those whose draws are wanted, named as in Stan's CSV format.
    chains: int
    draws: int
    cores: int
    seed: int
    sampling_limit: float
    folder: str
    cache: str


def read_task() -> Task:
    return Task(**json.loads(Path(sys.argv[1]).read_text()))


@contextmanager
def sampling_limit(task: Task) -> Iterator[None]:
    """SIGPROF ends the worker at the limit, which so leaves out imports and compilation."""
    signal.setitimer(signal.ITIMER_PROF, task.sampling_limit)
    yield
    signal.setitimer(signal.ITIMER_PROF, 0)


def answer(task: Task, **figures: float) -> None:
    (Path(task.folder) / "answer.json").write_text(json.dumps(figures))


def save_draws(task: Task, draws: dict[str, Any]) -> None:
    """Each array is indexed by chain and draw."""
    np.savez(Path(task.folder) / "draws.npz", *(draws[name] for name in task.variables))
