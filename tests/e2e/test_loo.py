"""`loo`, against exact cross-validation and against ArviZ."""

import arviz
import numpy as np
import pytest
import xarray as xr
from arviz_versions import IS_OLD, loo
from inference_data import dataset, normal, save, save_csv
from scipy import optimize, stats

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

Y = np.random.default_rng(1).normal(1, 1, 40)
MEAN = "data { column real y; } priors { mu ~ normal(0, %s); } likelihood { y ~ normal(mu, 1); }"
STAN = """
data { int N; vector[N] y; }
parameters { real mu; }
model { mu ~ normal(0, 3); target += -0.5 * dot_self(y - mu); }
%s
"""
LOG_LIK = "generated quantities { vector[N] log_lik = -0.5 * (square(y - mu) + log(2 * pi())); }"


def fit(mcmcc, out, model=MEAN % 3, y=Y):
    table = mcmcc.write(f"{out}.csv", "row,y\n" + "".join(f"{i},{v}\n" for i, v in enumerate(y)))
    mcmcc("fit", mcmcc.write(f"{out}.model", model), table, "--seed", 1, "--out", out)
    return out


def exact_elpd(y, scale=3):
    """With a known variance, the posterior from the other rows is normal."""
    variance = 1 / (len(y) - 1 + scale**-2)
    return stats.norm.logpdf(y, (y.sum() - y) * variance, np.sqrt(1 + variance))


def stored(mcmcc, name, log_likelihood, y=None):
    """A NetCDF file with this log likelihood, and a well-mixed posterior."""
    chains, draws = next(iter(log_likelihood.values()))[1].shape[:2]
    groups = {"posterior": {"mu": normal(1, chains=chains, draws=draws)}}
    if y is not None:
        groups["observed_data"] = xr.Dataset({"y": ("row", y)})
    return save(mcmcc.folder / name, log_likelihood=dataset(log_likelihood), **groups)


def rows_of(centre, spread=1.0):
    return {"y": (["row"], stats.norm.logpdf(Y, centre + 0.15 * normal(2, 1), spread))}


def assert_as_in_arviz(ours, path):
    expected, rows, their_k = loo(arviz.from_netcdf(path))
    assert [ours["elpd"], ours["elpd_se"], ours["p_loo"]] == pytest.approx(expected, rel=1e-7)
    assert ours["row_elpd"] == pytest.approx(rows, rel=1e-7)
    k = [np.inf if k is None else k for k in ours["pareto_k"]]
    assert k == pytest.approx(their_k, abs=1e-7)


def test_a_fit_matches_exact_cross_validation_and_arviz(mcmcc):
    found = mcmcc.json("loo", fit(mcmcc, "a"))
    ours = found["fits"][0]
    assert found["trusted"] and found["rows"] == len(Y)
    assert ours["row_elpd"] == pytest.approx(exact_elpd(Y), abs=0.04)
    mcmcc("export", "a", "--to", "netcdf")
    assert_as_in_arviz(ours, mcmcc.folder / "a.nc")
    both = mcmcc("loo", "a", "a.nc")
    assert not both.stderr and "equally well" in both.stdout


# No efficiency makes ArviZ 1 round a fifth of the draws up.
FEW_DRAWS = [(1, 101), (3, 37)] if IS_OLD else [(1, 105), (3, 35)]


@pytest.mark.parametrize(("chains", "draws"), [(4, 1000), *FEW_DRAWS])
def test_tails_of_every_weight_match_arviz(mcmcc, chains, draws):
    z = normal(3, 40, chains=chains, draws=draws)
    # ArviZ 1 does not smooth a tail whose least weights underflow.
    values = -(z**2) * np.geomspace(1e-4, 100 if IS_OLD else 10, 40)
    values[:, 1::2, ::3] = values[:, :-1:2, ::3]
    path = stored(mcmcc, "x.nc", {"y": (["row"], values)})
    assert_as_in_arviz(mcmcc.json("loo", path, status=3)["fits"][0], path)


def test_a_high_k_names_its_row(mcmcc):
    y = np.r_[Y[:6], 30, Y[6:9]]
    model = (
        "data { column real y; } priors { s ~ exponential(1); } likelihood { y ~ normal(0, s); }"
    )
    shown = mcmcc("loo", fit(mcmcc, "a", model, y), "--refits", 0, status=3).stdout
    assert "for 1 of 10 rows" in shown and "Try: " in shown
    (high,) = mcmcc.json("loo", "a", "--refits", 0, status=3)["fits"][0]["high_k_rows"]
    assert high["index"] == 6 and high["label"] == "a.csv: row 8" and "a.csv: row 8" in shown


def test_a_row_with_a_constant_or_two_valued_likelihood_has_no_tail(mcmcc):
    values = np.stack(
        [np.full((4, 500), -2.0), -1 - 0.5 * (normal(2) > 2), -1.0 - (normal(3) > 0)], -1
    )
    ours = mcmcc.json("loo", stored(mcmcc, "x.nc", {"y": (["row"], values)}))["fits"][0]
    assert ours["pareto_k"] == [None] * 3
    assert ours["row_elpd"] == pytest.approx(-np.log(np.exp(-values).mean((0, 1))))


def test_ranking_and_stacking(mcmcc):
    settings = [(0.3, 0.8), (1.6, 0.8), (1, 4), (0.9, 1.4)]
    files = [stored(mcmcc, f"{i}.nc", rows_of(*s), Y).name for i, s in enumerate(settings)]
    ranked = mcmcc.json("loo", *files)["fits"]
    rows = np.array([f["row_elpd"] for f in ranked])
    assert [f["elpd"] for f in ranked] == pytest.approx(sorted(rows.sum(1), reverse=True))
    assert [f["elpd_difference"] for f in ranked] == pytest.approx((rows - rows[0]).sum(1))
    assert [f["difference_se"] for f in ranked] == pytest.approx((rows - rows[0]).std(1) * 40**0.5)
    best = optimize.minimize(
        lambda w: -np.log(w @ np.exp(rows)).sum(),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    assert [f["weight"] for f in ranked] == pytest.approx(best.x, abs=1e-4)
    twins = mcmcc.json("loo", files[3], files[3], files[2])["fits"]
    assert [f["weight"] for f in twins] == pytest.approx([0.5, 0.5, 0], abs=1e-4)


def test_fits_of_other_rows_or_outcomes_are_not_ranked(mcmcc):
    a = fit(mcmcc, "a")
    assert "a predicts best" in mcmcc("loo", fit(mcmcc, "tight", MEAN % 0.01), a).stdout
    assert "39 that they share" in mcmcc("loo", a, fit(mcmcc, "short", y=Y[1:])).stdout
    for other in (fit(mcmcc, "turned", y=Y[::-1]), stored(mcmcc, "x.nc", rows_of(1), Y + 1)):
        assert "different values" in mcmcc("loo", a, other, status=1).stderr
    assert "assumes" in mcmcc("loo", a, stored(mcmcc, "bare.nc", rows_of(1))).stderr


def test_a_blank_outcome_is_not_a_row(mcmcc):
    found = mcmcc.json("loo", fit(mcmcc, "a", y=[*Y[:5], "", *Y[5:]]))
    assert found["fits"][0]["row_elpd"] == pytest.approx(exact_elpd(Y), abs=0.04)
    mcmcc("export", "a", "--to", "netcdf")
    assert_as_in_arviz(found["fits"][0], mcmcc.folder / "a.nc")


def test_stan_programs_and_csv_files_supply_log_lik(mcmcc):
    data = mcmcc.write("d.json", {"N": len(Y), "y": Y.tolist()})
    mcmcc("fit", mcmcc.write("bare.stan", STAN % ""), data, "--seed", 1)
    assert "log_lik" in mcmcc("loo", "bare.fit", status=1).stderr
    mcmcc("fit", mcmcc.write("m.stan", STAN % LOG_LIK), data, "--seed", 1)
    ours = mcmcc.json("loo", "m.fit")["fits"][0]
    assert ours["row_elpd"] == pytest.approx(exact_elpd(Y), abs=0.04)
    columns = {k: np.array(v) for k, v in mcmcc.draws("m.fit").items() if not k.endswith("__")}
    folder = save_csv(mcmcc.folder / "stan", columns)
    assert mcmcc.json("loo", folder)["fits"][0]["elpd"] == pytest.approx(ours["elpd"])
    assert "log_likelihood" in mcmcc.json("export", folder, "--to", "netcdf")["groups"]
    assert "assumes" in mcmcc("loo", "m.fit", fit(mcmcc, "a")).stderr


def test_variables_over_the_same_rows_are_added(mcmcc):
    a, b = rows_of(1)["y"][1], rows_of(0.5)["y"][1]
    whole = mcmcc.json("loo", stored(mcmcc, "whole.nc", {"y": (["row"], a + b)}))["fits"][0]
    parts = {"y": (["row"], a), "other": (["day"], a[..., :7]), "z": (["row"], b)}
    found = mcmcc.json("loo", stored(mcmcc, "parts.nc", parts))
    assert found["rows"] == 47
    assert found["fits"][0]["row_elpd"][:40] == pytest.approx(whole["row_elpd"])


@pytest.mark.parametrize("bad", [np.nan, -np.inf, np.inf])
def test_a_likelihood_that_is_not_finite_is_an_error(mcmcc, bad):
    rows = rows_of(1)
    rows["y"][1][2, 7, 4] = bad
    assert "y[5] is not finite" in mcmcc("loo", stored(mcmcc, "x.nc", rows), status=1).stderr


def test_a_file_without_a_likelihood_says_how_to_add_one(mcmcc):
    path = save(mcmcc.folder / "x.nc", posterior={"mu": normal(1)})
    assert "compute_log_likelihood" in mcmcc("loo", path, status=1).stderr


def test_what_is_summed_out_need_not_be_saved(mcmcc):
    model = """data { column real y; }
    priors { mu ~ normal(0, 1); z[size(y)] ~ categorical([0.3, 0.7]); }
    likelihood { y ~ normal([mu, 2]'[z], 1); }"""
    table = mcmcc.write("d.csv", "row,y\n0,\n" + "".join(f"1,{y}\n" for y in Y))
    mcmcc("fit", mcmcc.write("m.model", model), table, "--seed", 1, "--drop", "z")
    mu = np.ravel(mcmcc.draws("m.fit")["mu"])[:, None]
    rows = np.log(0.3 * stats.norm.pdf(Y, mu) + 0.7 * stats.norm.pdf(Y, 2))
    mcmcc("export", "m.fit", "--to", "netcdf")
    saved = arviz.from_netcdf(mcmcc.folder / "m.nc").log_likelihood["y"].values
    assert np.allclose(saved.reshape(rows.shape), rows, rtol=1e-10)
    assert_as_in_arviz(mcmcc.json("loo", "m.fit")["fits"][0], mcmcc.folder / "m.nc")


def test_a_log_lik_on_another_scale_is_not_ranked(mcmcc):
    start = "data { int N; vector[N] y; } parameters { real mu; } model { %s ~ normal(mu, 1); }"
    own = LOG_LIK.replace("y - mu", "log(y) - mu")
    programs = {"y": start % "y", "log": start % "log(y)", "own": start % "log(y)" + own}
    programs["moved"] = programs["own"].replace("pi()))", "pi())) - log(y)")
    data = mcmcc.write("d.json", {"N": len(Y), "y": np.exp(Y / 4).tolist()})
    for name, program in programs.items():
        mcmcc("fit", mcmcc.write(f"{name}.stan", program), data, "--seed", 1, "--out", name)
    assert "cannot be ranked" in mcmcc("loo", "y", "log", status=1).stderr
    assert "cannot be ranked" in mcmcc("loo", "y", "own", status=1).stderr
    assert "moved: warning: this gives a distribution" in mcmcc("loo", "y", "moved").stderr
    assert mcmcc("loo", "log", "own").stderr == ""
