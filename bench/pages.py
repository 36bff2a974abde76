"""Times `mcmcc report` beside ArviZ drawing the same plots from the same fit.

mcmcc's time is that of the whole command: it reads the draws, compiles the model and simulates.
ArviZ starts with everything in memory, and its time leaves out imports and a first, warming plot.
"""

import argparse
import io
import json
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import arviz
import matplotlib
import matplotlib.pyplot as pyplot
import numpy as np

from bench.process import Runner

MODEL = """
data { factor group; column real x; column real y; }
priors {
  mu ~ normal(0, 1);
  tau ~ half_normal(1);
  level[group] ~ normal(mu, tau);
  slope ~ normal(0, 1);
  sigma ~ exponential(1);
}
likelihood { y ~ normal(level[group] + slope * x, sigma); }
"""
IS_OLD = arviz.__version__.startswith("0.")
SCALARS = ["mu", "tau", "slope", "sigma"]
# These match what the page shows.
PLOTTED_LEVELS, FOREST_ROWS, CURVES, REPLICATES = 8, 20, 20, 400


def write_problem(folder: Path, groups: int, rows: int) -> None:
    random = np.random.default_rng(1)
    group, x = np.arange(rows) % groups, random.normal(size=rows)
    y = random.normal(size=groups)[group] + 0.5 * x + random.normal(size=rows)
    lines = [f"g{g:06},{a},{b}\n" for g, a, b in zip(group, x, y, strict=True)]
    (folder / "d.csv").write_text("group,x,y\n" + "".join(lines))
    (folder / "m.model").write_text(MODEL)


def plots_of(path: Path) -> dict[str, Callable[[], object]]:
    data = arviz.from_netcdf(path)
    data = data.map(lambda group: group.load()) if IS_OLD else data.load()
    checks = data.isel(chain=[0], draw=slice(REPLICATES))
    shown, forest = (data.isel(group=slice(count)) for count in (PLOTTED_LEVELS, FOREST_ROWS))
    shared = {
        "ranks": lambda: arviz.plot_rank(shown),
        "forest": lambda: arviz.plot_forest(forest, var_names="level", combined=True),
        "energy": lambda: arviz.plot_energy(data),
    }
    if IS_OLD:
        return shared | {
            "traces and densities": lambda: arviz.plot_trace(shown, compact=False),
            "autocorrelation": lambda: arviz.plot_autocorr(shown, combined=True),
            "pairs": lambda: arviz.plot_pair(shown, var_names=SCALARS, divergences=True),
            "predictive": lambda: arviz.plot_ppc(checks, num_pp_samples=CURVES, mean=False),
        }
    pairs = {"var_names": SCALARS, "marginal": False, "visuals": {"divergence": True}}
    return shared | {
        "traces and densities": lambda: arviz.plot_trace_dist(shown, compact=False),
        "autocorrelation": lambda: arviz.plot_autocorr(shown),
        "pairs": lambda: arviz.plot_pair(shown, **pairs),
        "predictive": lambda: arviz.plot_ppc_dist(checks, num_samples=CURVES, kind="kde"),
    }


def time_plot(draw: Callable[[], object]) -> float:
    start = time.perf_counter()
    draw()
    pyplot.savefig(io.BytesIO(), format="png")
    pyplot.close("all")
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mcmcc", type=Path, help="the command to time")
    parser.add_argument("--groups", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=10000)
    options = parser.parse_args()
    matplotlib.use("agg")
    warnings.simplefilter("ignore")
    if IS_OLD:
        arviz.Numba.disable_numba()
    runner, mcmcc = Runner(300), options.mcmcc.resolve()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_problem(folder, options.groups, options.rows)
        fitting = [mcmcc, "fit", "m.model", "d.csv", "--seed", 1, "--draws", 1000]
        runner.run(fitting, folder, statuses=(0, 3))
        command = [mcmcc, "report", "m.fit", "--out", "m.html", "--force", "--json"]
        runs = [runner.run(command, folder, statuses=(0, 3)) for _ in range(5)]
        if left_out := json.loads(runs[0].output)["left_out"]:
            sys.exit(f"The page is incomplete: {left_out}")
        size = (folder / "m.html").stat().st_size
        runner.run([mcmcc, "export", "m.fit", "--to", "netcdf"], folder)
        plots = plots_of(folder / "m.nc")
    time_plot(plots["energy"])
    theirs = {title: time_plot(draw) for title, draw in plots.items()}
    ours, total = statistics.median(run.seconds for run in runs), sum(theirs.values())
    for title, seconds in theirs.items():
        print(f"ArviZ {title:22}{seconds:7.2f} s")
    print(f"ArviZ {arviz.__version__ + ', in all':22}{total:7.2f} s")
    print(f"mcmcc report, median of 5   {ours:7.2f} s, {size / 1e6:.2f} MB")
    print(f"mcmcc takes {ours / total:.3f} of ArviZ's time")
    return int(ours > total / 5)


if __name__ == "__main__":
    sys.exit(main())
