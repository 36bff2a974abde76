"""Each kind of file that people have gives the clean file's draws, or a message that names it."""

import csv
import gzip
import io
import json
import random

import numpy as np
import pytest

MODEL = """data { factor shop; column date month; column real share; column real y; }
priors { a[shop] ~ normal(0, 1); b ~ normal(0, 1); c ~ normal(0, 1); }
likelihood { y ~ normal(a[shop] + b * share + c * (to_vector(month) - 19750) / 30, 1); }"""
CLEAN = """shop,month,share,y
Bodø,2024-01-01,0.07,1.5
Köln,2024-02-01,0.125,
Bodø,2024-03-01,-0.011,0.25
Köln,2023-12-01,1.5,-2
"""
PERCENT = CLEAN.replace("0.07", "7%").replace("0.125", "12.5 %").replace("-0.011", "(1.1%)")
PERCENT = PERCENT.replace(",1.5,", ",150%,")
PROGRAM = """data { int N; matrix[N, 3] X; array[N] int k; vector[N] y; real top; vector[0] none; }
parameters { vector[3] b; } model { b ~ normal(0, 1); y[k] ~ normal(X * b, fmin(top, 2)); }"""
VALUES = {"N": 2, "X": [[1, 2, 3], [4, 5, 0.5]], "k": [2, 1], "y": [-1.5, 1e-3], "top": "Inf"}
VALUES |= {"none": []}
DUMP = """# Written by dump.
"N" <-
2L
X <- structure(c(1, 4, 2, 5,
3, .5), dim = 2:3, dimnames = list(c("a)", "b,"), NULL))
`k` <- 2:1; y = c(first = -1.5, 1e-03)
top <- Inf
none <- numeric(0)
unread <- c(NA, TRUE)
"""
BRIEFLY = ["--seed", 1, "--chains", 2, "--engine", "evaluator", "--force"]


def save(mcmcc, name, content):
    (mcmcc.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def fit(mcmcc, model, name, content, *options):
    words = ["fit", model, save(mcmcc, name, content), *options, *BRIEFLY, "--out", "m.fit"]
    assert mcmcc(*words, status=None).returncode in (0, 3)
    return mcmcc.draws("m.fit")


def means(mcmcc, *words):
    done = mcmcc("predict", "m.fit", *words, "--expected", status=None)
    assert done.returncode in (0, 3), done.stderr
    return [row["y_mean"] for row in csv.DictReader(io.StringIO(done.stdout))]


def marked(mark):
    return CLEAN.replace(",\n", f",{mark}\n")


TABLES = {
    "gzip": ("d.csv.gz", gzip.compress(CLEAN.encode()), ""),
    "padded": ("d.gz", gzip.compress((CLEAN + "\n" * 40000).encode()) + bytes(20000), ""),
    "two members": ("d.gz", b"".join(gzip.compress(x.encode()) for x in CLEAN.partition("K")), ""),
    "windows-1252": ("d.csv", CLEAN.encode("cp1252"), "--encoding windows-1252"),
    "utf-16": ("d.txt", CLEAN.replace(",", "\t").encode("utf-16"), "--encoding utf-16"),
    "all at once": (
        "d.csv.gz",
        gzip.compress(marked("–").encode("mac_roman")),
        "--encoding macintosh --missing –",
    ),
    "NaN": ("d.csv", marked("NaN"), "--missing NaN"),
    "full stop": ("d.csv", marked("."), "--missing . --missing ?"),
    "#N/A": ("d.csv", marked("#N/A"), "--missing #N/A"),
    "number": ("d.csv", marked("-999.0"), "--missing -999"),
    "percentages": ("d.csv", PERCENT, ""),
    "months": ("d.csv", CLEAN.replace("-01,", ","), ""),
    "named months": ("d.csv", CLEAN.replace("2024-02-01", "Feb 2024"), ""),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_gives_the_clean_draws_and_is_read_alike_afterwards(mcmcc, kind):
    name, content, options = TABLES[kind]
    model = mcmcc.write("m.model", MODEL)

    def results(name, content, *options):
        draws = fit(mcmcc, model, name, content, *options)
        elpd = mcmcc.json("loo", "m.fit", status=None)["fits"][0]["elpd"]
        predictions = means(mcmcc), means(mcmcc, name)
        mcmcc("resume", "m.fit", "--draws", 1100, status=None)
        return draws, elpd, predictions, mcmcc.draws("m.fit")

    clean = results("clean.csv", CLEAN)
    assert len(clean[-1]["b"][0]) == 1100
    assert results(name, content, *options.split()) == clean


@pytest.mark.parametrize(
    ("name", "content", "copy"),
    [
        ("d.json.gz", gzip.compress(json.dumps(VALUES).encode()), "d.json"),
        ("d.data.R", DUMP, "d.data.R.json"),
        (
            "d.txt",
            DUMP.replace("\n", "\r\n").replace("dim = 2:3", ".Dim = c(2L, 3L)"),
            "d.txt.json",
        ),
        ("d.R.gz", gzip.compress(DUMP.encode()), "d.R.json"),
    ],
    ids=["json", "dump", "unnamed dump", "compressed dump"],
)
def test_arrays_give_the_clean_draws(mcmcc, name, content, copy):
    model = mcmcc.write("m.stan", PROGRAM)
    clean = fit(mcmcc, model, "clean.json", json.dumps(VALUES))
    assert fit(mcmcc, model, name, content) == clean
    assert json.loads((mcmcc.folder / "m.fit/data" / copy).read_text()) == VALUES


def test_a_dumped_arrays_first_index_varies_fastest(mcmcc):
    model = mcmcc.write(
        "m.stan", "data { array[2] matrix[3, 4] a; } transformed data { print(a); }"
    )
    done = mcmcc("check", model, "-", input="a <- structure(1:24, .Dim = c(2, 3, 4))")
    shown = json.loads(done.stderr.splitlines()[0])
    assert shown == np.arange(1, 25).reshape(2, 3, 4, order="F").tolist()


def test_characters_are_decoded_across_the_pieces_of_a_large_file(mcmcc):
    draw = random.Random(1)
    labels = [draw.choice(["東京", "大阪府", "x"]) for _ in range(30000)]
    model = """data { factor g in {"東京", "大阪府", "x"}; }
        transformed data { print(sum(g == "東京")); }"""
    table = save(mcmcc, "d.gz", gzip.compress("\n".join(["g", *labels]).encode("shift_jis")))
    done = mcmcc("check", mcmcc.write("m.model", model), table, "--encoding", "shift_jis")
    assert int(done.stderr.split()[0]) == labels.count("東京")


def test_a_chain_may_be_compressed_and_encoded(mcmcc):
    table = ",sec,mouillé\nsec,80%,20%\nmouillé,40%,60%\n".encode("latin-1")
    found = mcmcc.json("markov", save(mcmcc, "p.gz", gzip.compress(table)), "--encoding", "latin1")
    assert found["states"] == ["sec", "mouillé"]
    assert found["stationary"][0] == pytest.approx([2 / 3, 1 / 3])


MESSAGES = [
    ("d.xlsx", b"PK\x03\x04\x14\0", "", "a workbook", "pandas.read_excel(path).to_csv("),
    ("d.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0", "", "an Excel workbook", "read_excel"),
    ("d.parquet", b"PAR1\x15\x04\x15\0", "--encoding latin1", "a Parquet file", "read_parquet"),
    ("d", b"<stata_dta><header><release>118</release><K>\x02\0", "", "a Stata file", "read_stata"),
    ("d.dta", b"\x72\x02\x01\0", "", "a Stata file", "read_stata"),
    ("d.sav", b"$FL2@(#) SPSS DATA FILE\x02\0", "", "an SPSS file", "read_spss"),
    ("d.rds", gzip.compress(b"X\n\0\0\0\3"), "", "a saved R object", "readRDS"),
    ("d.csv", CLEAN.encode("cp1252"), "", "row 2: error: the text is not UTF-8", "--encoding"),
    ("d.csv", CLEAN.encode("utf-16"), "", "UTF-16 text", "--encoding utf-16"),
    ("d.csv", CLEAN, "--encoding ascii", "line 2: error: the text is not ascii", "--encoding"),
    ("d.csv", CLEAN.encode("utf-16")[:-1], "--encoding utf-16", "line 5", "not utf-16"),
    ("d.csv", CLEAN, "--encoding klingon", "does not know 'klingon'", "iconv -l"),
    ("d.gz", gzip.compress(CLEAN.encode()) + b"Oslo,2024-05,1,1\n", "", "other data", "joining"),
    ("d.gz", gzip.compress(CLEAN.encode())[:-9], "", "cut short", "again"),
    ("d.gz", gzip.compress(CLEAN.encode())[:-8] + bytes(8), "", "damaged", "again"),
    ("d.csv", marked("#N/A"), "", "row 3, column 'y'", "--missing '#N/A'"),
    ("d.csv", PERCENT.replace("150%", "150"), "", "'150' is not in the unit of '7%'", "one unit"),
    ("d.csv", CLEAN.replace("2024-02-01", "2024.2"), "", "'2024.2' is not a date", "2024-03-31"),
    ("d.R", "N <- 3\ny <- rnorm(3)", "", "line 2", "needs a number here, but has 'rnorm(3)'"),
    ("d.R", "y <- c(1, 2", "", "line 1", "needs ')' here, but the file ends"),
    ("d.R", "N <- 3 - 1", "", "line 1", "needs a name here"),
    ("d.R", "y <- structure(1:5, .Dim = 2:3)", "", "line 1", "do not suit the 5 elements"),
]


@pytest.mark.parametrize("case", MESSAGES, ids=lambda case: case[-1])
def test_a_file_that_cannot_be_read_says_what_it_is(mcmcc, case):
    name, content, options, cause, remedy = case
    files = mcmcc.write("m.model", MODEL), save(mcmcc, name, content)
    message = mcmcc("check", *files, *options.split(), status=1).stderr
    assert cause in message
    assert remedy in message


def test_a_mark_in_json_does_not_pass_for_a_number(mcmcc):
    files = mcmcc.write("m.stan", PROGRAM), mcmcc.write("d.json", VALUES | {"y": [1, -999]})
    message = mcmcc("check", *files, "--missing", -999, status=1).stderr
    assert "y[2]: error: --missing marks this value" in message


@pytest.mark.parametrize(
    ("fitted", "share", "message"),
    [(PERCENT, "15", "which were in %"), (CLEAN, "15%", "which were plain numbers")],
    ids=["percentages", "plain"],
)
def test_new_rows_keep_the_fits_unit(mcmcc, fitted, share, message):
    fit(mcmcc, mcmcc.write("m.model", MODEL), "d.csv", fitted)
    row = "shop,month,share\nBodø,2024-01,{}\n".format
    assert means(mcmcc, save(mcmcc, "new.csv", row(0.07))) == means(mcmcc)[:1]
    assert message in mcmcc("predict", "m.fit", save(mcmcc, "new.csv", row(share)), status=1).stderr
