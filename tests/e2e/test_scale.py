"""Large tables: rows shared among threads, memory, and progress."""

import os
import pty
import re
import subprocess

import numpy as np
import pytest
from scipy.special import expit

from bench.large.tables import Table

ROWS, GROUPS = 24_000, 30

GROUPED = """
data {{ column matrix X from "x*"; column int y; factor g; }}
priors {{ b[cols(X)] ~ normal(0, 1); u[g] ~ normal(0, 1); }}
likelihood {{ {} }}
"""
VECTORISED = GROUPED.format("y ~ bernoulli_logit(u[g] + X * b);")
LOOP = GROUPED.format("for (n in 1:rows(X)) y[n] ~ bernoulli_logit(u[g[n]] + X[n] * b);")


def write_table(mcmcc, width, order="mixed", rows=ROWS):
    random = np.random.default_rng(1)
    x, y = random.normal(size=(rows, width)).round(3), random.integers(0, 2, rows)
    g = random.integers(0, 2 if order == "two groups" else GROUPS, rows)
    g = np.sort(g) if order == "sorted" else g
    header = ",".join(["y", "g", *(f"x{k}" for k in range(width))])
    cells = np.column_stack([y, g, x])
    np.savetxt(mcmcc.folder / "d.csv", cells, "%g", ",", header=header, comments="")
    return x, y, g


def is_shared(mcmcc, *files):
    return "each_block" in mcmcc("emit", *files, "--ir", "final").stdout


@pytest.mark.parametrize(
    ("model", "width", "order"),
    [
        (VECTORISED, 12, "mixed"),
        (LOOP, 12, "sorted"),
        (VECTORISED, 12, "two groups"),
        (LOOP, 40, "mixed"),
        (VECTORISED, 70, "sorted"),
    ],
    ids=["mixed", "sorted", "two groups", "wide loop", "wide product"],
)
def test_blocks_add_up_to_the_gradient(mcmcc, model, width, order):
    x, y, g = write_table(mcmcc, width, order)
    point = np.random.default_rng(2).normal(0, 0.2, width + g.max() + 1)
    files = [mcmcc.write("m.model", model), "d.csv"]
    assert width == 70 or is_shared(mcmcc, *files)
    at = ["--at", mcmcc.write("p.json", point.tolist())]
    found = mcmcc.json("logp", *files, *at, "--engine", "evaluator")
    odds = point[width + g] + x @ point[:width]
    prior = -(point @ point + len(point) * np.log(2 * np.pi)) / 2
    assert found["lp"] == pytest.approx(y @ odds - np.logaddexp(0, odds).sum() + prior, 1e-12)
    errors = y - expit(odds)
    slopes = np.concatenate([errors @ x, np.bincount(g, errors)]) - point
    assert found["gradient"] == pytest.approx(slopes, abs=1e-9)
    assert mcmcc.json("logp", *files, *at, "--engine", "native") == found


@pytest.mark.parametrize("width", [12, 70])
def test_draws_do_not_depend_on_the_threads(mcmcc, width):
    write_table(mcmcc, width)
    words = [mcmcc.write("m.model", VECTORISED), "d.csv", "--seed", 1, "--chains", 2]
    words += ["--warmup", 0, "--draws", 6, "--step-size", 0.002, "--max-depth", 3]
    for threads in 1, 4, 7:
        mcmcc("fit", *words, "--threads", threads, "--out", threads, status=3)
    assert len(set(mcmcc.draws("1")["lp__"][0])) > 1
    assert mcmcc.draws("1") == mcmcc.draws("4") == mcmcc.draws("7")


def test_threads_share_a_solver_for_each_subject(mcmcc):
    model = """functions { vector decay(real t, vector y, real rate) { return -rate * y; } }
    parameters { vector[200] rate; real start; }
    model { for (i in 1:200) target += ode_rk45(decay, [start]', 0, {1.0}, rate[i])[1, 1]; }"""
    rates = np.linspace(-1, 1, 200)
    found = mcmcc.logp(model, [*rates, 2], name="m.stan")
    assert is_shared(mcmcc, "m.stan")
    assert found["gradient"] == pytest.approx([*-2 * np.exp(-rates), np.exp(-rates).sum()], 1e-4)


def test_a_small_model_is_not_cut_into_blocks(mcmcc):
    write_table(mcmcc, 12, rows=3000)
    assert not is_shared(mcmcc, mcmcc.write("m.model", VECTORISED), "d.csv")


def test_a_recurrence_is_not_cut_into_blocks(mcmcc):
    write_table(mcmcc, 12)
    recurrence = """real level = 0;
    for (n in 1:rows(X)) { level = tanh(level + X[n] * b); y[n] ~ bernoulli_logit(level); }"""
    text = mcmcc(
        "emit", mcmcc.write("m.model", GROUPED.format(recurrence)), "d.csv", "--ir", "final"
    )
    assert not any("tanh" in part for part in text.stdout.split("function block_")[1:])


def test_a_failure_in_a_late_block_is_explained(mcmcc):
    write_table(mcmcc, 12)
    rejecting = LOOP.replace("y[n] ~", '{ if (n > 20000 + b[1]^2) reject("too late"); y[n] ~')
    files = [mcmcc.write("m.model", rejecting + "}"), "d.csv"]
    assert is_shared(mcmcc, *files)
    assert "too late" in mcmcc("fit", *files, "--chains", 1, "--threads", 3, status=1).stderr


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return Table(300_000, tmp_path_factory.mktemp("tables"))


@pytest.mark.once
def test_the_generated_table_holds_its_rows(tmp_path):
    table = Table(500, tmp_path)
    cells = np.loadtxt(table.csv(), delimiter=",", skiprows=1)
    assert (cells == np.column_stack([table.data()["y"], table.data()["X"]])).all()


@pytest.mark.once
@pytest.mark.parametrize("term", ["bernoulli_logit(X * b)", "normal(X * b, 2)"])
def test_a_fit_needs_under_twice_the_numeric_data(mcmcc, large, term):
    model = f"""data {{ column matrix X from "x*"; column int y; }}
    priors {{ b[cols(X)] ~ normal(0, 1); }} likelihood {{ y ~ {term}; }}"""
    words = [mcmcc.write("m.model", model), large.csv(), "--warmup", 0, "--draws", 5]
    # The timer would count Clang, which is larger than the fit, so the cache is filled first.
    mcmcc("fit", *words, "--max-depth", 2, "--engine", "native", status=3)
    timer = ["time", "--quiet", "--format=%M", "--output=peak"]
    mcmcc("fit", *words, "--max-depth", 2, launcher=timer, status=3)
    assert 1024 * int((mcmcc.folder / "peak").read_text()) < 2 * large.numeric_bytes


@pytest.mark.once
def test_columns_fetched_ahead_give_the_same_bits(mcmcc, root, large):
    files = [root / "bench/models/logistic.model", large.csv()]
    assert "prefetch" in mcmcc("emit", *files).stdout
    words = ["logp", *files, "--at", mcmcc.write("p.json", [0.1] * 21), "--engine"]
    assert mcmcc.json(*words, "native") == mcmcc.json(*words, "evaluator")


def test_reading_shows_progress_only_on_a_terminal_and_erases_it_before_an_error(mcmcc):
    mcmcc.write("d.csv", "a,b,c,d,e,f,g,y\n" + "1,1,1,1,1,1,1,1\n" * 150_000 + "1," * 8 + "1\n")
    model = "data { column real y; } priors { m ~ normal(0, 1); } likelihood { y ~ normal(m, 1); }"
    words = ["check", mcmcc.write("m.model", model), "d.csv"]
    assert mcmcc(*words, status=1).stderr.startswith("d.csv: row 150002: error:")
    screen, terminal = pty.openpty()
    variables = mcmcc.environment | {"TERM": "xterm"}
    subprocess.run([mcmcc.binary, *words], cwd=mcmcc.folder, env=variables, stderr=terminal)
    shown = os.read(screen, 4096).decode().split("\r\033[?7l")
    os.close(screen)
    os.close(terminal)
    assert re.match(r"reading  \[#{20,21} +\]  8\d%", shown[1])
    assert shown[2].startswith("\033[K") and "row 150002" in shown[2]
