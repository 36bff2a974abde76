"""The round trip through PyMC, in a new environment that has only what the extra brings."""

import json
import os
import sys

import pytest

from tests.packages.programs import ROOT, run

# Its Python decides the version of PyMC.
PYTHON = os.environ.get("MCMCC_PYTHON", sys.executable)

IN_MEMORY = """
import mcmcc, pymc, runpy, sys
assert pymc.__version__.startswith("6." if sys.version_info >= (3, 12) else "5.28")
fit, model = mcmcc.open_fit("orders.fit"), runpy.run_path("orders_pymc.py")["model"]
idata = pymc.sample(model=model, chains=4, random_seed=2, progressbar=False)
pymc.compute_log_likelihood(idata, model=model, progressbar=False)
assert mcmcc.compare(fit, idata)["agree"] and mcmcc.compare(fit.to_arviz(), idata)["agree"]
ours, theirs = mcmcc.loo([fit, idata])["fits"]
assert abs(ours["elpd"] - theirs["elpd"]) < 1
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """It installs the wheel that scripts/package built or, with none, builds the checkout."""
    prefix = tmp_path_factory.mktemp("environment")
    run(PYTHON, "-m", "venv", prefix)
    source = next((ROOT / "dist").glob("mcmcc-*.whl"), ROOT)
    run(prefix / "bin/pip", "install", "-q", f"{source}[pymc]", timeout=3600)
    return prefix / "bin"


def fit_and_export(programs, name, folder):
    files = [ROOT / "models" / name / f"{name}.{ending}" for ending in ("model", "csv")]
    run(programs / "mcmcc", "fit", *files, "--seed", 1, cwd=folder)
    run(programs / "mcmcc", "export", f"{name}.fit", "--to", "pymc", cwd=folder)


# PyMC diverges in a centred hierarchy, and compare then gives no verdict, so these have none.
@pytest.mark.parametrize("name", ["orders", "catches", "doses"])
def test_pymc_agrees(programs, name, tmp_path):
    fit_and_export(programs, name, tmp_path)
    run(programs / "python", f"{name}_pymc.py", cwd=tmp_path)
    words = "compare", f"{name}.fit", f"{name}_pymc.nc", "--json"
    assert json.loads(run(programs / "mcmcc", *words, cwd=tmp_path))["agree"]


def test_pymc_agrees_with_no_file(programs, tmp_path):
    fit_and_export(programs, "orders", tmp_path)
    run(programs / "python", "-c", IN_MEMORY, cwd=tmp_path)
