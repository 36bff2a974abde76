"""Models broken on purpose get the right cause, and healthy ones get no warning."""

import json
import re

import pytest

DATA = {
    "x": [-1.5, -1.1, -0.6, -0.2, 0.3, 0.7, 1.2, 1.6],
    "y": [-2.1, -1.9, -0.4, -0.7, 0.9, 1.0, 2.4, 2.6],
    "won": [0, 0, 0, 0, 1, 1, 1, 1],
    "lumps": [side * 3 + (i - 10) / 12 for side in (-1, 1) for i in range(20)],
}
DECLARATIONS = "data { vector[8] x; vector[8] y; array[8] int won; vector[40] lumps; }\n"
PLAIN = "--sampler nuts"
SHALLOW = "--max-depth 6"  # A chain that runs away fills every tree, which is slow.


def mixture(first, second):
    pair = f"normal_lpdf(v | {first}, 0.5), normal_lpdf(v | {second}, 0.5)"
    return f"for (v in lumps) target += log_mix(0.5, {pair});"


# name: parameters, model, options, cause, the variables that it must name.
BROKEN = {
    "unused": ("real m; real spare;", "y ~ normal(m, 1);", "", "improper", "spare"),
    "separation": ("real b;", "won ~ bernoulli_logit(b * x);", SHALLOW, "improper", "b"),
    "lone scale": (
        "real m; real<lower=0> s;",
        "y[1] ~ normal(m, s);",
        SHALLOW,
        "improper",
        "s",
    ),
    "empty group": (
        "vector[3] a;",
        "y[1:4] ~ normal(a[1], 1); y[5:8] ~ normal(a[2], 1);",
        SHALLOW,
        "improper",
        "a",
    ),
    "two intercepts": ("real a; real b;", "y ~ normal(a + b, 1);", SHALLOW, "ridge", "a b"),
    "same predictor twice": (
        "real a; real b; real c;",
        "y ~ normal(c + a * x + b * (2 * x), 1);",
        SHALLOW,
        "ridge",
        "a b",
    ),
    "product": (
        "real<lower=0> a; real<lower=0> b;",
        "y ~ normal(a * b * x, 0.1); ",
        "",
        "ridge",
        "a b",
    ),
    "centred effects": (
        "real<lower=0> tau; vector[8] theta;",
        "tau ~ cauchy(0, 5); theta ~ normal(0, tau); y ~ normal(theta, 10);",
        PLAIN,
        "funnel",
        "tau theta",
    ),
    "neal": (
        "real v; vector[9] z;",
        "v ~ normal(0, 3); z ~ normal(0, exp(v / 2));",
        PLAIN,
        "funnel",
        "v z",
    ),
    "hidden funnel": (
        "real v; vector[9] z;",
        "v ~ normal(0, 3); target += -dot_self(z) / 2 * exp(-v) - 4.5 * v;",
        f"{PLAIN} --draws 500",
        "funnel",
        "v z",
    ),
    "random walk": (
        "real<lower=0> q; vector[8] z;",
        "q ~ normal(0, 1); z[1] ~ normal(0, 5); z[2:8] ~ normal(z[1:7], q); y ~ normal(z, 10);",
        PLAIN,
        "funnel",
        "q z",
    ),
    "effects that follow their mean": (
        "real m; real<lower=0> tau; vector[8] theta;",
        "m ~ normal(0, 50); tau ~ normal(0, 1); theta ~ normal(m, tau); y ~ normal(theta, 50);",
        f"{PLAIN} {SHALLOW}",
        "funnel",
        "tau theta",
    ),
    "sign": (
        "real a;",
        "a ~ normal(0, 5); y ~ normal(a^2 * x, 0.1);",
        f"{PLAIN} --chains 8",
        "modes",
        "a",
    ),
    "two roots": (
        "real w;",
        "w ~ normal(0, 9); 1 ~ normal((w - 1) * (w + 0.5), 0.05);",
        f"{PLAIN} --chains 8",
        "modes",
        "w",
    ),
    "mixture": (
        "vector[2] m;",
        "m ~ normal(0, 5);" + mixture("m[1]", "m[2]"),
        f"{PLAIN} --chains 8",
        "swapped_labels",
        "m",
    ),
    "named components": (
        "real left; real right;",
        "left ~ normal(0, 5); right ~ normal(0, 5);" + mixture("left", "right"),
        f"{PLAIN} --chains 8",
        "swapped_labels",
        "left right",
    ),
    "undeclared bound": ("real r;", "r ~ exponential(1);", "", "bound", "r"),
    "uniform prior": ("real m;", "m ~ uniform(1, 5); y ~ normal(m, 1);", "", "bound", "m"),
    "exact fit": (
        "real<lower=0> s;",
        "s ~ exponential(1); x ~ normal(x, s);",
        "",
        "bound",
        "s",
    ),
    "spike": ("real<lower=0, upper=1> p;", "p ~ beta(0.01, 0.01);", "", "bound", "p"),
    "short run": ("real m;", "y ~ normal(m, 1);", "--draws 30", "too_few_draws", "m"),
    "huge step": ("real m;", "y ~ normal(m, 1);", PLAIN + " --step-size 1000", "stuck", "m"),
    "jump": (
        "real m;",
        "m ~ normal(0, 1); if (m > 2.5) target += -1e4;",
        PLAIN,
        "divergences",
        "m",
    ),
}

HEALTHY = {
    "flat priors": "parameters { real a; real<lower=0> s; } model { y ~ normal(a * x, s); }",
    "large units": "parameters { real a; } model { 1e12 * y ~ normal(a, 1e12); }",
    "small units": "parameters { real a; } model { 1e-9 * y ~ normal(a, 1e-9); }",
    "near zero": "priors { p ~ beta(1, 1); } likelihood { 0 ~ binomial(1000, p); }",
    "constants": """parameters { simplex[3] w; cholesky_factor_corr[2] L; }
        model { L ~ lkj_corr_cholesky(2); } generated quantities { total = sum(w); two = 2; }""",
    "rare event": "priors { a ~ normal(0, 1); } generated quantities { far = a > 3.2; }",
    "many columns": "priors { a[500] ~ normal(0, 1); }",
    "no parameters": "generated quantities { z = normal_rng(0, 1); }",
    "jump": "priors { m ~ normal(0, 1); } model { if (m > 2.5) target += -1e4; }",
    "ordered mixture": "parameters { ordered[2] m; } model { m ~ normal(0, 5);"
    + mixture("m[1]", "m[2]")
    + "}",
}


def inputs(mcmcc, text):
    return mcmcc.write("m.model", DECLARATIONS + text), mcmcc.write("d.json", DATA), "--seed", 1


def assert_advice_applies(problems, text="", options=None):
    """Options of None stand for draws from files."""
    for problem in problems:
        advice, said = problem["advice"], f"{problem['message']} {problem['advice']}".lower()
        for word in "predictor", "intercept", "slope", "cauchy", "reject", "start there":
            assert word not in said or word in text, said
        if options is None:
            assert not re.search("--|centred|likelihood|the data", said), said
            continue
        for clause in re.findall(r"[Ll]eave out ((?:--[\w-]+(?:, | and )?)+)", advice):
            assert all(x in options for x in re.findall(r"--[\w-]+", clause)), advice
        for offer in re.findall(r"[Uu]se (--[\w-]+ [\w.]*\w)", advice):
            assert offer not in options, advice
        if re.search("gibbs|metropolis|--step-size", options):
            assert "--target-accept" not in advice


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_model_gets_its_cause(mcmcc, name):
    parameters, model, options, cause, variables = BROKEN[name]
    files = inputs(mcmcc, f"parameters {{ {parameters} }} model {{ {model} }}")
    result = mcmcc.json("fit", *files, *options.split(), status=3)
    problem = {problem["cause"]: problem for problem in result["problems"]}[cause]
    assert not result["trusted"] and len(result["problems"]) <= 1 + (cause == "ridge")
    assert set(variables.split()) <= set(problem["variables"])
    assert all(variable in problem["message"] for variable in variables.split())
    assert mcmcc.json("summary", "m.fit", status=3)["problems"] == result["problems"]
    assert_advice_applies(result["problems"], model, options)
    chains = sorted(mcmcc.folder.glob("m.fit/chain-?.csv"))
    assert_advice_applies(mcmcc.json("summary", *chains, status=None)["problems"])


NECK = "priors { v ~ normal(0, 3); %s }"
JUMP = "parameters { real m; } model { m ~ normal(0, 1); if (m > 2) target += -1e4; }"
ROOTS = "priors { w ~ normal(0, 9); %s } likelihood { 1 ~ normal((w - 1) * (w + 0.5), 0.05); }"
COUNTS = "priors { n ~ %s; k ~ %s; } likelihood { 8 ~ normal(n + k, 0.01); }"
WALK = "--sampler metropolis --draws 1000"

# name: the model, options, what the advice must say, and what it must not.
ADVISED = {
    "centred": (NECK % "z[9] ~ normal(0, exp(v / 2));", PLAIN, "z in non-centred", "target"),
    "other family": (
        NECK % "z[9] ~ exp_mod_normal(0, exp(v / 2), exp(-v / 2));",
        PLAIN,
        "spread of z",
        "centred",
    ),
    "step adapted": (JUMP, PLAIN, "--target-accept 0.99", "--step-size"),
    "step given": (JUMP, PLAIN + " --step-size 0.5", "out --step-size", "--target-accept"),
    "target given": (JUMP, PLAIN + " --target-accept 0.995", "smooth", "--target-accept"),
    "nuts stops": ("priors { a ~ normal(0, 1); }", PLAIN + " --draws 50", "with --draws", "out"),
    "thinned": ("priors { a ~ normal(0, 1); }", PLAIN + " --draws 150 --thin 3", "000", "out"),
    "slow walk": ("priors { a ~ normal(0, 1); }", WALK + " --step-size 0.3", "--step-", "--warm"),
    "no tempering": (ROOTS % "n ~ poisson(3);", PLAIN + " --chains 8", "rules out", "tempering"),
    "swapped": (
        "priors { m[2] ~ normal(0, 5); } model { [0, -4] ~ normal([sum(m), prod(m)], 0.3); }",
        PLAIN + " --chains 8",
        "out --sampler",
        "tempering",
    ),
    "bounded counts": (
        COUNTS % (("binomial(9, 0.5)",) * 2),
        "--sampler gibbs",
        "--sampler",
        "bound",
    ),
    "unbounded counts": (COUNTS % (("poisson(4)",) * 2), "", "upper bound", "--sampler"),
}


@pytest.mark.parametrize("name", ADVISED)
def test_advice_follows_the_model_and_the_options(mcmcc, name):
    text, options, said, unsaid = ADVISED[name]
    problems = mcmcc.json("fit", *inputs(mcmcc, text), *options.split(), status=3)["problems"]
    advice = " ".join(problem["advice"] for problem in problems)
    assert said in advice and unsaid not in advice
    assert_advice_applies(problems, text, options)


def test_chains_started_in_a_vanishing_scale_are_said_to_have_collapsed(mcmcc):
    text = """priors { s ~ half_normal(1); level[8] ~ normal(0, 3); }
        likelihood { y ~ normal(level, s); }"""
    start = mcmcc.write("start.json", {"s": 1e-9, "level": DATA["y"]})
    options = *WALK.split(), "--init", start, "--warmup", 0, "--step-size", 1e-10
    (problem,) = mcmcc.json("fit", *inputs(mcmcc, text), *options, status=3)["problems"]
    assert (problem["cause"], problem["variables"]) == ("collapsed", ["s"])
    assert re.match("Leave out .*--init", problem["advice"])


def test_a_few_draws_that_never_moved_are_not_taken_for_a_constant(mcmcc):
    files = inputs(mcmcc, "priors { m ~ normal(0, 1); }")
    options = *PLAIN.split(), "--chains", 1, "--draws", 5, "--step-size", 1000
    assert mcmcc.json("fit", *files, *options, status=3)["problems"][0]["cause"] == "stuck"


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_model_is_trusted(mcmcc, name):
    result = mcmcc.json("fit", *inputs(mcmcc, HEALTHY[name]))
    assert result["trusted"] and result["problems"] == result["cautions"] == []


@pytest.mark.parametrize("name", ["orders", "clinics", "signups", "bearings", "demand"])
def test_an_example_prints_no_warning(mcmcc, root, name):
    files = sorted((root / "models" / name).iterdir(), key=lambda path: path.suffix == ".csv")
    done = mcmcc("fit", *files, "--seed", 1)
    assert done.stderr == "" and done.stdout.splitlines()[-1].startswith("Trusted")


def test_how_a_healthy_fit_went_is_recorded_but_not_printed(mcmcc):
    text = """priors { tau ~ lognormal(-1, 3); level[8] ~ normal(0, tau); }
        likelihood { y ~ normal(level, 1); }"""
    done = mcmcc("fit", *inputs(mcmcc, text))
    record = json.loads((mcmcc.folder / "m.fit/fit.json").read_text())
    assert record["notes"] == record["cautions"] == []
    assert any("audited" in detail and "tau" in detail for detail in record["details"])
    printed = " ".join((done.stdout + done.stderr).split())
    assert not any(detail in printed for detail in record["details"])


def test_dropping_a_parameter_does_not_hide_its_trouble(mcmcc):
    files = inputs(mcmcc, "parameters { real m; real spare; } model { y ~ normal(m, 1); }")
    assert "spare" in mcmcc("fit", *files, "--drop", "spare", *SHALLOW.split(), status=3).stdout
    assert "for spare (not saved)" in mcmcc("summary", "m.fit", status=3).stdout


def test_a_bound_that_the_data_contradict_draws_a_caution(mcmcc):
    files = inputs(mcmcc, "priors { m ~ uniform(5, 20); } likelihood { y ~ normal(m, 1); }")
    assert "pile up against its lower bound of 5" in mcmcc("fit", *files).stdout
