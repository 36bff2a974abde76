"""One table, saved in seeded mixtures of the ways that people and programs save them.

$MCMCC_TABLES sets the number of seeds.
"""

import csv
import datetime
import io
import json
import os
import random

import pytest

MODEL = """
data { factor shop; column date day; column real sales; column int units; column int open; }
transformed data {
  for (i in 1:size(sales))
    print("[", shop[i] == "a", ",", day[i], ",", to_int(round(sales[i] * 100)) %/% 1000, ",",
          to_int(round(sales[i] * 100)) % 1000, ",", units[i], ",", open[i], "]");
}
"""
SEEDS = range(int(os.environ.get("MCMCC_TABLES", "120")))
EPOCH = datetime.date(1970, 1, 1)
NAMES = ["shop", "day", "sales", "units", "open"]
OTHER_SHOPS = ["Bodø", 'the "Ship", Hull', "Новый; дом", "東京|店", "two\nlines", "مخزن"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%A, %B %d, %Y", "%Y%m%d 0:00"]
TRUTHS = [("0", "1"), ("FALSE", "TRUE"), ("no", "Yes"), ("FALSCH", "WAHR"), ("FAUX", "VRAI")]
NEGATIVES = ["-{}", "\N{MINUS SIGN}{}", "({})", "{}-", "-${}", "-{} €"]


def rows_of(draw):
    """The first row shows the order of day and month, and the decimal mark."""
    rows = [("a", datetime.date(2024, 3, 28), 123456, 2500, 1)]
    for _ in range(7):
        day = datetime.date(2024, 1, 1) + datetime.timedelta(draw.randrange(400))
        cents = draw.randrange(-(10**8), 10**8)
        shop = draw.choice(["a", *OTHER_SHOPS])
        rows.append((shop, day, cents, draw.randrange(10**5), draw.randrange(2)))
    return rows


def cells_of(rows, draw, dates):
    point, group = draw.choice([".", ","]), draw.choice(["", "other", "'", "\N{NO-BREAK SPACE}"])
    marks = {ord("."): point, ord(","): group.replace("other", "," if point == "." else ".")}
    date, truths, negative = draw.choice(dates), draw.choice(TRUTHS), draw.choice(NEGATIVES)
    for shop, day, cents, units, is_open in rows:
        sales = (negative if cents < 0 else "{}").format(
            f"{abs(cents) / 100:,.2f}".translate(marks)
        )
        yield [shop, day.strftime(date), sales, f"{units:,}".translate(marks), truths[is_open]]


def saved(rows, draw, dates=DATES):
    header = [draw.choice([str.lower, str.upper, str.title])(name) for name in NAMES]
    table = [header, *cells_of(rows, draw, dates)]
    delimiter = draw.choice(",;\t| ")
    if draw.random() < 0.2:
        table.insert(4, list(header))
    if draw.random() < 0.3:
        corner = "id" if delimiter == " " else ""
        table = [[corner if row == header else str(i), *row] for i, row in enumerate(table)]
    if delimiter != " ":
        if draw.random() < 0.3:
            table = [[f" {cell}  " for cell in row] for row in table]
        if draw.random() < 0.3:
            table = [[*row, "", ""] for row in table]
        for _ in range(draw.randrange(3)):
            table.insert(draw.randrange(len(table) + 1), draw.choice([[], [""] * len(table[0])]))
        table[:0] = draw.choice([[], [["Sales by day"], []], [["Report", "2024"], ["Shop"]]])
    out = io.StringIO()
    quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(out, delimiter=delimiter, quoting=quoting).writerows(table)
    text = out.getvalue().replace("\r\n", draw.choice(["\n", "\r\n", "\r"]))
    return draw.choice(["", "\ufeff"]) + (text.rstrip("\r\n") if draw.random() < 0.3 else text)


def printed(done):
    return [json.loads(line) for line in done.stderr.splitlines() if line.startswith("[")]


def assert_read(mcmcc, rows, text, seed, *options):
    model = mcmcc.write("m.model", MODEL)
    locale = {"LC_ALL": "de_DE.UTF-8"}
    done = mcmcc("check", model, "-", *options, input=text, env=locale, status=None)
    got = [(a, day, 1000 * high + low, n, b) for a, day, high, low, n, b in printed(done)]
    wanted = [(shop == "a", (day - EPOCH).days, *rest) for shop, day, *rest in rows]
    assert got == wanted, f"seed {seed}: {done.stderr}\n{text}"


@pytest.mark.parametrize("part", range(3))
def test_every_form_gives_the_values_that_were_saved(mcmcc, part):
    for seed in SEEDS[part::3]:
        draw = random.Random(seed)
        rows = rows_of(draw)
        assert_read(mcmcc, rows, saved(rows, draw), seed)


def test_totals_are_refused_or_skipped_wherever_they_stand(mcmcc):
    for seed in SEEDS[::4]:
        draw = random.Random(seed)
        rows = rows_of(draw)
        word = draw.choice(["Total", "All", "Subtotal", "North Total", "Mean"])
        cut, table = draw.randrange(2, 7), []
        for part in draw.choice([[rows], [rows[:cut], rows[cut:]]]):
            count = len(part) if word == "Mean" else 1
            sums = [sum(row[i] for row in part) // count for i in (2, 3)]
            table += [*part, (word, rows[0][1], *sums, 0)]
        text = saved(table, draw)
        done = mcmcc("check", mcmcc.write("m.model", MODEL), "-", input=text, status=None)
        assert "error: this looks like a row of totals" in done.stderr, f"seed {seed}\n{text}"
        assert_read(mcmcc, rows, text, seed, "--totals", "skip")


def test_a_stated_order_of_dates_is_obeyed(mcmcc):
    for seed in SEEDS[::4]:
        draw = random.Random(seed)
        order, rows = draw.choice(["dmy", "mdy", "ymd"]), [("a", *rows_of(draw)[1][1:])]
        fields = {"d": "%d", "m": draw.choice(["%m", "%b"]), "y": draw.choice(["%y", "%Y"])}
        form = draw.choice("-/. ").join(fields[x] for x in order)
        assert_read(mcmcc, rows, saved(rows, draw, [form]), seed, "--dates", order)


def test_a_new_row_is_read_as_the_fitted_rows_were(mcmcc):
    """By itself, the new row may not show its decimal mark or its order of day and month."""
    model = MODEL[: MODEL.index("transformed")] + "priors { b ~ normal(0, 1); }"
    model += "likelihood { open ~ normal(sales + 0.3 * to_vector(units) + 7 * to_vector(day), "
    model += "1e6 + exp(b)); }"
    files = mcmcc.write("m.model", model), "d.csv"
    for seed in SEEDS[::8]:
        draw = random.Random(seed)
        mcmcc.write("d.csv", saved(rows_of(draw), random.Random(seed)))
        options = ["--chains", 1, "--draws", 20, "--engine", "evaluator", "--seed", 1]
        mcmcc("fit", *files, *options, "--out", "m.fit", "--force", status=3)
        day = datetime.date(2024, draw.randint(1, 12), draw.randint(1, 12))
        cents, units = draw.randrange(10**6), draw.randrange(1000, 10**5)
        text = saved([("a", day, cents, units, 1)], random.Random(seed))
        found = mcmcc("predict", "m.fit", "-", "--expected", input=text, status=None)
        assert found.stdout, f"seed {seed}: {found.stderr}\n{text}"
        (row,) = csv.DictReader(io.StringIO(found.stdout))
        wanted = cents / 100 + 0.3 * units + 7 * (day - EPOCH).days
        assert float(row["open_mean"]) == pytest.approx(wanted, abs=1), f"seed {seed}\n{text}"


@pytest.mark.parametrize(
    ("table", "status", "message"),
    [
        ("g,y\na,1\nb,2\nSource: our books,\n", 1, "row 4: error: this looks like a note below"),
        ("g,y\na,1\nb,2\n\nPrices leave out tax,\n", 1, "row 5: error: this looks like a note"),
        ("g,y\na,1\nb,2\n\nLime Farm,\n", 0, "'y' is blank in 1 of 3"),
        ("g,y\na,1\na,2\na Total,3\nb,4\n", 1, "row 4: error: this looks like a row of totals"),
        ("g,y\nAll,9\na,1\nb,2\nAll,5\na,4\n", 0, "row 2: warning: 'All' is read as a label"),
        ("g,y\na,$1\nb,€2\n", 1, "row 3, column 'y': error: '€2' is not in the unit of '$1'"),
        ('g,y,note\na,1,"\nb,2,ok\nc,4,"\n', 1, "row 2: error: two quotation marks enclose"),
        ('g,note,y\na,"one,\ntwo",1\nb,,\n', 0, "'y' is blank in 1 of 2"),
        ("g;y\na;1\nb;2\nGesamtergebnis;3\n", 1, "looks like a row of totals"),
        ("g,y\n-,kg\na,1\n", 1, "If this row gives units"),
        ("g,y\na,1\nb,#DIV/0!\n", 1, "is a spreadsheet's error"),
        ("g,y\na,1\nb,12 kg\n", 1, "Remove any unit"),
        ("g,y\na,1\nb,\uff11\uff12\n", 1, "has full-width characters"),
        ("g,y\nA1,1\n\uff21\uff11,2\n", 1, "'A1'"),
        ("g,y\na,1\nb,inf\n", 0, "row 3, column 'y': warning: the value is infinite"),
        ('"g" "y"\n"1" "a" 1\n"2" "b" NA\n', 0, "'y' is blank in 1 of 2"),
        ("g y\na 1\n2\n", 1, "row 3: error: the row has 1 cell"),
        ("y (%),x\n1, 5\n", 1, "nearest first, are '"),
        ("g  y\na  1\nb 22\n", 1, "'g'"),
    ],
)
def test_doubtful_tables_say_why(mcmcc, table, status, message):
    model = "data { factor g; column real y; } priors { m[g] ~ normal(0, 1); }"
    model += "likelihood { y ~ normal(m[g], 1); }"
    files = mcmcc.write("m.model", model), mcmcc.write("d.csv", table)
    assert message in mcmcc("check", *files, status=status).stderr
