"""Models with a latent Gaussian form. Each must take the guided kernel, and match a grid over its
hyperparameters, with the latent values integrated out by dense algebra or by quadrature.

MCMCC_SEEDS sets how many seeds each is fitted with.
"""

import json
import os

import numpy as np
import pytest
from scipy import special, stats
from test_hard_posteriors import axes, expect, expect_on_grid, fit

SEEDS = range(1, 1 + int(os.environ.get("MCMCC_SEEDS", "1")))
STEPS = 40
TIMES = np.arange(STEPS)
NOISE = np.random.default_rng(3).normal(size=(2, STEPS))


def fit_guided(mcmcc, text, seed, *options, **data):
    result = fit(mcmcc, text, *options, seed=seed, **data)
    details = json.loads((mcmcc.folder / "m.fit/fit.json").read_text())["details"]
    assert any("latent Gaussian" in line for line in details), details
    return result


def expect_normal_posterior(result, y, prior, covariance, noise, **columns):
    """The last state has a normal posterior at each point of the grid."""
    total = covariance + noise[..., None, None] ** 2 * np.eye(len(y))
    solved = np.linalg.solve(total, y[:, None])[..., 0]
    log_density = prior - 0.5 * (np.linalg.slogdet(total)[1] + solved @ y)
    expect_on_grid(result, log_density, **columns)
    across = np.broadcast_to(covariance[..., -1], solved.shape)
    mean = np.sum(across * solved, axis=-1)
    explained = np.sum(across * np.linalg.solve(total, across[..., None])[..., 0], axis=-1)
    weights = special.softmax(log_density)
    square = np.sum(weights * (across[..., -1] - explained + mean**2))
    mean = np.sum(weights * mean)
    expect(result, "last", mean, np.sqrt(square - mean**2))


WALKS = {
    "centred": ("x", "x[1] ~ normal(0, drift); x[2:] ~ normal(x[:39], drift);"),
    "summed": ("drift * cumulative_sum(x)", "x ~ std_normal();"),
    "by hand": (
        "x",
        "target += -(x[1]^2 + dot_self(x[2:] - x[:39])) / (2 * drift^2) - 40 * log(drift);",
    ),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("spelling", WALKS)
def test_a_walk_seen_with_noise(mcmcc, spelling, seed):
    level, prior = WALKS[spelling]
    text = f"""parameters {{ real<lower=0> drift, sigma; vector[40] x; }}
        transformed parameters {{ vector[40] level = {level}; }}
        model {{ drift ~ normal(0, 1); sigma ~ normal(0, 2); {prior} y ~ normal(level, sigma); }}
        generated quantities {{ last = level[40]; }}"""
    y = 0.4 * np.cumsum(NOISE[0]) + NOISE[1]
    drift, sigma = axes((0, 2.5), (0, 2.5), count=70)
    covariance = drift[..., None, None] ** 2 * (np.minimum.outer(TIMES, TIMES) + 1)
    result = fit_guided(mcmcc, text, seed, y=y)
    prior = -(drift**2) / 2 - sigma**2 / 8
    expect_normal_posterior(result, y, prior, covariance, sigma, drift=drift, sigma=sigma)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_autoregression_built_from_its_innovations(mcmcc, seed):
    text = """parameters { real<lower=-1, upper=1> keep; real<lower=0> jolt; vector[40] z; }
        transformed parameters {
          vector[40] h = jolt * z;
          h[1] /= sqrt(1 - keep^2);
          for (t in 2:40) h[t] += keep * h[t - 1];
        }
        model { keep ~ normal(0, 0.5); jolt ~ normal(0, 1); z ~ std_normal(); y ~ normal(h, 0.5); }
        generated quantities { last = h[40]; }"""
    y = np.convolve(NOISE[0], 0.6**TIMES)[:STEPS] + 0.5 * NOISE[1]
    keep, jolt = axes((-1, 1), (0, 2.5), count=80)
    lags = np.abs(np.subtract.outer(TIMES, TIMES))
    covariance = (jolt**2 / (1 - keep**2))[..., None, None] * keep[..., None, None] ** lags
    result = fit_guided(mcmcc, text, seed, y=y)
    prior = -2 * keep**2 - jolt**2 / 2
    expect_normal_posterior(result, y, prior, covariance, np.array(0.5), keep=keep, jolt=jolt)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("noise", ["normal(f, 0.5)", "student_t(1e7, f, 0.5)"])
def test_a_gaussian_process_built_from_its_cholesky_factor(mcmcc, noise, seed):
    text = f"""parameters {{ real<lower=0> amp, length; vector[40] z; }}
        transformed parameters {{
          vector[40] f = cholesky_decompose(gp_exponential_cov(to_array_1d(x), amp, length)) * z;
        }}
        model {{ amp ~ normal(0, 1); length ~ gamma(6, 1); z ~ std_normal(); y ~ {noise}; }}
        generated quantities {{ last = f[40]; }}"""
    y = np.sin(TIMES / 4) + 0.5 * NOISE[1]
    amp, length = axes((0, 2.5), (0, 25), count=60)
    lags = np.abs(np.subtract.outer(TIMES, TIMES))
    covariance = amp[..., None, None] ** 2 * np.exp(-lags / length[..., None, None])
    result = fit_guided(mcmcc, text, seed, y=y, x=TIMES * 1.0)
    prior = -(amp**2) / 2 + 5 * np.log(length) - length
    expect_normal_posterior(result, y, prior, covariance, np.array(0.5), amp=amp, length=length)


@pytest.mark.once
@pytest.mark.parametrize("seed", SEEDS)
def test_a_large_gaussian_process_takes_fewer_draws(mcmcc, seed):
    """Student's t is normal to seven digits here, but the latent values follow trajectories."""
    text = """parameters { real<lower=0> amp, length; vector[220] z; }
        transformed parameters {
          vector[220] f = cholesky_decompose(gp_matern32_cov(to_array_1d(x), amp, length)) * z;
        }
        model { amp ~ normal(0, 1); length ~ gamma(6, 1); z ~ std_normal();
                y ~ student_t(1e7, f, 0.5); }
        generated quantities { last = f[220]; }"""
    x = np.arange(220) / 5
    y = np.random.default_rng(5).normal(np.sin(x / 4), 0.5)
    result = fit_guided(mcmcc, text, seed, y=y, x=x)
    draws = json.loads((mcmcc.folder / "m.fit/fit.json").read_text())["draws"]
    assert draws < 1000 or seed > 1  # A rare wait in a tail lengthens a run.
    amp, length = axes((0, 3), (0, 25), count=40)
    log_density, mean, variance = np.empty((3, 40, 40))
    for j, scale in enumerate(length.ravel()):
        r = np.sqrt(3) * np.abs(np.subtract.outer(x, x)) / scale
        values, vectors = np.linalg.eigh((1 + r) * np.exp(-r))
        signal, turned = amp**2 * values, y @ vectors
        total = signal + 0.25
        log_density[:, j] = -0.5 * np.sum(np.log(total) + turned**2 / total, axis=1)
        mean[:, j] = signal / total @ (vectors[-1] * turned)
        variance[:, j] = 0.25 * signal / total @ vectors[-1] ** 2
    log_density += -(amp**2) / 2 + 5 * np.log(length) - length
    expect_on_grid(result, log_density, amp=amp, length=length)
    weights = special.softmax(log_density)
    centre = np.sum(weights * mean)
    expect(result, "last", centre, np.sqrt(np.sum(weights * (variance + mean**2)) - centre**2))


def test_a_remembered_cholesky_factor_serves_only_its_own_matrix(mcmcc):
    """Each matrix has the first column of the one before, and some differ in their last cell."""
    text = """parameters { real a; }
        model { a ~ std_normal(); }
        generated quantities {
          vector[7] sums;
          for (k in 1:7) {
            matrix[60, 60] K = gp_exponential_cov(linspaced_array(60, 0, 59), 1, 3 + 0 * a);
            K[60, 60] += added[k];
            sums[k] = sum(cholesky_decompose(K));
          }
        }"""
    added = np.array([0, 0, 0, 1, 1, 0, 2.0])
    result = fit(mcmcc, text, "--draws", 10, "--warmup", 50, status=3, added=added)
    for k, more in enumerate(added):
        matrix = np.exp(-np.abs(np.subtract.outer(np.arange(60), np.arange(60))) / 3)
        matrix[-1, -1] += more
        found = result["variables"][f"sums.{k + 1}"]["mean"]
        assert found == pytest.approx(np.linalg.cholesky(matrix).sum())


@pytest.mark.once
def test_the_bumps_of_a_loose_scan_are_not_swept_for_aliases(mcmcc):
    text = """parameters { real<lower=0> drift, sigma; vector[2000] x; }
        model { drift ~ normal(0, 1); sigma ~ normal(0, 1);
                x[1] ~ normal(0, 1); x[2:] ~ normal(x[:1999], drift); y ~ normal(x, sigma); }"""
    random = np.random.default_rng(1)
    y = random.normal(np.cumsum(random.normal(0, 0.2, 2000)), 0.5)
    for seed in (1, 2):
        fit_guided(mcmcc, text, seed, y=y)
        described = json.loads((mcmcc.folder / "m.fit/fit.json").read_text())
        assert described["gradient_evaluations"] < 10_000


COUNTS = np.random.default_rng(4).poisson(np.exp(0.5 + NOISE[0]))
FAMILIES = {
    "poisson_log": ("poisson_log(eta)", lambda y, eta: y * eta - np.exp(eta)),
    "binomial_logit": (
        "binomial_logit(50, eta - 3)",
        lambda y, eta: y * eta - 50 * np.logaddexp(0, eta - 3),
    ),
}
EFFECTS = {
    "centred": "u ~ normal(mu, tau); vector[40] eta = u;",
    "non-centred": "u ~ std_normal(); vector[40] eta = mu + tau * u;",
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("spelling", EFFECTS)
@pytest.mark.parametrize("family", FAMILIES)
def test_counts_with_an_effect_each(mcmcc, family, spelling, seed):
    distribution, log_likelihood = FAMILIES[family]
    text = f"""parameters {{ real mu; real<lower=0> tau; vector[40] u; }}
        model {{ mu ~ normal(0, 2); tau ~ normal(0, 2);
          {EFFECTS[spelling]} y ~ {distribution}; }}"""
    mu, tau = axes((-1.5, 2), (0.2, 3), count=70)
    eta = np.linspace(-12, 8, 500)
    kernel = stats.norm.pdf(eta, mu[..., None], tau[..., None])
    likelihoods = special.softmax(log_likelihood(COUNTS, eta[:, None]), axis=0)
    log_density = np.log(kernel @ likelihoods).sum(axis=-1) - mu**2 / 8 - tau**2 / 8
    expect_on_grid(fit_guided(mcmcc, text, seed, y=COUNTS), log_density, mu=mu, tau=tau)


@pytest.mark.once
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("start", [None, {"mu": 0}])
def test_a_few_groups_are_guided_with_or_without_a_start(mcmcc, start, seed):
    text = """parameters { real mu; real<lower=0> tau; vector[8] u; }
        model { mu ~ normal(0, 2); tau ~ normal(0, 2); u ~ std_normal();
          y ~ poisson_log(mu + tau * u[g] + x); }"""
    g, x = TIMES % 8, NOISE[0] / 4
    y = np.random.default_rng(1).poisson(np.exp(1 + NOISE[1, g] + x))
    mu, tau = axes((-3, 4), (0.2, 6), count=90)
    eta = np.linspace(-5, 5, 300)
    rows = y * eta[:, None] - np.exp(eta[:, None] + x)
    likelihoods = special.softmax(rows @ np.eye(8)[g], axis=0)
    kernel = stats.norm.pdf(eta, mu[..., None], tau[..., None])
    log_density = np.log(kernel @ likelihoods).sum(axis=-1) - mu**2 / 8 - tau**2 / 8
    options = ["--init", mcmcc.write("start.json", start)] if start else []
    result = fit_guided(mcmcc, text, seed, *options, y=y, g=g + 1, x=x)
    expect_on_grid(result, log_density, mu=mu, tau=tau)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_wall_that_the_form_does_not_show_still_holds(mcmcc, seed):
    text = """parameters { real<lower=0> tau; vector[40] u; }
        model {
          tau ~ normal(0, 2); u ~ normal(0, tau); y ~ normal(u, 1);
          if (u[1] > y[1] / 2) reject("too large");
        }"""
    y = 1.5 * NOISE[0]
    (tau,) = axes((0, 4))
    kept = tau**2 / (1 + tau**2)
    edge = y[0] * (0.5 - kept) / np.sqrt(kept)
    log_density = stats.norm.logpdf(y[:, None], 0, np.hypot(1, tau)).sum(axis=0) - tau**2 / 8
    result = fit(mcmcc, text, seed=seed, y=y, status=None)
    expect_on_grid(result, log_density + special.log_ndtr(edge), tau=tau)


@pytest.mark.parametrize("seed", SEEDS)
def test_one_term_with_two_modes_is_still_searched(mcmcc, seed):
    text = """parameters { real<lower=0> tau; vector[40] u; real a, b; }
        model {
          tau ~ normal(0, 2); u ~ normal(0, tau); y ~ normal(u, 1);
          a - b ~ normal(0, 0.1);
          target += log_mix(0.5, normal_lpdf(a + b | -6, 0.3), normal_lpdf(a + b | 7, 0.3));
        }"""
    result = fit(mcmcc, text, seed=seed, y=1.5 * NOISE[0])
    expect(result, "a", 0.25, np.sqrt(6.5**2 + 0.3**2 + 0.1**2) / 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rare_outcome_leaves_a_long_tail_that_fixed_parabolas_cannot_reach(mcmcc, seed):
    """One of twenty pairs has one success. Laplace's method also understates that tail."""
    text = """parameters { real mu; real<lower=0> tau; vector[20] u; }
        model { mu ~ normal(0, 3); tau ~ normal(0, 10); u ~ normal(0, tau);
          y ~ bernoulli_logit(mu + u[g]); }"""
    mu, tau = axes((-16, 2), (0, 20), count=70)
    z = np.linspace(-7, 7, 400)
    chance, weights = special.expit(mu[..., None] + tau[..., None] * z), special.softmax(-z * z / 2)
    log_density = 19 * np.log((1 - chance) ** 2 @ weights) + np.log(chance * (1 - chance) @ weights)
    result = fit(mcmcc, text, seed=seed, y=1 * (TIMES == 15), g=1 + TIMES // 2)
    expect_on_grid(result, log_density - mu**2 / 18 - tau**2 / 200, mu=mu, tau=tau)


def test_a_guide_that_was_dropped_does_not_excuse_the_thermodynamic_audit(mcmcc):
    y = (random := np.random.default_rng(1)).binomial(3, special.expit(3 * random.normal(size=110)))
    text = """parameters { real mu; real<lower=0> tau; vector[110] u; }
        model { mu ~ normal(0, 2); tau ~ normal(0, 5); u ~ std_normal();
          y ~ binomial_logit(3, mu + tau * u); }"""
    details = " ".join(fit(mcmcc, text, "--keep", "tau", seed=2, y=y)["details"])
    assert "discarded" in details and "latent Gaussian" not in details
    assert "thermodynamic" in details


LONE_OUTCOMES = {
    "non-centred": ("s ~ exponential(1); real tau = s;", "std_normal()", "tau * u", 80, 22),
    "a heavy tail": ("s ~ lognormal(-2, 2); real tau = s;", "std_normal()", "tau * u", 24, 9),
    "a precision": ("s ~ lognormal(4, 4); real tau = s^-0.5;", "normal(0, tau)", "u", 24, 9),
}


@pytest.mark.once
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("case", LONE_OUTCOMES)
def test_one_binary_outcome_in_each_group_leaves_a_tail_that_laplace_understates(mcmcc, case, seed):
    prior, law, effect, count, successes = LONE_OUTCOMES[case]
    text = f"""parameters {{ real mu; real<lower=0> s; vector[{count}] u; }}
        model {{ mu ~ normal(0, 1.5); {prior} u ~ {law}; y ~ bernoulli_logit(mu + {effect}); }}
        generated quantities {{ log_s = log(s); }}"""
    mu, log_tau = axes((-7, 7), (-12, 8), count=100)
    tau, noise = np.exp(log_tau), np.linspace(-12, 12, 97)
    # The narrower of the effect and the logistic noise is summed over.
    by_noise = special.ndtr((mu[..., None] + noise) / tau[..., None]) @ stats.logistic.pdf(noise)
    by_effect = special.expit(mu[..., None] + tau[..., None] * noise) @ stats.norm.pdf(noise)
    chance = np.where(tau > 1, by_noise, by_effect) / 4
    log_prior = log_tau - tau if "exponential" in prior else -((log_tau + 2) ** 2) / 8
    log_density = stats.binom.logpmf(successes, count, chance) + log_prior - mu**2 / 4.5
    result = fit(mcmcc, text, seed=seed + 2, y=1 * (np.arange(count) < successes))
    expect_on_grid(result, log_density, mu=mu, log_s=log_tau * (-2 if "^" in prior else 1))


@pytest.mark.parametrize("seed", SEEDS)
def test_positive_offsets_that_trade_off_with_the_intercept_are_trusted(mcmcc, seed):
    """The design is balanced and the intercept has a flat prior, so the mean level is normal."""
    text = """parameters { real mu; real<lower=0> tau; vector[20] u; vector<lower=0>[4] w; }
        model { tau ~ lognormal(0, 2); u ~ normal(0, tau); w ~ normal(1, 1 + tau);
          y ~ normal(mu + u[g] + w[k], 0.5); }
        generated quantities { level = mu + mean(u) + mean(w); }"""
    rows = np.arange(80)
    y = NOISE.ravel() / 2
    result = fit(mcmcc, text, seed=seed, y=y, g=1 + rows // 4, k=1 + rows % 4)
    expect(result, "level", y.mean(), 0.5 / np.sqrt(80))
