"""A factor among the columns of a matrix, against the indicators written out."""

import pandas as pd
import pytest

ROWS = "y,age,region,cyl\n1,30,West,4\n2,40,East,6\n4,50,North,8\n3,60,West,10\n"
QUICK = ["--chains", 1, "--warmup", 20, "--draws", 20, "--seed", 1]


def model(declared):
    """The weights are pinned at 1, 2, 3 and so on."""
    return f"""data {{ column real y; {declared} }}
               priors {{ b[cols(X)] ~ normal(linspaced_vector(cols(X), 1, cols(X)), 1e-9); }}
               likelihood {{ y ~ normal(X * b, 100); }}"""


def fit(mcmcc, declared, data=ROWS, *options, status=None):
    files = mcmcc.write("m.model", model(declared)), mcmcc.write("d.csv", data)
    return mcmcc("fit", *files, *QUICK, *options, "--out", "m.fit", status=status)


def means(mcmcc, *rows):
    return mcmcc.json("predict", "m.fit", *rows, "--expected", status=None)["outcomes"]["y"]["mean"]


@pytest.mark.parametrize(
    ("declared", "labels", "wanted"),
    [
        ('column matrix X from "age", "region";', "age region=North region=West", [33, 40, 52, 63]),
        (
            'factor region in {"West", "North", "East"}; column matrix X from "region", "age";',
            "region=North region=East age",
            [90, 122, 151, 180],
        ),
        ('factor cyl; column matrix X from "c*";', "cyl=6 cyl=8 cyl=10", [0, 1, 2, 3]),
        ('column matrix X from "age", "cyl";', "age cyl", [38, 52, 66, 80]),
    ],
)
def test_indicators_are_labelled_and_follow_the_fit(mcmcc, declared, labels, wanted):
    done = fit(mcmcc, declared)
    assert "never used" not in done.stderr
    assert [x.split()[0] for x in done.stdout.splitlines() if x.startswith("b[")] == [
        f"b[{x}]" for x in labels.split()
    ]
    assert means(mcmcc) == pytest.approx(wanted, abs=1e-5)
    new = mcmcc.write("new.csv", "cyl,region,age\n10,West,60\n")
    assert means(mcmcc, new) == pytest.approx(wanted[3:], abs=1e-5)


def test_a_new_level_has_no_column(mcmcc):
    fit(mcmcc, 'column matrix X from "age", "region";')
    new = mcmcc.write("new.csv", "age,region\n1,West\n1,South\n")
    error = mcmcc("predict", "m.fit", new, status=1).stderr
    assert "row 3, column 'region': error: 'X' has no column for the level 'South'" in error


def test_a_dropped_row_takes_its_level_with_it(mcmcc):
    declared, data = 'column matrix X from "age", "region";', ROWS + "1,,Isles,4\n1,2,,4\n"
    assert "the cell is blank" in fit(mcmcc, declared, data, status=1).stderr
    fit(mcmcc, declared, data, "--drop-missing")
    assert means(mcmcc) == pytest.approx([33, 40, 52, 63], abs=1e-5)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["years", "30", "40"], "has both text"),
        (["30", "old", "40"], "is not a number"),
        (["30 kg", "40 kg"], "is not a plain number"),
        (["West", "west", "East"], "would be separate levels"),
        ([f"person {n}" for n in range(30)], "30 different labels in 30 rows"),
    ],
)
def test_a_doubtful_column_is_not_taken_for_a_factor(mcmcc, cells, message):
    data = "y,v\n" + "".join(f"1,{x}\n" for x in cells)
    assert message in fit(mcmcc, 'column matrix X from "v";', data, status=1).stderr


def test_a_frame_keeps_the_order_of_its_categories(package, mcmcc):
    size = pd.Categorical(["S", "L", "M"], ["S", "M", "L"], ordered=True)
    frame = pd.DataFrame({"y": [1.0, 2, 3], "size": size, "shop": ["b", "a", "b"]})
    path = mcmcc.write("m.model", model('column matrix X from "size", "shop";'))
    package.fit(path, frame, chains=1, warmup=20, draws=20, seed=1, out="m.fit")
    assert means(mcmcc) == pytest.approx([3, 2, 4], abs=1e-5)
    found = package.open_fit("m.fit").predict(frame.iloc[2:], expected=True)
    assert list(found["y"].mean) == pytest.approx([4], abs=1e-5)
