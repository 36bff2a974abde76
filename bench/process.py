"""Running a tool's commands, with a clock and a time limit."""

import math
import os
import resource
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = Sequence[object]
# Idle threads of BLAS and OpenMP would add processor time.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Unmeasured(Exception):
    """A figure that could not be had. The message says why."""


class Stopped(Unmeasured):
    """Warm-up and sampling were still going at their time limit."""


@dataclass
class Outcome:
    seconds: float
    output: str
    processor_seconds: float  # Of the command, and of the children that it waited for.
    status: int


def seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextmanager
def started(command: Command, limit: float, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """Ends the command and its children at the time limit, or on the way out."""
    words = [str(word) for word in command]
    options |= dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(words, text=True, start_new_session=True, **options) as process:

        def end() -> None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        timer = threading.Timer(limit, end)
        timer.start()
        try:
            yield process
        finally:
            timer.cancel()
            end()


class Runner:
    """With watches_memory, keeps the peak resident size of the largest process that it has run.

    GNU time does that, since a child of this process would inherit Python's own peak. It adds to
    the time of a short command, so timed runs go without it.
    """

    def __init__(self, limit: float, watches_memory: bool = False) -> None:
        self.limit = limit
        self.watches_memory = watches_memory
        self.peak_megabytes = 0.0

    def run(
        self,
        command: Command,
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
        statuses: Sequence[int] = (0,),
        sampling_limit: float | None = None,
    ) -> Outcome:
        """A command that only samples is given sampling_limit, in processor seconds. A worker sets
        a timer instead."""
        with tempfile.NamedTemporaryFile("r") as peak:
            if self.watches_memory:
                command = ["time", "--quiet", "--format=%M", f"--output={peak.name}", *command]
            variables = {**os.environ, **(environment or {})}
            start, used = time.perf_counter(), seconds_of_children()
            with started(command, self.limit, cwd=folder, env=variables) as process:
                if sampling_limit is not None:
                    # The kernel counts whole seconds, so a shorter limit is judged afterwards.
                    most = max(math.ceil(sampling_limit), 1)
                    resource.prlimit(process.pid, resource.RLIMIT_CPU, (most, most + 1))
                output, errors = process.communicate()
                seconds = time.perf_counter() - start
            used = seconds_of_children() - used
            is_late = sampling_limit is not None and used >= sampling_limit
            if is_late or -process.returncode in (signal.SIGPROF, signal.SIGXCPU):
                raise Stopped("sampling was stopped at the time limit")
            if seconds >= self.limit:
                raise Unmeasured(f"over {self.limit:g} s")
            if process.returncode not in statuses:
                last_words = " ".join((errors or output).split())[-300:]
                raise Unmeasured(f"exit {process.returncode}: {last_words}")
            self.peak_megabytes = max(self.peak_megabytes, float(peak.read() or 0) * 1024 / 1e6)
        return Outcome(seconds, output, used, process.returncode)
