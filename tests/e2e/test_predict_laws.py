"""Predictions for rows that differ widely, against the distribution functions of SciPy."""

import json

import numpy as np
import pytest
from scipy import special, stats

ROWS = 300
X = np.random.default_rng(1).permutation(np.linspace(-4, 7, ROWS)).round(3)
N = np.random.default_rng(2).integers(0, 400, ROWS)
MEAN = np.exp(X)
DATA = {"x": X.tolist(), "n": N.tolist(), "y": np.minimum(N, 1).tolist(), "z": [1.5] * ROWS}
LAWS = {
    "y ~ poisson_log(x + b);": stats.poisson(MEAN),
    "y ~ binomial_logit(n, x + b);": stats.binom(N, special.expit(X)),
    "y ~ neg_binomial_2_log(x + b, 0.7);": stats.nbinom(0.7, 0.7 / (0.7 + MEAN)),
    "y ~ beta_binomial(n, exp(x + b), 2);": stats.betabinom(N, MEAN, 2),
    "z ~ gamma(exp(x / 2 + b), 2);": stats.gamma(np.sqrt(MEAN), scale=0.5),
    "z ~ student_t(exp(x / 2 + b), x, 2);": stats.t(np.sqrt(MEAN), X, 2),
    "for (i in 1:300) { real m = b; m += x[i]; y[i] ~ poisson(exp(m)); }": stats.poisson(MEAN),
}


@pytest.mark.parametrize("statement", LAWS)
def test_each_row_follows_its_own_distribution(mcmcc, statement):
    name = "z" if statement.startswith("z") else "y"
    program = f"""
        data {{ vector[{ROWS}] x, z; array[{ROWS}] int n, y; }}
        parameters {{ real<lower=0, upper=1e-9> b; }} model {{ {statement} }}"""
    files = mcmcc.write("m.stan", program), mcmcc.write("d.json", DATA)
    quick = ["--chains", 1, "--warmup", 20, "--draws", 200, "--max-depth", 2, "--seed", 1]

    def predict(engine, *options):
        done = mcmcc("predict", engine, *options, "--json", status=None)
        assert done.returncode in (0, 3), done.stderr
        return {k: np.array(v, float) for k, v in json.loads(done.stdout)["outcomes"][name].items()}

    mcmcc("fit", *files, *quick, "--engine", "evaluator", "--out", "evaluator", status=None)
    draws = predict("evaluator", "--draws", "--threads", 1)["draws"].T
    law = LAWS[statement]
    if name == "y":
        masses = law.pmf(np.arange(draws.max() + 1)[:, None])
        below = np.take_along_axis(masses.cumsum(0), draws.astype(int), 0)
        shares = below - np.random.default_rng(3).random(draws.shape) * law.pmf(draws)
    else:
        shares = law.cdf(draws)
    for rows in np.array_split(np.argsort(X), 4):
        assert stats.kstest(shares[:, rows].ravel(), "uniform").pvalue > 1e-4

    mcmcc("fit", *files, *quick, "--engine", "native", "--out", "native", status=None)
    summary = predict("native", "--threads", 3)
    ends = np.quantile(draws, [0.055, 0.945], axis=0)
    assert np.array([summary["eti_lower"], summary["eti_upper"]]) == pytest.approx(ends, rel=1e-9)
