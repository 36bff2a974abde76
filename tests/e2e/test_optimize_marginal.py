"""mcmcc optimize --marginal, against closed forms, dense algebra and quadrature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from test_optimize import column

GROUPED = "data { int N, J; array[N] int g; vector[N] y; }"
SCALES = "real mu; real<lower=0> tau, sigma;"
ONE_WAY = {
    "centred": f"""{GROUPED} parameters {{ {SCALES} vector[J] u; }}
        model {{ u ~ normal(mu, tau); y ~ normal(u[g], sigma); }}""",
    "non-centred": f"""{GROUPED} parameters {{ {SCALES} vector[J] z; }}
        transformed parameters {{ vector[J] u = mu + tau * z; }}
        model {{ z ~ std_normal(); y ~ normal(u[g], sigma); }}""",
    "multiplier": f"""{GROUPED} parameters {{ {SCALES} vector<offset=mu, multiplier=tau>[J] u; }}
        model {{ u ~ normal(mu, tau); y ~ normal(u[g], sigma); }}""",
    "own jacobian": f"""{GROUPED} parameters {{ {SCALES} vector[J] z; }}
        transformed parameters {{ vector[J] u = mu + tau * z; jacobian += J * log(tau); }}
        model {{ u ~ normal(mu, tau); y ~ normal(u[g], sigma); }}""",
}


def run(mcmcc, model, data, *options, status=0):
    files = [mcmcc.write("m.model", model), mcmcc.write("data.json", data)]
    if status == 1:
        return mcmcc("optimize", *files, "--marginal", *options, status=1).stderr
    return mcmcc.json("optimize", *files, "--marginal", *options, status=status)


def layout(groups, size, spread):
    rng = np.random.default_rng(1)
    return rng.normal(3, spread, (groups, 1)) + rng.normal(size=(groups, size))


def alike_groups():
    """The groups' means differ by less than the noise alone would make them."""
    y = layout(10, 6, 0)
    return y - 0.6 * (y.mean(axis=1, keepdims=True) - y.mean())


def grouped(y):
    g = np.repeat(np.arange(len(y)) + 1, y.shape[1])
    return {"N": y.size, "J": len(y), "g": g.tolist(), "y": y.ravel().tolist()}


def restricted_likelihood(y, design, covariance):
    precision = np.linalg.inv(covariance)
    information = design.T @ precision @ design
    residual = y - design @ np.linalg.solve(information, design.T @ precision @ y)
    volume = np.linalg.slogdet(information / (2 * np.pi))[1]
    return stats.multivariate_normal(cov=covariance).logpdf(residual) - volume / 2


def maximise(function, start):
    options = {"xatol": 1e-7, "fatol": 1e-11, "maxfev": 5000}
    return optimize.minimize(lambda x: -function(x), start, method="Nelder-Mead", options=options)


@pytest.mark.parametrize("spelling", ONE_WAY)
@pytest.mark.parametrize(("groups", "unit"), [(12, 1), (12, 1e5), (12, 1e-5), (2, 1)])
def test_a_balanced_layout_gives_the_anova_estimates(mcmcc, spelling, groups, unit):
    size = 5
    y = unit * layout(groups, size, 3)
    found = run(mcmcc, ONE_WAY[spelling], grouped(y))
    within, between = y.var(axis=1, ddof=1).mean(), size * y.mean(axis=1).var(ddof=1)
    tau, sigma = np.sqrt((between - within) / size), np.sqrt(within)
    assert_allclose(column(found, "estimate", "tau", "sigma"), [tau, sigma], rtol=5e-4)

    # Each mean square is a scaled chi-square.
    of_within, of_between = 2 * within**2 / (y.size - groups), 2 * between**2 / (groups - 1)
    errors = [np.sqrt(of_within + of_between) / (2 * size * tau), np.sqrt(of_within) / (2 * sigma)]
    assert_allclose(column(found, "se", "tau", "sigma"), errors, rtol=3e-3)

    kept, names = 1 - within / between, [f"u.{j + 1}" for j in range(groups)]
    effects = y.mean() + kept * (y.mean(axis=1) - y.mean())
    assert_allclose(column(found, "estimate", *names), effects, atol=1e-4 * unit)
    variances = [between / y.size, *[within / size * (kept + (1 - kept) / groups)] * groups]
    assert_allclose(column(found, "conditional_sd", "mu", *names), np.sqrt(variances), rtol=5e-4)
    assert found["variables"]["mu"]["se"] is found["variables"]["tau"]["conditional_sd"] is None

    covariance = np.kron(np.eye(groups), tau**2 + within * np.eye(size))
    want = restricted_likelihood(y.ravel(), np.ones((y.size, 1)), covariance)
    assert found["lp"] == pytest.approx(want, abs=1e-5)
    assert found["objective"] == "marginal" and "exactly" in found["notes"][0]


@pytest.mark.parametrize("spelling", ONE_WAY)
@pytest.mark.parametrize("unit", [1, 1e5])
def test_a_scale_of_zero(mcmcc, spelling, unit):
    y = unit * alike_groups()
    found = run(mcmcc, ONE_WAY[spelling], grouped(y))
    estimates = column(found, "estimate", "tau", "sigma")
    assert_allclose(estimates, [0, y.std(ddof=1)], rtol=1e-4, atol=1e-12 * unit)
    error = y.std(ddof=1) / np.sqrt(2 * (y.size - 1))
    assert column(found, "se", "tau", "sigma") == [None, pytest.approx(error, 1e-2)]
    assert "edge" in found["notes"][1]


def test_a_start_on_the_plateau_is_not_taken_for_a_bound(mcmcc):
    data, model = grouped(layout(2, 5, 3)), ONE_WAY["non-centred"]
    found = run(mcmcc, model, data, "--init", mcmcc.write("init.json", {"tau": 1e-6}))
    assert found["lp"] == pytest.approx(run(mcmcc, model, data)["lp"], abs=1e-5)


SLOPES = """data { int N, J; array[N] int g; vector[N] t, y; }
parameters {
  real a, b; real<lower=0> sigma; vector<lower=0>[2] tau; cholesky_factor_corr[2] L; matrix[2, J] z;
}
transformed parameters { matrix[J, 2] u = (diag_pre_multiply(tau, L) * z)'; }
model { to_vector(z) ~ std_normal(); y ~ normal(a + u[g, 1] + (b + u[g, 2]) .* t, sigma); }"""


@pytest.mark.parametrize("is_singular", [False, True])
def test_correlated_slopes_match_dense_algebra(mcmcc, is_singular):
    rng, groups = np.random.default_rng(2), 15
    design = np.column_stack([np.ones(6), np.linspace(-1, 1, 6)])
    effects, noise = rng.normal(size=(groups, 2)), rng.normal(0, 0.5, (groups, 6))
    if is_singular:
        effects[:, 1] = 0.7 * effects[:, 0]
        noise -= 0.8 * noise @ design @ np.linalg.pinv(design)
    y = effects @ design.T + noise
    found = run(mcmcc, SLOPES, grouped(y) | {"t": np.tile(design[:, 1], groups).tolist()})

    def density(x):
        root = design @ np.array([[x[0], 0], [x[1] * np.sin(x[2]), x[1] * np.cos(x[2])]])
        covariance = np.kron(np.eye(groups), root @ root.T + x[3] ** 2 * np.eye(6))
        return restricted_likelihood(y.ravel(), np.tile(design, (groups, 1)), covariance)

    best = maximise(density, [1, 1, 0.5, 0.5])
    want, names = [*best.x[:2], np.sin(best.x[2]), best.x[3]], ["tau.1", "tau.2", "L.2.1", "sigma"]
    assert_allclose(column(found, "estimate", *names), want, atol=1e-3)
    assert found["lp"] == pytest.approx(-best.fun, abs=1e-3)
    assert (found["variables"]["L.2.1"]["se"] is None) == is_singular


@pytest.mark.parametrize(
    ("effects", "rate"),
    [
        ("u[J] ~ normal(0, tau);", "poisson_log(4 + u)"),
        ("z[J] ~ normal(0, 1);", "poisson_log(4 + tau * z)"),
        ("r[J] ~ lognormal(4, tau);", "poisson(r)"),
    ],
)
def test_poisson_counts_match_quadrature(mcmcc, effects, rate):
    y = np.array([31, 44, 52, 60, 75, 98, 40, 120])
    model = f"""data {{ int J; array[J] int y; }} priors {{ tau ~ exponential(2); {effects} }}
    likelihood {{ y ~ {rate}; }}"""
    found, grid = run(mcmcc, model, {"J": len(y), "y": y.tolist()}), np.linspace(-3, 3, 2001)
    counts = stats.poisson.logpmf(y[:, None], np.exp(4 + grid)) + np.log(grid[1] - grid[0])

    def density(x):
        each = special.logsumexp(counts + stats.norm.logpdf(grid, 0, x[0]), axis=1)
        return each.sum() + stats.expon.logpdf(x[0], scale=0.5)

    # Laplace's method is out by about 1 / (12 y) for each count, whatever tau is.
    best = maximise(density, [0.5])
    assert found["variables"]["tau"]["estimate"] == pytest.approx(best.x[0], abs=5e-4)
    assert found["lp"] == pytest.approx(-best.fun, abs=(1 / (12 * y)).sum())
    assert "approximation" in found["notes"][0]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_units_of_a_predictor_change_only_its_slope(mcmcc, seed):
    model = """data { array[40] int y; vector[40] x; }
    parameters { real a, b; real<lower=0> tau; vector[40] z; }
    model { z ~ std_normal(); y ~ poisson_log(a + b * x + tau * z); }"""
    rng = np.random.default_rng(3)
    x = rng.normal(size=40)
    y = rng.poisson(np.exp(rng.normal(2 + x / 2, 0.7))).tolist()
    narrow, wide = (
        column(
            run(mcmcc, model, {"y": y, "x": list(unit * x)}, "--seed", seed),
            "estimate",
            "a",
            "b",
            "tau",
        )
        for unit in (1, 80)
    )
    assert_allclose(np.multiply(wide, [1, 80, 1]), narrow, rtol=1e-4)


def test_many_effects_get_their_sds_from_random_draws(mcmcc):
    y = layout(23_000, 2, 1)
    found = run(mcmcc, ONE_WAY["centred"], grouped(y))
    tau, sigma = column(found, "estimate", "tau", "sigma")
    sds = column(found, "conditional_sd", *(f"u.{j + 1}" for j in range(len(y))))
    assert_allclose(sds, (1 / tau**2 + 2 / sigma**2) ** -0.5, rtol=0.014)
    assert "random draws" in found["notes"][1]


def test_no_hyperparameters(mcmcc):
    model = "priors { m ~ normal(0, 2); } likelihood { 3 ~ normal(m, 1); }"
    found = run(mcmcc, model, {})
    assert_allclose(column(found, "estimate", "m"), 2.4)
    assert_allclose(column(found, "conditional_sd", "m"), 0.8**0.5)
    assert found["lp"] == pytest.approx(stats.norm.logpdf(3, 0, 5**0.5))
    assert "no hyperparameters" in found["notes"][0]


def test_discrete_parameters_are_summed_out(mcmcc):
    model = """data { vector[5] y; }
    priors {
      m ~ normal(0, 1000); s ~ uniform(0, 10); array[5] int<lower=0, upper=1> z ~ bernoulli(0.5);
    }
    likelihood { for (i in 1:5) y[i] ~ normal(m + 100 * z[i], s); }"""
    start = mcmcc.write("init.json", {"m": 0, "s": 1})
    found = run(mcmcc, model, {"y": [-1, 0, 2, 101, 98]}, "--init", start)
    assert list(found["variables"]) == ["m", "s"]
    assert found["variables"]["s"]["estimate"] == pytest.approx(2.5**0.5, 1e-3)


@pytest.mark.parametrize("spelling", ["centred", "non-centred"])
def test_two_scales_that_only_add_up(mcmcc, spelling):
    found = run(mcmcc, ONE_WAY[spelling], grouped(layout(30, 1, 1)), status=3)
    assert "does not determine tau, sigma" in found["problems"][0]
    assert column(found, "se", "tau", "sigma") == [None, None]


@pytest.mark.parametrize(
    ("parameters", "statements", "cause"),
    [
        ("", "tau ~ gamma(0.5, 1); u ~ normal(mu, tau);", "edge of the support of tau"),
        ("", "u ~ double_exponential(mu, tau);", "Laplace's method cannot"),
        ("real unused;", "u ~ normal(mu, tau);", "Laplace's method cannot"),
        (
            "vector<lower=0>[N] local; vector[N] v;",
            "u ~ normal(mu, tau); local ~ cauchy(0, 1); v ~ normal(0, local);",
            "with local, the model has too many hyperparameters",
        ),
    ],
)
def test_refusals(mcmcc, parameters, statements, cause):
    model = f"""{GROUPED} parameters {{ {SCALES} vector[J] u; {parameters} }}
    model {{ {statements} y ~ normal(u[g], sigma); }}"""
    assert cause in run(mcmcc, model, grouped(alike_groups()), status=1)


def test_a_dispersion_that_grows_without_limit(mcmcc):
    model = """parameters { real a; real<lower=0> phi; }
    model { {4, 5, 5, 6, 5, 4, 6, 5} ~ neg_binomial_2_log(a, phi); }"""
    assert "phi goes off to infinity" in run(mcmcc, model, {}, status=1)


def test_a_dense_hessian_of_many_values_is_refused(mcmcc):
    model = """parameters { real<lower=0> s; vector[6000] u; }
    model { s ~ exponential(1); u ~ normal(0, s); target += -log_sum_exp(u); }"""
    assert "6,000 latent values are too densely linked" in run(mcmcc, model, {}, status=1)


def test_it_takes_no_likelihood(mcmcc):
    model = mcmcc.write("m.model", "priors { m ~ normal(0, 1); }")
    done = mcmcc("optimize", model, "--marginal", "--likelihood", status=2)
    assert "takes no --likelihood" in done.stderr


@pytest.mark.once
def test_python(package):
    y = layout(12, 5, 3)
    found = package.optimize(ONE_WAY["centred"], grouped(y), marginal=True)
    want = np.sqrt(y.var(axis=1, ddof=1).mean())
    assert found["variables"]["sigma"]["estimate"] == pytest.approx(want, 1e-4)
    with pytest.raises(package.Error, match="takes no likelihood=True"):
        package.optimize(ONE_WAY["centred"], grouped(y), marginal=True, likelihood=True)
