"""The Gibbs sampler: what it proves of the conditionals, and what it draws from them."""

import numpy as np
import pytest
from scipy import stats

GIBBS = ("--sampler", "gibbs")
DATA = """data { vector[6] x; vector[6] y; array[6] int n; array[6] int g; array[6] int b; }"""
VALUES = {
    "x": [0.5, 1.5, 0.0, 2.0, 1.0, 3.0],
    "y": [1.2, 0.4, 2.2, 3.1, 1.7, 2.6],
    "n": [3, 0, 0, 7, 2, 4],
    "g": [1, 2, 3, 1, 2, 2],
    "b": [1, 0, 0, 1, 1, 1],
}
RIDGE = "priors { a ~ normal(0, 1); b ~ normal(0.99 * a, sqrt(1 - 0.99^2)); }"


def updates(mcmcc, priors, likelihood=""):
    model = mcmcc.write("m.model", f"{DATA} priors {{ {priors} }} likelihood {{ {likelihood} }}")
    checked = mcmcc.json("check", model, mcmcc.write("data.json", VALUES))
    return {parameter["name"]: parameter["gibbs"] for parameter in checked["parameters"]}


def fit(mcmcc, model, *options, data=None, **settings):
    files = [mcmcc.write("m.model", model)] + ([mcmcc.write("data.json", data)] if data else [])
    return mcmcc.json("fit", *files, "--seed", 1, "--force", "--out", "m.fit", *options, **settings)


def assert_moments(found, expected):
    """Within 4.5 Monte Carlo standard errors."""
    for name, law in expected.items():
        summary = found["variables"][name]
        assert abs(summary["mean"] - law.mean()) < 4.5 * summary["mcse_mean"], name
        assert abs(summary["sd"] - law.std()) < 4.5 * summary["mcse_sd"], name


@pytest.mark.parametrize(
    ("priors", "likelihood", "expected"),
    [
        ("m ~ normal(0, 1);", "y ~ normal(2 * m - x, 3);", "normal"),
        ("m ~ normal(0, 1);", "y ~ lognormal(m, 3);", "normal"),
        ("m ~ normal(0, 1);", "for (i in 1:6) target += -square(y[i] - m) / 2;", "normal"),
        ("m[3] ~ normal(0, 1);", "y ~ normal(m[g], 1);", "normal"),
        ("m[2] ~ normal(0, 1);", "y ~ normal(m[1] + m[2] * x, 1);", "normal block"),
        ("m ~ inv_gamma(2, 3);", "y ~ normal(1, sqrt(m));", "inverse gamma"),
        ("m ~ gamma(2, 3);", "y ~ normal(x, 1 / sqrt(m));", "gamma"),
        ("m ~ gamma(2, 3);", "y ~ normal(x, 2 * m^-0.5);", "gamma"),
        ("m ~ gamma(2, 3);", "n ~ poisson(m * x);", "gamma"),
        ("m[3] ~ gamma(a, 3);", "y ~ exponential(m[g]);", "gamma"),
        ("m ~ beta(2, 3);", "n ~ binomial(9, m); b ~ bernoulli(m);", "beta"),
        ("m[3] ~ beta(a, 3);", "b ~ bernoulli(1 - m[g]);", "beta"),
        ("m ~ dirichlet([1, 2, 3]');", "g ~ categorical(m);", "Dirichlet"),
        ("m ~ discrete_range(1, 6);", "y ~ normal(x[m], 1);", "enumeration"),
        ("m ~ poisson(9);", "n ~ binomial(m, 0.5);", "slice"),
        ("m ~ normal(0, 1);", "y ~ normal(m * m, 1);", "slice"),
        ("m ~ normal(0, 1);", "y ~ normal(m, 1) T[0, ];", "slice"),
        ("m ~ normal(0, 1);", "y ~ normal(m, exp(m));", "slice"),
        ("m ~ normal(0, 1);", "y ~ normal(m > 1e6 ? 0.0 : m, 1);", "slice"),
        ("m ~ normal(0, 1);", 'if (m > 40) reject("far"); y ~ normal(m, 1);', "slice"),
        ("real<lower=0> m ~ normal(0, 1);", "y ~ normal(m, 1);", "slice"),
        ("m ~ gamma(2, 3);", "n ~ poisson(m + 1);", "slice"),
        ("m ~ gamma(2, 3);", "y ~ normal(0, m);", "slice"),
        ("m ~ gamma(2, 3);", "y ~ uniform(0, m);", "slice"),
        ("real<lower=1> m ~ gamma(2, 3);", "n ~ poisson(m);", "slice"),
        ("m ~ beta(2, 3);", "b ~ bernoulli(m / 2);", "slice"),
        ("m ~ dirichlet([1, 2, 3]');", "b ~ bernoulli(m[1] + m[2] / 2);", "slice"),
        (
            "m ~ exponential(1);",
            "y ~ multi_normal(x, add_diag(gp_exp_quad_cov(to_array_1d(x), 1, m), 1));",
            "slice on the whole density",
        ),
    ],
)
def test_conjugacy_is_proved_from_the_expression(mcmcc, priors, likelihood, expected):
    shape = "a ~ exponential(1);" if "(a," in priors else ""
    assert updates(mcmcc, shape + priors, likelihood)["m"] == expected


def test_a_product_of_normals_makes_no_block(mcmcc):
    priors = "a ~ normal(0, 1); c ~ normal(0, 1); d ~ normal(0, 1);"
    found = updates(mcmcc, priors, "y ~ normal(a + c * d * x, 1);")
    assert found == {"a": "normal block", "c": "normal block", "d": "normal"}


@pytest.mark.parametrize(("blocks", "expected"), [("none", 0.99**2), ("auto", 0)])
def test_the_ridge_has_the_textbook_autocorrelation(mcmcc, blocks, expected):
    fit(mcmcc, RIDGE, *GIBBS, "--blocks", blocks, "--draws", 5000, status=None)
    a = np.array(mcmcc.draws("m.fit")["a"])
    error = np.sqrt((1 - expected**2) / a.size)
    assert abs((a[:, 1:] * a[:, :-1]).mean() / (a * a).mean() - expected) < 4.5 * error


# Geweke's (2004) test: with the data drawn in turn with the parameters, each parameter's draws
# must follow its prior. Between them these use every kind of update.
JOINT = {
    "normal": (
        """a ~ normal(1, 2); b ~ normal(-1, 0.5); v ~ inv_gamma(12, 22); t ~ gamma(6, 3);
        u[3] ~ normal(a, 1 / sqrt(t)); y[3] ~ normal(u + b * [1, -2, 3]', sqrt(v));""",
        {
            "a": stats.norm(1, 2),
            "b": stats.norm(-1, 0.5),
            "v": stats.invgamma(12, scale=22),
            "t": stats.gamma(6, scale=1 / 3),
        },
    ),
    "counts": (
        """r ~ gamma(3, 0.5); n[2] ~ poisson(r); p ~ beta(0.7, 2); k[2] ~ binomial(4, p);
        w ~ dirichlet([0.5, 2, 3]'); z[3] ~ categorical(w);""",
        {
            "r": stats.gamma(3, scale=2),
            "n.1": stats.nbinom(3, 1 / 3),
            "p": stats.beta(0.7, 2),
            "k.2": stats.betabinom(4, 0.7, 2),
            "w.1": stats.beta(0.5, 5),
            "w.3": stats.beta(3, 2.5),
        },
    ),
    "slices": (
        """s ~ lognormal(0, 0.4); m ~ logistic(1, 0.5); c ~ uniform(2, 5);
        real<upper=0> d ~ normal(0, 1); y[2] ~ normal(m + c + d, s);
        w ~ dirichlet([2, 1, 3]'); k ~ binomial(3, w[1] + w[2] / 2);
        ordered[2] o ~ normal(0, 1); gap = o[2] - o[1];""",
        {
            "s": stats.lognorm(0.4),
            "m": stats.logistic(1, 0.5),
            "c": stats.uniform(2, 3),
            "d": stats.truncnorm(-np.inf, 0),
            "w.1": stats.beta(2, 4),
            "w.2": stats.beta(1, 5),
            "gap": stats.halfnorm(scale=np.sqrt(2)),
        },
    ),
    "switches": (
        """z ~ categorical([0.25, 0.75]'); m[2] ~ normal([0, 1]', 1); t[2] ~ gamma(5, 5);
        y[2] ~ normal(m[z], 1 / sqrt(t[z])); rows[2] ~ dirichlet([1, 2]');
        next ~ categorical(rows[z]);""",
        {
            "z": stats.bernoulli(0.75, loc=1),
            "m.2": stats.norm(1, 1),
            "t.1": stats.gamma(5, scale=0.2),
            "rows.2.1": stats.beta(1, 2),
            "next": stats.bernoulli(2 / 3, loc=1),
        },
    ),
    "kernels": (
        """r ~ beta(3, 3); s ~ gamma(8, 8); z ~ bernoulli(0.3);
        y ~ normal(eigenvalues_sym([[s, r], [r, z]])[1], 1);""",
        {"r": stats.beta(3, 3), "s": stats.gamma(8, scale=1 / 8), "z": stats.bernoulli(0.3)},
    ),
    "untraced": (
        """p ~ beta(3, 3); w ~ dirichlet([2, 3]'); n ~ poisson(2); int total = 0;
        for (i in 1:n) total += i; y ~ normal(p + w[1] + total / 10, 1);""",
        {"p": stats.beta(3, 3), "w.1": stats.beta(2, 3), "n": stats.poisson(2)},
    ),
}


@pytest.mark.parametrize(
    ("name", "blocks"), [("normal", "none"), *((name, "auto") for name in JOINT)]
)
def test_the_joint_distribution_is_kept(mcmcc, name, blocks):
    priors, expected = JOINT[name]
    options = (*GIBBS, "--blocks", blocks, "--draws", 3000, "--engine", "evaluator")
    assert_moments(fit(mcmcc, f"priors {{ {priors} }}", *options, status=None), expected)


def test_sufficient_statistics_survive_a_huge_mean(mcmcc):
    y = 1e9 + np.random.default_rng(1).normal(size=30)
    model = """data { vector[30] y; } parameters { real m; real<lower=0> s; }
        model { y ~ normal(m, s); } generated quantities { v = s^2; }"""
    squares = ((y - y.mean()) ** 2).sum()
    expected = {
        "m": stats.t(28, y.mean(), np.sqrt(squares / 28 / 30)),
        "v": stats.invgamma(14, scale=squares / 2),
    }
    assert_moments(fit(mcmcc, model, *GIBBS, data={"y": y.tolist()}), expected)


@pytest.mark.parametrize(
    ("columns", "first", "offset"),
    [(2, 1, 0), (2, 1e-14, 0), (2, 1, 1e8), (8, 1, 0), (10, 1, 0)],
    ids=["plain", "tiny first row", "huge mean", "most columns merged", "too many to merge"],
)
def test_the_scale_of_a_regression_matches_the_closed_form(mcmcc, columns, first, offset):
    rng = np.random.default_rng(3)
    x = np.hstack([rng.normal(size=(40, columns - 1)), np.ones((40, 1))])
    x[0, 0] *= first
    x[5] = x[4]
    y = x @ rng.normal(size=columns) + rng.normal(size=40)
    model = f"""data {{ matrix[40, {columns}] x; vector[40] y; }}
        parameters {{ vector[{columns}] b; real<lower=0> t; }}
        model {{ t ~ gamma(2, 3); y ~ normal(x * b, inv_sqrt(t)); }}"""
    squares = np.linalg.lstsq(x, y)[1][0]
    found = fit(mcmcc, model, *GIBBS, data={"x": x.tolist(), "y": (y + offset).tolist()})
    assert_moments(found, {"t": stats.gamma(2 + (40 - columns) / 2, scale=1 / (3 + squares / 2))})


def test_slices_through_collinear_rows_match_the_closed_form(mcmcc):
    model = f"""{DATA} parameters {{ real<lower=-50> a; real b1; real<upper=50> c; }}
        model {{ [a, b1, c] ~ normal(0, 0.5); y ~ normal(a * x + b1 - c * (x / 3 + 0.1), 1); }}"""
    x = np.array(VALUES["x"])
    design = np.column_stack([x, np.ones(6), -(x / 3 + 0.1)])
    covariance = np.linalg.inv(4 * np.eye(3) + design.T @ design)
    laws = map(stats.norm, covariance @ design.T @ VALUES["y"], np.sqrt(np.diag(covariance)))
    found = fit(mcmcc, model, *GIBBS, "--draws", 3000, data=VALUES)
    assert_moments(found, dict(zip(["a", "b1", "c"], laws, strict=True)))


def test_a_block_over_a_series_and_its_level_matches_the_closed_form(mcmcc):
    model = """data { vector[40] y; } priors { m ~ normal(0, 2); vector[40] x; x[1] ~ normal(0, 1);
        x[2:40] ~ normal(0.9 * x[1:39], 0.5); } likelihood { y ~ normal(m + x, 1); }"""
    y = np.random.default_rng(2).normal(size=40)
    steps = (np.eye(41) - np.diag([0] + [0.9] * 39, -1)) / np.array([2, 1] + [0.5] * 39)[:, None]
    design = np.hstack([np.ones((40, 1)), np.eye(40)])
    covariance = np.linalg.inv(steps.T @ steps + design.T @ design)
    means, sds = covariance @ design.T @ y, np.sqrt(np.diag(covariance))
    names = ["m"] + [f"x.{t}" for t in range(1, 41)]
    found = fit(mcmcc, model, *GIBBS, data={"y": y.tolist()})
    assert_moments(found, dict(zip(names, map(stats.norm, means, sds), strict=True)))
    assert found["variables"]["m"]["ess_bulk"] > 3000


def test_lp_is_the_density_of_the_model(mcmcc):
    fit(mcmcc, "priors { w ~ dirichlet([2, 3, 4]'); }", *GIBBS, "--draws", 5, status=None)
    draws = {name: chains[0][-1] for name, chains in mcmcc.draws("m.fit").items()}
    point = mcmcc.write("point.json", {"w": [draws[f"w.{k}"] for k in (1, 2, 3)]})
    expected = mcmcc.json("logp", "m.model", "--at", point)["lp_jacobian"]
    assert draws["lp__"] == pytest.approx(expected)


def test_threads_do_not_change_the_draws(mcmcc):
    model = f"priors {{ {JOINT['slices'][0]} }}"
    options = (*GIBBS, "--draws", 50, "--threads")
    runs = [fit(mcmcc, model, *options, threads, status=None) for threads in (1, 3)]
    assert runs[0]["variables"] == runs[1]["variables"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("parameters { real a; real b; } model { 1 ~ normal(a + b, 1); }", "is improper"),
        ("parameters { real<lower=0> a; } model { 1 ~ normal(0, a); }", "'a' is improper"),
        ("priors { n ~ poisson(2); y ~ normal([1, 2, 3, 4, 5, 6]'[n + 1], 1); }", "index"),
    ],
)
def test_faults_are_named(mcmcc, model, message):
    failed = mcmcc("fit", mcmcc.write("m.model", model), *GIBBS, "--seed", 1, status=1)
    assert message in failed.stderr


def test_a_hopeless_sweep_is_refused(mcmcc):
    model = """priors { n ~ poisson(2); x[50000] ~ normal(0, 1); }
        likelihood { for (i in 1:n) target += -0.1; }"""
    assert "too long" in mcmcc("fit", mcmcc.write("m.model", model), *GIBBS, status=1).stderr


def test_a_large_model_lists_its_updates_only_on_request(mcmcc):
    model = mcmcc.write(
        "m.model",
        "data { column real y; } priors { m ~ normal(0, 1); } likelihood { y ~ normal(m, 1); }",
    )
    data = mcmcc.write("d.csv", "y\n" + "".join(f"{i / 7}\n" for i in range(20_000)))
    assert mcmcc.json("check", model, data)["parameters"][0]["gibbs"] is None
    assert mcmcc.json("check", model, data, "--updates")["parameters"][0]["gibbs"] == "normal"


def far_regression(count, predictor_offset, outcome_offset):
    """Data far from 0, and their predictors and outcome with the offsets taken off again."""
    random = np.random.default_rng(1)
    x, groups = random.uniform(0, 30, (60, count)), np.arange(60) % 4
    y = x.sum(axis=1) / 4 + random.normal(size=4)[groups] + random.normal(size=60)
    x, y = x + predictor_offset, y + outcome_offset
    data = {"K": count, "X": x.tolist(), "y": y.tolist(), "g": (groups + 1).tolist()}
    return data, x - predictor_offset, y - outcome_offset


FAR = "data { int K; matrix[60, K] X; vector[60] y; array[60] int g; }"
FAR_NOISE = FAR + "parameters { real a; vector[K] b; real<lower=0> s; }"
FAR_NOISE += "model { y ~ normal(a + X * b, s); }"


@pytest.mark.parametrize("shape", [(1, 1.7e9, 0), (1, 1.7e12, -3e10), (1, 1e3, 1e12), (10, 1e8, 0)])
def test_a_block_is_right_when_its_data_are_far_from_zero(mcmcc, shape):
    data, x, y = far_regression(*shape)
    design = np.column_stack([x, np.ones(60)])
    best, (squares,), *_ = np.linalg.lstsq(design, y)
    freedom = 60 - design.shape[1] - 1
    scale = np.sqrt(squares / freedom * np.linalg.inv(design.T @ design)[0, 0])
    found = fit(mcmcc, FAR_NOISE, *GIBBS, data=data)
    assert_moments(found, {"b.1": stats.t(freedom, best[0], scale)})


@pytest.mark.parametrize(
    "statements",
    [
        "u ~ normal(a, 0.7); y ~ normal(u[g] + X * b, 1.3);",
        "u ~ normal(0, 1); target += -square((y - a - 0.7 * u[g] - X * b) / 1.3) / 2;",
    ],
)
def test_a_hierarchy_is_right_when_its_data_are_far_from_zero(mcmcc, statements):
    data, x, y = far_regression(2, 1.7e9, 1e6)
    design, groups = np.column_stack([x, np.ones(60)]), np.array(data["g"])
    weighted = design.T @ np.linalg.inv(0.7**2 * (groups[:, None] == groups) + 1.3**2 * np.eye(60))
    variance = np.linalg.inv(weighted @ design)
    model = f"{FAR} parameters {{ real a; vector[K] b; vector[4] u; }} model {{ {statements} }}"
    law = stats.norm((variance @ weighted @ y)[0], np.sqrt(variance[0, 0]))
    assert_moments(fit(mcmcc, model, *GIBBS, data=data), {"b.1": law})


def test_single_updates_on_such_a_ridge_are_not_trusted(mcmcc):
    data = far_regression(1, 1.7e9, 0)[0]
    fit(mcmcc, FAR_NOISE, *GIBBS, "--blocks", "none", data=data, status=3)


@pytest.mark.parametrize(
    "declared, term",
    [
        ("real<lower=0, upper=1> p;", "p ~ beta(1, b); d = 1 - p;"),
        ("real<lower=-3, upper=-2> p;", "d = -2 - p; target += log(b) + (b - 1) * log(d);"),
        ("real<upper=1> p;", "d = 1 - p; d ~ gamma(b, 1);"),
        ("real<lower=7> p;", "d = p - 7; d ~ gamma(b, 1);"),
    ],
)
def test_a_shape_sees_how_near_a_value_is_to_its_bound(mcmcc, declared, term):
    """With no data the shape keeps its prior, though a sixth of the mass is within 1e-16."""
    model = f"""parameters {{ real<lower=0> b; {declared} }}
      model {{ real d; b ~ gamma(20, 400); {term} }}"""
    assert_moments(fit(mcmcc, model, *GIBBS), {"b": stats.gamma(20, scale=1 / 400)})
