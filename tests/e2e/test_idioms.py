"""Stan's common idioms in `predict`, `loo` and `simulate`, against SciPy and dense algebra."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from scipy import special, stats

ROWS = 24
RNG = np.random.default_rng(19)
X = RNG.uniform(-1, 1, ROWS).round(2)
NEW_X = np.linspace(-1.5, 1.5, 7)
Y = RNG.uniform(0.1, 2, ROWS).round(2)
K = RNG.integers(1, 4, ROWS)
W = RNG.uniform(0.5, 2, ROWS).round(2)
FLAG = np.arange(ROWS) % 3 - 1
ZY, ZK = Y * (FLAG != 0), K * (FLAG != 0)
COLUMNS = {"x": X, "y": Y, "k": K, "w": W, "flag": FLAG, "zy": ZY, "zk": ZK, "top": Y + 1}
DATA = {"N": ROWS, "off": 0} | {name: column.tolist() for name, column in COLUMNS.items()}
# The parameters are pinned, so each row's elpd is its log likelihood.
PROGRAM = """functions {{ {functions} }}
data {{ int N; int off; vector[N] x, y, w, zy, top; array[N] int k, flag, zk; }}
transformed data {{ {prepared} }}
parameters {{ real<lower=0, upper=1e-9> b; real<lower=0.3, upper=0.3 + 1e-9> p; }}
transformed parameters {{ vector[N] mu = x + b; {derived} }}
model {{
{model} }}"""
QUICK = ["--chains", 1, "--warmup", 10, "--draws", 200, "--max-depth", 1, "--seed", 1]
QUICK += ["--sampler", "nuts", "--engine", "evaluator"]
ROW = "for (n in 1:N)"
NORMAL, TAIL = "normal_lpdf(y[n] | mu[n], 1)", "normal_lccdf(y[n] | mu[n], 1)"
OTHER = "normal_lpdf(y[n] | 4, 2)"
AT = stats.norm(X)


def truncated(x, low=0, high=np.inf):
    return stats.truncnorm(low - x, high - x, x)


@dataclass
class Mixed:
    """So much of the first distribution, and the rest of the second."""

    share: float
    first: Any
    second: Any

    def cdf(self, y):
        return self.share * self.first.cdf(y) + (1 - self.share) * self.second.cdf(y)

    def mean(self):
        return self.share * self.first.mean() + (1 - self.share) * self.second.mean()


@dataclass
class Counts:
    """The probabilities of 0, 1, 2 and so on, for each row."""

    masses: Any

    def cdf(self, k):
        below = np.vstack([np.zeros(len(self.masses[0])), np.cumsum(self.masses, 0)])
        return np.take_along_axis(below, np.floor(k).astype(int) + 1, 0)

    def mean(self):
        return np.arange(len(self.masses)) @ self.masses

    def at(self, k):
        return np.log(self.masses[k, np.arange(ROWS)])


def poisson(x, zero=0.0, least=0):
    masses = stats.poisson.pmf(np.arange(40)[:, None], np.exp(x))
    masses[:least] = 0
    masses *= (1 - zero) / masses.sum(0)
    masses[0] += zero
    return Counts(masses)


def ordinal(x):
    below = stats.norm.cdf(np.array([-np.inf, -np.inf, -0.5, 0.5, np.inf])[:, None] - x)
    return Counts(np.diff(below, axis=0))


def two_normals(x):
    return Mixed(0.3, stats.norm(x), stats.norm(4, 2))


MIXED = np.log(0.3 * AT.pdf(Y) + 0.7 * stats.norm.pdf(Y, 4, 2))
CENSORED = np.select([FLAG == 1, FLAG == -1], [AT.logsf(Y), AT.logcdf(Y)], AT.logpdf(Y))
RIGHT = np.where(FLAG == 1, AT.logsf(Y), AT.logpdf(Y))


@dataclass
class Case:
    model: str
    law: Any = stats.norm  # Of the rows with these values of x.
    rows: Any = None  # Their log likelihoods, unless they are the law's densities.
    functions: str = ""
    prepared: str = ""
    derived: str = ""
    outcome: str = "y"
    new_rows_need: Any = ()  # Besides x; None if they are refused.


CASES = {
    "switch": Case("if (!off) y ~ normal(mu, 1); else y ~ cauchy(0, 1);"),
    "sum": Case(f"real s = 0; {ROW} s += {NORMAL}; target += s;"),
    "sum of sums": Case(
        "real a = normal_lpdf(b | 0, 1); real c = normal_lpdf(y | mu, 1); real s = a; s = c + s;"
        "target += s - 1;",
    ),
    "sum in a row": Case(
        f"{ROW} {{ real s; if (flag[n] == 1) s = {TAIL}; else s = {NORMAL}; target += s; }}",
        rows=RIGHT,
    ),
    "list": Case("target += sum(each);", derived=f"vector[N] each; {ROW} each[n] = {NORMAL};"),
    "two densities": Case("target += normal_lpdf(b | 0, 1) + normal_lpdf(y | mu, 1);"),
    "reduce_sum": Case(
        "target += reduce_sum(part, to_array_1d(y), 1, mu);",
        functions="""real part(array[] real slice, int first, int last, vector m) {
            return normal_lpdf(slice | m[first:last], 1); }""",
    ),
    "reduce_sum of numbers": Case(
        "target += reduce_sum(part_lpmf, flag, 1, zk, x, b);",
        lambda x: poisson(x),
        poisson(X).at(ZK),
        """real part_lpmf(array[] int unused, int first, int last, array[] int count, vector x,
                          real b) {
            real total = 0; int M = last - first + 1; vector[M] eta;
            for (i in 1:M) { int row = i + first - 1; eta[i] = b + x[row]; }
            total += poisson_log_lupmf(count[first:last] | eta);
            return total; }""",
        outcome="zk",
    ),
    "_lp": Case(
        "observe_lp(y, mu, shift);",
        functions="""void observe_lp(vector v, vector m, real s) { v ~ normal(m + s, 1); }
            real doubled_lp(real raw) { raw ~ normal(0, 1); return 2 * raw; }""",
        derived="real shift = doubled_lp(b);",
    ),
    "own density": Case(
        "y ~ mine(mu);",
        functions="""real mine_lpdf(vector v, vector m) {
            real s = 0; for (i in 1:size(v)) s += normal_lpdf(v[i] | m[i], 1); return s; }""",
    ),
    "segment": Case(
        "int i = 1; for (g in 1:3) { segment(y, i, 8) ~ normal(segment(mu, i, 8), 1); i += 8; }",
        new_rows_need=None,
    ),
    "head and tail": Case(
        "head(y, 4) ~ normal(mu[:4], 1); tail(y, N - 4) ~ normal(mu[5:], 1);", new_rows_need=None
    ),
    "truncated": Case(f"{ROW} target += {NORMAL} - normal_lccdf(0 | mu[n], 1);", truncated),
    "truncated at once": Case(
        "y ~ normal(mu, 1); target += -normal_lcdf(2 | mu, 1);", lambda x: truncated(x, -np.inf, 2)
    ),
    "truncated times a count": Case(
        "target += normal_lpdf(y | b, 1) - N * normal_lccdf(0 | b, 1);", lambda x: truncated(0 * x)
    ),
    "truncated twice": Case(
        f"""{ROW} target += {NORMAL}
            - log_diff_exp(normal_lcdf(2 | mu[n], 1), normal_lcdf(0 | mu[n], 1));""",
        lambda x: truncated(x, 0, 2),
    ),
    "truncated count": Case(
        "k ~ poisson(exp(mu)); target += -poisson_lccdf(0 | exp(mu));",
        lambda x: poisson(x, least=1),
        poisson(X, least=1).at(K),
        outcome="k",
    ),
    "censored": Case(
        f"{ROW} if (flag[n] == 1) target += {TAIL}; else y[n] ~ normal(mu[n], 1);", rows=RIGHT
    ),
    "censored by products": Case(
        f"{ROW} target += (flag[n] != 1) * {NORMAL} + (flag[n] == 1) * {TAIL};", rows=RIGHT
    ),
    "censored at a limit": Case(
        f"{ROW} target += zy[n] > 0 ? normal_lpdf(zy[n] | mu[n], 1) : normal_lcdf(0 | mu[n], 1);",
        rows=np.where(ZY > 0, AT.logpdf(ZY), AT.logcdf(0)),
        outcome="zy",
    ),
    "censored in an interval": Case(
        f"""{ROW} if (flag[n] == 0) target += {NORMAL}; else if (flag[n] != 0) target +=
            log_diff_exp(normal_lcdf(top[n] | mu[n], 1), normal_lcdf(y[n] | mu[n], 1));""",
        rows=np.where(FLAG == 0, AT.logpdf(Y), np.log(AT.cdf(Y + 1) - AT.cdf(Y))),
        new_rows_need=["flag"],
    ),
    "censored in lists": Case(
        """target += normal_lpdf(y[seen[1:S]] | mu[seen[1:S]], 1);
           target += normal_lccdf(y[late[1:L]] | 2 * mu[late[1:L]] / 2, 1);
           target += normal_lcdf(y[early[1:E]] | mu[early[1:E]], 1);""",
        rows=CENSORED,
        prepared=f"""int S = 0; int L = 0; int E = 0; array[N] int seen, late, early;
            {ROW} if (flag[n] == 0) {{ S += 1; seen[S] = n; }}
                  else if (flag[n] == 1) {{ L += 1; late[L] = n; }}
                  else {{ E += 1; early[E] = n; }}""",
        new_rows_need=["flag"],
    ),
    "all censored": Case("target += normal_lccdf(y | mu, 1);", rows=AT.logsf(Y)),
    "late entry": Case(
        f"""{ROW} {{ if (flag[n] == 1) target += {TAIL}; else target += {NORMAL};
                     target += -normal_lccdf(0 | mu[n], 1); }}""",
        truncated,
        RIGHT - AT.logsf(0),
    ),
    "weights": Case(f"{ROW} target += w[n] * {NORMAL};", rows=W * AT.logpdf(Y)),
    "one weight": Case("target += 0.5 * normal_lpdf(y | mu, 1);", rows=AT.logpdf(Y) / 2),
    "weights, truncated": Case(
        f"{ROW} target += w[n] * ({NORMAL} - normal_lccdf(0 | mu[n], 1));",
        truncated,
        W * truncated(X).logpdf(Y),
    ),
    "log_mix": Case(f"{ROW} target += log_mix(p, {NORMAL}, {OTHER});", two_normals, MIXED),
    "log_sum_exp": Case(
        f"{ROW} {{ real a = log(p) + {NORMAL}; target += log_sum_exp(a, log1m(p) + {OTHER}); }}",
        two_normals,
        MIXED,
    ),
    "mixture in a list": Case(
        f"""{ROW} {{ array[2] real s; s[1] = log(p) + {NORMAL}; s[2] = log(1 - p) + {OTHER};
                     target += log_sum_exp(s); }}""",
        two_normals,
        MIXED,
    ),
    "mixture in a loop": Case(
        f"""vector[2] shares = log([p, 1 - p]');
            {ROW} {{ vector[2] s = shares;
                     for (j in 1:2) s[j] += normal_lpdf(y[n] | j == 1 ? mu[n] : 4, j);
                     target += log_sum_exp(s); }}""",
        two_normals,
        MIXED,
    ),
    "zero inflation": Case(
        f"""{ROW} if (zk[n] == 0) target += log_mix(p, 0, poisson_log_lpmf(0 | mu[n]));
                  else {{ target += log1m(p); zk[n] ~ poisson_log(mu[n]); }}""",
        lambda x: poisson(x, 0.3),
        poisson(X, 0.3).at(ZK),
        outcome="zk",
    ),
    "hurdle": Case(
        f"""{ROW} if (zk[n] == 0) 1 ~ bernoulli(p);
                  else {{ 0 ~ bernoulli(p); zk[n] ~ poisson(exp(mu[n])) T[1, ]; }}""",
        lambda x: poisson(x, 0.3, 1),
        poisson(X, 0.3, 1).at(ZK),
        outcome="zk",
    ),
    "hurdle in closed form": Case(
        f"""{ROW} target += zk[n] == 0 ? log(p)
            : log1m(p) + poisson_log_lpmf(zk[n] | mu[n]) - log1m_exp(-exp(mu[n]));""",
        lambda x: poisson(x, 0.3, 1),
        poisson(X, 0.3, 1).at(ZK),
        outcome="zk",
    ),
    "hurdle in a function": Case(
        f"{ROW} zy[n] ~ mine(mu[n], logit(p));",
        lambda x: Mixed(0.3, stats.bernoulli(0), stats.lognorm(1, scale=np.exp(x))),
        np.log(np.where(ZY > 0, 0.7 * stats.lognorm.pdf(ZY, 1, scale=np.exp(X)), 0.3)),
        """real mine_lpdf(real v, real m, real odds) {
            if (v == 0) return bernoulli_logit_lpmf(1 | odds);
            return bernoulli_logit_lpmf(0 | odds) + lognormal_lpdf(v | m, 1); }""",
        outcome="zy",
    ),
    "own categories": Case(
        f"{ROW} k[n] ~ mine(mu[n]);",
        ordinal,
        ordinal(X).at(K),
        """real mine_lpmf(int v, real m) {
            vector[4] below = [0, Phi(-0.5 - m), Phi(0.5 - m), 1]';
            return log(below[v + 1] - below[v]); }""",
        outcome="k",
    ),
    "own counts": Case(
        f"{ROW} k[n] ~ mine(mu[n]);",
        poisson,
        poisson(X).at(K),
        "real mine_lpmf(int v, real m) { return v * m - exp(m) - lgamma(v + 1); }",
        outcome="k",
    ),
}


def write(mcmcc, case, **changes):
    program = PROGRAM.format(**vars(case))
    return mcmcc.write("m.stan", program), mcmcc.write("d.json", DATA | changes)


def result(mcmcc, *words):
    done = mcmcc(*words, "--json", status=None)
    assert done.returncode in (0, 3), done.stderr
    return json.loads(done.stdout)


def assert_follows(draws, law):
    """Each draw's place within its row's distribution is uniform, once ties are broken."""
    low, high = law.cdf(draws - 1e-9), law.cdf(draws)
    shares = low + np.random.default_rng(3).random(draws.shape) * (high - low)
    assert stats.kstest(shares.ravel(), "uniform").pvalue > 1e-4


def simulated(mcmcc, *files, draws=100):
    """For each variable, an array with a row for each draw."""
    mcmcc("simulate", *files, "--seed", 1, "--chains", 1, "--draws", draws, "--out", "prior")
    found = {}
    for column, chains in mcmcc.draws("prior").items():
        found.setdefault(column.partition(".")[0], []).append(chains[0])
    return {name: np.array(columns).T for name, columns in found.items()}


@pytest.mark.parametrize("name", CASES)
def test_an_idiom_is_scored_predicted_and_simulated(mcmcc, name):
    case = CASES[name]
    files, law = write(mcmcc, case), case.law(X)
    mcmcc("fit", *files, *QUICK, "--out", "fit", status=None)
    rows = law.logpdf(Y) if case.rows is None else case.rows
    assert result(mcmcc, "loo", "fit")["fits"][0]["row_elpd"] == pytest.approx(rows, abs=1e-6)

    def predict(*words):
        outcomes = result(mcmcc, "predict", "fit", *words)["outcomes"]
        assert list(outcomes) == [case.outcome]
        return outcomes[case.outcome]

    assert predict("--expected")["mean"] == pytest.approx(law.mean(), abs=1e-6)
    assert_follows(simulated(mcmcc, *files)[case.outcome], law)
    given = {name: DATA[name][:7] for name in case.new_rows_need or ()}
    new = mcmcc.write("new.json", {"N": 7, "x": NEW_X.tolist()} | given)
    if case.new_rows_need is None:
        assert "new rows cannot be predicted" in mcmcc("predict", "fit", new, status=1).stderr
    else:
        assert_follows(np.array(predict(new, "--draws")["draws"], float).T, case.law(NEW_X))


NEAR_MISSES = {
    "another scale": f"{ROW} target += {NORMAL} - normal_lccdf(0 | mu[n], 2);",
    "another family": f"{ROW} target += {NORMAL} - cauchy_lccdf(0 | mu[n], 1);",
    "wrong sign": f"{ROW} target += {NORMAL} + normal_lccdf(0 | mu[n], 1);",
    "wrong count": "target += normal_lpdf(y | b, 1) - (N - 1) * normal_lccdf(0 | b, 1);",
    "no count": "target += normal_lpdf(y | b, 1) - normal_lccdf(0 | b, 1);",
    "counted twice": "target += normal_lpdf(y | mu, 1) - N * normal_lccdf(0 | mu, 1);",
    "negative weight": f"{ROW} target += (1 - N) * {NORMAL};",
    "negative in a row": f"{ROW} target += flag[n] * {NORMAL};",
    "flag above 1": f"{ROW} {{ real d = k[n]; target += d * {NORMAL} + (1 - d) * {TAIL}; }}",
    "shares that read y": f"{ROW} target += log_mix(inv_logit(y[n]), {NORMAL}, {OTHER});",
    "unknown weight": f"{ROW} target += p * {NORMAL};",
    "scaled sum": f"real s = 0; {ROW} s += {NORMAL}; s *= p; target += s;",
    "sum that restarts": f"real s = 0; {ROW} {{ if (flag[n]) s = 0; s += {NORMAL}; }} target += s;",
    "last row only": f"real s = 0; {ROW} s = {NORMAL}; target += s;",
    "sum taken away": f"real s = 0; {ROW} s += {NORMAL}; target += -s;",
    "sum added twice": f"real s = 0; {ROW} s += {NORMAL}; target += s; target += s;",
    "stray constant": f"real s = 0; {ROW} {{ s += log(p); s += {NORMAL}; }} target += s;",
    "shares over 1": f"{ROW} target += log_sum_exp(log(p) + {NORMAL}, log(0.9) + {OTHER});",
    "two outcomes": f"{ROW} target += log_mix(p, {NORMAL}, normal_lpdf(w[n] | 0, 1));",
    "mean changed": f"{ROW} {{ real m = b; real a = normal_lpdf(y[n] | m, 1); m = 4;"
    " target += log_mix(p, a, normal_lpdf(y[n] | m, 1)); }",
    "same share": f"{ROW} target += zy[n] == 0 ? log(p) : log(p) + lognormal_lpdf(zy[n] | b, 1);",
    "no hurdle": f"{ROW} target += zk[n] == 0 ? log(p) : log1m(p) + poisson_lpmf(zk[n] | 2);",
    "total under 1": f"{ROW} k[n] ~ half(b);",
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_refused_with_its_line(mcmcc, name):
    half = "real half_lpmf(int v, real m) { return v * m - exp(m) - lgamma(v + 1) - log(2); }"
    files = write(mcmcc, Case(NEAR_MISSES[name], functions=half))
    mcmcc("fit", *files, *QUICK, "--out", "fit", status=None)
    assert "m.stan:7:" in mcmcc("predict", "fit", status=1).stderr


def test_a_segment_refuses_new_rows_at_its_own_line(mcmcc):
    files = write(mcmcc, Case("head(y, 4) ~ normal(b, 1); tail(y, N - 4) ~ normal(p, 1);"))
    mcmcc("fit", *files, *QUICK, "--out", "fit", status=None)
    assert "m.stan:7:" in mcmcc("predict", "fit", files[1], status=1).stderr


def test_a_fit_of_the_prior_alone_predicts_but_is_not_scored(mcmcc):
    files = write(mcmcc, Case("if (!off) y ~ normal(mu, 1);"), off=1)
    mcmcc("fit", *files, *QUICK, "--out", "fit", status=None)
    means = result(mcmcc, "predict", "fit", "--expected")["outcomes"]["y"]["mean"]
    assert means == pytest.approx(X, abs=1e-6)
    assert_follows(simulated(mcmcc, *files)["y"], AT)
    assert "switch the likelihood off" in mcmcc("loo", "fit", status=1).stderr


def test_a_count_of_censored_rows_changes_no_outcome(mcmcc):
    files = write(mcmcc, Case("y ~ normal(p, 1); target += 5 * normal_lccdf(2 | p, 1);"))
    mcmcc("fit", *files, *QUICK, "--out", "fit", status=None)
    means = result(mcmcc, "predict", "fit", "--expected")["outcomes"]["y"]["mean"]
    assert means == pytest.approx([0.3] * ROWS)
    assert_follows(simulated(mcmcc, *files)["y"], stats.norm(0.3))
    assert "belongs to no one row" in mcmcc("loo", "fit", status=1).stderr


def test_priors_in_a_sum_are_simulated(mcmcc):
    program = """data { real df; }
        parameters { real<lower=0> s; vector<lower=0>[2] t; real m; vector<lower=0>[3] u;
                     ordered[2] cut; }
        transformed parameters { real low = cut[1]; real high = cut[2]; real lprior = 0;
          lprior += student_t_lpdf(s | df, 0, 2) - 1 * student_t_lccdf(0 | df, 0, 2);
          lprior += normal_lpdf(t | 0, 1) - rows(t) * log(0.5);
          lprior += normal_lpdf(low | 0, 1) + normal_lpdf(high | 0, 1);
          lprior += normal_lpdf(m | 0, 2);
          lprior += normal_lpdf(u | m, 1) - 3 * normal_lccdf(0 | m, 1); }
        model { target += lprior; }"""
    files = mcmcc.write("m.stan", program), mcmcc.write("d.json", {"df": 3})
    draws = simulated(mcmcc, *files, draws=2000)
    assert_follows(2 * stats.t.cdf(draws["s"] / 2, 3) - 1, stats.uniform())
    assert_follows(draws["t"], stats.halfnorm())
    assert_follows(special.ndtr(draws["high"]) ** 2, stats.uniform())
    assert_follows(draws["m"], stats.norm(0, 2))
    assert_follows(draws["u"], truncated(draws["m"]))


LEFT, RIGHT_END = [1, 2, 3, 4, 1], [2, 3, 4, 5, 3]
AREAS = {"a": LEFT, "c": RIGHT_END, "area": [1, 2, 3, 4, 5, 1], "y": [0.5] * 6}
MAP = """functions {{ real icar_lpdf(vector v, array[] int i, array[] int j) {{
    return -0.5 * dot_self(v[i] - v[j]) + normal_lpdf(sum(v) | 1, 0.1); }} }}
data {{ array[5] int a, c; array[6] int area; vector[6] y; }}
parameters {{ {kind}[5] phi; real<lower=1, upper=2> s; }}
model {{ {prior} y ~ normal(phi[area], s); }}"""
STEPS = np.eye(5)[np.array(LEFT) - 1] - np.eye(5)[np.array(RIGHT_END) - 1]
LAPLACIAN, CENTRING = STEPS.T @ STEPS, np.eye(5) - 0.2
DIFFERENCES = "phi[a] - phi[c] ~ normal(0, 1);"
ZERO_SUM = "sum_to_zero_vector"
SCALES = np.arange(1.0, 6)
JOINT_PRIORS = [
    (ZERO_SUM, "phi ~ normal(0, 2);", 0, CENTRING / 4),
    (ZERO_SUM, "phi ~ normal(3, 2);", 0, CENTRING / 4),
    (ZERO_SUM, "phi ~ normal(0, [1, 2, 3, 4, 5]');", 0, CENTRING / SCALES**2 @ CENTRING),
    (ZERO_SUM, DIFFERENCES, 0, LAPLACIAN),
    (ZERO_SUM, "vector[5] d = phi[a] - phi[c]; target += -dot_self(d);", 0, 2 * LAPLACIAN),
    ("vector", "phi ~ icar(a, c);", 0.2, LAPLACIAN + 100),
    (
        "vector",
        "phi[1] ~ normal(2, 1); for (e in 1:5) phi[a[e]] - phi[c[e]] ~ std_normal();",
        2,
        LAPLACIAN + np.diag([1, 0, 0, 0, 0]),
    ),
]


def write_map(mcmcc, kind, prior):
    return mcmcc.write("m.stan", MAP.format(kind=kind, prior=prior)), mcmcc.write("d.json", AREAS)


@pytest.mark.parametrize(("kind", "prior", "mean", "precision"), JOINT_PRIORS)
def test_a_jointly_normal_prior_is_simulated(mcmcc, kind, prior, mean, precision):
    count = 2000
    draws = simulated(mcmcc, *write_map(mcmcc, kind, prior), draws=count)
    values, vectors = np.linalg.eigh(precision)
    scores = (draws["phi"] - mean) @ vectors
    assert scores[:, values < 1e-9] == pytest.approx(0, abs=1e-4)
    scores = scores[:, values > 1e-9] * np.sqrt(values[values > 1e-9])
    assert scores.mean(0) == pytest.approx(0, abs=4.5 / count**0.5)
    assert np.cov(scores.T) == pytest.approx(np.eye(len(scores.T)), abs=4.5 * (2 / count) ** 0.5)
    assert_follows(draws["y"], stats.norm(draws["phi"][:, np.array(AREAS["area"]) - 1], draws["s"]))


@pytest.mark.parametrize(
    ("kind", "prior", "variance"),
    [
        (ZERO_SUM, "phi ~ normal(0, 2 * s); target += log(s);", 8),
        ("vector", "phi[1] ~ normal(0, 1); phi[2:] - phi[:4] ~ normal(0, s);", 1),
        ("vector", "phi[1] ~ normal(0, 1); for (t in 2:5) phi[t] - phi[t - 1] ~ normal(0, s);", 1),
    ],
)
def test_a_joint_prior_may_have_an_unknown_scale(mcmcc, kind, prior, variance):
    draws = simulated(mcmcc, *write_map(mcmcc, kind, prior), draws=1000)
    assert_follows(draws["s"], stats.uniform(1))
    steps = np.diff(draws["phi"])[:, ::2]
    assert_follows(steps, stats.norm(0, variance**0.5 * draws["s"]))


@pytest.mark.parametrize(
    ("kind", "prior", "cause"),
    [
        ("vector", DIFFERENCES, "improper"),
        (ZERO_SUM, "phi[a[:2]] - phi[c[:2]] ~ normal(0, 1);", "improper"),
        (ZERO_SUM, "phi ~ normal(0, s);", "changes the prior"),
        ("vector", "phi ~ normal(0, 1); phi ~ exponential(1);", "several distributions"),
        (ZERO_SUM, "phi ~ cauchy(0, 1);", "does not have the support"),
        (ZERO_SUM, "phi[a] - phi[c] ~ double_exponential(0, 1);", "weighs on it"),
        (ZERO_SUM, "phi ~ normal(0, phi[1] > 0 ? 1 : 2);", "does not have the support"),
        ("vector", "phi[1] ~ normal(0, 1); phi[a] - phi[c] ~ normal(0, s);", "weighs on it"),
    ],
)
def test_any_other_joint_prior_is_refused(mcmcc, kind, prior, cause):
    error = mcmcc("simulate", *write_map(mcmcc, kind, prior), status=1).stderr
    assert "'phi' cannot be drawn" in error and cause in error


def test_a_prior_on_differences_is_no_likelihood(mcmcc):
    mcmcc("fit", *write_map(mcmcc, "vector", DIFFERENCES), *QUICK, "--out", "fit", status=None)
    draws = mcmcc.draws("fit")
    means = result(mcmcc, "predict", "fit", "--expected")["outcomes"]["y"]["mean"]
    assert means == pytest.approx([np.mean(draws[f"phi.{i}"]) for i in AREAS["area"]], abs=1e-4)
    assert result(mcmcc, "loo", "fit")["rows"] == 6
