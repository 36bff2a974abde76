"""Writes one model in any of its spellings, with its data.

An expression marks each vector with @, and a lagged one with @1 or @2. The marks become indices in
a loop, and slices or nothing in a vectorised statement.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

DISCRETE = "bernoulli", "binomial", "poisson", "neg_binomial"
# Log densities of {0}, as a user writes them out.
BY_HAND = {
    "normal": "-log({2}) - 0.5 * square(({0} - {1}) / {2})",
    "beta": "({1} - 1) * log({0}) + ({2} - 1) * log1m({0}) - lbeta({1}, {2})",
    "gamma": "{1} * log({2}) - lgamma({1}) + ({1} - 1) * log({0}) - {2} * {0}",
    "poisson": "{0} * log({1}) - {1}",
    "von_mises": "{2} * cos({0} - {1}) - log_modified_bessel_first_kind(0, {2})",
}

# A name and its arguments, such as ("normal", "mu", 2.5).
Distribution = tuple[str, *tuple[str | float, ...]]


@dataclass
class Spelling:
    is_stan: bool
    notation: str  # "tilde", "lpdf" or "by hand"
    has_loops: bool
    form: str  # "centred", "non-centred" or "offset"; empty for a model with no such choice

    def __str__(self) -> str:
        language = ".stan" if self.is_stan else ".model"
        words = language, self.form, self.notation, "loops" if self.has_loops else "vectors"
        return ", ".join(filter(None, words))


def text(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:.12g}"


def bracketed(expression: str) -> str:
    return f"({expression})" if " " in expression or expression[0] == "-" else expression


def indexed(expression: str, size: str, first: int, in_loop: bool) -> str:
    def index(mark: re.Match[str]) -> str:
        lag = int(mark[1] or 0)
        back = f" - {lag}" if lag else ""
        if in_loop:
            return f"[i{back}]"
        return f"[{first - lag}:{size}{back}]" if first > 1 else ""

    return re.sub(r"@(\d?)", index, expression)


class Program:
    """A size is "N" for the rows, "P" for the columns of X, or the name of a factor."""

    def __init__(self, spelling: Spelling) -> None:
        self.spelling = spelling
        self.blocks: dict[str, list[str]] = {}
        self.data: dict[str, Any] = {}
        self.table: dict[str, list[Any]] = {}
        self.definitions: dict[str, str] = {}
        self.priors: list[str] = []

    def add(self, stan_block: str, model_block: str, *lines: str) -> None:
        block = stan_block if self.spelling.is_stan else model_block
        self.blocks.setdefault(block, []).extend(lines)

    def length(self, size: str) -> str:
        return size if size.isupper() else f"N_{size}"

    def count(self, size: str, value: int) -> None:
        if self.spelling.is_stan and self.length(size) not in self.data:
            self.data[self.length(size)] = value
            self.add("data", "", f"int<lower=1> {self.length(size)};")

    def declare_data(self, name: str, values: NDArray[Any], stan: str, model: str) -> None:
        self.data[name] = values.tolist()
        self.add("data", "data", stan if self.spelling.is_stan else model)

    def column(self, name: str, values: NDArray[Any]) -> None:
        self.count("N", len(values))
        self.table[name] = values.tolist()
        stan, kind = ("array[N] int", "int") if values.dtype.kind == "i" else ("vector[N]", "real")
        self.declare_data(name, values, f"{stan} {name};", f"column {kind} {name};")

    def matrix(self, values: NDArray[Any]) -> None:
        self.count("N", len(values))
        self.count("P", values.shape[1])
        self.table |= {f"x{j + 1:02}": column for j, column in enumerate(values.T.tolist())}
        self.declare_data("X", values, "matrix[N, P] X;", 'column matrix X from "x*";')

    def factor(self, name: str, codes: NDArray[Any], by: str = "N") -> None:
        """Codes count from 0, one for each row. With by, the program gets one for each level."""
        self.count("N", len(codes))
        self.count(name, int(codes.max()) + 1)
        self.table[name] = [f"{name}{code:03}" for code in codes]
        if by != "N":
            codes = codes[np.unique(self.data[by], return_index=True)[1]]
        stan = f"array[{self.length(by)}] int<lower=1, upper=N_{name}> {name};"
        model = f"factor {name};" if by == "N" else f"factor {name} by {by};"
        self.declare_data(name, codes + 1, stan, model)

    def each(self, statement: str, size: str, first: int = 1, in_loop: bool = True) -> str:
        line = indexed(statement, self.length(size), first, in_loop)
        return f"for (i in {first}:{self.length(size)}) {line}" if in_loop else line

    def statement(
        self,
        left: str,
        distribution: Distribution,
        size: str = "",
        first: int = 1,
        in_loop: bool = False,
    ) -> str:
        """Gives left a distribution, for each element from first to size if there is a size."""
        name, arguments = distribution[0], [text(argument) for argument in distribution[1:]]
        in_loop |= self.spelling.has_loops
        if self.spelling.notation == "tilde":
            line = f"{left} ~ {name}({', '.join(arguments)});"
        elif self.spelling.notation == "lpdf" or name not in BY_HAND or not size:
            suffix = "lpmf" if name.startswith(DISCRETE) else "lpdf"
            line = f"target += {name}_{suffix}({left} | {', '.join(arguments)});"
        elif name == "normal" and not in_loop and "@" not in arguments[1]:
            mean, sd = map(bracketed, arguments)
            count = self.length(size) if first == 1 else f"({self.length(size)} - {first - 1})"
            line = (
                f"target += -{count} * log({sd}) - 0.5 * dot_self({left} - {mean}) / square({sd});"
            )
        else:
            line, in_loop = (
                f"target += {BY_HAND[name].format(left, *map(bracketed, arguments))};",
                True,
            )
        return self.each(line, size, first, in_loop) if size else line

    def declare(self, name: str, size: str = "", bounds: str = "") -> None:
        bounds = bounds and f"<{bounds}>"
        kind = f"vector{bounds}[{self.length(size)}]" if size else f"real{bounds}"
        self.add("parameters", "priors", f"{kind} {name};")

    def prior(self, left: str, distribution: Distribution, size: str = "", first: int = 1) -> None:
        """The prior of a parameter that has been declared, or of a part of it."""
        self.add("model", "priors", self.statement(left, distribution, size, first))

    def parameter(
        self, name: str, distribution: Distribution, size: str = "", bounds: str = ""
    ) -> None:
        """A .model file takes the bounds from the distribution, unless they truncate a normal."""
        kind, arguments = distribution[0], ", ".join(map(text, distribution[1:]))
        if not size:
            self.priors.append(f"{name} ~ {kind}({arguments})")
        if self.spelling.is_stan:
            if kind.startswith("half_"):
                centred = list(distribution[1:])
                centred.insert(-1, 0)
                distribution = (kind.removeprefix("half_"), *centred)
            self.declare(name, size, bounds)
            self.prior(f"{name}@" if size else name, distribution, size)
        else:
            left = f"real<{bounds}> {name}" if bounds and kind == "normal" else name
            left += size and f"[{'cols(X)' if size == 'P' else size}]"
            self.add("", "priors", f"{left} ~ {kind}({arguments.replace('@', '')});")

    def define(self, name: str, expression: str, size: str = "") -> None:
        """A value that is saved with the draws."""
        self.definitions[name] = expression
        kind = f"vector[{self.length(size)}] " if size else "real "
        line = f"{kind * self.spelling.is_stan}{name} = {expression.replace('@', '')};"
        self.add("transformed parameters", "priors", line)

    def effects(self, name: str, size: str, mean: str | float, scale: str | float) -> None:
        """Normal latent values, in the spelling's form."""
        mean, scale = text(mean), text(scale)
        if self.spelling.form == "non-centred":
            self.parameter(f"{name}_raw", ("normal", 0, 1), size)
            self.define(name, f"{mean} + {scale} * {name}_raw".removeprefix("0 + "), size)
        elif self.spelling.form == "offset":
            # A declaration cannot read a transformed parameter.
            affine = f"offset={mean}, multiplier={self.definitions.get(scale, scale)}"
            self.parameter(name, ("normal", mean, scale), size, affine.replace("@", ""))
        else:
            self.parameter(name, ("normal", mean, scale), size)

    def observe(self, name: str, distribution: Distribution, stan_loops: bool = False) -> None:
        in_loop = stan_loops and self.spelling.is_stan
        self.add("model", "likelihood", self.statement(f"{name}@", distribution, "N", 1, in_loop))

    def source(self) -> str:
        blocks = dict(self.blocks)
        if not self.spelling.is_stan:
            sizes = {"N": f"size({next(reversed(self.table), '')})", "P": "cols(X)"}
            body = " ".join(line for lines in blocks.values() for line in lines)
            blocks["transformed data"] = [
                f"{size} = {value};"
                for size, value in sizes.items()
                if re.search(rf"\b{size}\b", body)
            ]
        order = "data", "transformed data", "parameters", "transformed parameters", "priors"
        return "".join(
            f"{block} {{\n" + "".join(f"  {line}\n" for line in blocks[block]) + "}\n"
            for block in (*order, "likelihood", "model")
            if blocks.get(block)
        )

    def description(self) -> str:
        sizes = [f"{len(next(iter(self.table.values())))} rows"]
        factors = {name: cells for name, cells in self.table.items() if isinstance(cells[0], str)}
        sizes += [f"{len(set(cells))} levels of {name}" for name, cells in factors.items()]
        return "; ".join([str(self.spelling), *sizes, *self.priors])

    def files(self) -> dict[str, str]:
        """The model and then its data, by file name."""
        if self.spelling.is_stan:
            return {"model.stan": self.source(), "data.json": json.dumps(self.data)}
        rows = [self.table, *zip(*self.table.values(), strict=True)]
        table = "".join(",".join(map(str, row)) + "\n" for row in rows)
        return {"model.model": self.source(), "data.csv": table}
