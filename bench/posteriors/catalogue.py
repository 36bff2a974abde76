"""Posterior number n, which depends on nothing but n."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from bench.posteriors import hierarchies, regressions, series
from bench.posteriors.author import Author, Model
from bench.posteriors.laws import Answer
from bench.posteriors.program import Program
from bench.posteriors.quadrature import Precision, Solution, integrate

FAMILIES: dict[str, Callable[[Author], Model]] = {
    "known_noise": hierarchies.known_noise,
    "intercepts": hierarchies.random_intercepts,
    "covariate": partial(hierarchies.random_intercepts, has_covariate=True),
    "nested": partial(hierarchies.two_factors, is_nested=True),
    "crossed": partial(hierarchies.two_factors, is_nested=False),
    "beta_binomial": hierarchies.beta_binomial,
    "gamma_poisson": hierarchies.gamma_poisson,
    "regression": regressions.regression,
    "local_level": series.local_level,
    "local_trend": series.local_trend,
    "autoregression": series.autoregression,
    "continuous_change": series.continuous_change,
    "discrete_change": series.discrete_change,
    "direction": series.direction,
    "noisy_predictor": regressions.noisy_predictor,
    "spike_and_slab": partial(regressions.selection, kind="spike"),
    "indicator_product": partial(regressions.selection, kind="product"),
    "log_mix": partial(regressions.selection, kind="mixture"),
}
# Any 20 numbers in a row hold every family, and two of the commonest twice.
ROTA = [*FAMILIES, "intercepts", "noisy_predictor"]


@dataclass
class Posterior:
    number: int
    program: Program
    model: Model

    def solve(self, precision: Precision | None = None) -> Solution:
        return integrate(self.model.unknowns, self.model.given, precision or Precision())

    def answers(self, folder: Path | None = None) -> dict[str, Answer]:
        """Kept in the folder, if there is one, by a hash of the files and of this package."""
        if folder is None:
            return self.solve().answers
        key = hashlib.sha256((own_source() + str(self.program.files())).encode()).hexdigest()
        path = folder / f"{self.number}-{key[:16]}.json"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_suffix(f".{os.getpid()}")
            unfinished.write_text(json.dumps(self.solve().answers))
            unfinished.replace(path)
        return {label: Answer(*fields) for label, fields in json.loads(path.read_text()).items()}


@cache
def own_source() -> str:
    return "".join(path.read_text() for path in sorted(Path(__file__).parent.glob("*.py")))


def family_of(number: int) -> str:
    return ROTA[number % len(ROTA)]


def generate(number: int) -> Posterior:
    author = Author(number)
    model = FAMILIES[family_of(number)](author)
    return Posterior(number, author.program, model)
