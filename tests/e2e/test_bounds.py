"""Every bound is as precise as a lower bound of 0."""

import math
from decimal import Decimal, localcontext

import pytest
from scipy.special import digamma, expit, log_expit

DATA = {
    "L": [-3, 0.1, 2],
    "U": [0.3, 7, 2.5],
    "g": [3, 1, 1, 2, 3, 2, 2],
    "z": [0, 1, 0, 0, 1, 0, 1],
}
DECLARED = "data { vector[3] L; vector[3] U; array[7] int g; array[7] int z; }"
UNIT = "real<lower=0, upper=1> x;"
UNITS = "vector<lower=0, upper=1>[3] x;"
CORRELATION = "real<lower=-1, upper=1> x;"

# A declaration and a term that is a * log(s) + b * log(1 - s) and a constant, where s is the share
# of its interval that lies below each element. Then a and b.
SHARES = [
    (UNIT, "log1m(x)", 0, 1),
    (UNIT, "log(1 - x)", 0, 1),
    (UNIT, "log1p(-x) + log1m(1 - x)", 1, 1),
    (UNIT, "logit(x)", 1, -1),
    (UNIT, "log((1 - x) ^ 0.5 / x)", -1, 0.5),
    (UNIT, "x < 1 ? log(100 - 100 * x) : 0", 0, 1),
    (UNIT, "beta_lpdf(x | 0.2, 0.1)", -0.8, -0.9),
    (UNIT, "beta_lpdf(1 - x | 0.2, 0.1)", -0.9, -0.8),
    (UNIT, "beta_lccdf(x | 1, 2)", 0, 2),
    (UNIT, "binomial_lpmf(2 | 5, x)", 2, 3),
    (UNIT, "bernoulli_lpmf(z | x)", 3, 4),
    (UNIT, "dirichlet_lpdf([x, 1 - x]' | [0.5, 0.1]')", -0.5, -0.9),
    (UNIT, "log_mix(x, negative_infinity(), 0)", 0, 1),
    (UNITS, "beta_lpdf(x | 3, 0.1)", 2, -0.9),
    (UNITS, "log(1 - reverse(x))", 0, 1),
    (UNITS, "log1m(append_row(x, 0.5)[{2, 4, 1, 3}])", 0, 1),
    ("array[3] matrix<lower=0, upper=1>[1, 1] x;", "log1m(x)", 0, 1),
    (CORRELATION, "log(1 - x ^ 2)", 1, 1),
    (CORRELATION, "log1m(square(x)) + log1p(x)", 2, 1),
    (CORRELATION, "beta_lpdf((x + 1) / 2 | 0.5, 0.1)", -0.5, -0.9),
    ("real<lower=-0.1, upper=0.3> x;", "2 * log(x + 0.1) + log(0.3 - x)", 2, 1),
    ("real<lower=-1, upper=0> x;", "log(-x)", 0, 1),
    ("vector<lower=L, upper=U>[3] x;", "2 * log(x - L) + log(U - x)", 2, 1),
    ("vector<lower=L, upper=U>[3] x;", "beta_lpdf((x - L) ./ (U - L) | 0.5, 0.1)", -0.5, -0.9),
    ("vector<lower=0, upper=U>[3] x;", "log1m(x ./ U)", 0, 1),
]


def evaluate(mcmcc, parameters, term, point):
    model = f"{DECLARED} parameters {{ {parameters} }} model {{ target += {term}; }}"
    return mcmcc.logp(model, point, data=DATA, name="m.stan")


@pytest.mark.parametrize("declaration, term, a, b", SHARES)
def test_both_ends_of_an_interval_keep_their_distances(mcmcc, declaration, term, a, b):
    count, rests = 3 if "[3]" in declaration else 1, []
    for y in [-300, -30, 0.4, 45]:
        result = evaluate(mcmcc, declaration, term, [y] * count)
        rests.append(result["lp"] / count - a * log_expit(y) - b * log_expit(-y))
        slope = (a + 1) * expit(-y) - (b + 1) * expit(y)
        assert result["gradient"] == pytest.approx([slope] * count, abs=1e-12)
    assert rests == pytest.approx([rests[2]] * len(rests), abs=1e-11)


@pytest.mark.parametrize(
    "declaration, distance",
    [
        ("real<upper=1> x;", "1 - x"),
        ("real<lower=2> x;", "x - 2"),
        ("real c; real<upper=c> x;", "c - x"),
        ("real<lower=0> c; real<lower=c> x;", "x - c"),
        ("real<lower=0, upper=1> c; real<lower=0, upper=1 - c> x;", "(1 - c - x) / x"),
        ("vector[3] c; vector<lower=c>[3] x;", "x[3] - c[3]"),
    ],
)
def test_a_bound_may_stand_alone_or_be_a_parameter(mcmcc, declaration, distance):
    others = [0.5] * (5 if "[3]" in declaration else declaration.count(";") - 1)
    sign = -1 if "/" in distance else 1
    point = [*others, -200 * sign]
    result = evaluate(mcmcc, declaration, f"log({distance})", point)
    jacobian = evaluate(mcmcc, declaration, "0", point)["gradient"]
    slopes = [a - b for a, b in zip(result["gradient"], jacobian, strict=True)]
    assert result["lp"] == pytest.approx(-200, abs=1e-11)
    assert slopes == pytest.approx([0] * len(others) + [sign], abs=1e-12)


@pytest.mark.parametrize(
    "term, exact",
    [
        ("log(-log(x))", lambda x: (-x.ln()).ln()),
        ("log(-log1m(x))", lambda x: (-(1 - x).ln()).ln()),
        ("log1m(x ^ 2.5)", lambda x: (1 - x ** Decimal("2.5")).ln()),
        ("log(1 - (1 - x) ^ 3)", lambda x: (1 - (1 - x) ** 3).ln()),
    ],
)
def test_logarithms_and_powers_near_one_keep_their_digits(mcmcc, term, exact):
    for y in [-45, 0.4, 8, 100]:
        with localcontext(prec=100):
            expected = float(exact(1 / (1 + Decimal(-y).exp())))
        assert evaluate(mcmcc, UNIT, term, [y])["lp"] == pytest.approx(expected, rel=1e-11)


def test_a_variable_that_is_overwritten_forgets_its_distance(mcmcc):
    model = f"""{DECLARED} parameters {{ {UNITS} }} model {{
      vector[3] p = x;
      p[1] = 0.75;
      vector[3] q = x;
      q[2] += -0.5;
      for (i in 1:7) z[i] ~ bernoulli(p[g[i]]);
      target += log1m(q[2]);
    }}"""
    result = mcmcc.logp(model, [50, 60, 70], data=DATA, name="m.stan")
    assert result["lp"] == pytest.approx(-2 * 60 - 70 + math.log(0.5 * 0.75 * 0.25))


def test_a_posterior_that_piles_up_at_one_is_sampled(mcmcc):
    model = """priors { p ~ beta(0.1, 0.1); } likelihood { 5 ~ binomial(5, p); }
      generated quantities { log_rest = log(1 - p); }"""
    fit = mcmcc.json("fit", mcmcc.write("m.model", model), "--seed", 1)
    row = fit["variables"]["log_rest"]
    assert abs(row["mean"] - (digamma(0.1) - digamma(5.2))) < 5 * row["mcse_mean"]
