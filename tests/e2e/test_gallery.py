"""Every model of the gallery fits, is trusted, and finds the values that made its data."""

import csv
import io

import pytest

from models.make_data import GALLERY, tables

by_name = pytest.mark.parametrize("make", GALLERY, ids=lambda make: make.__name__)


@by_name
def test_recovers_the_truth(mcmcc, root, make):
    folder = root / "models" / make.__name__
    (model,) = [path for path in folder.iterdir() if path.suffix != ".csv"]
    fit = mcmcc.json("fit", model, *sorted(folder.glob("*.csv")), "--seed", 1)
    assert fit["trusted"]
    for name, truth in make.__kwdefaults__.items():
        elements = enumerate(truth, 1) if isinstance(truth, tuple) else [("", truth)]
        for index, value in elements:
            found = fit["variables"][f"{name}.{index}".rstrip(".")]
            assert abs(found["mean"] - value) <= 3.5 * found["sd"], name


@by_name
def test_data_are_those_of_the_script(root, make):
    for name, rows in tables(make).items():
        made = io.StringIO()
        csv.writer(made, lineterminator="\n").writerows(rows)
        assert (root / "models" / make.__name__ / name).read_text() == made.getvalue()


def test_index_lists_every_model(root):
    folders = {path.parent.name for path in root.glob("models/*/*") if path.suffix != ".csv"}
    assert folders - {"__pycache__"} == {make.__name__ for make in GALLERY}
    index = (root / "docs/guide/tutorial.md").read_text()
    assert [make.__name__ for make in GALLERY if f"models/{make.__name__}/" not in index] == []
