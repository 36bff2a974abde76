"""Seeded tables for the programs in bench/models/structured, and each one's specialist tool.

A function makes the table of the programs of its name. Its argument is the number of outermost
groups, of rows or of steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from bench.catalogue import MODELS
from bench.peers.specialists import KalmanFilter, Kriging, RPackage, Specialist

Columns = dict[str, Any]


def members(random: Generator, groups: int, mean: float) -> Any:
    """The group of each member, from zero. The groups differ in size, and none is empty."""
    return np.repeat(np.arange(groups), 1 + random.poisson(mean - 1, groups))


def effects(random: Generator, sd: float, codes: Any) -> Any:
    return random.normal(0, sd, codes.max() + 1)[codes]


def nested(random: Generator, districts: int) -> Columns:
    district_of = members(random, districts, 10)
    school_of = members(random, len(district_of), 4)
    room = members(random, len(school_of), 20)
    school = school_of[room]
    district, x = district_of[school], random.normal(size=len(room))
    shared = effects(random, 4, district) + effects(random, 3, school) + effects(random, 2, room)
    y = random.normal(50 + 5 * x + shared, 8)
    return {"district": district + 1, "school": school + 1, "room": room + 1, "x": x, "y": y}


def binomial_slopes(random: Generator, batches: int) -> Columns:
    batch = members(random, batches, 8)
    dose, sown = random.uniform(-1.5, 1.5, len(batch)), random.integers(5, 21, len(batch))
    own = random.multivariate_normal([-0.4, 0.9], [[0.64, -0.16], [-0.16, 0.25]], batches)[batch]
    y = random.binomial(sown, 1 / (1 + np.exp(-own[:, 0] - own[:, 1] * dose)))
    return {"batch": batch + 1, "dose": dose, "sown": sown, "y": y}


def crossed_counts(random: Generator, sites: int) -> Columns:
    site = members(random, sites, 25)
    species, shape = random.integers(0, 80, len(site)), 2.5
    hours, x = random.uniform(0.5, 4, len(site)), random.normal(size=len(site))
    mean = hours * np.exp(0.2 + 0.3 * x + effects(random, 0.5, site) + effects(random, 1, species))
    y = random.negative_binomial(shape, shape / (shape + mean))
    return {"site": site + 1, "species": species + 1, "hours": hours, "x": x, "y": y}


def additive_counts(random: Generator, rows: int) -> Columns:
    heat, wind, x = random.uniform(0, 35, rows), random.beta(2, 3, rows), random.normal(size=rows)
    y = random.poisson(np.exp(0.8 + 0.25 * x + 0.6 * np.cos(heat / 4) - 3 * (wind - 0.3) ** 2))
    return {"x": x, "heat": heat, "wind": wind, "y": y}


def trend(random: Generator, steps: int) -> Columns:
    rate = np.cumsum(random.normal(0, 0.02, steps))
    return {"y": random.normal(np.cumsum(random.normal(rate, 0.4)), 1)}


def autoregression(random: Generator, steps: int) -> Columns:
    state, x = random.normal(0, 0.5, steps), random.normal(size=steps)
    for t in range(1, steps):
        state[t] += 0.9 * state[t - 1]
    return {"x": x, "y": random.normal(2 + 0.7 * x + state, 0.8)}


def kriging(random: Generator, rows: int) -> Columns:
    x = random.uniform(0, 40, rows)
    return {"x": x, "y": random.normal(1.5 * np.cos(x / 2) * np.sin(x / 7) + np.sin(1.3 * x), 0.5)}


def growing_groups(random: Generator, farms: int) -> Columns:
    farm_of = members(random, farms, 10)
    field = members(random, len(farm_of), 6)
    y = random.normal(1 + effects(random, 0.8, farm_of)[field] + effects(random, 0.5, field), 1)
    return {"farm": farm_of[field] + 1, "field": field + 1, "y": y}


def growing_chain(random: Generator, steps: int) -> Columns:
    return {"y": random.normal(np.cumsum(random.normal(0.01, 0.3, steps)), 0.7)}


def regression(random: Generator, rows: int, outcome: Callable[[Any], Any]) -> Columns:
    x = random.normal(size=(20, rows)).round(5)
    y = outcome(random.normal(0, 0.3, len(x)) @ x - 0.5)
    return {"y": y} | {f"x{k + 1}": column for k, column in enumerate(x)}


def tall_logistic(random: Generator, rows: int) -> Columns:
    return regression(random, rows, lambda eta: random.logistic(eta) > 0)


def tall_probit(random: Generator, rows: int) -> Columns:
    return regression(random, rows, lambda eta: random.normal(eta) > 0)


def tall_poisson(random: Generator, rows: int) -> Columns:
    return regression(random, rows, lambda eta: random.poisson(np.exp(eta)))


def tall_student(random: Generator, rows: int) -> Columns:
    return regression(random, rows, lambda eta: eta + random.standard_t(4, rows))


@dataclass(frozen=True)
class Case:
    simulate: Callable[[Generator, int], Columns]
    size: int

    @property
    def name(self) -> str:
        return self.simulate.__name__

    @property
    def programs(self) -> list[Path]:
        return sorted((MODELS / "structured").glob(f"{self.name}.*"))

    def write_table(self, folder: Path, scale: float) -> Path:
        columns = self.simulate(np.random.default_rng(5), max(round(scale * self.size), 1))
        path, cells = folder / f"{self.name}.csv", np.column_stack(list(columns.values()))
        np.savetxt(path, cells, "%.10g", ",", header=",".join(columns), comments="")
        return path


COMPARISONS: dict[Case, Specialist] = {
    Case(nested, 50): RPackage(
        "lme4",
        "lmer(y ~ x + (1 | district) + (1 | school) + (1 | room), d)",
        "c(slope = fixef(m)[[2]], sigma = sigma(m), sds(VarCorr(m)))",
    ),
    Case(binomial_slopes, 1500): RPackage(
        "glmmTMB",
        "glmmTMB(cbind(y, sown - y) ~ dose + (dose | batch), d, binomial)",
        "c(slope = fixef(m)$cond[[2]], spread. = unname(sqrt(diag(VarCorr(m)$cond$batch))))",
    ),
    Case(crossed_counts, 600): RPackage(
        "glmmTMB",
        "glmmTMB(y ~ x + offset(log(hours)) + (1 | site) + (1 | species), d, nbinom2)",
        "c(slope = fixef(m)$cond[[2]], shape = sigma(m), sds(VarCorr(m)$cond))",
    ),
    Case(additive_counts, 15_000): RPackage(
        "mgcv",
        "bam(y ~ x + s(heat, bs = 'ps', k = 25) + s(wind, bs = 'ps', k = 15), poisson, d)",
        "c(slope = coef(m)[[2]])",
    ),
    Case(trend, 3000): KalmanFilter(
        {"level": "local linear trend"},
        {"sigma": "sigma2.irregular", "sd_level": "sigma2.level", "sd_rate": "sigma2.trend"},
    ),
    Case(autoregression, 4000): KalmanFilter(
        {"irregular": True, "autoregressive": 1},
        {"sigma": "sigma2.irregular", "step": "sigma2.ar", "keep": "ar.L1", "slope": "beta.x"},
    ),
    Case(kriging, 400): Kriging(),
}
GROWTHS = [Case(growing_groups, 200), Case(growing_chain, 2000)]
# R has no Student-t regression of its own, so that case has no family.
TALL = {
    Case(tall_logistic, 1_000_000): "binomial",
    Case(tall_probit, 1_000_000): "binomial('probit')",
    Case(tall_poisson, 1_000_000): "poisson",
    Case(tall_student, 1_000_000): None,
}
