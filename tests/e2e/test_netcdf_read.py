"""Reading InferenceData files: as ArviZ saves them, and damaged or foreign ones."""

import shutil
import subprocess

import h5py
import numpy as np
import pytest
import xarray as xr
from inference_data import COORDINATES, dataset, normal, save


def labels(mcmcc, path):
    return [v["label"] for v in mcmcc.json("summary", path)["variables"].values()]


@pytest.fixture
def small(mcmcc):
    posterior = dataset({"mu": normal(1), "v": (["t"], normal(2, 2))}, {"t": ["a", "b"]})
    return save(mcmcc.folder / "small.nc", posterior=posterior)


@pytest.mark.parametrize("compress", [True, False])
def test_values_keep_their_places(mcmcc, compress):
    values = normal(1, 2, 3) + 10 * np.arange(6).reshape(2, 3)
    variables = {
        "z.b": values,
        "a": normal(2).astype("float32"),
        "n": normal(3).round().astype("int16"),
    }
    found = mcmcc.json("summary", save(mcmcc.folder / "x.nc", compress, posterior=variables))
    assert list(found["variables"])[:2] == ["z.b.1.1", "z.b.2.1"]
    assert found["variables"]["z.b.2.1"]["mean"] == pytest.approx(values[..., 1, 0].mean(), 1e-12)
    assert found["variables"]["z.b.1.3"]["label"] == "z.b[1, 3]"
    assert found["variables"]["a"]["mean"] == pytest.approx(variables["a"].mean(dtype=float))
    assert found["variables"]["n"]["sd"] == pytest.approx(variables["n"].std(ddof=1))


@pytest.mark.parametrize(
    "options", [{}, {"shuffle": False}, {"fletcher32": True}, {"dtype": ">f8"}]
)
def test_chunks_that_overhang_the_array_are_placed(mcmcc, options):
    posterior = dataset({"v": normal(1, 5, 3)})
    encoding = {"v": {"zlib": True, "shuffle": True, "chunksizes": (3, 77, 2, 2)} | options}
    posterior.to_netcdf(
        mcmcc.folder / "x.nc", group="posterior", engine="h5netcdf", encoding=encoding
    )
    plain = save(mcmcc.folder / "plain.nc", False, posterior=posterior)
    assert mcmcc.json("summary", "x.nc") == mcmcc.json("summary", plain)


@pytest.mark.parametrize(("coordinate", "expected"), COORDINATES)
def test_coordinates_become_labels(mcmcc, coordinate, expected):
    posterior = dataset({"v": (["t"], normal(1, 2))}, {"t": coordinate})
    path = save(mcmcc.folder / "x.nc", posterior=posterior)
    assert labels(mcmcc, path) == [f"v[{label}]" for label in expected]


@pytest.mark.parametrize(
    "names", [("tree_depth", "reached_max_treedepth"), ("depth", "maxdepth_reached")]
)
def test_the_statistics_of_pymc_and_nutpie_reach_the_verdict(mcmcc, names):
    depth = 3 + (normal(2) > 2)
    # Neither counts a tree that turned as it reached the greatest depth.
    is_cut = (depth == 4) & (normal(5) > 0)
    stats = {"diverging": normal(3) > 3, "energy": normal(4), names[0]: depth, names[1]: is_cut}
    path = save(mcmcc.folder / "x.nc", posterior={"x": normal(1)}, sample_stats=stats)
    found = mcmcc.json("summary", path, status=3)
    assert found["divergences"] == stats["diverging"].sum() > 0
    assert found["max_depth_hits"] == is_cut.sum() and 1.5 < found["e_bfmi"] < 2.1


def test_a_prior_a_lone_group_and_another_ending_are_read(mcmcc, small):
    assert labels(mcmcc, save(mcmcc.folder / "p.nc", prior={"p": normal(1)})) == ["p"]
    dataset({"r": normal(1)}).to_netcdf(mcmcc.folder / "root.nc", engine="h5netcdf")
    assert labels(mcmcc, "root.nc") == ["r"]
    assert labels(mcmcc, shutil.copy(small, mcmcc.folder / "trace.netcdf"))[0] == "mu"


def test_a_group_inherits_the_coordinates_of_the_root(mcmcc):
    posterior = dataset({"v": (["t"], normal(1, 2))}, {"t": ["a", "b"]})
    tree = xr.DataTree.from_dict({"/": posterior.drop_vars("v"), "posterior": posterior})
    tree.to_netcdf(mcmcc.folder / "x.nc", engine="h5netcdf")
    assert labels(mcmcc, "x.nc") == ["v[a]", "v[b]"]


def refusal(mcmcc, path):
    message = mcmcc("summary", path, status=1).stderr
    assert message.startswith(f"{path}: error: ")
    return message


def test_foreign_files_are_refused(mcmcc, small):
    assert "No such file" in refusal(mcmcc, "absent.nc")
    assert "empty" in refusal(mcmcc, mcmcc.write("empty.nc", ""))
    assert "not a NetCDF-4 file" in refusal(mcmcc, mcmcc.write("text.nc", "a,b\n1,2\n"))
    weather = xr.Dataset({"rain": (["x", "y"], np.ones((3, 3)))})
    weather.to_netcdf(mcmcc.folder / "weather.nc", engine="h5netcdf")
    assert "not InferenceData" in refusal(mcmcc, "weather.nc")
    assert "give it alone" in mcmcc("summary", small, small, status=1).stderr
    uneven = {"posterior": {"x": normal(1)}, "sample_stats": {"energy": normal(1, draws=7)}}
    assert "same ones" in refusal(mcmcc, save(mcmcc.folder / "uneven.nc", **uneven))


def link_outside(group, other):
    group["x"] = h5py.ExternalLink(other, "/posterior/mu")


def store_outside(group, other):
    group.create_dataset("x", (4, 5), "f8", external=[(other, 0, 160)])


def map_outside(group, other):
    layout = h5py.VirtualLayout((4, 500), "f8")
    layout[:] = h5py.VirtualSource(other, "/posterior/mu", (4, 500))
    group.create_virtual_dataset("x", layout)


def need_a_plugin(group, _):
    group.create_dataset("x", data=normal(1), compression="lzf")


def promise_terabytes(group, _):
    group.create_dataset("x", (4, 500, 10**9), "f8", chunks=(1, 1, 10), compression="gzip")


def stop_halfway(group, _):
    group.create_dataset("x", (4, 500), "f8", chunks=(1, 500), compression="gzip")[:2] = 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (link_outside, "never followed"),
        (store_outside, "never opened"),
        (map_outside, "never opened"),
        (need_a_plugin, "filter 32000"),
        (promise_terabytes, "lacks values"),
        (stop_halfway, "lacks values"),
    ],
)
def test_a_file_must_hold_its_own_values(mcmcc, small, change, words):
    other = shutil.copy(small, mcmcc.folder / "other.nc")
    with h5py.File(small, "a") as file:
        change(file["posterior"], str(other))
    assert words in refusal(mcmcc, small)


def test_damage_gives_an_error_or_the_same_numbers(mcmcc):
    posterior = dataset({"v": (["t"], normal(2, 2, draws=20))}, {"t": ["a", "b"]})
    path = save(mcmcc.folder / "x.nc", posterior=posterior)
    whole = path.read_bytes()

    def means(done):
        return [line.split()[-9:] for line in done.stdout.splitlines()[1:3]]

    expected, refused = means(mcmcc("summary", path, status=3)), 0
    path.write_bytes(whole[: len(whole) // 2])
    assert "cut short" in refusal(mcmcc, path)
    for place in np.random.default_rng(1).integers(len(whole) - 8, size=40):
        path.write_bytes(whole[:place] + b"\xff" * 8 + whole[place + 8 :])
        done = mcmcc("summary", path, status=None)
        refused += done.returncode == 1
        assert "error: " in done.stderr if done.returncode == 1 else means(done) == expected
    assert refused > 3


def test_a_missing_program_is_named(mcmcc, small):
    alone = shutil.copy(mcmcc.binary, mcmcc.folder)
    done = subprocess.run(
        [alone, "summary", small], capture_output=True, text=True, env={"PATH": ""}
    )
    assert done.returncode == 1 and "cannot run mcmcc-netcdf" in done.stderr
