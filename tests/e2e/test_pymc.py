"""`export --to pymc`: the constructs of the language, the refusals, and the files."""

import ast
import errno
import json
import pickle
import re
import runpy
import shutil
import subprocess
import sys

import arviz
import numpy as np
import pytest
from arviz_versions import from_groups

from bench.against_pymc import Case, case_files, check, without_compiler
from models.make_data import GALLERY

TABLE = """g,h,x,y,k,flag,gappy,lagged
b,u,0.5,1.2,0,1,1.0,0.3
a,v,1.5,0.0,3,0,,0.9
c,u,2.5,2.2,1,0,2.1,
a,u,0.7,0.9,0,1,0.4,1.4
c,v,1.1,3.0,5,0,,0.8
"""
COLUMNS = "factor g; factor h; column real x; column real y; column int k; column int flag;"

MODELS = {
    "truncated_priors": """priors {
      m ~ normal(0, 1);
      s ~ lognormal(0, 0.3);
      real<lower=0> a ~ normal(m, s);
      real<upper=3> b ~ gamma(2, s);
      c ~ student_t(4, m, 2) T[-1, 2];
      real<lower=1> d ~ gamma(2, 0.1);
      real<lower=m, upper=m + 2> e ~ logistic(0, s);
      f ~ uniform(m, m + s);
      real<lower=1> i ~ loglogistic(s, 2);
      j ~ pareto(s, 3);
      vector<lower=x>[5] n ~ cauchy(m, s);
      o ~ uniform(-100, 100);
      real<lower=0> p ~ std_normal();
      real<lower=0, upper=10> r ~ cauchy(0, s);
      real<lower=0, upper=2> q ~ normal(0, 1);
    }""",
    "ordered_priors": """priors {
      s ~ lognormal(0, 0.3);
      ordered[3] a ~ normal(0, s);
      positive_ordered[3] b ~ normal(1, s);
      ordered[2] c ~ gamma(2, s);
      ordered[3] d ~ beta(2, s);
      ordered[3] e ~ normal(0, s) T[, 1];
      array[2] ordered[3] f ~ normal(0, s);
      ordered[2] i ~ pareto(s, 2);
    }""",
    "factors": """priors {
      s ~ half_normal(1);
      c[g, h] ~ normal(0, s);
      pair[g, g] ~ normal(0, 1);
      b[h] ~ reference(normal(s, 1));
      u[g] ~ multi_normal([0, 1]', [[1, 0.5], [0.5, 2]]);
      w[h] ~ dirichlet([1, 2, s]');
    }
    likelihood {
      y ~ normal(c[g, h] + b[h] + u[g, 2] * (g == "a") + c["b", "v"] + (x > 1) + (k > 2), s);
      g ~ categorical(w[h]);
      y ~ normal(g != "c" && !flag || x > s ? pair[g, 1] : -s, (s > 1) + (s > 0.5) + 1);
    }""",
    "discrete_parameters": """priors {
      w ~ dirichlet([2, 2, 2]');
      mu[3] ~ normal(0, 2);
      on ~ bernoulli(w[1]);
      z[5] ~ categorical(w);
      declared ~ ordered_logistic(w[1], [-1, 1]');
      pick ~ discrete_range(1, 3);
      int<lower=1, upper=4> n ~ poisson(3 * w[2]);
      array[2] int<lower=0, upper=2> pieces;
      for (i in 1:2) pieces[i] ~ binomial(2, w[i]);
    }
    likelihood {
      y ~ normal(mu[z] + on * mu[pick] + mu[declared] + (-7) %/% n + (k - 3) % n, 1 + sum(pieces));
    }""",
    "wrappers": """priors { a ~ lognormal(0, 0.3); b ~ lognormal(0, 0.3); p ~ beta(2, 2); }
    likelihood {
      x ~ right_censored(gamma(a, b), flag);
      x ~ left_censored(normal(a * y, b), flag == 0);
      k ~ right_censored(poisson(a), k > 2);
      k ~ left_censored(neg_binomial_2(a, b), flag);
      x ~ right_censored(loglogistic(a, b), flag);
      k ~ right_censored(poisson(b), k > a);
      k ~ zero_inflated(p * x / 3, beta_binomial(6, a, b));
      k ~ hurdle(p, binomial(6, 1 - p));
      y ~ hurdle(p, weibull(a, b));
      y ~ zero_inflated(p, lognormal(a, b));
      x ~ normal(a, b) T[0.2, y + 2];
      k ~ poisson(a) T[0, 6];
      k + 1 ~ poisson(b) T[1, ];
      x ~ frechet(a, b) T[, 4];
    }""",
    "blanks": """priors { a ~ normal(0, 1); s ~ half_normal(1); }
    likelihood {
      gappy ~ normal(a * x + mean(gappy), s);
      gappy ~ right_censored(normal(a, s), flag);
      gappy[2:4] ~ normal(a, s) T[0, ];
      for (n in 1:5) gappy[n] ~ normal(a * x[n], s);
      real level = a;
      for (n in 1:5) { level *= a; gappy[n] ~ normal(level, s); }
      lagged ~ gamma(2, s);
      y ~ normal(a * standardize(lagged) + lagged - sd(lagged), s);
    }""",
    "own_functions": """functions {
      real bend(real x, real a) { real b = a; b *= x; return b / (1 + x); }
      real wide_lpdf(real y, real m) { return normal_lpdf(y | m, 3) - m^2; }
      void nudge_lp(real a) { a ~ normal(1, 2); target += -abs(a); }
    }
    priors { a ~ normal(0, 1); }
    likelihood {
      y ~ normal(bend(x, a) - bend(2, a), 1);
      y ~ wide(a * x);
      nudge_lp(a);
      for (value in x) target += -bend(value, a)^2;
    }""",
}

STAN_DATA = {
    "N": 6,
    "K": 3,
    "y": [0.3, -1.2, 2.2, 0.9, 1.4, -0.1],
    "group": [1, 3, 2, 2, 1, 3],
    "sizes": [2, 1, 3],
    "X": (np.arange(18).reshape(6, 3) / 10).tolist(),
    "cube": (np.arange(36).reshape(3, 3, 4) / 30).tolist(),
}
STAN_HEAD = """data {
  int N; int K; vector[N] y; array[N] int group; array[K] int sizes; matrix[N, K] X;
  array[K] matrix[K, 4] cube;
}"""

PROGRAMS = {
    "declared_bounds": """parameters {
      real<lower=0> a, half, tau; real<lower=-1, upper=4> b; real m; real<upper=m> below;
      real<lower=0, upper=1 + tau> c; vector<offset=m, multiplier=tau>[K] z; real<lower=0> free;
      real loose; matrix[2, K] Z; real<lower=0, upper=5> s;
    }
    model {
      z ~ normal(m, tau); a ~ normal(m, tau); half ~ student_t(3, 0, tau); tau ~ cauchy(0, 2);
      b ~ normal(1, 2); m ~ normal(below, 1); below ~ normal(0, 1); c ~ beta(2, 2);
      loose ~ gamma(2, 2); to_vector(Z) ~ normal(0, tau); s ~ gamma(a, 1); s ~ normal(0, 3);
      target += normal_lpdf(y | z[group], s) - free - normal_lccdf(0 | m, s);
      m ~ normal(y, 5);
    }""",
    "structured_types": """parameters {
      sum_to_zero_vector[K] a; simplex[K] w; array[2] simplex[K] v; positive_ordered[K] o;
      ordered[2] free; cholesky_factor_cov[K] F; array[2] cholesky_factor_corr[K] L;
      row_stochastic_matrix[2, K] P; sum_to_zero_matrix[2, K] Z;
    }
    model {
      a ~ normal(w, o); o ~ exponential(1); free ~ normal([-1, 1], 2); to_vector(Z) ~ std_normal();
      for (i in 1:2) { v[i] ~ dirichlet(o); L[i] ~ lkj_corr_cholesky(2); }
      P[1] ~ multi_normal_cholesky(a, F * L[2]); to_vector(F) ~ normal(0, 1);
    }""",
    "loops": """transformed data { vector[N] wave; for (n in 1:N) wave[n] = sin(n); }
    parameters { vector[K] b; real<lower=0> s; simplex[K] w; array[K] vector[2] u; }
    transformed parameters {
      vector[N] mu; vector<lower=-50>[N] walk; real twice; matrix[N, K] grid;
      for (n in 1:N) mu[n] = X[n] * b + u[group[n]][2] * wave[n];
      walk[1] = s;
      for (n in 2:N) walk[n] = 0.5 * walk[n - 1] + mu[n];
      twice = 2 * s;
      for (n in 1:N) for (k in 1:K) grid[n, k] = b[k] * y[n];
    }
    model {
      int start = 1;
      real total = 0;
      for (n in 1:N) {
        vector[K] parts = log(w);
        for (k in 1:K) parts[k] += normal_lpdf(y[n] | grid[n, k], s);
        target += log_sum_exp(parts);
        s ~ exponential(1);
      }
      for (n in 2:N) walk[n] ~ normal(walk[n - 1], twice);
      for (k in 1:K) {
        segment(y, start, sizes[k]) ~ normal(b[k], s);
        start += sizes[k];
        for (j in 1:k) total += u[j, 1] * b[k];
      }
      for (k in 1:K) u[k] ~ multi_normal([b[k], 0]', diag_matrix([s, 1]'));
      for (k in 1:K) u[k] ~ normal(b[k], 2);
      total ~ normal(0, 5);
    }""",
    "long_loops": """parameters { vector[K] b; real<lower=0> s; }
    model {
      array[K] real parts; real m; real total = 0; int count = 0; real carried;
      for (n in 1:400) {
        m = sin(n) * s;
        for (k in 1:K) parts[k] = normal_lpdf(m | b[k], 2);
        target += log_sum_exp(parts) / 100;
        if (m > 0) total += m / 400;
        if (n % 7 == 0) { count += 1; total += b[1] / 100; }
      }
      for (n in 1:N) { if (n == 1) carried = s; carried *= b[2]; target += -abs(carried); }
      total ~ normal(count / 50.0, 1);
    }""",
    "branches": """parameters { real a; real<lower=0> s; }
    model {
      vector[N] mu = y;
      if (N > 100) while (1) {} else a ~ normal(0, 1);
      if (a > 0) target += -a; else if (s > 1) y ~ normal(a, s);
      if (s > 50) reject("too large");
      for (n in 1:N) {
        real m = a;
        if (y[n] > 0) {
          real shift = n * s;
          if (group[n] == 2) m += shift; else if (a > y[n] - 1) m = 0;
          y[n] ~ normal(m, s);
        } else {
          mu[n] = s;
          target += -s;
        }
        if (n > 1 && y[n - 1] > s) target += a * m;
        mu[n] ~ normal(n < 3 ? m : y[n], 2);
      }
      for (n in 1:N) if (n > 1) mu[n] += mu[n - 1]; else print(n);
      mu ~ normal(0, 10);
    }""",
}


def example(name):
    """Its text, its data and its file's name."""
    if name in PROGRAMS:
        return STAN_HEAD + PROGRAMS[name], STAN_DATA, "m.stan"
    more = "column real gappy; column real lagged;" if name == "blanks" else ""
    return MODELS[name].replace("priors {", f"data {{ {COLUMNS} {more} }} priors {{"), TABLE


@pytest.mark.once
@pytest.mark.parametrize("name", [*MODELS, *PROGRAMS])
def test_log_densities(pymc, name):
    assert pymc.density_error(*example(name)) < 1e-7


@pytest.mark.once
def test_indices_and_precedence(pymc):
    expressions = """a * cube[2, sizes, 1]; a * cube[sizes, 2][1]; A[sizes, {1, 2}]; A[2:, :2];
      A[group[2:3]]; B[2, :, sizes]; B[sizes, 1:2, {3, 1}]; B[:, sizes, 1]; A[:, 2]'; A'[1];
      a - (A[1, 1] - a); -a^2; (-a)^2; 2^a^2; a / (a * 3); -(a + 1) * 2; a - -1; (a > 0) == 1;
      (K - 1) * a; a * (7 %/% -2); size(B) * rows(A[2:]) + num_elements(cube[1]) * a"""
    lines = [f"f{i} = {x};" for i, x in enumerate(expressions.split(";"))]
    pymc.check_quantities(
        f"""{STAN_HEAD} parameters {{ real a; matrix[K, K] A; array[K] matrix[K, K] B; }}
        model {{ a ~ normal(0, 1); }}
        generated quantities {{
          {"".join(lines)}
          array[N] vector[K] columns; matrix[K, N] turned; vector[N] own;
          for (n in 1:N) {{
            matrix[K, K] scaled = n * A;
            columns[n] = A[:, group[n]] + B[group[n], :, 2] + scaled[group[n]]';
            own[n] = scaled[2, group[n]] + sum(scaled[sizes, 1]);
          }}
          for (n in 1:N) turned[:, n] = columns[n];
        }}""",
        STAN_DATA,
    )


@pytest.mark.once
def test_jacobians_of_the_matrix_transforms():
    import pytensor
    import pytensor.tensor as pt

    from compiler.forms.pymc import helpers

    free = pt.vector()
    for name, diagonal in ("Covariance", 0), ("Correlation", -1):
        for transform in getattr(helpers, f"{name}Factor")(), getattr(helpers, f"{name}Matrix")():
            matrix, places = transform.backward(free), np.tril_indices(3, diagonal)
            with without_compiler():
                outputs = [matrix[places], transform.forward(matrix), transform.log_jac_det(free)]
                evaluate = pytensor.function([free], outputs)
            point = np.random.default_rng(1).normal(size=len(places[0]))
            steps = 1e-6 * np.eye(len(point))
            slopes = [(evaluate(point + h)[0] - evaluate(point - h)[0]) / 2e-6 for h in steps]
            _, back, claimed = evaluate(point)
            assert back == pytest.approx(point)
            # PyMC needs a Jacobian only up to a constant.
            constant = 3 * np.log(2) * (type(transform) is helpers.CovarianceMatrix)
            assert claimed + constant == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-6)


@pytest.mark.parametrize("make", GALLERY, ids=lambda make: make.__name__)
@pytest.mark.once
def test_gallery(mcmcc, root, make):
    case = Case(mcmcc.binary, *case_files(root / "models" / make.__name__), mcmcc.folder)
    passes, words = check(case, samples=False)
    assert passes, words


@pytest.mark.once
def test_round_trip(mcmcc, monkeypatch):
    """PyMC samples the script; compare agrees, and then notices a changed prior."""
    # A model this small is sampled sooner in Python than it is compiled to C.
    monkeypatch.setenv("PYTENSOR_FLAGS", "cxx=")
    model = """data { factor g; column real y; }
    priors { mu[g] ~ normal(0, 2); } likelihood { y ~ normal(mu[g], 1); }"""
    files = mcmcc.write("m.model", model), [mcmcc.write("d.csv", TABLE)]
    passes, words = check(Case(mcmcc.binary, *files, mcmcc.folder), samples=True)
    assert passes and words.endswith("agrees; a changed prior is noticed")


ATTACK = "\"); import os; os.abort() # \\ '\n{0}$ é"


@pytest.mark.once
@pytest.mark.parametrize("copies", [1, 30])
def test_names_and_labels_stay_what_they_are(pymc, copies):
    quoted = '"' + ATTACK.replace('"', '""') + '"'
    table = f"class,np,{quoted}\n" + f"{quoted},1,2\n(plain,3,5\n" * copies
    model = """data { factor class; column real np; column matrix json from "*os*"; }
    priors {
      lambda ~ exponential(1); pm ~ normal(0, 1); model[class] ~ normal(pm, 1);
      lambda_ ~ normal(0, 1); coords[cols(json)] ~ normal(0, 1); len ~ normal(0, 1);
    }
    likelihood { np ~ normal(model[class] + json * coords + model["(plain"] + len, lambda); }"""
    assert pymc.density_error(model, table) < 1e-7
    loaded = pymc.load()
    assert loaded.coords == {"class": (ATTACK, "(plain"), "json_column": (ATTACK,)}
    assert [x.name for x in loaded.free_RVs][:4] == ["lambda", "pm", "model", "lambda_"]
    assert pymc.script.with_suffix(".data.json").exists() == (copies > 1)


def fit_briefly(mcmcc, *files):
    mcmcc("fit", *files, "--chains", 1, "--warmup", 5, "--draws", 4, "--out", "m.fit", status=None)


@pytest.mark.parametrize("name", [*MODELS, *PROGRAMS])
def test_scripts_are_python(pymc, name):
    """This needs no PyMC, so the sanitizers see the translation of every construct."""
    pymc.export(*example(name))
    assert pymc.case.parameters()
    assert any(isinstance(node, ast.With) for node in ast.parse(pymc.script.read_text()).body)


@pytest.mark.parametrize(
    "statement, named",
    [
        ("target += -lambert_w0(a^2);", "'lambert_w0'"),
        ("for (i in 1:1000) target += -bessel_first_kind(0, a);", "'bessel_first_kind'"),
        ("1.0 ~ wiener(1 + a^2, 0.1, 0.5, 0);", "'wiener'"),
        ("1.0 ~ skew_normal(a, 1, 2) T[0, ];", "the tails of 'skew_normal'"),
        ("real b = a; while (b > 1) b /= 2;", "a while loop"),
        ("real b = a; for (i in 1:301) b = sin(b); target += b;", "this loop"),
        ("target += -target();", "target()"),
        ("pair = (a, 1); target += pair.1;", "the tuple 'pair'"),
    ],
)
def test_refusals_name_the_construct_and_the_line(mcmcc, statement, named):
    fit_briefly(
        mcmcc, mcmcc.write("m.model", f"priors {{ a ~ normal(0, 1); }} model {{\n{statement} }}")
    )
    message = mcmcc("export", "m.fit", "--to", "pymc", status=1).stderr
    assert re.search(
        r"m\.model:2:\d+: error: PyMC has no translation of " + re.escape(named), message
    )
    assert not list(mcmcc.folder.glob("*.py"))


def test_random_quantities_are_left_out(mcmcc):
    model = """priors { a ~ normal(0, 1); }
    generated quantities {
      vector[2] b; for (i in 1:2) b[i] = normal_rng(a, 1);
      c = b + 1; d = a + 1;
    }"""
    fit_briefly(mcmcc, mcmcc.write("m.model", model))
    done = mcmcc("export", "m.fit", "--to", "pymc", "--json")
    assert json.loads(done.stdout)["left_out"] == ["b", "c"] and "b, c" in done.stderr
    script = (mcmcc.folder / "m_pymc.py").read_text()
    assert 'pm.Deterministic("d", a + 1.0)' in script and "b =" not in script


@pytest.fixture
def run_script(pymc, monkeypatch, tmp_path):
    """Runs a script whose sampler calls a function, and then gives the draws 1.5 and 2.5."""
    pymc.export("priors { a ~ normal(0, 1); open ~ normal(a, 1); Exception ~ normal(a, 1); }")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def run(while_sampling=lambda: None, script=pymc.script):
        def sample(**_):
            while_sampling()
            return from_groups(posterior={"a": np.array([[1.5, 2.5]])})

        monkeypatch.setattr("pymc.sample", sample)
        with without_compiler():
            runpy.run_path(str(script), run_name="__main__")

    return run


def test_the_script_keeps_an_earlier_file_and_its_own_privacy(mcmcc, pymc, run_script):
    pymc.script.chmod(0o600)
    saved = mcmcc.write(pymc.script.with_suffix(".nc"), "earlier")
    before = set(mcmcc.folder.iterdir())
    run_script()
    assert arviz.from_netcdf(saved).posterior["a"].values.tolist() == [[1.5, 2.5]]
    assert saved.stat().st_mode & 0o777 == 0o600
    (backup,) = set(mcmcc.folder.iterdir()) - before
    assert backup == saved.with_suffix(".nc.~1~") and backup.read_text() == "earlier"


@pytest.mark.parametrize("absent", [["netCDF4", "h5netcdf", "h5py"], ["netCDF4", "h5py"]])
def test_the_script_does_not_sample_without_a_netcdf_library(pymc, absent):
    pymc.export("priors { a ~ normal(0, 1); }")
    code = f"""import runpy, sys
sys.modules.update(dict.fromkeys({absent}))
sys.modules["pymc"] = __import__("unittest.mock").mock.MagicMock(sample=None)
runpy.run_path(sys.argv[1], run_name="__main__")"""
    done = subprocess.run([sys.executable, "-c", code, pymc.script], capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.endswith("pip install h5netcdf h5py\n")


def test_the_script_does_not_sample_in_a_folder_that_it_cannot_write(run_script, monkeypatch):
    """Permissions would not stop root."""

    def refuse(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr("os.mkdir", refuse)
    with pytest.raises(SystemExit, match="Permission denied\nCopy this script"):
        run_script(lambda: pytest.fail("it sampled"))


def test_the_script_rescues_draws_that_it_cannot_save(mcmcc, pymc, run_script):
    script = mcmcc.write("passing/m.py", pymc.script.read_text())
    with pytest.raises(SystemExit, match="pickle.load") as stop:
        run_script(lambda: shutil.rmtree(script.parent), script)
    (rescued,) = mcmcc.folder.glob("*.pickle")
    assert str(rescued) in str(stop.value) and rescued.stat().st_mode & 0o777 == 0o600
    assert pickle.loads(rescued.read_bytes()).posterior["a"].values.tolist() == [[1.5, 2.5]]


def test_files(mcmcc, orders):
    fit_briefly(mcmcc, *orders)
    assert mcmcc("export", "m.fit", "--to", "pymc").stdout.splitlines()[-2:] == [
        "  python m_pymc.py",
        "  mcmcc compare m.fit m_pymc.nc",
    ]
    assert mcmcc.json("export", "m.fit", "--to", "pymc")["data"] == "m_pymc-2.data.json"
    odd = mcmcc("export", "m.fit", "--to", "pymc", "--out", "it's $(x).py").stdout
    assert "python 'it'\\''s $(x).py'" in odd
    kept = mcmcc.write("taken.data.json", "mine")
    mcmcc("export", "m.fit", "--to", "pymc", "--out", "taken.py", status=1)
    assert kept.read_text() == "mine" and not (mcmcc.folder / "taken.py").exists()
    assert "itself" in mcmcc("export", "m.fit", "--to", "pymc", "--out", "pymc.py", status=1).stderr
