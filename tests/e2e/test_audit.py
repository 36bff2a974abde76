"""Chains that mix well and still miss part of the posterior must not be trusted."""

import re

import numpy as np
import pytest
from scipy import special, stats

NECK = """priors { tau ~ lognormal(-4, 1.5); x[30] ~ normal(0, tau); }
    likelihood { linspaced_vector(30, -2.8, 2.8) ~ normal(x, 1); }
    generated quantities { in_neck = tau < 0.3; }"""
FAR_MODE = """parameters { real x; }
    model { target += log_mix(0.995, normal_lpdf(x | 0, 1), normal_lpdf(x | 14, 1)); }
    generated quantities { is_far = x > 7; }"""


def fit(mcmcc, text, *options, status=3):
    return mcmcc.json("fit", mcmcc.write("m.model", text), "--seed", 1, *options, status=status)


def only_problem(mcmcc, result, cause, variable):
    (problem,) = result["problems"]
    assert (problem["cause"], problem["variables"]) == (cause, [variable])
    assert not result["trusted"] and result["verdict"].startswith("Not trusted")
    # The draws alone do not show it, so the fit must have recorded it.
    assert mcmcc.json("summary", "m.fit", status=3)["problems"] == [problem]
    return problem


def stated_share_and_place(problem):
    share, place = re.search(r"([\d.]+)% .* (?:below|near) ([\d.]+),", problem["message"]).groups()
    return float(share) / 100, float(place)


def share_of_tau_below(limit):
    u, y = np.linspace(-16, 3, 4000), np.linspace(-2.8, 2.8, 30)[:, None]
    log_likelihood = stats.norm.logpdf(y, 0, np.hypot(1, np.exp(u))).sum(0)
    return special.softmax(stats.norm.logpdf(u, -4, 1.5) + log_likelihood)[u < np.log(limit)].sum()


def test_a_neck_that_nuts_never_enters_is_named_with_its_mass(mcmcc):
    problem = only_problem(mcmcc, fit(mcmcc, NECK, "--sampler", "nuts"), "missed_mass", "tau")
    mcmcc("export", "m.fit", "--to", "netcdf")
    for draws in ["m.nc"], [f"m.fit/chain-{c}.csv" for c in (1, 2, 3, 4)]:
        assert mcmcc.json("summary", *draws, status=3)["problems"] == [problem]
    share, limit = stated_share_and_place(problem)
    # The scan is coarse where there is so little mass.
    assert share == pytest.approx(share_of_tau_below(limit), rel=0.3)
    assert "default sampler" in problem["advice"]


def test_a_mode_that_nuts_never_reaches_is_named_with_its_mass(mcmcc):
    problem = only_problem(mcmcc, fit(mcmcc, FAR_MODE, "--sampler", "nuts"), "modes", "x")
    assert stated_share_and_place(problem) == pytest.approx((0.005, 14), rel=0.02)
    assert "default sampler" in problem["advice"]


@pytest.mark.parametrize(
    ("text", "event", "share"),
    [(NECK, "in_neck", share_of_tau_below(0.3)), (FAR_MODE, "is_far", 0.005)],
    ids=["neck", "mode"],
)
def test_the_advice_to_use_the_default_sampler_is_good(mcmcc, text, event, share):
    found = fit(mcmcc, text, "--draws", 4000, status=0)["variables"][event]
    assert found["mean"] == pytest.approx(share, abs=4.5 * found["mcse_mean"])


def test_indicators_that_could_not_move_are_not_taken_for_fixed(mcmcc):
    """So many angles rule out Laplace's method, and with it the joint moves."""
    text = """priors { z[4] ~ bernoulli(0.4); b[4] ~ normal(0, z ? 2.0 : 1e-6);
          angle[5] ~ von_mises(0, 2); }
        likelihood { [0.2, 1.5, 3, 2] ~ normal(b, 1); }"""
    start = mcmcc.write("start.json", {"z": [0] * 4, "b": [0] * 4})
    only_problem(mcmcc, fit(mcmcc, text, "--init", start), "frozen_indicators", "z")


def test_indicators_that_the_data_have_fixed_are_trusted(mcmcc):
    text = """priors { z[3] ~ bernoulli(0.4); b[3] ~ normal(0, z ? 10.0 : 0.001); }
        likelihood { [9, -12, 15] ~ normal(b, 1); }"""
    variables = fit(mcmcc, text, status=0)["variables"]
    assert [variables[f"z.{j}"]["mean"] for j in (1, 2, 3)] == [1, 1, 1]


@pytest.mark.parametrize("rest", ["", "x ~ normal(0, 1);"], ids=["alone", "with a real"])
def test_a_second_mode_of_a_count_is_found(mcmcc, rest):
    """Chains start near zero, so they settle at 3, and the other mode is at 77."""
    text = f"""priors {{ n ~ neg_binomial_2(60, 1); {rest} }}
        likelihood {{ 37^2 ~ normal((n - 40)^2, 80); }}"""
    problem = only_problem(mcmcc, fit(mcmcc, text), "modes", "n")
    assert abs(int(re.search(r"n at (\d+)", problem["message"])[1]) - 77) <= 4


def test_a_scale_whose_bound_is_a_parameter_is_audited(mcmcc):
    text = """parameters { real<lower=0> most; real<lower=0, upper=most> tau; vector[30] x; }
        model { most ~ normal(50, 1); tau ~ lognormal(-4, 1); x ~ normal(0, tau);
          linspaced_vector(30, -3.1, 3.1) ~ normal(x, 1); }"""
    only_problem(mcmcc, fit(mcmcc, text, "--sampler", "nuts"), "missed_mass", "tau")


def test_a_neck_is_found_where_kinks_rule_out_laplaces_method(mcmcc):
    text = """parameters { real u; vector[60] x; }
        model { u ~ normal(-6, 1.5); target += -60 * u - sum(abs(x)) * exp(-u);
          linspaced_vector(60, -2.58, 2.58) ~ normal(x, 1); }"""
    u, y = np.linspace(-14, 2, 2000), np.linspace(-2.58, 2.58, 60)[:, None]
    sides = sum(special.erfcx((np.exp(-u) + side * y) / np.sqrt(2)) for side in (1, -1))
    weights = special.softmax(stats.norm.logpdf(u, -6, 1.5) + (np.log(sides) - u).sum(0))
    assert 0.02 < weights[u < -2].sum() < 0.3
    problem = only_problem(mcmcc, fit(mcmcc, text), "missed_mass", "u")
    share, limit = re.search(r"([\d.]+)% .* below (-[\d.]+),", problem["message"]).groups()
    # Thermodynamic integration errs on the low side.
    assert 0.1 < float(share) / 100 / weights[u < float(limit)].sum() < 1.5


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_wide_mode_is_not_missed_among_too_many_scales_to_explore(mcmcc, seed):
    """The last group's data are far from its prior, so nearly all the mass has a huge scale."""
    text = """parameters { vector[13] mu; vector<lower=0>[13] tau; array[13] vector[8] x; }
        model { mu ~ normal(0, 10); tau ~ cauchy(0, 5);
          for (k in 1:13) { x[k] ~ normal(mu[k], tau[k]);
            linspaced_vector(8, -2, 2) + (k == 13) * 100 ~ normal(x[k], 0.5); } }"""
    options = "--seed", seed, "--engine", "evaluator"
    result = mcmcc.json("fit", mcmcc.write("m.model", text), *options, status=None)
    assert not result["trusted"] or result["variables"]["tau.13"]["mean"] > 50


def test_a_level_neck_that_goes_on_past_the_scan_is_named_with_its_mass(mcmcc):
    text = """priors { tau ~ gamma(0.001, 0.001); x[100] ~ normal(0, tau); }
        likelihood { linspaced_vector(100, -2.3, 2.3) ~ normal(x, 1); }"""
    problem = only_problem(mcmcc, fit(mcmcc, text, "--keep", "tau"), "missed_mass", "tau")
    share, limit = re.search(r"([\d.]+)% .* below (\S+),", problem["message"]).groups()
    u, y = np.arange(-20, 3, 0.01), np.linspace(-2.3, 2.3, 100)[:, None]
    log_likelihood = stats.norm.logpdf(y, 0, np.hypot(1, np.exp(u))).sum(0)
    density = np.exp(0.001 * (u - np.exp(u)) + log_likelihood - log_likelihood[0])
    total = 0.01 * density.sum() + 1000 * density[0]
    assert float(share) / 100 == pytest.approx(1000 * float(limit) ** 0.001 / total, rel=0.15)
