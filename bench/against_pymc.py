"""Checks `export --to pymc` on a folder of cases: log densities first, and then whole posteriors.

Each case is a folder with one model and its data files.
"""

import argparse
import json
import re
import runpy
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench import ROOT, add_mcmcc_option

# PyTensor keeps short constants in single precision.
TOLERANCE = 1e-6
POINT_COUNT = 5
DISAGREE = 3


@dataclass
class Case:
    binary: Path
    model: Path
    data: list[Path]
    work: Path

    def run(self, *words: object, statuses: tuple[int, ...] = (0,)) -> tuple[int, Any]:
        """The exit status of a command, and what it printed as JSON."""
        command = [str(word) for word in (self.binary, *words, "--json")]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        if done.returncode not in statuses:
            errors = [line for line in done.stderr.splitlines() if "error:" in line.lower()]
            raise RuntimeError("\n".join(errors) or f"{words[0]} exited with {done.returncode}")
        return done.returncode, json.loads(done.stdout)

    def fit(self, *options: object, model: Path | None = None) -> tuple[Path, Any]:
        model = model or self.model
        folder = self.work / f"{model.stem}.fit"
        words = ("fit", model, *self.data, "--seed", 1, "--out", folder, "--force", *options)
        return folder, self.run(*words, statuses=(0, DISAGREE))[1]

    def fit_briefly(self) -> Path:
        """Enough of a fit to export."""
        return self.fit("--chains", 1, "--warmup", 5, "--draws", 4, "--max-depth", 4)[0]

    def export(self, fit: Path) -> Path:
        script = self.work / f"{self.model.stem}_pymc.py"
        self.run("export", fit, "--to", "pymc", "--out", script, "--force")
        return script

    def parameters(self) -> list[dict[str, Any]]:
        return list(self.run("check", self.model, *self.data)[1]["parameters"])

    def log_density(self, values: dict[str, Any]) -> float:
        point = self.work / "point.json"
        point.write_text(json.dumps(values))
        lp = self.run("logp", self.model, *self.data, "--at", point)[1]["lp"]
        return -np.inf if lp is None else float(lp)


def case_files(folder: Path) -> tuple[Path, list[Path]] | None:
    """The model and the data in a folder, if it has a model."""
    files = sorted(folder.iterdir())
    models = [path for path in files if path.suffix in (".model", ".stan")]
    data = [x for x in files if x.suffix in (".csv", ".json") and x.name != "expected.json"]
    return (models[0], data) if models else None


def without_compiler() -> Any:
    """A context in which PyTensor's graphs are ready in a fraction of the usual time."""
    import pytensor

    return pytensor.config.change_flags(cxx="", mode="FAST_COMPILE")


def moved(value: Any, random: np.random.Generator, reach: float) -> Any:
    if np.issubdtype(value.dtype, np.integer):
        return value + random.integers(0, 2, value.shape) * (random.random(value.shape) < reach)
    return value + reach * random.normal(size=value.shape)


def log_density_error(case: Case, script: Path, rewrites: str = "fast_compile") -> float:
    """How far the script's differences in log density are from ours, relative to their size."""
    import pytensor

    with without_compiler():
        model = runpy.run_path(str(script))["model"]
        names = [parameter["name"] for parameter in case.parameters()]
        outputs = model.replace_rvs_by_values([model[name] for name in names])
        evaluate = model.compile_fn(
            [*outputs, *model.logp(jacobian=False, sum=False)],
            inputs=model.value_vars,
            on_unused_input="ignore",
            mode=pytensor.compile.Mode("py", rewrites),
        )
        start = model.initial_point(random_seed=1)
    if not all(np.isfinite(value).all() for value in start.values()):
        raise RuntimeError("the script starts on a bound, from which it cannot sample")
    random = np.random.default_rng(1)
    pairs: list[tuple[float, float]] = []
    for reach in np.geomspace(0.7, 0.02, 20 * POINT_COUNT):
        try:
            with np.errstate(all="ignore"):
                results = evaluate({name: moved(x, random, reach) for name, x in start.items()})
        except IndexError:
            continue  # A discrete value that is used as an index was moved out of its range.
        values = results[: len(names)]
        theirs = sum(np.sum(term, dtype=float) for term in results[len(names) :])
        if np.isfinite(theirs):
            point = {name: value.tolist() for name, value in zip(names, values, strict=True)}
            pairs.append((case.log_density(point), float(theirs)))
        if len(pairs) == POINT_COUNT:
            ours, others = np.array(pairs).T
            return float(np.ptp(ours - others) / max(np.ptp(ours), 1))
    raise RuntimeError("the script's log density is not finite near its starting point")


def with_changed_prior(case: Case, summary: Any) -> Path:
    """The model with one prior multiplied by a normal, three posterior deviations to the side."""
    names = [x["name"] for x in case.parameters() if x["role"] == "parameter"]
    column, found = next(
        (column, found)
        for column, found in summary["variables"].items()
        if column.split(".")[0] in names and found["sd"] > 0
    )
    name, *indices = column.split(".")
    element = name + (f"[{', '.join(indices)}]" if indices else "")
    statement = f"{element} ~ normal({found['mean'] + 3 * found['sd']}, {found['sd']});"
    text = case.model.read_text()
    if re.search(r"^model\s*\{", text, re.M):
        text = re.sub(r"^model\s*\{", f"model {{ {statement}", text, count=1, flags=re.M)
    else:
        block = f"\nmodel {{ {statement} }}\n"
        text = re.sub(r"^(?=generated quantities)|\Z", block, text, count=1, flags=re.M)
    changed = case.work / f"changed{case.model.suffix}"
    changed.write_text(text)
    return changed


def compare_posteriors(case: Case, fit: Path, summary: Any, script: Path) -> tuple[bool, str]:
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().splitlines()[-1])
    draws = script.with_suffix(".nc")
    same = case.run("compare", fit, draws, statuses=(0, DISAGREE))[1]
    converged = same["fits"][1]["trusted"]
    other = case.fit(model=with_changed_prior(case, summary))[0]
    status, changed = case.run("compare", other, draws, statuses=(0, DISAGREE))
    is_noticed = status == DISAGREE and not changed["agree"]
    words = "agrees" if same["agree"] else "DIFFERS"
    words += "" if converged else ", but PyMC's run is not trusted"
    words += f"; a changed prior is {'noticed' if is_noticed else 'NOT NOTICED'}"
    return (same["agree"] or not converged) and is_noticed, words


def check(case: Case, samples: bool) -> tuple[bool, str]:
    fit, summary = case.fit() if samples else (case.fit_briefly(), None)
    script = case.export(fit)
    error = log_density_error(case, script)
    if not error < TOLERANCE:
        # In far tails PyMC's formulas are accurate only after the rewrites that sampling applies.
        error = log_density_error(case, script, "fast_run")
    words = f"log density within {error:.0e}"
    if not error < TOLERANCE or not samples:
        return error < TOLERANCE, words
    passes, more = compare_posteriors(case, fit, summary, script)
    return passes, f"{words}; {more}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the cases to check (all)")
    parser.add_argument("--cases", type=Path, default=ROOT / "models", help="their folder (models)")
    add_mcmcc_option(parser)
    parser.add_argument("--no-sampling", action="store_true", help="check only the log densities")
    options = parser.parse_args()
    failures = 0
    for folder in sorted(path for path in options.cases.iterdir() if path.is_dir()):
        files = case_files(folder)
        if not files or (options.names and folder.name not in options.names):
            continue
        with tempfile.TemporaryDirectory() as work:
            case = Case(options.mcmcc, *files, Path(work))
            try:
                passes, words = check(case, not options.no_sampling)
            except RuntimeError as error:
                passes, words = False, str(error)
        failures += not passes
        print(f"{'ok  ' if passes else 'FAIL'} {folder.name:16} {words}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
