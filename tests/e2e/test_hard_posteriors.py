"""Posteriors that small steps get wrong. Each fit must be trusted, and match algebra or a grid.

The latent values are integrated out by algebra, so that a grid has at most two axes.
"""

import itertools

import numpy as np
import pytest
from scipy import special, stats

# In Monte Carlo standard errors.
TOLERANCE = 4.5


def fit(mcmcc, text, *options, seed=1, status=0, **data):
    """Each keyword becomes a variable of the data."""
    declared = "".join(
        f"array{list(x.shape)} int {name};"
        if x.dtype.kind == "i"
        else f"{'vector' if x.ndim == 1 else 'matrix'}{list(x.shape)} {name};"
        for name, x in data.items()
    )
    files = [mcmcc.write("m.model", f"data {{ {declared} }} {text}")]
    files += [mcmcc.write("d.json", {name: x.tolist() for name, x in data.items()})] * bool(data)
    return mcmcc.json(
        "fit", *files, "--seed", seed, "--engine", "evaluator", *options, status=status
    )


def expect(result, name, mean, sd=None):
    found = result["variables"][name]
    assert found["mean"] == pytest.approx(mean, abs=TOLERANCE * found["mcse_mean"]), name
    if sd is not None:
        assert found["sd"] == pytest.approx(sd, abs=TOLERANCE * found["mcse_sd"]), name


def expect_on_grid(result, log_density, **columns):
    """A column of truth values is an event, which must be neither negligible nor certain."""
    weights = special.softmax(log_density)
    for name, values in columns.items():
        mean = np.sum(weights * values)
        if values.dtype == bool:
            assert 0.01 < mean < 0.99, name
            expect(result, name, mean)
        else:
            expect(result, name, mean, np.sqrt(np.sum(weights * (values - mean) ** 2)))


def axes(*spans, count=400):
    """The midpoints of equal cells, so that an event that ends on a cell's edge is summed well."""
    return np.ix_(*(low + (high - low) * (np.arange(count) + 0.5) / count for low, high in spans))


def log_normal(y, *parts):
    """The density of y, whose mean is zero. Its covariance is a sum of scale * matrix."""
    covariance = sum(np.asarray(scale)[..., None, None] * matrix for scale, matrix in parts)
    squares = np.linalg.solve(covariance, y[:, None])[..., 0] @ y
    return -0.5 * (np.linalg.slogdet(covariance)[1] + squares)


ESTIMATES = np.array([4.1, -2.6, 0.9, 7.2, 1.8, -3.9, 2.4, 5.5, -0.7, 3.0])
ERRORS = np.array([1.5, 2.0, 1.8, 2.5, 1.6, 2.2, 3.0, 1.9, 2.1, 2.4])
EFFECTS = {
    "centred": "effect ~ normal(mu, tau); y ~ normal(effect, error);",
    "non-centred": "effect ~ std_normal(); y ~ normal(mu + tau * effect, error);",
    "by a precision": """target += -sum((effect - mu)^2) * tau^-2 / 2 - 10 * log(tau);
        y ~ normal(effect, error);""",
}


@pytest.mark.parametrize("spelling", EFFECTS)
def test_the_neck_of_a_normal_funnel_gets_its_mass(mcmcc, spelling):
    text = f"""parameters {{ real mu; real<lower=0> tau; vector[10] effect; }}
        model {{ mu ~ normal(0, 10); tau ~ lognormal(-1, 2.5); {EFFECTS[spelling]} }}
        generated quantities {{ log_tau = log(tau); in_neck = log_tau < -2; }}"""
    (u,) = axes((-16, 4))
    parts = (100, np.ones((10, 10))), (np.exp(2 * u), np.eye(10)), (1, np.diag(ERRORS**2))
    log_density = stats.norm.logpdf(u, -1, 2.5) + log_normal(ESTIMATES, *parts)
    result = fit(mcmcc, text, y=ESTIMATES, error=ERRORS)
    expect_on_grid(result, log_density, log_tau=u, in_neck=u < -2)


def test_a_large_gamma_poisson_concentration_gets_its_mass(mcmcc):
    counts = np.array([4, 11, 7, 15, 6, 3, 9, 13, 8, 5])
    text = """priors { shape ~ lognormal(3, 2); usual ~ lognormal(2, 1);
          rate[10] ~ gamma(shape, shape / usual); }
        likelihood { counts ~ poisson(rate); }
        generated quantities { log_shape = log(shape); in_neck = log_shape > 5; }"""
    u, v = axes((-5, 15), (0, 4), count=200)
    log_density = stats.norm.logpdf(u, 3, 2) + stats.norm.logpdf(v, 2, 1)
    log_density += sum(stats.nbinom.logpmf(k, np.exp(u), special.expit(u - v)) for k in counts)
    result = fit(mcmcc, text, counts=counts)
    expect_on_grid(result, log_density, log_shape=u, usual=np.exp(v), in_neck=u > 5)


def test_a_prior_in_the_wrong_units_puts_the_mass_at_a_huge_scale(mcmcc):
    """There is also a mode where mu is near 430 and tau near 2, which has no mass."""
    y = 430 + ESTIMATES
    text = """priors { mu ~ normal(0, 20); tau ~ half_cauchy(2); level[10] ~ normal(mu, tau); }
        likelihood { y ~ normal(level, 1); } generated quantities { log_tau = log(tau); }"""
    (u,) = axes((-6, 12))
    log_density = stats.halfcauchy.logpdf(np.exp(u), scale=2) + u
    log_density += log_normal(y, (400, np.ones((10, 10))), (1 + np.exp(2 * u), np.eye(10)))
    expect_on_grid(fit(mcmcc, text, y=y), log_density, log_tau=u)


@pytest.mark.parametrize("sampler", ["auto", "nuts", "gibbs", "metropolis", "tempering"])
def test_chains_start_where_only_the_prior_points(mcmcc, sampler):
    text = """priors { low ~ normal(300, 10); high ~ normal(340, 10); }
        likelihood { 41 ~ poisson(low - 250); 35 ~ poisson(high - 310); }"""
    result = fit(mcmcc, text, "--sampler", sampler)
    (rate,) = axes((0, 120))
    for name, offset, centre, count in ("low", 250, 300, 41), ("high", 310, 340, 35):
        log_density = stats.norm.logpdf(offset + rate, centre, 10)
        log_density += stats.poisson.logpmf(count, rate)
        expect_on_grid(result, log_density, **{name: offset + rate})


def test_measurement_error_does_not_collapse_the_noise(mcmcc):
    source = np.random.RandomState(1)
    truth = source.normal(0, 2, 25)
    seen, y = source.normal(truth, 1), source.normal(-0.8 * truth, 0.6)
    text = """priors { slope ~ normal(0, 2); noise ~ half_normal(2); truth[25] ~ normal(0, 2); }
        likelihood { seen ~ normal(truth, 1); y ~ normal(slope * truth, noise); }
        generated quantities { is_quiet = noise < 0.2; }"""
    slope, noise = axes((-2, 0), (0, 4))
    # Given what was seen, each true value has the mean 0.8 * seen and the variance 0.8.
    spread = np.sqrt(noise**2 + 0.8 * slope**2)
    log_density = stats.norm.logpdf(slope, 0, 2) + stats.norm.logpdf(noise, 0, 2)
    log_density += sum(
        stats.norm.logpdf(b, 0.8 * slope * a, spread) for a, b in zip(seen, y, strict=True)
    )
    result = fit(mcmcc, text, seen=seen, y=y)
    expect_on_grid(result, log_density, slope=slope, noise=noise, is_quiet=noise < 0.2)


def test_a_local_level_matches_the_kalman_filter(mcmcc):
    source = np.random.RandomState(2)
    y = source.normal(20 + source.normal(0, 2, 40).cumsum(), 0.8)
    text = """parameters { real<lower=0> step; real<lower=0> noise; vector[40] level; }
        model { step ~ exponential(0.3); noise ~ exponential(0.3); level[1] ~ normal(0, 30);
          for (t in 2:40) level[t] ~ normal(level[t - 1], step);
          y ~ normal(level, noise); }
        generated quantities { is_quiet = noise < 0.5; }"""
    step, noise = axes((0, 8), (0, 8), count=160)
    log_density, mean, variance = -0.3 * (step + noise), 0, 900
    for value in y:
        spread = variance + noise**2
        log_density += stats.norm.logpdf(value, mean, np.sqrt(spread))
        mean = mean + variance / spread * (value - mean)
        variance = variance / spread * noise**2 + step**2
    result = fit(mcmcc, text, y=y)
    expect_on_grid(result, log_density, step=step, noise=noise, is_quiet=noise < 0.5)


def test_a_density_that_jumps_is_weighed_on_both_sides_of_a_gap(mcmcc):
    counts = np.array([2, 1, 3, 2, 1, 8, 7, 9, 2, 1, 2, 1, 3, 9, 7, 8, 6, 9])
    text = """priors { day ~ uniform(0, 18); early ~ gamma(2, 0.5); late ~ gamma(2, 0.5); }
        likelihood { for (t in 1:18) counts[t] ~ poisson(t <= day ? early : late); }
        generated quantities { is_early = day < 9; }"""
    (day,) = axes((0, 18), count=360)
    days = day.astype(int)
    total = np.append(0, counts.cumsum())[days]
    log_density = sum(
        special.gammaln(2 + events) - (2 + events) * np.log(0.5 + length)
        for events, length in ((total, days), (counts.sum() - total, 18 - days))
    )
    expect_on_grid(fit(mcmcc, text, counts=counts), log_density, day=day, is_early=day < 9)


def test_a_phase_crosses_the_seam_of_its_circle(mcmcc):
    hour = np.arange(24.0)
    y = np.random.RandomState(3).normal(2 * np.cos(np.pi / 12 * (hour - 0.2)), 0.7)
    text = """priors { peak ~ uniform(0, 24); height ~ half_normal(3); }
        likelihood { y ~ normal(height * cos(pi() / 12 * (hour - peak)), 0.7); }
        generated quantities { is_before_midnight = peak > 12; }"""
    peak, height = axes((0, 24), (0, 4), count=480)
    log_density = stats.norm.logpdf(height, 0, 3) + sum(
        stats.norm.logpdf(value, height * np.cos(np.pi / 12 * (at - peak)), 0.7)
        for at, value in zip(hour, y, strict=True)
    )
    result = fit(mcmcc, text, hour=hour, y=y)
    expect_on_grid(result, log_density, height=height, is_before_midnight=peak > 12)


@pytest.mark.parametrize("centre", [0, 0.3], ids=["equal", "unequal"])
def test_twin_modes_of_a_hierarchy_have_their_true_shares(mcmcc, centre):
    """The sign is no relabelling even where the shares are equal, since it changes `growth`."""
    y = 6 + ESTIMATES / 4
    text = f"""priors {{ root ~ normal({centre}, 1.5); tau ~ half_normal(1);
          effect[10] ~ normal(root^2, tau); }}
        likelihood {{ y ~ normal(effect, 0.5); }}
        generated quantities {{ growth = exp(root); is_negative = root < 0; }}"""
    root, tau = axes((-4, 4), (0, 4))
    log_density = stats.norm.logpdf(root, centre, 1.5) + stats.norm.logpdf(tau)
    log_density += sum(stats.norm.logpdf(value, root**2, np.hypot(tau, 0.5)) for value in y)
    result = fit(mcmcc, text, y=y)
    expect_on_grid(result, log_density, growth=np.exp(root), tau=tau, is_negative=root < 0)


SPIKES = {
    "indicators": "priors { z[3] ~ bernoulli(0.4); b[3] ~ normal(0, z ? 2.0 : 0.002); } model {",
    "log_mix": """parameters { vector[3] b; } model { for (j in 1:3)
        target += log_mix(0.4, normal_lpdf(b[j] | 0, 2), normal_lpdf(b[j] | 0, 0.002));""",
}


@pytest.mark.parametrize(
    ("spelling", "sampler"), [("indicators", "auto"), ("indicators", "gibbs"), ("log_mix", "auto")]
)
def test_spike_and_slab_matches_the_sum_over_all_subsets(mcmcc, spelling, sampler):
    source = np.random.RandomState(4)
    x = source.normal(size=(20, 3))
    y = source.normal(x @ [1.5, 0.5, 0])
    text = f"""{SPIKES[spelling]} y ~ normal(x * b, 1); }}
        generated quantities {{ is_large = {{b[1] > 0.02, b[2] > 0.02, b[3] > 0.02}}; }}"""
    subsets = np.array(list(itertools.product([0, 1], repeat=3)))
    priors = np.where(subsets, 2, 0.002)[:, :, None] ** 2 * np.eye(3)
    weights = special.softmax(
        stats.bernoulli.logpmf(subsets, 0.4).sum(1)
        + log_normal(y, (1, np.eye(20) + x @ priors @ x.T))
    )
    covariances = np.linalg.inv(np.linalg.inv(priors) + x.T @ x)
    means, variances = covariances @ x.T @ y, covariances.diagonal(0, 1, 2)
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + means**2) - mean**2)
    large = weights @ stats.norm.sf(0.02, means, np.sqrt(variances))
    result = fit(mcmcc, text, "--sampler", sampler, x=x, y=y)
    for j in range(3):
        expect(result, f"b.{j + 1}", mean[j], sd[j])
    for j in 1, 2:
        expect(result, f"is_large.{j + 1}", large[j])


@pytest.mark.parametrize("seed", [1, 2, 3, 4])
def test_split_steps_keep_the_tails_of_a_banana(mcmcc, seed):
    """The ridge is tightest in the tails of x, where a step that suits the middle is unstable."""
    text = """priors { x ~ normal(0, 1); y ~ normal(x^2, 0.25); }
        generated quantities { in_tail = abs(x) > 2; residual = y - x^2; }"""
    result = fit(mcmcc, text, seed=seed)
    expect(result, "x", 0, 1)
    expect(result, "residual", 0, 0.25)
    expect(result, "in_tail", 2 * stats.norm.sf(2))
    assert not any("discarded" in detail for detail in result["details"])


@pytest.mark.parametrize("sampler", ["auto", "gibbs"])
def test_a_predictor_with_a_huge_offset_keeps_its_slope(mcmcc, sampler):
    metres = np.linspace(-10, 10, 30)
    y = np.random.RandomState(5).normal(3 - 0.4 * metres, 0.5)
    text = """parameters { real a; real b; real<lower=0> sigma; }
        model { y ~ normal(a + b * place, sigma); }"""
    result = fit(mcmcc, text, "--sampler", sampler, place=4e8 + metres, y=y)
    # Under flat priors the slope's variance has the divisor n - 5, where least squares has n - 2.
    line = stats.linregress(metres, y)
    expect(result, "b", line.slope, line.stderr * np.sqrt(28 / 25))


def test_an_indicator_that_multiplies_a_scale_moves_with_it(mcmcc):
    text = """priors { wide ~ bernoulli(0.5); tau ~ lognormal(3, 3);
          x[10] ~ normal(0, wide ? tau : 0.02 * tau); }
        likelihood { y ~ normal(x, 1); }"""
    u, wide = axes((-6, 14))[0][:, None], np.array([False, True])
    variance = 1 + (np.exp(u) * np.where(wide, 1, 0.02)) ** 2
    log_density = stats.norm.logpdf(u, 3, 3) + log_normal(ESTIMATES, (variance, np.eye(10)))
    expect_on_grid(fit(mcmcc, text, y=ESTIMATES), log_density, wide=wide)


def test_the_order_of_a_polynomial_moves_under_vague_priors(mcmcc):
    powers = np.vander(np.linspace(-1, 1, 10), 6, increasing=True)
    y = powers[:, 1] + 0.4 * powers[:, 2] + ESTIMATES / 40
    text = """priors { order ~ discrete_range(1, 6); b[6] ~ normal(0, 50); }
        likelihood { vector[10] mean = rep_vector(0, 10);
          for (j in 1:6) mean += (j <= order) * b[j] * powers[:, j];
          y ~ normal(mean, 0.12); }"""
    orders = np.arange(1, 7)
    covariances = [powers[:, :k] @ powers[:, :k].T for k in orders]
    log_density = [log_normal(y, (50**2, c), (0.12**2, np.eye(10))) for c in covariances]
    expect_on_grid(fit(mcmcc, text, y=y, powers=powers), np.array(log_density), order=orders)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_aliases_of_a_frequency_get_equal_shares(mcmcc, seed):
    """At whole times, the frequencies 0.23, 0.77 and 1.23 give the same cosine."""
    t = np.arange(40.0)
    text = """priors { f ~ uniform(0, 1.5); a ~ normal(0, 3); }
        likelihood { y ~ normal(a * cos(2 * pi() * f * t), 0.5); }
        generated quantities { is_low = f < 0.5; is_high = f > 1; }"""
    result = fit(mcmcc, text, seed=seed, t=t, y=2 * np.cos(2 * np.pi * 0.23 * t))
    expect(result, "is_low", 1 / 3)
    expect(result, "is_high", 1 / 3)


def test_a_far_datum_outweighs_a_heavy_tailed_prior(mcmcc):
    """Each mode holds the other density's tail, and those are as the cubes of the scales."""
    text = """priors { x ~ student_t(3, 0, 1.5); } likelihood { 700 ~ student_t(3, x, 1); }
        generated quantities { is_far = x > 350; }"""
    expect(fit(mcmcc, text), "is_far", 1.5**3 / (1.5**3 + 1))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_mixture_that_is_nearly_symmetric_has_both_orders(mcmcc, seed):
    """The clusters are clear, so each order's mass is the prior's beta integral."""
    spread = stats.norm.ppf((np.arange(20) + 0.5) / 20)
    y = np.concatenate([spread - 5, spread + 6, spread + 6])
    text = """priors { w ~ beta(2, 1); m[2] ~ normal(0, 5); s[2] ~ lognormal(0, 1); }
        likelihood { for (one in y)
          target += log_mix(w, normal_lpdf(one | m[1], s[1]), normal_lpdf(one | m[2], s[2])); }
        generated quantities { first_is_high = m[1] > m[2]; }"""
    expect(fit(mcmcc, text, seed=seed, y=y), "first_is_high", 41 / 62)


@pytest.mark.parametrize("seed", [1, 2, 3, 4])
def test_a_kink_in_the_likelihood_makes_no_false_mode(mcmcc, seed):
    text = """priors { mu ~ normal(0, 5); tau ~ lognormal(-2, 3); x[10] ~ normal(mu, tau); }
        likelihood { y ~ double_exponential(x, 2); } generated quantities { log_tau = log(tau); }"""
    mu, u = axes((-10, 12), (-16, 4), count=150)
    tau = np.exp(u)
    log_density = stats.norm.logpdf(mu, 0, 5) + stats.norm.logpdf(u, -2, 3)
    for gaps in np.multiply.outer(np.array([1, -1]), ESTIMATES[:, None, None] - mu).swapaxes(0, 1):
        sides = -gaps / 2 + special.log_ndtr(gaps / tau - tau / 2)
        log_density = log_density + tau**2 / 8 + special.logsumexp(sides, axis=0)
    result = fit(mcmcc, text, seed=seed, y=ESTIMATES)
    expect_on_grid(result, log_density, mu=mu, log_tau=u)


def test_a_faint_shoulder_beside_the_only_mode(mcmcc):
    """Three zeros at the end may be all that follows the change, which leaves `late` vague."""
    k = np.array([*map(int, "4415134452120001100201110411302402312111222200102134004101014000")])
    text = """parameters { real<lower=0> early, late; }
        model { early ~ exponential(1); late ~ exponential(1); vector[63] terms;
          for (i in 1:63) terms[i] = poisson_lpmf(k[:i] | early) + poisson_lpmf(k[i + 1:] | late);
          target += log_sum_exp(terms); }
        generated quantities { is_low = late < 0.6; }"""
    before, rates = np.cumsum(k)[:-1], np.arange(2, 65)
    shapes = np.stack([1 + before, 1 + k.sum() - before])
    log_masses = special.gammaln(shapes) - shapes * np.log([rates, rates[::-1]])
    shares = stats.gamma.cdf(0.6, shapes[1], scale=1 / rates[::-1])
    expect(fit(mcmcc, text, k=k), "is_low", special.softmax(log_masses.sum(axis=0)) @ shares)


def test_a_spike_that_is_little_narrower_than_the_likelihood_gets_an_indicator(mcmcc):
    text = """parameters { vector[5] b; }
        model {
          for (x in b) target += log_mix(0.2, normal_lpdf(x | 0, 10), normal_lpdf(x | 0, 0.1));
          y ~ normal(b, 0.16); }"""
    y = np.linspace(0.2, -0.2, 5)
    result = fit(mcmcc, text, y=y)
    (b,) = axes((-2, 2))
    prior = np.log(0.2 * stats.norm.pdf(b, 0, 10) + 0.8 * stats.norm.pdf(b, 0, 0.1))
    expect_on_grid(result, prior + stats.norm.logpdf(y[0], b, 0.16), **{"b.1": b})
    assert result["metric"] == "laplace"
