"""Frames and dicts as the library's `mc_data`. The rules for data are applied there."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _alignment, _arrow, _native
from ._columns import Array, as_labels, convert, is_instance, listed, spell

# Gives, for each name, the ways in which the model may read it.
Reader: TypeAlias = Callable[[list[bytes]], Sequence[int]]


class _Source(NamedTuple):
    name: str
    is_table: bool
    members: list[tuple[str, Any]]


def describe(
    items: Mapping[str, Any], find_readings: Reader, keeps_unread: bool
) -> list[dict[str, object]]:
    """Unless it keeps them, what the model does not read is given by its name alone."""
    sources = [
        source
        for name, data in items.items()
        for source in _split(_source(name, data), find_readings)
    ]
    names = [name for source in sources for name, _ in source.members]
    readings = dict(zip(names, find_readings([_encoded(name) for name in names]), strict=True))
    # A column that two tables share may be the key that pairs their rows.
    shared = Counter(key for each in sources for key in {_loose(name) for name, _ in each.members})

    def read_from(is_table: bool) -> dict[str, Any]:
        members = (pair for each in sources if each.is_table == is_table for pair in each.members)
        return {name: _alignment.stack(name, value) for name, value in members if readings[name]}

    aligned = _alignment.align(read_from(is_table=False), read_from(is_table=True))

    def arrays_of(source: _Source) -> Iterator[Array]:
        members = source.members
        if not source.is_table:
            members = [(name, aligned.get(name, value)) for name, value in members]
        for place, (name, value) in enumerate(members):
            # A table's first column gives its length, and shows a row of totals.
            leads = source.is_table and place == 0
            if readings[name]:
                yield from _arrays(source, name, value, readings[name])
            elif keeps_unread or leads or shared[_loose(name)] > 1:
                yield from _unread_arrays(source, name, value, leads)
            else:
                yield _named(name, convert(0))

    described = [(source, list(arrays_of(source))) for source in sources]
    _label_places([array for _, arrays in described for array in arrays], readings)
    return [
        {"name": each.name, "arrays": arrays, "array_count": len(arrays), "is_table": each.is_table}
        for each, arrays in described
    ]


def _encoded(name: str) -> bytes:
    return name.encode(errors="replace").replace(b"\0", b"?")


def _loose(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.lower())


def _source(name: str, data: Any) -> _Source:
    if is_instance(data, "polars", "LazyFrame"):
        data = data.collect()
    if is_instance(data, "xarray", "Dataset"):
        data = {key: data[key] for key in data.variables}
    if isinstance(data, Mapping):
        return _Source(name, False, [(str(key), value) for key, value in data.items()])
    if is_instance(data, "pandas", "DataFrame"):
        columns = [*_named_index(data), *data.items()]
    elif is_instance(data, "polars", "DataFrame"):
        columns = [(column.name, column) for column in data.get_columns()]
    elif isinstance(data, np.ndarray) and data.dtype.names:
        columns = [(field, data[field]) for field in data.dtype.names]
    elif _arrow.is_arrow(data):
        columns = list(_arrow.columns_of(data))
    else:
        raise TypeError(
            "data must be a path, a pandas, polars or Arrow table, a dict of arrays, or a list of "
            f"those, and not {type(data).__name__}"
        )
    return _Source(name, True, [(str(key), column) for key, column in columns])


def _split(source: _Source, find_readings: Reader) -> list[_Source]:
    """A dict's members that the model names as tables become tables, and so do the frames beside
    them that it does not read as matrices."""
    if source.is_table:
        return [source]
    readings = find_readings([_encoded(name) for name, _ in source.members])
    if not any(reading & _native.READ_AS_TABLE for reading in readings):
        return [source]
    tables, rest = [], []
    for (name, value), reading in zip(source.members, readings, strict=True):
        is_frame = hasattr(value, "columns") or hasattr(value, "column_names")
        is_read = reading & ~_native.READ_AS_TABLE
        if (is_frame and not is_read) or (
            reading & _native.READ_AS_TABLE and (is_frame or not is_read)
        ):
            tables.append(_source(name, value)._replace(is_table=True))
        else:
            rest.append((name, value))
    return tables + ([source._replace(members=rest)] if rest else [])


def _named_index(frame: Any) -> Iterator[tuple[Any, Any]]:
    for level, name in enumerate(frame.index.names):
        if name is not None and name not in frame.columns:
            yield name, frame.index.get_level_values(level)


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A Stan tuple is a dict, as in JSON. An array of them becomes an array for each part."""
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if not isinstance(first, Mapping):
        yield name, value
        return

    def part(node: Any, key: object) -> Any:
        return node[key] if isinstance(node, Mapping) else [part(each, key) for each in node]

    for key in first:
        yield from _parts(f"{name}.{key}", part(value, key))


def _named(name: str, array: Array) -> Array:
    shape = np.array(array["values"].shape, dtype=np.uintp)
    array.pop("precision", None)
    return array | {"name": _encoded(name), "rank": len(shape), "shape": shape}


def _arrays(source: _Source, name: str, value: Any, reading: int) -> list[Array]:
    arrays = []
    try:
        for part_name, part in [(name, value)] if source.is_table else _parts(name, value):
            part = _arrow.opened(part) if _arrow.is_arrow(part) else part
            array = _arrow.convert(part) if _arrow.is_arrow(part) else convert(part)
            if reading & _native.READ_AS_LABELS:
                array = as_labels(array)
            if not source.is_table and array["type"] != _native.DATA_LABEL:
                rows, columns = _alignment.labels_of(part)
                array["axes"] = (rows if reading & _native.READ_AS_DECLARED else None, columns)
            if any(b"\0" in label for label in array.get("labels", ())):
                raise ValueError("a label has a null character")
            arrays.append(_named(part_name, array))
    except (ValueError, TypeError) as error:
        error.add_note(f"This is about {name!r} in the data.")
        raise
    return arrays


def _unread_arrays(source: _Source, name: str, value: Any, leads: bool) -> list[Array]:
    """Whatever the value is, it must not stop a model that never reads it."""
    try:
        arrays = _arrays(source, name, value, _native.READ_AS_LABELS)
        if all(each["rank"] == 1 for each in arrays):
            return arrays
    except Exception:
        pass
    return [_named(name, convert(np.full(len(value), np.nan) if leads else 0))]


def _label_places(arrays: Sequence[Array], readings: Mapping[str, int]) -> None:
    """Spells the labels of places. Those of rows are wanted only if they may be a factor's levels,
    since the rest are often the identities of people, and a saved fit would hold them."""
    has_factor = any(each & _native.READ_AS_LABELS for each in readings.values())
    longest = max((len(each["values"]) for each in arrays if each["rank"]), default=0)
    for array in arrays:
        rows, columns = array.pop("axes", (None, None))
        if (
            not has_factor
            or rows is None
            or len(rows) == longest
            or array["rank"] > 1 + bool(columns)
        ):
            rows = []
        if labels := [
            spell(each) for each in (*(listed(rows) if len(rows) else ()), *(columns or ()))
        ]:
            array |= {"labels": labels, "label_count": len(labels)}
