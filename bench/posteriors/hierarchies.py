"""Hierarchies: normal ones by Gaussian algebra, and those of counts by conjugacy."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, gammaln

from bench.posteriors.author import FORMS, Author, Model, between, rounded
from bench.posteriors.gaussian import LinearModel, Target
from bench.posteriors.laws import BETA, GAMMA, Law
from bench.posteriors.program import Distribution
from bench.posteriors.quadrature import Conditional, Unknown
from bench.problem import Array


def indicators(codes: NDArray[np.int64]) -> Array:
    return np.eye(codes.max() + 1)[codes]


def known_noise(author: Author) -> Model:
    """One estimate for each group, with its standard error, as in a meta-analysis."""
    rng, unit, groups = author.rng, author.unit, author.size(3, 40, 300)
    errors = author.measured(unit * np.exp(rng.normal(0, author.one_of(0, 0.3, 0.8), groups)))
    spread = unit * author.spread()
    y = author.measured(rng.normal(author.offset, np.hypot(spread, errors)))

    program = author.start(FORMS)
    program.column("se", errors)
    program.column("y", y)
    mu = author.location("mu", author.offset, max(spread, unit))
    tau = author.scale("tau", max(spread, unit))
    program.effects("theta", "N", "mu", "tau")
    program.observe("y", ("normal", "theta@", "se@"))

    targets = {"mu": Target([1]), "theta.1": Target([1], 0, errors[0])}
    model = LinearModel(y / errors, 1 / errors[:, None], [mu], [np.diag(1 / errors)], targets)
    return Model([tau], lambda tau: model.given(np.ones_like(tau), tau))


def random_intercepts(author: Author, has_covariate: bool = False) -> Model:
    rng, unit, groups = author.rng, author.unit, author.size(3, 30, 200)
    counts = 1 + rng.poisson(author.log_uniform(0.7, min(20, 800 / groups)), groups)
    # Some repeated rows keep the noise apart from the groups' scale.
    counts[-3:] = np.maximum(counts[-3:], 2)
    group = np.repeat(np.arange(groups), counts)
    spread = unit * author.spread()
    y = rng.normal(rng.normal(author.offset, spread, groups)[group], unit)
    design = np.ones((len(y), 1))

    program = author.start(FORMS)
    program.factor("g", group)
    priors = [author.location("mu", author.offset, max(spread, unit))]
    is_deviation = author.chance(0.35)
    mean = "mu + theta[g@]" if is_deviation else "theta[g@]"
    if has_covariate:
        x = covariate(author, len(y), rng.normal(0, author.one_of(0, 1), groups)[group])
        slope = rng.normal() * unit / x.std()
        y += slope * (x - x.mean())
        design = np.column_stack([design, x])
        program.column("x", x)
        priors.append(author.location("slope", slope, unit / x.std()))
        mean += " + slope * x@"
    y = author.measured(y)
    program.column("y", y)
    scales = author.scale("sigma", unit), author.scale("tau", max(spread, unit))
    program.effects("theta", "g", 0 if is_deviation else "mu", "tau")
    program.observe("y", ("normal", mean, "sigma"))

    fixed = np.eye(len(priors))
    targets = {name: Target(row) for name, row in zip(["mu", "slope"], fixed, strict=False)}
    targets["theta.1"] = Target(fixed[0] * (not is_deviation), 0, 1)
    return Model(scales, LinearModel(y, design, priors, [indicators(group)], targets).given)


def covariate(author: Author, rows: int, shared: Array | float = 0.0) -> Array:
    """Standardised, or in its own units and away from zero."""
    x = author.rng.normal(size=rows) + shared
    if author.chance(0.5):
        return author.measured(x, 1)
    unit = author.log_uniform(0.1, 30)
    return author.measured(unit * (x + author.log_uniform(1, 10)), unit)


def two_factors(author: Author, is_nested: bool) -> Model:
    """A balanced design with three scales."""
    rng, unit, outer = author.rng, author.unit, author.size(3, 10, 25)
    inner = author.size(2, 5, 8) if is_nested else author.size(3, 8, 15)
    repeats = author.one_of(2, 3, 4) if is_nested else author.one_of(1, 1, 2)
    cell = np.repeat(np.arange(outer * inner), repeats)
    g, h = cell // inner, cell if is_nested else cell % inner
    spreads = unit * author.spread(), unit * author.spread()
    y = rng.normal(0, spreads[0], outer)[g] + rng.normal(0, spreads[1], h.max() + 1)[h]
    y = author.measured(rng.normal(author.offset + y, unit))

    program = author.start(FORMS)
    is_chained = is_nested and author.chance(0.5)
    program.factor("h", h)
    program.factor("g", g, by="h" if is_chained else "N")
    program.column("y", y)
    mu = author.location("mu", author.offset, max(*spreads, unit))
    scales = [author.scale("sigma", unit)]
    scales += [author.scale(f"tau_{x}", max(s, unit)) for x, s in zip("gh", spreads, strict=True)]
    program.effects("a", "g", "mu" if is_chained else 0, "tau_g")
    program.effects("b", "h", "a[g@]" if is_chained else 0, "tau_h")
    program.observe("y", ("normal", "b[h@]" if is_chained else "mu + a[g@] + b[h@]", "sigma"))

    targets = {"mu": Target([1]), "a.1": Target([float(is_chained)], 0, 1)}
    effects = [indicators(g), indicators(h)]
    return Model(scales, LinearModel(y, np.ones((len(y), 1)), [mu], effects, targets).given)


def log_rising(base: Array, counts: NDArray[np.int64]) -> Array:
    """The sum over the counts of log Gamma(base + count) / Gamma(base), even for a huge base."""
    values, repeats = np.unique(counts[counts > 0], return_counts=True)
    bases, place = np.unique(base, return_inverse=True)
    sums: Array = (gammaln(values) - betaln(bases[:, None], values)) @ repeats
    return sums[place].reshape(base.shape)


def concentration(author: Author, name: str, typical: float) -> Unknown:
    if author.chance(0.1):
        return author.uniform(name, author.one_of(100, 1000))
    priors: list[Distribution] = [
        ("lognormal", round(float(np.log(typical))), author.one_of(0.5, 1, 2)),
        ("lognormal", author.one_of(0, 2, 4), 3),
        ("exponential", author.one_of(1, 0.1, 0.01)),
        ("gamma", *author.one_of((2, 0.1), (0.01, 0.01), (1, 0.1))),
        ("half_cauchy", author.one_of(5, 25)),
        ("half_normal", author.one_of(10, 100)),
    ]
    return author.positive(name, author.one_of(*priors), typical)


def beta_binomial(author: Author) -> Model:
    rng, groups = author.rng, author.size(4, 40, 200)
    mean, strength = rng.uniform(0.05, 0.9), author.log_uniform(4, 3000)
    usual = author.log_uniform(5, 200)
    trials = (2 + usual * np.exp(rng.normal(0, author.one_of(0, 0.5), groups))).astype(np.int64)
    k = rng.binomial(trials, rng.beta(mean * strength, (1 - mean) * strength, groups))
    # Without some mixed outcomes, a vague prior puts p nearer to 0 or 1 than a double can be.
    k[-4:] = k[-4:].clip(1, trials[-4:] - 1)

    program = author.start()
    program.column("n", trials)
    program.column("k", k)
    a, b = author.one_of((1, 1), (1, 1), (2, 2), (0.5, 0.5), (2, 8), (30, 30))
    program.parameter("m", ("beta", a, b), bounds="lower=0, upper=1")
    m = between("m", 0, 1, lambda m: (a - 1) * np.log(m) + (b - 1) * np.log1p(-m))
    kappa = concentration(author, "kappa", strength)
    program.parameter("p", ("beta", "m * kappa", "(1 - m) * kappa"), "N", "lower=0, upper=1")
    program.observe("k", ("binomial", "n@", "p@"))

    def given(m: Array, kappa: Array) -> Conditional:
        a, b = m * kappa, (1 - m) * kappa
        log_weight = log_rising(a, k) + log_rising(b, trials - k) - log_rising(kappa, trials)
        return Conditional(log_weight, lambda: {"p.1": Law(BETA, a + k[0], b + (trials - k)[0])})

    return Model([m, kappa], given)


def gamma_poisson(author: Author) -> Model:
    """The rates' distribution is given by its shape and either its mean or its rate."""
    rng, groups = author.rng, author.size(4, 40, 200)
    mean, strength = author.log_uniform(0.1, 30), author.log_uniform(1, 1000)
    usual = author.log_uniform(1, 100) / mean
    exposure = author.measured(usual * np.exp(rng.normal(0, author.one_of(0, 0.7), groups)), usual)
    k = rng.poisson(exposure * rng.gamma(strength, mean / strength, groups))
    # Without some events, a vague prior puts the rates nearer to 0 than a double can be.
    k[-4:] = np.maximum(k[-4:], 1)

    program = author.start()
    program.column("exposure", exposure)
    program.column("k", k)
    has_mean = author.chance(0.65)
    if has_mean:
        shape = concentration(author, "shape", strength)
        priors: list[Distribution] = [
            ("lognormal", 0, author.one_of(1, 3)),
            ("exponential", author.one_of(1, rounded(1 / mean))),
            ("half_normal", rounded(mean * author.one_of(0.3, 3, 100))),
            ("gamma", 0.01, 0.01),
        ]
        second = author.positive("m", author.one_of(*priors), mean)
    else:
        shape = author.positive("shape", ("exponential", author.one_of(1, 0.1)), strength)
        prior = author.one_of((0.5, 1), (1, 1), (1, 0.01))
        second = author.positive("rate", ("gamma", *prior), strength / mean)
    program.parameter(
        "lambda", ("gamma", "shape", "shape / m" if has_mean else "rate"), "N", "lower=0"
    )
    program.observe("k", ("poisson", "lambda@ .* exposure@"))

    def given(shape: Array, second: Array) -> Conditional:
        rate = shape / second if has_mean else second
        logs = np.log1p(exposure / rate)
        log_weight = log_rising(shape, k) - k.sum() * np.log(rate)
        log_weight -= shape * logs.sum(axis=1, keepdims=True) + logs @ k[:, None]
        law = Law(GAMMA, shape + k[0], rate + exposure[0])
        return Conditional(log_weight, lambda: {"lambda.1": law})

    return Model([shape, second], given)
