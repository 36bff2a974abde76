"""Each @pymc fact of the library means in PyMC what it means to mcmcc."""

import re

import pytest
from conftest import ROOT

from bench import wrapper_cases

pytestmark = pytest.mark.once

LIBRARY = "".join(path.read_text() for path in sorted(ROOT.glob("compiler/library/*/*.functions")))
FACTS = re.findall(r"^((?:@.*\n)+).*? (\w+)\(", LIBRARY, re.M)


def stated(pattern):
    """The name of each definition with a fact that matches, and the groups of the match."""
    return [
        (name, *match.groups())
        for facts, name in FACTS
        for match in re.finditer(f"^@{pattern}", facts, re.M)
    ]


def families(pattern):
    return [name.rpartition("_")[0] for (name,) in stated(pattern) if name[0] != "_"]


PARAMETERS = """
parameters {
  real<lower=1.1, upper=3> a, b, c;
  real<lower=0.2, upper=0.8> p, q, r;
  vector<lower=0.5, upper=2>[3] u, v;
  matrix<lower=0.1, upper=0.9>[3, 3] M;
  simplex[3] w;
  ordered[2] cut;
  corr_matrix[3] R;
  cholesky_factor_corr[3] L;
  cov_matrix[3] S, W;
}
"""

# Functions are tried at a draw, which must not run off to infinity.
DRAWN = (
    PARAMETERS
    + """model {
  cut ~ std_normal();
  S ~ wishart(20, identity_matrix(3) / 20);
  W ~ wishart(20, identity_matrix(3) / 20);
}"""
)

DATA_BLOCK = """
data {
  array[4] int flag, count, category;
  array[3] int counts;
  vector[4] x, share;
  matrix[4, 3] X;
  array[2] vector[3] points;
}
"""

DATA = {
    "flag": [0, 1, 1, 0],
    "count": [1, 2, 4, 3],
    "category": [1, 3, 2, 3],
    "counts": [3, 0, 2],
    "x": [0.9, 1.7, 2.5, 1.2],
    "share": [0.2, 0.5, 0.7, 0.35],
    "X": [[0.1, -0.2, 0.3], [0.5, 0.1, -0.4], [-0.3, 0.2, 0.1], [0.2, 0.4, -0.1]],
    "points": [[0.3, 1.2, -0.4], [1.1, 0.2, 0.8]],
}

STATEMENTS = """
flag ~ bernoulli(p); flag ~ bernoulli_logit(p); flag ~ bernoulli_logit_glm(X, p, u);
share ~ beta(a, b); count ~ beta_binomial(6, a, b); count ~ beta_neg_binomial(a, b, c);
share ~ beta_proportion(p, a); count ~ binomial(6, p); count ~ binomial_logit(6, p);
count ~ binomial_logit_glm(6, X, p, u); category ~ categorical(w); category ~ categorical_logit(u);
category ~ categorical_logit_glm(X, u, M); x ~ cauchy(a, b); x ~ chi_square(a); w ~ dirichlet(u);
counts ~ dirichlet_multinomial(u); count ~ discrete_range(0, 5 + (a > b));
x ~ double_exponential(a, b); x ~ exp_mod_normal(a, b, c); x ~ exponential(a); x ~ frechet(a, b);
x ~ gamma(a, b); x ~ gumbel(a, b); x ~ half_cauchy(a); x ~ half_normal(a); x ~ half_student_t(a, b);
count ~ hypergeometric(5, 6 + (a > b), 8 + (p > q)); x ~ inv_chi_square(a); x ~ inv_gamma(a, b);
W ~ inv_wishart(a + 3, S); R ~ lkj_corr(a); L ~ lkj_corr_cholesky(b); x ~ logistic(a, b);
x ~ loglogistic(a, b); x ~ lognormal(p, b); points ~ multi_normal(u, S);
points ~ multi_normal_cholesky(u, L); points ~ multi_normal_prec(u, S);
points ~ multi_student_t(a, u, S); points ~ multi_student_t_cholesky(a, u, L);
counts ~ multinomial(w); counts ~ multinomial_logit(u); count ~ neg_binomial(a, b);
count ~ neg_binomial_2(a, b); count ~ neg_binomial_2_log(p, b);
count ~ neg_binomial_2_log_glm(X, p, u, b); x ~ normal(a, b); x ~ normal_id_glm(X, p, u, b);
category ~ ordered_logistic(p, cut); category ~ ordered_logistic_glm(X, u, cut);
category ~ ordered_probit(p, cut); x ~ pareto(p / 2, a); x ~ pareto_type_2(p / 2, a, b);
count ~ poisson(a); count ~ poisson_log(p); count ~ poisson_log_glm(X, p, u); x ~ rayleigh(a);
x ~ scaled_inv_chi_square(a, b); x ~ skew_double_exponential(a, b, p); x ~ skew_normal(a, b, p);
u ~ std_normal(); x ~ student_t(a, b, c); x ~ uniform(p / 2, a + 3); 4 * x ~ von_mises(a, b);
x ~ weibull(a, b); W ~ wishart(b + 3, S); count ~ yule_simon(a);
x ~ skew_student_t(a, b, p, c); x ~ piecewise_exponential([a, b, c], [1, 2], p);
"""


def statement_of(name):
    """The outcome and the arguments of a distribution's example."""
    return re.search(rf"([^;\n]+) ~ {name}\((.*?)\);", STATEMENTS).groups()


def test_distributions(pymc):
    names = families(r"pymc \w")
    assert set(names) == set(re.findall(r"~ (\w+)", STATEMENTS))
    assert pymc.density_error(f"{DATA_BLOCK}{PARAMETERS}model {{{STATEMENTS}}}", DATA) < 1e-7


def test_tails(pymc):
    points = {"flag": "0", "count": "2", "share": "0.4", "x": "1.5", "u": "a"}
    lines = []
    for name in families("pymc_has tails"):
        outcome, arguments = statement_of(name)
        call = f"({points[outcome.strip()]} | {arguments})"
        lines.append(f"target += {name}_lcdf{call} + 2 * {name}_lccdf{call};")
    assert pymc.density_error(f"{PARAMETERS}model {{{''.join(lines)}}}") < 1e-7


def test_wrappers_that_are_classes(pymc):
    lines = []
    for wrapper, trait in ("zero_inflated", "ZeroInflated"), ("hurdle", "Hurdle"):
        for name in families(f"pymc_has .*{trait}"):
            outcome, arguments = statement_of(name)
            lines.append(f"flag * {outcome} ~ {wrapper}(r, {name}({arguments}));")
    assert pymc.density_error(f"{DATA_BLOCK}{PARAMETERS}model {{{''.join(lines)}}}", DATA) < 1e-7
    assert "Potential" not in pymc.script.read_text()


def test_wrappers_that_are_helpers(pymc):
    names = "weighted", "interval of counts", "censored mixture"
    model = wrapper_cases.wrapped(*(wrapper_cases.CASES[name][0] for name in names))
    assert pymc.density_error(model, wrapper_cases.table(12)) < 1e-6


SCALAR_ARGUMENTS = {
    "acosh": "a",
    "cbrt": "-a",
    "months": "19783",
    "weeks": "-5",
    "fmod": "-a, p",
    "int_step": "p - q",
    "lchoose": "a + 2, b",
    "log1m_exp": "-p",
    "log_diff_exp": "a, p",
    "max": "a > b, 2 * (p > q)",
    "min": "a > b, 2 * (p > q)",
    "round": "5 * (p - q)",
    "step": "p - q",
    "trunc": "5 * (p - q)",
}


def test_functions_of_scalars(pymc):
    lines = []
    for name, kinds in stated(r"pymc \((x*)\)"):
        if name[0] == "_":
            continue
        arguments = SCALAR_ARGUMENTS.get(name, ", ".join("pqr"[: len(kinds)]))
        lines.append(f"f{len(lines)} = atan(a * {name}({arguments}));")
    pymc.check_quantities(f"{DRAWN}generated quantities {{{''.join(lines)}}}")


# What stands for each kind of argument, by its position. A batch's values differ with n.
OPERANDS = {
    "0": ["2", "2", "1", "2", "2"],
    "1": ["(n * u)", "(v / n)"],
    "2": ["{n * u, v}"],
    "v": ["(n * u)", "(v / n)"],
    "r": ["(n * u)'", "(v / n)'"],
    "m": ["(n * M)", "(S / n)"],
    "*": ["(n * M)", "(S / n)"],
}
ARGUMENTS = {
    ("_standardize", "01"): "a, x",
    ("_standardize", "11"): "u, x",
    ("add_diag", "m*"): "M, u",
    ("append_array", "**"): "{u}, {v, u}",
    ("append_col", "0r"): "a, u'",
    ("append_row", "0v"): "a, u",
    ("cholesky_decompose", "m"): "n * S",
    ("gp_exp_quad_cov", "100"): "x, a, b",
    ("gp_exp_quad_cov", "20*"): "points, a, b",
    ("gp_exponential_cov", "100"): "x, a, b",
    ("gp_matern32_cov", "100"): "x, a, b",
    ("gp_matern52_cov", "100"): "x, a, b",
    ("gp_periodic_cov", "1000"): "x, a, b, c",
    ("head", "*0"): "u, 2",
    ("inverse_spd", "m"): "n * S",
    ("log_mix", "11"): "w, n * u",
    ("mdivide_left_spd", "m*"): "S, u",
    ("rep_array", "00"): "a, 2",
    ("rep_array", "000"): "a, 2, 3",
    ("reverse", "*"): "n * u",
    ("segment", "*00"): "u, 2, 2",
    ("tail", "*0"): "u, 2",
    ("to_array_1d", "2"): "{{a, b}, {c, p}}",
    ("to_matrix", "2"): "{n * u', v'}",
    ("to_matrix", "100"): "append_row(u, v), 2, 3",
}
# A model cannot call the other internal functions, which are tested through their processes.
FUNCTION_ROWS = [
    row
    for row in stated(r"pymc \(([^x)]+)\) [^;\n]*(;?)")
    if row[0][0] != "_" or row[:2] in ARGUMENTS
]


def call_of(name, kinds):
    if (name, kinds) not in ARGUMENTS:
        return f"{name}({', '.join(OPERANDS[kind][i] for i, kind in enumerate(kinds))})"
    return f"{name.lstrip('_')}({ARGUMENTS[name, kinds]})"


def test_functions_of_containers(pymc):
    lines = [f"f{i} = {call_of(name, kinds)};" for i, (name, kinds, _) in enumerate(FUNCTION_ROWS)]
    blocks = f"{DATA_BLOCK}transformed data {{ n = 2; }}{DRAWN}"
    pymc.check_quantities(f"{blocks}generated quantities {{{''.join(lines)}}}", DATA)


def test_functions_of_data_and_parameters_together(pymc):
    calls = [call_of(name, kinds) for name, kinds, _ in FUNCTION_ROWS if len(kinds) > 1]
    mixed = [
        re.sub(rf"\b({names})\b", r"\1_data", call)
        for call in calls
        for names in ("u|M|w", "v|S|a")
        if re.search(r"\b[uMw]\b", call) and re.search(r"\b[vSa]\b", call)
    ]
    blocks = """transformed data {
      n = 2; a_data = 1.5; u_data = [0.7, 1.1, 0.6]'; v_data = 2 * u_data; w_data = u_data / 2.4;
      M_data = add_diag(u_data * reverse(u_data)', 1); S_data = crossprod(M_data);
    }"""
    lines = "".join(f"f{i} = {call};" for i, call in enumerate(mixed))
    pymc.check_quantities(f"{blocks}{DRAWN}generated quantities {{{lines}}}")


def test_functions_in_vectorised_loops(pymc):
    functions = """functions {
      real weigh(real x) { return x; }
      real weigh(vector x) { return sum(cumulative_sum(x)); }
      real weigh(row_vector x) { return weigh(x'); }
      real weigh(array[] real x) { return weigh(to_vector(x)); }
      real weigh(matrix x) { return weigh(rows_dot_self(x)) + x[1, 1]; }
      real weigh(array[,] real x) { return weigh(to_matrix(x)); }
    }"""
    calls = [call_of(name, kinds) for name, kinds, batched in FUNCTION_ROWS if batched]
    body = "".join(f"f[n, {i}] = weigh({call});" for i, call in enumerate(calls, 1))
    block = f"generated quantities {{ matrix[2, {len(calls)}] f; for (n in 1:2) {{{body}}} }}"
    pymc.check_quantities(functions + DRAWN + block)
    assert "for n" not in pymc.script.read_text()
