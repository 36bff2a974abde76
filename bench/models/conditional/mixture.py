"""mixture.model, for PyMC."""

from typing import Any

import numpy as np
import pymc as pm


def define(data: dict[str, Any]) -> None:
    w = pm.Dirichlet("w", [2, 2])
    ordered = pm.distributions.transforms.ordered
    mu = pm.Normal("mu", 0, 5, shape=2, transform=ordered, initval=np.array([-2.0, 2.0]))
    sigma = pm.LogNormal("sigma", 0, 0.5, shape=2)
    z = pm.Categorical("z", w, shape=int(data["N"]))
    pm.Normal("y", mu[z], sigma[z], observed=data["y"])
