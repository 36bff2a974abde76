"""Compares draws with exact answers, in Monte Carlo standard errors.

An error is a standard deviation over the root of an ESS. The standard deviation is the greater of
the exact one and the draws' own. Draws that miss a rare far region understate it, and draws that
visit one more often than usual raise their own, so neither is accused for its luck alone.

That leaves the moments of a heavy tail loosely tested, so the share of draws in the outer 1% of
each unknown is tested too, by a likelihood ratio. Missing that much is caught from an ESS of 1,000.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from bench.posteriors.laws import Answer
from bench.problem import Array
from bench.scoring import Draws, effective_size

Z_LIMIT = 4.5
# The share of posteriors on which an exact sampler passes that limit; see bench.posteriors.chance.
CHANCE = 1e-4


class Score(NamedTuple):
    label: str
    statistic: str
    z: float
    got: float
    exact: float

    def __str__(self) -> str:
        figures = f"{self.got:.5g}, not {self.exact:.5g} (z = {self.z:.1f})"
        return f"the {self.statistic} of {self.label} is {figures}"


def z_of_average(values: Array, exact: float, variance: float, size: float) -> float:
    gap, spread = values.mean() - exact, max(variance, values.var())
    if not spread > 0:
        return 0.0 if gap == 0 else np.inf
    return float(gap / np.sqrt(spread / size))


def z_of_share(share: float, exact: float, size: float) -> float:
    divergence = rel_entr(share, exact) + rel_entr(1 - share, 1 - exact)
    return float(np.sign(share - exact) * np.sqrt(2 * size * max(divergence, 0)))


def scores_of(label: str, chains: Array, answer: Answer, size: float) -> Iterator[Score]:
    mean, variance = answer.mean, answer.variance
    yield Score(label, "mean", z_of_average(chains, mean, variance, size), chains.mean(), mean)
    if np.isin(chains, (0, 1)).all():
        # An indicator's variance follows from its mean.
        return
    squares = (chains - mean) ** 2
    of_squares = effective_size(squares) or size
    z = z_of_average(squares, variance, answer.fourth - variance**2, of_squares)
    yield Score(label, "variance", z, squares.mean(), variance)
    for sign, name, tail in (
        (-1, "lower tail", answer.lower_tail),
        (1, "upper tail", answer.upper_tail),
    ):
        if tail:
            cut, exact = tail
            is_beyond = (sign * chains > sign * cut).astype(float)
            # A few visits say little of how long a visit lasts, so the least ESS is taken.
            least = min(size, of_squares, effective_size(is_beyond) or size)
            yield Score(
                label, name, z_of_share(is_beyond.mean(), exact, least), is_beyond.mean(), exact
            )


def judge(draws: Draws, answers: Mapping[str, Answer]) -> list[Score]:
    """Both are keyed by label."""
    if broken := [label for label in answers if not np.isfinite(draws[label]).all()]:
        return [Score(label, "mean", np.inf, np.nan, answers[label].mean) for label in broken]
    sizes = {label: effective_size(draws[label]) for label in answers}
    # A value that never moved has no ESS of its own, and is given the least of the others.
    least = min(filter(None, sizes.values()), default=1.0)
    return [
        score
        for label, answer in answers.items()
        for score in scores_of(label, draws[label], answer, sizes[label] or least)
    ]


def misses(scores: list[Score]) -> list[Score]:
    """Those past the limit, the worst first."""
    return sorted((s for s in scores if abs(s.z) > Z_LIMIT), key=lambda score: -abs(score.z))
