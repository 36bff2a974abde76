"""What a gradient costs in one process and sharded over ranks: python -m bench.ranks"""

import argparse
import json
import shlex
import tempfile
from pathlib import Path

import numpy as np

from bench import add_mcmcc_option
from bench.process import Runner

PREDICTORS = 10
MODEL = """
data { column matrix X from "x*"; column int y; }
priors { b[cols(X)] ~ normal(0, 1); }
likelihood { y ~ bernoulli_logit(X * b); }
"""
# The parameters lengthen the messages, and add next to no arithmetic.
IDLE_MODEL = """
data {{ column int y; }}
parameters {{ real a; vector[{extra}] unused; }}
model {{ y ~ bernoulli_logit(a); }}
"""


def microseconds(options: argparse.Namespace, model: str, rows: int, size: int) -> list[float]:
    """Of one gradient: alone, and then sharded."""
    rng = np.random.default_rng(1)
    cells = np.column_stack([rng.normal(size=(rows, PREDICTORS)), rng.integers(2, size=rows)])
    header = ",".join([*(f"x{k}" for k in range(PREDICTORS)), "y"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savetxt(folder / "d.csv", cells, "%.4g", ",", header=header, comments="")
        (folder / "m.model").write_text(model)
        (folder / "point.json").write_text(json.dumps([0.1] * size))
        alone = [
            options.mcmcc,
            "logp",
            "m.model",
            "d.csv",
            "--at",
            "point.json",
            "--time",
        ]
        commands = [alone, [*shlex.split(options.launcher), *alone, "--shard"]]
        outputs = [Runner(300).run(command, folder).output for command in commands]
    return [json.loads(output)["ns_per_gradient"] / 1000 for output in outputs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_mcmcc_option(parser)
    parser.add_argument("--launcher", default="mpirun -n 2")
    options = parser.parse_args()
    for rows in (300, 3_000, 30_000, 300_000):
        alone, sharded = microseconds(options, MODEL, rows, PREDICTORS)
        print(f"{rows:,} rows: {alone:.1f} us alone, {sharded:.1f} us sharded")
    for size in (10, 1_000, 100_000):
        alone, sharded = microseconds(options, IDLE_MODEL.format(extra=size - 1), 16, size)
        print(f"{size:,} parameters: messages add {sharded - alone:.1f} us")


if __name__ == "__main__":
    main()
