"""Whole default fits of each process, beside the same model written out by hand."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench import add_mcmcc_option
from bench.peers.mcmcc import fit_by_default
from bench.process import Runner, Unmeasured
from bench.report import number, table

Tables = list[dict[str, Any]]
RANDOM = np.random.default_rng
SERIES = """data { column real t; column real y; } transformed data { N = size(y); }
    priors { step ~ half_normal(1); sigma ~ half_normal(1); %s }
    likelihood { y ~ normal(f, sigma); }"""
CURVE = """data { column real x; column real z; column real y; }
    priors { a ~ normal(0, 5); sigma ~ half_normal(1); %s }
    likelihood { y ~ normal(a + %s, sigma); }"""
MAP = """data { factor area in map; factor left in map; factor right in map; column int y; } %s
    priors { a ~ normal(0, 3); scale ~ half_normal(1); %s }
    likelihood { y ~ poisson_log(a + %s); %s }"""
KERNEL = "amp ~ half_normal(2); length ~ inv_gamma(5, 5);"
FIELD = "parameters { sum_to_zero_vector[map] u; }"
PENALTY = "target += -0.5 * dot_self(u[left] - u[right]);"
SPLINE = """vector[20] {0}; {0}[1] ~ normal(0, 0.1); {0}[2] ~ normal(0, 5);
    {0}[3:20] ~ normal(2 * {0}[2:19] - {0}[1:18], bend[{1}]);"""
SINES = """matrix[size(x), 30] B; vector[30] w = linspaced_vector(30, 1, 30) * pi() / 25;
    for (j in 1:30) B[:, j] = sin(w[j] * (x + 7.5)) / sqrt(12.5);"""
SPECTRUM = "amp * sqrt(sqrt(2 * pi()) * length) * exp(-square(length * w) / 4)"
# A process saves its curve at 100 inputs, so the hand-written forms do too.
GRIDS = """at = linspaced_vector(100, 0.1, 9.9);
    at_x = bspline(at, 20, x); at_z = bspline(at, 20, z);"""


def series(weights: list[float]) -> Callable[[int], Tables]:
    def make(count: int) -> Tables:
        from scipy.signal import lfilter

        f = lfilter([1], [1, *(-np.array(weights))], RANDOM(1).normal(0, 0.2, count))
        return [{"t": np.arange(count), "y": RANDOM(2).normal(f, 0.5)}]

    return make


def curve(count: int) -> Tables:
    x, z = RANDOM(1).uniform(0, 10, (2, count))
    return [{"x": x, "z": z, "y": RANDOM(2).normal(np.sin(x) + 0.01 * z**2, 0.5)}]


def grid(count: int) -> Tables:
    side = round(count**0.5)
    area = np.arange(side**2).reshape(side, side)
    waves = np.sin(area // side / 3) * np.cos(area % side / 4)
    y = RANDOM(1).poisson(np.exp(RANDOM(2).normal(2.5 + 0.5 * waves, 0.2)))
    ends = np.r_[area[1:].ravel(), area[:, 1:].ravel()]
    starts = np.r_[area[:-1].ravel(), area[:, :-1].ravel()]
    return [{"area": area.ravel(), "y": y.ravel()}, {"left": starts, "right": ends}]


class Pair(NamedTuple):
    make: Callable[[int], Tables]
    rows: int
    process: str
    by_hand: str


PAIRS = {
    "random_walk": Pair(
        series([1]),
        2000,
        SERIES % "f ~ random_walk(t, step);",
        SERIES % "vector[N] f; f[1] ~ normal(0, 1); f[2:N] ~ normal(f[1:N - 1], step);",
    ),
    "ar1": Pair(
        series([0.9]),
        2000,
        SERIES % "keep ~ uniform(-1, 1); f ~ ar1(t, keep, step);",
        SERIES
        % """keep ~ uniform(-1, 1); vector[N] f; f[1] ~ normal(0, step / sqrt(1 - keep^2));
            f[2:N] ~ normal(keep * f[1:N - 1], step);""",
    ),
    "seasonal": Pair(
        series([-1] * 11),
        2000,
        SERIES % "f ~ seasonal(t, 12, 1, step);",
        SERIES
        % """vector[N] f; f[1:11] ~ normal(0, 1);
            for (i in 12:N) f[i] ~ normal(-sum(f[i - 11:i - 1]), step);""",
    ),
    "smooth": Pair(
        curve,
        20_000,
        CURVE
        % (
            "bend[2] ~ half_normal(2); f ~ smooth(x, 2, bend[1]); g ~ smooth(z, 2, bend[2]);",
            "f + g",
        ),
        CURVE.replace("priors", f"transformed data {{ {GRIDS} }} priors")
        % (
            "bend[2] ~ half_normal(2);" + SPLINE.format("v", 1) + SPLINE.format("w", 2),
            "bspline(x, 20) * v + bspline(z, 20) * w",
        )
        + "generated quantities { f = at_x * v; g = at_z * w; }",
    ),
    "gp": Pair(
        curve,
        60,
        CURVE % (KERNEL + "f ~ gp(x, exp_quad(amp, length));", "f"),
        CURVE
        % (
            KERNEL
            + """e[size(x)] ~ std_normal();
            f = cholesky_decompose(add_diag(gp_exp_quad_cov(x, amp, length), 1e-8 * amp^2)) * e;""",
            "f",
        ),
    ),
    "gp_integrated": Pair(
        curve,
        500,
        CURVE % (KERNEL + "f ~ gp(x, exp_quad(amp, length));", "f"),
        CURVE.replace("normal(a + %s, sigma)", "multi_normal(rep_vector(a, size(y)), %s)")
        % (KERNEL, "add_diag(gp_exp_quad_cov(x, amp, length), sigma^2)"),
    ),
    "hsgp": Pair(
        curve,
        2000,
        CURVE % (KERNEL + "f ~ hsgp(x, exp_quad(amp, length), 30);", "f"),
        CURVE.replace("priors", f"transformed data {{ {SINES} }} priors")
        % (KERNEL + "e[30] ~ std_normal();", f"B * ({SPECTRUM} .* e)")
        + f"generated quantities {{ f = B[1:100] * ({SPECTRUM} .* e); }}",
    ),
    "icar": Pair(
        grid,
        900,
        MAP % ("", "f[area] ~ icar(left, right, scale);", "f[area]", ""),
        MAP % (FIELD, "f = scale * u;", "f[area]", PENALTY),
    ),
    "bym2": Pair(
        grid,
        900,
        MAP % ("", "share ~ beta(1, 1); f[area] ~ bym2(left, right, scale, share);", "f[area]", ""),
        MAP
        % (
            FIELD,
            """share ~ beta(1, 1); v[map] ~ std_normal();
            f = scale * (sqrt(share / 0.8) * u + sqrt(1 - share) * v);""",
            "f[area]",
            PENALTY,
        ),
    ),
}


def write_table(path: Path, columns: dict[str, Any]) -> Path:
    np.savetxt(
        path, np.transpose([*columns.values()]), "%.8g", ",", header=",".join(columns), comments=""
    )
    return path


def measure(binary: Path, files: list[Path], seeds: int) -> str:
    """The least processor seconds, since some seeds take a longer warm-up in either spelling."""
    try:
        fits = [fit_by_default(binary, files, seed + 1, Runner(600)) for seed in range(seeds)]
    except Unmeasured as reason:
        return str(reason)
    seconds = number(min(fit.processor_seconds for fit in fits))
    return seconds if all(fit.report["trusted"] for fit in fits) else f"{seconds}, not trusted"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(PAIRS)} (all)")
    parser.add_argument("--repeats", type=int, default=3, help="the number of seeds (3)")
    add_mcmcc_option(parser)
    options = parser.parse_args()
    rows = []
    for name in options.names or PAIRS:
        pair = PAIRS[name]
        with tempfile.TemporaryDirectory() as work:
            folder, model = Path(work), Path(work) / "m.model"
            data = [write_table(folder / f"{i}.csv", x) for i, x in enumerate(pair.make(pair.rows))]
            rows.append([f"`{name}`", f"{pair.rows:,}"])
            for text in (pair.process, pair.by_hand):
                model.write_text(text)
                rows[-1].append(measure(options.mcmcc, [model, *data], options.repeats))
    print("\n".join(table(["Process", "Rows", "Processor seconds", "By hand"], rows)))


if __name__ == "__main__":
    main()
