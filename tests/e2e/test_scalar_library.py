"""The scalar functions and univariate distributions, against mpmath and closed forms.

Each case adds `weight * f(x)` to a density, with a weight of 1. One gradient then holds every
case's value, as the slope by its weight, beside its slopes by x.
"""

import json
import math
from pathlib import Path

import pytest

TABLE = Path(__file__).parents[1] / "reference" / "scalar_values.tsv"
INF = math.inf


def gradient(mcmcc, program, data, point, engine="evaluator"):
    return [float(x) for x in mcmcc.logp(program, point, "--engine", engine, data=data)["gradient"]]


def read_table():
    """Maps each call to its rows of arguments and results. An argument's type is its spelling's."""
    calls = {}
    for line in TABLE.read_text().splitlines()[1:]:
        call, *fields = line.split("\t")
        if call:
            rows = calls[call] = []
        else:
            arguments = [json.loads(x) for x in fields[0].split()]
            rows.append((arguments, [float(x) for x in fields[1].split()]))
    return calls


def evaluate(mcmcc, calls, engine, stage):
    """Yields each call and row, with its results when the reals are at the given stage."""
    declared = {"data": [], "parameters": []}
    data, point, loops, columns = {}, [], [], []
    for c, (call, rows) in enumerate(calls.items()):
        declared["parameters"].append(f"vector[{len(rows)}] weight{c};")
        columns.append([len(point)])
        point += [1.0] * len(rows)
        names = [f"x{c}_{k}" for k in range(len(rows[0][0]))]
        for name, values in zip(names, zip(*(row[0] for row in rows), strict=True), strict=True):
            kind = "int" if isinstance(values[0], int) else "real"
            block = "data" if kind == "int" else stage
            declared[block].append(f"array[{len(rows)}] {kind} {name};")
            if block == "data":
                data[name] = values
            else:
                columns[-1].append(len(point))
                point += values
        # Minus infinity would hide the other terms, so it is passed on as -1e300.
        loops.append(
            f"for (i in 1:{len(rows)}) {{ real f = {call.format(*(f'{x}[i]' for x in names))};"
            f" target += weight{c}[i] * (f == negative_infinity() ? -1e300 : f); }}"
        )
    blocks = {**declared, "model": loops}
    program = "".join(f"{name} {{\n" + "\n".join(lines) + "\n}\n" for name, lines in blocks.items())
    slopes = gradient(mcmcc, program, data, point, engine)
    for (call, rows), starts in zip(calls.items(), columns, strict=True):
        for i, row in enumerate(rows):
            got = [slopes[start + i] for start in starts]
            yield call, row, [-INF if x == -1e300 else x for x in got]


def allowed_errors(call, arguments, exact):
    """Nine digits of a value and seven of a slope, or what rounding the arguments would cost."""
    reals = [abs(x) or 1 for x in arguments if isinstance(x, float)]
    sensitivity = sum(x * abs(slope) for x, slope in zip(reals, exact[1:], strict=True))
    is_sum = any(name in call for name in ("_lpdf", "_lpmf", "lchoose", "wiener"))
    floor = 1e-14 * sensitivity + (1e-13 if is_sum else 1e-300)
    return [1e-9 * abs(exact[0]) + floor] + [
        1e-7 * abs(slope) + (1e-13 * abs(exact[0]) + 10 * floor) / x
        for x, slope in zip(reals, exact[1:], strict=True)
    ]


@pytest.mark.parametrize(
    ("engine", "stage"),
    [("evaluator", "data"), ("evaluator", "parameters"), ("native", "parameters")],
)
def test_values_and_slopes_match_mpmath(mcmcc, engine, stage):
    wrong = []
    table = list(read_table().items())
    # Native code has a limit on its size, past which the evaluator would do the work.
    batches = [dict(table[i : i + 10]) for i in range(0, len(table), 10)]
    results = [row for batch in batches for row in evaluate(mcmcc, batch, engine, stage)]
    for call, (arguments, exact), got in results:
        cases = zip(got, exact, allowed_errors(call, arguments, exact), strict=False)
        for k, (value, wanted, allowed) in enumerate(cases):
            if value != wanted and not abs(value - wanted) <= allowed < INF:
                wrong.append(f"{call.format(*arguments)} result {k}: {value}, not {wanted}")
    assert not wrong, "\n".join(wrong)


# Statements in x at the edge of a domain: x, the value and the slope, worked out by hand.
BOUNDARIES = [
    ("binomial_lpmf(5 | 5, x)", 1, 0, 5),
    ("binomial_lpmf(0 | 5, x)", 0, 0, -5),
    ("binomial_lpmf(0 | 0, x)", 1, 0, 0),
    ("binomial_lcdf(0 | 5, x)", 0, 0, -5),
    ("binomial_lccdf(4 | 5, x)", 1, 0, 5),
    ("binomial_lcdf(2 | 5, x)", 0, 0, 0),
    ("binomial_lcdf(5 | 5, x) + binomial_lccdf(-1 | 5, x)", 0.5, 0, 0),
    ("bernoulli_lpmf(0 | x)", 0, 0, -1),
    ("bernoulli_lpmf(1 | x)", 1, 0, 1),
    ("bernoulli_logit_lpmf(1 | positive_infinity()) + x", 0, 0, 1),
    ("poisson_lpmf(0 | x)", 0, 0, -1),
    ("poisson_lcdf(0 | x)", 0, 0, -1),
    ("poisson_lcdf(3 | x)", 0, 0, 0),
    ("poisson_log_lpmf(0 | x + log(0))", 1, 0, 0),
    ("exp(poisson_lpmf(2 | positive_infinity())) + x", 0, 0, 1),
    ("beta_lpdf(x | 1, 3)", 0, math.log(3), -2),
    ("beta_lpdf(0 | 1, x)", 3, math.log(3), 1 / 3),
    ("beta_lpdf(1 | x, 1)", 3, math.log(3), 1 / 3),
    ("beta_lcdf(1 | x, 2) + beta_lccdf(0 | x, 2)", 3, 0, 0),
    ("weibull_lpdf(0 | 1, x)", 2, -math.log(2), -0.5),
    ("chi_square_lpdf(0 | 2) + x", 0, -math.log(2), 1),
    ("exponential_lccdf(x | 3)", 0, 0, -3),
    ("gamma_lccdf(x | 1, 3)", 0, 0, -3),
    ("von_mises_lpdf(1 | 1, x)", 0, -math.log(2 * math.pi), 1),
    ("von_mises_lcdf(pi() | x, 2) + von_mises_lccdf(-pi() | x, 2)", 0.5, 0, 0),
    ("log_mix(x, 1, 2)", 0, 2, math.exp(-1) - 1),
    ("log_mix(x, 1, 2)", 1, 1, 1 - math.e),
    ("log_mix(0.5, x, negative_infinity())", 3, 3 - math.log(2), 1),
    ("log_diff_exp(x, negative_infinity())", 3, 3, 1),
    ("exp(log_sum_exp(x + log(0), x + log(0)))", 3, 0, 0),
    ("lmultiply(0, x)", 0, 0, 0),
    ("lchoose(-1, 0) + x", 0, 0, 1),
    ("categorical_logit_lpmf(9 | append_row(rep_vector(0, 8), x))", 0, -math.log(9), 8 / 9),
    ("hypergeometric_2F1(1, 1, 4, x)", 1, 1.5, 1.5),
    ("floor(log10(1000)) + floor(log2(8)) + x", 0, 6, 1),
    ("categorical_lpmf(2 | [0, x, 1 - x]')", 0.25, math.log(0.25), 4),
]

# The parameters, each a function of x, and the ends of the support.
WHOLE_RANGES = [
    *((name, "x, x", "-inf", "inf") for name in ("normal", "cauchy", "logistic", "gumbel")),
    ("double_exponential", "x, x", "-inf", "inf"),
    *((name, "x, x, x", "-inf", "inf") for name in ("student_t", "skew_normal", "exp_mod_normal")),
    ("skew_double_exponential", "x, x, x", "-inf", "inf"),
    ("skew_student_t", "x, x, x, x", "-inf", "inf"),
    *((name, "x", "0", "inf") for name in ("exponential", "rayleigh", "chi_square")),
    *((name, "x", "0", "inf") for name in ("half_normal", "half_cauchy", "inv_chi_square")),
    *((name, "x, x", "0", "inf") for name in ("lognormal", "gamma", "inv_gamma", "weibull")),
    *(
        (name, "x, x", "0", "inf")
        for name in ("frechet", "loglogistic", "pareto", "half_student_t")
    ),
    ("pareto_type_2", "0, x, x", "0", "inf"),
    ("beta", "x, x", "0", "1"),
    ("uniform", "-x, x", "-1", "1"),
]


@pytest.mark.parametrize(("expression", "x", "value", "slope"), BOUNDARIES)
def test_boundaries_keep_their_slopes(mcmcc, expression, x, value, slope):
    program = f"parameters {{ real w; real x; }} model {{ target += w * ({expression}); }}"
    assert gradient(mcmcc, program, {}, [1, x]) == pytest.approx([value, slope], abs=1e-12)


@pytest.mark.parametrize(
    ("expression", "limit"),
    [
        ("neg_binomial_2_lpmf(100 | 8, x)", (100 - 92**2) / 2),
        ("neg_binomial_2_log_lpmf(3 | 0, x)", (3 - 2**2) / 2),
        ("student_t_lpdf(2 | x, 0, 1)", (1 + 2 * 2**2 - 2**4) / 4),
    ],
)
def test_the_slope_by_a_huge_precision_falls_as_its_square(mcmcc, expression, limit):
    program = f"parameters {{ real x; }} model {{ target += {expression}; }}"
    assert gradient(mcmcc, program, {}, [1e18])[0] * 1e36 == pytest.approx(limit, rel=1e-12)


@pytest.mark.parametrize(("name", "parameters", "low", "high"), WHOLE_RANGES)
def test_truncating_to_the_whole_support_changes_nothing(mcmcc, name, parameters, low, high):
    def result(truncation):
        statement = f"0.7 ~ {name}({parameters}) {truncation};"
        program = f"""transformed data {{ real inf = positive_infinity(); }}
            parameters {{ real x; }} model {{ {statement} }}"""
        return gradient(mcmcc, program, {}, [0.75 if name == "uniform" else 0.5])

    assert result(f"T[{low}, {high}]") == pytest.approx(result(""), abs=1e-12)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("normal_lpdf(0 | 0, x)", "the scale must be positive, but it is -1"),
        ("gamma_lpdf(x | 2, 2)", "the outcome must be positive and finite, but it is -1"),
        ("binomial_lpmf(6 | 5, -x)", "between 0 and 5, but they are 6"),
        ("bernoulli_lpmf(1 | x)", "between 0 and 1, but it is -1"),
        ("categorical_lpmf(1 | [-x, 0.5]')", "sum to 1, but it sums to 1.5"),
        ("categorical_logit_lpmf(3 | [x, 0]')", "between 1 and 2, but it is 3"),
        ("ordered_logistic_lpmf(1 | 0, [0, x]')", "cutpoint 2 must be above 0, but it is -1"),
        ("x * to_int(1e19)", "must fit an integer"),
        ("hypergeometric_2F1(1, 1, 2, -3 * x)", "does not converge"),
        ("hypergeometric_3F2([300, 1, 22], [3, 2], 0.6 * x)", "its series cancels"),
        ("bessel_first_kind(200000, x)", "the order must be at most 100000"),
    ],
)
def test_invalid_arguments_are_named(mcmcc, expression, message):
    model = mcmcc.write("m.model", f"parameters {{ real x; }} model {{ target += {expression}; }}")
    assert message in mcmcc("logp", model, "--at", mcmcc.write("x.json", [-1]), status=1).stderr


@pytest.mark.parametrize(
    ("regression", "plain"),
    [
        ("normal_id_glm_lpdf(c | X, a, b, 2)", "normal_lpdf(c[i] | eta, 2)"),
        ("bernoulli_logit_glm_lpmf(y | X, a, b)", "bernoulli_logit_lpmf(y[i] | eta)"),
        ("binomial_logit_glm_lpmf(y | k, X, a, b)", "binomial_logit_lpmf(y[i] | k[i], eta)"),
        ("poisson_log_glm_lpmf(k | X, [a, a, a]', b)", "poisson_log_lpmf(k[i] | eta)"),
        ("poisson_log_glm_lpmf(k | X[1], a, b)", "poisson_log_lpmf(k[i] | a + X[1] * b)"),
        ("neg_binomial_2_log_glm_lpmf(k | X, a, b, 3)", "neg_binomial_2_log_lpmf(k[i] | eta, 3)"),
        ("ordered_logistic_glm_lpmf(k | X, b, c)", "ordered_logistic_lpmf(k[i] | eta - a, c)"),
        (
            "categorical_logit_glm_lpmf(k | X, a * c, b * c')",
            "categorical_logit_lpmf(k[i] | eta * c)",
        ),
    ],
)
def test_regression_forms_match_the_plain_ones(mcmcc, regression, plain):
    def result(statement):
        program = f"""
            data {{ matrix[3, 2] X; array[3] int y; array[3] int k; vector[3] c; }}
            parameters {{ real w; real a; vector[2] b; }} model {{ {statement} }}"""
        data = {"X": [[1, 2], [-1, 0.5], [0, 3]], "y": [0, 1, 1], "k": [3, 1, 2], "c": [-1, 0, 2]}
        return gradient(mcmcc, program, data, [1, 0.3, -0.2, 0.4])

    rows = f"for (i in 1:3) {{ real eta = a + X[i] * b; target += w * {plain}; }}"
    assert result(f"target += w * {regression};") == pytest.approx(result(rows), rel=1e-12)


CONTINUOUS_DRAWS = """
    normal(1, 2); half_normal(2); lognormal(1, 2); skew_normal(1, 2, -3); exp_mod_normal(1, 2, 0.3);
    student_t(0.2, 1, 2); student_t(5, 1, 2); half_student_t(3, 2); cauchy(1, 2); half_cauchy(2);
    logistic(1, 2); double_exponential(1, 2); skew_double_exponential(1, 2, 0.2); gumbel(1, 2);
    gamma(0.05, 2); gamma(3, 2); gamma(1e12, 2); inv_gamma(3, 2); chi_square(3); inv_chi_square(3);
    scaled_inv_chi_square(3, 2); exponential(2); weibull(3, 2); frechet(3, 2); loglogistic(3, 2);
    rayleigh(2); pareto(3, 2); pareto_type_2(-1, 3, 2); uniform(-1, 2); beta(0.02, 3); beta(5, 2);
    beta_proportion(0.3, 8); von_mises(0, 0); von_mises(0, 2); von_mises(0, 1e12);
    skew_student_t(0.3, 4, 1, 2)"""
DISCRETE_DRAWS = """
    bernoulli(0.3); bernoulli_logit(1); binomial(12, 0.3); binomial(100000000000, 0.6);
    binomial_logit(900, -1); beta_binomial(20, 2, 0.7); poisson(3); poisson(400); poisson(1e13);
    poisson_log(2); neg_binomial(3, 0.2); neg_binomial_2(9, 0.5); neg_binomial_2_log(2, 1e12);
    beta_neg_binomial(4, 3, 2); yule_simon(1.5); discrete_range(-2, 5)"""
# These have no distribution function, so the test sums their masses from 0 or 1.
SUMMED_DRAWS = """
    hypergeometric(12, 20, 30); categorical([0.2, 0, 0.5, 0.3]'); categorical_logit([1, -1, 2]');
    ordered_logistic(0.5, [-1, 0, 2]'); ordered_probit(0.5, [-1, 0, 2]')"""
DRAWS = [
    (kind, call.strip())
    for kind, calls in enumerate([CONTINUOUS_DRAWS, DISCRETE_DRAWS, SUMMED_DRAWS])
    for call in calls.split(";")
]


@pytest.mark.parametrize(("kind", "call"), DRAWS)
def test_draws_follow_their_distribution_function(mcmcc, kind, call):
    name, arguments = call[:-1].split("(", 1)
    transform = [
        f"u = {name}_cdf(y | {arguments});",
        f"u = {name}_cdf(y - 1 | {arguments}) + share * exp({name}_lpmf(y | {arguments}));",
        f"""u = 0; for (k in {int(name != "hypergeometric")}:y)
            u += (k < y ? 1 : share) * exp({name}_lpmf(k | {arguments}));""",
    ][kind]
    draws, bins = 10000, 20
    program = f"""
        transformed data {{
          vector[{bins}] counts = rep_vector(0, {bins});
          for (i in 1:{draws}) {{
            y = {name}_rng({arguments});
            real share = uniform_rng(0, 1);
            real u;
            {transform}
            counts[min(1 + to_int({bins} * u), {bins})] += 1;
          }}
        }}
        parameters {{ vector[{bins}] w; }} model {{ target += dot_product(w, counts); }}"""
    counts = gradient(mcmcc, program, {}, [0] * bins)
    # Chi-square with 19 degrees of freedom passes 55 twice in 100,000 seeds.
    assert sum((count - draws / bins) ** 2 for count in counts) / (draws / bins) < 55


@pytest.mark.parametrize("call", [call for kind, call in DRAWS if kind == 0 and "1e12" not in call])
def test_a_prior_takes_its_distributions_support(mcmcc, call):
    """The ends of the unconstrained line must then reach far into both tails."""
    name, arguments = call[:-1].split("(", 1)
    program = f"""priors {{ x ~ {call}; }} model {{ print({name}_cdf(x | {arguments})); }}"""
    model = mcmcc.write("m.model", program)
    for end, wanted in ((-600, 0), (600, 1)):
        done = mcmcc("logp", model, "--at", mcmcc.write("x.json", [end]), status=None)
        assert float((done.stderr + done.stdout).split()[0]) == pytest.approx(wanted, abs=0.15)
