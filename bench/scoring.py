"""Effective draws, counted the same way for every tool."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bench.problem import Array, Moments, Reference

# Each array is indexed by chain and draw.
Draws = dict[str, Array]

# Wide, because a run compares thousands of values.
Z_LIMIT = 5.0
# A heavy tail makes the sample variance, and the estimate of its error, too small in most runs.
VARIANCE_ALLOWANCE = 0.1
# With no reference, chains that give fewer effective draws are taken not to have mixed.
LEAST_EFFECTIVE_DRAWS = 100


def read_stan_csv(paths: Iterable[Path], names: list[str]) -> Draws:
    chains = []
    for path in paths:
        with path.open() as file:
            lines = (line for line in file if not line.startswith("#"))
            header = next(lines).strip().split(",")
            columns = [header.index(name) for name in names]
            chains.append(np.loadtxt(lines, delimiter=",", usecols=columns, ndmin=2))
    return dict(zip(names, np.moveaxis(np.array(chains), -1, 0), strict=True))


def effective_size(chains: Array) -> float:
    """Split-chain ESS of the mean, with Geyer's initial monotone sequence (Vehtari et al. 2021)."""
    length = chains.shape[1] // 2
    halves = np.concatenate([chains[:, :length], chains[:, -length:]])
    means = halves.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(halves - means, 2 * length)) ** 2
    covariance = np.fft.irfft(power)[:, :length].mean(axis=0) / length
    variance = covariance[0] + means.var(ddof=1)
    if not variance > 0:
        return 0.0
    correlation = 1 - (covariance[0] * length / (length - 1) - covariance) / variance
    correlation[0] = 1
    pairs = correlation[: length - 1 : 2] + correlation[1::2]
    time = 2 * np.minimum.accumulate(pairs).clip(min=0).sum() - 1
    return float(halves.size / max(time, 1 / np.log10(halves.size)))


def score_variable(chains: Array, want: Moments | None) -> float:
    """The lesser ESS, of the mean or of the variance; zero if either misses the reference."""
    squares = (chains - chains.mean()) ** 2
    of_mean = effective_size(chains)
    if of_mean == 0:
        return 0.0
    # A fair 0/1 variable has constant squares.
    of_variance = effective_size(squares) or of_mean
    if want is None:
        return min(of_mean, of_variance)
    mean_error = np.hypot(want.sd / np.sqrt(of_mean), want.mcse_mean)
    variance_error = squares.std() * np.hypot(of_variance**-0.5, want.mcse_mean / want.sd)
    agrees = abs(chains.mean() - want.mean) <= Z_LIMIT * mean_error and (
        abs(squares.mean() - want.sd**2)
        <= Z_LIMIT * variance_error + VARIANCE_ALLOWANCE * want.sd**2
    )
    return min(of_mean, of_variance) if agrees else 0.0


def effective_draws(draws: Draws, reference: Reference) -> float:
    if reference:
        return min(score_variable(draws[name], want) for name, want in reference.items())
    # A constraint can fix an element, such as the diagonal of a correlation matrix.
    free = (each for each in draws.values() if not np.allclose(each, each[0, 0], 1e-12, 0))
    least = min((score_variable(chains, None) for chains in free), default=0.0)
    return least if least >= LEAST_EFFECTIVE_DRAWS else 0.0
