"""The programs in bench/models, written for PyMC."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm

Data = dict[str, Any]


def logistic(data: Data) -> None:
    alpha = pm.Normal("alpha", 0, 5)
    beta = pm.Normal("beta", 0, 5, shape=int(data["K"]))
    pm.Bernoulli("y", logit_p=alpha + pm.math.dot(data["X"], beta), observed=data["y"])


def small_logistic(data: Data) -> None:
    alpha = pm.Normal("alpha", 0, 5)
    beta = pm.Normal("beta", 0, 5)
    pm.Bernoulli("y", logit_p=alpha + beta * data["x"], observed=data["y"])


def schools(data: Data) -> None:
    mu = pm.Normal("mu", 0, 5)
    tau = pm.HalfNormal("tau", 5)
    theta = pm.Normal("theta", mu, tau, shape=int(data["J"]))
    pm.Normal("y", theta, data["se"], observed=data["y"])


def hierarchical(data: Data) -> None:
    mu = pm.Normal("mu", 0, 5)
    beta = pm.Normal("beta", 0, 5)
    tau = pm.HalfNormal("tau", 5)
    sigma = pm.HalfNormal("sigma", 5)
    alpha = pm.Normal("alpha", mu, tau, shape=int(data["J"]))
    pm.Normal("y", alpha[data["group"] - 1] + beta * data["x"], sigma, observed=data["y"])


def build(name: str, path: Path) -> Any:
    definitions = {f.__name__: f for f in (logistic, small_logistic, schools, hierarchical)}
    data = {key: np.array(value) for key, value in json.loads(path.read_text()).items()}
    with pm.Model() as model:
        definitions[name](data)
    return model
