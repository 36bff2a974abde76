"""PyMC's own sampler (mode "pymc") and nutpie ("diagonal", "low-rank") on a PyMC model."""

import time
from pathlib import Path
from typing import Any

import arviz as az
import numpy as np
import pymc as pm

from bench.timing import nanoseconds_per_call
from bench.workers import pymc_models
from bench.workers.protocol import Task, answer, read_task, save_draws


def time_gradient(task: Task, model: Any) -> None:
    wrapper = model.logp_dlogp_function(ravel_inputs=True)
    wrapper.set_extra_values({})
    # PyMC's integrator calls the compiled function directly, with input checks off.
    function = wrapper._pytensor_function
    function.trust_input = True
    point = np.array(task.point)

    def repeat(count: int) -> None:
        for _ in range(count):
            function(point)

    answer(task, nanoseconds=nanoseconds_per_call(repeat))


def sample(task: Task, model: Any) -> tuple[Any, float]:
    """Returns the trace, and the seconds of warm-up and sampling without compilation."""
    settings = {"draws": task.draws, "chains": task.chains, "cores": task.cores}
    if task.mode == "pymc":
        trace = pm.sample(
            model=model, nuts_sampler="pymc", random_seed=task.seed, progressbar=False, **settings
        )
        return trace, trace.sample_stats.attrs["sampling_time"]
    import nutpie

    compiled = nutpie.compile_pymc_model(model)
    start = time.perf_counter()
    trace = nutpie.sample(
        compiled,
        seed=task.seed,
        progress_bar=False,
        save_warmup=False,
        low_rank_modified_mass_matrix=task.mode == "low-rank",
        **settings,
    )
    return trace, time.perf_counter() - start


def save_trace(task: Task, trace: Any) -> None:
    names, columns = [], []
    for name, variable in trace.posterior.data_vars.items():
        for index in np.ndindex(variable.shape[2:]):
            names.append(".".join([name, *(str(i + 1) for i in index)]))
            columns.append(variable.values[(slice(None), slice(None), *index)])
    save_draws(task, names, np.stack(columns, axis=-1))


def main() -> None:
    task = read_task()
    start = time.perf_counter()
    model = pymc_models.build(task.model, Path(task.data))
    if task.action == "gradient":
        time_gradient(task, model)
        return
    trace, sampling = sample(task, model)
    print(az.summary(trace, var_names=[variable.name for variable in model.free_RVs]))
    answer(task, sampling=sampling, after_start=time.perf_counter() - start)
    save_trace(task, trace)


if __name__ == "__main__":
    main()
