"""`predict` beside PyMC's posterior predictive, on the same draws: python -m bench.predict"""

import argparse
import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from scipy.special import expit

from bench.process import Runner

GROUPS = 20
FITTED_ROWS = 400
ENDS = [0.055, 0.945]
CUTS = [-1.5, -0.5, 0.5, 1.5]
SCALE = "s ~ half_normal(5);"
MODEL = """data {{ factor group; column real x; {trials} column {kind} y; }}
priors {{ spread ~ half_normal(1); a[group] ~ normal(0, spread); b ~ normal(0, 1); {prior} }}
likelihood {{ y ~ {law}; }}
"""


@dataclass
class Likelihood:
    """A regression with varying intercepts. `s` is its own parameter, and `n` a count of trials."""

    kind: str
    law: str
    simulate: Callable[[np.random.Generator, Any, Any], Any]  # From eta and n.
    in_pymc: Callable[[Any, Any, Any], Any]  # From eta, n and s.
    prior: str = ""
    thinning: int = 1  # PyMC takes one draw in so many, where all would take over a minute.


LIKELIHOODS = {
    "normal": Likelihood(
        "real",
        "normal(eta, s)",
        lambda rng, eta, n: rng.normal(eta),
        lambda eta, n, s: pm.Normal("y", eta, s),
        SCALE,
    ),
    "student": Likelihood(
        "real",
        "student_t(4, eta, s)",
        lambda rng, eta, n: eta + rng.standard_t(4, len(eta)),
        lambda eta, n, s: pm.StudentT("y", 4, mu=eta, sigma=s),
        SCALE,
    ),
    "lognormal": Likelihood(
        "real",
        "lognormal(eta, s)",
        lambda rng, eta, n: rng.lognormal(eta, 0.5),
        lambda eta, n, s: pm.LogNormal("y", eta, s),
        SCALE,
    ),
    "gamma": Likelihood(
        "real",
        "gamma(s, s / exp(eta))",
        lambda rng, eta, n: rng.gamma(3, np.exp(eta) / 3),
        lambda eta, n, s: pm.Gamma("y", s, s / pm.math.exp(eta)),
        SCALE,
    ),
    "bernoulli": Likelihood(
        "int",
        "bernoulli_logit(eta)",
        lambda rng, eta, n: rng.binomial(1, expit(eta)),
        lambda eta, n, s: pm.Bernoulli("y", logit_p=eta),
    ),
    "binomial": Likelihood(
        "int",
        "binomial_logit(n, eta)",
        lambda rng, eta, n: rng.binomial(n, expit(eta)),
        lambda eta, n, s: pm.Binomial("y", n, logit_p=eta),
    ),
    "poisson": Likelihood(
        "int",
        "poisson_log(1.5 + eta)",
        lambda rng, eta, n: rng.poisson(np.exp(1.5 + eta)),
        lambda eta, n, s: pm.Poisson("y", pm.math.exp(1.5 + eta)),
    ),
    "negative-binomial": Likelihood(
        "int",
        "neg_binomial_2_log(1.5 + eta, s)",
        lambda rng, eta, n: rng.negative_binomial(3, 3 / (3 + np.exp(1.5 + eta))),
        lambda eta, n, s: pm.NegativeBinomial("y", mu=pm.math.exp(1.5 + eta), alpha=s),
        SCALE,
    ),
    "ordinal": Likelihood(
        "int",
        "ordered_logistic(eta, s)",
        lambda rng, eta, n: 1 + np.searchsorted(CUTS, rng.logistic(eta)),
        lambda eta, n, s: pm.OrderedLogistic("y", eta, s, compute_p=False),
        f"ordered[{len(CUTS)}] s ~ normal(0, 3);",
        thinning=40,
    ),
}


def write_case(folder: Path, likelihood: Likelihood, rows: int) -> pd.DataFrame:
    """Writes the model, a few rows to fit, and the rows to predict. Returns the last."""
    rng = np.random.default_rng(1)
    count = FITTED_ROWS + rows
    group, x = rng.permutation(count) % GROUPS, rng.normal(size=count).round(4)
    n = rng.integers(1, 51, count)
    y = likelihood.simulate(rng, rng.normal(0, 0.7, GROUPS)[group] + 0.5 * x, n)
    table = pd.DataFrame({"group": group, "x": x, "n": n, "y": y})
    table[:FITTED_ROWS].to_csv(folder / "fitted.csv", index=False)
    table[FITTED_ROWS:].to_csv(folder / "new.csv", index=False)
    law = likelihood.law.replace("eta", "a[group] + b * x")
    trials = "column int n;" if "(n," in law else ""
    text = MODEL.format(trials=trials, kind=likelihood.kind, prior=likelihood.prior, law=law)
    (folder / "m.model").write_text(text)
    return table[FITTED_ROWS:]


def read_posterior(fit: Path) -> Any:
    chains = [pd.read_csv(path, comment="#") for path in sorted(fit.glob("chain-*.csv"))]
    variables: dict[str, Any] = {}
    for name in ["a", "b", "s"]:
        values = np.stack([chain.filter(regex=rf"^{name}(\.|$)") for chain in chains])
        if values.shape[2] > 1:
            variables[name] = (("chain", "draw", f"{name}_dim_0"), values)
        elif values.shape[2] == 1:
            variables[name] = (("chain", "draw"), values[:, :, 0])
    return xr.Dataset(variables, {"chain": range(len(chains)), "draw": range(len(chains[0]))})


def pymc_model(likelihood: Likelihood, rows: pd.DataFrame, posterior: Any) -> Any:
    """The priors play no part, since the posterior gives every parameter."""
    with pm.Model() as model:
        given = {name: pm.Flat(name, shape=each.shape[2:]) for name, each in posterior.items()}
        eta = given["a"][rows["group"].to_numpy()] + given["b"] * rows["x"].to_numpy()
        likelihood.in_pymc(eta, rows["n"].to_numpy(), given.get("s"))
    return model


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def time_pymc(model: Any, posterior: Any, thinning: int) -> tuple[float, float, Any]:
    """The seconds to draw, those to summarise as well, and the draws."""
    options = {"model": model, "var_names": ["y"], "progressbar": False, "random_seed": 1}

    def sample(draws: Any) -> tuple[float, Any]:
        return timed(lambda: pm.sample_posterior_predictive(draws, **options))

    overhead = min(sample(posterior.isel(chain=[0], draw=[0]))[0] for _ in range(2))
    seconds, drawn = sample(posterior.thin(draw=thinning))
    drawing = overhead + (seconds - overhead) * thinning
    y = drawn.posterior_predictive["y"].values
    summarising, _ = timed(lambda: (y.mean((0, 1)), np.quantile(y, ENDS, (0, 1))))
    return drawing, drawing + summarising * thinning, y


def compare(name: str, folder: Path, options: argparse.Namespace) -> str:
    import mcmcc

    likelihood, new = LIKELIHOODS[name], folder / "new.csv"
    rows = write_case(folder, likelihood, options.rows)
    fit = mcmcc.fit(
        folder / "m.model", folder / "fitted.csv", draws=options.draws, seed=1, out=folder / name
    )
    command = [options.build / "mcmcc", "predict", name, new, "--out", "p.csv", "--force"]
    rounds = [
        (
            timed(lambda: fit.predict(new, seed=1)["y"].draws)[0],
            Runner(600).run(command, folder, statuses=(0, 3)).seconds,
        )
        for _ in range(options.repeats)
    ]
    posterior = read_posterior(folder / name)
    *peers, y = time_pymc(pymc_model(likelihood, rows, posterior), posterior, likelihood.thinning)
    # PyMC counts categories from zero.
    gap = pd.read_csv(folder / "p.csv")["y_mean"] - y.mean((0, 1)) - (name == "ordinal")
    error = y[:, :100].std((0, 1)) * np.sqrt((1 + likelihood.thinning) / (4 * options.draws))
    cells = [
        f"{own:.3f} s | {peer:.2f} s | {peer / own:.1f}x"
        for own, peer in zip(np.median(rounds, axis=0), peers, strict=True)
    ]
    return f"| {name} | {' | '.join(cells)} | {np.sqrt(np.mean((gap / error) ** 2)):.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="with the Python package")
    parser.add_argument("--only", nargs="+", choices=LIKELIHOODS, default=list(LIKELIHOODS))
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--draws", type=int, default=1000, help="for each of four chains")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    options.build = options.build.resolve()
    logging.getLogger("pymc").setLevel(logging.ERROR)
    sys.path.insert(0, str(options.build / "python"))
    print(f"{options.rows:,} rows, {4 * options.draws:,} draws\n")
    print("| Likelihood | Draws | PyMC | Ratio | Means and intervals | PyMC | Ratio | Gap |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        for name in options.only:
            print(compare(name, Path(folder), options), flush=True)


if __name__ == "__main__":
    main()
