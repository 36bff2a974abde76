"""Searches through the data, loops that are too long for one C function, and small systems."""

import numpy as np
import pytest

from bench import families


def normal_density(error, covariance):
    spread = np.linalg.slogdet(2 * np.pi * covariance)[1]
    return -0.5 * (error @ np.linalg.solve(covariance, error) + spread)


def slopes(density, point):
    steps = 1e-6 * np.eye(len(point))
    return [(density(point + step) - density(point - step)) / 2e-6 for step in steps]


def panel_density(data, point):
    size = data["K"]
    common, own = point[: data["P"]], point[data["P"] :].reshape(-1, size)
    total, last = -0.5 * point @ point, None
    rows = zip(*(data[name] for name in ["subject", "gap", "seen", "which", "y"]), strict=True)
    for subject, gap, seen, which, y in rows:
        values = np.concatenate([common[:size] + own[subject - 1], common[size:]])
        forms = [values, np.logaddexp(0, values), -np.logaddexp(0, values) - 1]
        drift, diffusion, noise, level = matrices = np.zeros((4, size, size))
        for matrix, row, column, number, form in data["table"]:
            matrices[matrix - 1, row - 1, column - 1] = forms[form][number - 1]
        if subject != last:
            mean, covariance, last = np.zeros(size), np.eye(size), subject
        rates, modes = np.linalg.eig(drift)
        for step in np.minimum(gap - np.arange(gap), 1):
            move = (modes * np.exp(rates * step) @ np.linalg.inv(modes)).real
            mean = move @ mean
            covariance = move @ covariance @ move.T + diffusion @ diffusion.T * step
        pick = np.eye(size)[which[:seen] - 1]
        spread = pick @ (covariance + noise @ noise.T) @ pick.T
        error, gain = pick @ (y - mean - level[:, 0]), covariance @ pick.T @ np.linalg.inv(spread)
        total += normal_density(error, spread)
        mean, covariance = mean + gain @ error, covariance - gain @ pick @ covariance
    return total


@pytest.mark.once
def test_a_template_that_searches_its_table_gives_the_filter_in_both_engines(mcmcc, root):
    random = np.random.default_rng(1)
    data, size = families.panel(random, 30, states=3)
    point = random.uniform(-0.5, 0.5, size)
    given = {"N": 30} | {name: np.asarray(value).tolist() for name, value in data.items()}
    files = [root / "bench/models/panel.stan", mcmcc.write("data.json", given)]
    words = ["logp", *files, "--at", mcmcc.write("point.json", point.tolist()), "--engine"]
    found = mcmcc.json(*words, "evaluator")
    assert found["gradient"] == pytest.approx(
        slopes(lambda at: panel_density(data, at), point), rel=1e-6, abs=1e-6
    )
    assert "while" not in mcmcc("emit", *files, "--ir", "sift").stdout
    assert "if ((status = part_" in mcmcc("emit", *files).stdout
    native = mcmcc(*words, "native", "--json")
    assert not native.stderr and native.stdout == mcmcc(*words, "evaluator", "--json").stdout


def test_a_search_costs_only_what_it_finds(mcmcc):
    model = """data { int N; array[N] int g; } parameters { vector[100] u; }
        model {
          real total = 0;
          for (j in 1:100) for (i in 1:N) if (g[i] == j) total = tanh(total + u[j] / i);
          target += total;
        }"""
    groups = np.random.default_rng(2).permutation(200) % 100
    point = np.linspace(-1, 1, 100)

    def density(u):
        total = 0.0
        for i in np.argsort(groups, kind="stable"):
            total = np.tanh(total + u[groups[i]] / (i + 1))
        return total

    data = {"N": 200, "g": (groups + 1).tolist()}
    found = mcmcc.logp(model, point.tolist(), data=data, name="m.stan")
    assert found["lp"] == pytest.approx(density(point), rel=1e-12)
    assert found["gradient"] == pytest.approx(slopes(density, point), abs=1e-8)
    words = ["emit", "m.stan", "data.json", "--ir", "sift"]
    assert "for 200 " in mcmcc(*words, "--skip-passes", "sift").stdout
    assert "for 200 " not in mcmcc(*words).stdout


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5])
def test_a_small_system_is_solved_with_pivoting(mcmcc, size):
    model = f"""parameters {{ matrix[{size}, {size}] A; matrix[{size}, 2] B; }}
        model {{
          target += sum(sin(A \\ B)) + log_determinant(A)
                    + sum(cos(mdivide_left_spd(add_diag(crossprod(A), 1), B)));
        }}"""

    def density(point):
        a, b = point[: size**2].reshape(size, size).T, point[size**2 :].reshape(2, size).T
        ridge = np.linalg.solve(a.T @ a + np.eye(size), b)
        return np.sin(np.linalg.solve(a, b)).sum() + np.linalg.slogdet(a)[1] + np.cos(ridge).sum()

    # The large elements lie beside the diagonal, and the first pivot would be zero.
    a = np.random.default_rng(size).uniform(-0.3, 0.3, (size, size))
    np.fill_diagonal(a, 0)
    a += 2 * np.roll(np.eye(size), 1, axis=0)
    point = np.concatenate([a.T.ravel(), np.linspace(-1, 2, 2 * size)])
    found = mcmcc.logp(model, point.tolist(), name="m.stan")
    assert found["lp"] == pytest.approx(density(point), rel=1e-12)
    assert found["gradient"] == pytest.approx(slopes(density, point), abs=1e-7)


def test_a_small_singular_matrix_has_a_log_determinant_of_minus_infinity(mcmcc):
    model = """parameters { real x; }
        model {
          target += log_determinant([[0, x, 2], [0, 3, x], [0, 1, 1]]) == negative_infinity();
        }"""
    assert mcmcc.logp(model, [0.5], name="m.stan")["lp"] == 1


def test_a_small_solution_is_seen_to_be_linear_in_its_right_side(mcmcc):
    model = """parameters { real<lower=0> s; real<lower=-1, upper=1> r; array[50] vector[2] x; }
        model {
          matrix[2, 2] A = s * [[1, r], [0.3 * r, 1]];
          s ~ lognormal(0, 1);
          for (n in 1:50) target += -0.5 * dot_self(A \\ x[n]) - log_determinant(A);
        }"""
    assert "latent Gaussian block: x" in mcmcc("check", mcmcc.write("m.stan", model)).stdout
