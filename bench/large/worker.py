"""Runs plans with a peer that is a Python package: worker TOOL TASK FOLDER."""

import json
import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.catalogue import MODELS
from bench.large.peers import PROBE_DEPTH, PROBE_STEP, Plan
from bench.large.tables import Table
from bench.problem import Array

# Gives the leapfrog steps, and the draws by chain, draw and variable.
Sample = Callable[[Plan], tuple[float, Array]]

# nutpie always adapts, so even a probe needs enough warm-up to find a step.
NUTPIE_PROBE_WARMUP = 12


def with_nutpie(compiled: Any) -> Sample:
    import nutpie

    def sample(plan: Plan) -> tuple[float, Array]:
        probe = {"tune": NUTPIE_PROBE_WARMUP, "maxdepth": PROBE_DEPTH, "target_accept": 0.99}
        trace = nutpie.sample(
            compiled,
            draws=plan.draws,
            chains=plan.chains,
            cores=plan.cores,
            seed=1,
            progress_bar=False,
            **(probe if plan.is_probe else {}),
        )
        steps = trace.sample_stats["n_steps"].sum() + trace.warmup_sample_stats["n_steps"].sum()
        return float(steps), np.dstack([trace.posterior[name] for name in ("alpha", "beta")])

    return sample


def nutpie_on_pymc(table: Table) -> Sample:
    import nutpie
    import pymc as pm

    with pm.Model() as model:
        runpy.run_path(str(MODELS / "logistic.py"))["define"](table.data())
    return with_nutpie(nutpie.compile_pymc_model(model))


def nutpie_on_stan(table: Table) -> Sample:
    from bench.workers.nutpie_worker import compile_program

    compiled = compile_program(MODELS / "logistic_glm.stan", table.cache)
    return with_nutpie(compiled.with_data(seed=1, **table.data()))


def stanli_fast(table: Table) -> Sample:
    import stanli

    model = stanli.Model(str(MODELS / "logistic_glm.stan"), table.json(), fast_math=True)

    def sample(plan: Plan) -> tuple[float, Array]:
        probe = {
            "warmup": 0,
            "adapt_engaged": False,
            "step_size": PROBE_STEP,
            "max_depth": PROBE_DEPTH,
        }
        fit = model.sample(
            chains=plan.chains,
            samples=plan.draws,
            parallel_chains=plan.cores,
            save_warmup=True,
            refresh=0,
            **(probe if plan.is_probe else {}),
        )
        steps = fit.sampler_stats[..., stanli.SAMPLER_COLUMNS.index("n_leapfrog__")].sum()
        return float(steps), fit.draws()[:, -plan.draws :]

    return sample


TOOLS = {"nutpie-pymc": nutpie_on_pymc, "nutpie-stan": nutpie_on_stan, "stanli-fast": stanli_fast}


def main() -> None:
    tool, task, folder = sys.argv[1], json.loads(sys.argv[2]), Path(sys.argv[3])
    sample = TOOLS[tool](Table(task["rows"], Path(task["cache"])))
    # The first call also pays for imports and for whatever is compiled late.
    sample(Plan(1, 1, 1, is_probe=True))
    for number, plan in enumerate(task["plans"]):
        start = time.process_time()
        gradients, draws = sample(Plan(**plan))
        seconds = time.process_time() - start
        np.savez(folder / f"{number}.npz", seconds=seconds, gradients=gradients, draws=draws)


if __name__ == "__main__":
    main()
