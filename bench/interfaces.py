"""The time of the same fit from the command, from C and from Python."""

import argparse
import importlib
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from bench.process import Runner
from bench.report import number, table
from bench.timing import nanoseconds_per_call

ORDERS = Path(__file__).parents[1] / "models" / "orders"
LARGE = """
data { column matrix X from "x*"; column int y; }
priors { a ~ normal(0, 5); b[cols(X)] ~ normal(0, 5); }
likelihood { y ~ bernoulli_logit(a + X * b); }
"""
PREDICTORS = 10
LIMIT = 600.0


def write_large(folder: Path, rows: int) -> tuple[Path, Path]:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, PREDICTORS))
    frame = pd.DataFrame(x.round(6)).add_prefix("x")
    frame["y"] = (rng.logistic(size=rows) < x @ rng.normal(0, 0.5, PREDICTORS)).astype(int)
    frame.to_csv(folder / "large.csv", index=False)
    (folder / "large.model").write_text(LARGE)
    return folder / "large.model", folder / "large.csv"


def median_milliseconds(ways: dict[str, Callable[[], object]], repeats: int) -> list[str]:
    """The ways take turns, so that a drift in the machine's speed falls on all of them."""
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(repeats):
        for name, way in ways.items():
            start = time.perf_counter()
            way()
            times[name].append(1000 * (time.perf_counter() - start))
    return [number(statistics.median(each)) for each in times.values()]


def ways_to_fit(build: Path, model: Path, data: Path, out: Path) -> dict[str, Callable[[], object]]:
    mcmcc, run = importlib.import_module("mcmcc"), Runner(LIMIT).run
    frame = pd.read_csv(data, float_precision="round_trip")
    command = [build / "mcmcc", "fit", model, data, "--seed", 1, "--out", out, "--force"]
    return {
        "command": lambda: run(command, statuses=(0, 3)),
        "C program": lambda: run([build / "fit_from_c", model, data], statuses=(0, 3)),
        "Python, file, saved": lambda: str(mcmcc.fit(model, data, seed=1, out=out, force=True)),
        "Python, frame": lambda: str(mcmcc.fit(model, frame, seed=1)),
    }


def print_overheads(build: Path) -> None:
    timed = "import time; t = time.perf_counter(); import mcmcc; print(time.perf_counter() - t)"
    path = {"PYTHONPATH": str(build / "python")}
    runs = [Runner(LIMIT).run([sys.executable, "-c", timed], environment=path) for _ in range(5)]
    print(f"import mcmcc: {1000 * statistics.median(float(run.output) for run in runs):.1f} ms")
    model = importlib.import_module("mcmcc").Model("priors { a ~ normal(0, 1); }")
    position = np.zeros(1)

    def repeat(count: int) -> None:
        for _ in range(count):
            model.log_density_gradient(position)

    print(f"log_density_gradient of one parameter: {nanoseconds_per_call(repeat):.0f} ns")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rows", type=int, default=100_000, help="of the large fit")
    parser.add_argument(
        "--repeats", type=int, default=3, help="ten times as many for the small fit"
    )
    options = parser.parse_args()
    build = options.build.resolve()
    sys.path.insert(0, str(build / "python"))
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_CACHE_HOME"] = name
        problems = {
            "200 rows": (ORDERS / "orders.model", ORDERS / "orders.csv", 10 * options.repeats),
            f"{options.rows:,} rows": (*write_large(folder, options.rows), options.repeats),
        }
        rows = []
        for label, (model, data, repeats) in problems.items():
            ways = ways_to_fit(build, model, data, folder / "timed.fit")
            # This fills the cache of native code, which all the ways share.
            ways["command"]()
            rows.append([label, *median_milliseconds(ways, repeats)])
    print(*table(["Milliseconds", *ways], rows), sep="\n")
    print_overheads(build)


if __name__ == "__main__":
    main()
