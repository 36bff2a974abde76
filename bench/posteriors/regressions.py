"""Regressions: plain ones, those with a noisy predictor, and those that select their predictors."""

import numpy as np
from scipy.special import betaln

from bench.posteriors.author import FORMS, Author, Model, rounded
from bench.posteriors.gaussian import LinearModel, Normal, Target
from bench.posteriors.hierarchies import covariate
from bench.posteriors.laws import BETA, NORMAL, Law, point
from bench.posteriors.program import text
from bench.posteriors.quadrature import Conditional, Unknown
from bench.problem import Array


def regression(author: Author) -> Model:
    """Half have a beginner's prior on every coefficient, which the noise may have to offset."""
    rng, unit, rows = author.rng, author.unit, author.size(8, 100, 500)
    columns = [covariate(author, rows) for _ in range(author.one_of(1, 1, 2, 3))]
    sizes = unit / np.std(columns, axis=1)
    slopes = rng.normal(0, author.one_of(0.3, 1, 5) * sizes)
    y = author.measured(rng.normal(author.offset + slopes @ columns, unit))

    program = author.start()
    names = [f"b{j}" for j in range(len(columns) + 1)]
    for j, column in enumerate(columns):
        program.column(f"x{j + 1}", column)
    program.column("y", y)
    if author.chance(0.5):
        priors = [Normal(0, author.one_of(1, 5, 10))] * len(names)
    else:
        priors = list(map(author.location_prior, [author.offset, *slopes], [y.std(), *sizes]))
    for name, prior in zip(names, priors, strict=True):
        program.parameter(name, ("normal", *prior))
    sigma = author.scale("sigma", unit)
    terms = (f"b{j} * x{j}@" for j in range(1, len(names)))
    program.observe("y", ("normal", " + ".join(["b0", *terms]), "sigma"))

    targets = {name: Target(row) for name, row in zip(names, np.eye(len(names)), strict=True)}
    design = np.column_stack([np.ones(rows), *columns])
    return Model([sigma], LinearModel(y, design, priors, [], targets).given)


def slope_axis(label: str, prior: Normal, size: float) -> Unknown:
    """Even steps near zero, and even ratios far from it."""

    def log_prior(u: Array) -> Array:
        return np.logaddexp(u, -u) - ((size * np.sinh(u) - prior.mean) / prior.sd) ** 2 / 2

    reach = np.arcsinh((abs(prior.mean) + prior.sd) / size) + 4
    return Unknown(label, lambda u: size * np.sinh(u), log_prior, (-reach, reach))


def noisy_predictor(author: Author) -> Model:
    """The true predictor is normal, with a mean and a scale that are known or not.

    Given the slope and the scales, each x is normal given its reading, and so is y. Only the means
    of the readings and of y then say anything of the intercept and of the predictor's mean.
    """
    rng, unit, rows = author.rng, author.unit, author.size(10, 80, 300)
    width = author.one_of(1, 1, rounded(author.log_uniform(0.1, 30)))
    middle, error = width * author.one_of(0, 0, 2, 5), rounded(width * author.log_uniform(0.1, 1))
    truth = unit / width * author.log_uniform(0.2, 5) * author.one_of(-1, 1)
    x = rng.normal(middle, width, rows)
    seen = author.measured(rng.normal(x, error), width)
    y = author.measured(rng.normal(author.offset + truth * x, unit))

    program = author.start(FORMS)
    program.column("seen", seen)
    program.column("y", y)
    a = author.location("a", author.offset, y.std())
    slope = slope_axis("b", author.location("b", truth, y.std() / width), unit / width)
    unknowns = [slope, author.scale("sigma", y.std())]
    if author.chance(0.5):
        mu = author.location("mu", middle, width)
        unknowns.append(author.scale("tau", width))
        program.effects("x", "N", "mu", "tau")
    else:
        mu = Normal(float(text(middle)), 0)
        program.effects("x", "N", middle, width)
    program.observe("seen", ("normal", "x@", error))
    program.observe("y", ("normal", "a + b * x@", "sigma"))

    reading, outcome = seen.mean(), y.mean()
    squares = ((seen - reading) ** 2).sum()
    fitted = (seen - reading) @ (y - outcome) / squares
    residual = ((y - outcome - fitted * (seen - reading)) ** 2).sum()

    def given(b: Array, sigma: Array, tau: Array | float = width) -> Conditional:
        of_seen = tau**2 + error**2
        trust, doubt = tau**2 / of_seen, error**2 / of_seen
        of_x = trust * error**2
        of_y = sigma**2 + b**2 * of_x
        of_reading = of_seen / rows + mu.sd**2
        mu_mean = mu.mean + (reading - mu.mean) * mu.sd**2 / of_reading
        mu_variance = mu.sd**2 * of_seen / rows / of_reading
        surprise = outcome - a.mean - b * (trust * reading + doubt * mu_mean)
        besides_a = (b * doubt) ** 2 * mu_variance + of_y / rows
        of_outcome = a.sd**2 + besides_a
        deviance = (rows - 1) * np.log(of_seen * of_y) + np.log(of_reading * of_outcome)
        deviance += squares / of_seen + (residual + squares * (b * trust - fitted) ** 2) / of_y
        deviance += (reading - mu.mean) ** 2 / of_reading + surprise**2 / of_outcome

        def laws() -> dict[str, Law]:
            def linear(
                on_a: Array | float, on_mu: Array | float, rest: Array | float, extra: Array | float
            ) -> Law:
                """The law of on_a * a + on_mu * mu + rest, plus independent noise."""
                lever = b * doubt
                covariance = on_a * a.sd**2 + on_mu * lever * mu_variance
                mean = on_a * a.mean + on_mu * mu_mean + rest + covariance * surprise / of_outcome
                variance = (on_a * lever - on_mu) ** 2 * a.sd**2 * mu_variance
                variance += (on_a**2 * a.sd**2 + on_mu**2 * mu_variance) * of_y / rows
                return Law(NORMAL, mean, variance / of_outcome + extra)

            gain, kept = b * of_x / of_y, sigma**2 / of_y
            first = linear(-gain, kept * doubt, kept * trust * seen[0] + gain * y[0], kept * of_x)
            found = {"a": linear(1, 0, 0, 0), "x.1": first}
            return found | ({"mu": linear(0, 1, 0, 0)} if mu.sd else {})

        return Conditional(-deviance / 2, laws)

    return Model(unknowns, given)


def selection(author: Author, kind: str) -> Model:
    """Every subset of the predictors is enumerated.

    The kind is "spike" for indicators that choose a prior's width, "product" for indicators that
    multiply their coefficients, or "mixture" for the first with its indicators summed out by hand.
    """
    rng, unit, count = author.rng, author.unit, author.size(2, 7, 10)
    rows, correlation = count + author.size(10, 100, 300), author.one_of(0, 0, 0.5, 0.9)
    x = rng.normal(0, np.sqrt(1 - correlation), (rows, count))
    x = author.measured(x + rng.normal(0, np.sqrt(correlation), (rows, 1)), 1)
    # Effects run from well under their standard error to well over it.
    truth = [author.one_of(0, 0, -1, 1) * author.log_uniform(1, 15) for _ in range(count)]
    level = unit * rng.normal() if author.chance(0.5) else 0
    y = author.measured(rng.normal(level + x @ truth * unit / np.sqrt(rows), unit))
    slab = rounded(unit * author.one_of(1, 2, 5, 10))
    spike = (
        0 if kind == "product" else rounded(slab * author.one_of(0.1, 0.01, 0.01, 0.001, 0.0001))
    )

    program = author.start(is_stan=None if kind == "mixture" else False)
    program.matrix(x)
    program.column("y", y)
    share = author.one_of(0.5, 0.5, 0.2, None)
    if share is None:
        program.parameter("share", ("beta", 1, 1), bounds="lower=0, upper=1")
    write_coefficients(author, kind, text(share or "share"), slab, spike)
    if level:
        program.parameter("a", ("normal", 0, rounded(10 * unit)))
    unknowns = [author.scale("sigma", unit)] if author.chance(0.6) else []
    noise = "sigma" if unknowns else rounded(unit)
    program.observe("y", ("normal", "a + X@ * b" if level else "X@ * b", noise))

    used = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(float)
    sizes, sds = used.sum(axis=1), np.where(used, slab, spike)
    if level:
        x = np.column_stack([x, np.ones(rows)])
        sds = np.column_stack([sds, np.full(len(sds), rounded(10 * unit))])
    if share is None:
        log_prior = betaln(1 + sizes, 1 + count - sizes)
    else:
        log_prior = sizes * np.log(share / (1 - share))
    # For each subset, the singular vectors of X diag(sds) make the rows independent.
    basis, triangle = np.linalg.qr(x)
    residual = ((y - basis @ (basis.T @ y)) ** 2).sum()
    left, values, right = np.linalg.svd(triangle * sds[:, None, :])
    rotated, known = basis.T @ y @ left, np.full((1, 1), rounded(unit))

    def given(sigma: Array = known) -> Conditional:
        variances = sigma[..., None] ** 2 + values**2
        deviance = (np.log(variances) + rotated**2 / variances).sum(axis=-1)
        deviance += 2 * (rows - x.shape[1]) * np.log(sigma) + residual / sigma**2

        def laws() -> dict[str, Law]:
            found = {}
            for j in range(2):
                loading = sds[:, j, None] * right[:, :, j]
                mean = (loading * values * rotated / variances).sum(axis=-1)
                variance = sigma**2 * (loading**2 / variances).sum(axis=-1)
                found[f"b.{j + 1}"] = Law(NORMAL, mean, variance)
            if kind != "mixture":
                found |= {f"used.{j + 1}": point(used[:, j]) for j in range(min(count, 4))}
            if share is None:
                found["share"] = Law(BETA, 1 + sizes, 1 + count - sizes)
            return found

        return Conditional(log_prior - deviance / 2, laws)

    return Model(unknowns, given)


def write_coefficients(author: Author, kind: str, share: str, slab: float, spike: float) -> None:
    program = author.program
    program.priors.append(f"slab {slab:g}, spike {spike:g}")
    if kind == "mixture":
        densities = ", ".join(f"normal_lpdf(b@ | 0, {text(sd)})" for sd in (slab, spike))
        program.add("parameters", "parameters", "vector[P] b;")
        program.add(
            "model", "model", program.each(f"target += log_mix({share}, {densities});", "P")
        )
        return
    program.parameter("used", ("bernoulli", share), "P")
    if kind == "spike":
        program.parameter("b", ("normal", 0, f"used ? {float(slab)} : {float(spike)}"), "P")
    else:
        program.parameter("effect", ("normal", 0, slab), "P")
        program.define("b", "used .* effect", "P")
