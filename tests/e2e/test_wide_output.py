"""A fit's binary draws, its Stan CSV files on request, and the thinning of values for each row."""

import json
import pickle
import shutil

import arviz
import numpy as np
import pytest

MODEL = """parameters {{ real a; real b; }} model {{ a ~ std_normal(); b ~ std_normal(); }}
generated quantities {{ vector[{0}] x = a + b * linspaced_vector({0}, 1, {0}); }}"""
ROWS_MODEL = """data { column real x; column real y; }
priors { b ~ normal(0, 1); } likelihood { y ~ normal(b * x, 1); }"""
STATS = 7


def fit(mcmcc, size, *words):
    model = mcmcc.write("m.stan", MODEL.format(size))
    return mcmcc("fit", model, "--seed", 1, "--engine", "evaluator", *words, status=None)


def csv_names(folder):
    return sorted(path.name for path in folder.glob("chain-*"))


def csv_lines(folder):
    texts = [path.read_text() for path in sorted(folder.glob("chain-*"))]
    return [[line for line in text.splitlines() if "seconds" not in line] for text in texts]


def read_binary(folder):
    """By the manual's description. The axes are chain, draw and field."""
    record = json.loads((folder / "fit.json").read_text())
    chains, length, width = record["chains"], record["draws"], STATS + len(record["variables"])
    rows = 4096 // min(width, 256)
    blocks = np.zeros((-(-length // rows), chains, rows * width))
    values = np.fromfile(folder / "draws.bin", "<f8")
    blocks.reshape(-1)[: values.size] = values
    strips = np.split(blocks, range(256 * rows, rows * width, 256 * rows), axis=2)
    whole = np.concatenate([s.reshape(len(blocks), chains, rows, -1) for s in strips], axis=3)
    return whole.swapaxes(0, 1).reshape(chains, -1, width)[:, :length]


@pytest.mark.parametrize(("size", "words"), [(3, []), (600, []), (600, ["--drop", "b"])])
def test_the_binary_file_holds_what_the_csv_files_do(mcmcc, size, words):
    fit(mcmcc, size, "--draws", 101, "--chains", 3, *words)
    written = np.array(list(mcmcc.draws("m.fit").values()))
    assert np.array_equal(read_binary(mcmcc.folder / "m.fit"), written.transpose(1, 2, 0))


@pytest.mark.once
def test_draws_beyond_memory_are_kept_once_and_agree_with_arviz(mcmcc):
    assert "mcmcc export m.fit --to csv" in fit(mcmcc, 2300, "--sampler", "hmc").stdout
    folder = mcmcc.folder / "m.fit"
    values = read_binary(folder)
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    assert not csv_names(folder) and 64 << 20 < values.nbytes < size < 1.05 * values.nbytes
    a, b, x = values[..., STATS, None], values[..., STATS + 1, None], values[..., STATS + 2 :]
    assert np.allclose(x, a + b * np.arange(1, 2301))
    shutil.rmtree(folder / "resume")
    done = mcmcc("summary", folder, "--json", status=None)
    found = json.loads(done.stdout)["variables"]
    assert not done.stderr and found == json.loads((folder / "fit.json").read_text())["variables"]
    for k in 0, 246, 247, 1000, 2299:
        entry, column = found[f"x.{k + 1}"], x[..., k]
        assert entry["mean"] == pytest.approx(column.mean())
        assert entry["ess_bulk"] == pytest.approx(float(arviz.ess(column)))
        assert entry["r_hat"] == pytest.approx(float(arviz.rhat(column)), rel=1e-9)


@pytest.mark.once
@pytest.mark.parametrize(
    ("size", "choice", "has_csv"), [(4991, "auto", 1), (4992, "auto", 0), (4992, "always", 1)]
)
def test_csv_files_stop_past_five_million_values(mcmcc, size, choice, has_csv):
    fit(mcmcc, size, "--chains", 1, "--draws", 1000, "--csv", choice)
    assert (mcmcc.folder / "m.fit/chain-1.csv").exists() == has_csv


@pytest.mark.parametrize("words", [[], ["--save-warmup", "--thin", 3, "--drop", "b"]])
def test_export_writes_the_files_that_the_fit_would_have(mcmcc, words):
    fit(mcmcc, 300, "--draws", 50, "--warmup", 90, *words, "--out", "whole")
    assert (
        "export"
        not in fit(mcmcc, 300, "--draws", 50, "--warmup", 90, *words, "--csv", "never").stdout
    )
    folder = mcmcc.folder / "m.fit"
    shutil.rmtree(folder / "resume")
    assert not csv_names(folder)
    files = mcmcc.json("export", "m.fit", "--to", "csv")["files"]
    assert files == [f"m.fit/chain-{c}.csv" for c in (1, 2, 3, 4)]
    assert csv_lines(folder) == csv_lines(mcmcc.folder / "whole")
    assert "already" in mcmcc("export", "m.fit", "--to", "csv").stdout
    assert not (folder / "resume").exists()


def test_export_of_csv_replaces_no_file_of_the_users(mcmcc):
    fit(mcmcc, 3, "--csv", "never")
    mine = mcmcc.write("m.fit/chain-2.csv", "mine")
    assert "--force replaces it" in mcmcc("export", "m.fit", "--to", "csv", status=1).stderr
    mcmcc("resume", "m.fit", "--draws", 1100)
    assert mine.read_text() == "mine"
    assert "no --out" in mcmcc("export", "m.fit", "--to", "csv", "--out", "x", status=2).stderr
    mcmcc("export", "m.fit", "--to", "csv", "--force")
    assert len(mcmcc.draws("m.fit")["a"][1]) == 1100
    assert "have none" in mcmcc("export", mine, "--to", "csv", status=1).stderr


def test_an_extension_leaves_no_stale_csv_files(mcmcc):
    fit(mcmcc, 3, "--csv", "never")
    mcmcc("export", "m.fit", "--to", "csv")
    mcmcc("resume", "m.fit", "--draws", 1100)
    assert not csv_names(mcmcc.folder / "m.fit")


@pytest.mark.parametrize("name", ["draws.bin", "layout.bin"])
@pytest.mark.parametrize("change", [lambda b: b[:-8], lambda b: b[:90] + b"x" + b[91:], None])
def test_damaged_draws_are_refused(mcmcc, root, name, change):
    path = shutil.copytree(root / "tests/e2e/format-2", mcmcc.folder / "m.fit") / name
    if change:
        path.write_bytes(change(path.read_bytes()))
    else:
        path.unlink()
    assert f"m.fit/{name}: error:" in mcmcc("summary", "m.fit", status=1).stderr


def test_a_fit_extends_once_its_missing_draws_are_back(mcmcc):
    fit(mcmcc, 3)
    path = mcmcc.folder / "m.fit/draws.bin"
    moved = path.rename(mcmcc.folder / "elsewhere")
    refusal = mcmcc("resume", "m.fit", "--draws", 1100, status=1).stderr
    assert "draws.bin, which is missing" in refusal
    moved.rename(path)
    mcmcc("resume", "m.fit", "--draws", 1100)
    assert read_binary(path.parent).shape[1] == 1100


@pytest.mark.filterwarnings("ignore:Not trusted")
@pytest.mark.once
def test_python_copies_and_pickles_the_binary_draws(mcmcc, package, root):
    saved = root / "tests/e2e/format-2"
    opened = package.open_fit(saved)
    copy = mcmcc.folder / opened.save("copy")
    assert {path.name for path in copy.iterdir()} == {p.name for p in saved.iterdir()} - {"resume"}
    for other in package.open_fit(copy), pickle.loads(pickle.dumps(opened)):
        assert np.array_equal(other["rate"], opened["rate"])
    package.open_fit(copy).export(to="csv")
    assert mcmcc.draws(copy)["rate.1"][0][-1] == opened["rate"][0, -1, 0]


@pytest.fixture
def many_rows(mcmcc):
    """With 4,000 draws, these rows give just over 5 million values."""
    random = np.random.default_rng(1)
    table = "".join(f"{x},{0.5 * x + e}\n" for x, e in random.normal(size=(1251, 2)))
    return mcmcc.write("m.model", ROWS_MODEL), mcmcc.write("d.csv", "x,y\n" + table), "--seed", 1


@pytest.mark.once
def test_export_thins_only_the_values_for_each_row(mcmcc, many_rows):
    mcmcc("fit", *many_rows)
    note = mcmcc("export", "m.fit", "--to", "netcdf").stderr
    assert "2,000 evenly spaced draws of the 4,000" in note
    assert not mcmcc("export", "m.fit", "--to", "netcdf", "--rows", "all", "--out", "all.nc").stderr
    some, whole = (arviz.from_netcdf(mcmcc.folder / name) for name in ("m.nc", "all.nc"))
    assert some.posterior["b"].equals(whole.posterior["b"])
    for group in "log_likelihood", "posterior_predictive":
        assert some[group]["y"].equals(whole[group]["y"].isel(draw=slice(None, None, 2)))
    thinned = mcmcc("loo", "m.nc", "--json")
    assert "only 2000 of the 4000" in thinned.stderr and not mcmcc("loo", "m.fit").stderr
    elpds = [mcmcc.json("loo", name)["fits"][0]["elpd"] for name in ("m.fit", "all.nc", "m.nc")]
    assert elpds[1] == pytest.approx(elpds[0]) and elpds[2] == pytest.approx(elpds[0], abs=0.3)


@pytest.mark.once
def test_simulate_keeps_evenly_spaced_draws(mcmcc, many_rows):
    assert (
        "--rows all keeps" in mcmcc("simulate", *many_rows, "--csv", "never", "--out", "a").stderr
    )
    assert not mcmcc("simulate", *many_rows, "--rows", "all", "--out", "b").stderr
    some, whole = read_binary(mcmcc.folder / "a"), read_binary(mcmcc.folder / "b")
    assert whole.shape[:2] == (4, 1000) and np.array_equal(some, whole[:, ::2])
