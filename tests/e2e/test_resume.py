"""Runs that are killed, interrupted or short of disk, and mcmcc resume.

MCMCC_KILLS sets how many runs are killed, and how many are starved of disk, for each kind of run.
Above 1, it also has every kind compiled to native code.
"""

import json
import os
import random
import re
import resource
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

import pytest

KILLS = int(os.environ.get("MCMCC_KILLS", "1"))

PLAIN = """
parameters { real a; real b; real<lower=0> s; }
model { a ~ normal(0, 1); b ~ normal(a, 0.3); s ~ gamma(3, 2); }
generated quantities { real y = normal_rng(b, s); }
"""
FUNNEL = """
parameters { real<lower=0> tau; vector[6] x; }
model { tau ~ normal(0, 2); x ~ normal(0, tau); [1, -2, 0, 3, 1, 0] ~ normal(x, 3); }
"""
BANANA = "parameters { real x; real y; } model { x ~ normal(1, 1); y ~ normal(x^2, 0.3); }"
WALL = """
priors { s ~ lognormal(0, 0.2); m ~ normal(0, 1); x[3] ~ normal(m, s); }
model { if (sum(x) > 7) reject("too large"); }
"""
NECK = """
priors { tau ~ lognormal(-1, 3); x[6] ~ normal(0, tau); }
likelihood { [1, -2, 0, 4, 1, -3] ~ normal(x, 1); }
"""
RATES = """
priors { shape ~ lognormal(3, 2); rate[6] ~ gamma(shape, shape / 8); }
likelihood { {4, 11, 7, 15, 6, 3} ~ poisson(rate); }
"""
WALK = """
priors { drift ~ half_normal(1); x[30] ~ normal(0, 1); }
likelihood { 3 * sin(linspaced_vector(30, 0, 9)) ~ normal(drift * cumulative_sum(x), 0.5); }
"""
GROUPS = """
priors { tau ~ half_normal(1); u[30] ~ normal(2, tau); }
likelihood { linspaced_int_array(30, 1, 30) ~ poisson_log(u); }
"""
CROSSED = """
transformed data {
  array[3600] int a, b;
  for (i in 1:3600) { a[i] = 1 + i % 400; b[i] = 1 + (i * i %/% 7) % 401; }
}
priors {
  m ~ student_t(3, 0, 1); s ~ half_normal(1); t ~ half_normal(1);
  u[400] ~ normal(0, s); v[401] ~ normal(0, t);
}
likelihood { sin(to_vector(a)) + cos(to_vector(b)) ~ normal(m + u[a] + v[b], 2); }
"""
LOCAL_SCALES = """
priors { tau ~ lognormal(0, 1); s[13] ~ lognormal(0, 0.5); x[13] ~ normal(0, tau * s); }
"""
HORSESHOE = """
priors { tau ~ half_cauchy(0.3); s[12] ~ half_cauchy(1); x[12] ~ normal(0, tau * s); }
likelihood { [0, 9, 1, -1, 0.5, -7, 0.2, 2, -0.4, 1, 0, -1] ~ normal(x, 1); }
"""
SOLVED = """
functions { vector rate(real t, vector u, real r, real top) { return r * u .* (1 - u / top); } }
priors { r ~ lognormal(0, 1); top ~ lognormal(1, 1); }
likelihood { [0.2, 0.3] ~ normal(ode_rk45(rate, [0.1]', 0, {1, 2}, r, top)[:, 1], 0.05); }
"""
MANY_ROWS = """
transformed data { vector[9000] x; array[9000] int y;
  for (n in 1:9000) { x[n] = normal_rng(0, 1); y[n] = bernoulli_logit_rng(x[n]); } }
priors { a ~ normal(0, 3); b ~ normal(0, 3); }
likelihood { y ~ bernoulli_logit(a + b * x); }
"""
ANGLES = "priors { a[5] ~ von_mises(3, 4); }"
TWINS = """
priors { m ~ normal(0, 1); t ~ normal(0, 1.5); x[5] ~ normal(0, exp(t)); }
likelihood { 6 ~ normal(m^2, 0.5); }
generated quantities { growth = exp(m); }
"""
INDICATORS = """
priors { z[3] ~ bernoulli(0.4); b[3] ~ normal(0, z ? 2.0 : 0.01); }
likelihood { [0.2, 1.5, 3] ~ normal(b, 1); }
"""
SPIKES = """
parameters { vector[3] b; }
model {
  for (v in b) target += log_mix(0.4, normal_lpdf(v | 0, 2), normal_lpdf(v | 0, 0.01));
  [0.2, 1.5, 3] ~ normal(b, 1);
}
"""
PEAKS = """
parameters { real x; real y; }
model { target += log_mix(0.3, normal_lpdf(x | -6, 1), normal_lpdf(x | 6, 0.5)); y ~ normal(x, 9); }
"""
SUMMED = "priors { k ~ categorical([0.2, 0.3, 0.5]'); m ~ normal(k, 1); }"
COUNTED = """
priors { rate ~ lognormal(1, 0.5); n ~ poisson(rate); }
likelihood { 2 ~ normal(n, 3); }
"""
MIXTURE = """
priors { m[3] ~ normal(0, 5); z[9] ~ discrete_range(1, 3); }
likelihood { [-4, 1, 5, -4.2, 1.3, 5.1, -3.9, 0.8, 4.7] ~ normal(m[z], 0.3); }
"""

# Each has a model, its options, and words in fit.json that show that it takes the intended path.
RUNS = {
    "auto": (PLAIN, "--warmup 1500 --save-warmup --thin 3", ""),
    "centred": (FUNNEL, "", "non-centred"),
    "split_steps": (BANANA, "--draws 1500", ""),
    "discarded": (WALL, "", "were discarded"),
    "alternating": (NECK, "--warmup 1000 --save-warmup", "alternated with"),
    "alternating_rates": (RATES, "", "alternated with"),
    "guided": (WALK, "--warmup 500", "latent Gaussian"),
    "guided_counts": (GROUPS, "--warmup 500", "latent Gaussian"),
    "collapsed": (CROSSED, "--warmup 300 --draws 300 --keep m,s,t", "collapsed Gibbs"),
    "subsampling": (MANY_ROWS, "--warmup 1000 --save-warmup", "subsamples"),
    "long_moves": (TWINS, "", "Long moves"),
    "long_steps": (LOCAL_SCALES, "", "Long steps"),
    "shrinkage": (HORSESHOE, "--warmup 1000 --save-warmup", "integrated out"),
    "surrogate": (SOLVED, "--save-warmup --draws 300", "a surrogate"),
    "angles": (ANGLES, "", "Long steps"),
    "indicators": (INDICATORS, "--warmup 1000", "moved together"),
    "gibbs_indicators": (INDICATORS, "--sampler gibbs --warmup 1000", "moved together"),
    "hidden_spikes": (SPIKES, "--warmup 1000", '"metric": "laplace"'),
    "nuts": (PLAIN, "--sampler nuts --warmup 1000 --drop a", ""),
    "hmc": (PLAIN, "--sampler hmc --warmup 1500 --chains 3", ""),
    "metropolis": (PLAIN, "--sampler metropolis", "asked for more draws"),
    "barker": (PLAIN, "--sampler barker --blocks none --warmup 4000 --draws 2000", ""),
    "gibbs": (FUNNEL, "--sampler gibbs --warmup 2000 --draws 1000", ""),
    "tempering": (PEAKS, "--sampler tempering --draws 300", "jumps between the 2 modes"),
    "summed": (SUMMED, "--warmup 1500", "were summed out"),
    "discrete": (COUNTED, "--warmup 1000 --draws 1000", "one at a time"),
    "relabelled": (MIXTURE, "--warmup 1500", "Relabelled"),
}
OFTEN = "--checkpoint", 0.002
ENDLESS = "--draws", 1_000_000_000, "--thin", 2000


def fit_words(mcmcc, kind="auto"):
    model, options, _ = RUNS[kind]
    path = mcmcc.write("m.model", model)
    return ["fit", path, "--seed", 1, "--engine", "evaluator", *options.split()]


def plain_words(mcmcc, model=PLAIN):
    return ["fit", mcmcc.write("m.model", model), "--seed", 1, "--engine", "evaluator"]


def record(fit):
    return json.loads((fit / "fit.json").read_text())


def contents(fit):
    """All that a finished fit holds but its timings."""
    found = record(fit)
    assert found["finished"] and found.pop("seconds")
    for path in fit.glob("chain-*.csv"):
        found[path.name] = [line for line in path.read_text().splitlines() if "seconds" not in line]
    return found | {"names": sorted(str(path.relative_to(fit)) for path in fit.rglob("*"))}


@pytest.fixture
def start(mcmcc):
    """Starts a command, and returns once it has written a certain file."""
    runs = []

    def begin(words, awaited):
        options = {"cwd": mcmcc.folder, "env": mcmcc.environment, "stdout": subprocess.DEVNULL}
        words = [mcmcc.binary, *map(str, words)]
        runs.append(subprocess.Popen(words, stderr=subprocess.PIPE, text=True, **options))
        deadline = time.monotonic() + 60
        while not awaited.exists() and runs[-1].poll() is None and time.monotonic() < deadline:
            time.sleep(0.0005)
        return runs[-1]

    yield begin
    for run in runs:
        kill(run)


def kill(run):
    run.kill()
    run.wait()
    run.stderr.close()


def wait_for_draws(mcmcc, fit):
    for _ in range(200):
        if mcmcc("summary", fit, status=None).returncode == 3:
            return
        time.sleep(0.02)
    pytest.fail("no draws were saved")


def unbroken(mcmcc, kind):
    done = mcmcc(*fit_words(mcmcc, kind), "--out", "whole", "--threads", 1, status=None)
    assert RUNS[kind][2] in (mcmcc.folder / "whole/fit.json").read_text()
    return contents(mcmcc.folder / "whole"), done.returncode


def limit_files(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("kind", RUNS)
def test_a_killed_run_resumes_bit_for_bit(mcmcc, start, kind):
    expected, status = unbroken(mcmcc, kind)
    span = 1.5 * record(mcmcc.folder / "whole")["seconds"]["total"]
    chance, fit, phases = random.Random(kind), mcmcc.folder / "cut", []
    while len(phases) < KILLS:
        shutil.rmtree(fit, ignore_errors=True)
        words = [*fit_words(mcmcc, kind), "--out", fit, "--threads", chance.choice([1, 2, 8])]
        run = start([*words, *OFTEN], fit / "fit.json")
        time.sleep(chance.uniform(0, span))
        kill(run)
        if record(fit)["finished"]:
            span *= 0.8
            continue
        shown = mcmcc("summary", fit, status=None)
        assert "unfinished" in shown.stderr and shown.returncode in (1, 3)
        has_checkpoint = (fit / "resume/checkpoint").exists()
        phases.append(
            "draws" if shown.returncode == 3 else "warm-up" if has_checkpoint else "start"
        )
        if chance.random() < 0.3:
            run = start(["resume", fit, *OFTEN], fit / "resume/checkpoint")
            time.sleep(chance.uniform(0, span))
            kill(run)
        mcmcc("resume", fit, "--threads", chance.choice([1, 2, 8]), status=status)
        assert contents(fit) == expected
    print(kind, {phase: phases.count(phase) for phase in phases})


@pytest.mark.parametrize(
    "kind", RUNS if KILLS > 1 else ["auto", "discarded", "indicators", "gibbs"]
)
def test_a_run_that_ran_out_of_space_resumes_bit_for_bit(mcmcc, kind):
    expected, status = unbroken(mcmcc, kind)
    largest = max(path.stat().st_size for path in (mcmcc.folder / "whole").rglob("*"))
    chance, fit = random.Random(kind), mcmcc.folder / "cut"
    for _ in range(KILLS):
        shutil.rmtree(fit, ignore_errors=True)
        limit = limit_files(int(3000 * (0.9 * largest / 3000) ** chance.random() ** 0.5))
        done = mcmcc(*fit_words(mcmcc, kind), "--out", fit, *OFTEN, status=1, preexec_fn=limit)
        assert "File too large" in done.stderr and "mcmcc resume" in done.stderr
        assert not record(fit)["finished"] and not list(fit.glob("*.csv"))
        mcmcc("resume", fit, status=status)
        assert contents(fit) == expected


@pytest.mark.parametrize("kind", RUNS)
def test_draws_depend_on_neither_threads_nor_the_cache(mcmcc, kind):
    """The first native run finds the cache cold, and the second warm."""
    expected, status = unbroken(mcmcc, kind)
    engine = "native" if KILLS > 1 or kind in ("auto", "gibbs", "summed") else "evaluator"
    for threads in 2, 8:
        words = *fit_words(mcmcc, kind), "--engine", engine, "--threads", threads, "--force"
        mcmcc(*words, status=status, env={"XDG_CACHE_HOME": str(mcmcc.folder / "cache")})
        assert contents(mcmcc.folder / "m.fit") | {"settings": 0} == expected | {"settings": 0}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_a_fit_that_says_it_is_unfinished(mcmcc, start, number):
    fit = mcmcc.folder / "m.fit"
    run = start([*plain_words(mcmcc), *ENDLESS, *OFTEN], fit / "resume/checkpoint")
    wait_for_draws(mcmcc, fit)
    run.send_signal(number)
    assert run.wait(30) == 130 and "'mcmcc resume m.fit'" in run.stderr.read()
    assert sorted(os.listdir(fit)) == ["fit.json", "model", "resume"]
    assert (record(fit)["finished"], record(fit)["trusted"]) == (False, False)
    result = mcmcc.json("summary", fit, status=3)
    assert not result["finished"] and [p["cause"] for p in result["problems"]] == ["unfinished"]
    assert list(result["variables"]) == ["a", "b", "s", "y"] and result["draws"] > 0


@pytest.mark.parametrize("words", [["export", "--to", "netcdf"], ["compare", "m.fit"]])
def test_other_commands_refuse_an_unfinished_fit(mcmcc, saved, words):
    assert "needs a finished fit" in mcmcc(words[0], saved, *words[1:], status=1).stderr


def test_two_runs_cannot_share_a_folder(mcmcc, start):
    words, fit = plain_words(mcmcc), mcmcc.folder / "m.fit"
    start([*words, *ENDLESS, "--threads", 1], fit / "fit.json")
    for other in [*words, "--out", fit], [*words, "--force"], ["resume", fit]:
        assert "another run is writing" in mcmcc(*other, status=1).stderr
    assert mcmcc.json(*words)["folder"] == "m-2.fit"


EXTENDED = {
    "thinned": (PLAIN, "--thin 2"),
    "gibbs": (PLAIN, "--sampler gibbs"),
    "tempering": (PLAIN, "--sampler tempering"),
    "alternating": (NECK, ""),
    "long_moves": (TWINS, ""),
    "long_steps": (LOCAL_SCALES, ""),
    "shrinkage": (HORSESHOE, ""),
    "indicators": (INDICATORS, ""),
    "hidden_spikes": (SPIKES, ""),
}


@pytest.mark.parametrize("kind", EXTENDED)
def test_an_extension_has_the_draws_of_a_longer_run(mcmcc, kind):
    model, options = EXTENDED[kind]
    words, fit = [*plain_words(mcmcc, model), *options.split()], mcmcc.folder / "m.fit"
    mcmcc(*words, "--draws", 300, "--out", "long", status=None)
    mcmcc(*words, "--draws", 100, status=None)
    before = contents(fit)
    assert "had already finished" in mcmcc("resume", fit, status=None).stderr
    assert "has 100 draws" in mcmcc("resume", fit, "--draws", 50, status=1).stderr
    assert contents(fit) == before
    mcmcc("resume", fit, "--draws", 300, status=None)
    assert contents(fit) | {"notes": 0} == contents(mcmcc.folder / "long") | {"notes": 0}


def test_a_fit_stays_whole_while_its_extension_is_unfinished(mcmcc):
    words, fit = plain_words(mcmcc), mcmcc.folder / "m.fit"
    mcmcc(*words, "--draws", 1000)
    before = mcmcc.draws(fit)
    mcmcc("resume", fit, "--draws", 4000, *OFTEN, status=1, preexec_fn=limit_files(600_000))
    assert mcmcc.draws(fit) == before and record(fit)["extending_to"] == 4000
    assert "unfinished extension" in mcmcc("summary", fit).stderr
    assert mcmcc.json("resume", fit)["draws"] == 4000 and "extending_to" not in record(fit)
    assert mcmcc.draws(fit)["y"][3][:1000] == before["y"][3]


def test_a_fit_that_was_to_replace_another_resumes(mcmcc):
    words, fit = plain_words(mcmcc), mcmcc.folder / "m.fit"
    mcmcc(*words, "--chains", 2, "--out", "whole")
    mcmcc(*words)
    before = mcmcc.draws(fit)
    mcmcc(*words, "--chains", 2, "--force", status=1, preexec_fn=limit_files(50_000))
    assert mcmcc.draws(fit) == before and "unfinished --force" in mcmcc("summary", fit).stderr
    mcmcc("resume", fit)
    assert contents(fit) == contents(mcmcc.folder / "whole")
    assert sorted(os.listdir(mcmcc.folder)) == ["m.fit", "m.model", "whole"]


@pytest.mark.parametrize("moment", ["written", "old_going", "new_arriving"])
def test_a_replacement_that_was_cut_short_is_finished(mcmcc, moment):
    words, fit = plain_words(mcmcc), mcmcc.folder / "m.fit"
    mcmcc(*words, "--chains", 2, "--out", "whole")
    mcmcc(*words)
    if moment == "new_arriving":
        shutil.rmtree(fit)
        shutil.copytree(mcmcc.folder / "whole", fit / "mcmcc-arriving")
        (fit / "mcmcc-arriving/model").rename(fit / "model")
    else:
        shutil.copytree(mcmcc.folder / "whole", fit / "mcmcc-replacement")
    if moment == "old_going":
        (fit / "fit.json").rename(fit / "mcmcc-leaving.json")
    assert "mcmcc resume" in mcmcc("summary", fit, status=int(moment != "written")).stderr
    mcmcc("resume", fit)
    assert contents(fit) == contents(mcmcc.folder / "whole")


def test_only_the_remains_of_a_run_count_as_an_empty_folder(mcmcc):
    mcmcc.write("mine/data/d.csv", "y\n1\n")
    assert "not a fit folder" in mcmcc(*plain_words(mcmcc), "--out", "mine", status=1).stderr
    assert "not a folder that" in mcmcc("resume", "mine", status=1).stderr
    assert os.listdir(mcmcc.folder / "mine") == ["data"]
    mcmcc.write("begun/mcmcc-lock", "")
    mcmcc.write("begun/model/m.model", "param")
    assert "no fit has begun" in mcmcc("resume", "begun", status=1).stderr
    mcmcc(*plain_words(mcmcc), "--out", "begun")


@pytest.mark.parametrize("rows", [3, 400_000])
def test_piped_data_and_a_start_are_kept_for_resuming(mcmcc, rows):
    text = "data { column real y; } priors { mu ~ normal(0, 1); } likelihood { y ~ normal(mu, 1); }"
    table = "y\n" + "1.00000000001\n" * rows
    words = ["fit", mcmcc.write("m.model", text), "-", "--seed", 1, "--engine", "evaluator"]
    mcmcc(
        *words, "--draws", 200, "--init", mcmcc.write("i.json", {"mu": 1}), input=table, status=None
    )
    (mcmcc.folder / "i.json").unlink()
    assert (mcmcc.folder / "m.fit/data/stdin").read_text() == table
    assert mcmcc.json("resume", "m.fit", "--draws", 400, status=None)["draws"] == 400


@pytest.fixture
def saved(mcmcc, root):
    """A copy of an unfinished fit that the first release wrote."""
    return shutil.copytree(root / "tests/e2e/format-1-unfinished", mcmcc.folder / "m.fit")


def test_saved_fits_of_format_1_still_resume(mcmcc, root, saved):
    partial = mcmcc.json("summary", saved, status=3)
    assert not partial["finished"] and partial["variables"]["rate.2"]["label"] == "rate[Short]"
    finished = shutil.copytree(root / "tests/e2e/format-1-finished", mcmcc.folder / "done.fit")
    before = mcmcc.draws(finished)["rate.2"]
    assert mcmcc.json("resume", saved, status=3)["draws"] == len(before[0])
    assert mcmcc.draws(saved)["rate.2"][0][: partial["draws"]] == before[0][: partial["draws"]]
    assert mcmcc.json("resume", finished, "--draws", 2000)["draws"] == 2000
    assert [chain[: len(before[0])] for chain in mcmcc.draws(finished)["rate.2"]] == before


def test_a_saved_fit_of_format_2_still_resumes(mcmcc, root):
    fit = shutil.copytree(root / "tests/e2e/format-2", mcmcc.folder / "m.fit")
    mcmcc("export", fit, "--to", "csv")
    before = mcmcc.draws(fit)["rate.2"]
    assert mcmcc.json("resume", fit, "--draws", 2000)["draws"] == 2000
    mcmcc("export", fit, "--to", "csv")
    assert [chain[: len(before[0])] for chain in mcmcc.draws(fit)["rate.2"]] == before


def test_a_run_that_began_without_summing_out_goes_on_without(mcmcc, root):
    """It was begun when only the size of the table decided. A new run sums these states out."""
    fit = shutil.copytree(root / "tests/e2e/format-2-states", mcmcc.folder / "m.fit")
    new = mcmcc.json("fit", fit / "model/states.model", "--draws", 10, "--seed", 1, status=3)
    assert "were summed out" in " ".join(new["notes"])
    for draws in (20, 500):
        result = mcmcc.json("resume", fit, "--draws", draws, status=None)
        assert "could not be summed out" in " ".join(result["notes"])
    found = result["variables"]["p"]
    assert found["mean"] == pytest.approx(2 / 3, abs=4.5 * found["mcse_mean"])


def test_a_checkpoint_with_tuples_in_the_earlier_order_goes_on(mcmcc, root):
    fit = shutil.copytree(root / "tests/e2e/format-2-tuples", mcmcc.folder / "m.fit")
    mcmcc("resume", fit, "--draws", 20, status=None)
    found = mcmcc.json("resume", fit, "--draws", 500, status=None)["variables"]["t.1.2:1"]
    assert found["mean"] == pytest.approx(12, abs=4.5 * found["mcse_mean"])


# Other unfinished fits that the first release wrote, each with the exact means of its model.
FORMAT_1 = {
    "gibbs": {"low": -3, "z": 0.3, "m": 0.3},
    # It holds the indicator summed out, which is no longer how that model is sampled.
    "warm-up": {"z": 0.4110, "b": 0.5661},
    # One chain has ended its round at a divergence, and the other has not.
    "diverged": {"x": 0, "y": 1},
}


@pytest.mark.parametrize("kind", FORMAT_1)
def test_a_checkpoint_of_format_1_keeps_its_draws_and_its_posterior(mcmcc, root, kind):
    fit = shutil.copytree(root / f"tests/e2e/format-1-{kind}", mcmcc.folder / "m.fit")
    partial = None if kind == "warm-up" else mcmcc.json("summary", fit, status=3)
    assert mcmcc.json("resume", fit, status=None)["draws"] == 400
    result, draws = mcmcc.json("resume", fit, "--draws", 4000, status=None), mcmcc.draws(fit)
    for name, mean in FORMAT_1[kind].items():
        found = result["variables"][name]
        assert found["mean"] == pytest.approx(mean, abs=4.5 * found["mcse_mean"])
        if partial:
            kept = [value for chain in draws[name] for value in chain[: partial["draws"]]]
            assert statistics.fmean(kept) == pytest.approx(partial["variables"][name]["mean"])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("resume/checkpoint", lambda b: b[:-1], "checkpoint: error: this is damaged"),
        ("resume/checkpoint", lambda b: b[:900] + b"x" + b[901:], "this is damaged"),
        ("resume/draws", lambda b: b[:40], "lacks the draws"),
        ("resume/draws", lambda b: b"x" + b[1:], "lacks the draws"),
        ("data/signups.csv", lambda b: b.replace(b"1", b"2"), "or its data has changed"),
        ("fit.json", lambda b: b.replace(b'"sampler": "auto"', b'"sampler": "nuts"'), "another"),
        ("fit.json", lambda b: b.replace(b'"chains": 2', b'"chains": 3'), "another fit"),
        ("fit.json", lambda b: b.replace(b'"thin": 1', b'"thin": 0'), "--thin must be"),
        ("fit.json", lambda b: b.replace(b'"init": null', b'"init": "../i"'), "not a file in"),
    ],
)
def test_a_damaged_fit_is_refused(mcmcc, saved, name, change, message):
    mcmcc.write("i", {})
    (saved / name).write_bytes(change((saved / name).read_bytes()))
    assert message in mcmcc("resume", saved, status=1).stderr


@pytest.mark.parametrize("name", ["resume", "resume/draws"])
def test_resuming_writes_through_no_link(mcmcc, saved, name):
    (saved / name).rename(mcmcc.folder / "elsewhere")
    (saved / name).symlink_to(mcmcc.folder / "elsewhere")
    assert "error: cannot" in mcmcc("resume", saved, status=1).stderr


def wide_words(mcmcc):
    """A thousand of its draws are more than are held in memory."""
    text = "parameters { real a; vector[2200] x; } model { a ~ std_normal(); x ~ std_normal(); }"
    options = "--sampler hmc --steps 1 --step-size 0.2 --warmup 0 --keep a --seed 1"
    return ["fit", mcmcc.write("m.model", text), *options.split(), "--engine", "evaluator"]


@pytest.mark.once
def test_draws_on_disk_depend_on_neither_threads_nor_extension(mcmcc):
    mcmcc(*wide_words(mcmcc), "--draws", 1000, "--threads", 3, "--out", "whole", status=3)
    mcmcc(*wide_words(mcmcc), "--draws", 10, "--threads", 1, status=3)
    mcmcc("resume", "m.fit", "--draws", 1000, "--threads", 2, status=3)
    found, expected = contents(mcmcc.folder / "m.fit"), contents(mcmcc.folder / "whole")
    assert found | {"notes": 0} == expected | {"notes": 0}


@pytest.mark.once
def test_peak_memory_is_far_below_the_size_of_the_draws(mcmcc, start):
    fit = mcmcc.folder / "m.fit"
    run = start([*wide_words(mcmcc), "--draws", 4000, "--threads", 2], fit / "fit.json")
    status, peak = Path(f"/proc/{run.pid}/status"), 0
    while run.poll() is None:
        peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+) kB", status.read_text()))])
        time.sleep(0.02)
    assert (
        record(fit)["finished"] and 0 < 1024 * peak < (fit / "resume/draws.bin").stat().st_size / 3
    )
