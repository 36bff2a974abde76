"""The time of one short call."""

import time
from collections.abc import Callable

# The method and these lengths are those of `mcmcc logp --time`, so that the times compare fairly.
BATCH_SECONDS = 0.005
TIMING_SECONDS = 0.1
LEAST_BATCHES = 8


def nanoseconds_per_call(repeat: Callable[[int], None]) -> float:
    """The average in the fastest batch. Growing the batch to its size is the warm-up."""

    def seconds(count: int) -> float:
        start = time.perf_counter()
        repeat(count)
        return time.perf_counter() - start

    repeat(1)
    end = time.perf_counter() + TIMING_SECONDS
    count = 1
    batches: list[float] = []
    while len(batches) < LEAST_BATCHES or time.perf_counter() < end:
        batches.append(seconds(count))
        # A short batch shows that the earlier ones were long only because they were held up.
        if batches[-1] < BATCH_SECONDS:
            count *= 2
            batches.clear()
    return min(batches) / count * 1e9
