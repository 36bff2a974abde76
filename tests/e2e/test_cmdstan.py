"""The folder that stands for CmdStan, by hand and through CmdStanPy."""

import json
import math
import os
import subprocess

import numpy as np
import pytest

from tests.e2e.conftest import ROOT
from tests.reference import unnormalised

# The posterior of theta is beta(4, 7), and m is normal with a correlation of 0.8.
COIN = """
data { int N; array[N] int y; }
transformed data { real shift = normal_rng(0, 1); }
parameters { real<lower=0, upper=1> theta; vector[2] m; }
model {
  theta ~ beta(2, 3);
  y ~ bernoulli(theta);
  m ~ multi_normal([1, -1], [[4, 1.6], [1.6, 1]]);
}
generated quantities { real odds = theta / (1 - theta); real noise = normal_rng(0, 1), s = shift; }
"""
DATA = {"N": 6, "y": [0, 1, 0, 0, 1, 0]}


class Folder:
    def __init__(self, mcmcc):
        self.mcmcc, self.path = mcmcc, mcmcc.folder / "the folder's place"
        mcmcc("cmdstan", self.path)
        mcmcc.write("data.json", DATA)

    def run(self, *words, status=0):
        done = subprocess.run(
            list(map(str, words)),
            cwd=self.mcmcc.folder,
            env=self.mcmcc.environment,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode == status, done.stderr + done.stdout
        return done.stdout + done.stderr

    def make(self, text=COIN, *settings, name="coin", status=0):
        self.program = self.mcmcc.write(f"{name}.stan", text).with_suffix("")
        return self.run("make", "-C", self.path, *settings, self.program, status=status)

    def __call__(self, words, status=0):
        return self.run(self.program, *words.split(), "data", "file=data.json", status=status)

    def columns(self, name="output.csv"):
        lines = (self.mcmcc.folder / name).read_text().splitlines()
        names, *rows = [line.split(",") for line in lines if line[0] != "#"]
        return dict(zip(names, np.array(rows, float).reshape(-1, len(names)).T, strict=True))


@pytest.fixture
def stan(mcmcc):
    return Folder(mcmcc)


@pytest.mark.once
def test_cmdstanpy_needs_only_the_variable(stan, monkeypatch):
    cmdstanpy = pytest.importorskip("cmdstanpy")
    monkeypatch.setenv("CMDSTAN", str(stan.path))
    model = cmdstanpy.CmdStanModel(stan_file=stan.mcmcc.write("a b/coin.stan", COIN))
    fit = model.sample(DATA, seed=1, show_progress=False)
    assert fit.draws().shape[:2] == (1000, 4)
    row = fit.summary().loc["theta"]
    assert row["Mean"] == pytest.approx(4 / 11, abs=4 * row["MCSE"])
    assert row["50%"] == pytest.approx(np.median(fit.stan_variable("theta")), rel=1e-5)
    assert "no problems detected" in fit.diagnose()
    assert model.optimize(DATA).stan_variable("theta") == pytest.approx(3 / 9)
    assert model.optimize(DATA, jacobian=True).stan_variable("theta") == pytest.approx(4 / 11)
    again = model.generate_quantities(DATA, previous_fit=fit, seed=2)
    assert again.stan_variable("odds") == pytest.approx(fit.stan_variable("odds"), rel=1e-6)
    near = model.laplace_sample(DATA, seed=1, draws=4000).stan_variable("m")
    assert np.cov(near.T) == pytest.approx(np.array([[4, 1.6], [1.6, 1]]), rel=0.1)
    lp = model.log_prob({"theta": 0.5, "m": [1, -1]}, DATA, jacobian=False)
    assert lp["lp__"][0] == pytest.approx(9 * math.log(0.5))


def test_lone_chains_are_independent_and_judged_only_together(stan):
    stan.make()
    for chain in (1, 2, 3):
        shown = stan(f"sample id={chain} random seed=5 output file={chain}.csv")
        assert "2000 / 2000 [100%]" in shown and "rusted" not in shown
    first, second = stan.columns("1.csv"), stan.columns("2.csv")
    for name in ("theta", "noise"):
        assert abs(np.corrcoef(first[name], second[name])[0, 1]) < 5 / math.sqrt(1000)
    assert first["s"][0] == second["s"][0]
    assert stan.run(stan.path / "bin/diagnose", "1.csv", "2.csv", "3.csv").startswith("Trusted")
    assert "rusted" not in stan.run(stan.path / "bin/diagnose", "1.csv")
    with open(stan.mcmcc.folder / "3.csv", "a") as file:
        file.write("# mcmcc_doubt = modes: There is another mode.\n# mcmcc_advice = Look.\n")
    judged = stan.run(stan.path / "bin/diagnose", "1.csv", "2.csv", "3.csv")
    assert judged.startswith("Not trusted") and "another mode" in judged


@pytest.mark.once
def test_a_lone_chain_reports_the_mode_that_it_missed(stan):
    stan.make(
        "parameters { real x; }"
        "model { target += log_mix(0.5, normal_lpdf(x | -30, 1), normal_lpdf(x | 30, 1)); }"
    )
    assert "\nExploration: About 50%" in stan("sample algorithm=hmc metric=unit_e random seed=1")
    written = (stan.mcmcc.folder / "output.csv").read_text()
    assert "# mcmcc_doubt = modes: " in written and "Leave the metric" in written


@pytest.mark.once
def test_a_lone_chain_is_not_blamed_for_a_tail_that_it_would_seldom_reach(stan):
    stan.make(
        """parameters { real<lower=0> tau; vector[20] u; }
        model {
          tau ~ normal(0, 2); u ~ std_normal();
          linspaced_vector(20, -2.45, 2.45) ~ normal(tau * u, 1);
        }"""
    )
    for chain in range(1, 4):
        assert "Exploration" not in stan(f"sample id={chain} random seed=1")


def test_every_draw_from_a_deep_tree_of_whitened_values_has_its_own_lp(stan):
    stan.make(
        """parameters { real<lower=0> tau; vector[5] u; }
        model {
          tau ~ lognormal(-2, 3); u ~ normal(0, tau); linspaced_vector(5, -6, 6) ~ logistic(u, 1);
        }"""
    )
    stan("sample num_samples=200 adapt delta=0.999 random seed=1 output sig_figs=17")
    stan("log_prob constrained_params=output.csv output file=again.csv")
    assert stan.columns()["treedepth__"].max() >= 3
    assert stan.columns()["lp__"] == pytest.approx(stan.columns("again.csv")["lp__"])


@pytest.mark.once
def test_a_chain_recovers_from_a_start_of_almost_no_density(stan):
    stan.make(
        """parameters { real a; real<lower=0> tau; vector[30] u; }
        model { a ~ normal(0, 5); tau ~ std_normal(); u ~ std_normal();
          linspaced_int_array(30, 1, 30) ~ poisson_log(a + tau * u); }"""
    )
    stan.mcmcc.write("far.json", {"a": 30, "tau": 20})
    for chain in (1, 2, 3):
        stan(f"sample id={chain} init=far.json random seed=1 output file={chain}.csv")
    stan("sample id=4 random seed=1 output file=4.csv")
    files = [f"{chain}.csv" for chain in range(1, 5)]
    assert stan.run(stan.path / "bin/diagnose", *files).startswith("Trusted")


@pytest.mark.once
def test_chains_of_one_process_keep_the_labels_of_their_starts(stan):
    stan.make(
        """parameters { vector[2] m; }
        model {
          m ~ normal(0, 5);
          for (y in append_row(linspaced_vector(20, -4, -2), linspaced_vector(20, 2, 4)))
            target += log_mix(0.5, normal_lpdf(y | m[1], 1), normal_lpdf(y | m[2], 1));
        }"""
    )
    stan.mcmcc.write("start_1.json", {"m": [-3, 3]})
    stan.mcmcc.write("start_2.json", {"m": [3, -3]})
    assert "Not trusted" in stan("sample num_chains=2 init=start.json random seed=1")
    assert max(stan.columns("output_1.csv")["m.1"]) < 0 < min(stan.columns("output_2.csv")["m.1"])


@pytest.mark.parametrize(
    "words, rows",
    [
        ("num_samples=7 thin=3", 3),
        ("num_samples=5 num_warmup=31 save_warmup=1 thin=2", 19),
        ("num_samples=0 num_warmup=9 save_warmup=1", 9),
        ("num_samples=4 num_warmup=6 save_warmup=1 algorithm=hmc metric=unit_e", 10),
        ("num_samples=6 thin=4 algorithm=fixed_param", 2),
    ],
)
def test_a_run_has_exactly_the_rows_asked_for(stan, words, rows):
    stan.make()
    stan(f"sample {words}")
    assert len(stan.columns()["theta"]) == rows


def test_a_program_with_no_parameters_still_has_its_warm_up(stan):
    stan.make("generated quantities { int k = poisson_rng(1e9); }")
    stan("sample num_samples=3 num_warmup=2 save_warmup=1 adapt save_metric=1 output sig_figs=2")
    counts = stan.columns()["k"]
    assert len(counts) == 5 and len(set(counts[2:])) == 3
    assert math.isnan(
        json.loads((stan.mcmcc.folder / "output_metric.json").read_text())["stepsize"]
    )


def test_each_chain_has_its_own_start_and_files(stan):
    stan.make()
    stan.mcmcc.write("start_3.json", {"theta": 0.25})
    stan.mcmcc.write("start_4.json", {"theta": 0.75})
    stan("sample num_chains=2 algorithm=fixed_param id=3 init=start.json output file=a.csv")
    assert [stan.columns(f"a_{k}.csv")["theta"][0] for k in (3, 4)] == [0.25, 0.75]
    still = "num_samples=1 num_warmup=0 adapt engaged=0 algorithm=hmc stepsize=1e-9"
    shown = stan(f"sample {still} num_chains=2 init=0,start_4.json output file=b,c sig_figs=3")
    assert [stan.columns(f"{k}.csv")["theta"][0] for k in "bc"] == [0.5, 0.75]
    assert "Chain [2] Iteration" in shown and "Not trusted" in shown


@pytest.mark.parametrize("metric", ["diag_e", "dense_e"])
def test_a_saved_metric_and_step_serve_plain_nuts(stan, metric):
    stan.make()
    stan(f"sample adapt save_metric=1 algorithm=hmc metric={metric} random seed=1")
    saved = json.loads((stan.mcmcc.folder / "output_metric.json").read_text())
    variances = np.array(saved["inv_metric"])
    variances = np.diag(variances) if metric == "dense_e" else variances
    assert variances[1:] == pytest.approx([4, 1], rel=0.3)
    given = f"metric={metric} metric_file=output_metric.json stepsize={saved['stepsize']}"
    stan(f"sample num_warmup=0 adapt engaged=0 algorithm=hmc {given} random seed=2")
    drawn = stan.columns()
    assert drawn["stepsize__"] == pytest.approx(saved["stepsize"])
    assert 0.6 < drawn["accept_stat__"].mean() < 0.98
    assert drawn["m.1"].mean() == pytest.approx(1, abs=4 * 2 / math.sqrt(200))


@pytest.mark.once
def test_a_lone_chain_keeps_the_search_and_never_relabels(stan):
    stan.make(
        """parameters { real<lower=0> tau; vector[100] theta; }
        model {
          tau ~ lognormal(-2, 3); theta ~ normal(0, tau);
          linspaced_vector(100, -1.9, 1.9) ~ normal(theta, 1);
        }"""
    )
    stan("sample adapt delta=0.95 init=0 random seed=1")
    log_tau = np.linspace(-20, 3, 4000)
    variance = 1 + np.exp(2 * log_tau)
    squares = np.sum(np.linspace(-1.9, 1.9, 100) ** 2)
    mass = np.exp(-((log_tau + 2) ** 2) / 18 - 50 * np.log(variance) - squares / variance / 2)
    in_neck = mass[log_tau < -3].sum() / mass.sum()
    assert np.mean(stan.columns()["tau"] < math.exp(-3)) == pytest.approx(in_neck, abs=0.1)

    stan.make("parameters { real x; } model { x ~ std_normal(); 9 ~ normal(square(x), 0.1); }")
    signs = set()
    for chain in range(1, 9):
        stan(f"sample num_samples=100 id={chain} random seed=1")
        signs |= set(np.sign(stan.columns()["x"]))
    assert signs == {-1, 1}


def test_constants_are_dropped_as_stan_drops_them(stan):
    stan.make(unnormalised.program())
    stan.mcmcc.write("u.json", {"u": 0})
    printed = stan("log_prob constrained_params=u.json").splitlines()
    ours = dict(line.split(" = ") for line in printed if "_lup" in line)
    stans = (ROOT / "tests/reference/unnormalised.txt").read_text().splitlines()
    assert len(stans) == len(ours)
    for call, value in (line.split(" = ") for line in stans):
        assert float(ours[call]) == pytest.approx(float(value), rel=1e-5, abs=1e-9), call


HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2


@pytest.mark.parametrize(
    "statements, lp",
    [
        ("x ~ normal(0, 2); target += target();", -0.25),
        ("real s = 2; x ~ normal(0, s);", -0.125 - math.log(2)),
        ("target += normal_lpdf(x | 0, 1); 3 ~ normal(0, 1);", -0.5 - HALF_LOG_TWO_PI),
        ("x ~ normal(0, 2) T[0, ];", -0.125 + math.log(2)),
        ("x ~ own(2);", -0.125),
        ("target += own_lpdf(x | 2);", -0.125 - math.log(2) - HALF_LOG_TWO_PI),
        ("target += reduce_sum(part_lupdf, {0.0, 0.0}, 1, x);", -1),
    ],
)
def test_what_is_dropped_follows_the_call(stan, statements, lp):
    stan.make(
        """functions {
          real own_lpdf(real y, real s) { return normal_lupdf(y | 0, s); }
          real part_lpdf(array[] real y, int a, int b, real m) { return normal_lupdf(y | m, 1); }
        }"""
        f"parameters {{ real x; }} model {{ {statements} }}"
    )
    stan.mcmcc.write("x.json", {"params_r": [[1], [1]]})
    stan("log_prob unconstrained_params=x.json")
    assert stan.columns()["lp__"] == pytest.approx([lp, lp])


def test_the_optimiser_shows_its_path_and_its_limit(stan):
    stan.make()
    stan("optimize algorithm=newton save_iterations=1 init=0")
    path = stan.columns()
    assert path["theta"][[0, -1]] == pytest.approx([0.5, 1 / 3]) and path["converged__"][-1] == 20
    assert "Maximum number of iterations" in stan("optimize iter=1 init=0")
    assert stan.columns()["converged__"] == [40]
    assert "finite diff" in stan("diagnose test=gradient")
    stan("diagnose test=gradient epsilon=1", status=1)
    stan.make("parameters { real x; } model { 1 ~ bernoulli_logit(x); }")
    assert "no finite optimum" in stan("optimize", status=1)
    assert stan.columns()["converged__"] == [-1]


def test_parameters_of_every_shape_are_read_back_from_a_row(stan):
    stan.make(
        """parameters { array[2] complex_vector[2] w; array[2] tuple(real, simplex[3]) t; }
        model {
          for (i in 1:2) {
            get_real(w[i]) ~ normal([i, 3 * i], 1); get_imag(w[i]) ~ normal(-i, 1);
            t[i].1 ~ normal(i, 1); t[i].2 ~ dirichlet([2, 3, 4 + i]');
          }
        }
        generated quantities { real a = get_real(w[1, 2]), b = t[1].2[3]; }"""
    )
    stan("optimize jacobian=1 output file=mode.csv")
    stan("log_prob constrained_params=mode.csv")
    assert all(abs(slope) < 1e-6 for name, slope in stan.columns().items() if name != "lp__")
    tuples = [f"g_t.{i}:{part}" for i in (1, 2) for part in ("1", "2.1", "2.2")]
    assert list(stan.columns())[-6:] == tuples
    stan("generate_quantities fitted_params=mode.csv")
    assert stan.columns() == {"a": pytest.approx([3]), "b": pytest.approx([0.5])}


def test_what_cannot_be_honoured_is_named(stan):
    stan.make()
    stan("sample num_samples=1 output file=draw.csv")
    for words, named in [
        ("laplace mode=draw.csv", "the output of optimize"),
        ("pathfinder", "pathfinder"),
        ("method=variational", "variational"),
        ("sample algorithm=hmc engine=static", "engine=static"),
        ("sample adapt window=30", "window=30"),
        ("sample output diagnostic_file=d.csv", "diagnostic_file"),
        ("sample thin=0", "thin"),
        ("sample delta=0.9", "delta=0.9 is no argument at this place"),
        ("sample output file=data.json", "would replace the input data.json"),
        ("generate_quantities fitted_params=data.json", "data.json"),
    ]:
        error = stan(words, status=1).splitlines()
        assert any(line.startswith("Error: ") and named in line for line in error), error
    assert "USER_HEADER" in stan.make(COIN, "USER_HEADER=my.hpp", status=2)
    assert "--warn-pedantic" in stan.make(COIN, "STANCFLAGS+=--warn-pedantic", status=2)
    assert "coin.stan:1:" in stan.make("model { x ~ std_normal(); }", status=2)
    assert "other files" in stan.mcmcc("cmdstan", ".", status=1).stderr
    stan.mcmcc("cmdstan", stan.path)


def test_an_executable_outlives_its_sources_and_paths_stay_text(stan):
    odd = 'it\'s $(touch x) `touch x`; & "q" #1'
    included = stan.mcmcc.write(f"{odd}/lib/prior.stan", "x ~ normal(7, 0.001);")
    flag = f"STANCFLAGS+=--include-paths={included.parent.parent}".replace(" ", "\\ ")
    text = "parameters { real x; } model {\n#include /lib/prior.stan\n}"
    stan.make(text, flag, "STAN_THREADS=true", name=f"{odd}/m")
    stan.program.with_suffix(".stan").write_text("nonsense")
    included.unlink()
    stan.program = stan.program.rename(stan.mcmcc.folder / "moved $HOME")
    stan("optimize")
    assert stan.columns()["x"] == pytest.approx([7])
    assert "STAN_THREADS=true" in stan("info")
    assert not list(stan.mcmcc.folder.rglob("x"))


def test_no_tool_replaces_its_input(stan):
    stan.make()
    stan("sample num_samples=20")
    for words in [
        (stan.path / "bin/stansummary", "-c", "./output.csv", "output.csv"),
        (stan.path / "bin/stanc", "--o=./coin.stan", "coin.stan"),
        (stan.program, "optimize", "output", "file=coin.stan"),
    ]:
        assert "would replace the input" in stan.run(*words, status=1)
    assert len(stan.columns()["theta"]) == 20
    assert "a path with '='" in stan.make(name="run=3/coin", status=2)


def test_every_file_is_as_private_as_its_inputs(stan):
    folder = stan.mcmcc.folder

    def is_shared(name):
        return (folder / name).stat().st_mode & 0o077 != 0

    stan.make()
    stan("sample num_samples=20 output file=old_1.csv")
    assert is_shared("coin") == is_shared("old_1.csv") == is_shared("coin.stan")
    (folder / "data.json").chmod(0o600)
    stan("sample num_samples=20 num_chains=2 adapt save_metric=1 output file=old.csv")
    stan.run(stan.path / "bin/stansummary", "-c", "old_summary.csv", "old_1.csv")
    written = list(folder.glob("old*"))
    assert len(written) == 5 and not any(map(is_shared, written))
    stan.mcmcc.write("secret.stan", "").chmod(0o600)
    stan.make(f"#include secret.stan\n{COIN}")
    assert not is_shared("coin") and "STAN_THREADS" in stan("info")


def test_a_fit_keeps_what_it_found_on_the_include_paths(mcmcc):
    included = mcmcc.write("shared parts/pre/prior.stan", "x ~ normal(7, 1);")
    mcmcc.write("models/m.stan", "parameters { real x; } model {\n#include /pre/prior.stan\n}")
    assert "--include-paths" in mcmcc("check", "models/m.stan", status=1).stderr
    mcmcc("fit", "models/m.stan", "--include-paths", "none,shared parts", "--seed", 1)
    os.remove(included)
    assert mcmcc.json("resume", "m.fit", "--draws", 1200)["draws"] == 1200
