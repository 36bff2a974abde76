"""Ten-fold cross-validation beside one fit, and beside PyMC refitted with nutpie:
python -m bench.cross_validation

The model is a regression with an intercept for each of 100 groups. Both sides use the same folds,
their default four chains and one thread, and are timed in processor seconds. PyMC compiles once and
swaps each fold's data in. Its imports are not counted. Its compilation is shown apart, with an
empty cache and then with the cache that this left.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from bench import add_mcmcc_option
from bench.process import ONE_THREAD, Outcome, Runner

FOLDS, GROUPS = 10, 100
MODEL = """
data { factor group; column real x; column real y; }
priors {
  mu ~ normal(0, 5);
  beta ~ normal(0, 5);
  tau ~ half_normal(5);
  sigma ~ half_normal(5);
  alpha[group] ~ normal(mu, tau);
}
likelihood { y ~ normal(alpha[group] + beta * x, sigma); }
"""
Data = dict[str, Any]


def make_data(rows: int) -> Data:
    rng = np.random.default_rng(1)
    group, x = rng.integers(GROUPS, size=rows), rng.normal(size=rows).round(4)
    y = rng.normal(rng.normal(1, 0.7, GROUPS)[group] + 0.5 * x).round(4)
    return {"group": group, "x": x, "y": y}


def repeated(command: list[object], folder: Path, times: int) -> tuple[float, Outcome]:
    """The median time, each with an empty cache of builds."""
    outcomes = []
    for _ in range(times):
        with tempfile.TemporaryDirectory() as cache:
            outcomes.append(Runner(600).run(command, folder, {"XDG_CACHE_HOME": cache}))
    return statistics.median(each.processor_seconds for each in outcomes), outcomes[0]


def processor_seconds() -> float:
    """With those of the compilers that have been run."""
    return sum(os.times()[:4])


def with_pymc(data: Data, folds: list[list[int]]) -> tuple[float, float, float]:
    """The seconds of compiling, those of the refits and their scores, and the elpd."""
    import nutpie
    import pymc as pm
    from scipy import special, stats

    began = processor_seconds()
    with pm.Model() as model:
        group, x, y = (pm.Data(name, data[name]) for name in ("group", "x", "y"))
        mu, beta = pm.Normal("mu", 0, 5), pm.Normal("beta", 0, 5)
        tau, sigma = pm.HalfNormal("tau", 5), pm.HalfNormal("sigma", 5)
        alpha = pm.Normal("alpha", mu, tau, shape=GROUPS)
        pm.Normal("observed", alpha[group] + beta * x, sigma, observed=y, shape=x.shape)
    compiled = nutpie.compile_pymc_model(model)
    start, elpd = processor_seconds(), 0.0
    for rows in folds:
        kept = {name: np.delete(values, rows) for name, values in data.items()}
        options = {"chains": 4, "cores": 1, "seed": 1, "progress_bar": False}
        posterior = nutpie.sample(compiled.with_data(**kept), **options).posterior
        draws = {name: posterior[name].values.reshape(4000, -1) for name in posterior}
        mean = draws["alpha"][:, data["group"][rows]] + draws["beta"] * data["x"][rows]
        densities = stats.norm.logpdf(data["y"][rows], mean, draws["sigma"])
        elpd += (special.logsumexp(densities, axis=0) - np.log(4000)).sum()
    return start - began, processor_seconds() - start, elpd


def compare_with_pymc(data: Data, folds: list[list[int]], ours: float) -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(PYTENSOR_FLAGS=f"base_compiledir={cache}", NUMBA_CACHE_DIR=cache)
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            cold, _, _ = pool.apply(with_pymc, (data, []))
            warm, seconds, elpd = pool.apply(with_pymc, (data, folds))
    print(f"PyMC, nutpie  {seconds:7.3f} s, {seconds / ours:.0f}x; elpd {elpd:.1f}")
    for cache, total in {"warm": seconds + warm, "empty": seconds + cold}.items():
        print(f"and compiling {total:7.3f} s, {total / ours:.0f}x, with its cache {cache}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_mcmcc_option(parser)
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    os.environ.update(ONE_THREAD)
    data = make_data(options.rows)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "m.model").write_text(MODEL)
        lines = (f"{g},{x},{y}\n" for g, x, y in zip(*data.values(), strict=True))
        (folder / "d.csv").write_text("group,x,y\n" + "".join(lines))
        common = ["--seed", 1, "--threads", 1, "--json"]
        fit = [options.mcmcc, "fit", "m.model", "d.csv", "--out", "m.fit", "--force", *common]
        one, _ = repeated(fit, folder, options.repeats)
        loo = [options.mcmcc, "loo", "m.fit", "--kfold", FOLDS, *common]
        all_folds, outcome = repeated(loo, folder, options.repeats)
    found = json.loads(outcome.output)["fits"][0]
    print(f"one fit       {one:7.3f} s")
    print(f"mcmcc         {all_folds:7.3f} s, {all_folds / one:.1f} fits; elpd {found['elpd']:.1f}")
    if not options.no_peer:
        compare_with_pymc(data, [refit["rows"] for refit in found["refits"]], all_folds)


if __name__ == "__main__":
    main()
