"""The grammar of the random models. Each rule gives a piece of a model and its meaning in NumPy.

In a rule, $V1 stands for a random choice from RULES["V"], and repeats wherever the digit does. A
choice with an entry for each row has two texts: $V1 is the whole vector, and $v1 is its entry for
row i. $N is the number of rows, $G the number of levels of g, and @ is a fresh name.

A meaning is a Python expression over the names of `meaning.py`. Its arrays have the draws first
and the rows last, and its factors count from 0.

A command may refuse a model only if one of its rules has the command's mark: "predict", "new" (for
new rows), "levels" (for new levels), "simulate", "drop", "shard" or "pymc". The other marks are:

    model, stan  only that kind of file has the rule
    coupled      rows depend on each other's order, so new rows and --drop-missing must be refused
    summary      each row reads all the fitted rows
    index        loo may be unable to tell that rows are kept apart
    chained      one outcome reads the other
    whole        the outcome cannot have blanks
    own          the outcome's arguments read its own value, so predictions must be refused
    guarded      a statement rejects any `a` below GUARD_BOUND
    curved       the rule is not affine in the parameters, which rules out exact Gibbs updates
"""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    text: str
    meaning: str = ""  # By default, the text.
    entry: str = ""  # The entry for row i. By default, the text with each choice's entry.
    setup: str = ""  # Statements that come first; in transformed data if they read only data.
    marks: str = ""
    prepared: str = ""  # Statements for transformed data, which hold no choices.


COUPLED = "coupled new levels drop shard"
SUMMARY = "summary shard"
EACH_ROW = "for (i in 1:$N)"

GUARD_BOUND = -0.3
TOO_LOW = f'< {GUARD_BOUND}) reject("too low");'

FUNCTIONS = {
    "need": f"void need(real l) {{ if (l {TOO_LOW} }}",
    "passed": f"real passed(real l) {{ if (l {TOO_LOW} return l; }}",
    "need_all": f"void need_all(vector l) {{ for (t in l) if (t {TOO_LOW} }}",
    "bend": "real bend(real l, real r) { real t = l * r; return t / (1 + square(l)); }",
    "shift": "vector shift(vector l, real r) { return l + r; }",
    "centre": "vector centre(vector l) { real m = mean(l); return l - m; }",
    "at": "real at(vector l, int j) { return l[j]; }",
    "observe_lp": "void observe_lp(vector l, vector m, real r) { l ~ normal(m, r); }",
    "lag": "vector lag(vector l) { return append_row(0, l[1:rows(l) - 1]); }",
    "scaled": """vector scaled(vector l, real r) {
    vector[rows(l)] out;
    for (j in 1:rows(l)) out[j] = r * l[j];
    return out;
  }""",
}


def leaf(name: str, meaning: str = "", marks: str = "") -> Rule:
    return Rule(name, meaning, f"{name}[i]", marks=marks)


def stored(setup: str, meaning: str, marks: str = "") -> Rule:
    return Rule("@", meaning, "@[i]", setup, marks)


def of_rows(kind: str) -> list[Rule]:
    """The ways to make a vector of rows from others, which serve for data and parameters alike."""
    one, two, first, second = (f"${x}{n}" for x in (kind, kind.lower()) for n in (1, 2))
    common = "$C1" if kind == "V" else "$K1"
    empty = "vector[$N] @;"
    curved = "curved" if kind == "V" else ""
    return [
        Rule(f"({one} + {two})"),
        Rule(f"({one} - {two})"),
        Rule(f"({one} .* {two})", marks=curved),
        Rule(f"({one}' .* $D3')'", f"({one} * $D3)", f"({first} * $d3)", marks="shard"),
        Rule(f"({common} * {one})"),
        Rule(f"({one} + {common})"),
        Rule(f"tanh({one})", marks=curved),
        Rule(f"sin({one})", marks=curved),
        Rule(f"inv_logit({one})", marks=curved),
        Rule(f"({one})[1:$N]", one, first, marks="shard"),
        Rule(f"(diag_pre_multiply({one}, X) * [1, -1]')", f"({one} * (q1 - q2))",
             f"({first} * (X[i] * [1, -1]'))", marks="shard drop"),
        Rule(f"rows_dot_product(X, rep_matrix({one}, 2))", f"({one} * (q1 + q2))",
             f"({first} * sum(X[i]))", marks="shard"),
        Rule(f"({one} * 6 / $N)", f"({one} * 6 / fitted(lambda r: len(x)))", marks="shard"),
        Rule(f"rep_vector({common}, $N)", f"({common} + 0 * x)", common),
        Rule(f"to_vector(to_array_1d({one}))", one, first),
        Rule(f"($B1 ? {one} : {two})", f"where($B1, {one}, {two})", marks="model"),
        Rule(f"bend({one}, {two})", marks=f"model {curved}"),
        Rule(
            f"(append_col({one}, {two}) * [0.5, {common}]')",
            f"(0.5 * {one} + {common} * {two})",
            f"([{first}, {second}] * [0.5, {common}]')",
        ),
        Rule(
            f"shift({one}, {common})",
            f"({one} + {common})",
            f"shift({one}, {common})[i]",
            marks="shard index",
        ),
        Rule(
            f"scaled({one}, {common})",
            f"({one} * {common})",
            f"at({one}, i) * {common}",
            marks="shard index new",
        ),
        stored(f"vector[$N] @ = {one};", one),
        stored(f"@ = {one}; @ += {two};", f"({one} + {two})", "model"),
        stored(f"{empty} {EACH_ROW} @[i] = {first};", one),
        stored(f"{empty} {EACH_ROW} {{ real t = {first}; @[i] = bend(t, {second}); }}",
               f"bend({one}, {two})", curved),
        stored(f"vector[$N] @_old = {one}; vector[$N] @ = @_old; @_old = {two}; @ -= @_old;",
               f"({one} - {two})"),
        stored(f"{empty} real @_work; {EACH_ROW} {{ @_work = {first}; @_work += {second}; "
               "@[i] = @_work; }", f"({one} + {two})", "shard"),
        stored(f"{empty} {EACH_ROW} {{ vector[2] t = [{first}, {second}]'; "
               "@[i] = t[1 + flag[i]]; }", f"where(flag, {two}, {one})"),
        Rule("(@ * [1, 0.5]')", f"({one} + {two} / 2)", "(@[i, 1] + @[i, 2] / 2)",
             f"matrix[$N, 2] @; @[:, 1] = {one}; {EACH_ROW} @[i, 2] = {second};"),
        stored(f"{empty} for (j in 1:$G) {EACH_ROW} if (g[i] == j) @[i] = {first};", one,
               "levels shard"),
        stored(f"vector[$N] @ = {one}; {EACH_ROW} {{ if ($b1) continue; @[i] = {second}; }}",
               f"where($B1, {one}, {two})", "pymc"),
        stored(f"vector[$N] @ = {one}; if ({common} > -99) @ = {two};", two),
        stored(f"{empty} {EACH_ROW} {{ if ($b1) @[i] = {first}; else @[i] = {second}; }}",
               f"where($B1, {one}, {two})"),
        stored(f"vector[$N] @ = {one}; {EACH_ROW} if ($b1) @[i] += {second};",
               f"({one} + where($B1, {two}, 0))"),
        stored(f"vector[$N] @ = {one}; {EACH_ROW} for (j in 1:2) @[i] += X[i, j] * {common};",
               f"({one} + (q1 + q2) * {common})"),
        stored(f"@ = zeros_vector($N); {EACH_ROW} for (j in 1:n[i]) @[i] += {first} / 4;",
               f"(n * {one} / 4)", "model"),
        # A summary of the rows keeps its value in the fit.
        Rule(f"({one} - mean({two}))", f"({one} - fitted(lambda r: mean({two})))", marks=SUMMARY),
        Rule(f"({one} + sum({two}) / $N)", f"({one} + fitted(lambda r: mean({two})))",
             marks=SUMMARY),
        Rule(f"centre({one})", f"({one} - fitted(lambda r: mean({one})))", f"centre({one})[i]",
             marks=SUMMARY),
        Rule(f"({one} + @ / 9)", f"({one} + fitted(lambda r: total({two})) / 9)",
             setup=f"real @ = 0; {EACH_ROW} @ += {second};", marks=SUMMARY),
        Rule(f"({one} + @ / 9)", f"({one} + fitted(lambda r: total({two})) / 9)",
             setup=f"real @ = 0; for (t in {two}) @ += t;", marks=SUMMARY),
        Rule(f"(X * (X' * {one}) / 20)",
             f"(q1 * fitted(lambda r: total(q1 * {one})) / 20"
             f" + q2 * fitted(lambda r: total(q2 * {one})) / 20)",
             f"(X[i] * (X' * {one}) / 20)", marks=SUMMARY + " drop"),
        Rule(f"({one} + dot_product({two}, w) / 9)",
             f"({one} + fitted(lambda r: total({two} * w)) / 9)",
             f"({first} + dot_product({two}, w) / 9)", marks=SUMMARY),
        Rule("@[g]", f"fitted(lambda r: by_level({one}, g))[..., g] / 4", "@[g[i]]",
             f"vector[$G] @ = rep_vector(0, $G); {EACH_ROW} @[g[i]] += {first} / 4;",
             SUMMARY + " levels"),
    ]  # fmt: skip


def coupling(kind: str) -> list[Rule]:
    """The ways in which a row can depend on the other rows, or on its place among them."""
    one, first = f"${kind}1", f"${kind.lower()}1"
    empty = "vector[$N] @;"
    return [
        Rule(f"(cumulative_sum({one}) / 4)", entry=f"(cumulative_sum({one})[i] / 4)",
             marks=COUPLED),
        Rule(f"reverse({one})", entry=f"({one})[$N + 1 - i]", marks=COUPLED),
        Rule(f"lag({one})", entry=f"(i > 1 ? at({one}, i - 1) : 0)", marks=COUPLED + " pymc"),
        Rule(f"({one})[n]", f"fitted(lambda r: {one})[..., n - 1]", f"({one})[n[i]]",
             marks=SUMMARY + " drop new"),
        Rule(f"({one} + linspaced_vector($N, 1, $N) / 9)", f"({one} + place(x) / 9)",
             f"({first} + i / 9.0)", marks=COUPLED),
        stored(f"vector[$N] @ = {one}; for (i in 2:$N) @[i] += @[i - 1] / 2;",
               f"recurrence({one})", COUPLED),
        stored(f"{empty} real @_last = 0; {EACH_ROW} {{ @[i] = @_last; @_last = {first}; }}",
               f"lag({one})", COUPLED),
        stored(f"vector[$N] @ = {one}; @[1] = 0;", f"({one} * (place(x) > 1))", COUPLED),
        stored(f"vector[$N] @ = {one}; {EACH_ROW} {{ if ($b1) break; @[i] = 0; }}",
               f"({one} * (cumulative_sum($B1) > 0))", COUPLED + " pymc"),
        stored(f"{empty} real @_m = 0; {EACH_ROW} {{ if ($b1) @_m = {first}; @[i] = @_m; }}",
               f"held($B1, {one})", COUPLED),
        stored(f"{empty} real @_at = 0; {EACH_ROW} {{ @_at += 1; @[i] = {first} + @_at / 9.0; }}",
               f"({one} + place(x) / 9)", COUPLED),
        stored(f"{empty} vector[$G] @_last = rep_vector(0, $G); "
               f"{EACH_ROW} {{ @[i] = @_last[g[i]]; @_last[g[i]] = {first}; }}",
               f"last_of_level({one}, g)", COUPLED),
        Rule(f"({one} - x[2])", f"({one} - fitted(lambda r: x[1]))", marks="drop shard"),
    ]  # fmt: skip


COLUMNS = [
    leaf("x"),
    leaf("w"),
    Rule("to_vector(n)", "n", "(1.0 * n[i])"),
    Rule("col(X, 2)", "q2", "X[i, 2]"),
    Rule("X[:, 1]", "q1", "X[i, 1]"),
    Rule("rain[g]", "rain[g]", "rain[g[i]]"),
    Rule("(rows_dot_self(X) / 2)", "((q1**2 + q2**2) / 2)", "(dot_self(X[i]) / 2)"),
    Rule("(w - mean(w))", "(w - fitted(lambda r: mean(w)))", "(w[i] - mean(w))"),
    Rule("(x / sd(x))", "(x / fitted(lambda r: sd(x)))", "(x[i] / sd(x))"),
    Rule(
        "standardize(x)",
        "((x - fitted(lambda r: mean(x))) / fitted(lambda r: sd(x)))",
        "standardize(x)[i]",
        marks="model",
    ),
    Rule(
        "standardize(w, x)",
        "((w - fitted(lambda r: mean(x))) / fitted(lambda r: sd(x)))",
        "standardize(w[i], x)",
        marks="model",
    ),
    Rule(
        "bspline(x, 5)[:, 2]",
        "spline(x, fitted(lambda r: x), 1)",
        "bspline(x, 5)[i, 2]",
        marks="model shard",
    ),
    Rule(
        "bspline(2 * w, 5, x)[:, 4]",
        "spline(2 * w, fitted(lambda r: x), 3)",
        "bspline(2 * w, 5, x)[i, 4]",
        marks="model shard",
    ),
]

# The ways to reject a low value of `a`.
GUARDS = [
    f"if (a {TOO_LOW}",
    "need(a);",
    "{ real kept = passed(a); }",
    "need_all(a + 0 * x);",
    f"{EACH_ROW} if (a + 0 * x[i] {TOO_LOW}",
    f"{EACH_ROW} need(a + 0 * w[i]);",
    f"if (min(a + 0 * x) {TOO_LOW}",
]

EFFECTS = [
    Rule("(b * $D1)"),
    Rule("(a + b * $D1)"),
    Rule("u[g]", "u[:, g]", "u[g[i]]"),
    Rule("(a + u[g])", "(a + u[:, g])", "(a + u[g[i]])"),
    Rule("(v[h] .* $D1)", "(v[:, h] * $D1)", "(v[h[i]] * $d1)"),
    Rule("c[g, h]", "c[:, g, h]", "c[g[i], h[i]]", marks="model"),
    Rule("(X * beta)", "(beta[:, :1] * q1 + beta[:, 1:] * q2)", "(X[i] * beta)"),
    Rule("(u[g] - mean(u))", "(u[:, g] - fitted(lambda r: mean(u)))", "(u[g[i]] - mean(u))"),
    Rule("@[g]", "(a + tau * u)[:, g]", "@[g[i]]", "vector[$G] @ = a + tau * u;"),
    Rule("@[g]", "(u + b * rain)[:, g]", "@[g[i]]",
         "vector[$G] @; for (j in 1:$G) @[j] = u[j] + b * rain[j];"),
    Rule("(u[g] - u[1])", "(u[:, g] - u[:, :1])", "(u[g[i]] - u[1])"),
    Rule("cumulative_sum(u)[g]", "cumulative_sum(u)[:, g]", "cumulative_sum(u)[g[i]]",
         marks="levels"),
    leaf("e", marks="shard drop"),
]  # fmt: skip

# The first outcome as a predictor of the second.
CHAINED = Rule("(b * y1)", entry="(b * y1[i])", marks="chained whole")

DISCRETE = [
    Rule("(b * to_vector(z))", "(b * z)", "(b * z[i])", marks="model shard drop"),
    Rule("(z ? a : b)", "where(z, a, b)", "(z[i] ? a : b)", marks="model shard drop"),
    Rule("(a * to_vector(on[g]))", "(a * on[:, g])", "(a * on[g[i]])", marks="model shard"),
    Rule("(k * $D1 / 3)", marks="model shard"),
    Rule("(n > k ? a : b)", "where(n > k, a, b)", "(n[i] > k ? a : b)", marks="model shard"),
    stored("vector[$N] @ = $V1; for (j in 1:k) @ += b / 3;", "($V1 + k * b / 3)",
           "model shard pymc"),
    stored(f"vector[$N] @ = $V1; {EACH_ROW} if (z[i] != on[g[i]]) @[i] = $v2;",
           "where(z != on[:, g], $V2, $V1)", "model shard drop"),
    stored(f"vector[$N] @; {EACH_ROW} @[i] = beta[1 + z[i]];",
           "where(z, beta[:, 1:], beta[:, :1])", "model shard drop"),
]  # fmt: skip


# For each kind, the choices that end a chain of rules, and those that go on.
RULES: dict[str, tuple[list[Rule], list[Rule]]] = {
    # A constant, and any real that all rows share.
    "K": ([Rule("0.7"), Rule("(-0.4)"), Rule("rain[1]", "fitted(lambda r: rain[0])")], []),
    "C": (
        [Rule("a"), Rule("b"), Rule("p"), Rule("0.6"), Rule("beta[2]", "beta[:, 1:]")],
        [Rule("($C1 * $C2)"), Rule("tanh($C1)"), Rule("@", "$C1", setup="real @ = $C1;")],
    ),
    # A condition on a row's data.
    "B": (
        [
            leaf("flag"),
            Rule("(x > 0.1)", entry="(x[i] > 0.1)"),
            Rule("(n == 2)", entry="(n[i] == 2)"),
            Rule('(h == "h1")', "(h == 0)", '(h[i] == "h1")', marks="model"),
        ],
        [Rule("($B1 && $B2)", "logical_and($B1, $B2)")],
    ),
    # A row's data, a real of the row, and a positive one.
    "D": (COLUMNS, of_rows("D")),
    "V": (EFFECTS, of_rows("V")),
    "S": (
        [Rule("s"), Rule("s"), Rule("0.8"), Rule("sqrt(s)"), Rule("(1 / sqrt(s))")],
        [Rule("exp(tanh($V1) / 2)", marks="curved"), Rule("(s * (1 + inv_logit($D1)))")],
    ),
}

# The laws of an outcome, by the values that it takes.
LAWS = {
    "real": [
        "normal($V1, $S1)",
        "normal($V1, $S1)",
        "student_t(5, $V1, $S1)",
        "logistic($V1, $S1)",
        "double_exponential($V1, $S1)",
    ],
    "positive": [
        "lognormal(tanh($V1), $S1)",
        "gamma(3, $S1 .* exp(tanh($V1)))",
        "exponential(s * inv_logit($V1))",
        "weibull(2, exp(tanh($V1)))",
    ],
    "count": [
        "poisson_log(2 * tanh($V1))",
        "poisson(s * inv_logit($V1))",
        "neg_binomial_2_log(tanh($V1), 1 + $S1)",
        "binomial_logit(6, $V1)",
    ],
    "binary": ["bernoulli_logit($V1)", "bernoulli(p * inv_logit($V1))"],
    "rank": ["ordered_logistic($V1, [-s, 1]')"],
}

# Laws that say much about $L, the row's own parameter.
MEASUREMENTS = {
    "real": ["normal($L + b * tanh($D1), 0.4)", "student_t(5, 2 * $L + tanh($D1), s / 3)"],
    "positive": ["lognormal($L + tanh($D1), 0.4)", "gamma(9, 9 * exp(tanh($D1) - $L))"],
    "count": ["poisson_log(1 + $L + tanh($D1))", "binomial_logit(6, 3 * $L + tanh($D1))"],
    "binary": ["bernoulli_logit(4 * $L + a + tanh($D1))"],
    "rank": ["ordered_logistic(4 * $L + tanh($D1), [-s, 1]')"],
}

# Laws under which Gibbs sampling has exact updates, if no rule is "curved".
CONJUGATE_LAWS = {
    "real": ["normal($V1, $S1)"],
    "positive": ["lognormal($V1 / 4, $S1)", "gamma(3, s * inv_logit($D1))", "weibull(2, s)"],
    "count": ["poisson(s * inv_logit($D1))", "binomial(6, p)"],
    "binary": ["bernoulli(p)", "bernoulli(1 - p)"],
    "rank": ["categorical([p / 2, 1 - p, p / 2]')"],
}


def statements(y: str, support: str, a: str, b: str) -> list[Rule]:
    """The ways to give an outcome one or both of two laws. The meaning is the outcome's law."""

    def each(law: str) -> str:
        return re.sub(r"\$[A-Z]", lambda hole: hole[0].lower(), law)

    def scored(law: str, outcome: str) -> str:
        suffix = "_lpdf" if support in ("real", "positive") else "_lpmf"
        return law.replace("(", f"{suffix}({outcome} | ", 1)

    def both_ways(law: str, meaning: str = "", marks: str = "") -> list[Rule]:
        texts = [f"{y} ~ {law};", f"{EACH_ROW} {y}[i] ~ {each(law)};"]
        return [Rule(text, meaning or law, marks=marks) for text in texts]

    b = re.sub(r"(\$[A-Z])1", r"\g<1>2", b)
    row_a, row_b = f"{y}[i] ~ {each(a)};", f"{y}[i] ~ {each(b)};"
    term_a, term_b = scored(each(a), f"{y}[i]"), scored(each(b), f"{y}[i]")
    undrawn = "predict simulate new levels whole"
    linear = "$V1 + beta[:, :1] * q1 + beta[:, 1:] * q2"
    start = f"{y}[1] ~ normal(0, s);"
    series = f"normal((place(x) > 1) * (p * lag({y}) + $V1), s)"
    lagged = f"normal(p * lag({y}) + $V1, s)"
    lags = [
        f"vector[$N] @ = lag({y});",
        f"vector[$N] @; real @_last = 0; {EACH_ROW} {{ @[i] = @_last; @_last = {y}[i]; }}",
    ]
    own = f"own {undrawn}"
    common = [
        *both_ways(a) * 3,
        Rule(f"target += {scored(a, y)};", a, marks="stan"),
        Rule(f"{EACH_ROW} target += {term_a};", a, marks="stan"),
        Rule(f"{EACH_ROW} {{ if ($b1) {row_a} else {row_b} }}", f"either($B1, {a}, {b})"),
        Rule(f"{EACH_ROW} if ($b1) {row_a} {EACH_ROW} if (!$b1) {row_b}", f"either($B1, {a}, {b})"),
        Rule(f"{EACH_ROW} if (x[i] < 0.8) {row_a}", f"only(x < 0.8, {a})"),
        Rule(f"for (j in 1:$G) {EACH_ROW} if (g[i] == j) {row_a}", a, marks="levels shard"),
        Rule(f"for (i in 1:2) {row_a} for (i in 3:$N) {row_b}", f"either(place(x) < 3, {a}, {b})",
             marks=COUPLED),
        Rule(f"{y} ~ {a}; {EACH_ROW} {row_b}", f"product({a}, {b})", marks=undrawn),
        Rule(f"{EACH_ROW} target += n[i] * {term_a};", f"weighted({a}, n)", marks="whole"),
        Rule(f"{EACH_ROW} target += log_mix(p, {term_a}, {term_b});", f"mixture(p, {a}, {b})",
             marks="whole"),
        Rule(f"{{ real @ = 0; {EACH_ROW} @ += {term_a}; target += @; }}", a,
             marks="whole shard drop pymc"),
    ]  # fmt: skip
    special = {
        "real": [
            *both_ways(f"left_censored({a}, $B1)", marks="model"),
            *both_ways(f"right_censored({a}, $B1)", marks="model"),
            Rule(f"{y} ~ normal_id_glm(X, $V1, beta, s);", f"normal({linear}, s)", marks="whole"),
            Rule(f"({y} - $V1) ~ normal(0, s);", "normal($V1, s)", marks=undrawn + " index"),
            Rule(f"observe_lp({y}, $V1, s);", "normal($V1, s)", marks="whole index shard"),
            Rule(f"{start} {y}[2:$N] ~ normal(p * {y}[1:$N - 1] + ($V1)[2:$N], s);", series,
                 marks=COUPLED + " whole"),
            Rule(f"{start} for (i in 2:$N) {y}[i] ~ normal(p * {y}[i - 1] + $v1, s);", series,
                 marks=COUPLED + " whole"),
            Rule(f"{y} ~ normal(p * lag({y}) + $V1, s);", lagged, marks=COUPLED + " whole"),
            *(Rule(f"{y} ~ normal(p * @ + $V1, s);", lagged, marks=COUPLED + " whole",
                   prepared=text) for text in lags),
            Rule(f"{y} ~ normal($V1, s + abs({y}));", f"normal($V1, s + abs({y}))", marks=own),
            Rule(f"{y} ~ normal($V1, s + @);", f"normal($V1, s + abs({y}))", marks=own,
                 prepared=f"vector[$N] @ = abs({y});"),
            Rule(f"{start} for (i in 2:$N) {y}[i] ~ normal(p * {y}[i], s);",
                 f"normal((place(x) > 1) * p * {y}, s)", marks=f"{own} {COUPLED}"),
        ],
        "positive": [
            *both_ways("normal(tanh($V1), $S1) T[0, ]", "positive_normal(tanh($V1), $S1)"),
            *both_ways(f"right_censored({a}, $B1)", marks="model"),
        ],
        "count": [
            *both_ways(f"zero_inflated(p, {a})", marks="model"),
            *both_ways(f"hurdle(p, {a})", marks="model"),
            *both_ways("poisson(exp(tanh($V1))) T[, 4]", "at_most(poisson(exp(tanh($V1))), 4)"),
            *both_ways("right_censored(poisson(s * exp(tanh($V1))), $B1)", marks="model"),
        ],
        "binary": [
            Rule(f"{y} ~ bernoulli_logit_glm(X, $V1, beta);", f"bernoulli_logit({linear})",
                 marks="whole"),
        ],
        "rank": [],
    }  # fmt: skip
    return common + special[support]


# A parameter's sizes in `priors`, its type in `parameters`, and its priors. Each prior reads only
# the parameters above it. Scales have priors that vanish at 0, so that every posterior has a mode.
PARAMETERS = {
    "a": ("", "real", ["normal(0, 1)", "normal(0.3, 0.6)"]),
    "b": ("", "real", ["normal(0, 1)", "student_t(7, 0.2, 0.7)", "normal(a / 2, 0.8)"]),
    "s": ("", "real<lower=0>", ["gamma(16, 14)", "inv_gamma(6, 6)", "lognormal(0.1, 0.4)"]),
    "tau": ("", "real<lower=0>", ["inv_gamma(7, 5)", "lognormal(-0.3, 0.3)"]),
    "p": ("", "real<lower=0, upper=1>", ["beta(3, 4)"]),
    "beta": ("[2]", "vector[2]", ["normal(0, 0.7)", "normal(0, tau)"]),
    "u": ("[g]", "vector[G]", ["normal(0, tau)", "normal(a, tau)", "normal(b * rain, 0.7)"]),
    "v": ("[h]", "vector[H]", ["normal(0, 0.7)", "logistic(a, 0.5)"]),
    "c": ("[g, h]", "", ["normal(0, tau)"]),
    "e": ("[size(x)]", "vector[N]", ["normal(0, tau)", "normal(b * w, 0.6)"]),
    "z": ("[size(x)]", "", ["bernoulli(p)", "bernoulli(0.4)", "bernoulli_logit(a * x)"]),
    "on": ("[g]", "", ["bernoulli(p)", "bernoulli(0.6)"]),
    "k": ("", "", ["binomial(3, p)", "discrete_range(0, 3)"]),
}
