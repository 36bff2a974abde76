"""Maximises the marginal likelihood of a Matérn 3/2 process of y on x, with exact gradients."""

import json
import sys
import time
from typing import Any

import numpy as np
from scipy import linalg, optimize


def main() -> None:
    x, y = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, unpack=True)
    start = time.process_time()
    distances, identity = np.sqrt(3) * np.abs(x[:, None] - x), np.eye(len(x))

    def deviance(logs: Any) -> tuple[float, Any]:
        spread, reach, sigma = np.exp(logs)
        r = distances / reach
        decay = spread**2 * np.exp(-r)
        signal = (1 + r) * decay
        root = linalg.cholesky(signal + sigma**2 * identity, lower=True)
        precision = linalg.cho_solve((root, True), identity)
        weights = precision @ y
        excess = precision - weights[:, None] * weights
        slopes = 2 * np.vdot(excess, signal), np.vdot(excess, r * r * decay)
        value = y @ weights + 2 * np.log(root.diagonal()).sum()
        return value, np.array([*slopes, 2 * sigma**2 * excess.trace()])

    found = np.exp(optimize.minimize(deviance, np.zeros(3), jac=True, method="L-BFGS-B").x)
    values = dict(zip(["spread", "reach", "sigma"], found, strict=True))
    print(json.dumps([time.process_time() - start, values]))


if __name__ == "__main__":
    main()
