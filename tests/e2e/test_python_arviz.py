"""InferenceData in memory: `compare` and `loo` read it as they read a file of it."""

import sys
import tempfile
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_versions import from_groups
from inference_data import COORDINATES, dataset, normal, save

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("ignore::UserWarning")]


def without_names(result):
    return {**result, "verdict": None, "fits": [{**each, "name": None} for each in result["fits"]]}


def test_no_file_and_no_netcdf_library_is_needed(package, monkeypatch, tmp_path):
    model = "data { column real y; } priors { m ~ normal(0, 1); } likelihood { y ~ normal(m, 1); }"
    fit = package.fit(model, {"y": [0.5, 1, np.nan, 0]}, seed=1)
    data, elpd = fit.to_arviz(), fit.loo()["fits"][0]["elpd"]
    for library in "h5netcdf", "h5py", "netCDF4":
        monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert package.compare(fit, data)["z_largest"] == 0
    with warnings.catch_warnings(action="error"):
        ranked = package.loo([fit, data])["fits"]
    assert [each["elpd"] for each in ranked] == pytest.approx([elpd, elpd])


@pytest.mark.parametrize(("coordinate", "expected"), COORDINATES)
def test_coordinates_become_labels(package, coordinate, expected):
    data = from_groups(posterior=dataset({"v": (["t"], normal(1, 2))}, {"t": coordinate}))
    text = str(package.compare(data, data, all_rows=True))
    assert all(f"v[{label}]" in text for label in expected)


def test_the_results_are_those_of_a_file(package, tmp_path):
    variables = {
        "v": (["town", "k"], normal(1, 2, 3) + np.arange(6).reshape(2, 3)),
        "single": normal(2).astype("float32"),
        "n": normal(3).round().astype("int16"),
        "s_log__": normal(4),
    }
    posterior = dataset(variables, {"town": ["Tromsø", "a, b"]}).transpose("k", "draw", ...)
    y = np.arange(5.0)
    groups = {
        "posterior": posterior,
        "sample_stats": {"diverging": normal(5) > 3, "energy": normal(6).cumsum(axis=1)},
        "log_likelihood": {"y": -((normal(7, 1) / 4 - y) ** 2)},
        "observed_data": xr.Dataset({"y": ("row", y)}),
    }
    path, data = save(tmp_path / "x.nc", **groups), from_groups(**groups)
    other = save(tmp_path / "other.nc", posterior=posterior.isel(town=[1, 0], draw=slice(300)))
    found = package.compare(other, data)
    assert without_names(found) == without_names(package.compare(other, path))
    assert found["agree"] and "divergen" in str(found)
    assert without_names(package.loo(data)) == without_names(package.loo(path))


def test_a_lone_group_and_a_prior_are_read(package):
    posterior = dataset({"v": normal(1, 2), "note": np.full((4, 500), "text")})
    data = from_groups(posterior=posterior)
    for same in posterior, posterior["v"], data.posterior, from_groups(prior=posterior):
        assert package.compare(data, same)["z_largest"] == 0


def test_stacked_and_zoned_coordinates_become_labels(package):
    days = pd.date_range("2024-01-01", periods=2, tz="Europe/Oslo")
    posterior = dataset({"v": (["a", "b"], normal(1, 2, 2)), "w": (["day"], normal(2, 2))})
    posterior = posterior.assign_coords(a=["p", "q"], day=days).stack(cell=["a", "b"])
    text = str(package.compare(posterior, posterior, all_rows=True))
    assert "v[('q', 1)]" in text and "w[2024-01-02" in text


def test_the_recorded_verdict_holds_until_the_draws_change(package):
    text = "parameters { real a; real b; } model { a ~ std_normal(); b ~ cauchy(0, 1e6); }"
    options = {"sampler": "nuts", "max_depth": 3, "warmup": 0, "step_size": 0.5, "draws": 1000}
    fit = package.fit(text, seed=1, keep="a", **options)
    data = fit.to_arviz()
    ours, theirs = without_names(package.compare(fit, data))["fits"]
    assert ours == theirs and not theirs["trusted"]
    with pytest.warns(package.ModelWarning, match="InferenceData: .*judged afresh"):
        package.compare(fit, data.sel(draw=slice(100, None)))


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"observed_data": xr.Dataset({"y": 1})}, "no posterior or prior group"),
        ({"posterior": {"x": normal(1, draws=0)}}, "no posterior or prior group"),
        ({"posterior": {"x": normal(1)}}, "compute_log_likelihood"),
        ({"prior": {"x": normal(1)}}, "needs a posterior"),
        ({"posterior": {"x": normal(1, *[1] * 9)}}, "'x' in the group 'posterior' has more than"),
        (
            {"posterior": {"x": normal(1)}, "sample_stats": {"lp": normal(2, draws=9)}},
            "sample_stats does not have the chains and draws",
        ),
        (
            {"posterior": {"x": normal(1)}, "log_likelihood": {"y": normal(2, 3, chains=2)}},
            "does not have the posterior's chains and draws",
        ),
    ],
)
def test_refusals(package, groups, message):
    with pytest.raises(package.Error, match=message):
        package.loo(from_groups(**groups))
