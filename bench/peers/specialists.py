"""Tools that give a point estimate for one kind of model: R's packages, statsmodels and SciPy."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bench import ROOT
from bench.process import ONE_THREAD, Command, Runner, Unmeasured

R_SCRIPT = """suppressMessages(library({package}))
sds <- function(variances) setNames(sqrt(unlist(variances)), paste0("sd_", names(variances)))
d <- read.csv(commandArgs(TRUE)[1])
used <- system.time(m <- {fit})
found <- {estimates}
cat(sprintf('\\n[%f, {{%s}}]', sum(used[1:2]), toString(sprintf('"%s": %g', names(found), found))))
"""


class PointEstimate(NamedTuple):
    processor_seconds: float  # Of the fitting call alone.
    values: dict[str, float]  # Under mcmcc's names.


class Specialist(ABC):
    package: str

    @abstractmethod
    def command(self, table: Path, python: str) -> Command:
        """It prints a PointEstimate as JSON, on its last line."""

    def fit(self, table: Path, python: str, limit: float) -> PointEstimate:
        try:
            outcome = Runner(limit).run(self.command(table, python), ROOT, ONE_THREAD)
        except FileNotFoundError as absence:
            raise Unmeasured(f"there is no {absence.filename}") from None
        return PointEstimate(*json.loads(outcome.output.splitlines()[-1]))


@dataclass
class RPackage(Specialist):
    package: str
    call: str  # It fits the data frame `d`.
    estimates: str  # A named vector, from the fitted model `m`.

    def command(self, table: Path, python: str) -> Command:
        script = table.with_suffix(".R")
        script.write_text(
            R_SCRIPT.format(package=self.package, fit=self.call, estimates=self.estimates)
        )
        return ["Rscript", script, table]


@dataclass
class KalmanFilter(Specialist):
    components: dict[str, object]  # The keywords of statsmodels' UnobservedComponents.
    names: dict[str, str]  # Its name for each of ours.
    package: str = "statsmodels"

    def command(self, table: Path, python: str) -> Command:
        task = json.dumps([self.components, self.names])
        return [python, "-m", "bench.workers.kalman_worker", table, task]


class Kriging(Specialist):
    package = "SciPy"

    def command(self, table: Path, python: str) -> Command:
        return [python, "-m", "bench.workers.kriging_worker", table]
