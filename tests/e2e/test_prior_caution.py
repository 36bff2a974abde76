"""The caution for a prior that is far from the data."""

import json

import numpy as np
import pytest
from scipy import stats

GROUPS, EACH = 8, 5
DATA = "data { factor g; column real x; column real y; }\n"
SCALES = "tau ~ half_cauchy(5); sigma ~ half_cauchy(5);"
LINE = "likelihood { y ~ normal(a + b * x, sigma); }"
STAN = "data { int N; vector[N] x, y; array[N] int k; }\n"


def table(mcmcc, centre=0.0, noise=1.0, between=1.0, groups=GROUPS, outlier=0.0):
    random = np.random.default_rng(1)
    effects = between * random.normal(size=groups)
    effects[0] += outlier
    g = np.repeat(np.arange(groups), EACH)
    x = random.normal(size=len(g))
    y = centre + effects[g] + noise * random.normal(size=len(g))
    rows = (f"g{k},{k + 1},{a},{b}" for k, a, b in zip(g, x, y, strict=True))
    return mcmcc.write("d.csv", "g,k,x,y\n" + "\n".join(rows) + "\n")


def fit(mcmcc, model, data, *options):
    path = mcmcc.write("m.stan" if model.startswith(STAN) else "m.model", model)
    words = ["--seed", 1, "--draws", 200, "--chains", 2, "--json", *options]
    return json.loads(mcmcc("fit", path, data, *words, status=None).stdout)


def only_caution(result, variable):
    assert [(c["cause"], c["variables"]) for c in result["cautions"]] == [("prior", [variable])]
    return result["cautions"][0]["message"]


def test_a_value_far_in_its_tail_is_named_with_its_prior(mcmcc):
    model = f"{DATA}priors {{ a ~ normal(0, 100); b ~ normal(0, 100);\n"
    model += f"sigma ~\n  exponential(1); }} {LINE}"
    files = mcmcc.write("m.model", model), table(mcmcc, noise=500)
    result = mcmcc.json("fit", *files, "--seed", 1, "--drop", "sigma")
    message = only_caution(result, "sigma")
    assert result["trusted"] and "'sigma ~ exponential(1)' on line 3" in message
    assert f"below {stats.expon.ppf(0.99):.3g}." in message
    assert mcmcc.json("summary", "m.fit")["cautions"] == result["cautions"]
    assert "Caution: The prior of sigma" in mcmcc("summary", "m.fit").stdout


# The last of each is the prior's own quantile, given its bounds.
TAILS = [
    ("real m;", "m ~ normal(100, 5)", stats.norm(100, 5).ppf(0.01)),
    ("real<lower=0> m;", "target += normal_lpdf(m | 0, 2)", stats.halfnorm(0, 2).ppf(0.99)),
    ("real<lower=9> m;", "m ~ normal(0, 3) T[9, ]", stats.truncnorm(3, np.inf, 0, 3).ppf(0.99)),
    ("real<lower=0> m;", "m ~ gamma(400, 2)", stats.gamma(400, scale=0.5).ppf(0.01)),
    ("real<lower=0> m;", "log(m) ~ normal(0, 0.5)", stats.norm(0, 0.5).ppf(0.99)),
    ("real<lower=0> m;", "m ~ cauchy(0, 0.01)", stats.halfcauchy(0, 0.01).ppf(0.99)),
]


@pytest.mark.parametrize(("declaration", "prior", "quantile"), TAILS)
def test_any_distribution_is_judged_by_its_own_tail(mcmcc, declaration, prior, quantile):
    model = f"{STAN}parameters {{ {declaration} }} model {{ {prior}; y ~ normal(m, 1); }}"
    message = only_caution(fit(mcmcc, model, table(mcmcc, centre=50)), "m")
    assert prior in message or prior.removeprefix("target += ") in message
    assert message.endswith(f" {quantile:.3g}." if quantile < 100 else f" {quantile:.0f}.")


def test_an_element_of_a_multivariate_prior_is_named(mcmcc):
    model = f"""{STAN}parameters {{ vector[2] b; }} model {{
        b ~ multi_normal([0, 0], identity_matrix(2)); y ~ normal(b[2] + b[1] * x, 1); }}"""
    assert "draws of b[2] are" in only_caution(fit(mcmcc, model, table(mcmcc, centre=50)), "b")


# Each starts where the scale covers the gap, so that mu's own draws look innocent.
HELD = {
    "centred": ("u[g] ~ normal(mu, tau);", "u[g]", 170),
    "around zero": ("u[g] ~ normal(0, tau);", "mu + u[g]", 160),
    "non-centred": ("u[g] ~ std_normal(); level = mu + tau * u;", "level[g]", 1),
    "scaled first": ("u[g] ~ normal(0, 1); effect = u * tau;", "effect[g] + mu", 1),
}


@pytest.mark.parametrize("name", HELD)
def test_a_mean_that_its_prior_holds_back_is_blamed_and_not_the_scale(mcmcc, name):
    effects, mean, start = HELD[name]
    model = f"""{DATA}priors {{ mu ~ normal(0, 10); tau ~ half_cauchy(0.1); sigma ~ half_cauchy(5);
        {effects} }} likelihood {{ y ~ normal({mean}, sigma); }}"""
    init = mcmcc.write("i.json", {"mu": 10, "tau": 160, "sigma": 1, "u": [start] * GROUPS})
    result = fit(mcmcc, model, table(mcmcc, centre=170), "--init", init, "--sampler", "nuts")
    assert abs(result["variables"]["mu"]["mean"]) < 30
    message = only_caution(result, "mu")
    assert "'mu ~ normal(0, 10)' on line 2" in message and "tau grows" in message


@pytest.mark.parametrize("noise", ["exponential(1)", "half_cauchy(5)"])
def test_an_intercept_is_blamed_when_the_noise_covers_for_it(mcmcc, noise):
    model = f"{DATA}priors {{ a ~ normal(0, 1); b ~ normal(0, 1); sigma ~ {noise}; }} {LINE}"
    message = only_caution(fit(mcmcc, model, table(mcmcc, centre=50, between=0)), "a")
    assert float(message.split("put a near ")[1].split(",")[0]) == pytest.approx(50, abs=1)


def test_effects_with_no_mean_to_move_are_blamed_themselves(mcmcc):
    model = f"""{DATA}priors {{ {SCALES} u[g] ~ normal(0, tau); }}
        likelihood {{ y ~ normal(u[g], sigma); }}"""
    assert "above the centre" in only_caution(fit(mcmcc, model, table(mcmcc, centre=170)), "u")


HEALTHY = {
    "vague": (f"a ~ normal(0, 1e4); b ~ uniform(-1, 1e6); sigma ~ half_cauchy(1e6); }} {LINE}", {}),
    "precision": (
        f"a ~ cauchy(0, 2); b ~ normal(0, 1); p ~ gamma(0.001, 0.001); sigma = p^-0.5; }} {LINE}",
        {"centre": 50, "noise": 0.1, "between": 0},
    ),
    "alike under a wide prior": (
        "u[g] ~ normal(0, 100); } likelihood { y ~ normal(u[g], 1); }",
        {"centre": 50},
    ),
    "outlying group": (
        f"{SCALES} mu ~ normal(0, 10); u[g] ~ normal(mu, tau); }}"
        "likelihood { y ~ normal(u[g], sigma); }",
        {"groups": 60, "outlier": 30},
    ),
    "outlying group, non-centred": (
        f"{SCALES} mu ~ normal(0, 10); u[g] ~ normal(0, 1); }}"
        "likelihood { y ~ normal(mu + tau * u[g], sigma); }",
        {"groups": 60, "outlier": 30},
    ),
    "the largest of many": (
        "u[g] ~ normal(0, 1); } likelihood { y ~ normal(u[g], 0.1); }",
        {"groups": 300, "noise": 0.1, "outlier": 4},
    ),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_fit_has_no_caution(mcmcc, name):
    rest, settings = HEALTHY[name]
    result = fit(mcmcc, f"{DATA}priors {{ {rest}", table(mcmcc, **settings))
    assert [c for c in result["cautions"] if c["cause"] == "prior"] == []


def test_each_group_of_a_batch_has_its_own_cautions(mcmcc):
    model = "data { column real y; } priors { m ~ normal(0, 1); } likelihood { y ~ normal(m, 1); }"
    files = mcmcc.write("m.model", model), mcmcc.write("d.csv", "g,y\nnear,1\nfar,50\n")
    mcmcc("fit", *files, "--by", "g", "--seed", 1)
    records = map(json.loads, (mcmcc.folder / "m.fit/groups.jsonl").read_text().splitlines())
    assert {r["group"]: len(r["cautions"]) for r in records} == {"near": 0, "far": 1}
