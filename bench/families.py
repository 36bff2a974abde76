"""Seeded data, with every row distinct, for eleven common families of model.

Each function returns the data of the program of its name, and the number of unconstrained values.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from bench.problem import Array

Made = tuple[dict[str, Any], int]
SLOPES = np.array([0.5, -0.4, 0.3, 0.1])


def predictors(random: Generator, rows: int) -> tuple[dict[str, Any], Array]:
    """Also returns the linear predictor."""
    x = random.normal(size=(rows, len(SLOPES)))
    return {"K": len(SLOPES), "X": x}, x @ SLOPES


def distinct_pairs(random: Generator, rows: int) -> tuple[int, Any, Any]:
    """Half the cells of a square table: its side, and their rows and columns from zero."""
    side = int(np.ceil(np.sqrt(2 * rows)))
    return side, *np.divmod(random.choice(side**2, rows, replace=False), side)


def count(random: Generator, rows: int) -> Made:
    data, linear = predictors(random, rows)
    exposure = random.uniform(0.5, 5, rows)
    y = random.poisson(exposure * np.exp(1 + linear) * random.gamma(3, 1 / 3, rows))
    return data | {"exposure": exposure, "y": y}, len(SLOPES) + 2


def ordinal(random: Generator, rows: int) -> Made:
    data, linear = predictors(random, rows)
    cuts = [-1.5, -0.5, 0.5, 1.5]
    y = np.digitize(random.logistic(linear), cuts) + 1
    return data | {"C": len(cuts) + 1, "y": y}, len(SLOPES) + len(cuts)


def categorical(random: Generator, rows: int) -> Made:
    data, _ = predictors(random, rows)
    options = 4
    y = random.gumbel(data["X"] @ random.normal(0, 0.5, (len(SLOPES), options))).argmax(axis=1) + 1
    return data | {"C": options, "y": y}, (len(SLOPES) + 1) * (options - 1)


def proportion(random: Generator, rows: int) -> Made:
    data, linear = predictors(random, rows)
    mean = 1 / (1 + np.exp(-linear))
    return data | {"y": random.beta(20 * mean, 20 * (1 - mean))}, len(SLOPES) + 2


def crossed(random: Generator, rows: int) -> Made:
    side, subject, item = distinct_pairs(random, rows)
    x, effects = random.normal(size=rows), random.normal(0, 0.7, (2, side))
    y = (random.logistic(0.3 + 0.5 * x + effects[0, subject] + effects[1, item]) > 0).astype(int)
    data = {"S": side, "I": side, "subject": subject + 1, "item": item + 1, "x": x, "y": y}
    return data, 2 * side + 4


def factors(random: Generator, rows: int) -> Made:
    side, user, item = distinct_pairs(random, rows)
    taste, loading = random.normal(size=(2, side, 3))
    y = random.normal(3 + 0.5 * (taste[user] * loading[item]).sum(axis=1), 0.5)
    data = {"U": side, "I": side, "D": 3, "user": user + 1, "item": item + 1, "y": y}
    return data, taste.size + loading.size + 3


def volatility(random: Generator, rows: int) -> Made:
    deviation = random.normal(0, 0.25, rows)
    for t in range(1, rows):
        deviation[t] += 0.95 * deviation[t - 1]
    return {"y": random.normal(0, np.exp((deviation - 1) / 2))}, rows + 3


def regimes(random: Generator, rows: int) -> Made:
    states = 3
    state = random.choice(states, rows, p=[0.9, 0.05, 0.05]).cumsum() % states
    return {"K": states, "y": random.normal(2 * state - 2, 0.7)}, states * (states + 1)


def curve(random: Generator, rows: int) -> Made:
    dose = random.lognormal(size=rows)
    return {"dose": dose, "y": 1 + 4 / (1 + (1.5 / dose) ** 2) + random.standard_t(4, rows) / 3}, 5


def kalman(random: Generator, rows: int) -> Made:
    series = 3
    state = random.normal(size=(rows, series))
    for t in range(1, rows):
        state[t] += 0.7 * state[t - 1]
    return {"K": series, "y": random.normal(state)}, series * (series + 2) + 12


def panel(random: Generator, rows: int, states: int = 6) -> Made:
    """Each subject has five visits, and up to one variable is missing at each."""
    numbers = range(1, states + 1)
    cells = [(4, i, 1, 0) for i in numbers]
    cells += [(1, i, j, 2 * (i == j)) for i in numbers for j in numbers]
    cells += [(2, i, j, int(i == j)) for i in numbers for j in numbers if j <= i]
    cells += [(3, i, i, 1) for i in numbers]
    table = [[*place, number, form] for number, (*place, form) in enumerate(cells, 1)]
    subject = np.arange(rows) // 5 + 1
    subjects = int(subject[-1])
    data = {"K": states, "S": subjects, "P": len(table), "E": len(table), "table": table}
    visits = {
        "subject": subject,
        "gap": random.uniform(0.2, 2, rows),
        "seen": states - random.integers(2, size=rows),
        "which": random.permuted(np.tile(numbers, (rows, 1)), axis=1),
        "y": random.normal(size=(rows, states)),
    }
    return data | visits, len(table) + subjects * states


FAMILIES: list[Callable[[Generator, int], Made]] = [
    count,
    ordinal,
    categorical,
    proportion,
    crossed,
    factors,
    volatility,
    regimes,
    curve,
    kalman,
    panel,
]
