"""Which posteriors a run takes, and how it shares them among processes."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from multiprocessing import get_context
from typing import TypeVar

from bench.posteriors.catalogue import FAMILIES, family_of

T = TypeVar("T")


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument("--first", type=int, default=0, help="the first posterior's number (0)")
    parser.add_argument("--count", type=int, default=2000, help="how many posteriors (2000)")
    parser.add_argument(
        "--families", nargs="+", choices=FAMILIES, metavar="NAME", help=", ".join(FAMILIES)
    )
    cores = len(os.sched_getaffinity(0))
    parser.add_argument("--jobs", type=int, default=cores, help="processes (one for each core)")


def for_each_posterior(work: Callable[[int], T], options: Namespace) -> Iterator[T]:
    numbers = (n for n in count(options.first) if family_of(n) in (options.families or FAMILIES))
    # BLAS reads this as it loads, so the workers are fresh processes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        yield from pool.map(work, islice(numbers, options.count))
