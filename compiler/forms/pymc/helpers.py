"""What PyMC lacks. An exported script gets a copy of each definition that it uses."""

import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr


def quotient(a: pt.TensorLike, b: pt.TensorLike) -> pt.TensorLike:
    """Divides integers, rounding towards zero."""
    return abs(a) // abs(b) * (1 - 2 * (a / b < 0))


def flat_between(
    name: str,
    lower: pt.TensorLike = None,
    upper: pt.TensorLike = None,
    ordered: bool = False,
    **extents: object,
) -> pt.TensorVariable:
    """A variable with a constant density between its bounds, which may be random."""
    interval = pm.distributions.transforms.Interval(bounds_fn=lambda *inputs: inputs[-2:])
    # With only an upper bound, the interval's transform reverses the order.
    order = pm.distributions.transforms.Ordered(ascending=lower is not None)
    transform = pm.distributions.transforms.Chain([interval, order]) if ordered else interval

    def start(rv: pt.TensorVariable, size: object, *bounds: object) -> pt.TensorVariable:
        return transform.backward(pt.zeros(size if rv.ndim else ()), *bounds)

    return pm.CustomDist(
        name,
        pt.cast(-np.inf if lower is None else lower, "float64"),
        pt.cast(np.inf if upper is None else upper, "float64"),
        logp=lambda x, low, high: pt.where((x >= low) & (x <= high), 0.0, -np.inf),
        support_point=start,
        default_transform=transform,
        **extents,
    )


def correlate(
    noise: pt.TensorVariable, covariances: pt.TensorLike, starts: np.ndarray
) -> pt.TensorVariable:
    """A Gaussian process for each level. The covariances are the variance, and then the pairs'."""
    parts, used = [], 1
    for start, count in zip(starts, np.diff(starts), strict=False):
        places = np.zeros((count, count), int)
        places[np.triu_indices(count, 1)] = used + np.arange(count * (count - 1) // 2)
        used += count * (count - 1) // 2
        if count:
            matrix = pt.as_tensor(covariances)[places + places.T] * (1 + 1e-8 * np.eye(count))
            parts.append(pt.linalg.cholesky(matrix) @ noise[start : start + count])
    return pt.concatenate(parts)


def sum_to_zero_parts(coordinates: pt.TensorVariable, places: np.ndarray) -> pt.TensorVariable:
    """Helmert's basis in each part of a map. A part's places count from 0; an island's is -1."""
    own = coordinates[np.maximum(np.cumsum(places != 0) - 1, 0)]
    units = (places > 0) / np.sqrt(np.maximum(places * (places + 1), 1))
    lasts = np.flatnonzero(np.append(places[1:] <= 0, True))
    sums = pt.cumsum(units * own)
    later = sums[lasts[np.cumsum(places <= 0) - 1]] - sums
    return later + np.where(places < 0, 1, -places * units) * own


def log_diagonal(matrix: pt.TensorLike) -> pt.TensorVariable:
    return pt.log(pt.diagonal(pt.as_tensor(matrix), axis1=-2, axis2=-1))


class CovarianceFactor(pm.logprob.transforms.Transform):
    """Keeps a matrix lower triangular, with a positive diagonal."""

    name = "factor"

    def forward(self, factor: pt.TensorVariable, *_: object) -> pt.TensorVariable:
        rows, columns = pt.tril_indices(factor.shape[-1], -1)
        return pt.concatenate([log_diagonal(factor), factor[..., rows, columns]], axis=-1)

    def backward(self, free: pt.TensorVariable, *_: object) -> pt.TensorVariable:
        size = pt.sqrt(2 * free.shape[-1]).astype("int64")
        rows, columns = pt.tril_indices(size, -1)
        diagonal = pt.exp(free[..., :size, None]) * pt.eye(size)
        return diagonal[..., rows, columns].set(free[..., size:])

    def log_jac_det(self, free: pt.TensorVariable, *_: object) -> pt.TensorVariable:
        return log_diagonal(CovarianceFactor.backward(self, free)).sum(axis=-1)


class CovarianceMatrix(CovarianceFactor):
    """Keeps a matrix symmetric and positive definite."""

    def forward(self, matrix: pt.TensorVariable, *_: object) -> pt.TensorVariable:
        return super().forward(pt.linalg.cholesky(matrix))

    def backward(self, free: pt.TensorVariable, *_: object) -> pt.TensorVariable:
        factor = super().backward(free)
        return factor @ factor.mT

    def log_jac_det(self, free: pt.TensorVariable, *_: object) -> pt.TensorVariable:
        logs = log_diagonal(super().backward(free))
        return (logs * pt.arange(logs.shape[-1] + 1, 1, -1)).sum(axis=-1)


class CorrelationFactor(pm.logprob.transforms.Transform):
    """Keeps a matrix lower triangular, with a positive diagonal and rows of length 1."""

    name = "factor"

    def forward(self, factor: pt.TensorVariable, *_: object) -> pt.TensorVariable:
        rows, columns = pt.tril_indices(factor.shape[-1], -1)
        return factor[..., rows, columns] / factor[..., rows, rows]

    def backward(self, free: pt.TensorVariable, *_: object) -> pt.TensorVariable:
        size = pt.sqrt(2 * free.shape[-1]).astype("int64") + 1
        rows, columns = pt.tril_indices(size, -1)
        identity = pt.eye(size) + pt.zeros_like(free.sum(axis=-1))[..., None, None]
        unscaled = identity[..., rows, columns].set(free)
        return unscaled / pt.sqrt((unscaled**2).sum(axis=-1, keepdims=True))

    def log_jac_det(self, free: pt.TensorVariable, *_: object) -> pt.TensorVariable:
        logs = log_diagonal(CorrelationFactor.backward(self, free))
        return (logs * (pt.arange(logs.shape[-1]) + 2)).sum(axis=-1)


class CorrelationMatrix(CorrelationFactor):
    """Keeps a matrix symmetric and positive definite, with ones on its diagonal."""

    def forward(self, matrix: pt.TensorVariable, *_: object) -> pt.TensorVariable:
        return super().forward(pt.linalg.cholesky(matrix))

    def backward(self, free: pt.TensorVariable, *_: object) -> pt.TensorVariable:
        factor = super().backward(free)
        return factor @ factor.mT

    def log_jac_det(self, free: pt.TensorVariable, *_: object) -> pt.TensorVariable:
        logs = log_diagonal(super().backward(free))
        return (logs * (logs.shape[-1] + 1)).sum(axis=-1)


def lkj_corr_cholesky_logp(factor: pt.TensorLike, eta: pt.TensorLike) -> pt.TensorVariable:
    """Lewandowski, Kurowicka and Joe (2009), as a density of the correlations' factor."""
    logs = log_diagonal(factor)[..., 1:]
    left, eta = pt.arange(logs.shape[-1], 0, -1), pt.as_tensor(eta)[..., None]
    constant = left * pt.special.betaln(eta + (left - 1) / 2, np.float64(0.5))
    return ((left + 2 * eta - 3) * logs - constant).sum(axis=-1)


def lkj_corr_logp(matrix: pt.TensorLike, eta: pt.TensorLike) -> pt.TensorVariable:
    factor = pt.linalg.cholesky(matrix)
    logs = log_diagonal(factor)
    change = (logs * pt.arange(logs.shape[-1] - 1, -1, -1)).sum(axis=-1)
    return lkj_corr_cholesky_logp(factor, eta) - change


def wishart_logp(W: pt.TensorLike, nu: pt.TensorLike, scale: pt.TensorLike) -> pt.TensorVariable:
    factor, scale_factor = pt.linalg.cholesky(W), pt.linalg.cholesky(scale)
    size = factor.shape[-1]
    ratio = pt.linalg.solve_triangular(scale_factor, factor, lower=True)
    gammas = pt.gammaln((pt.as_tensor(nu)[..., None] - pt.arange(size)) / 2).sum(axis=-1)
    return (
        (nu - size - 1) * log_diagonal(factor).sum(axis=-1)
        - nu * log_diagonal(scale_factor).sum(axis=-1)
        - (ratio**2).sum(axis=(-2, -1)) / 2
        - size * (nu * np.log(2) / 2 + (size - 1) * np.log(np.pi) / 4)
        - gammas
    )


def inv_wishart_logp(
    W: pt.TensorLike, nu: pt.TensorLike, scale: pt.TensorLike
) -> pt.TensorVariable:
    logs = log_diagonal(pt.linalg.cholesky(W))
    change = 2 * (logs.shape[-1] + 1) * logs.sum(axis=-1)
    return wishart_logp(pt.linalg.inv(W), nu, pt.linalg.inv(scale)) - change


def beta_neg_binomial_logp(
    n: pt.TensorLike, r: pt.TensorLike, alpha: pt.TensorLike, beta: pt.TensorLike
) -> pt.TensorVariable:
    ways = pt.gammaln(n + beta) - pt.gammaln(beta) - pt.gammaln(n + np.float64(1))
    mixing = pt.special.betaln(n + r, alpha + beta) - pt.special.betaln(r, alpha)
    return pt.where(n >= 0, ways + mixing, -np.inf)


def exp_mod_normal_logp(
    y: pt.TensorLike, mu: pt.TensorLike, sigma: pt.TensorLike, rate: pt.TensorLike
) -> pt.TensorVariable:
    """PyMC's ExGaussian turns into a normal where the rate is high."""
    tail = pm.logcdf(pm.Normal.dist(mu + rate * sigma**2, sigma), y)
    return pt.log(rate) + rate * (mu - y) + (rate * sigma) ** 2 / 2 + tail


def exp_mod_normal_logcdf(
    y: pt.TensorLike, mu: pt.TensorLike, sigma: pt.TensorLike, rate: pt.TensorLike
) -> pt.TensorVariable:
    excess = exp_mod_normal_logp(y, mu, sigma, rate) - pt.log(rate)
    return pm.math.logdiffexp(pm.logcdf(pm.Normal.dist(mu, sigma), y), excess)


def frechet_logcdf(
    y: pt.TensorLike, alpha: pt.TensorLike, sigma: pt.TensorLike
) -> pt.TensorVariable:
    return -pt.pow(sigma / y, alpha)


def frechet_logp(y: pt.TensorLike, alpha: pt.TensorLike, sigma: pt.TensorLike) -> pt.TensorVariable:
    density = pt.log(alpha / y) + alpha * pt.log(sigma / y) + frechet_logcdf(y, alpha, sigma)
    return pt.where(y > 0, density, -np.inf)


def loglogistic_logp(
    y: pt.TensorLike, alpha: pt.TensorLike, beta: pt.TensorLike
) -> pt.TensorVariable:
    odds = beta * pt.log(y / alpha)
    return pt.where(y > 0, pt.log(beta / y) + odds - 2 * pt.softplus(odds), -np.inf)


def loglogistic_logcdf(
    y: pt.TensorLike, alpha: pt.TensorLike, beta: pt.TensorLike
) -> pt.TensorVariable:
    return -pt.softplus(beta * pt.log(alpha / y))


def pareto_type_2_logp(
    y: pt.TensorLike, mu: pt.TensorLike, scale: pt.TensorLike, alpha: pt.TensorLike
) -> pt.TensorVariable:
    density = pt.log(alpha / scale) - (alpha + 1) * pt.log1p((y - mu) / scale)
    return pt.where(y >= mu, density, -np.inf)


def pareto_type_2_logcdf(
    y: pt.TensorLike, mu: pt.TensorLike, scale: pt.TensorLike, alpha: pt.TensorLike
) -> pt.TensorVariable:
    return pt.log1mexp(-alpha * pt.log1p((y - mu) / scale))


def skew_double_exponential_logp(
    y: pt.TensorLike, mu: pt.TensorLike, sigma: pt.TensorLike, tau: pt.TensorLike
) -> pt.TensorVariable:
    z = 2 * (y - mu) / sigma
    return pt.log(2 * tau * (1 - tau) / sigma) - z * pt.where(z < 0, tau - 1, tau)


def skew_double_exponential_logcdf(
    y: pt.TensorLike, mu: pt.TensorLike, sigma: pt.TensorLike, tau: pt.TensorLike
) -> pt.TensorVariable:
    z = 2 * (y - mu) / sigma
    above = pt.log1p(-(1 - tau) * pt.exp(-tau * abs(z)))
    return pt.where(z < 0, pt.log(tau) + (1 - tau) * z, above)


def von_mises_logp(y: pt.TensorLike, mu: pt.TensorLike, kappa: pt.TensorLike) -> pt.TensorVariable:
    """PyMC's VonMises takes only angles between -pi and pi."""
    return kappa * (pt.cos(y - mu) - 1) - pt.log(2 * np.pi * pt.ive(0, kappa))


def yule_simon_logp(n: pt.TensorLike, alpha: pt.TensorLike) -> pt.TensorVariable:
    return pt.where(n >= 1, pt.log(alpha) + pt.special.betaln(n, alpha + 1), -np.inf)


def check_saving(path: Path) -> None:
    """Saves a small file beside the path, so that a fault shows before the sampling."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            xr.Dataset({"x": 0}).to_netcdf(Path(folder, path.name), group="trial")
    except OSError as error:
        raise SystemExit(
            f"The draws could not be saved in {path.parent}: {error.strerror}\n"
            "Copy this script and its data to a folder that you can write to."
        ) from None
    except Exception as error:
        raise SystemExit(
            f"The draws could not be saved, as no NetCDF library works here: {error!r}\n"
            "Install one with: pip install h5netcdf h5py"
        ) from None


def save_draws(idata: "xr.DataTree", path: Path) -> None:
    """An earlier file is kept, and the new one is as private as this script."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            new = Path(folder, path.name)
            idata.to_netcdf(new)
            new.chmod(Path(__file__).stat().st_mode & 0o666 | 0o600)
            backup, number = path, 0
            while backup.exists():
                number += 1
                backup = path.with_name(f"{path.name}.~{number}~")
            if number:
                path.rename(backup)
            new.rename(path)
    except Exception as error:
        with tempfile.NamedTemporaryFile(suffix=".pickle", delete=False) as file:
            pickle.dump(idata, file)
        raise SystemExit(
            f"The draws could not be saved as {path}: {error}\n"
            f"They are in {file.name}, which pickle.load reads."
        ) from None


def piecewise_exponential_logccdf(
    y: pt.TensorLike, hazards: pt.TensorLike, cuts: pt.TensorLike, ratio: pt.TensorLike = 1.0
) -> pt.TensorVariable:
    cuts = pt.as_tensor(cuts)
    starts = pt.concatenate([[0.0], cuts])
    reached = pt.minimum(pt.as_tensor(y)[..., None], pt.concatenate([cuts, [np.inf]]))
    return -ratio * (hazards * pt.maximum(reached - starts, 0)).sum(axis=-1)


def piecewise_exponential_logcdf(y: pt.TensorLike, *arguments: pt.TensorLike) -> pt.TensorVariable:
    return pt.log1mexp(piecewise_exponential_logccdf(y, *arguments))


def piecewise_exponential_logp(
    y: pt.TensorLike, hazards: pt.TensorLike, cuts: pt.TensorLike, ratio: pt.TensorLike = 1.0
) -> pt.TensorVariable:
    piece = (pt.as_tensor(y)[..., None] > cuts).sum(axis=-1, keepdims=True)
    hazard = (hazards * pt.eq(piece, pt.arange(pt.shape(hazards)[-1]))).sum(axis=-1)
    return pt.log(ratio * hazard) + piecewise_exponential_logccdf(y, hazards, cuts, ratio)


class Law:
    """A distribution that wrappers can hold. No branch that is left out may spoil a gradient."""

    step = 0  # The gap between its values, which is 1 for counts.

    def logp(self, y: pt.TensorLike) -> pt.TensorVariable:
        raise NotImplementedError

    def tail(self, y: pt.TensorLike, above: bool) -> pt.TensorVariable:
        """log P(X > y), or else log P(X <= y)."""
        raise NotImplementedError

    def under(self, y: pt.TensorLike) -> pt.TensorLike:
        return y - (self.step or 1e-300)

    def between(self, low: pt.TensorLike, high: pt.TensorLike) -> pt.TensorVariable:
        """log P(low < X <= high), for a range that may be empty."""
        start = self.tail(low, True)
        is_empty = pt.le(high, low)
        gap = pt.where(is_empty, -1.0, self.tail(high, True) - start)
        return pt.where(is_empty, -np.inf, start + pt.log1mexp(gap))


class Family(Law):
    """One of PyMC's distributions, or the functions that stand for one."""

    def __init__(
        self,
        logp: Callable[..., pt.TensorVariable],
        logcdf: Callable[..., pt.TensorVariable] | None,
        *arguments: pt.TensorLike,
        step: int = 0,
        first: int = 0,
        positive: bool = False,
    ) -> None:
        self.functions, self.arguments = (logp, logcdf), arguments
        self.step, self.first, self.positive = step, first, positive

    @classmethod
    def of(cls, dist: pt.TensorVariable, **options: Any) -> "Family":
        family = cls(lambda y: pm.logp(dist, y), lambda y: pm.logcdf(dist, y), **options)
        family.above = lambda y: pm.logccdf(dist, y)  # type: ignore[method-assign]
        return family

    def at_most(self, y: pt.TensorLike) -> pt.TensorVariable:
        assert self.functions[1]
        return self.functions[1](y, *self.arguments)

    def above(self, y: pt.TensorLike) -> pt.TensorVariable:
        return pt.log1mexp(self.at_most(y))

    def logp(self, y: pt.TensorLike) -> pt.TensorVariable:
        if not self.positive:
            return self.functions[0](y - self.first, *self.arguments)
        inside = self.functions[0](pt.where(y < 0, self.step or 0.5, y), *self.arguments)
        return pt.where(y < 0, -np.inf, inside)

    def tail(self, y: pt.TensorLike, above: bool) -> pt.TensorVariable:
        function = self.above if above else self.at_most
        if not self.positive:
            return function(y)
        is_before = pt.le(y, -self.step)
        inside = function(pt.where(is_before, 0 if self.step else 0.5, y))
        return pt.where(is_before, 0.0 if above else -np.inf, inside)


class Wrapper(Law):
    """Has the tails of the distribution that it holds."""

    def __init__(self, held: Law, *arguments: pt.TensorLike) -> None:
        self.held, self.arguments, self.step = held, arguments, held.step

    def tail(self, y: pt.TensorLike, above: bool) -> pt.TensorVariable:
        return self.held.tail(y, above)


class Weighted(Wrapper):
    def logp(self, y: pt.TensorLike) -> pt.TensorVariable:
        (weight,) = self.arguments
        return pt.where(pt.eq(weight, 0), 0.0, weight * self.held.logp(y))


class RightCensored(Wrapper):
    def logp(self, y: pt.TensorLike) -> pt.TensorVariable:
        return pt.where(self.arguments[0], self.tail(self.under(y), True), self.held.logp(y))


class LeftCensored(Wrapper):
    def logp(self, y: pt.TensorLike) -> pt.TensorVariable:
        return pt.where(self.arguments[0], self.tail(y, False), self.held.logp(y))


class IntervalCensored(Wrapper):
    def logp(self, y: pt.TensorLike) -> pt.TensorVariable:
        """A blank end is NaN, or a huge integer."""
        has_low, has_high = (pt.abs(end) < 4e18 for end in (y, self.arguments[0]))
        other = pt.where(has_high, self.arguments[0], pt.where(has_low, y, 1))
        low, high = pt.where(has_low, y, other), other
        is_exact = pt.eq(low, high) & has_low & has_high
        exact = self.held.logp(pt.where(is_exact, low, pt.where(pt.eq(high, 0), 1, high)))
        closed = pt.where(is_exact, exact, self.between(self.under(low), high))
        above = pt.where(has_high, closed, self.tail(self.under(low), True))
        return pt.where(has_low, above, pt.where(has_high, self.tail(high, False), 0.0))


class Restricted(Wrapper):
    """Truncation. Either bound may be None."""

    def kept(self, start: pt.TensorLike, end: pt.TensorLike) -> pt.TensorVariable:
        """The log probability before truncation of being kept, and above start and up to end."""
        lower, upper = self.arguments
        if lower is not None:
            start = self.under(lower) if start is None else pt.maximum(start, self.under(lower))
        if upper is not None:
            end = upper if end is None else pt.minimum(end, upper)
        if start is None or end is None:
            return self.held.tail(start if end is None else end, end is None)
        return self.held.between(start, end)

    def logp(self, y: pt.TensorLike) -> pt.TensorVariable:
        lower, upper = self.arguments
        inside = pt.ge(y, y if lower is None else lower) & pt.le(y, y if upper is None else upper)
        return pt.where(inside, self.held.logp(y) - self.kept(None, None), -np.inf)

    def tail(self, y: pt.TensorLike, above: bool) -> pt.TensorVariable:
        return (self.kept(y, None) if above else self.kept(None, y)) - self.kept(None, None)


class Mixture(Law):
    """The weights run along their last axis."""

    def __init__(self, weights: pt.TensorLike, held: list[Law]) -> None:
        self.weights, self.held, self.step = pt.as_tensor(weights), held, held[0].step

    def mixed(self, logs: list[pt.TensorVariable]) -> pt.TensorVariable:
        terms = [pt.log(self.weights[..., k]) + log for k, log in enumerate(logs)]
        return pt.logsumexp(pt.maximum(pt.stack(pt.broadcast_arrays(*terms)), -1e300), axis=0)

    def logp(self, y: pt.TensorLike) -> pt.TensorVariable:
        return self.mixed([one.logp(y) for one in self.held])

    def tail(self, y: pt.TensorLike, above: bool) -> pt.TensorVariable:
        return self.mixed([one.tail(y, above) for one in self.held])


class ZeroInflated(Mixture):
    def __init__(self, p: pt.TensorLike, held: Law) -> None:
        super().__init__(pt.stack([p, 1 - p], axis=-1), [held])

    def logp(self, y: pt.TensorLike) -> pt.TensorVariable:
        is_zero = pt.eq(y, 0)
        rest = self.held[0].logp(y if self.step else pt.where(is_zero, 0.5, y))
        rest = rest if self.step else pt.where(is_zero, -np.inf, rest)
        return self.mixed([pt.where(is_zero, 0.0, -np.inf), rest])

    def tail(self, y: pt.TensorLike, above: bool) -> pt.TensorVariable:
        has_zero = pt.lt(y, 0) if above else pt.ge(y, 0)
        return self.mixed([pt.where(has_zero, 0.0, -np.inf), self.held[0].tail(y, above)])


class Hurdle(ZeroInflated):
    def __init__(self, p: pt.TensorLike, held: Law) -> None:
        super().__init__(p, Restricted(held, 1, None) if held.step else held)
