"""From a formula and a table to a model's text."""

from __future__ import annotations

import os
from typing import Any, Unpack

from . import _native, _options
from ._channel import Channel
from ._keywords import DraftOptions
from ._options import Data, FilePath


def _categoricals(data: Any) -> list[str]:
    """pandas' categories may be numbers, and would then be read as such."""
    if not hasattr(data, "iloc"):
        return []
    return [str(name) for name, column in data.items() if column.dtype.name == "category"]


def draft(
    formula: str,
    data: Data,
    *,
    out: FilePath | None = None,
    force: bool = False,
    **options: Unpack[DraftOptions],
) -> str:
    """The text of a model for a formula such as "y ~ x + (1 | g)", to read, edit and fit. The data
    are one table. `out` also writes the text to a file."""
    parts = _options.sort(options, "draft", "data", "draft")
    factors = (parts["draft"].get("factor") or []) + _categoricals(data)
    request: dict[str, object] = {
        "draft": parts["draft"] | {"factor": [name.encode() for name in factors]},
        "draft.formula": formula.encode(),
        "data": parts["data"],
    }
    paths = [data] if isinstance(data, str | os.PathLike) else []
    if not paths:
        from ._data import describe

        held = describe({"data": data}, lambda names: [0] * len(names), keeps_unread=True)
        request |= {"data.in_memory": held, "data.in_memory_count": len(held)}
    request["data.paths"] = paths
    with (channel := Channel()):
        text = _native.draft([channel.handle], request)[0] + "\n"
        if out is not None:
            saving = {"path": out, "force": force, "paths": paths, "text": text.encode()}
            _native.save_text([channel.handle], saving)
    return text
