"""A fit folder's copies of its inputs, and the care taken over the user's files."""

import json
import math
import os
import shutil

import pytest

MODEL = """data { factor g; column real y; }
priors { a[g] ~ normal(0, 50); } likelihood { y ~ normal(a[g], 1); }"""
TABLE = "g,y\nAsh,10\nAsh,10\nElm,20\nElm,20\n"


def fit(mcmcc, *words, **options):
    return mcmcc("fit", "m.model", "d.csv", "--seed", 1, *words, **options)


@pytest.fixture(autouse=True)
def inputs(mcmcc):
    mcmcc.write("m.model", MODEL)
    mcmcc.write("d.csv", TABLE)


def edit(mcmcc, name, old, new):
    mcmcc.write(name, (mcmcc.folder / name).read_text().replace(old, new))


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "old", "new"), [("data/d.csv", "Ash", "Oak"), ("model/m.model", "1);", "2);")]
)
def test_an_edited_copy_is_never_used(mcmcc, name, old, new):
    fit(mcmcc)
    edit(mcmcc, f"m.fit/{name}", old, new)
    for words in "predict", "loo", "resume --draws 5000", "export --to pymc":
        error = mcmcc(*words.split(), "m.fit", status=1).stderr
        assert f"m.fit/{name}: error: this is not the file that was fitted" in error
    assert "has changed" in mcmcc("summary", "m.fit").stderr
    edit(mcmcc, f"m.fit/{name}", new, old)
    assert not mcmcc("predict", "m.fit").stderr


def test_a_fit_of_groups_checks_its_copies(mcmcc):
    fit(mcmcc, "--by", "g")
    edit(mcmcc, "m.fit/data/d.csv", "20", "30")
    for command in "summary", "resume":
        assert "has changed" in mcmcc(command, "m.fit").stderr
    edit(mcmcc, "m.fit/fit.json", '"finished": true', '"finished": false')
    assert "not the file that was fitted" in mcmcc("resume", "m.fit", status=1).stderr


def test_a_summary_needs_no_copies(mcmcc):
    fit(mcmcc)
    shutil.rmtree(mcmcc.folder / "m.fit/data")
    assert not mcmcc("summary", "m.fit").stderr


@pytest.mark.parametrize("earlier", ["new", "format-1-finished", "format-1-groups", "format-2"])
def test_force_removes_only_what_mcmcc_wrote(mcmcc, root, earlier):
    if earlier == "new":
        fit(mcmcc, "--chains", 6, "--init", mcmcc.write("i.json", {"a": [10, 20]}))
    else:
        shutil.copytree(root / "tests/e2e" / earlier, mcmcc.folder / "m.fit")
    mine = {"data/notes.txt", "model/v2/m.model", "resume/cv.pdf", "chain-9.csv"}
    for name in mine:
        mcmcc.write(f"m.fit/{name}", "mine")
    assert not fit(mcmcc, "--force").stderr
    fit(mcmcc, "--out", "fresh")
    assert files_in(mcmcc.folder / "m.fit") == files_in(mcmcc.folder / "fresh") | mine


def test_force_overwrites_no_file_of_the_users(mcmcc):
    fit(mcmcc, "--chains", 2)
    theirs = mcmcc.write("m.fit/data/new.csv", TABLE)
    assert "did not write" in mcmcc("fit", "m.model", theirs, "--force", status=1).stderr
    for name in "chain-3.csv", "model/m.model":
        mcmcc.write(f"m.fit/{name}", "mine")
    assert "your file is now chain-3.csv.~1~" in fit(mcmcc, "--force").stderr
    for name in "chain-3.csv", "model/m.model":
        assert (mcmcc.folder / f"m.fit/{name}.~1~").read_text() == "mine"
    assert theirs.read_text() == TABLE and not mcmcc("predict", "m.fit").stderr


def test_a_later_fit_of_the_model_is_pointed_out(mcmcc):
    fit(mcmcc)
    fit(mcmcc, "--out", "other.fit")
    mcmcc("fit", mcmcc.write("m-7.model", MODEL), "d.csv", "--seed", 1)
    assert not mcmcc("summary", "m.fit").stderr
    fit(mcmcc)
    for command in "summary", "predict", "resume":
        assert "note: m-2.fit is a later fit of this model" in mcmcc(command, "m.fit").stderr
    assert not mcmcc("summary", "m-2.fit").stderr
    fit(mcmcc, "--force")
    assert not mcmcc("summary", "m.fit").stderr
    assert "note: m.fit is a later" in mcmcc("summary", "m-2.fit").stderr


def mode(mcmcc, name):
    return (mcmcc.folder / name).stat().st_mode & 0o777


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.usefixtures("usual_umask")
@pytest.mark.parametrize(
    ("name", "given", "wanted"),
    [("d.csv", 0o644, 0o755), ("d.csv", 0o640, 0o750), ("m.model", 0o600, 0o700)],
)
def test_results_are_as_private_as_their_inputs(mcmcc, name, given, wanted):
    for each in "d.csv", "m.model":
        (mcmcc.folder / each).chmod(0o644)
    fit(mcmcc)
    mcmcc.write("old.txt", "")
    (mcmcc.folder / name).chmod(given)
    fit(mcmcc, "--force")
    fit(mcmcc, "--by", "g", "--out", "groups")
    assert mode(mcmcc, "m.fit") == mode(mcmcc, "groups") == wanted
    commands = "report", "export --to netcdf", "export --to pymc", "predict --out p.csv"
    for words in *commands, "summary --out old.txt --force":
        mcmcc(*words.split(), "m.fit")
    mcmcc("optimize", "m.model", "d.csv", "--out", "o.txt")
    for result in "m.html", "m.nc", "m_pymc.py", "p.csv", "old.txt", "o.txt", "m.fit/data/d.csv":
        assert mode(mcmcc, result) == wanted & 0o666, result


@pytest.mark.usefixtures("usual_umask")
def test_results_for_new_rows_are_as_private_as_those(mcmcc):
    for each in "d.csv", "m.model":
        (mcmcc.folder / each).chmod(0o644)
    fit(mcmcc)
    mcmcc.write("new.csv", TABLE).chmod(0o600)
    mcmcc("loo", "m.fit", "--data", "new.csv", "--out", "l.txt")
    mcmcc("predict", "m.fit", "new.csv", "--report", "p.html")
    assert (mode(mcmcc, "m.fit"), mode(mcmcc, "l.txt"), mode(mcmcc, "p.html")) == (
        0o755,
        0o600,
        0o600,
    )


@pytest.mark.usefixtures("usual_umask")
def test_a_closed_folder_and_a_pipe_are_private(mcmcc):
    hidden = mcmcc.write("closed/d.csv", TABLE)
    hidden.parent.chmod(0o700)
    mcmcc("fit", "m.model", hidden, "--seed", 1, "--out", "outside")
    mcmcc("fit", "m.model", "-", "--seed", 1, "--out", "piped", input=TABLE)
    assert mode(mcmcc, "outside") == mode(mcmcc, "piped") == 0o700


def predicted(mcmcc):
    return mcmcc.json("predict", "m.fit", "--expected")["outcomes"]["y"]["mean"]


def holds(mcmcc, word):
    folder = mcmcc.folder / "m.fit"
    return any(word.encode() in (folder / name).read_bytes() for name in files_in(folder))


@pytest.mark.parametrize(
    ("table", "options", "copy", "means"),
    [
        (
            'who,g,y\nsecret,"A,""1""",10\nsecret,=B,20\n',
            "",
            'g,y\n"A,""1""",10\n=B,20\n',
            [10, 20],
        ),
        ("secret\n\ng;y\nA;10,5\n\nB;20\n", "", '\n\ng;y\nA;"10,5"\n\nB;20\n', [10.5, 20]),
        ('"g" "y" "n"\n"1" A 10 secret\n"2" B 20 x\n', "", "g,y\nA,10\nB,20\n", [10, 20]),
        # Only the unread column shows which of the last rows holds the totals.
        (
            "who,g,y\nsecret,A,10\nb,A,10\nc,Total,25\nTotal,,45\n",
            "--totals skip",
            "g,y\nA,10\nA,10\nTotal,25\n",
            [10, 10, 25],
        ),
    ],
)
def test_a_table_is_copied_without_what_is_unread(mcmcc, table, options, copy, means):
    mcmcc.write("d.csv", table)
    fit(mcmcc, *options.split())
    assert (mcmcc.folder / "m.fit/data/d.csv").read_text() == copy and not holds(mcmcc, "secret")
    assert predicted(mcmcc) == pytest.approx(means, abs=0.15)


def test_a_row_of_which_only_blanks_are_read_stays_a_row(mcmcc):
    mcmcc.write("m.model", MODEL.replace("factor g;", "").replace("[g]", ""))
    mcmcc.write("d.csv", "who,y\nsecret,\nb,10\nc,\nd,10\ne,\n")
    fit(mcmcc)
    assert predicted(mcmcc) == pytest.approx([10] * 5, abs=0.15) and not holds(mcmcc, "secret")


def test_json_is_copied_without_its_unread_members(mcmcc):
    text = """data { vector[2] y; tuple(int, vector[3]) p; } parameters { real a; }
              model { y ~ normal(a + p.1, 1); }"""
    other = mcmcc.write("other.csv", "g\nAsh\n")
    given = {"who": ["secret"], "y": [0.1, 1], "p": {"1": 3, "2": [-0.0, 1e300, -math.inf]}}
    mcmcc("fit", mcmcc.write("m.stan", text), mcmcc.write("d.json", given), other, "--seed", 1)
    copy = json.loads((mcmcc.folder / "m.fit/data/d.json").read_text())
    assert repr(copy) == repr({"y": [0.1, 1], "p": {"1": 3, "2": [-0.0, 1e300, "-Inf"]}})
    assert predicted(mcmcc) == pytest.approx([0.55] * 2, abs=0.1) and not holds(mcmcc, "Ash")


def test_a_frame_is_copied_without_its_unread_columns(mcmcc, root):
    frame = root / "tests/e2e/format-1-frame"
    model = "data { column int visitors; } priors { y ~ normal(mean(visitors), 1); }"
    mean = mcmcc.json("fit", mcmcc.write("m.model", model), frame / "data/data.mcdata", "--seed", 1)
    assert holds(mcmcc, "visitors") and not holds(mcmcc, "Short")
    longer = mcmcc.json("resume", "m.fit", "--draws", 3000)
    assert longer["variables"]["y"]["mean"] == pytest.approx(
        mean["variables"]["y"]["mean"], abs=0.1
    )


def test_a_simulation_keeps_only_the_number_of_unread_rows(mcmcc):
    mcmcc.write("m.model", MODEL.replace("factor g;", "").replace("[g]", ""))
    table = mcmcc.write("d.csv", "who,n\nsecret,1\nb,2\nc,3\n")
    mcmcc("simulate", "m.model", table, "--seed", 1, "--out", "m.fit")
    assert "y.3" in mcmcc.draws("m.fit") and not holds(mcmcc, "secret")
    assert "prior_predictive" in mcmcc.json("export", "m.fit", "--to", "netcdf")["groups"]


def test_carried_columns_are_shown_beside_predictions(mcmcc):
    mcmcc.write("d.csv", "ID,who,g,y,full name\n007,secret,A,10,Jo\n008,secret,B,20,Al\n")
    fit(mcmcc, "--carry", "id, full name")
    assert mcmcc("predict", "m.fit").stdout.splitlines()[1].startswith("007,A,10,Jo,")
    assert not holds(mcmcc, "secret")
    fit(mcmcc, "--carry", "*", "--force")
    assert (mcmcc.folder / "m.fit/data/d.csv").read_text() == (mcmcc.folder / "d.csv").read_text()
    assert "Did you mean 'who'?" in fit(mcmcc, "--carry", "whom", status=1).stderr


def test_force_loses_no_column_of_its_own_input(mcmcc):
    mcmcc.write("d.csv", "id,g,y\n007,A,10\n008,B,20\n")
    fit(mcmcc, "--carry", "id")
    again = "fit", "m.model", "m.fit/data/d.csv", "--seed", 1, "--out", "m.fit", "--force"
    assert "would lose the columns" in mcmcc(*again, status=1).stderr
    mcmcc("summary", "m.fit")
    mcmcc(*again, "--carry", "*")
    assert "007" in (mcmcc.folder / "m.fit/data/d.csv").read_text()
