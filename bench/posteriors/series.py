"""Hidden states seen through noise, change points, and directions near the seam of the circle."""

from functools import cache

import numpy as np
from scipy.special import gammaln, i0e

from bench.posteriors.author import Author, Model, between, rounded
from bench.posteriors.gaussian import LinearModel, Normal, Target
from bench.posteriors.laws import GAMMA, NORMAL, UNIFORM, Law, point
from bench.posteriors.program import Distribution, Program, text
from bench.posteriors.quadrature import Conditional, Unknown
from bench.problem import Array

FORMS = ("centred", "non-centred")


def recurrence(program: Program, starts: list[tuple[str, str]], mean: str) -> None:
    """States x, whose first few have the given means and scales. The rest have the scale drift."""
    first = len(starts) + 1
    if program.spelling.form == "centred":
        program.declare("x", "N")
        for i, start in enumerate(starts):
            program.prior(f"x[{i + 1}]", ("normal", *start))
        program.prior("x@", ("normal", mean, "drift"), "N", first)
        return
    program.parameter("z", ("normal", 0, 1), "N")
    lines = [f"x[{i + 1}] = {mean} + {sd} * z[{i + 1}];" for i, (mean, sd) in enumerate(starts)]
    lines += [program.each(f"x@ = {mean} + drift * z@;", "N", first)]
    program.add("transformed parameters", "priors", "vector[N] x;", *lines)


def stated(prior: Normal) -> tuple[str, str]:
    return text(prior.mean), text(prior.sd)


def local_level(author: Author) -> Model:
    rng, unit, length = author.rng, author.unit, author.size(8, 80, 300)
    step = unit * author.spread() / 2
    y = author.measured(rng.normal(author.offset + rng.normal(0, step, length).cumsum(), unit))

    program = author.start(FORMS)
    program.column("y", y)
    scales = author.scale("noise", max(unit, step)), author.scale("drift", max(unit / 2, step))
    start = author.location_prior(y[0], max(unit, step))
    program.priors.append(f"x[1] ~ normal({', '.join(stated(start))})")
    if program.spelling.form == "non-centred" and not program.spelling.has_loops:
        program.parameter("first", ("normal", *start))
        program.priors.pop()
        program.parameter("z", ("normal", 0, 1), "N - 1")
        program.define("x", "first + drift * append_row(0, cumulative_sum(z))", "N")
    else:
        recurrence(program, [stated(start)], "x@1")
    program.observe("y", ("normal", "x@", "noise"))

    targets = {f"x.{row + 1}": Target([1], row, 1) for row in (length // 2, length - 1)}
    steps = np.tri(length)[:, 1:]
    return Model(scales, LinearModel(y, np.ones((length, 1)), [start], [steps], targets).given)


def local_trend(author: Author) -> Model:
    """The slope is a random walk, so the level is smooth."""
    rng, unit, length = author.rng, author.unit, author.size(10, 50, 120)
    step = unit * author.spread() / 10
    states = author.offset + rng.normal(0, step, length).cumsum().cumsum()
    y = author.measured(rng.normal(states, unit))

    program = author.start(FORMS)
    program.column("y", y)
    scales = author.scale("noise", unit), author.scale("drift", max(unit / 5, step))
    priors = [author.location_prior(y[0], unit), Normal(0, rounded(unit * author.one_of(1, 10)))]
    program.priors.append(f"x[1] ~ normal({', '.join(stated(priors[0]))})")
    recurrence(program, [stated(priors[0]), ("x[1]", text(priors[1].sd))], "2 * x@1 - x@2")
    program.observe("y", ("normal", "x@", "noise"))

    design = np.column_stack([np.ones(length), np.arange(length, dtype=float)])
    targets = {f"x.{row + 1}": Target(design[row], row, 1) for row in (length // 2, length - 1)}
    steps = np.tri(length)[:, 2:].cumsum(axis=0)
    return Model(scales, LinearModel(y, design, priors, [steps], targets).given)


def persistence(author: Author) -> Unknown:
    program = author.program
    match author.one_of("uniform", "normal", "beta"):
        case "uniform":
            program.parameter("phi", ("uniform", -1, 1), bounds="lower=-1, upper=1")
            return between("phi", -1, 1)
        case "normal":
            program.parameter("phi", ("normal", 0, 0.5), bounds="lower=-1, upper=1")
            return between("phi", -1, 1, lambda phi: -2 * phi**2)
    a, b = author.one_of((2, 2), (8, 2), (20, 1.5))
    program.parameter("phi", ("beta", a, b), bounds="lower=0, upper=1")
    return between("phi", 0, 1, lambda phi: (a - 1) * np.log(phi) + (b - 1) * np.log1p(-phi))


def autoregression(author: Author) -> Model:
    """A stationary AR(1) state, seen through noise that may be known."""
    rng, unit, length = author.rng, author.unit, author.size(12, 50, 120)
    truth, step = 1 - author.log_uniform(0.03, 0.7), unit * author.spread() / 2
    lags = np.subtract.outer(np.arange(length), np.arange(length))

    def steps(phi: float) -> Array:
        # This stops short of -1, as the axis does of 1.
        matrix = np.tril(phi ** np.abs(lags))
        matrix[:, 0] /= np.sqrt(max(1 - phi**2, 1e-13))
        return matrix

    y = author.measured(
        rng.normal(author.offset + steps(truth) @ rng.normal(0, step, length), unit)
    )

    program = author.start(FORMS)
    program.column("y", y)
    mu = author.location("mu", author.offset, y.std())
    unknowns = [persistence(author), author.scale("drift", max(unit / 2, step))]
    known = None if author.chance(0.6) else rounded(unit)
    if not known:
        unknowns.append(author.scale("noise", max(unit, step)))
    recurrence(program, [("mu", "drift / sqrt(1 - square(phi))")], "mu + phi * (x@1 - mu)")
    program.observe("y", ("normal", "x@", known or "noise"))

    targets = {"mu": Target([1]), f"x.{length}": Target([1], length - 1, 1)}

    @cache
    def model(phi: float) -> LinearModel:
        return LinearModel(y, np.ones((length, 1)), [mu], [steps(phi)], targets)

    def given(phi: Array, drift: Array, noise: Array | None = None) -> Conditional:
        noise = np.full_like(drift, known) if noise is None else noise
        # Nodes come in runs that share phi, the first axis.
        runs = np.split(np.arange(len(phi)), np.flatnonzero(np.diff(phi[:, 0])) + 1)
        parts = [model(phi[run[0], 0]).given(noise[run], drift[run]) for run in runs]

        def laws() -> dict[str, Law]:
            found = [part.laws() for part in parts]
            return {
                x: Law(NORMAL, *np.hstack([np.array(f[x][1:]) for f in found])) for x in targets
            }

        return Conditional(np.vstack([part.log_weight for part in parts]), laws)

    return Model(unknowns, given)


def normal_segment(y: Array, is_in: Array, prior: Normal, sigma: Array) -> tuple[Array, Law]:
    """The log evidence of the rows that each row of is_in picks, and the law of their mean."""
    count = is_in.sum(axis=1)
    mean = is_in @ y / count
    squares = (is_in * (y - mean[:, None]) ** 2).sum(axis=1)
    error = sigma**2 / count
    total = error + prior.sd**2
    log_evidence = -(count - 1) * np.log(sigma) - np.log(count * total) / 2
    log_evidence -= (squares / sigma**2 + (mean - prior.mean) ** 2 / total) / 2
    law = Law(NORMAL, mean + (prior.mean - mean) * error / total, error * prior.sd**2 / total)
    return log_evidence, law


def continuous_change(author: Author) -> Model:
    """The likelihood is constant between two times, so the gaps are enumerated."""
    rng, unit, length = author.rng, author.unit, author.size(12, 80, 200)
    gaps = np.ones(length) if author.chance(0.6) else 0.05 + rng.exponential(size=length)
    t = (author.one_of(0, 0, 1900) + gaps.cumsum()).round(2)
    jump = unit * author.log_uniform(0.3, 5) * author.one_of(-1, 1)
    y = rng.normal(
        author.offset + jump * (np.arange(length) > rng.uniform(0.15, 0.85) * length), unit
    )
    y = author.measured(y)

    program = author.start()
    program.column("t", t)
    program.column("y", y)
    program.parameter("change", ("uniform", t[0], t[-1]), bounds=f"lower={t[0]}, upper={t[-1]}")
    before = author.location("before", author.offset, max(unit, abs(jump)))
    after = before if author.chance(0.7) else author.location_prior(author.offset + jump, unit)
    program.parameter("after", ("normal", *after))
    unknowns = [author.scale("sigma", unit)] if author.chance(0.6) else []
    mean = "t@ < change ? before : after"
    program.observe("y", ("normal", mean, "sigma" if unknowns else rounded(unit)), stan_loops=True)

    is_before, known = np.tri(length)[:-1], np.full((1, 1), rounded(unit))

    def given(sigma: Array = known) -> Conditional:
        early, first = normal_segment(y, is_before, before, sigma)
        late, second = normal_segment(y, 1 - is_before, after, sigma)
        laws = {"change": Law(UNIFORM, t[:-1], np.diff(t)), "before": first, "after": second}
        return Conditional(early + late + np.log(np.diff(t)), lambda: laws)

    return Model(unknowns, given)


def discrete_change(author: Author) -> Model:
    """A Poisson rate that changes after some row. A Stan program has to sum that row out."""
    rng, length = author.rng, author.size(12, 80, 150)
    rate, ratio = author.log_uniform(1, 50), author.log_uniform(1.1, 4) ** author.one_of(-1, 1)
    k = rng.poisson(rate * ratio ** (np.arange(length) > rng.uniform(0.15, 0.85) * length))

    program = author.start()
    program.column("k", k)
    a, b = author.one_of(
        (1, rounded(1 / rate)), (2, rounded(2 / rate)), (1, 1), (0.5, 0.01), (2, 0.1)
    )
    for name in ("early", "late"):
        program.parameter(name, ("gamma", a, b), bounds="lower=0")
    if program.spelling.is_stan:
        term = "poisson_lpmf(k[1:i] | early) + poisson_lpmf(k[i + 1:N] | late)"
        lines = f"for (i in 1:N - 1) terms[i] = {term};", "target += log_sum_exp(terms);"
        program.add("model", "", "vector[N - 1] terms;", *lines)
    else:
        program.column("t", np.arange(1, length + 1))
        program.parameter("last", ("discrete_range", 1, length - 1))
        program.observe("k", ("poisson", "t@ <= last ? early : late"))

    last, events = np.arange(1.0, length), k.cumsum()[:-1]
    shapes, rates = a + np.array([events, k.sum() - events]), b + np.array([last, length - last])
    laws = {name: Law(GAMMA, shapes[i], rates[i]) for i, name in enumerate(["early", "late"])}
    if not program.spelling.is_stan:
        laws["last"] = point(last)
    log_weight = (gammaln(shapes) - shapes * np.log(rates)).sum(axis=0, keepdims=True)
    return Model([], lambda: Conditional(log_weight, lambda: laws))


def direction(author: Author) -> Model:
    """The sign of the mean direction is enumerated, and its size is an axis."""
    rng, rows, focus = author.rng, author.size(5, 60, 200), author.log_uniform(0.7, 30)
    centre = np.pi + rng.normal() * author.one_of(0.5, 2) / np.sqrt(rows * focus)
    angle = author.measured(rng.vonmises(centre, focus, rows), 1)

    program = author.start()
    program.column("angle", angle)
    pull, bounds = author.one_of(0, 0.01, 0.5), "lower=-pi(), upper=pi()"
    prior: Distribution = ("von_mises", 0, pull) if pull else ("uniform", "-pi()", "pi()")
    program.parameter("centre", prior, bounds=bounds)
    priors: list[Distribution] = [
        ("gamma", 2, 0.1),
        ("exponential", author.one_of(1, 0.1)),
        ("lognormal", 1, author.one_of(1, 3)),
        ("half_cauchy", 5),
    ]
    kappa = author.positive("kappa", author.one_of(*priors), focus)
    program.observe("angle", ("von_mises", "centre", "kappa"))

    resultant = np.exp(1j * angle).sum()

    def given(size: Array, kappa: Array) -> Conditional:
        centre = size * [-1, 1]
        shortfall = rows - abs(resultant) * np.cos(centre - np.angle(resultant))
        log_weight = pull * np.cos(centre) - kappa * shortfall - rows * np.log(i0e(kappa))
        return Conditional(log_weight, lambda: {"centre": point(centre)})

    return Model([between(None, 0, np.pi), kappa], given)
