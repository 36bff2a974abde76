"""Latent Gaussian programs, and near misses of that form, which have no exact answer.

A program adds one or two kinds of effect to an intercept, and observes the sum through one family.
Half of the programs then get a near miss, which spoils the form or makes it degenerate.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from bench.posteriors.author import FORMS, Author
from bench.posteriors.program import Program
from bench.problem import Array

FAMILIES = "normal", "normal", "student_t", "poisson", "negative binomial", "binary", "binomial"
NEAR_MISSES = (
    "almost affine",
    "scale reads the block",
    "truncated effect",
    "bounded effect",
    "second term",
    "empty group",
    "rank-deficient",
)


class Predictor:
    """The linear predictor: its terms as the program writes them, and its true value."""

    def __init__(self, author: Author, program: Program, near_miss: str) -> None:
        self.author, self.program, self.near_miss = author, program, near_miss
        self.levels = author.size(20, 30, 60)
        self.rows = self.levels * author.one_of(2, 3, 6)
        self.terms = ["mu"]
        self.truth = np.full(self.rows, author.offset)

    def add(self, term: str, values: Array) -> None:
        self.terms.append(term)
        self.truth += values

    def scale(self, name: str) -> float:
        """Declares a standard deviation, and returns its true value."""
        self.author.scale(name, self.author.unit)
        return self.author.unit * min(self.author.spread(), 2)

    def covariate(self, name: str) -> Array:
        values = self.author.measured(self.author.rng.normal(size=self.rows), 1)
        self.program.column(name, values)
        return values

    def first_factor(self) -> NDArray[np.int64]:
        codes = np.arange(self.rows) % self.levels
        if self.near_miss == "empty group":
            codes[codes == 1] = 0
        self.program.factor("g", codes)
        return codes


def groups(p: Predictor) -> None:
    codes, tau = p.first_factor(), p.scale("tau")
    p.program.effects("u", "g", 0, "tau")
    p.add("u[g@]", p.author.rng.normal(0, tau, p.levels)[codes])


def series(p: Predictor) -> None:
    """A random walk, or an autoregression that may be near a unit root."""
    codes, tau, program = p.first_factor(), p.scale("tau") / 3, p.program
    truth, keep = p.author.one_of((1, ""), (0.5, "rho * "), (0.98, "rho * "))
    if keep:
        program.parameter("rho", ("uniform", -1, 1), bounds="lower=-1, upper=1")
    if program.spelling.form == "non-centred":
        program.parameter("u_raw", ("normal", 0, 1), "g")
        program.define("u", "tau * u_raw", "g")
        program.add("transformed parameters", "", f"for (t in 2:N_g) u[t] += {keep}u[t - 1];")
    else:
        program.declare("u", "g")
        program.prior("u[1]", ("normal", 0, "tau"))
        program.prior("u@", ("normal", f"{keep}u@1", "tau"), "g", 2)
    states = p.author.rng.normal(0, tau, p.levels)
    for t in range(1, p.levels):
        states[t] += truth * states[t - 1]
    p.add("u[g@]", states[codes])


def crossed(p: Predictor) -> None:
    count, omega = p.author.size(3, 10, 20), p.scale("omega")
    codes = p.author.rng.permutation(p.rows) % count
    p.program.factor("h", codes)
    p.program.effects("v", "h", 0, "omega")
    p.add("v[h@]", p.author.rng.normal(0, omega, count)[codes])


def slopes(p: Predictor) -> None:
    x, omega = p.covariate("x"), p.scale("omega")
    p.program.effects("v", "g", 0, "omega")
    p.add("v[g@] .* x@", p.author.rng.normal(0, omega, p.levels)[np.arange(p.rows) % p.levels] * x)


def spline(p: Predictor) -> None:
    count, omega = p.author.size(5, 10, 20), p.scale("omega")
    places = p.author.rng.uniform(0, count - 1, (p.rows, 1))
    basis = np.maximum(1 - abs(places - np.arange(count)), 0).round(4)
    p.program.matrix(basis)
    p.program.effects("v", "P", 0, "omega")
    p.add("X@ * v", basis @ p.author.rng.normal(0, omega, count))


FIRST_EFFECTS: tuple[Callable[[Predictor], None], ...] = groups, groups, series
SECOND_EFFECTS: tuple[Callable[[Predictor], None], ...] = crossed, slopes, spline


def add_near_miss(p: Predictor) -> None:
    program, unit = p.program, p.author.unit
    match p.near_miss:
        case "almost affine":
            p.terms.append(f"{p.author.one_of(1e-6, 0.3) * unit:.3g} * tanh(u[g@] / {unit:.3g})")
        case "truncated effect" | "bounded effect":
            program.factor("k", np.arange(p.rows) % 4)
            program.declare("w", "k", "lower=0")
            cut = " T[0, ]" * (p.near_miss == "truncated effect")
            prior = f"normal({unit:.3g}, {unit:.3g} + tau){cut}"
            program.add("model", "", f"for (i in 1:N_k) w[i] ~ {prior};")
            p.add("w[k@]", np.full(p.rows, unit))
        case "second term":
            left = p.author.one_of("u[2]", "mean(u)", "u[1] - u[N_g]", "log_sum_exp(u)")
            family = p.author.one_of("normal", "logistic", "cauchy")
            program.add("model", "", f"target += {family}_lpdf({left} | 0, {unit:.3g});")
        case "rank-deficient":
            x = p.covariate("twice")
            for name in "b1", "b2":
                p.author.location(name, 0, unit)
                p.add(f"{name} * twice@", unit * x / 4)


def observe(p: Predictor, family: str) -> None:
    author, program, rng = p.author, p.program, p.author.rng
    mean = " + ".join(p.terms)
    if family in ("normal", "student_t"):
        program.column("y", author.measured(rng.normal(p.truth, author.unit)))
        author.scale("sigma", author.unit)
        sd = "sigma"
        if p.near_miss == "scale reads the block":
            sd += f" * exp(0.2 * tanh(u[g@] / {author.unit:.3g}))"
        program.observe("y", (family, mean, sd) if family == "normal" else (family, 4, mean, sd))
    elif family in ("poisson", "negative binomial"):
        program.column("y", rng.poisson(np.exp(np.minimum(p.truth, 8))))
        if family == "poisson":
            program.observe("y", ("poisson_log", mean))
        else:
            program.parameter("phi", ("gamma", 2, 0.1), bounds="lower=0")
            program.observe("y", ("neg_binomial_2_log", mean, "phi"))
    else:
        trials = 1 if family == "binary" else author.one_of(3, 30)
        program.column("y", rng.binomial(trials, expit(p.truth)))
        if family == "binary":
            program.observe("y", ("bernoulli_logit", mean))
        else:
            program.observe("y", ("binomial_logit", trials, mean))


def generate(number: int) -> tuple[Program, str]:
    """The program, which depends on nothing but its number, and a few words on what it is."""
    author = Author(number)
    near_miss = NEAR_MISSES[number // 2 % len(NEAR_MISSES)] if number % 2 else ""
    family = author.one_of(*FAMILIES[: 3 if near_miss == "scale reads the block" else None])
    if family not in ("normal", "student_t"):
        author.unit, author.offset = 1.0, author.rng.uniform(-1, 2)
    p = Predictor(author, author.start(FORMS, is_stan=True), near_miss)
    author.location("mu", author.offset, author.unit)
    effects = [author.one_of(*FIRST_EFFECTS)]
    effects += [author.one_of(*SECOND_EFFECTS)] * author.chance(0.5)
    for add in effects:
        add(p)
    add_near_miss(p)
    observe(p, family)
    words = family, *(add.__name__ for add in effects), near_miss
    return p.program, ", ".join(filter(None, words))
