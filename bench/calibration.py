"""Simulation-based calibration of `mcmcc fit` with its default options (Talts and others, 2018).

Each simulation draws parameters from the prior and data from them, fits, and ranks the true values
among the draws. If warm-up, non-centring, retries and the stopping rule leave the posterior as it
is, the ranks are uniform.
"""

import argparse
import csv
import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from scipy.stats import chisquare

GROUPS, ROWS, BINS = 8, 32, 20
MODEL = """
data { int G; int N; array[N] int group; vector[N] x; array[N] int y; }
parameters { real mu; real<lower=0> tau; real slope; vector[G] level; }
model {
  mu ~ normal(0, 1);
  tau ~ normal(0, 1);
  slope ~ normal(0, 1);
  level ~ normal(mu, tau);
  y ~ binomial_logit(5, level[group] + slope * x);
}
"""


def simulate(rng: random.Random) -> tuple[dict[str, float], dict[str, object]]:
    mu, tau, slope = rng.gauss(0, 1), abs(rng.gauss(0, 1)), rng.gauss(0, 1)
    levels = [rng.gauss(mu, tau) for _ in range(GROUPS)]
    groups = [row % GROUPS for row in range(ROWS)]
    xs = [rng.gauss(1, 1) for _ in groups]
    chances = [1 / (1 + math.exp(-levels[g] - slope * x)) for g, x in zip(groups, xs, strict=True)]
    ys = [sum(rng.random() < chance for _ in range(5)) for chance in chances]
    truth = {"mu": mu, "tau": tau, "slope": slope, "level.1": levels[0]}
    return truth, {"G": GROUPS, "N": ROWS, "group": [g + 1 for g in groups], "x": xs, "y": ys}


def read_draws(fit: Path) -> list[dict[str, str]]:
    rows: list[dict[str, str]] = []
    for path in fit.glob("chain-*.csv"):
        rows += csv.DictReader(line for line in path.read_text().splitlines() if line[0] != "#")
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mcmcc", type=Path, help="the command to test")
    parser.add_argument("--simulations", type=int, default=2000)
    options = parser.parse_args()
    counts: dict[str, list[int]] = {}
    trusted = 0
    with tempfile.TemporaryDirectory() as folder:
        model, data, fit = (Path(folder, name) for name in ("m.stan", "data.json", "fit"))
        model.write_text(MODEL)
        for seed in range(options.simulations):
            truth, values = simulate(random.Random(seed))
            data.write_text(json.dumps(values))
            words = [options.mcmcc.resolve(), "fit", model, data, "--out", fit, "--force"]
            done = subprocess.run([*words, "--seed", str(seed)], capture_output=True, text=True)
            if done.returncode not in (0, 3):
                sys.exit(done.stderr)
            trusted += done.returncode == 0
            draws = read_draws(fit)
            for name, value in truth.items():
                rank = sum(float(draw[name]) < value for draw in draws)
                counts.setdefault(name, [0] * BINS)[rank * BINS // (len(draws) + 1)] += 1
    print(f"{trusted} of {options.simulations} fits were trusted")
    p_values = {name: chisquare(bins).pvalue for name, bins in counts.items()}
    for name, p_value in p_values.items():
        print(f"{name:8} p = {p_value:.3f}  ranks {counts[name]}")
    return int(min(p_values.values()) < 0.001)


if __name__ == "__main__":
    sys.exit(main())
