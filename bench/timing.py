"""The time of one short call."""

import ctypes
import time
from collections.abc import Callable

# The method and these lengths are those of `mcmcc logp --time`, so that the times compare fairly.
BATCH_SECONDS = 0.005
TIMING_SECONDS = 0.1
LEAST_BATCHES = 8


def processor_clock(process_id: int) -> Callable[[], float]:
    """Another process's own time, which leaves out the wait for it to be woken and to reply."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(process_id, ctypes.byref(clock)) != 0:
        raise ProcessLookupError("the process has ended")
    return lambda: time.clock_gettime(clock.value)


def nanoseconds_per_call(
    repeat: Callable[[int], None], clock: Callable[[], float] = time.perf_counter
) -> float:
    """The average in the fastest batch. Growing the batch to its size is the warm-up."""

    def seconds(count: int) -> float:
        start = clock()
        repeat(count)
        return clock() - start

    repeat(1)
    end = clock() + TIMING_SECONDS
    count = 1
    batches: list[float] = []
    while len(batches) < LEAST_BATCHES or clock() < end:
        batches.append(seconds(count))
        # A short batch shows that the earlier ones were long only because they were held up.
        if batches[-1] < BATCH_SECONDS:
            count *= 2
            batches.clear()
    return min(batches) / count * 1e9
