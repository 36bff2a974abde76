"""Corners of the Stan language in which a program must behave as it does in Stan."""

import math

import pytest
from pytest import approx


def program(model, functions="", derived=""):
    return (
        f"functions {{ {functions} }} parameters {{ real a; }}"
        f"transformed parameters {{ {derived} }} model {{ {model} }}"
    )


def density(mcmcc, a, *blocks, **named):
    result = mcmcc.logp(program(*blocks, **named), [a], name="m.stan")
    return result["lp_jacobian"], result["gradient"][0]


def failure(mcmcc, a, *blocks):
    model = mcmcc.write("m.stan", program(*blocks))
    return mcmcc("logp", model, "--at", mcmcc.write("point.json", [a]), status=1).stderr


@pytest.mark.parametrize(
    ("name", "outside", "inside", "value"),
    [
        ("log1p", -1.5, 0.5, math.log(1.5)),
        ("log1m", 1.5, 0.5, math.log(0.5)),
        ("acosh", 0.5, 1.5, math.acosh(1.5)),
        ("atanh", -1.5, 0.5, math.atanh(0.5)),
    ],
)
def test_an_argument_outside_the_domain_rejects(mcmcc, name, outside, inside, value):
    assert density(mcmcc, inside, f"target += {name}(a);")[0] == approx(value)
    message = failure(mcmcc, outside, f"vector[2] unused = {name}([{inside}, a]');")
    assert f"{name}: the argument must be" in message
    assert f"but it is {outside}" in message


@pytest.mark.parametrize("items", ["sqrt(a), 1, 2", "1, sqrt(a), 2", "1, 2, sqrt(a)"])
def test_nan_reaches_the_least_and_the_greatest(mcmcc, items):
    model = f"target += is_nan(min([{items}])) + 2 * is_nan(max({{{items}}}));"
    assert density(mcmcc, -1, model) == (3, 0)
    assert density(mcmcc, 9, model) == (0, 0)


def test_a_power_applies_to_each_element(mcmcc):
    model = "target += sum([a, 1]' ^ 2) + sum(2 ^ {a, 1}) + sum([[a, 1], [1, 1]] ^ 2);"
    assert density(mcmcc, 3, model) == approx((10 + 10 + 12, 12 + 8 * math.log(2)))
    assert "matrix_power" in mcmcc("check", "m.stan").stderr


def test_a_loop_that_must_run_may_hold_the_only_return(mcmcc):
    function = "real f(real x) {{ for (i in {}) {{ {} return i * x; }} }}".format
    assert density(mcmcc, 3, "target += f(a);", function("2:4", "")) == (6, 2)
    for limits, jump in [("2:1", ""), ("1:2", "if (x > 0) continue;"), ("1:2", "if (x) break;")]:
        message = failure(mcmcc, 3, "target += f(a);", function(limits, jump))
        assert "can reach its end" in message


def test_transforms_take_arrays_of_any_depth(mcmcc):
    derived = "array[2, 1] vector[2] v = ordered_jacobian({{[0, a]'}, {[1, 2 * a]'}});"
    model = "target += v[2, 1, 2] + ordered_unconstrain(v)[1, 1, 2];"
    assert density(mcmcc, 1, model, derived=derived) == approx((5 + math.e**2, 4 + 2 * math.e**2))


@pytest.mark.parametrize(
    "call",
    ["ode_rk45(f, [a]', 0, {1.0}, a)", "ode_bdf(f, [a]', 0, {1.0}, a)", "solve_newton(g, [1]', a)"],
)
def test_a_failure_inside_a_solver_shows_its_cause(mcmcc, call):
    functions = """vector g(vector y, real a) { if (a > 2) reject("too fast: ", a); return y - a; }
                   vector f(real t, vector y, real a) { return g(y, a); }"""
    assert "too fast: 3" in failure(mcmcc, 3, f"target += {call};", functions)


def test_tuples_are_saved_with_the_names_and_order_of_cmdstan(mcmcc):
    text = """generated quantities {
      array[2, 2] tuple(int, vector[2]) p;
      for (i in 1:2) for (j in 1:2) p[i, j] = (10 * i + j, [i, j]');
      tuple(real, array[2] tuple(real, real)) pp = (1, {(2, 3), (4, 5)});
    }"""
    model = mcmcc.write("m.stan", text)
    result = mcmcc.json("fit", model, "--chains", 1, "--draws", 4, "--out", "fit", status=None)
    expected = []
    for i, j in [(1, 1), (2, 1), (1, 2), (2, 2)]:
        expected += [(f"p.{i}.{j}:1", 10 * i + j), (f"p.{i}.{j}:2.1", i), (f"p.{i}.{j}:2.2", j)]
    expected += [("pp:1", 1), ("pp:2.1:1", 2), ("pp:2.1:2", 3), ("pp:2.2:1", 4), ("pp:2.2:2", 5)]
    saved = [(name, x[0][0]) for name, x in mcmcc.draws("fit").items() if name[0] == "p"]
    assert saved == expected
    assert result["variables"]["p.2.1:2.2"]["label"] == "p[2, 1]:2[2]"
    assert "changed" not in mcmcc("summary", "fit", status=None).stderr
