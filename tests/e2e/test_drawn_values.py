"""Drawn values keep to the rejections, the support, their own past and the measurements."""

import numpy as np
import pytest
from scipy import special, stats

from tests.e2e.test_predict import QUICK, fit, follows, predict, refusal
from tests.e2e.test_simulate import simulate

NORMAL = stats.norm.cdf
MANY = [*QUICK[:4], "--draws", 2000, *QUICK[6:]]
RNG = np.random.default_rng(3)
ROWS = [
    {"g": "AB"[i % 2], "x": i + 1, "seen": round(u + e / 10, 2), "y": round(2 + abs(u + 2 * e), 2)}
    for i, (u, e) in enumerate(RNG.normal(size=(6, 2)).tolist())
]
SERIES = "x,y\n" + "".join(f"{i},{50 + i % 3}\n" for i in range(1, 13))
CHECKS = """functions {
    void positive(real v) { if (v < 0) reject("negative: ", v); }
    void all_positive(vector v) { for (k in 1:size(v)) positive(v[k]); }
    real checked(real v) { positive(v); return v; }
    real cut_lpdf(real y, real m) { positive(y); return normal_lpdf(y | m, 1); }
    real cut_rng(real m) { return normal_rng(m, 1); } }"""


def table_model(likelihood, priors="", prepared="", data=""):
    return f"""{CHECKS} data {{ column real x; column real y; {data} }}
        transformed data {{ {prepared} }}
        priors {{ a ~ normal(0, 1); {priors} }} likelihood {{ {likelihood} }}"""


def above_zero(draws, mean):
    """Is uniform if the draws are normal(mean, 1), cut off at 0."""
    return 1 - NORMAL(mean - draws) / NORMAL(mean)


@pytest.mark.parametrize(
    "likelihood",
    [
        "positive(a); y ~ normal(a, 1);",
        "unused = checked(a); y ~ normal(a, 1);",
        "y ~ normal(checked(a), 1);",
        "all_positive(a * x); y ~ normal(a, 1);",
        'for (i in 1:size(x)) if (a * x[i] < 0) reject("negative"); y ~ normal(a, 1);',
        "y ~ normal(0, a);",
        "y ~ cut(100 + checked(a));",
    ],
)
def test_a_simulated_prior_meets_every_rejection(mcmcc, likelihood):
    d = simulate(mcmcc, table_model(likelihood), mcmcc.write("d.csv", SERIES))
    assert follows(d["a"], stats.halfnorm.cdf)
    assert np.isfinite(d["y.12"]).all()


@pytest.mark.parametrize(
    ("likelihood", "priors"),
    [
        ("y ~ normal(a, 1); positive(y[1]);", ""),
        ('y ~ normal(a, 1); if (min(y) < 0) reject("negative");', ""),
        ("y ~ normal(a, 1);", "real<lower=0> first = y[1];"),
        ("y ~ cut(a);", ""),
    ],
)
def test_a_rejected_outcome_weighs_on_the_parameters(mcmcc, likelihood, priors):
    d = simulate(mcmcc, table_model(likelihood, priors), mcmcc.write("d.csv", "x,y\n1,1\n"))
    assert follows(d["a"], stats.skewnorm(1).cdf)
    assert follows(d["y.1"] / 2**0.5, stats.halfnorm.cdf)


OUTCOME_GUARDS = [
    'for (i in 1:size(y)) { if (y[i] < 0) reject("row ", i); y[i] ~ normal(a, 1); }',
    "y ~ normal(a, 1); all_positive(y);",
    'y ~ normal(a, 1); if (!(min(y) >= 0)) reject("the least is ", min(y));',
    "y ~ cut(a);",
]


@pytest.mark.parametrize("likelihood", OUTCOME_GUARDS)
def test_predictions_meet_every_rejection(mcmcc, likelihood):
    a = fit(mcmcc, table_model(likelihood), [{"x": 1, "y": 1}, {"x": 2, "y": 1.5}], MANY)["a"]
    count = 3 if "cut(" in likelihood else 60
    for rows in (None, [{"x": 1, "y": 5}] * count):
        drawn = predict(mcmcc, "--draws", rows=rows, without=())["y"]["draws"]
        assert follows(above_zero(drawn, a), stats.uniform.cdf)
    assert "mean" in refusal(mcmcc, "--expected", rows=ROWS)


@pytest.mark.parametrize(
    "parts",
    [
        {"prepared": "for (i in 1:size(x)) positive(x[i]);"},
        {"prepared": "all_positive(x);"},
        {"prepared": 'if (min(x) < 0) reject("negative: ", min(x));'},
        {"prepared": "vector<lower=0>[size(x)] z = x;"},
        {"priors": "vector<lower=0>[size(x)] m = exp(a) * x;"},
        {"guard": "all_positive(exp(a) * x);"},
        {"guard": "for (i in 1:size(x)) { t = checked(x[i]); }"},
    ],
)
def test_new_rows_are_checked_as_the_fitted_ones_were(mcmcc, parts):
    parts = dict(parts)
    likelihood = parts.pop("guard", "") + 'if (max(x) < 6) reject("few"); y ~ normal(a * x, 1);'
    a = fit(mcmcc, table_model(likelihood, **parts), ROWS)["a"]
    assert predict(mcmcc, "--expected", rows=ROWS[1:2])["y"]["mean"] == pytest.approx(2 * a.mean())
    message = refusal(mcmcc, rows=[{"x": 1}, {"x": -2}])
    assert "negative: -" in message or "at least 0" in message


@pytest.mark.parametrize(
    "priors",
    [
        "u[g] ~ normal(a, 1); all_positive(u);",
        "u[g] ~ normal(a, 1); vector<lower=0>[levels(g)] twice = 2 * u;",
    ],
)
def test_a_new_level_meets_every_rejection(mcmcc, priors):
    a = fit(mcmcc, table_model("y ~ normal(u[g], 1);", priors, data="factor g;"), ROWS, MANY)["a"]
    u = predict(mcmcc, "--expected", "--draws", "--new-levels", rows=[{"g": "Z"}])["y"]["draws"]
    assert follows(above_zero(u, a), stats.uniform.cdf)


def test_an_angle_is_drawn_in_its_own_turn(mcmcc):
    text = """data { column real y; column real z; }
        parameters { real<lower=0, upper=2 * pi()> b; } priors { a ~ von_mises(-0.5, 2); }
        model { b ~ von_mises(-0.5, 2); y ~ von_mises(3, 2); z ~ von_mises(3, 2); }"""
    d = simulate(mcmcc, text, mcmcc.write("d.csv", "y,z\n-1,5\n"))
    for name, centre, start in [("a", -0.5, -1), ("b", -0.5, 0), ("y.1", 3, -1), ("z.1", 3, 0)]:
        law = stats.vonmises(2, centre)
        assert follows(law.cdf(d[name]) - law.cdf(start * np.pi), stats.uniform.cdf), name


@pytest.mark.parametrize(
    "prior",
    ["real<lower=0, upper=2 * pi()> a ~ von_mises(5, 2)", "a ~ von_mises(5, 2) T[0, 6.283]"],
)
def test_a_prior_takes_any_whole_turn(mcmcc, prior):
    law = stats.vonmises(2, 5)
    drawn = simulate(mcmcc, f"priors {{ {prior}; }}")["a"]
    assert follows(law.cdf(drawn) - law.cdf(0), stats.uniform.cdf)
    model = mcmcc.write("fit.model", f"priors {{ {prior}; }}")
    fitted = mcmcc.json("fit", model, "--seed", 1)["variables"]["a"]
    assert fitted["mean"] == pytest.approx(
        law.expect(lb=0, ub=2 * np.pi), abs=4 * fitted["mcse_mean"]
    )
    arc = mcmcc.write("arc.model", "priors { real<lower=1, upper=4> a ~ von_mises(5, 2); }")
    assert "a whole turn" in mcmcc("check", arc, status=1).stderr


def test_a_draw_that_rounds_to_the_edge_of_its_support_is_kept_inside(mcmcc):
    text = """priors { t ~ gamma(0.001, 0.001); m ~ normal(0, 1 / sqrt(t)); p ~ beta(0.01, 0.01);
                       w ~ dirichlet(rep_vector(0.001, 3)); }"""
    d = simulate(mcmcc, text)
    share = stats.gamma(0.001, scale=1000).cdf(1e-100)
    assert (d["t"] < 1e-100).mean() == pytest.approx(share, abs=4 * 0.009)
    assert min(d["t"].min(), d["w.1"].min(), d["p"].min(), 1 - d["p"].max()) > 0


def test_a_blank_that_nothing_draws_gets_no_number(mcmcc):
    data = mcmcc.write("d.csv", "x,y\n1,\n2,5\n3,\n")
    d = simulate(mcmcc, table_model("for (i in 2:3) y[i] ~ normal(a, 1);"), data)
    assert np.isnan(d["y.1"]).all()
    assert follows(d["y.3"] - d["a"], NORMAL)


@pytest.mark.parametrize("engine", ["evaluator", "native"])
@pytest.mark.parametrize(
    "rest",
    [
        "likelihood { y ~ lognormal(200 * a, 200); }",
        "generated quantities { z = checked(a); }",
    ],
)
def test_an_incomplete_simulation_is_not_trusted(mcmcc, rest, engine):
    text = f"{CHECKS} data {{ column real y; }} priors {{ a ~ normal(0, 1); }} {rest}"
    path, data = mcmcc.write("m.model", text), mcmcc.write("d.csv", "y\n1\n")
    done = mcmcc("simulate", path, data, "--seed", 1, "--engine", engine, status=3)
    assert "could not be completed" in done.stderr
    assert follows(np.ravel(mcmcc.draws("m-prior.fit")["a"]), NORMAL)
    assert mcmcc.json("summary", "m-prior.fit", status=3)["problems"][0]["cause"] == "undefined"


def test_an_undefined_prediction_is_an_error(mcmcc):
    fit(mcmcc, table_model("y ~ lognormal(x + a / 100, 1 + x);"), ROWS)
    assert "a draw of 'y' is inf" in refusal(mcmcc, rows=[{"x": 2000}])
    assert "scale" in refusal(mcmcc, "--expected", rows=[{"x": -2}])


LAGGED = "y ~ normal(a + before, 1);"
LAGS = [
    (LAGGED, "before = append_row(0, y[:size(y) - 1]);"),
    ("before = append_row(0, y[:size(y) - 1]);" + LAGGED, ""),
    (
        "for (i in 1:size(y)) y[i] ~ normal(a + before[i], 1);",
        "before = x; last = 0.0; for (i in 1:size(y)) { before[i] = last; last = y[i]; }",
    ),
    (LAGGED, "m = sum(y) / size(y); c = y - m; before = append_row(0, c[:size(y) - 1] + 51);"),
    ("y[1] ~ normal(a, 1); y[2] ~ normal(a + first, 1); y[3:] ~ normal(a + y[2:11], 1);",
     "first = y[1];"),
]  # fmt: skip


@pytest.mark.parametrize(("likelihood", "prepared"), LAGS)
def test_a_simulated_series_follows_its_own_past(mcmcc, likelihood, prepared):
    d = simulate(mcmcc, table_model(likelihood, prepared=prepared), mcmcc.write("d.csv", SERIES))
    y = np.array([0 * d["a"], *(d[f"y.{i}"] for i in range(1, 13))])
    assert follows(np.diff(y, axis=0) - d["a"], NORMAL)


def test_counts_and_parameters_follow_the_simulated_past(mcmcc):
    text = """data { column int y; } transformed data { before = append_row(0, y[:size(y) - 1]); }
        priors { h[size(y)] ~ normal(log1p(before), 0.1); } likelihood { y ~ poisson_log(h); }
        generated quantities { last = before[12]; }"""
    d = simulate(mcmcc, text, mcmcc.write("d.csv", SERIES))
    assert follows((d["h.12"] - np.log1p(d["y.11"])) / 0.1, NORMAL)
    law = stats.poisson(np.exp(d["h.12"]))
    assert follows(law.cdf(d["y.12"]) - RNG.random(2000) * law.pmf(d["y.12"]), stats.uniform.cdf)
    assert (d["last"] == d["y.11"]).all()


@pytest.mark.parametrize(
    ("likelihood", "prepared", "words"),
    [
        ("now ~ normal(a * old, 1);", "now = y[2:]; old = y[:11];", "not its own past"),
        ("y ~ normal(a + reverse(y) / 100, 1);", "", "drawn later"),
    ],
)
def test_a_series_with_no_past_to_follow_is_refused(mcmcc, likelihood, prepared, words):
    path = mcmcc.write("m.model", table_model(likelihood, prepared=prepared))
    assert words in mcmcc("simulate", path, mcmcc.write("d.csv", SERIES), status=1).stderr


@pytest.mark.parametrize(
    ("likelihood", "prepared"),
    [
        ("y ~ normal(a, 1 + abs(y));", ""),
        ("y ~ normal(a, spread);", "spread = 1 + abs(y);"),
        ("z ~ normal(a, 1 + abs(y));", "z = log(y);"),
        ("for (t in 2:size(y)) y[t] ~ normal(a * y[t] + y[t - 1], 1);", ""),
        ("s = x; for (t in 2:size(y)) s[t] = s[t - 1] / 2 + y[t]; y ~ normal(a, s);", ""),
        ("for (i in 1:size(y)) if (y[i] > 3) y[i] ~ normal(a, 1); else y[i] ~ normal(a, 2);", ""),
    ],
)
def test_a_prediction_never_reads_its_own_value(mcmcc, likelihood, prepared):
    fit(mcmcc, table_model(likelihood, prepared=prepared), ROWS)
    for rows in ([], ["d.csv"]):
        assert "the value that they predict" in mcmcc("predict", "m.fit", *rows, status=1).stderr


def test_summaries_and_earlier_values_may_be_read(mcmcc):
    y = np.array([row["y"] for row in ROWS])
    a = fit(mcmcc, table_model("y ~ normal(a + sum(y) / size(y), sd(y));"), ROWS)["a"].mean()
    assert predict(mcmcc, "--expected")["y"]["mean"] == pytest.approx([a + y.mean()] * 6)
    text = table_model(LAGGED, prepared=LAGS[0][1])
    a = fit(mcmcc, text, ROWS, [*QUICK, "--force"])["a"].mean()
    assert predict(mcmcc, "--expected")["y"]["mean"] == pytest.approx(a + np.append(0, y[:-1]))


def measured_model(priors, likelihood):
    return f"""data {{ factor g; column real x; column real seen; column real y; }}
        priors {{ a ~ normal(0, 1); {priors} }} likelihood {{ {likelihood} }}"""


def given(prior_mean, seen, noise):
    """The mean and sd of a normal(prior_mean, 1) value, given measurements of it."""
    precision = 1 + len(seen) / noise**2
    return (prior_mean + sum(seen) / noise**2) / precision, precision**-0.5


def test_a_rows_parameter_is_drawn_given_its_measurement(mcmcc):
    text = measured_model("u[size(y)] ~ normal(a, 1);", "y ~ normal(u, 1); seen ~ normal(u, x);")
    a = fit(mcmcc, text, [row | {"x": 0.3} for row in ROWS], MANY)["a"]
    rows = [{"seen": s, "x": x, "y": 9} for s, x in [(1.5, 0.1), (0, 2), ("", 1), (0.5, 0.02)]]
    found = predict(mcmcc, "--expected", "--draws", rows=rows)
    for row, u in zip(rows, found["y"]["draws"], strict=True):
        mean, sd = given(a, [row["seen"]] if row["seen"] != "" else [], row["x"])
        assert follows((u - mean) / sd, NORMAL), row
    assert follows(found["seen"]["draws"][0] - a, NORMAL)
    assert "too precise" in refusal(mcmcc, "--threads", 1, rows=[{"seen": 1, "x": 1e-9}])
    blank = [{"seen": 1, "x": ""}]
    assert "the cell is blank" in refusal(mcmcc, "--outcome", "y", rows=blank)


def test_a_new_level_is_drawn_given_all_its_rows(mcmcc):
    text = measured_model("u[g] ~ normal(a, 1);", "y ~ normal(u[g], 1); seen ~ normal(u[g], 0.7);")
    d = fit(mcmcc, text, ROWS, MANY)
    rows = [{"g": g, "seen": s} for g, s in [("Z", 1), ("Z", 2), ("Z", ""), ("A", 1)]]
    words = ["--expected", "--draws", "--new-levels", "--outcome", "y"]
    u = predict(mcmcc, *words, rows=rows)["y"]["draws"]
    mean, sd = given(d["a"], [1, 2], 0.7)
    assert follows((u[0] - mean) / sd, NORMAL)
    assert (u[0] == u[2]).all()
    assert u[3] == pytest.approx(d["u.1"])


def test_a_class_is_drawn_given_its_measurement(mcmcc):
    text = measured_model(
        "z[size(y)] ~ bernoulli(0.2);", "y ~ normal(a + z, 1); seen ~ normal(z, 0.5);"
    )
    a = fit(mcmcc, text, ROWS, [*MANY[:-2]])["a"]
    found = predict(mcmcc, "--expected", "--draws", rows=[{"seen": 0.9}])["y"]["draws"][0]
    chance = special.expit(special.logit(0.2) + (0.9**2 - 0.1**2) / 0.5)
    assert (found - a).mean() == pytest.approx(chance, abs=4 * 0.5 / len(a) ** 0.5)


def test_a_blank_predictor_is_drawn_given_what_reads_it(mcmcc):
    text = measured_model("", "x ~ normal(a, 1); seen ~ normal(x, 0.5); y ~ normal(2 * x, 1);")
    a = fit(mcmcc, text, [row | {"x": row["seen"]} for row in ROWS], MANY)["a"]
    rows = [{"x": "", "seen": 1}, {"x": 3, "seen": 1}]
    found = predict(mcmcc, "--expected", "--draws", rows=rows)
    mean, sd = given(a, [1], 0.5)
    assert follows((found["x"]["draws"][0] - mean) / sd, NORMAL)
    assert found["y"]["draws"][0] == pytest.approx(2 * found["x"]["draws"][0])
    assert found["x"]["draws"][1] == pytest.approx(a)
    assert found["y"]["draws"][1] == pytest.approx(6)


@pytest.mark.parametrize(
    "term",
    ["for (v in y) if (v < 0) target += negative_infinity();", "target += log(y > 0);"],
)
def test_a_term_with_no_parameters_that_limits_an_outcome_is_not_ignored(mcmcc, term):
    fit(mcmcc, table_model(f"y ~ normal(a, 1); {term}"), ROWS)
    assert "'y' cannot be predicted" in refusal(mcmcc)


@pytest.mark.parametrize("term", ["target += -size(y) * log(2);", "target += -sum(x);"])
def test_a_constant_that_reads_no_outcome_leaves_predictions_alone(mcmcc, term):
    d = fit(mcmcc, table_model(f"y ~ normal(a * x, 1); {term}"), ROWS)
    assert predict(mcmcc, "--expected", "--draws")["y"]["draws"][0] == pytest.approx(d["a"])
