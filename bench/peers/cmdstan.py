"""CmdStan: one process a chain, and then stansummary."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.peers.base import CHAINS, Fit, Peer, Trial
from bench.peers.cmdstan_build import GRADIENT_MAIN, Toolchain
from bench.process import Unmeasured, seconds_of_children, started
from bench.scoring import read_stan_csv
from bench.timing import nanoseconds_per_call, processor_clock


@dataclass
class CmdStan(Peer):
    tools: Toolchain

    def absence(self) -> str | None:
        found = (self.tools.home / "bin/stanc").exists()
        return None if found else "install conda-forge's cmdstan; set $CMDSTAN, or give --cmdstan"

    def gradient_nanoseconds(self, trial: Trial) -> float:
        problem = trial.problem
        timer = self.tools.executable(problem.program, self.tools.main_object(GRADIENT_MAIN))
        with started([timer, problem.data(), *problem.point], trial.runner.limit) as process:

            def repeat(count: int) -> None:
                assert process.stdin and process.stdout and process.stderr
                print(count, file=process.stdin, flush=True)
                if not process.stdout.readline():
                    raise Unmeasured(process.stderr.read().strip() or "the gradient did not end")

            return nanoseconds_per_call(repeat, processor_clock(process.pid))

    def prepare(self, trial: Trial) -> None:
        self.tools.precompile_header()
        self.tools.executable(trial.problem.program, self.tools.sampler_main())

    def build(self, trial: Trial, from_source: bool) -> Path:
        program, main = trial.problem.program, self.tools.sampler_main()
        if not from_source:
            return self.tools.executable(program, main)
        model, sampler = trial.folder / "model.o", trial.folder / "sampler"
        self.tools.compile_model(program, model)
        self.tools.link(model, main, sampler)
        return sampler

    def fit(self, trial: Trial, from_source: bool) -> Fit:
        data = trial.problem.data()
        start = time.perf_counter()
        sampler = self.build(trial, from_source)
        built = seconds_of_children()

        def run_chain(chain: int) -> Path:
            path = trial.folder / f"chain-{chain}.csv"
            command = [sampler, f"id={chain}", "sample", f"num_samples={trial.draws}"]
            command += ["data", f"file={data}", "random", f"seed={trial.seed}"]
            command += ["output", f"file={path}", "refresh=0"]
            left = built + trial.sampling_limit - seconds_of_children()
            trial.runner.run(command, trial.folder, sampling_limit=left)
            return path

        with ThreadPoolExecutor(trial.cores) as pool:
            paths = list(pool.map(run_chain, range(1, CHAINS + 1)))
        sampling = seconds_of_children() - built
        if from_source:
            trial.runner.run([self.tools.home / "bin/stansummary", *paths])
        seconds = time.perf_counter() - start
        return Fit(seconds, seconds, sampling, partial(read_stan_csv, paths, trial.variables))
