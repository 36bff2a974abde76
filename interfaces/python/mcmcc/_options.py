"""The keyword options, which are those of the command, and their form for the library."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, TypeAlias, cast

from . import _native

FilePath: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]
# A path, a pandas or polars frame, a mapping of names to arrays, or a list of those.
Data: TypeAlias = Any
# The keywords, under the name of the part of the C API's options that each sets.
Parts: TypeAlias = dict[str, dict[str, Any]]


class Row(NamedTuple):
    """Of the library's table of options."""

    flag: str
    keyword: str
    part: str
    kind: str
    placeholder: str | None
    commands: list[str]
    choices: list[str]


# The functions take these by name, where they take them at all.
_ARGUMENTS = {"seed", "by", "to"}


def _words(listed: str | None) -> list[str]:
    return listed.replace(" or ", ", ").split(", ") if listed else []


@cache
def table() -> list[Row]:
    return [Row(*row[:5], _words(row[5]), _words(row[6])) for row in _native.list_options()]


def rows_of(command: str, *parts: str) -> list[Row]:
    return [
        row
        for row in table()
        if row.part in parts and command in row.commands and row.keyword not in _ARGUMENTS
    ]


def sort(options: Mapping[str, object], command: str, *parts: str) -> Parts:
    """Gives each keyword to the part that it belongs to, and refuses any other."""
    known = {row.keyword: row for row in rows_of(command, *parts)}
    sorted_out: Parts = {part: {} for part in parts}
    for name, value in options.items():
        if name not in known:
            choices = ", ".join(sorted(known))
            raise TypeError(f"{name!r} is not an option here. Besides the arguments: {choices}")
        if known[name].placeholder == "A,B" and isinstance(value, Iterable):
            value = value if isinstance(value, str) else ",".join(map(os.fspath, value))
        elif known[name].kind == "list[str]" and value is not None:
            is_several = isinstance(value, Iterable) and not isinstance(value, str)
            value = list(map(str, cast(Iterable[object], value) if is_several else [value]))
        sorted_out[known[name].part][name] = value
    return sorted_out


def seed_or_random(seed: int | None) -> int:
    return _native.random_seed() if seed is None else seed


def for_data(
    data: Data, owner: object, model: Mapping[str, object] | None = None
) -> dict[str, Any]:
    """For a model that a channel is to open or, with no model, for a fit's new rows."""
    items = [] if data is None else list(data) if isinstance(data, list | tuple) else [data]
    paths = [item for item in items if isinstance(item, str | os.PathLike)]
    if len(paths) == len(items):
        return {"data.paths": paths}
    # Imported here because NumPy takes longer to load than most fits take.
    from array import array

    from ._data import describe

    def find_readings(names: list[bytes]) -> Sequence[int]:
        readings = array("I", [0] * len(names))
        find = _native.model_readings if model else _native.fit_readings
        find([owner], {**(model or {}), "names": names, "readings": readings})
        return readings

    named = {
        "data" if len(items) == 1 else f"data[{place}]": item
        for place, item in enumerate(items)
        if not isinstance(item, str | os.PathLike)
    }
    # A prediction's file repeats the new rows, and any column may be a key to a file's rows.
    held = describe(named, find_readings, keeps_unread=model is None or bool(paths))
    return {"data.paths": paths, "data.in_memory": held, "data.in_memory_count": len(held)}


@contextmanager
def for_run(options: Mapping[str, Any], seed: int | None) -> Iterator[dict[str, object]]:
    ready = {**options, "seed": seed_or_random(seed)}
    saves = options.get("out") is not None
    init = options.get("init")
    if not isinstance(init, Mapping):
        yield {"fit": ready, "fit.save": saves}
        return
    import json
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "init.json")
        with open(path, "w", encoding="utf-8") as file:
            json.dump(dict(init), file, default=lambda array: array.tolist())
        yield {"fit": ready | {"init": path}, "fit.save": saves}
