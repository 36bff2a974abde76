"""Prints docs/reference/functions.md, from the definitions in compiler/library."""

import re
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

LIBRARY = Path(__file__).resolve().parents[1] / "compiler" / "library"
DEFINITION = re.compile(r"^([a-z][\w\[\](), ]*?) ([A-Za-z]\w*)\(([^(){};]*)\)\s*[{;]", re.MULTILINE)
DENSITIES = ("lpdf", "lpmf")
PARTS = ("lcdf", "lccdf", "rng")

SECTIONS = {
    "scalar": "Scalar functions",
    "containers": "Arrays, vectors and matrices",
    "algebra": "Linear algebra and Gaussian processes",
    "complex": "Complex numbers",
    "multivariate": "Hidden Markov models",
    "processes": "Dates",
    "transforms": "Constraint transforms",
    "distributions": "Other functions of distributions",
}

INTRODUCTION = """\
# Functions and distributions

Names, arguments and meanings are those of Stan 2.39, unless [the last section](#differences) says
otherwise. `python3 scripts/function_reference.py` prints this page from the library.

A function of scalars also works on containers, element by element. A distribution takes containers
as it does in Stan. A transform of a vector or matrix also takes an array of them, but only one with
a single dimension. These words stand for several types:

| Word | Stands for |
|---|---|
| `any` | anything |
| `container` | any array, vector, row vector or matrix |
| `sequence` | a vector, row vector or one-dimensional array of scalars |
| `reals`, `ints` | a scalar or a sequence |
| `vectors` | a vector, a row vector, or an array of either |
| `complexes` | a container of complex numbers |
| `list` | any array |
| `auto` | a result whose type follows from the arguments |
"""

ENDING = """\
## Built into the compiler

| Kind | Names |
|---|---|
| Shapes | `size`, `rows`, `cols`, `dims`, `num_elements`, `transpose` |
| Complex numbers, and containers of them | `to_complex`, `get_real`, `get_imag` |
| The log density so far | `target` |
| Sums and maps, run as ordinary loops | `reduce_sum`, `reduce_sum_static`, `map_rect` |
| ODEs | `ode_rk45`, `ode_ckrk`, `ode_adams`, `ode_bdf`, each also with `_tol`; \
`integrate_ode`, `integrate_ode_rk45`, `integrate_ode_adams`, `integrate_ode_bdf`; \
`ode_adjoint_tol_ctl` |
| Differential-algebraic equations | `dae`, `dae_tol` |
| Algebraic systems | `solve_newton`, `solve_powell`, each also with `_tol`; \
`algebra_solver`, `algebra_solver_newton` |
| Integrals | `integrate_1d`; `integrate_1d_double_exponential` and \
`integrate_1d_gauss_kronrod`, each also with `_tol` |
| [Embedded Laplace](embedded-laplace.md) | `laplace_marginal`, `laplace_latent_rng`, \
`laplace_latent_solve`, and their `_tol` and built-in forms |

## Differences

These are additions to Stan:

| Name | Is |
|---|---|
| `half_normal`, `half_cauchy`, `half_student_t` | the positive half of one centred on 0 |
| `skew_student_t(a, b, mu, sigma)` | Jones and Faddy's skew t, as in PyMC. Its left tail is \
that of a t with `2 * a` degrees of freedom, and its right tail that of one with `2 * b`. |
| `piecewise_exponential(hazards, cuts)` | a time with a [piecewise-constant \
hazard](likelihoods.md#piecewise-constant-hazards) |
| `multinomial` and its kin with a `vector` outcome | the same, for whole numbers held as reals |
| `months(day)`, `weeks(day)` | the calendar months, or the weeks from Monday, \
that a [date](../guide/processes.md#the-processes) counts from 1970-01-01 |
| `standardize(x)` | `(x - mean(x)) / sd(x)`; for a matrix, column by column |
| `bspline(x, K)` | a matrix of K cubic B-splines, K at least 4. Its K - 4 inner knots are \
evenly spaced quantiles of `x`. Each row sums to 1, so the basis includes an intercept. |
| `standardize(z, x)`, `bspline(z, K, x)` | the same for `z`, with the centre, scale or knots of \
`x`. Beyond the range of `x`, a spline goes on as a straight line. |

Weights that are fitted to `bspline(x, 6)` mean nothing on the knots of another input. So \
`bspline(grid, 6)` is an error if it meets those weights: write `bspline(grid, 6, x)`. The same \
goes for `standardize`.

These may give another answer than Stan's:

- An eigenvector or a singular vector may have the other sign. Where values are tied, turning their
  vectors among themselves adds nothing to the gradient.
- A complex eigenvector, Schur vector or right singular vector may have another phase. Here its
  first element that is not negligible is positive. The eigenvalues of a real matrix, and the
  diagonal of a Schur form, may come in another order.
- The `_sym` decompositions of a complex matrix also accept a Hermitian one.
- Where a part of the argument is zero, CmdStan's gradients of the complex `asin`, `acos`, `asinh`
  and `acosh` can have wrong signs. Ours are those of the side that gives the value.
- A solver's result agrees to its tolerances, not to the last digit. `ode_bdf` and `ode_adams` start
  with the method of `ode_rk45`, and change to CVODES if that takes over 400 extra steps. An ODE is
  solved without sensitivities when no gradient is wanted, so the two densities agree that closely.
- `ode_adjoint_tol_ctl` uses the tightest of its relative tolerances, and of its absolute ones. It
  checks its last four controls, but picks its own methods. With `n` states and `p` parameters, it
  is `ode_bdf` while `n^2 (n + p)` is at most 5,000, and solves the adjoint equations above that.
- A DAE's gradient is held to the tolerances too, which in Stan bind only the state. A variable
  of index 2, which no algebraic equation reads, has about two digits fewer than the tolerances ask.
- Every integral uses the double exponential rule and the relative tolerance alone.
- The embedded Laplace functions have [differences of their own](embedded-laplace.md#differences).
- Sorting keeps equal elements in their order.
"""


class Definition(NamedTuple):
    folder: str
    result: str
    name: str
    parameters: str


def read_library() -> list[Definition]:
    return [
        Definition(path.parent.name, result, name, " ".join(parameters.split()))
        for path in sorted(LIBRARY.rglob("*.functions"))
        for result, name, parameters in DEFINITION.findall(path.read_text("utf-8"))
    ]


def distribution_table(densities: list[Definition], names: set[str]) -> str:
    rows = set()
    for density in densities:
        family = density.name.rpartition("_")[0]
        outcome, *parameters = re.split(r", (?=[a-z])", density.parameters)
        parts = ", ".join(f"`_{part}`" for part in PARTS if f"{family}_{part}" in names)
        rows.add((family, f"| `{family}({', '.join(parameters)})` | `{outcome}` | {parts} |\n"))
    return (
        "## Distributions\n\n"
        "Each has an `_lpdf` or an `_lpmf`, and one with an `_lcdf` has a `_cdf`.\n\n"
        "| Distribution | Outcome | Also has |\n|---|---|---|\n"
    ) + "".join(row for _, row in sorted(rows))


def function_table(title: str, functions: list[Definition]) -> str:
    forms = defaultdict(list)
    for function in functions:
        forms[function.name].append(f"`({function.parameters})` → `{function.result}`")
    rows = (f"| `{name}` | {'<br>'.join(forms[name])} |\n" for name in sorted(forms, key=str.lower))
    return f"## {title}\n\n| Function | Arguments and result |\n|---|---|\n" + "".join(rows)


def taken_by_parts() -> str:
    text = "".join(path.read_text("utf-8") for path in LIBRARY.rglob("*.functions"))
    names = sorted(re.findall(r"^@(?:bi)?linear\n(?:@.*\n)*[^(]* (\w+)\(", text, re.MULTILINE))
    listed = ", ".join(f"`{name}`" for name in names)
    return "\n" + textwrap.fill(f"These also take complex arguments: {listed}.", 100) + "\n"


def page() -> str:
    definitions = read_library()
    densities = [each for each in definitions if each.name.endswith(DENSITIES)]
    families = {density.name.rpartition("_")[0] for density in densities}
    covered = {f"{family}_{part}" for family in families for part in (*DENSITIES, *PARTS, "cdf")}
    sections = [INTRODUCTION, distribution_table(densities, {each.name for each in definitions})]
    for folder, title in SECTIONS.items():
        functions = [f for f in definitions if f.folder == folder and f.name not in covered]
        if functions:
            more = taken_by_parts() if folder == "complex" else ""
            sections.append(function_table(title, functions) + more)
    return "\n".join([*sections, ENDING])


if __name__ == "__main__":
    print(page(), end="")
