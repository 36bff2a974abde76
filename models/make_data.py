"""Writes the examples' synthetic data again. Each function holds the true values."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path
from random import Random

Rows = Iterator[tuple[object, ...]]


def poisson(random: Random, rate: float) -> int:
    count, time = 0, random.expovariate(rate)
    while time < 1:
        count, time = count + 1, time + random.expovariate(rate)
    return count


def orders(random: Random) -> Rows:
    yield "order", "price", "discounted", "returned"
    for number in range(200):
        price = round(random.lognormvariate(4.2, 0.6), 2)
        discounted = int(random.random() < 0.3)
        logit = -1.2 + 0.9 * (price - 80) / 100 + 0.5 * discounted
        yield 1001 + number, price, discounted, int(random.random() < 1 / (1 + math.exp(-logit)))


def clinics(random: Random) -> Rows:
    yield "clinic", "walk_in", "Wait (minutes)"
    names = "Ash Beech Birch Cedar Elm Hazel Holly Larch Maple Oak Rowan Willow"
    for clinic in names.split():
        level = random.gauss(3, 0.3)
        for _ in range(random.choice([2, 4, 8, 25])):
            walk_in = int(random.random() < 0.4)
            yield clinic, walk_in, round(random.lognormvariate(level + 0.4 * walk_in, 0.5), 1)


def signups(random: Random) -> Rows:
    yield "day", "form", "visitors", "signups"
    for day in range(1, 15):
        for form, rate in ("Long", 0.08), ("Short", 0.095):
            visitors = random.randint(150, 300)
            yield day, form, visitors, sum(random.random() < rate for _ in range(visitors))


def bearings(random: Random) -> Rows:
    yield "load", "hours", "failed"
    for load in [8, 10, 12, 15] * 15:
        life = random.weibullvariate(math.exp(7 - 3 * math.log(load / 10)), 1.5)
        yield load, round(min(life, 1500), 1), int(life < 1500)


def demand(random: Random) -> Rows:
    yield "celsius", "sold"
    for _ in range(120):
        celsius = round(random.gauss(20, 5), 1)
        rate = random.gammavariate(8, math.exp(3.5 + 0.07 * (celsius - 20)) / 8)
        yield celsius, poisson(random, rate)


def outage(random: Random) -> Rows:
    yield "day", "failures"
    for day in range(1, 61):
        yield day, poisson(random, 2 if day <= 38 else 5)


if __name__ == "__main__":
    for make in orders, clinics, signups, bearings, demand, outage:
        path = Path(__file__).parent / make.__name__ / f"{make.__name__}.csv"
        with path.open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(make(Random(1)))
