"""Constraint transforms: Jacobians, inverses and gradients, and the tests of declared types."""

import numpy as np
import pytest

ALL = "to_array_1d(x)"
BELOW = "{x[2, 1], x[3, 1], x[4, 1], x[3, 2], x[4, 2], x[4, 3]}"
FACTOR = "append_array(to_array_1d(diagonal(x)), " + BELOW + ")"

# A declaration, its number of unconstrained values, and as many coordinates that fix its value.
TYPES = [
    ("vector<lower=2>[2]", 2, ALL),
    ("vector<upper=-1>[2]", 2, ALL),
    ("vector<lower=-1, upper=3>[2]", 2, ALL),
    (
        "vector<lower=[negative_infinity(), negative_infinity(), 1]', upper=[1 / 0, 2, 1 / 0]'>[3]",
        3,
        ALL,
    ),
    ("vector<offset=1, multiplier=3>[2]", 2, ALL),
    ("ordered[3]", 3, ALL),
    ("positive_ordered[3]", 3, ALL),
    ("simplex[4]", 3, "x[1:3]"),
    ("column_stochastic_matrix[3, 2]", 4, "to_vector(x[1:2])"),
    ("row_stochastic_matrix[2, 3]", 4, "to_vector(x[:, 1:2])"),
    ("cholesky_factor_corr[4]", 6, BELOW),
    ("corr_matrix[4]", 6, BELOW),
    ("cholesky_factor_cov[4, 3]", 9, FACTOR),
    ("cov_matrix[4]", 10, FACTOR),
]


def logp(mcmcc, declaration, body, point):
    model = f"parameters {{ {declaration} x; }} model {{ {body} }}"
    return mcmcc.logp(model, list(point), "--engine", "evaluator")


@pytest.mark.parametrize("declaration, count, coordinates", TYPES)
def test_the_jacobian_is_that_of_the_transform(mcmcc, declaration, count, coordinates):
    random = np.random.default_rng(count)
    point, direction = random.normal(size=(2, count))
    alone = logp(mcmcc, declaration, "", point)
    rows = [
        logp(mcmcc, declaration, f"target += ({coordinates})[{i + 1}];", point)["gradient"]
        for i in range(count)
    ]
    slopes = np.array(rows) - alone["gradient"]
    assert alone["lp_jacobian"] == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-9)

    body = f"target += sum(sin({coordinates}));"
    ahead, behind = (logp(mcmcc, declaration, body, point + h * direction) for h in (1e-6, -1e-6))
    slope = (ahead["lp_jacobian"] - behind["lp_jacobian"]) / 2e-6
    assert logp(mcmcc, declaration, body, point)["gradient"] @ direction == pytest.approx(
        slope, 1e-6
    )


@pytest.mark.parametrize(
    "stem, free, sizes, more",
    [
        ("lower_bound", "x", "", ", 2"),
        ("upper_bound", "x", "", ", 2"),
        ("lower_upper_bound", "x", "", ", -1, 2"),
        ("offset_multiplier", "x", "", ", -1, 2"),
        ("ordered", "x", "", ""),
        ("positive_ordered", "x", "", ""),
        ("simplex", "x", "", ""),
        ("sum_to_zero", "x", "", ""),
        ("sum_to_zero", "to_matrix(x, 2, 3)", "", ""),
        ("stochastic_row", "to_matrix(x, 2, 3)", "", ""),
        ("stochastic_column", "to_matrix(x, 2, 3)", "", ""),
        ("cholesky_factor_corr", "x", ", 4", ""),
        ("corr_matrix", "x", ", 4", ""),
        ("cholesky_factor_cov", "x[1:5]", ", 3, 2", ""),
        ("cov_matrix", "x", ", 3", ""),
    ],
)
def test_unconstraining_undoes_constraining(mcmcc, stem, free, sizes, more):
    back = f"{stem}_unconstrain({stem}_constrain({free}{sizes}{more}){more})"
    body = f"target += sum(abs({back} - {free}));"
    assert logp(mcmcc, "vector[6]", body, [0.3, -1.2, 0.8, 2, -0.4, 0.1])["lp"] < 1e-12


def test_a_transform_takes_an_array(mcmcc):
    model = """parameters { array[2] vector[3] y; }
    transformed parameters { array[2] matrix[2, 2] x = cov_matrix_jacobian(y, 2); }
    model { target += cov_matrix_unconstrain(x)[2, 2]; }"""
    result = mcmcc.logp(model, [0.1, 0.2, 0.3, 0.4, 0.5, 0.6], name="m.stan")
    assert result["gradient"] == pytest.approx([3, 0, 2, 3, 1, 2])


def test_a_sum_to_zero_matrix_keeps_lengths(mcmcc):
    body = "target += sum(square(x)) + norm1([1, 1, 1] * x) + norm1(x * ones_vector(4));"
    result = logp(mcmcc, "sum_to_zero_matrix[3, 4]", body, [1, 2, 3, 4, 5, 6])
    assert [result["lp"], result["lp_jacobian"]] == pytest.approx([91, 91])


def test_a_unit_vector_has_a_normal_length(mcmcc):
    result = logp(mcmcc, "unit_vector[2]", "target += x[1];", [3, 4])
    assert [result["lp"], result["lp_jacobian"]] == pytest.approx([0.6, 0.6 - 12.5])


def test_a_correlation_near_one_keeps_its_factor(mcmcc):
    result = logp(mcmcc, "cholesky_factor_corr[2]", "target += log(x[2, 2]);", [30])
    assert result["lp"] == pytest.approx(np.log(2) - 30)
    assert result["gradient"] == pytest.approx([-3])


@pytest.mark.parametrize(
    "declaration, good, bad, cause",
    [
        ("ordered[2]", [1, 2], [2, 2], "must increase"),
        ("positive_ordered[2]", [0, 2], [-1, 2], "must not be negative"),
        ("simplex[2]", [0.3, 0.700000009], [0.3, 0.70000002], "must sum to 1"),
        ("simplex[2]", [0, 1], [-1, 2], "element 1 is -1"),
        ("unit_vector[2]", [0.6, 0.8], [0.6, 0.7], "must sum to 1"),
        ("sum_to_zero_vector[2]", [1, -1], [1, 1], "they sum to 2"),
        ("sum_to_zero_matrix[2, 2]", [[1, -1], [-1, 1]], [[1, 1], [-1, -1]], "they sum to 2"),
        ("row_stochastic_matrix[1, 2]", [[0.5, 0.5]], [[1, 1]], "sums to 2"),
        ("column_stochastic_matrix[1, 2]", [[1, 1]], [[0.5, 0.5]], "sums to 0.5"),
        ("cholesky_factor_cov[2]", [[1, 0], [5, 1]], [[1, 5], [0, 1]], "lower triangular"),
        (
            "cholesky_factor_corr[2]",
            [[1, 0], [0.6, 0.8]],
            [[1, 0], [0.6, -0.8]],
            "positive diagonal",
        ),
        ("cov_matrix[2]", [[2, 1], [1, 2]], [[1, 2], [2, 1]], "not positive definite"),
        ("corr_matrix[2]", [[1, 0.5], [0.5, 1]], [[2, 1], [1, 2]], "ones on its diagonal"),
    ],
)
def test_data_must_have_its_declared_type(mcmcc, declaration, good, bad, cause):
    model = mcmcc.write("m.stan", f"data {{ {declaration} x; }}")
    mcmcc("check", model, mcmcc.write("good.json", {"x": good}))
    assert cause in mcmcc("check", model, mcmcc.write("bad.json", {"x": bad}), status=1).stderr
