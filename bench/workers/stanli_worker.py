"""stanli, in its "default" or "fast" mode."""

import ctypes
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
import stanli

from bench.timing import nanoseconds_per_call
from bench.workers.protocol import Task, answer, read_task, sampling_limit, save_draws

OTHER_PROGRAM = "parameters { real x; } model { x ~ normal(0, 1); }"


def time_gradient(task: Task, model: Any) -> None:
    library = Path(task.folder) / "repeat.so"
    source = Path(__file__).with_name("repeat.c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
    loop = ctypes.CDLL(str(library)).repeat
    loop.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_long]
    function = ctypes.cast(stanli._lib.stanli_grad, ctypes.c_void_p)
    point = np.array(task.point, dtype=np.float64)
    _, gradient = model.log_prob_grad(point)

    def repeat(count: int) -> None:
        if loop(function, model._m, point.ctypes.data, gradient.ctypes.data, count) != 0:
            raise RuntimeError("the gradient failed")

    answer(task, nanoseconds=nanoseconds_per_call(repeat))


def main() -> None:
    task = read_task()
    is_fast = task.mode == "fast"
    if task.action != "gradient":
        # A process that is already started has paid for stanli's first use, on another program.
        other = stanli.Model(stan_code=OTHER_PROGRAM, fast_math=is_fast)
        other.sample(warmup=10, samples=10, parallel_chains=task.cores, refresh=0).summary()
    start = time.perf_counter()
    model = stanli.Model(task.model, Path(task.data), seed=task.seed, fast_math=is_fast)
    if task.action == "gradient":
        time_gradient(task, model)
        return
    compiled = time.process_time()
    with sampling_limit(task):
        fit = model.sample(
            chains=task.chains,
            samples=task.draws,
            seed=task.seed,
            parallel_chains=task.cores,
            refresh=0,
        )
    sampling = time.process_time() - compiled
    if task.action == "summary":
        print(fit.summary())
    answer(task, sampling=sampling, after_start=time.perf_counter() - start)
    dotted = str.maketrans("[,", "..", "] ")
    names = (name.translate(dotted) for name in fit.names)
    save_draws(task, dict(zip(names, np.moveaxis(fit.draws(), -1, 0), strict=True)))


if __name__ == "__main__":
    main()
