"""`calibrate`, against conjugate posteriors and densities that disagree with their own draws."""

import pytest

MEAN = """data { column real<lower=0> y; }
priors { m ~ normal(0, 2); idle ~ normal(0, 1); }
likelihood { y ~ normal(m, 1); }"""
OWN = """functions {
  real noise_lpdf(real y, real m) { return normal_lpdf(y | m, 1); }
  real noise_rng(real m) { return normal_rng(%s); }
}
data { column real y; } priors { m ~ normal(0, 2); }
likelihood { for (n in 1:size(y)) y[n] ~ noise(m); }"""
STAN = """data { int N; vector[N] y; } transformed data { %s }
parameters { real m; } model { %s }"""
ROWS = "y\n1\n2\n3\n4\n"


def calibrate(mcmcc, model, data, *words, name="m.model", fits=40, status=0):
    files = mcmcc.write(name, model), mcmcc.write("d.csv", data)
    return mcmcc.json("calibrate", *files, "--seed", 1, "--fits", fits, *words, status=status)


@pytest.mark.once
def test_widths_and_coverage_are_those_of_the_closed_form(mcmcc):
    """The blank stays blank, so three rows give an sd of 1 / sqrt(3.25) against the prior's 2."""
    found = calibrate(mcmcc, MEAN, "y,id\n1,a\n,b\n3,c\n4,d\n", fits=200)
    m = found["variables"]["m"]
    assert m["width_ratio"] == pytest.approx(3.25**-0.5 / 2, rel=0.13)
    assert m["coverage"] == pytest.approx(0.89, abs=3 * 0.022)
    assert sum(m["rank_counts"]) == m["fits"] == 200
    assert [(c["cause"], c["variables"]) for c in found["cautions"]] == [("unlearnt", ["idle"])]


@pytest.mark.parametrize(
    ("drawn", "fault"), [("m + 1, 1", "too high"), ("m - 1, 1", "too low"), ("m, 3", "too narrow")]
)
def test_draws_that_disagree_with_the_density_are_caught(mcmcc, drawn, fault):
    found = calibrate(mcmcc, OWN % drawn, ROWS, status=3)
    assert found["variables"]["m"]["fault"] == fault
    assert found["problems"][0]["cause"] == "miscalibrated"


@pytest.mark.parametrize(
    ("prepared", "statements"),
    [
        ("", "m ~ normal(mean(y), 0.3); y ~ normal(m, 1);"),
        ("vector[N] z = log(y);", "m ~ normal(5, 2); z ~ normal(m, 1);"),
        (
            "vector[N - 1] lag = y[:N - 1];",
            "m ~ normal(0, 0.5); y[1] ~ normal(9, 1); y[2:] ~ normal(m * lag, 1);",
        ),
        ("", "for (n in 1:N) { if (n == 1) m ~ normal(0, 2); y[n] ~ normal(m, 1); }"),
    ],
)
def test_each_fit_has_the_model_that_drew_its_data(mcmcc, prepared, statements):
    assert calibrate(mcmcc, STAN % (prepared, statements), ROWS, name="m.stan")["trusted"]


@pytest.mark.parametrize(
    ("prepared", "statements", "cause"),
    [
        ("", "m ~ normal(y[1], 1); y ~ normal(m, 1);", "'m' depends on the outcome 'y'"),
        ("real s = sum(y);", "m ~ normal(s, 1); y ~ normal(m, 1);", "'s' depends on the outcome"),
        ("", "y ~ normal(m, 1);", "improper"),
        ("", "m ~ normal(0, 1);", "no statement gives data a distribution"),
    ],
)
def test_a_model_that_cannot_be_calibrated_is_refused(mcmcc, prepared, statements, cause):
    files = mcmcc.write("m.stan", STAN % (prepared, statements)), mcmcc.write("d.csv", ROWS)
    assert cause in mcmcc("calibrate", *files, status=1).stderr


@pytest.mark.parametrize("bound", ["y[1]", "first"])
def test_a_bound_that_reads_the_outcome_is_refused(mcmcc, bound):
    model = f"""data {{ int N; vector[N] y; }} transformed data {{ real first = y[1]; }}
        parameters {{ real<lower={bound}> m; }} model {{ m ~ normal(0, 9); y ~ normal(m, 1); }}"""
    done = mcmcc("calibrate", mcmcc.write("m.stan", model), mcmcc.write("d.csv", ROWS), status=1)
    assert "depends on the outcome 'y'" in done.stderr


def test_censoring_is_refused(mcmcc, root):
    files = (root / "models/bearings" / name for name in ("bearings.model", "bearings.csv"))
    assert "censoring" in mcmcc("calibrate", *files, status=1).stderr


@pytest.mark.once
def test_a_design_needs_no_outcomes_and_threads_change_nothing(mcmcc):
    model = """data { factor g; column int y; } priors { u[g] ~ normal(1, 1); }
               likelihood { y ~ binomial_logit(9, u[g]); }"""
    design = "g\n" + "".join(f"{g}\n" for g in "abcdefghijkl")
    one, two = (calibrate(mcmcc, model, design, "--threads", n, fits=20) for n in (1, 2))
    assert one == two
    assert len(one["variables"]) == 12
    assert "u (12)" in mcmcc("calibrate", "m.model", "d.csv", "--fits", 20, "--seed", 1).stdout


@pytest.mark.once
def test_the_truth_is_relabelled_as_the_draws_are(mcmcc):
    model = """data { column real y; } priors { b ~ normal(0, 3); }
               likelihood { y ~ normal(b * b, 0.1); }"""
    assert calibrate(mcmcc, model, ROWS)["variables"]["b"]["coverage"] > 0.7


@pytest.mark.once
def test_ties_leave_the_ranks_of_a_discrete_parameter_uniform(mcmcc):
    model = """data { column real y; } priors { k ~ bernoulli(0.5); }
               likelihood { y ~ normal(k, 2); }"""
    assert calibrate(mcmcc, model, ROWS, fits=60)["variables"]["k"]["p_value"] > 0.01


@pytest.mark.once
def test_a_process_stands_for_its_parts(mcmcc):
    model = """data { column real x; column real y; } priors { f ~ gp(x, exp_quad(1, 1)); }
               likelihood { y ~ normal(f, 0.5); }"""
    found = calibrate(mcmcc, model, "x\n0\n1\n3\n", fits=20)
    assert list(found["variables"]) == ["f.1", "f.2", "f.3"]
