"""The problems on offer: our own, with seeded data, or a folder of other people's."""

import json
import zipfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import exact
from bench.problem import Moments, Problem, Reference

MODELS = Path(__file__).with_name("models")
GROUPS = 100

# Makes a problem, with any files that it needs in the folder given.
Recipe = Callable[[Path], Problem]


def own_problem(
    name: str, folder: Path, data: dict[str, Any], size: int, reference: Callable[[], Reference]
) -> Problem:
    path = folder / "data.json"
    path.write_text(json.dumps(data, default=np.ndarray.tolist))
    point = np.random.default_rng(0).uniform(-0.5, 0.5, size).tolist()
    pymc_model = name.removesuffix("_glm")
    return Problem(name, MODELS / f"{name}.stan", path, point, cache(reference), pymc_model)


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
    x = random.normal(size=rows)
    y = random.normal(random.normal(1, 0.8, GROUPS)[group - 1] + 0.6 * x, 1.2)
    data = {"N": rows, "J": GROUPS, "group": group, "x": x, "y": y}
    reference = partial(exact.hierarchical, group.astype(float), x, y, GROUPS)
    return own_problem("hierarchical", folder, data, GROUPS + 4, reference)


def own_recipes(rows: int) -> dict[str, Recipe]:
    return {
        "logistic": partial(logistic, "logistic"),
        "logistic_glm": partial(logistic, "logistic_glm"),
        "small_logistic": small_logistic,
        "schools": schools,
        "hierarchical": partial(hierarchical, rows),
    }


def folder_problem(
    name: str, answer: dict[str, Any], programs: Path, data: Path, folder: Path
) -> Problem:
    path = data / f"{answer['data']}.json"
    if not path.exists():
        with zipfile.ZipFile(f"{path}.zip") as archive:
            path = Path(archive.extract(path.name, folder))
    variables = answer.get("posterior", {}).get("variables", {})
    reference = {key: Moments(v["mean"], v["sd"], v["mcse_mean"]) for key, v in variables.items()}
    point = answer["points"][0]["unconstrained"]
    return Problem(name, programs / f"{answer['model']}.stan", path, point, lambda: reference)


def folder_recipes(
    answers: Path, programs: Path, data: Path, needs_reference: bool
) -> dict[str, Recipe]:
    found = {path.stem: json.loads(path.read_text()) for path in sorted(answers.glob("*.json"))}
    return {
        name: partial(folder_problem, name, answer, programs, data)
        for name, answer in found.items()
        if "posterior" in answer or not needs_reference
    }
