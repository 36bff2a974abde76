"""The time of one short call."""

import time
from collections.abc import Callable

# The method and these figures are those of `mcmcc logp --time`, so that the times compare fairly.
BATCH_SECONDS = 0.005
TIMING_SECONDS = 0.1


def nanoseconds_per_call(repeat: Callable[[int], None]) -> float:
    """The average in the fastest batch. Growing the batch to its size is the warm-up."""

    def seconds(count: int) -> float:
        start = time.perf_counter()
        repeat(count)
        return time.perf_counter() - start

    repeat(1)
    end = time.perf_counter() + TIMING_SECONDS
    count = 1
    while seconds(count) < BATCH_SECONDS:
        count *= 2
    best = seconds(count)
    while time.perf_counter() < end:
        best = min(best, seconds(count))
    return best / count * 1e9
