"""Draws from the prior and the prior predictive distribution, against their exact laws."""

import numpy as np
import pytest
from scipy import stats

NORMAL = stats.norm.cdf


def simulate(mcmcc, text, *options, name="m.model"):
    mcmcc(
        "simulate",
        mcmcc.write(name, text),
        *options,
        "--seed",
        1,
        "--draws",
        500,
        "--force",
        "--out",
        "s",
    )
    return {name: np.ravel(chains) for name, chains in mcmcc.draws("s").items()}


def follows(draws, law):
    return stats.kstest(draws, law).pvalue > 1e-4


def test_a_model_is_simulated_with_no_outcome_or_censoring_column(mcmcc):
    text = """data { factor g; column real x; column real y; column int lost;
                     factor answer in {"no", "yes"}; }
        priors { tau ~ half_cauchy(1); a[g] ~ normal(0, tau); real<lower=0> s ~ normal(a[1], 1);
                 ordered[3] cut ~ normal(0, 1); r[g] ~ reference(normal(0, 1)); twice = 2 * s; }
        likelihood { y ~ right_censored(normal(a[g] + standardize(x), s), lost);
                     answer ~ categorical([0.25, 0.75]'); }
        generated quantities { gap = y[2] - y[1]; }"""
    data = mcmcc.write("d.csv", "g,x\nA,1\nB,2\nA,3\n")
    d = simulate(mcmcc, text, data)
    assert follows(d["tau"], stats.halfcauchy.cdf)
    assert follows(d["a.2"] / d["tau"], NORMAL)
    assert follows(stats.truncnorm.cdf(d["s"], -d["a.1"], np.inf, d["a.1"]), stats.uniform.cdf)
    assert follows(NORMAL(d["cut.3"]), stats.beta(3, 1).cdf)
    assert follows((d["y.3"] - d["a.1"] - 1) / d["s"], NORMAL)
    assert (d["r.1"] == 0).all()
    assert (d["twice"] == 2 * d["s"]).all()
    assert (d["gap"] == d["y.2"] - d["y.1"]).all()
    assert d["answer.1"].mean() == pytest.approx(1.75, abs=0.04)
    again = simulate(mcmcc, text, data, "--threads", 3)
    assert all((again[name] == d[name]).all() for name in d)
    summary = mcmcc.json("summary", "s")
    assert summary["simulated"]
    assert summary["variables"]["a.2"]["label"] == "a[B]"
    assert len(mcmcc.json("predict", "s", "--outcome", "y")["outcomes"]["y"]["mean"]) == 3
    assert "from the prior" in mcmcc("loo", "s", status=1).stderr
    mcmcc("resume", "s", "--draws", 600, status=1)


def test_stan_statements_may_come_in_any_order(mcmcc):
    text = """data { int J; vector[J] y; }
        parameters { vector[J] z; real mu; real<lower=0> tau; real<lower=2, upper=3> flat;
                     simplex[3] w; matrix[2, 2] m; cholesky_factor_corr[2] L; }
        transformed parameters { vector[J] theta = mu + tau * z; }
        model { for (j in 1:J) { y[j] ~ normal(theta[j], flat); z[j] ~ std_normal(); }
                target += normal_lpdf(mu | tau, 1); tau ~ cauchy(0, 2);
                to_vector(m) ~ normal([1, 2, 3, 4]', 1); L ~ lkj_corr_cholesky(1); }"""
    d = simulate(mcmcc, text, "--set", "J=2", name="m.stan")
    assert follows(d["tau"] / 2, stats.halfcauchy.cdf)
    assert follows(d["mu"] - d["tau"], NORMAL)
    assert follows(d["flat"] - 2, stats.uniform.cdf)
    assert follows(d["w.2"], stats.beta(1, 2).cdf)
    assert follows(d["m.1.2"] - 3, NORMAL)
    assert follows(d["L.2.1"], stats.uniform(-1, 2).cdf)
    assert follows((d["y.2"] - d["mu"] - d["tau"] * d["z.2"]) / d["flat"], NORMAL)


@pytest.mark.parametrize(
    "text",
    [
        "parameters { real m; real<lower=0> s; } model { m ~ std_normal(); s ~ normal(m, 1); }",
        """parameters { real m; real s; }
           model { m ~ std_normal(); s ~ normal(m, 1); if (s < 0) reject("negative"); }""",
        """parameters { real m; real s; } transformed parameters { real<lower=0> t = s; }
           model { m ~ std_normal(); s ~ normal(m, 1); }""",
    ],
)
def test_a_constraint_that_is_not_renormalised_weighs_on_what_it_depends_on(mcmcc, text):
    assert follows(simulate(mcmcc, text, name="m.stan")["m"], stats.skewnorm(1).cdf)


def test_series_are_drawn_in_order(mcmcc):
    text = """data { column int t; column real y; }
        priors { vector[size(t)] u; u[1] ~ normal(0, 1); u[2:] ~ normal(u[:size(t) - 1], 1); }
        likelihood { y[1] ~ normal(0, 1);
                     for (i in 2:size(t)) y[i] ~ normal(0.5 * y[i - 1] + u[i], 1); }"""
    d = simulate(mcmcc, text, mcmcc.write("d.csv", "t\n" + "1\n" * 20))
    assert follows(d["u.20"] / 20**0.5, NORMAL)
    assert follows(d["y.20"] - 0.5 * d["y.19"] - d["u.20"], NORMAL)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("parameters { real m; }", "its prior is improper"),
        ("parameters { real m; } model { m ~ std_normal(); target += -m^4; }", "weighs on it"),
        ("parameters { real m; } model { m ~ std_normal(); m ~ cauchy(0, 1); }", "several"),
        ("parameters { vector[2] m; } model { m[1] ~ std_normal(); }", "m[2] has 0 distributions"),
        ("parameters { simplex[2] m; } model { m ~ normal(0, 1); }", "support"),
        ("parameters { real a, b; } model { a ~ normal(b, 1); b ~ normal(a, 1); }", "drawn later"),
        ("data { column real y; } priors { m ~ normal(mean(y), 1); }", "no column 'y'"),
        (
            "data { column real x; column real y; } priors { m ~ normal(0, 1); }"
            "likelihood { y ~ normal(m * x, 1); }",
            "no column 'x'",
        ),
    ],
)
def test_what_cannot_be_drawn_is_refused(mcmcc, text, words):
    assert words in mcmcc("simulate", mcmcc.write("m.model", text), status=1).stderr
    assert not list(mcmcc.folder.glob("*.fit"))


def test_an_extreme_draw_keeps_its_parameters(mcmcc):
    text = """data { column int n; } priors { a ~ normal(0, 40); }
              likelihood { n ~ poisson_log(a); }"""
    done = mcmcc("simulate", mcmcc.write("m.model", text), "--seed", 1, status=3)
    assert "too extreme" in done.stdout
    d = {name: np.ravel(chains) for name, chains in mcmcc.draws("m-prior.fit").items()}
    assert follows(d["a"] / 40, NORMAL)
    assert d["a"][np.isnan(d["n.1"])].min() > d["a"][~np.isnan(d["n.1"])].max()


@pytest.mark.parametrize("table", ["x,y\n1,50\n2,60\n3,70\n", "x,y\n1,50\n2,\n3,70\n"])
def test_generated_summaries_are_of_the_simulated_outcomes(mcmcc, table):
    text = """data { column real x; column real y; } priors { b ~ normal(0, 0.1); }
    likelihood { y ~ normal(mean(y) + b * x, 1); }
    generated quantities { middle = mean(y); spread = sd(y); top = max(y); }"""
    mcmcc("simulate", mcmcc.write("m.model", text), mcmcc.write("d.csv", table), "--seed", 1)
    drawn = {name: np.ravel(chains) for name, chains in mcmcc.draws("m-prior.fit").items()}
    y = np.array([drawn[f"y.{row}"] for row in (1, 2, 3)])
    assert np.abs(y - 60).max() < 8
    assert drawn["middle"] == pytest.approx(y.mean(0))
    assert drawn["spread"] == pytest.approx(y.std(0, ddof=1))
    assert drawn["top"] == pytest.approx(y.max(0))
