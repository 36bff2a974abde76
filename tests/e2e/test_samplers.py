"""Random walks, static HMC and tempering, against closed forms and textbook figures."""

import math
import random
import statistics

import pytest

# The posterior of a Poisson rate after 147 events in 30 days, with a gamma(2, 0.5) prior.
RATE = "priors { rate ~ gamma(149, 30.5); }"
MIXED = """parameters { real<upper=1> low; simplex[3] w; }
    priors { p ~ beta(2, 5); s ~ gamma(3, 100); a ~ normal(0, 50); b ~ normal(0.99 * a, 7); }
    model { 1 - low ~ gamma(4, 1); }"""
MIXED_MOMENTS = {
    "p": (2 / 7, math.sqrt(10 / 392)),
    "s": (0.03, math.sqrt(3) / 100),
    "a": (0, 50),
    "b": (0, math.hypot(49.5, 7)),
    "low": (-3, 2),
    "w.1": (1 / 3, math.sqrt(1 / 18)),
}


def fit(mcmcc, text, options="", *data, status=0):
    words = [mcmcc.write("m.model", text), *data, "--seed", 1, "--force", "--out", "m.fit"]
    return mcmcc.json("fit", *words, "--mixing", *options.split(), status=status)


def expect(result, name, mean, sd):
    found = result["variables"][name]
    assert found["mean"] == pytest.approx(mean, abs=4 * found["mcse_mean"])
    assert found["sd"] == pytest.approx(sd, abs=4 * found["mcse_sd"])


def tempered(result):
    return " ".join(note for note in result["notes"] if "tempering" in note)


@pytest.mark.parametrize(
    "options",
    [
        "metropolis",
        "metropolis --proposal constrained",
        "metropolis --blocks none --thin 8",
        "barker --proposal multiplicative",
        "hmc",
        "hmc --steps 7",
        "tempering",
    ],
)
def test_every_kind_of_support_is_sampled_rightly(mcmcc, options):
    result = fit(mcmcc, MIXED, f"--sampler {options}")
    for name, moments in MIXED_MOMENTS.items():
        expect(result, name, *moments)


@pytest.mark.parametrize(("step", "rate"), [(0.03, 0.97), (1, 0.43), (8, 0.07)])
def test_fixed_steps_accept_as_the_textbook_says(mcmcc, step, rate):
    options = f"--sampler metropolis --proposal constrained --step-size {step} --draws 3000"
    result = fit(mcmcc, RATE, options, status=None)
    assert result["acceptance_rate"] == pytest.approx(rate, abs=0.015)
    chain = mcmcc.draws("m.fit")["rate"][0]
    moves = statistics.fmean(a != b for a, b in zip(chain, chain[1:], strict=False))
    assert moves == pytest.approx(rate, abs=0.035)


@pytest.mark.parametrize(
    ("options", "size", "rate"),
    [
        ("metropolis", 1, 0.44),
        ("metropolis", 6, 0.234),
        ("metropolis --blocks none", 3, 0.44),
        ("metropolis --target-accept 0.6", 2, 0.6),
        ("barker", 1, 0.27),
        ("barker", 6, 0.158),
    ],
)
def test_warm_up_reaches_the_target_acceptance(mcmcc, options, size, rate):
    text = f"priors {{ x[{size}] ~ normal(1000, 1e-3); }}"
    result = fit(mcmcc, text, f"--sampler {options} --draws 2000", status=None)
    assert result["acceptance_rate"] == pytest.approx(rate, abs=0.03)


def test_hmc_takes_the_steps_that_it_is_given(mcmcc):
    fit(mcmcc, RATE, "--sampler hmc --steps 5 --draws 50", status=None)
    assert {n for chain in mcmcc.draws("m.fit")["n_leapfrog__"] for n in chain} == {5}


@pytest.mark.parametrize("sampler", ["metropolis", "hmc", "tempering"])
@pytest.mark.parametrize("warmup", [0, 3, 101])
def test_a_given_warm_up_is_saved_whole_whatever_the_threads(mcmcc, sampler, warmup):
    runs = []
    for threads in (1, 3):
        options = f"--sampler {sampler} --warmup {warmup} --save-warmup --draws 20"
        fit(mcmcc, RATE, f"{options} --threads {threads}", status=3)
        runs.append(mcmcc.draws("m.fit")["rate"])
    assert runs[0] == runs[1] and {len(chain) for chain in runs[0]} == {warmup + 20}


def test_mixing_figures_match_an_autoregression(mcmcc):
    source = random.Random(1)
    for chain in range(4):
        values = [source.gauss(0, 1 / 0.6)]
        while len(values) < 5000:
            values.append(0.8 * values[-1] + source.gauss(0, 1))
        rows = "".join(f"0,0.25,{value},2\n" for value in values)
        mcmcc.write(f"draws/{chain}.csv", "lp__,accept_stat__,x,two\n" + rows)
    result = mcmcc.json("summary", "draws", "--mixing")
    found = result["variables"]["x"]
    assert result["acceptance_rate"] == 0.25
    assert found["autocorrelation"] == pytest.approx(
        {str(lag): 0.8**lag for lag in (1, 2, 5, 10, 20, 50)}, abs=0.05
    )
    assert found["asymptotic_variance"] == pytest.approx(1 / 0.2**2, rel=0.2)
    assert found["autocorrelation_time"] == pytest.approx(9, rel=0.2)
    assert result["variables"]["two"]["autocorrelation"]["1"] is None
    assert "Acceptance rate: 0.250" in mcmcc("summary", "draws", "--mixing").stdout
    assert "acceptance_rate" not in mcmcc.json("summary", "draws")


def two_modes(first, second, weight=0.3):
    return f"""parameters {{ real x; }} model {{ target += log_mix({weight}, {first}, {second}); }}
        generated quantities {{ left = x < 0; }}"""


@pytest.mark.parametrize(
    "text",
    [
        two_modes("normal_lpdf(x | -4, 0.8)", "normal_lpdf(x | 3, 0.5)"),
        two_modes("normal_lpdf(x | -500, 1)", "normal_lpdf(x | 510, 3)"),
        two_modes("double_exponential_lpdf(x | -9, 1)", "logistic_lpdf(x | 7, 0.5)"),
    ],
    ids=["near", "far", "kinked"],
)
def test_auto_turns_to_tempering_and_weighs_the_modes(mcmcc, text):
    result = fit(mcmcc, text)
    assert "2 modes" in tempered(result)
    expect(result, "left", 0.3, math.sqrt(0.21))


def test_tempering_weighs_a_spike_beside_a_broad_mode(mcmcc):
    text = two_modes("normal_lpdf(x | -1.5, 0.01)", "normal_lpdf(x | 5, 1)")
    expect(fit(mcmcc, text, "--sampler tempering"), "left", 0.3, math.sqrt(0.21))


def test_many_modes_are_all_found(mcmcc):
    source = random.Random(1)
    centres = [[source.uniform(-15, 15) for _ in range(5)] for _ in range(12)]
    text = """data { array[12] vector[5] centre; } parameters { vector[5] x; }
        transformed parameters { vector[12] part;
          for (k in 1:12) part[k] = log(k) + normal_lpdf(x | centre[k], 0.4 + 0.05 * (12 - k)); }
        model { target += log_sum_exp(part); }
        generated quantities { int which = sort_indices_desc(part)[1]; }"""
    result = fit(mcmcc, text, "--keep which", mcmcc.write("d.json", {"centre": centres}))
    assert "12 modes" in tempered(result)
    draws = [k for chain in mcmcc.draws("m.fit")["which"] for k in chain]
    for k in range(1, 13):
        assert draws.count(k) / len(draws) == pytest.approx(
            k / 78, abs=5 * math.sqrt(k / 78 / 4000)
        )


@pytest.mark.parametrize(
    "text",
    [
        two_modes("normal_lpdf(x | -9, 1)", "normal_lpdf(x | 0, 1)", weight=1e-6),
        "priors { a ~ normal(0, 1); b ~ normal(a^2, 0.5); }",
        """parameters { vector[2] m; real<lower=0, upper=1> p; } model { m ~ normal(0, 5);
            for (i in 1:30) { real y = (i % 3 ? 3 : -3) + i / 30.0;
              target += log_mix(p, normal_lpdf(y | m[1], 0.5), normal_lpdf(y | m[2], 0.5)); } }""",
    ],
    ids=["a slight mode", "a curved ridge", "swapped labels"],
)
def test_auto_does_not_temper_without_need(mcmcc, text):
    assert not tempered(fit(mcmcc, text, "--draws 100", status=None))


def test_more_modes_than_can_be_found_are_not_trusted(mcmcc):
    text = "priors { x[6] ~ normal(0, 4); } model { target += 8 * sum(cos(3 * x)); }"
    result = fit(mcmcc, text, "--draws 50 --chains 2", status=3)
    assert any("still finding" in problem["message"] for problem in result["problems"])


def test_a_fatal_error_far_from_the_posterior_does_not_end_the_fit(mcmcc):
    text = 'priors { x ~ normal(0, 1); } model { if (abs(x) > 9) fatal_error("far"); }'
    for sampler in ("auto", "tempering"):
        expect(fit(mcmcc, text, f"--sampler {sampler}"), "x", 0, 1)


@pytest.mark.parametrize(
    ("text", "name", "mean"),
    [
        ("priors { z ~ bernoulli(0.5); b ~ normal(10 * z, 0.3); }", "z", 0.5),
        (two_modes("normal_lpdf(x | 8, 0.1)", "normal_lpdf(x | 0, 1)"), "x", 2.4),
    ],
    ids=["a far mode", "a spike in the tail"],
)
def test_auto_finds_a_mode_that_no_chain_starts_near(mcmcc, text, name, mean):
    found = fit(mcmcc, text)["variables"][name]
    assert found["mean"] == pytest.approx(mean, rel=0.15)


def free_sign(mean, rest):
    return f"""priors {{ m ~ normal(0, 1); k ~ normal(0, 1); {rest} }}
        likelihood {{ 6 ~ normal({mean}, 0.5); }}
        generated quantities {{ growth = exp(m); left = m < 0; }}"""


# Two chains start on the same side half of the time, so each of these tries several seeds.
@pytest.mark.parametrize("mean", ["m * m", "m * k"])
def test_both_signs_are_weighed_beside_a_funnel(mcmcc, mean):
    model = mcmcc.write("m.model", free_sign(mean, "t ~ normal(0, 1.5); x[5] ~ normal(0, exp(t));"))
    for seed in range(1, 5):
        left = mcmcc.json("fit", model, "--seed", seed, "--chains", 2)["variables"]["left"]
        assert left["mean"] == pytest.approx(0.5, abs=4 * left["mcse_mean"])


@pytest.mark.parametrize("mean", ["m * m", "m * k"])
def test_a_free_sign_is_reported_where_there_is_no_search(mcmcc, mean):
    model = mcmcc.write("m.model", free_sign(mean, "n ~ poisson(3);"))
    for seed in range(1, 5):
        result = mcmcc.json("fit", model, "--seed", seed, "--chains", 2, status=3)
        assert result["problems"][0]["cause"] == "modes"


@pytest.mark.parametrize(
    "options",
    ["gibbs --step-size 1", "gibbs --target-accept 0.5", "metropolis --max-depth 5"],
)
def test_an_option_that_the_sampler_would_ignore_is_refused(mcmcc, options):
    words = options.split()
    done = mcmcc("fit", mcmcc.write("m.model", RATE), "--sampler", *words, status=2)
    assert words[1] in done.stderr


def test_saving_the_warm_up_changes_no_kept_draw(mcmcc):
    text = """priors { z ~ bernoulli(0.4); b ~ normal(z, 1); }
        generated quantities { y = normal_rng(b, 1); }"""
    assert fit(mcmcc, text, "--save-warmup")["variables"] == fit(mcmcc, text)["variables"]


@pytest.mark.parametrize("rest", ["", "x ~ normal(0, 1);"])
def test_counts_that_cannot_move_singly_are_named(mcmcc, rest):
    text = f"""priors {{ n ~ poisson(5); k ~ poisson(3); {rest} }}
        likelihood {{ 8 ~ normal(n + k, 0.01); }}"""
    (problem,) = fit(mcmcc, text, status=3)["problems"]
    assert (problem["cause"], problem["variables"]) == ("modes", ["n", "k"])
