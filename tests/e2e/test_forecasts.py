"""Forecasts and changed series, against recurrences in NumPy, the Kalman filter and the Gaussian
process in closed form. Random results must agree within five Monte Carlo standard errors."""

import numpy as np
import pytest
from test_effects import close, drawn, vector
from test_predict import QUICK, as_csv, fit, predict

RNG = np.random.default_rng(21)
N, M = 12, 4
TV = RNG.gamma(3, 1, N + M).round(2)
Y = (3 + np.cumsum(RNG.normal(0, 0.5, N))).round(2)
ROWS = [{"tv": tv, "y": y} for tv, y in zip(TV, Y, strict=False)]
FUTURE = [{"tv": tv} for tv in TV[N:]]
LONG = ["--chains", 2, "--warmup", 200, "--draws", 1000]
STAN = "data { int N; vector[N] tv; vector[N] y; }"


def model(likelihood, priors="", prepared="", functions=""):
    return f"""functions {{ {functions} }} data {{ column real tv; column real y; }}
        transformed data {{ N = size(y); {prepared} }}
        priors {{ b ~ normal(0, 1); r ~ beta(2, 2); {priors} }} likelihood {{ {likelihood} }}"""


def name_of(text):
    return "m.stan" if "model {" in text else "m.model"


def adstock(x, r):
    return np.array([sum(x[k] * r ** (t - k) for k in range(t + 1)) for t in range(len(x))])


def window(x):
    return np.array([x[max(t - 2, 0) : t + 1].mean() for t in range(len(x))])[:, None]


TOP, CENTRE, SPREAD = TV[:N].max(), TV[:N].mean(), TV[:N].std(ddof=1)
ADSTOCK = """vector adstock(vector x, real r) { vector[size(x)] a = x / max(x);
    for (t in 2:size(x)) a[t] += r * a[t - 1]; return a; }"""
AT = """real at(vector x, int t, real r) { real s = 0; real top = max(x);
    for (k in 1:t) s = r * s + x[k] / top; return s; }"""
# Each has what multiplies b, given the whole column and the draws of r.
RECURRENCES = {
    "function": (
        model("y ~ normal(b * adstock(tv, r), 1);", functions=ADSTOCK),
        lambda x, r: adstock(x / TOP, r),
    ),
    "function of a row": (
        model("for (t in 1:N) y[t] ~ normal(b * at(tv, t, r), 1);", functions=AT),
        lambda x, r: adstock(x / TOP, r),
    ),
    "carried state": (
        model(
            "real s = z[1]; y[1] ~ normal(b * s, 1);"
            "for (t in 2:N) { s = z[t] + r * s; y[t] ~ normal(b * s, 1); }",
            prepared="z = standardize(tv);",
        ),
        lambda x, r: adstock((x - CENTRE) / SPREAD, r),
    ),
    "first row in a branch": (
        model(
            "vector[N] a; for (t in 1:N) if (t == 1) a[t] = tv[1] * t;"
            "else a[t] = tv[t] + r * a[t - 1]; y ~ normal(b * a, 1);"
        ),
        adstock,
    ),
    "centred result": (
        model(
            "vector[N] a = tv; for (t in 2:N) a[t] += r * a[t - 1];"
            "y ~ normal(b * (a - mean(a)), 1);"
        ),
        lambda x, r: adstock(x, r) - adstock(TV[:N], r).mean(0),
    ),
    "total and trend": (
        model(
            "for (t in 1:N) y[t] ~ normal(b * (c[t] / total + t * 1.0 / N + steps[t] - tv[1]), 1);",
            prepared="total = 0.0; for (t in 1:N) total += tv[t]; c = cumulative_sum(tv);"
            "steps = linspaced_vector(N, 1, N);",
        ),
        lambda x, r: (x.cumsum() / TV[:N].sum() + np.arange(1, len(x) + 1) * (1 + 1 / N) - TV[0])[
            :, None
        ],
    ),
    "window": (
        model(
            "y ~ normal(b * w, 1);",
            prepared="vector[N] w; for (t in 1:2) w[t] = mean(tv[:t]);"
            "for (t in 3:N) w[t] = mean(tv[t - 2:t]);",
        ),
        lambda x, r: window(x),
    ),
    "stan, centred by column": (
        STAN
        + """transformed data { matrix[N, 2] X = append_col(tv, square(tv)); vector[2] m;
               for (k in 1:2) { m[k] = mean(X[, k]); X[, k] = X[, k] - m[k]; } }
             parameters { real b; real<lower=0, upper=1> r; }
             transformed parameters { vector[N] a; a[1] = X[1, 1];
               for (t in 2:N) a[t] = X[t, 1] + r * a[t - 1]; }
             model { b ~ normal(0, 1); target += normal_lpdf(y | b * a, 1); }""",
        lambda x, r: adstock(x - CENTRE, r),
    ),
}


@pytest.mark.parametrize("case", RECURRENCES)
def test_a_recurrence_runs_on_and_changes_with_the_fitted_summaries(mcmcc, case):
    text, exact = RECURRENCES[case]
    d = fit(mcmcc, text, ROWS, name=name_of(text))
    close(drawn(mcmcc, "--continue", "--expected", rows=FUTURE), (d["b"] * exact(TV, d["r"]))[N:])
    more = ["--expected", "--replace", "tv = tv * 1.5"]
    close(drawn(mcmcc, *more), d["b"] * exact(TV[:N] * 1.5, d["r"]))
    want = d["b"] * exact(np.r_[TV[:N], TV[N:] * 1.5], d["r"])
    close(drawn(mcmcc, "--continue", *more, rows=FUTURE), want[N:])


def agrees(draws, mean, covariance, effective=None):
    """The draws are by row, and whitening must leave them standard normal."""
    z = np.linalg.solve(np.linalg.cholesky(covariance), draws - np.reshape(mean, (len(draws), -1)))
    error = (effective or z.shape[1]) ** -0.5
    assert abs(z.mean(1)).max() < 5 * error
    assert abs(np.cov(z) - np.eye(len(z))).max() < 5 * 2**0.5 * error


LAGS = {
    "whole": model("y[2:] ~ normal(b * tv[2:] + 0.8 * y[:N - 1], 0.5);"),
    "copied": model(
        "y ~ normal(b * tv + 0.8 * (lag + m), 0.5);",
        prepared="m = mean(y); lag = append_row(0, y[:N - 1] - m);",
    ),
    "stan": STAN
    + """transformed data { vector[N] half = y / 2; } parameters { real b; }
         model { for (t in 2:N) y[t] ~ normal(b * tv[t] + 1.6 * half[t - 1], 0.5); }""",
}


@pytest.mark.once
@pytest.mark.parametrize("case", LAGS)
def test_a_lagged_outcome_is_drawn_as_a_path(mcmcc, case):
    b = fit(mcmcc, LAGS[case], ROWS, LONG, name_of(LAGS[case]))["b"]
    carry = np.tril(0.8 ** np.subtract.outer(range(M), range(M)))
    mean = np.outer(carry @ TV[N:], b) + 0.8 * carry[:, :1] * Y[-1]
    got = drawn(mcmcc, "--continue", rows=FUTURE)
    agrees(got, mean, 0.25 * carry @ carry.T)
    held_out = [row | {"y": 99} for row in FUTURE]
    close(drawn(mcmcc, "--continue", rows=held_out, without=()), got)
    close(
        drawn(mcmcc, "--continue", "--contrast", "tv=0,1", rows=FUTURE), np.outer(carry.sum(1), b)
    )


WALKS = {
    "centred": model(
        "y ~ normal(level, 0.4);",
        "vector[N] level; level[1] ~ normal(0, 5); level[2:] ~ normal(level[:N - 1], 0.3);",
    ),
    "non-centred": model(
        "y ~ normal(level, 0.4);",
        "first ~ normal(0, 5); z[N - 1] ~ normal(0, 1);"
        "level = first + append_row(0, 0.3 * cumulative_sum(z));",
    ),
    "differences": STAN
    + """parameters { vector[N] level; } model { level[1] ~ normal(0, 5);
         level[2:] - level[:N - 1] ~ normal(0, 0.3); y ~ normal(level, 0.4); }""",
    "stan": STAN
    + """parameters { vector[N] level; } model { level[1] ~ normal(0, 5);
         for (t in 2:N) level[t] ~ normal(level[t - 1], 0.3); y ~ normal(level, 0.4); }""",
}


@pytest.mark.once
@pytest.mark.parametrize("case", WALKS)
def test_a_hidden_walk_matches_the_kalman_filter(mcmcc, case):
    fit(mcmcc, WALKS[case], ROWS, LONG, name_of(WALKS[case]))
    mean, variance = 0, 25 - 0.09
    for y in Y:
        variance += 0.09
        gain = variance / (variance + 0.16)
        mean, variance = mean + gain * (y - mean), variance * (1 - gain)
    ahead = variance + 0.09 * (1 + np.minimum.outer(range(M), range(M)))
    agrees(drawn(mcmcc, "--continue", rows=FUTURE), [mean] * M, ahead + 0.16 * np.eye(M), 1000)
    agrees(drawn(mcmcc, "--continue", "--expected", rows=FUTURE), [mean] * M, ahead, 1000)


def test_a_count_series_and_new_levels_run_on(mcmcc):
    text = """data { factor week; column int y; }
        priors { vector[week] a; a[1] ~ normal(1, 1); a[2:] ~ normal(a[:size(a) - 1] + 1, 1e-4); }
        likelihood { for (t in 2:size(y)) y[t] ~ poisson(a[week[t]] + 1e-9 * y[t - 1]); }"""
    rows = [{"week": f"w{t // 2}", "y": t} for t in range(6)]
    last = vector(fit(mcmcc, text.replace("1e-4", "0.01"), rows), "a")[-1]
    new = [{"week": week} for week in ("w2", "w3", "w3", "w4")]
    got = drawn(mcmcc, "--continue", "--new-levels", "--expected", rows=new)
    np.testing.assert_allclose(got, last + np.c_[[0, 1, 1, 2]], atol=0.08)


def kernel(a, b):
    return 4 * np.exp(-0.5 * np.subtract.outer(a, b) ** 2)


def posterior(at, known=slice(None)):
    """Of the process, less the mean of its prior."""
    x = TV[:N][known]
    gain = np.linalg.solve(kernel(x, x) + 0.09 * np.eye(len(x)), kernel(x, at)).T
    return gain, kernel(at, at) - gain @ kernel(x, at)


COVARIANCE = "add_diag(gp_exp_quad_cov(to_array_1d(tv), 2, 1), 0.09)"
PROCESSES = {
    "covariance": model(f"y ~ multi_normal(rep_vector(b, N), {COVARIANCE});"),
    "precision": model(f"y ~ multi_normal_prec(rep_vector(b, N), inverse_spd({COVARIANCE}));"),
    "stan, cholesky": STAN
    + """parameters { real b; } model { matrix[N, N] K;
         for (i in 1:N) for (j in 1:N) K[i, j] = 4 * exp(-0.5 * square(tv[i] - tv[j]));
         for (i in 1:N) K[i, i] += 0.09;
         b ~ normal(0, 1); y ~ multi_normal_cholesky(rep_vector(b, N), cholesky_decompose(K)); }""",
}


@pytest.mark.once
@pytest.mark.parametrize("case", PROCESSES)
def test_a_multivariate_normal_outcome_matches_the_gaussian_process(mcmcc, case):
    b = fit(mcmcc, PROCESSES[case], ROWS, LONG, name_of(PROCESSES[case]))["b"]
    at = np.array([0.5, 3, 6, 9])
    gain, covariance = posterior(at)
    mean, new = b + gain @ (Y[:, None] - b), [{"tv": x} for x in at]
    agrees(drawn(mcmcc, rows=new), mean, covariance + 0.09 * np.eye(4))
    agrees(drawn(mcmcc, "--expected", rows=new), mean, covariance)
    gain, covariance = posterior(TV[:N])
    mean = b + gain @ (Y[:, None] - b)
    agrees(drawn(mcmcc), mean, covariance + 0.09 * np.eye(N))
    agrees(drawn(mcmcc, "--expected")[:2], mean[:2], covariance[:2, :2])


def test_a_gaussian_process_does_not_take_up_what_is_left_out(mcmcc):
    b = fit(mcmcc, PROCESSES["covariance"], ROWS, QUICK)["b"]
    for rows in (None, FUTURE):
        whole = drawn(mcmcc, "--expected", rows=rows)
        close(drawn(mcmcc, "--expected", "--without", "b", rows=rows), whole - b)


@pytest.mark.once
def test_blanks_of_a_multivariate_normal_outcome_are_given_the_rest(mcmcc):
    rows = [row | {"y": ""} if i in (2, 7) else row for i, row in enumerate(ROWS)]
    b = fit(mcmcc, PROCESSES["covariance"], rows, LONG)["b"]
    known = ~np.isin(range(N), (2, 7))
    gain, covariance = posterior(TV[[2, 7]], known)
    mean = b + gain @ (Y[known, None] - b)
    agrees(drawn(mcmcc)[~known], mean, covariance + 0.09 * np.eye(2), 700)
    agrees(drawn(mcmcc, "--expected")[~known], mean, covariance, 700)


def test_errors_that_go_by_position_are_predicted_from_the_other_rows(mcmcc):
    text = model(
        "matrix[N, N] S; for (i in 1:N) for (j in 1:N) S[i, j] = r ^ abs(i - j);"
        "y ~ multi_normal(b * tv, S);"
    )
    d = fit(mcmcc, text, ROWS)
    b, r = d["b"], d["r"]
    errors = Y[:, None] - np.outer(TV[:N], b)
    want = np.outer(TV[N:], b) + r ** np.c_[1 : M + 1] * errors[-1]
    close(drawn(mcmcc, "--continue", "--expected", rows=FUTURE), want)
    between = np.outer(TV[1 : N - 1], b) + r / (1 + r * r) * (errors[:-2] + errors[2:])
    close(drawn(mcmcc, "--expected")[1:-1], between)
    close(drawn(mcmcc, "--contrast", "tv=0,2", "--average"), [2 * b])


@pytest.mark.parametrize("process", ["smooth(t, 1, 1)", "ar1(t, r, 1)"])
def test_a_process_goes_with_a_recurrence(mcmcc, process):
    text = model("y ~ normal(f + b * cumulative_sum(tv), 1);", f"f ~ {process};")
    rows = [row | {"t": t} for t, row in enumerate(ROWS)]
    d = fit(mcmcc, text.replace("column real y;", "column real y; column real t;"), rows)
    f, carried = vector(d, "f"), np.outer(TV.cumsum(), d["b"])
    again = [row | {"t": t} for t, row in enumerate(FUTURE)]
    close(drawn(mcmcc, "--continue", "--expected", rows=again), f[:M] + carried[N:])
    close(drawn(mcmcc, "--expected", "--replace", f"t = {N - 1} - t"), f[::-1] + carried[:N])
    later = ["--replace", "t = t + 50", "--without", "f"]
    close(drawn(mcmcc, "--continue", "--expected", *later, rows=again), carried[N:])


def test_a_change_moves_a_centred_state_as_it_would_a_non_centred_one(mcmcc):
    priors = """vector[N] v; vector[N] s; v[1] ~ normal(0, 1); s[1] ~ normal(0, 1);
        for (t in 2:N) v[t] ~ student_t(4, r * v[t - 1] + b * tv[t], 1);
        s[2:] ~ normal(s[:N - 1] + v[2:], 1);"""
    d = fit(mcmcc, model("y ~ normal(s, 1);", priors), ROWS)
    push = d["b"] * adstock(np.r_[0, TV[1:N]], d["r"]).cumsum(0)
    close(drawn(mcmcc, "--expected", "--replace", "tv = 2 * tv"), vector(d, "s") + push)


def test_a_change_to_a_column_of_levels_moves_their_effects(mcmcc):
    text = """data { factor g; column real size by g; column real y; }
        priors { b ~ normal(0, 1); u[g] ~ normal(b * (size - mean(size)), 1); }
        likelihood { y ~ normal(u[g], 1); }"""
    d = fit(mcmcc, text, [{"g": "ab"[i % 2], "size": i % 2, "y": y} for i, y in enumerate(Y)])
    close(drawn(mcmcc, "--contrast", "size=0,3", "--average"), [3 * d["b"]])


STATE = "vector[N] s; s ~ gamma(2, tv);"
BASIS = "L = cholesky_decompose(" + COVARIANCE + ");"
REFUSALS = [
    (
        model("y ~ normal(b * linspaced_vector(N, 0, 1), 1);"),
        "would change the distribution of y[2]",
    ),
    (model("y ~ normal(b * reverse(tv), 1);"), "would change the distribution of y[1]"),
    (model("y ~ normal(s, 1);", "ordered[N] s ~ normal(0, 1);"), "ties its elements together"),
    (model("y ~ normal(b * e, 1);", prepared="e = normal_rng(tv, 1);"), "this random draw"),
    (model("y ~ normal(s, 1);", STATE), "acts through this prior"),
    (model("y ~ normal(L * z, 1);", "z[N] ~ normal(0, 1);", BASIS), "this factorises a matrix"),
    (PROCESSES["covariance"], "this covariance reads 'tv'"),
]


@pytest.mark.parametrize(("text", "reason"), REFUSALS, ids=[reason for _, reason in REFUSALS])
def test_what_the_fit_cannot_answer_is_refused(mcmcc, text, reason):
    fit(mcmcc, text, ROWS, QUICK)
    asked = [mcmcc.write("new.csv", as_csv(FUTURE)), "--continue"]
    if reason.startswith(("acts", "this factorises", "this covariance")):
        assert predict(mcmcc, *asked)["y"]["mean"].shape == (M,)
        asked = ["--replace", "tv = tv + 1"]
    assert reason in mcmcc("predict", "m.fit", *asked, status=1).stderr


def test_a_state_that_only_drives_another_is_left_out_of_forecasts_alone(mcmcc):
    states = """vector[N] v; v[1] ~ normal(0, 1); v[2:] ~ normal(v[:N - 1], 1);
        vector[N] a; a[1] ~ normal(0, 1); a[2:] ~ normal(a[:N - 1] + v[:N - 1], 1e-3);"""
    d = fit(mcmcc, model("y ~ normal(a, 1);", states), ROWS, QUICK)
    assert "change nothing" in mcmcc("predict", "m.fit", "--without", "v", status=1).stderr
    level = drawn(mcmcc, "--continue", "--expected", "--without", "v", rows=FUTURE)
    assert np.abs(level - d[f"a.{N}"]).max() < 0.02


PANEL = """data { factor shop; column real y; } priors { u[shop] ~ normal(0, 1); }
    likelihood { N = size(y); %s }"""
NEIGHBOURS = "for (i in 2:N) if (shop[i] == shop[i - 1]) y[i] ~ normal(y[i - 1], 1);"
LATEST = """last = u; for (i in 1:N) { y[i] ~ normal(last[shop[i]], 1); last[shop[i]] = y[i]; }"""


def test_a_panel_runs_on_only_from_each_series_own_past(mcmcc):
    rows = [row | {"shop": "ABC"[i // 4]} for i, row in enumerate(ROWS)]
    asked = ["predict", "m.fit", mcmcc.write("shops.csv", "shop\nC\nA\n"), "--continue"]
    fit(mcmcc, PANEL % NEIGHBOURS, rows, [*QUICK, "--force"])
    assert "new row 2 follows those of another" in mcmcc(*asked, status=1).stderr
    close(drawn(mcmcc, "--continue", "--expected", rows=[{"shop": "C"}]), Y[-1])
    lag = "y[2:] ~ normal(u[shop[2:]] + y[:N - 1], 1);"
    fit(mcmcc, PANEL % lag, rows, [*QUICK, "--force", "--out", "m.fit"])
    assert "sorted by 'shop'" in mcmcc(*asked, status=None).stderr
    fit(mcmcc, PANEL % LATEST, rows, [*QUICK, "--force", "--out", "m.fit"])
    assert "sorted by" not in mcmcc(*asked, status=None).stderr
    close(predict(mcmcc, *asked[2:], "--expected")["y"]["mean"], Y[[11, 3]])
