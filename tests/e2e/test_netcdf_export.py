"""`export --to netcdf`, as ArviZ reads it, and the care taken over any result's file."""

import resource
import shutil

import arviz
import cmdstanpy
import numpy as np
import pytest
from arviz_versions import IS_OLD, SENSITIVITY_TOLERANCE, groups, loo_pit, sensitivity
from scipy import stats

TOWNS = ["<script>", "=1+1", "Bergen, west", "Tromsø"]
MODEL = """
data { factor town; factor chain; column int<lower=0> y; }
priors {
  level[town] ~ normal(1, 1);
  both[town, chain] ~ normal(0, 0.2);
  pairs[town, town] ~ normal(0, 1);
  draw ~ normal(0, 1);
}
likelihood { y ~ poisson_log(level[town] + both[town, chain]); }
generated quantities { is_high = draw > 0; }
"""
ROWS = [(t, c, 1 + 3 * t + (i + c) % 3) for t in range(4) for c in range(2) for i in range(4)]
TABLE = "town,chain,y\n" + "".join(f'"{TOWNS[t]}",{"pq"[c]},{y}\n' for t, c, y in ROWS)


@pytest.fixture
def files(mcmcc):
    return mcmcc.write("m.model", MODEL), mcmcc.write("d.csv", TABLE)


@pytest.fixture
def fit(mcmcc, files):
    mcmcc("fit", *files, "--seed", 1)
    return "m.fit"


def export(mcmcc, *words):
    done = mcmcc.json("export", *words, "--to", "netcdf")
    loaded = arviz.from_netcdf(mcmcc.folder / done["path"])
    assert groups(loaded) == set(done["groups"])
    return loaded


def test_complex_numbers_keep_their_places_in_a_file_and_a_reopened_fit(mcmcc):
    program = """
    data { complex_matrix[2, 3] C; } parameters { complex z; }
    model { target += -norm(z - 3i); } generated quantities { complex_matrix[2, 3] D = z * C; }"""
    pairs = np.arange(12.0).reshape(2, 3, 2)
    files = mcmcc.write("m.stan", program), mcmcc.write("d.json", {"C": pairs.tolist()})
    fitted = mcmcc("fit", *files, "--seed", 1).stdout
    loaded = export(mcmcc, "m.fit")
    z, products = (
        each.sel(complex_part="real").values + 1j * each.sel(complex_part="imag").values
        for each in (loaded.posterior["z"], loaded.posterior["D"])
    )
    np.testing.assert_allclose(products, z[..., None, None] * (pairs @ [1, 1j]), atol=1e-12)
    np.testing.assert_array_equal(z.imag, mcmcc.draws("m.fit")["z.imag"])
    np.testing.assert_array_equal(loaded.constant_data["C.imag"], pairs[..., 1])
    table = fitted.split("\n\n")[0]
    assert "D[2, 3, imag]" in table
    for saved in ("m.fit", "m.nc"):
        assert mcmcc("summary", saved).stdout.startswith(table)


def test_arviz_loads_the_draws_with_their_labels(mcmcc, fit):
    loaded, draws = export(mcmcc, fit), mcmcc.draws(fit)
    posterior, sampler = loaded.posterior, loaded.sample_stats
    assert list(posterior.data_vars) == ["level", "both", "pairs", "draw_", "is_high"]
    assert posterior.both.dims == ("chain", "draw", "town", "chain_2")
    assert posterior.pairs.dims[2:] == ("town", "town_2")
    assert posterior.town.values.tolist() == TOWNS == posterior.town_2.values.tolist()
    assert posterior.both.sel(town="Bergen, west", chain_2="q").values.tolist() == draws["both.3.2"]
    assert posterior.is_high.dtype == np.int64
    assert sampler.diverging.dtype == sampler.reached_max_treedepth.dtype == bool
    for theirs, ours in [("lp", "lp__"), ("n_steps", "n_leapfrog__"), ("energy", "energy__")]:
        assert sampler[theirs].values.tolist() == draws[ours]

    table = arviz.summary(loaded, round_to="none")
    ours = mcmcc.json("summary", fit)["variables"]["level.4"]
    for key in ("mean", "sd", "ess_bulk", "r_hat"):
        assert table.loc["level[Tromsø]", key] == pytest.approx(ours[key], rel=1e-6)
    assert mcmcc.json("compare", fit, "m.nc")["z_largest"] == 0


def test_the_groups_of_outcomes(mcmcc, fit):
    loaded = export(mcmcc, fit)
    town, chain, y = np.array(ROWS).T
    rates = np.exp(
        loaded.posterior["level"].values[..., town]
        + loaded.posterior["both"].values[..., town, chain]
    )
    assert loaded.observed_data.y.values.tolist() == y.tolist()
    np.testing.assert_allclose(loaded.log_likelihood.y, stats.poisson.logpmf(y, rates), rtol=1e-10)
    predicted = loaded.posterior_predictive.y
    assert predicted.dtype == np.int64 and predicted.dims == loaded.log_likelihood.y.dims
    residuals = (predicted.values - rates) / np.sqrt(rates)
    assert abs(residuals.mean()) < 5 / residuals.size**0.5 and abs(residuals.std() - 1) < 0.02
    assert groups(export(mcmcc, fit, "--no-outcomes")) == {"posterior", "sample_stats"}


def test_the_log_prior_has_an_array_for_each_variable(mcmcc):
    model = """data { factor town; column int y; }
    priors {
      real<lower=0> s ~ normal(0, 2);
      level[town] ~ normal(1, s);
      draw ~ normal(0, 1);
      k ~ bernoulli(0.3);
      ordered[3] cut ~ normal(0, 1);
    }
    likelihood { y ~ poisson_log(level[town] + k / 4.0); }
    model { draw ~ logistic(1, 2); target += -(draw - s)^2; }"""
    mcmcc("fit", mcmcc.write("m.model", model), mcmcc.write("d.csv", TABLE), "--seed", 1)
    loaded = export(mcmcc, "m.fit")
    s, level, draw, k = (loaded.posterior[x].values for x in ("s", "level", "draw_", "k"))
    expected = {
        "s": stats.halfnorm.logpdf(s, scale=2),
        "level": stats.norm.logpdf(level, 1, s[..., None]).sum(axis=-1),
        "draw_": stats.norm.logpdf(draw) + stats.logistic.logpdf(draw, 1, 2),
        "k": stats.bernoulli.logpmf(k, 0.3),
        "cut": np.log(6) + stats.norm.logpdf(loaded.posterior["cut"]).sum(axis=-1),
        "target": -((draw - s) ** 2),
    }
    assert list(loaded.log_prior.data_vars) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(loaded.log_prior[name], values, rtol=1e-10, err_msg=name)


def test_arviz_finds_the_sensitivity_that_the_report_does(mcmcc, root):
    mcmcc("fit", *sorted((root / "models/clinics").glob("clinics.*"))[::-1], "--seed", 1)
    ours = mcmcc.json("report", "clinics.fit")["sensitivity"]
    top = ["typical", "spread", "walk_in_effect", "sigma"]
    theirs = sensitivity(export(mcmcc, "clinics.fit"), "prior", top)
    assert [ours[x]["prior"] for x in top] == pytest.approx(
        [theirs[x] for x in top], rel=SENSITIVITY_TOLERANCE
    )


def test_flat_priors_and_dropped_parameters_give_no_log_prior(mcmcc, files):
    flat = mcmcc.write(
        "flat.stan", "data { real y; } parameters { real m; } model { y ~ normal(m, 1); }"
    )
    mcmcc("fit", flat, "--set", "y=1.5", "--seed", 1)
    assert "log_prior" not in groups(export(mcmcc, "flat.fit"))
    mcmcc("fit", *files, "--seed", 1, "--drop", "pairs")
    done = mcmcc("export", "m.fit", "--to", "netcdf")
    assert "no log_prior group" in done.stderr and "'pairs'" in done.stderr
    assert "log_likelihood" in done.stdout and "constant_data" in done.stdout


def test_the_constant_data_are_those_read_and_not_observed(mcmcc):
    model = """data {
      factor g; column real x; column matrix X from "p", "q"; column real size_of by g;
      column real idle; column real y; real scale;
    }
    priors { a[g] ~ normal(size_of, scale); b ~ normal(0, 1); c[cols(X)] ~ normal(0, 1); }
    likelihood { y ~ normal(a[g] + b * x + X * c, 1); }"""
    rows = [
        "g,x,p,q,size_of,idle,secret,y",
        "v,1,2,3,7,0,s,1",
        "u,4,5,6,8,0,t,{}",
        "v,7,8,9,7,0,u,3",
    ]
    path = mcmcc.write("m.model", model)
    options = "--set", "scale=2.5", "--carry", "secret", "--seed", 1, "--force", "--out", "m.fit"
    mcmcc("fit", path, mcmcc.write("d.csv", "\n".join(rows).format(2)), *options)
    loaded = export(mcmcc, "m.fit")
    constant = loaded.constant_data
    assert {name: x.values.tolist() for name, x in constant.data_vars.items()} == {
        "g_code": [2, 1, 2],
        "x": [1, 4, 7],
        "X_values": [[2, 3], [5, 6], [8, 9]],
        "size_of": [8, 7],
        "scale": 2.5,
    }
    assert constant["g_code"].dtype == np.int64 and constant["size_of"].sel(g="u") == 8
    assert constant["x"].dims == loaded.observed_data["y"].dims
    assert constant["X_values"].sel(X="q").values.tolist() == [3, 6, 9]
    assert loaded.posterior["c"].dims[2:] == ("X",)
    assert "predictions_constant_data" not in groups(loaded)

    mcmcc("fit", path, mcmcc.write("d.csv", "\n".join(rows).format("")), *options)
    loaded = export(mcmcc, "m.fit")
    assert loaded.constant_data["x"].sel(observed_row=["1", "3"]).values.tolist() == [1, 7]
    assert loaded.predictions_constant_data["X_values"].sel(unobserved_row="2").values.tolist() == [
        5,
        6,
    ]


def test_the_constant_data_of_a_stan_program(mcmcc):
    model = """data {
      int N; array[2] matrix[2, 3] m; tuple(int, vector[2]) pair; real draw; real idle;
      vector[N] y; vector[0] none;
    }
    parameters { real mu; }
    model { y ~ normal(mu + m[1, 1, 1] + pair.2[pair.1] + draw + sum(none), 1); }"""
    m = np.arange(12).reshape(2, 2, 3).tolist()
    data = {"N": 2, "m": m, "pair": {"1": 1, "2": [3, 4]}, "draw": 5, "idle": 6, "y": [0, 1]}
    mcmcc(
        "fit", mcmcc.write("m.stan", model), mcmcc.write("d.json", data | {"none": []}), "--seed", 1
    )
    found = {name: x.values.tolist() for name, x in export(mcmcc, "m.fit").constant_data.items()}
    assert found == {"N": 2, "m": m, "pair.1": 1, "pair.2": [3, 4], "draw_": 5}


@pytest.mark.once
def test_arviz_plots_it(mcmcc, fit):
    import matplotlib

    matplotlib.use("agg")
    loaded = export(mcmcc, fit)
    if IS_OLD:
        traces = arviz.plot_trace(loaded, var_names=["level"], compact=False)[:, 0]
        check = arviz.plot_ppc(loaded, num_pp_samples=5)
    else:
        traces = arviz.plot_trace(loaded, var_names=["level"]).viz["plot"]["level"].values
        check = arviz.plot_ppc_dist(loaded, num_samples=5, kind="ecdf").viz["plot"]["y"].item()
    assert all(town in axes.get_title() for town, axes in zip(TOWNS, traces, strict=True))
    assert check.lines


def test_a_simulation_gives_the_prior_groups(mcmcc, files):
    mcmcc("simulate", *files, "--seed", 1, "--out", "s")
    loaded = export(mcmcc, "s")
    assert {"prior", "prior_predictive"} <= groups(loaded) and "posterior" not in loaded
    assert "y" not in loaded.prior and loaded.prior_predictive.y.shape[2:] == (len(ROWS),)
    assert "needs a posterior" in mcmcc("loo", "s.nc", status=1).stderr
    assert not cmdstanpy.from_csv(mcmcc.folder / "s").max_treedepths.any()


def test_stan_csv_files_keep_their_shapes(mcmcc, fit):
    loaded = export(mcmcc, *(f"{fit}/chain-{c}.csv" for c in (1, 2)))
    assert loaded.posterior.both.shape[2:] == (4, 2)
    assert loaded.posterior.both[:, :, 2, 1].values.tolist() == mcmcc.draws(fit)["both.3.2"][:2]


def test_a_file_is_replaced_only_by_force_and_only_when_whole(mcmcc, fit):
    words = ["export", fit, "--to", "netcdf"]
    assert [mcmcc.json(*words)["path"] for _ in range(2)] == ["m.nc", "m-2.nc"]
    assert (mcmcc.folder / "m.nc").read_bytes() == (mcmcc.folder / "m-2.nc").read_bytes()
    assert "already" in mcmcc("export", "m.nc", "--to", "netcdf", "--force", status=1).stderr
    kept = mcmcc.write("kept.nc", "mine")
    assert "--force" in mcmcc(*words, "--out", kept, status=1).stderr

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    for command in (words, ["summary", fit, "--json"]):
        mcmcc(*command, "--out", kept, "--force", status=1, preexec_fn=limit_files)
        assert kept.read_text() == "mine" and not list(mcmcc.folder.glob(".mcmcc*"))
    kept.chmod(0o600)
    mcmcc(*words, "--out", kept, "--force")
    assert kept.read_bytes()[1:4] == b"HDF" and kept.stat().st_mode & 0o777 == 0o600
    assert "not a plain file" in mcmcc(*words, "--out", fit, "--force", status=1).stderr
    assert "does not exist" in mcmcc(*words, "--out", "absent/x.nc", status=1).stderr
    assert "netcdf, pymc or csv" in mcmcc("export", fit, status=2).stderr


def test_an_interrupt_leaves_no_hidden_file(mcmcc, orders):
    """A stand-in for the HDF5 program does what Ctrl-C would while the file is being written."""
    mcmcc("fit", *orders, "--seed", 1)
    mcmcc.write("bin/mcmcc-netcdf", "#!/bin/sh\nkill -INT $PPID $$\n").chmod(0o755)
    mcmcc.binary = shutil.copy(mcmcc.binary, mcmcc.folder / "bin")
    mcmcc("export", "orders.fit", "--to", "netcdf", status=130)
    assert sorted(path.name for path in mcmcc.folder.iterdir()) == ["bin", "orders.fit"]


def test_the_likelihood_names_its_rows_when_some_are_blank(mcmcc):
    model = "data { column real y; } priors { m ~ normal(0, 1); } likelihood { y ~ normal(m, 1); }"
    table = mcmcc.write("d.csv", "id,y\na,0.5\nb,\nc,1\nd,0\n")
    mcmcc("fit", mcmcc.write("m.model", model), table, "--seed", 1)
    loaded = export(mcmcc, "m.fit")
    assert loaded.observed_data["y"].values.tolist() == [0.5, 1, 0]
    assert loaded.predictions["y"]["unobserved_row"].values.tolist() == ["2"]
    # Without its own row, m is normal with mean (1.5 - y) / 3 and variance 1 / 3.
    y = np.array([0.5, 1, 0])
    exact = stats.norm.cdf(y, (1.5 - y) / 3, np.sqrt(4 / 3))
    assert loo_pit(loaded, "y") == pytest.approx(exact, abs=0.04)
    likelihood = loaded.log_likelihood["y"]
    assert likelihood["observed_row"].values.tolist() == ["1", "3", "4"]
    exact = stats.norm.logpdf(1, loaded.posterior["m"].values)
    assert np.allclose(likelihood.sel(observed_row="3").values, exact)
    assert "y[4]" in mcmcc("loo", "m.nc", "--all", status=None).stdout


def test_a_verdict_that_needs_the_model_survives(mcmcc):
    """The draws alone show a NaN, and do not show that it is only a generated quantity's."""
    text = """parameters { real mu; } model { mu ~ normal(0, 1); }
              generated quantities { real part = mu > 0 ? mu : not_a_number(); }"""
    fitted = mcmcc.json("fit", mcmcc.write("m.stan", text), "--seed", 1)
    export(mcmcc, "m.fit").copy().to_netcdf(mcmcc.folder / "saved_again.nc")
    for path in "m.nc", "saved_again.nc":
        assert mcmcc.json("summary", path)["verdict"] == fitted["verdict"]


def test_distrust_survives_until_the_draws_change(mcmcc):
    text = "parameters { real a; real b; } model { a ~ std_normal(); b ~ cauchy(0, 1e6); }"
    options = "--sampler nuts --max-depth 3 --warmup 0 --step-size 0.5 --draws 1000 --keep a"
    fitted = mcmcc.json("fit", mcmcc.write("m.stan", text), *options.split(), "--seed", 1, status=3)
    loaded = export(mcmcc, "m.fit")
    assert mcmcc.json("summary", "m.nc", status=3)["problems"] == fitted["problems"]
    loaded.sel(draw=slice(100, None)).to_netcdf(mcmcc.folder / "part.nc")
    assert "judged afresh" in mcmcc("summary", "part.nc", status=None).stderr
