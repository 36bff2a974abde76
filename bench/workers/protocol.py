"""What a worker is asked, and how it answers."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.problem import Array


@dataclass
class Task:
    action: str  # "gradient" or "fit".
    mode: str
    model: str  # The path of a Stan program, or the name of a PyMC model.
    data: str
    point: list[float]
    chains: int
    draws: int
    cores: int
    seed: int
    folder: str


def read_task() -> Task:
    return Task(**json.loads(Path(sys.argv[1]).read_text()))


def answer(task: Task, **figures: float) -> None:
    (Path(task.folder) / "answer.json").write_text(json.dumps(figures))


def save_draws(task: Task, names: list[str], draws: Array) -> None:
    """The draws are indexed by chain, draw and name."""
    np.savez(Path(task.folder) / "draws.npz", names=names, draws=draws)
