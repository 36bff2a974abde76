"""What the workers that return ArviZ's InferenceData have in common."""

import time
from typing import Any

import numpy as np

from bench.workers.protocol import Task, sampling_limit, save_draws


def sample_with_nutpie(task: Task, compiled: Any) -> tuple[Any, float]:
    """Returns the trace, and the processor seconds of warm-up and sampling."""
    import nutpie

    if task.action == "sample":
        # The first call imports what it needs, which is no part of sampling.
        nutpie.sample(compiled, draws=1, tune=1, chains=1, maxdepth=1, progress_bar=False)
    start = time.process_time()
    with sampling_limit(task):
        trace = nutpie.sample(
            compiled,
            draws=task.draws,
            chains=task.chains,
            cores=task.cores,
            seed=task.seed,
            progress_bar=False,
            save_warmup=False,
            low_rank_modified_mass_matrix=task.mode == "low-rank",
        )
    return trace, time.process_time() - start


def save_trace(task: Task, trace: Any) -> None:
    def column(name: str) -> Any:
        variable, *index = name.split(".")
        return trace.posterior[variable].values[(..., *(int(i) - 1 for i in index))]

    save_draws(task, {name: np.asarray(column(name), dtype=float) for name in task.variables})
