"""Predictions against exact answers, and new rows against the same rows in the fit."""

import csv
import io
import json

import numpy as np
import pytest
from scipy import stats

RNG = np.random.default_rng(5)
ROWS = [
    {"g": "ABCD"[i % 4], "h": "uv"[i % 3 % 2], "x": x, "w": w, "y": round(1 + x + w + i % 4, 2)}
    for i, (x, w) in enumerate(RNG.normal([3, 0], [2, 1], (24, 2)).round(2).tolist())
]
DATA = "data { factor g; factor h; column real x; column real w; column real y; %s }"
PRIORS = "priors { tau ~ half_normal(1); a[g] ~ normal(0, tau); b ~ normal(0, 1); %s }"
QUICK = ["--chains", 1, "--warmup", 30, "--draws", 20, "--max-depth", 3, "--sampler", "nuts"]


def as_csv(rows, without=()):
    text = io.StringIO()
    writer = csv.DictWriter(text, [k for k in rows[0] if k not in without], extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def model(likelihood, priors="", data="", prepared="", functions=""):
    return (
        f"functions {{ {functions} }}\n{DATA % data}\ntransformed data {{ {prepared} }}\n"
        f"{PRIORS % priors}\nlikelihood {{ {likelihood} }}"
    )


def fit(mcmcc, text, rows=ROWS, options=QUICK, name="m.model"):
    data = mcmcc.write("d.json", rows) if isinstance(rows, dict) else None
    data = data or mcmcc.write("d.csv", as_csv(rows))
    done = mcmcc("fit", mcmcc.write(name, text), data, "--seed", 1, *options, status=None)
    assert done.returncode in (0, 3), done.stderr
    return {name: np.ravel(chains) for name, chains in mcmcc.draws("m.fit").items()}


def predict(mcmcc, *options, rows=None, without=("y",)):
    files = [mcmcc.write("new.csv", as_csv(rows, without))] if rows else []
    done = mcmcc("predict", "m.fit", *files, *options, "--json", status=None)
    assert done.returncode in (0, 3), done.stderr
    outcomes = json.loads(done.stdout)["outcomes"]
    return {name: {k: np.array(v) for k, v in parts.items()} for name, parts in outcomes.items()}


def refusal(mcmcc, *options, rows=ROWS[:3]):
    new = mcmcc.write("new.csv", as_csv(rows, ["y"]))
    return mcmcc("predict", "m.fit", new, *options, status=1).stderr


def follows(draws, law):
    return stats.kstest(np.ravel(draws), law).pvalue > 1e-4


LEARNT = {
    "standardize and mean": model("y ~ normal(a[g] + b * standardize(x) + (w - mean(w)), 1);"),
    "prepared": model(
        "y ~ normal(a[g] + b * z, 1);",
        prepared="n = size(x); z = x - sum(x) / n; z = z / sd(z) + standardize(w * w) - x[1];",
    ),
    "running total": model(
        "for (i in 1:size(y)) y[i] ~ normal(a[g[i]] + b * (x[i] - total / size(x)), 1);",
        prepared="total = 0.0; for (i in 1:size(x)) total += x[i];",
    ),
    "group means": model(
        "y ~ normal(a[g] + b * (x - mid[g]), 1);",
        prepared="mid = rep_vector(0, levels(g)); for (i in 1:size(x)) mid[g[i]] += x[i] / 6;",
    ),
    "splines and matrices": model(
        "y ~ normal_id_glm(standardize(X), a[g] + bspline(x, 5) * s, c, 1 + square(b));",
        "s[5] ~ normal(0, 1); c[cols(X)] ~ normal(0, 1);",
        'column matrix X from "x", "w*";',
    ),
    "parameters summarised": model("e = a[g] + b * x; y ~ normal(e - mean(e) - mean(a), 1);"),
    "scratch space": model(
        "real m; vector[2] v; vector[size(x)] e;\n"
        "for (i in 1:size(x)) { if (x[i] > max(w)) m = a[g[i]]; else m = b;\n"
        "  for (k in 1:2) v[k] = k * w[i];\n e[i] = m + sum(v); }\n y ~ normal(e, 1);"
    ),
    "own function": model(
        "y ~ normal(line(x, b) + c[g, h] + a[g], 1);",
        "c[g, h] ~ normal(0, 1);",
        functions="vector line(vector v, real s) { real m = mean(v); return s * (v - m); }",
    ),
    "random preparation": model(
        "y ~ normal(a[g] + b * z, 1);", prepared="r = normal_rng(0, 1); z = x * r;"
    ),
    "censored": model("y ~ right_censored(normal(a[g] + b * standardize(x), 1), w > 0);"),
}


@pytest.mark.parametrize("name", LEARNT)
def test_a_row_is_predicted_alike_in_any_company(mcmcc, name):
    fit(mcmcc, LEARNT[name])
    fitted = predict(mcmcc, "--expected")["y"]
    assert np.ptp(fitted["mean"]) > 0.1
    without = ["y", "w"] if name == "censored" else ["y"]
    subset = [i for i, row in enumerate(ROWS) if row["g"] in "BD"]
    for chosen in [[7], RNG.permutation(len(ROWS)).tolist(), subset]:
        again = predict(mcmcc, "--expected", rows=[ROWS[i] for i in chosen], without=without)["y"]
        for part, values in fitted.items():
            assert again[part] == pytest.approx(values[chosen], rel=1e-11, abs=1e-11)


def test_expected_values_are_those_of_the_formula(mcmcc):
    draws = fit(mcmcc, LEARNT["standardize and mean"])
    x, w = (np.array([row[name] for row in ROWS]) for name in "xw")
    exact = draws["a.3"] + draws["b"] * (10 - x.mean()) / x.std(ddof=1) + 2 - w.mean()
    new = [{"g": "C", "h": "u", "x": 10, "w": 2}]
    assert predict(mcmcc, "--expected", "--draws", rows=new)["y"]["draws"][0] == pytest.approx(
        exact
    )


def test_conjugate_predictions_follow_their_exact_distribution(mcmcc):
    counts, years = [3, 0, 5, 2], [1, 0.5, 2, 1.5]
    text = """data { column int n; column real years; } priors { rate ~ gamma(2, 1); }
              likelihood { n ~ poisson(rate * years); }"""
    rows = [{"n": n, "years": t} for n, t in zip(counts, years, strict=True)]
    fit(mcmcc, text, rows, ["--sampler", "gibbs", "--draws", 5000])
    drawn = predict(mcmcc, "--draws", rows=[{"years": 3}])["n"]["draws"][0]
    law = stats.nbinom(2 + sum(counts), (1 + sum(years)) / (1 + sum(years) + 3))
    seen = np.bincount(np.minimum(drawn, 16).astype(int))
    expected = len(drawn) * np.append(law.pmf(range(16)), law.sf(15))
    assert stats.chisquare(seen, expected).pvalue > 1e-3
    summary = predict(mcmcc, "--interval", 0.8, rows=[{"years": 3}])["n"]
    assert summary["mean"][0] == pytest.approx(law.mean(), abs=4 * law.std() / len(drawn) ** 0.5)
    assert [summary["eti_lower"][0], summary["eti_upper"][0]] == list(law.interval(0.8))


@pytest.mark.parametrize("interval", [0.02, 0.5, 0.89, 0.999])
def test_the_summary_is_that_of_the_draws_on_any_threads(mcmcc, interval):
    text = """data { column real x; column real y; column int k; } priors { b ~ normal(0, 1); }
              likelihood { y ~ student_t(2, b * x, 1); k ~ poisson_log(b * x / 3); }"""
    fit(mcmcc, text, [row | {"k": 1} for row in ROWS[:17]], ["--draws", 333, "--chains", 3])
    draws = predict(mcmcc, "--draws", "--threads", 3)
    for name, summary in predict(mcmcc, "--interval", interval, "--threads", 1).items():
        ends = np.quantile(draws[name]["draws"], [(1 - interval) / 2, (1 + interval) / 2], axis=1)
        assert [*summary["eti_lower"], *summary["eti_upper"]] == pytest.approx(ends.ravel())
        assert summary["mean"] == pytest.approx(draws[name]["draws"].mean(axis=1))
    texts = [
        mcmcc("predict", "m.fit", *words, status=None).stdout
        for words in [["--threads", 1], ["--threads", 5], ["--seed", 2]]
    ]
    assert texts[0] == texts[1] != texts[2]


def test_intervals_are_exact_whatever_the_order_of_the_draws(mcmcc):
    text = "data { column real y; } priors { b ~ normal(0, 1); } likelihood { y ~ normal(b, 1); }"
    fit(mcmcc, text, options=["--chains", 1, "--draws", 4032])
    # The summary takes every 63rd draw first, so here it meets the lowest ones first.
    values = [i % 63 + i / 5000 for i in range(4032)]
    mcmcc.write("m.fit/chain-1.csv", "lp__,b\n" + "".join(f"0,{b}\n" for b in values))
    # In format 1, that file is the draws.
    record = json.loads((mcmcc.folder / "m.fit/fit.json").read_text())
    mcmcc.write("m.fit/fit.json", record | {"format_version": 1})
    summary = predict(mcmcc, "--expected")["y"]
    ends = [summary["eti_lower"][0], summary["eti_upper"][0]]
    assert ends == pytest.approx(np.quantile(values, [0.055, 0.945]))


def fit_laws(mcmcc, laws):
    """A fit of 16 equal rows, in which each law has an outcome. A law is (text, observed value)."""
    kinds = ["int" if isinstance(value, int) else "real" for _, value in laws]
    data = "".join(f"column {kind} y{i};" for i, kind in enumerate(kinds))
    terms = "\n".join(f"y{i} ~ {law};" for i, (law, _) in enumerate(laws))
    rows = [{f"y{i}": value for i, (_, value) in enumerate(laws)}] * 16
    text = f"data {{ {data} }} priors {{ u ~ normal(0, 1); }} likelihood {{ {terms} }}"
    fit(mcmcc, text, rows, ["--chains", 1, "--draws", 250])


def test_each_mean_is_that_of_its_draws(mcmcc):
    reals = """normal(1,2) half_normal(2) lognormal(0.2,0.5) exp_mod_normal(1,1,2) std_normal()
        skew_normal(1,2,-3) student_t(5,1,2) half_student_t(6,2) logistic(1,2) gumbel(1,2)
        double_exponential(1,2) skew_double_exponential(1,2,0.3) uniform(0,3) beta(2,5)
        beta_proportion(0.3,4) von_mises(0.3,9) gamma(2,3) inv_gamma(6,2) chi_square(3)
        inv_chi_square(12) scaled_inv_chi_square(12,2) exponential(3) weibull(1.5,2) rayleigh(2)
        pareto(0.4,6) frechet(6,2) loglogistic(2,6) pareto_type_2(0.1,2,6) normal(1,2)T[0,1.5]
        normal(-9,1)T[0,] hurdle(0.3,gamma(2,3)) left_censored(normal(1,2),1)"""
    counts = """bernoulli(0.3) bernoulli_logit(1) binomial(7,0.3) binomial_logit(7,1) poisson(3)
        beta_binomial(7,2,3) hypergeometric(4,3,6) discrete_range(0,5) poisson_log(1)
        neg_binomial(3,2) neg_binomial_2(3,2) neg_binomial_2_log(1,2) beta_neg_binomial(3,7,2)
        yule_simon(6) categorical([0.2,0.5,0.3]') categorical_logit([0,1,-1]')
        ordered_logistic(0.5,[0,2]') ordered_probit(0.5,[0,2]') zero_inflated(0.3,poisson(3))
        hurdle(0.3,poisson(0.5)) poisson(3)T[1,4] poisson(2)T[1,] poisson(0.00001)T[1,]"""
    laws = [(law, 0.5) for law in reals.split()] + [(law, 1) for law in counts.split()]
    fit_laws(mcmcc, laws)
    drawn, expected = predict(mcmcc, "--draws"), predict(mcmcc, "--expected")
    for (law, _), draws, mean in zip(laws, drawn.values(), expected.values(), strict=True):
        error = draws["draws"].std() / draws["draws"].size ** 0.5
        assert draws["draws"].mean() == pytest.approx(mean["mean"][0], abs=4.5 * error + 1e-5), law


def test_truncated_draws_follow_their_distributions(mcmcc):
    gamma = stats.gamma(3).cdf
    exact = {
        ("normal(0, 1) T[-1, 2]", 0.5): stats.truncnorm(-1, 2).cdf,
        ("normal(0, 1) T[1.5, ]", 2.0): stats.truncnorm(1.5, np.inf).cdf,
        ("normal(0, 1) T[40, 41]", 40.5): stats.truncnorm(40, 41).cdf,
        ("normal(0, 1) T[, -8]", -9.0): stats.truncnorm(-np.inf, -8).cdf,
        ("gamma(3, 1) T[, 0.1]", 0.05): lambda x: gamma(x) / gamma(0.1),
    }
    fit_laws(mcmcc, [*exact, ("poisson(2) T[12, 13]", 12)])
    *drawn, counts = [each["draws"] for each in predict(mcmcc, "--draws").values()]
    for (law, cdf), draws in zip(exact.items(), drawn, strict=True):
        assert follows(draws, cdf), law
    assert set(counts.ravel()) == {12, 13}
    assert stats.binomtest(int((counts == 13).sum()), counts.size, 2 / 15).pvalue > 1e-3
    means = [each["mean"][0] for each in predict(mcmcc, "--expected").values()]
    assert means[4] == pytest.approx(3 * stats.gamma(4).cdf(0.1) / gamma(0.1), rel=1e-7)


def test_new_levels_are_drawn_once_from_their_prior(mcmcc):
    text = model(
        "y ~ normal(a[g] + b * rain[g] + e[g, 1] + r[h], 1);",
        "e[g] ~ multi_normal([5, 0]', [[4, 1], [1, 1]]); r[h] ~ reference(normal(0, 1));",
        "column real rain by g;",
    )
    rows = [row | {"rain": "ABCD".index(row["g"])} for row in ROWS]
    draws = fit(mcmcc, text, rows, ["--draws", 500])
    new = [{"g": g, "h": "u", "rain": rain} for g, rain in [("Z", 7), ("B", 1), ("Z", 7), ("Y", 0)]]
    assert "--new-levels" in refusal(mcmcc, rows=new)
    z, known, again, other = predict(mcmcc, "--expected", "--draws", "--new-levels", rows=new)["y"][
        "draws"
    ]
    assert known == pytest.approx(draws["a.2"] + draws["b"] + draws["e.2.1"])
    assert (z == again).all()
    spread = np.hypot(draws["tau"], 2)
    scores = (z - 7 * draws["b"] - 5) / spread, (other - 5) / spread
    assert follows(scores, stats.norm.cdf)
    assert abs(np.corrcoef(scores)[0, 1]) < 0.1
    fresh = predict(mcmcc, "--expected", "--draws", "--new-levels", rows=[new[1] | {"h": "t"}])
    assert follows(fresh["y"]["draws"][0] - known, stats.norm.cdf)
    assert "differs from its value in the fit" in refusal(mcmcc, rows=[new[1] | {"rain": 3}])
    assert "no column 'rain'" in refusal(mcmcc, "--new-levels", rows=[{"g": "Z", "h": "u"}])


@pytest.mark.parametrize("engine", ["evaluator", "native"])
def test_predictions_from_one_fit_share_the_draws_of_a_new_level(mcmcc, engine):
    text = model(
        "for (i in 1:size(y)) y[i] ~ normal(b * x[i] + a[g[i]] + e[g[i], 2] + c[g[i], h[i]], 1);",
        "e[g] ~ multi_normal([5, 0]', [[4, 1], [1, 1]]); c[g, h] ~ student_t(4, 0, 1);",
    )
    draws = fit(mcmcc, text, ROWS, ["--engine", engine])

    def means(x, cells, *words):
        rows = [{"g": g, "h": h, "x": x} for g, h in cells]
        found = predict(mcmcc, "--expected", "--draws", "--new-levels", *words, rows=rows)
        return dict(zip(cells, found["y"]["draws"], strict=True))

    untreated = means(0, ["Zu", "Yu", "Zt", "Bt"])
    treated = means(1, ["Xs", "Bt", "Zt", "Av", "Zu"], "--seed", 2)
    for cell in ("Zu", "Zt", "Bt"):
        assert treated[cell] - untreated[cell] == pytest.approx(draws["b"])
    assert len({*untreated["Zu"], *untreated["Yu"], *untreated["Zt"]}) == 3 * len(draws["b"])


def test_new_levels_of_nested_and_shared_factors(mcmcc):
    text = """data { factor one in town; factor other in town; factor state by town;
        column real y; }
        priors { s[state] ~ normal(0, 3); vector[levels(town)] t;
                 for (j in 1:levels(town)) t[j] ~ normal(s[state[j]], 1); }
        likelihood { y ~ normal(t[one] - 2 * t[other], 1); }"""
    states = mcmcc.write("states.csv", "town,state\nA,N\nB,N\nC,S\nX,S\nY,W\n")
    rows = [{"one": a, "other": b, "y": i} for i, (a, b) in enumerate(["AB", "BC", "CA"])]
    draws = fit(mcmcc, text, rows, [states, "--draws", 250])
    new = mcmcc.write("new.csv", "one,other\nX,A\nA,X\nY,A\n")
    found = predict(mcmcc, new, states, "--new-levels", "--expected", "--draws")["y"]["draws"]
    x, y = found[0] + 2 * draws["t.1"], found[2] + 2 * draws["t.1"]
    assert found[1] == pytest.approx(draws["t.1"] - 2 * x)
    assert follows(x - draws["s.2"], stats.norm.cdf)
    assert follows(y / 10**0.5, stats.norm.cdf)


def test_parameters_of_rows_are_drawn_afresh(mcmcc):
    draws = fit(
        mcmcc,
        model("y ~ normal(a[g] + u, 0.1);", "u[size(x)] ~ normal(b * x, 2);"),
        options=["--draws", 250],
    )
    assert predict(mcmcc, "--expected")["y"]["mean"][0] == pytest.approx(ROWS[0]["y"], abs=0.05)
    first, second = predict(mcmcc, "--expected", "--draws", rows=[ROWS[0]] * 2)["y"]["draws"]
    assert follows((first - draws["a.1"] - draws["b"] * ROWS[0]["x"]) / 2, stats.norm.cdf)
    assert (first != second).all()


COUPLED = {
    "cumulative_sum(x)": model("y ~ normal(a[g] + b * cumulative_sum(x), 1);"),
    "y[2:]": model("y[2:] ~ normal(b * y[:size(y) - 1] + a[1], 1);"),
    "b * i": model("for (i in 1:size(y)) y[i] ~ normal(a[g[i]] + b * i, 1);"),
    "m + x[i]": model("m = b; for (i in 1:size(y)) { m = m + x[i]; y[i] ~ normal(m + a[1], 1); }"),
    "m, 1": model("m = b; for (i in 1:size(y)) { if (x[i] > 3) m = a[2]; y[i] ~ normal(m, 1); }"),
    "sum(v)": model(
        "vector[2] v = [0, 0]'; for (i in 1:size(y)) {\n"
        "for (k in 1:2) { if (x[i] > 2 * k) continue; v[k] = w[i]; }\n"
        "y[i] ~ normal(a[1] + b * sum(v), 1); }"
    ),
    "break": model("for (i in 1:size(y)) { y[i] ~ normal(a[1], 1); if (x[i] > 5) break; }"),
    "multi_student_t": model(
        "y ~ multi_student_t(4, a[g], add_diag(gp_exp_quad_cov(x, b^2, 1), 1));"
    ),
    "u[1]": model(
        "y ~ normal(u + a[g] + b, 1);",
        "vector[size(x)] u; u[1] ~ normal(0, 1); u[2:] ~ normal(u[:size(x) - 1], 1);",
    ),
    "e[1]": model("e = b * x; e[1] = 0; y ~ normal(e + a[g], 1);"),
    "sort_asc(x)": model("y ~ normal(b * z + a[g], 1);", prepared="z = sort_asc(x);"),
    "normal_rng": model(
        "y ~ normal(b * z + a[g], 1);", prepared="z = to_vector(normal_rng(x, 1));"
    ),
    "last(": model(
        "y ~ normal(last(x) * b + a[g], 1);",
        functions="vector last(vector v) { return reverse(v); }",
    ),
}


@pytest.mark.parametrize("culprit", COUPLED)
def test_coupled_rows_are_refused(mcmcc, culprit):
    fit(mcmcc, COUPLED[culprit])
    message = refusal(mcmcc, rows=ROWS[::-1])
    assert "new rows cannot be predicted" in message
    assert "blank outcomes" in message
    assert culprit in message.splitlines()[1]
    assert len(predict(mcmcc)["y"]["mean"]) == len(ROWS)


@pytest.mark.parametrize(
    "priors",
    [
        "ordered[levels(g)] c ~ normal(0, 1);",
        "c ~ dirichlet(rep_vector(1, levels(g)));",
        "c = cumulative_sum(a);",
        "c[g] ~ normal(0, 1); target += normal_lpdf(sum(c) | 0, 0.1);",
    ],
)
def test_coupled_levels_are_refused(mcmcc, priors):
    fit(mcmcc, model("y ~ normal(a[g] + c[g] + b, 1);", priors))
    assert len(predict(mcmcc, "--new-levels", rows=ROWS[:2])["y"]["mean"]) == 2
    message = refusal(mcmcc, "--new-levels", rows=[ROWS[0] | {"g": "Z"}])
    assert "new levels cannot be predicted" in message


def test_blank_outcomes_are_filled_in(mcmcc):
    text = """data { column int t; column real y; } priors { rho ~ normal(0, 1); }
              likelihood { for (i in 2:size(y)) y[i] ~ normal(rho * y[i - 1], 1); }"""
    rows = [{"t": t, "y": y} for t, y in enumerate([1, 2, 1.5, 3, "", ""])]
    draws = fit(mcmcc, text, rows)
    drawn = predict(mcmcc, "--draws")["y"]["draws"]
    assert set(drawn[0]) == {None}
    assert drawn[4].tolist() == draws["y_missing.1"].tolist()
    assert drawn[5].tolist() == draws["y_missing.2"].tolist()


def test_a_modelled_predictor_is_drawn_where_it_is_not_given(mcmcc):
    text = model("y ~ normal(b * x + a[1], 1); x ~ normal(3, 2);")
    draws = fit(mcmcc, text, options=["--draws", 250])
    new = [{"g": "A", "x": 5}, {"g": "A", "x": ""}]
    given, blank = predict(mcmcc, "--expected", "--draws", rows=new)["y"]["draws"]
    assert given == pytest.approx(5 * draws["b"] + draws["a.1"])
    assert follows((blank - draws["a.1"]) / draws["b"], stats.norm(3, 2).cdf)
    done = mcmcc("predict", "m.fit", mcmcc.write("new.csv", "g\nA\n"), status=None)
    assert "the new data have no 'x'" in done.stderr


STAN = """data { int N; int K; array[N] vector[K] y; vector[N] x; real scale; }
parameters { vector[K] b; }
transformed parameters { array[N] vector[K] m; for (n in 1:N) m[n] = b * (x[n] - mean(x)); }
model { target += multi_normal_lpdf(y | m, [[scale, 0.8], [0.8, 1]]); b ~ std_normal(); }"""


def test_stan_programs_with_vectors_of_outcomes(mcmcc):
    data = {"N": 3, "K": 2, "y": [[1, 2], [0, 0], [-1, -3]], "x": [3, 2, 1], "scale": 1}
    draws = fit(mcmcc, STAN, data, ["--draws", 500], "m.stan")
    new = mcmcc.write("new.json", {"N": 2, "K": 2, "x": [2, 6]})
    drawn = predict(mcmcc, new, "--draws")
    noise = [drawn[f"y[{k}]"]["draws"][1] - 4 * draws[f"b.{k}"] for k in (1, 2)]
    assert np.cov(noise) == pytest.approx(np.array([[1, 0.8], [0.8, 1]]), abs=0.12)
    assert mcmcc("predict", "m.fit", new).stdout.startswith("row,x,y[1]_mean,y[1]_lower")
    assert predict(mcmcc, "--expected", rows=[{"x": 6}])["y[2]"]["mean"] == pytest.approx(
        4 * draws["b.2"].mean()
    )
    changed = mcmcc.write("changed.json", {"N": 1, "x": [2], "scale": 2})
    assert "'scale' differs" in mcmcc("predict", "m.fit", changed, status=1).stderr


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        ("for (n in 1:N) target += exp(m) * normal_lpdf(y[n] | 0, 1);", "not a distribution"),
        ("y ~ normal(m, 1); target += -N * normal_lccdf(-9 | m, 2);", "not a distribution"),
        ("y ~ own(m);", "no own_rng"),
        ("y ~ normal(m, 1); y ~ cauchy(m, 1);", "has 2 distributions"),
        ("exp(y) ~ normal(m, 1);", "not a distribution"),
    ],
)
def test_what_is_no_distribution_is_refused(mcmcc, statements, words):
    text = f"""functions {{ real own_lpdf(vector y, real m) {{ return -dot_self(y - m); }} }}
        data {{ int N; vector[N] y; }} parameters {{ real m; }}
        model {{ {statements} }}"""
    fit(mcmcc, text, name="m.stan")
    message = mcmcc("predict", "m.fit", status=1).stderr
    assert "m.stan:3:" in message
    assert words in message


def test_a_users_distribution_draws_with_its_own_function(mcmcc):
    functions = """real own_lpdf(real y, real m) { return -square(y - m); }
                   real own_rng(real m) { return m + 100; }"""
    draws = fit(mcmcc, model("y ~ own(b * x + a[1]);", functions=functions))
    drawn = predict(mcmcc, "--draws", rows=[{"x": 2}])["y"]["draws"][0]
    assert drawn == pytest.approx(2 * draws["b"] + draws["a.1"] + 100)


def test_factors_give_probabilities_and_labels(mcmcc):
    text = """data { factor g; } priors { p ~ dirichlet(rep_vector(1, levels(g))); }
              likelihood { g ~ categorical(p); }"""
    draws = fit(mcmcc, text, [{"g": label} for label in ["=A1", "b", "b"]])
    assert predict(mcmcc)["g[b]"]["mean"][0] == pytest.approx(draws["p.2"].mean())
    other = mcmcc.write("other.csv", "id\n1\n2\n")
    done = mcmcc("predict", "m.fit", other, "--draws", status=None)
    _, *rows = csv.reader(io.StringIO(done.stdout))
    assert [row[0] for row in rows] == ["1", "2"]
    assert {cell for row in rows for cell in row[1:]} == {"'=A1", "b"}


def test_input_is_echoed_in_order_and_stays_text(mcmcc):
    fit(mcmcc, LEARNT["prepared"])
    new = 'Note;x;g;w\n=1+1;-1,5;B;0\n\ndropped;;A;0\n"a;""b""";2;A;-1e-3\n@x;1;C;2\n'
    path = mcmcc.write("new.csv", new)
    assert "row 4, column 'x'" in mcmcc("predict", "m.fit", path, status=1).stderr
    mcmcc("predict", "m.fit", path, "--drop-missing", "--out", "p.csv", status=3)
    header, *rows = csv.reader((mcmcc.folder / "p.csv").open())
    assert header == ["Note", "x", "g", "w", "y_mean", "y_lower", "y_upper"]
    assert [row[:4] for row in rows] == [
        ["'=1+1", "-1,5", "B", "0"],
        ['a;"b"', "2", "A", "-1e-3"],
        ["'@x", "1", "C", "2"],
    ]
    assert mcmcc.json("predict", "m.fit", path, "--drop-missing", status=3)["rows"] == [1, 3, 4]
    assert "--force" in mcmcc("predict", "m.fit", "--out", "p.csv", status=1).stderr


def test_outcomes_of_two_tables_are_predicted_one_at_a_time(mcmcc):
    text = """data { column real y; column int k; } priors { m ~ normal(0, 1); }
              likelihood { y ~ normal(m, 1); k ~ poisson_log(m); }"""
    fit(mcmcc, text, options=[mcmcc.write("k.csv", "k\n1\n2\n"), *QUICK])
    assert "--outcome k" in mcmcc("predict", "m.fit", status=3).stderr
    assert len(predict(mcmcc, "--outcome", "k")["k"]["mean"]) == 2
    assert "one at a time" in mcmcc("predict", "m.fit", "--outcome", "y,k", status=1).stderr


def test_a_fit_needs_its_parameters_and_its_own_files(mcmcc):
    fit(mcmcc, LEARNT["prepared"], options=[*QUICK, "--drop", "tau"])
    (mcmcc.folder / "m.model").rename(mcmcc.folder / "moved.model")
    assert len(predict(mcmcc, rows=ROWS[:1])["y"]["mean"]) == 1
    assert "parameter 'tau'" in refusal(mcmcc, "--new-levels", rows=[ROWS[0] | {"g": "Z"}])
    mcmcc.write("bare/chain-1.csv", (mcmcc.folder / "m.fit/chain-1.csv").read_text())
    assert "no model" in mcmcc("predict", "bare", status=1).stderr
    mcmcc.write("m.fit/model/m.model", '#include "../../moved.model"\n')
    record = json.loads((mcmcc.folder / "m.fit/fit.json").read_text())
    del record["settings"]["copies"]
    mcmcc.write("m.fit/fit.json", record)
    assert "only files in its fit folder" in mcmcc("predict", "m.fit", status=1).stderr
    record["settings"]["inputs"]["model"] = "../moved.model"
    mcmcc.write("m.fit/fit.json", record)
    assert "not a file in its folder" in mcmcc("predict", "m.fit", status=1).stderr


def test_new_levels_are_named_and_a_respelt_one_is_pointed_out(mcmcc):
    rows = [row | {"g": {"A": "Caf\u00e9"}.get(row["g"], row["g"])} for row in ROWS]
    fit(mcmcc, model("y ~ normal(a[g], 1);"), rows)

    def told(label):
        new = mcmcc.write("new.csv", f"g\nC\n{label}\n{label}\n")
        return mcmcc("predict", "m.fit", new, "--new-levels", status=3).stderr

    assert "note: these levels of 'g' are new, and drawn from the prior: 'Z'\n" in told("Z")
    assert "'b'\nThe levels 'B', 'b' look alike" in told("b")
    assert "NFD and NFC" in told("Cafe\u0301")
    assert "NFD and NFC" in refusal(mcmcc, rows=[ROWS[0] | {"g": "Cafe\u0301"}])


@pytest.mark.parametrize(("option", "ending"), [("--expected", "mean"), ("--draws", "draw_1")])
def test_predicting_a_table_of_predictions_repeats_no_header(mcmcc, option, ending):
    fit(mcmcc, model("y ~ normal(a[g], 1);"))
    table = "d.csv"
    for number in range(3):
        done = mcmcc("predict", "m.fit", table, option, status=3)
        assert ("so the new columns begin" in done.stderr) == (number > 0)
        table = mcmcc.write("again.csv", done.stdout)
    header = done.stdout.splitlines()[0].split(",")
    assert len(set(header)) == len(header)
    assert {f"y_{ending}", f"y_2_{ending}", f"y_3_{ending}"} <= set(header)


def test_likely_slips_are_named(mcmcc):
    fit(mcmcc, model("y ~ normal(a[g], 1);"))
    assert "takes no number" in mcmcc("predict", "m.fit", "--draws", 100, status=2).stderr
    for command in ["predict", "loo", "summary", "report"]:
        assert "this is a model, not its draws" in mcmcc(command, "m.model", status=1).stderr
    to_pymc = ["--to", "pymc", "--out"]
    assert "over itself" in mcmcc("export", "m.fit", *to_pymc, "m.nc", status=1).stderr
    mcmcc("simulate", "m.model", "d.csv", "--draws", 10)
    assert "from the prior" in mcmcc("export", "m-prior.fit", *to_pymc, "m.py", status=1).stderr
    assert "simulate again" in mcmcc("resume", "m-prior.fit", "--draws", 20, status=1).stderr
    assert not {"m.nc", "m.py"} & {path.name for path in mcmcc.folder.iterdir()}
