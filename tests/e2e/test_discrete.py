"""Discrete parameters, against sums over all their values."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

SUMMED, ALTERNATED = "were summed out", "could not be summed out"
Y = np.array([0.3, 2.4, 1.1, -0.6, 1.9])
GRID = np.linspace(-6, 8, 1401)[:, None]


def fit(mcmcc, priors, likelihood, *options, data=None):
    declared = "vector[5] y;" if data is None else f"array[{len(data)}] int y;"
    text = f"data {{ {declared} }} priors {{ {priors} }} likelihood {{ {likelihood} }}"
    values = {"y": Y.tolist() if data is None else data}
    files = mcmcc.write("m.model", text), mcmcc.write("data.json", values)
    return mcmcc.json("fit", *files, "--seed", 1, "--out", "m.fit", *options)


def assert_mean(found, name, expected):
    summary = found["variables"][name]
    assert abs(summary["mean"] - expected) < 4.5 * summary["mcse_mean"], name


def normal(mean, scale=1.0):
    return stats.norm.logpdf(Y, mean, scale).sum(axis=-1)


LABELS = "z[5] ~ bernoulli(0.4);", [(0, 1)] * 5, lambda z: stats.bernoulli.logpmf(z, 0.4).sum()
PAIR = (
    "z[2] ~ binomial({2, 4}, 0.5);",
    [range(3), range(5)],
    lambda z: stats.binom.logpmf(z, [2, 4], 0.5).sum(),
)
ROWS = np.arange(1, 6)

# A prior on z, the likelihood, its value on the grid of m, and how auto treats it.
CASES = {
    "labels": (LABELS, "y ~ normal(m * z, 1);", lambda z: normal(GRID * z), SUMMED),
    "branches": (
        LABELS,
        "for (i in 1:5) { if (z[i]) y[i] ~ normal(m, 1); else y[i] ~ normal(0, 2); }",
        lambda z: normal(GRID * z, 2.0 - z),
        SUMMED,
    ),
    "stored": (
        LABELS,
        "vector[5] e = rep_vector(m, 5); for (i in 1:5) e[i] += z[6 - i]; y ~ normal(e, 1);",
        lambda z: normal(GRID + z[::-1]),
        SUMMED,
    ),
    "shared": (
        PAIR,
        "y ~ normal(m + z[{1, 2, 2, 1, 2}], 1);",
        lambda z: normal(GRID + z[[0, 1, 1, 0, 1]]),
        SUMMED,
    ),
    "joined": (
        PAIR,
        """if (z[1] > z[2]) reject("out of order");
        for (i in 1:5) y[i] ~ normal(i > z[1] && i <= z[2] ? m : 0, 1);""",
        lambda z: normal(GRID * ((z[0] < ROWS) & (z[1] >= ROWS))) - 1e3 * (z[0] > z[1]),
        SUMMED,
    ),
    "loops": (
        PAIR,
        "for (i in 1:z[2]) y[i] ~ normal(m, 1); for (i in z[2] + 1:5) y[i] ~ normal(0, 1);",
        lambda z: normal(GRID * (z[1] >= ROWS)),
        SUMMED,
    ),
    "kernel": (
        LABELS,
        "y ~ normal(m + z, eigenvalues_sym([[1 + z[1], 0], [0, 0.5]])[2]);",
        lambda z: normal(GRID + z, 1 + z[0]),
        ALTERNATED,
    ),
}


@pytest.mark.parametrize("sampler", ["auto", "gibbs"])
@pytest.mark.parametrize("name", CASES)
def test_the_posterior_matches_enumeration(mcmcc, name, sampler):
    (prior, ranges, log_prior), likelihood, log_likelihood, treatment = CASES[name]
    found = fit(mcmcc, f"m ~ normal(1, 1); {prior}", likelihood, "--sampler", sampler)
    choices = np.array(list(itertools.product(*ranges)))
    weights = special.softmax(
        [log_prior(z) + log_likelihood(z) + stats.norm.logpdf(GRID[:, 0], 1) for z in choices]
    )
    assert_mean(found, "m", weights.sum(axis=0) @ GRID[:, 0])
    for k, mean in enumerate(weights.sum(axis=1) @ choices):
        assert_mean(found, f"z.{k + 1}", mean)
    assert (treatment in " ".join(found["notes"])) == (sampler == "auto")
    assert found["cautions"] == []

    draw = {name: chains[0][-1] for name, chains in mcmcc.draws("m.fit").items()}
    z = np.array([int(draw[f"z.{k + 1}"]) for k in range(len(ranges))])
    point = mcmcc.write("point.json", {"m": draw["m"], "z": z.tolist()})
    written = mcmcc.json("logp", "m.model", "data.json", "--at", point)
    assert draw["lp__"] == pytest.approx(written["lp_jacobian"])


@pytest.mark.parametrize("sampler", ["auto", "gibbs"])
def test_values_that_the_data_rule_out_leave_the_gradient_finite(mcmcc, sampler):
    seen = [0, 2, 0, 1, 0, 0, 3, 1] * 5
    priors = "q ~ beta(1, 1); p ~ beta(1, 1); z[40] ~ bernoulli(q);"
    found = fit(mcmcc, priors, "y ~ binomial(4, z * p);", "--sampler", sampler, data=seen)
    q, p = np.meshgrid(*[np.linspace(0.001, 0.999, 300)] * 2)
    weights = np.prod([q * stats.binom.pmf(y, 4, p) + (1 - q) * (y == 0) for y in seen], axis=0)
    assert_mean(found, "q", np.average(q, weights=weights))
    assert_mean(found, "p", np.average(p, weights=weights))
    assert found["variables"]["z.2"]["probabilities"] == {"1": 1}


@pytest.mark.parametrize("sampler", ["auto", "gibbs", "metropolis"])
def test_an_unbounded_count_alternates_with_the_rest(mcmcc, sampler):
    seen = [21, 26, 18]
    priors = "n ~ poisson(40); p ~ beta(5, 5);"
    found = fit(mcmcc, priors, "y ~ binomial(n, p);", "--sampler", sampler, data=seen)
    n, p = np.meshgrid(np.arange(26, 120), np.linspace(0.001, 0.999, 500))
    weights = stats.poisson.pmf(n, 40) * stats.beta.pdf(p, 5, 5)
    weights *= np.prod([stats.binom.pmf(y, n, p) for y in seen], axis=0)
    assert_mean(found, "n", np.average(n, weights=weights))
    assert_mean(found, "p", np.average(p, weights=weights))


def test_states_that_each_read_two_before_alternate(mcmcc):
    model = """priors { p ~ beta(20, 10); array[30] int<lower=0, upper=1> z;
        z[1:2] ~ bernoulli(0.2);
        for (t in 3:30) z[t] ~ bernoulli(z[t - 1] == z[t - 2] ? p : 0.5); }"""
    found = mcmcc.json("fit", mcmcc.write("m.model", model), "--seed", 1)
    assert ALTERNATED in found["notes"][0]
    assert_mean(found, "p", 2 / 3)
    assert_mean(found, "z.3", 0.68 * 2 / 3 + 0.32 / 2)


def test_an_index_out_of_range_is_an_error_unless_its_value_is_rejected(mcmcc):
    model = "priors { k ~ discrete_range(1, 3); } likelihood { %s 0 ~ normal([1, -1][k], 1); }"
    failed = mcmcc("fit", mcmcc.write("m.model", model % ""), "--seed", 1, status=1)
    assert "index 3 is out of range" in failed.stderr
    guarded = mcmcc.write("m.model", model % 'if (k == 3) reject("no third");')
    assert_mean(mcmcc.json("fit", guarded, "--seed", 1), "k", 1.5)


def test_a_lone_count_needs_no_continuous_parameter(mcmcc):
    found = mcmcc.json("fit", mcmcc.write("m.model", "priors { n ~ poisson(3000); }"), "--seed", 1)
    assert_mean(found, "n", 3000)


def test_a_start_may_give_discrete_values(mcmcc):
    model = 'priors { n ~ poisson(5); } likelihood { if (n != 987654321) reject("no"); }'
    mcmcc.write("m.model", model)
    assert "give a start with --init" in mcmcc("fit", "m.model", status=1).stderr
    found = mcmcc.json("fit", "m.model", "--init", mcmcc.write("n.json", {"n": 987654321}))
    assert found["variables"]["n"]["mean"] == 987654321


def test_summaries_give_the_probabilities(mcmcc):
    model = mcmcc.write("m.model", "priors { state ~ categorical([1, 3, 0, 2]' / 6); }")
    found = mcmcc.json("fit", model, "--seed", 1)["variables"]["state"]["probabilities"]
    assert found == pytest.approx({"1": 1 / 6, "2": 1 / 2, "4": 1 / 3}, abs=4.5 * 0.5 / 4000**0.5)
    assert mcmcc.json("summary", "m.fit")["variables"]["state"]["probabilities"] == found
    shown = "".join(f"  {value}: {share:.2f}" for value, share in found.items())
    assert f"P(state){shown}\n" in mcmcc("summary", "m.fit").stdout
