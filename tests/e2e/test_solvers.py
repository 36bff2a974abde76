"""ODEs, algebraic systems and integrals against closed forms, in value and in gradient."""

import pytest

FUNCTIONS = """
functions {
  vector spring(real t, vector y, real w) { return [y[2], -square(w) * y[1]]'; }
  vector chain(real t, vector y, vector rates, int stages) {
    return [-rates[1] * y[1], rates[1] * y[1] - rates[stages] * y[2]]';
  }
  vector forced(real t, vector y, real push) { return [push * cos(t) - y[1]]'; }
  vector decays(real t, vector y, vector rates) { return -rates .* y; }
  vector explosive(real t, vector y) { return square(y); }
  array[] real logistic_rate(real t, array[] real y, array[] real theta, data array[] real x_r,
                             data array[] int x_i) {
    return {theta[1] * y[1] * (1 - y[1] / (x_r[1] * x_i[1]))};
  }
  vector circle(vector y, real radius, real slope) {
    return [dot_self(y) - square(radius), y[2] - slope * y[1]]';
  }
  vector cube(vector y, vector theta, data array[] real x_r, data array[] int x_i) {
    return y .* y .* y - theta;
  }
  vector rootless(vector y) { return square(y) + 1; }
  real bell(real x, real xc, array[] real theta, array[] real x_r, array[] int x_i) {
    return exp(normal_lpdf(x | theta[1], theta[2]));
  }
  real arch(real x, real xc, array[] real theta, array[] real x_r, array[] int x_i) {
    return pow(x, theta[1] - 1) * pow(x > 0.5 ? xc : 1 - x, theta[2] - 1);
  }
}
transformed data { array[0] real none; array[0] int no_ints; real inf = positive_infinity(); }
parameters { real a; real b; real c; }
"""

TIGHT = "1e-11, 1e-11, 100000"
METHODS = ["rk45", "ckrk", "adams", "bdf"]

# The solver's answer, the closed form, and the tolerance.
CASES = [
    *[
        (
            f"ode_{method}_tol(spring, [b, 0]', c, {{1, 1, 40 + a}}, {TIGHT}, a)[:, 1]",
            "b * cos(a * (to_vector({1, 1, 40 + a}) - c))",
            1e-6,
        )
        for method in METHODS
    ],
    *[
        (f"ode_{method}(spring, [1, 0]', 0, {{2}}, a)[1, 1]", "cos(2 * a)", 1e-4)
        for method in METHODS
    ],
    (
        f"ode_bdf_tol(chain, [c, 0]', 0, {{0.001, 1, 5}}, {TIGHT}, [1e6 * a, b]', 2)[:, 2]",
        "c * 1e6 * a / (1e6 * a - b) * exp(-b * [0.001, 1, 5])",
        1e-7,
    ),
    (
        f"ode_rk45_tol(decays, [a, b, c, 1, 2]', 0, {{2}}, {TIGHT}, [b, c, a, a, 1]')[1]",
        "[a, b, c, 1, 2] .* exp(-2 * [b, c, a, a, 1])",
        1e-8,
    ),
    # The state never moves, so only the error of its slope can set the step.
    (
        f"ode_rk45_tol(forced, [0]', 0, {{9}}, {TIGHT}, a - 1.3)[1, 1]",
        "(a - 1.3) * (cos(9) + sin(9) - exp(-9)) / 2",
        1e-8,
    ),
    (
        "integrate_ode_bdf(logistic_rate, {b}, 0, {1.0, 3.0}, {a}, {2.5}, {2})[2, 1]",
        "5 / (1 + (5 / b - 1) * exp(-3 * a))",
        1e-8,
    ),
    *[
        (f"solve_{method}(circle, [1, 1]', a, b)", "a / hypot(1, b) * [1, b]", 1e-6)
        for method in ["newton", "powell"]
    ],
    ("algebra_solver(cube, [3, 3]', [a, b]', none, no_ints)", "cbrt([a, b])", 1e-8),
    (
        "integrate_1d(bell, -c, a, {b, c}, none, no_ints)",
        "Phi((a - b) / c) - Phi(-1 - b / c)",
        1e-9,
    ),
    ("integrate_1d(bell, a, inf, {b, c}, none, no_ints)", "Phi((b - a) / c)", 1e-9),
    ("integrate_1d(bell, -inf, inf, {20 * b, c}, none, no_ints)", "1 + 0 * b", 1e-9),
    ("integrate_1d(arch, 0, 1, {b, c}, none, no_ints, 1e-12)", "beta(b, c)", 1e-10),
]

POINT = [1.3, 0.7, 0.4]


def program(expression):
    return f"""{FUNCTIONS} model {{
      array[size({expression})] real values = to_array_1d({{{expression}}});
      for (i in 1:size(values)) target += i * values[i];
    }}"""


@pytest.mark.parametrize("solved, exact, tolerance", CASES)
def test_a_solver_agrees_with_the_closed_form(mcmcc, solved, exact, tolerance):
    got, wanted = (mcmcc.logp(program(each), POINT, name="m.stan") for each in (solved, exact))
    assert got["lp"] == pytest.approx(wanted["lp"], rel=tolerance, abs=tolerance)
    assert got["gradient"] == pytest.approx(wanted["gradient"], rel=tolerance, abs=tolerance)


@pytest.mark.parametrize(
    "expression, cause",
    [
        ("ode_rk45(spring, [1, 0]', 0, {2, 1}, a)[1]", "must be in order, but 1 comes after 2"),
        ("ode_rk45(spring, [1, 0]', 3, {2}, a)[1]", "must come after the initial time"),
        ("ode_rk45_tol(spring, [1, 0]', 0, {99}, 1e-6, 1e-6, 10, a)[1]", "took 10 steps"),
        ("ode_bdf_tol(spring, [1, 0]', 0, {99}, 1e-6, 1e-6, 10, a)[1]", "took 10 steps"),
        ("ode_rk45_tol(spring, [1, 0]', 0, {1}, 0, 1e-6, 10, a)[1]", "tolerance must be positive"),
        ("ode_rk45(explosive, [a]', 0, {5})[1]", "not finite after the time 0.769"),
        ("solve_newton(rootless, [a]')", "no solution was found"),
        ("solve_newton(rootless, [0 * a]')", "no solution was found"),
        ("solve_powell(rootless, [a]')", "no solution was found"),
        ("integrate_1d(bell, a, b, {b, c}, none, no_ints)", "limits must be in order"),
        ("integrate_1d(arch, 0, 1, {0, c}, none, no_ints)", "did not reach its tolerance"),
    ],
)
def test_a_failure_is_explained(mcmcc, expression, cause):
    model = mcmcc.write("m.stan", f"{FUNCTIONS} model {{ target += {expression}; }}")
    assert cause in mcmcc("logp", model, "--at", mcmcc.write("at.json", POINT), status=1).stderr
