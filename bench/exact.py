"""Reference posteriors of our own models, found without a Markov chain.

Every prior that is not hierarchical is normal or half-normal with scale PRIOR_SD.
"""

from collections.abc import Iterable

import numpy as np

from bench.problem import Array, Moments, Reference

PRIOR_SD = 5.0


def mixture_moments(
    names: list[str], parts: Iterable[tuple[float, Array, Array]], is_sampled: bool = False
) -> Reference:
    """Each part has a log weight, and the mean and variance of every variable."""
    log_weights, means, variances = (np.array(column) for column in zip(*parts, strict=True))
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))
    error = sd * np.sqrt(weights @ weights) * is_sampled
    return {name: Moments(mean[i], sd[i], error[i]) for i, name in enumerate(names)}


def logistic_mode(design: Array, outcome: Array) -> tuple[Array, Array]:
    """The mode by Newton's method, and the precision there."""
    size = design.shape[1]
    mode = np.zeros(size)
    for _ in range(10):
        chance = 1 / (1 + np.exp(-design @ mode))
        precision = (design.T * chance * (1 - chance)) @ design + np.eye(size) / PRIOR_SD**2
        mode += np.linalg.solve(precision, design.T @ (outcome - chance) - mode / PRIOR_SD**2)
    return mode, precision


def logistic(names: list[str], predictors: Array, outcome: Array) -> Reference:
    """Importance sampling from a Student t around the mode. The intercept comes first."""
    design = np.column_stack([np.ones(len(outcome)), predictors])
    size, freedom, count = len(names), 7, 20_000
    mode, precision = logistic_mode(design, outcome)
    root = np.linalg.cholesky(np.linalg.inv(precision))
    random = np.random.default_rng(0)
    steps = random.normal(size=(count, size))
    steps *= np.sqrt(freedom / random.chisquare(freedom, size=(count, 1)))

    def part(step: Array) -> tuple[float, Array, Array]:
        draw = mode + root @ step
        odds = design @ draw
        target = outcome @ odds - np.logaddexp(0, odds).sum() - draw @ draw / (2 * PRIOR_SD**2)
        proposal = -(freedom + size) / 2 * np.log1p(step @ step / freedom)
        return target - proposal, draw, np.zeros(size)

    return mixture_moments(names, map(part, steps), is_sampled=True)


def given_scales(
    gram: Array, moment: Array, groups: int, scales: list[float]
) -> tuple[float, Array, Array]:
    """The Gaussian posterior of (group effects, their mean, any slopes), given tau = scales[0].

    The likelihood enters as X'WX and X'Wy. The log weight lacks its terms in y alone.
    """
    tau = scales[0]
    deviations = np.eye(groups, len(moment))
    deviations[:, groups] = -1
    prior = deviations.T @ deviations / tau**2
    prior[groups:, groups:] += np.eye(len(moment) - groups) / PRIOR_SD**2
    covariance = np.linalg.inv(prior + gram)
    mean = covariance @ moment
    log_weight = (moment @ mean + np.linalg.slogdet(covariance)[1]) / 2 - groups * np.log(tau)
    log_weight -= np.dot(scales, scales) / (2 * PRIOR_SD**2)
    variances = np.append(np.diag(covariance), np.zeros(len(scales)))
    return log_weight, np.append(mean, scales), variances


def numbered(name: str, count: int) -> list[str]:
    return [f"{name}.{i + 1}" for i in range(count)]


def schools(effect: Array, error: Array) -> Reference:
    """The midpoint rule over tau."""
    weight = np.append(error**-2, 0)
    gram, moment = np.diag(weight), weight * np.append(effect, 0)
    parts = (given_scales(gram, moment, len(effect), [tau]) for tau in np.arange(0.025, 35, 0.05))
    return mixture_moments([*numbered("theta", len(effect)), "mu", "tau"], parts)


def hierarchical(group: Array, x: Array, y: Array, groups: int) -> Reference:
    """A grid over tau and sigma, which spans seven standard errors around their estimates."""
    index, rows = group.astype(int) - 1, len(y)
    counts, x_sums, y_sums = (np.bincount(index, w, groups) for w in (np.ones(rows), x, y))
    gram = np.diag(np.append(counts, [0, x @ x]))
    gram[-1, :groups] = gram[:groups, -1] = x_sums
    moment = np.append(y_sums, [0, x @ y])
    fitted = np.linalg.lstsq(gram, moment, rcond=None)[0]
    residual_sd = np.sqrt((y @ y - moment @ fitted) / (rows - groups - 1))
    offsets = np.linspace(-7, 7, 29)

    def part(tau: float, sigma: float) -> tuple[float, Array, Array]:
        weight, *moments = given_scales(gram / sigma**2, moment / sigma**2, groups, [tau, sigma])
        # The grid is even in the logarithms, which adds their Jacobian.
        weight += np.log(tau * sigma) - rows * np.log(sigma) - y @ y / (2 * sigma**2)
        return weight, moments[0], moments[1]

    parts = (
        part(tau, sigma)
        for tau in np.std(fitted[:groups]) * np.exp(offsets / np.sqrt(groups))
        for sigma in residual_sd * np.exp(offsets / np.sqrt(2 * (rows - groups)))
    )
    return mixture_moments([*numbered("alpha", groups), "mu", "beta", "tau", "sigma"], parts)
