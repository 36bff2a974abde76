"""Rows keep their places, and tables pair by their keys."""

import csv
import io
import json
import random

import numpy as np
import pytest

SERIES = """data { column real a; column real b; } priors { m ~ normal(0, 9); }
likelihood { a[2:] ~ normal(m + a[:size(a) - 1], 1); b ~ normal(m, 1); }
generated quantities { rows = size(b); }"""
SLOPE = """data { int N; vector[N] x; vector[N] y; } parameters { real b; }
model { y ~ normal(b * x, 0.1); }"""
BRIEFLY = ["--seed", 1, "--engine", "evaluator", "--out", "m.fit"]


def printed(mcmcc, data, shown, table, *options):
    model = mcmcc.write("m.model", f"data {{ {data} }} transformed data {{ print({shown}); }}")
    return mcmcc("check", model, mcmcc.write("d.csv", table), *options, status=None).stderr


def predictions(mcmcc, *words):
    return list(csv.DictReader(io.StringIO(mcmcc("predict", "m.fit", *words, "--expected").stdout)))


@pytest.fixture
def shuffled(mcmcc):
    """Two tables in which y is twice x, once they are paired by id."""
    ids = random.Random(1).sample(range(40), 40)
    mcmcc.write("x.csv", "id,g,x\n" + "".join(f"p{i},{i % 2},{i / 10}\n" for i in range(40)))
    mcmcc.write("y.csv", "y,Id,g\n" + "".join(f"{i / 5},p{i},{i % 2}\n" for i in ids))
    return "y.csv", "x.csv"


@pytest.mark.parametrize(("options", "rows"), [([], 5), (["--empty-rows", "skip"], 3)])
def test_bare_separators_in_a_series_are_blanks(mcmcc, options, rows):
    table = mcmcc.write("d.csv", "a,b,note\n1,1,\n,,\n\n,,\n4,1,\n5,1,\n,,\n")
    found = mcmcc.json("fit", mcmcc.write("m.model", SERIES), table, *options, *BRIEFLY)
    assert found["variables"]["rows"]["mean"] == rows
    assert len(predictions(mcmcc, "--outcome", "b")) == rows


def test_a_row_in_no_group_cannot_leave_a_series(mcmcc):
    files = mcmcc.write("m.model", SERIES), mcmcc.write("d.csv", "g,a,b\nu,1,1\n,2,1\nu,4,1\n")
    done = mcmcc("fit", *files, "--by", "g", "--drop-missing", status=1)
    assert "row 3, column 'g'" in done.stderr
    assert "the rows' order matters here" in done.stderr


def test_two_tables_pair_by_their_key_in_the_fit_and_afterwards(mcmcc, shuffled):
    found = mcmcc.json("fit", mcmcc.write("m.stan", SLOPE), *shuffled, *BRIEFLY)
    assert found["variables"]["b"]["mean"] == pytest.approx(2, abs=0.002)
    rows = predictions(mcmcc)
    assert [row["id"] for row in rows] == [f"p{i}" for i in range(40)]
    np.testing.assert_allclose([float(x["y_mean"]) for x in rows], np.arange(40) / 5, atol=0.01)
    assert mcmcc.json("loo", "m.fit")["fits"][0]["elpd"] > 50


def test_two_tables_pair_by_their_key_within_groups(mcmcc, shuffled):
    mcmcc("fit", mcmcc.write("m.stan", SLOPE), *shuffled, "--by", "g", *BRIEFLY)
    groups = map(json.loads, (mcmcc.folder / "m.fit/groups.jsonl").read_text().splitlines())
    assert [x["variables"]["b"]["mean"] for x in groups] == pytest.approx([2, 2], abs=0.002)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("y ~ normal(b * x", "y ~ normal(b * cumulative_sum(x)"),
        ("y ~ normal(b * x", "y[2:] ~ normal(b * x[:N - 1]"),
        (
            "y; } parameters { real b; }\nmodel {",
            "y, w; } parameters { real b; } model { w ~ normal(y, 1);",
        ),
    ],
)
def test_tables_are_not_reordered_where_the_order_is_in_doubt(mcmcc, shuffled, old, new):
    files = mcmcc.write("m.stan", SLOPE.replace(old, new)), mcmcc.write("w.json", {"w": [0] * 40})
    assert (
        "into the order that the model expects"
        in mcmcc("check", *files, *shuffled, status=1).stderr
    )


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("x\n1\n2\n", "y\n1\n2\n", "no column that both have tells their rows apart"),
        ("id,x\na,1\na,2\n", "id,y\na,1\na,2\n", "no column that both have tells"),
        ("X,x\n1,1\n2,2\n", "X,y\n1,1\n2,2\n", "no column that both have tells"),
        (
            "id,x\na,1\nb,2\n",
            "id,y\na,1\nc,2\n",
            "'b' in row 3 of 1.csv, and 'c' in row 3 of 2.csv",
        ),
        ("id,x\na,1\nb,2\n", "id,y\na,1\n", "they have 2 and 1 rows"),
    ],
)
def test_tables_with_no_key_do_not_pair(mcmcc, first, second, message):
    files = mcmcc.write("m.stan", SLOPE), mcmcc.write("1.csv", first), mcmcc.write("2.csv", second)
    assert message in mcmcc("check", *(x.name for x in files), status=1).stderr


def test_new_rows_keep_the_fits_decimal_mark_and_currency(mcmcc):
    table = mcmcc.write("d.csv", "x;y;note\n1.234,5 €;2469;\n2.100,0 €;4200;\n")
    mcmcc("fit", mcmcc.write("m.stan", SLOPE), table, *BRIEFLY)
    (row,) = predictions(mcmcc, mcmcc.write("new.csv", "x\n1.500\n"))
    assert float(row["y_mean"]) == pytest.approx(3000, abs=0.1)
    (row,) = predictions(mcmcc, "new.csv", "--decimal", "point")
    assert float(row["y_mean"]) == pytest.approx(3, abs=0.01)
    done = mcmcc("predict", "m.fit", mcmcc.write("new.csv", "x\n$15\n"), status=1)
    assert "the fitted rows, which were in €" in done.stderr


@pytest.mark.parametrize(
    ("data", "table", "shown"),
    [
        ("column real x;", '"x" "y"\n"1" 1.5 2\n"3" 3 6\n', "[1.5,3]"),
        ("column real x;", '"x" "y"\n"Ash" 1.5 2\n"Elm" 3 6\n', "[1.5,3]"),
        ("column real x;", "X,dose\n1,5\n2,6\n4,7\n", "looks like the row numbers that R adds"),
        ('column matrix x from "x*";', "X,X1\n2,5\n1,6\n", "looks like the row numbers"),
        ('column real x from "X";', "X,dose\n1,5\n2,6\n4,7\n", "[1,2,4]"),
        ("column real x;", "X,dose\n1.5,5\n2,6\n", "[1.5,2]"),
        ("column date x;", "x\n31/12/55\n", "needs all four digits"),
    ],
)
def test_the_right_cells_are_read(mcmcc, data, table, shown):
    assert shown in printed(mcmcc, data, "x", table).replace(", ", ",")


def test_the_same_columns_in_another_order_do_not_share_weights(mcmcc):
    model = """data { column matrix X from "a", "b"; column matrix Z from "b", "a"; column real y; }
        priors { w[SIZE] ~ normal(0, 1); } likelihood { y ~ normal(Z * w, 1); }"""
    table = mcmcc.write("d.csv", "a,b,y\n1,2,3\n")
    done = mcmcc("check", mcmcc.write("m.model", model.replace("SIZE", "cols(X)")), table, status=1)
    assert "the column 'b' of Z gets the weight labelled 'a'" in done.stderr
    mcmcc("check", mcmcc.write("m.model", model.replace("SIZE", "2")), table)


@pytest.mark.parametrize("spelling", [str, str.upper, "to {}".format, "{} (next)".format])
def test_a_chains_columns_pair_with_its_rows_by_name(mcmcc, spelling):
    names, source = ["dry", "wet", "snow", "fog"], np.random.default_rng(1)
    for _ in range(5):
        matrix, order = source.dirichlet(np.ones(4), 4), source.permutation(4)
        lines = [["", *(spelling(names[j]) for j in order)]]
        lines += [[name, *map(str, row[order])] for name, row in zip(names, matrix, strict=True)]
        found = mcmcc.json("markov", mcmcc.write("p.csv", "\n".join(map(",".join, lines))))
        np.testing.assert_allclose(found["stationary"][0], np.linalg.matrix_power(matrix, 500)[0])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (",sun,rain\nwet,0.4,0.6\ndry,0.8,0.2\n", [], "the state 'wet' has a row, but no column"),
        ("from,to,trips\na,b,5\nb,a,1\n", ["--edges"], "no column is named 'weight', but 'trips'"),
        ("start,end\na,b\nb,c\n", ["--edges"], "row 1: error: this row may be a header"),
        ("a,b\nb,A\n", ["--edges"], "'A' and 'a' would be separate nodes"),
    ],
)
def test_a_doubtful_chain_is_refused(mcmcc, table, options, message):
    assert message in mcmcc("markov", mcmcc.write("p.csv", table), *options, status=1).stderr


def test_labels_that_look_alike_need_the_option_only_once(mcmcc):
    model = "data { factor g; column real y; } priors { m[g] ~ normal(0, 99); }"
    model += "likelihood { y ~ normal(m[g], 0.1); }"
    files = mcmcc.write("m.model", model), mcmcc.write("d.csv", "g,y\na,1\nA,5\nNaN,3\n")
    assert "add --exact-labels" in mcmcc("fit", *files, status=1).stderr
    mcmcc("fit", *files, "--exact-labels", *BRIEFLY)
    for rows in predictions(mcmcc), predictions(mcmcc, "d.csv"):
        assert [float(x["y_mean"]) for x in rows] == pytest.approx([1, 5, 3], abs=0.02)
