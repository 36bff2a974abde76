"""The functions of containers, and the multivariate densities, against NumPy and SciPy.

Each row of TABLE holds an expression of the variables in its prelude, and the same in Python. Its
elements are summed with unequal weights; the gradient of that sum is tested against differences of
Python's.
"""
# ruff: noqa: E501, F401

import itertools
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg as sl
from scipy import interpolate, sparse, special, stats

TABLE = Path(__file__).parents[1] / "reference" / "container_values.txt"
PRELUDE, *SECTIONS = TABLE.read_text().split("\n\n")


def variables(n, point):
    a, b, u, v, A, B, T = np.split(point, np.cumsum([1, 1, n, n, n * n, n * n]))
    A, B, T = A.reshape(n, n).T, B.reshape(n, n).T, T.reshape(n, n + 2).T
    S, R = A @ A.T + np.eye(n), B @ B.T + np.eye(n)
    made = {"S": S, "R": R, "L": np.linalg.cholesky(S), "X": np.array([u, v, u * v])}
    made |= {"s": np.exp(a[0]), "p": special.softmax(u), "x": u}
    return {"a": a[0], "b": b[0], "u": u, "v": v, "A": A, "B": B, "T": T} | made


def signed_qr(A, mode):
    Q, R = np.linalg.qr(A, mode)
    signs = np.ones(len(R))
    signs[: min(A.shape)] = np.sign(np.diag(R))
    return Q * signs, signs[:, None] * R


def distances(x, y):
    x, y = np.reshape(x, (len(x), 1, -1)), np.reshape(y, (1, len(y), -1))
    return np.sqrt(((x - y) ** 2).sum(-1))


def matern(r, order):
    r = np.sqrt(order) * r
    return (1 + r + (r**2 / 3 if order == 5 else 0)) * np.exp(-r)


def correlation(S):
    return S / np.sqrt(np.outer(np.diag(S), np.diag(S)))


def lkj(C, eta):
    """Equation 16 of Lewandowski, Kurowicka and Joe, which is in beta functions."""
    left = np.arange(1, len(C))
    shapes = eta + (left - 1) / 2
    constant = left * ((2 * eta - 2 + left) * np.log(2) + special.betaln(shapes, shapes))
    return (eta - 1) * np.linalg.slogdet(C)[1] - constant.sum()


def factor_jacobian(S):
    return len(S) * np.log(2) + np.arange(len(S), 0, -1) @ np.log(np.diag(np.linalg.cholesky(S)))


def hmm_paths(log_omega, Gamma, rho):
    """The log density, and each state's probability, by summing over every path."""
    states, steps = log_omega.shape
    shares = np.zeros_like(log_omega)
    for path in itertools.product(range(states), repeat=steps):
        moves = np.prod(Gamma[path[:-1], path[1:]])
        shares[path, range(steps)] += (
            rho[path[0]] * moves * np.exp(log_omega[path, range(steps)].sum())
        )
    return np.log(shares[:, 0].sum()), shares / shares[:, 0].sum()


def dlm(y, F, G, V, W, m0, C0):
    """All the outcomes together are normal."""
    steps = range(y.shape[1] + 1)
    power = np.linalg.matrix_power
    loadings = np.block(
        [[F.T @ power(G, max(t - s, 0)) * (s <= t) for s in steps] for t in steps[1:]]
    )
    shocks = sl.block_diag(C0, *[W] * y.shape[1])
    covariance = loadings @ shocks @ loadings.T + np.kron(np.eye(y.shape[1]), V)
    return mvn(y.T.ravel(), loadings[:, : len(m0)] @ m0, covariance)


def mvn(y, mean, covariance):
    return np.sum(stats.multivariate_normal.logpdf(y - mean, cov=covariance))


def splines(x, count):
    knots = np.pad(np.quantile(x, np.linspace(0, 1, count - 2)), 3, "edge")
    return interpolate.BSpline.design_matrix(x, knots, 3).toarray()


def table(text):
    return [tuple(side.strip() for side in row.split(" == ")) for row in text.strip().splitlines()]


CONTAINERS, ALGEBRA = map(table, SECTIONS)

# Small matrices are worked on in line, larger ones by kernels, and the largest in blocks.
CASES = [(3, *row) for row in CONTAINERS + ALGEBRA] + [(9, *row) for row in ALGEBRA]
CASES += [(53, "L", "L"), (53, "T * u + D * v", "T @ u + D @ v")]


@pytest.mark.parametrize("n, expression, answer", CASES, ids=[f"{n}: {e}" for n, e, _ in CASES])
def test_value_and_gradient(mcmcc, n, expression, answer):
    random = np.random.default_rng(n)
    data = {"n": n, "k": np.arange(n) * 2 % 4 + 1, "D": random.normal(size=(n + 2, n))}
    point = random.normal(size=2 + 4 * n + 3 * n * n) * 0.7

    def expected(at):
        values = np.ravel(eval(answer, globals() | data | variables(n, at)), "F")
        return values @ np.cos(np.arange(len(values)))

    model = f"""{PRELUDE}
      values = to_array_1d({{{expression}}});
      for (i in 1:size(values)) target += cos(i - 1) * values[i];
    }}"""
    data_file = {name: np.asarray(value).tolist() for name, value in data.items()}
    result = mcmcc.logp(model, point.tolist(), "--engine", "evaluator", data=data_file)
    assert result["lp"] == pytest.approx(expected(point), rel=1e-10, abs=1e-11)
    direction = random.normal(size=len(point))
    near, far = (
        expected(point + h * direction) - expected(point - h * direction) for h in (1e-4, 2e-4)
    )
    assert result["gradient"] @ direction == pytest.approx(
        (8 * near - far) / 12e-4, rel=1e-6, abs=1e-7
    )


def test_tied_eigenvalues_give_a_finite_gradient(mcmcc):
    model = """parameters { real a; } model {
      parts = eigendecompose_sym(a * identity_matrix(3));
      target += sum(diag_post_multiply(parts.1, log(parts.2)) * parts.1');
    }"""
    assert mcmcc.logp(model, [2])["gradient"] == pytest.approx([1.5])


@pytest.mark.parametrize(
    "expression, value, slope",
    [
        ("log_sum_exp(a, log_sum_exp(rep_vector(negative_infinity(), 3) + a))", 2, 1),
        ("log_mix([0, 1], [a, -2000])", -2000, 0),
        ("is_nan(log_mix([0.5, 0.5], [a, not_a_number()]))", 1, 0),
        ("determinant([[a, 1], [6, 3]])", 0, 3),
        ("sd([a, a]) + norm2([a - 2, 0])", 0, 0),
        ("sum(gp_matern32_cov({[a, 1]', [a, 1]'}, a, {a, a}))", 16, 16),
        ("dirichlet_lpdf([0, 1]' | [1, a]')", np.log(2), 0.5),
        ("determinant(none) + sum(inverse(none)) + sum(cholesky_decompose(none))", 1, 0),
        ("sum(eigenvalues_sym(none)) + sum(svd_U(thin)) + sum(qr_Q(thin))", 9, 0),
        ("sum(tcrossprod(thin)) + sum(thin * thin') + sum(matrix_exp(none))", 0, 0),
    ],
)
def test_a_degenerate_argument(mcmcc, expression, value, slope):
    model = f"""parameters {{ real a; }} model {{
      none = rep_matrix(a, 0, 0); thin = rep_matrix(a, 9, 0); target += {expression};
    }}"""
    result = mcmcc.logp(model, [2], "--engine", "evaluator")
    assert [result["lp"], *result["gradient"]] == pytest.approx([value, slope])


REFUSALS = table("""
cholesky_decompose([[1, a], [a, 1]]) == not positive definite
cholesky_decompose(add_diag(rep_matrix(a, 9, 9), -1)) == not positive definite
cholesky_decompose([[9, a], [1, 9]]) == element [2, 1] is 1 and [1, 2] is 2
inverse([[a, 1]]) == must be square, but it is 1 by 2
[[a, 1]] * [1, 2, 3]' == the left side has 2 columns, but the right side has 3 rows
singular_values([[a, 1 / 0]]) == must be finite
sort_asc([a, sqrt(-a)]) == element 2 is not a number
dot_product([a, 1], [1]) == the sizes must match, but they are 2 and 1
mean(rep_vector(a, 0)) == at least one element
head([a], -1) == must not be negative, but it is -1
to_matrix([a, 1, 1], 2, 2) == cannot be made from 3 elements
standardize([a, 2]) == the values must vary
bspline([1, 2, 3], 3) == at least 4 columns
dirichlet_lpdf([a, 1]' | [1, 1]') == it sums to 3
multi_normal_lpdf([a, 1]' | [1, 1]', [[1]]) == the matrix is 1 by 1, but the other side has size 2
wishart_lpdf([[a]] | -1, [[1]]) == degrees of freedom must be finite and above 0
""")


@pytest.mark.parametrize("expression, cause", REFUSALS)
def test_a_bad_argument_is_named(mcmcc, expression, cause):
    model = mcmcc.write("m.model", f"parameters {{ real a; }} model {{ target += {expression}; }}")
    done = mcmcc("logp", model, "--at", mcmcc.write("point.json", [2]), status=1)
    assert cause in done.stderr


def test_odd_statements_that_stan_allows(mcmcc):
    model = """
    parameters { real x; }
    model {
      tuple(real, real) t = (is_nan(t.2) * x, 3);
      if (x > 0) real a = x, b; else for (i in 1:2) int k = i;
      target += t.1 * t.2 + inc_beta(0, x, 0.3) + 5 * inc_beta(x, 0, 0.3);
    }"""
    result = mcmcc.logp(model, [2], name="m.stan")
    assert (result["lp"], result["gradient"]) == (7, [3])
    assert "'t' is read in its own initial value" in mcmcc("check", "m.stan").stderr
    assert "the model is empty" in mcmcc("check", mcmcc.write("m.stan", "// To do.")).stderr


def test_an_empty_container_takes_a_new_size_once(mcmcc):
    model = """
    transformed data { array[0] int at; if (1) at = append_array(at, {3, 1}); }
    parameters { vector[3] x; }
    model { vector[0] v; matrix[0, 2] M = [x']; v = x[at]; v[1] *= 2; target += sum(v) + M[1, 2]; %s }
    """
    assert mcmcc.logp(model % "", [1, 2, 3], name="m.stan")["gradient"] == [1, 1, 2]
    for more in ("v = x;", "vector[0] w; for (i in 1:2) w = x;"):
        done = mcmcc("logp", mcmcc.write("m.stan", model % more), "--at", "point.json", status=1)
        assert "the sizes differ" in done.stderr
