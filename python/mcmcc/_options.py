"""The keyword options, which are those of the command, and their form for the library."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias, TypedDict

from . import _native

FilePath: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]
# A path, a pandas or polars frame, a mapping of names to arrays, or a list of those.
Data: TypeAlias = Any


class DataOptions(TypedDict, total=False):
    drop_missing: bool
    decimal: Literal["point", "comma"] | None
    dates: Literal["dmy", "mdy", "ymd"] | None
    empty_rows: Literal["skip", "blank"] | None
    totals: Literal["skip", "keep"] | None


class ModelOptions(DataOptions, total=False):
    language: Literal["stan", "model"] | None
    engine: Literal["auto", "evaluator", "native"] | None


class DrawOptions(TypedDict, total=False):
    chains: int | None
    draws: int | None
    threads: int | None
    interval: float | None
    keep: Names | None
    drop: Names | None
    out: FilePath | None
    force: bool


class SamplerOptions(DrawOptions, total=False):
    sampler: Literal["auto", "nuts", "hmc", "metropolis", "barker", "gibbs", "tempering"] | None
    warmup: int | None
    thin: int | None
    init: FilePath | Mapping[str, Any] | None
    step_size: float | None
    target_accept: float | None
    max_depth: int | None
    steps: int | None
    proposal: Literal["unconstrained", "constrained", "multiplicative"] | None
    blocks: Literal["auto", "none"] | None
    save_warmup: bool


class FitOptions(ModelOptions, SamplerOptions, total=False):
    pass


class SimulateOptions(ModelOptions, DrawOptions, total=False):
    pass


def check(options: Mapping[str, object], known: Any) -> None:
    for name in options:
        if name not in known.__optional_keys__:
            choices = ", ".join(sorted(known.__optional_keys__))
            raise TypeError(f"{name!r} is not an option here. Besides the arguments: {choices}")


def choose(options: Mapping[str, object], kind: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in kind.__optional_keys__}


def seed_or_random(seed: int | None) -> int:
    return _native.random_seed() if seed is None else seed


def joined(names: Names | None) -> str | None:
    return names if names is None or isinstance(names, str) else ",".join(names)


def for_data(data: Data) -> dict[str, object]:
    items = [] if data is None else list(data) if isinstance(data, list | tuple) else [data]
    paths = [item for item in items if isinstance(item, str | os.PathLike)]
    if len(paths) == len(items):
        return {"paths": paths}
    # Imported here because NumPy takes longer to load than most fits take.
    from ._data import describe

    held = [
        describe(item, "data" if len(items) == 1 else f"data[{place}]")
        for place, item in enumerate(items)
        if not isinstance(item, str | os.PathLike)
    ]
    return {"paths": paths, "in_memory": held, "in_memory_count": len(held)}


@contextmanager
def for_run(options: Mapping[str, Any], seed: int | None) -> Iterator[dict[str, object]]:
    ready = {**options, "seed": seed_or_random(seed), "save": options.get("out") is not None}
    ready |= {name: joined(options.get(name)) for name in ("keep", "drop")}
    init = ready.pop("init", None)
    if not isinstance(init, Mapping):
        yield ready | {"init_path": init}
        return
    import json
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "init.json")
        with open(path, "w", encoding="utf-8") as file:
            json.dump(dict(init), file, default=lambda array: array.tolist())
        yield ready | {"init_path": path}
