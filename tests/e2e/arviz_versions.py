"""What ArviZ 0.23 and ArviZ 1 spell or compute differently, in one form for the tests."""

import arviz
import numpy as np
import xarray as xr
from inference_data import dataset
from scipy import special

IS_OLD = arviz.__version__.startswith("0.")
# ArviZ 1 smooths the weights of power scaling over a tail of another length.
SENSITIVITY_TOLERANCE = 1e-4 if IS_OLD else 5e-3

if IS_OLD:
    # Its compiled paths are slow to start, and one of them fails with recent NumPy.
    arviz.Numba.disable_numba()


def from_groups(**groups):
    """Each group is a Dataset, or the variables for one."""
    made = {name: x if isinstance(x, xr.Dataset) else dataset(x) for name, x in groups.items()}
    return arviz.InferenceData(**made) if IS_OLD else xr.DataTree.from_dict(made)


def groups(data):
    return set(data.groups() if IS_OLD else data.children)


def bfmi(energy):
    found = arviz.bfmi(from_groups(sample_stats={"energy": energy}))
    return found if IS_OLD else found["energy"].values


def loo_pit(data, name):
    return np.asarray(arviz.loo_pit(data, y=name) if IS_OLD else arviz.loo_pit(data)[name])


def sensitivity(data, component, priors=None):
    """For each scalar variable, with only the priors that are named scaled, or else all."""
    if IS_OLD:
        found = arviz.psens(data, component=component, component_var_names=priors)
    else:
        found = arviz.psense(data, group=component, group_var_names=priors)
    return {name: float(x) for name, x in found.data_vars.items() if x.ndim == 0}


def loo(data):
    """The elpd, its standard error and p_loo, and then each row's elpd and Pareto k."""
    if IS_OLD:
        found = arviz.loo(data, pointwise=True)
        return [found.elpd_loo, found.se, found.p_loo], found.loo_i.values, found.pareto_k.values
    # ArviZ 1 rounds the tail's length down, and keeps ties with the cutoff in the tail. It is given
    # the efficiency at which it takes the tail that ArviZ 0.23 does.
    (logs,) = (x.values for x in data.log_likelihood.data_vars.values())
    chains, count = len(logs), len(logs) * logs.shape[1]
    sizes = arviz.ess(data, method="mean").data_vars.values()
    efficiency = np.hstack([x.values.ravel() for x in sizes]).mean() / count if chains > 1 else 1
    ratios = np.sort(-logs.reshape(count, -1), axis=0)
    longest = int(np.ceil(min(count / 5, 3 * np.sqrt(count / efficiency))))
    lengths = (ratios > ratios[-longest - 1]).sum(axis=0)
    rows, k = np.empty((2, len(lengths)))
    for length in set(lengths):
        found = arviz.loo(data, pointwise=True, reff=9 * count / (length + 0.5) ** 2)
        chosen = lengths == length
        rows[chosen], k[chosen] = found.elpd_i.values[chosen], found.pareto_k.values[chosen]
    fitted = special.logsumexp(-ratios, axis=0, b=1 / count)
    return [rows.sum(), np.sqrt(len(rows) * rows.var()), (fitted - rows).sum()], rows, k
