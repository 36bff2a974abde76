"""Regressions with many rows. Each must take the subsampling kernel and match quadrature, or else
be left to another kernel.

MCMCC_SEEDS sets how many seeds each is fitted with.
"""

import json

import numpy as np
import pytest
from scipy import special, stats
from test_hard_posteriors import axes, expect_on_grid, fit
from test_latent_gaussian import SEEDS

pytestmark = pytest.mark.once

ROWS = 10_000
RANDOM = np.random.default_rng(3)
X = RANDOM.normal(size=ROWS).round(5)
UNIFORM = RANDOM.random(ROWS)
HITS = (special.expit(X - 0.5) > UNIFORM).astype(int)
RARE = 1.0 * (np.arange(ROWS) < 6)
LINE = "priors { a ~ normal(0, 3); b ~ normal(0, 100); "
LOGISTIC = LINE + "} likelihood { y ~ bernoulli_logit(a + b * x); }"


def is_subsampled(mcmcc, name="m.fit"):
    details = json.loads((mcmcc.folder / name / "fit.json").read_text())["details"]
    return any("subsamples" in line for line in details)


def around(result, *names, count=14):
    """Where the grid lies does not bear on the answer, as long as it holds the mass."""
    found = [result["variables"][name] for name in names]
    return axes(*((v["mean"] - 7 * v["sd"], v["mean"] + 7 * v["sd"]) for v in found), count=count)


def log_logistic(y, eta):
    return special.log_expit((2 * y - 1) * eta).sum(axis=-1)


def log_line(a, b):
    return stats.norm.logpdf(a, 0, 3) + stats.norm.logpdf(b, 0, 100)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("prior", "law", "wall"),
    [("normal(0, 5)", stats.norm(0, 5), -12), ("student_t(7, 0, 2.5)", stats.t(7, 0, 2.5), -107)],
    ids=["normal with a wall", "student_t"],
)
def test_a_rare_category_with_no_events_has_a_long_tail(mcmcc, prior, law, wall, seed):
    y = np.where(RARE, 0, HITS)
    text = f"""{LINE} c ~ {prior}; }} likelihood {{
          if (c < {wall}) reject("too low");
          y ~ bernoulli_logit(a + b * x + c * rare); }}
        generated quantities {{ is_far = c < -7; }}"""
    result = fit(mcmcc, text, seed=seed, x=X, y=y, rare=RARE)
    assert is_subsampled(mcmcc)
    a, b = (axis[..., None] for axis in around(result, "a", "b"))
    (c,) = axes((wall, 13), count=4 * (13 - wall))
    eta = a[..., None] + b[..., None] * X
    rows = log_logistic(y[6:], eta[..., 6:]) + log_logistic(y[:6], eta[..., :6] + c[:, None])
    expect_on_grid(result, rows + log_line(a, b) + law.logpdf(c), a=a, b=b, c=c, is_far=c < -7)


@pytest.mark.parametrize("seed", SEEDS)
def test_outcomes_that_are_nearly_separated(mcmcc, seed):
    y = (special.expit(60 * X) > UNIFORM).astype(int)
    result = fit(mcmcc, LOGISTIC, seed=seed, x=X, y=y)
    assert is_subsampled(mcmcc)
    a, b = around(result, "a", "b")
    rows = log_logistic(y, a[..., None] + b[..., None] * X)
    expect_on_grid(result, rows + log_line(a, b), a=a, b=b)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_dispersion_is_skewed(mcmcc, seed):
    y = stats.nbinom.ppf(UNIFORM, 3, 3 / (3 + np.exp(0.5 * X))).astype(int)
    text = """priors { b ~ normal(0, 1); phi ~ exponential(0.1); }
        likelihood { y ~ neg_binomial_2_log(b * x, phi); }"""
    result = fit(mcmcc, text, seed=seed, x=X, y=y)
    assert is_subsampled(mcmcc)
    b, phi = around(result, "b", "phi")
    chances = phi[..., None] / (phi[..., None] + np.exp(b[..., None] * X))
    rows = stats.nbinom.logpmf(y, phi[..., None], 0.5).sum(axis=-1)
    rows = rows + (phi[..., None] * np.log(2 * chances) + y * np.log(2 - 2 * chances)).sum(axis=-1)
    expect_on_grid(result, rows - b**2 / 2 - 0.1 * phi, b=b, phi=phi)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_outer_categories_of_an_ordinal_outcome_have_infinite_cutpoints(mcmcc, seed):
    y = np.digitize(X + special.logit(UNIFORM), [-1, 1]) + 1
    text = "priors { b ~ normal(0, 1); a ~ normal(0, 1); }"
    text += "likelihood { y ~ ordered_logistic(b * x, [a - 1, a + 1]'); }"
    result = fit(mcmcc, text, seed=seed, x=X, y=y)
    assert is_subsampled(mcmcc)
    a, b = around(result, "a", "b")
    cuts, eta = np.array([-np.inf, -1, 1, np.inf]), b[..., None] * X - a[..., None]
    rows = np.log(special.expit(cuts[y] - eta) - special.expit(cuts[y - 1] - eta)).sum(axis=-1)
    expect_on_grid(result, rows - (a**2 + b**2) / 2, a=a, b=b)


NOISE = stats.cauchy.ppf(UNIFORM)
# The first rows are in pairs that mirror each other, so that the two modes have the same mass.
SIDES = np.tile([-20.0, 20.0], ROWS // 2) + np.repeat(NOISE[: ROWS // 2], 2) * np.tile(
    [-1, 1], ROWS // 2
)


@pytest.mark.parametrize("count", [2, 200])
def test_a_cauchy_likelihood_with_two_modes_is_left_to_the_exploration(mcmcc, count):
    marked = 1.0 * (np.arange(ROWS) < count)
    x = X * (1 - marked)
    text = """priors { b ~ normal(0, 3); c ~ normal(3, 100); }
        likelihood { y ~ cauchy(b * x + c * marked, 1); }"""
    y = np.where(marked, SIDES, x + NOISE)
    options = "--warmup", 20, "--draws", 10, "--chains", 1
    fit(mcmcc, text, *options, status=None, x=x, y=y, marked=marked)
    assert not is_subsampled(mcmcc)


# These terms are so cheap that it takes twice the rows for a plan to be tried.
X2, NOISE2 = RANDOM.normal(size=(2, 2 * ROWS)).round(5)
UNIFORM2 = RANDOM.random(2 * ROWS).round(5)


@pytest.mark.parametrize("seed", SEEDS)
def test_most_rows_lie_on_a_line_far_from_the_first_that_is_found(mcmcc, seed):
    text = """priors { a ~ normal(0, 20); b ~ normal(0, 20); }
        likelihood { y ~ cauchy(a + b * x, 1); }"""
    y = np.where(UNIFORM2 < 0.45, X2 / 2, 20 - 15 * X2) + NOISE2 / 2
    result = fit(mcmcc, text, "--draws", 50, seed=seed, status=None, x=X2, y=y)
    assert result["variables"]["b"]["mean"] == pytest.approx(-15, abs=0.1)


def test_a_higher_mode_that_the_plan_finds_is_kept_through_a_break(mcmcc):
    """The exploration alone misses it, as happens on seeds whose plan fails before its search."""
    text = """priors { a ~ normal(0, 5); m ~ normal(30, 50); }
        likelihood { y ~ normal(a * exp(-square(t - m) / 30), 1); }"""
    t = 120 * UNIFORM2 - 20
    y = 3 * np.exp(-((t - 1) ** 2) / 30) + 4 * np.exp(-((t - 71) ** 2) / 30) + NOISE2
    for name, draws in ("whole", 60), ("parts", 30):
        fit(mcmcc, text, "--draws", draws, "--out", name, status=None, t=t, y=y)
    mcmcc("resume", "parts", "--draws", 60, status=None)
    assert mcmcc.draws("whole")["m"] == mcmcc.draws("parts")["m"]
    assert np.array(mcmcc.draws("whole")["m"]) == pytest.approx(71, abs=0.5)


def test_a_tail_as_heavy_as_a_cauchy_prior_is_left_to_the_exploration(mcmcc):
    text = LINE + "c ~ cauchy(0, 2.5); } likelihood { y ~ bernoulli_logit(a + b * x + c * rare); }"
    options = "--warmup", 5, "--draws", 5, "--chains", 1
    fit(mcmcc, text, *options, status=None, x=X, y=np.where(RARE, 0, HITS), rare=RARE)
    assert not is_subsampled(mcmcc)


def test_a_scale_of_group_effects_is_left_to_the_exploration(mcmcc):
    text = """priors { b ~ normal(0, 3); tau ~ half_normal(1); u[8] ~ normal(0, 1); }
        likelihood { y ~ bernoulli_logit(b * x + tau * u[g]); }"""
    options = "--warmup", 20, "--draws", 10, "--chains", 1
    fit(mcmcc, text, *options, status=None, x=X, y=HITS, g=np.arange(ROWS) % 8 + 1)
    assert not is_subsampled(mcmcc)


def test_lp_is_nan_unless_it_is_asked_for(mcmcc):
    fit(mcmcc, LOGISTIC, "--draws", 250, "--out", "bare", x=X, y=HITS)
    fit(mcmcc, LOGISTIC, "--draws", 250, "--out", "full", "--save-lp", x=X, y=HITS)
    bare, full = mcmcc.draws("bare"), mcmcc.draws("full")
    assert np.isnan(bare["lp__"]).all()
    assert np.isnan(bare["energy__"]).all()
    assert bare["b"] == full["b"]
    a, b = np.array(full["a"][0]), np.array(full["b"][0])
    expected = log_logistic(HITS, a[:, None] + b[:, None] * X) + log_line(a, b)
    assert full["lp__"][0] == pytest.approx(expected, abs=1e-6)
    assert mcmcc.json("summary", *(mcmcc.folder / "bare").glob("chain-*.csv"))["trusted"]
    mcmcc("compare", "bare", "full")
    mcmcc("report", "bare")
    mcmcc("export", "bare", "--to", "netcdf", "--out", "bare.nc")


def test_draws_do_not_depend_on_threads_or_on_a_break(mcmcc):
    fit(mcmcc, LOGISTIC, "--draws", 400, "--threads", 1, "--out", "whole", x=X, y=HITS)
    fit(mcmcc, LOGISTIC, "--draws", 200, "--threads", 8, "--out", "parts", x=X, y=HITS)
    mcmcc("resume", "parts", "--draws", 400)
    assert is_subsampled(mcmcc, "parts")
    assert mcmcc.draws("whole")["b"] == mcmcc.draws("parts")["b"]
