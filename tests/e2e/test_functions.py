"""The functions of containers, and the multivariate densities, against NumPy and SciPy.

Each row holds an expression of the variables in PRELUDE, and the same in Python. Its elements are
summed with unequal weights; the gradient of that sum is tested against differences of Python's.
"""
# ruff: noqa: E501, F401

import itertools

import numpy as np
import pytest
import scipy.linalg as sl
from scipy import interpolate, sparse, special, stats

PRELUDE = """
data { int n; array[n] int k; matrix[n + 2, n] D; }
parameters {
  real a; real b; vector[n] u; vector[n] v; matrix[n, n] A; matrix[n, n] B; matrix[n + 2, n] T;
}
model {
  real s = exp(a);
  matrix[n, n] S = A * A' + identity_matrix(n);
  matrix[n, n] R = B * B' + identity_matrix(n);
  matrix[n, n] L = cholesky_decompose(S);
  vector[n] p = softmax(u);
  array[n] real x = to_array_1d(u);
  array[3] vector[n] X = {u, v, u .* v};
"""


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


CONTAINERS = table("""
[sum(u), sum(A), sum(x), sum(k), prod(u), prod(k)] == [sum(u), A.sum(), sum(x), sum(k), u.prod(), k.prod()]
[min(u), max(T), min(k), max(k)] == [min(u), T.max(), min(k), max(k)]
[mean(T), variance(u), sd(A), sd({a})] == [T.mean(), u.var(ddof=1), A.std(ddof=1), 0]
[log_sum_exp(T), log_sum_exp({a, b})] == [special.logsumexp(T), np.logaddexp(a, b)]
log_sum_exp(1000 + u) - 1000 == special.logsumexp(u)
append_row(softmax(v), log_softmax(v)) == [*special.softmax(v), *special.log_softmax(v)]
log_mix(p, v) == special.logsumexp(v, b=p)
log_mix(p, X) == special.logsumexp(X, b=p, axis=1).sum()
append_array(cumulative_sum(x), cumulative_sum(k)) == [*u.cumsum(), *k.cumsum()]
[dot_product(u', v), dot_self(u), norm1(x), norm2(u)] == [u @ v, u @ u, sum(abs(u)), sl.norm(u)]
[distance(u, v'), squared_distance(u, v)] == [sl.norm(u - v), sl.norm(u - v) ** 2]
columns_dot_product(A, B) + columns_dot_self(T) == (A * B).sum(0) + (T * T).sum(0)
rows_dot_product(A, B) + rows_dot_self(u) == (A * B).sum(1) + u * u
rep_array(u, 2, 3) == np.tile(u, 6)
rep_array(a, 1, 2, 3) == [a] * 6
rep_matrix(u, 2) + rep_matrix([a, b], n) + rep_matrix(a, n, 2) == u[:, None] + [2 * a, a + b]
one_hot_vector(n, 2) + zeros_vector(n) + uniform_simplex(n) == np.eye(n)[1] + 1 / n
append_col(linspaced_row_vector(4, -1, 5), linspaced_row_vector(1, 0, 9)) == [-1, 1, 3, 5, 9]
append_array(linspaced_int_array(4, 1, 8), linspaced_int_array(5, 2, 3)) == [1, 3, 5, 7, 2, 2, 2, 3, 3]
append_array(X, {u}) == np.append(X, u)
append_array(X[1:0], X) == X.ravel()
append_row(a, append_row(append_row(u, v), b)) == [a, *u, *v, b]
append_row(append_row(T, u'), append_row(v', A)) == np.vstack([T, u, v, A])
append_col(append_col(u, v), append_col(u, A)) == np.column_stack([u, v, u, A])
append_col(a, append_col(u', b)) == [a, *u, b]
to_matrix(T, n, n + 2) == T.reshape(n, n + 2, order="F")
to_matrix(T, n, n + 2, 0) == T.ravel("F").reshape(n, n + 2)
to_matrix(to_array_2d(T)) + to_row_vector(T)[2] == T + T[1, 0]
to_matrix({u', v'}) == np.array([u, v])
head(u, 2) + tail(v, 2) + segment(u, 2, 2) + reverse(v)[1:2] == u[:2] + v[-2:] + u[1:3] + v[:-3:-1]
col(A, 2) + row(T, 3)' + diagonal(T) == A[:, 1] + T[2] + np.diag(T)
sub_col(T, 2, 3, 2) + sub_row(T, 1, 2, 2)' == T[1:3, 2] + T[0, 1:3]
block(T, 2, 1, 3, 2) == T[1:4, :2]
symmetrize_from_lower_tri(A) + diag_matrix(u) == np.tril(A) + np.tril(A, -1).T + np.diag(u)
sort_asc(u) - sort_desc(v) == np.sort(u) + np.sort(-v)
append_array(sort_indices_desc(u), sort_indices_asc(k)) == [*np.argsort(-u) + 1, *np.argsort(k, kind="stable") + 1]
append_array(sort_desc(k), {rank(u, 2)}) == [*np.sort(k)[::-1], sum(u < u[1])]
append_array(quantile(D[:, 1], {0, 0.3, 1}), {quantile(D[2], 0.9)}) == [*np.quantile(D[:, 0], [0, 0.3, 1]), np.quantile(D[1], 0.9)]
add(A, a) + subtract(b, B) + elt_multiply(A, B) + elt_divide(A, s) == A + a + b - B + A * B + A / s
multiply(a, u) + divide(v, s) + minus(u) + plus(v) + divide(7, 2) == a * u + v / s - u + v + 3
standardize(u) == stats.zscore(u, ddof=1)
standardize(D) == stats.zscore(D, ddof=1)
bspline(to_vector(D), 7) == splines(D.ravel("F"), 7)
bspline(k, 4) == splines(k, 4)
gp_exp_quad_cov(x, s, 2 * s) == s**2 * np.exp(-distances(x, x) ** 2 / (8 * s**2))
gp_exp_quad_cov(X, {u}, s, exp(x)) == s**2 * np.exp(-distances(X / np.exp(x), [u / np.exp(x)]) ** 2 / 2)
gp_exponential_cov(X, s, exp(x)) == s**2 * np.exp(-distances(X / np.exp(x), X / np.exp(x)))
gp_exponential_cov(x, {a, b}, s, 2) == s**2 * np.exp(-distances(x, [a, b]) / 2)
gp_matern32_cov(X, 2, s) + gp_matern32_cov(X, X, 1, s) == 5 * matern(distances(X, X) / s, 3)
gp_matern52_cov(x, 2, s) + gp_matern52_cov(x, x, 1, s) == 5 * matern(distances(x, x) / s, 5)
gp_periodic_cov(x, 2, s, 3) + gp_periodic_cov(x, x, 1, s, 3) == 5 * np.exp(-2 * (np.sin(np.pi * distances(x, x) / 3) / s) ** 2)
gp_dot_prod_cov(X, s) + gp_dot_prod_cov({a, b, s}, x[1:3], 0) == s**2 + X @ X.T + np.outer([a, b, s], x[:3])
csr_matrix_times_vector(2, n, [a, b, s]', {3, 1, 2}, {1, 2, 4}, u) == [a * u[2], b * u[0] + s * u[1]]
csr_to_dense_matrix(3, 2, [a, b]', {2, 1}, {1, 2, 2, 3}) == np.array([[0, a], [0, 0], [b, 0]])
csr_extract_w(fmax(D, 0)) == sparse.csr_array(np.fmax(D, 0)).data
csr_extract_v(fmax(D, 0)) == sparse.csr_array(np.fmax(D, 0)).indices + 1
csr_extract_u(fmax(D, 0)) == sparse.csr_array(np.fmax(D, 0)).indptr + 1
hmm_marginal(T', [p', softmax(v)', reverse(p)'], p) == hmm_paths(T.T, np.array([p, special.softmax(v), p[::-1]]), p)[0]
hmm_marginal(A[{1, 2, 3, 1, 2}] + T, rep_matrix(softmax(T[:, 1])', 5), softmax(T[:, 2])) == hmm_paths(A[[0, 1, 2, 0, 1]] + T, np.tile(special.softmax(T[:, 0]), (5, 1)), special.softmax(T[:, 1]))[0]
hmm_hidden_state_prob(D', [[0.2, 0.8, 0], [0, 0.5, 0.5], [0, 0, 1]], [1, 0, 0]') == hmm_paths(D.T, np.array([[0.2, 0.8, 0], [0, 0.5, 0.5], [0, 0, 1]]), [1, 0, 0])[1]
gaussian_dlm_obs_lpdf(A[1:2] | B[:, 1:2], A / 2, R[1:2, 1:2], S, u, R) == dlm(A[:2], B[:, :2], A / 2, R[:2, :2], S, u, R)
gaussian_dlm_obs_lpdf(T' | B, A / 2, p, S, u, R) == dlm(T.T, B, A / 2, np.diag(p), S, u, R)
dirichlet_lpdf({p, reverse(p)} | exp(v)) == sum(stats.dirichlet.logpdf(np.c_[p, p[::-1]], np.exp(v)))
multinomial_lpmf(k | p) + multinomial_logit_lpmf(k | u) == 2 * stats.multinomial.logpmf(k, sum(k), p)
multinomial_lpmf({2, 0, 1} | [p[1], 0, 1 - p[1]]') == np.log(3 * p[0] ** 2 * (1 - p[0]))
dirichlet_multinomial_lpmf(k | exp(v)) == stats.dirichlet_multinomial.logpmf(k, np.exp(v), sum(k))
""")

ALGEBRA = table("""
T * u + D * v == T @ u + D @ v
u' * T' + v' * D' == T @ u + D @ v
T * A + D * B + T * D[1:n] == T @ A + D @ B + T @ D[:n]
u * v' + A * A + u' * v == np.outer(u, v) + A @ A + u @ v
T[:, 1:0] * A[1:0] == 0 * T
T[1:1] * A[:, 1:1] == T[0] @ A[:, 0]
tcrossprod(T) == T @ T.T
crossprod(T) + multiply_lower_tri_self_transpose(T') == T.T @ T + np.tril(T.T) @ np.tril(T.T).T
diag_pre_multiply(u, A) + diag_post_multiply(B, v') == np.diag(u) @ A + B @ np.diag(v)
add_diag(A, u) + add_diag(quad_form_diag(B, v), a) == A + np.diag(u + a) + B * np.outer(v, v)
quad_form(A, T') + quad_form_sym(S, T') == T @ (A + S) @ T.T
[quad_form(A, u), quad_form_sym(S, u), trace_quad_form(A, u)] == [u @ A @ u, u @ S @ u, u @ A @ u]
[trace(A), trace_dot(T, D'), trace_quad_form(A, B)] == [np.trace(M) for M in (A, T @ D.T, B.T @ A @ B)]
trace_gen_quad_form(A[1:2, 1:2], B, S[:, 1:2]) == np.trace(A[:2, :2] @ S[:2] @ B @ S[:, :2])
matrix_power(A / 2, 5) + matrix_power(A, 0) == np.linalg.matrix_power(A / 2, 5) + np.eye(n)
matrix_exp(A / 20) + matrix_exp(3 * (B - B')) == sl.expm(A / 20) + sl.expm(3 * (B - B.T))
matrix_exp_multiply(A, B) + scale_matrix_exp_multiply(a, A, B) == (sl.expm(A) + sl.expm(a * A)) @ B
L == L
mdivide_left_tri_low(S, T') == sl.solve(np.tril(S), T.T)
mdivide_left_tri_low(S, u) + mdivide_right_tri_low(v', R)' == sl.solve(np.tril(S), u) + sl.solve(np.triu(R), v)
mdivide_right_tri_low(T, S) == T @ sl.inv(np.tril(S))
mdivide_left_spd(S, A) + mdivide_right_spd(B, R) == sl.inv(S) @ A + B @ sl.inv(R)
mdivide_left_spd(S, u) + mdivide_right_spd(v', S)' == sl.solve(S, u + v)
mdivide_left(A + R, T') + (T / (B + S))' == sl.solve(A + R, T.T) + (T @ sl.inv(B + S)).T
(A + R) \\ u + (v' / (A + R))' == sl.solve(A + R, u) + v @ sl.inv(A + R)
inverse(A + R) + inverse_spd(R) + chol2inv(L) == sl.inv(A + R) + sl.inv(R) + sl.inv(S)
generalized_inverse(T) + generalized_inverse(T')' == 2 * sl.pinv(T)
generalized_inverse(T[:, 1:2] * A[1:2]) == sl.pinv(T[:, :2] @ A[:2], rtol=1e-10)
[determinant(A), log_determinant(B)] == [sl.det(A), np.linalg.slogdet(B)[1]]
log_determinant_spd(S) == np.linalg.slogdet(S)[1]
eigenvalues_sym(S) == sl.eigvalsh(S)
square(eigenvectors_sym(S)) == sl.eigh(S)[1] ** 2
append_row(qr_thin_Q(T), qr_thin_R(T)) == np.vstack(signed_qr(T, "reduced"))
append_col(qr_thin_Q(T'), qr_thin_R(T')) == np.hstack(signed_qr(T.T, "reduced"))
append_col(qr(T).1, qr(T).2) == np.hstack(signed_qr(T, "complete"))
append_col(qr_Q(T'), qr_R(T')) == np.hstack(signed_qr(T.T, "complete"))
singular_values(T) == sl.svdvals(T)
square(append_row(svd_U(T), svd_V(T))) == np.vstack([sl.svd(T)[0][:, :n], sl.svd(T)[2].T]) ** 2
svd(T').1 * svd(T').3' == sl.polar(T.T)[0]
multi_normal_lpdf(u | v, S) + multi_normal_lpdf(X | v', R) == mvn(u, v, S) + mvn(X, v, R)
multi_normal_lpdf(u | X, crossprod(D)) == mvn(u, X, D.T @ D)
multi_normal_cholesky_lpdf(X | reverse(X), L) == mvn(X, X[::-1], S)
multi_normal_prec_lpdf({u', v'} | p, S) == mvn(X[:2], p, sl.inv(S))
multi_student_t_lpdf(X | s, p, S) == sum(stats.multivariate_t.logpdf(X, p, S, s))
multi_student_t_cholesky_lpdf(u | 4, v, L) == stats.multivariate_t.logpdf(u, v, S, 4)
multi_gp_lpdf(B[1:2] | S, [s, 2]') == mvn(B[0], 0, S / s) + mvn(B[1], 0, S / 2)
multi_gp_cholesky_lpdf(B[1:2] | L, [s, 2]') == mvn(B[0], 0, S / s) + mvn(B[1], 0, S / 2)
wishart_lpdf(R | n + s, S) == stats.wishart.logpdf(R, n + s, S)
inv_wishart_lpdf(R | n + s, S) == stats.invwishart.logpdf(R, n + s, S)
wishart_cholesky_lpdf(L | n + s, cholesky_decompose(R)) == stats.wishart.logpdf(S, n + s, R) + factor_jacobian(S)
inv_wishart_cholesky_lpdf(L | n + s, cholesky_decompose(R)) == stats.invwishart.logpdf(S, n + s, R) + factor_jacobian(S)
lkj_corr_lpdf(quad_form_diag(S, inv_sqrt(diagonal(S))) | s) == lkj(correlation(S), s)
lkj_corr_cholesky_lpdf(diag_pre_multiply(inv_sqrt(diagonal(S)), L) | s) == lkj(correlation(S), s) + np.arange(n)[::-1] @ np.log(np.diag(L) / np.sqrt(np.diag(S)))
lkj_cov_lpdf(S | u, p, s) == lkj(correlation(S), s) + sum(stats.lognorm.logpdf(np.sqrt(np.diag(S)), p, scale=np.exp(u)))
""")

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
