"""`fit --by` beside a loop over each peer: python -m bench.groups"""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from bench import add_mcmcc_option
from bench.build_cache import default_cache
from bench.process import Runner

MODELS = Path(__file__).parent / "models"
Data = dict[str, Any]


def make_groups(count: int, rows: int) -> list[Data]:
    rng = np.random.default_rng(1)
    groups = []
    for _ in range(count):
        x = rng.normal(size=rows).round(4)
        mean = rng.normal() + rng.normal() * x
        y = rng.random(rows) < 1 / (1 + np.exp(-mean))
        z = rng.normal(mean).round(4)
        groups.append({"N": rows, "x": x.tolist(), "y": y.astype(int).tolist(), "z": z.tolist()})
    return groups


def write_table(path: Path, groups: list[Data]) -> None:
    with path.open("w") as table:
        table.write("group,x,y,z\n")
        for number, data in enumerate(groups):
            for x, y, z in zip(data["x"], data["y"], data["z"], strict=True):
                table.write(f"{number},{x},{y},{z}\n")


def stanli_fitter(program: Path, cores: int) -> Callable[[Data], object]:
    import stanli

    def fit(data: Data) -> object:
        model = stanli.Model(str(program), data, seed=1, fast_math=True)
        return model.sample(chains=4, seed=1, parallel_chains=cores, refresh=0).summary()

    return fit


def nutpie_fitter(program: Path, cores: int) -> Callable[[Data], object]:
    import arviz as az
    import nutpie

    from bench.workers.nutpie_worker import compile_program

    compiled = compile_program(program, default_cache())

    def fit(data: Data) -> object:
        options = {"chains": 4, "cores": cores, "seed": 1, "progress_bar": False}
        return az.summary(nutpie.sample(compiled.with_data(**data), **options))

    return fit


PEERS = {"stanli": stanli_fitter, "nutpie": nutpie_fitter}


def loop_seconds(peer: str, program: Path, groups: list[Data], cores: int) -> float:
    """Leaves out imports, compilation and the first fit."""
    fit = PEERS[peer](program, cores)
    fit(groups[0])
    start = time.perf_counter()
    for data in groups:
        fit(data)
    return time.perf_counter() - start


def peer_seconds(peer: str, program: Path, groups: list[Data], cores: int) -> float:
    """For one group: the quicker of one loop with threads, and a loop on each core."""
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        threaded = pool.submit(loop_seconds, peer, program, groups, cores).result()
        loops = [pool.submit(loop_seconds, peer, program, groups, 1) for _ in range(cores)]
        return min(threaded, max(loop.result() for loop in loops) / cores) / len(groups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_mcmcc_option(parser)
    parser.add_argument("--groups", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument(
        "--peer-groups", type=int, default=20, help="the peers' times are scaled up"
    )
    parser.add_argument("--peers", default=",".join(PEERS))
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    groups = make_groups(options.groups, options.rows)
    for name in ("small_linear", "small_logistic"):
        program = MODELS / f"{name}.stan"
        with tempfile.TemporaryDirectory() as folder:
            write_table(Path(folder, "d.csv"), groups)
            command = [options.mcmcc, "fit", program, "d.csv", "--by", "group", "--json"]
            own = Runner(600).run(
                [*command, "--seed", 1], Path(folder), {"XDG_CACHE_HOME": folder}, (0, 3)
            )
        result = json.loads(own.output)
        least = [min(v["ess_bulk"] for v in g["variables"].values()) for g in result["groups"]]
        print(f"{name}: mcmcc {own.seconds:.2f} s, {result['counts']}", end="")
        print(f", median least ESS {statistics.median(least):.0f}")
        for peer in filter(None, options.peers.split(",")):
            seconds = len(groups) * peer_seconds(
                peer, program, groups[: options.peer_groups], cores
            )
            print(f"  {peer} {seconds:.1f} s: {seconds / own.seconds:.1f} times as long")


if __name__ == "__main__":
    main()
