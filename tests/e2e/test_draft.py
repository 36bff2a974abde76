"""`draft`: what its formulas mean, and that its models fit as they stand."""

import csv
import math
import random

import pytest


def write_table(mcmcc, **columns):
    with (mcmcc.folder / "d.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return "d.csv"


def fitted(mcmcc, formula, *options, reading=()):
    """The summary's rows by label."""
    mcmcc("draft", formula, "d.csv", "--out", "m.model", *options)
    done = mcmcc.json("fit", "m.model", "d.csv", "--seed", 1, "--csv", "never", *reading)
    return {row.get("label", name): row for name, row in done["variables"].items()}


@pytest.fixture
def table(mcmcc):
    r, rows = random.Random(1), range(48)
    x = [round(r.gauss(0, 1), 2) for _ in rows]
    return write_table(
        mcmcc,
        y=[round(r.gauss(0, 1), 2) for _ in rows],
        x=x,
        z=[round(r.gauss(0, 1), 2) for _ in rows],
        a=["pq"[i % 2] for i in rows],
        b=["uvw"[i % 3] for i in rows],
        g=[i % 6 for i in rows],
        on=[["no", "yes"][i // 24] for i in rows],
        one=[7] * 48,
        none=[""] * 48,
        twice=[2 * each for each in x],
    )


@pytest.mark.parametrize(
    ("terms", "parameters"),
    [
        ("x * z - z", "intercept b_x b_x_z"),
        ("(x + z + a)^2 - x:z - 1", "b_x b_z b_a:2 b_a_x:2 b_a_z:2"),
        ("a / x", "intercept b_a:2 b_a_x:2"),
        ("a * b", "intercept b_a:2 b_b:3 b_a_q_b:3"),
        ("0 + a:b", "b_a_b:6"),
        ("x * on", "intercept b_x b_on b_x_on"),
        ("I(!on)", "intercept b_not_on"),
        ("x:on", "intercept b_x_not_on b_x_on"),
        ("x:as.numeric(on)", "intercept b_x_on"),
        ("0 + I(z > 0) + a", "b_not_z_0 b_z_0 b_a:2"),
        ("0 + a:on", "b_a_not_on:2 b_a_on:2"),
        ("(0 + on | g)", "intercept sd_g_not_on sd_g_on L_g:4 u_g:12"),
        ("on + s(x, by = on)", "intercept b_on:2 bend_x_on s_x_on_linear:2 s_x_on_curved:36"),
        (". - a - b - on - one - twice + (1 | g)", "intercept b_x b_z sd_g u_g:6"),
        ("0 + (1 | a / b)", "sd_a u_a:2 sd_a_b u_a_b:6"),
        ("(x || g)", "intercept sd_g u_g:6 sd_g_x u_g_x:6"),
        ("(x | g)", "intercept sd_g sd_g_x L_g:4 u_g:12"),
        ("poly(x, 2) + offset(z)", "intercept b_x_poly1 b_x_poly2"),
        ("x + one + twice + (1 | one)", "intercept b_x"),
        ("a + factor(g)", "intercept b_a:2 b_g_1 b_g_2 b_g_3 b_g_4"),
    ],
)
def test_terms_give_these_parameters(mcmcc, table, terms, parameters):
    mcmcc("draft", f"y ~ {terms}", table, "--family", "gaussian", "--out", "m.model")
    assert "never used" not in mcmcc("check", "m.model", table).stderr
    found = mcmcc.json("check", "m.model", table)["parameters"]
    spelt = [p["name"] + (f":{p['size']}" if p["shape"] else "") for p in found]
    assert spelt == [*parameters.split(), "sigma"]


@pytest.mark.once
@pytest.mark.parametrize(("level", "unit", "origin"), [(5e6, 1e3, 0), (0, 1e-6, 2000)])
def test_the_priors_leave_least_squares_alone_on_any_scale(mcmcc, level, unit, origin):
    """x and its square nearly cancel far from 0, so their coefficients are huge."""
    import numpy as np

    r = np.random.default_rng(1)
    t, z, is_b = r.normal(0, 3, 120), r.normal(3e-4, 1e-4, 120), np.arange(120) % 2
    y = level + unit * (t**2 + 4 * is_b + 3e4 * z * is_b + r.normal(0, 3, 120))
    x = origin + t
    write_table(mcmcc, y=y.tolist(), x=x.tolist(), z=z.tolist(), f=["ab"[k] for k in is_b])
    found = fitted(mcmcc, "y ~ x + I(x^2) + f * z", "--family", "normal")
    inverse = np.linalg.pinv(np.column_stack([t**0, t, t**2, is_b, z, is_b * z]))
    inverse[1] -= 2 * origin * inverse[2]
    errors = 3 * unit * np.linalg.norm(inverse, axis=1)
    names = ["b_x", "b_x_2", "b_f[b]", "b_z", "b_f_z[b]"]
    for name, estimate, error in zip(names, inverse[1:] @ y, errors[1:], strict=True):
        assert found[name]["mean"] == pytest.approx(estimate, abs=0.2 * error)
        assert found[name]["sd"] == pytest.approx(error, rel=0.2)


def poisson(r, rate):
    count, time = 0, r.expovariate(1)
    while time < rate:
        count, time = count + 1, time + r.expovariate(1)
    return count


def expit(eta):
    return 1 / (1 + math.exp(-eta))


def logistic(r):
    return math.log(r.expovariate(1) / r.expovariate(1))


# Each draws an outcome whose linear predictor is eta, plus a constant.
DRAWS = {
    "normal": lambda r, eta: r.gauss(eta, 1),
    "student_t": lambda r, eta: eta + r.gauss(0, 0.6) / math.sqrt(r.expovariate(1)),
    "lognormal": lambda r, eta: r.lognormvariate(8 + eta, 0.5),
    "gamma": lambda r, eta: r.gammavariate(5, 1e4 * math.exp(eta)),
    "beta": lambda r, eta: r.betavariate(20 * expit(eta), 20 * expit(-eta)),
    "bernoulli": lambda r, eta: int(eta + logistic(r) > 0),
    "poisson": lambda r, eta: poisson(r, math.exp(eta - 0.5)),
    "negative_binomial": lambda r, eta: poisson(r, r.gammavariate(2, math.exp(eta + 1))),
    "zero_inflated_poisson": lambda r, eta: poisson(r, math.exp(eta + 1)) * (r.random() < 0.7),
    "zero_inflated_negative_binomial": lambda r, eta: (
        poisson(r, r.gammavariate(10, math.exp(eta))) * (r.random() < 0.6)
    ),
    "ordinal": lambda r, eta: min(max(round(eta + logistic(r) + 2.5), 1), 4),
    "categorical": lambda r, eta: r.choices("abc", [1, 1, math.exp(eta)])[0],
}


@pytest.mark.once
@pytest.mark.parametrize("family", DRAWS)
def test_each_family_is_proposed_and_finds_the_slope(mcmcc, family):
    r = random.Random(2)
    x = [round(r.gauss(0, 1), 2) for _ in range(200)]
    write_table(mcmcc, y=[DRAWS[family](r, 0.5 * each) for each in x], x=x)
    if family not in ("gamma", "zero_inflated_poisson"):
        assert mcmcc.json("draft", "y ~ x", "d.csv")["family"] == family
    slope = fitted(mcmcc, "y ~ x", "--family", family)[
        "b_x_c" if family == "categorical" else "b_x"
    ]
    assert slope["mean"] == pytest.approx(0.5, abs=3 * slope["sd"])
    assert slope["sd"] < 0.25


@pytest.mark.parametrize("outcome", ["cbind(s, f)", "cbind(s, n - s)"])
def test_a_binomial_outcome_is_predicted(mcmcc, outcome):
    write_table(mcmcc, s=[300, 100], f=[700, 100], n=[1000, 200], g=["a", "b"])
    found = fitted(mcmcc, f"{outcome} ~ g")
    assert found["b_g[b]"]["mean"] == pytest.approx(math.log(7 / 3), abs=0.03)
    means = mcmcc.json("predict", "m.fit", "--expected")["outcomes"]["s"]["mean"]
    assert means == pytest.approx([300, 100], abs=2)


@pytest.mark.parametrize("event", ["died", "status", 'fate == "dead"'])
def test_censored_times_count_as_lower_bounds(mcmcc, event):
    r = random.Random(3)
    times = [min(r.weibullvariate(900, 2), 600) for _ in range(200)]
    died = [int(time < 600) for time in times]
    fate = ["dead" if each else "alive" for each in died]
    write_table(mcmcc, time=times, died=died, status=[1 + each for each in died], fate=fate)
    scale = fitted(mcmcc, f"Surv(time, {event}) ~ 1")["intercept"]
    assert scale["mean"] == pytest.approx(math.log(900), abs=3 * scale["sd"])


def test_late_entry_does_not_lengthen_the_times(mcmcc):
    r = random.Random(6)
    pairs = [(r.uniform(0, 2), r.weibullvariate(1, 2)) for _ in range(400)]
    entry, time = zip(*((start, end) for start, end in pairs if end > start), strict=True)
    write_table(mcmcc, entry=entry, time=time, died=[1] * len(time))
    scale = fitted(mcmcc, "Surv(entry, time, died) ~ 1")["intercept"]
    assert scale["mean"] == pytest.approx(0, abs=3 * scale["sd"])


def test_two_labels_with_a_blank_are_predicted(mcmcc):
    write_table(mcmcc, answer=["N", "Y", "Y", "Y"] * 50 + [""], row=range(201))
    assert mcmcc.json("draft", "answer ~ 1", "d.csv")["drop_missing"]
    fitted(mcmcc, "answer ~ 1", reading=["--drop-missing"])
    (outcome,) = mcmcc.json("predict", "m.fit", "--expected")["outcomes"].values()
    assert outcome["mean"][-1] == pytest.approx(0.75, abs=0.01)


@pytest.mark.once
def test_smooths_follow_each_level(mcmcc):
    r = random.Random(4)
    x, g = [i / 20 for i in range(120)], ["ab"[i % 2] for i in range(120)]
    truth = [
        900 + 50 * math.sin(at) * (1 if level == "a" else -1)
        for at, level in zip(x, g, strict=True)
    ]
    write_table(mcmcc, y=[each + r.gauss(0, 3) for each in truth], x=x, g=g)
    fitted(mcmcc, "y ~ g + s(x, by = g)")
    means = mcmcc.json("predict", "m.fit", "--expected")["outcomes"]["y"]["mean"]
    assert means == pytest.approx(truth, abs=6)


def test_any_header_and_label_comes_out_right(mcmcc):
    r = random.Random(5)
    headers = ["in", "target", "mu", "a.b", "a_b", "2nd", "Größe (cm)", "年齢", 'a"b\n*/', "lp__"]
    columns = {header: [r.gauss(0, 1) for _ in range(60)] for header in headers}
    y = [sum(k * x for k, x in enumerate(row)) for row in zip(*columns.values(), strict=True)]
    y = [each + r.gauss(0, 0.01) for each in y]
    labels = ["a\n}\x1b[2J", "b"] * 30
    write_table(mcmcc, sigma=["", *y[1:]], real=[*labels[:-1], "NA"], **columns)
    formula = "sigma ~ real +\n" + " + ".join(f"`{header}`" for header in headers)
    found = fitted(mcmcc, formula, "--family", "normal", reading=["--drop-missing"])
    slopes = [row["mean"] for name, row in found.items() if name[:2] == "b_" and "[" not in name]
    assert slopes == pytest.approx(range(len(headers)), abs=0.02)
    model = (mcmcc.folder / "m.model").read_text("utf-8")
    assert "--drop-missing" in model
    assert "\x1b" not in model


def test_the_options_for_reading_apply(mcmcc):
    mcmcc.write("d.csv", "Sales\n\ny;x;day\n1,5;.;01/02/2024\n2,5;2;02/02/2024\n0,7;3;05/02/2024\n")
    assert "add --missing '.'" in mcmcc("draft", "y ~ x", "d.csv", status=1).stderr
    assert mcmcc.json("draft", "y ~ x", "d.csv", "--missing", ".")["drop_missing"]
    assert "day is 2024-02-03" in mcmcc("draft", "y ~ day", "d.csv", "--dates", "dmy").stdout


@pytest.mark.parametrize(
    ("formula", "place", "words"),
    [
        ("y ~ x + twise", 9, "has no column 'twise'; did you mean 'twice'?"),
        ("y ~ x +", 8, "a column or a term is missing"),
        ("y ~ (x | g", 11, "a ')' is missing"),
        ("y ~ x | g", 5, "goes in brackets"),
        ("y ~ x^2", 5, "write I(x^2)"),
        ("y ~ te(x, z)", 5, "te() is not supported"),
        ("y ~ s(x, z)", 10, "s() takes one input"),
        ("y ~ s(x, m = 3)", 14, "this argument of s() is not supported"),
        ("y ~ a:s(x)", 7, "Write s(x, by = g)"),
        ("y ~ log(g)", 5, "infinite in d.csv: row 2"),
        ("y ~ log(a)", 9, "this is a factor"),
        ("y ~ x + y", 9, "this is the outcome"),
        ("y ~ none", 5, "blank in every row"),
        ("one ~ x", 1, "has only one value"),
        ("cbind(y, g) ~ x", 7, "needs counts"),
        ("y ~ " + "(" * 500 + "x", None, "too deeply nested"),
    ],
)
def test_an_error_shows_its_place(mcmcc, table, formula, place, words):
    message = mcmcc("draft", formula, table, status=1).stderr
    assert message.startswith(f"formula:1:{place}: error" if place else "formula:1:")
    assert words in message


def test_python_drafts_from_frames_and_paths(package, mcmcc, table):
    import pandas as pd

    frame = pd.read_csv(table)
    text = package.draft("y ~ x + (1 | g)", frame, out="m.model")
    assert text == mcmcc("draft", "y ~ x + (1 | g)", table).stdout
    assert text == package.draft("y ~ x + (1 | g)", table) == (mcmcc.folder / "m.model").read_text()
    assert text == package.draft("y ~ x + (1 | g)", {"n": [1], **frame.to_dict("list")})
    with pytest.raises(package.Error, match="force=True"):
        package.draft("y ~ x", frame, out="m.model")
    frame["b"] = pd.Categorical(frame["b"], ["w", "u", "v"], ordered=True)
    frame["g"] = (frame["g"] % 2).astype("category")
    text = package.draft("b ~ g", frame)
    assert 'factor b in {"w", "u", "v"};' in text
    assert package.fit(text, frame, seed=1).labels("b_g") == [["0", "1"]]
