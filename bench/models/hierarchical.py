"""hierarchical.stan, for PyMC."""

from typing import Any

import pymc as pm


def define(data: dict[str, Any]) -> None:
    mu = pm.Normal("mu", 0, 5)
    beta = pm.Normal("beta", 0, 5)
    tau = pm.HalfNormal("tau", 5)
    sigma = pm.HalfNormal("sigma", 5)
    alpha = pm.Normal("alpha", mu, tau, shape=int(data["J"]))
    pm.Normal("y", alpha[data["group"] - 1] + beta * data["x"], sigma, observed=data["y"])
