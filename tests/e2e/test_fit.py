"""mcmcc fit: its options, its folder, and what it leaves behind when it fails."""

import contextlib
import json
import os
import pty
import shutil
import signal
import subprocess
import unicodedata

import cmdstanpy
import numpy as np
import pytest

CONJUGATE = """
data { column real y; }
priors { mu ~ normal(0, 1); nuisance[2] ~ normal(0, 1); }
likelihood { y ~ normal(mu, 1); }
generated quantities { twice = 2 * mu; grid = [[1, 2, 3], [4, 5, 6]] * mu; }
"""


@pytest.fixture
def files(mcmcc):
    """The posterior of mu is normal, with mean 1.5 and sd 0.5."""
    return [mcmcc.write("m.model", CONJUGATE), mcmcc.write("d.csv", "y\n1\n2\n3\n"), "--seed", 1]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_posterior_and_the_record(mcmcc, files):
    done = mcmcc("fit", *files, "--json")
    result = json.loads(done.stdout)
    assert done.stderr.count("warning:") == done.stderr.count("'nuisance' is never used") == 1
    assert (result["trusted"], result["problems"], result["divergences"]) == (True, [], 0)
    assert result["seed"] == 1 and result["gradient_evaluations"] > 4000
    assert set(result["seconds"]) == {"prepare", "warmup", "sampling", "total"}
    mu = result["variables"]["mu"]
    assert abs(mu["mean"] - 1.5) < 4 * mu["mcse_mean"] and abs(mu["sd"] - 0.5) < 4 * mu["mcse_sd"]
    assert result.pop("folder") == "m.fit"
    assert mcmcc.json("summary", "m.fit") == result
    record = json.loads((mcmcc.folder / "m.fit/fit.json").read_text())
    assert record["format_version"] == 2 and record["settings"]["chains"] == 4
    assert {key: record[key] for key in result} == result


@pytest.mark.parametrize(
    ("options", "length"),
    [("", 1000), ("--draws 100 --thin 3", 34), ("--draws 50 --warmup 90 --save-warmup", 50)],
)
def test_cmdstanpy_loads_the_folder(mcmcc, files, options, length):
    result = mcmcc.json("fit", *files, *options.split(), status=None)
    loaded = cmdstanpy.from_csv(mcmcc.folder / "m.fit")
    mu = loaded.stan_variable("mu")
    assert mu.shape == (4 * length,)
    assert mu.mean() == pytest.approx(result["variables"]["mu"]["mean"], rel=1e-12)
    assert np.allclose(loaded.stan_variable("grid")[0], mu[0] * np.arange(1, 7).reshape(2, 3))
    assert mcmcc.json("summary", "m.fit", status=None)["variables"] == result["variables"]


def test_draws_depend_only_on_the_seed(mcmcc, root):
    example = [root / "models/clinics/clinics.model", root / "models/clinics/clinics.csv"]
    private = {"XDG_CACHE_HOME": str(mcmcc.folder / "cache")}
    cold, built, warm = "--threads 1", "--threads 2 --engine native", "--threads 8"
    for i, options in enumerate([cold, built, warm]):
        mcmcc("fit", *example, "--seed", 7, "--out", i, *options.split(), env=private)
    assert mcmcc.draws("0") == mcmcc.draws("1") == mcmcc.draws("2")


def test_a_random_seed_is_printed_and_repeats_the_fit(mcmcc, files):
    seed = mcmcc("fit", *files[:2]).stdout.split("seed ")[1].split(",")[0]
    mcmcc("fit", *files[:2], "--seed", seed)
    mcmcc("fit", *files[:2], "--seed", int(seed) + 1)
    assert mcmcc.draws("m.fit") == mcmcc.draws("m-2.fit") != mcmcc.draws("m-3.fit")


def test_keep_and_drop(mcmcc, files):
    assert list(mcmcc.json("fit", *files, "--keep", "twice,mu")["variables"]) == ["mu", "twice"]
    assert list(mcmcc.json("fit", *files, "--drop", "grid,nuisance,mu")["variables"]) == ["twice"]
    assert mcmcc.draws("m.fit")["twice"] == mcmcc.draws("m-2.fit")["twice"]
    assert "mu" not in mcmcc.draws("m-2.fit")
    assert "did you mean 'twice'" in mcmcc("fit", *files, "--keep", "twise", status=1).stderr


def test_init_picks_the_mode(mcmcc):
    model = mcmcc.write("m.model", "parameters { real x; } model { x^2 ~ normal(100, 1); }")
    result = mcmcc.json("fit", model, "--seed", 1, "--init", mcmcc.write("i.json", {"x": -9}))
    assert result["variables"]["x"]["mean"] == pytest.approx(-10, abs=0.01)


def test_the_fit_stands_alone(mcmcc):
    mcmcc.write("in/parts/f.stan", "real twice(real x) { return 2 * x; }")
    text = "functions {\n#include ../parts/f.stan\n} data { real y; } parameters { real x; }"
    mcmcc.write("in/main/m.stan", text + "model { y ~ normal(twice(x), 1); }")
    mcmcc("fit", "in/main/m.stan", mcmcc.write("in/d.json", {"y": 3}), "--seed", 1)
    shutil.rmtree(mcmcc.folder / "in")
    inputs = json.loads((mcmcc.folder / "m.fit/fit.json").read_text())["settings"]["inputs"]
    mcmcc("fit", *(f"m.fit/{path}" for path in [inputs["model"], *inputs["data"]]), "--seed", 1)
    assert mcmcc.draws("m.fit") == mcmcc.draws("m-2.fit")


def test_only_force_replaces_and_only_a_fit(mcmcc, files):
    mcmcc("fit", *files, "--out", "a/")
    before = mcmcc.draws("a")
    assert "--force replaces it" in mcmcc("fit", *files, "--out", "a", status=1).stderr
    failing = mcmcc.write("f.model", 'parameters { real x; } model { reject("no"); }')
    mcmcc("fit", failing, "--out", "a", "--force", status=1)
    assert mcmcc.draws("a") == before
    mine = [mcmcc.write(f"a/{name}", "mine") for name in ("notes", "chain-1.csv.old", "plots/p")]
    mcmcc("fit", *files, "--out", "a", "--force", "--chains", 2)
    assert all(path.read_text() == "mine" for path in mine)
    assert len(mcmcc.draws("a")["mu"]) == 2

    mcmcc.write("other/fit.json", {"made by": "another program"})
    for place in "other", "d.csv", ".":
        done = mcmcc("fit", *files, "--out", place, "--force", status=1)
        assert "not a fit folder" in done.stderr
    assert names(mcmcc.folder) == ["a", "d.csv", "f.model", "m.model", "other"]


def test_an_empty_folder_may_be_filled(mcmcc, files):
    (mcmcc.folder / "empty").mkdir()
    mcmcc("fit", *files, "--out", "empty")
    assert "fit.json" in names(mcmcc.folder / "empty")


@pytest.mark.parametrize("place", ["absent/fit", "m.model/fit", "x" * 300])
def test_an_unusable_out_is_reported_before_sampling(mcmcc, place):
    model = mcmcc.write("m.model", "parameters { real x; } model { if (x < 9) fatal_error(x); }")
    assert "cannot save the fit there" in mcmcc("fit", model, "--out", place, status=1).stderr


def test_runs_at_once_get_their_own_folders(mcmcc, files):
    words = [mcmcc.binary, "fit", *map(str, files)]
    options = {"cwd": mcmcc.folder, "env": mcmcc.environment, "stdout": subprocess.DEVNULL}
    runs = [subprocess.Popen(words, **options) for _ in range(3)]
    assert [run.wait(60) for run in runs] == [0, 0, 0]
    assert mcmcc.draws("m.fit") == mcmcc.draws("m-2.fit") == mcmcc.draws("m-3.fit") != {}


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (CONJUGATE.replace(";", "", 1), "y\n1\n", "m.model:2:"),
        (CONJUGATE.replace("(mu, 1)", "(mu)"), "y\n1\n", "normal"),
        (CONJUGATE, "z\n1\n", "'y'"),
        (CONJUGATE, "y\n1\nmany\n", "many"),
        (CONJUGATE.replace("real y", "real<lower=0> y"), "y\n1\n-2\n", "-2"),
        (CONJUGATE, "", "empty"),
        ("", "y\n1\n", "m.model"),
    ],
)
def test_bad_input_leaves_nothing(mcmcc, model, data, message):
    done = mcmcc("fit", mcmcc.write("m.model", model), mcmcc.write("d.csv", data), status=1)
    assert message in done.stderr and done.stdout == ""
    assert names(mcmcc.folder) == ["d.csv", "m.model"]


@pytest.mark.parametrize("statement", ["x ~ normal(0, 1);", "while (x < 1e9) target += 0;"])
def test_an_interrupt_on_a_terminal_leaves_an_unfinished_fit(mcmcc, statement):
    model = mcmcc.write("m.model", f"parameters {{ real x; }} model {{ {statement} }}")
    terminal, their_end = pty.openpty()
    words = [mcmcc.binary, "fit", model, "--draws", "1000000000", "--thin", "1000000"]
    environment = mcmcc.environment | {"TERM": "xterm"}
    run = subprocess.Popen(words, cwd=mcmcc.folder, env=environment, stderr=their_end)
    os.close(their_end)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(run.kill)
        cleanup.callback(os.close, terminal)
        shown = b""
        while b"iterations" not in shown:
            shown += os.read(terminal, 1000)
        run.send_signal(signal.SIGINT)
        assert run.wait(30) == 130
    assert names(mcmcc.folder) == ["m.fit", "m.model"]
    assert names(mcmcc.folder / "m.fit") == ["fit.json", "model", "resume"]


def test_labels_stay_text_and_keep_the_table_aligned(mcmcc):
    labels = ["東京", "Zu\u0308rich", "red\x1b[31m", "two\nlines", "back\u202ewards"]
    data = mcmcc.write("d.csv", "g\n" + "".join(f'"{label}"\n' for label in labels))
    model = mcmcc.write("m.model", "data { factor g; } priors { a[g] ~ normal(0, 1); }")
    table = mcmcc("fit", model, data, "--seed", 1).stdout

    def width(line):
        wide = sum(unicodedata.east_asian_width(c) == "W" for c in line)
        return len(line) + wide - sum(map(bool, map(unicodedata.combining, line)))

    assert len({width(line.rsplit(maxsplit=1)[0]) for line in table.splitlines()[:6]}) == 1
    assert "\x1b" not in table and "\u202e" not in table and "a[東京]" in table
    saved = mcmcc.json("summary", "m.fit")["variables"].values()
    assert {entry["label"] for entry in saved} == {f"a[{label}]" for label in labels}


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_saved_fit_still_opens(mcmcc, root, name):
    saved = root / "tests/e2e" / name
    done = mcmcc("summary", saved, "--json", status=3)
    result, record = json.loads(done.stdout), json.loads((saved / "fit.json").read_text())
    assert done.stderr == "" and result["problems"] == record["problems"]
    assert result["variables"]["rate.2"]["label"] == "rate[Short]"
    for column, entry in record["variables"].items():
        assert result["variables"][column] == pytest.approx(entry)


def test_data_from_memory_in_format_1_still_open(mcmcc, root):
    mcmcc("predict", root / "tests/e2e/format-1-frame", "--out", "rows.csv", status=3)
    given = (root / "tests/e2e/format-1/data/signups.csv").read_text().splitlines()[:7]
    echoed = (mcmcc.folder / "rows.csv").read_text().splitlines()
    assert [line.split(",")[:4] for line in echoed] == [line.split(",") for line in given]


def test_a_changed_fit_of_format_1_is_noticed(mcmcc, root):
    fit = shutil.copytree(root / "tests/e2e/format-1-finished", mcmcc.folder / "m.fit")
    shutil.copy(fit / "chain-1.csv", fit / "chain-2.csv")
    done = mcmcc("summary", fit, status=3)
    assert "judged afresh" in done.stderr and "Chains 1 and 2 are identical" in done.stdout
    (fit / "chain-2.csv").unlink()
    assert "the fit is incomplete" in mcmcc("summary", fit, status=1).stderr
    mcmcc.write("m.fit/fit.json", {"format_version": 3})
    assert "the fit has format 3" in mcmcc("summary", fit, status=1).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#include <\0>", "needs the name of a file"),
        ('#include "\0"', "needs the name of a file"),
        ('data { column real x from "x\0y"; }', "no closing quote"),
    ],
)
def test_a_nul_cuts_no_name_short(mcmcc, text, message):
    assert message in mcmcc("check", mcmcc.write("m.model", text), status=1).stderr


def test_chains_start_from_the_prior_when_only_it_knows_the_support(mcmcc):
    model = "priors { rate[30] ~ normal(50, 1); } likelihood { rep_array(50, 30) ~ poisson(rate); }"
    result = mcmcc.json("fit", mcmcc.write("far.model", model), "--seed", 1)
    assert result["variables"]["rate.30"]["mean"] == pytest.approx(50, abs=0.2)
