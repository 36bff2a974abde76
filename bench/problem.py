"""A posterior to measure the tools on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Moments(NamedTuple):
    mean: float
    sd: float
    mcse_mean: float


# Keyed by column name in Stan's CSV format, such as "beta.2".
Reference = dict[str, Moments]


@dataclass(frozen=True)
class Problem:
    name: str
    program: Path
    data: Path
    point: list[float]  # Unconstrained; where gradients are timed.
    reference: Callable[[], Reference]  # Empty where the posterior is not known.
    pymc_model: str | None = None
