"""`loo` with each row's own effect integrated out, against exact cross-validation."""

import re

import numpy as np
import pytest
from scipy import special, stats

RANDOM = np.random.default_rng(4)
ERRORS = np.geomspace(1e-5, 1, 12)
EFFECTS = RANDOM.normal(3, 2, 12) + RANDOM.normal(0, ERRORS)
COUNTS = RANDOM.poisson(np.exp(RANDOM.normal(4, 2.5, 16)))
COUNTS[:2] = 0, 1
MU, TAU = np.meshgrid(np.linspace(-4, 10, 71), np.linspace(0.05, 9, 90))
HYPERPRIOR = stats.norm.logpdf(MU, 0, 5) + stats.halfnorm.logpdf(TAU, 0, 3)
# Where k is low, a row's Monte Carlo standard error is at most about 0.015.
TOLERANCE = 0.06

MODEL = """
data { factor g; column real y; column real se; }
priors { mu ~ normal(0, 5); tau ~ half_normal(3); u[g] ~ normal(mu, tau); }
likelihood { y ~ normal(u[g], se); }
"""
STAN = """
data { int N; vector[N] y; vector[N] se; }
parameters { real mu; real<lower=0> tau; vector[N] z; }
transformed parameters { vector[N] u = mu + tau * z; }
model {
  mu ~ normal(0, 5);
  tau ~ normal(0, 3);
  target += -0.5 * dot_self(z);
  for (i in 1:N) target += normal_lpdf(y[i] | u[i], se[i]);
}
generated quantities { vector[N] log_lik; for (i in 1:N) log_lik[i] = %s; }
"""
FIXED = "data { int N; vector[N] y; } parameters { %s } model { %s }"


def fit(mcmcc, model, *options, **columns):
    lines = [",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)]]
    source = mcmcc.write("m.stan" if "parameters" in model else "m.model", model)
    table = mcmcc.write("d.csv", "\n".join(lines) + "\n")
    mcmcc("fit", source, table, "--seed", 1, "--out", "a", *options, status=None)


def score(mcmcc):
    """Each row's elpd, and how many rows were integrated."""
    shown = mcmcc("loo", "a", "--refits", 0, status=None).stdout
    found = re.search(r"Integrated out the row's own effect \(.*\) for (\d+) of", shown)
    result = mcmcc.json("loo", "a", "--refits", 0, status=None)["fits"][0]
    assert len(result["integrated_rows"]) == (int(found[1]) if found else 0)
    return np.array(result["row_elpd"]), len(result["integrated_rows"])


def levels(count):
    return [f"g{i}" for i in range(count)]


def exact_elpd(marginals):
    """From each row's log likelihood at each point of the grid of mu and tau."""
    whole = HYPERPRIOR + sum(marginals)
    return np.array([special.logsumexp(whole) - special.logsumexp(whole - m) for m in marginals])


def exact_normal_elpd(errors):
    rows = zip(EFFECTS, errors, strict=True)
    return exact_elpd([stats.norm.logpdf(y, MU, np.hypot(TAU, se)) for y, se in rows])


def test_a_normal_hierarchy_with_precise_rows(mcmcc):
    fit(mcmcc, MODEL, g=levels(12), y=EFFECTS, se=ERRORS)
    elpd, count = score(mcmcc)
    assert count == 12 and elpd == pytest.approx(exact_normal_elpd(ERRORS), abs=TOLERANCE)
    # The density given all the rows is still conditional on the effects.
    found = mcmcc.json("loo", "a", "--refits", 0)["fits"][0]
    assert found["elpd"] + found["p_loo"] == pytest.approx(
        stats.norm.logpdf(0, 0, ERRORS * 2**0.5).sum(), abs=0.5
    )


def test_a_non_centred_program_whose_log_lik_repeats_its_statements(mcmcc):
    errors = np.linspace(0.6, 1.2, 12)
    fit(mcmcc, STAN % "normal_lpdf(y[i] | u[i], se[i])", y=EFFECTS, se=errors)
    elpd, count = score(mcmcc)
    assert count == 12 and elpd == pytest.approx(exact_normal_elpd(errors), abs=TOLERANCE)


def test_another_log_lik_is_left_alone(mcmcc):
    fit(mcmcc, STAN % "normal_lpdf(y[i] | u[i], 1.1 * se[i])", y=EFFECTS, se=np.ones(12))
    assert score(mcmcc)[1] == 0


def test_overdispersed_counts(mcmcc):
    model = MODEL.replace("real y; column real se", "int y")
    fit(mcmcc, model.replace("normal(u[g], se)", "poisson_log(u[g])"), g=levels(16), y=COUNTS)
    marginals = []
    for y in COUNTS:
        u = np.log(y + 1) + np.linspace(-40 if y < 5 else -12, 8, 300) / np.sqrt(y + 1)
        weights = stats.poisson.pmf(y, np.exp(u)) * (u[1] - u[0])
        prior = np.exp(-0.5 * ((u - MU[..., None]) / TAU[..., None]) ** 2)
        marginals.append(np.log(prior @ weights / (TAU * np.sqrt(2 * np.pi)) + 1e-300))
    elpd, count = score(mcmcc)
    assert count == 16 and elpd == pytest.approx(exact_elpd(marginals), abs=TOLERANCE)


def convolve(prior, likelihood, y):
    u = np.linspace(*np.clip(prior.support(), -60, 60), 240_001)
    return np.log([np.trapezoid(prior.pdf(u) * likelihood.pdf(each - u), u) for each in y])


@pytest.mark.parametrize(
    ("bounds", "prior", "noise", "exact"),
    [
        ("", "cauchy(0, 2)", "normal(u, 0.01)", (stats.cauchy(0, 2), stats.norm(0, 0.01))),
        ("", "normal(0, 2)", "student_t(3, u, 0.05)", (stats.norm(0, 2), stats.t(3, 0, 0.05))),
        (
            "",
            "normal(0, 2)",
            "double_exponential(u, 0.1)",
            (stats.norm(0, 2), stats.laplace(0, 0.1)),
        ),
        ("<lower=0>", "gamma(2, 1)", "normal(u, 0.2)", (stats.gamma(2), stats.norm(0, 0.2))),
        (
            "<upper=1>",
            "normal(0, 1)",
            "normal(u, 0.2)",
            (stats.truncnorm(-60, 1), stats.norm(0, 0.2)),
        ),
        (
            "<lower=0, upper=1>",
            "beta(2, 3)",
            "normal(u, 0.05)",
            (stats.beta(2, 3), stats.norm(0, 0.05)),
        ),
    ],
)
def test_with_no_other_parameter_the_integral_is_the_answer(mcmcc, bounds, prior, noise, exact):
    y = [0.02, 0.3, 0.6, 0.97]
    fit(mcmcc, FIXED % (f"vector{bounds}[N] u;", f"u ~ {prior}; y ~ {noise};"), y=y)
    elpd, count = score(mcmcc)
    assert count == 4 and elpd == pytest.approx(convolve(*exact, y), abs=2e-3)


def normal_elpd(covariance, y):
    precision = np.linalg.inv(covariance)
    diagonal = precision.diagonal()
    return stats.norm.logpdf(precision @ y / diagonal, 0, diagonal**-0.5)


def test_a_walk_whose_prior_is_a_sum_over_edges(mcmcc):
    y, steps = np.cumsum(np.sin(np.arange(10))), np.arange(1, 11)
    model = """
    data { int N; vector[N] y; int M; array[M] int left; array[M] int right; }
    parameters { vector[N] u; }
    model {
      u[1] ~ normal(0, 1);
      target += -0.5 * dot_self(u[left] - u[right]);
      y ~ normal(u, 0.1);
    }
    """
    data = {"N": 10, "y": y.tolist(), "M": 9, "left": [*range(1, 10)], "right": [*range(2, 11)]}
    mcmcc(
        "fit", mcmcc.write("m.stan", model), mcmcc.write("d.json", data), "--seed", 1, "--out", "a"
    )
    elpd, count = score(mcmcc)
    exact = normal_elpd(np.minimum.outer(steps, steps) + 0.01 * np.eye(10), y)
    assert count == 10 and elpd == pytest.approx(exact, abs=TOLERANCE)


def test_the_wider_of_two_effects_is_taken(mcmcc):
    statements = "v ~ normal(0, 0.01); u ~ normal(0, 2); y ~ normal(u + v, 0.1);"
    fit(mcmcc, FIXED % ("vector[N] v; vector[N] u;", statements), y=EFFECTS)
    assert "own effect (u) for 12 of 12 rows" in mcmcc("loo", "a", "--refits", 0).stdout
    assert score(mcmcc)[0] == pytest.approx(stats.norm.logpdf(EFFECTS, 0, 4.0101**0.5), abs=0.005)


def test_only_groups_of_one_row_change(mcmcc):
    groups = levels(4) + ["a", "b"] * 4
    fit(mcmcc, MODEL, g=groups, y=np.r_[EFFECTS[:4], [1, 5] * 4], se=np.full(12, 0.2))
    elpd, count = score(mcmcc)
    mcmcc("export", "a", "--to", "netcdf")
    plain = np.array(mcmcc.json("loo", "a.nc", status=None)["fits"][0]["row_elpd"])
    assert count == 4 and elpd[4:] == pytest.approx(plain[4:], rel=1e-9)
    assert (elpd[:4] < plain[:4]).all()


@pytest.mark.parametrize(
    ("parameters", "statements"),
    [
        ("vector[N] u;", "u ~ normal(0, 2); y ~ normal(u + 0.01 * reverse(u), 0.1);"),
        ("sum_to_zero_vector[N] u;", "u ~ normal(0, 2); y ~ normal(u, 0.1);"),
        (
            "vector[N] u; real<lower=max(u)> top;",
            "u ~ normal(0, 2); top ~ normal(0, 2); y ~ normal(u, 0.1);",
        ),
        (
            "real low; vector<lower=low>[N] u;",
            "low ~ normal(0, 1); u ~ normal(0, 2); y ~ normal(u, 0.1);",
        ),
        ("vector[N] u;", "y ~ normal(u, 0.1);"),
        ("vector[N] u;", "u ~ normal(0, 2); y ~ normal(square(u), 0.1);"),
        (
            "vector[N] u;",
            "for (i in 1:N) target += log_sum_exp(-square(u[i] - 2), -square(u[i] + 30));"
            "y ~ normal(u, 0.1);",
        ),
    ],
    ids=["shared", "constrained", "in a bound", "moving bound", "flat", "two peaks", "far peak"],
)
def test_what_is_not_proved_is_left_alone(mcmcc, parameters, statements):
    fit(mcmcc, FIXED % (parameters, statements), y=[1.0, 2.0, 3.0, 4.0])
    assert score(mcmcc)[1] == 0


def test_a_rejection_is_part_of_the_prior(mcmcc):
    guard = 'for (i in 1:N) if (u[i] < 0) reject("low");'
    statements = guard + "u ~ normal(1, 1); y ~ normal(u, 0.1);"
    fit(mcmcc, FIXED % ("vector[N] u;", statements), "--draws", 200, y=[1.0, 2.0])
    exact = stats.norm.logpdf([1, 2], 1, 1.01**0.5) - stats.norm.logcdf(1)
    elpd, count = score(mcmcc)
    assert count == 2 and elpd == pytest.approx(exact, abs=0.01)


def test_a_fit_that_dropped_the_scale_is_left_alone(mcmcc):
    fit(mcmcc, MODEL, "--drop", "tau", g=levels(12), y=EFFECTS, se=np.ones(12))
    assert score(mcmcc)[1] == 0


def test_blanks_leave_the_other_rows_exact(mcmcc):
    """An imputed value's density is part of the prior, and a row of blank outcomes is no row."""
    model = """
    data { factor g; column real y; column real x; }
    priors { u[g] ~ normal(0, 2); }
    likelihood { x ~ normal(u[g], 3); y ~ normal(u[g] + 0.001 * x, 0.1); }
    """
    fit(mcmcc, model, g=levels(4), x=[0.5, "", 1.0, ""], y=[1.0, 3.0, "", ""])
    both = stats.multivariate_normal.logpdf([0.5, 0.9995], cov=4 + np.diag([9, 0.01]))
    exact = [both, stats.norm.logpdf(3, 0, 4.018**0.5), stats.norm.logpdf(1, 0, 13**0.5)]
    elpd, count = score(mcmcc)
    assert count >= 2 and elpd == pytest.approx(exact, abs=TOLERANCE)


@pytest.mark.parametrize("scale", [1, 20])
def test_counts_from_none_to_a_million(mcmcc, scale):
    """Under the wide prior, a count of zero has a long shoulder and then a cliff."""
    y = np.array([0, 1, 30, 10**6])
    statements = f"u ~ normal(3, {scale}); y ~ poisson_log(u);"
    model = FIXED.replace("vector[N] y", "array[N] int y") % ("vector[N] u;", statements)
    fit(mcmcc, model, y=y)
    u = np.linspace(-150, 20, 400_001)[:, None]
    terms = stats.norm.logpdf(u, 3, scale) + y * u - np.exp(u) - special.gammaln(y + 1)
    elpd, count = score(mcmcc)
    assert count == 4
    assert elpd == pytest.approx(special.logsumexp(terms, 0) + np.log(170 / 400_000), abs=1e-3)


def test_a_term_that_a_column_of_the_rows_indexes_is_not_a_prior(mcmcc):
    model = """
    data { int N; vector[N] y; array[N] int z; }
    parameters { real mu; simplex[2] p; }
    model { mu ~ normal(0, 1); y ~ normal(mu, 1); target += sum(log(p[z])); }
    """
    fit(mcmcc, model, y=[0.1, 0.5, 0.9], z=[1, 2, 2])
    assert "belongs to no one row" in mcmcc("loo", "a", "--refits", 0, status=1).stderr
