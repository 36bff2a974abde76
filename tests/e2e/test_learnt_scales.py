"""standardize and bspline, of the input that sets their scale and of others."""

import numpy as np
import pytest
from scipy import interpolate, stats

from tests.e2e.test_predict import fit, predict

X = np.array([0.0, 0.5, 1.5, 2, 3, 4.5, 5, 7, 8, 10])
ROWS = [{"x": x, "z": x * x, "y": round(np.sin(x), 2)} for x in X.tolist()]
GRID = np.array([-3, 0, 2.5, 10, 14])


def model(mean, generated="", functions=""):
    return f"""functions {{ {functions} }} data {{ column real x; column real z; column real y; }}
        transformed data {{ grid = [-3, 0, 2.5, 10, 14]'; }}
        priors {{ a ~ normal(0, 1); b[6] ~ normal(0, 1); }} likelihood {{ y ~ normal({mean}, 1); }}
        generated quantities {{ {generated} }}"""


def test_a_spline_has_the_knots_of_its_sample_and_goes_on_straight(mcmcc):
    d = fit(mcmcc, model("bspline(x, 6) * b", "curve = bspline(grid, 6, x) * b;"), ROWS)
    knots = [0] * 3 + list(np.quantile(X, np.linspace(0, 1, 4))) + [10] * 3
    spline = interpolate.BSpline(knots, np.array([d[f"b.{k}"] for k in range(1, 7)]), 3)
    inside = np.clip(GRID, 0, 10)
    expected = spline(inside) + (GRID - inside)[:, None] * spline(inside, 1)
    assert np.array([d[f"curve.{k}"] for k in range(1, 6)]) == pytest.approx(expected)
    found = predict(mcmcc, "--expected", "--draws", rows=[{"x": x} for x in GRID])
    assert found["y"]["draws"] == pytest.approx(expected)


def test_a_named_sample_sets_the_centre_and_the_scale(mcmcc):
    generated = "one = a * standardize(4, x); many = a * standardize(grid, x);"
    d = fit(mcmcc, model("a * standardize(x) + a * standardize(z, x)", generated), ROWS)
    scaled = (np.append(4, GRID) - X.mean()) / X.std(ddof=1)
    assert d["one"] == pytest.approx(d["a"] * scaled[0])
    assert d["many.1"] == pytest.approx(d["a"] * scaled[1])
    found = predict(mcmcc, "--expected", "--draws", rows=[{"x": 4, "z": -3}])["y"]["draws"]
    assert found[0] == pytest.approx(d["a"] * (scaled[0] + scaled[1]))


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        (model("bspline(x, 6) * b", "c = bspline(grid, 6) * b;"), "bspline(grid, 6, x)"),
        (model("a * standardize(x)", "s = standardize(grid); c = a * s;"), "standardize(grid, x)"),
        (model("a * standardize(x)", "c = a * standardize(x + 1);"), "standardize(x + 1, x)"),
        (model("head(a * append_row(standardize(x), standardize(grid)), 2)"), "second input"),
        (
            model(
                "f(x, b)",
                "c = f(grid, b);",
                "vector f(vector v, vector w) { return bspline(v, 6) * w; }",
            ),
            "second input",
        ),
    ],
)
def test_fitted_weights_on_a_second_scale_are_refused(mcmcc, text, fix):
    mcmcc.write("d.csv", "x,z,y\n1,2,3\n2,1,3\n")
    assert fix in mcmcc("fit", mcmcc.write("m.model", text), "d.csv", status=1).stderr


def test_each_predictor_may_have_a_scale_of_its_own(mcmcc):
    mean = "b[1] * standardize(x) + b[2] * standardize(z)"
    d = fit(mcmcc, model(mean, "part = b[2] * standardize(z);"), ROWS)
    assert d["part.1"] == pytest.approx(-d["b.2"] * np.mean(X**2) / np.std(X**2, ddof=1))


@pytest.mark.parametrize(
    "design",
    [
        "D = append_col(standardize(x), standardize(z));",
        "matrix[size(x), 2] D; D[:, 1] = standardize(x); D[:, 2] = standardize(z);",
    ],
)
def test_the_columns_of_a_design_and_a_residual_have_scales_of_their_own(mcmcc, design):
    text = model("D * b[:2]", "miss = standardize(y) - D * b[:2];")
    d = fit(mcmcc, text.replace("grid = [-3, 0, 2.5, 10, 14]';", design), ROWS)
    x, z, y = (stats.zscore([row[name] for row in ROWS], ddof=1)[0] for name in "xzy")
    assert d["miss.1"] == pytest.approx(y - d["b.1"] * x - d["b.2"] * z)
