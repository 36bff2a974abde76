"""A density of a whole column, used where a term for each row was meant."""

import json
import math
import re

import numpy as np
import pytest
from scipy import stats

Y = np.array([0.3, -1.2, 2.5, 0.9])
W = np.array([1.0, 2.0, 0.5, 3.0])
CUT = np.array([0, 1, 0, 1])
TABLE = "y,w,cut,g\n" + "".join(
    f"{y},{w},{c},{g}\n" for y, w, c, g in zip(Y, W, CUT, "aabb", strict=True)
)
MU = 0.4
NEAR, FAR = stats.norm.logpdf(Y, MU, 1), stats.norm.logpdf(Y, MU, 5)
MIXED = np.logaddexp(math.log(0.3) + NEAR, math.log(0.7) + FAR).sum()
BETWEEN = np.log(stats.norm.cdf(Y + 1, MU, 1) - stats.norm.cdf(Y, MU, 1)).sum()


def model(statements, functions=""):
    return f"""functions {{ {functions} }}
        data {{ column real y; column real w; column int cut; factor g; }}
        parameters {{ real mu; }}
        model {{ {statements} }}"""


def run(mcmcc, program, name="m.model"):
    files = mcmcc.write(name, program), mcmcc.write("d.csv", TABLE)
    return mcmcc("logp", *files, "--at", mcmcc.write("at.json", [MU]), "--json", status=None)


def density(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["lp"]


@pytest.mark.parametrize(
    ("statement", "meant"),
    [
        ("target += w * normal_lpdf(y | mu, 1);", W @ NEAR),
        ("target += normal_lpdf(y | mu, 1) * w / mean(w);", W @ NEAR / W.mean()),
        ("target += log_mix(0.3, normal_lpdf(y | mu, 1), normal_lpdf(y | mu, 5));", MIXED),
        (
            "target += log_sum_exp(log(0.3) + normal_lpdf(y | mu, 1), "
            "log(0.7) + normal_lpdf(y | mu, 5));",
            MIXED,
        ),
        (
            "target += log(0.3 * exp(normal_lpdf(y | mu, 1)) + 0.7 * exp(normal_lpdf(y | mu, 5)));",
            MIXED,
        ),
        ("target += log_diff_exp(normal_lcdf(y + 1 | mu, 1), normal_lcdf(y | mu, 1));", BETWEEN),
        ("target += log(normal_cdf(y + 1 | mu, 1) - normal_cdf(y | mu, 1));", BETWEEN),
        (
            "target += cut ? normal_lccdf(y | mu, 1) : normal_lpdf(y | mu, 1);",
            np.where(CUT, stats.norm.logsf(Y, MU, 1), NEAR).sum(),
        ),
        (
            "cut ~ bernoulli(normal_cdf(y | mu, 1));",
            stats.bernoulli.logpmf(CUT, stats.norm.cdf(Y, MU, 1)).sum(),
        ),
    ],
)
def test_the_error_shows_a_loop_that_gives_what_was_meant(mcmcc, statement, meant):
    refused = run(mcmcc, model(statement))
    assert refused.returncode == 1
    loop = re.search(r"write: (for .*;)", refused.stderr)[1]
    assert density(run(mcmcc, model(loop))) == pytest.approx(meant)


@pytest.mark.parametrize(
    "statements",
    [
        "lp = normal_lpdf(y | mu, 1); target += w * lp;",
        "target += sum(w * (normal_lpdf(y | mu, 1) + 1));",
        "target += w * whole(y, mu);",
        "target += scaled(w, normal_lpdf(y | mu, 1));",
        "vector[2] lp; for (k in 1:2) lp[k] = normal_lpdf(y | mu, k); "
        "target += log_mix([0.3, 0.7]', lp);",
    ],
)
def test_the_total_is_followed_through_variables_and_functions(mcmcc, statements):
    functions = """real whole(vector v, real m) { return normal_lpdf(v | m, 1); }
                   vector scaled(vector v, real by) { return v * by; }"""
    refused = run(mcmcc, model(statements, functions))
    assert refused.returncode == 1
    assert "all the rows into one number" in refused.stderr
    assert "sum(normal_lpdf(...))" in refused.stderr


@pytest.mark.parametrize(
    ("statements", "meant"),
    [
        ("target += w * sum(normal_lpdf(y | mu, 1));", W.sum() * NEAR.sum()),
        (
            "target += exp(mu) * normal_lpdf(y | mu, 1) + exp(mu) * normal_lpdf(y | mu, 5);",
            math.exp(MU) * (NEAR + FAR).sum(),
        ),
        ("target += mean(w) * normal_lpdf(y | mu, 1);", W.mean() * NEAR.sum()),
        (
            "for (s in 1:2) target += log_mix(0.5, normal_lpdf(y[2 * s - 1:2 * s] | mu, 1), "
            "normal_lpdf(segment(y, 2 * s - 1, 2) | mu, 5));",
            (np.logaddexp(NEAR.reshape(2, 2).sum(1), FAR.reshape(2, 2).sum(1)) - math.log(2)).sum(),
        ),
        (
            "vector[2] lp; for (k in 1:2) lp[k] = normal_lpdf(y | mu, 4 * k - 3); "
            "target += log_sum_exp(lp);",
            np.logaddexp(NEAR.sum(), FAR.sum()),
        ),
    ],
)
def test_sums_that_are_meant_stay_legal(mcmcc, statements, meant):
    assert density(run(mcmcc, model(statements))) == pytest.approx(meant)


def test_a_stan_program_keeps_its_meaning_with_a_warning(mcmcc):
    program = """data { int N; vector[N] y; vector[N] w; } parameters { real mu; }
                 model { target += w * normal_lpdf(y | mu, 1); }"""
    result = run(mcmcc, program, "m.stan")
    assert density(result) == pytest.approx(W.sum() * NEAR.sum())
    assert "warning: 'normal_lpdf' adds all the rows" in result.stderr
