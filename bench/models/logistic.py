"""logistic.stan, for PyMC."""

from typing import Any

import pymc as pm


def define(data: dict[str, Any]) -> None:
    alpha = pm.Normal("alpha", 0, 5)
    beta = pm.Normal("beta", 0, 5, shape=int(data["K"]))
    pm.Bernoulli("y", logit_p=alpha + pm.math.dot(data["X"], beta), observed=data["y"])
