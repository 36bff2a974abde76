"""Fits whose labels or signs are open, against the same models under a constraint."""

import json

import numpy as np
import pytest
from inference_data import save, save_csv

RANDOM = np.random.default_rng(1)
DATA = "data { int K; int N; vector[N] y; }"


def clusters(count, rows=20):
    labels = RANDOM.permutation(np.arange(count * rows) % count)
    y = 5.0 * labels - 3 + 0.6 * RANDOM.normal(size=labels.size)
    return {"K": count, "N": y.size, "y": y.tolist()}


TWO, THREE, FIVE = clusters(2), clusters(3), clusters(5, 12)
LOADED = np.outer(RANDOM.normal(size=15), [2, -1, 1.5]) + 0.5 * RANDOM.normal(size=(15, 3))

LABELLED = """priors { w ~ dirichlet(rep_vector(9, K)); MEANS ~ normal(5, 10);
    s ~ lognormal(-0.5, 0.3); z[N] ~ categorical(w); }
    likelihood { y ~ normal(m[z], s); }"""
BY_HAND = """parameters { simplex[K] w; MEANS; vector<lower=0>[K] s; }
    transformed parameters { vector[K] variances = square(s); }
    model { w ~ dirichlet(rep_vector(9, K)); m ~ normal(5, 10); s ~ lognormal(-0.5, 0.1);
      for (v in y) { vector[K] lp = log(w);
        for (k in 1:K) lp[k] += normal_lpdf(v | m[k], s[k]);
        target += log_sum_exp(lp); } }
    generated quantities { int next = categorical_rng(w); }"""
SCALARS = """parameters { real<lower=0, upper=1> w; real a; MEANS;
      real<lower=0> sa; real<lower=0> sb; }
    model { [a, b] ~ normal(0, 10); [sa, sb] ~ lognormal(0, 0.5);
      for (v in y) target += log_mix(w, normal_lpdf(v | a, sa), normal_lpdf(v | b, sb)); }"""
HIDDEN = """parameters { row_stochastic_matrix[K, K] G; MEANS; }
    model { m ~ normal(5, 10); matrix[K, N] o; for (k in 1:K) o[k] = -square(y - m[k])';
      target += hmm_marginal(o, G, rep_vector(1. / K, K)); }"""
STATES = """parameters { array[K] simplex[K] G; }
    priors { MEANS ~ normal(0, 10); z[N] ~ discrete_range(1, K); }
    model { for (n in 2:N) target += log(G[z[n - 1], z[n]]); y ~ normal(m[z], 0.6); }"""
FACTOR = """parameters { MEANS; vector[2] rest; vector[N] score; }
    transformed parameters { vector[3] loading = append_row(first, rest); }
    model { loading ~ normal(0, 2); score ~ std_normal();
      for (j in 1:3) Y[:, j] ~ normal(loading[j] * score, 0.5); }"""

IN_PRIORS, IN_STAN = ("m[K]", "ordered[K] m"), ("vector[K] m", "ordered[K] m")
# The model, its free and its constrained declaration, the data, and the rule.
MODELS = {
    "two labelled": (DATA + LABELLED, IN_PRIORS, TWO, "m[1] < m[2]"),
    "five labelled": (DATA + LABELLED, IN_PRIORS, FIVE, "m[1] < m[2] < m[3] < m[4] < m[5]"),
    "three by hand": (DATA + BY_HAND, IN_STAN, THREE, "m[1] < m[2] < m[3]"),
    "scalars": (DATA + SCALARS, ("real b", "real<lower=a> b"), TWO, "a < b"),
    "hidden Markov": (DATA + HIDDEN, IN_STAN, THREE, "m[1] < m[2] < m[3]"),
    "states not summed out": (DATA + STATES, IN_PRIORS, TWO, "m[1] < m[2]"),
    "factor": (
        "data { int N; matrix[N, 3] Y; }" + FACTOR,
        ("real first", "real<lower=0> first"),
        {"N": len(LOADED), "Y": LOADED.tolist()},
        "0 < first",
    ),
}


def fit(mcmcc, text, data, *options, out="free.fit", status=0):
    files = [mcmcc.write("m.model", text), mcmcc.write("d.json", data)]
    words = ["--seed", 1, "--engine", "evaluator", "--out", out, *options]
    return mcmcc.json("fit", *files, *words, status=status)


def fit_free(mcmcc, name, *options, **more):
    text, declarations, data, _ = MODELS[name]
    return fit(mcmcc, text.replace("MEANS", declarations[0]), data, *options, **more)


@pytest.mark.parametrize("name", MODELS)
def test_a_relabelled_fit_is_that_of_the_constrained_model(mcmcc, name):
    text, declarations, data, rule = MODELS[name]
    free = fit_free(mcmcc, name)
    assert free["relabelling"]["rule"] == rule
    assert any(note.startswith(f"Relabelled each draw so that {rule},") for note in free["notes"])
    means = {"m": (5.0 * np.arange(data.get("K", 0)) - 3).tolist(), "a": -3, "b": 2, "first": 2}
    start = mcmcc.write("start.json", means)
    bound = fit(mcmcc, text.replace("MEANS", declarations[1]), data, "--init", start, out="b.fit")
    assert "relabelling" not in bound
    for column, wanted in bound["variables"].items():
        found = free["variables"][column]
        error = np.hypot(found["mcse_mean"] or 0, wanted["mcse_mean"] or 0)
        assert found["mean"] == pytest.approx(wanted["mean"], abs=5 * error + 0.002), column


def test_overlapping_components_match_quadrature(mcmcc):
    y = np.array([-1.9, -1.5, -1.2, -0.8, -0.3, 0.3, 0.9, 1.1, 1.6, 2.2] * 2)
    text = f"""{DATA} parameters {{ vector[2] m; }} model {{ m ~ normal(0.5, 2);
        for (v in y)
          target += log_sum_exp(normal_lpdf(v | m[1], 1), normal_lpdf(v | m[2], 1)); }}"""
    found = fit(mcmcc, text, {"K": 2, "N": y.size, "y": y.tolist()})["variables"]
    a, b = np.meshgrid(*[np.linspace(-5, 5, 401)] * 2)
    weights = np.exp(-((a - 0.5) ** 2 + (b - 0.5) ** 2) / 8)
    for v in y:
        weights *= np.exp(-((v - a) ** 2) / 2) + np.exp(-((v - b) ** 2) / 2)
    for column, values in ("m.1", np.minimum(a, b)), ("m.2", np.maximum(a, b)):
        exact = np.average(values, weights=weights)
        assert found[column]["mean"] == pytest.approx(exact, abs=5 * found[column]["mcse_mean"])


def test_components_that_no_one_quantity_orders_get_a_pivot(mcmcc):
    corners = np.array([[0, 0], [0, 6], [6, 0]])
    points = corners[np.arange(45) % 3] + np.repeat(RANDOM.normal(size=(15, 2)), 3, axis=0)
    text = """data { array[45] vector[2] y; } parameters { array[3] vector[2] m; }
        model { for (k in 1:3) m[k] ~ normal(2, 5); for (v in y) { vector[3] lp;
          for (k in 1:3) lp[k] = normal_lpdf(v | m[k], 1); target += log_sum_exp(lp); } }"""
    found = fit(mcmcc, text, {"y": points.tolist()})
    assert "pivot" in found["relabelling"]["rule"]
    assert all(column["sd"] < 0.3 for column in found["variables"].values())
    fit(mcmcc, text, {"y": points.tolist()}, "--seed", 2, out="again.fit")
    assert mcmcc.json("compare", "again.fit", "free.fit")["agree"]


@pytest.mark.parametrize(
    "text",
    [
        "priors { x[4] ~ normal(0, 1); }",
        "priors { a ~ normal(0, 1); b ~ normal(a^2, 0.5); }",
        "priors { a ~ normal(0, 9); b ~ normal(0, 9); } likelihood { 3 ~ normal(a + b, 0.1); }",
        "priors { s ~ gamma(9, 9); e[3] ~ normal(0, s); } model { [1, 1, 0] ~ normal(e, 1); }",
    ],
    ids=["independent", "a curved ridge", "a straight ridge", "equal groups"],
)
def test_a_symmetry_that_the_chains_cross_is_left_alone(mcmcc, text):
    found = mcmcc.json("fit", mcmcc.write("m.model", text), "--seed", 1)
    assert "relabelling" not in found


def test_twin_modes_with_a_changed_derived_value_keep_their_proportions(mcmcc):
    text = """priors { a ~ lognormal(0, 1); b ~ lognormal(0, 1); ratio = a / b; }
        likelihood { 5 ~ normal(a + b, 0.1); 4 ~ normal(a * b, 0.1); }"""
    found = mcmcc.json("fit", mcmcc.write("m.model", text), "--seed", 1)
    assert "relabelling" not in found
    assert np.mean(np.array(mcmcc.draws("m.fit")["ratio"]) > 1) == pytest.approx(0.5, abs=0.05)


def test_compare_relabels_the_other_side(mcmcc):
    fit_free(mcmcc, "three by hand")
    options = (
        "--sampler",
        "nuts",
        "--warmup",
        200,
        "--init",
        mcmcc.write("i.json", {"m": [7, -3, 2]}),
    )
    assert "relabelling" not in fit_free(mcmcc, "three by hand", *options, out="nuts.fit")
    result = mcmcc.json("compare", "nuts.fit", "free.fit")
    assert result["relabelling"] == {"rule": "m[1] < m[2] < m[3]", "left_out": ["next"]}
    assert len(result["variables"]) == 12 and result["fits"][1]["unmatched"] == []
    assert "relabelled so that m[1] < m[2]" in mcmcc("compare", "free.fit", "nuts.fit").stdout


def test_compare_relabels_bare_draws_and_judges_them_afresh(mcmcc):
    fit_free(mcmcc, "two labelled")
    own = {k: np.array(v) for k, v in mcmcc.draws("free.fit").items() if not k.endswith("__")}
    swaps = np.arange(4)[:, None] % 2 == 1
    mixed = {k: np.where(swaps, 3 - v, v) if k[0] == "z" else v for k, v in own.items()}
    for name in "mw":
        pair = own[f"{name}.1"], own[f"{name}.2"]
        mixed[f"{name}.1"], mixed[f"{name}.2"] = np.where(swaps, pair[::-1], pair)
    save_csv(mcmcc.folder / "bare", mixed)
    assert mcmcc.json("summary", "bare", status=3)["problems"][0]["cause"] == "swapped_labels"
    result = mcmcc.json("compare", "free.fit", "bare")
    assert result["z_largest"] < 1e-6 and len(result["variables"]) == len(own)
    means = np.stack([mixed["m.1"], mixed["m.2"]], axis=-1)
    assert mcmcc.json("compare", save(mcmcc.folder / "a.nc", posterior={"m": means}), "free.fit")
    shifted = save(mcmcc.folder / "b.nc", posterior={"m": means + 0.1})
    assert not mcmcc.json("compare", shifted, "free.fit", status=3)["agree"]
    keyless = save(mcmcc.folder / "c.nc", posterior={"s": own["s"]})
    assert "lacks the columns" in mcmcc("compare", keyless, "free.fit").stderr

    path = mcmcc.folder / "free.fit/fit.json"
    record = json.loads(path.read_text())
    record["relabelling"]["groups"][0]["keys"] = 7
    path.write_text(json.dumps(record))
    assert "damaged" in mcmcc("compare", "free.fit", "bare", status=1).stderr


def test_threads_and_an_extension_change_no_draw(mcmcc):
    fit_free(mcmcc, "two labelled", "--threads", 4, "--draws", 300, status=None)
    fit_free(mcmcc, "two labelled", "--threads", 1, "--draws", 600, out="long.fit")
    assert mcmcc.json("resume", "free.fit", "--draws", 600)["relabelling"]["rule"] == "m[1] < m[2]"
    assert mcmcc.draws("free.fit") == mcmcc.draws("long.fit")


def test_the_other_commands_take_a_relabelled_fit(mcmcc):
    fit_free(mcmcc, "two labelled")
    assert "Relabelled each draw" in mcmcc("summary", "free.fit").stdout
    for words in "predict", "loo", "report --out r.html", "export --to netcdf --out e.nc":
        mcmcc(*words.split(), "free.fit")
    assert "so that m[1] &lt; m[2]" in (mcmcc.folder / "r.html").read_text()
    assert mcmcc.json("compare", "e.nc", "free.fit")["z_largest"] < 1e-6
