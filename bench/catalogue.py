"""The problems on offer: our own, with seeded data, or a folder of other people's."""

import csv
import json
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import exact
from bench.families import FAMILIES, Made
from bench.problem import Moments, Problem, Reference
from bench.process import Runner

MODELS = Path(__file__).with_name("models")
GROUPS = 100
CHECK_LIMIT = 600

# Makes a problem, with any files that it needs in the folder given.
Recipe = Callable[[Path], Problem]


def json_writer(data: dict[str, Any], path: Path) -> Callable[[], Path]:
    @cache
    def write() -> Path:
        path.write_text(json.dumps(data, default=np.ndarray.tolist))
        return path

    return write


def own_problem(
    name: str,
    folder: Path,
    data: dict[str, Any],
    size: int,
    reference: Callable[[], Reference] = dict,
) -> Problem:
    point = np.random.default_rng(0).uniform(-0.5, 0.5, size).tolist()
    script = MODELS / f"{name.removesuffix('_glm')}.py"
    return Problem(
        MODELS / f"{name}.stan",
        json_writer(data, folder / "data.json"),
        point,
        cache(reference),
        script if script.exists() else None,
    )


def logistic(name: str, folder: Path) -> Problem:
    random = np.random.default_rng(1)
    x = random.normal(size=(3000, 2))
    y = (random.logistic(size=len(x)) < 0.3 + x @ [0.8, -0.5]).astype(int)
    reference = partial(exact.logistic, ["alpha", "beta.1", "beta.2"], x, y.astype(float))
    return own_problem(name, folder, {"N": len(x), "K": 2, "X": x, "y": y}, 3, reference)


def small_logistic(folder: Path) -> Problem:
    random = np.random.default_rng(2)
    x = random.uniform(0.5, 6, size=200)
    y = (random.logistic(size=len(x)) < -2.5 + 0.5 * x).astype(int)
    reference = partial(exact.logistic, ["alpha", "beta"], x, y.astype(float))
    return own_problem("small_logistic", folder, {"N": len(x), "x": x, "y": y}, 2, reference)


def schools(folder: Path) -> Problem:
    # The coaching experiments of Rubin (1981).
    y = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    se = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
    data = {"J": len(y), "y": y, "se": se}
    return own_problem("schools", folder, data, len(y) + 2, partial(exact.schools, y, se))


def hierarchical(rows: int, folder: Path) -> Problem:
    random = np.random.default_rng(3)
    group = random.permutation(rows) % GROUPS + 1
    x = random.normal(size=rows).round(6)
    y = random.normal(random.normal(1, 0.8, GROUPS)[group - 1] + 0.6 * x, 1.2).round(6)
    data = {"N": rows, "J": GROUPS, "group": group, "x": x, "y": y}
    reference = partial(exact.hierarchical, group.astype(float), x, y, GROUPS)
    problem = own_problem("hierarchical", folder, data, GROUPS + 4, reference)
    table, sizes = folder / "rows.csv", json_writer({"J": GROUPS}, folder / "sizes.json")()
    with table.open("w") as file:
        file.write("group,x,y\n")
        file.writelines(map("{},{:.6f},{:.6f}\n".format, group.data, x.data, y.data))
    return replace(problem, mcmcc_files=(problem.program, table, sizes))


def own_recipes(rows: list[int]) -> dict[str, Recipe]:
    recipes: dict[str, Recipe] = {
        "logistic": partial(logistic, "logistic"),
        "logistic_glm": partial(logistic, "logistic_glm"),
        "small_logistic": small_logistic,
        "schools": schools,
    }
    return recipes | {f"hierarchical_{count}": partial(hierarchical, count) for count in rows}


def family_problem(
    family: Callable[[np.random.Generator, int], Made], rows: int, folder: Path
) -> Problem:
    data, size = family(np.random.default_rng(4), rows)
    return own_problem(family.__name__, folder, {"N": rows, **data}, size)


def family_recipes(rows: list[int]) -> dict[str, Recipe]:
    return {
        f"{family.__name__}_{count}": partial(family_problem, family, count)
        for family in FAMILIES
        for count in rows
    }


def read_column(cells: list[str]) -> list[float]:
    """Text becomes the codes 1, 2 and so on, in sorted order."""
    for kind in (int, float):
        with suppress(ValueError):
            return [kind(cell) for cell in cells]
    return [int(code) + 1 for code in np.unique(cells, return_inverse=True)[1]]


def case_problem(model: Path, twins: Path, folder: Path) -> Problem:
    tables = sorted(model.parent.glob("*.csv"))
    data: dict[str, Any] = {}
    for table in tables:
        with table.open(newline="", encoding="utf-8-sig") as file:
            header, *rows = filter(None, csv.reader(file))
        data[f"N_{table.stem}"] = len(rows)
        data |= {name: read_column([row[i] for row in rows]) for i, name in enumerate(header)}
    return Problem(
        twins / f"{model.stem}.stan",
        json_writer(data, folder / "data.json"),
        point=[],
        pymc_script=twins / f"{model.stem}.py",
        mcmcc_files=(model, *tables),
    )


def case_recipes(models: list[Path], twins: Path) -> dict[str, Recipe]:
    return {model.stem: partial(case_problem, model, twins) for model in models}


def folder_problem(answer: dict[str, Any], programs: Path, data: Path, folder: Path) -> Problem:
    path = data / f"{answer['data']}.json"
    if not path.exists():
        with zipfile.ZipFile(f"{path}.zip") as archive:
            path = Path(archive.extract(path.name, folder))
    variables = answer.get("posterior", {}).get("variables", {})
    reference = {key: Moments(v["mean"], v["sd"], v["mcse_mean"]) for key, v in variables.items()}
    point = answer["points"][0]["unconstrained"]
    return Problem(programs / f"{answer['model']}.stan", lambda: path, point, lambda: reference)


def folder_recipes(
    answers: Path, programs: Path, data: Path, needs_reference: bool
) -> dict[str, Recipe]:
    found = {path.stem: json.loads(path.read_text()) for path in sorted(answers.glob("*.json"))}
    return {
        name: partial(folder_problem, answer, programs, data)
        for name, answer in found.items()
        if "posterior" in answer or not needs_reference
    }


def collected_problem(program: Path, data: Path, mcmcc: Path, _folder: Path) -> Problem:
    found = json.loads(Runner(CHECK_LIMIT).run([mcmcc, "check", program, data, "--json"]).output)
    parameters = tuple(
        ".".join([variable["name"], *(str(i + 1) for i in index)])
        for variable in found["parameters"]
        if variable["role"] == "parameter"
        for index in np.ndindex(*variable["shape"])
    )
    point = np.random.default_rng(0).uniform(-0.5, 0.5, found["dimension"]).tolist()
    return Problem(program, lambda: data, point, parameters=parameters)


def collection_recipes(folder: Path, mcmcc: Path) -> dict[str, Recipe]:
    """Each NAME.stan at any depth that has a NAME.data.json beside it."""
    pairs = ((path, path.with_suffix(".data.json")) for path in sorted(folder.rglob("*.stan")))
    return {
        str(path.relative_to(folder).with_suffix("")): partial(collected_problem, path, data, mcmcc)
        for path, data in pairs
        if data.exists()
    }
