"""The random choices that go into a model: its sizes, its data's units, its priors and spelling.

A prior is written into the program and given to the quadrature in one place, from the same numbers.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from bench.posteriors.gaussian import Normal
from bench.posteriors.program import Distribution, Program, Spelling
from bench.posteriors.quadrature import Given, Unknown
from bench.problem import Array

T = TypeVar("T")

# An unscaled prior is one of a beginner's defaults, whatever the data's units.
ATTITUDES = {"sensible": 9, "vague": 5, "tight": 2, "unscaled": 4}
FORMS = ("centred", "non-centred", "offset")

# Log densities up to a constant, of a positive x.
POSITIVE: dict[str, Callable[..., Array]] = {
    "half_normal": lambda x, scale: -((x / scale) ** 2) / 2,
    "half_cauchy": lambda x, scale: -np.log1p((x / scale) ** 2),
    "half_student_t": lambda x, nu, scale: -(nu + 1) / 2 * np.log1p((x / scale) ** 2 / nu),
    "exponential": lambda x, rate: -rate * x,
    "lognormal": lambda x, mean, sd: -(((np.log(x) - mean) / sd) ** 2) / 2 - np.log(x),
    "gamma": lambda x, shape, rate: (shape - 1) * np.log(x) - rate * x,
    "inv_gamma": lambda x, shape, scale: -(shape + 1) * np.log(x) - scale / x,
}


@dataclass
class Model:
    """What a family gives the quadrature."""

    unknowns: Sequence[Unknown]
    given: Given


def rounded(value: float) -> float:
    return float(f"{value:.2g}")


def between(
    label: str | None,
    low: float,
    high: float,
    log_density: Callable[[Array], Array] = np.zeros_like,
) -> Unknown:
    """An unknown in an interval, on the logit scale."""

    def value(u: Array) -> Array:
        # The prior leaves no mass where this stops short of the end.
        share: Array = 1 / (1 + np.exp(-np.minimum(u, 30)))
        return low + (high - low) * share

    def log_prior(u: Array) -> Array:
        logs: Array = log_density(value(u)) - np.logaddexp(0, u) - np.logaddexp(0, -u)
        return logs

    return Unknown(label, value, log_prior, (-5, 5))


class Author:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.unit = self.log_uniform(0.01, 100) if self.chance(0.6) else 1.0
        distance = self.pick({0.0: 3, self.log_uniform(1, 10): 4, self.log_uniform(10, 100): 3})
        self.offset = self.unit * distance * self.pick({1: 4, -1: 1})

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, weights: Mapping[T, float]) -> T:
        shares = np.array(list(weights.values()), float)
        return list(weights)[self.rng.choice(len(shares), p=shares / shares.sum())]

    def one_of(self, *options: T) -> T:
        return options[self.rng.integers(len(options))]

    def log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.rng.random())

    def size(self, low: int, usual: int, high: int) -> int:
        """From low to usual, and one time in eight from there to high."""
        ends = (usual, high) if self.chance(1 / 8) else (low, usual)
        return round(self.log_uniform(*ends))

    def spread(self) -> float:
        """A true scale of latent values, in units of the noise. One in five is near zero."""
        return self.log_uniform(0.003, 0.1) if self.chance(0.2) else self.log_uniform(0.2, 10)

    def measured(self, values: Array, unit: float | None = None) -> Array:
        """Rounded as data are, but finely enough to leave no ties."""
        return values.round(5 - int(np.floor(np.log10(unit or self.unit))))

    def start(self, forms: Sequence[str] = ("",), is_stan: bool | None = None) -> Program:
        is_stan = self.chance(0.55) if is_stan is None else is_stan
        notation = self.pick({"tilde": 2, "lpdf": 1, "by hand": 1}) if is_stan else "tilde"
        weights = {"": 1, "centred": 5, "non-centred": 3, "offset": 2 * is_stan}
        form = self.pick({form: weights[form] for form in forms})
        self.program = Program(Spelling(is_stan, notation, self.chance(0.3), form))
        return self.program

    def location_prior(self, centre: float, spread: float) -> Normal:
        """For a value that is within about spread of centre."""
        match self.pick(ATTITUDES):
            case "sensible":
                sd = rounded(spread * self.one_of(2, 5, 10))
                return Normal(float(f"{round(centre / sd) * sd:.6g}"), sd)
            case "vague":
                return Normal(0, rounded((abs(centre) + spread) * self.one_of(10, 100, 1000)))
            case "tight":
                mean = centre + spread * self.rng.normal() / 2
                return Normal(float(f"{mean:.5g}"), rounded(spread * self.one_of(0.05, 0.2)))
        return Normal(0, self.one_of(1, 5, 10))

    def location(self, name: str, centre: float, spread: float) -> Normal:
        prior = self.location_prior(centre, spread)
        self.program.parameter(name, ("normal", *prior))
        return prior

    def positive(self, name: str, prior: Distribution, typical: float) -> Unknown:
        """The axis spans the prior's own scale and the typical value that the data suggest."""
        self.program.parameter(name, prior, bounds="lower=0")
        return on_log_scale(name, prior, typical)

    def scale(self, name: str, typical: float) -> Unknown:
        """A standard deviation, which its author expects to be of about the typical size."""
        attitude = self.pick(ATTITUDES)
        factors = {"sensible": (1, 2.5, 5), "vague": (30, 100), "tight": (0.1, 0.3)}
        if attitude == "unscaled":
            width = self.one_of(1.0, 1.0, 2.5, 5.0)
        else:
            width = rounded(typical * self.one_of(*factors[attitude]))
        log_sd = self.one_of(*{"vague": (3, 4), "tight": (0.25, 0.5, 1)}.get(attitude, (1, 2)))
        log_normal = round(float(np.log(typical if attitude == "vague" else width)), 1), log_sd
        tiny = self.one_of(0.001, 0.01, 0.1)
        conjugate = {"vague": (tiny, tiny), "unscaled": (1, 1)}.get(
            attitude, (2, rounded(width**2))
        )
        plain: dict[Distribution, float] = {
            ("half_normal", width): 4,
            ("half_cauchy", width): 3,
            ("half_student_t", 3, width): 1,
            ("exponential", rounded(1 / width)): 3,
            ("lognormal", *log_normal): 3,
        }
        match self.pick({"plain": 14, "uniform": 2, "precision": 2, "variance": 1, "log": 2}):
            case "plain":
                return self.positive(name, self.pick(plain), typical)
            case "uniform":
                return self.uniform(name, rounded(typical * self.one_of(20, 100, 1000)))
            case "precision":
                self.program.parameter(f"{name}_precision", ("gamma", *conjugate), "", "lower=0")
                self.program.define(name, f"inv_sqrt({name}_precision)")
                return on_log_scale(name, ("gamma", *conjugate), typical, power=-2)
            case "variance":
                self.program.parameter(f"{name}_squared", ("inv_gamma", *conjugate), "", "lower=0")
                self.program.define(name, f"sqrt({name}_squared)")
                return on_log_scale(name, ("inv_gamma", *conjugate), typical, power=2)
        self.program.parameter(f"log_{name}", ("normal", *log_normal))
        self.program.define(name, f"exp(log_{name})")
        return on_log_scale(name, ("lognormal", *log_normal), typical)

    def uniform(self, name: str, high: float) -> Unknown:
        self.program.parameter(name, ("uniform", 0, high), bounds=f"lower=0, upper={high:.12g}")
        return replace(between(f"log {name}", 0, high), span=(-11, 3))


def on_log_scale(name: str, prior: Distribution, typical: float, power: int = 1) -> Unknown:
    """The prior is that of the unknown to the given power."""
    kind, arguments = prior[0], [float(argument) for argument in prior[1:]]
    if kind == "lognormal":
        bulk = arguments[0]
    else:
        bulk = np.log(arguments[-1]) * (-1 if kind in ("exponential", "gamma") else 1) / power
    low, high = sorted([bulk, np.log(typical)])

    def log_prior(u: Array) -> Array:
        return POSITIVE[kind](np.exp(power * u), *arguments) + power * u

    # A scale may have to explain a location's distance from its prior, so the span goes higher.
    return Unknown(f"log {name}", np.exp, log_prior, (low - 3, high + 6))
