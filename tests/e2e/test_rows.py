"""Rows, levels and blanks: what may be dropped, paired or imputed."""

import json

import numpy as np
import pytest
from scipy import interpolate, stats

TABLE = """g,k,x,gappy,y,n
B,0,1.0,1.0,2.0,1
A,1,2.0,,2.5,2
C,2,3.5,3.5,4.0,3
A,0,0.5,0.5,1.0,1
B,1,1.5,1.5,0.3,2
C,2,2.5,2.5,3.0,3
"""
X = np.array([1, 2, 3.5, 0.5, 1.5, 2.5])
Y = np.array([2, 2.5, 4, 1, 0.3, 3])
KEPT = np.arange(6) != 1
FUNCTIONS = """functions {
  vector lag(vector v) { return append_row(0, v[1:rows(v) - 1]); }
  real at(vector v, int i) { return v[i]; }
  real before(vector v, int i) { return i > 1 ? v[i - 1] : 0; }
  vector scaled(vector v, real a) {
    vector[rows(v)] out;
    for (i in 1:rows(v)) out[i] = a * v[i];
    return out;
  }
}"""


def files(mcmcc, data, likelihood, priors="a ~ normal(0, 1);"):
    model = f"{FUNCTIONS} data {{ {data} }} priors {{ {priors} }} likelihood {{ {likelihood} }}"
    return [mcmcc.write("m.model", model), mcmcc.write("d.csv", TABLE)]


def density(mcmcc, paths, point, *options):
    return mcmcc.json("logp", *paths, "--at", mcmcc.write("at.json", point), *options)["lp"]


GAPPY = "int N; vector[N] y; column real gappy; column int n; int K; vector[K] w;"
DROP = ["--drop-missing", "--set", "K=1", "--set", "w=[1]"]


@pytest.mark.parametrize(
    "likelihood",
    [
        "for (i in 2:N) y[i] ~ normal(gappy[i - 1], 1);",
        "for (i in 2:N) { j = i - 1; y[i] ~ normal(gappy[j], 1); }",
        "m = 0.0; for (i in 1:N) { m = a * m + gappy[i]; y[i] ~ normal(m, 1); }",
        "m = 0.0; for (v in gappy) { v ~ normal(m, 1); m = a * v; }",
        "m = 0.0; for (i in 1:N) { m += gappy[i]; y[i] ~ normal(m, 1); }",
        "m = 0.0; for (i in 1:N) { if (n[i] > 1) m = gappy[i]; y[i] ~ normal(m, 1); }",
        "m = zeros_vector(3); for (i in 1:N) { y[i] ~ normal(m[n[i]], 1); m[n[i]] = gappy[i]; }",
        "m = zeros_vector(K); for (i in 1:N) { j = min(n[i], K); y[i] ~ normal(m[j], 1); "
        "m[j] = gappy[i]; }",
        "for (k in 1:K) { m = w[k]; for (i in 1:N) { y[i] ~ normal(m, 1); m = gappy[i]; } }",
        "m = zeros_vector(3); for (i in 1:N) { m[n[i]] = gappy[i]; y[i] ~ normal(m[1], 1); }",
        "for (i in 1:N) for (j in 1:N) y[i] ~ normal(gappy[j], 1);",
        "for (i in 1:N) y[i] ~ normal(a * i + gappy[i], 1);",
        "for (i in 1:N) { if (gappy[i] > 3) break; y[i] ~ normal(a, 1); }",
        "for (i in 1:N) y[i] ~ normal(before(gappy, i), 1);",
        "y ~ normal(a * linspaced_vector(N, 1, N) + gappy, 1);",
        "y ~ normal(lag(gappy), 1);",
        "y ~ normal(reverse(gappy), 1);",
        "y ~ normal(cumulative_sum(a * gappy), 1);",
        "y ~ normal(gappy[n], 1);",
        "tail(y, 3) ~ normal(head(gappy, 3), 1);",
        "y[3] ~ normal(gappy[3], 1);",
        "y ~ multi_normal(gappy, identity_matrix(N));",
        "target += dot_product(gappy, linspaced_vector(N, 1, N));",
        "y ~ normal_id_glm(append_col(gappy, y), linspaced_vector(N, 1, N), [a, 0]', 1);",
        "target += sum(append_col(gappy', a) .* append_col(a, gappy'));",
        "m = w; for (i in 1:N) for (k in 1:K) { y[i] ~ normal(m[k], 1); m[k] = gappy[i]; }",
    ],
)
def test_coupled_rows_are_never_dropped(mcmcc, likelihood):
    refused = mcmcc("check", *files(mcmcc, GAPPY, likelihood), *DROP, status=1)
    assert "cannot leave the row out" in refused.stderr
    assert "note: the rows' order matters here" in refused.stderr


@pytest.mark.parametrize(
    "likelihood",
    [
        "y ~ normal(a * gappy, 1);",
        "for (k in 1:K) for (i in 1:size(gappy)) y[i] ~ normal(a * w[k] * gappy[i], 1);",
        "y[1:N] ~ normal(scaled(gappy, a), 1);",
        "for (i in 1:N) y[i] ~ normal(a * at(gappy, i), 1);",
        "real m; for (i in 1:N) { m = a * gappy[i]; y[i] ~ normal(m, 1); }",
        "real m; for (i in 1:N) { if (n[i]) m = gappy[i]; else m = 0; y[i] ~ normal(a * m, 1); }",
        "t = 0.0; for (i in 1:N) t += normal_lpdf(y[i] | a * gappy[i], 1); target += t;",
        "m = rep_vector(0, N); m += a * (gappy - mean(gappy)); y ~ normal(m + a * mean(gappy), 1);",
    ],
)
def test_independent_rows_are_dropped(mcmcc, likelihood):
    expected = stats.norm.logpdf([0.7, *(Y - 0.7 * X)[KEPT]]).sum()
    paths = files(mcmcc, GAPPY, likelihood)
    assert density(mcmcc, paths, [0.7], *DROP) == pytest.approx(expected)


@pytest.mark.parametrize(
    "likelihood",
    [
        "y ~ normal(append_col(x, x) * [a, 0]', 1);",
        "y ~ normal([a, 0] * append_col(x, x)', 1);",
        "y ~ normal([a, 0] * [x', x'], 1);",
        "y[1:N] ~ normal(zeros_vector(N) + col(rep_matrix(a * x, 2), 2), 1);",
        "y ~ normal(col(diag_pre_multiply(x, rep_matrix(a, N, 2)), 1), 1);",
        "y ~ normal_id_glm(append_col(x, x), zeros_vector(N), [a, 0]', ones_vector(N));",
        "matrix[2, N] M; for (i in 1:N) M[:, i] = [a * x[i], 0]'; y ~ normal(M[1], 1);",
        "array[N] vector[1] m; for (i in 1:N) m[i, 1] = a * x[i] - y[i];"
        "target += multi_normal_lpdf(m | [0]', [[1]]);",
    ],
)
def test_dropping_sharding_and_predicting_agree_on_what_is_row_wise(mcmcc, likelihood):
    data = "int N; vector[N] y; column real x;"
    paths = files(mcmcc, data, likelihood)
    assert density(mcmcc, paths, [0.7], "--shard") == pytest.approx(
        stats.norm.logpdf([0.7, *(Y - 0.7 * X)]).sum()
    )
    if "~" in likelihood:
        mcmcc("fit", *paths, "--chains", 1, "--warmup", 20, "--draws", 10, status=None)
        new = mcmcc.write("new.csv", "x\n-4\n9\n")
        done = mcmcc("predict", "m.fit", new, "--expected", "--json", status=None)
        slope = np.mean(mcmcc.draws("m.fit")["a"])
        assert json.loads(done.stdout)["outcomes"]["y"]["mean"] == pytest.approx(
            [-4 * slope, 9 * slope]
        )
    paths = files(mcmcc, data.replace(" x;", ' x from "gappy";'), likelihood)
    assert density(mcmcc, paths, [0.7], "--drop-missing") == pytest.approx(
        stats.norm.logpdf([0.7, *(Y - 0.7 * X)[KEPT]]).sum()
    )


@pytest.mark.parametrize(
    "likelihood",
    [
        "y ~ normal(z, 1);",
        "for (i in 1:size(y)) y[i] ~ normal(z[i], 1);",
        "vector[6] w; w = z; y ~ normal(w, 1);",
        "y ~ normal(scaled(z, a), 1);",
        "target += dot_product(y, z);",
    ],
)
def test_tables_never_pair_by_position(mcmcc, likelihood):
    paths = files(mcmcc, "column real y; column real z;", likelihood)
    other = mcmcc.write("other.csv", "z\n1\n2\n3\n4\n5\n6\n")
    assert "different tables" in mcmcc("check", *paths, other, status=1).stderr


@pytest.mark.parametrize(
    ("likelihood", "cause"),
    [
        ("y ~ normal(b, 1);", "would pair by position with the rows"),
        ("y ~ normal(x[g], 1);", "would pair by position with the rows"),
        ("for (i in 1:size(y)) y[i] ~ normal(b[i], 1);", "would pair by position with the rows"),
        ("y ~ normal((b + c)[g], 1);", "cannot pair by position with the levels"),
        ("b ~ normal(c, 1);", "cannot pair by position with the levels"),
        ("g ~ categorical(softmax(c));", "the categories are the levels of 'k'"),
        ("g ~ categorical_logit(append_row(b, 0));", "needs 3 categories, not 4"),
        ("k ~ ordered_logistic(x, [1, 2, 3]' + b[1]);", "needs 2 cut points, not 3"),
    ],
)
def test_levels_never_pair_with_other_things(mcmcc, likelihood, cause):
    data = "factor g; factor k; column real x; column real y;"
    paths = files(mcmcc, data, likelihood, "b[g] ~ normal(0, 1); c[k] ~ normal(0, 1);")
    assert cause in mcmcc("check", *paths, status=1).stderr


def test_a_position_that_looks_like_a_label_draws_a_warning(mcmcc):
    for index, warns in [("2", True), ('"2"', False)]:
        paths = files(mcmcc, "factor k;", "", f"c[k] ~ normal(0, 1); d = c[{index}];")
        assert ('has the label "1"' in mcmcc("check", *paths).stderr) == warns


def test_imputed_cells_move_neither_scale_nor_knots(mcmcc):
    line = "gappy ~ normal(0, 1); y ~ normal(standardize(gappy) + bspline(gappy, 5)[:, 2], 1);"
    paths = files(mcmcc, "column real gappy; column real y;", line, "")
    present, filled = X[KEPT], np.where(KEPT, X, 3.0)
    knots = np.quantile(present, [0] * 4 + [0.5] + [1] * 4)
    basis = interpolate.BSpline.design_matrix(filled, knots, 3).toarray()
    mean = (filled - present.mean()) / present.std(ddof=1) + basis[:, 1]
    expected = stats.norm.logpdf([*filled, *(Y - mean)]).sum()
    assert density(mcmcc, paths, [3.0]) == pytest.approx(expected)


@pytest.mark.parametrize(
    "line",
    [
        "gappy ~ normal(a, 1) T[0, ];",
        "gappy[1] ~ gamma(1, 1); for (i in 2:6) gappy[i] ~ lognormal(a, 1);",
    ],
)
def test_an_imputed_cell_keeps_to_its_support(mcmcc, line):
    paths = files(mcmcc, "column real gappy; column real y;", line + "y ~ normal(gappy, 1);")
    assert "positive" in mcmcc("check", *paths).stdout


@pytest.mark.parametrize("law", ["hurdle(0.2, gamma(1, 1))", "left_censored(normal(a, 1), y > 2)"])
def test_a_point_mass_is_never_imputed(mcmcc, law):
    line = f"gappy ~ {law}; y ~ normal(gappy, 1);"
    paths = files(mcmcc, "column real gappy; column real y;", line)
    assert "the cell is blank" in mcmcc("check", *paths, status=1).stderr


def test_data_outside_its_truncation_is_found_by_row(mcmcc):
    paths = files(mcmcc, "column real y;", "y ~ normal(a, 1) T[0.5, ];")
    message = mcmcc("check", *paths, status=1).stderr
    assert "at least 0.5, where it is truncated, but it is 0.3" in message
    assert "row 6, column 'y'" in message


@pytest.mark.parametrize(
    ("labels", "message"), [("7\n7.0\n", "be separate levels"), ("A\nNaN\n", "--missing 'NaN'")]
)
def test_a_doubtful_label_is_refused(mcmcc, labels, message):
    model = mcmcc.write("m.model", "data { factor g; } priors { b[g] ~ normal(0, 1); }")
    assert message in mcmcc("check", model, mcmcc.write("d.csv", "g\n" + labels), status=1).stderr


@pytest.mark.parametrize(
    ("first", "second", "is_doubtful"),
    [
        ("Jos\u00e9", "Jose\u0301", True),
        ("Vi\u1ec7t", "Vie\u0323\u0302t", True),
        ("M\u00fcller", "M\u00f6ller", False),
        ("Mu\u0308ller", "Mo\u0308ller", False),
        ("Jose", "Jose\u0301", False),
    ],
)
def test_two_encodings_of_an_accent_are_refused(mcmcc, first, second, is_doubtful):
    model = mcmcc.write("m.model", "data { factor g; } priors { b[g] ~ normal(0, 1); }")
    table = mcmcc.write("d.csv", f"g\n{first}\n{second}\n")
    edges = mcmcc.write("e.csv", f"from,to\n{first},{second}\n")
    for words in (["check", model, table], ["markov", edges, "--edges"]):
        done = mcmcc(*words, status=int(is_doubtful))
        assert ("encoded differently" in done.stderr) == is_doubtful


def test_a_parameter_that_nothing_reads_draws_a_warning(mcmcc):
    paths = files(mcmcc, "column real y;", "y ~ normal(0, 1);")
    assert "'a' is never used" in mcmcc("check", *paths).stderr
