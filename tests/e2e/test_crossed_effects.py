"""Crossed effects whose factor fills in. Each model must take the collapsed kernel, and match a
grid over its scales and its intercept, with the effects integrated out by dense algebra.

MCMCC_SEEDS sets how many seeds each is fitted with.
"""

import functools
import json

import numpy as np
import pytest
from scipy import special, stats
from test_hard_posteriors import axes, expect, expect_on_grid, fit
from test_latent_gaussian import SEEDS

pytestmark = pytest.mark.once

LEVELS, ROWS = 400, 3600
RANDOM = np.random.default_rng(5)
A, B = RANDOM.integers(LEVELS, size=(2, ROWS))
EFFECTS = RANDOM.normal(size=(2, LEVELS))
NOISE = 0.13 * EFFECTS[1, B] + RANDOM.normal(size=ROWS)
# For the first factor: the outcome, and the matrix that turns its effects into their innovations.
KINDS = {
    "levels": (0.5 * EFFECTS[0, A] + NOISE, np.eye(LEVELS)),
    "large levels": (10 * EFFECTS[0, A] + NOISE, np.eye(LEVELS)),
    "walk": (0.5 * np.cumsum(EFFECTS[0])[A] + NOISE, np.eye(LEVELS) - np.eye(LEVELS, k=-1)),
}
# The logarithms of the first two are those of the scales over sigma. The second has a neck.
FIRST, SECOND, SIGMA, MU = np.ix_(
    *(
        axes(span, count=count)[0]
        for span, count in [
            ((-1.1, -0.3), 14),
            ((-12, -1), 66),
            ((-0.04, 0.088), 8),
            ((-0.3, 0.3), 120),
        ]
    )
)


@functools.cache
def integrate(kind):
    """The log likelihood on the grid, and the mean and variance of one effect of the second factor.

    The first factor is eliminated, and what that leaves of the second is diagonalised.
    """
    y, innovations = KINDS[kind]
    first, second = np.eye(LEVELS)[A], np.eye(LEVELS)[B]
    counts, columns = first.T @ second, np.column_stack([y, np.ones(ROWS)])
    signs = np.stack([np.ones(MU.size), -MU.ravel()])
    prior, found = innovations.T @ innovations, []
    for ratio in np.exp(FIRST.ravel()):
        precision = np.diag(first.sum(axis=0)) + prior / ratio**2
        inverse = np.linalg.inv(precision)
        values, vectors = np.linalg.eigh(np.diag(second.sum(axis=0)) - counts.T @ inverse @ counts)
        sums = first.T @ columns
        left = vectors.T @ (second.T @ columns - counts.T @ (inverse @ sums)) @ signs
        shares = 1 / (values + np.exp(-2 * SECOND.reshape(-1, 1)))
        squares = np.sum(signs * ((columns.T @ columns - sums.T @ inverse @ sums) @ signs), axis=0)
        log_det = np.linalg.slogdet(precision)[1] - np.log(shares).sum(axis=1, keepdims=True)
        parts = squares - shares @ left**2, shares * vectors[0] @ left, shares @ vectors[:1].T ** 2
        found.append(np.broadcast_arrays(log_det, *parts))
    log_det, squares, mean, variance = np.moveaxis(np.array(found), 1, 0)[:, :, :, None]
    scale = np.exp(2 * SIGMA)
    log_density = -ROWS * SIGMA - LEVELS * (FIRST + SECOND) - (log_det + squares / scale) / 2
    return log_density, mean, variance * scale


def fit_crossed(mcmcc, kind, effects, prior, *options, **keywords):
    text = f"""parameters {{ real mu; real<lower=0> s, t, sigma; vector[{LEVELS}] x, z; }}
        transformed parameters {{ vector[{LEVELS}] u = {effects[0]}, v = {effects[1]}; }}
        model {{ {effects[2]} {prior} t ~ normal(0, 1); sigma ~ normal(0, 2);
          y ~ normal(mu + u[a] + v[b], sigma); }}
        generated quantities {{
          log_t = log(t); in_neck = t / sigma < exp(-2.5); effect = v[1];
        }}"""
    kept = "--keep", "mu,s,sigma,log_t,in_neck,effect"
    result = fit(mcmcc, text, *kept, *options, a=A + 1, b=B + 1, y=KINDS[kind][0], **keywords)
    details = json.loads((mcmcc.folder / "m.fit/fit.json").read_text())["details"]
    return result, any("collapsed Gibbs" in line for line in details)


CENTRED = "x", "z", "x ~ normal(0, s); z ~ normal(0, t);"
NON_CENTRED = "s * x", "t * z", "x ~ std_normal(); z ~ std_normal();"
SUMMED = "s * cumulative_sum(x)", "z", "x ~ std_normal(); z ~ normal(0, t);"
NORMAL = "mu ~ normal(0, 0.05);", stats.norm.logpdf(MU, 0, 0.05)
CASES = {
    "centred away from zero": (
        "levels",
        ("x", "z - 5", "x ~ normal(0, s); z ~ normal(5, t);"),
        *NORMAL,
    ),
    "a prior far from normal": (
        "levels",
        NON_CENTRED,
        "mu ~ student_t(2, 0.06, 0.02);",
        stats.t.logpdf(MU, 2, 0.06, 0.02),
    ),
    "a wall": (
        "levels",
        NON_CENTRED,
        NORMAL[0] + 'if (mu > 0.02) reject("too large");',
        np.where(MU > 0.02, -np.inf, NORMAL[1]),
    ),
    "a walk built from its steps": ("walk", SUMMED, *NORMAL),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("case", CASES)
def test_the_draws_match_dense_algebra(mcmcc, case, seed):
    kind, effects, prior, log_prior = CASES[case]
    result, is_collapsed = fit_crossed(mcmcc, kind, effects, prior + "s ~ normal(0, 1);", seed=seed)
    assert is_collapsed
    log_density, mean, variance = integrate(kind)
    s, t, sigma = np.exp(FIRST + SIGMA), np.exp(SECOND + SIGMA), np.exp(SIGMA)
    log_density = log_density + log_prior + np.log(s * t * sigma) - (s**2 + t**2 + sigma**2 / 4) / 2
    expect_on_grid(
        result, log_density, mu=MU, s=s, sigma=sigma, log_t=np.log(t), in_neck=SECOND < -2.5
    )
    weights = special.softmax(log_density)
    square, mean = np.sum(weights * (variance + mean**2)), np.sum(weights * mean)
    expect(result, "effect", mean, np.sqrt(square - mean**2))


SHORT = "--warmup", 60, "--draws", 10


@pytest.mark.parametrize(
    ("kind", "prior"), [("levels", "lognormal(-7, 0.4)"), ("large levels", "lognormal(-3, 0.06)")]
)
def test_a_scale_with_a_second_peak_is_left_to_nuts(mcmcc, kind, prior):
    """With large levels, the second peak shows only if sigma changes too."""
    priors = f"{NORMAL[0]} s ~ {prior};"
    assert not fit_crossed(mcmcc, kind, CENTRED, priors, *SHORT, status=None)[1]


def test_effects_with_heavy_tails_are_left_to_another_kernel(mcmcc):
    effects = "x", "z", "x ~ student_t(4, 0, s); z ~ normal(0, t);"
    prior = NORMAL[0] + "s ~ normal(0, 1);"
    assert not fit_crossed(mcmcc, "levels", effects, prior, *SHORT, status=None)[1]


@pytest.mark.parametrize(
    ("prior", "is_collapsed"),
    [
        ("mu ~ cauchy(-0.1, 1e-7);", False),
        (
            "target += log_sum_exp(normal_lpdf(mu | -0.07, 1e-4), normal_lpdf(mu | -0.07, 9));",
            False,
        ),
        ("mu ~ cauchy(-1, 1e-7);", True),
    ],
)
def test_a_spike_is_left_to_nuts_unless_the_data_rule_it_out(mcmcc, prior, is_collapsed):
    priors = prior + "s ~ normal(0, 1);"
    assert fit_crossed(mcmcc, "levels", CENTRED, priors, *SHORT, status=None)[1] == is_collapsed


def test_a_small_factor_may_take_over_from_the_intercept(mcmcc):
    """Three quarters of the mass has mu near 0 and r near 1000, and the rest has mu near 1000."""
    text = f"""parameters {{
          real mu; real<lower=0> r, s, t, sigma; vector[3] h; vector[{LEVELS}] x, z;
        }}
        model {{ mu ~ student_t(5, 0, 1); r ~ student_t(3, 0, 2.5);
          s ~ normal(0, 1); t ~ normal(0, 1); sigma ~ normal(0, 2);
          h ~ normal(0, r); x ~ normal(0, s); z ~ normal(0, t);
          y ~ normal(mu + h[g] + x[a] + z[b], sigma); }}"""
    g = np.arange(ROWS) % 3 + 1
    data = {"a": A + 1, "b": B + 1, "g": g, "y": KINDS["levels"][0] + 998 + g}
    options = "--keep", "mu", "--warmup", 60, "--draws", 20
    assert fit(mcmcc, text, *options, status=3, **data)["variables"]["mu"]["sd"] > 100


def test_a_level_neck_under_a_vague_prior_withholds_trust(mcmcc):
    """By dense algebra, 19% of the mass is in the neck, and half of that below 1e-300."""
    text = f"""parameters {{ real<lower=0> s, t, sigma; vector[{LEVELS}] x, z; }}
        model {{ s ~ normal(0, 1); t ~ gamma(0.001, 0.001); sigma ~ normal(0, 2);
          x ~ normal(0, s); z ~ normal(0, t); y ~ normal(x[a] + z[b], sigma); }}"""
    data = {"a": A + 1, "b": B + 1, "y": KINDS["levels"][0] + 0.05 * EFFECTS[1, B]}
    result = fit(mcmcc, text, "--keep", "t", "--draws", 1000, seed=2, status=3, **data)
    assert [(p["cause"], p["variables"]) for p in result["problems"]] == [("missed_mass", ["t"])]
    assert result["metric"] == "none"
