"""Few parameters behind a solver. Each model must take the surrogate's kernel, and match a grid.

MCMCC_SEEDS sets how many seeds each is fitted with.
"""

import csv

import numpy as np
import pytest
from scipy import special, stats
from test_hard_posteriors import axes, expect, expect_on_grid, fit
from test_latent_gaussian import SEEDS

pytestmark = pytest.mark.once

X = np.linspace(0, 10, 42)
NOISE = np.random.default_rng(3).normal(size=len(X))
DISTANCES = np.abs(np.subtract.outer(X, X))
PROCESS = """
priors {{ amp ~ lognormal(0, 1); length ~ lognormal(0, 1.5); sigma ~ lognormal(-1, 1); }}
model {{ {} }}
generated quantities {{ a = log(amp); l = log(length); s = log(sigma); is_long = l > {}; }}
"""
SQUARED = (
    """y ~ multi_normal(rep_vector(0, 42),
         add_diag(gp_exp_quad_cov(to_array_1d(x), amp, length), sigma^2));""",
    lambda r: np.exp(-(r**2) / 2),
)
MATERN_BY_HAND = (
    """matrix[42, 42] K;
    for (i in 1:42) for (j in 1:42) {
      real r = abs(x[i] - x[j]) / length;
      K[i, j] = amp^2 * (1 + r) * exp(-r) + (i == j) * sigma^2;
    }
    y ~ multi_normal_cholesky(rep_vector(0, 42), cholesky_decompose(K));""",
    lambda r: (1 + r) * np.exp(-r),
)
# Each has a covariance, outcomes, and a log length that splits the mass.
PROCESSES = {
    "one peak": (SQUARED, np.sin(X) + 0.3 * NOISE, 0.6),
    "a ripple or noise": (SQUARED, np.sin(X / 2) + 0.26 * np.sin(4 * X) + 0.14 * NOISE, -0.2),
    "a ridge to long lengths": (MATERN_BY_HAND, 0.2 * X + 0.1 * NOISE, 3.0),
}


def uses_surrogate(result):
    return any("surrogate" in detail for detail in result["details"])


def process_on_grid(correlation, y):
    a, length, s = axes((-4, 5), (-6, 9), (-6, 1.5), count=75)
    scaled = DISTANCES / np.exp(length.ravel())[:, None, None]
    values, vectors = np.linalg.eigh(correlation(scaled))
    log_density = (
        stats.norm.logpdf(a) + stats.norm.logpdf(length, 0, 1.5) + stats.norm.logpdf(s, -1)
    )
    for value, part in zip(np.maximum(values.T, 0), (y @ vectors).T, strict=True):
        variance = np.exp(2 * a) * value[:, None] + np.exp(2 * s)
        log_density = log_density - (np.log(variance) + part[:, None] ** 2 / variance) / 2
    return log_density, a, length, s


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("case", PROCESSES)
def test_a_gaussian_process_matches_a_grid(mcmcc, case, seed):
    (likelihood, correlation), y, split = PROCESSES[case]
    result = fit(mcmcc, PROCESS.format(likelihood, split), seed=seed, x=X, y=y)
    # With two peaks, NUTS takes over on a few seeds.
    assert uses_surrogate(result) or seed > 1
    log_density, a, length, s = process_on_grid(correlation, y)
    expect_on_grid(result, log_density, a=a, l=length, s=s, is_long=length > split)


def test_the_ripple_gives_two_peaks():
    (_, correlation), y, _ = PROCESSES["a ripple or noise"]
    margin = special.softmax(process_on_grid(correlation, y)[0]).sum(axis=(0, 2))
    inner = margin[1:-1]
    assert np.sum((inner > margin[:-2]) & (inner > margin[2:]) & (inner > 0.02)) == 2


@pytest.mark.parametrize("seed", SEEDS)
def test_a_faint_mode_that_is_off_every_scan(mcmcc, seed):
    text = f"""parameters {{ real<lower=0> length, sigma; vector[2] c; }}
        model {{ length ~ lognormal(0, 1); sigma ~ lognormal(-1, 1); real amp = 1; {SQUARED[0]}
          target += log_mix(0.01, normal_lpdf(c | 3, 0.2), normal_lpdf(c | 0, 0.3)); }}
        generated quantities {{ int is_far = c[1] > 1.8; }}"""
    result = fit(mcmcc, text, seed=seed, x=X, y=PROCESSES["one peak"][1])
    assert uses_surrogate(result) or seed > 1
    expect(result, "is_far", 0.01)


@pytest.mark.parametrize(("prior", "is_used"), [("normal(0, 1)", True), ("cauchy(0, 1)", False)])
def test_a_heavy_tail_that_no_scan_follows_is_left_to_nuts(mcmcc, prior, is_used):
    text = f"""priors {{ b ~ normal(0, 3); c ~ {prior}; }}
        likelihood {{ for (i in 1:5000) y[i] ~ bernoulli_logit(lgamma(exp(b) + x[i])); }}"""
    x = np.linspace(0.1, 3, 5000)
    result = fit(mcmcc, text, "--draws", 5, "--chains", 1, status=3, x=x, y=1 * (x < 0.5))
    assert uses_surrogate(result) == is_used


TIMES = np.arange(1.0, 9)
GROWTH = """
functions {{ vector rate(real t, vector u, real r, real top) {{ return r * u .* (1 - u / top); }} }}
priors {{ r ~ lognormal(0, 1); top ~ lognormal(1, 1); sigma ~ lognormal(-2, 0.5); }}
model {{ {} ~ lognormal(log(ode_rk45(rate, [0.1]', 0, {}, r, top)[:, 1]), sigma); }}
generated quantities {{ log_top = log(top); }}
"""


def fit_text(mcmcc, text, *options, seed=1, status=0):
    path = mcmcc.write("m.model", text)
    return mcmcc.json("fit", path, "--seed", seed, "--engine", "evaluator", *options, status=status)


def logistic(t, r, top):
    return top / (1 + (top / 0.1 - 1) * np.exp(-r * t))


SIZES = logistic(TIMES, 0.4, 4) * np.exp(0.1 * NOISE[:8])
GROWN = GROWTH.format(SIZES.tolist(), "linspaced_array(8, 1, 8)")


@pytest.mark.parametrize("seed", SEEDS)
def test_an_ode_matches_its_closed_form(mcmcc, seed):
    """Growth has barely begun to slow, so its limit has a long tail."""
    result = fit_text(mcmcc, GROWN, seed=seed)
    assert uses_surrogate(result)
    r, top, s = axes((-1.6, 0), (-1, 6), (-4, 0), count=80)
    log_density = stats.norm.logpdf(r) + stats.norm.logpdf(top, 1) + stats.norm.logpdf(s, -2, 0.5)
    for t, seen in zip(TIMES, SIZES, strict=True):
        mean = np.log(logistic(t, np.exp(r), np.exp(top)))
        log_density = log_density + stats.norm.logpdf(np.log(seen), mean, np.exp(s))
    expect_on_grid(result, log_density, r=np.exp(r), log_top=top, sigma=np.exp(s))


def test_a_given_warm_up_is_left_to_nuts(mcmcc):
    options = "--warmup", 30, "--draws", 10, "--chains", 1
    assert not uses_surrogate(fit_text(mcmcc, GROWN, *options, status=3))


def test_nuts_takes_over_where_no_surrogate_fits(mcmcc):
    text = """
    functions { vector rate(real t, vector u, real r, real top) { return r * u .* (1 - u / top); } }
    parameters { vector<lower=0>[16] z; }
    model {
      z ~ gamma(1, 1);
      target += 1e-9 * ode_rk45(rate, [1]', 0, {1e-4}, inv_logit(z[1]), 9.0)[1, 1];
    }"""
    result = fit_text(mcmcc, text, "--save-warmup", "--out", "fit")
    assert not uses_surrogate(result)
    expect(result, "z.1", 1, 1)
    lines = (mcmcc.folder / "fit/chain-1.csv").read_text().splitlines()
    first = next(csv.DictReader(line for line in lines if not line.startswith("#")))
    assert np.isnan(float(first["energy__"])), "warm-up began with no gradients"
