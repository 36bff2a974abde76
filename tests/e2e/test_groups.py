"""fit --by: each group must get what its rows alone would get."""

import csv
import json
import random
import signal
import subprocess
import time

import pytest

MODEL = """
data { column real x; column real<lower=-100> y; factor kind; }
priors { a[kind] ~ normal(0, 5); b ~ normal(0, 5); s ~ exponential(1); }
likelihood { y ~ normal(a[kind] + b * standardize(x), s); }
"""
HEADER = "shop,kind,x,y\n"
QUICK = ("--draws", 60, "--warmup", 80)


def rows_of(shops, count=20):
    rng = random.Random(1)
    rows = [
        (shop, rng.choice("pqr"[: 2 + i % 2]), round(rng.gauss(i, 1), 3), round(rng.gauss(i, 1), 3))
        for i, shop in enumerate(shops)
        for _ in range(count + i % 3)
    ]
    rng.shuffle(rows)
    return rows


def table(rows):
    return HEADER + "".join(",".join(map(str, row)) + "\n" for row in rows)


def prepare(mcmcc, rows):
    return ["fit", mcmcc.write("m.model", MODEL), mcmcc.write("d.csv", table(rows)), "--by", "shop"]


def saved_table(mcmcc, folder):
    with open(mcmcc.folder / folder / "groups.csv", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_group_gets_the_fit_of_its_rows_alone(mcmcc):
    rows = rows_of(["10", "9", "East"])
    result = mcmcc.json(*prepare(mcmcc, rows), "--seed", 1)
    assert result["trusted"] and result["counts"] == {"trusted": 3, "untrusted": 0, "failed": 0}
    saved = saved_table(mcmcc, "m.fit")
    for group in result["groups"]:
        own = [row for row in rows if row[0] == group["group"]]
        alone = mcmcc.json(
            "fit", "m.model", mcmcc.write("a.csv", table(own)), "--seed", group["seed"]
        )
        assert group["variables"] == alone["variables"] and group["rows"] == len(own)
        listed = {r["variable"]: float(r["mean"]) for r in saved if r["group"] == group["group"]}
        assert listed == {v["label"]: v["mean"] for v in alone["variables"].values()}
    assert len({group["seed"] for group in result["groups"]}) == 3
    assert mcmcc.json("summary", "m.fit") == result


def test_results_depend_on_neither_threads_nor_other_groups(mcmcc):
    rows = rows_of(range(6))
    for name, threads, kept in [
        ("a", 1, rows),
        ("b", 8, rows),
        ("c", 2, [r for r in rows if r[0] > 2]),
    ]:
        mcmcc(
            *prepare(mcmcc, kept),
            *QUICK,
            "--seed",
            3,
            "--threads",
            threads,
            "--out",
            name,
            status=3,
        )
    assert saved_table(mcmcc, "a") == saved_table(mcmcc, "b")
    assert [r for r in saved_table(mcmcc, "a") if int(r["group"]) > 2] == saved_table(mcmcc, "c")


def test_one_failure_stops_no_other_group(mcmcc):
    rows = [*rows_of("ABC"), ("B", "p", 1, -200), ("C", "p", "", 1)]
    done = mcmcc(*prepare(mcmcc, rows), "--seed", 1, status=3)
    assert f"d.csv: row {len(rows)}, column 'y': error: the value is -200" in done.stdout
    assert "1 passed every check, 0 did not, and 2 could not be fitted" in done.stdout
    saved = saved_table(mcmcc, "m.fit")
    assert {(r["group"], r["trusted"]) for r in saved} == {
        ("A", "true"),
        ("B", "false"),
        ("C", "false"),
    }
    assert "blank" in saved[-1]["problem"] and saved[-1]["mean"] == ""


def test_a_fault_of_every_group_is_an_error(mcmcc):
    done = mcmcc(*prepare(mcmcc, rows_of("AB")), "--keep", "bb", status=1)
    assert "--keep names 'bb'" in done.stderr and "No group could be fitted" in done.stderr
    assert not (mcmcc.folder / "m.fit").exists()


def test_labels_stay_text(mcmcc):
    mcmcc(*prepare(mcmcc, rows_of(["=1+1", '"a,""b"""', "-5", "@x", "-x"])), *QUICK, status=3)
    labels = {row["group"] for row in saved_table(mcmcc, "m.fit")}
    assert labels == {"'=1+1", 'a,"b"', "-5", "'@x", "'-x"}


def test_a_second_table_is_split_too(mcmcc):
    model = "data { column real y; real centre; } priors { m ~ normal(centre, 0.01); }"
    model += "likelihood { y ~ normal(m, 100); }"
    files = [
        mcmcc.write("m.model", model),
        mcmcc.write("rows.csv", "shop,y\nA,1\nB,2\nA,3\nC,4\n"),
        mcmcc.write("shops.csv", "Shop,centre\nB,20\nA,10\nUnused,0\n"),
    ]
    a, b, c = mcmcc.json("fit", *files, "--by", "shop", "--seed", 1, status=3)["groups"]
    assert [round(g["variables"]["m"]["mean"], 1) for g in (a, b)] == [10, 20]
    assert "no row of this group" in c["error"]


@pytest.mark.parametrize(
    ("extra", "words", "status", "message"),
    [
        ([], ["--by", "kind"], 2, "give --by once"),
        ([("", "p", 1, 1)], [], 1, "column 'shop': error: the cell is blank"),
        ([("", "p", 1, 1)], ["--drop-missing"], 3, "dropped 1 of"),
        ([("a", "p", 1, 1)], [], 1, "'A' and 'a' would be separate groups"),
        ([], ["--save-warmup"], 1, "saves no draws"),
        ([], ["--csv", "always"], 1, "saves no draws"),
        ([], ["--shard"], 2, "takes no --shard"),
    ],
)
def test_what_is_refused_or_doubted(mcmcc, extra, words, status, message):
    done = mcmcc(*prepare(mcmcc, rows_of("AB") + extra), *QUICK, *words, status=status)
    assert message in done.stderr


def test_a_misspelt_column_gets_a_hint(mcmcc):
    words = prepare(mcmcc, rows_of("AB"))
    assert "Did you mean 'shop'?" in mcmcc(*words[:-1], "shoq", status=1).stderr


def test_commands_that_need_draws_say_so(mcmcc):
    mcmcc(*prepare(mcmcc, rows_of("AB")), *QUICK, status=3)
    assert (
        "keeps a table, and no draws" in mcmcc("export", "m.fit", "--to", "netcdf", status=1).stderr
    )
    assert "cannot be extended" in mcmcc("resume", "m.fit", "--draws", 500, status=1).stderr
    assert "already finished" in mcmcc("resume", "m.fit", status=3).stderr
    records = mcmcc.folder / "m.fit/groups.jsonl"
    records.write_text(records.read_text()[:-40])
    assert "has changed since the fit" in mcmcc("summary", "m.fit", status=1).stderr


def start_until_some_groups_end(mcmcc, words):
    run = subprocess.Popen(
        [mcmcc.binary, *map(str, words)], cwd=mcmcc.folder, env=mcmcc.environment
    )
    journal = mcmcc.folder / "m.fit/resume/groups-0.jsonl"
    while run.poll() is None and not (journal.exists() and journal.stat().st_size > 5000):
        time.sleep(0.001)
    return run, journal


def test_files_edited_during_a_run_change_no_group(mcmcc):
    words = [*prepare(mcmcc, rows_of(range(40))), *QUICK, "--seed", 1, "--threads", 1]
    words += ["--init", mcmcc.write("start.json", {"b": 1})]
    mcmcc.write("m.model", '#include "all.model"\n')
    mcmcc.write("all.model", MODEL)
    mcmcc(*words, "--out", "whole", status=3)
    run, _ = start_until_some_groups_end(mcmcc, words)
    mcmcc.write("all.model", MODEL.replace("normal(0, 5)", "normal(9, 1)"))
    mcmcc.write("start.json", {"b": 2})
    assert run.wait() == 3
    assert saved_table(mcmcc, "m.fit") == saved_table(mcmcc, "whole")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_table(mcmcc, stop):
    words = [*prepare(mcmcc, rows_of(range(60))), *QUICK, "--seed", 1, "--threads", 1]
    mcmcc(*words, "--out", "whole", status=3)
    run, journal = start_until_some_groups_end(mcmcc, words)
    run.send_signal(stop)
    if run.wait() == 3:
        pytest.skip("the run ended before it could be stopped")
    assert not json.loads((mcmcc.folder / "m.fit/fit.json").read_text())["finished"]
    assert not (mcmcc.folder / "m.fit/groups.csv").exists()
    journal.write_text(journal.read_text()[:-30])
    partial = mcmcc.json("summary", "m.fit", status=3)
    assert not partial["finished"] and 0 < len(partial["groups"]) < 60
    (mcmcc.folder / "d.csv").unlink()
    resumed = mcmcc.json("resume", "m.fit", status=3)
    assert all(group in resumed["groups"] for group in partial["groups"])
    assert saved_table(mcmcc, "m.fit") == saved_table(mcmcc, "whole")


def test_groups_of_format_1_still_open(mcmcc, root):
    folder = root / "tests/e2e/format-1-groups"
    shown = {
        (group["group"], variable["label"]): variable["mean"]
        for group in mcmcc.json("summary", folder)["groups"]
        for variable in group["variables"].values()
    }
    saved = {
        (row["group"], row["variable"]): float(row["mean"]) for row in saved_table(mcmcc, folder)
    }
    assert shown == saved and len(saved) == 4
