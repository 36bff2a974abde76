"""Complex numbers: their functions against NumPy, and their way through data and draws.

Each row of TABLE holds an expression and the same in Python. Its elements are summed with unequal
weights, and the gradient of that sum is tested against differences of Python's. The first section
has the functions of z alone, the second the rest of Stan's, and the third our own conventions.
"""

from pathlib import Path

import numpy as np
import pytest
import scipy.linalg as sl

TABLE = Path(__file__).parents[1] / "reference" / "complex_values.txt"
OF_Z, OF_MANY, OUR_OWN = (
    [tuple(line.split(" | ")) for line in section.splitlines()]
    for section in TABLE.read_text().split("\n\n")
)
PRELUDE = """
functions {
  real score(complex_matrix Z) {
    real total = 0;
    for (j in 1:cols(Z))
      for (i in 1:rows(Z))
        total += sin(i + 2.0 * j) * get_real(Z[i, j]) + cos(3.0 * i + j) * get_imag(Z[i, j]);
    return total;
  }
  real score(complex z) { return score([[z]]); }
  real score(complex_vector z) { return score(to_matrix(z)); }
  real score(complex_row_vector z) { return score(z'); }
  real score(array[] complex z) { return score(to_vector(z)); }
}
data { int n; }
parameters {
  complex z, w;
  complex_vector[n] u, v;
  complex_row_vector[n] r;
  complex_matrix[n, n] A, B;
  complex_matrix[n + 2, n] T;
  real x;
  vector[n] y;
  matrix[n, n] M;
}
"""
ON_CUTS = [complex(a, b) for a in (-2, -0.5, 0.5, 2) for b in (0.0, -0.0)]
ON_CUTS += [complex(z.imag, z.real) for z in ON_CUTS]


def random_point(n):
    return np.random.default_rng(n).normal(size=5 + 11 * n + 7 * n * n)


def variables(n, point):
    pairs, x, y, M = np.split(point, np.cumsum([len(point) - 1 - n - n * n, 1, n]))
    z, w, u, v, r, A, B, T = np.split(pairs.view(complex), np.cumsum([1, 1, n, n, n, n * n, n * n]))
    matrices = {name: X.reshape(n, -1).T for name, X in zip("ABTM", (A, B, T, M), strict=True)}
    return {"z": z[0], "w": w[0], "u": u, "v": v, "r": r, "x": x[0], "y": y} | matrices


def hermitian(A):
    return np.tril(A, -1) + np.tril(A, -1).conj().T + np.diag(A.diagonal().real)


def by_size(A):
    values, vectors = np.linalg.eig(A)
    return values[np.argsort(abs(values))], vectors[:, np.argsort(abs(values))]


def turned(V):
    return V * abs(V[0]) / V[0]


def score(python, values):
    names = {"np": np, "sl": sl, "hermitian": hermitian, "by_size": by_size, "turned": turned}
    Z = np.atleast_1d(np.array(eval(python, names, values), complex))
    Z = Z.reshape(len(Z), -1)
    i, j = np.indices(Z.shape) + 1
    return (np.sin(i + 2 * j) * Z.real + np.cos(3 * i + j) * Z.imag).sum()


def logp(mcmcc, program, point, *options, data=None):
    result = mcmcc.logp(program, point, *options, data=data, name="m.stan")
    return result["lp"], result["gradient"]


def assert_matches(mcmcc, stan, python, n, *options):
    point = random_point(n)
    program = PRELUDE + f"model {{ target += score({stan}); }}"
    value, gradient = logp(mcmcc, program, point.tolist(), *options, data={"n": n})
    assert value == pytest.approx(score(python, variables(n, point)), rel=1e-10, abs=1e-11)
    for step in 1e-6 * np.random.default_rng(1).normal(size=(3, len(point))):
        above, below = (score(python, variables(n, point + each)) for each in (step, -step))
        assert np.dot(gradient, step) == pytest.approx((above - below) / 2, rel=2e-6, abs=1e-12)


@pytest.mark.parametrize(("stan", "python"), OF_Z + OF_MANY + OUR_OWN, ids=lambda text: text[:30])
def test_value_and_gradient(mcmcc, stan, python):
    assert_matches(mcmcc, stan, python, 3)


def test_larger_matrices_go_through_kernels(mcmcc):
    rows = [row for row in OF_MANY if any(part in row[0] for part in ("* A", "/ A", "eig", "svd"))]
    rows += OUR_OWN[2:3]
    for stan, python in rows:
        assert_matches(mcmcc, stan, python, 9)


@pytest.mark.parametrize(("stan", "python"), OF_Z, ids=lambda text: text[:30])
def test_the_sign_of_zero_chooses_the_side_of_a_cut(mcmcc, stan, python):
    program = PRELUDE.split("data {")[0] + (
        f"parameters {{ array[{len(ON_CUTS)}] complex all; }}\n"
        f"model {{ int k = 0; for (z in all) {{ k += 1; target += sqrt(k) * score({stan}); }} }}"
    )
    point = np.array(ON_CUTS).view(float)
    value, gradient = logp(mcmcc, program, point.tolist())
    weights = np.sqrt(np.arange(len(ON_CUTS)) + 1)
    assert value == pytest.approx(weights @ [score(python, {"z": z}) for z in ON_CUTS], abs=1e-11)
    # Along its axis, a point stays on its side.
    for k, z in enumerate(ON_CUTS):
        step = np.array([z.real != 0, z.imag != 0]) * 1e-6
        above, below = (
            score(python, {"z": complex(*(point[2 * k : 2 * k + 2] * (1 + each)))})
            for each in (step, -step)
        )
        slope = np.dot(gradient[2 * k : 2 * k + 2], [z.real, z.imag]) / weights[k]
        assert slope == pytest.approx((above - below) / 2e-6, abs=1e-7)


@pytest.mark.parametrize("n", [0, 1, 2, 31, 37, 360, 2 * 1009])
def test_fourier_transforms_of_any_length(mcmcc, n):
    program = """
    data { int n; complex_vector[n] c; }
    parameters { complex_vector[n] u; real x; }
    model { target += get_real(sum(c .* (fft(u) + inv_fft(u)))) + x; }"""
    c, u = np.random.default_rng(n).normal(size=(2, n, 2))
    data = {"n": n, "c": c.tolist()}
    value, gradient = logp(mcmcc, program, [*u.ravel(), 0], data=data)
    slopes = np.fft.fft(c @ [1, 1j]) + np.fft.ifft(c @ [1, 1j]) if n else np.zeros(0, complex)
    assert value == pytest.approx((slopes @ (u @ [1, 1j])).real, rel=1e-11)
    np.testing.assert_allclose(gradient[:-1], slopes.conj().view(float), atol=1e-11)


def test_both_engines_give_the_same_bits(mcmcc):
    terms = "".join(f"target += score({stan});" for stan in ("sqrt(u .* fft(v)) / z", "A * u"))
    evaluated, native = (
        logp(mcmcc, PRELUDE + f"model {{ {terms} }}", list(random_point(9)), *how, data={"n": 9})
        for how in (["--engine", "evaluator"], ["--engine", "native"])
    )
    assert evaluated == native


NESTED = """
functions {
  real round_lpdf(complex z, complex m) { return -norm(z - m); }
  complex power(complex z, int n) { return n == 0 ? 1 : z * power(z, n - 1); }
}
data { complex_matrix[2, 2] C; array[2] tuple(real, array[2] complex) t; }
parameters { array[2] tuple(complex, real) p; }
model { for (i in 1:2) { p[i].1 ~ round(t[i].2[2]); p[i].2 ~ std_normal(); } }
generated quantities { complex_matrix[2, 2] D = C; complex cube = power(p[1].1, 3 * (p[1].2 < 9)); }
"""
NESTED_DATA = {
    "C": [[[1, 2], [3, 4]], [[5, 6], [7, 8]]],
    "t": [{"1": 0, "2": [[0, 0], [1, 2]]}, {"1": 0, "2": [[0, 0], [3, 4]]}],
}


def test_data_points_and_draws_are_spelt_as_in_cmdstan(mcmcc):
    point = {"p": [{"1": [2, 4], "2": 0}, {"1": [0, 0], "2": 1}]}
    assert logp(mcmcc, NESTED, point, data=NESTED_DATA)[1] == [-2, -4, 0, 6, 8, -1]
    fitted = mcmcc("fit", "m.stan", "data.json", "--seed", 1, "--out", "m.fit").stdout
    assert "D[2, 1, imag]" in fitted and "p[2]:1[real]" in fitted
    draws = {name: np.array(chains) for name, chains in mcmcc.draws("m.fit").items()}
    names = (
        "p.1:1.real p.1:1.imag p.1:2 p.2:1.real p.2:1.imag p.2:2 D.1.1.real D.1.1.imag D.2.1.real"
    )
    assert list(draws)[7:16] == names.split()
    assert [each[0, 0] for name, each in draws.items() if "D." in name] == [1, 2, 5, 6, 3, 4, 7, 8]
    z = draws["p.1:1.real"] + 1j * draws["p.1:1.imag"]
    np.testing.assert_allclose(draws["cube.real"] + 1j * draws["cube.imag"], z**3)
    assert "D[2, 1, imag]" in mcmcc("summary", "m.fit/chain-1.csv", status=None).stdout
    assert "must be a variable of ints or reals" in mcmcc("predict", "m.fit", status=1).stderr


def test_a_complex_number_is_a_pair(mcmcc):
    model = mcmcc.write("m.stan", "data { complex_vector[2] z; }")
    error = mcmcc("check", model, mcmcc.write("d.json", {"z": [[1], [2]]}), status=1).stderr
    assert "A complex number is a pair" in error


def test_new_rows_are_predicted_through_complex_arithmetic(mcmcc):
    model = """
    data { column real t; column real y; }
    priors { a ~ normal(0, 3); b ~ normal(0, 3); }
    likelihood {
      wave = t < 50 ? to_complex(a, b) * exp(1i * t) : 0;
      y ~ normal(get_real(wave), 0.01);
    }"""
    table = "t,y\n" + "".join(f"{t},{2 * np.cos(t + 1)}\n" for t in range(20))
    files = mcmcc.write("m.model", model), mcmcc.write("d.csv", table)
    mcmcc("fit", *files, "--seed", 1, "--out", "m.fit")
    rows = mcmcc("predict", "m.fit", mcmcc.write("new.csv", "t\n0.5\n30\n60\n")).stdout.split()
    means = [float(row.split(",")[1]) for row in rows[1:]]
    assert means == pytest.approx([2 * np.cos(1.5), 2 * np.cos(31), 0], abs=0.002)
    assert "complex" in mcmcc("export", "m.fit", "--to", "pymc", status=1).stderr
