"""`predict` beside PyMC's posterior predictive, on the same draws: python -m bench.predict"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from bench.process import Runner

MODEL = Path(__file__).parent / "models/predicted.model"
GROUPS = 20
ENDS = [0.055, 0.945]


def make_table(path: Path, rows: int) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    group, x = rng.permutation(rows) % GROUPS, rng.normal(size=rows).round(4)
    y = rng.normal(rng.normal(size=GROUPS)[group] + 0.5 * x).round(4)
    lines = [f"{g},{a},{b}\n" for g, a, b in zip(group, x, y, strict=True)]
    path.write_text("group,x,y\n" + "".join(lines))
    return {"group": group, "x": x, "y": y}


def pymc_model(data: dict[str, Any]) -> Any:
    with pm.Model(coords={"group": range(GROUPS)}) as model:
        a = pm.Normal("a", 0, pm.HalfNormal("spread", 1), dims="group")
        mean = a[data["group"]] + pm.Normal("b", 0, 1) * data["x"]
        pm.Normal("y", mean, pm.HalfNormal("sigma", 1), observed=data["y"])
    return model


def read_posterior(fit: Path) -> Any:
    chains = [pd.read_csv(path, comment="#") for path in sorted(fit.glob("chain-*.csv"))]
    variables: dict[str, Any] = {
        name: (("chain", "draw"), np.stack([chain[name] for chain in chains]))
        for name in ["spread", "b", "sigma"]
    }
    levels = np.stack([chain.filter(regex=r"^a\.") for chain in chains])
    coordinates = dict(zip(["chain", "draw", "group"], map(range, levels.shape), strict=True))
    return xr.Dataset(variables | {"a": (("chain", "draw", "group"), levels)}, coordinates)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def time_pymc(model: Any, posterior: Any) -> tuple[float, float, Any]:
    """The seconds to draw, those to summarise as well, and the means."""
    options = {"model": model, "progressbar": False, "random_seed": 1}
    drawing, drawn = timed(lambda: pm.sample_posterior_predictive(posterior, **options))
    y = drawn.posterior_predictive["y"].values
    summarising, (mean, _) = timed(lambda: (y.mean((0, 1)), np.quantile(y, ENDS, (0, 1))))
    return drawing, drawing + summarising, mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="with the Python package")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--draws", type=int, default=1000, help="for each of four chains")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    build = options.build.resolve()
    sys.path.insert(0, str(build / "python"))
    import mcmcc

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_CACHE_HOME"] = name
        model = pymc_model(make_table(folder / "rows.csv", options.rows))
        fit = mcmcc.fit(MODEL, folder / "rows.csv", draws=options.draws, seed=1, out=folder / "m")
        posterior = read_posterior(folder / "m")
        command = [build / "mcmcc", "predict", "m", "--out", "p.csv", "--force"]
        rounds = []
        for _ in range(options.repeats + 1):
            drawing = timed(lambda: fit.predict(seed=1)["y"].draws)[0]
            summarising = Runner(600).run(command, folder, statuses=(0, 3)).seconds
            *theirs, means = time_pymc(model, posterior)
            rounds.append(list(zip([drawing, summarising], theirs, strict=True)))
        gap = np.abs(pd.read_csv(folder / "p.csv")["y_mean"] - means).max()

    print(
        f"{options.rows:,} rows, {4 * options.draws:,} draws; the means differ by {gap:.3f} at most"
    )
    for part, title in enumerate(["draws in memory", "means and intervals"]):
        own, peer = np.median([each[part] for each in rounds[1:]], axis=0)
        first = "{:.3f} s and {:.2f} s".format(*rounds[0][part])
        print(f"{title}: mcmcc {own:.3f} s, PyMC {peer:.2f} s, {peer / own:.1f}x; at first {first}")


if __name__ == "__main__":
    main()
