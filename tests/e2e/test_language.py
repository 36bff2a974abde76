"""The densities that priors, wrappers and truncation stand for, against SciPy."""

import math
import os

import numpy as np
import pytest
from scipy import stats

NORMAL = stats.norm()
POISSON = stats.poisson(2.5)


def total(*terms):
    return sum(float(np.sum(term)) for term in terms)


PRIORS = [
    ("real<lower=0> x ~ normal(1, 2);", 0.3, stats.truncnorm(-0.5, np.inf, 1, 2).logpdf(0.3)),
    ("x ~ normal(0, 1) T[-1, 2];", 0.3, stats.truncnorm(-1, 2).logpdf(0.3)),
    ("real<lower=40, upper=41> x ~ normal(0, 1);", 40.1, stats.truncnorm(40, 41).logpdf(40.1)),
    ("real<upper=3> x ~ exponential(1);", 0.3, stats.truncexpon(3).logpdf(0.3)),
    ("ordered[3] x ~ normal(0, 1);", [-1, 0, 2], total(NORMAL.logpdf([-1, 0, 2]), math.log(6))),
    (
        "positive_ordered[2] x ~ normal(0, 1);",
        [1, 2],
        total(stats.halfnorm.logpdf([1, 2]), math.log(2)),
    ),
    (
        "ordered[2] x ~ beta(2, 3);",
        [0.2, 0.7],
        total(stats.beta(2, 3).logpdf([0.2, 0.7]), math.log(2)),
    ),
    ("x[3] ~ reference(normal([9, 1, 2]', 1));", [0, 1, 1], total(NORMAL.logpdf([0, -1]))),
    (
        "x[2, 2] ~ normal([[1, 2], [3, 4]], 1);",
        [[1, 2], [3, 5]],
        total(NORMAL.logpdf([0, 0, 0, 1])),
    ),
    ("x[2] ~ uniform([0, 1]', 3);", [0.5, 2], -math.log(6)),
    ("x ~ dirichlet([2, 3]');", [0.4, 0.6], stats.beta(2, 3).logpdf(0.4)),
    (
        "vector<lower=0>[2] x; x[1] ~ normal(0, 1); x[2] ~ normal(x[1], 1);",
        [1, 3],
        stats.halfnorm.logpdf(1) + stats.truncnorm(-1, np.inf, 1).logpdf(3),
    ),
]


@pytest.mark.parametrize(("prior", "value", "expected"), PRIORS, ids=[row[0] for row in PRIORS])
def test_a_prior_is_a_normalised_density(mcmcc, prior, value, expected):
    assert mcmcc.logp(f"priors {{ {prior} }}", {"x": value})["lp"] == pytest.approx(expected)


Y = np.array([0, 0.5, 2])
N = np.array([0, 1, 4])
LIKELIHOODS = [
    ("y ~ normal(m, 1) T[0, ];", stats.truncnorm(-2.5, np.inf, 2.5).logpdf(Y)),
    ("y ~ normal(m, 1) T[, 3];", stats.truncnorm(-np.inf, 0.5, 2.5).logpdf(Y)),
    (
        "n[2:] ~ poisson(m) T[1, 5];",
        POISSON.logpmf(N[1:]) - np.log(POISSON.pmf(range(1, 6)).sum()),
    ),
    ("y ~ right_censored(normal(m, 1), n > 1);", [*NORMAL.logpdf([2.5, 2]), NORMAL.logsf(-0.5)]),
    ("y ~ left_censored(normal(m, 1), n == 0);", [NORMAL.logcdf(-2.5), *NORMAL.logpdf([2, 0.5])]),
    ("n ~ right_censored(poisson(m), n == 4);", [*POISSON.logpmf([0, 1]), POISSON.logsf(3)]),
    ("n ~ zero_inflated(0.3, poisson(m));", np.log(0.3 * (N == 0) + 0.7 * POISSON.pmf(N))),
    ("n ~ hurdle(0.3, poisson(m));", np.log([0.3, *(0.7 * POISSON.pmf(N[1:]) / POISSON.sf(0))])),
    ("y ~ hurdle(0.3, gamma(m, 1));", np.log([0.3, *(0.7 * stats.gamma(2.5).pdf(Y[1:]))])),
    ("y ~ normal(n > 0 ? m * y : 1 / 2, 1);", NORMAL.logpdf(Y - np.where(N > 0, 2.5 * Y, 0.5))),
    ("for (v in y) v ~ normal(m, 1);", NORMAL.logpdf(Y - 2.5)),
    ("y ~ decay(m) T[, 3];", stats.truncexpon(7.5, scale=0.4).logpdf(Y)),
]


@pytest.mark.parametrize(("line", "terms"), LIKELIHOODS, ids=[row[0] for row in LIKELIHOODS])
def test_a_likelihood_has_its_density_and_slope(mcmcc, line, terms):
    model = f"""
        functions {{
          real decay_lpdf(real y, real rate) {{ return log(rate) - rate * y; }}
          real decay_lcdf(real y, real rate) {{ return log1m_exp(-rate * y); }}
        }}
        data {{ vector[3] y; array[3] int n; }}
        parameters {{ real m; }}
        likelihood {{ {line} }}"""
    data = {"y": Y.tolist(), "n": N.tolist()}
    step = 1e-5
    below, here, above = (mcmcc.logp(model, [2.5 + k * step], data=data) for k in (-1, 0, 1))
    assert here["lp"] == pytest.approx(total(terms))
    assert here["gradient"][0] == pytest.approx((above["lp"] - below["lp"]) / (2 * step), abs=1e-6)


def test_sums_split_over_workers_are_plain_sums(mcmcc):
    model = """
        functions {
          real part_lpdf(array[] real y, int first, int last, vector mu) {
            return normal_lupdf(y | mu[first:last], 1);
          }
          vector shard(vector phi, vector theta, array[] real r, array[] int i) {
            return rep_vector(phi[1] * theta[1] + r[1], i[1]);
          }
        }
        parameters { vector[2] mu; }
        model {
          target += reduce_sum(part_lupdf, {0.0, 1.0}, 1, mu);
          target += map_rect(shard, mu, {[2]', [3]'}, {{10.0}, {20.0}}, {{1}, {2}})' * [1, 2, 3]';
        }"""
    expected = total(NORMAL.logpdf([1, 2])) + 12 + 5 * 23
    assert mcmcc.logp(model, [1, 3], name="m.stan")["lp"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "model",
    [
        "priors { b[2000000000] ~ normal(0, 1); }",
        "transformed data { array[2000000000] int n; print(n[2]); }",
        "priors { a ~ normal(0, 1); } model { v = rep_vector(a, 2000000000); target += v[2]; }",
        "priors { a ~ normal(0, 1); } generated quantities { vector[2000000000] v; }",
    ],
)
def test_a_container_beyond_memory_is_refused_at_once(mcmcc, model):
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 4 > 8 * 2e9:
        pytest.skip("this machine has room for the largest container")
    refused = mcmcc("fit", mcmcc.write("m.model", model), status=1)
    assert "2000000000 elements, but the memory available allows" in refused.stderr


def test_draws_beyond_memory_are_refused_at_once(mcmcc):
    model = mcmcc.write("m.model", "priors { b[10000] ~ normal(0, 1); }")
    assert "GB of memory" in mcmcc("fit", model, "--draws", 10**9, status=1).stderr


@pytest.mark.parametrize(
    ("statement", "columns", "is_refused"),
    [
        ("y ~ normal(X * b + Z * b, 1);", '"q", "p"', True),
        ("y ~ normal_id_glm(Z, 0, b, 1);", '"q", "p"', True),
        ("for (i in 1:size(y)) y[i] ~ normal(Z[i] * b, 1);", '"q", "p"', True),
        ("y ~ normal(Z * b, 1);", '"p", "q"', False),
        ("y ~ normal(Z * b, 1);", '"r", "q"', False),
    ],
)
def test_weights_for_columns_in_another_order(mcmcc, statement, columns, is_refused):
    text = f"""data {{ column matrix X from "p", "q"; column matrix Z from {columns};
        column real y; }} priors {{ b[cols(X)] ~ normal(0, 1); }} likelihood {{ {statement} }}"""
    files = mcmcc.write("m.model", text), mcmcc.write("d.csv", "p,q,r,y\n1,2,3,4\n2,1,0,1\n")
    message = "the column 'q' of Z gets the weight labelled 'p'"
    assert (message in mcmcc("check", *files, status=int(is_refused)).stderr) == is_refused


@pytest.mark.parametrize(("start", "warns"), [("", True), ("y[1] ~ normal(0, 1);", False)])
def test_a_blank_with_no_distribution(mcmcc, start, warns):
    text = f"""data {{ column real y; }} priors {{ s ~ exponential(1); }}
        likelihood {{ {start} y[2:4] ~ normal(y[1:3], s); if (target() > 9) reject("high"); }}"""
    files = mcmcc.write("m.model", text), mcmcc.write("d.csv", "y\nNA\n1\nNA\n2\n")
    warning = "row 2, column 'y': warning: no ~ statement covers this blank"
    assert (warning in mcmcc("check", *files).stderr) == warns
