"""switch.model, for PyMC."""

from typing import Any

import numpy as np
import pymc as pm


def define(data: dict[str, Any]) -> None:
    last = pm.DiscreteUniform("last", 1, data["N"] - 1)
    early = pm.Exponential("early", 0.5)
    late = pm.Exponential("late", 0.5)
    days = np.arange(1, data["N"] + 1)
    pm.Poisson("y", pm.math.switch(last >= days, early, late), observed=data["y"])
