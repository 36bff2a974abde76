"""nutpie ("diagonal", "low-rank") on a Stan program, which it builds with BridgeStan."""

import json
import os
import shutil
import time
from pathlib import Path
from typing import Any
from unittest import mock

import arviz as az
import bridgestan
import nutpie

from bench.build_cache import cached, digest
from bench.workers.protocol import Task, answer, read_task
from bench.workers.traces import sample_with_nutpie, save_trace


def compile_program(program: Path, cache: Path) -> Any:
    """nutpie keeps no builds, so its call to BridgeStan goes through our cache."""
    build = bridgestan.compile_model

    def build_once(source: Path, **options: list[str]) -> Path:
        key = digest(os.environ["BRIDGESTAN"], bridgestan.__version__, options, source.read_bytes())
        path = cache / "bridgestan" / f"{key}.so"
        return cached(path, lambda out: shutil.copy(build(source, **options), out))

    with mock.patch.object(bridgestan, "compile_model", build_once):
        return nutpie.compile_stan_model(filename=program)


def main(task: Task) -> None:
    start = time.perf_counter()
    compiled = compile_program(Path(task.model), Path(task.cache))
    if task.action == "build":
        answer(task)
        return
    compiled = compiled.with_data(seed=task.seed, **json.loads(Path(task.data).read_text()))
    trace, sampling = sample_with_nutpie(task, compiled)
    if task.action == "summary":
        print(az.summary(trace))
    answer(task, sampling=sampling, after_start=time.perf_counter() - start)
    save_trace(task, trace)


if __name__ == "__main__":
    main(read_task())
