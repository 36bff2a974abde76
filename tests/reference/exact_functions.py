"""The scalar functions in mpmath, and the points to test. A float is a real and an int an int."""

from collections.abc import Callable, Sequence
from functools import cache

import mpmath as mp
from exact_distributions import Number, Point, beta_tails, gamma_tails, odds_tails


def each(*values: float) -> list[Point]:
    return [(float(value),) for value in values]


def pairs(firsts: Sequence[float], seconds: Sequence[float]) -> list[Point]:
    return [(first, second) for first in firsts for second in seconds]


def log_inv_logit(x: Number) -> Number:
    return -mp.log1p(mp.exp(-x))


def increasing_root(function: Callable[[Number], Number], low: float, high: float) -> Number:
    with mp.workdps(30):
        start = mp.findroot(function, (low, high), solver="bisect", verify=False, maxsteps=70)
    return mp.findroot(function, (start, start * (1 + mp.mpf(1e-12))), verify=False)


def normal_log_quantile(log_p: Number) -> Number:
    if log_p > -0.5:
        return -normal_log_quantile(mp.log(-mp.expm1(log_p)))
    return increasing_root(lambda z: mp.log(mp.ncdf(z)) - log_p, -1e6, 1)


def beta_quantile(a: Number, b: Number, p: Number) -> Number:
    def miss(u: Number) -> Number:
        return mp.log(beta_tails(a, b, *odds_tails(mp.exp(u)))[0] / p)

    return odds_tails(mp.exp(increasing_root(miss, -500, 50)))[0]


def owens_t(h: Number, a: Number) -> Number:
    inner = mp.quad(lambda t: mp.exp(-((h * mp.tan(t)) ** 2) / 2), [0, mp.atan(a)])
    return inner * mp.exp(-h * h / 2) / (2 * mp.pi)


def ordered_mass(cdf: Callable[[Number], Number]) -> Callable[..., Number]:
    def log_mass(k: int, eta: Number, *cuts: Number) -> Number:
        with mp.workdps(600):
            below = [0, *(cdf(cut - eta) for cut in cuts), 1]
            return mp.log(below[k] - below[k - 1])

    return log_mass


def wiener(y: Number, a: Number, t0: Number, w: Number, v: Number, above: bool = False) -> Number:
    """The density, or its integral above y, by the Fourier series alone."""
    total = mp.mpf(0)
    for k in range(1, 120):
        rate = (v * v + (k * mp.pi / a) ** 2) / 2
        total += k * mp.sinpi(k * (1 - w)) * mp.exp(-rate * (y - t0)) / (rate if above else 1)
    return mp.pi / a**2 * mp.exp(v * a * (1 - w)) * total


def wiener_below(y: Number, a: Number, t0: Number, w: Number, v: Number) -> Number:
    return mp.expm1(-2 * v * a * w) / mp.expm1(-2 * v * a) - wiener(y, a, t0, w, v, above=True)


@cache
def gauss_rule(kind: str) -> list[tuple[Number, Number]]:
    nodes, weights = mp.gauss_quadrature(14, kind)
    return [(node, weight / sum(weights)) for node, weight in zip(nodes, weights, strict=True)]


def wiener_varied(above: bool) -> Callable[..., Number]:
    """Averages over the drift, the start and the delay, by Gauss's rules."""

    def average(*x: Number) -> Number:
        y, a, t0, w, v, sv, sw, st0 = x
        total = mp.mpf(0)
        for k in range(1, 9):
            for z, by_drift in gauss_rule("hermite"):
                drift = v + mp.sqrt(2) * sv * z
                rate = (drift**2 + (k * mp.pi / a) ** 2) / 2
                time = mp.exp(-rate * (y - t0)) * mp.expm1(rate * st0) / (rate * st0)
                for s, by_start in gauss_rule("legendre"):
                    left = 1 - w - sw * s / 2
                    start = mp.sinpi(k * left) * mp.exp(drift * a * left)
                    total += by_drift * by_start * k * start * time / (rate if above else 1)
        return mp.log(mp.pi / a**2 * total)

    return average


WIDE = each(-800, -37, -1, 0, 1e-9, 2.5, 40, 800)
GAMMA = each(1e-300, 1e-8, 0.5, 1.0001, 1.5, 1.9999, 7.99, 8.01, 150.5, -0.5, -7.3, -100.1)
SHAPES = pairs([1e-9, 0.7, 9.5, 1e15], [0.02, 3.0, 9.5, 1e9])
ORDERS = pairs([0, 1, 5, -3], [1e-3, 2.5, 80.0])
ORDERED = [(k, eta, -0.5, 1.0, 1.0 + 1e-6) for k in (1, 2, 3, 4) for eta in (-40.0, 0.3, 1.0, 45.0)]
WIENER = [(y, 1.5, 0.2, 0.4, v) for y in (0.23, 0.9, 1.6, 30.0) for v in (0.7, -6.0)]
VARIED = [(1.4, 1.5, 0.2, 0.4, 0.7, 0.3, 0.2, 0.1)]

# A name is called with its arguments in order; anything else says where they go.
FUNCTIONS: dict[str, tuple[Callable[..., Number], Sequence[Point]]] = {
    "log2": (lambda x: mp.log(x, 2), each(1e-300, 0.3, 8)),
    "log10": (mp.log10, each(1e-300, 0.3, 1000)),
    "exp2": (lambda x: 2**x, each(-900, 0.3)),
    "hypot": (mp.hypot, [(3.0, -4.0), (1e200, 2e200)]),
    "ldexp": (lambda x, n: x * mp.mpf(2) ** n, [(0.3, 5), (3.0, -700)]),
    "logit": (lambda p: mp.log(p / (1 - p)), each(1e-200, 0.3, 1 - 1e-12)),
    "inv_logit": (lambda x: mp.exp(log_inv_logit(x)), WIDE),
    "inv_cloglog": (lambda x: -mp.expm1(-mp.exp(x)), WIDE[:-2]),
    "log_inv_logit": (log_inv_logit, WIDE),
    "log1m_inv_logit": (lambda x: log_inv_logit(-x), WIDE),
    "log1p_exp": (lambda x: -log_inv_logit(-x), WIDE),
    "log1m_exp": (lambda x: mp.log1p(-mp.exp(x)), each(-800, -40, -0.7, -1e-20)),
    "log_sum_exp": (
        lambda x, y: max(x, y) + mp.log1p(mp.exp(-abs(x - y))),
        pairs([-900.0, 0.0, 2.0], [-50.0, 2.0, 900.0]),
    ),
    "log_diff_exp": (
        lambda x, y: x + mp.log1p(-mp.exp(y - x)),
        [(0.0, -50.0), (900.0, 899.0), (-900.0, -900.000001)],
    ),
    "log_inv_logit_diff": (
        lambda x, y: mp.log(1 / (1 + mp.exp(-x)) - 1 / (1 + mp.exp(-y))),
        [(1.0, -2.0), (60.0, 50.0), (-800.0, -801.0)],
    ),
    "log_mix": (
        lambda p, x, y: mp.log(p * mp.exp(x) + (1 - p) * mp.exp(y)),
        [(0.3, -1.0, 2.0), (0.5, 1.0, 1.0), (1e-30, -800.0, -900.0), (0.9, 5.0, -2000.0)],
    ),
    "lmultiply": (lambda x, y: x * mp.log(y), [(0.0, 3.0), (-2.5, 1e-9)]),
    "binary_log_loss": (lambda n, p: -mp.log(p if n else 1 - p), pairs([0, 1], [1e-20, 0.6])),
    "lgamma": (lambda x: mp.loggamma(x).real, GAMMA + each(1, 2, 1e15, 1e300)),
    "tgamma": (mp.gamma, GAMMA[1:]),
    "digamma": (mp.digamma, GAMMA[1:] + each(1e15)),
    "trigamma": (lambda x: mp.psi(1, x), GAMMA[1:] + each(1e15)),
    "lmgamma": (
        lambda k, x: (
            k * (k - 1) * mp.log(mp.pi) / 4 + sum(mp.loggamma(x - j / 2) for j in range(k))
        ),
        [(1, 0.7), (4, 2.5)],
    ),
    "lbeta": (lambda a, b: mp.log(mp.beta(a, b)), SHAPES),
    "beta": (mp.beta, [(0.7, 3.0), (40.0, 200.0)]),
    "lchoose": (
        lambda n, k: mp.log(mp.binomial(n, k)),
        [
            (10.0, 3.0),
            (10.0, 5.0),
            (10.0, 0.0),
            (2.5, 3.2),
            (-0.5, -0.7),
            (1e15, 4.0),
            (1e15, 6e14),
        ],
    ),
    "log_rising_factorial": (
        lambda x, n: mp.log(mp.rf(x, n)),
        [*SHAPES, (3.0, 1e-12), (3.0, -1.2)],
    ),
    "log_falling_factorial": (
        lambda x, n: mp.log(mp.ff(x, n)),
        [(7.5, 3.0), (1e15, 2.5), (4.0, 4.0)],
    ),
    "rising_factorial": (mp.rf, [(2.5, 0), (2.5, 4), (-2.0, 4)]),
    "falling_factorial": (mp.ff, [(2.5, 0), (2.5, 4)]),
    "choose": (mp.binomial, [(0, 0), (10, 3), (3, 10), (66, 33)]),
    "gamma_p": (lambda a, x: gamma_tails(a, x)[0], pairs([0.3, 12.0], [0.01, 11.0])),
    "gamma_q": (lambda a, x: gamma_tails(a, x)[1], pairs([0.3, 12.0], [0.5, 90.0])),
    "inc_beta": (
        lambda a, b, x: beta_tails(a, b, x, 1 - x)[0],
        [(0.3, 4.0, 0.2), (50.0, 3.0, 0.1)],
    ),
    "inv_inc_beta": (beta_quantile, [(0.3, 4.0, 0.2), (50.0, 3.0, 1e-40), (2.0, 0.5, 0.999)]),
    "Phi": (mp.ncdf, each(-30, -1, 0, 6)),
    "Phi_approx": (lambda x: 1 / (1 + mp.exp(-0.07056 * x**3 - 1.5976 * x)), each(-9, 0.4)),
    "inv_Phi": (lambda p: normal_log_quantile(mp.log(p)), each(1e-250, 0.02, 0.7, 1 - 1e-12)),
    "std_normal_log_qf": (normal_log_quantile, each(-1e9, -701, -699, -2, -0.3, -1e-40)),
    "inv_erfc": (lambda x: -normal_log_quantile(mp.log(x / 2)) / mp.sqrt(2), each(1e-99, 0.5, 1.9)),
    "owens_t": (owens_t, [(0.0, 0.5), (0.7, -3.0), (-9.0, 0.2), (0.3, 40.0)]),
    "bessel_first_kind": (mp.besselj, [*ORDERS, (1, -2.5)]),
    "bessel_second_kind": (mp.bessely, ORDERS),
    "modified_bessel_first_kind": (mp.besseli, [*ORDERS, (3, -2.5), (0, 600.0)]),
    "modified_bessel_second_kind": (
        mp.besselk,
        [*ORDERS[:9], (1000, 760.0), (-1500, 900.0), (2, 1e-90)],
    ),
    "log_modified_bessel_first_kind": (
        lambda v, x: mp.log(mp.besseli(v, x, maxterms=10**6)),
        pairs([-0.5, 0.0, 2.5, 300.0, 2000.0], [1e-6, 3.0, 450.0, 510.0, 1e9]),
    ),
    "lambert_w0": (mp.lambertw, each(-0.36, -0.1, -1e-7, 2e-6, 2.5, 9e5, 2e6, 1e300)),
    "lambert_wm1": (lambda x: mp.lambertw(x, -1).real, each(-0.36, -0.1, -2e-4, -1e-5, -1e-200)),
    "hypergeometric_1F0": (lambda a, z: (1 - z) ** -a, [(2.5, 0.3), (-1.5, -0.9)]),
    "hypergeometric_2F1": (
        mp.hyp2f1,
        [(1.5, 0.7, 3.2, z) for z in (-1e9, -20.0, -0.4, 0.0, 0.5, 0.98, 1 - 1e-9)]
        + [(2.0, 3.5, 1.3, 0.9999)]
        + [(-3.0, 2.5, 1.5, 0.4), (1.5, 40.5, 4.3, -5.0)],
    ),
    "hypergeometric_3F2([{}, {}, {}], [{}, {}], {})": (
        mp.hyp3f2,
        [(1.5, 0.7, 2.0, 3.2, 1.1, -0.6)],
    ),
    "hypergeometric_pFq([{}], [{}, {}], {})": (mp.hyp1f2, [(1.5, 0.7, 2.0, 30.0)]),
    "hypergeometric_pFq([{}], [{}], {})": (mp.hyp1f1, [(0.7, 2.0, -90.0), (1.5, -60.5, 20.0)]),
    "categorical_logit_lpmf({} | [{}, {}, {}]')": (
        lambda k, *x: x[k - 1] - mp.log(mp.fsum(map(mp.exp, x))),
        [(1, 0.5, -1.0, 2.0), (3, 900.0, 899.0, -900.0)],
    ),
    "ordered_logistic_lpmf({} | {}, [{}, {}, {}]')": (
        ordered_mass(lambda x: 1 / (1 + mp.exp(-x))),
        ORDERED,
    ),
    "ordered_probit_lpmf({} | {}, [{}, {}, {}]')": (ordered_mass(mp.ncdf), ORDERED),
    "wiener_lpdf({} | {}, {}, {}, {})": (lambda *x: mp.log(wiener(*x)), WIENER),
    "wiener_lcdf_unnorm": (lambda *x: mp.log(wiener_below(*x)), WIENER[:6]),
    "wiener_lccdf_unnorm": (lambda *x: mp.log(wiener(*x, above=True)), WIENER),
    "wiener_lpdf({} | {}, {}, {}, {}, {}, {}, {})": (wiener_varied(above=False), VARIED),
    "wiener_lccdf_unnorm({}, {}, {}, {}, {}, {}, {}, {})": (wiener_varied(above=True), VARIED),
}
