"""Statements with wrappers, each beside the same likelihood for row n, written out in Stan."""

import numpy as np

COLUMNS = {
    "real": "x y share weight entry time high",
    "int": "count most alive floored",
}
PARAMETERS = """real a; real b; real<lower=0> s; real<lower=0, upper=1> p; simplex[3] w;
    simplex[2] pair; vector[3] mu; vector<lower=0>[3] h;"""
PRIORS = """a ~ normal(0, 1); b ~ normal(0, 1); s ~ lognormal(0, 0.5); p ~ beta(2, 2);
    w ~ dirichlet([2, 2, 2]'); pair ~ dirichlet([2, 2]'); mu ~ normal([-2, 0, 2]', 1);
    h ~ lognormal(-1, 0.5);"""
POINT = {"a": 0.3, "b": -0.4, "s": 1.2, "p": 0.35, "w": [0.2, 0.5, 0.3], "pair": [0.6, 0.4]}
POINT |= {"mu": [-1, 0.2, 1.5], "h": [0.3, 0.6, 0.2]}

WEIBULL = "s, exp(a + b * x[n])"
TWO_NORMALS = "normal_lpdf(y[n] | a, s), normal_lpdf(y[n] | b, 2)"
HAZARD = "(h[1] * fmin(time[n], 1) + h[2] * fdim(fmin(time[n], 2), 1) + h[3] * fdim(time[n], 2))"


def up_to_20(start: str) -> str:
    return f"log_diff_exp(lognormal_lcdf(20 | a, s), lognormal_lcdf({start} | a, s))"


CASES = {
    "weighted": (
        "y ~ weighted(normal(a + b * x, s), weight);",
        "weight[n] * normal_lpdf(y[n] | a + b * x[n], s)",
    ),
    "weighted counts": (
        "count ~ weighted(poisson_log(a + b * x), weight);",
        "weight[n] * poisson_log_lpmf(count[n] | a + b * x[n])",
    ),
    "mixture of two": (
        "y ~ mixture(p, normal(a, s), normal(b, 2));",
        f"log_mix(p, {TWO_NORMALS})",
    ),
    "mixture by a pair": (
        "y ~ mixture(pair, normal(a, s), normal(b, 2));",
        f"log_mix(pair[1], {TWO_NORMALS})",
    ),
    "mixture by row": (
        "y ~ mixture(inv_logit(b * x), normal(a, s), normal(b, 2));",
        f"log_mix(inv_logit(b * x[n]), {TWO_NORMALS})",
    ),
    "mixture of three": (
        "y ~ mixture(w, normal(mu[1], s), normal(mu[2], s), normal(mu[3] + b * x, s));",
        """log_sum_exp(log(w) + [normal_lpdf(y[n] | mu[1], s), normal_lpdf(y[n] | mu[2], s),
                                normal_lpdf(y[n] | mu[3] + b * x[n], s)]')""",
    ),
    "mixture of counts": (
        "count ~ mixture(p, poisson(s), neg_binomial_2(exp(a), 3));",
        "log_mix(p, poisson_lpmf(count[n] | s), neg_binomial_2_lpmf(count[n] | exp(a), 3))",
    ),
    "mixture of supports": (
        "y ~ mixture(p, exponential(s), normal(a, 2));",
        """y[n] < 0 ? log1m(p) + normal_lpdf(y[n] | a, 2)
                    : log_mix(p, exponential_lpdf(y[n] | s), normal_lpdf(y[n] | a, 2))""",
    ),
    "interval": (
        "time ~ interval_censored(weibull(s, exp(a + b * x)), high);",
        f"""time[n] == high[n] ? weibull_lpdf(time[n] | {WEIBULL})
            : log_diff_exp(weibull_lcdf(high[n] | {WEIBULL}), weibull_lcdf(time[n] | {WEIBULL}))""",
    ),
    "interval of counts": (
        "count ~ interval_censored(poisson(s), most);",
        """count[n] == 0 ? poisson_lcdf(most[n] | s)
            : log_diff_exp(poisson_lcdf(most[n] | s), poisson_lcdf(count[n] - 1 | s))""",
    ),
    "delayed entry": (
        "time ~ right_censored(weibull(s, exp(a + b * x)), alive) T[entry, ];",
        f"""(alive[n] ? weibull_lccdf(time[n] | {WEIBULL}) : weibull_lpdf(time[n] | {WEIBULL}))
            - weibull_lccdf(entry[n] | {WEIBULL})""",
    ),
    "weights under censoring": (
        "time ~ right_censored(weighted(lognormal(a, s), weight), alive) T[entry, 20];",
        f"""weight[n] * ((alive[n] ? {up_to_20("time[n]")} : lognormal_lpdf(time[n] | a, s))
                         - {up_to_20("entry[n]")})""",
    ),
    "censored on both sides": (
        "y ~ left_censored(right_censored(normal(a, s), alive), floored);",
        """floored[n] ? normal_lcdf(y[n] | a, s)
            : alive[n] ? normal_lccdf(y[n] | a, s) : normal_lpdf(y[n] | a, s)""",
    ),
    "censored mixture": (
        "time ~ right_censored(mixture(p, exponential(s), lognormal(a, 1)), alive) T[entry, ];",
        """(alive[n] ? log_mix(p, -s * time[n], lognormal_lccdf(time[n] | a, 1))
                     : log_mix(p, log(s) - s * time[n], lognormal_lpdf(time[n] | a, 1)))
           - log_mix(p, -s * entry[n], lognormal_lccdf(entry[n] | a, 1))""",
    ),
    "truncated extra zeros": (
        "count ~ zero_inflated(p, poisson(s)) T[, 9];",
        """log(p * (count[n] == 0) + (1 - p) * exp(poisson_lpmf(count[n] | s)))
           - log(p + (1 - p) * poisson_cdf(9 | s))""",
    ),
    "censored hurdle": (
        "count ~ right_censored(hurdle(p, poisson(s)), alive);",
        """count[n] == 0 ? (alive[n] ? 0.0 : log(p)) : log1m(p) - log1m_exp(-s)
            + (alive[n] ? poisson_lccdf(count[n] - 1 | s) : poisson_lpmf(count[n] | s))""",
    ),
    "function of an outcome": (
        "log(time) ~ right_censored(normal(a + b * x, s), alive);",
        """alive[n] ? normal_lccdf(log(time[n]) | a + b * x[n], s)
                    : normal_lpdf(log(time[n]) | a + b * x[n], s)""",
    ),
    "event": (
        "(y > 0) ~ bernoulli_logit(a + b * x);",
        "bernoulli_logit_lpmf(y[n] > 0 | a + b * x[n])",
    ),
    "rows of a matrix": (
        "alive + floored + 1 ~ categorical_logit(x * mu');",
        "categorical_logit_lpmf(alive[n] + floored[n] + 1 | x[n] * mu)",
    ),
    "rows of outcomes": (
        "append_col(y, time) ~ multi_normal(append_col(a * x, b * x), [[s, 0.1], [0.1, 2]]);",
        "multi_normal_lpdf([y[n], time[n]] | [a * x[n], b * x[n]], [[s, 0.1], [0.1, 2]])",
    ),
    "mixture of vectors": (
        """append_col(y, time) ~ mixture(p, multi_normal([a, b]', [[s, 0.1], [0.1, 2]]),
                                            multi_normal(mu[1:2], [[1, 0], [0, s]]));""",
        """log_mix(p, multi_normal_lpdf([y[n], time[n]] | [a, b], [[s, 0.1], [0.1, 2]]),
                      multi_normal_lpdf([y[n], time[n]] | mu[1:2], [[1, 0], [0, s]]))""",
    ),
    "piecewise hazard": (
        "time ~ right_censored(piecewise_exponential(h, [1, 2], exp(b * x)), alive);",
        f"""(alive[n] ? 0.0 : log(h[1 + (time[n] > 1) + (time[n] > 2)]) + b * x[n])
            - exp(b * x[n]) * {HAZARD}""",
    ),
}


def table(rows: int, seed: int = 1) -> str:
    """The text of a table with all the columns."""
    random = np.random.default_rng(seed)
    entry = np.where(random.random(rows) < 0.3, 0, random.uniform(0, 1, rows))
    time = entry + random.uniform(0.1, 2.5, rows)
    count = np.minimum(random.poisson(1.5, rows), 9)
    columns = {
        "x": random.normal(size=rows),
        "y": random.normal(0.5, 1.5, rows),
        "share": random.uniform(0.05, 0.95, rows),
        "weight": random.uniform(0.2, 2, rows),
        "entry": entry,
        "time": time,
        "high": time + (random.random(rows) < 0.7),
        "count": count,
        "most": count + random.integers(0, 3, rows),
        "alive": random.integers(0, 2, rows),
        "floored": random.integers(0, 3, rows) // 2,
    }
    lines = [",".join(f"{x:.4g}" for x in row) for row in zip(*columns.values(), strict=True)]
    return "\n".join([",".join(columns), *lines, ""])


def wrapped(*statements: str) -> str:
    data = " ".join(f"column {kind} {x};" for kind in COLUMNS for x in COLUMNS[kind].split())
    body = "\n".join(statements)
    return f"data {{ {data} }} parameters {{ {PARAMETERS} }} model {{ {PRIORS}\n{body} }}"


def written_out(term: str) -> str:
    data = " ".join(f"vector[N] {x};" for x in COLUMNS["real"].split())
    data += " ".join(f"array[N] int {x};" for x in COLUMNS["int"].split())
    body = f"{PRIORS} for (n in 1:N) target += {term};"
    return f"data {{ int N; {data} }} parameters {{ {PARAMETERS} }} model {{ {body} }}"
