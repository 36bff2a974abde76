"""The two spellings of everything in docs/guide/pymc.md have the same log density."""

import re

import pytest
from conftest import ROOT

from bench.against_pymc import Case, log_density_error

pytestmark = pytest.mark.once

PAGE = (ROOT / "docs/guide/pymc.md").read_text()
PAIRS = re.findall(r"```python\n(.*?)```.*?```stan\n(.*?)```", PAGE, re.S)


def error_between(mcmcc, python, model, data=()):
    case = Case(mcmcc.binary, mcmcc.write("m.model", model), list(data), mcmcc.folder)
    return log_density_error(case, mcmcc.write("m.py", python))


@pytest.mark.parametrize("python, model", PAIRS, ids=range(len(PAIRS)))
def test_models(mcmcc, monkeypatch, python, model):
    monkeypatch.chdir(ROOT)
    assert error_between(mcmcc, python, model, re.findall(r'"(models/.*csv)"', python)) < 1e-7


def test_distributions(mcmcc):
    names = ["mu", "sigma", "tau", "alpha", "beta", "nu", "lam", "eta", "p", "psi"]
    python = [f"{name} = pm.Beta('{name}', 2, 2)" for name in names]
    priors, statements = [f"{name} ~ beta(2, 2);" for name in names], []
    for outcome, table in zip((0.4, 1), PAGE.split("And for whole numbers"), strict=True):
        rows = re.findall(r"^\| `(pm\.\w+)\((\w+=.*)\)` \| `(.*)` \|$", table, re.M)
        assert rows
        for theirs, arguments, ours in rows:
            python.append(f"{theirs}('y{len(python)}', {arguments}, observed={outcome})")
            statements.append(f"{outcome} ~ {ours};")
    script = "\n    ".join(["import pymc as pm\nwith pm.Model() as model:", *python])
    model = f"priors {{{''.join(priors)}}} likelihood {{{''.join(statements)}}}"
    assert error_between(mcmcc, script, model) < 1e-7
