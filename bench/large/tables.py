"""Seeded rows for a logistic regression, in each form that a tool reads. The files are kept."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench import exact
from bench.build_cache import cached
from bench.problem import Array, Moments, Reference

PREDICTORS = 20
NAMES = ["alpha", *(f"beta.{k + 1}" for k in range(PREDICTORS))]
DECIMALS = 6
CHUNK_ROWS = 100_000


def csv_lines(x: Array, y: Array) -> bytes:
    """Spells every cell at once, which is many times quicker than np.savetxt. Each |x| < 10."""
    units = np.rint(np.abs(x) * 10**DECIMALS).astype(np.int32)
    cells = np.zeros((*x.shape, DECIMALS + 4), np.uint8)
    cells[..., 0], cells[..., 1], cells[..., 3] = ord(","), (x < 0) * ord("-"), ord(".")
    for place in [*range(DECIMALS + 3, 3, -1), 2]:
        units, digit = np.divmod(units, 10)
        cells[..., place] = ord("0") + digit
    ends = np.full(len(x), ord("\n"), np.uint8)
    text = np.column_stack([(ord("0") + y).astype(np.uint8), cells.reshape(len(x), -1), ends])
    return bytes(text[text != 0])


@dataclass(frozen=True)
class Table:
    """The predictors are independent, which suits the peers' diagonal metrics."""

    rows: int
    cache: Path

    @property
    def numeric_bytes(self) -> int:
        return 8 * self.rows * (PREDICTORS + 1)

    def chunks(self) -> Iterator[tuple[Array, Array]]:
        random = np.random.default_rng(1)
        slopes = random.normal(0, 0.3, PREDICTORS)
        for first in range(0, self.rows, CHUNK_ROWS):
            x = random.normal(size=(min(CHUNK_ROWS, self.rows - first), PREDICTORS)).round(DECIMALS)
            yield x, (random.logistic(size=len(x)) < x @ slopes - 0.5).astype(float)

    def data(self) -> dict[str, Any]:
        x, y = (np.concatenate(parts) for parts in zip(*self.chunks(), strict=True))
        return {"N": self.rows, "K": PREDICTORS, "X": x, "y": y.astype(int)}

    def csv(self) -> Path:
        def write(path: Path) -> None:
            with path.open("wb") as file:
                file.write(",".join(["y", *(f"x{k + 1}" for k in range(PREDICTORS))]).encode())
                file.write(b"\n")
                file.writelines(csv_lines(*chunk) for chunk in self.chunks())

        return cached(self.cache / "tables" / f"logistic-{self.rows}.csv", write)

    def json(self) -> Path:
        def write(path: Path) -> None:
            path.write_text(json.dumps(self.data(), default=np.ndarray.tolist))

        return cached(self.cache / "tables" / f"logistic-{self.rows}.json", write)

    def reference(self) -> Reference:
        """Laplace's approximation, whose error shrinks with the root of the number of rows."""
        data = self.data()
        design = np.column_stack([np.ones(self.rows), data["X"]])
        mode, precision = exact.logistic_mode(design, data["y"])
        sd = np.sqrt(np.diag(np.linalg.inv(precision)))
        error = sd * np.sqrt(len(NAMES) / self.rows)
        return {name: Moments(mode[i], sd[i], error[i]) for i, name in enumerate(NAMES)}
