"""What a random model means, worked out by NumPy and SciPy with no help from mcmcc."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import interpolate, special, stats

Values = Mapping[str, Any]


@dataclass
class Law:
    log_density: Callable[[Any], Any]
    cdf: Callable[[Any], Any]
    mean: Callable[[], Any]
    is_discrete: bool
    quantile: Callable[[Any], Any] | None = None
    log_above: Callable[[Any], Any] | None = None

    def uniform(self, value: Any, random: np.random.Generator) -> Any:
        """Is uniform on (0, 1) exactly when the value was drawn from this law."""
        above = self.cdf(value)
        below = self.cdf(value - 1) if self.is_discrete else above
        return below + (above - below) * random.random(np.shape(above))


def law(family: Any, *shapes: Any, **options: Any) -> Law:
    is_discrete = hasattr(family, "logpmf")
    log_density = family.logpmf if is_discrete else family.logpdf
    return Law(
        lambda y: log_density(y, *shapes, **options),
        lambda y: family.cdf(y, *shapes, **options),
        lambda: family.mean(*shapes, **options),
        is_discrete,
        lambda share: family.ppf(share, *shapes, **options),
        lambda y: family.logsf(y, *shapes, **options),
    )


def either(condition: Any, first: Law, second: Law) -> Law:
    return Law(
        lambda y: np.where(condition, first.log_density(y), second.log_density(y)),
        lambda y: np.where(condition, first.cdf(y), second.cdf(y)),
        lambda: np.where(condition, first.mean(), second.mean()),
        first.is_discrete,
    )


def mixture(share: Any, first: Law, second: Law) -> Law:
    return Law(
        lambda y: np.logaddexp(
            np.log(share) + first.log_density(y), np.log1p(-share) + second.log_density(y)
        ),
        lambda y: share * first.cdf(y) + (1 - share) * second.cdf(y),
        lambda: share * first.mean() + (1 - share) * second.mean(),
        first.is_discrete,
    )


def without_zero(count: Law) -> Law:
    zero = count.cdf(0)
    return Law(
        lambda y: np.where(y > 0, count.log_density(y) - np.log1p(-zero), -np.inf),
        lambda y: np.maximum(count.cdf(y) - zero, 0) / (1 - zero),
        lambda: count.mean() / (1 - zero),
        True,
    )


def rescored(plain: Law, log_density: Callable[[Any], Any]) -> Law:
    return replace(plain, log_density=log_density)


def binomial_logit(n: int, eta: Any) -> Law:
    """SciPy's density would lose its digits where the chance is close to 1."""
    return rescored(
        law(stats.binom, n, special.expit(eta)),
        lambda y: np.log(special.comb(n, y)) + y * eta - n * np.logaddexp(0, eta),
    )


def listed(first: int, chances: list[Any]) -> Law:
    """The law of the whole numbers from `first` on that has these chances."""
    pairs = list(enumerate(chances, first))
    return Law(
        lambda y: np.log(sum(chance * (y == k) for k, chance in pairs)),
        lambda y: sum(chance * (y >= k) for k, chance in pairs),
        lambda: sum(chance * k for k, chance in pairs),
        True,
    )


def ordered_logistic(eta: Any, cuts: list[Any]) -> Law:
    low, high = cuts[0] - eta, cuts[1] - eta
    middle = special.expit(high) * special.expit(-low) * -np.expm1(low - high)
    return listed(1, [special.expit(low), middle, special.expit(-high)])


def positive_normal(m: Any, s: Any) -> Law:
    """SciPy's truncnorm is many times slower."""
    whole, kept = law(stats.norm, m, s), special.ndtr(m / s)
    return Law(
        lambda y: whole.log_density(y) - np.log(kept),
        lambda y: 1 - special.ndtr((m - y) / s) / kept,
        lambda: m + s * stats.norm.pdf(m / s) / kept,
        False,
    )


def at_most(count: Law, bound: int) -> Law:
    return listed(0, [np.exp(count.log_density(k)) / count.cdf(bound) for k in range(bound + 1)])


def only(condition: Any, plain: Law) -> Law:
    """The other rows have no term, and no prediction."""
    nothing = Law(lambda y: 0.0, lambda y: np.nan, lambda: np.nan, plain.is_discrete)
    return either(condition, plain, nothing)


def product(first: Law, second: Law) -> Law:
    """Two statements on one outcome, which then has no law to draw from."""
    return Law(
        lambda y: first.log_density(y) + second.log_density(y),
        lambda y: np.inf,
        lambda: np.inf,
        first.is_discrete,
    )


def left_censored(plain: Law, is_censored: Any) -> Law:
    return rescored(
        plain, lambda y: np.where(is_censored, np.log(plain.cdf(y)), plain.log_density(y))
    )


def right_censored(plain: Law, is_censored: Any) -> Law:
    """A count may equal its recorded value."""
    return rescored(
        plain,
        lambda y: np.where(
            is_censored, plain.log_above(y - plain.is_discrete), plain.log_density(y)
        ),
    )


def recurrence(values: Any) -> Any:
    result = np.array(values, dtype=float)
    for i in range(1, result.shape[-1]):
        result[..., i] += result[..., i - 1] / 2
    return result


def held(condition: Any, values: Any) -> Any:
    """The value of the last row so far that meets the condition, or 0."""
    last = np.maximum.accumulate(np.where(condition, np.arange(len(condition)), -1))
    return np.where(last >= 0, values[..., last], 0)


def last_of_level(values: Any, codes: Any) -> Any:
    """The value of the last earlier row of the same level, or 0."""
    last = [max(np.flatnonzero(codes[:i] == code), default=-1) for i, code in enumerate(codes)]
    return np.where(np.array(last) >= 0, values[..., last], 0)


def spline(x: Any, sample: Any, column: int) -> Any:
    """One of five cubic B-splines, which follows its tangent beyond the sample."""
    breaks = np.quantile(sample, [0, 0.5, 1])
    curve = interpolate.BSpline(np.repeat(breaks, [4, 1, 4]), np.eye(5)[column], 3)
    inside = np.clip(x, breaks[0], breaks[2])
    return curve(inside) + (x - inside) * curve(inside, 1)


def at_least(whole: Law, bound: float) -> Law:
    """The density is not renormalised, as a rejection does not change it."""
    cut = whole.cdf(bound)
    return replace(
        whole,
        cdf=lambda y: (whole.cdf(y) - cut) / (1 - cut),
        quantile=lambda share: whole.quantile(cut + share * (1 - cut)),
    )


ZERO = listed(0, [1.0])
NAMES = {
    "normal": lambda m, s: law(stats.norm, m, s),
    "student_t": lambda nu, m, s: law(stats.t, nu, m, s),
    "logistic": lambda m, s: law(stats.logistic, m, s),
    "double_exponential": lambda m, s: law(stats.laplace, m, s),
    "lognormal": lambda m, s: law(stats.lognorm, s, scale=np.exp(m)),
    "gamma": lambda shape, rate: law(stats.gamma, shape, scale=1 / rate),
    "inv_gamma": lambda shape, scale: law(stats.invgamma, shape, scale=scale),
    "exponential": lambda rate: law(stats.expon, scale=1 / rate),
    "weibull": lambda shape, scale: law(stats.weibull_min, shape, scale=scale),
    "beta_law": lambda a, b: law(stats.beta, a, b),
    "poisson": lambda rate: law(stats.poisson, rate),
    "poisson_log": lambda eta: law(stats.poisson, np.exp(eta)),
    "neg_binomial_2_log": lambda eta, phi: law(stats.nbinom, phi, phi / (phi + np.exp(eta))),
    "binomial": lambda n, p: law(stats.binom, n, p),
    "binomial_logit": binomial_logit,
    "bernoulli": lambda p: law(stats.bernoulli, p),
    "bernoulli_logit": lambda eta: binomial_logit(1, eta),
    "discrete_range": lambda low, high: law(stats.randint, low, high + 1),
    "categorical": lambda chances: listed(1, chances),
    "positive_normal": positive_normal,
    "zero_inflated": lambda p, count: mixture(p, ZERO, count),
    "hurdle": lambda p, count: mixture(p, ZERO, without_zero(count)),
    "weighted": lambda plain, weight: rescored(plain, lambda y: weight * plain.log_density(y)),
    "inv_logit": special.expit,
    "bend": lambda left, right: left * right / (1 + left**2),
    "mean": lambda x: np.mean(x, axis=-1, keepdims=True),
    "total": lambda x: np.sum(x, axis=-1, keepdims=True),
    "sd": lambda x: np.std(x, ddof=1),
    "by_level": lambda x, codes: x @ np.eye(codes.max() + 1)[codes],
    "cumulative_sum": lambda x: np.cumsum(x, axis=-1),
    "reverse": lambda x: x[..., ::-1],
    "lag": lambda x: np.concatenate([0 * x[..., :1], x[..., :-1]], axis=-1),
    "place": lambda x: np.arange(1, len(x) + 1),
    **{x.__name__: x for x in (either, mixture, left_censored, right_censored)},
    **{x.__name__: x for x in (ordered_logistic, at_most, only, product)},
    **{x.__name__: x for x in (recurrence, held, last_of_level, spline, at_least)},
    **{name: getattr(np, name) for name in ("tanh", "sin", "exp", "sqrt", "where", "logical_and")},
}


def evaluate(meaning: str, values: Values, fitted: Values | None = None) -> Any:
    """A meaning's value. Its summaries of rows read `fitted`, which by default is `values`."""
    source = re.sub(r"\bbeta\(", "beta_law(", meaning).replace(".*", "*").replace("]'", "]")
    source = re.sub(r"\b[A-Za-z]\w*", lambda x: "r." * (x[0] in values) + x[0], source)
    scope = {
        "r": SimpleNamespace(**values),
        "fitted": lambda summary: summary(SimpleNamespace(**(fitted or values))),
    }
    return eval(source, NAMES | scope)
