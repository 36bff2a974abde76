"""skew_student_t is defined in one library file. Each command must learn all it needs from that."""

import numpy as np
import pytest
from scipy import stats

A, B, SCALE = 4, 2, 1.5
LAW = stats.jf_skew_t(A, B, scale=SCALE)
Y = LAW.ppf((np.arange(30) + 0.5) / 30) + 1
TABLE = "row,y\n" + "".join(f"{i},{y}\n" for i, y in enumerate(Y))
MODEL = f"""
data {{ column real y; }}
priors {{ mu ~ normal(0, 3); }}
likelihood {{ y ~ skew_student_t({A}, {B}, mu, {SCALE}); }}
"""


def follows(draws, cdf):
    return stats.kstest(draws, cdf).pvalue > 1e-4


def test_it_fits_scores_and_predicts(mcmcc):
    grid = np.linspace(-2, 4, 601)
    rows = LAW.pdf(Y[:, None] - grid)
    posterior = stats.norm.pdf(grid, 0, 3) * rows.prod(axis=0)
    posterior /= posterior.sum()
    mean = posterior @ grid

    files = mcmcc.write("m.model", MODEL), mcmcc.write("d.csv", TABLE)
    mu = mcmcc.json("fit", *files, "--seed", 1, "--out", "fit")["variables"]["mu"]
    assert abs(mu["mean"] - mean) < 5 * mu["mcse_mean"]
    assert abs(mu["sd"] - np.sqrt(posterior @ (grid - mean) ** 2)) < 5 * mu["mcse_sd"]

    left_out = -np.log((posterior / rows).sum(axis=1))
    assert mcmcc.json("loo", "fit")["fits"][0]["row_elpd"] == pytest.approx(left_out, abs=0.04)

    centres = np.ravel(mcmcc.draws("fit")["mu"])
    expected = mcmcc.json("predict", "fit", "--expected")["outcomes"]["y"]["mean"]
    assert expected[0] == pytest.approx(centres.mean() + LAW.mean(), abs=1e-4)
    drawn = mcmcc.json("predict", "fit", "--draws")["outcomes"]["y"]["draws"]
    assert follows(np.ravel(drawn[0]) - centres, LAW.cdf)


def test_it_is_simulated_whole_and_truncated(mcmcc):
    law = f"skew_student_t({A}, {B}, 0, {SCALE})"
    model = mcmcc.write("m.model", f"priors {{ x ~ {law}; real<upper=-3> far ~ {law}; }}")
    mcmcc("simulate", model, "--seed", 1, "--draws", 500, "--out", "s")
    draws = mcmcc.draws("s")
    assert follows(np.ravel(draws["x"]), LAW.cdf)
    assert follows(np.ravel(draws["far"]), lambda x: LAW.cdf(x) / LAW.cdf(-3))


@pytest.mark.once
def test_it_is_exported_as_a_class(pymc):
    assert pymc.density_error(MODEL, TABLE) < 1e-7
    assert "pm.SkewStudentT(" in pymc.script.read_text()
