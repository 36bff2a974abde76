"""Post-stratification by the command, Python and NumPy: python -m bench.post_stratify [BUILD]"""

import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

LEVELS = {"state": 50, "age": 6, "schooling": 5}
MODEL = """data { factor state; factor age; factor schooling; column real income; column int y; }
priors {
  c ~ normal(0, 2); b ~ normal(0, 1); spread ~ half_normal(1);
  u[state] ~ normal(0, spread); v[age] ~ normal(0, 0.5); w[schooling] ~ normal(0, 0.5);
}
likelihood { y ~ bernoulli_logit(c + b * income + u[state] + v[age] + w[schooling]); }
"""


def people(rng: np.random.Generator, count: int) -> pd.DataFrame:
    rows = pd.DataFrame({name: rng.integers(0, size, count) for name, size in LEVELS.items()})
    rows["income"] = rng.normal(size=count).round(3)
    rows["people"] = rng.integers(1, 5000, count)
    return rows


@contextmanager
def timed(way: str) -> Iterator[None]:
    before = sum(os.times()[:4])
    yield
    print(f"{way:8} {sum(os.times()[:4]) - before:.2f} processor seconds")


def main(build: Path) -> None:
    sys.path.insert(0, str(build / "python"))
    mcmcc = importlib.import_module("mcmcc")
    rng = np.random.default_rng(1)
    poll, census = people(rng, 2000), people(rng, 100_000)
    chance = expit(np.sin(poll["state"]) / 2 + poll["age"] / 5 + poll["income"] / 5)
    poll["y"] = rng.binomial(1, chance)
    Path("poll.model").write_text(MODEL)
    census.to_csv("census.csv", index=False)
    fit = mcmcc.fit("poll.model", poll, seed=1, out="poll.fit")
    words = [
        "predict",
        "poll.fit",
        "census.csv",
        "--expected",
        "--average-by=state",
        "--weights=people",
    ]
    with timed("command"):
        subprocess.run([build / "mcmcc", *words], capture_output=True, check=True)
    with timed("Python"):
        got = fit.predict(census, expected=True, average_by="state", weights="people").to_pandas()
    state, age, schooling, income, weights = (census[name].to_numpy() for name in census)
    draws = [fit[name].reshape(-1, *fit[name].shape[2:]) for name in "cbuvw"]
    with timed("NumPy"):
        sums = [
            np.bincount(state, weights * expit(c + b * income + u[state] + v[age] + w[schooling]))
            for c, b, u, v, w in zip(*draws, strict=True)
        ]
        want = np.mean(sums, 0) / np.bincount(state, weights)
    print(f"largest gap {abs(got['y_mean'] - want).max():.1e}")


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else "build").resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(folder)
