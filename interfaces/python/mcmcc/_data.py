"""Frames and arrays as the library's `mc_data`. The rules for data are applied there."""

import datetime
import decimal
import numbers
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native

_Array: TypeAlias = dict[str, Any]
_Mask: TypeAlias = NDArray[np.bool_]


def describe(data: Any, name: str) -> dict[str, object]:
    if _is(data, "polars", "LazyFrame"):
        data = data.collect()
    if isinstance(data, Mapping):
        members = [part for key, value in data.items() for part in _parts(str(key), value)]
    elif _is(data, "pandas", "DataFrame"):
        members = [*_named_index(data), *data.items()]
    elif _is(data, "polars", "DataFrame"):
        members = [(column.name, column) for column in data.get_columns()]
    elif isinstance(data, np.ndarray) and data.dtype.names:
        members = [(field, data[field]) for field in data.dtype.names]
    else:
        raise TypeError(
            "data must be a path, a pandas or polars frame, a dict of arrays, or a list of those, "
            f"and not {type(data).__name__}"
        )
    arrays = [_array(str(key), value) for key, value in members]
    is_table = not isinstance(data, Mapping)
    return {"name": name, "arrays": arrays, "array_count": len(arrays), "is_table": is_table}


def _is(value: object, library: str, kind: str) -> bool:
    """A library that is not loaded cannot have made the value."""
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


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


def _array(name: str, value: Any) -> _Array:
    try:
        if _is(value, "polars", "Series"):
            array = _from_polars(value)
        elif any(_is(value, "pandas", kind) for kind in ("Series", "Index", "Categorical")):
            array = _from_pandas(sys.modules["pandas"].Series(value, copy=False))
        else:
            array = _from_numpy(np.asanyarray(value, dtype=object if _has_text(value) else None))
    except (ValueError, TypeError) as error:
        error.add_note(f"This is about {name!r} in the data.")
        raise
    shape = np.array(array["values"].shape, dtype=np.uintp)
    return array | {"name": name.encode(), "rank": len(shape), "shape": shape}


def _has_text(value: object) -> bool:
    """NumPy would turn a NaN in a list of labels into the label "nan"."""
    return isinstance(value, list | tuple) and str in set(map(type, value))


def _typed(kind: int, values: Any, missing: _Mask | None) -> _Array:
    held = np.asarray(values, np.float64 if kind == _native.DATA_REAL else np.int64, order="C")
    mask = np.asarray(missing, order="C") if missing is not None and missing.any() else None
    return {"type": kind, "values": held, "missing": mask}


def _from_numpy(values: NDArray[Any], missing: _Mask | None = None) -> _Array:
    if _is(values, "numpy.ma", "MaskedArray"):
        values, missing = np.ma.getdata(values), np.ma.getmaskarray(values)
    kind = values.dtype.kind
    if kind == "f":
        return _typed(_native.DATA_REAL, values, missing)
    if kind == "b":
        return _typed(_native.DATA_BOOLEAN, values, missing)
    if kind == "i" or (kind == "u" and int(values.max(initial=0)) < 2**63):
        return _typed(_native.DATA_INTEGER, values, missing)
    if kind in "Mm":
        missing = np.isnat(values) if missing is None else missing | np.isnat(values)
    if kind == "M" and np.all((values == values.astype("M8[D]")) | missing):
        return _typed(_native.DATA_DATE, values.astype("M8[D]"), missing)
    if kind in "Mm":
        values = values.astype(str)
    places: dict[object, int] = {}
    found = [places.setdefault(each, len(places)) for each in values.ravel().tolist()]
    codes = np.array(found, np.int64).reshape(values.shape)
    return _from_codes(codes if missing is None else np.where(missing, -1, codes), list(places))


def _is_null(value: Any) -> bool:
    return (
        value is None or value is getattr(sys.modules.get("pandas"), "NA", None) or value != value
    )


def _common_type(values: Sequence[object]) -> str | None:
    """NumPy's name for a type that holds all of these objects, unless only text does."""
    if all(isinstance(each, bool | np.bool_) for each in values):
        return "bool"
    if all(isinstance(each, numbers.Integral) for each in values):
        return "int64" if all(abs(int(each)) < 2**63 for each in values) else None  # type: ignore[call-overload]
    if all(isinstance(each, numbers.Real | decimal.Decimal) for each in values):
        return "float64"
    return "M8[D]" if all(type(each) is datetime.date for each in values) else None


def _label(value: object) -> bytes:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (value.decode() if isinstance(value, bytes) else str(value)).encode()


def _from_codes(codes: NDArray[Any], distinct: Sequence[Any], is_ordered: bool = False) -> _Array:
    """Each code is a place among the distinct values, or -1 for a missing one."""
    is_kept = np.array([not _is_null(each) for each in distinct] + [False])
    kept = [each for each, keeps in zip(distinct, is_kept, strict=False) if keeps]
    missing, codes = ~is_kept[codes], (np.cumsum(is_kept) - 1)[codes]
    common = _common_type(kept) if kept and not is_ordered else None
    if common:
        return _from_numpy(np.asarray(np.array(kept, common)[codes]), missing)
    labels = {"labels": [_label(each) for each in kept], "label_count": len(kept)}
    return _typed(_native.DATA_LABEL, codes, missing) | labels | {"labels_are_ordered": is_ordered}


def _from_pandas(column: Any) -> _Array:
    dtype = column.dtype
    if dtype.name == "category":
        return _from_codes(column.cat.codes.to_numpy(), dtype.categories.tolist(), dtype.ordered)
    if getattr(dtype, "tz", None):
        return _from_numpy(column.dt.tz_localize(None).to_numpy())
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(column.to_numpy())
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biuf":
        filled = column.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _from_numpy(filled, column.isna().to_numpy())
    try:
        codes, distinct = column.factorize()
    except (TypeError, NotImplementedError):
        # Cells such as lists must not stop a model that never reads them.
        codes, distinct = column.map(str).factorize()
    return _from_codes(codes, distinct.tolist())


def _from_polars(column: Any) -> _Array:
    polars, dtype = sys.modules["polars"], column.dtype
    missing = column.is_null().to_numpy()
    if dtype == polars.Boolean:
        return _from_numpy(column.fill_null(False).to_numpy(), missing)
    if dtype.is_integer() and dtype != polars.Int128:
        return _from_numpy(column.fill_null(0).to_numpy(), missing)
    if dtype.is_numeric():
        return _from_numpy(column.cast(polars.Float64).to_numpy(), missing)
    if dtype == polars.Datetime:
        return _from_numpy(column.dt.replace_time_zone(None).to_numpy())
    if dtype == polars.Date:
        return _from_numpy(column.to_numpy())
    if dtype != polars.Enum:
        if dtype not in (polars.String, polars.Categorical):
            column = polars.Series(
                [None if each is None else str(each) for each in column.to_list()]
            )
        text = column.cast(polars.String)
        column = text.cast(polars.Enum(text.drop_nulls().unique(maintain_order=True)))
    codes = column.to_physical().cast(polars.Int64).fill_null(-1).to_numpy()
    return _from_codes(codes, column.dtype.categories.to_list(), dtype == polars.Enum)
