"""A check for each command, which compares it on one random model with the model's meaning.

Densities and expected values are compared to rounding error. Random draws are turned into numbers
of known distribution, and their means must be within LIMIT standard errors.
"""

import itertools
import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from bench.against_pymc import TOLERANCE, Case, log_density_error
from tests.e2e.conftest import BINARY, Command, launcher
from tests.random_models.generator import DISCRETE_VALUES, Model, generate, make_rows
from tests.random_models.meaning import Values, evaluate

# Chance exceeds this once in 26 million tests.
LIMIT = 5.5
BRIEFLY = ["--chains", 1, "--warmup", 10, "--draws", 40, "--max-depth", 3, "--sampler", "nuts"]
HAS_MPI = bool(shutil.which("mpirun")) and (BINARY.parent / "mcmcc-mpi.so").exists()


class Refused(Exception):
    """The command refused a model that it is allowed to refuse."""


def assert_close(found: Any, expected: Any, what: str) -> None:
    """NaN stands for a row with no prediction."""
    found = np.array(found, dtype=float)
    expected = np.broadcast_to(expected, found.shape)
    np.testing.assert_allclose(found, expected, 1e-7, 1e-8, err_msg=what)


def assert_independent_uniforms(shares: Any, what: str) -> None:
    """Takes a row for each draw. Tests each column, and then the columns together."""
    shares = shares[:, ~np.isnan(shares).all(axis=0)]
    scores = special.ndtri(np.clip(shares, 1e-12, 1 - 1e-12))
    moments = np.stack([scores, (scores**2 - 1) / np.sqrt(2)])
    pairs = (scores.T @ scores)[np.triu_indices(scores.shape[1], 1)] / np.sqrt(len(scores))
    errors = {
        "a column's mean or spread": moments.sum(axis=1) / np.sqrt(len(scores)),
        "the pooled mean or spread": moments.sum(axis=(1, 2)) / np.sqrt(max(scores.size, 1)),
        "a correlation": pairs,
    }
    for name, error in errors.items():
        worst = np.abs(error).max(initial=0)
        assert worst < LIMIT, f"{what}: {name} is off by {worst:.1f} standard errors"


class Trial:
    """One model, in a folder of its own."""

    def __init__(self, mcmcc: Command, model: Model):
        self.mcmcc, self.model = mcmcc, model
        self.random = np.random.default_rng(model.seed)
        self.path = mcmcc.write(f"m.{model.dialect}", model.text)
        self.data = self.write("d", model.data)

    def write(self, name: str, rows: Values, is_alone: bool = False) -> list[Path]:
        """The table, and a file of the levels' data unless the table is to stand alone."""

        def cell(column: str, value: float) -> str:
            if np.isnan(value):
                return ""
            if column in "gh":
                return column * (self.model.dialect == "model") + str(int(value) + 1)
            return f"{value:g}"

        def table(path: str, columns: Values) -> Path:
            cells = zip(*([cell(key, x) for x in columns[key]] for key in columns), strict=True)
            return self.mcmcc.write(path, "".join(",".join(x) + "\n" for x in [columns, *cells]))

        rain = rows["rain"]
        columns = {key: x for key, x in rows.items() if key != "rain"}
        if is_alone and self.model.dialect == "model":
            columns["rain"] = rain[rows["g"]]
        main = table(f"{name}.csv", columns)
        if is_alone:
            return [main]
        if self.model.dialect == "model":
            return [main, table(f"{name}-levels.csv", {"g": range(len(rain)), "rain": rain})]
        sizes = {"G": len(rain), "H": 2, "rain": rain.tolist()}
        return [main, self.mcmcc.write(f"{name}-levels.json", sizes)]

    def run(self, *words: object, mark: str = "", **options: Any) -> Any:
        """A command's JSON. It may refuse the model only if that has the mark."""
        done = self.mcmcc(*words, "--json", status=None, **options)
        if done.returncode == 1 and set(mark.split()) & self.model.marks:
            raise Refused
        self.messages = done.stderr
        error = done.stderr[max(done.stderr.find("error:"), 0) :]
        assert done.returncode in (0, 3), f"{words[0]} exited with {done.returncode}: {error}"
        return json.loads(done.stdout)

    def draws(self, folder: str) -> dict[str, Any]:
        """Each variable of a fit folder, with the draws first."""
        columns = {name: np.ravel(chains) for name, chains in self.mcmcc.draws(folder).items()}
        result = {}
        for name in ["lp__", *self.model.priors, *self.model.outcomes]:
            found = [x for key, x in columns.items() if key.split(".")[0] == name]
            if found:
                shape = self.model.shape(name) if name in self.model.priors else [-1]
                result[name] = np.transpose(found).reshape(len(found[0]), *shape, order="F")
        return result

    def fit(self, *options: object) -> dict[str, Any]:
        words = ["fit", self.path, *self.data, "--seed", self.model.seed, "--threads", 1]
        # The engines give the same bits, and the C compiler would take most of the time.
        words += ["--engine", "evaluator"]
        self.run(*words, "--out", "m.fit", "--force", *(options or BRIEFLY))
        return {name: x for name, x in self.draws("m.fit").items() if name in self.model.priors}

    def from_prior(self, name: str, values: Values, count: int) -> Any:
        shape = self.model.shape(name, values)
        shares = self.random.random((count, np.prod(shape)))
        return self.model.prior(name, values).quantile(shares).reshape(count, *shape)

    def point(self) -> dict[str, Any]:
        """Writes a draw from the prior as point.json."""
        point: dict[str, Any] = {}
        for name in self.model.priors:
            point[name] = self.from_prior(name, self.model.data | point, 1)
        lists = {
            name: x.astype(int if name in DISCRETE_VALUES else float).squeeze().tolist()
            for name, x in point.items()
        }
        self.mcmcc.write("point.json", lists)
        return point

    def logp(self, data: list[Path], *words: object, **options: Any) -> Any:
        return self.run("logp", self.path, *data, "--at", "point.json", *words, **options)

    def predict(self, *words: object, mark: str) -> dict[str, Any]:
        found = self.run("predict", "m.fit", *words, "--draws", mark=mark)["outcomes"]
        own = [y for y in found if self.model.reads_itself(y)]
        assert not own, f"{own} was predicted from its own value"
        is_whole = found.keys() == self.model.outcomes.keys()
        assert is_whole or "predict" in self.model.marks or "--outcome" in words
        return {name: np.array(x["draws"], dtype=float).T for name, x in found.items()}


def check_logp(trial: Trial) -> None:
    """Shows that the meaning, on which every other check rests, is the model's."""
    expected = trial.model.log_density(trial.point())
    assert_close(trial.logp(trial.data)["lp"], expected[0], "the log density")


def compare_predictions(
    trial: Trial, values: Values, fitted: Values, *words: object, mark: str
) -> None:
    expected = trial.predict(*words, "--expected", mark=mark)
    drawn = trial.predict(*words, mark=mark)
    shares = []
    for name in expected:
        law = evaluate(trial.model.outcomes[name], values, fitted)
        assert_close(expected[name], law.mean(), f"the expected {name}")
        shares.append(law.uniform(drawn[name], trial.random))
    assert_independent_uniforms(np.hstack(shares), "predictions")


def fit_with_many_draws(trial: Trial) -> dict[str, Any]:
    return trial.model.data | trial.fit(*BRIEFLY[:4], "--draws", 300, *BRIEFLY[6:])


def check_predict(trial: Trial) -> None:
    """The fitted rows, some of which have blank outcomes."""
    fitted = fit_with_many_draws(trial)
    compare_predictions(trial, fitted, fitted, mark="predict")


def compare_new_rows(trial: Trial, new_level_count: int) -> None:
    model, fitted = trial.model, fit_with_many_draws(trial)
    rain = np.append(model.data["rain"], [0.5, -0.9][:new_level_count])
    # As many rows as were fitted would hide a mix-up of the two tables from any check of sizes.
    rows = make_rows(model, trial.random.choice([1, 4, model.row_count]), rain, trial.random)
    rows["g"][:new_level_count] = range(len(rain) - new_level_count, len(rain))[: len(rows["g"])]
    unknown = [x for x in model.priors if x in "ez" or new_level_count and x in ("u", "c", "on")]
    hidden = ["y2"] if "chained" in model.marks else model.outcomes
    words = trial.write("new", {k: x for k, x in rows.items() if k not in hidden}, is_alone=True)
    words += ["--new-levels"] * bool(new_level_count)
    mark = "new levels" if new_level_count else "new"
    # A summary of coupled rows, or an outcome that is left out, does not couple the predictions.
    if "coupled" in model.marks and not {"summary", "predict"} & model.marks:
        trial.predict(*words, mark=mark)
        raise AssertionError("new rows were predicted, though the rows are coupled")
    if not unknown:
        return compare_predictions(trial, fitted | rows, fitted, *words, mark=mark)
    # Where y1 is a measurement of the unknowns, y2 is for check_measured.
    if "y1" not in hidden and set(unknown) & set(re.findall(r"\w+", model.outcomes["y1"])):
        words += ["--outcome", "y1"]
    # Each expected value is now random, so it is ranked among others that are made here.
    found = trial.predict(*words, "--expected", mark=mark)
    for name in found:
        others = []
        for _ in range(19):
            values = fitted | rows
            for parameter in unknown:
                values[parameter] = trial.from_prior(parameter, values, len(found[name]))
                if parameter not in "ez":
                    values[parameter][:, :-new_level_count] = fitted[parameter]
            mean = evaluate(model.outcomes[name], values, fitted).mean()
            others.append(np.broadcast_to(mean, found[name].shape))
        gaps = np.array(others) - found[name]
        assert (np.isnan(others[0]) == np.isnan(found[name])).all(), f"{name} has other blanks"
        below, ties = (gaps < -1e-7).sum(axis=0), (abs(gaps) <= 1e-7).sum(axis=0)
        shares = (below + (ties + 1) * trial.random.random(below.shape)) / (len(others) + 1)
        shares[np.isnan(found[name])] = np.nan
        for row, column in enumerate(shares.T):
            assert_independent_uniforms(column[:, None], f"the expected {name} of new row {row}")


def check_new_rows(trial: Trial) -> None:
    compare_new_rows(trial, 0)


def check_new_levels(trial: Trial) -> None:
    compare_new_rows(trial, 2 if trial.model.dialect == "model" else 0)


def check_measured(trial: Trial) -> None:
    """New rows give y1, so the row's parameter behind y2 has a conditional law, found on a grid."""
    model, fitted = trial.model, fit_with_many_draws(trial)
    latent = "z" if "z" in model.priors else "e"
    rows = make_rows(model, 3, model.data["rain"], trial.random)
    rows["y1"][2] = np.nan
    words = trial.write("new", {k: x for k, x in rows.items() if k != "y2"}, is_alone=True)
    drawn = trial.predict(*words, mark="summary")["y2"]
    values = fitted | rows
    grid = np.arange(2.0) if latent == "z" else np.linspace(-8, 8, 801)
    weights, below, above = [], [], []
    for point in grid:
        values[latent] = np.full(drawn.shape, point)
        seen, law = (evaluate(model.outcomes[y], values, fitted) for y in ("y1", "y2"))
        evidence = np.where(np.isnan(rows["y1"]), 0, seen.log_density(rows["y1"]))
        weights.append(model.prior(latent, values).log_density(values[latent]) + evidence)
        below.append(np.broadcast_to(law.cdf(drawn - law.is_discrete), drawn.shape))
        above.append(np.broadcast_to(law.cdf(drawn), drawn.shape))
    low, high = ((special.softmax(weights, axis=0) * x).sum(axis=0) for x in (below, above))
    shares = low + (high - low) * trial.random.random(drawn.shape)
    assert_independent_uniforms(shares, "predictions given a measurement")


def check_simulate(trial: Trial) -> None:
    """Each value must follow its law, given the values that it reads."""
    model = trial.model
    words = ["simulate", trial.path, *trial.data, "--seed", model.seed, "--out", "prior.fit"]
    trial.run(*words, "--chains", 1, "--draws", 1000, mark="simulate")
    draws = trial.draws("prior.fit")
    values = model.data | draws
    left_out = [name for name in model.outcomes if name not in draws]
    assert not left_out or "simulate" in model.marks, f"{left_out} was left out"
    assert not any(map(model.reads_itself, draws.keys() & model.outcomes)), "y read its own value"
    shares = [
        evaluate(meaning, values).uniform(draws[name].reshape(1000, -1), trial.random)
        for name, meaning in (model.priors | model.outcomes).items()
        if name not in left_out
    ]
    assert_independent_uniforms(np.hstack(shares), "simulated values")


def has_own_effect(model: Model, values: Values, row: int) -> bool:
    """Whether some element of a parameter moves this row's likelihood and no other's."""
    terms = model.row_terms(values)
    for name in model.priors:
        for index in np.ndindex(values[name].shape[1:]):
            moved = values[name].copy()
            moved[:, *index] *= 0.99
            changed = ~np.isclose(model.row_terms(values | {name: moved}), terms, 1e-12, 0, True)
            if np.flatnonzero(changed.any(axis=0)).tolist() == [row]:
                return True
    return False


def check_loo(trial: Trial) -> None:
    """The fit must score as a file of NumPy's pointwise log likelihoods does."""
    model, draws = trial.model, trial.fit()
    values = model.data | draws
    terms = np.broadcast_to(model.row_terms(values), (40, model.row_count))
    has_term = np.zeros(model.row_count, dtype=bool)
    for name, meaning in model.outcomes.items():
        has_term |= ~np.isnan(evaluate(meaning, values).mean() + values[name] + terms).all(axis=0)
    may_mix_rows = {"coupled", "summary", "index"} & model.marks
    found = trial.run("loo", "m.fit", "--refits", "0", mark="predict" if may_mix_rows else "")
    if found["fits"][0]["lags_integrated"]:
        # NumPy has each row's own term, as an exported file does.
        trial.run("export", "m.fit", "--to", "netcdf", "--out", "terms.nc")
        found = trial.run("loo", "terms.nc")
    found = found["fits"][0]
    if "z" in draws and not (may_mix_rows and "conditional on its draws" in trial.messages):
        choices = [values | {"z": np.full_like(draws["z"], z)} for z in (0, 1)]
        terms = np.logaddexp(
            *(model.row_terms(x) + model.prior("z", x).log_density(x["z"]) for x in choices)
        )
    terms = terms[:, has_term]
    header = ",".join(["lp__", *(f"log_lik.{i + 1}" for i in range(terms.shape[1]))])
    table = np.column_stack([terms.sum(axis=1), terms])
    np.savetxt(trial.mcmcc.folder / "numpy.csv", table, "%.17g", ",", header=header, comments="")
    expected = trial.run("loo", "numpy.csv")["fits"][0]
    pointwise = (special.logsumexp(terms, axis=0) - np.log(len(terms))).sum()
    assert_close(found["elpd"] + found["p_loo"], pointwise, "the log pointwise density")
    # Discrete values give ties, and whether rounding keeps a tie decides how the tail is smoothed.
    rows = (np.diff(np.sort(terms, axis=0), axis=0) > 1e-9).all(axis=0) | (not model.discrete)
    # A row whose own effect is integrated out has another estimate.
    for row in found["integrated_rows"]:
        # An effect that only an untaken branch reads must leave the estimate as it was.
        is_same = abs(found["row_elpd"][row] - expected["row_elpd"][row]) < 0.005
        assert is_same or has_own_effect(model, values, np.flatnonzero(has_term)[row]), row
        rows[row] = False
    assert_close(*(np.compress(rows, x["row_elpd"]) for x in (found, expected)), "each row's elpd")


def check_drop_missing(trial: Trial) -> None:
    """Rows with a blank predictor are put among the others, and must change nothing."""
    model = trial.model
    rain = np.append(model.data["rain"], [0.5] * (model.dialect == "model"))
    extra = make_rows(model, 3, rain, trial.random)
    extra["x"][:2], extra["w"][1:] = np.nan, np.nan
    places = trial.random.integers(0, model.row_count + 1, 3)
    rows = {k: x if k == "rain" else np.insert(model.data[k], places, x) for k, x in extra.items()}
    gappy = trial.write("gappy", rows)
    point = trial.point()
    found = trial.logp(gappy, "--drop-missing", mark="drop")
    assert "coupled" not in model.marks, "rows were dropped, though they are coupled"
    assert_close(found["lp"], model.log_density(point)[0], "the log density")
    assert_close(found["gradient"], trial.logp(trial.data)["gradient"], "the gradient")
    trial.data = [*gappy, "--drop-missing"]
    check_predict(trial)


def check_empty_rows(trial: Trial) -> None:
    """Bare separators are a gap, or a row of blanks if the order matters. Last ones are skipped."""
    expected = trial.model.log_density(trial.point())[0]
    lines = trial.data[0].read_text().splitlines()
    bare = "," * lines[0].count(",")
    lines.insert(trial.random.integers(1, len(lines)), "")
    trial.data[0].write_text("\n".join([*lines, bare, "", bare]))
    assert_close(trial.logp(trial.data)["lp"], expected, "the density with last rows empty")
    lines.insert(trial.random.integers(1, len(lines)), bare)
    trial.data[0].write_text("\n".join(lines))
    skipped = trial.logp(trial.data, "--empty-rows", "skip")
    assert_close(skipped["lp"], expected, "the density with --empty-rows skip")
    found = trial.logp(trial.data, mark="drop")
    assert "coupled" not in trial.model.marks, "a gap was closed, though the rows are coupled"
    assert_close(found["lp"], expected, "the log density")


def check_two_tables(trial: Trial) -> None:
    """Some predictors move to a second table. It pairs by its key, in any order, or not at all."""
    model = trial.model
    expected = model.log_density(trial.point())[0]
    header, *rows = (line.split(",") for line in trial.data[0].read_text().splitlines())
    # A row that is named by its number is rightly that of its own table.
    numbered = {"x"} if "x[2]" in model.text else set()
    moved = set(trial.random.choice(["x", "w", "n", "flag"], 2)) - numbered or {"w"}
    keys = trial.random.permutation(1000)[: len(rows)]

    def files(order: Any, key: str) -> list[Path]:
        def table(name: str, is_moved: bool, places: Any, key: str) -> Path:
            kept = [i for i, column in enumerate(header) if (column in moved) == is_moved]
            lines = [[key, *(header[i] for i in kept)]]
            lines += [[str(keys[r]), *(rows[r][i] for i in kept)] for r in places]
            return trial.mcmcc.write(name, "".join(",".join(x) + "\n" for x in lines))

        tables = [table("a.csv", False, range(len(rows)), "id"), table("b.csv", True, order, key)]
        return [*tables[:: trial.random.choice([1, -1])], *trial.data[1:]]

    # A .model file joins with `by`, so it may refuse any two tables.
    model.marks.add(model.dialect)
    found = trial.logp(files(range(len(rows)), "id"), mark="model")
    assert_close(found["lp"], expected, "the density of tables in one order")
    shuffled = trial.random.permutation(len(rows))
    keyless = trial.mcmcc(
        "logp", trial.path, *files(shuffled, "other"), "--at", "point.json", "--json", status=None
    )
    if keyless.returncode:
        assert "different tables" in keyless.stderr, keyless.stderr
    else:
        assert_close(json.loads(keyless.stdout)["lp"], expected, "the density with no key")
    trial.data = files(shuffled, "ID")
    assert_close(trial.logp(trial.data, mark="drop")["lp"], expected, "the log density")
    check_predict(trial)


def check_shard(trial: Trial) -> None:
    point = trial.point()
    # One process proves the same as several, and refuses much sooner.
    whole = trial.logp(trial.data, "--shard", mark="shard")
    ranks = launcher(trial.random.choice([2, 3])) if HAS_MPI else ()
    found = trial.logp(trial.data, "--shard", launcher=ranks)
    assert_close([whole["lp"], found["lp"]], trial.model.log_density(point)[0], "the log density")
    assert_close(found["gradient"], trial.logp(trial.data)["gradient"], "the gradient")


def score_errors(model: Model, draws: Values) -> dict[str, float]:
    """How far the draws are from identities that hold in the posterior, in standard errors.

    For a real x with log density f on its unconstrained scale, integration by parts gives
    E[f'] = 0 and E[(x - m) f' + 1] = 0. A discrete value has the mean of its exact conditional.
    """

    def density(name: str, place: tuple[Any, ...], value: Any) -> Any:
        changed = draws[name].copy()
        changed[place] = value
        return model.log_density(dict(draws) | {name: changed})

    errors = {}
    for name in model.priors:
        for index in np.ndindex(draws[name].shape[1:]):
            place = (slice(None), *index)
            x, least_variance = draws[name][place], 0.0
            if name in DISCRETE_VALUES:
                choices = np.array(DISCRETE_VALUES[name])
                chances = special.softmax([density(name, place, k) for k in choices], axis=0)
                zeros = [x - choices @ chances]
                # A rare value may never be drawn, and then the draws understate the variance.
                least_variance = np.mean(choices**2 @ chances - (choices @ chances) ** 2) + 1e-3
            else:
                if name == "p":
                    free, constrain, jacobian = special.logit(x), special.expit, 1 - 2 * x
                elif name in ("s", "tau"):
                    free, constrain, jacobian = np.log(x), np.exp, 1
                else:
                    free, constrain, jacobian = x, np.positive, 0
                up, down = (density(name, place, constrain(free + d)) for d in (1e-5, -1e-5))
                slope = (up - down) / 2e-5 + jacobian
                zeros = [slope, (free - free.mean()) * slope + 1]
            for order, zero in enumerate(zeros):
                batches = zero.reshape(40, -1).mean(axis=1)
                variance = max(batches.var(ddof=1) / 40, max(zero.var(), least_variance) / len(x))
                errors[f"{name}{list(index)}, moment {order + 1}"] = zero.mean() / variance**0.5
    return errors


def compare_posterior(trial: Trial, *options: object) -> None:
    """A short run's standard errors are rough, so a doubt is settled by a long run."""
    for count, limit in [(1000, 4), (20000, LIMIT)]:
        draws = trial.fit("--chains", 2, "--draws", count // 2, *options)
        errors = score_errors(trial.model, draws)
        worst = max(errors, key=lambda name: np.nan_to_num(abs(errors[name]), nan=np.inf))
        if abs(errors[worst]) < limit:
            return
    raise AssertionError(f"{worst} is off by {errors[worst]:.1f} standard errors")


def check_gibbs(trial: Trial) -> None:
    compare_posterior(trial, "--sampler", "gibbs")


def check_summing_out(trial: Trial) -> None:
    """`optimize` reports the summed density at a point. `fit` draws the discrete values back."""
    model = trial.model
    found = trial.run("optimize", trial.path, *trial.data, mark="coupled summary")
    ranges = [DISCRETE_VALUES[x] for x in model.discrete for _ in range(*model.shape(x))]
    choices = np.array(list(itertools.product(*ranges)), dtype=float)
    draws, first = {}, 0
    for name in model.priors:
        shape = model.shape(name)
        if name in model.discrete:
            draws[name], first = choices[:, first : first + shape[0]], first + shape[0]
            continue
        point = [x["estimate"] for k, x in found["variables"].items() if k.split(".")[0] == name]
        draws[name] = np.broadcast_to(np.reshape(point, shape, order="F"), (len(choices), *shape))
    assert_close(found["lp"], special.logsumexp(model.log_density(draws)), "the summed density")
    compare_posterior(trial)


def check_pymc(trial: Trial) -> None:
    check_logp(trial)
    trial.fit()
    script = trial.mcmcc.folder / "m_pymc.py"
    trial.run("export", "m.fit", "--to", "pymc", "--out", script, mark="pymc")
    case = Case(BINARY, trial.path, trial.data, trial.mcmcc.folder)
    error = log_density_error(case, script)
    if not error < TOLERANCE:
        error = log_density_error(case, script, "fast_run")
    assert error < TOLERANCE, f"the script's log density is off by {error:.1e}"


CHECKS: dict[str, Callable[[Trial], None]] = {
    name.removeprefix("check_"): check
    for name, check in list(globals().items())
    if name.startswith("check_")
}


REFUSALS = {
    "predict": "predict",
    "new_rows": "new",
    "new_levels": "levels",
    "simulate": "simulate",
    "drop_missing": "drop",
    "empty_rows": "drop",
    "two_tables": "drop",
    "shard": "shard",
    "gibbs": "curved",
    "pymc": "pymc",
}


def run_check(name: str, seed: int, mcmcc: Command) -> bool:
    """Returns whether the command took the model. Raises an error if it was wrong."""
    # One rule that a command refuses hides the rest of the model, so most models avoid them.
    avoided = REFUSALS.get(name, "") if seed % 3 else ""
    # The identities of a posterior, and its mode, assume a density with no edge.
    avoided += " guarded" * (name in ("gibbs", "summing_out"))
    avoided += " new" * (name == "measured")
    is_discrete = name == "summing_out" or (seed % 5 == 0 and name not in ("shard", "two_tables"))
    stan_share = 0.9 if name == "two_tables" else 0.3
    model = generate(seed, is_discrete, avoided, stan_share, is_measured=name == "measured")
    try:
        with np.errstate(all="ignore"):
            CHECKS[name](Trial(mcmcc, model))
    except Refused:
        return False
    except Exception as error:
        error.add_note(f"python -m tests.random_models {seed} 1 --only {name}\n{model.text}")
        raise
    return True
