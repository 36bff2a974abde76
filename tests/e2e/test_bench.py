"""The benchmark's scoring and reporting. No peer is needed."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from bench import exact, timing
from bench.catalogue import case_problem
from bench.problem import Moments
from bench.process import Runner, Unmeasured
from bench.report import advantage, ratio_table
from bench.results import AtMost, Results
from bench.scoring import effective_draws, effective_size
from bench.structured.__main__ import judge
from bench.structured.cases import COMPARISONS, GROWTHS, TALL

ROOT = Path(__file__).parents[2]


def bench(module, *words):
    command = [sys.executable, "-m", module, *map(str, words)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout


def measure(folder, *options):
    mcmcc = os.environ.get("MCMCC", ROOT / "build/mcmcc")
    common = ["--mcmcc", mcmcc, "--tools", "mcmcc-evaluator", "--out", folder / "results"]
    bench("bench", *common, *options)
    return json.loads((folder / "results.json").read_text())["figures"]


def autoregression(correlation, length=20_000):
    chains = np.random.default_rng(1).normal(size=(4, length))
    for i in range(1, length):
        chains[:, i] = correlation * chains[:, i - 1] + np.sqrt(1 - correlation**2) * chains[:, i]
    return chains


@pytest.mark.parametrize("correlation", [-0.3, 0, 0.8])
def test_effective_size_matches_the_closed_form(correlation):
    chains = autoregression(correlation)
    want = chains.size * (1 - correlation) / (1 + correlation)
    assert effective_size(chains) == pytest.approx(want, rel=0.1)


def test_only_the_right_posterior_scores():
    chains, reference = autoregression(-0.5), {"x": Moments(0, 1, 0)}
    # The squares have correlation 0.25, and mix more slowly than the draws.
    assert effective_draws({"x": chains}, reference) == pytest.approx(0.6 * chains.size, rel=0.1)
    for wrong in (chains + 0.05, chains * 1.2, chains * 0, chains * np.nan):
        assert effective_draws({"x": wrong}, reference) == 0


def test_with_no_reference_only_chains_that_mix_score():
    chains = autoregression(0, 2000)
    fixed = np.ones_like(chains)
    assert effective_draws({"x": chains, "one": fixed}, {}) == pytest.approx(chains.size, rel=0.1)
    assert effective_draws({"x": chains + np.arange(4)[:, None]}, {}) == 0


def test_a_collection_is_scored_by_its_parameters_and_by_trust(tmp_path):
    programs = {
        "good": "parameters { cholesky_factor_corr[2] L; } model { L ~ lkj_corr_cholesky(2); }",
        "improper": "parameters { real x; } model { }",
        "refused": "parameters { real x; } model { x ~ nothing(); }",
    }
    (tmp_path / "in").mkdir()
    for name, text in programs.items():
        (tmp_path / f"in/{name}.stan").write_text(text)
        (tmp_path / f"in/{name}.data.json").write_text("{}")
    figures = measure(tmp_path, "--collection", tmp_path, "--measures", "ess")["ess"]
    assert figures["in/good"]["mcmcc-evaluator"] > 0
    assert figures["in/improper"]["mcmcc-evaluator"] == 0
    assert "in/refused is missing" in (tmp_path / "results.md").read_text()


def test_references_match_brute_force():
    # With no information in the data, the posterior is the prior.
    prior = exact.schools(np.zeros(3), np.full(3, 1e4))
    assert prior["tau"].mean == pytest.approx(5 * np.sqrt(2 / np.pi), rel=1e-3)
    assert prior["theta.1"].sd == pytest.approx(5 * np.sqrt(2), rel=1e-3)

    grid = np.linspace(-10, 10, 2001)
    density = np.exp(3 * grid - 10 * np.logaddexp(0, grid) - grid**2 / 50)
    got = exact.logistic(["alpha"], np.empty((10, 0)), np.repeat([1.0, 0], [3, 7]))["alpha"]
    assert got.mean == pytest.approx(np.average(grid, weights=density), abs=5 * got.mcse_mean)


def test_ratios_count_our_failures():
    rows = {"a": {"mcmcc": 1.0, "p": 2.0, "q": 8.0}, "b": {"mcmcc": 1.0, "p": 8.0, "q": "failed"}}
    assert "| mcmcc over p | 2 | 5 | 4 | 2 |" in ratio_table(rows, False)
    rows["b"]["mcmcc"] = "failed"
    assert "| mcmcc over p | 2 | 1 | 0 | 0 |" in ratio_table(rows, False)


def test_a_stopped_peer_is_credited_with_its_bound_and_we_are_not():
    row = {"mcmcc": 100.0, "nutpie": AtMost(20.0), "stanli": 10.0}
    assert advantage(row, "mcmcc", ["nutpie", "stanli"], True) == 5
    assert advantage(row | {"mcmcc": AtMost(100.0)}, "mcmcc", ["stanli"], True) == 0


def test_interrupted_runs_are_merged_and_plotted(tmp_path):
    first = {"a": {"mcmcc": 1.0, "cmdstan": 2.0}, "b": {"mcmcc": 1.0}, "c": {"mcmcc": 1.0}}
    Results(figures={"gradient": first}).save(tmp_path / "1.json")
    second = {"gradient": {"b": {"cmdstan": 8.0}}, "ess": {"a": {"cmdstan": AtMost(3.0)}}}
    Results(figures=second).save(tmp_path / "2.json")
    paths = [tmp_path / "1.json", tmp_path / "2.json"]
    printed = bench("bench.merge", *paths)
    assert "| mcmcc over cmdstan | 2 | 5 | 4 | 2 |" in printed
    assert "| a | ≤ 3 |" in printed
    bench("bench.plot", *paths, "--out", tmp_path / "plot.svg")
    assert "mcmcc, native" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(
    ("options", "models"),
    [(["--families", 20], 11), (["--families", 20, "--part", 2, 4], 3), (["--models", "hier*"], 1)],
)
def test_our_programs_take_their_data_and_points(tmp_path, options, models):
    figures = measure(tmp_path, "--measures", "preparation", *options)["preparation"]
    assert [type(row["mcmcc-evaluator"]) for row in figures.values()] == [float] * models


def test_a_case_gives_the_peers_the_same_table(tmp_path):
    model = tmp_path / "m.model"
    model.write_text(
        "data { factor g; column real y; } priors { m[g] ~ normal(0, 1); }"
        "likelihood { y ~ normal(m[g], 1); }"
    )
    (tmp_path / "t.csv").write_text("g,y\nb,1.5\na,2\n")
    data = case_problem(model, tmp_path, tmp_path).data()
    assert json.loads(data.read_text()) == {"N_t": 2, "g": [2, 1], "y": [1.5, 2]}
    figures = measure(tmp_path, "--cases", model, "--twins", tmp_path, "--measures", "summary")
    assert figures["summary"]["m"]["mcmcc-evaluator"] > 0


def test_a_fit_that_is_stopped_has_a_bound(tmp_path):
    options = ["--measures", "ess", "--draws", 10**6, "--sampling-limit", 0.01]
    figures = measure(tmp_path, "--models", "schools", *options)
    assert figures["ess"]["schools"]["mcmcc-evaluator"] == {"at_most": 4e8}


def test_a_delay_does_not_leave_the_batch_too_small():
    delays, now = [0, 0.02, 0.02], [0.0]

    def repeat(count):
        now[0] += count * 1e-7 + 1e-5 + (delays.pop(0) if delays else 0)

    assert timing.nanoseconds_per_call(repeat, lambda: now[0]) == pytest.approx(100, rel=0.01)


def test_a_command_that_fails_or_overruns_has_no_figure():
    with pytest.raises(Unmeasured, match="exit 4: oops"):
        Runner(60).run(["sh", "-c", "echo oops >&2; exit 4"])
    with pytest.raises(Unmeasured, match="over 0.1 s"):
        Runner(0.1).run(["sleep", "60"])


def test_a_folder_of_programs_is_measured_and_missing_peers_are_named(tmp_path):
    (tmp_path / "m.stan").write_text(
        "data { real s; } parameters { real x; } model { x ~ normal(0, s); }"
    )
    with zipfile.ZipFile(tmp_path / "d.json.zip", "w") as archive:
        archive.writestr("d.json", '{"s": 2}')
    answer = {"model": "m", "data": "d", "points": [{"unconstrained": [0.5]}]}
    answer["posterior"] = {"variables": {"x": {"mean": 0, "sd": 2, "mcse_mean": 0}}}
    (tmp_path / "normal.json").write_text(json.dumps(answer))
    options = ["--tools", "mcmcc-evaluator", "cmdstan", "--measures", "summary", "ess"]
    for option in ("--answers", "--programs", "--data", "--cmdstan"):
        options += [option, tmp_path]
    figures = measure(tmp_path, *options)
    assert "cmdstan is missing" in (tmp_path / "results.md").read_text()
    assert figures["summary"]["normal"]["mcmcc-evaluator"] > 0
    assert figures["ess"]["normal"]["mcmcc-evaluator"] > 0


@pytest.mark.parametrize("case", [*COMPARISONS, *GROWTHS], ids=lambda case: case.name)
def test_structured_programs_take_their_tables_and_twins_agree(mcmcc, case):
    table = case.write_table(mcmcc.folder, 0.06)
    found = [mcmcc.json("optimize", program, table, "--marginal") for program in case.programs]
    # A prior that is folded at zero has twice the density of Stan's, which is only cut off there.
    folds = (found[0]["lp"] - found[-1]["lp"]) / np.log(2)
    assert folds == pytest.approx(round(folds), abs=1e-3)
    for name in found[0]["variables"].keys() & found[-1]["variables"].keys():
        model, twin = (each["variables"][name]["estimate"] for each in (found[0], found[-1]))
        assert twin == pytest.approx(model, abs=5e-3), name


@pytest.mark.parametrize("case", TALL, ids=lambda case: case.name)
def test_tall_programs_take_their_tables(mcmcc, case):
    mcmcc("check", *case.programs, case.write_table(mcmcc.folder, 1e-4))


def test_a_structured_fit_counts_only_if_it_is_trusted_and_agrees():
    report = {"trusted": True, "variables": {"s": {"mean": 1, "sd": 0.1}}}
    judge(report, {"s": 1.29})
    with pytest.raises(Unmeasured, match="the peer's 1.31"):
        judge(report, {"s": 1.31})
    with pytest.raises(Unmeasured, match="not trusted"):
        judge(report | {"trusted": False}, {})
