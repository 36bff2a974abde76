"""Wrappers, against the same likelihoods written out in Stan, and against SciPy."""

import re

import numpy as np
import pytest
from scipy import integrate, special, stats

from bench.wrapper_cases import CASES, POINT, table, wrapped, written_out


@pytest.mark.parametrize("name", CASES)
def test_density_and_gradient_are_those_of_stan(mcmcc, name):
    statement, term = CASES[name]
    data = mcmcc.write("d.csv", table(40))
    point = mcmcc.write("point.json", POINT)
    found = mcmcc.json("logp", mcmcc.write("m.model", wrapped(statement)), data, "--at", point)
    wanted = mcmcc.json("logp", mcmcc.write("m.stan", written_out(term)), data, "--at", point)
    assert found["lp"] == pytest.approx(wanted["lp"], rel=1e-11)
    assert found["gradient"] == pytest.approx(wanted["gradient"], rel=1e-8, abs=1e-10)


DRAWS = 400
ROWS = "y,k,c,w,top\n0.7,1,0,2,0.9\n0.6,2,1,0.5,\n0.8,3,0,0,0.8\n"
DECLARED = "column real y; column int k; column int c; column real w;"
WITH_TOP = DECLARED + "column real top;"


def fit(mcmcc, statement, data=ROWS, declared=None, fails=False):
    """The parameter z stays at 0, so every draw has the same distribution."""
    declared = declared or (WITH_TOP if re.search(r"\btop\b", statement) else DECLARED)
    model = f"""data {{ {declared} }} priors {{ z ~ uniform(0, 1e-12); }}
                likelihood {{ {statement} }}"""
    files = mcmcc.write("m.model", model), mcmcc.write("d.csv", data)
    quick = ["--chains", 1, "--warmup", 20, "--draws", DRAWS, "--sampler", "nuts", "--seed", 1]
    done = mcmcc("fit", *files, *quick, "--out", "m.fit", status=None)
    assert done.returncode in ([1] if fails else [0, 3]), done.stderr
    return done


def predicted(mcmcc, *options):
    """The means or the draws, by row. An outcome with several columns has a last axis for them."""
    columns = mcmcc.json("predict", "m.fit", *options, status=None)["outcomes"].values()
    return np.squeeze(np.stack([x.get("draws", x.get("mean")) for x in columns], axis=-1))


def elpd(mcmcc):
    return mcmcc.json("loo", "m.fit", status=None)["fits"][0]["elpd"]


def mixed(*parts):
    return lambda y: sum(share * law.pdf(y) for share, law in parts)


def logit_normal(y):
    return stats.norm.pdf(special.logit(y), 1, 2) / (y * (1 - y))


# Each has a density, which need not integrate to 1, and its range.
LAWS = {
    "y ~ weighted(gamma(3, 2 + z), w);": (stats.gamma(3, scale=0.5).pdf, 0, 40),
    "y ~ mixture([0.2, 0.5, 0.3]', normal(-3, 1), normal(z, 1), exponential(0.5));": (
        mixed((0.2, stats.norm(-3)), (0.5, stats.norm()), (0.3, stats.expon(scale=2))),
        -12,
        80,
    ),
    "y ~ mixture(0.3, normal(z, 1), normal(40, 0.5)) T[0.5, 40];": (
        mixed((0.3, stats.norm()), (0.7, stats.norm(40, 0.5))),
        0.5,
        40,
    ),
    "y ~ right_censored(weibull(0.7, 2 + z), c) T[0.5, ];": (
        stats.weibull_min(0.7, scale=2).pdf,
        0.5,
        400,
    ),
    "y ~ interval_censored(gamma(0.5, 1 + z), top) T[, 2];": (stats.gamma(0.5).pdf, 0, 2),
    "log(y) ~ normal(z, 0.5);": (stats.lognorm(0.5).pdf, 0, 60),
    "log10(2 * y) ~ normal(z, 0.2);": (stats.lognorm(0.2 * np.log(10), scale=0.5).pdf, 0, 60),
    "log(y) ~ mixture(0.3, normal(z, 0.5), normal(1, 0.2));": (
        mixed((0.3, stats.lognorm(0.5)), (0.7, stats.lognorm(0.2, scale=np.e))),
        0,
        60,
    ),
    "log(y) ~ normal(z, 0.5) T[log(0.5), ];": (stats.lognorm(0.5).pdf, 0.5, 60),
    "log2(y + 1) ~ normal(z, 0.5);": (stats.lognorm(0.5 * np.log(2), loc=-1).pdf, -1, 60),
    "log10(2 * y) ~ logistic(z, 0.05);": (stats.fisk(20 / np.log(10), scale=0.5).pdf, 0, 60),
    "-log(y) ~ exponential(2 + z) T[0.1, ];": (lambda y: y, 0, np.exp(-0.1)),
    "sqrt(y) ~ normal(3 + z, 0.5);": (stats.ncx2(1, 36, scale=0.25).pdf, 0, 60),
    "logit(y) ~ normal(1 + z, 2);": (logit_normal, 0, 1),
    "(1 - y) / 2 ~ normal(1 + z, 0.5);": (stats.norm(-1, 1).pdf, -12, 12),
    "standardize(y) ~ normal(1 + z, 2);": (stats.norm(0.8, 0.2).pdf, -2, 4),
    "y ~ piecewise_exponential([0.25, 1 + z], [1], 2) T[0.5, ];": (
        lambda y: 0.5 * np.exp(-0.5 * y) if y <= 1 else 2 * np.exp(1.5 - 2 * y),
        0.5,
        30,
    ),
}


@pytest.mark.once
@pytest.mark.parametrize("statement", LAWS)
def test_draws_and_means_are_those_of_the_density(mcmcc, statement):
    density, low, high = LAWS[statement]
    breaks = [x for x in (0, 1, 5, 37) if low < x < high] or None
    mass, mean, square = (
        integrate.quad(lambda y, k=k: y**k * density(y), low, high, points=breaks)[0]
        for k in range(3)
    )
    mean, sd = mean / mass, np.sqrt(square / mass - (mean / mass) ** 2)
    fit(mcmcc, statement)
    # A new row needs no weight, flag or other end.
    new = mcmcc.write("new.csv", "id\n1\n2\n3\n")
    assert predicted(mcmcc, new, "--expected") == pytest.approx([mean] * 3, rel=1e-6)
    draws = np.ravel(predicted(mcmcc, new, "--draws"))
    assert abs(draws.mean() - mean) < 4.5 * sd / np.sqrt(draws.size)
    assert draws.std() == pytest.approx(sd, rel=0.25)


Y, K = np.array([0.7, 0.6, 0.8]), np.array([1, 2, 3])
SCORES = {
    "y ~ weighted(normal(z, 1), w);": stats.norm.logpdf(Y) @ [2, 0.5, 0],
    "log(y) ~ normal(z, 1);": stats.lognorm(1).logpdf(Y).sum(),
    "log(y) ~ normal(z, 1); target += -log(y);": stats.lognorm(1).logpdf(Y).sum(),
    "N = size(y); log(y[2:N]) ~ normal(z + log(y[1:N - 1]), 1);": stats.lognorm(1, scale=Y[:2])
    .logpdf(Y[1:])
    .sum(),
    "for (n in 1:size(y)) log(y[n]) ~ normal(z, 1);": stats.lognorm(1).logpdf(Y).sum(),
    "log(y) ~ weighted(right_censored(normal(z, 1), c), w);": 2 * stats.lognorm(1).logpdf(0.7)
    + 0.5 * stats.lognorm(1).logsf(0.6),
    "log(y) ~ interval_censored(normal(z, 1), log(top));": stats.lognorm(1).logpdf(0.8)
    + stats.lognorm(1).logsf(0.6)
    + np.log(stats.lognorm(1).cdf(0.9) - stats.lognorm(1).cdf(0.7)),
    "standardize(log(y)) ~ normal(z, 1);": stats.lognorm(
        np.log(Y).std(ddof=1), scale=np.exp(np.log(Y).mean())
    )
    .logpdf(Y)
    .sum(),
    "y ~ right_censored(left_censored(piecewise_exponential([1, 1 + z], [1]), k == 1), c);": (
        stats.expon.logcdf(0.7) - 0.6 - 0.8
    ),
    "y / k - z ~ normal(0, 1);": stats.norm(0, K).logpdf(Y).sum(),
    "log(k + 1) ~ normal(z, 1);": stats.lognorm(1).logpdf(K + 1).sum(),
    "w / 10 ~ hurdle(0.3, exponential(1 + z));": np.log(0.3 * 0.07**2) - 0.25,
    "sqrt(w) ~ hurdle(0.3, weibull(2, 1 + z));": np.log(0.3 * 0.7**2) - 2.5,
    "k - 1 ~ poisson(2 + z);": stats.poisson(2).logpmf(K - 1).sum(),
    "for (n in 1:size(k)) (k[n] >= 2) ~ bernoulli(0.8 + z);": np.log(0.2 * 0.8 * 0.8),
}


@pytest.mark.parametrize("statement", SCORES)
def test_rows_are_scored_on_the_scale_of_the_outcome(mcmcc, statement):
    fit(mcmcc, statement)
    assert elpd(mcmcc) == pytest.approx(SCORES[statement], abs=1e-7)
    mcmcc("simulate", "m.model", "d.csv", "--draws", 5, "--out", "s.fit")


def test_a_row_of_no_weight_may_hold_a_placeholder(mcmcc):
    fit(mcmcc, "y ~ weighted(lognormal(z, 1), w);", ROWS + "-99,1,0,0,1\n0,1,0,0,1\n")
    assert elpd(mcmcc) == pytest.approx(stats.lognorm(1).logpdf(Y) @ [2, 0.5, 0])


def test_wrappers_keep_the_methods_of_their_written_forms(mcmcc):
    data = mcmcc.write("d.csv", table(200) + "0,0,0.5,0,0,1,1,0,0,0,0\n")
    model = """data { factor count; column real y; column real weight; }
               priors { tau ~ half_normal(1); u[count] ~ normal(0, tau); }
               likelihood { y ~ weighted(normal(u[count], 1), weight); }"""
    described = mcmcc("check", mcmcc.write("m.model", model), data).stdout
    assert "201 rows reduced" in described
    assert "latent Gaussian block: u" in described
    model = """data { column real y; } priors { w ~ dirichlet([2, 2]'); mu[2] ~ normal(0, 5); }
               likelihood { y ~ mixture(w, normal(mu[1], 1), normal(mu[2], 1)); }"""
    data = mcmcc.write("d.csv", "y\n" + "-3\n-4\n3\n4\n3.5\n" * 5)
    done = mcmcc("fit", mcmcc.write("m.model", model), data, "--seed", 1)
    assert "Relabelled each draw so that mu[1] < mu[2]" in done.stdout


def test_a_blank_outcome_under_a_function_adds_nothing(mcmcc):
    fit(mcmcc, "log(top) ~ normal(z, 1);")
    assert elpd(mcmcc) == pytest.approx(stats.lognorm(1).logpdf([0.9, 0.8]).sum())


@pytest.mark.parametrize(
    ("kind", "name"), [("real", "exponential"), ("int", "exponential"), ("int", "poisson")]
)
def test_a_blank_end_is_open(mcmcc, kind, name):
    declared = f"column {kind}<lower=0> low; column {kind}<lower=0> high;"
    statement = f"low ~ interval_censored({name}(2 + z), high);"
    fit(mcmcc, statement, "low,high\n,2\n3,\n1,1\n1,4\n", declared)
    law, step = (stats.poisson(2), 1) if name == "poisson" else (stats.expon(scale=0.5), 0)
    exact = law.pmf(1) if step else law.pdf(1)
    wanted = law.cdf(2) * law.sf(3 - step) * exact * (law.cdf(4) - law.cdf(1 - step))
    assert elpd(mcmcc) == pytest.approx(np.log(wanted))
    mcmcc("report", "m.fit", "--out", "r.html", status=None)
    assert "Turnbull" in (mcmcc.folder / "r.html").read_text()


def test_only_a_summary_may_read_an_open_end(mcmcc):
    fit(mcmcc, "y ~ interval_censored(normal(z + mean(top), 1), top);")
    assert predicted(mcmcc, "--expected") == pytest.approx([0.85] * 3)
    (mcmcc.folder / "m.fit").rename(mcmcc.folder / "first.fit")
    done = fit(mcmcc, "y ~ interval_censored(normal(z + top, 1), top);", fails=True)
    assert "row 3, column 'top': error: the blank is an open end" in done.stderr


def test_an_interval_far_in_either_tail_keeps_its_digits(mcmcc):
    model = """data { real low; real high; } parameters { real m; }
               model { low ~ interval_censored(normal(m, 1), high); }"""
    for sign in (1, -1):
        found = mcmcc.logp(model, {"m": 60 * sign}, data={"low": -1, "high": 1})
        assert found["lp"] == pytest.approx(stats.norm.logsf(59), rel=1e-12)
        assert found["gradient"] == pytest.approx([-sign * 59.0169394], rel=1e-7)


def test_a_weighted_factor_has_the_probabilities_of_its_distribution(mcmcc):
    declared = 'factor k in {"1", "2", "3"}; column real w;'
    fit(mcmcc, "k ~ weighted(categorical([0.2 + z, 0.5, 0.3 - z]'), w);", declared=declared)
    new = mcmcc.write("new.csv", "id\n1\n")
    assert predicted(mcmcc, new, "--expected") == pytest.approx([0.2, 0.5, 0.3])


def test_an_event_is_an_outcome_of_its_own(mcmcc):
    data, declared = "answer,x\nY,0\nN,1\nMaybe,2\n", "factor answer; column real x;"
    fit(mcmcc, '(answer == "Y") ~ bernoulli_logit(x + z);', data, declared)
    new = mcmcc.write("new.csv", "x\n1\n")
    found = mcmcc.json("predict", "m.fit", new, "--expected", status=None)
    assert found["outcomes"]["answer_is_Y"]["mean"] == pytest.approx([special.expit(1)])
    assert elpd(mcmcc) == pytest.approx(np.log(special.expit([0, -1, -2])).sum())


X, PAIRS = np.array([0.5, -1, 2]), np.array([[1, 2], [0, 3], [4, 1]])
MEANS = np.outer(X, [1, -1])
SHARES = special.softmax(MEANS, axis=1)
BY_ROW = {
    "Y ~ multi_normal(x * [1, z - 1], [[2, 1], [1, 2]]);": (
        stats.multivariate_normal(cov=[[2, 1], [1, 2]]).logpdf(PAIRS - MEANS),
        MEANS,
    ),
    "Y ~ weighted(multi_normal(x * [1, z - 1], [[2, 1], [1, 2]]), x + 1);": (
        stats.multivariate_normal(cov=[[2, 1], [1, 2]]).logpdf(PAIRS - MEANS) * (X + 1),
        MEANS,
    ),
    """Y ~ mixture(0.25, multi_normal(x * [1, z - 1], identity_matrix(2)),
                         multi_normal([0, 0]', identity_matrix(2)));""": (
        np.log(0.25 * stats.norm.pdf(PAIRS - MEANS).prod(1) + 0.75 * stats.norm.pdf(PAIRS).prod(1)),
        0.25 * MEANS,
    ),
    "Y ~ multinomial_logit(x * [1, z - 1]);": (
        stats.multinomial.logpmf(PAIRS, PAIRS.sum(1), SHARES),
        SHARES * PAIRS.sum(1, keepdims=True),
    ),
    "k ~ categorical_logit(x * [1, z - 1]);": (
        np.log(SHARES[range(3), [0, 1, 1]]),
        SHARES @ [1, 2],
    ),
    "x ~ mixture(Y ./ (Y * [[1, 1], [1, 1]]), normal(z, 1), normal(1, 1));": (
        np.log((PAIRS * stats.norm.pdf(X[:, None], [0, 1])).sum(1) / PAIRS.sum(1)),
        PAIRS[:, 1] / PAIRS.sum(1),
    ),
}


@pytest.mark.parametrize("statement", BY_ROW)
def test_a_matrix_has_a_row_for_each_row(mcmcc, statement):
    data = "x,y1,y2,k\n0.5,1,2,1\n-1,0,3,2\n2,4,1,2\n"
    fit(mcmcc, statement, data, 'column real x; column matrix Y from "y*"; column int k;')
    densities, means = BY_ROW[statement]
    assert elpd(mcmcc) == pytest.approx(densities.sum())
    for rows in ([], ["d.csv"]):
        np.testing.assert_allclose(predicted(mcmcc, *rows, "--expected"), means, atol=1e-9)
    assert predicted(mcmcc, "--draws").shape == (3, DRAWS, *means.shape[1:])
    mcmcc("simulate", "m.model", "d.csv", "--draws", 5, "--out", "s.fit")


def test_a_mixture_draws_only_the_component_that_it_chose(mcmcc):
    """The first is never chosen, and its counts would be too large to draw."""
    fit(mcmcc, "k ~ mixture(z, poisson_log(60), poisson(2));")
    assert predicted(mcmcc, "--draws").mean() == pytest.approx(2, abs=4.5 * (2 / 3 / DRAWS) ** 0.5)


def test_a_mixture_can_be_a_prior(mcmcc):
    model = """priors { a ~ mixture(0.3, exponential(1), normal(0, 2));
                        real<lower=0> b ~ mixture(0.5, normal(0, 1), normal(3, 1)); }"""
    kept = 0.5 * (0.5 + stats.norm.cdf(3))
    wanted = 0.7 * stats.norm(0, 2).pdf(-1) * 0.5 * stats.norm([0, 3]).pdf(1).sum() / kept
    assert mcmcc.logp(model, {"a": -1, "b": 1})["lp"] == pytest.approx(np.log(wanted))


MISUSES = {
    "y ~ weighted(normal(z, 1), w - 1);": "a weight must be finite and not negative",
    "y ~ interval_censored(normal(z, 1), w);": "starts at 0.6, which is after its end at 0.5",
    "y ~ mixture([0.5, 0.6]', normal(z, 1), normal(1, 1));": "must sum to 1",
    "y ~ mixture(w, normal(z, 1), normal(1, 1));": "between 0 and 1, but it is 2",
    "y ~ mixture([0.5, 0.5]', normal(z, 1), normal(1, 1), normal(2, 1));": "3 components",
    "y ~ mixture(0.5, normal(z, 1), normal(1, 1), normal(2, 1));": "must be a simplex",
    "y ~ mixture(normal(z, 1), normal(1, 1));": "is written as in mixture(w, ",
    "k ~ mixture(0.5, poisson(1 + z), normal(1, 1));": "one kind of value",
    "k ~ mixture(0.5, binomial(2, 0.5 + z), bernoulli(0.5));": "no component can give",
    "y ~ mixture(0.5, weighted(normal(z, 1), w), normal(1, 1));": "goes outside mixture",
    "w ~ mixture(0.5, hurdle(0.3, gamma(2, 1 + z)), exponential(1));": "all have extra zeros",
    "w ~ zero_inflated(0.5, hurdle(0.3, gamma(2, 1 + z)));": "already has extra zeros",
    "y ~ right_censored(exponential(1 + z), c) T[0.65, ];": "at least 0.65, where it is truncated",
    "y ~ piecewise_exponential([1, 1 + z], [1, 2]);": "2 cut points make 3 pieces",
    "y ~ piecewise_exponential([1, 1, 1 + z], [2, 1]);": "positive, finite and rising",
    "z ~ weighted(normal(0, 1), 2);": "only data can be weighted",
}


@pytest.mark.parametrize("statement", MISUSES)
def test_a_misuse_is_an_error_with_its_place(mcmcc, statement):
    done = fit(mcmcc, statement, fails=True)
    assert any("m.model:2:" in x and MISUSES[statement] in x for x in done.stderr.splitlines()), (
        done.stderr
    )


def test_what_has_no_right_answer_is_refused(mcmcc):
    fit(mcmcc, "sqrt(w) ~ normal(z, 1); 1 / y ~ normal(z, 1);")
    assert "no density on its own scale at 0" in mcmcc("loo", "m.fit", status=1).stderr
    assert "log_likelihood" in mcmcc("export", "m.fit", "--to", "netcdf", status=None).stderr
    assert (mcmcc.folder / "m.nc").exists()
    assert "no formula" in mcmcc("predict", "m.fit", "--expected", status=1).stderr


@pytest.mark.parametrize(("width", "count"), [(1, 3), (6, 4), (8, 8), (9, 8)])
def test_a_few_linear_predictors_have_the_gradient_of_dense_algebra(mcmcc, width, count):
    random = np.random.default_rng(width)
    X, B = random.normal(size=(60, width)), random.normal(size=(width, count))
    k = random.integers(count, size=60)
    model = f"""data {{ matrix[60, {width}] X; array[60] int k; }}
        parameters {{ matrix[{width}, {count}] B; }} model {{ k ~ categorical_logit(X * B); }}"""
    found = mcmcc.logp(model, {"B": B.tolist()}, data={"X": X.tolist(), "k": (k + 1).tolist()})
    chances = np.exp(X @ B) / np.exp(X @ B).sum(1, keepdims=True)
    assert found["lp"] == pytest.approx(np.log(chances[np.arange(60), k]).sum())
    assert found["gradient"] == pytest.approx((X.T @ (np.eye(count)[k] - chances)).ravel("F"))
