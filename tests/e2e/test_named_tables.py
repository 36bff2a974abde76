"""`table NAME { ... }` in the data block, and factors that are read from several columns."""

import pytest

POLL = """
data {
  factor age;
  column int agrees;
  table census { factor cell_age from "age" in age; column real people; }
}
priors { rate[age] ~ beta(1, 1); }
likelihood { agrees ~ bernoulli(rate[age]); }
generated quantities { overall = sum(people * rate[cell_age]) / sum(people); }
"""
SURVEY = "age,agrees\nyoung,1\nyoung,1\nold,0\nold,0\n"
CENSUS = "age,people\nold,600\nmiddle,200\nyoung,200\n"
# The three rates have posterior means of 1/4, 1/2 and 3/4.
OVERALL = 0.6 / 4 + 0.2 / 2 + 0.2 * 3 / 4
TWINS = """
data { column real y; table later { column real z from "y"; } }
priors { m ~ normal(0, 1); }
likelihood { y ~ normal(m, 1); z ~ normal(2 * m, 1); }
"""


@pytest.mark.parametrize("name", ["census.csv", "acs.csv"])
def test_a_census_weights_a_survey(mcmcc, name):
    files = mcmcc.write(name, CENSUS), mcmcc.write("poll.csv", SURVEY)
    mcmcc("fit", mcmcc.write("m.model", POLL), *files, "--seed", 1)
    draws = sum(mcmcc.draws("m.fit")["overall"], [])
    assert sum(draws) / len(draws) == pytest.approx(OVERALL, abs=0.015)
    for path in files:
        path.unlink()
    new = mcmcc.write("new.csv", "age\nmiddle\nyoung\n")
    predicted = mcmcc.json("predict", "m.fit", new, "--expected")["outcomes"]["agrees"]
    assert predicted["mean"] == pytest.approx([0.5, 0.75], abs=0.03)
    assert len(mcmcc("predict", "m.fit").stdout.splitlines()) == 5


@pytest.mark.parametrize("name", ["Later.csv", "the_later_2020.csv"])
def test_a_name_tells_tables_with_the_same_headers_apart(mcmcc, name):
    files = mcmcc.write(name, "y\n10\n20\n"), mcmcc.write("first.csv", "y\n1\n")
    point = mcmcc.write("point.json", [0])
    found = mcmcc.json("logp", mcmcc.write("m.model", TWINS), *files, "--at", point)
    assert found["gradient"] == pytest.approx([1 + 2 * 30])
    mcmcc("fit", "m.model", *files, "--seed", 1)
    new = mcmcc.write("new.csv", "y\n0\n0\n0\n")
    assert len(mcmcc("predict", "m.fit", new, "--outcome", "z").stdout.splitlines()) == 4


@pytest.mark.parametrize(
    ("model", "files", "words"),
    [
        (TWINS, {"a.csv": "y\n1\n", "b.csv": "y\n2\n"}, "the table 'later' could be"),
        (TWINS, {"a.csv": "y\n1\n"}, "no file was found for the table 'later'"),
        (TWINS, {"later.csv": "y\n1\n"}, "later.csv is the table 'later'"),
        (POLL, {"a.csv": SURVEY, "census.csv": SURVEY}, "the data has no column 'people'"),
        ("data { table t { int N; } }", {}, "a table holds only columns and factors"),
    ],
)
def test_a_table_in_doubt_is_refused(mcmcc, model, files, words):
    paths = [mcmcc.write(name, text) for name, text in files.items()]
    assert words in mcmcc("check", mcmcc.write("m.model", model), *paths, status=1).stderr


def test_frames_are_named_by_a_dict(package):
    import pandas as pd

    survey = pd.DataFrame({"age": ["young", "young", "old", "old"], "agrees": [1, 1, 0, 0]})
    census = pd.DataFrame({"age": ["old", "middle", "young"], "people": [600, 200, 200]})
    for data in [{"survey": survey, "census": census}, [census, survey]]:
        fit = package.fit(POLL, data, seed=1)
        assert fit["overall"].mean() == pytest.approx(OVERALL, abs=0.015)
    twins = package.fit(TWINS, {"y": [1], "later": {"y": [10, 20]}}, seed=1)
    saved = package.open_fit(twins.save("twins.fit"))
    assert saved.predict(expected=True, outcomes="y")["y"].mean == pytest.approx(
        [61 / 10], abs=0.05
    )


def test_a_factor_of_several_columns_has_the_combinations_that_occur(mcmcc):
    model = """data { factor plot from "farm", "field"; column real y; }
    priors { u[plot] ~ normal(0, 100); } likelihood { y ~ normal(u[plot], 0.01); }"""
    table = "farm,field,y\nOak,1,5\nAsh,1,7\nOak,2,9\nOak,,0\nOak,1,5\n"
    files = mcmcc.write("m.model", model), mcmcc.write("d.csv", table)
    assert "u[Ash:1]" in mcmcc("fit", *files, "--seed", 1, "--drop-missing").stdout
    new = mcmcc.write("new.csv", "field,farm\n2,Oak\n1,Ash\n")
    predicted = mcmcc.json("predict", "m.fit", new, "--expected")["outcomes"]["y"]
    assert predicted["mean"] == pytest.approx([9, 7], abs=0.01)
    mcmcc.write("d.csv", "farm,field,y\na:b,c,1\na,b:c,2\n")
    assert "also stands for other labels" in mcmcc("check", *files, status=1).stderr


def test_a_matrix_does_not_take_the_levels_of_a_combined_factor(mcmcc):
    model = """data { factor plot from "farm", "field"; column matrix X from "farm"; }
    priors { b[cols(X)] ~ normal(0, 1); u[plot] ~ normal(0, 1); }"""
    files = mcmcc.write("m.model", model), mcmcc.write("d.csv", "farm,field\nA,1\nB,1\nB,2\n")
    assert [each["size"] for each in mcmcc.json("check", *files)["parameters"]] == [1, 3]
