"""Distributions of one quantity, vectorised over the nodes of a grid, and their mixtures."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bench.problem import Array


class Family(NamedTuple):
    """A family with two parameters. Its moments are the mean and the next three central ones."""

    moments: Callable[[Array, Array], tuple[Array, Array, Array, Array]]
    draw: Callable[[Generator, Array, Array], Array]


def beta_moments(a: Array, b: Array) -> tuple[Array, Array, Array, Array]:
    """By the recurrence for the central moments of a Pearson distribution."""
    total = a + b
    spread, lean = a * b / total**2, (b - a) / total
    second = spread / (total + 1)
    third = 2 * lean * second / (total + 2)
    return a / total, second, third, 3 * (lean * third + spread * second) / (total + 3)


def gamma_moments(shape: Array, rate: Array) -> tuple[Array, Array, Array, Array]:
    variance = shape / rate**2
    return shape / rate, variance, 2 * variance / rate, 3 * variance**2 * (1 + 2 / shape)


NORMAL = Family(
    lambda mean, variance: (mean, variance, 0 * mean, 3 * variance**2),
    lambda rng, mean, variance: rng.normal(mean, np.sqrt(variance)),
)
UNIFORM = Family(
    lambda low, width: (low + width / 2, width**2 / 12, 0 * low, width**4 / 80),
    lambda rng, low, width: rng.uniform(low, low + width),
)
BETA = Family(beta_moments, lambda rng, a, b: rng.beta(a, b))
GAMMA = Family(gamma_moments, lambda rng, shape, rate: rng.gamma(shape, 1 / rate))


class Law(NamedTuple):
    family: Family
    first: Array | float
    second: Array | float


def point(value: Array) -> Law:
    return Law(NORMAL, value, 0.0)


class Answer(NamedTuple):
    """The exact posterior of one quantity. Each tail is a value and the probability beyond it."""

    mean: float
    variance: float
    fourth: float
    lower_tail: tuple[float, float] | None = None
    upper_tail: tuple[float, float] | None = None


@dataclass
class Mixture:
    """Its weights sum to one."""

    weights: Array
    family: Family
    first: Array
    second: Array

    def answer(self) -> Answer:
        means, second, third, fourth = self.family.moments(self.first, self.second)
        # Measuring from one component leaves a constant with a variance of exactly zero.
        origin = means[self.weights.argmax()]
        mean = origin + self.weights @ (means - origin)
        gap = means - mean
        square = gap * gap
        fourth = fourth + 4 * third * gap + (6 * second + square) * square
        return Answer(
            float(mean), float(self.weights @ (second + square)), float(self.weights @ fourth)
        )

    def restricted(self, is_kept: NDArray[np.bool_]) -> "Mixture":
        weights = self.weights * is_kept
        return replace(self, weights=weights / weights.sum())

    def draw(self, rng: Generator, count: int) -> Array:
        chosen = rng.choice(len(self.weights), count, p=self.weights)
        return self.family.draw(rng, self.first[chosen], self.second[chosen])
