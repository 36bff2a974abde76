"""Integrates a posterior over up to three unknowns, given that the rest is known in closed form.

The rule is the trapezoid rule on an even lattice, whose error falls exponentially with the step
for a smooth density that vanishes at both ends. Each unknown is made unbounded, and its axis is
stretched exponentially outside the span in which the prior or the data have features, so that a
long plateau costs few nodes. A coarse lattice covers all of that. It is then trimmed to the nodes
that matter and halved, axis by axis.

A narrow mode can fall between coarse nodes, but its log density is smooth, so it still shows as a
local maximum, and the curvature there bounds how high it can be. It is kept until it is resolved.
The lattice is final when the curvature predicts no aliasing, the density is negligible at every
edge, and leaving out every other node of any axis hardly changes a mean or a variance.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.posteriors.laws import NORMAL, Answer, Law, Mixture
from bench.problem import Array

Indices = NDArray[np.int64]

# How far an axis runs past its span, before stretching. That reaches e^4, or 55, further.
REACH = 4
TAIL = 0.01
CHUNK = 2048


@dataclass(frozen=True)
class Unknown:
    """A parameter as a function of an unbounded u, whose prior density includes the Jacobian."""

    label: str | None  # As judged: "tau", "log tau", or None for not at all.
    value: Callable[[Array], Array]
    log_prior: Callable[[Array], Array]
    span: tuple[float, float]

    def at(self, position: Array) -> tuple[Array, Array]:
        """The values and their log prior weights, at positions on the stretched axis."""
        below, above = np.exp(self.span[0] - position), np.exp(position - self.span[1])
        u = position - below + above
        return self.value(u), self.log_prior(u) + np.log1p(below + above)

    def judged(self, value: Array) -> Array:
        return np.log(value) if (self.label or "").startswith("log ") else value


class Conditional(NamedTuple):
    """What is known given the unknowns, with a row for each node.

    There is a column for each value of whatever is enumerated, or just one. The log weight is the
    log likelihood, with all else integrated out, plus the log prior of the column.
    """

    log_weight: Array
    laws: Callable[[], dict[str, Law]]


# Takes a column of values for each unknown.
Given = Callable[..., Conditional]


class Precision(NamedTuple):
    first_step: float = 1.0
    depth: float = 21.0  # Nodes this far below the highest log density are left out.
    aliasing: float = 1e-4
    # What doubling a step may change. Halving it at least squares that error.
    change: float = 0.02


@dataclass(frozen=True)
class Axis:
    unknown: Unknown
    step: float
    indices: Indices

    def limits(self) -> tuple[int, int]:
        low, high = self.unknown.span
        return round((low - REACH) / self.step), round((high + REACH) / self.step)

    def around(self, indices: Indices, margin: int) -> Indices:
        wider = indices[:, None] + np.arange(-margin, margin + 1)
        return np.unique(wider.clip(*self.limits()))

    def edges(self, needed: Indices) -> Indices:
        """The needed nodes that lack a neighbour."""
        return needed[~np.isin(needed - 1, self.indices) | ~np.isin(needed + 1, self.indices)]

    def widened(self, edges: Indices) -> "Axis":
        if np.isin(self.limits(), edges).any():
            raise ArithmeticError("the posterior reaches the end of an axis")
        wider = np.union1d(self.indices, self.around(edges, 1 + len(self.indices) // 4))
        return replace(self, indices=wider)

    def trimmed(self, needed: Indices, halves: bool) -> "Axis":
        if not halves:
            return replace(self, indices=self.around(needed, 2))
        finer = replace(self, step=self.step / 2)
        return replace(finer, indices=finer.around(2 * needed, 3))


def log_sum(logs: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    top = np.maximum(logs.max(axis, keepdims=True), -1e300)
    total: Array = np.log(np.exp(logs - top).sum(axis, keepdims=True) + 1e-300) + top
    return total.squeeze(axis)


class Lattice:
    """The log density at every combination of the axes' nodes."""

    def __init__(self, axes: list[Axis], given: Given) -> None:
        self.axes, self.given = axes, given
        self.shape = tuple(len(axis.indices) for axis in axes)
        self.nodes = [axis.unknown.at(axis.step * axis.indices.astype(float)) for axis in axes]
        parts = self.evaluate(np.arange(np.prod(self.shape, dtype=int)))
        self.logs = np.concatenate([log_sum(part.log_weight, 1) for part in parts])
        self.logs = self.logs.reshape(self.shape)
        if np.isnan(self.logs).any():
            raise ArithmeticError("the density is not a number at some nodes")

    def places(self, flat: Indices) -> tuple[Indices, ...]:
        return np.unravel_index(flat, self.shape) if self.shape else ()

    def evaluate(self, flat: Indices) -> Iterator[Conditional]:
        for start in range(0, len(flat), CHUNK):
            pairs = list(zip(self.nodes, self.places(flat[start : start + CHUNK]), strict=True))
            part = self.given(*(values[place, None] for (values, _), place in pairs))
            prior = sum(logs[place, None] for (_, logs), place in pairs)
            yield part._replace(log_weight=part.log_weight + prior)

    def others(self, k: int) -> tuple[int, ...]:
        return tuple(j for j in range(len(self.axes)) if j != k)

    def survey(self, precision: Precision) -> tuple[list[Indices], list[bool]]:
        """For each axis, the nodes that may matter, and whether its step is too long."""
        is_peak = np.ones(self.shape, bool)
        bends = []
        for k, axis in enumerate(self.axes):
            logs = np.moveaxis(self.logs, k, -1)
            rise, fall = logs[..., 1:-1] - logs[..., :-2], logs[..., 1:-1] - logs[..., 2:]
            is_inner = axis.indices[2:] - axis.indices[:-2] == 2
            bend, is_top = np.zeros(logs.shape), np.zeros(logs.shape, bool)
            bend[..., 1:-1] = np.where(is_inner, rise + fall, 0)
            is_top[..., 1:-1] = is_inner & (rise >= 0) & (fall >= 0)
            bends.append(np.moveaxis(bend, -1, k))
            is_peak &= np.moveaxis(is_top, -1, k)
        # A quadratic in three dimensions exceeds its best node by under 3/8 of the summed bends.
        bound = self.logs + is_peak * sum(bends) / 2
        matters = bound > self.logs.max() - precision.depth
        weights = np.exp(np.minimum(bound[matters] - log_sum(self.logs), 0))
        # By Poisson summation, this is the rule's relative error on a normal with that bend.
        errors = (2 * np.exp(-2 * np.pi**2 / np.maximum(bend[matters], 0.1)) for bend in bends)
        return (
            [axis.indices[matters.any(self.others(k))] for k, axis in enumerate(self.axes)],
            [weights @ error > precision.aliasing for error in errors],
        )

    def mixtures(self, depth: float) -> tuple[dict[str, Mixture], list[Indices]]:
        """The posterior of each quantity, and each component's place on each axis."""
        flat = np.flatnonzero(self.logs > self.logs.max() - depth)
        logs, laws = [], []
        for part in self.evaluate(flat):
            logs.append(part.log_weight)
            laws.append(part.laws())
        weights = np.exp(np.concatenate(logs) - self.logs.max())
        places = [place.repeat(weights.shape[1]) for place in self.places(flat)]
        weights = weights.ravel() / weights.sum()

        def gather(parts: list[Array | float]) -> Array:
            pairs = zip(parts, logs, strict=True)
            return np.concatenate([np.broadcast_to(x, like.shape).ravel() for x, like in pairs])

        mixtures = {}
        for label, law in laws[0].items():
            first = gather([part[label].first for part in laws])
            second = gather([part[label].second for part in laws])
            mixtures[label] = Mixture(weights, law.family, first, second)
        for axis, (values, _), place in zip(self.axes, self.nodes, places, strict=True):
            if axis.unknown.label:
                judged = axis.unknown.judged(values)[place]
                mixtures[axis.unknown.label] = Mixture(
                    weights, NORMAL, judged, np.zeros_like(judged)
                )
        return mixtures, places

    def marginal(self, k: int) -> Mixture:
        """An unknown's posterior on 64 times the nodes, by quintics through its log density."""
        axis, logs = self.axes[k], log_sum(self.logs, self.others(k))
        is_inner = axis.indices[5:] - axis.indices[:-5] == 5
        first = np.flatnonzero(is_inner & (np.minimum(logs[2:-3], logs[3:-2]) > logs.max() - 21))
        offsets = 2 + (np.arange(64) + 0.5) / 64
        basis = np.vander(offsets, 6) @ np.linalg.inv(np.vander(np.arange(6.0)))
        weights = np.exp((logs[first[:, None] + np.arange(6)] - logs.max()) @ basis.T).ravel()
        values, _ = axis.unknown.at((axis.indices[first, None] + offsets).ravel() * axis.step)
        return Mixture(
            weights / weights.sum(), NORMAL, axis.unknown.judged(values), np.zeros_like(values)
        )


def differs(mixture: Mixture, whole: Answer, tolerance: float) -> bool:
    part = mixture.answer()
    return bool(
        abs(part.mean - whole.mean) > tolerance * np.sqrt(whole.variance)
        or abs(part.variance - whole.variance) > tolerance * np.sqrt(whole.fourth)
    )


def with_tails(answer: Answer, marginal: Mixture) -> Answer:
    below = marginal.weights.cumsum()
    cuts = (marginal.first[:-1] + marginal.first[1:]) / 2
    low, high = np.searchsorted(below, [TAIL, 1 - TAIL])
    return answer._replace(
        lower_tail=(float(cuts[low]), float(below[low])),
        upper_tail=(float(cuts[high]), float(1 - below[high])),
    )


class Solution(NamedTuple):
    answers: dict[str, Answer]
    marginals: dict[str, Mixture]


def settle(lattice: Lattice, precision: Precision) -> tuple[Solution, list[bool]]:
    """The lattice's answers, and for each axis whether they still depend on its step."""
    mixtures, places = lattice.mixtures(precision.depth)
    answers = {label: mixture.answer() for label, mixture in mixtures.items()}
    is_coarse = []
    for axis, place in zip(lattice.axes, places, strict=True):
        is_even = axis.indices[place] % 2 == 0
        halves = ((mixtures[label].restricted(is_even), answers[label]) for label in answers)
        is_coarse.append(any(differs(*pair, precision.change) for pair in halves))
    for k, axis in enumerate(lattice.axes):
        if label := axis.unknown.label:
            mixtures[label] = lattice.marginal(k)
            # Interpolating a tail that falls as exp(-e^u) takes shorter steps than summing it.
            is_coarse[k] |= axis.step > 0.5
            is_coarse[k] |= differs(mixtures[label], answers[label], precision.change / 10)
            answers[label] = with_tails(answers[label], mixtures[label])
    return Solution(answers, mixtures), is_coarse


def integrate(unknowns: Sequence[Unknown], given: Given, precision: Precision) -> Solution:
    """Raises ArithmeticError rather than return an answer that has not converged."""
    axes = [Axis(unknown, precision.first_step, np.arange(0)) for unknown in unknowns]
    axes = [replace(a, indices=np.arange(a.limits()[0], a.limits()[1] + 1)) for a in axes]
    for _ in range(60):
        lattice = Lattice(axes, given)
        needed, is_coarse = lattice.survey(precision)
        if not any(is_coarse):
            edges = list(map(Axis.edges, axes, needed))
            if any(map(len, edges)):
                axes = list(map(Axis.widened, axes, edges))
                continue
            solution, is_coarse = settle(lattice, precision)
            if not any(is_coarse):
                return solution
        axes = list(map(Axis.trimmed, axes, needed, is_coarse))
    raise ArithmeticError("the lattice did not converge")
