"""Samples with nutpie through the folder that `mcmcc cmdstan` writes, with only BRIDGESTAN set, and
checks the draws against the exact posterior. It needs the nutpie and bridgestan packages."""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import bridgestan
import numpy as np
import nutpie

from bench import add_mcmcc_option

# The posterior of the shares is a Dirichlet, and that of the rate a gamma.
PROGRAM = """
data { array[3] int counts; }
parameters { simplex[3] shares; real<lower=0> rate; }
transformed parameters { vector[3] expected = rate * shares; }
model { rate ~ gamma(2, 1); counts ~ poisson(expected); }
generated quantities { array[3] int again = poisson_rng(expected); }
"""
COUNTS = np.array([3, 0, 11])
SHARES, RATE = (COUNTS + 1) / (COUNTS + 1).sum(), (2 + COUNTS.sum()) / 2
MEANS = {"shares": SHARES, "rate": RATE, "expected": RATE * SHARES, "again": RATE * SHARES}
CHAINS, DRAWS, BATCHES = 4, 4000, 40


def sample_with_nutpie() -> bool:
    began = time.perf_counter()
    compiled = nutpie.compile_stan_model(code=PROGRAM).with_data(counts=COUNTS)
    print(f"Compiled with its data in {time.perf_counter() - began:.3f} s.")
    trace = nutpie.sample(compiled, chains=CHAINS, draws=DRAWS, seed=1, progress_bar=False)
    agrees = True
    for name, mean in MEANS.items():
        draws = trace.posterior[name].to_numpy()
        batches = draws.reshape(BATCHES, CHAINS * DRAWS // BATCHES, -1).mean(1)
        errors = abs(batches.mean(0) - mean) / batches.std(0, ddof=1) * BATCHES**0.5
        print(f"{name}: within {errors.max():.1f} Monte Carlo standard errors")
        agrees &= bool(errors.max() < 5)
    return agrees


def call_bridgestan(folder: str) -> bool:
    path = os.path.join(folder, "counts.stan")
    with open(path, "w") as file:
        file.write(PROGRAM)
    model = bridgestan.StanModel(path, {"counts": COUNTS})
    position = model.param_initialize(model.new_rng(1), {"rate": RATE})
    _, gradient, hessian = model.log_density_hessian(position)
    print(f"By the log of the rate: slope {gradient[2]:.1e}, curvature {hessian[2, 2]:.12g}")
    return bool(np.allclose([gradient[2], hessian[2, 2]], [0, -2 * RATE], rtol=0, atol=1e-11))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_mcmcc_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([options.mcmcc, "cmdstan", folder], check=True, capture_output=True)
        os.environ["BRIDGESTAN"] = folder
        if not all([sample_with_nutpie(), call_bridgestan(folder)]):
            sys.exit("The results differ from the exact ones.")


if __name__ == "__main__":
    main()
