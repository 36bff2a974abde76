"""Change points and chains of states, against enumeration and the forward-backward algorithm."""

import itertools
import re

import numpy as np
import pytest
from scipy import special, stats

SUMMED = "were summed out"


def fit(mcmcc, text, data, draws=300):
    files = mcmcc.write("m.model", text), mcmcc.write("data.json", data)
    options = "--seed", 1, "--out", "m.fit", "--engine", "evaluator", "--sampler", "nuts"
    options += "--chains", 1, "--draws", draws, "--warmup", draws // 3
    return mcmcc.json("fit", *files, *options, status=None)


def assert_mean(found, name, expected):
    summary = found["variables"][name]
    if summary["sd"] == 0:
        assert summary["mean"] == pytest.approx(expected, abs=0.01), name
    else:
        assert abs(summary["mean"] - expected) < 4.5 * summary["mcse_mean"] + 0.005, name


def assert_lp_is_that_of_the_model(mcmcc, scalars, array, size):
    draw = {name: chains[0][-1] for name, chains in mcmcc.draws("m.fit").items()}
    point = {name: draw[name] for name in scalars}
    point[array] = (
        [int(draw[f"{array}.{k + 1}"]) for k in range(size)] if size else int(draw[array])
    )
    written = mcmcc.json("logp", "m.model", "data.json", "--at", mcmcc.write("at.json", point))
    assert draw["lp__"] == pytest.approx(written["lp_jacobian"])


DAYS = 600  # Too many to sum every day for every change point.
COUNTS = np.random.default_rng(3).poisson(np.where(np.arange(DAYS) < 400, 2, 2.8))
ORDER = np.random.default_rng(4).permutation(DAYS)
SPELLINGS = {
    "ternary": "shuffled ~ poisson(day <= k ? a : b);",
    "branch": "for (t in 1:N) { if (t > k) y[t] ~ poisson(b); else y[t] ~ poisson(a); }",
    "stored": "vector[N] r; for (t in 1:N) r[t] = k < t ? b : a; y ~ poisson(r);",
    "index": "r = [a, b]; for (t in 1:N) y[t] ~ poisson(r[1 + (t > k)]);",
    "loops": "for (t in 1:k) y[t] ~ poisson(a); for (t in k + 1:N) y[t] ~ poisson(b);",
    "slices": "y[1:k] ~ poisson(a); y[k + 1:N] ~ poisson(b);",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_change_point_is_summed_however_it_is_spelt(mcmcc, name):
    text = f"""data {{ int N; array[N] int y; array[N] int day; array[N] int shuffled; }}
        priors {{ k ~ discrete_range(1, N - 1); a ~ gamma(2, 1); b ~ gamma(2, 1); }}
        likelihood {{ {SPELLINGS[name]} }}"""
    columns = {"y": COUNTS, "day": ORDER + 1, "shuffled": COUNTS[ORDER]}
    found = fit(mcmcc, text, {"N": DAYS} | {key: v.tolist() for key, v in columns.items()})
    assert SUMMED in " ".join(found["notes"])
    k, early = np.arange(1, DAYS), np.cumsum(COUNTS)[:-1]
    shapes, rates = 2 + np.array([early, COUNTS.sum() - early]), 1 + np.array([k, DAYS - k])
    weights = special.softmax((special.gammaln(shapes) - shapes * np.log(rates)).sum(axis=0))
    for variable, values in zip("kab", [k, *(shapes / rates)], strict=True):
        assert_mean(found, variable, weights @ values)
    assert_lp_is_that_of_the_model(mcmcc, "ab", "k", 0)


def test_a_change_point_is_summed_beside_terms_that_it_does_not_reach(mcmcc):
    """A normal density has one in each row: its constant."""
    text = """data { int N; vector[N] y; }
        priors { k ~ discrete_range(1, N); a ~ normal(0, 1); b ~ exponential(1); }
        likelihood { for (t in 1:N) y[t] ~ normal(t < k ? a : 0, b); }"""
    found = fit(mcmcc, text, {"N": DAYS, "y": (COUNTS - 2.8).tolist()}, draws=12)
    assert SUMMED in " ".join(found["notes"])
    assert_lp_is_that_of_the_model(mcmcc, "ab", "k", 0)


def test_candidates_may_be_looked_up_in_a_padded_list(mcmcc):
    text = """data { vector[8] y; array[6] int cut; array[7] int pick; } parameters { real a; }
        model { vector[6] lp = rep_vector(0, 6);
          for (s in 1:6) for (t in 1:8) lp[s] += y[t] * (t < cut[pick[s]] ? a : a^2);
          target += log_sum_exp(lp); }"""
    y, cut = np.random.default_rng(7).normal(size=8), np.arange(2, 8)
    data = {"y": y.tolist(), "cut": cut.tolist(), "pick": [1, 2, 3, 4, 5, 6, 0]}
    files = mcmcc.write("m.stan", text), mcmcc.write("d.json", data)
    found = mcmcc.json("logp", *files, "--at", mcmcc.write("at.json", [0.5]))
    totals = np.where(np.arange(1, 9) < cut[:, None], 0.5, 0.25) @ y
    assert found["lp"] == pytest.approx(special.logsumexp(totals))


BY_HAND = """data { int N; vector[N] y; } parameters { real a; real b; }
    model { vector[N] lp = rep_vector(0, N);
      for (s in 1:N) for (t in 1:N)
        lp[s] = lp[s] + (t < s && y[t] > 1e5 ? negative_infinity()
                         : normal_lpdf(y[t] | t < s ? a : b, 1));
      target += log_sum_exp(lp); }"""


def test_a_sum_by_hand_keeps_its_digits_beside_huge_and_infinite_terms(mcmcc):
    """Each half is about -1e19 under the other's mean, so differences of sums would leave noise."""
    noise = np.random.default_rng(1).normal(size=60)
    y, a, b = noise + np.where(np.arange(60) < 25, 0, 1e9), 0.25, 1e9 + 0.5
    files = mcmcc.write("m.stan", BY_HAND), mcmcc.write("d.json", {"N": 60, "y": y.tolist()})
    found = mcmcc.json("logp", *files, "--at", mcmcc.write("at.json", [a, b]))
    expected = stats.norm.logpdf(y[:25], a).sum() + stats.norm.logpdf(y[25:], b).sum()
    assert found["lp"] == pytest.approx(expected, rel=1e-12)
    assert found["gradient"] == pytest.approx([(y[:25] - a).sum(), (y[25:] - b).sum()])
    after = mcmcc("emit", *files, "--ir", "prefix").stdout
    assert not any(line.startswith("    %") and "= for" in line for line in after.splitlines())


def test_two_change_points_among_many_rows_are_sampled(mcmcc):
    text = """data { array[150] int y; }
        priors { k[2] ~ discrete_range(1, 150); a ~ gamma(2, 1); }
        likelihood { for (t in 1:150) y[t] ~ poisson(a * (1 + (t > k[1]) + (t > k[2]))); }"""
    found = fit(mcmcc, text, {"y": COUNTS[:150].tolist()}, draws=12)
    assert "could not be summed out" in " ".join(found["notes"])


GRID = np.linspace(-1, 4, 51)
MOVES = np.array([[0.8, 0.2, 0], [0.1, 0.7, 0.2], [0.3, 0, 0.7]])


def test_a_hidden_markov_chain_matches_forward_and_backward(mcmcc):
    y = np.repeat([0, 1, 2, 0, 1], 8) * 1.5 + np.random.default_rng(2).normal(size=40)
    text = """data { vector[40] y; array[3] vector[3] moves; }
        priors { m ~ normal(1.5, 0.5); array[40] int z;
          z[1] ~ categorical([0.5, 0.5, 0]'); for (t in 2:40) z[t] ~ categorical(moves[z[t - 1]]); }
        likelihood { for (t in 1:40) y[t] ~ normal(m * (z[t] - 1), 1); }"""
    found = fit(mcmcc, text, {"y": y.tolist(), "moves": MOVES.tolist()})
    assert SUMMED in " ".join(found["notes"])
    seen = stats.norm.pdf(y[:, None, None], GRID[:, None] * np.arange(3))
    forward, backward = np.empty_like(seen), np.ones_like(seen)
    forward[0] = stats.norm.pdf(GRID, 1.5, 0.5)[:, None] * [1, 1, 0] * seen[0]
    for t in range(1, 40):
        forward[t] = forward[t - 1] @ MOVES * seen[t]
        backward[39 - t] = (backward[40 - t] * seen[40 - t]) @ MOVES.T
    joint = forward * backward / forward[-1].sum()
    assert_mean(found, "m", joint[0].sum(axis=1) @ GRID)
    for t in range(40):
        assert_mean(found, f"z.{t + 1}", joint[t].sum(axis=0) @ [1, 2, 3])
    draws = mcmcc.draws("m.fit")
    paths = np.array([np.ravel(draws[f"z.{t + 1}"]) for t in range(40)]).astype(int) - 1
    assert MOVES[paths[:-1], paths[1:]].min() > 0
    assert_lp_is_that_of_the_model(mcmcc, "m", "z", 40)


def test_trees_of_unequal_states_match_enumeration(mcmcc):
    parents, most = np.array([4, 4, 1, 0, 2, 2, 0, 7, 0]), np.array([1, 2, 1, 2, 1, 2, 1, 1, 2])
    y = np.random.default_rng(5).normal(1, 1.2, size=9)
    text = """data { vector[9] y; array[9] int parent; array[9] int most; }
        priors { m ~ normal(1.5, 0.5); z[9] ~ binomial(most, 0.4); }
        likelihood { for (i in 1:9) if (parent[i]) y[i] ~ normal(m * z[i] - z[parent[i]], 1); }"""
    found = fit(mcmcc, text, {"y": y.tolist(), "parent": parents.tolist(), "most": most.tolist()})
    assert SUMMED in " ".join(found["notes"])
    z = np.array(list(itertools.product(*[range(n + 1) for n in most])))
    terms = stats.norm.logpdf(y, GRID[:, None, None] * z - z[:, parents - 1]) * (parents > 0)
    prior = (
        stats.binom.logpmf(z, most, 0.4).sum(axis=1) + stats.norm.logpdf(GRID, 1.5, 0.5)[:, None]
    )
    weights = special.softmax(terms.sum(axis=2) + prior)
    assert_mean(found, "m", weights.sum(axis=1) @ GRID)
    for i, mean in enumerate(weights.sum(axis=0) @ z):
        assert_mean(found, f"z.{i + 1}", mean)
    assert_lp_is_that_of_the_model(mcmcc, "m", "z", 9)


def test_repeated_capture_histories_are_worked_out_once(mcmcc):
    text = """data { int N; array[N, 4] int y; } parameters { vector[4] stay; real seen; }
        transformed parameters { matrix[N, 4] phi = rep_matrix(inv_logit(stay)', N); }
        model { real p = inv_logit(seen);
          for (i in 1:N) { real alive = 1; real dead = 0;
            for (t in 1:4) { dead = y[i, t] ? 0 : dead + alive * (1 - phi[i, t]);
                             alive *= phi[i, t] * (y[i, t] ? p : 1 - p); }
            target += log(alive + dead); } }"""
    y = np.random.default_rng(6).integers(2, size=(300, 4))
    files = mcmcc.write("m.stan", text), mcmcc.write("d.json", {"N": 300, "y": y.tolist()})

    def density(x):
        phi, p = special.expit(x[:4]), special.expit(x[4])
        total = 0
        for lived in range(5):
            chance = phi[:lived].prod() * (1 - phi[lived] if lived < 4 else 1)
            total += chance * np.where(y, p, 1 - p)[:, :lived].prod(1) * ~y[:, lived:].any(1)
        return np.log(total).sum()

    x = np.array([0.3, -0.2, 1.1, 0.6, 0.4])
    found = mcmcc.json("logp", *files, "--at", mcmcc.write("at.json", x.tolist()))
    slopes = [(density(x + step) - density(x - step)) / 2e-6 for step in 1e-6 * np.eye(5)]
    assert found["lp"] == pytest.approx(density(x))
    assert found["gradient"] == pytest.approx(slopes, rel=1e-5)
    reduced = re.findall(r"(\d+) rows reduced to (\d+) distinct", mcmcc("check", *files).stdout)
    assert np.array(reduced, int).sum(0).tolist() == [300, 16]
