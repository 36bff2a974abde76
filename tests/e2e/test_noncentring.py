"""Funnels written the centred way. With no data, each scale keeps its prior, so that is known."""

import math

import pytest

# Each declares x, whose scale is exp(v / 2), and gives its prior.
FUNNELS = {
    "normal": ("vector[9] x;", "x ~ normal(0, exp(v / 2));"),
    "target": ("vector[9] x;", "for (i in 1:9) target += normal_lpdf(x[i] | m, exp(v / 2));"),
    "student_t": ("vector[9] x;", "x ~ student_t(8, m, exp(v / 2));"),
    "skew_student_t": ("vector[9] x;", "x ~ skew_student_t(5, 3, m, exp(v / 2));"),
    "gumbel": ("vector[9] x;", "x ~ gumbel(m, exp(v / 2));"),
    "lognormal": ("vector<lower=0>[9] x;", "x ~ lognormal(m, exp(v / 2) / 1000);"),
    "difference": ("vector[9] x;", "x - m ~ normal(0, exp(v / 2));"),
    "walk": (
        "vector[9] x;",
        "x[2:] ~ normal(x[:8], exp(v / 2)); x[1] ~ normal(m, 1);",
    ),
    "nested": (
        "vector[9] x; vector[3] centre;",
        "x ~ normal(centre[{1, 1, 1, 2, 2, 2, 3, 3, 3}], exp(v / 2));"
        "centre ~ normal(m, exp(v / 4));",
    ),
    "multi_normal": (
        "array[4] vector[2] x;",
        "x ~ multi_normal([m, 0]', exp(v) * [[1, 0.5], [0.5, 2]]);",
    ),
    "multi_normal_cholesky": (
        "array[4] vector[2] x;",
        "for (i in 1:4) x[i] ~ multi_normal_cholesky([m, 0]', exp(v / 2) * [[1, 0], [0.5, 2]]);",
    ),
}


def fit(mcmcc, declaration, prior, *options, **keywords):
    program = (
        f"parameters {{ real v; {declaration} real m; }}"
        f"model {{ v ~ normal(0, 3); m ~ normal(0, 1); {prior} }}"
    )
    return mcmcc.json("fit", mcmcc.write("funnel.stan", program), "--seed", 1, *options, **keywords)


@pytest.mark.parametrize("name", FUNNELS)
def test_a_funnel_is_sampled_exactly(mcmcc, name):
    # Some of these would otherwise get the guided kernel, which needs no non-centring.
    result = fit(mcmcc, *FUNNELS[name], "--target-accept", 0.85)
    v = result["variables"]["v"]
    assert abs(v["mean"]) < 5 * v["mcse_mean"]
    assert abs(v["sd"] - 3) < 5 * v["mcse_sd"]
    assert any("non-centred" in note for note in result["notes"])


def test_plain_nuts_leaves_the_funnel_and_is_not_trusted(mcmcc):
    result = fit(mcmcc, *FUNNELS["normal"], "--sampler", "nuts", status=3)
    assert result["notes"] == []


def test_a_model_that_is_already_non_centred_is_left_alone(mcmcc):
    declaration = "vector<multiplier=exp(v / 2)>[9] x;"
    assert fit(mcmcc, declaration, FUNNELS["normal"][1])["notes"] == []


def test_lp_is_that_of_the_model_as_written(mcmcc):
    fit(mcmcc, *FUNNELS["normal"], "--out", "fit")
    draw = {name: chains[0][7] for name, chains in mcmcc.draws("fit").items()}
    scales = {"v": 3, "m": 1} | {f"x.{i}": math.exp(draw["v"] / 2) for i in range(1, 10)}
    lp = sum(
        -0.5 * (draw[name] / scale) ** 2 - math.log(scale * math.sqrt(2 * math.pi))
        for name, scale in scales.items()
    )
    assert draw["lp__"] == pytest.approx(lp, abs=1e-9)
