"""The exact answers of bench.posteriors, against closed forms and dense algebra; and its judge."""

import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from scipy.special import digamma, polygamma

from bench.posteriors import laws
from bench.posteriors.author import Author, between
from bench.posteriors.catalogue import ROTA, generate
from bench.posteriors.chance import exact_chains
from bench.posteriors.gaussian import LinearModel, Normal, Target
from bench.posteriors.judging import judge, misses
from bench.posteriors.quadrature import Conditional, Precision, Unknown, integrate
from bench.posteriors.report import explained_by_chance
from bench.posteriors.trial import write_files

pytestmark = pytest.mark.once


def solve(log_density, *labels, span=(-8, 8)):
    unknowns = [Unknown(label, lambda u: u, np.zeros_like, span) for label in labels]
    return integrate(unknowns, lambda *x: Conditional(log_density(*x), dict), Precision())


def two_normals(share, first, second):
    return lambda x: np.logaddexp(
        np.log(1 - share) + first.logpdf(x), np.log(share) + second.logpdf(x)
    )


def test_a_narrow_far_mode_between_the_coarse_nodes_is_found():
    density = two_normals(0.01, stats.norm(-5, 0.02), stats.norm(6.45, 0.004))
    answer = solve(density, "x").answers["x"]
    assert answer.mean == pytest.approx(0.99 * -5 + 0.01 * 6.45, abs=1e-5)
    assert answer.variance == pytest.approx(0.0099 * 11.45**2 + 0.99 * 0.02**2, rel=1e-4)


def test_a_tail_far_past_the_span_is_followed():
    """The logarithm of a gamma variable of shape 1/2."""
    answer = solve(lambda x: x / 2 - np.exp(x), "x", span=(-2, 6)).answers["x"]
    assert answer.mean == pytest.approx(digamma(0.5), abs=1e-4)
    assert answer.variance == pytest.approx(polygamma(1, 0.5), rel=1e-4)
    assert answer.fourth == pytest.approx(polygamma(3, 0.5) + 3 * answer.variance**2, rel=1e-3)
    exact = stats.loggamma(0.5)
    assert answer.lower_tail[1] == pytest.approx(exact.cdf(answer.lower_tail[0]), rel=0.02)
    assert answer.upper_tail[1] == pytest.approx(exact.sf(answer.upper_tail[0]), rel=0.02)


def test_a_ridge_in_three_dimensions_is_resolved():
    covariance = 0.01 * np.array([[1, 0.95, 0], [0.95, 1, 0.1], [0, 0.1, 4]])
    exact = stats.multivariate_normal([1.3, -2.6, 0.4], covariance)
    answers = solve(lambda *x: exact.logpdf(np.hstack(x))[:, None], "x", "y", "z").answers
    assert [a.mean for a in answers.values()] == pytest.approx(exact.mean, abs=1e-5)
    assert [a.variance for a in answers.values()] == pytest.approx(np.diag(covariance), rel=1e-4)


def test_a_posterior_that_outruns_its_axis_gets_no_answer():
    with pytest.raises(ArithmeticError, match="end of an axis"):
        solve(lambda x: -np.log1p(x**2), "x")


def test_an_interval_carries_its_jacobian():
    unknown = between("x", 0, 1, lambda x: np.log(x) + 4 * np.log1p(-x))
    answer = integrate([unknown], lambda x: Conditional(0 * x, dict), Precision()).answers["x"]
    assert answer[:2] == pytest.approx(stats.beta(2, 5).stats(), rel=1e-4)


def test_each_prior_on_a_scale_means_what_its_program_says(mcmcc):
    """The log of the scale is affine in the unconstrained value, except under a uniform prior."""
    seen = set()
    for seed in range(300):
        author = Author(seed)
        program = author.start()
        unknown = author.scale("s", 2.0)
        kind = program.priors[0].split("(")[0], program.spelling.is_stan
        if kind in seen:
            continue
        seen.add(kind)
        power = {"s_precision": -2, "s_squared": 2}.get(kind[0].split()[0], 1)
        name, points = "m.stan" if kind[1] else "m.model", np.array([-0.7, 0.4])
        found = [mcmcc.logp(program.source(), [power * u], name=name) for u in points]
        change = found[1]["lp_jacobian"] - found[0]["lp_jacobian"]
        assert change == pytest.approx(np.diff(unknown.log_prior(points))[0]), kind
    assert len({name for name, _ in seen}) == 9


@pytest.mark.parametrize(
    ("family", "parameters", "exact"),
    [
        (laws.NORMAL, (2.0, 9.0), stats.norm(2, 3)),
        (laws.UNIFORM, (2.0, 3.0), stats.uniform(2, 3)),
        (laws.BETA, (2.0, 7.0), stats.beta(2, 7)),
        (laws.GAMMA, (3.0, 4.0), stats.gamma(3, scale=0.25)),
    ],
)
def test_moments_of_each_law(family, parameters, exact):
    mean, variance, skew, kurtosis = exact.stats("mvsk")
    wanted = mean, variance, skew * variance**1.5, (kurtosis + 3) * variance**2
    assert family.moments(*parameters) == pytest.approx(wanted)


@pytest.mark.parametrize(
    "effects",
    [
        [],
        [np.eye(3)[[0] * 2 + [1] * 3 + [2] * 7]],
        [np.tri(12)[:, 2:].cumsum(axis=0)],
        [np.diag(np.linspace(1, 2, 12))],
        [np.eye(3)[np.arange(12) // 4], np.eye(4)[np.arange(12) % 4]],
        [np.eye(3)[np.arange(12) // 4], np.eye(6)[np.arange(12) // 2]],
    ],
    ids=["regression", "groups", "trend", "one row a group", "crossed", "nested"],
)
def test_gaussian_algebra_matches_the_dense_covariance(effects):
    rng = np.random.default_rng(1)
    y, design = rng.normal(5, 2, 12), np.column_stack([np.ones(12), np.arange(12)])
    means, sds, fixed, weight = (
        np.array([1, -1]),
        np.array([3, 0.5]),
        np.array([1, 2]),
        len(effects),
    )
    priors = list(map(Normal, means, sds))
    model = LinearModel(y, design, priors, effects, {"t": Target(fixed, 5, weight)})
    nodes = rng.lognormal(size=(3, 1 + len(effects)))
    found = model.given(*nodes.T[..., None])
    law, constants = found.laws()["t"], []
    for i, (noise, *scales) in enumerate(nodes):
        parts = [s**2 * z @ z.T for s, z in zip(scales, effects, strict=True)]
        covariance = design * sds**2 @ design.T + sum(parts) + noise**2 * np.eye(12)
        evidence = stats.multivariate_normal(design @ means, covariance).logpdf(y)
        constants.append(evidence - found.log_weight[i, 0])
        own = parts[0][5] if parts else np.zeros(12)
        cross = design @ (sds**2 * fixed) + weight * own
        gain = np.linalg.solve(covariance, cross)
        assert law.first[i, 0] == pytest.approx(fixed @ means + gain @ (y - design @ means))
        assert law.second[i, 0] == pytest.approx(
            fixed**2 @ sds**2 + weight**2 * own[5] - gain @ cross
        )
    assert constants == pytest.approx([-6 * np.log(2 * np.pi) - np.log(sds).sum()] * 3)


@pytest.mark.parametrize("number", range(len(ROTA)))
def test_answers_stand_on_another_finer_and_wider_lattice(number):
    posterior = generate(number)
    finer = posterior.solve(Precision(first_step=0.7, depth=24, change=0.005)).answers
    for label, answer in posterior.answers().items():
        assert abs(answer.mean - finer[label].mean) <= 1e-3 * np.sqrt(answer.variance)
        assert abs(answer.variance - finer[label].variance) <= 1e-3 * np.sqrt(answer.fourth)


def test_every_spelling_compiles_and_depends_only_on_its_number(mcmcc):
    for number in range(60):
        posterior = generate(number)
        assert posterior.program.files() == generate(number).program.files()
        assert not mcmcc("check", *write_files(posterior, mcmcc.folder)).stderr


def test_the_judge_passes_exact_draws_and_catches_a_missing_plateau():
    core = stats.norm(0, 0.3)
    answers, marginals = solve(two_normals(0.01, core, stats.norm(-5, 2)), "x")
    rng = np.random.default_rng(1)
    for stay in 0, 0.8:
        for chains in exact_chains(marginals["x"], rng, 50, stay):
            assert not misses(judge({"x": chains}, answers))
    without = exact_chains(solve(core.logpdf, "x").marginals["x"], rng, 50, 0.3)
    assert sum(bool(misses(judge({"x": chains}, answers))) for chains in without) >= 45


@pytest.mark.parametrize(
    ("chance", "is_wrong"), [(0, False), (1e-4, False), (0.02, True), (1, True)]
)
def test_an_indicator_that_never_moved_is_judged_by_its_probability(chance, is_wrong):
    variance = chance * (1 - chance)
    answers = {"x": laws.Answer(0, 1, 3), "used": laws.Answer(chance, variance, variance)}
    draws = {"x": np.random.default_rng(1).normal(size=(4, 1000)), "used": np.zeros((4, 1000))}
    assert bool(misses(judge(draws, answers))) == is_wrong


def test_chance_explains_few_wrong_fits():
    assert [explained_by_chance(count) for count in (0, 40, 2000)] == [0, 0, 2]


def test_a_failure_is_reported_and_kept_for_replay(mcmcc, root):
    words = [sys.executable, "-m", "bench.posteriors", mcmcc.binary, "--families", "regression"]
    words += ["--count", "1", "--keep", mcmcc.folder, "--cache", mcmcc.folder / "answers"]
    done = subprocess.run([*words, "--", "--draws", "20"], cwd=root, capture_output=True, text=True)
    assert done.returncode == 1 and "- 7 untrusted: regression (" in done.stdout, done.stderr
    kept = json.loads((mcmcc.folder / "7/answer.json").read_text())
    (cached,) = (mcmcc.folder / "answers").iterdir()
    assert kept["b0"]["mean"] == generate(7).answers(cached.parent)["b0"].mean
    mcmcc("fit", *mcmcc.folder.glob("7/model.*"), *mcmcc.folder.glob("7/data.*"), "--seed", 7)
