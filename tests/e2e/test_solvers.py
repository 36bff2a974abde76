"""ODEs, DAEs, algebraic systems and integrals against closed forms, in value and in gradient."""

import math

import pytest

FUNCTIONS = """
functions {
  vector spring(real t, vector y, real w) { return [y[2], -square(w) * y[1]]'; }
  vector chain(real t, vector y, vector rates, int stages) {
    return [-rates[1] * y[1], rates[1] * y[1] - rates[stages] * y[2]]';
  }
  vector forced(real t, vector y, real push) { return [push * cos(t) - y[1]]'; }
  vector decays(real t, vector y, vector rates) { return -rates .* y; }
  vector leak(real t, vector y, vector rate, real k, real total) {
    return [rate[1] + k * y[1], sum(y) - total]';
  }
  vector driven(real t, vector y, vector rate, real push) {
    return [rate[1] - y[2], y[2] + y[1] - push * cos(t)]';
  }
  vector towed(real t, vector y, vector rate, real k, real size) {
    return [rate[1] - y[2], y[1] - size * exp(-k * t)]';
  }
  vector cascade(real t, vector y, vector k) {
    return append_row(-k[1] * y[1], k[1] * y[1] / 19 - k[2:] .* y[2:]);
  }
  real wave(real x, real xc, real w, int power) { return cos(w * x)^power; }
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
ADJOINT = "1e-10, rep_vector(1e-10, {0}), 1e-10, rep_vector(1e-10, {0}), 1e-10, 1e-10, 100000, 9"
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
    (
        f"ode_adjoint_tol_ctl(spring, [b, 0]', c, {{1, 3 + a}}, {ADJOINT.format(2)}, "
        "1, 1, 2, a)[:, 1]",
        "b * cos(a * (to_vector({1, 3 + a}) - c))",
        1e-7,
    ),
    # These two are large enough for the adjoint equations.
    (
        f"ode_adjoint_tol_ctl(cascade, b * one_hot_vector(20, 1), c, {{1, 1, 3 + a}}, "
        f"{ADJOINT.format(20)}, 2, 2, 2, append_row(a, rep_vector(1e3 * b, 19)))[:, 20]",
        "b * a / 19 / (1e3 * b - a) * exp(-a * ([1, 1, 3 + a] - c))",
        1e-7,
    ),
    (
        f"ode_adjoint_tol_ctl(decays, rep_vector(a, 20), 0, {{b}}, {ADJOINT.format(20)}, 1, 2, 1, "
        "ones_vector(20))[1, 1:2]",
        "a * exp(-[b, b])",
        1e-7,
    ),
    (
        "dae(leak, [b, c - b]', [-a * b, a * b]', 0, {1, 1, 3}, a, c)[:, 2]",
        "c - b * exp(-a * [1, 1, 3])",
        1e-7,
    ),
    # The state never moves, and the slope of its algebraic part does not start at 0.
    (
        f"dae_tol(driven, [0, a - 1.3]', [a - 1.3, 1.3 - a]', 0, {{9}}, {TIGHT}, a - 1.3)[1, 1]",
        "(a - 1.3) * (cos(9) + sin(9) - exp(-9)) / 2",
        1e-8,
    ),
    # The second variable has index 2.
    (
        "dae(towed, [b, -a * b]', [-a * b, a * a * b]', 0, {1, 2}, a, b)[:, 2]",
        "-a * b * exp(-a * [1, 2])",
        1e-6,
    ),
    # The state starts late and far from 0, and its slopes are huge.
    (
        "dae(leak, [1, 1]', [-a, a]', 2000, {2001}, 1e7 * (a - 1.3) + 1.3, 2)[1, 2] / 1e7",
        "(2 - exp(-1e7 * (a - 1.3) - 1.3)) / 1e7",
        1e-7,
    ),
    ("integrate_1d_double_exponential(wave, c, b, a, 1)", "(sin(a * b) - sin(a * c)) / a", 1e-9),
    ("integrate_1d_gauss_kronrod_tol(wave, 0, b, 1e-9, 0, 9, a, 1)", "sin(a * b) / a", 1e-9),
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
    ("student_t_qf(student_t_cdf(c | a, b, 2), a, b, [2, 4])", "[c, 2 * c - b]", 1e-9),
    ("student_t_qf({b, 0.9 - c, c}, 1, c, a)", "c + a * tan(pi() * ([b, 0.9 - c, c] - 0.5))", 1e-9),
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


@pytest.mark.parametrize("method", ["adams", "bdf"])
def test_a_stiff_solver_has_its_jacobian_when_no_gradient_is_wanted(mcmcc, method):
    """The slopes by the goals are huge, so the solver fails if they stray into its Jacobian."""
    model = f"""
    functions {{ vector pull(real t, vector y, vector goals) {{
      return 1e3 * (1e6 * sum(goals) * cos(t) - y);
    }} }}
    parameters {{ real<lower=1, upper=2> a; }}
    model {{
      real y = ode_{method}_tol(pull, [0, 0]', 0, {{3}}, 1e-8, 1e-8, 5000, [a, 2 * a]')[1, 2];
      target += y / 3e6 - a * (cos(3) + 1e-3 * sin(3)) / (1 + 1e-6);
    }}"""
    walk = "--sampler metropolis --chains 1 --warmup 0 --draws 10 --seed 1 --engine evaluator"
    mcmcc("fit", mcmcc.write("m.stan", model), *walk.split(), status=3)
    draws = mcmcc.draws("m.fit")
    (values,), (lp,) = draws["a"], draws["lp__"]
    assert len(set(values)) > 2
    assert lp == pytest.approx([math.log((a - 1) * (2 - a)) for a in values], abs=1e-6)


@pytest.mark.parametrize(
    "expression, cause",
    [
        ("ode_rk45(spring, [1, 0]', 0, {2, 1}, a)[1]", "must be in order, but 1 comes after 2"),
        ("ode_rk45(spring, [1, 0]', 3, {2}, a)[1]", "must come after the initial time"),
        ("ode_rk45_tol(spring, [1, 0]', 0, {99}, 1e-6, 1e-6, 10, a)[1]", "took 10 steps"),
        ("ode_bdf_tol(spring, [1, 0]', 0, {99}, 1e-6, 1e-6, 10, a)[1]", "took 10 steps"),
        ("ode_rk45_tol(spring, [1, 0]', 0, {1}, 0, 1e-6, 10, a)[1]", "tolerance must be positive"),
        ("ode_rk45(explosive, [a]', 0, {5})[1]", "not finite after the time 0.769"),
        ("dae(leak, [1, 0]', [0]', 0, {1}, a, 1)[1]", "its rate"),
        ("dae(leak, [1, 0]', [0, 0]', 0, {1}, a, 5)[1]", "must make every residual zero"),
        ("dae_tol(leak, [1, 0]', [-a, a]', 0, {9}, 1e-9, 1e-9, 9, a, 1)[1]", "took 9 steps"),
        (
            f"ode_adjoint_tol_ctl(spring, [1, 0]', 0, {{1}}, {ADJOINT.format(2)}, 1, 3, 1, a)[1]",
            "must each be 1 or 2, but one is 3",
        ),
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
