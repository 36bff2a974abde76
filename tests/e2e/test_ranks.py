"""Under MPI: spread chains and groups, sharded rows, and the loss of a rank."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BINARY, launcher

needs_mpi = pytest.mark.skipif(
    not shutil.which("mpirun") or not (BINARY.parent / "mcmcc-mpi.so").exists(),
    reason="MPI is an optional part of the build",
)

DATA = 'data { factor g; factor h; column matrix X from "x*"; column real y; column int k; }'
PRIORS = "priors { a[g] ~ normal(0, 1); b[cols(X)] ~ normal(0, 1); s ~ exponential(1); }"
MODEL = f"{DATA} {PRIORS} likelihood {{ y ~ normal(a[g] + X * b, s); }}"
MIXED = """
data { factor g; factor h; column matrix X from "x*"; column real y; column int k; }
priors { t ~ exponential(1); a[g] ~ normal(0, t); c[g, h] ~ normal(0, 1);
  b[cols(X)] ~ normal(0, 1); s ~ exponential(1); }
likelihood {
  eta = a[g] + c[g, h] + X * b;
  y ~ student_t(4, eta, s);
  k ~ zero_inflated(0.2, poisson_log(eta / 4));
  for (n in 1:size(k)) if (k[n] > 1) target += -square(X[n] * b) / 50;
  target += -size(k) * log(s) / 100 - sum(square(eta)) / 100;
  target += -square(s);
}
"""
STAN = """
data { int N; vector[N] x1; vector[N] x2; array[N] int k; }
transformed data { vector[N] z = exp(x1 / 3); matrix[N, 2] X; X[:, 1] = x1; X[:, 2] = x2; }
parameters { real a; vector[2] b; real<lower=0> s; }
model {
  vector[N] mu;
  for (n in 1:N) { real u = a + s * z[n]; mu[n] = u / 5; }
  a ~ normal(0, 1); s ~ gamma(2, 2);
  k ~ poisson_log(mu);
  k ~ poisson_log_glm(X, a, b);
  k[1:N] ~ poisson_log(b' * append_col(x1, zeros_vector(N) + z)' / 5);
  { matrix[2, N] M; for (n in 1:N) M[:, n] = b * x1[n]; target += -sum(square(M + X')) / 100; }
}
"""
SUMMARIES = """
data { factor g; column real x1; column real x2; column real y; column int k; }
transformed data { centred = (x2 - mean(x2)) / sd(x2); }
priors { a[g] ~ normal(mean(y), sd(y)); w[5] ~ normal(min(x1), max(k)); }
likelihood { y ~ normal(a[g] + w[1] * standardize(x1) + w[2] * centred + bspline(x2, 5) * w, 2); }
"""
DECLARATIONS = """
data { int<lower=200> N; row_vector[N] x1; array[N] int<upper=N - 200> k; }
parameters { real a; }
model { k ~ poisson_log(a * x1); target += -square(a) * cols(x1); target += -a * rows(x1); }
"""


@pytest.fixture
def mcmcc(mcmcc):
    # Open MPI keeps memory to the end, and its stacks give no names to suppress.
    mcmcc.environment["ASAN_OPTIONS"] += ":detect_leaks=0"
    rng = random.Random(2)
    rows = [
        f"{'rare' if i == 5 else rng.choice('abc')},{rng.choice('uv')},{rng.gauss(0, 1):.3f},"
        f"{rng.gauss(0, 1):.3f},{'' if i == 7 else round(rng.gauss(0, 1), 3)},{rng.randrange(4)}\n"
        for i in range(203)
    ]
    mcmcc.write("d.csv", "g,h,x1,x2,y,k\n" + "".join(rows))
    mcmcc.write("m.model", MODEL)
    return mcmcc


@needs_mpi
@pytest.mark.parametrize(
    ("ranks", "options"),
    [
        (2, []),
        (4, ["--save-warmup", "--checkpoint", 0.002]),
        (3, ["--sampler", "gibbs", "--thin", 2]),
        (2, ["--sampler", "metropolis", "--chains", 3, "--draws", 500]),
        (2, ["--sampler", "tempering", "--draws", 100]),
        (4, ["--sampler", "hmc", "--chains", 2]),
    ],
)
def test_spread_chains_give_the_draws_of_one_process(mcmcc, ranks, options):
    words = ["fit", "m.model", "d.csv", *options]
    spread = mcmcc(*words, "--json", "--out", "spread", launcher=launcher(ranks), status=None)
    summary = json.loads(spread.stdout)
    alone = mcmcc(
        *words, "--json", "--out", "alone", "--seed", summary["seed"], status=spread.returncode
    )
    assert spread.stderr.count("is blank in 1 of 203") == 1
    assert repr(mcmcc.draws("spread")) == repr(mcmcc.draws("alone"))  # NaN equals itself.
    assert summary["gradient_evaluations"] == json.loads(alone.stdout)["gradient_evaluations"]


@needs_mpi
def test_groups_spread_over_ranks(mcmcc):
    words = ["fit", "m.model", "d.csv", "--by", "g", "--seed", 1, "--draws", 100]
    mcmcc(*words, "--out", "spread", launcher=launcher(3), status=3)
    mcmcc(*words, "--out", "alone", status=3)
    spread, alone = (
        (mcmcc.folder / name / "groups.csv").read_text() for name in ("spread", "alone")
    )
    assert spread == alone and "rare" in spread


@needs_mpi
@pytest.mark.parametrize(
    ("ranks", "name", "model"),
    [
        (2, "m.model", MIXED),
        (4, "m.model", MIXED),
        (2, "m.stan", STAN),
        (4, "m.stan", STAN),
        (3, "m.model", SUMMARIES),
        (2, "m.stan", DECLARATIONS),
    ],
)
def test_sharded_rows_give_the_same_gradient(mcmcc, ranks, name, model):
    files = [mcmcc.write(name, model), "d.csv"]
    rng = random.Random(ranks)
    point = [rng.gauss(0, 0.5) for _ in range(mcmcc.json("check", *files)["dimension"])]
    words = ["logp", *files, "--at", mcmcc.write("point.json", point)]
    whole, sharded = mcmcc.json(*words), mcmcc.json(*words, "--shard", launcher=launcher(ranks))
    for key in ("lp", "lp_jacobian", "gradient"):
        assert sharded[key] == pytest.approx(whole[key], rel=1e-11, abs=1e-11)


@needs_mpi
def test_a_sharded_fit_is_an_ordinary_fit(mcmcc):
    words = ["fit", "m.model", "d.csv", "--seed", 1]
    done = mcmcc(*words, "--shard", "--out", "sharded", launcher=launcher(2), env={"TERM": "xterm"})
    assert "\033" not in done.stdout
    assert "a[rare]" in done.stdout and "is blank in 1 of 203" in done.stderr
    mcmcc(*words, "--out", "whole")
    mcmcc("compare", "sharded", "whole")
    assert mcmcc.json("resume", "sharded", "--draws", 1200, launcher=launcher(3))["draws"] == 1200


@needs_mpi
def test_a_fault_in_another_ranks_rows_is_named(mcmcc):
    model = "data { column real y; } priors { m ~ normal(0, 1); }"
    model += "likelihood { y ~ uniform(m - 1e9, 3); }"
    files = [mcmcc.write("m.model", model), mcmcc.write("d.csv", "y\n1\n77\n2\n1\n")]
    done = mcmcc("fit", *files, "--shard", launcher=launcher(2), status=1)
    assert "row 3" in done.stderr and not (mcmcc.folder / "m.fit").exists()


def two_ranks(before_second):
    """The second runs a shell command first. Debian 13's mpirun crashes on a list of programs."""
    script = f'[ "$OMPI_COMM_WORLD_RANK" = 0 ] || {before_second}; exec "$@"'
    return [*launcher(2), "sh", "-c", script, "sh"]


@needs_mpi
def test_ranks_must_have_one_command(mcmcc):
    done = mcmcc("fit", "m.model", "d.csv", launcher=two_ranks('set -- "$@" --thin 2'), status=1)
    assert "the same command" in done.stderr


@needs_mpi
@pytest.mark.parametrize("options", [["--shard"], ["--by", "g"]])
def test_ranks_must_have_the_same_files(mcmcc, options):
    mcmcc.write("other/m.model", MODEL)
    mcmcc.write("other/d.csv", (mcmcc.folder / "d.csv").read_text() + "a,u,1,1,1,1\n")
    done = mcmcc("fit", "m.model", "d.csv", *options, launcher=two_ranks("cd other"), status=1)
    assert "ranks 0 and 1 have different" in done.stderr


@needs_mpi
def test_ranks_take_no_standard_input(mcmcc):
    done = mcmcc("fit", "m.model", "-", launcher=launcher(2), input="y\n1\n", status=1)
    assert "give the data as a file" in done.stderr


@pytest.mark.parametrize("size", ["PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"])
def test_a_launcher_that_cannot_be_joined_is_refused(mcmcc, size):
    words = "fit", "m.model", "d.csv", "--seed", 1
    error = mcmcc(*words, env={size: "2"}, status=1).stderr
    assert "cannot join" in error and size in error and not (mcmcc.folder / "m.fit").exists()
    assert "Trusted" in mcmcc(*words, env={size: "1"}).stdout


def test_one_slurm_task_needs_no_mpi(mcmcc, tmp_path):
    mcmcc.binary = shutil.copy(BINARY, tmp_path)
    task = {"PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": "1"}
    assert "Trusted" in mcmcc("fit", "m.model", "d.csv", "--seed", 1, env=task).stdout


@needs_mpi
@pytest.mark.once
@pytest.mark.parametrize("lost", [0, 1])
def test_a_lost_rank_ends_the_job_and_resume_continues_it(mcmcc, lost):
    words = ["fit", "m.model", "d.csv", "--seed", "1", "--draws", "30000", "--thin", "100"]
    job = subprocess.Popen(
        [*launcher(2), BINARY, *words, "--checkpoint", "0.005"],
        cwd=mcmcc.folder,
        env=mcmcc.environment,
        stderr=subprocess.DEVNULL,
    )
    checkpoint = mcmcc.folder / "m.fit/resume/checkpoint"
    while job.poll() is None and not checkpoint.exists():
        time.sleep(0.001)
    ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    os.kill(int(ranks[lost]), signal.SIGKILL)
    assert job.wait(60) not in (0, 3)
    assert not json.loads((mcmcc.folder / "m.fit/fit.json").read_text())["finished"]
    mcmcc("resume", "m.fit", launcher=launcher(4) if lost else ())
    mcmcc(*words, "--out", "unbroken")
    assert mcmcc.draws("m.fit") == mcmcc.draws("unbroken")


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("likelihood { y ~ normal(standardize(X) * b, s); }", "'standardize' takes all the rows"),
        ("likelihood { y ~ normal(a[g] + mean(y * y), s); }", "'mean' takes all the rows"),
        ("likelihood { k[1] ~ poisson(s); }", "relates rows"),
        ("likelihood { k[2:] ~ poisson(s); }", "relates rows"),
        ("likelihood { k ~ poisson(s / size(k)); }", "relates rows"),
        ("likelihood { for (n in 2:size(k)) k[n] ~ poisson(s); }", "relates rows"),
        ("likelihood { for (n in 1:size(k)) k[n] ~ poisson(s * n); }", "relates rows"),
        ("likelihood { for (n in 1:size(k)) { k[n] ~ poisson(s); if (k[n]) break; } }", "relates"),
        (
            "likelihood { real t = s; for (n in 1:size(k)) { t += 1; k[n] ~ poisson(t); } }",
            "relates",
        ),
        ("likelihood { v = a; for (n in 1:size(k)) v[g[n]] += 1; v ~ normal(0, 1); }", "relates"),
        ("likelihood { target += poisson_lpmf(k | s) - s; }", "relates rows"),
        ("likelihood { target += square(sum(X * b)); }", "relates rows"),
        ("likelihood { v = X * b; target += -sum(v * v'); }", "relates rows"),
        ("likelihood { matrix[size(k), size(k)] M; }", "relates rows"),
        ("likelihood { target += -square(target()); }", "whole target"),
        ("likelihood { target += -sqrt(rows_dot_self((b')[k])); }", "takes all the rows"),
        ("generated quantities { mu = X * b; }", "saved with the draws"),
    ],
)
def test_what_sharding_refuses(mcmcc, rest, message):
    model = mcmcc.write(
        "m.model", f"{DATA} {PRIORS} {rest}".replace("column real y;", 'column real y from "x1";')
    )
    done = mcmcc("fit", model, "d.csv", "--shard", status=1)
    assert "the rows cannot be sharded" in done.stderr and message in done.stderr


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (
            "data { column int k; } priors { u[size(k)] ~ normal(0, 1); }",
            [],
            "parameter for each row",
        ),
        ("data { column int k; } priors { n ~ discrete_range(1, 3); }", [], "is discrete"),
        ("data { column int k; real x1; }", [], "gathered from all the rows"),
        ("data { int N; ordered[N] x1; }", [], "relates its rows"),
        ("data { column int k; } transformed data { int<lower=9> n = sum(k); }", [], "relates"),
        (MODEL, ["--drop-missing"], "cannot take --drop-missing"),
        (MODEL, ["--sampler", "gibbs"], "needs every row"),
    ],
)
def test_parameters_and_options_that_sharding_refuses(mcmcc, model, options, message):
    done = mcmcc("fit", mcmcc.write("m.model", model), "d.csv", "--shard", *options, status=1)
    assert message in done.stderr
