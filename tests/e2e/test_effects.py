"""Contrasts, averages and changed columns, against NumPy on the same draws."""

import csv
import io

import numpy as np
import pytest
from scipy.special import expit
from test_predict import as_csv, fit, predict

RNG = np.random.default_rng(20)
X = RNG.normal(1, 2, 18).round(2)
G = np.arange(18) % 3
TREAT = np.arange(18) % 2
ROWS = [
    {"g": ["01", "B", "c d"][g], "x": x, "treat": treat, "y": int(y)}
    for g, x, treat, y in zip(G, X, TREAT, RNG.random(18) < 0.5, strict=True)
]
CENSUS = [row | {"state": "NA" if i < 7 else "007", "people": i + 1} for i, row in enumerate(ROWS)]
LOGISTIC = """
data { factor g; column real x; column int<lower=0, upper=1> treat; column int y; }
priors { m ~ normal(0, 1); tau ~ half_normal(1); u[g] ~ normal(m, tau); b[2] ~ normal(0, 1); }
likelihood { y ~ bernoulli_logit(u[g] + b[1] * standardize(x) + b[2] * treat); }"""


def vector(draws, name):
    return np.array([values for key, values in draws.items() if key.startswith(name + ".")])


def chance(draws, x=X, treat=TREAT, u=None, g=G):
    """By row and draw."""
    b, z = vector(draws, "b"), (x - X.mean()) / X.std(ddof=1)
    u = vector(draws, "u")[g] if u is None else u
    return expit(u + np.outer(z, b[0]) + np.outer(treat + 0 * z, b[1]))


def drawn(mcmcc, *options, **keywords):
    return predict(mcmcc, "--draws", *options, **keywords)["y"]["draws"]


def table(mcmcc, *options):
    return list(
        csv.DictReader(io.StringIO(mcmcc("predict", "m.fit", *options, status=None).stdout))
    )


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("rows", [None, ROWS], ids=["fitted", "new"])
def test_changes_keep_the_fitted_centre_and_scale(mcmcc, rows):
    d = fit(mcmcc, LOGISTIC, ROWS)
    close(
        drawn(mcmcc, "--expected", "--replace", "x = x * 2 + treat", rows=rows),
        chance(d, X * 2 + TREAT),
    )
    effect = chance(d, treat=1) - chance(d, treat=0)
    close(drawn(mcmcc, "--contrast", "treat=0,1", rows=rows), effect)
    close(drawn(mcmcc, "--contrast", "treat=0,1", "--average", rows=rows), [effect.mean(0)])
    close(
        drawn(mcmcc, "--contrast", "g=01,c d", rows=rows),
        chance(d, g=2 + 0 * G) - chance(d, g=0 * G),
    )
    close(drawn(mcmcc, "--contrast", "x=x,x + 1", rows=rows), chance(d, X + 1) - chance(d))
    close(drawn(mcmcc, "--expected", "--without", "u", rows=rows), chance(d, u=d["m"]))
    close(drawn(mcmcc, "--expected", "--without", "u,m", rows=rows), chance(d, u=0))


def test_the_options_combine_on_a_census_that_lacks_the_columns_they_set(mcmcc):
    d = fit(mcmcc, LOGISTIC, ROWS)
    options = ["--contrast", "treat=0,1", "--replace", "x = x - 1", "--without", "u"]
    options += ["--average-by", "state", "--weights", "people"]
    effect = chance(d, X - 1, 1, d["m"]) - chance(d, X - 1, 0, d["m"])
    people = np.arange(1, 19)
    want = [np.average(effect[part], 0, people[part]) for part in (slice(7, None), slice(7))]
    close(drawn(mcmcc, *options, rows=CENSUS, without=("y", "treat", "g")), want)
    shown = table(mcmcc, "new.csv", *options)
    assert [list(row.items())[0] for row in shown] == [("state", "007"), ("state", "NA")]
    for row, own in zip(shown, want, strict=True):
        error = own.std() / len(own) ** 0.5
        assert abs(float(row["y_mean"]) - own.mean()) < error
        assert 10.0 ** -len(row["y_mean"].partition(".")[2]) > error / 30


def test_an_average_of_draws_is_taken_within_each_draw(mcmcc):
    fit(mcmcc, LOGISTIC, ROWS)
    each = drawn(mcmcc)
    want = [each[(g == G) & (t == TREAT)].mean(0) for t in (0, 1) for g in range(3)]
    close(drawn(mcmcc, "--average-by", "treat,g"), want)
    groups = mcmcc.json("predict", "m.fit", "--average-by", "treat,g", status=None)["groups"]
    assert groups == {"treat": list("000111"), "g": ["01", "B", "c d"] * 2}
    merged = table(mcmcc, "--replace", 'g = g == "B" ? "01" : g', "--average-by", "g")
    assert [row["g"] for row in merged] == ["01", "c d"]
    assert list(table(mcmcc, "--average")[0]) == ["y_mean", "y_lower", "y_upper"]


def test_a_contrast_shares_the_draw_of_a_new_level(mcmcc):
    d = fit(
        mcmcc,
        LOGISTIC.replace("bernoulli_logit(", "normal(").replace("treat);", "treat, 1);"),
        ROWS,
    )
    new = [ROWS[0] | {"g": "new"}]
    close(drawn(mcmcc, "--contrast", "treat=0,1", "--new-levels", rows=new), [d["b.2"]])
    assert (
        table(mcmcc, "new.csv", "--new-levels", "--replace", 'g = x > 99 ? "B" : g')[0]["g"]
        == "new"
    )


def test_a_matrix_column_and_a_non_centred_effect(mcmcc):
    text = """data { factor g; column matrix X from "x", "treat"; column real y; }
        priors { tau ~ half_normal(1); z[g] ~ normal(0, 1); u = 3 + tau * z; b[2] ~ normal(0, 1); }
        likelihood { y ~ normal(u[g] + X * b, 1); }"""
    d = fit(mcmcc, text, ROWS)
    for rows in (None, ROWS):
        got = drawn(mcmcc, "--expected", "--without", "u", "--replace", "treat = x > 0", rows=rows)
        close(got, 3 + np.c_[X, X > 0] @ vector(d, "b"))
    assert [float(row["x"]) for row in table(mcmcc, "--replace", "x = x * 1.1")] == list(
        (X * 1.1).round(3)
    )


def test_a_factor_outcome_is_averaged_as_probabilities(mcmcc):
    text = """data { column real x; factor g; } priors { c[g] ~ normal(0, 1); b[g] ~ normal(0, 1); }
        likelihood { for (i in 1:size(x)) g[i] ~ categorical_logit(c + b * x[i]); }"""
    d = fit(mcmcc, text, ROWS)
    odds = np.exp(vector(d, "c") + X[:, None, None] * vector(d, "b"))
    got = predict(mcmcc, "--average", "--draws")
    close([own["draws"][0] for own in got.values()], (odds / odds.sum(1, keepdims=True)).mean(0))


ARM = np.arange(18) // 6
ARMS = [row | {"arm": "abc"[arm], "size": g + 1} for row, arm, g in zip(ROWS, ARM, G, strict=True)]
SHARED = """
data { column matrix X from "x", "arm"; column real x; factor g; column int y; %s }
priors { b[cols(X)] ~ normal(0, 1); v[%s] ~ normal(0, 1); }
likelihood { y ~ normal(X * b + v[%s] .* x, 1); }"""


@pytest.mark.parametrize("rows", [None, ARMS])
@pytest.mark.parametrize("factor", ["g", "arm", "cell"])
def test_a_change_goes_to_every_place_that_reads_its_column(mcmcc, rows, factor):
    declared = {"g": "", "arm": "factor arm;", "cell": 'factor cell from "g", "arm";'}[factor]
    d = fit(mcmcc, SHARED % (declared, factor, factor), ARMS)

    def mean(x, arm):
        level = {"g": G, "arm": arm, "cell": 3 * G + arm}[factor]
        return np.c_[x, arm == 1, arm == 2] @ vector(d, "b") + vector(d, "v")[level] * x[:, None]

    got = drawn(mcmcc, "--replace", "x = 2 * x", "--contrast", "arm=c,a", rows=rows)
    close(got, mean(2 * X, 0 * ARM) - mean(2 * X, 0 * ARM + 2))
    close(drawn(mcmcc, "--contrast", "X[, 1]=x,x + 1", rows=rows), mean(X + 1, ARM) - mean(X, ARM))
    if not rows:
        assert {row["arm"] for row in table(mcmcc, "--replace", "arm=b")} == {"b"}
        assert len(table(mcmcc, "--average-by", factor)) == (9 if factor == "cell" else 3)


def test_a_date_in_an_expression_and_a_column_of_levels(mcmcc):
    text = """data { column date day; factor g; column real size by g;
               column real x; column int y; }
        priors { b ~ normal(0, 1); } likelihood { y ~ normal(b * x .* size[g] + 0 * day, 1); }"""
    fit(mcmcc, text, [row | {"day": f"2024-01-{i + 1:02}"} for i, row in enumerate(ARMS)])
    for date in ("2024-01-05", '"2024-01-05"'):
        shown = table(mcmcc, "--replace", f"x = day > {date}", "--replace", "size = 2 * size")
        assert [int(row["x"]) for row in shown] == [0] * 5 + [1] * 13
        assert [int(row["size"]) for row in shown] == list(2 * G + 2)


def test_one_of_two_correlated_effects_is_not_left_out_with_the_other(mcmcc):
    text = """data { factor g; column real x; column int y; }
        priors { z[g] ~ std_normal(); w[g] ~ std_normal(); u = 2 * z; v = 0.6 * z + 0.8 * w; }
        likelihood { y ~ normal(u[g] + v[g] .* x, 1); }"""
    d = fit(mcmcc, text, ROWS)
    assert "'z' also acts through v" in mcmcc("predict", "m.fit", "--without", "u", status=1).stderr
    close(drawn(mcmcc, "--expected", "--without", "z"), 0.8 * vector(d, "w")[G] * X[:, None])


def test_a_mediator_that_the_rows_give_is_held_and_noted(mcmcc):
    text = """data { column int treat; column real x; column int y; }
        priors { b[2] ~ normal(0, 1); }
        likelihood { x ~ normal(b[1] * treat, 1); y ~ normal(b[2] * x + treat, 1); }"""
    d = fit(mcmcc, text, ROWS)
    asked = ["--contrast", "treat=0,1", "--outcome", "y", "--average"]
    close(drawn(mcmcc, *asked, rows=ROWS, without=["x", "y"])[0], 1 + d["b.1"] * d["b.2"])
    close(drawn(mcmcc, *asked, rows=ROWS), 1)
    for more in ([], ["--continue"]):
        done = mcmcc("predict", "m.fit", "new.csv", *asked, *more, status=None)
        assert "'x' keeps the values that the new rows give" in done.stderr


REFUSALS = [
    (["--replace", "xx = 1"], "no column 'xx'"),
    (["--replace", "x = x *"], "--replace:1:"),
    (["--replace", "x *= 2"], "write this as in"),
    (["--replace", "x = log(x)"], "this is nan for row"),
    (["--replace", "x = x[:3]"], "has a size of 3"),
    (["--replace", "treat = 0.5"], "holds whole numbers"),
    (["--replace", "treat = 2"], "must be at most 1"),
    (["--replace", "y = 1"], "would change nothing"),
    (["--contrast", "g=B,b"], "no level 'b'"),
    (["--contrast", "treat=1"], "takes two values"),
    (["--without", "tau"], "do not read 'tau'"),
    (["--without", "v"], "not a parameter"),
    (["--average-by", "state"], "fit again with --carry"),
    (["--average", "--weights", "x"], "column 'x': error: a weight must be"),
    (["--weights", "x"], "needs --average"),
    (["--continue"], "needs new data"),
]


def test_what_does_not_apply_is_refused_with_the_reason(mcmcc):
    fit(mcmcc, LOGISTIC, ROWS)
    mcmcc.write("new.csv", "g,x,treat,state\nB,1,0,East\nB,1,0,EAST\n")
    done = mcmcc("predict", "m.fit", "new.csv", "--average-by", "state", status=None)
    assert "'EAST', 'East' look alike" in done.stderr
    for options, reason in REFUSALS:
        done = mcmcc("predict", "m.fit", *options, status=None)
        assert done.returncode in (1, 2) and reason in done.stderr, (options, done.stderr)


@pytest.mark.filterwarnings("ignore")
def test_python_gives_frames(mcmcc, package):
    import pandas

    d = fit(mcmcc, LOGISTIC, ROWS)
    fitted = package.open_fit("m.fit")
    census = pandas.DataFrame(CENSUS, index=range(100, 118))
    effect = chance(d, treat=1) - chance(d, treat=0)
    for data in (census, mcmcc.write("census.csv", as_csv(CENSUS))):
        asked = {
            "contrast": {"treat": (False, np.True_)},
            "average_by": ["state"],
            "weights": "people",
        }
        frame = fitted.predict(data, **asked).to_pandas()
        assert list(frame["state"]) == ["007", "NA"]
        close(frame["y_mean"][1], np.average(effect[:7], 0, np.arange(1, 8)).mean())
        frame = fitted.predict(data, expected=True, replace={"x": "x + 1", "g": "01"}).to_pandas()
        assert list(frame) == [*census, "y_mean", "y_lower", "y_upper"]
        assert set(frame["g"]) == {"01"} and list(frame["state"]) == list(census["state"])
        close(frame[["x", "y_mean"]], np.c_[X + 1, chance(d, X + 1, g=0 * G).mean(1)])
    assert list(fitted.predict(census).to_pandas().index) == list(census.index)
    assert fitted.predict(average=True).to_pandas().shape == (1, 3)
    assert fitted.predict(census, continue_=True)["y"].mean.shape == (18,)


@pytest.mark.filterwarnings("ignore")
def test_python_keeps_the_labels_of_a_matrix(mcmcc, package):
    d = fit(mcmcc, SHARED % ("", "g", "g"), ARMS)
    frame = package.open_fit("m.fit").predict(contrast={"x": ("x", "x + 1")}).to_pandas()
    assert list(frame["arm"]) == [row["arm"] for row in ARMS]
    close(frame["y_mean"], (d["b.1"] + vector(d, "v")[G]).mean(1))


def test_a_label_with_quotes_stays_text(package):
    model = """data { factor size; column real y; } priors { u[size] ~ normal(0, 9); }
               likelihood { y ~ normal(u[size], 0.01); }"""
    sizes = ['5" pipe', '"a", (b']
    made = package.fit(model, {"size": sizes, "y": [1, 3]}, seed=1)
    assert made.predict(contrast={"size": sizes}, average=True)["y"].mean == pytest.approx(2, 0.01)
