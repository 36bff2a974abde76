"""The time of one short call."""

import statistics
import time
from collections.abc import Callable

BATCH_SECONDS = 0.04
BATCHES = 5


def nanoseconds_per_call(repeat: Callable[[int], None]) -> float:
    """The median over several batches. Growing the batch to its size is the warm-up."""

    def seconds(count: int) -> float:
        start = time.perf_counter()
        repeat(count)
        return time.perf_counter() - start

    repeat(1)
    count = 1
    while seconds(count) < BATCH_SECONDS:
        count *= 2
    return statistics.median(seconds(count) for _ in range(BATCHES)) / count * 1e9
