"""ArviZ's InferenceData and DataTree, as the arrays that mc_fit_open_arrays takes."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from ._columns import is_instance


def _groups(data: Any, wanted: Collection[str]) -> dict[str, Any]:
    """Variables that are in no group are at the root, as they would be in a file."""
    if is_instance(data, "xarray", "DataArray"):
        return {"/": data.to_dataset(name="x" if data.name is None else data.name)}
    if is_instance(data, "xarray", "Dataset"):
        return {"/": data}
    if hasattr(data, "children"):
        return {"/": data} | {name: data[name] for name in wanted if name in data.children}
    return {name: data[name] for name in wanted if name in data}


def _text(value: object) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode()


def _labels(index: Any) -> list[bytes] | None:
    """Those that the same coordinate gives in a file. One that only counts from 0 gives none."""
    kind = index.dtype.kind
    if kind in "iu" and np.array_equal(index, range(len(index))):
        return None
    if kind == "M":
        index = index.round("s").astype(str)
    elif kind == "f":
        index = [repr(float(value)).removesuffix(".0") for value in index]
    return [_text(value) for value in index]


def list_arrays(data: Any, wanted: Collection[str]) -> Iterator[dict[str, object]]:
    """The numeric variables of those groups. Doubles that are in C's order are not copied."""
    for group, dataset in _groups(data, wanted).items():
        indexes, verdict = dataset.indexes, dataset.attrs.get("mcmcc_verdict")
        labels = {name: _labels(indexes[name]) for name in dataset.sizes if name in indexes}
        for name, variable in dataset.data_vars.items():
            if variable.dtype.kind not in "biuf":
                continue
            yield {
                "array.group": group,
                "array.name": _text(name),
                "array.rank": variable.ndim,
                "array.dimensions": [
                    {"name": _text(each), "size": size, "labels": labels.get(each)}
                    for each, size in zip(variable.dims, variable.shape, strict=True)
                ],
                "values": np.asarray(variable, np.float64, order="C"),
                "verdict_record": _text(verdict) if verdict else None,
            }
