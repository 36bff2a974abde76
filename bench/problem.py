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
    program: Path
    data: Callable[[], Path]  # Stan's JSON, which is written only if a tool asks for it.
    point: list[float]  # Unconstrained; where gradients are timed.
    reference: Callable[[], Reference] = dict  # Empty where the posterior is not known.
    pymc_script: Path | None = None
    mcmcc_files: tuple[Path, ...] = ()  # A model and data that mcmcc takes instead of the above.
    parameters: tuple[str, ...] = ()  # The columns that are scored where there is no reference.
