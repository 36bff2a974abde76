"""`loo` by refitting, against closed forms and separate fits."""

import signal
import subprocess

import numpy as np
import pytest
from scipy import special, stats

RANDOM = np.random.default_rng(7)
X, NOISE = RANDOM.normal(size=(2, 12)).round(3)
GROUPS = np.repeat(np.arange(4), 3)
LABELS = [f"g{g}" for g in GROUPS]
SAME = (GROUPS[:, None] == GROUPS) * 1.0
STEPS = np.arange(12)
MEAN = "data { column real y; } priors { m ~ normal(0, 5); } likelihood { y ~ normal(m, 1); }"
STAN = "data { int N; vector[N] y; } %s parameters { real m; } model { m ~ normal(0, 5); %s }"
ROW = "normal_lpdf(y[n] | m, 1)"
# A row's Monte Carlo error is about 0.015 at most, apart from an outlier's.
TOLERANCE = 0.06


def table(mcmcc, name, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return mcmcc.write(name, "".join(",".join(map(str, row)) + "\n" for row in rows))


def fit(mcmcc, model, *options, out="a", **columns):
    source = mcmcc.write(f"{out}.stan" if "parameters" in model else f"{out}.model", model)
    mcmcc("fit", source, table(mcmcc, f"{out}.csv", **columns), "--seed", 1, "--out", out, *options)
    return out


def score(mcmcc, *options, status=0):
    return mcmcc.json("loo", "a", *options, status=status)["fits"][0]


def conditional(density, y, scored, blank=()):
    """log p(y[scored] | all the others but the blank ones), from the density of any rows."""
    given = [i for i in range(len(y)) if i not in scored and i not in blank]
    both = given + list(scored)
    return density(y, both) - density(y, given)


def normal(covariance):
    return lambda y, rows: stats.multivariate_normal.logpdf(
        y[rows], cov=covariance[np.ix_(rows, rows)]
    )


def each_row(density, y):
    return [conditional(density, y, [i]) for i in range(len(y))]


def by_folds(found, density, y):
    folds = {found["row_places"][i]: each["rows"] for each in found["refits"] for i in each["rows"]}
    places = np.array(found["row_places"])
    return [conditional(density, y, [i], places[folds[i]]) for i in places]


def by_groups(density, y):
    return [conditional(density, y, np.flatnonzero(g == GROUPS)) for g in range(4)]


def future(density, y, count):
    return [conditional(density, y, [i], range(i, 12)) for i in range(12 - count, 12)]


def test_an_outlier_is_refitted_within_the_budget(mcmcc):
    y = np.r_[X[:7], 14]
    fit(mcmcc, MEAN, y=y)
    found = score(mcmcc)
    (refit,) = found["refits"]
    assert refit["rows"] == [7] and refit["trusted"] and refit["mcse"] == found["row_mcse"][7] < 0.1
    exact = each_row(normal(25 + np.eye(8)), y)
    assert found["row_elpd"][7] == pytest.approx(exact[7], abs=4 * refit["mcse"])
    assert not found["high_k_rows"] and found == score(mcmcc, "--threads", 1)
    assert "for 1 row with a high k" in mcmcc("loo", "a").stdout
    assert score(mcmcc, "--refits", 0, status=3)["high_k_rows"][0]["index"] == 7
    assert "Monte Carlo error is above" in mcmcc("loo", "a", "--refits", 1, status=3).stdout


@pytest.mark.parametrize(
    "model",
    [
        MEAN,
        STAN % ("", "target += normal_lpdf(y | m, 1);"),
        STAN % ("", "y ~ normal_id_glm(rep_matrix(1, N, 1), 0, [m]', 1);"),
        STAN % ("", f"for (n in 1:N) target += log_mix(0.5, {ROW}, {ROW});"),
        STAN % ("", f"real sum = 0; for (n in 1:N) sum += {ROW}; target += sum;"),
        "functions { real rows_lp(vector y, real m) { y ~ normal(m, 1); return m; } }"
        + STAN % ("", "real unused = rows_lp(y, m);"),
        MEAN.replace(
            "y ~ normal(m, 1)", "y ~ multi_normal(rep_vector(m, 12), identity_matrix(12))"
        ),
    ],
    ids=["tilde", "target", "glm", "loop", "sum", "function", "joint"],
)
@pytest.mark.once
def test_folds_and_the_future(mcmcc, model):
    fit(mcmcc, model, y=X)
    density = normal(25 + np.eye(12))
    found = score(mcmcc, "--kfold", 3)
    assert sorted(len(each["rows"]) for each in found["refits"]) == [4, 4, 4]
    assert found["row_elpd"] == pytest.approx(by_folds(found, density, X), abs=TOLERANCE)
    found = score(mcmcc, "--future", 2)
    assert found["row_places"] == [10, 11]
    assert found["row_elpd"] == pytest.approx(future(density, X, 2), abs=TOLERANCE)


@pytest.mark.parametrize(
    ("priors", "mean", "covariance"),
    [
        ("u[g] ~ normal(m, 2);", "u[g]", 4 * SAME),
        ("u[g] ~ normal(0, 2); v[12] ~ normal(0, 1);", "m + u[g] + v", 4 * SAME + np.eye(12)),
        (
            "u[g] ~ multi_normal([m, 0]', [[4, 1], [1, 1]]);",
            "u[g, 1] + u[g, 2] .* x",
            (4 + X + X[:, None] + np.outer(X, X)) * SAME,
        ),
    ],
    ids=["intercepts", "rows too", "slopes"],
)
def test_a_group_with_precise_rows_is_a_new_level(mcmcc, priors, mean, covariance):
    y = 2 * X[GROUPS] + 0.02 * NOISE
    model = f"""data {{ factor g; column real x; column real y; }}
    priors {{ m ~ normal(0, 1); {priors} }} likelihood {{ y ~ normal({mean}, 0.02); }}"""
    fit(mcmcc, model, g=LABELS, x=X, y=y)
    found = mcmcc.json("loo", "a", "--by", "g")
    assert found["groups"] == ["g0", "g1", "g2", "g3"] and found["rows"] == 4
    exact = by_groups(normal(1 + covariance + 0.0004 * np.eye(12)), y)
    assert found["fits"][0]["row_elpd"] == pytest.approx(exact, abs=TOLERANCE)
    assert not any(each["further_refits"] for each in found["fits"][0]["refits"])


def test_nested_effects_of_counts(mcmcc):
    counts = np.array([0, 3, 1, 200, 340, 150, 20, 9, 31, 0, 0, 0])
    model = """data { factor g; column int y; }
    priors { u[g] ~ normal(2, 2); v[12] ~ normal(0, 0.5); }
    likelihood { y ~ poisson_log(u[g] + v); }"""
    fit(mcmcc, model, g=LABELS, y=counts)
    grid = np.linspace(-10, 9, 951)
    rows = stats.norm.pdf(grid[:, None], grid, 0.5) @ stats.poisson.pmf(
        counts, np.exp(grid[:, None])
    )
    exact = np.log(stats.norm.pdf(grid, 2, 2) @ (0.02 * rows).reshape(-1, 4, 3).prod(2) * 0.02)
    found = score(mcmcc, "--by", "g")
    assert found["row_elpd"] == pytest.approx(exact, abs=0.04)
    assert not any(each["further_refits"] for each in found["refits"])


LAG = "y[2:12] ~ normal(m + 0.8 * y[1:11], 1);"


@pytest.mark.parametrize(
    "model", [MEAN.replace("y ~ normal(m, 1);", LAG), STAN % ("", LAG)], ids=["model", "stan"]
)
def test_a_lag_is_integrated_out(mcmcc, model):
    """The first value is 0, and is no observation."""
    y = np.r_[0, np.cumsum(NOISE[1:])]
    fit(mcmcc, model, y=y)
    weights = np.tril(0.8 ** np.abs(STEPS[:, None] - STEPS))[:, 1:]
    covariance = weights @ (25 + np.eye(11)) @ weights.T
    covariance[0, 0] = 1
    density = normal(covariance)
    assert score(mcmcc)["row_elpd"] == pytest.approx(each_row(density, y)[1:], abs=TOLERANCE)
    found = score(mcmcc, "--kfold", 3)
    assert found["row_elpd"] == pytest.approx(by_folds(found, density, y), abs=TOLERANCE)
    found = score(mcmcc, "--future", 3)
    assert found["row_elpd"] == pytest.approx(future(density, y, 3), abs=TOLERANCE)


@pytest.mark.parametrize(
    "statement",
    [
        "p[t] ~ lognormal(m + 0.8 * log(p[t - 1]), 1)",
        "log(p[t]) ~ normal(m + 0.8 * log(p[t - 1]), 1)",
    ],
)
def test_a_lag_on_the_log_scale(mcmcc, statement):
    y = np.r_[0, np.cumsum(NOISE[1:])]
    model = "data { column real<lower=0> p; } priors { m ~ normal(0, 5); }"
    fit(mcmcc, model + f"likelihood {{ for (t in 2:12) {statement}; }}", p=np.exp(y))
    weights = np.tril(0.8 ** np.abs(STEPS[:, None] - STEPS))[:, 1:]
    covariance = weights @ (25 + np.eye(11)) @ weights.T
    covariance[0, 0] = 1
    exact = each_row(normal(covariance), y) - y
    assert score(mcmcc)["row_elpd"] == pytest.approx(exact[1:], abs=TOLERANCE)


def test_lags_of_two_outcomes_are_integrated_out_together(mcmcc):
    model = """data { column real y; column real z; } priors { m ~ normal(0, 5); }
    likelihood { for (t in 2:12) {
      y[t] ~ normal(m + 0.5 * y[t - 1] - z[t - 1] / 2, 1);
      z[t] ~ normal(m + 0.7 * y[t] + 0.3 * z[t - 1], 1); } }"""
    both = np.c_[X, NOISE] * (STEPS[:, None] > 0)
    fit(mcmcc, model, y=both[:, 0], z=both[:, 1])
    residuals = np.kron(np.eye(11), [[1, 0], [-0.7, 1]])
    residuals -= np.kron(np.eye(11, k=-1), [[0.5, -0.5], [0, 0.3]])
    weights = np.linalg.inv(residuals)
    density = normal(weights @ (25 + np.eye(22)) @ weights.T)
    exact = [conditional(density, both[1:].ravel(), [2 * t, 2 * t + 1]) for t in range(11)]
    assert score(mcmcc)["row_elpd"] == pytest.approx(exact, abs=TOLERANCE)


@pytest.mark.once
def test_a_costly_lag_takes_every_draw_only_for_uneven_rows(mcmcc):
    """The reference is a grid over the one parameter, and over the left-out value."""
    y = np.random.default_rng(3).logistic(size=300)
    for t in range(1, 300):
        y[t] += 0.5 * y[t - 1]
    model = """data { column real y; } priors { k ~ normal(0, 1); }
    likelihood { y[2:] ~ logistic(k * y[:size(y) - 1], 1); }"""
    fit(mcmcc, model, y=y)
    k, grid = np.linspace(0.2, 0.8, 41)[:, None], np.linspace(-25, 25, 101)[:, None, None]
    term = stats.logistic.logpdf
    own, has_next = term(y[1:] - k * y[:-1]), np.arange(1, 300) < 299

    def terms(value):
        return term(value - k * y[:-1]) + has_next * term(np.r_[y[2:], 0] - k * value)

    rows = terms(y[1:]) - special.logsumexp(terms(grid), axis=0, b=0.5)
    posterior = special.log_softmax(own.sum(axis=1, keepdims=True) - k**2 / 2)
    exact = -special.logsumexp(posterior - rows, axis=0)
    found = score(mcmcc)
    assert found["row_elpd"] == pytest.approx(exact, abs=TOLERANCE)
    assert 0 < found["mcse"] < 0.3
    assert found["elpd"] == pytest.approx(exact.sum(), abs=4 * found["mcse"])


def test_a_lag_of_counts_has_a_future_but_no_folds(mcmcc):
    y = np.array([2, 4, 3, 0, 1, 5, 6, 3])
    model = """data { column int y; } priors { r ~ gamma(2, 2); }
    likelihood { for (t in 2:size(y)) y[t] ~ poisson(r * (1 + y[t - 1])); }"""
    fit(mcmcc, model, y=y)
    shape, rate = 2 + np.cumsum(y[1:])[-3:-1], 2 + np.cumsum(1 + y[:-1])[-3:-1]
    exact = stats.nbinom.logpmf(y[-2:], shape, rate / (rate + 1 + y[-3:-1]))
    assert score(mcmcc, "--future", 2)["row_elpd"] == pytest.approx(exact, abs=TOLERANCE)
    assert "they are integers" in mcmcc("loo", "a", "--kfold", 2, status=1).stderr
    assert "still see it" in mcmcc("loo", "a", status=None).stderr


@pytest.mark.once
def test_a_summary_sees_only_the_other_rows(mcmcc):
    """The refit of the last row matches a separate fit without it."""
    y = np.r_[X[:5], 2.5]
    summaries = "transformed data { real centre = mean(y); real scale = variance(y) / sd(y); }"
    model = STAN % (summaries, "y ~ normal(centre + m / 100, 2 * scale);")
    fit(mcmcc, model, out="b", y=y[:5])
    fit(mcmcc, model, y=y)
    m = np.ravel(mcmcc.draws("b")["m"])
    rows = stats.norm.logpdf(y[5], y[:5].mean() + m / 100, 2 * y[:5].std(ddof=1))
    separate = special.logsumexp(rows) - np.log(len(rows))
    assert score(mcmcc, "--kfold", 6)["row_elpd"][5] == pytest.approx(separate, abs=0.01)
    fit(mcmcc, model.replace("mean(y)", "sum(y) / N"), "--force", y=y)
    assert "transformed data need them" in mcmcc("loo", "a", "--future", 1, status=1).stderr


@pytest.mark.parametrize(
    "statements",
    [
        "transformed data { z = standardize(y); } %s likelihood { z",
        "%s likelihood { standardize(y)",
    ],
    ids=["transformed data", "left side"],
)
@pytest.mark.once
def test_a_standardised_outcome_is_scored_on_its_own_scale(mcmcc, statements):
    y = 40 + 10 * X[:5]
    model = statements % "priors { m ~ normal(0, 1); }" + " ~ normal(m, 1); }"
    fit(mcmcc, "data { column real y; }" + model, y=y)
    others = np.array([np.delete(y, i) for i in range(5)])
    exact = stats.norm.logpdf(y, others.mean(1), others.std(1, ddof=1) * 1.2**0.5)
    assert score(mcmcc, "--kfold", 5)["row_elpd"] == pytest.approx(exact, abs=TOLERANCE)
    exact = np.array(each_row(normal(1 + np.eye(5)), stats.zscore(y, ddof=1))) - np.log(
        y.std(ddof=1)
    )
    assert score(mcmcc)["row_elpd"] == pytest.approx(exact, abs=TOLERANCE)
    mcmcc("loo", "a", fit(mcmcc, MEAN.replace("m, 1", "m + 40, 10"), out="b", y=y))


LOGGED = "transformed data { vector[N] z = log(y); }"
EACH = "for (n in 1:N) "


@pytest.mark.once
@pytest.mark.parametrize(
    "statement",
    [
        EACH + "if (n < 4) target += %s_lccdf(%s[n] | m, 1); else %s[n] ~ %s(m, 1);",
        EACH + "target += n * %s_lpdf(%s[n] | m, 1); // %s %s\n",
    ],
    ids=["censored", "weighted"],
)
def test_a_row_that_is_no_plain_density_takes_no_jacobian(mcmcc, statement):
    y = np.exp(X + 2)
    fit(mcmcc, STAN % (LOGGED, statement % ("normal", "z", "z", "normal")), y=y)
    fit(mcmcc, STAN % ("", statement % ("lognormal", "y", "y", "lognormal")), out="y", y=y)
    assert "cannot be ranked" in mcmcc("loo", "a", "y", status=1).stderr
    fit(mcmcc, STAN % (LOGGED, "z ~ normal(m, 1);"), out="z", y=y)
    found = {each["name"]: each["row_elpd"] for each in mcmcc.json("loo", "a", "z")["fits"]}
    assert found["z"] == pytest.approx(each_row(normal(25 + np.eye(12)), X + 2), abs=TOLERANCE)
    assert ("not comparable" in mcmcc("loo", "a", "z").stderr) == ("n *" in statement)


@pytest.mark.once
def test_a_jacobian_within_a_term_counts_once(mcmcc):
    statement = EACH + "target += normal_lpdf(z[n] | m, 1) - z[n];"
    fit(mcmcc, STAN % (LOGGED, statement), y=np.exp(X + 2))
    exact = each_row(normal(25 + np.eye(12)), X + 2) - (X + 2)
    assert score(mcmcc)["row_elpd"] == pytest.approx(exact, abs=TOLERANCE)


@pytest.mark.once
def test_left_sides_on_unlike_scales_are_not_ranked(mcmcc):
    power = "transformed data { real k = %s; }", "pow(y, k) ~ normal(m, 1);"
    part = "normal_lpdf(log(y[n]) | %s, 1)"
    programs = {
        "y": ("", "y ~ lognormal(m, 1);"),
        "log": ("", "log(y) ~ normal(m, 1);"),
        "adjusted": ("", "log(y) ~ normal(m, 1); target += -log(y);"),
        "mixed": ("", EACH + f"target += log_mix(0.9, {part % 'm'}, {part % 0});"),
        "half": (power[0] % 0.5, power[1]),
        "tenth": (power[0] % 0.1, power[1]),
    }
    for name, blocks in programs.items():
        fit(mcmcc, STAN % blocks, out=name, y=np.exp(X))
    for pair in [("log", "adjusted"), ("y", "mixed"), ("half", "tenth")]:
        assert "cannot be ranked" in mcmcc("loo", *pair, status=1).stderr


@pytest.mark.once
def test_an_outcome_gathered_from_columns_with_their_own_sizes(mcmcc):
    """brms writes a multivariate response so."""
    program = """data { int N; int M; vector[M] y; }
    transformed data { array[N] vector[1] z; for (n in 1:N) z[n] = [y[%s]]'; }
    parameters { real m; } model { m ~ normal(0, 5); z ~ multi_normal([m]', [[1]]); }"""
    data = mcmcc.write("d.json", {"N": 12, "M": 12, "y": X.tolist()})
    for name, row in {"a": "n", "reversed": "N + 1 - n"}.items():
        mcmcc("fit", mcmcc.write("m.stan", program % row), data, "--seed", 1, "--out", name)
    exact = future(normal(25 + np.eye(12)), X, 2)
    assert score(mcmcc, "--future", 2)["row_elpd"] == pytest.approx(exact, abs=TOLERANCE)
    assert "cannot be left out" in mcmcc("loo", "reversed", "--future", 2, status=1).stderr


def test_blank_rows_leave_the_rest_to_be_reduced(mcmcc):
    x, y = np.random.default_rng(1).normal(size=(2, 200)).round(3)
    model = MEAN.replace("real y;", "real y; column real x;").replace("(m, 1)", "(m * x, 1)")
    files = mcmcc.write("m.model", model), table(mcmcc, "d.csv", x=x, y=["NA", *y[1:]])
    assert "199 rows reduced" in mcmcc("check", *files).stdout
    found = mcmcc.json("logp", *files, "--at", mcmcc.write("at.json", [0.3]))
    assert found["gradient"] == pytest.approx([x[1:] @ (y - 0.3 * x)[1:] - 0.3 / 25])


@pytest.mark.once
def test_large_folds_are_exact_on_any_threads(mcmcc):
    """Their refits are short. The outlier leaves its fold imprecise, so that one runs again."""
    y = np.r_[np.random.default_rng(1).normal(size=1199).round(3), 55]
    fit(mcmcc, MEAN, y=y)
    found = score(mcmcc, "--kfold", 2, "--threads", 1)
    assert found == score(mcmcc, "--kfold", 2, "--threads", 7)
    for rows in (each["rows"] for each in found["refits"]):
        others = np.delete(y, rows)
        variance = 1 / (len(others) + 1 / 25)
        exact = stats.norm.logpdf(y[rows], others.sum() * variance, np.sqrt(1 + variance))
        misses = np.array(found["row_elpd"])[rows] - exact
        assert np.all(abs(misses) < 5 * np.array(found["row_mcse"])[rows] + 1e-3)


@pytest.mark.parametrize("family", ["multi_normal", "multi_student_t"])
def test_a_multivariate_outcome_in_closed_form(mcmcc, family):
    covariance = np.exp(-0.5 * (X[:, None] - X) ** 2) + 0.1 * np.eye(12)
    y = np.linalg.cholesky(covariance) @ NOISE
    model = f"""data {{ factor g; column real x; column real y; }} priors {{ m ~ normal(0, 1e-6); }}
    likelihood {{ y ~ {family}({"3, " * (family != "multi_normal")}rep_vector(m, 12),
                               add_diag(gp_exp_quad_cov(x, 1, 1), 0.1)); }}"""
    fit(mcmcc, model, g=LABELS, x=X, y=y)

    def student(y, rows):
        return stats.multivariate_t.logpdf(y[rows], shape=covariance[np.ix_(rows, rows)], df=3)

    density = normal(covariance) if family == "multi_normal" else student
    found = score(mcmcc)
    assert not found["refits"] and found["row_elpd"] == pytest.approx(
        each_row(density, y), abs=1e-4
    )
    assert score(mcmcc, "--by", "g")["row_elpd"] == pytest.approx(by_groups(density, y), abs=1e-4)


def test_one_outcome_of_two(mcmcc):
    model = """data { column real x; column real y; } priors { m ~ normal(0, 5); }
    likelihood { x ~ normal(m, 1); y ~ normal(m + x, 1); }"""
    both = np.r_[X, X + NOISE]
    fit(mcmcc, model, x=X, y=both[12:])
    mixing = np.kron([[1, 0], [1, 1]], np.eye(12))
    exact = each_row(normal(mixing @ (25 + np.eye(24)) @ mixing.T), both)
    for name, rows in ("x", exact[:12]), ("y", exact[12:]):
        assert score(mcmcc, "--outcome", name)["row_elpd"] == pytest.approx(rows, abs=TOLERANCE)
    assert "did you mean 'y'" in mcmcc("loo", "a", "--outcome", "Y", status=1).stderr


def test_new_rows_with_blanks_censoring_and_a_new_level(mcmcc):
    model = """data { factor g; column real y; column int more; } priors { u[g] ~ normal(0, 2); }
    likelihood { y ~ right_censored(normal(u[g], 0.2), more); }"""
    fit(mcmcc, model, g=["a", "a"], y=[1, 1.2], more=[0, 0])
    new = table(mcmcc, "new.csv", g=["a", "a", "b", "a"], y=[1.3, "", 2, 1], more=[0, 0, 0, 1])
    found = score(mcmcc, "--data", new)
    known = stats.norm(55 / 50.25, np.sqrt(0.04 + 1 / 50.25))
    exact = [known.logpdf(1.3), stats.norm.logpdf(2, 0, 4.04**0.5), known.logsf(1)]
    assert found["row_places"] == [0, 2, 3] and found["p_loo"] is None
    assert found["row_elpd"] == pytest.approx(exact, abs=TOLERANCE)
    assert (
        "'y'"
        in mcmcc("loo", "a", "--data", table(mcmcc, "x.csv", g="a", more=[0]), status=1).stderr
    )


def test_a_new_factor_outcome_takes_the_fits_codes(mcmcc):
    model = """data { factor y in {"low", "high", "mid"}; }
    priors { p ~ dirichlet([1, 1, 1]'); } likelihood { y ~ categorical(p); }"""
    fit(mcmcc, model, y=["low"] * 5 + ["mid"] * 2)
    found = score(mcmcc, "--data", table(mcmcc, "new.csv", y=["mid", "high", "low"]))
    assert found["row_elpd"] == pytest.approx(np.log([0.3, 0.1, 0.6]), abs=TOLERANCE)


def test_fits_are_ranked_on_the_rows_that_they_share(mcmcc):
    fit(mcmcc, MEAN, y=X, g=LABELS)
    fit(mcmcc, MEAN, "--carry", "g", out="blank", y=["", *X[1:]], g=LABELS)
    fit(mcmcc, MEAN, out="deleted", y=np.delete(X, 4))
    alone = np.array(score(mcmcc)["row_elpd"])
    found = mcmcc.json("loo", "a", "blank", "deleted")
    (ours,) = (each for each in found["fits"] if each["name"] == "a")
    assert found["rows"] == 10 and ours["row_elpd"] == pytest.approx(np.delete(alone, [0, 4]))
    assert "ranked on the 11 that they share" in mcmcc("loo", "a", "blank", "--by", "g").stdout
    assert "--carry 'g'" in mcmcc("loo", "a", "--by", "g", status=1).stderr


@pytest.mark.once
def test_an_untrusted_refit_withholds_trust(mcmcc):
    """Without its only row, a group's flat prior is all that its mean has."""
    model = """data { int N; vector[N] y; array[N] int g; } parameters { vector[2] m; }
    model { y ~ normal(m[g], 1); }"""
    fit(mcmcc, model, "--max-depth", 4, y=X[:3], g=[1, 1, 2])
    found = score(mcmcc, "--future", 1, "--refits", 0, status=3)
    assert not found["refits"][0]["trusted"] and found["refits"][0]["message"]


def test_options_that_do_not_apply(mcmcc):
    fit(mcmcc, MEAN, y=X)
    for words, status, reason in [
        ("a --kfold 13", 1, "only 12"),
        ("a --kfold 1", 2, "between 2 and"),
        ("a --future 12", 1, "nothing to fit"),
        ("a --future 2 --kfold 2", 2, "in order"),
        ("a --data a.csv --by y", 2, "leaves nothing out"),
        ("a --decimal comma", 2, "--data"),
        ("a/chain-1.csv --kfold 2", 1, "needs the model"),
    ]:
        assert reason in mcmcc("loo", *words.split(), status=status).stderr


@pytest.mark.once
def test_an_interrupt_ends_the_refits(mcmcc):
    fit(mcmcc, MEAN, y=np.tile(X, 300))
    words = [mcmcc.binary, "loo", "a", "--kfold", "3600"]
    with subprocess.Popen(words, cwd=mcmcc.folder, env=mcmcc.environment) as process:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


def test_python(package):
    fit = package.fit(MEAN, {"y": X, "g": LABELS}, seed=1, carry="g")
    found = fit.loo(by="g", threads=1)
    rows = found.to_pandas(rows=True).droplevel("fit")
    exact = by_groups(normal(25 + np.eye(12)), X)
    assert list(rows.index) == LABELS[::3] and list(rows.elpd) == pytest.approx(exact, abs=0.1)
    assert found.to_pandas().elpd.item() == pytest.approx(rows.elpd.sum())
    ranked = package.loo({"ours": fit, "again": fit}, data={"y": [0.5, 1]}).to_pandas()
    exact = stats.norm.logpdf([0.5, 1], X.sum() / 12.04, np.sqrt(1 + 1 / 12.04)).sum()
    assert list(ranked.index) == ["ours", "again"]
    assert list(ranked.elpd) == pytest.approx([exact] * 2, abs=TOLERANCE)
    with pytest.raises(package.Error, match="kfold=13"):
        fit.loo(kfold=13)
