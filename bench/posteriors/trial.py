"""Fits generated posteriors with the command, and judges the trusted fits."""

import json
import resource
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from bench.posteriors.catalogue import Posterior, family_of, generate
from bench.posteriors.judging import Score, judge, misses
from bench.process import Runner, Stopped, Unmeasured
from bench.scoring import read_stan_csv


@dataclass
class Trial:
    number: int
    description: str
    end: Literal["right", "wrong", "untrusted", "refused", "timed out", "unsolved"]
    verdict: str
    seconds: float
    gradients: int | None = None
    scores: list[Score] = field(default_factory=list)

    @property
    def family(self) -> str:
        return family_of(self.number)

    @property
    def is_trusted(self) -> bool:
        return self.end in ("right", "wrong")

    def __str__(self) -> str:
        missed = "".join(f" But {score}." for score in misses(self.scores)[:2])
        return (
            f"{self.number} {self.end}: {self.family} ({self.description}). {self.verdict}{missed}"
        )


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def write_files(posterior: Posterior, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    files = posterior.program.files()
    for name, content in files.items():
        (folder / name).write_text(content)
    return [folder / name for name in files]


@dataclass
class Trials:
    mcmcc: Path
    options: Sequence[str] = ()
    timeout: float = 120
    keep: Path | None = None
    cache: Path | None = None

    def run(self, number: int) -> Trial:
        """The seed is the posterior's number, unless the options give one."""
        posterior = generate(number)
        description = posterior.program.description()
        try:
            answers = posterior.answers(self.cache)
        except ArithmeticError as error:
            return Trial(number, description, "unsolved", f"No exact answer: {error}.", 0)
        if self.keep:
            write_files(posterior, self.keep / str(number))
            record = {label: answer._asdict() for label, answer in answers.items()}
            (self.keep / str(number) / "answer.json").write_text(json.dumps(record, indent=1))
        defaults = {"--seed": number, "--threads": 1, "--csv": "always"}
        options = [x for pair in defaults.items() if pair[0] not in self.options for x in pair]
        with tempfile.TemporaryDirectory() as scratch:
            fit = Path(scratch, "fit")
            files = write_files(posterior, Path(scratch))
            command = [self.mcmcc, "fit", *files, "--out", fit, "--json", *options, *self.options]
            start = children_seconds()
            try:
                outcome = Runner(self.timeout).run(
                    command, None, {"XDG_CACHE_HOME": scratch}, (0, 3), self.timeout
                )
            except Unmeasured as error:
                seconds = children_seconds() - start
                if isinstance(error, Stopped):
                    return Trial(number, description, "timed out", "", seconds)
                return Trial(number, description, "refused", str(error), seconds)
            result = json.loads(outcome.output)
            trial = Trial(
                number, description, "untrusted", result["verdict"], children_seconds() - start
            )
            trial.gradients = result["gradient_evaluations"]
            if not result["trusted"]:
                return trial
            names = {label: label.removeprefix("log ") for label in answers}
            saved = read_stan_csv(sorted(fit.glob("chain-*.csv")), list(names.values()))
        with np.errstate(divide="ignore"):
            draws = {
                x: saved[name] if x == name else np.log(saved[name]) for x, name in names.items()
            }
        trial.scores = judge(draws, answers)
        trial.end = "wrong" if misses(trial.scores) else "right"
        return trial
