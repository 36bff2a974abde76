"""Processes, against programs written out in Stan and against dense algebra."""

import csv
import io
from datetime import date, timedelta

import numpy as np
import process_laws as laws
import pytest

FITTED = 12
# The fitted rows, and then new ones: between, at, before and after those, twice, and a new level.
T = np.array([9, 2, 3, 3, 7, 12, 5, 3, 10, 6, 7, 13, 4, 5, 3, -2, 0, 16, 15, 16, 2, 3, 8, 9, -1.0])
G = np.array(list("AAAAAABBBBBB" + "AAAAAAAABBCCC"))
Z = np.round(np.sin(T) + 1, 2)
AREA = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 0, 3, 3, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 10, 2])
Y = np.round(np.cos(np.arange(FITTED)), 2)
SAME = np.equal.outer(G, G)
# Two parts and an island, with an edge listed both ways, one listed twice, and a loop.
EDGES = [(0, 5), (5, 2), (2, 0), (2, 7), (7, 8), (8, 0), (5, 0), (1, 4), (4, 6), (4, 6), (6, 6)]
MAP = laws.icar(EDGES, 11)
DATA = 'column real t; factor g; column matrix X from "t", "z"; factor area; column real y;'


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in [columns, *rows])


def files(mcmcc, prior, rest="", rows=slice(FITTED)):
    """A model whose outcome is the process with noise, and its tables."""
    is_map = "left" in prior
    model = f"""data {{ {DATA} {"factor left; factor right;" * is_map} }} priors {{ {prior}; }}
        likelihood {{ y ~ normal({"f[area]" if is_map else "f"}, 0.7); }} {rest}"""
    areas = np.array([f"a{a}" for a in AREA])
    columns = {"t": T, "z": Z, "g": G, "area": areas}
    mcmcc.write("new.csv", table(**{name: x[FITTED:] for name, x in columns.items()}))
    fitted = {name: x[:FITTED][rows] for name, x in (columns | {"y": Y}).items()}
    edges = table(left=[f"a{a}" for a, _ in EDGES], right=[f"a{b}" for _, b in EDGES])
    found = [mcmcc.write("m.model", model), mcmcc.write("d.csv", table(**fitted))]
    return found + [mcmcc.write("edges.csv", edges)] * is_map


def assert_normal(draws, mean, covariance, count):
    """To within 5 standard errors of so many independent draws."""
    variances = np.diag(covariance) + 1e-12
    assert np.all(abs(draws.mean(1) - mean) <= 5 * np.sqrt(variances / count))
    errors = np.sqrt((np.outer(variances, variances) + covariance**2) / count)
    assert np.all(abs(np.cov(draws) - covariance) <= 5 * errors)


XZ = np.c_[T, Z]
COVARIANCES = {
    "f ~ random_walk(t, 0.6)": lambda: laws.random_walk(T, FITTED, 0.6),
    "u = sqrt(t ^ 2 / 16) .* (t < 0 ? -1 : 1); f ~ random_walk(u, 1, g)": lambda: (
        laws.random_walk(T / 4, FITTED, 1) * SAME
    ),
    "f ~ ar1(t, -0.8, 0.6, g)": lambda: laws.ar1(T, -0.8, 0.6) * SAME,
    "f ~ seasonal(t, 4, 1, 0.3, g)": lambda: laws.seasonal(T, FITTED, 4, 1, 0.3) * SAME,
    "f ~ smooth(t, 0.5, 1)": lambda: laws.smooth(T, FITTED, 0.5, 1),
    "f ~ smooth(t, 0.5, 1, g)": lambda: laws.smooth(T, FITTED, 0.5, 1) * SAME,
    "f ~ gp(X, matern52(1, 3))": lambda: laws.matern52(XZ, 1, 3),
    "f ~ gp(t, matern32(0.5, 2) + exp_quad(1, 9) * periodic(1, 1, 5), g)": lambda: (
        (laws.matern32(T, 0.5, 2) + laws.exp_quad(T, 1, 9) * laws.periodic(T, 1, 1, 5)) * SAME
    ),
    "f ~ hsgp(t, exp_quad(1, 3) + matern52(0.5, 3), 40, g)": lambda: (
        (laws.exp_quad(T, 1, 3) + laws.matern52(T, 0.5, 3)) * SAME
    ),
    "f[area] ~ icar(left, right, 1.5)": lambda: 1.5**2 * MAP[np.ix_(AREA, AREA)],
    "f[area] ~ bym2(left, right, 2, 0.7)": lambda: (
        4 * (0.7 * MAP + 0.3 * np.eye(11))[np.ix_(AREA, AREA)]
    ),
}


@pytest.mark.once
@pytest.mark.parametrize("prior", COVARIANCES)
def test_draws_are_jointly_those_of_the_closed_form(mcmcc, prior):
    K, old, new = COVARIANCES[prior](), slice(FITTED), slice(FITTED, None)
    given, few = files(mcmcc, prior), ("--seed", 1, "--chains", 2, "--threads", 1)
    mcmcc("simulate", *given, *few, "--out", "prior.fit")
    columns = mcmcc.draws("prior.fit")
    outcomes = np.array([np.ravel(columns[f"y.{i + 1}"]) for i in range(FITTED)])
    noisy = K[old, old] + 0.7**2 * np.eye(FITTED)
    assert_normal(outcomes, 0, noisy, 2000)

    mcmcc(
        "fit",
        *given,
        *few,
    )
    text = mcmcc("predict", "m.fit", "new.csv", "--expected", "--draws", "--new-levels").stdout
    draws = np.array([row[4:] for row in csv.reader(io.StringIO(text))][1:], float)
    weights = np.linalg.solve(noisy, K[old, new]).T
    assert_normal(draws, weights @ Y, K[new, new] - weights @ K[old, new], 1000)


TIMES, PLACES = np.unique(T[:FITTED], return_inverse=True)
WRITTEN_OUT = {
    "random_walk(t, s)": """
        parameters { real<lower=0> s; vector[P] f; } model {
          for (i in 2:P) f[i] ~ normal(f[i - 1], s * sqrt(times[i] - times[i - 1]));
          y ~ normal(f[place], 0.7);""",
    "ar1(t, 0.9 - s / 4, s)": """
        parameters { real<lower=0> s; vector[P] f; } model { real keep = 0.9 - s / 4;
          matrix[P, P] K;
          for (i in 1:P) for (j in 1:P) K[i, j] = keep ^ abs(times[i] - times[j]) / (1 - keep^2);
          f ~ multi_normal(rep_vector(0, P), s^2 * K); y ~ normal(f[place], 0.7);""",
    "seasonal(t, 3, 2, s)": """
        parameters { real<lower=0> s; vector[12] f; } model { f[1:2] ~ normal(0, 2);
          for (i in 3:12) target += normal_lpdf(sum(f[i - 2:i]) | 0, s);
          for (i in 1:N) y[i] ~ normal(f[to_int(times[place[i]]) - 1], 0.7);""",
    "smooth(t, 2, s)": """
        parameters { real<lower=0> s; real f_linear; vector[18] f_curved; vector[P] f; } model {
          f_linear ~ normal(0, 2); f_curved ~ normal(0, s); y ~ normal(f[place], 0.7);""",
    "gp(t, exp_quad(s, 1 + s))": """
        parameters { real<lower=0> s; vector[P] f_noise; } model { f_noise ~ std_normal();
          matrix[P, P] K = add_diag(gp_exp_quad_cov(times, s, 1 + s), 1e-8 * s^2);
          y ~ normal((cholesky_decompose(K) * f_noise)[place], 0.7);""",
    "hsgp(t, matern32(s, 2 + s), 8)": """
        parameters { real<lower=0> s; vector[8] f_noise; } model { f_noise ~ std_normal();
          real L = 1.6 * 5.5; real a = sqrt(3) / (2 + s); vector[P] f = rep_vector(0, P);
          for (j in 1:8) { real w = j * pi() / (2 * L);
            f += f_noise[j] * 2 * s * a^1.5 / (a^2 + w^2) * sin(w * (to_vector(times) - 7.5 + L))
                 / sqrt(L); }
          y ~ normal(f[place], 0.7);""",
}


def one_draw(mcmcc, given):
    """Of the prior, as values by name."""
    mcmcc("simulate", *given, "--seed", 2, "--chains", 1, "--draws", 4, "--out", "prior.fit")
    point = {}
    for column, values in mcmcc.draws("prior.fit").items():
        name, _, index = column.partition(".")
        point[name] = [*point.get(name, []), values[0][0]] if index else values[0][0]
    return {name: value for name, value in point.items() if name != "y" and name[-2:] != "__"}


@pytest.mark.parametrize("process", WRITTEN_OUT)
def test_density_is_that_of_a_stan_program(mcmcc, process):
    given = files(mcmcc, f"s ~ lognormal(0, 0.3); f ~ {process}")
    point = one_draw(mcmcc, given)
    ours = mcmcc.json("logp", *given, "--at", mcmcc.write("at.json", point))["lp"]
    head = "data { int N; int P; array[P] real times; array[N] int place; vector[N] y; }"
    data = {"N": FITTED, "P": len(TIMES), "times": TIMES.tolist(), "y": Y.tolist()}
    data["place"] = (PLACES + 1).tolist()
    program = f"{head} {WRITTEN_OUT[process]} s ~ lognormal(0, 0.3); }}"
    assert ours == pytest.approx(mcmcc.logp(program, point, data=data, name="m.stan")["lp"], 1e-7)
    files(mcmcc, f"s ~ lognormal(0, 0.3); f ~ {process}", rows=slice(None, None, -1))
    assert ours == pytest.approx(mcmcc.json("logp", *given, "--at", "at.json")["lp"], 1e-7)


@pytest.mark.parametrize("share", [1, 0.6])
def test_density_of_a_map_is_that_of_a_stan_program(mcmcc, share):
    prior = "icar(left, right, 2)" if share == 1 else f"bym2(left, right, 2, {share})"
    given = files(mcmcc, f"f[area] ~ {prior}")
    point = one_draw(mcmcc, given)
    ours = mcmcc.json("logp", *given, "--at", mcmcc.write("at.json", point))["lp"]
    v = np.array(point.get("f_own", [0] * 9))
    u = (np.array(point["f"]) / 2 - np.sqrt(1 - share) * v) / np.sqrt(share)
    variances, axes = np.linalg.eigh(MAP[:9, :9])
    assert axes[:, :2].T @ u == pytest.approx([0, 0], abs=1e-9)
    program = """data { vector[7] sds; matrix[9, 7] axes; array[12] int area; vector[12] y;
        real share; } parameters { vector[7] z; vector[9] v; } model {
        z ~ normal(0, sds); if (share < 1) v ~ std_normal();
        y ~ normal(2 * (sqrt(share) * axes * z + sqrt(1 - share) * v)[area], 0.7); }"""
    data = {"sds": np.sqrt(variances[2:]), "axes": axes[:, 2:], "area": AREA[:FITTED] + 1, "y": Y}
    data = {name: value.tolist() for name, value in data.items()} | {"share": share}
    at = {"z": (axes[:, 2:].T @ u).tolist(), "v": v.tolist()}
    # Our coordinates are those of the field before it is scaled.
    unscaled = np.linalg.eigvalsh(laws.unscaled_field(EDGES, 9)[0])
    jacobian = 0.5 * np.log(variances[2:] / unscaled[2:]).sum()
    theirs = mcmcc.logp(program, at, data=data, name="m.stan")["lp"]
    assert ours == pytest.approx(theirs + jacobian, 1e-7)


def test_draws_are_labelled_by_dates_and_levels(mcmcc):
    days = [date(1969, 12, 28) + timedelta(days) for days in (35, 0, 1, 35)]
    model = """data { column date day; factor g; } transformed data { month = months(day); }
        priors { a ~ random_walk(day, 1, g); b ~ ar1(month, 0.5, 1);
                 c ~ gp(weeks(day), exp_quad(1, 1)); }"""
    given = [mcmcc.write("m.model", model), mcmcc.write("d.csv", table(day=days, g="xxyx"))]
    text = mcmcc("fit", *given, "--seed", 1, "--draws", 50, status=None).stdout
    labels = [line[: line.index("]") + 1] for line in text.splitlines() if line[1:2] == "["]
    assert labels == [
        *("a[1969-12-28]", "a[x, 1970-02-01]", "a[y, 1969-12-29]", "b[1969-12]", "b[1970-02]"),
        *("c[1969-12-22]", "c[1969-12-29]", "c[1970-01-26]"),
    ]


def test_months_and_weeks_follow_the_calendar(mcmcc):
    days = [date(1899, 12, 31) + timedelta(int(days)) for days in np.arange(0, 75000, 29.5)]
    model = """data { column date day; column int month; column int week; }
        parameters { real x; }
        model { target += sum(months(day) != month || weeks(day) != week); }"""
    months = [12 * (day.year - 1970) + day.month - 1 for day in days]
    weeks = [(day - date(1969, 12, 29)).days // 7 for day in days]
    data = mcmcc.write("d.csv", table(day=days, month=months, week=weeks))
    point = mcmcc.write("at.json", [0])
    assert mcmcc.json("logp", mcmcc.write("m.model", model), data, "--at", point)["lp"] == 0


def test_rows_can_be_dropped(mcmcc):
    given = files(mcmcc, "a ~ seasonal(t, 3, 1, 1); b ~ smooth(t, 1, 1); f ~ random_walk(t, 1, g)")
    at = mcmcc.write("at.json", one_draw(mcmcc, given))
    whole = mcmcc.json("logp", *given, "--at", at)["lp"]
    mcmcc.write("d.csv", given[1].read_text() + ",1,A,a0,5\n")
    assert mcmcc.json("logp", *given, "--at", at, "--drop-missing")["lp"] == whole


def test_a_contrast_cancels_a_map(mcmcc):
    given = files(mcmcc, "m[area] ~ icar(left, right, 1); f = m + 0; b ~ normal(2, 1e-4)")
    mcmcc.write("m.model", given[0].read_text().replace("f[area],", "f[area] + b * t,"))
    mcmcc("fit", *given, "--seed", 1, "--draws", 50, status=None)
    words = ("predict", "m.fit", "new.csv", "--contrast", "t=0,1", "--new-levels")
    for row in csv.DictReader(io.StringIO(mcmcc(*words, status=None).stdout)):
        assert [float(row["y_lower"]), float(row["y_upper"])] == pytest.approx([2, 2], abs=0.01)
    assert row["area"] == "a2"


def test_too_few_basis_functions_are_not_trusted(mcmcc):
    fit = mcmcc.json("fit", *files(mcmcc, "f ~ hsgp(t, exp_quad(1, 1), 4)"), "--seed", 1, status=3)
    assert [problem["cause"] for problem in fit["problems"]] == ["too_few_functions"]
    mcmcc.write("far.csv", "t\n5\n30\n")
    error = mcmcc("predict", "m.fit", "far.csv", status=1).stderr
    assert "m.model:1:" in error and "but data row 2 has 30" in error


def test_each_outcome_sees_the_same_draw_at_new_rows(mcmcc):
    model = """data { column real t; column real x; column real y; }
        priors { f ~ random_walk(t, 1); }
        likelihood { x ~ normal(f, 1e-3); y ~ normal(x - f, 1e-3); }"""
    data = mcmcc.write("d.csv", table(t=[0, 1], x=[0, 1], y=[0, 0]))
    mcmcc("fit", mcmcc.write("m.model", model), data, "--seed", 1, "--draws", 100, status=None)
    text = mcmcc("predict", "m.fit", mcmcc.write("new.csv", "t\n100\n")).stdout
    (row,) = csv.DictReader(io.StringIO(text))
    assert float(row["x_upper"]) > 10 and float(row["y_upper"]) < 0.01


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ("f ~ ar1(t / 2, 0.5, 1)", "ar1: the times must be whole numbers, but in data row 1"),
        ("f ~ seasonal(t, 1, 1, 1)", "the period must be at least 2"),
        ("f ~ seasonal(t * 86400, 7, 1, 1)", "count them in the unit of the period"),
        ("f ~ random_walk(log(t - 2), 1)", "the input must be finite, but in data row 2"),
        ("f ~ random_walk(g, 1)", "'g' is a factor, not a number"),
        ("f ~ random_walk(t, 1, t)", "must be a factor"),
        ("f ~ random_walk(t)", "is written as in: f ~ random_walk(time, step);"),
        ("f[g] ~ random_walk(t, 1)", "add a factor as a last argument"),
        ("a ~ normal(0, 1); f ~ smooth(a * t, 1, 1)", "the x of smooth must be data"),
        ("f ~ smooth(t > 5, 1, 1)", "at least 3 different inputs"),
        ("f_curved ~ normal(0, 1); f ~ smooth(t, 1, 1)", "saves a part of itself as 'f_curved'"),
        ("f ~ smooth(t, 1, 1); f = t", "belongs to a process"),
        ("f ~ smooth(t, 1, 1); f[1] ~ normal(0, 1)", "already has a prior"),
        ("f = smooth(t, 1, 1)", "smooth is a process"),
        ("y ~ gp(t, exp_quad(1, 1))", "'y' is data, but a process is an unknown function"),
        ("f ~ gp(t, 2 * exp_quad(1, 1))", "this is not a kernel"),
        ("f ~ gp(t, 2)", "Write exp_quad(amp, length), matern32(amp, length), "),
        ("f ~ gp(t, periodic(1, 1))", "periodic(amp, length, period)"),
        ("f ~ hsgp(t, periodic(1, 1, 2), 10)", "hsgp takes only these kernels"),
        ("f ~ icar(left, right, 1)", "is written as in: f[area] ~ icar("),
        ("h[g] ~ icar(left, right, 1); f[area] ~ std_normal()", "edges.csv: row 2, column 'left'"),
    ],
)
def test_misuse_is_refused_at_its_place(mcmcc, prior, message):
    error = mcmcc("check", *files(mcmcc, prior), status=1).stderr
    assert message in error[error.index("error:") :]
    assert any("m.model:1:" in line and "error:" in line for line in error.splitlines())


def test_a_process_is_shown_without_its_parts(mcmcc):
    inputs = files(mcmcc, "f[area] ~ bym2(left, right, 1, 0.5)")
    for shown in mcmcc("fit", *inputs, "--seed", 1), mcmcc("summary", "m.fit"):
        assert "f[a0]" in shown.stdout and "f_" not in shown.stdout
    assert "f_coordinates[1]" in mcmcc("summary", "m.fit", "--all").stdout
    assert "f_own[a0]" in mcmcc("summary", "m.fit", "--keep", "f_own").stdout
    parts = mcmcc.json("summary", "m.fit")["process_parts"]
    assert parts == {"f_coordinates": "f", "f_own": "f"}
    shown = mcmcc(
        "fit",
        *files(mcmcc, "f ~ gp(t, exp_quad(1, 2))"),
        "--by",
        "g",
        "--seed",
        1,
        "--out",
        "groups.fit",
    ).stdout
    assert "f[2]" in shown and "f_noise" not in shown


def test_a_stan_program_keeps_its_own_months(mcmcc):
    program = """functions { real months(real years) { return 12 * years; } }
        parameters { real a; } model { target += a * months(3); }"""
    assert mcmcc.logp(program, {"a": 1}, name="m.stan")["lp"] == 36


@pytest.mark.once
def test_pymc_has_the_same_density(pymc):
    priors = """s ~ lognormal(0, 0.3); k ~ beta(2, 2);
        a ~ random_walk(t, s, g); b ~ ar1(t, k, s); c ~ seasonal(t, 3, 1, s);
        d ~ smooth(t, 1, s, g);
        e ~ gp(t, matern32(s, 2) + exp_quad(1, 3) * periodic(1, s, 5), g);
        h ~ hsgp(t, matern52(s, 2) + exp_quad(1, s), 6); m[area] ~ bym2(left, right, s, k);"""
    model = f"""data {{ {DATA} factor left; factor right; }} priors {{ {priors} }}
        likelihood {{ y ~ normal(a + b + c + d + e + h + m[area], 1); }}"""
    columns = {"t": T, "z": Z, "g": G, "area": AREA, "y": Y}
    columns |= dict(zip(("left", "right"), np.transpose([*EDGES, (0, 5)]), strict=True))
    data = table(**{name: column[:FITTED] for name, column in columns.items()})
    assert pymc.density_error(model, data) < 1e-6
