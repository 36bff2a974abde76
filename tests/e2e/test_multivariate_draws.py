"""The moments of multivariate random draws, within five standard errors of their exact values."""

import numpy as np
import pytest

DRAWS = 4000
MU = np.array([1, -2, 0.5])
S = np.array([[2, 0.6, -0.4], [0.6, 1, 0.3], [-0.4, 0.3, 1.5]])
P = np.array([0.2, 0.5, 0.3])
SHARES = np.diag(P) - np.outer(P, P)
SECOND = S + np.outer(MU, MU)

# A draw named x, an expression of it, and the mean of that.
CASES = [
    ("multi_normal_rng(mu, S)", "x * x'", SECOND),
    ("multi_normal_cholesky_rng({-mu', mu'}, L)[2]", "x * x'", SECOND),
    ("multi_normal_prec_rng(mu, inverse_spd(S))", "x * x'", SECOND),
    ("multi_student_t_rng(10, mu, S)", "x * x'", SECOND + S / 4),
    ("multi_student_t_cholesky_rng(10, {mu}, L)[1]", "x * x'", SECOND + S / 4),
    ("dirichlet_rng(4 * p) - p", "x * x'", SHARES / 5),
    ("dirichlet_rng(1e-4 * p)", "x", P),
    ("to_vector(multinomial_rng(p, 20)) - 20 * p", "x * x'", 20 * SHARES),
    ("multinomial_logit_rng(log(p) + 3, 20)", "x", 20 * P),
    ("to_vector(dirichlet_multinomial_rng(4 * p, 6)) - 6 * p", "x * x'", 12 * SHARES),
    ("wishart_rng(4.5, S)", "square(x - 4.5 * S)", 4.5 * (S**2 + np.outer(*[np.diag(S)] * 2))),
    ("wishart_cholesky_rng(4.5, L)", "x * x'", 4.5 * S),
    ("inv_wishart_rng(12, S)", "x", S / 8),
    ("inv_wishart_cholesky_rng(4.5, L)", "chol2inv(x)", 4.5 * np.linalg.inv(S)),
    ("lkj_corr_rng(4, 1.5)", "square(x)", np.eye(4) * 5 / 6 + 1 / 6),
    # The paths 11, 12, 21 and 22 have the weights 0.27, 0.12, 0.02 and 0.32.
    (
        "hmm_latent_rng(log([[3, 0.2], [1, 0.8]]), [[0.9, 0.1], [0.2, 0.8]], [0.5, 0.5]')",
        "one_hot_vector(4, 2 * x[1] + x[2] - 2)",
        np.array([0.27, 0.12, 0.02, 0.32]) / 0.73,
    ),
]


@pytest.mark.parametrize("draw, statistic, mean", CASES, ids=[case[0] for case in CASES])
def test_moments(mcmcc, draw, statistic, mean):
    model = f"""
    transformed data {{
      mu = {MU.tolist()}'; S = {S.tolist()}; p = {P.tolist()}'; L = cholesky_decompose(S);
    }}
    generated quantities {{ x = {draw}; statistic = to_vector({statistic}); }}"""
    options = ["--chains", 1, "--draws", DRAWS, "--seed", 1, "--engine", "evaluator"]
    mcmcc("fit", mcmcc.write("m.model", model), "--out", "fit", *options, status=None)
    columns = mcmcc.draws("fit")
    values = np.array([columns[f"statistic.{i + 1}"][0] for i in range(mean.size)])
    error = values.std(axis=1) / np.sqrt(DRAWS)
    assert np.all(abs(values.mean(axis=1) - mean.ravel()) <= 5 * error + 1e-12)
