"""`mcmcc summary` and `mcmcc loo` beside ArviZ's, from files to the result.

ArviZ reads the NetCDF file that `mcmcc export` wrote, in this process, so its import is not timed.
mcmcc is timed as a whole process, once on that file and once on the fit folder, where `loo` must
also compile the model and compute the log likelihood.
"""

import argparse
import json
import math
import random
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import arviz

from bench import add_mcmcc_option
from bench.process import Runner

WIDE = "data { int N; } priors { vector[N] x ~ student_t(8, 0, 1); }"
LONG = """
data { column real x; column real y; }
priors { a ~ normal(0, 5); b ~ normal(0, 5); sigma ~ exponential(1); }
likelihood { y ~ normal(a + b * x, sigma); }
"""


def summarise(path: Path) -> float:
    return float(arviz.summary(arviz.from_netcdf(path), round_to="none")["ess_bulk"].sum())


def cross_validate(path: Path) -> float:
    result: Any = arviz.loo(arviz.from_netcdf(path), pointwise=True)
    return float(result.elpd_loo if hasattr(result, "elpd_loo") else result.elpd)


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder

    def mcmcc(self, *words: object) -> tuple[float, str]:
        command = [self.options.mcmcc, *words]
        outcome = Runner(600).run(command, self.folder, statuses=(0, 3))
        return outcome.seconds, outcome.output

    def prepare(self, name: str, model: str, *data: str) -> None:
        (self.folder / f"{name}.model").write_text(model)
        self.mcmcc("fit", f"{name}.model", *data, "--seed", 1, "--draws", 1000)
        self.mcmcc("export", f"{name}.fit", "--to", "netcdf")
        if self.options.compressed:
            saved = arviz.from_netcdf(self.folder / f"{name}.nc")
            saved.to_netcdf(str(self.folder / "again.nc"))
            (self.folder / "again.nc").replace(self.folder / f"{name}.nc")

    def measure(
        self, command: str, name: str, peer: Callable[[Path], float], figure: Callable[[Any], float]
    ) -> None:
        peer_times = []
        for _ in range(self.options.repeats):
            start = time.perf_counter()
            expected = peer(self.folder / f"{name}.nc")
            peer_times.append(time.perf_counter() - start)
        theirs = statistics.median(peer_times)
        for source, kind in ((f"{name}.fit", "fit folder"), (f"{name}.nc", "NetCDF")):
            found = figure(json.loads(self.mcmcc(command, source, "--json")[1]))
            if not math.isclose(found, expected, rel_tol=1e-4):
                raise SystemExit(f"{command} {source} gives {found}, but ArviZ {expected}")
            runs = [self.mcmcc(command, source, "--all") for _ in range(self.options.repeats)]
            ours = statistics.median(seconds for seconds, _ in runs)
            print(f"| {command} | {kind} | {ours:.3f} | {theirs:.2f} | {theirs / ours:.1f} |")


def total_ess(summary: Any) -> float:
    return float(sum(variable["ess_bulk"] for variable in summary["variables"].values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_mcmcc_option(parser)
    parser.add_argument("--variables", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--compressed", action="store_true", help="let ArviZ save the files again")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rng = random.Random(1)
    xs = [rng.gauss(0, 1) for _ in range(options.rows)]
    print(f"| Command | mcmcc reads | mcmcc, s | ArviZ {arviz.__version__}, s | Ratio |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        bench.prepare("wide", WIDE, "--set", f"N={options.variables}")
        bench.measure("summary", "wide", summarise, total_ess)
        rows = "".join(f"{x},{1 + 2 * x + rng.gauss(0, 1)}\n" for x in xs)
        Path(folder, "long.csv").write_text("x,y\n" + rows)
        bench.prepare("long", LONG, "long.csv")
        bench.measure("loo", "long", cross_validate, lambda loo: float(loo["fits"][0]["elpd"]))


if __name__ == "__main__":
    main()
