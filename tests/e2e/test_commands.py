"""Usage, and the commands that do not sample: check, logp and emit."""

import json
import math
import subprocess

import pytest

GAMMA = "priors { s ~ gamma(3, 2); }"
DISCRETE = "priors { k ~ poisson(3); x ~ normal(k, 1); }"


def test_help_and_version(mcmcc):
    assert mcmcc("--version").stdout.startswith("mcmcc 0.")
    for command in "fit", "check", "logp", "emit", "summary":
        assert f"\n  {command} " in mcmcc("--help").stdout
        assert "--json" in mcmcc(command, "--help").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Usage"),
        ("sample m", "'sample' is not a command"),
        ("fit", "no file was given"),
        ("fit m --chain 2", "--chain: unknown option"),
        ("fit m --chains", "missing argument"),
        ("fit m --chains 0", "--chains must be between 1 and 1,000"),
        ("fit m --chains 1001", "--chains must be between 1 and 1,000"),
        ("fit m --draws -1", "--draws takes a whole number"),
        ("fit m --draws 1,000", "--draws takes a whole number"),
        ("fit m --draws 99999999999", "too large"),
        ("fit m --seed 18446744073709551616", "too large"),
        ("fit m --sampler slice", "--sampler takes auto, nuts"),
        ("fit m --steps 5", "--steps needs --sampler hmc"),
        ("fit m --sampler hmc --steps 0", "--steps must be between 1 and"),
        ("fit m --proposal constrained", "--proposal needs --sampler metropolis"),
        ("fit m --sampler barker --proposal wide", "--proposal takes unconstrained"),
        ("fit m --sampler barker --target-accept 0.6", "must be below 0.5"),
        ("fit m --engine gpu", "--engine takes"),
        ("fit m --target-accept 1", "between 0 and 1"),
        ("fit m --step-size nan", "positive number"),
        ("fit m --keep a --keep b", "give --keep once"),
        ("check m --dates american", "--dates takes"),
        ("summary d --interval 95", "such as 0.95"),
        ("logp m", "--at"),
        ("fit d.csv m.model", "the model comes first"),
    ],
)
def test_wrong_usage(mcmcc, words, message):
    done = mcmcc(*words.split(), status=2)
    assert message in done.stderr and not done.stdout


def test_check_lists_variables(mcmcc, root):
    files = [root / "models/clinics/clinics.model", root / "models/clinics/clinics.csv"]
    result = mcmcc.json("check", *files)
    parameters = {entry["name"]: entry for entry in result["parameters"]}
    assert result["dimension"] == 16 and result["sizes_checked"]
    assert parameters["level"]["shape"] == [12]
    assert parameters["sigma"]["support"] == "positive"
    assert "16 dimensions" in mcmcc("check", *files).stdout


@pytest.mark.parametrize(
    ("term", "ending"),
    [
        ("1.5 ~ normal(a + u, 1)", "it is normal"),
        ("1 ~ bernoulli_logit(a + u)", "it is normal but for 6 terms"),
        ("1.5 ~ normal(a + tanh(u), 1)", None),
    ],
)
def test_check_names_the_latent_gaussian_block(mcmcc, term, ending):
    priors = "a ~ normal(0, 1); s ~ exponential(1); u[6] ~ normal(0, s);"
    model = mcmcc.write("m.model", f"priors {{ {priors} }} likelihood {{ {term}; }}")
    expected = [f"latent Gaussian block: a, u (7 values); given s, {ending}"] if ending else []
    texts = [finding["text"] for finding in mcmcc.json("check", model)["findings"]]
    for lines in texts, mcmcc("check", model).stdout.splitlines():
        assert [line for line in lines if "Gaussian" in line] == expected


def test_check_names_a_block_that_is_normal_given_local_scales(mcmcc):
    text = "priors { t ~ half_normal(1); s[30] ~ half_cauchy(1); b[30] ~ normal(0, t * s); }"
    shown = mcmcc("check", mcmcc.write("m.model", text)).stdout
    assert "latent Gaussian block: b (30 values); given t, s, it is normal\n" in shown


def test_check_without_data_checks_types(mcmcc, orders):
    assert "Sizes were not checked" in mcmcc("check", orders[0]).stdout
    wrong = mcmcc.write("m.model", orders[0].read_text().replace("base +", "bass +"))
    assert "did you mean 'base'" in mcmcc("check", wrong, status=1).stderr


def test_set_supplies_data(mcmcc):
    model = mcmcc.write("m.model", "data { int K; int L; } priors { b[K + L] ~ normal(0, 1); }")
    assert mcmcc.json("check", model, "--set", "K=3", "--set", "L=2")["dimension"] == 5


@pytest.mark.parametrize("engine", ["evaluator", "native"])
@pytest.mark.parametrize("point", [[math.log(2)], {"s": 2}])
def test_logp_matches_the_closed_form(mcmcc, point, engine):
    result = mcmcc.logp(GAMMA, point, "--engine", engine)
    assert result["lp"] == pytest.approx(math.log(16) - 4)
    assert result["lp_jacobian"] == pytest.approx(math.log(32) - 4)
    assert result["gradient"] == pytest.approx([-1])


def test_a_density_of_zero_is_null_and_explained(mcmcc):
    model = mcmcc.write("m.model", "parameters { real x; } model { target += log(x); }")
    done = mcmcc("logp", model, "--at", mcmcc.write("p.json", [0]))
    assert json.loads(done.stdout)["lp"] is None
    assert "is -inf" in done.stderr and "m.model:1:32: note:" in done.stderr


def test_logp_times_a_gradient(mcmcc):
    assert mcmcc.logp(GAMMA, [0], "--time")["ns_per_gradient"] > 0


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ("[1, 2]", "the point has 2 values, but the model has 1"),
        ('["a"]', "value 1 of the point"),
        ("[1", "not valid JSON"),
        ("[1] [2]", "not valid JSON"),
        ("3", "a point is an array"),
        ('{"S": 1}', "did you mean 's'"),
        ('{"s": -1}', "-1"),
    ],
)
def test_logp_refuses_a_bad_point(mcmcc, point, message):
    files = mcmcc.write("m.model", GAMMA), "--at", mcmcc.write("p.json", point)
    assert message in mcmcc("logp", *files, status=1).stderr


def test_discrete_parameters_have_a_density(mcmcc):
    expected = math.log(4.5) - 3 - 0.5 - math.log(2 * math.pi) / 2
    assert mcmcc.logp(DISCRETE, {"k": 2, "x": 3})["lp"] == pytest.approx(expected)
    assert "discrete parameter" in mcmcc("check", "m.model").stdout


def test_emit_prints_c_that_compiles(mcmcc, orders):
    code = mcmcc("emit", *orders).stdout
    subprocess.run(["cc", "-fsyntax-only", mcmcc.write("m.c", code)], check=True)
    assert mcmcc.json("emit", *orders)["c"].strip() == code.strip()
    assert "nonsense" in mcmcc("emit", *orders, "--ir", "nonsense", status=1).stderr


def test_out_writes_a_new_file_only(mcmcc, orders):
    assert mcmcc("check", *orders, "--json", "--out", "result.json").stdout == ""
    assert "exists" in mcmcc("check", *orders, "--out", "result.json", status=1).stderr
    assert json.loads((mcmcc.folder / "result.json").read_text())["dimension"] == 3


def test_a_c_program_uses_the_public_header(mcmcc):
    model = mcmcc.write("m.model", GAMMA)
    program = mcmcc.binary.parent / "fit_from_c"
    done = subprocess.run([program, model], capture_output=True, text=True, env=mcmcc.environment)
    name, mean = done.stdout.splitlines()[1].split()[:2]
    assert (done.returncode, name) == (0, "s")
    assert float(mean) == pytest.approx(1.5, abs=0.1)
    done = subprocess.run([program, "absent"], capture_output=True, text=True)
    assert done.returncode == 1 and "absent: error: cannot read" in done.stderr
