"""Fixtures for tests that run the built command, which $MCMCC names."""

import importlib
import itertools
import json
import os
import subprocess
import warnings
from pathlib import Path

import pytest

# NumPy's threads wait for each other by spinning, which is many times slower on a busy machine.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("MCMCC", ROOT / "build" / "mcmcc")).resolve()


def pytest_collection_modifyitems(items):
    """Keeps one in $MCMCC_CASE_STRIDE of the cases in each file, from its first."""
    # A library that was built with a sanitizer cannot be loaded into a plain Python.
    for item in items:
        if "package" in item.fixturenames:
            item.add_marker("once")
    stride = int(os.environ.get("MCMCC_CASE_STRIDE", "1"))
    by_file = itertools.groupby(items, lambda item: item.path)
    items[:] = [item for _, cases in by_file for item in list(cases)[::stride]]


def launcher(ranks):
    """The words that start a command on that many MPI ranks of this machine."""
    # Open MPI 4.1 can crash while it prints its own advice on a failed rank, so that is off.
    settings = "--mca orte_execute_quiet 1"
    settings += " --mca btl self,vader --mca pml ob1 --mca mpi_yield_when_idle 1"
    return (
        f"mpirun --allow-run-as-root --oversubscribe --bind-to none -n {ranks} {settings}".split()
    )


class Command:
    """Runs mcmcc in a test's own folder."""

    def __init__(self, folder, cache):
        self.binary = BINARY
        self.folder = folder
        # A sanitizer's own exit status of 1 would pass for a clean refusal.
        self.environment = os.environ | {
            "XDG_CACHE_HOME": str(cache),
            "ASAN_OPTIONS": "exitcode=99",
            "UBSAN_OPTIONS": "exitcode=99",
        }

    def __call__(self, *words, status=0, env=None, launcher=(), **options):
        """Returns the finished process. A status of None allows any."""
        done = subprocess.run(
            [*launcher, self.binary, *map(str, words)],
            cwd=self.folder,
            env=self.environment | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            **options,
        )
        assert status in (None, done.returncode), f"{done.returncode}: {done.stderr}{done.stdout}"
        return done

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def write(self, name, content):
        """Writes text as it is, and anything else as JSON. Returns the path."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    def logp(self, model, point, *options, data=None, name="m.model"):
        """The density and gradient of a model's text at a point."""
        files = [self.write(name, model)] + ([self.write("data.json", data)] if data else [])
        return self.json("logp", *files, "--at", self.write("point.json", point), *options)

    def draws(self, fit):
        """For each column of a fit folder, one list of draws for each chain."""
        columns = {}
        if (self.folder / fit / "draws.bin").exists() and not (
            self.folder / fit / "chain-1.csv"
        ).exists():
            self("export", fit, "--to", "csv")
        for path in sorted((self.folder / fit).glob("chain-*.csv")):
            header, *rows = [x.split(",") for x in path.read_text().splitlines() if x[0] != "#"]
            for name, values in zip(header, zip(*rows, strict=True), strict=True):
                columns.setdefault(name, []).append([float(value) for value in values])
        return columns


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def mcmcc(tmp_path, cache):
    return Command(tmp_path, cache)


@pytest.fixture
def pymc(mcmcc):
    from pymc_support import Exporter

    return Exporter(mcmcc)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def orders():
    """The README's example: its model and its data."""
    return [ROOT / "models/orders/orders.model", ROOT / "models/orders/orders.csv"]


@pytest.fixture
def package(monkeypatch, tmp_path, cache):
    """The Python package, which is built beside the command."""
    monkeypatch.syspath_prepend(BINARY.parent / "python")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    # The process that collects a parallel run's warnings could not import the package's classes.
    with warnings.catch_warnings(record=True):
        yield importlib.import_module("mcmcc")
