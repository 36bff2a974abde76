"""mcmcc optimize, against closed forms and Newton's method in NumPy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

LOGISTIC = """data { int N; vector[N] x; array[N] int y; }
priors { a ~ normal(0, 5); b ~ normal(0, 5); }
likelihood { y ~ bernoulli_logit(a + b * x); }"""


def run(mcmcc, model, data, *options, status=0):
    files = [mcmcc.write("m.model", model), mcmcc.write("data.json", data)]
    if status == 1:
        return mcmcc("optimize", *files, *options, status=1).stderr
    return mcmcc.json("optimize", *files, *options, status=status)


def column(found, key, *names):
    return [found["variables"][name][key] for name in names]


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e6, 0), (1e-5, 0), (1, 2000)])
@pytest.mark.parametrize("precision", [0, 1 / 25])
def test_logistic_regression(mcmcc, unit, origin, precision):
    rng = np.random.default_rng(1)
    x = rng.normal(size=200)
    y = (rng.random(200) < 1 / (1 + np.exp(0.5 - x))).astype(int)
    design = np.column_stack([np.ones(200), unit * x + origin])
    best = np.zeros(2)
    for _ in range(30):
        p = 1 / (1 + np.exp(-design @ best))
        covariance = np.linalg.inv(design.T * (p * (1 - p)) @ design + precision * np.eye(2))
        best += covariance @ (design.T @ (y - p) - precision * best)
    data = {"N": 200, "x": design[:, 1].tolist(), "y": y.tolist()}
    found = run(mcmcc, LOGISTIC, data, *["--likelihood"] * (precision == 0))
    assert_allclose(column(found, "estimate", "a", "b"), best, rtol=1e-6)
    assert_allclose(column(found, "se", "a", "b"), np.sqrt(np.diag(covariance)), rtol=1e-3)
    if precision == 0:
        assert found["lp"] == pytest.approx(np.log(np.where(y, p, 1 - p)).sum())


def test_no_jacobian_and_the_delta_method(mcmcc):
    model = """data { vector[5] y; } parameters { real mu; real<lower=0> sigma; }
    transformed parameters { real variance = sigma^2; }
    model { target += exponential_lpdf(sigma | 1); y ~ normal(mu, sigma); }
    generated quantities { real next = normal_rng(mu, sigma); }"""
    y = [1, 2, 4, 7, 11]
    found, sd = run(mcmcc, model, {"y": y}, "--likelihood"), np.std(y)
    names = list(found["variables"])
    assert names == ["mu", "sigma", "variance"]
    assert_allclose(column(found, "estimate", *names), [5, sd, sd**2])
    errors = [sd / math.sqrt(5), sd / math.sqrt(10), sd**2 * math.sqrt(2 / 5)]
    assert_allclose(column(found, "se", *names), errors, rtol=1e-5)


@pytest.mark.parametrize("counts", [[2, 3, 5], [4, 0, 6]])
def test_simplex(mcmcc, counts):
    model = """data { array[3] int n; } parameters { simplex[3] p; }
    model { n ~ multinomial(p); }"""
    found, p = run(mcmcc, model, {"n": counts}), np.array(counts) / 10
    assert_allclose(column(found, "estimate", "p.1", "p.2", "p.3"), p, atol=1e-6)
    assert found["variables"]["p.1"]["se"] == pytest.approx(
        math.sqrt(p[0] * p[1:].sum() / 10), 1e-4
    )
    assert (found["variables"]["p.2"]["se"] is None) == (counts[1] == 0)


def test_unit_vector(mcmcc):
    model = "parameters { unit_vector[2] u; } model { target += 30 * u[1] + 40 * u[2]; }"
    found = run(mcmcc, model, {})
    assert_allclose(column(found, "estimate", "u.1", "u.2"), [0.6, 0.8])
    assert_allclose(column(found, "se", "u.1", "u.2"), np.array([0.8, 0.6]) / 50**0.5, rtol=1e-4)


def test_optimum_on_a_bound(mcmcc):
    model = """parameters { real<lower=0, upper=1> p; real m; }
    model { 7 ~ binomial(7, p); m ~ normal(3, 2); }"""
    found = run(mcmcc, model, {})
    assert_allclose(column(found, "estimate", "p", "m"), [1, 3], rtol=1e-6)
    assert column(found, "se", "p", "m") == [None, pytest.approx(2)]
    assert "edge" in found["notes"][0]


def test_likelihood_sums_over_discrete_parameters(mcmcc):
    model = """data { vector[4] y; }
    priors { w ~ beta(9, 2); array[4] int<lower=0, upper=1> z ~ bernoulli(w); }
    likelihood { for (i in 1:4) y[i] ~ normal(20 * z[i], 1); }"""
    found = run(mcmcc, model, {"y": [0, 0, 0, 20]}, "--likelihood")
    assert list(found["variables"]) == ["w"]
    assert found["variables"]["w"]["estimate"] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1, 2, 3, 4], [0, 0, 1, 1]),
        ([0, 0, 0, 1, 1], [0, 1, 0, 1, 1]),
        ([0, 0, 1, 1, 1], [0, 0, 1, 0, 1]),
        ([1, 2, 2, 3], [0, 0, 1, 1]),
    ],
)
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_separation(mcmcc, x, y, seed):
    data = {"N": len(x), "x": x, "y": y}
    message = run(mcmcc, LOGISTIC, data, "--likelihood", "--seed", seed, status=1)
    assert "no finite optimum" in message and "off to infinity" in message


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("parameters { real x; } model { target += x; }", "x goes off to infinity"),
        ("priors { p ~ beta(0.5, 2); }", "support of p"),
        ("priors { s ~ half_normal(1); vector[3] x ~ normal(0, s); }", "support of s"),
        (
            """priors { m ~ normal(0, 5); s ~ half_normal(5); vector[3] x ~ normal(m, s); }
            likelihood { [1, 3, 2] ~ normal(x, 2); }""",
            "support of s",
        ),
    ],
)
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_unbounded_density(mcmcc, model, cause, seed):
    message = run(mcmcc, model, {}, "--seed", seed, status=1)
    assert "no finite optimum" in message and cause in message


@pytest.mark.parametrize("mean", ["a + b", "a * b"])
def test_ridge(mcmcc, mean):
    model = f"parameters {{ real a, b, c; }} model {{ 3 ~ normal({mean}, 1); c ~ normal(1, 2); }}"
    found = run(mcmcc, model, {}, status=3)
    assert "does not determine a, b." in found["problems"][0]
    assert column(found, "se", "a", "b", "c") == [None, None, pytest.approx(2)]


def test_corner(mcmcc):
    found = run(mcmcc, "priors { x ~ double_exponential(3, 1); }", {})
    assert found["variables"]["x"] == {"label": "x", "estimate": pytest.approx(3), "se": None}


def test_a_lasso_has_the_mode_of_coordinate_descent(mcmcc):
    random = np.random.default_rng(1)
    x = random.normal(size=(40, 12)) + random.normal(size=(40, 1))
    y, b = x[:, 0] - x[:, 1] + random.normal(size=40), np.zeros(12)
    for k in np.arange(6000) % 12:
        pull = x[:, k] @ (y - x @ b + x[:, k] * b[k])
        b[k] = np.sign(pull) * max(abs(pull) - 8, 0) / (x[:, k] @ x[:, k])
    model = """data { matrix[40, 12] x; vector[40] y; } parameters { vector[12] b; }
        model { b ~ double_exponential(0, 0.125); y ~ normal(x * b, 1); }"""
    found = run(mcmcc, model, {"x": x.tolist(), "y": y.tolist()})
    assert 3 < np.sum(b == 0) < 11
    assert [v["estimate"] for v in found["variables"].values()] == pytest.approx(b, abs=1e-4)


@pytest.mark.parametrize(
    ("statements", "problem"),
    [
        ("[1, 2, 4, 8] ~ double_exponential(x, 1);", "does not determine x"),
        ("target += -abs(x - 2) - (x > 1 ? 9 : 0);", "did not reach"),
        ("target += -abs(x - 2); if (x > 1) reject(1);", "did not reach"),
    ],
)
def test_a_level_top_a_cliff_or_a_wall_is_no_corner(mcmcc, statements, problem):
    model = f"parameters {{ real x; }} model {{ {statements} }}"
    found = run(mcmcc, model, {}, "--init", mcmcc.write("init.json", {"x": 0.3}), status=3)
    assert problem in found["problems"][0]


@pytest.mark.parametrize(("rows", "columns", "unit"), [(200, 30, 1), (200, 4, 1e6)])
def test_a_quantile_regression_meets_the_conditions_of_its_linear_program(
    mcmcc, rows, columns, unit
):
    random = np.random.default_rng(1)
    x = random.normal(size=(rows, columns))
    y = unit * (x.sum(axis=1) + random.standard_t(3, rows))
    x[:, 0] = 1
    if unit > 1:
        x[:, 1] = 2000 + 5 * x[:, 1]
        x[:, 2] = x[:, 1] ** 2
    model = f"""data {{ matrix[{rows}, {columns}] x; vector[{rows}] y; }}
        parameters {{ vector[{columns}] b; }}
        model {{ for (r in y - x * b) target += r < 0 ? 0.87 * r : -0.13 * r; }}"""
    found = run(mcmcc, model, {"x": x.tolist(), "y": y.tolist()}, "--seed", "1")
    residuals = y - x @ [v["estimate"] for v in found["variables"].values()]
    # The rows on the plane must balance the others, with slopes between those of their two sides.
    on, off = np.split(np.argsort(np.abs(residuals)), [columns])
    slopes = np.linalg.solve(x[on].T, x[off].T @ np.where(residuals[off] < 0, 0.87, -0.13))
    assert np.all((slopes > -0.87) & (slopes < 0.13))
    best = y - x @ np.linalg.solve(x[on], y[on])
    assert found["lp"] == pytest.approx(np.minimum(0.87 * best, -0.13 * best).sum(), abs=1e-3)


def test_a_saddle_on_a_ridge_is_left(mcmcc):
    model = """parameters { real a; real b; }
        model { target += -3 * abs(a - b) + (a + b)^2 - (a + b)^4; }"""
    found = run(mcmcc, model, {}, "--init", mcmcc.write("init.json", {"a": 0, "b": 0}))
    assert found["lp"] == pytest.approx(0.25, abs=1e-5)


def test_init_chooses_a_mode(mcmcc):
    model = "parameters { real x; } model { target += -(x^2 - 1)^2; }"
    for side in [-1, 1]:
        found = run(mcmcc, model, {}, "--init", mcmcc.write("init.json", {"x": 0.8 * side}))
        assert found["variables"]["x"]["estimate"] == pytest.approx(side)


def test_likelihood_warns_of_what_may_be_a_prior(mcmcc):
    model = mcmcc.write("m.model", "parameters { real x; } model { target += -x^2; }")
    assert "counts as likelihood" in mcmcc("optimize", model, "--likelihood").stderr
