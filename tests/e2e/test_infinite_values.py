"""A finite density has the right gradient when a value on the way is infinite."""

import numpy as np
import pytest

POINT = [0.7, 1.3]

# Each expression in a dose `x`, with its limit where the dose is 0.
LIMITS = [
    ("1 / (1 + (a / x) ^ b)", "0"),
    ("(a * x) ^ b", "0"),
    ("(a / x) ^ -b", "0"),
    ("exp(a + b * log(x))", "0"),
    ("exp(-a / x) + b", "b"),
    ("inv_logit(b * (log(x) - log(a)))", "0"),
    ("Phi((log(x) - a) / b)", "0"),
    ("log_sum_exp(log(a * x), b)", "b"),
    ("log_sum_exp([b * log(x), a, b]')", "log_sum_exp(a, b)"),
    ("softmax([b * log(x), a]')[2]", "1"),
    ("log_mix(x * a / 3, a, b)", "b"),
    ("log1p_exp(b * log(x) + a)", "0"),
    ("cbrt(a * x) + atan(b / x)", "pi() / 2"),
    ("weibull_cdf(x | b, a)", "0"),
    ("1 / (1 + exp(2000 * a * (x == 0) + b))", "0"),
]


def density(mcmcc, expressions, doses, *options):
    terms = "".join(f"y[i] ~ normal({e}, 2);\n" for e in expressions)
    model = (
        "data { int N; vector[N] dose; vector[N] y; } parameters { real a; real b; }"
        f"model {{ for (i in 1:N) {{ real x = dose[i];\n{terms} }} }}"
    )
    data = {"N": len(doses), "dose": doses, "y": np.cos(np.arange(len(doses))).tolist()}
    result = mcmcc.logp(model, POINT, *options, data=data, name="m.stan")
    return [result["lp"], *result["gradient"]]


def make_doses(count):
    return [0.0 if i % 3 == 0 else 0.1 + i / count for i in range(count)]


@pytest.mark.parametrize("count", [1, 4, 50, 20000])
def test_a_zero_dose_gives_the_gradient_of_the_limit(mcmcc, count):
    doses = make_doses(count)
    limits = [f"x == 0 ? {limit} : {expression}" for expression, limit in LIMITS]
    plain = density(mcmcc, [e for e, _ in LIMITS], doses, "--engine", "evaluator")
    assert plain == pytest.approx(density(mcmcc, limits, doses, "--engine", "evaluator"), rel=1e-10)


def test_the_engines_give_the_same_bits(mcmcc):
    expressions, doses = [e for e, _ in LIMITS[:4]], make_doses(50)
    native = density(mcmcc, expressions, doses, "--engine", "native")
    assert None not in native
    assert native == density(mcmcc, expressions, doses, "--engine", "evaluator")


@pytest.mark.parametrize("columns", [2, 40])
def test_a_matrix_may_hold_the_logarithm_of_zero(mcmcc, columns):
    random = np.random.default_rng(1)
    x, beta = random.uniform(0.5, 1.5, (60, columns)), random.uniform(0.1, 1, columns)
    x[::7, 1] = 0
    model = "data { int K; matrix[60, K] X; } parameters { vector[K] beta; }"
    model += "model { target += exp(log(X) * beta); }"
    result = mcmcc.logp(model, beta.tolist(), data={"K": columns, "X": x.tolist()})
    logs = np.log(x[x[:, 1] > 0])
    assert result["gradient"] == pytest.approx(np.exp(logs @ beta) @ logs)


@pytest.mark.parametrize("solver", ["ode_rk45", "ode_bdf"])
def test_a_solver_takes_a_zero_dose(mcmcc, solver):
    model = f"""functions {{
      vector rate(real t, vector y, real a, real b, real dose) {{
        return -(b + 1 / (1 + (a / dose) ^ b)) * y;
      }} }}
      parameters {{ real a; real b; }}
      model {{ target += {solver}(rate, [a]', 0, {{1.0}}, a, b, 0.0)[1, 1]; }}"""
    a, b = POINT
    gradient = mcmcc.logp(model, POINT, name="m.stan")["gradient"]
    assert gradient == pytest.approx([np.exp(-b), -a * np.exp(-b)], rel=1e-4)


def test_a_second_look_at_the_gradient_prints_nothing(mcmcc):
    model = 'parameters { real a; } model { print("here"); target += exp(-a / 0.0) + a; }'
    done = mcmcc("logp", mcmcc.write("m.stan", model), "--at", mcmcc.write("at.json", [1]))
    assert (done.stdout + done.stderr).count("here") == 1


def test_a_slope_that_is_truly_infinite_is_blamed_on_its_own_term(mcmcc):
    model = "parameters { real a; } model {\ntarget += exp(-a / 0.0);\ntarget += cbrt(a - 1); }"
    init = mcmcc.write("init.json", {"a": 1})
    message = mcmcc("fit", mcmcc.write("m.stan", model), "--init", init, status=1).stderr
    assert "m.stan:3" in message and "the derivative of this term by 'a' is inf" in message
