"""Textbook definitions of the univariate distributions in mpmath, and the points to test.

Nothing here guards against cancellation or underflow: the working precision does that.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import mpmath as mp

Number = Any
Tails = tuple[Number, Number]
Point = tuple[float, ...]


@dataclass
class Distribution:
    """Arguments are typed by a letter each, `i` or `r`, the outcome first."""

    types: str
    density: Callable[..., Number]
    tails: Callable[..., Tails] | None
    points: Sequence[Point]


def grid(outcomes: Sequence[float], *parameters: Point) -> list[Point]:
    return [(y, *rest) for rest, y in product(parameters, outcomes)]


def continued_fraction(first: Number, terms: Iterator[Tails]) -> Number:
    value, upper, lower = first, first, mp.mpf(0)
    for numerator, denominator in terms:
        lower = 1 / (denominator + numerator * lower)
        upper = denominator + numerator / upper
        value *= upper * lower
        if abs(upper * lower - 1) < mp.mpf(10) ** -70:
            return value
    raise ArithmeticError("the continued fraction did not converge")


def gamma_tails(a: Number, x: Number) -> Tails:
    if a < 1e4:
        return mp.gammainc(a, 0, x, regularized=True), mp.gammainc(a, x, regularized=True)
    # mpmath's own series give up at such shapes; these are DLMF 8.9.1 and 8.9.2.
    height = mp.exp(a * mp.log(x) - x - mp.loggamma(a))
    if x < a:
        terms = ((k // 2 * x if k % 2 == 0 else -(a + k // 2) * x, a + k) for k in range(1, 10**6))
        below = height / continued_fraction(a, terms)
        return below, 1 - below
    terms = ((k * (a - k), x + 2 * k + 1 - a) for k in range(1, 10**6))
    above = height / continued_fraction(x + 1 - a, terms)
    return 1 - above, above


def beta_tails(a: Number, b: Number, x: Number, y: Number) -> Tails:
    """Takes y = 1 - x as well, since either may be tiny."""
    if x * (b + 1) > y * (a + 1):
        above, below = beta_tails(b, a, y, x)
        return below, above
    if a + b < 1e3:
        below = mp.betainc(a, b, 0, x, regularized=True)
        return below, 1 - below

    def terms() -> Iterator[Tails]:  # DLMF 8.17.22
        for m in range(10**6):
            yield -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)), 1
            yield (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)), 1

    below = x**a * y**b / (a * mp.beta(a, b) * continued_fraction(mp.mpf(1), terms()))
    return below, 1 - below


def from_hazard(total: Number) -> Tails:
    return -mp.expm1(-total), mp.exp(-total)


def normal_tails(z: Number) -> Tails:
    return mp.ncdf(z), mp.ncdf(-z)


def odds_tails(odds: Number) -> Tails:
    return odds / (1 + odds), 1 / (1 + odds)


def student_density(y: Number, nu: Number, mu: Number, s: Number) -> Number:
    return (1 + ((y - mu) / s) ** 2 / nu) ** (-(nu + 1) / 2) / (
        mp.sqrt(nu) * s * mp.beta(nu / 2, 0.5)
    )


def half_student_tails(y: Number, nu: Number, s: Number) -> Tails:
    return beta_tails(mp.mpf(0.5), nu / 2, *odds_tails((y / s) ** 2 / nu))


def student_tails(y: Number, nu: Number, mu: Number, s: Number) -> Tails:
    beyond = half_student_tails(y - mu, nu, s)[1] / 2
    return (beyond, 1 - beyond) if y < mu else (1 - beyond, beyond)


def skew_student_shares(y: Number, a: Number, b: Number, mu: Number, s: Number) -> Tails:
    """Jones and Faddy's beta variable, and its distance from 1."""
    t = (y - mu) / s
    ratio = t / mp.sqrt(a + b + t**2)
    return (1 + ratio) / 2, (1 - ratio) / 2


def skew_student_density(y: Number, a: Number, b: Number, mu: Number, s: Number) -> Number:
    x, rest = skew_student_shares(y, a, b, mu, s)
    return 4 * x ** (a + 0.5) * rest ** (b + 0.5) / (mp.beta(a, b) * mp.sqrt(a + b) * s)


def gamma_density(y: Number, a: Number, rate: Number) -> Number:
    return rate**a * y ** (a - 1) * mp.exp(-rate * y) * mp.rgamma(a)


def beta_density(y: Number, a: Number, b: Number) -> Number:
    return y ** (a - 1) * (1 - y) ** (b - 1) / mp.beta(a, b)


def laplace_tails(y: Number, mu: Number, s: Number, tau: Number) -> Tails:
    z = (y - mu) / s
    beyond = tau * mp.exp(2 * (1 - tau) * z) if z < 0 else (1 - tau) * mp.exp(-2 * tau * z)
    return (beyond, 1 - beyond) if z < 0 else (1 - beyond, beyond)


def laplace_density(y: Number, mu: Number, s: Number, tau: Number) -> Number:
    return 2 * tau * (1 - tau) / s * mp.exp(-2 * (1 - tau if y < mu else tau) * abs(y - mu) / s)


def exp_mod_density(y: Number, mu: Number, s: Number, rate: Number) -> Number:
    return rate * mp.exp(rate * (mu - y + rate * s * s / 2)) * mp.ncdf((y - mu) / s - rate * s)


def exp_mod_tails(y: Number, mu: Number, s: Number, rate: Number) -> Tails:
    moved = exp_mod_density(y, mu, s, rate) / rate
    return mp.ncdf((y - mu) / s) - moved, mp.ncdf((mu - y) / s) + moved


def skew_density(y: Number, mu: Number, s: Number, alpha: Number) -> Number:
    return 2 * mp.npdf(y, mu, s) * mp.ncdf(alpha * (y - mu) / s)


def skew_tails(y: Number, mu: Number, s: Number, alpha: Number) -> Tails:
    z = (y - mu) / s
    with mp.workdps(400):
        # Owen's series (1956), after the reflection that brings the shape below 1.
        h, a = (abs(z), abs(alpha)) if abs(alpha) < 1 else (abs(z * alpha), 1 / abs(alpha))
        total, term, below, k = mp.mpf(0), mp.exp(-h * h / 2), mp.mpf(0), 0
        while k < h * h or (1 - below) * a ** (2 * k) > mp.mpf(10) ** -380:
            below += term
            total += (-1) ** k * a ** (2 * k + 1) / (2 * k + 1) * (1 - below)
            k += 1
            term *= h * h / (2 * k)
        owen = (mp.atan(a) - total) / (2 * mp.pi)
        if abs(alpha) >= 1:
            owen = (mp.ncdf(h) + mp.ncdf(abs(z))) / 2 - mp.ncdf(h) * mp.ncdf(abs(z)) - owen
        owen *= mp.sign(alpha)
        return mp.ncdf(z) - 2 * owen, mp.ncdf(-z) + 2 * owen


def von_mises_tails(y: Number, mu: Number, kappa: Number) -> Tails:
    """By the Fourier series, with the ratios of Bessel functions from their recurrence."""
    with mp.workdps(100 + int(kappa)):
        count = 200 + 3 * int(kappa)
        ratio, total = mp.mpf(0), mp.mpf(0)
        for k in range(count, 0, -1):
            ratio = 1 / (2 * k / kappa + ratio)
            total = ratio * (total + (mp.sin(k * (y - mu)) + mp.sin(k * (mp.pi + mu))) / k)
        below = (y + mp.pi + 2 * total) / (2 * mp.pi)
        return below, 1 - below


def binomial_mass(n: int, trials: int, p: Number, q: Number) -> Number:
    return mp.binomial(trials, n) * p**n * q ** (trials - n)


def negative_mass(n: int, r: Number, odds: Number) -> Number:
    p, q = odds_tails(odds)
    return mp.binomial(n + r - 1, n) * p**r * q**n


def negative_tails(n: int, r: Number, odds: Number) -> Tails:
    return beta_tails(r, mp.mpf(n + 1), *odds_tails(odds))


def binomial_tails(n: int, trials: int, p: Number, q: Number) -> Tails:
    return beta_tails(mp.mpf(trials - n), mp.mpf(n + 1), q, p)


def poisson_mass(n: int, rate: Number) -> Number:
    return rate**n * mp.exp(-rate) * mp.rgamma(n + 1)


def beta_binomial_mass(n: int, trials: int, a: Number, b: Number) -> Number:
    return mp.binomial(trials, n) * mp.beta(n + a, trials - n + b) / mp.beta(a, b)


def beta_negative_mass(n: int, r: Number, a: Number, b: Number) -> Number:
    return mp.binomial(n + r - 1, n) * mp.beta(r + a, n + b) / mp.beta(a, b)


def summed(mass: Callable[..., Number]) -> Callable[..., Tails]:
    def tails(n: int, *rest: Number) -> Tails:
        if n > 1000:
            raise NotImplementedError
        with mp.workdps(200):
            below = mp.fsum(mass(k, *rest) for k in range(n + 1))
            return below, 1 - below

    return tails


def yule_tails(n: int, alpha: Number) -> Tails:
    return 1 - n * mp.beta(n, alpha + 1), n * mp.beta(n, alpha + 1)


LINE = grid([-1e8, -800, -38, -3, 0.3, 0.75, 9, 45, 1e6], (0.5, 1.25))
LINE += [(1e-9, 2e-9, 1e-10), (1e12 + 1, 1e12, 1e9)]
SHORT_LINE = grid([-500, -38, -3, 0.3, 0.75, 9, 45, 1e6], (0.5, 1.25))
HALF_LINE = [1e-200, 1e-9, 0.3, 1.7, 12, 900, 1e9]
SHAPED = grid(HALF_LINE, (1.5, 2.0)) + grid([0.01, 2.1, 50], (1e-3, 2.0), (1.0, 0.5), (80.0, 2.0))
GAMMA = grid(HALF_LINE, (1e-9, 1.0), (0.4, 2.0), (1.0, 1.0), (3.0, 0.5), (9.5, 1.0))
GAMMA += grid([1e-3, 470, 505, 3000], (499.0, 1.0), (501.0, 1.0))
GAMMA += grid([0.5, 0.9999, 1.00001, 3], (1e7, 1e7)) + grid([0.99999, 1.000003], (1e12, 1e12))
CHI = grid([1e-9, 0.7, 6, 2000], (0.3,), (2.0,), (41.0,))
UNIT = [1e-200, 1e-6, 0.2, 0.5, 0.93, 1 - 1e-12]
BETA = grid(UNIT, (1e-8, 2.0), (0.5, 0.5), (1.0, 1.0), (2.0, 7.0), (30.0, 1e-3), (400.0, 900.0))
BETA += grid([0.01, 0.39, 0.41, 0.999], (2000.0, 3000.0)) + grid([0.24999, 0.25001], (1e10, 3e10))
BETA += grid([1e-14, 3e-12, 1e-9], (2.5, 1e12), (0.2, 1e12)) + [(1 - 6e-10, 1e12, 700.0)]
TRIALS = [(0, 1), (0, 10), (3, 10), (9, 10), (40, 1000), (5, 10**12), (3 * 10**9, 10**10)]
COUNTS = [0, 1, 7, 181, 20000]
HUGE = 3 * 10**9

DISTRIBUTIONS = {
    "std_normal": Distribution("r", mp.npdf, normal_tails, [(-1e100,), (-5.0,), (0.0,), (30.0,)]),
    "normal": Distribution("rrr", mp.npdf, lambda y, m, s: normal_tails((y - m) / s), LINE),
    "half_normal": Distribution(
        "rr",
        lambda y, s: 2 * mp.npdf(y, 0, s),
        lambda y, s: gamma_tails(0.5, (y / s) ** 2 / 2),
        grid(HALF_LINE, (1.5,)),
    ),
    "lognormal": Distribution(
        "rrr",
        lambda y, m, s: mp.npdf(mp.log(y), m, s) / y,
        lambda y, m, s: normal_tails((mp.log(y) - m) / s),
        grid(HALF_LINE, (0.5, 1.25), (-3.0, 0.01)),
    ),
    "skew_normal": Distribution(
        "rrrr",
        skew_density,
        skew_tails,
        grid([-9, -1, 0.5, 0.51, 2, 12], (0.5, 1.25, 3.0), (0.5, 1.25, -0.4))
        + grid([-0.02, 1e-6, 0.01], (0.0, 1.0, 1000.0)),
    ),
    "exp_mod_normal": Distribution(
        "rrrr",
        exp_mod_density,
        exp_mod_tails,
        grid([-300, -4, 0.2, 2, 30, 1e4], *[(0.5, 1.25, rate) for rate in (1e-9, 2e-4, 0.7, 1e4)]),
    ),
    "student_t": Distribution(
        "rrrr",
        student_density,
        student_tails,
        grid(
            [-1e100, -50, -1, 0.5, 0.6, 7, 1e9],
            *[(nu, 0.5, 1.25) for nu in (0.01, 3.0, 30.0, 1e15)],
        ),
    ),
    "skew_student_t": Distribution(
        "rrrrr",
        skew_student_density,
        lambda y, a, b, m, s: beta_tails(a, b, *skew_student_shares(y, a, b, m, s)),
        grid([-1e9, -50, -1, 0.5, 7, 1e9], (4.0, 2.0, 0.5, 1.25), (0.01, 30.0, 0.5, 1.25))
        + grid([-1, 0.6, 7], (1e5, 1.001e5, 0.5, 1.25), (1e8, 1.0001e8, 0.5, 1.25)),
    ),
    "half_student_t": Distribution(
        "rrr",
        lambda y, nu, s: 2 * student_density(y, nu, 0, s),
        half_student_tails,
        grid(HALF_LINE, (3.0, 2.5)),
    ),
    "cauchy": Distribution(
        "rrr",
        lambda y, m, s: student_density(y, 1, m, s),
        lambda y, m, s: student_tails(y, mp.mpf(1), m, s),
        [*LINE, (-1e150, 0.0, 1.0), (0.5, 0.5, 2.0)],
    ),
    "half_cauchy": Distribution(
        "rr",
        lambda y, s: 2 * student_density(y, 1, 0, s),
        lambda y, s: half_student_tails(y, mp.mpf(1), s),
        grid(HALF_LINE, (1.5,)),
    ),
    "logistic": Distribution(
        "rrr",
        lambda y, m, s: mp.sech((y - m) / s / 2) ** 2 / (4 * s),
        lambda y, m, s: odds_tails(mp.exp((y - m) / s)),
        [*LINE, (0.5, 0.5, 2.0)],
    ),
    "double_exponential": Distribution(
        "rrr",
        lambda y, m, s: laplace_density(y, m, s, 0.5),
        lambda y, m, s: laplace_tails(y, m, s, 0.5),
        [*LINE, (0.5, 0.5, 2.0)],
    ),
    "skew_double_exponential": Distribution(
        "rrrr",
        laplace_density,
        laplace_tails,
        grid([-900, -1, 2, 1e4], (0.5, 1.25, 0.3), (0.5, 1.25, 1e-12)),
    ),
    "gumbel": Distribution(
        "rrr",
        lambda y, m, s: mp.exp((m - y) / s - mp.exp((m - y) / s)) / s,
        lambda y, m, s: from_hazard(mp.exp((m - y) / s))[::-1],
        SHORT_LINE,
    ),
    "gamma": Distribution("rrr", gamma_density, lambda y, a, b: gamma_tails(a, b * y), GAMMA),
    "inv_gamma": Distribution(
        "rrr",
        lambda y, a, b: gamma_density(1 / y, a, b) / y**2,
        lambda y, a, b: gamma_tails(a, b / y)[::-1],
        [*grid(HALF_LINE[1:], (1e-3, 1e-3), (3.0, 2.0)), (1.0001, 1e9, 1e9)],
    ),
    "chi_square": Distribution(
        "rr",
        lambda y, nu: gamma_density(y, nu / 2, 0.5),
        lambda y, nu: gamma_tails(nu / 2, y / 2),
        CHI,
    ),
    "inv_chi_square": Distribution(
        "rr",
        lambda y, nu: gamma_density(1 / y, nu / 2, 0.5) / y**2,
        lambda y, nu: gamma_tails(nu / 2, 0.5 / y)[::-1],
        CHI[4:8],
    ),
    "scaled_inv_chi_square": Distribution(
        "rrr",
        lambda y, nu, s: gamma_density(1 / y, nu / 2, nu * s * s / 2) / y**2,
        lambda y, nu, s: gamma_tails(nu / 2, nu * s * s / 2 / y)[::-1],
        grid([1e-4, 0.7, 6, 1e6], (5.0, 1.5)),
    ),
    "exponential": Distribution(
        "rr",
        lambda y, b: b * mp.exp(-b * y),
        lambda y, b: from_hazard(b * y),
        grid(HALF_LINE, (1.5,)),
    ),
    "weibull": Distribution(
        "rrr",
        lambda y, a, s: a / y * (y / s) ** a * mp.exp(-((y / s) ** a)),
        lambda y, a, s: from_hazard((y / s) ** a),
        SHAPED,
    ),
    "frechet": Distribution(
        "rrr",
        lambda y, a, s: a / y * (s / y) ** a * mp.exp(-((s / y) ** a)),
        lambda y, a, s: from_hazard((s / y) ** a)[::-1],
        SHAPED[1:],
    ),
    "loglogistic": Distribution(
        "rrr",
        lambda y, s, b: b / y * (y / s) ** b / (1 + (y / s) ** b) ** 2,
        lambda y, s, b: odds_tails((y / s) ** b),
        SHAPED,
    ),
    "rayleigh": Distribution(
        "rr",
        lambda y, s: y / s**2 * mp.exp(-((y / s) ** 2) / 2),
        lambda y, s: from_hazard((y / s) ** 2 / 2),
        grid(HALF_LINE, (1.5,)),
    ),
    "pareto": Distribution(
        "rrr",
        lambda y, low, a: a * low**a / y ** (a + 1),
        lambda y, low, a: from_hazard(a * mp.log(y / low)),
        grid([2 + 1e-12, 3, 1e200], (2.0, 1.5), (2.0, 1e-6), (2.0, 1e9)),
    ),
    "pareto_type_2": Distribution(
        "rrrr",
        lambda y, m, s, a: a / s * (1 + (y - m) / s) ** (-a - 1),
        lambda y, m, s, a: from_hazard(a * mp.log1p((y - m) / s)),
        grid([-1 + 1e-12, 3, 1e100], (-1.0, 2.0, 1.5), (-1.0, 1e12, 1e12)),
    ),
    "uniform": Distribution(
        "rrr",
        lambda y, a, b: 1 / (b - a),
        lambda y, a, b: ((y - a) / (b - a), (b - y) / (b - a)),
        grid([-1 + 1e-13, 0.3, 2 - 1e-13], (-1.0, 2.0)),
    ),
    "beta": Distribution("rrr", beta_density, lambda y, a, b: beta_tails(a, b, y, 1 - y), BETA),
    "beta_proportion": Distribution(
        "rrr",
        lambda y, m, k: beta_density(y, m * k, (1 - m) * k),
        lambda y, m, k: beta_tails(m * k, (1 - m) * k, y, 1 - y),
        grid([1e-6, 0.3001, 0.93], (0.3, 0.2), (0.3, 25.0), (0.3, 1e9)),
    ),
    "von_mises": Distribution(
        "rrr",
        lambda y, m, k: mp.exp(k * mp.cos(y - m)) / (2 * mp.pi * mp.besseli(0, k)),
        von_mises_tails,
        grid([-3.1, -1, 0.6, 3], (0.5, 1e-6), (0.5, 2.0), (-8.0, 40.0)) + [(0.4, 0.5, 510.0)],
    ),
    "bernoulli": Distribution(
        "ir",
        lambda n, p: p if n else 1 - p,
        lambda n, p: (1, 0) if n else (1 - p, p),
        grid([0, 1], (1e-20,), (0.3,), (1 - 1e-12,)),
    ),
    "bernoulli_logit": Distribution(
        "ir",
        lambda n, a: odds_tails(mp.exp(a))[1 - n],
        lambda n, a: (1, 0) if n else odds_tails(mp.exp(-a)),
        grid([0, 1], (-800.0,), (-25.0,), (0.0,), (1.5,), (40.0,)),
    ),
    "binomial": Distribution(
        "iir",
        lambda n, t, p: binomial_mass(n, t, p, 1 - p),
        lambda n, t, p: binomial_tails(n, t, p, 1 - p),
        [(*pair, p) for pair in TRIALS for p in (1e-11, 0.30001, 1 - 1e-9)],
    ),
    "binomial_logit": Distribution(
        "iir",
        lambda n, t, a: binomial_mass(n, t, *odds_tails(mp.exp(a))),
        lambda n, t, a: binomial_tails(n, t, *odds_tails(mp.exp(a))),
        [(*pair, a) for pair in TRIALS for a in (-800.0, -0.8474, 0.0, 30.0)],
    ),
    "beta_binomial": Distribution(
        "iirr",
        beta_binomial_mass,
        summed(beta_binomial_mass),
        [
            (*pair, *shapes)
            for pair in TRIALS
            for shapes in ((2.5, 4.0), (1e-6, 0.3), (3e14, 7e14))
            if pair[1] < 10**6 or shapes[0] == 2.5
        ],
    ),
    "hypergeometric": Distribution(
        "iiii",
        lambda n, t, a, b: mp.binomial(a, n) * mp.binomial(b, t - n) / mp.binomial(a + b, t),
        None,
        [
            (0, 0, 3, 4),
            (2, 5, 6, 9),
            (6, 15, 6, 9),
            (0, 3, 0, 5),
            (10**9, HUGE, 10**10, 2 * 10**10),
        ],
    ),
    "poisson": Distribution(
        "ir",
        poisson_mass,
        lambda n, rate: gamma_tails(mp.mpf(n + 1), rate)[::-1],
        grid(COUNTS, (1e-20,), (4.5,), (19900.0,)) + grid([HUGE], (3.0001e9,), (2.9998e9,), (1.0,)),
    ),
    "poisson_log": Distribution(
        "ir",
        lambda n, a: poisson_mass(n, mp.exp(a)),
        lambda n, a: gamma_tails(mp.mpf(n + 1), mp.exp(a))[::-1],
        [*grid(COUNTS[:4], (-800.0,), (1.5,), (40.0,)), (HUGE, 21.8219), (HUGE, -800.0)],
    ),
    "neg_binomial": Distribution(
        "irr", negative_mass, negative_tails, grid(COUNTS, (2.5, 0.3), (1e-7, 1e-5), (1e15, 1e14))
    ),
    "neg_binomial_2": Distribution(
        "irr",
        lambda n, m, phi: negative_mass(n, phi, phi / m),
        lambda n, m, phi: negative_tails(n, phi, phi / m),
        grid(COUNTS, (13.0, 1e-8), (13.0, 2.5), (13.0, 8.5), (13.0, 1e5), (8.0, 1e18), (1e-12, 3.0))
        + grid([HUGE], (2.9e9, 4.0), (3.0001e9, 1e15)),
    ),
    "neg_binomial_2_log": Distribution(
        "irr",
        lambda n, eta, phi: negative_mass(n, phi, phi / mp.exp(eta)),
        lambda n, eta, phi: negative_tails(n, phi, phi / mp.exp(eta)),
        [
            *grid([0, 7, 181], (0.0, 1.0), (2.0, 1e14), (-800.0, 3.0), (800.0, 3.0)),
            (HUGE, 22.0, 4.0),
        ],
    ),
    "beta_neg_binomial": Distribution(
        "irrr",
        beta_negative_mass,
        summed(beta_negative_mass),
        [
            *grid(
                [0, 7, 181], (3.0, 2.5, 4.0), (0.01, 0.2, 0.5), (6.0, 3e9, 7e9), (50.0, 400.0, 3.0)
            ),
            (HUGE, 3.0, 2.5, 4.0),
        ],
    ),
    "yule_simon": Distribution(
        "ir",
        lambda n, a: a * mp.beta(n, a + 1),
        yule_tails,
        grid([1, 7, HUGE], (1e-9,), (1.0,), (2.5,), (1e12,)),
    ),
    "discrete_range": Distribution(
        "iii",
        lambda n, a, b: 1 / mp.mpf(b - a + 1),
        lambda n, a, b: (mp.mpf(n - a + 1) / (b - a + 1), mp.mpf(b - n) / (b - a + 1)),
        [(-2, -2, 5), (3, -2, 5), (5, -2, 5), (1, 1, 10**15)],
    ),
}
