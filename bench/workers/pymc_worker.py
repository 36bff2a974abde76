"""PyMC's samplers (modes "pymc", "metropolis") and nutpie ("diagonal", "low-rank") on a model."""

import json
import runpy
import time
from pathlib import Path
from typing import Any

import arviz as az
import numpy as np
import pymc as pm

from bench.timing import nanoseconds_per_call
from bench.workers.protocol import Task, answer, read_task
from bench.workers.traces import sample_with_nutpie, save_trace


def build(task: Task) -> Any:
    data = {key: np.array(value) for key, value in json.loads(Path(task.data).read_text()).items()}
    with pm.Model() as model:
        runpy.run_path(task.model)["define"](data)
    return model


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
    if task.mode not in ("pymc", "metropolis"):
        import nutpie

        return sample_with_nutpie(task, nutpie.compile_pymc_model(model))
    # PyMC compiles within this call, so the sampling limit cannot be applied to it.
    settings = {"draws": task.draws, "chains": task.chains, "cores": task.cores}
    if task.mode == "metropolis":
        with model:
            settings["step"] = pm.Metropolis()
    trace = pm.sample(
        model=model, nuts_sampler="pymc", random_seed=task.seed, progressbar=False, **settings
    )
    return trace, trace.sample_stats.attrs["sampling_time"]


def main() -> None:
    task = read_task()
    start = time.perf_counter()
    model = build(task)
    if task.action == "gradient":
        time_gradient(task, model)
        return
    trace, sampling = sample(task, model)
    if task.action == "summary":
        print(az.summary(trace, var_names=[variable.name for variable in model.free_RVs]))
    answer(task, sampling=sampling, after_start=time.perf_counter() - start)
    save_trace(task, trace)


if __name__ == "__main__":
    main()
