"""Writes the gallery's simulated data again. A function's keywords are its model's true values."""

import csv
import math
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from pathlib import Path
from random import Random

Rows = Iterator[tuple[object, ...]]
Vector = tuple[float, ...]


def poisson(random: Random, rate: float) -> int:
    count, time = 0, random.expovariate(rate)
    while time < 1:
        count, time = count + 1, time + random.expovariate(rate)
    return count


def bernoulli_logit(random: Random, logit: float) -> int:
    return int(random.random() < 1 / (1 + math.exp(-logit)))


def orders(
    random: Random, *, base: float = -1.2, per_100: float = 0.9, discount: float = 0.5
) -> Rows:
    yield "order", "price", "discounted", "returned"
    for number in range(200):
        price = round(random.lognormvariate(4.2, 0.6), 2)
        discounted = int(random.random() < 0.3)
        logit = base + per_100 * (price - 80) / 100 + discount * discounted
        yield 1001 + number, price, discounted, bernoulli_logit(random, logit)


def clinics(
    random: Random,
    *,
    typical: float = 3,
    spread: float = 0.3,
    walk_in_effect: float = 0.4,
    sigma: float = 0.5,
) -> Rows:
    yield "clinic", "walk_in", "Wait (minutes)"
    names = "Ash Beech Birch Cedar Elm Hazel Holly Larch Maple Oak Rowan Willow"
    for clinic in names.split():
        level = random.gauss(typical, spread)
        for _ in range(random.choice([2, 4, 8, 25])):
            walk_in = int(random.random() < 0.4)
            wait = random.lognormvariate(level + walk_in_effect * walk_in, sigma)
            yield clinic, walk_in, round(wait, 1)


def signups(random: Random, *, rate: Vector = (0.08, 0.095)) -> Rows:
    yield "day", "form", "visitors", "signups"
    for day in range(1, 15):
        for form, chance in zip(("Long", "Short"), rate, strict=True):
            visitors = random.randint(150, 300)
            yield day, form, visitors, sum(random.random() < chance for _ in range(visitors))


def bearings(
    random: Random, *, shape: float = 1.5, log_life: float = 7, load_power: float = -3
) -> Rows:
    yield "load", "hours", "failed"
    for load in [8, 10, 12, 15] * 15:
        life = random.weibullvariate(math.exp(log_life + load_power * math.log(load / 10)), shape)
        yield load, round(min(life, 1500), 1), int(life < 1500)


def demand(random: Random, *, alpha: float = 3.5, beta: float = 0.07, phi: float = 8) -> Rows:
    yield "celsius", "sold"
    for _ in range(120):
        celsius = round(random.gauss(20, 5), 1)
        rate = random.gammavariate(phi, math.exp(alpha + beta * (celsius - 20)) / phi)
        yield celsius, poisson(random, rate)


def outage(random: Random, *, last_good_day: int = 38, before: float = 2, after: float = 5) -> Rows:
    yield "day", "failures"
    for day in range(1, 61):
        yield day, poisson(random, before if day <= last_good_day else after)


def rents(
    random: Random,
    *,
    base: float = 900,
    per_m2: float = 11,
    premium: Vector = (0, 120, 260),
    sigma: float = 60,
) -> Rows:
    yield "district", "area", "rent"
    for _ in range(90):
        district, area = random.randrange(3), random.randint(25, 110)
        noise = random.gauss(0, sigma) / math.sqrt(random.gammavariate(2, 0.5))
        rent = base + per_m2 * (area - 60) + premium[district] + noise
        yield ("Outskirts", "Riverside", "Centre")[district], area, round(rent)


def trials(random: Random, *, overall: float = -0.3, spread: float = 0.2) -> Rows:
    yield "trial", "log_odds_ratio", "se"
    for number in range(1, 15):
        se = round(random.uniform(0.08, 0.4), 2)
        yield f"T{number:02}", round(random.gauss(random.gauss(overall, spread), se), 2), se


def seedlings(
    random: Random, *, typical: Vector = (5, 2), spread: Vector = (1, 0.5), sigma: float = 0.6
) -> Rows:
    yield "plant", "week", "height"
    for plant in range(1, 21):
        shared, own = random.gauss(0, 1), random.gauss(0, 1)
        start = typical[0] + spread[0] * shared
        growth = typical[1] + spread[1] * (0.6 * shared + 0.8 * own)
        for week in range(6):
            yield plant, week, round(random.gauss(start + growth * week, sigma), 1)


def ratings(
    random: Random, *, cut: Vector = (-1.5, 0, 1.6), effect: Vector = (0, 0.5, 1.2)
) -> Rows:
    yield "plan", "rating"
    for plan in [0, 1, 2] * 60:
        uniform = random.random()
        mood = effect[plan] + math.log(uniform / (1 - uniform))
        rating = ("Poor", "Fair", "Good", "Excellent")[sum(mood > edge for edge in cut)]
        yield ("Free", "Plus", "Premium")[plan], rating


def catches(
    random: Random, *, not_fishing: float = 0.35, base: float = -0.3, bait_effect: float = 0.7
) -> Rows:
    yield "hours", "live_bait", "fish"
    for _ in range(150):
        hours, bait = random.randint(1, 8), random.randrange(2)
        fish = poisson(random, hours * math.exp(base + bait_effect * bait))
        yield hours, bait, 0 if random.random() < not_fishing else fish


def parcels(
    random: Random,
    *,
    share: Vector = (0.65, 0.35),
    centre: Vector = (1.2, 3.4),
    spread: Vector = (0.3, 0.5),
) -> Rows:
    yield ("kilograms",)
    for _ in range(80):
        kind = int(random.random() > share[0])
        yield (round(random.gauss(centre[kind], spread[kind]), 2),)


def lake(random: Random, *, drift: float = 0.15, noise: float = 0.2) -> Rows:
    yield "week", "metres"
    level = 12.0
    for week in range(64):
        level += random.gauss(0, drift)
        metres = round(random.gauss(level, noise), 2)
        yield date(2024, 1, 1) + timedelta(weeks=week), metres if week < 60 else ""


def doses(
    random: Random, *, placebo: float = 2, most: float = 10, half_dose: float = 15, sigma: float = 1
) -> Rows:
    yield "dose", "response"
    for dose in [0, 5, 10, 20, 40, 80, 160] * 8:
        yield dose, round(random.gauss(placebo + most * dose / (half_dose + dose), sigma), 1)


def quiz(
    random: Random, *, spread: float = 1.2, difficulty: Vector = (-1.5, -0.8, -0.3, 0, 0.6, 1.4)
) -> Rows:
    yield "pupil", "question", "correct"
    for pupil in range(1, 51):
        ability = random.gauss(0, spread)
        for question, hardness in zip("ABCDEF", difficulty, strict=True):
            yield pupil, question, bernoulli_logit(random, ability - hardness)


def traffic(random: Random, *, sigma: float = 0.25) -> Rows:
    yield "hour", "minutes"
    for _ in range(120):
        hour = round(random.uniform(5, 22), 1)
        rush = math.exp(-(((hour - 8.5) / 2) ** 2)) + 0.8 * math.exp(-(((hour - 17) / 2.5) ** 2))
        yield hour, round(random.lognormvariate(3 + rush, sigma), 1)


def soil(
    random: Random, *, mean_ph: float = 6.5, size: float = 0.5, reach: float = 8, noise: float = 0.1
) -> Rows:
    yield "metres", "ph"
    # Many waves of random frequency and phase add up to a draw of the Gaussian process.
    waves = [(random.gauss(0, 1 / reach), random.uniform(0, math.tau)) for _ in range(200)]
    for metres in sorted(random.sample(range(100), 30)):
        field = sum(math.cos(frequency * metres + phase) for frequency, phase in waves)
        yield metres, round(random.gauss(mean_ph + size * math.sqrt(2 / 200) * field, noise), 2)


def residents(
    random: Random, *, hazard: Vector = (0.05, 0.1, 0.25), male_effect: float = 0.4
) -> Rows:
    yield "sex", "entry_age", "exit_age", "died"
    for _ in range(300):
        is_male, entry = random.random() < 0.4, round(random.uniform(65, 88), 1)
        age, left = entry, random.expovariate(math.exp(male_effect * is_male))
        for rate, end in zip(hazard, (75, 85, math.inf), strict=True):
            years = min(left / rate, max(end - age, 0))
            age, left = age + years, left - years * rate
        last = entry + random.uniform(2, 12)
        yield "M" if is_male else "F", entry, round(min(age, last), 2), int(age < last)


def assays(
    random: Random,
    *,
    immune_at_40: float = 0.2,
    per_decade: float = 0.6,
    level: Vector = (1, 3.5),
    spread: Vector = (0.6, 0.8),
) -> Rows:
    yield "age", "titre"
    for _ in range(250):
        age = random.randint(5, 80)
        odds = math.exp(immune_at_40 + per_decade * (age - 40) / 10)
        kind = int(random.random() < odds / (1 + odds))
        yield age, round(random.lognormvariate(level[kind], spread[kind]), 2)


def visits(random: Random, *, start: float = 8, drift: float = 0.04, sigma: float = 0.05) -> Rows:
    yield "month", "visits"
    level = start
    for month in range(60):
        season = -0.3 * math.cos(math.tau * month / 12) + 0.1 * math.sin(math.tau * month / 4)
        count = round(random.lognormvariate(level + season, sigma))
        yield f"{2020 + month // 12}-{month % 12 + 1:02}", count
        level += random.gauss(0, drift)


DISTRICTS = [f"{row}{column}" for row in "ABCDEF" for column in range(1, 7)]


def asthma(random: Random, *, base: float = 0, per_smoke: float = 0.2) -> Rows:
    yield "district", "expected", "smoke", "admissions"
    for place, district in enumerate(DISTRICTS):
        expected, smoke = round(random.uniform(20, 120), 1), round(random.gauss(0, 1), 2)
        risk = random.gauss(0.4 * math.cos(place // 6 * 0.63) * math.sin(place % 6 * 0.5), 0.1)
        rate = expected * math.exp(base + per_smoke * smoke + risk)
        yield district, expected, smoke, poisson(random, rate)


def borders() -> Rows:
    yield "left", "right"
    for place, district in enumerate(DISTRICTS):
        neighbours = [place + 1] * (place % 6 < 5) + [place + 6] * (place < 30)
        yield from ((district, DISTRICTS[other]) for other in neighbours)


def tables(make: Callable[[Random], Rows]) -> dict[str, Rows]:
    """Those of a model, by their file names."""
    found = {f"{make.__name__}.csv": make(Random(1))}
    return found | {"borders.csv": borders()} if make is asthma else found


GALLERY: list[Callable[[Random], Rows]] = [
    *(bearings, catches, clinics, demand, doses, lake, orders, outage, parcels),
    *(quiz, ratings, rents, seedlings, signups, soil, traffic, trials),
    *(assays, asthma, residents, visits),
]

if __name__ == "__main__":
    for make in GALLERY:
        for name, rows in tables(make).items():
            with (Path(__file__).parent / make.__name__ / name).open("w", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows(rows)
