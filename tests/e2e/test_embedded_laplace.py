"""The embedded Laplace functions against closed forms, and against dense algebra in NumPy whose
gradient is found by differences."""

import math

import numpy as np
import pytest

N = 6
DATA = {
    "x": [0, 0.4, 1.1, 1.5, 2.7, 3],
    "z": [0.3, -0.5, 4.2, 0.9, -0.1, 0.4],
    "counts": [0, 3, 700, 1, 2, 9, 4, 0],
    "flips": [0, 1, 1, 1, 0, 0, 0, 1],
    "group": [1, 2, 3, 4, 4, 6, 2, 1],
}
X, Z, COUNTS, FLIPS, GROUP = (np.array(values) for values in DATA.values())
PRELUDE = """
functions {
  real steps(vector f, vector z) { return normal_lpdf(z[2:] | f[2:] - f[:5], 1); }
  real squares(vector f, real sd) { return normal_lpdf(9 | square(f), sd); }
  matrix smooth(array[] real x, real a, real b) { return gp_exp_quad_cov(x, a, b); }
  matrix apart(real a, int n) { return a * identity_matrix(n); }
  matrix shared(tuple(real, int) p) { return rep_matrix(p.1, p.2, p.2); }
  matrix given(matrix K) { return K; }
  real noisy(vector f, vector z, real s) { return normal_lpdf(z | f, s); }
  real joint(vector f, vector z, matrix S) { return multi_normal_lpdf(z | f, S); }
  real heavy(vector f, vector z, real s) { return student_t_lpdf(z | 4, f, s); }
  real spread(vector f, vector z, real s) {
    return normal_lpdf(z[1:3] | f[{1, 3, 5}], s * exp(0.3 * f[{2, 4, 6}]));
  }
  real rates(vector f, array[] int y, real s) { return poisson_lpmf(y | s * f); }
  real survived(vector f, real s) { return gamma_lccdf(s | 2, exp(f)); }
}
data {
  array[6] real x; vector[6] z; array[8] int counts; array[8] int flips; array[8] int group;
}
"""
PARAMETERS = "parameters { real a; real b; real c; }"
POINT = np.array([1.3, 0.7, 0.4])
SMOOTH = "smooth, (x, a, b)"
lgamma = np.vectorize(math.lgamma)


def logp(mcmcc, statement, *options, point=POINT):
    program = f"{PRELUDE} {PARAMETERS} model {{ {statement}; }}"
    return mcmcc.logp(program, list(point), *options, data=DATA, name="m.stan")


def smooth(a, b):
    return a**2 * np.exp(-0.5 * np.subtract.outer(X, X) ** 2 / b**2)


@pytest.mark.parametrize(
    "approximate, covariance",
    [
        (f"noisy, (z, c), 1, {SMOOTH}", "add_diag(smooth(x, a, b), c^2)"),
        (f"noisy, (z, c), 3, {SMOOTH}", "add_diag(smooth(x, a, b), c^2)"),
        (f"noisy, (z, 1e-4 * c), 1, {SMOOTH}", "add_diag(smooth(x, a, b), 1e-8 * c^2)"),
        ("noisy, (z, c), 1, apart, (a * b, 6)", "apart(a * b + c^2, 6)"),
        ("noisy, (z, c), 2, shared, ((a * b, 6),)", "add_diag(shared((a * b, 6)), c^2)"),
        # The likelihood's Cholesky factor is a kernel, so its Hessian comes from differences.
        (f"joint, (z, smooth(x, c, c)), 6, {SMOOTH}", "smooth(x, a, b) + smooth(x, c, c)"),
    ],
)
def test_a_normal_likelihood_makes_it_exact(mcmcc, approximate, covariance):
    got = logp(mcmcc, f"target += laplace_marginal({approximate})")
    wanted = logp(mcmcc, f"target += multi_normal_lpdf(z | zeros_vector(6), {covariance})")
    assert got["lp"] == pytest.approx(wanted["lp"], rel=1e-9)
    assert got["gradient"] == pytest.approx(wanted["gradient"], rel=1e-6, abs=1e-6)


def laplace(likelihood, covariance, start):
    """By Newton's method on the latent values themselves. The likelihood takes complex numbers, so
    its gradient has no rounding error to speak of."""
    precision, unit = np.linalg.inv(covariance), np.eye(N)

    def gradient(f):
        return np.array([likelihood(f + 1e-30j * e).imag / 1e-30 for e in unit]) - precision @ f

    def curvature(f, h=1e-3):
        near, far = (
            np.array([gradient(f - k * h * e) - gradient(f + k * h * e) for e in unit])
            for k in (1, 2)
        )
        return (8 * near - far) / (12 * h)

    f = np.array(start, dtype=float)
    for _ in range(50):
        step = np.linalg.solve(curvature(f), gradient(f))
        f += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-11:
            break
    volume = np.linalg.slogdet(covariance @ curvature(f))[1]
    return likelihood(f) - 0.5 * f @ precision @ f - 0.5 * volume


def poisson(y, eta):
    return np.sum(y * eta - np.exp(eta) - lgamma(y + 1))


def binomial(y, trials, eta):
    return np.sum(y * eta - trials * np.log(1 + np.exp(eta)))


def negative_binomial(y, eta, phi):
    constant = lgamma(y + phi) - lgamma(y + 1) - math.lgamma(phi)
    return constant.sum() + binomial(y, y + phi, eta - np.log(phi))


def normal(z, mean, sd):
    return np.sum(-0.5 * ((z - mean) / sd) ** 2 - np.log(sd * math.sqrt(2 * math.pi)))


def student(z, mean, sd):
    return np.sum(np.log(0.375 / sd) - 2.5 * np.log(1 + ((z - mean) / sd) ** 2 / 4))


ZEROS = np.zeros(N)
OPTIONS = "(rep_vector(3, 6), 1e-10, 100, 2, 0, 1)"

# The statement, the likelihood of the latent values and c, and a start for NumPy.
CASES = [
    (
        f"counts ~ laplace_marginal_poisson_log(group, c * z, 1, {SMOOTH})",
        lambda f, c: poisson(COUNTS, (f + c * Z)[GROUP - 1]),
        ZEROS,
    ),
    (
        "target += laplace_marginal_tol_neg_binomial_2_log_lupmf(counts | group, "
        f"rep_vector(5 * c, 8), rep_vector(c, 6), 1, {SMOOTH}, {OPTIONS})",
        lambda f, c: negative_binomial(COUNTS, f[GROUP - 1] + c, 5 * c),
        ZEROS,
    ),
    (
        f"flips ~ laplace_marginal_bernoulli_logit(group, c, 2, {SMOOTH})",
        lambda f, c: binomial(FLIPS, 1, f[GROUP - 1] + c),
        ZEROS,
    ),
    # These are trials, as in CmdStan 2.39. Every logit is exactly 0 at the mode.
    (
        f"group[1:6] ~ laplace_marginal_bernoulli_logit({{2, 4, 6, 8, 8, 12}}, c - 0.4, 1, "
        f"{SMOOTH})",
        lambda f, c: binomial(GROUP[:N], 2 * GROUP[:N], f + c - 0.4),
        ZEROS,
    ),
    (
        f"target += laplace_marginal(spread, (z, c), 2, {SMOOTH})",
        lambda f, c: normal(Z[:3], f[::2], c * np.exp(0.3 * f[1::2])),
        [0.3, 0, -0.5, 0, 3, 2],
    ),
    # The outlier's curvature is negative.
    (
        f"target += laplace_marginal(heavy, (z, c), 1, {SMOOTH})",
        lambda f, c: student(Z, f, c),
        [0.2, -0.3, 0.6, 0.9, 0, 0.3],
    ),
    # The likelihood rejects negative values, so it needs its guess.
    (
        f"target += laplace_marginal_tol(rates, (group[1:6], c), 1, {SMOOTH}, {OPTIONS})",
        lambda f, c: poisson(GROUP[:N], np.log(c * f)),
        3 + ZEROS,
    ),
    # The incomplete gamma function has no second derivative of its own.
    (
        f"target += laplace_marginal(survived, (c,), 1, {SMOOTH})",
        lambda f, c: np.sum(np.log(1 + c * np.exp(f)) - c * np.exp(f)),
        ZEROS,
    ),
]


@pytest.mark.parametrize("statement, likelihood, start", CASES, ids=range(len(CASES)))
def test_it_agrees_with_dense_algebra(mcmcc, statement, likelihood, start):
    def wanted(point):
        return laplace(lambda f: likelihood(f, point[2]), smooth(*point[:2]), start)

    got = logp(mcmcc, statement)
    assert got["lp"] == pytest.approx(wanted(POINT), abs=1e-7)
    step = 1e-4 * np.array([0.6, -0.9, 1.1])
    change = (wanted(POINT + step) - wanted(POINT - step)) / 2
    assert np.dot(got["gradient"], step) == pytest.approx(change, rel=1e-5)


def test_the_engines_give_the_same_bits(mcmcc):
    slow, quick = (logp(mcmcc, CASES[0][0], "--engine", each) for each in ("evaluator", "native"))
    assert slow == quick


@pytest.mark.once
def test_latent_draws_have_the_exact_posterior(mcmcc):
    arguments = "noisy, (z, 0.4), 1, smooth, (x, 1.3, 0.7)"
    program = f"""{PRELUDE}
      transformed data {{
        tuple(vector[6], matrix[6, 6]) known = laplace_latent_solve({arguments});
      }}
      parameters {{ real unused; }}
      model {{ unused ~ std_normal(); }}
      generated quantities {{
        vector[6] f = laplace_latent_rng({arguments});
        vector[6] white = mdivide_left_tri_low(known.2, f - known.1);
        vector[6] same = laplace_latent_tol_poisson_log_rng(counts, group, zeros_vector(6), 1,
                           shared, ((1.0, 6),), generate_laplace_options(6));
      }}"""
    files = mcmcc.write("m.stan", program), mcmcc.write("data.json", DATA)
    mcmcc("fit", *files, "--seed", "1", "--out", "m.fit")
    draws = mcmcc.draws("m.fit")
    f, white, same = (
        np.array([np.ravel(draws[f"{name}.{i + 1}"]) for i in range(N)])
        for name in ("f", "white", "same")
    )
    covariance = np.linalg.inv(np.linalg.inv(smooth(1.3, 0.7)) + np.eye(N) / 0.16)
    ours = np.linalg.solve(np.linalg.cholesky(covariance), (f.T - covariance @ Z / 0.16).T)
    assert white == pytest.approx(ours, abs=1e-3)
    # The errors are at most 4.5 standard errors of a mean and of a variance.
    assert np.abs(ours.mean(axis=1)).max() < 4.5 / math.sqrt(f.shape[1])
    assert np.abs(np.cov(ours) - np.eye(N)).max() < 4.5 * math.sqrt(2 / f.shape[1])
    assert np.ptp(same, axis=0).max() < 1e-4


@pytest.mark.parametrize(
    "call, cause",
    [
        (f"(noisy, (z, c), 4, {SMOOTH})", "must divide the 6 latent values, but it is 4"),
        ("(noisy, (z, c), 1, given, (rep_matrix(a, 6, 2),))", "square and not empty"),
        ("(noisy, (z[1:2], c), 1, given, ([[a, b], [c, a]],))", "must be symmetric"),
        ("(noisy, (z[1:2], c), 1, given, ([[c, a], [a, c]],))", "not positive semidefinite"),
        (f"(steps, (z,), 2, {SMOOTH})", "ties latent value 2 to one outside its block"),
        (f"(squares, (c,), 1, {SMOOTH})", "give another guess"),
        (f"(noisy, (z, -c), 1, {SMOOTH})", "scale must be positive"),
        (f"(rates, (group[1:6], c), 1, {SMOOTH})", "not finite at the guess"),
        (f"_tol(heavy, (z, c), 1, {SMOOTH}, (z, 1e-9, 1, 1, 0, 0))", "not found in 1 steps"),
        (f"_tol(heavy, (z, c), 1, {SMOOTH}, (z, 1e-9, 9, 4, 0, 0))", "must be 1, 2 or 3"),
        (f"_tol(heavy, (z, c), 1, {SMOOTH}, generate_laplace_options(2))", "guess has 2 elements"),
        (f"_poisson_log_lpmf(counts | flips, z, 1, {SMOOTH})", "group must be from 1 to 6"),
    ],
)
def test_a_failure_is_explained(mcmcc, call, cause):
    program = f"{PRELUDE} {PARAMETERS} model {{ target += laplace_marginal{call}; }}"
    files = mcmcc.write("m.stan", program), mcmcc.write("data.json", DATA)
    assert (
        cause in mcmcc("logp", *files, "--at", mcmcc.write("at.json", list(POINT)), status=1).stderr
    )
