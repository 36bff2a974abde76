"""Each limit from both sides under a 1 GB cap, and the cost of ten times the input."""

import argparse
import random
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import add_mcmcc_option
from bench.process import Runner, Unmeasured
from bench.report import table

CAP_BYTES = 1 << 30
CAPPED = ["prlimit", f"--as={CAP_BYTES}"]
BRIEF_FIT = ["--warmup", 20, "--max-depth", 3, "--sampler", "nuts", "--seed", 1, "--force"]
BRIEF_FIT += ["--engine", "evaluator"]

# Writes the files for a size into a folder, and returns the words of the command.
Maker = Callable[[Path, int], Sequence[object]]


def write(path: Path, text: str) -> Path:
    path.write_text(text)
    return path


def program(text: Callable[[int], str]) -> Maker:
    """The density and gradient of a program, which has the parameter x, at one point."""

    def make(folder: Path, size: int) -> Sequence[object]:
        model = write(folder / "m.stan", text(size))
        return ["logp", model, "--at", write(folder / "at.json", "[0.5]"), "--engine", "evaluator"]

    return make


def model(statements: str, functions: str = "") -> str:
    return f"functions {{ {functions} }} parameters {{ real x; }} model {{ {statements} }}"


def calls_in_a_chain(depth: int) -> str:
    chain = "".join(f"real f{i + 1}(real x) {{ return f{i}(x); }}\n" for i in range(depth))
    return model(f"target += f{depth}(x);", "real f0(real x) { return x; }" + chain)


def calls_in_all(thousands: int) -> str:
    functions = "void one() { } void thousand() { " + "one(); " * 999 + "}"
    return model("thousand(); " * thousands + "target += x;", functions)


def recursion(depth: int) -> str:
    function = "real f(real x, real n) { if (n <= 1) return x; return sin(f(x, n - 1)); }"
    return model(f"target += f(x, {depth} + x - 0.5);", function)


def nested_includes(folder: Path, depth: int) -> Sequence[object]:
    for i in range(1, depth + 1):
        write(folder / f"{i}.stan", f"#include {i + 1}.stan\n" if i < depth else "target += x;")
    return program(lambda _: model("\n#include 1.stan\n"))(folder, 0)


def many_includes(folder: Path, count: int) -> Sequence[object]:
    write(folder / "term.stan", "target += x;")
    return program(lambda _: model("\n#include term.stan\n" * count))(folder, 0)


def with_json(folder: Path, text: str) -> Sequence[object]:
    return ["check", write(folder / "m.stan", "data { int n; }"), write(folder / "d.json", text)]


def long_json(folder: Path, size: int) -> Sequence[object]:
    """The file is sparse."""
    words = with_json(folder, '{"n": 1}'.ljust(8192))
    with open(folder / "d.json", "r+b") as file:
        file.truncate(size)
    return words


def fit_with(option: str) -> Maker:
    def make(folder: Path, size: int) -> Sequence[object]:
        path = write(folder / "m.stan", model("x ~ normal(0, 1);"))
        return ["fit", path, *BRIEF_FIT, "--draws", 4, option, size]

    return make


@dataclass
class Limit:
    name: str
    make: Maker
    inside: int | None  # None where the cap on memory is reached first.
    outside: int
    message: str
    needs_cap: bool = False


LIMITS = [
    Limit("brackets", program(lambda n: model(f"target += {'(' * (n - 1)}x{')' * (n - 1)};")),
          100, 101, "nested more than 100 deep"),
    Limit("operations", program(lambda n: model("target += x" + " * x" * n + ";")),
          500, 501, "more than 500 operations"),
    Limit("statements", program(lambda n: model("if (x > 1) target += x; else " * n + ";")),
          500, 501, "more than 500 operations"),
    Limit("dimensions", program(lambda n: model(f"array[1{', 1' * (n - 1)}] real a;")),
          8, 9, "at most 8 dimensions"),
    Limit("tuple", program(lambda n: model(f"tuple(real{', real' * (n - 1)}) t;")),
          256, 257, "at most 256 parts"),
    Limit("include depth", nested_includes, 16, 17, "nested more than 16 deep"),
    Limit("includes", many_includes, 1000, 1001, "at most 1000 includes"),
    Limit("model size", program(lambda n: model("target += x;").ljust(n)),
          64 << 20, (64 << 20) + 1, "at most 64 MB", needs_cap=True),
    Limit("calls", program(calls_in_all), 199, 200, "more than 200000 calls"),
    Limit("call depth", program(calls_in_a_chain), 990, 1000, "nested more than 2000 deep"),
    Limit("recursion", program(recursion), 1990, 2070, "nested more than 2000 deep"),
    Limit("elements", program(lambda n: model(f"matrix[2, {n // 2}] a; target += a[1, 1];")),
          None, 1 << 31, "the limit is 2147483647"),
    Limit("container memory",
          program(lambda n: model(f"vector[{n}] v; v[1] = x; target += v[(x > 1) + 1];")),
          CAP_BYTES // 32, CAP_BYTES // 32 + 1, "the memory available allows", needs_cap=True),
    Limit("parameter memory",
          lambda folder, n: ["check", write(folder / "m.stan", f"parameters {{ vector[{n}] v; }}")],
          CAP_BYTES // 1024, CAP_BYTES // 1024 + 1, "the memory available allows", needs_cap=True),
    Limit("JSON nesting",
          lambda folder, n: with_json(folder, f'{{"n": 1, "a": {"[" * (n - 1)}{"]" * (n - 1)}}}'),
          64, 65, "nested more than 64 deep"),
    Limit("JSON size", long_json, None, 1 << 31, "at most 2 GB"),
    Limit("file memory", long_json, None, CAP_BYTES, "out of memory", needs_cap=True),
    Limit("chains", fit_with("--chains"), 1000, 1001, "between 1 and 1,000"),
    Limit("threads", fit_with("--threads"), 1024, 1025, "between 1 and 1,024"),
    Limit("tree depth", fit_with("--max-depth"), 20, 21, "between 1 and 20"),
    Limit("draws' memory", fit_with("--draws"), 200_000, 2_500_000, "of memory to summarise",
          needs_cap=True),
    Limit("draws", fit_with("--draws"), None, 1_000_000_001, "between 1 and 1,000,000,000"),
]  # fmt: skip


def regression(folder: Path, rows: int, columns: int, levels: int) -> Sequence[object]:
    draw = random.Random(1)
    lines = ["g,y," + ",".join(f"x{k}" for k in range(columns))]
    for row in range(rows):
        cells = ",".join(f"{draw.uniform(1, 2):.3f}" for _ in range(columns))
        lines.append(f"level {row % levels},{draw.randrange(4)},{cells}")
    text = """data { factor g; column int y; column matrix X from "x*"; }
        priors { a[g] ~ normal(0, 1); b[cols(X)] ~ normal(0, 1); }
        likelihood { y ~ neg_binomial_2_log(a[g] + X * b / cols(X), 5); }"""
    files = write(folder / "m.model", text), write(folder / "d.csv", "\n".join(lines))
    return ["fit", *files, *BRIEF_FIT, "--chains", 1, "--draws", 20]


def json_rows(folder: Path, rows: int) -> Sequence[object]:
    text = (
        "data { int N; array[N] vector[2] y; } parameters { real x; } model { x ~ cauchy(0, 1); }"
    )
    data = f'{{"N": {rows}, "y": [' + ", ".join(f"[{i}.25, 1e-3]" for i in range(rows)) + "]}"
    return ["check", write(folder / "m.stan", text), write(folder / "d.json", data)]


def statements(line: str, start: str = "priors { p0 ~ normal(0, 1);") -> Maker:
    def make(folder: Path, count: int) -> Sequence[object]:
        lines = [line.format(i=i + 1, before=i) for i in range(count)]
        path = write(folder / "m.model", "\n".join([start, *lines, "}"]))
        return ["fit", path, *BRIEF_FIT, "--chains", 1, "--draws", 20]

    return make


def simulation(folder: Path, count: int) -> Sequence[object]:
    path = PRIORS(folder, count)[1]
    return ["simulate", path, "--seed", 1, "--force", "--chains", 1, "--draws", 20]


def recurrence(folder: Path, steps: int) -> Sequence[object]:
    text = """data { column real y; }
        priors { rho ~ uniform(-1, 1); z[size(y)] ~ normal(0, 1); vector[size(y)] h = z;
                 for (t in 2:size(y)) h[t] += rho * h[t - 1]; }
        likelihood { y ~ normal(h, 1); }"""
    draw = random.Random(1)
    table = "y\n" + "".join(f"{draw.gauss(0, 1):.3f}\n" for _ in range(steps))
    return ["check", write(folder / "m.model", text), write(folder / "d.csv", table)]


def outage(folder: Path, days: int) -> Sequence[object]:
    """A whole default fit of the gallery's change point."""
    draw = random.Random(1)
    rates = (0.1 if day < 0.6 * days else 0.25 for day in range(days))
    counts = (sum(draw.random() < rate for _ in range(20)) for rate in rates)
    table = "day,failures\n" + "".join(f"{day + 1},{n}\n" for day, n in enumerate(counts))
    path = Path(__file__).resolve().parent.parent / "models/outage/outage.model"
    return ["fit", path, write(folder / "d.csv", table), "--seed", 1, "--force"]


def states(folder: Path, steps: int) -> Sequence[object]:
    text = f"""priors {{ p ~ beta(20, 10); array[{steps}] int<lower=0, upper=1> z;
        z[1] ~ bernoulli(0.2); for (t in 2:{steps}) z[t] ~ bernoulli(z[t - 1] ? p : 1 - p); }}"""
    return ["fit", write(folder / "m.model", text), *BRIEF_FIT, "--chains", 1, "--draws", 20]


def draws(folder: Path, count: int) -> Sequence[object]:
    path = write(folder / "m.model", "priors { v[10] ~ normal(0, 1); }")
    return ["fit", path, *BRIEF_FIT, "--draws", count]


ONE_PRIOR = "priors { x ~ normal(0, 1); }"
PRIORS = statements("p{i} ~ normal(0.5 * p{before}, 1);")
TERMS = statements("{i}.5 ~ student_t(3, x * {i}, 2);", ONE_PRIOR + "likelihood {")


@dataclass
class Growth:
    make: Maker
    size: int
    then: Sequence[object] = ()  # If given, this is timed instead, on the fit that was made.


GROWTHS = {
    "rows": Growth(lambda folder, n: regression(folder, n, 2, 10), 20_000),
    "rows of JSON": Growth(json_rows, 200_000),
    "columns": Growth(lambda folder, n: regression(folder, 100, n, 10), 1000),
    "levels": Growth(lambda folder, n: regression(folder, n, 1, n), 5000),
    "priors": Growth(PRIORS, 500),
    "terms": Growth(TERMS, 500),
    "assignments": Growth(statements("p{i} = sin(p{before}) + {i};"), 500),
    "draws": Growth(draws, 5000),
    "outage": Growth(outage, 365),
    "long outage": Growth(outage, 3650),
    "states": Growth(states, 2000),
    "check": Growth(recurrence, 500),
    "predict": Growth(
        lambda folder, n: regression(folder, 20, n, 10), 3000, ["predict", "m.fit", "d.csv"]
    ),
    "report of priors": Growth(PRIORS, 400, ["report", "m.fit", "--force"]),
    "report of terms": Growth(TERMS, 400, ["report", "m.fit", "--force"]),
    "simulate": Growth(simulation, 400),
}


def time_refusals(mcmcc: Path, folder: Path) -> list[list[str]]:
    runner, rows = Runner(60), []
    for limit in LIMITS:
        inside = "-"
        if limit.inside is not None:
            words = [*CAPPED, mcmcc, *limit.make(folder, limit.inside)]
            inside = f"{runner.run(words, folder, statuses=(0, 3)).seconds:.3f}"
        words = [*CAPPED, mcmcc, *limit.make(folder, limit.outside)]
        refusal = runner.run(words, folder, statuses=(1, 2)).seconds
        rows.append([limit.name, inside, f"{refusal:.3f}"])
    return rows


def time_growth(mcmcc: Path, folder: Path, name: str, scale: float) -> list[str]:
    growth = GROWTHS[name]
    size, costs = max(int(growth.size * scale), 10), []
    for each in (size, 10 * size):
        runner = Runner(120, watches_memory=True)
        words = [*CAPPED, mcmcc, *growth.make(folder, each)]
        if growth.then:
            Runner(120).run(words, folder, statuses=(0, 3))
            words = [*CAPPED, mcmcc, *growth.then]
        seconds = min(
            runner.run(words, folder, statuses=(0, 3)).processor_seconds for _ in range(3)
        )
        costs.append((seconds, runner.peak_megabytes))
    (quick, small), (slow, large) = costs
    time_cells = [f"{quick:.3f}", f"{slow:.3f}", f"{slow / quick:.1f}"]
    return [name, f"{size:,}", *time_cells, f"{small:.0f}", f"{large:.0f}", f"{large / small:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.limits", description=__doc__)
    add_mcmcc_option(parser)
    parser.add_argument("--growths", nargs="+", choices=GROWTHS, help="measures only these")
    parser.add_argument("--scale", type=float, default=1, help="multiplies their sizes")
    options = parser.parse_args()
    mcmcc = options.mcmcc
    with tempfile.TemporaryDirectory() as name:
        try:
            if not options.growths:
                rows = time_refusals(mcmcc, Path(name))
                print("\n".join(table(["Limit", "At it, s", "Refusal, s"], rows)), end="\n\n")
            names = options.growths or GROWTHS
            rows = [time_growth(mcmcc, Path(name), each, options.scale) for each in names]
        except Unmeasured as problem:
            sys.exit(f"mcmcc did not run as it should: {problem}")
    heads = ["Growing", "From", "s", "Tenfold, s", "Ratio", "MB", "Tenfold, MB", "Ratio"]
    print("\n".join(table(heads, rows)))


if __name__ == "__main__":
    main()
