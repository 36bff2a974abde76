"""Writes scalar_values.tsv: the value and slopes of each scalar function and distribution.

Run it with mpmath installed, after a change to the definitions or points beside it.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import mpmath as mp
from exact_distributions import DISTRIBUTIONS, Number, Point, Tails
from exact_functions import FUNCTIONS

mp.mp.dps = 110
STEP = mp.mpf(10) ** -25


def slope(function: Callable[..., Number], point: Sequence[Number], i: int) -> Number:
    step = STEP * (abs(point[i]) or 1)
    ends = [function(*point[:i], point[i] + side * step, *point[i + 1 :]) for side in (1, -1)]
    return (ends[0] - ends[1]) / (2 * step)


def rows(call: str, function: Callable[..., Number], points: Sequence[Point]) -> Iterator[str]:
    yield call
    for point in points:
        exact = [x if isinstance(x, int) else mp.mpf(x) for x in point]
        try:
            results = [function(*exact)]
        except NotImplementedError:
            continue
        reals = [i for i, x in enumerate(point) if isinstance(x, float)]
        results += [slope(function, exact, i) if mp.isfinite(results[0]) else 0 for i in reals]
        yield f"\t{' '.join(map(repr, point))}\t{' '.join(f'{float(x):.13g}' for x in results)}"


def log_of(density: Callable[..., Number], *point: Number) -> Number:
    # A mass within rounding of 1 needs the digits of its distance from 1.
    with mp.workdps(400 if abs(density(*point) - 1) < 1e-30 else mp.mp.dps):
        return mp.log(density(*point))


def log_tail(tails: Callable[..., Tails], side: int, *point: Number) -> Number:
    both = tails(*point)
    return mp.log(both[side]) if both[side] < 0.5 else mp.log1p(-both[1 - side])


def blanks(count: int) -> str:
    return ", ".join(["{}"] * count)


def table() -> Iterator[str]:
    for name, family in DISTRIBUTIONS.items():
        points = [
            tuple(x if kind == "i" else float(x) for kind, x in zip(family.types, p, strict=True))
            for p in family.points
        ]
        arguments = f"({{}} | {blanks(len(family.types) - 1)})" if family.types[1:] else "({})"
        density = "lpmf" if family.types[0] == "i" else "lpdf"
        yield from rows(f"{name}_{density}{arguments}", partial(log_of, family.density), points)
        if family.tails:
            tails = cache(family.tails)
            for side, tail in enumerate(["lcdf", "lccdf"]):
                yield from rows(f"{name}_{tail}{arguments}", partial(log_tail, tails, side), points)
    for name, (function, given) in FUNCTIONS.items():
        yield from rows(
            name if "{" in name else f"{name}({blanks(len(given[0]))})", function, given
        )


if __name__ == "__main__":
    lines = [
        "# Written by scalar_values.py. A call; then arguments, and the value and slopes.",
        *table(),
    ]
    Path(__file__).with_suffix(".tsv").write_text("\n".join(lines) + "\n")
