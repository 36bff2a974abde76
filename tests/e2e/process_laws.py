"""The prior covariance of each process, by dense algebra on its definition in the manual.

Each function takes all the inputs, of which the first `fitted` are those of the fit.
"""

import numpy as np


def random_walk(time, fitted, step):
    since = time - time[:fitted].min()
    shared = np.minimum.outer(abs(since), abs(since)) * (np.outer(since, since) > 0)
    return step**2 * shared


def ar1(time, keep, step):
    return step**2 / (1 - keep**2) * keep ** abs(np.subtract.outer(time, time))


def seasonal(time, fitted, period, size, step):
    places = (time - time.min()).astype(int)
    count, first = places.max() + 1, places[:fitted].min()
    sums = [np.roll(np.arange(count) < period, k) / step for k in range(count - period + 1)]
    whitening = np.vstack([np.eye(count)[first : first + period - 1] / size, sums])
    return np.linalg.inv(whitening.T @ whitening)[np.ix_(places, places)]


def distances(x):
    return np.linalg.norm(x.reshape(len(x), 1, -1) - x.reshape(1, len(x), -1), axis=-1)


def exp_quad(x, amp, length):
    return amp**2 * np.exp(-0.5 * (distances(x) / length) ** 2)


def matern32(x, amp, length):
    r = np.sqrt(3) * distances(x) / length
    return amp**2 * (1 + r) * np.exp(-r)


def matern52(x, amp, length):
    r = np.sqrt(5) * distances(x) / length
    return amp**2 * (1 + r + r**2 / 3) * np.exp(-r)


def periodic(x, amp, length, period):
    return amp**2 * np.exp(-2 * (np.sin(np.pi * distances(x) / period) / length) ** 2)


def smooth_basis(x, fitted):
    """The line and the curves, whose weights are independent."""
    from scipy.interpolate import BSpline

    breaks = np.quantile(np.unique(x[:fitted]), np.linspace(0, 1, 18))
    knots = np.pad(breaks, 3, "edge")
    corners = np.convolve(knots[1:-1], np.ones(3) / 3, "valid")
    bends = np.sqrt(knots[4:-2] - knots[2:-4]) * np.maximum(corners[:, None] - corners[1:-1], 0)
    spline, inside = BSpline(knots, bends, 3), np.clip(x, breaks[0], breaks[-1])
    curves = spline(inside) + spline(inside, nu=1) * (x - inside)[:, None]
    lines = np.c_[np.ones(len(x)), x]
    curves -= lines @ np.linalg.lstsq(lines[:fitted], curves[:fitted], rcond=None)[0]
    line = (x - x[:fitted].mean()) / x[:fitted].std(ddof=1)
    return line, curves / np.sqrt((curves[:fitted] ** 2).sum() / fitted)


def smooth(x, fitted, slope, bend):
    line, curves = smooth_basis(x, fitted)
    return slope**2 * np.outer(line, line) + bend**2 * curves @ curves.T


def unscaled_field(edges, count):
    """Its covariance, and which areas share a part. They are numbered from 0."""
    joined = np.zeros((count, count))
    for a, b in edges:
        joined[a, b] = joined[b, a] = a != b
    covariance = np.linalg.pinv(np.diag(joined.sum(1)) - joined, hermitian=True, rcond=1e-10)
    covariance += np.diag(joined.sum(1) == 0)
    return covariance, np.linalg.matrix_power(joined + np.eye(count), count) > 0


def icar(edges, count):
    covariance, together = unscaled_field(edges, count)
    scales = np.exp(-0.5 * together @ np.log(np.diag(covariance)) / together.sum(1))
    return covariance * np.outer(scales, scales)
