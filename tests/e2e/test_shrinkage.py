"""Regressions with a scale for each coefficient, against importance sampling from their priors.

MCMCC_SHRINKAGE_SEEDS sets how many fits of each model are pooled.
"""

import json
import os

import numpy as np
import pytest

pytestmark = pytest.mark.once

SEEDS = int(os.environ.get("MCMCC_SHRINKAGE_SEEDS", "1"))
USED = "with their coefficients integrated out"

PROGRAM = """
data {{ int N; int P; matrix[N, P] X; vector[N] y; }}
parameters {{
  real a; real<lower=0> sigma; real<lower=0> tau; vector<lower=0>[P] lambda; {parameters}
}}
transformed parameters {{ {derived} }}
model {{ sigma ~ lognormal(0, 0.5); {priors} y ~ normal(a + X * b, sigma); }}
generated quantities {{
  vector[8] checked = [log(sigma), log(tau), log(lambda[1]), log(lambda[P]), a, b[1], b[2], b[P]]';
}}
"""


def half_t(random, freedom, shape):
    return np.abs(random.standard_t(freedom, shape))


# Each draws tau, lambda, the coefficients' scales and the intercept's scale, given sigma.
def centred(random, sigma, shape):
    tau, local = 0.1 * half_t(random, 1, sigma.shape), half_t(random, 1, shape)
    return tau, local, tau * local, 2


def centred_on_tau(random, sigma, shape):
    tau = 0.2 * sigma * half_t(random, 1, sigma.shape)
    local = tau * half_t(random, 3, shape)
    return tau, local, local, 2


def slab(random, sigma, shape):
    tau, local = 0.1 * sigma * half_t(random, 3, sigma.shape), half_t(random, 1, shape)
    square = 4 / random.gamma(2, 1 / 2, sigma.shape)
    scales = tau * local * np.sqrt(square / (square + (tau * local) ** 2))
    return tau, local, scales, 2 / np.sqrt(random.gamma(1.5, 1 / 1.5, sigma.shape))


def two_factors(random, sigma, shape):
    tau, local = random.lognormal(-2, 1, sigma.shape), 1 / random.gamma(0.5, 2, shape)
    return tau, local, tau * np.abs(random.normal(size=shape)) * np.sqrt(local), 2


def lasso(random, sigma, shape):
    tau = random.gamma(2, 20, sigma.shape)
    local = random.exponential(1, shape) / tau
    return tau, local, sigma * np.sqrt(local), 2


def deep_neck(random, sigma, shape):
    tau, local = random.lognormal(-12, 5, sigma.shape), half_t(random, 1, shape)
    return tau, local, tau * local, 2


NORMAL = "a ~ normal(1, 2); "
# The rows, the columns, the signal, and then the parameters, derived values and priors.
MODELS = {
    centred: (9, 14, 2, "vector[P] b;", "", NORMAL
              + "tau ~ cauchy(0, 0.1); lambda ~ cauchy(0, 1); b ~ normal(0, tau * lambda);"),
    centred_on_tau: (16, 12, 1, "vector[P] b;", "", NORMAL + "tau ~ cauchy(0, 0.2 * sigma);"
                     "lambda ~ student_t(3, 0, tau); b ~ normal(0, lambda);"),
    slab: (10, 14, 2, "real<lower=0> c; vector[P] z;",
           "vector[P] b = tau * z .* lambda .* sqrt(4 * c ./ (4 * c + square(tau * lambda)));",
           "a ~ student_t(3, 1, 2); tau ~ student_t(3, 0, 0.1 * sigma); c ~ inv_gamma(2, 2);"
           "lambda ~ cauchy(0, 1); z ~ std_normal();"),
    two_factors: (9, 12, 2, "vector<lower=0>[P] r; vector[P] z;",
                  "vector[P] b = tau * z .* r .* sqrt(lambda);", NORMAL + "tau ~ lognormal(-2, 1);"
                  "lambda ~ inv_gamma(0.5, 0.5); r ~ std_normal(); z ~ std_normal();"),
    lasso: (8, 70, 1, "vector[P] b;", "", NORMAL + "tau ~ gamma(2, 0.05);"
            "lambda ~ exponential(tau); b ~ normal(0, sigma * sqrt(lambda));"),
    deep_neck: (9, 14, 1.7, "vector[P] z;", "vector[P] b = tau * lambda .* z;", NORMAL
                + "tau ~ lognormal(-12, 5); lambda ~ cauchy(0, 1); z ~ std_normal();"),
}  # fmt: skip


def regression(rows, columns, signal):
    """The first two predictors are correlated, and none is centred."""
    random = np.random.default_rng(rows)
    design = random.normal(0.5, 1, (rows, columns))
    design[:, 1] = design[:, 0] + 0.3 * random.normal(size=rows)
    return design, 1 + signal * design[:, 0] + random.normal(size=rows)


def weighted_draws(prior, design, outcome, random, count=20_000):
    """Scales from the prior, their marginal likelihoods, and coefficients given them."""
    sigma = random.lognormal(0, 0.5, (count, 1))
    tau, local, scales, intercept = prior(random, sigma, (count, design.shape[1]))
    scales = np.hstack([np.broadcast_to(intercept, sigma.shape), scales])
    scaled = np.c_[np.ones(len(outcome)), design] * scales[:, None, :]
    covariance = scaled @ scaled.transpose(0, 2, 1) + sigma[:, None] ** 2 * np.eye(len(outcome))
    white = random.normal(size=scales.shape)
    invented = (scaled @ white[..., None])[..., 0] + sigma * random.normal(size=scaled.shape[:2])
    sides = np.stack([np.broadcast_to(outcome - 1, invented.shape), outcome - 1 - invented], 2)
    solved = np.linalg.solve(covariance, sides)
    weights = np.exp(-0.5 * (np.linalg.slogdet(covariance)[1] + solved[..., 0] @ (outcome - 1)))
    b = scales * (white + (solved[:, None, :, 1] @ scaled)[:, 0])
    logs = np.log(np.hstack([sigma, tau, local[:, [0, -1]]]))
    return weights, np.hstack([logs, 1 + b[:, :1], b[:, [1, 2, -1]]])


def weighted_mean(weights, values):
    mean = weights @ values
    return mean, np.sqrt(weights**2 @ (values - mean) ** 2)


def fit(mcmcc, prior, seed=1, change=("", ""), status=0, data=None, options=()):
    rows, columns, signal, parameters, derived, priors = MODELS[prior]
    design, outcome = data or regression(rows, columns, signal)
    text = PROGRAM.format(parameters=parameters, derived=derived, priors=priors.replace(*change))
    data = {"N": len(outcome), "P": columns, "X": design.tolist(), "y": outcome.tolist()}
    files = mcmcc.write("m.stan", text), mcmcc.write("d.json", data)
    words = "--seed", seed, "--keep", "checked", "--force", "--out", "m.fit"
    result = mcmcc.json("fit", *files, *words, *options, status=status)
    return result, " ".join(json.loads((mcmcc.folder / "m.fit/fit.json").read_text())["details"])


@pytest.mark.parametrize("prior", MODELS, ids=lambda prior: prior.__name__)
def test_moments_match_importance_sampling(mcmcc, prior):
    random, data = np.random.default_rng(2), regression(*MODELS[prior][:3])
    batches = [weighted_draws(prior, *data, random) for _ in range(5 * SEEDS)]
    weights, values = (np.concatenate(part) for part in zip(*batches, strict=True))
    weights /= weights.sum()
    mean, mean_error = weighted_mean(weights, values)
    variance, variance_error = weighted_mean(weights, (values - mean) ** 2)
    sd, sd_error = np.sqrt(variance), variance_error / (2 * np.sqrt(variance))
    fits = [fit(mcmcc, prior, seed) for seed in range(1, SEEDS + 1)]
    assert all(USED in details and "discarded" not in details for _, details in fits)
    for name, expected, error in ("mean", mean, mean_error), ("sd", sd, sd_error):
        found, own_error = (
            np.array([[column[key] for column in f["variables"].values()] for f, _ in fits])
            for key in (name, f"mcse_{name}")
        )
        both = np.hypot(error, own_error.mean(0) / np.sqrt(SEEDS))
        assert np.all(np.abs(found.mean(0) - expected) < 4 * both)


def test_spellings_agree_on_many_rows(mcmcc):
    """The compiler rotates so many rows into a triangle, whose last row has one entry."""
    data, change = regression(80, 14, 1), ("lognormal(-12, 5)", "cauchy(0, 0.1)")
    fits = fit(mcmcc, centred, data=data), fit(mcmcc, deep_neck, change=change, data=data)
    assert all(USED in details for _, details in fits)
    for one, other in zip(*(result["variables"].values() for result, _ in fits), strict=True):
        assert abs(one["mean"] - other["mean"]) < 4 * np.hypot(one["mcse_mean"], other["mcse_mean"])


def test_a_scale_passes_between_equal_predictors(mcmcc):
    design, outcome = regression(40, 14, 3)
    design[:, 1] = 1.001 * design[:, 0]
    result, details = fit(mcmcc, centred, data=(design, outcome))
    first, second = (list(result["variables"].values())[k] for k in (5, 6))
    assert USED in details and "discarded" not in details
    assert abs(first["mean"] - second["mean"]) < 8 * first["mcse_mean"]


def test_swaps_survive_scales_that_span_many_digits(mcmcc):
    """A warm-up of a given length keeps the kernel, whatever the audit makes of such a prior."""
    change = "lambda ~ cauchy(0, 1)", "lambda ~ lognormal(-6, 6)"
    options = "--warmup", 200, "--draws", 2000
    result, details = fit(mcmcc, centred, 1, change, None, regression(40, 14, 3), options)
    log_sigma = next(iter(result["variables"].values()))
    assert USED in details and log_sigma["ess_tail"] > 1000
    assert log_sigma["sd"] == pytest.approx(1 / np.sqrt(2 * 38), rel=0.15)


@pytest.mark.parametrize(
    "change",
    [
        ("lambda ~ cauchy(0, 1)", "lambda ~ lognormal(linspaced_vector(P, -3, 1), 0.5)"),
        ("b ~ normal(0, tau * lambda)", "b ~ normal(0, tau * lambda / sum(lambda))"),
        ("b ~ normal(0, tau * lambda)", "b ~ student_t(4, 0, tau * lambda)"),
    ],
)
def test_near_misses_are_left_to_other_kernels(mcmcc, change):
    assert USED not in fit(mcmcc, centred, change=change, status=None)[1]


@pytest.mark.parametrize(("others", "is_used"), [(20, True), (1000, False)])
def test_a_wide_ridge_beside_the_horseshoe_is_not_factored(mcmcc, others, is_used):
    """Coefficients with no local scale cost the cube of their number, however few the rows."""
    rows, columns, signal, parameters, derived, priors = MODELS[centred]
    design, outcome = regression(rows, columns + others, signal)
    parameters, priors = f"{parameters} vector[{others}] g;", priors + "g ~ normal(0, 0.1);"
    text = PROGRAM.format(parameters=parameters, derived=derived, priors=priors)
    text = text.replace("vector[N] y;", f"matrix[N, {others}] Z; vector[N] y;")
    data = {"N": rows, "P": columns, "y": outcome.tolist()}
    data |= {"X": design[:, :columns].tolist(), "Z": design[:, columns:].tolist()}
    files = (
        mcmcc.write("m.stan", text.replace("X * b", "X * b + Z * g")),
        mcmcc.write("d.json", data),
    )
    mcmcc("fit", *files, "--seed", 1, "--warmup", 10, "--draws", 10, status=None)
    assert (USED in (mcmcc.folder / "m.fit/fit.json").read_text()) == is_used


def test_nuts_takes_over_where_the_proposals_fail(mcmcc):
    """The proposals ignore a prior that is not normal, and this one decides the intercept."""
    change = "a ~ normal(1, 2)", "a ~ logistic(7, 0.0001)"
    assert USED not in fit(mcmcc, two_factors, change=change, status=None)[1]


@pytest.mark.parametrize("options", [(), ("--warmup", 100)])
def test_a_spike_that_the_proposals_miss_is_found_or_reported(mcmcc, options):
    """It holds most of the mass, though the data put the intercept well away from it."""
    change = "a ~ normal(1, 2)", "a ~ cauchy(-10.4, 1e-9)"
    design, outcome = regression(40, 14, 3)
    result, _ = fit(mcmcc, centred, 1, change, None, (design, outcome - 10), options)
    intercept = list(result["variables"].values())[4]
    assert intercept["r_hat"] > 1.1 or intercept["mean"] == pytest.approx(-10.4, abs=0.01)


@pytest.mark.parametrize(("noise", "is_used"), [("0, 0.5", False), ("-6, 2", True)])
def test_a_small_lasso_is_left_to_nuts_until_that_fails(mcmcc, noise, is_used):
    rows, _, signal, parameters, derived, priors = MODELS[lasso]
    design, outcome = regression(rows, 14, signal)
    text = PROGRAM.format(parameters=parameters, derived=derived, priors=priors)
    text = text.replace("lognormal(0, 0.5)", f"lognormal({noise})").replace("sigma * sqrt", "sqrt")
    data = {"N": rows, "P": 14, "X": design.tolist(), "y": outcome.tolist()}
    mcmcc("fit", mcmcc.write("m.stan", text), mcmcc.write("d.json", data), "--seed", 1)
    record = (mcmcc.folder / "m.fit/fit.json").read_text()
    assert (USED in record, "discarded" in record) == (is_used, is_used)
