"""stanli, in its "default" or "fast" mode."""

import ctypes
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
import stanli

from bench.timing import nanoseconds_per_call
from bench.workers.protocol import Task, answer, read_task, save_draws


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
    start = time.perf_counter()
    model = stanli.Model(task.model, Path(task.data), seed=task.seed, fast_math=task.mode == "fast")
    if task.action == "gradient":
        time_gradient(task, model)
        return
    compiled = time.perf_counter()
    fit = model.sample(
        chains=task.chains,
        samples=task.draws,
        seed=task.seed,
        parallel_chains=task.cores,
        refresh=0,
    )
    sampling = time.perf_counter() - compiled
    print(fit.summary())
    answer(task, sampling=sampling, after_start=time.perf_counter() - start)
    dotted = str.maketrans("[,", "..", "] ")
    save_draws(task, [name.translate(dotted) for name in fit.names], fit.draws())


if __name__ == "__main__":
    main()
