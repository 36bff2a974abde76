"""What PyMC lacks. An exported script gets a copy of each definition that it uses."""

import pickle
import tempfile
from pathlib import Path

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
