"""schools.stan, for PyMC."""

from typing import Any

import pymc as pm


def define(data: dict[str, Any]) -> None:
    mu = pm.Normal("mu", 0, 5)
    tau = pm.HalfNormal("tau", 5)
    theta = pm.Normal("theta", mu, tau, shape=int(data["J"]))
    pm.Normal("y", theta, data["se"], observed=data["y"])
